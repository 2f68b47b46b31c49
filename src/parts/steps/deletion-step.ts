import type { Context, Handler, Kind, KubeObject, Part, Step, StepOptions, Use } from "../../core.ts";

/** Fits in `beforeDelete` and in `parts` alike. */
export type DeletionStep<T extends KubeObject> = Step<T> & Part<T>;

type Kinds<K extends KubeObject> = Kind<K> | Kind<K>[] | undefined;

/** A kind, or a function that finds the kinds at run time. Declare those in `uses`, for RBAC. */
export type KindSource<T extends KubeObject, K extends KubeObject> =
  Kind<K> | ((object: T, ctx: Context<T>) => Kinds<K> | Promise<Kinds<K>>);

export const kindsFrom = async <T extends KubeObject, K extends KubeObject>(
  source: KindSource<T, K>,
  object: T,
  ctx: Context<T>,
): Promise<Kind<K>[]> => [(typeof source === "function" ? await source(object, ctx) : source) ?? []].flat();

/** A step that works on `source` in the given ways. */
export function deletionStep<T extends KubeObject, K extends KubeObject>(
  name: string,
  source: KindSource<T, K>,
  access: Omit<Use, "kind">[],
  { uses = [], ...options }: StepOptions,
  run: Handler<T>,
): DeletionStep<T> {
  const derived = typeof source === "function" ? [] : access.map((use) => ({ ...use, kind: source }));
  return { ...options, name, run, cleanup: run, uses: [...derived, ...uses] };
}
