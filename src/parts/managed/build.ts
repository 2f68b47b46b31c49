import { done, milliseconds, Pending, wait, type KubeObject, type MergePatch, type Result } from "../../core.ts";
import { bindingInStatus, keys } from "./binding.ts";
import { NotCreated } from "./external.ts";
import { checkInheritance } from "./inheritance.ts";
import { unsetIn } from "./late.ts";
import { allowedBy, type Action } from "./policies.ts";
import type { Resolver, Values } from "./reference.ts";
import { quoted, type Found, type Resource } from "./resource.ts";

const now = (): string => new Date().toISOString();

/** Brings a live object's resource into being, and keeps it as the spec says. */
export class Build<T extends KubeObject, Session, Refs extends Values> {
  #state: "Creating" | "Available" | "Unavailable" = "Unavailable";

  constructor(
    private readonly resource: Resource<T, Session, Refs>,
    private readonly resolvers: Resolver<T>[],
  ) {}

  async run(): Promise<Result> {
    const { resource } = this;
    const { object, ctx, store, external } = resource;
    try {
      const allowed = allowedBy(external.policies?.(object));
      ctx.requeueAfter(this.#pollInterval() * (0.9 + Math.random() / 5));
      // This puts back a record or an annotation that was erased.
      if (store.bound) await store.save();
      else await checkInheritance(resource);
      await resource.publisher.prepare();
      await resource.settle();
      resource.references = {};
      for (const resolver of this.resolvers) resource.references[resolver.key] = await resolver.resolve(store, ctx);
      return await resource.connected(async () => {
        const found = (await resource.locate(true)) ?? (await this.#takeOver());
        return found ? this.#maintain(found, allowed) : this.#create(allowed);
      });
    } finally {
      store.show(this.#state);
    }
  }

  /** With nothing of ours there: what a person imports, or what proves to be ours. It refuses whatever else is there. */
  async #takeOver(): Promise<Found<T> | undefined> {
    const { resource } = this;
    const { store, part, wanted } = resource;
    const importKey = keys.import(part);
    if (wanted) {
      const observation = await resource.observe(wanted);
      if (!observation) throw new Error(`${quoted(wanted)}, which ${importKey} names, does not exist`);
      await store.identify({ name: wanted, imported: true, values: this.#values() });
      resource.ctx.event("Normal", "ImportedExternalResource", `${part}: imported ${quoted(wanted)}`);
      return { name: wanted, observation };
    }
    if (store.binding.imported)
      throw new Error(
        `the imported ${quoted(store.binding.name!)} is gone; name another in ${importKey}, or delete this object`,
      );
    const name = this.#nameToCreate();
    const observation = name ? await resource.observe(name) : undefined;
    if (!observation) return undefined;
    if (!resource.proves({ name, observation }))
      throw new Error(
        `${quoted(name)} exists, and this object did not create it. To take it over, annotate ${importKey}=${name}`,
      );
    await store.identify({ name, created: now(), values: this.#values() });
    return { name, observation };
  }

  async #create(allowed: Set<Action>): Promise<Result> {
    const { resource } = this;
    const { store, external, ctx } = resource;
    if (!allowed.has("Create")) return wait("there is no resource, and the management policies lack Create");
    const [before, chosen, values, pending] = [store.binding, this.#nameToCreate(), this.#values(), now()];
    this.#state = "Creating";
    // Without a name, only the status could tell of this create after a crash and a `kubectl replace`.
    if (!chosen && !(before.announced && bindingInStatus(resource.object, resource.part)?.pending)) {
      await store.save({ announced: before.announced ?? pending });
      return wait("about to create", { after: 0 });
    }
    if (before.created)
      ctx.event("Warning", "ExternalResourceMissing", `${quoted(before.name!)} is gone; creating another`);
    // The lock makes this fail on an old copy of the object, which would otherwise create a second resource.
    await store.identify({ name: chosen || undefined, pending, values }).catch((error: unknown) => {
      // The mark may have landed all the same, and only we know that no create followed it.
      resource.remember({ pending, identity: before });
      throw error;
    });

    let made;
    try {
      made = await resource.change("Create", chosen, () => external.create(resource.named(chosen)));
    } catch (error) {
      // A refusal says nothing of an earlier try. After any other error, the grace runs from now.
      const identity = error instanceof NotCreated ? before : { ...store.binding, pending: now() };
      resource.remember({ pending, identity });
      await resource.settle();
      throw error;
    }
    const name = made?.name || chosen;
    if (!name) throw new Error("create returned no name; return one, or give managed() a name function");
    resource.remember({ pending, identity: { name, created: now(), values }, connection: made?.connection });
    await resource.settle();
    return wait(`creating ${quoted(name)}`, { after: 0 });
  }

  async #maintain({ name, observation }: Found<T>, allowed: Set<Action>): Promise<Result> {
    const { resource } = this;
    const { object, ctx, external, publisher, part, wanted } = resource;
    const { upToDate = true, ready = true, deleting, lateInitialize, connection } = observation;
    if (wanted && wanted !== name)
      throw new Error(
        `this object has ${quoted(name)}, which importing another would leak; remove the annotation ${keys.import(part)}`,
      );
    if (deleting) return wait(`${quoted(name)} is being deleted from outside`);
    await publisher.publish(connection);
    if (ready === true) this.#state = "Available";

    const spec = allowed.has("LateInitialize") && unsetIn((object as { spec?: unknown }).spec, lateInitialize);
    if (spec) {
      await ctx.save({}, { spec } as unknown as MergePatch<T>);
      // An update from the spec as it was would undo what the system chose.
      throw new Pending("filled in unset fields of the spec", { after: 0 });
    }
    const { update } = external;
    if (upToDate) await resource.store.save({ values: this.#values() });
    else if (allowed.has("Update")) {
      if (!update) throw new Error(`${quoted(name)} differs from the spec, and cannot be updated`);
      await publisher.publish((await resource.change("Update", name, () => update(resource.named(name))))?.connection);
      const after = await resource.observe(name);
      // Until the change shows, the resource may still rest on what it referred to before, so that stays held.
      if (!after || after.upToDate === false) return wait(`updating ${quoted(name)}`);
      return this.#maintain({ name, observation: after }, allowed);
    }
    return ready === true ? done({ name }) : wait(ready || `${quoted(name)} is not ready`);
  }

  /** Empty if the system picks it. */
  #nameToCreate(): string {
    const { external, object, store } = this.resource;
    return external.name ? (store.binding.name ?? external.name(object)) : "";
  }

  #values(): Record<string, string> | undefined {
    const set = Object.entries(this.resource.references).filter(
      (entry): entry is [string, string] => entry[1] !== undefined,
    );
    return set.length > 0 ? Object.fromEntries(set) : undefined;
  }

  #pollInterval(): number {
    const { object, external } = this.resource;
    const own = object.metadata.annotations?.[keys.pollInterval];
    try {
      return own === undefined ? milliseconds(external.poll ?? "1m") : Math.max(milliseconds(own.trim()), 1000);
    } catch (cause) {
      throw new Error(`the annotation ${keys.pollInterval} must be a duration, such as "10m"`, { cause });
    }
  }
}
