import { milliseconds } from "../kube/duration.ts";
import type { KubeObject } from "../kube/object.ts";
import { isQualifiedName } from "../kube/selector.ts";
import type { Need } from "./need.ts";
import type { Handler, Heir, Part, Step, StepOptions, Use } from "./step.ts";

/** Steps that the framework itself reports under. A person can skip `gate` and `needs` like any other. */
export const ownSteps = { gate: "gate", needs: "needs", spec: "spec", record: "record" } as const;

export interface PlanOptions<T extends KubeObject> {
  /** Hooks: they run in order when the object is deleted, before anything is taken down. */
  beforeDelete?: Step<T>[];
  /** Built first to last, taken down last to first. */
  parts?: Part<T>[];
  /** With `cleanup`, a part named `main` that comes after all others. */
  reconcile?: Handler<T>;
  cleanup?: Handler<T>;
  needs?: Need<T>[];
  /** The other finalizers that must go before anything is taken down. Default: `"all"`. */
  waitFor?: "all" | string[];
  /** How long that may take before it is reported as overdue. Default: no limit. */
  gateDeadline?: StepOptions["deadline"];
  /** An earlier operator's finalizer names, which this one now serves. */
  takeOver?: string[];
  /** When this changes, steps that a `TerminalError` holds are tried again. */
  revision?: string;
}

export interface PlannedStep<T extends KubeObject> {
  name: string;
  run: Handler<T>;
  deadline?: number;
  onDeadline?: "hold" | "skip";
}

/** A controller's definition, checked and put in the order in which it runs. */
export interface Plan<T extends KubeObject = KubeObject> {
  operator: string;
  finalizer: string;
  takeOver: string[];
  conditions: boolean;
  /** Whether there is anything to do at deletion, and so a reason for a finalizer. */
  finalizes: boolean;
  builds: PlannedStep<T>[];
  hooks: PlannedStep<T>[];
  cleanups: PlannedStep<T>[];
  releases: PlannedStep<T>[];
  /** Of every step and part, and of those inside them. */
  names: string[];
  heirs: Heir<T>[];
  needs: Need<T>[];
  uses: Use[];
  waitFor: "all" | string[];
  gateDeadline?: number;
  revision?: string;
}

function refuseTwins(what: string, names: string[]): void {
  const twin = names.find((name, index) => names.indexOf(name) !== index);
  if (twin !== undefined) throw new Error(`two ${what} "${twin}"; each must have its own`);
}

export function makePlan<T extends KubeObject>(
  identity: Pick<Plan, "operator" | "finalizer" | "conditions">,
  options: PlanOptions<T>,
): Plan<T> {
  const { beforeDelete = [], waitFor = "all", takeOver = [], reconcile, cleanup, gateDeadline, revision } = options;
  const parts = [
    ...(options.parts ?? []),
    ...(reconcile || cleanup ? [{ name: "main", reconcile, cleanup }] : []),
  ] as Part<T>[];
  const needs = [...new Set([options, ...beforeDelete, ...parts].flatMap((one) => one.needs ?? []))];
  const { finalizer } = identity;
  if (!isQualifiedName(finalizer) || !finalizer.includes("/")) {
    throw new Error(`${JSON.stringify(finalizer)} cannot be a finalizer; use one like "example.com/cleanup"`);
  }
  const all = [...beforeDelete, ...parts];
  for (const { name, deadline, onDeadline } of all) {
    // A step's name ends the key of the annotation that skips it.
    if (typeof name !== "string" || !isQualifiedName(name) || name.includes("/")) {
      throw new Error(`${JSON.stringify(name)} cannot name a step; use up to 63 letters, digits, "-", "_" and "."`);
    }
    if (Object.hasOwn(ownSteps, name)) throw new Error(`the step name "${name}" is reserved`);
    if (onDeadline === "skip" && deadline === undefined)
      throw new Error(`step "${name}" has onDeadline but no deadline`);
  }
  const hollow =
    beforeDelete.find(({ run }) => typeof run !== "function") ??
    parts.find((part) => ("run" in part ? !("cleanup" in part) : !(part.reconcile ?? part.cleanup ?? part.release)));
  if (hollow)
    throw new Error(`"${hollow.name}" has nothing to run: a hook is a step(), and a part has reconcile or cleanup`);
  const names = all.flatMap(({ name, members = [] }) => [name, ...members]);
  refuseTwins("steps or parts have the name", names);
  refuseTwins(
    "needs have the id",
    needs.map(({ id }) => id),
  );

  const planned = ({ name, deadline, onDeadline }: Step<T> | Part<T>, run: Handler<T> | undefined): PlannedStep<T>[] =>
    run ? [{ name, run, onDeadline, deadline: deadline === undefined ? undefined : milliseconds(deadline) }] : [];
  const hooks = beforeDelete.flatMap((hook) => planned(hook, hook.run));
  const cleanups = parts.toReversed().flatMap((part) => planned(part, part.cleanup));
  return {
    ...identity,
    takeOver,
    finalizes: hooks.length + cleanups.length + needs.length > 0,
    builds: all.flatMap((part) => planned(part, part.reconcile)),
    hooks,
    cleanups,
    releases: all.toReversed().flatMap((part) => planned(part, part.release)),
    names,
    heirs: parts.flatMap(({ heirs = [] }) => heirs),
    needs,
    uses: [...new Set(all.flatMap(({ uses = [] }) => uses))],
    waitFor,
    gateDeadline: gateDeadline === undefined ? undefined : milliseconds(gateDeadline),
    revision,
  };
}

/** Our entries in the object's finalizers, the present name first. */
export function ownFinalizers(object: KubeObject, plan: Pick<Plan, "finalizer" | "takeOver">): string[] {
  const { finalizers = [] } = object.metadata;
  const own = finalizers.includes(plan.finalizer) ? [plan.finalizer] : [];
  for (const name of plan.takeOver) if (name !== plan.finalizer && finalizers.includes(name)) own.push(name);
  return own;
}
