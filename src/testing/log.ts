import type { Logger } from "../kube/logger.ts";

export interface LogLine {
  level: "debug" | "info" | "warn" | "error";
  msg: string;
  [field: string]: unknown;
}

export function loggerTo(write: (line: LogLine) => void, bound: object = {}): Logger {
  const at =
    (level: LogLine["level"]): Logger["info"] =>
    (fields, msg = "") =>
      write(typeof fields === "string" ? { ...bound, level, msg: fields } : { ...bound, ...fields, level, msg });
  const child = (fields: object): Logger => loggerTo(write, { ...bound, ...fields });
  return { debug: at("debug"), info: at("info"), warn: at("warn"), error: at("error"), child };
}

export const memoryLogger = (lines: LogLine[]): Logger => loggerTo((line) => lines.push(line));
