import type { Command } from "commander";
import { nameOf } from "../../kube/object.ts";
import { withConsent, withSelector, withSession, withTarget, type Flags } from "./flags.ts";

export function registerAbandon(program: Command): void {
  const command = program
    .command("abandon")
    .description("remove one finalizer without its clean-up, after saving the manifest; needs no operator")
    .requiredOption("--finalizer <name>", "the finalizer to remove");
  withConsent(withSelector(withTarget(command)))
    .option("--save-to <directory>", "where to save manifests", ".")
    .option("--let-go", "also remove the holds that this leaves unused (default: ask; with --yes, keep them)")
    .action((target: string[], flags: Flags & { finalizer: string; saveTo: string; letGo?: boolean }) =>
      withSession(flags, async (session, terminal) => {
        const { abandon, gather, letGo, objectsNamed, proposeAbandoning, sign } = await import("../../oncall/index.ts");
        const { client } = session;
        const signature = await sign(client, flags.reason);
        const objects = await objectsNamed(session, target, flags);
        const proposal = await gather(session, (facts) => proposeAbandoning(facts, objects, flags.finalizer));
        if (!(await terminal.agree(proposal))) return;
        const { items, unused } = proposal;
        const lettingGo =
          unused.length > 0 && (flags.letGo ?? (!flags.yes && (await terminal.ask("Let go of the unused holds too?"))));

        const saving = { directory: flags.saveTo, onSaved: (path: string) => terminal.say(`Saved ${path}`) };
        for (const item of items) {
          const there = await abandon(client, item, signature, saving);
          terminal.say(`${nameOf(item.object)}: ${there ? `${item.finalizer} is removed` : "gone already"}.`);
        }
        const kept = lettingGo ? await letGo(client, unused) : unused;
        for (const hold of unused)
          terminal.say(
            `${nameOf(hold.object)}: ${kept.includes(hold) ? `still held by ${hold.finalizer}` : "let go"}.`,
          );
      }),
    );
}
