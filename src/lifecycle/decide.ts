/**
 * What happens next to an object. Everything here is a pure function of the object, its record and the plan; the
 * code that acts on the answer is in engine.ts.
 */
import { isTerminating, type KubeObject } from "../kube/object.ts";
import { deletingMark } from "./conditions.ts";
import { gateOf } from "./gate.ts";
import { ownFinalizers, ownSteps, type Plan, type PlannedStep } from "./plan.ts";
import { readRecord, type ProgressRecord, type Reading } from "./record.ts";
import { cleanupsOf } from "./removed.ts";
import { annotations, isPaused, requestIn, retryToken, revisionOf, type Request } from "./requests.ts";

export type Progress = { record: ProgressRecord; stored: boolean } | { unreadable: string };

export type Next<T extends KubeObject> =
  /** Not ours, or no longer. */
  | { do: "nothing" }
  | { do: "refuse"; why: string }
  | { do: "pause" }
  | { do: "build" }
  /** Release a live object that is out of scope, destroying nothing. */
  | { do: "dismiss" }
  | { do: "retry"; request: Request; token: string }
  | { do: "skip"; step: string; request: Request }
  /** Only a person, or a change to the object, can move this step on. */
  | { do: "hold"; step: PlannedStep<T>; why?: string }
  | { do: "await"; finalizers: string[] }
  /** With `opensGate`, "gate passed" must be stored first. */
  | { do: "run"; step: PlannedStep<T>; opensGate: boolean }
  /** Let the needs go, then release. */
  | { do: "finish" };

const isOwn = ({ found }: Reading): boolean => found === "record" || found === "unreadable";

function readOwn(object: KubeObject, finalizer: string, earlier: string[]): Reading {
  const present = readRecord(object, finalizer);
  if (isOwn(present)) return present;
  return earlier.map((name) => readRecord(object, name)).find(isOwn) ?? present;
}

/** The record to work from: the stored one, or a new one, with what the Deleting condition proves added. */
export function progressOf<T extends KubeObject>(object: T, plan: Plan<T>): Progress {
  const { uid, deletionTimestamp } = object.metadata;
  // No finalizer can be added to a terminating object, so it goes on under the name that it has.
  const finalizer = (deletionTimestamp && ownFinalizers(object, plan)[0]) ?? plan.finalizer;
  const reading = readOwn(object, finalizer, plan.takeOver);
  if (reading.found === "unreadable") return { unreadable: reading.why };
  const stored = reading.found === "record";
  const record: ProgressRecord = stored ? reading.record : { v: 1, uid, finalizer, operator: plan.operator };
  record.finalizer = finalizer;
  if (!deletionTimestamp) return { record, stored };

  record.deletion ??= deletionTimestamp;
  const mark = deletingMark(object, record);
  if (mark?.reason === "TearingDown") record.gate ??= mark.lastTransitionTime;
  // The stub goes in with the finalizer. Without it, and with no sign that the plan never began, any step may have run.
  const mayHaveBegun = plan.conditions
    ? mark !== undefined
    : reading.found === "none" && !plan.takeOver.includes(finalizer);
  if (!stored && !record.gate && mayHaveBegun)
    Object.assign(record, { lost: true, retried: retryToken(object, finalizer) });
  return { record, stored };
}

const lostReason =
  "the progress record was erased, so this hook may have run and the data may be gone already; retry to run the hooks, or skip them";

export function decide<T extends KubeObject>(object: T, progress: Progress, plan: Plan<T>, inScope: boolean): Next<T> {
  const held = ownFinalizers(object, plan).length > 0;
  const terminating = isTerminating(object);
  if (!held && (terminating || !inScope)) return { do: "nothing" };
  if ("unreadable" in progress) return { do: "refuse", why: progress.unreadable };
  if (isPaused(object)) return { do: "pause" };
  if (!terminating) return { do: inScope ? "build" : "dismiss" };

  const { record } = progress;
  const { finalizer, current, gate } = record;
  const token = retryToken(object, finalizer);
  if (token && token !== record.retried)
    return { do: "retry", token, request: requestIn(object, annotations.retry, finalizer)! };
  if (record.complete) return { do: "finish" };

  const isOpen = (name: string): boolean => !record.done?.some(({ step }) => step === name);
  const skipOf = (step: string): Next<T> | undefined => {
    const request = requestIn(object, annotations.skip(step), finalizer);
    return request && { do: "skip", step, request };
  };
  const hook = gate ? undefined : plan.hooks.find(({ name }) => isOpen(name));
  const step = hook ?? cleanupsOf(plan, record).find(({ name }) => isOpen(name));
  if (!step) return { do: "finish" };

  const opensGate = !hook && !gate;
  if (opensGate && isOpen(ownSteps.gate)) {
    const { waitingFor, open } = gateOf(object, plan);
    if (!open) return skipOf(ownSteps.gate) ?? { do: "await", finalizers: waitingFor };
  }
  const skip = skipOf(step.name);
  if (skip) return skip;
  if (hook && record.lost) return { do: "hold", step, why: lostReason };
  const blocked =
    current?.step === step.name &&
    current.state === "blocked" &&
    current.revision === revisionOf(object, plan.revision);
  return blocked ? { do: "hold", step } : { do: "run", step, opensGate };
}
