import type { Command } from "commander";
import { nameOf } from "../../kube/object.ts";
import type { Steering } from "../../oncall/ways/steer.ts";
import { withConsent, withSelector, withSession, withTarget, type Flags } from "./flags.ts";

const descriptions = {
  retry: "have the operator try the current step again now",
  skip: "have the operator give up on one step, and go on with the deletion",
  approve: "approve a step that waits for a person",
};

export function registerSteering(program: Command): void {
  for (const [act, description] of Object.entries(descriptions)) {
    const command = program.command(act).description(description);
    if (act !== "retry") command.requiredOption("--step <name>", "the step, as lastrites why names it");
    withConsent(withSelector(withTarget(command)))
      .option("--finalizer <name>", "whose plan, if the object has several")
      .action((target: string[], flags: Flags & { step?: string; finalizer?: string }) =>
        withSession(flags, async (session, terminal) => {
          const { gather, objectsNamed, proposeSteering, sign, steer } = await import("../../oncall/index.ts");
          const signature = await sign(session.client, flags.reason);
          const objects = await objectsNamed(session, target, flags);
          const steering = { act, step: flags.step, finalizer: flags.finalizer } as Steering;
          const proposal = await gather(session, (facts) => proposeSteering(facts, objects, steering));
          if (!(await terminal.agree(proposal))) return;
          for (const item of proposal.items) {
            const there = await steer(session.client, item, signature);
            terminal.say(`${nameOf(item.object)}: ${there ? `${act} asked for by ${signature.by}` : "gone already"}.`);
          }
        }),
      );
  }
}
