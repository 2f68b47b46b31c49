import { digest, isTerminating, keyOf, need, Pending, Secret, TerminalError } from "../../core.ts";
import type { Context, KubeObject, Need, ObjectOf, Ref, Use } from "../../core.ts";
import { referenceTo } from "../owner-references.ts";

export type ConnectionDetails = Record<string, string>;
type SecretObject = ObjectOf<typeof Secret>;

/** It is a need, so a hook reads it with `ctx.need`. */
export interface ConnectionSecret<T extends KubeObject> extends Need<T, SecretObject> {
  readonly locate: (object: T) => Ref | undefined;
  readonly initial?: (object: T) => ConnectionDetails;
}

export const secretUse: Use = { kind: Secret, verbs: ["get", "create", "patch", "delete"] };

const label = "lastrites.dev/connection";
/** It covers the Secret's name, so a copy of the Secret is not ours. */
const markOf = (object: KubeObject, id: string, secret: Ref): string => digest(object.metadata.uid, id, keyOf(secret));

/**
 * The Secret that a managed part writes connection details to. `initial` gives what must be stored before the resource
 * is created, such as a new password. Only a cluster-scoped object names a namespace.
 *
 * @example connectionSecret((db) => db.spec.connectionSecret, { initial: () => ({ password: randomUUID() }) })
 */
export function connectionSecret<T extends KubeObject>(
  where: (object: T) => string | { name: string; namespace?: string } | undefined,
  { id = "connection", initial }: { id?: string; initial?: (object: NoInfer<T>) => ConnectionDetails } = {},
): ConnectionSecret<T> {
  const locate = (object: T): Ref | undefined => {
    const given = where(object);
    const { name, namespace = object.metadata.namespace } = typeof given === "object" ? given : { name: given };
    return name ? { name, namespace } : undefined;
  };
  // By label and not by name, so that a stranger's Secret of that name is not even held.
  const select: Need<T>["select"] = (object) => {
    const ref = locate(object);
    return ref && { namespace: ref.namespace, selector: { matchLabels: { [label]: markOf(object, id, ref) } } };
  };
  return { ...need(Secret, select, { id, optional: true }), locate, initial };
}

const recode = (details: ConnectionDetails, from: BufferEncoding, to: BufferEncoding): ConnectionDetails =>
  Object.fromEntries(Object.entries(details).map(([key, value]) => [key, Buffer.from(value, from).toString(to)]));

/** A Secret's data as text. */
export const secretData = (secret: SecretObject | undefined): ConnectionDetails =>
  recode(secret?.data ?? {}, "base64", "utf8");

/** One step's work on an object's connection Secret. */
export class Publisher<T extends KubeObject> {
  #secret?: SecretObject;

  constructor(
    private readonly declared: ConnectionSecret<T> | undefined,
    private readonly object: T,
    private readonly ctx: Context<T>,
  ) {}

  get details(): ConnectionDetails {
    return secretData(this.#secret);
  }

  /** For a teardown, which makes nothing. */
  async read(): Promise<void> {
    if (this.declared) [this.#secret] = await this.ctx.needs(this.declared);
  }

  /** Waits until the Secret exists and is held, so that no resource is created whose details have nowhere to go. */
  async prepare(): Promise<void> {
    const { declared, object, ctx } = this;
    if (!declared) return;
    const ref = declared.locate(object);
    const recorded = (ctx.record.needs ?? []).filter(({ id }) => id === declared.id);
    const others = recorded.filter((one) => !ref || keyOf(one) !== keyOf(ref));
    const earlier = (await Promise.all(others.map((one) => ctx.client.get(Secret, one)))).filter(
      (secret): secret is SecretObject => secret !== undefined && this.#isOurs(secret),
    );
    if (ref) {
      const { namespace = ref.namespace } = object.metadata;
      if (!namespace || namespace !== ref.namespace)
        throw new TerminalError("a connection Secret must have a namespace, and the same one as a namespaced owner");
      this.#secret = (await ctx.client.get(Secret, ref)) ?? (await this.#create(ref, earlier[0]));
      if (!this.#isOurs(this.#secret))
        throw new Error(`Secret ${keyOf(ref)} is not this object's, and is left alone; name another or delete it`);
      if (others.length === recorded.length) throw new Pending(`Secret ${keyOf(ref)} must be held first`, { after: 0 });
    }
    for (const secret of earlier) if (!isTerminating(secret)) await ctx.client.delete(Secret, secret);
  }

  /** Adds to what the Secret holds: a system may tell a password only once. */
  async publish(details: ConnectionDetails = {}): Promise<void> {
    const secret = this.#secret;
    const data = recode(details, "utf8", "base64");
    if (!secret || Object.entries(data).every(([key, value]) => secret.data?.[key] === value)) return;
    this.#secret = await this.ctx.client.patch(Secret, secret, { data });
  }

  #create(ref: Ref, renamed: SecretObject | undefined): Promise<SecretObject> {
    const { object } = this;
    const { id, initial } = this.declared!;
    return this.ctx.client.create(Secret, {
      metadata: {
        ...ref,
        labels: { [label]: markOf(object, id, ref) },
        ownerReferences: [{ ...referenceTo(object), controller: true }],
      },
      data: renamed?.data ?? recode(initial?.(object) ?? {}, "utf8", "base64"),
    });
  }

  #isOurs(secret: SecretObject): boolean {
    return secret.metadata.labels?.[label] === markOf(this.object, this.declared!.id, secret.metadata);
  }
}
