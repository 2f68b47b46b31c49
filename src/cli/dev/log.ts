import { inspect, styleText } from "node:util";
import { printable } from "../../oncall/text.ts";
import { loggerTo } from "../../testing/log.ts";

const colours = { debug: "gray", info: "green", warn: "yellow", error: "red" } as const;

/** Lines for a person: time, level, object, step, message, and then the other fields. */
export const readableLog = loggerTo(({ level, msg, controller, object, step, ...fields }) => {
  if (level === "debug" && process.env.LOG_LEVEL !== "debug") return;
  const subject = [controller, object, step].filter((part) => typeof part === "string").join(" ");
  const rest = Object.entries(fields)
    .filter(([key, value]) => key !== "uid" && value !== undefined)
    .map(([key, value]) => `${key}=${typeof value === "string" ? value : inspect(value, { breakLength: Infinity })}`);
  const lines = [subject && `${subject}:`, msg, ...rest].filter(Boolean).join(" ").split("\n");
  const time = new Date().toTimeString().slice(0, 8);
  console.log(`${time} ${styleText(colours[level], level.padEnd(5))} ${lines.map(printable).join("\n    ")}`);
});
