import type { WatchOptions } from "../cache/cache.ts";
import { milliseconds, type Duration } from "../kube/duration.ts";
import type { Kind } from "../kube/kind.ts";
import type { Json, KubeObject, Ref } from "../kube/object.ts";
import type { Context } from "./context.ts";
import type { Need } from "./need.ts";

/** What a step answers. Anything else, such as a forgotten `return`, is an error. */
export type Result =
  | { readonly outcome: "done"; readonly output?: Json }
  | { readonly outcome: "wait"; readonly reason: string; readonly after?: number; readonly approvable?: boolean };

interface WaitOptions {
  after?: Duration;
  approvable?: boolean;
}

/** The step is finished. Later steps see `output`; during a deletion it is stored on the object, so put no secret in it. */
export const done = (output?: Json): Result => ({ outcome: "done", output });

/**
 * Not yet. The step runs again when its object or something that it watches changes, and after `after` at the latest.
 * By default that is a quarter of the time waited so far, between 1 s and 30 s. With `approvable`, `lastrites why`
 * says how to approve the step; look for the answer in `ctx.approval`.
 */
export const wait = (reason: string, { after, approvable }: WaitOptions = {}): Result => ({
  outcome: "wait",
  reason,
  approvable,
  after: after === undefined ? undefined : milliseconds(after),
});

/** Retrying cannot help: the object is held until it changes or a person retries. */
export class TerminalError extends Error {
  override readonly name = "TerminalError";
}

/** A `wait`, for code too deep inside a step to return one. */
export class Pending extends Error {
  override readonly name = "Pending";
  readonly result: Result;

  constructor(reason: string, options?: WaitOptions) {
    super(reason);
    this.result = wait(reason, options);
  }
}

export type Handler<T extends KubeObject> = (object: T, ctx: Context<T>) => Result | Promise<Result>;

export type Verb = "get" | "list" | "watch" | "create" | "update" | "patch" | "delete";

/** A kind that a step or part works with. Watches and RBAC are derived from these. */
export interface Use {
  kind: Kind;
  verbs: Verb[];
  subresource?: string;
  /** Also watch the kind, for `ctx.cached` and to wake the objects that a change concerns. Implies list and watch. */
  watch?: WatchOptions & { wakes: (changed: KubeObject) => Ref | Ref[] | undefined };
}

export interface StepOptions {
  /** How long the step may take during a deletion before it is reported as overdue. Default: no limit. */
  deadline?: Duration;
  /** `"hold"` (the default) keeps trying. `"skip"` goes on without the step, and records that. */
  onDeadline?: "hold" | "skip";
  uses?: Use[];
}

/** What hooks and parts have in common. */
interface Member<T extends KubeObject> extends StepOptions {
  /** Progress is stored under this name, so keep it from one version to the next. */
  name: string;
  /** The names of the steps inside this one, which must be unique too. */
  members?: string[];
  /** They join the controller's. */
  needs?: Need<T>[];
  /** Runs while the object lives. */
  reconcile?: Handler<T>;
  /** Runs when a live object leaves the controller's scope, to let go of whatever is held. It destroys nothing. */
  release?: Handler<T>;
}

export interface Step<T extends KubeObject> extends Member<T> {
  run: Handler<T>;
}

/** Something that an object owns: built in order, taken down in reverse. Either half may be left out. */
export interface Part<T extends KubeObject> extends Member<T> {
  cleanup?: Handler<T>;
  heirs?: Heir<T>[];
}

/** Stands in for a part that made children, and that an upgrade has removed. */
export interface Heir<T extends KubeObject> {
  /** Where it works. Default: in the owner's cluster. */
  cluster?: string;
  part(name: string): Part<T>;
}

/** @example step("backup", async (db, ctx) => done({ id: await snapshot(db, ctx.key) }), { deadline: "1h" }) */
export const step = <T extends KubeObject>(name: string, run: Handler<T>, options: StepOptions = {}): Step<T> => ({
  ...options,
  name,
  run,
});

/** A step that waits until a person approves it for this object. */
export const approval = <T extends KubeObject>(name: string, options?: StepOptions): Step<T> =>
  step(
    name,
    (_, ctx) => (ctx.approval ? done() : wait("waiting for a person to approve", { after: "10m", approvable: true })),
    options,
  );

/** Runs a handler to a result, whichever way it waits. For steps that are made of other steps. */
export async function resultOf<T extends KubeObject>(handler: Handler<T>, object: T, ctx: Context<T>): Promise<Result> {
  try {
    const result = (await handler(object, ctx)) as Result | undefined;
    if (result?.outcome === "done" || (result?.outcome === "wait" && typeof result.reason === "string")) return result;
    throw new Error(
      `the step returned ${result === undefined ? "nothing" : `a ${typeof result}`}, not done() or wait(reason)`,
    );
  } catch (error) {
    if (error instanceof Pending) return error.result;
    throw error;
  }
}
