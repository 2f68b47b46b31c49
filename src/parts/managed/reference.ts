import { controllerOf, digest, isTerminating, keyOf, nameOf, need, Pending, z } from "../../core.ts";
import type { Context, Kind, KubeObject, LabelSelector, Need } from "../../core.ts";
import { externalName, shownBinding, type Binding, type BindingStore } from "./binding.ts";

/** A name wins over a selector. With `siblings`, only what has the same controlling owner is chosen. */
export interface Referent {
  name?: string;
  selector?: LabelSelector;
  siblings?: boolean;
  /** Default: the object's own. */
  namespace?: string;
}

/** A schema for a spec's field that refers to an object in the same namespace. */
export const referent = z
  .object({
    name: z.string().min(1).optional(),
    selector: z.object({ matchLabels: z.record(z.string(), z.string()) }).optional(),
    siblings: z.boolean().optional(),
  })
  .refine(({ name, selector, siblings }) => Boolean(name ?? selector ?? siblings), "give a name or a selector");

export type Values = Record<string, string | undefined>;

export interface Reference<T extends KubeObject, Value = string | undefined> {
  readonly kind: Kind;
  readonly select: (object: T) => Referent | string | undefined;
  readonly value: (target: KubeObject) => string | undefined;
  /** Carries the type; never set. */
  readonly types?: { value: Value };
}

/**
 * Another object, which is kept until this one's plan is over. Calls are given its `value`, by default its external
 * name; while that is undefined, they wait.
 *
 * @example references: { network: reference(Network, (subnet) => subnet.spec.network) }
 */
export const reference = <T extends KubeObject, N extends KubeObject, Given extends Referent | string | undefined>(
  kind: Kind<N>,
  select: (object: T) => Given,
  value: (target: N) => string | undefined = (target) => externalName(target),
): Reference<T, undefined extends Given ? string | undefined : string> => ({
  kind,
  select,
  value: (target) => value(target as N),
});

/** One reference of one part. Only the object that it resolves to is held, never all that a selector matches. */
export class Resolver<T extends KubeObject> {
  readonly need: Need<T>;

  constructor(
    part: string,
    readonly key: string,
    private readonly reference: Reference<T>,
  ) {
    const select = (object: T): { name: string; namespace?: string } | undefined => {
      const given = this.#given(object);
      const name = given && this.#nameFor(given, shownBinding(object, part));
      return name ? { name, namespace: given.namespace } : undefined;
    };
    this.need = need(reference.kind, select, { id: `${part}.${key}`, optional: true });
  }

  /** Waits until the target is chosen, held and has its value. */
  async resolve(store: BindingStore<T>, ctx: Context<T>): Promise<string | undefined> {
    const given = this.#given(store.object);
    if (!given) return undefined;
    const name = this.#nameFor(given, store.binding);
    const [target] = name ? await ctx.needs(this.need) : [];
    const usable = target && !isTerminating(target);
    // A choice is made again only while nothing has been built on it.
    if (!given.name && (!name || (!usable && !store.bound))) return this.#choose(given, store, ctx);
    if (!target) throw new Pending(`${this.reference.kind.kind} ${name} does not exist`);
    if (!usable) throw new Pending(`${nameOf(target)} is being deleted`);
    const value = this.reference.value(target);
    if (value === undefined) throw new Pending(`${nameOf(target)} is not created yet`);
    return value;
  }

  async #choose(given: Referent, store: BindingStore<T>, ctx: Context<T>): Promise<never> {
    const { object, binding } = store;
    const { kind } = this.reference;
    const { selector, siblings, namespace = object.metadata.namespace } = given;
    if (!selector && !siblings) throw new Error(`the reference "${this.key}" has neither a name nor a selector`);
    const owner = controllerOf(object);
    const [first] = (await ctx.client.list(kind, { namespace, selector, metadataOnly: true }))
      .filter((one) => !isTerminating(one) && one.metadata.uid !== object.metadata.uid)
      .filter((one) => !siblings || (owner !== undefined && controllerOf(one) === owner))
      .sort((a, b) => (keyOf(a) < keyOf(b) ? -1 : 1));
    if (!first) throw new Pending(`no ${kind.kind} matches the selector of the reference "${this.key}"`);
    await store.save({ chosen: { ...binding.chosen, [this.key]: { name: first.metadata.name, by: digestOf(given) } } });
    throw new Pending(`chose ${nameOf(first)}, which must be held first`, { after: 0 });
  }

  #given(object: T): Referent | undefined {
    const given = this.reference.select(object);
    return typeof given === "string" ? { name: given } : given;
  }

  #nameFor(given: Referent, binding: Binding | undefined): string | undefined {
    const chosen = binding?.chosen?.[this.key];
    return given.name || (chosen?.by === digestOf(given) ? chosen.name : undefined);
  }
}

const digestOf = ({ selector = {}, siblings = false, namespace }: Referent): string =>
  digest(Object.entries(selector.matchLabels ?? {}).sort(), selector.matchExpressions, siblings, namespace).slice(
    0,
    12,
  );
