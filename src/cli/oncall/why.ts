import type { Command } from "commander";
import { withSession, withTarget, type Flags } from "./flags.ts";

const examples = `
Examples:
  lastrites why namespace/shop
  lastrites why pvc data-0 -n shop
  lastrites why -A`;

export function registerWhy(program: Command): void {
  withTarget(program.command("why"))
    .description("explain why an object is still terminating, or list all that are; only reads")
    .option("-A, --all-namespaces", "with no target: everything terminating in the cluster")
    .addHelpText("after", examples)
    .action((target: string[], flags: Flags) =>
      withSession(flags, async (session, terminal) => {
        const { namespaceNamed, objectsNamed, renderOverview, renderReport, why, whyAll } =
          await import("../../oncall/index.ts");
        if (target.length === 0) {
          const overview = await whyAll(
            session,
            flags.allNamespaces ? undefined : await namespaceNamed(session, flags),
          );
          return terminal.print(overview, () => renderOverview(overview, terminal.look));
        }
        const [object] = await objectsNamed(session, target, flags);
        const report = await why(session, object!);
        terminal.print(report, () => renderReport(report, terminal.look));
      }),
    );
}
