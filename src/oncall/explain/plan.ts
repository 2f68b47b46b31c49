/** A lastrites finalizer, from its record and its operator's Lease. */
import { operatorName as hookOperator } from "../../hooks/names.ts";
import { hasFinalizer, type KubeObject } from "../../kube/object.ts";
import { pausedMessage } from "../../lifecycle/conditions.ts";
import { ownSteps } from "../../lifecycle/plan.ts";
import { readRecord, recordOf, type ProgressRecord } from "../../lifecycle/record.ts";
import { annotations, attribution, isPaused, requestIn } from "../../lifecycle/requests.ts";
import { abandoning, advise, cause, describing, type Advice, type Cause, type Finding } from "../finding.ts";
import { livenessOf } from "../liveness.ts";
import { isCurrent, stepsOf, type PlanStep } from "../progress.ts";
import { childrenOf, finalizersOf, parentHoldPrefix, partOf } from "../ties.ts";
import { awaitedByHooks } from "./hooks.ts";
import type { Inquiry } from "./inquiry.ts";

const givingUp = (object: KubeObject, finalizer: string): Advice =>
  abandoning(object, finalizer, "Its unfinished hooks never run, and what it built is left behind.");

function findOperator(lease: KubeObject | undefined): Advice {
  const where = lease ? ["-n", lease.metadata.namespace!] : ["-A"];
  return {
    purpose: "Find the operator and get it running. It picks up where it stopped",
    command: ["kubectl", "get", "deployments", ...where],
  };
}

export function explainOperator(inquiry: Inquiry, object: KubeObject, finalizer: string, operator: string): Finding {
  const { state, text, since, lease } = livenessOf(inquiry.facts, operator);
  if (state !== "down") return { text };
  const summary = `nobody is serving the finalizer ${finalizer}: operator ${operator} is not running`;
  return { text, since, cause: cause("operator-down", summary, findOperator(lease), givingUp(object, finalizer)) };
}

export function stepFinding({ name, state, reason, deadline, since }: PlanStep): Finding {
  const text = `${name}: ${state}${reason ? `${reason.startsWith("by ") ? "" : ":"} ${reason}` : ""}`;
  return { text, since, step: { name, state, reason, deadline } };
}

export function explainPlan(inquiry: Inquiry, listed: KubeObject, finalizer: string): Finding[] {
  const stub = recordOf(listed, finalizer);
  const object = stub && !stub.current ? inquiry.facts.examined(listed) : listed;
  const reading = readRecord(object, finalizer);
  if (reading.found === "unreadable") {
    const next = advise("Read the record", "kubectl get", object, "-o", "jsonpath={.metadata.annotations}");
    return [
      { text: reading.why, cause: cause("record-unreadable", `the record of ${finalizer} cannot be read`, next) },
    ];
  }
  if (reading.found !== "record") {
    const text = "its record was copied from another object, and no operator has replaced it";
    const summary = `nobody is serving the finalizer ${finalizer}`;
    return [{ text, cause: cause("unserved", summary, findOperator(undefined), givingUp(object, finalizer)) }];
  }
  const { record } = reading;
  const steps = stepsOf(object, record);
  const findings = steps.map((step): Finding => {
    const skip = step.state !== "skipped" && requestIn(object, annotations.skip(step.name), finalizer);
    const asked = skip ? [{ text: `a skip was asked for${attribution(skip)}` }] : [];
    if (!isCurrent(step)) return { ...stepFinding(step), because: asked };
    const awaited = awaitedBy(inquiry, object, record, step);
    const own = awaited.length === 0 || step.state !== "waiting" ? causeOf(object, record, step) : undefined;
    return { ...stepFinding(step), cause: own, because: [...asked, ...awaited] };
  });
  const operator = explainOperator(inquiry, object, finalizer, record.operator);
  if (!isPaused(object))
    return [operator, ...findings, ...(operator.cause ? [] : idleness(inquiry, object, record, steps))];
  const resume = advise(
    "Resume it. Its deletion then goes ahead",
    "kubectl annotate",
    object,
    `${annotations.paused}-`,
  );
  const paused = cause("paused", "it is paused", describing(object, "Find out who paused it, and why"), resume);
  return [operator, { text: pausedMessage, since: record.paused, cause: paused }, ...findings];
}

/** Signs that no operator is at work on the object, whatever its Lease says. */
function idleness(inquiry: Inquiry, object: KubeObject, record: ProgressRecord, steps: PlanStep[]): Finding[] {
  const { finalizer, operator, current } = record;
  const begun = steps.some(({ state }) => state !== "pending");
  const missed = !current?.overdue && inquiry.isLate(current?.deadline);
  if (current && !missed) return [];
  // A running operator records any step that takes more than a moment.
  const last =
    record.complete ?? steps.find(isCurrent)?.since ?? record.done?.at(-1)?.at ?? object.metadata.deletionTimestamp;
  if (!missed && !inquiry.isLate(last)) {
    const next = advise("Look again in a moment", "lastrites why", object);
    return steps.some(isCurrent)
      ? []
      : [{ text: "its operator has yet to act", cause: cause("in-progress", "its operator has yet to act", next) }];
  }
  const { state, lease } = livenessOf(inquiry.facts, operator);
  const sign = missed
    ? "a missed deadline went unreported"
    : begun
      ? "the plan has stopped moving"
      : "the plan has not begun";
  const stopped = state === "alive" ? "" : "stopped, or ";
  const guess = `the operator is ${stopped}far behind, or does not watch this object, or may not write to it`;
  const summary = `nobody is serving the finalizer ${finalizer}`;
  return [
    {
      text: `${summary}: ${sign}; ${guess}`,
      inferred: true,
      cause: cause("unserved", summary, findOperator(lease), givingUp(object, finalizer)),
    },
  ];
}

/** What the current step is known to wait for: other finalizers at the gate, and a part's children. */
function awaitedBy(inquiry: Inquiry, object: KubeObject, record: ProgressRecord, step: PlanStep): Finding[] {
  const { finalizer, current } = record;
  if (step.name === ownSteps.gate) {
    // Of two plans that wait for each other at their gates, the first by name goes ahead.
    const yields = (peer: string): boolean =>
      finalizer < peer && recordOf(object, peer)?.current?.step === ownSteps.gate;
    return (current?.waitingFor ?? [])
      .filter((name) => hasFinalizer(object, name) && !yields(name))
      .map((name) => inquiry.finalizer(object, name));
  }
  if (record.operator === hookOperator && step.state === "waiting") return awaitedByHooks(inquiry, object, finalizer);
  if (step.role !== "part" || step.state === "running") return [];
  const hold = parentHoldPrefix + object.metadata.uid;
  return childrenOf(inquiry.facts, { object, finalizer })
    .filter(
      (child) => partOf(child) === step.name && child.metadata.deletionTimestamp && finalizersOf(child).join() !== hold,
    )
    .map((child) => inquiry.object(child, hold));
}

function causeOf(object: KubeObject, record: ProgressRecord, { name, state, role }: PlanStep): Cause {
  const { finalizer } = record;
  const shared = finalizersOf(object).filter((other) => recordOf(object, other)).length > 1;
  const which = shared ? ["--finalizer", finalizer] : [];
  const cost =
    role === "hook" ? "The deletion then goes ahead without it" : "What it would have removed is left behind";
  const skip = advise(`Give up on the step. ${cost}`, "lastrites skip", object, "--step", name, ...which);
  const retry = (purpose: string): Advice => advise(purpose, "lastrites retry", object, ...which);
  const step = `step ${name} of ${finalizer}`;
  if (record.lost && role === "hook") {
    const again = retry("If the data is still there, run the hooks");
    return cause(
      "record-lost",
      `the record of ${finalizer} was erased`,
      describing(object, "Find out how far the deletion got"),
      again,
      skip,
    );
  }
  if (state === "blocked")
    return cause(
      "step-blocked",
      `${step} failed, and is not retried`,
      retry("Fix what the error names, then try again"),
      skip,
    );
  if (state === "failed")
    return cause(
      "step-failing",
      `${step} keeps failing`,
      retry("Fix what the error names, then retry without waiting"),
      skip,
    );
  if (state === "running") return cause("in-progress", `${step} is running`, describing(object));
  if (!record.current?.approvable) return cause("step-waiting", `${step} is waiting`, describing(object), skip);
  const approve = advise(
    "Approve it; this shows what then goes, and asks first",
    "lastrites approve",
    object,
    "--step",
    name,
    ...which,
  );
  return cause("approval", `${step} awaits approval`, approve);
}
