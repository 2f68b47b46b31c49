import { Option, type Command } from "commander";
import { milliseconds } from "../../kube/duration.ts";
import { kindOf } from "../../kube/kind.ts";
import { isTerminating, nameOf } from "../../kube/object.ts";
import { withSession, withTarget, type Flags } from "./flags.ts";

const policies = { background: "Background", foreground: "Foreground", orphan: "Orphan" } as const;

export function registerDelete(program: Command): void {
  withTarget(program.command("delete"))
    .description("delete an object, and show its plan advancing until it is gone")
    .addOption(new Option("--cascade <policy>", "as in kubectl (default: background)").choices(Object.keys(policies)))
    .option("--dry-run", "delete nothing; show what holds the object and what would go with it")
    .option("--timeout <duration>", "stop waiting after this long, such as 10m (default: never)", milliseconds)
    .option("--uid <uid>", "refuse unless the object has this UID")
    .action((target: string[], flags: Flags & { cascade?: keyof typeof policies; timeout?: number }) =>
      withSession(flags, async (session, terminal) => {
        const { followDeletion, gather, objectsNamed, previewDeleting } = await import("../../oncall/index.ts");
        const object = (await objectsNamed(session, target, flags))[0]!;
        const propagation = policies[flags.cascade ?? "background"];
        if (flags.dryRun)
          return void (await terminal.agree(
            await gather(session, (facts) => previewDeleting(facts, object, propagation)),
          ));
        // A second DELETE would replace the first one's policy, and destroy dependents that were to be orphaned.
        if (!isTerminating(object) || flags.cascade)
          await session.client.delete(kindOf(object), object, { propagation });
        await followDeletion(session, object, { timeout: flags.timeout ?? Infinity, onState: terminal.follow });
        terminal.say(`${nameOf(object)} is gone.`);
      }),
    );
}
