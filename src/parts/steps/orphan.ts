import { done, type Handler, type KubeObject, type Step } from "../../core.ts";
import { cascadeOf, withWitness } from "../cascade.ts";
import type { DeletionStep } from "./deletion-step.ts";

/**
 * The same step, left out when the user deletes with `--cascade=orphan`.
 *
 * @example unlessOrphaned(step("drain", drainWorkers))
 */
export function unlessOrphaned<T extends KubeObject>(step: Step<T>): DeletionStep<T> {
  const run: Handler<T> = async (object, ctx) =>
    (await cascadeOf(object, ctx)) === "orphan" ? done() : step.run(object, ctx);
  return withWitness({ ...step, run, cleanup: run });
}
