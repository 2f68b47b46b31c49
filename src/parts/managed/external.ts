import type { Context, Duration, KubeObject, MergePatch, Need, StepOptions } from "../../core.ts";
import type { ConnectionSecret, ConnectionDetails } from "./connection.ts";
import type { Reference, Values } from "./reference.ts";

/** What each call to the external system is given. */
export interface Call<T extends KubeObject, Session = undefined, Refs = object> {
  object: T;
  ctx: Context<T>;
  /** What `connect` returned. */
  session: Session;
  /** 32 hex digits that stand for this part of this UID. Put them on what you create, to know it again. */
  tag: string;
  references: Refs;
  /** What the connection Secret holds. */
  connection: ConnectionDetails;
}

export type NamedCall<T extends KubeObject, Session = undefined, Refs = object> = Call<T, Session, Refs> & {
  /** The external name. */
  name: string;
};

/** A resource that exists. */
export interface Observation<T extends KubeObject> {
  /** Whether it carries our `tag`. Leave it out if the system cannot tell. */
  owned?: boolean;
  /** Default: true. If false, `update` is called. */
  upToDate?: boolean;
  /** Default: true. A text says why it is not ready. */
  ready?: boolean | string;
  /** It is going already, so `delete` is not repeated. */
  deleting?: boolean;
  /** What the system chose. Each value goes into the spec if the field is unset there. */
  lateInitialize?: "spec" extends keyof T ? MergePatch<T["spec"]> : never;
  connection?: ConnectionDetails;
}

export interface Changed {
  connection?: ConnectionDetails;
}

type Answer<V> = V | Promise<V>;

/** How to work with one sort of resource outside Kubernetes. */
export interface External<
  T extends KubeObject,
  Session = undefined,
  Refs extends Values = Record<never, never>,
> extends StepOptions {
  needs?: Need<T>[];
  references?: { [K in keyof Refs]: Reference<T, Refs[K]> };
  connectionSecret?: ConnectionSecret<T>;
  /** Default: all. Without `Delete` the resource outlives the object. */
  policies?: (object: T) => readonly string[] | undefined;
  /** The name to create it under. Leave it out if the system picks one. It is not asked again once that is stored. */
  name?: (object: T) => string;
  /** How often to look for drift, give or take a tenth. Default: 1 min. */
  poll?: Duration;
  /** How long after a create "absent" is not believed. Default: 30 s. */
  createGrace?: Duration;

  connect?: (object: T, ctx: Context<T>) => Answer<Session>;
  disconnect?: (session: NoInfer<Session>) => Answer<unknown>;
  /** `undefined` means that the system said it is absent. If it could not be asked, throw. */
  observe: (call: NoInfer<NamedCall<T, Session, Refs>>) => Answer<Observation<T> | undefined>;
  /** Returns the name, if the system picks it. Any error but `NotCreated` means that the resource may exist. */
  create: (call: NoInfer<Call<T, Session, Refs>> & { name: string }) => Answer<(Changed & { name?: string }) | void>;
  update?: (call: NoInfer<NamedCall<T, Session, Refs>>) => Answer<Changed | void>;
  /** Repeated until `observe` finds nothing. */
  delete: (call: NoInfer<NamedCall<T, Session, Refs>>) => Answer<unknown>;
  /** The name of the resource that carries `tag`, if any. It settles a create whose answer was lost. */
  find?: (call: NoInfer<Call<T, Session, Refs>>) => Answer<string | undefined>;
}

/** For `create` to throw when the system refused, so that nothing can have been made and another try is safe. */
export class NotCreated extends Error {
  override readonly name = "NotCreated";
}
