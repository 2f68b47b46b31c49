import type { KubeObject } from "../kube/object.ts";
import { someOf } from "../parts/reasons.ts";
import { groupBy } from "./facts.ts";
import { typeOf } from "./target.ts";

/** Every root cause. Where there are several, an earlier one is dealt with first. */
export const causes = [
  "namespace-gone",
  "webhook-down",
  "paused",
  "record-unreadable",
  "operator-down",
  "unserved",
  "cycle",
  "api-unavailable",
  "kind-unreadable",
  "delete-refused",
  "record-lost",
  "step-blocked",
  "step-failing",
  "approval",
  "need-in-use",
  "parent-live",
  "hook-in-use",
  "hold-stranded",
  "claim-in-use",
  "volume-bound",
  "node-down",
  "controller-down",
  "update-refused",
  "finalizer",
  "namespace-finalizer",
  "step-waiting",
  "kubernetes-stalled",
  "unknown",
  "in-progress",
] as const;

export interface Advice {
  /** What the command is for, and what it costs. */
  purpose: string;
  command: string[];
}

export interface Cause {
  code: (typeof causes)[number];
  /** The same for all objects that are stuck in the same way. */
  summary: string;
  /** The safest first. */
  next: Advice[];
}

export interface Identity {
  apiVersion: string;
  kind: string;
  namespace?: string;
  name: string;
  uid: string;
}

export interface StepView {
  name: string;
  state: "done" | "skipped" | "pending" | "running" | "waiting" | "failed" | "blocked";
  reason?: string;
  deadline?: string;
}

/** One statement, and those that explain it. Its text holds no age, so it changes only when the cluster does. */
export interface Finding {
  text: string;
  /** Set if this was worked out, and not read. */
  inferred?: true;
  since?: string;
  object?: Identity;
  finalizer?: string;
  step?: StepView;
  cause?: Cause;
  /** Names what this finding explains in full. */
  id?: string;
  /** The `id` of the finding that has the explanation. */
  see?: string;
  because?: Finding[];
}

/** A cause with the finding that gave it, and the object that it was found on. */
export interface RootCause extends Cause {
  inferred: boolean;
  object?: Identity;
}

export const identityOf = ({ apiVersion, kind, metadata: { namespace, name, uid } }: KubeObject): Identity => ({
  apiVersion,
  kind,
  namespace,
  name,
  uid,
});

export const cause = (code: Cause["code"], summary: string, ...next: Advice[]): Cause => ({ code, summary, next });

/** Advice to run a command, such as `kubectl describe`, on one object. */
export function advise(purpose: string, verb: string, object: KubeObject, ...flags: string[]): Advice {
  const { name, namespace } = object.metadata;
  const target = [`${typeOf(object)}/${name}`, ...(namespace ? ["-n", namespace] : [])];
  return { purpose, command: [...verb.split(" "), ...target, ...flags] };
}

export const describing = (object: KubeObject, purpose = "Read its status and Events"): Advice =>
  advise(purpose, "kubectl describe", object);

export const abandoning = (object: KubeObject, finalizer: string, cost: string): Advice =>
  advise(`As a last resort, drop the finalizer. ${cost}`, "lastrites abandon", object, "--finalizer", finalizer);

export const count = (n: number, noun: string): string => `${n} ${noun}${n === 1 ? "" : "s"}`;

/** How many there are of each kind, as in `2 ConfigMap, 1 Secret`. */
export const tally = (objects: KubeObject[]): string =>
  someOf(
    [...groupBy(objects, ({ kind }) => kind)]
      .sort(([a], [b]) => a.localeCompare(b))
      .map(([kind, group]) => `${group.length} ${kind}`),
    8,
  );

export const byUrgency = (a: Cause, b: Cause): number => causes.indexOf(a.code) - causes.indexOf(b.code);

/** Every cause in a tree, in the order in which it is drawn. */
export function causesIn(finding: Finding, within?: Identity): RootCause[] {
  const object = finding.object ?? within;
  const own = finding.cause ? [{ ...finding.cause, inferred: finding.inferred ?? false, object }] : [];
  return [...own, ...(finding.because ?? []).flatMap((below) => causesIn(below, object))];
}
