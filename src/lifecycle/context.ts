import type { Cached } from "../cache/cache.ts";
import type { Client } from "../kube/client.ts";
import type { MergePatch } from "../kube/options.ts";
import type { Duration } from "../kube/duration.ts";
import type { Kind } from "../kube/kind.ts";
import type { Logger } from "../kube/logger.ts";
import type { Condition, Json, KubeObject } from "../kube/object.ts";
import type { Need } from "./need.ts";
import type { ProgressRecord } from "./record.ts";
import type { Request } from "./requests.ts";
import type { Use } from "./step.ts";

export type StatusOf<T> = "status" extends keyof T ? Partial<Omit<NonNullable<T["status"]>, "conditions">> : never;

/** What a step is given beside its object. */
export interface Context<T extends KubeObject = KubeObject> {
  /** Stops working when `signal` aborts. What it writes shows in the cache at once and does not wake this object. */
  readonly client: Client;
  readonly log: Logger;
  /** Aborts when the operator must stop, or when the step is skipped while it runs. */
  readonly signal: AbortSignal;
  /** 32 hex digits, the same each time that this step runs for this object: an idempotency key. */
  readonly key: string;
  readonly step: string;
  /** The outputs of earlier steps, by name. */
  readonly outputs: Readonly<Record<string, Json | undefined>>;
  /** The progress record as it was when the step began. */
  readonly record: ProgressRecord;
  /** Set if a person has approved this step for this object. */
  readonly approval: Request | undefined;

  /** Sets fields of the status; `undefined` removes one. They are written after the step, if they changed anything. */
  readonly setStatus: (fields: StatusOf<T>) => void;
  readonly setCondition: (condition: Pick<Condition, "type" | "status" | "reason"> & { message?: string }) => void;
  /** Builds this live object again after this long, such as to look for drift. */
  readonly requeueAfter: (delay: Duration) => void;
  /** Records an Event about the object, and logs it. */
  readonly event: (type: "Normal" | "Warning", reason: string, message: string) => void;
  /** Keeps a text, or the values of a Secret, out of reasons, Events and `log`. The values of Secrets read through `client` are kept out already. */
  readonly conceal: (secret: string | KubeObject) => void;

  /** A step's output as it would be stored: with secrets concealed. Throws if it is too large. */
  readonly storable: (output: Json | undefined) => Json | undefined;

  /** What `save` stored under this name, for this UID. All of a controller's steps share the names. */
  readonly load: (name: string) => Json | undefined;
  /**
   * Stores values in the progress record now (`undefined` removes one), and applies `patch` to the object in the same
   * write. When it returns, they are durable and nobody else changed them first; if somebody did, the step is ended and
   * run again on fresh data. It writes nothing if nothing changes. With `outcome`, the values tell of something
   * that has happened already, and are stored even if the object was deleted, paused or edited meanwhile.
   */
  readonly save: (
    values: Record<string, Json | undefined>,
    patch?: MergePatch<T>,
    options?: { outcome?: boolean },
  ) => Promise<void>;

  /** The watch that a step declared in `uses`, by its declaration or its kind. Waits if that is not listed yet. */
  readonly cached: <K extends KubeObject>(kind: Kind<K>, use?: Use) => Cached<K>;
  /** A need's object, read live. The step waits while there is none. */
  readonly need: <N extends KubeObject>(need: Need<T, N>) => Promise<N>;
  /** All of a need's objects that exist, read live. */
  readonly needs: <N extends KubeObject>(need: Need<T, N>) => Promise<N[]>;
}

/** A context with some members replaced, for a step that runs others: in another cluster, say, or under another key. */
export const contextWith = <T extends KubeObject>(ctx: Context<T>, changes: Partial<Context<T>>): Context<T> =>
  new Proxy(ctx, { get: (_, member: keyof Context) => (member in changes ? changes : ctx)[member] });
