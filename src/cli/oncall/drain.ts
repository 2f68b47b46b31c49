import { Option, type Command } from "commander";
import { milliseconds } from "../../kube/duration.ts";
import { withCommonFlags, withConsent, withSession, type Flags } from "./flags.ts";

export function registerDrain(program: Command): void {
  const command = program
    .command("drain")
    .description("make an operator safe to uninstall, by deleting its objects or by releasing them")
    .argument("<operator>", "the operator's name, such as buckets.example.com")
    .addOption(new Option("--delete", "delete its objects and wait; it must be running").conflicts("release"))
    .option("--release", "remove its finalizers and holds, destroying nothing; it must be stopped")
    .addOption(new Option("-n, --namespace <name>", "drain only this namespace").conflicts("allNamespaces"))
    .option("-A, --all-namespaces", "drain the whole cluster (the default)")
    .option("--timeout <duration>", "with --delete, stop waiting after this long (default: never)", milliseconds);
  withCommonFlags(withConsent(command)).action(
    async (operator: string, flags: Flags & { delete?: boolean; release?: boolean; timeout?: number }) => {
      if (!flags.delete && !flags.release)
        throw new Error("choose --delete, which destroys, or --release, which does not");
      await withSession(flags, async (session, terminal) => {
        const { drainByDeleting, drainByReleasing, gather, namespaceNamed, proposeDeleting, proposeReleasing, sign } =
          await import("../../oncall/index.ts");
        const signature = await sign(session.client, flags.reason);
        const namespace = flags.namespace === undefined ? undefined : await namespaceNamed(session, flags);
        const drain = { operator, namespace };
        const proposal = await gather(session, (facts) =>
          (flags.delete ? proposeDeleting : proposeReleasing)(facts, drain),
        );
        if (!(await terminal.agree(proposal))) return;
        const following = { timeout: flags.timeout ?? Infinity, onState: terminal.follow };
        if (flags.delete) await drainByDeleting(session, drain, proposal.items, signature, following);
        else if (!(await drainByReleasing(session, drain, proposal.items, signature)))
          return terminal.say(
            `${operator} is drained for now. No Lease shows that it is stopped, so once it is uninstalled, drain again to find what it has put back.`,
          );
        terminal.say(
          namespace
            ? `${operator} is drained from namespace ${namespace}.`
            : `${operator} holds nothing, and can be uninstalled.`,
        );
      });
    },
  );
}
