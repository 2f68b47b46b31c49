import { z } from "zod";
import type { Client } from "../kube/client.ts";
import { groupOf, kindOf, type Kind } from "../kube/kind.ts";
import { hasFinalizer, isTerminating, keyOf, type KubeObject } from "../kube/object.ts";
import { parseStored } from "../kube/stored.ts";
import { slugOf, type NeedRef } from "./record.ts";
import { Subject, Superseded } from "./subject.ts";

export const holdPrefix = "needs.lastrites.dev/";

/** The finalizer by which a controller holds its needs, and the key of the annotation that describes the hold. */
export const holdName = (finalizer: string): string => holdPrefix + slugOf(finalizer);

/** Whether the controller that has this finalizer holds the object as a need. */
export const isHeldAsNeed = (object: KubeObject, finalizer: string): boolean =>
  hasFinalizer(object, holdName(finalizer));

/** A stored format: see docs/record.md. It says whose records to read to find the users. */
const schema = z.object({
  v: z.literal(1),
  finalizer: z.string(),
  apiVersion: z.string(),
  kind: z.string(),
  closing: z.literal(true).optional(),
});

export type Hold = z.infer<typeof schema>;

export const holdOf = (object: KubeObject, name: string): Hold | undefined =>
  parseStored(schema, object.metadata.annotations?.[name]);

export type NeedName = Omit<NeedRef, "id">;

/** Without the version: an upgrade may name the same object in another. */
export const needKey = (need: NeedName): string => `${groupOf(need)}/${need.kind}/${keyOf(need)}`;

export interface Users {
  /** Whether the cache shows a user of this need. */
  cached(key: string): boolean;
  /** The same from a live list that begins after this call. */
  live(key: string): Promise<boolean>;
}

/**
 * One controller's finalizer on the objects that its own objects need. The users are whoever's record names the need,
 * so a need is written when its first user comes and its last goes, however many there are.
 *
 * Letting go marks the need as closing, lists the users live, and removes the finalizer only if the need is unchanged
 * since the mark. A user records the need first, then reads it live and clears any mark. So either the list shows that
 * user, or its clearing makes the removal fail.
 */
export class Holds {
  readonly name: string;
  readonly #hold: Hold;
  readonly #taking = new Map<string, Promise<unknown>>();
  readonly #leaving = new Map<string, Promise<void>>();

  constructor(
    private readonly client: Client,
    finalizer: string,
    { apiVersion, kind }: Kind,
    private readonly users: Users,
  ) {
    this.name = holdName(finalizer);
    this.#hold = { v: 1, finalizer, apiVersion, kind };
  }

  isHeld(need: KubeObject): boolean {
    const hold = holdOf(need, this.name);
    return hasFinalizer(need, this.name) && hold !== undefined && !hold.closing;
  }

  /** Holds a need that a record names already. Returns it as it is now, or nothing if it is gone. */
  async take(ref: NeedName): Promise<KubeObject | undefined> {
    const key = needKey(ref);
    // Users that arrive together would otherwise all send the same write, and all but one would fail. The writer's
    // read is part of its turn, since one that began before another's write can be answered after it.
    const ahead = this.#taking.get(key);
    if (ahead) {
      await ahead.catch(() => undefined);
      const need = await this.#read(ref);
      return !need || this.isHeld(need.object) ? need?.object : this.take(ref);
    }
    const taking = this.#take(ref).finally(() => this.#taking.delete(key));
    this.#taking.set(key, taking);
    return taking;
  }

  async #take(ref: NeedName): Promise<KubeObject | undefined> {
    const need = await this.#read(ref);
    if (!need) return undefined;
    const attempt = (): boolean | Promise<boolean> => {
      const { object } = need;
      const held = hasFinalizer(object, this.name);
      if (this.isHeld(object) || (!held && isTerminating(object))) return true;
      const finalizers = held ? undefined : [...(object.metadata.finalizers ?? []), this.name];
      return need.patch({ metadata: { finalizers, annotations: { [this.name]: JSON.stringify(this.#hold) } } });
    };
    return (await whileThere(need.insist(attempt))) ? need.object : undefined;
  }

  /** Removes the hold if the need has no user left. */
  async letGo(ref: NeedName): Promise<void> {
    const key = needKey(ref);
    // One that is under way may have counted the caller as a user, so wait for it and look again.
    while (this.#leaving.has(key)) await this.#leaving.get(key)!.catch(() => undefined);
    if (this.users.cached(key)) return;
    const leaving = this.#leave(ref, key).finally(() => this.#leaving.delete(key));
    this.#leaving.set(key, leaving);
    return leaving;
  }

  async #leave(ref: NeedName, key: string): Promise<void> {
    const need = await this.#read(ref);
    if (!need) return;
    const describe = (hold: Hold | null, finalizers?: string[]): Promise<boolean> =>
      need.patch({ metadata: { finalizers, annotations: { [this.name]: hold && JSON.stringify(hold) } } });
    const attempt = async (): Promise<boolean> => {
      if (!hasFinalizer(need.object, this.name) || this.users.cached(key)) return true;
      if (!holdOf(need.object, this.name)?.closing && !(await describe({ ...this.#hold, closing: true }))) return false;
      if (await this.users.live(key)) return true;
      return describe(
        null,
        need.object.metadata.finalizers!.filter((name) => name !== this.name),
      );
    };
    await whileThere(need.insist(attempt));
  }

  async #read(ref: NeedName): Promise<Subject<KubeObject> | undefined> {
    const kind: Kind = kindOf(ref);
    const object = await this.client.get(kind, { name: ref.name, namespace: ref.namespace }, { metadataOnly: true });
    return object && new Subject(this.client, kind, object, true);
  }
}

/** False if the object went meanwhile. */
const whileThere = (work: Promise<void>): Promise<boolean> =>
  work.then(
    () => true,
    (error: unknown) => {
      if (error instanceof Superseded) return false;
      throw error;
    },
  );
