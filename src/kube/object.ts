import type { ObjectMeta } from "kubernetes-types/meta/v1.d.ts";

export type { LabelSelector, ObjectMeta, OwnerReference } from "kubernetes-types/meta/v1.d.ts";

export type Json = string | number | boolean | null | Json[] | { [key: string]: Json | undefined };

/** An object as the API server returns it. */
export interface KubeObject {
  apiVersion: string;
  kind: string;
  metadata: ObjectMeta & { name: string; uid: string; resourceVersion: string };
}

/** An object of a kind that is known only at run time. */
export type AnyObject = KubeObject & Record<string, unknown>;

/** An object as one writes it: the kind supplies `apiVersion` and `kind`, and the server the rest. */
export type Manifest<T> = { [K in keyof T as Exclude<K, keyof KubeObject>]: T[K] } & {
  apiVersion?: string;
  kind?: string;
  metadata: ObjectMeta;
};

/** Names an object. With a `uid`, it never stands for a successor of the same name. */
export interface Ref {
  name: string;
  namespace?: string;
  uid?: string;
}

/** A reference, or the object itself. */
export type Target = Ref | { metadata: Ref };

export interface Condition {
  type: string;
  status: "True" | "False" | "Unknown";
  reason: string;
  message: string;
  lastTransitionTime: string;
  observedGeneration?: number;
}

export const refOf = (target: Target): Ref => ("metadata" in target ? target.metadata : target);

/** `namespace/name`, or `name` for a cluster-scoped object. */
export function keyOf(target: Target): string {
  const { namespace, name } = refOf(target);
  return namespace ? `${namespace}/${name}` : name;
}

/** For messages, as in `Secret prod/credentials`. */
export const nameOf = (object: KubeObject): string => `${object.kind} ${keyOf(object)}`;

export const isTerminating = (object: KubeObject): boolean => object.metadata.deletionTimestamp !== undefined;

export const hasFinalizer = (object: KubeObject, finalizer: string): boolean =>
  object.metadata.finalizers?.includes(finalizer) ?? false;

export const statusOf = (object: KubeObject): { conditions?: Condition[] } & Record<string, unknown> =>
  (object as { status?: Record<string, unknown> }).status ?? {};

export const conditionOf = (object: KubeObject, type: string): Condition | undefined =>
  statusOf(object).conditions?.find((condition) => condition.type === type);

const decimal = /^\d*$/;

/** Compares resource versions of one kind. Those that an aggregated API made up count as newer when they differ. */
export function isNewer(version: string, than: string): boolean {
  if (version === than) return false;
  if (!decimal.test(version) || !decimal.test(than)) return true;
  return version.length === than.length ? version > than : version.length > than.length;
}

/** A time as Kubernetes writes it, in whole seconds. */
export const timestamp = (ms: number): string => `${new Date(ms).toISOString().slice(0, 19)}Z`;

/** The present, in the form that Leases and Events take. */
export const microTimestamp = (): string => new Date().toISOString().replace("Z", "000Z");

/** A deep copy as JSON would make it, without the text in between. */
export function copyOf<V>(value: V): V {
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map(copyOf) as V;
  if (value instanceof Date) return value.toISOString() as V;
  const copy: Record<string, unknown> = { ...(value as object) };
  for (const key in copy) {
    const item = copy[key];
    if (item === undefined) delete copy[key];
    else if (typeof item === "object") copy[key] = copyOf(item);
  }
  return copy as V;
}
