import { Option, type Command } from "commander";
import type { Session } from "../../oncall/gather.ts";
import type { TargetFlags } from "../../oncall/target.ts";
import { withClient, withConnectionFlags, type ConnectionFlags } from "../connect.ts";
import type { Terminal } from "./terminal.ts";

export interface Flags extends ConnectionFlags, TargetFlags {
  output?: "json";
  yes?: boolean;
  dryRun?: boolean;
  reason?: string;
}

export const withCommonFlags = (command: Command): Command =>
  withConnectionFlags(command).addOption(
    new Option("-o, --output <format>", "print data instead of text").choices(["json"]),
  );

export const withTarget = (command: Command): Command =>
  withCommonFlags(command)
    .argument("[target...]", "TYPE/NAME or TYPE NAME, as kubectl takes them")
    .option("-n, --namespace <name>", "the object's namespace (default: the context's)");

export const withSelector = (command: Command): Command =>
  command
    .option("-l, --selector <labels>", "act on every object of TYPE with these labels")
    .option("-A, --all-namespaces", "look for those in every namespace")
    .option("--uid <uid>", "refuse unless the object has this UID");

export const withConsent = (command: Command): Command =>
  command
    .option("--reason <text>", "why, for the record")
    .option("-y, --yes", "do not ask")
    .option("--dry-run", "say what would happen, and change nothing");

/** Connects, and loads the code that only a real run needs. */
export function withSession(flags: Flags, use: (session: Session, terminal: Terminal) => Promise<void>): Promise<void> {
  return withClient(flags, async (client) => {
    const [{ openSession }, { Terminal }] = await Promise.all([
      import("../../oncall/index.ts"),
      import("./terminal.ts"),
    ]);
    const terminal = new Terminal(flags);
    try {
      await use({ ...(await openSession(client)), onProgress: terminal.progress }, terminal);
    } finally {
      terminal.settle();
    }
  });
}
