import { conditionOf, timestamp, type Condition, type KubeObject } from "../kube/object.ts";
import { ownSteps } from "./plan.ts";
import type { Current, ProgressRecord } from "./record.ts";

/** A condition without its time. `plan` binds the Deleting condition to one finalizer and one UID. */
export type Statement = Omit<Condition, "lastTransitionTime"> & { plan?: string; since?: string };

export const pausedMessage = 'paused by the annotation lastrites.dev/paused: "true"';

const planOf = ({ finalizer, uid }: ProgressRecord): string => `${finalizer} ${uid}`;

/** The Deleting condition, if it is this plan's. A restored status may hold another's. */
export function deletingMark(object: KubeObject, record: ProgressRecord): Condition | undefined {
  const condition: (Condition & { plan?: string }) | undefined = conditionOf(object, "Deleting");
  return condition?.plan === planOf(record) ? condition : undefined;
}

export function describe({ step, state, reason, overdue, deadline }: Current): string {
  return `${step}: ${reason ?? state}${overdue ? ` (overdue since ${deadline})` : ""}`;
}

function synced(current: Current | undefined): Statement {
  const failed = current?.state === "failed" || current?.state === "blocked";
  return failed
    ? { type: "Synced", status: "False", reason: "ReconcileError", message: describe(current) }
    : { type: "Synced", status: "True", reason: "ReconcileSuccess", message: "" };
}

export const pausedCondition: Statement = {
  type: "Synced",
  status: "False",
  reason: "ReconcilePaused",
  message: pausedMessage,
};

/** For a live object that is built, or is held up at `current`. */
export function liveConditions(object: KubeObject, current: Current | undefined): Statement[] {
  if (!current) return [{ type: "Ready", status: "True", reason: "Available", message: "" }, synced(current)];
  const ready = conditionOf(object, "Ready");
  // An error says that we could not look, not that what was ready no longer is.
  if (current.state !== "waiting" && ready?.status === "True") return [synced(current)];
  const reason = !ready || ready.reason === "Creating" ? "Creating" : "Unavailable";
  return [
    { type: "Ready", status: "False", reason, message: describe(current), since: current.since },
    synced(current),
  ];
}

/** The reason `TearingDown` is a stored fact, "gate passed": it spares a plan without hooks a write. */
export function deletingConditions(record: ProgressRecord, current: Current): Statement[] {
  const message = describe(current);
  const reason = record.gate ? "TearingDown" : current.step === ownSteps.gate ? "WaitingForFinalizers" : "RunningHooks";
  const overdue: Statement[] = current.overdue
    ? [{ type: "Overdue", status: "True", reason: "DeadlineExceeded", message }]
    : [];
  return [
    { type: "Ready", status: "False", reason: "Deleting", message, since: current.since },
    synced(current),
    { type: "Deleting", status: "True", reason, message, plan: planOf(record), since: current.since },
    ...overdue,
  ];
}

/** Whether the conditions tell of a hindrance that is over. That a quick step is "running" is not worth a write to correct. */
export function isOutdated(object: KubeObject, current: Current): boolean {
  const message = conditionOf(object, "Deleting")?.message ?? ": running";
  const hindered = conditionOf(object, "Synced")?.reason !== synced(current).reason;
  return hindered || (message !== describe(current) && !message.endsWith(": running"));
}

/** The conditions after these statements. One that says nothing new keeps its time, so it causes no write. */
export function withConditions(
  old: Condition[],
  statements: Statement[],
  observedGeneration: number | undefined,
  now: number,
): Condition[] {
  const conditions = [...old];
  for (const { type, status, reason, message, plan, since } of statements) {
    const before = old.find((condition) => condition.type === type);
    const kept = !since && before?.status === status ? before.lastTransitionTime : undefined;
    const lastTransitionTime = kept ?? timestamp(since ? Date.parse(since) : now);
    const condition = { type, status, reason, message, plan, lastTransitionTime, observedGeneration };
    const at = conditions.findIndex((other) => other.type === type);
    conditions[at < 0 ? conditions.length : at] = condition;
  }
  return conditions;
}
