import { digest, messageOf, milliseconds, Pending, type Context, type KubeObject } from "../../core.ts";
import { BindingStore, isBound, keys, type Identity } from "./binding.ts";
import { Publisher, type ConnectionDetails } from "./connection.ts";
import type { Call, External, NamedCall, Observation } from "./external.ts";
import type { Values } from "./reference.ts";

/** How a create ended, kept from then until that is stored: a write that fails must not cost the resource's name. */
export interface Unsaved {
  /** The mark that it answers. */
  pending: string;
  identity: Identity;
  connection?: ConnectionDetails;
}

export interface Definition<T extends KubeObject, Session, Refs extends Values> {
  part: string;
  external: External<T, Session, Refs>;
  /** By UID. */
  unsaved: Map<string, Unsaved>;
}

export interface Found<T extends KubeObject> {
  name: string;
  observation: Observation<T>;
}

export const quoted = (name: string): string => JSON.stringify(name);

/** One step's view of one external resource. Building, teardown and hooks all learn here whether it is ours. */
export class Resource<T extends KubeObject, Session, Refs extends Values> {
  readonly part: string;
  readonly external: External<T, Session, Refs>;
  readonly store: BindingStore<T>;
  readonly publisher: Publisher<T>;
  readonly tag: string;
  /** As stored, until a build has resolved them afresh. */
  references: Values;
  readonly #unsaved: Map<string, Unsaved>;
  #session?: Session;

  constructor(
    { part, external, unsaved }: Definition<T, Session, Refs>,
    readonly object: T,
    readonly ctx: Context<T>,
  ) {
    [this.part, this.external, this.#unsaved] = [part, external, unsaved];
    this.store = new BindingStore(object, part, ctx);
    this.publisher = new Publisher(external.connectionSecret, object, ctx);
    this.tag = digest(object.metadata.uid, part);
    this.references = this.store.binding.values ?? {};
  }

  /** The name that a person asks to import. */
  get wanted(): string | undefined {
    return this.#annotation(keys.import(this.part));
  }

  /** Whether a resource is ours, or may be. */
  get bound(): boolean {
    return this.store.bound || this.#unsaved.has(this.object.metadata.uid);
  }

  call(): Call<T, Session, Refs> {
    const { object, ctx, tag, references, publisher } = this;
    const session = this.#session as Session;
    return { object, ctx, session, tag, references: references as Refs, connection: publisher.details };
  }

  named(name: string): NamedCall<T, Session, Refs> {
    return { ...this.call(), name };
  }

  async connected<V>(work: () => Promise<V>): Promise<V> {
    const session = (this.#session = (await this.external.connect?.(this.object, this.ctx)) as Session);
    try {
      return await work();
    } finally {
      try {
        await this.external.disconnect?.(session);
      } catch (error) {
        this.ctx.log.warn(`cannot disconnect: ${messageOf(error)}`);
      }
    }
  }

  async observe(name: string): Promise<Observation<T> | undefined> {
    const observation: unknown = await this.external.observe(this.named(name));
    if (observation === undefined || (observation && typeof observation === "object")) return observation;
    throw new Error(`observe returned ${JSON.stringify(observation)}; return an object, or undefined for "absent"`);
  }

  /** Makes one change to the resource, and writes its line of the change log. */
  async change<V>(operation: "Create" | "Update" | "Delete", name: string, make: () => V | Promise<V>): Promise<V> {
    try {
      const result = await make();
      const externalName = name || (result as { name?: string } | undefined)?.name;
      this.ctx.log.info({ change: operation, externalName, succeeded: true }, "change log");
      this.ctx.event(
        "Normal",
        `${operation}dExternalResource`,
        `${this.part}: ${operation} of ${quoted(externalName ?? "")}`,
      );
      return result;
    } catch (error) {
      this.ctx.log.info({ change: operation, externalName: name, succeeded: false, error }, "change log");
      throw error;
    }
  }

  remember(outcome: Unsaved): void {
    this.#unsaved.set(this.object.metadata.uid, outcome);
  }

  /** Stores what `remember` was told, in this step or in an earlier one whose write failed. */
  async settle(): Promise<void> {
    const { uid } = this.object.metadata;
    const unsaved = this.#unsaved.get(uid);
    if (!unsaved) return;
    const { bound, binding } = this.store;
    // Any other binding is newer: a person or another process has settled this create.
    const erased = !bound && isBound(unsaved.identity);
    if (erased || binding.pending === unsaved.pending) await this.store.identify(unsaved.identity, { outcome: true });
    if (this.store.binding.name === unsaved.identity.name) await this.publisher.publish(unsaved.connection);
    this.#unsaved.delete(uid);
  }

  /** Whether what was observed under this name can only have been made for this object. */
  proves({ name, observation }: Found<T>): boolean {
    return observation.owned ?? name.includes(this.object.metadata.uid);
  }

  /**
   * The bound resource, or nothing if it is sure that none of ours exists. In between it waits or throws.
   * With `retrying`, an unanswered create under a name of our choice may count as absent at once: to repeat it is safe.
   */
  async locate(retrying = false): Promise<Found<T> | undefined> {
    const { name, pending, created, imported } = this.store.binding;
    if (pending) return this.#recover(pending, retrying);
    if (!name) return undefined;
    const observation = await this.observe(name);
    if (!observation && created) this.#distrust(created);
    if (!observation || imported || observation.owned !== false) return observation && { name, observation };
    this.ctx.event("Warning", "ExternalResourceReplaced", `${quoted(name)} is now someone else's, and is left alone`);
    return undefined;
  }

  async #recover(pending: string, retrying: boolean): Promise<Found<T> | undefined> {
    const { external, store, part, wanted } = this;
    const { values } = store.binding;
    const disowned = this.#annotation(keys.notCreated(part)) === pending;
    const tagged = wanted ? undefined : await external.find?.(this.call());
    const name = wanted ?? tagged ?? store.binding.name;
    const observation = name === undefined ? undefined : await this.observe(name);
    if (name && observation && (wanted || tagged || this.proves({ name, observation }))) {
      await store.identify(wanted ? { name, imported: true, values } : { name, created: pending, values });
      return { name, observation };
    }
    if (wanted ?? tagged) throw new Pending(`${quoted(name!)} cannot be observed, so the last create is not settled`);
    const knowable = observation ? observation.owned === false : Boolean(name ?? external.find);
    if (!knowable && !disowned) {
      throw new Error(
        `a create at ${pending} may have made ${name ? quoted(name) : "a resource"}, but its answer was lost. Look for it, then annotate ` +
          `${keys.import(part)}=<its name>, or ${keys.notCreated(part)}=${pending} if it made none`,
      );
    }
    if (observation || disowned) await store.identify({});
    else if (!(retrying && name)) this.#distrust(pending);
    return undefined;
  }

  #distrust(since: string): void {
    const left = Date.parse(since) + milliseconds(this.external.createGrace ?? "30s") - Date.now();
    if (left > 0)
      throw new Pending(`nothing shows of the create at ${since}, but it may yet`, { after: Math.min(left, 2000) });
  }

  #annotation(key: string): string | undefined {
    return this.object.metadata.annotations?.[key]?.trim() || undefined;
  }
}
