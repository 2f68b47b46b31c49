import { isDeepStrictEqual } from "node:util";
import {
  conditionOf,
  keyOf,
  owning,
  parseStored,
  z,
  type Context,
  type KubeObject,
  type MergePatch,
} from "../../core.ts";

/** The first is ours, as an annotation, a condition and a name in the record. The others are a person's. */
export const keys = {
  binding: (part: string): string => `external.lastrites.dev/${part}`,
  import: (part: string): string => `import.lastrites.dev/${part}`,
  notCreated: (part: string): string => `not-created.lastrites.dev/${part}`,
  pollInterval: "lastrites.dev/poll-interval",
};

/** A stored format: see docs/managed.md before changing it. */
const schema = z.object({
  v: z.literal(1),
  uid: z.string(),
  /** The object's namespace and name, which tell a restore from a copy. */
  of: z.string(),
  name: z.string().optional(),
  /** A create is about to be tried. Seen in the status alone, it means that one may have been. */
  announced: z.iso.datetime().optional(),
  /** Exactly one of these three is set once a resource may be ours. */
  pending: z.iso.datetime().optional(),
  created: z.iso.datetime().optional(),
  imported: z.literal(true).optional(),
  /** By reference: what its selector chose, and a digest of that selector. */
  chosen: z.record(z.string(), z.object({ name: z.string(), by: z.string() })).optional(),
  /** By reference: the value that the resource was last seen to agree with. */
  values: z.record(z.string(), z.string()).optional(),
});

/** Which external resource belongs to one part of one UID. */
export type Binding = z.infer<typeof schema>;
export type Identity = Pick<Binding, "name" | "announced" | "pending" | "created" | "imported" | "values">;

/** The same binding always gives the same text. */
const textOf = (binding: Binding): string => JSON.stringify(schema.parse(binding));

/** Whether a resource is ours, or may be. */
export const isBound = ({ name, pending }: Identity): boolean => Boolean(name ?? pending);

const blank = (object: KubeObject): Binding => ({ v: 1, uid: object.metadata.uid, of: keyOf(object) });

/** The binding in the annotation, whichever object it was made for. */
export const annotatedBinding = (object: KubeObject, part: string): Binding | undefined =>
  parseStored(schema, object.metadata.annotations?.[keys.binding(part)]);

/** This UID's binding, from the annotation or, since `kubectl replace` erases that, from the status. */
export function shownBinding(object: KubeObject, part: string): Binding | undefined {
  const annotated = annotatedBinding(object, part);
  return annotated?.uid === object.metadata.uid ? annotated : bindingInStatus(object, part);
}

/** What would be known if the record and the annotation were lost now. */
export function bindingInStatus(object: KubeObject, part: string): Binding | undefined {
  const condition = conditionOf(object, keys.binding(part));
  if (!condition) return undefined;
  // A message may have been clipped, or have had a secret taken out. It still shows that something may exist.
  const shown = condition.message.includes("[concealed]") ? undefined : parseStored(schema, condition.message);
  if (!shown) return { ...blank(object), pending: condition.lastTransitionTime };
  if (shown.uid !== object.metadata.uid) return undefined;
  return shown.announced ? { ...blank(object), chosen: shown.chosen, pending: shown.announced } : shown;
}

/** The name of the resource that this managed part has created or imported. Without `part`: its only such part. */
export function externalName(object: KubeObject, part?: string): string | undefined {
  const prefix = keys.binding("");
  const parts = Object.keys(object.metadata.annotations ?? {})
    .filter((key) => key.startsWith(prefix))
    .map((key) => key.slice(prefix.length));
  if (part === undefined && parts.length > 1)
    throw new Error(`${object.kind} ${keyOf(object)} has the managed parts ${parts.join(", ")}; say which is meant`);
  const binding = shownBinding(object, part ?? parts[0] ?? "");
  return binding?.pending ? undefined : binding?.name;
}

/** One step's view of a binding. The record is its lock; the annotation travels with copies; the condition outlasts both. */
export class BindingStore<T extends KubeObject> {
  readonly #key: string;
  #binding: Binding;
  #stored?: string;

  constructor(
    readonly object: T,
    private readonly part: string,
    private readonly ctx: Context<T>,
  ) {
    const key = (this.#key = keys.binding(part));
    const saved = ctx.load(key);
    const recorded = schema.safeParse(saved).data;
    if (saved !== undefined && !recorded)
      throw new Error(`${key} in the progress record is damaged, or from a newer lastrites; repair it or upgrade`);
    this.#binding = recorded ?? shownBinding(object, part) ?? blank(object);
    if (recorded && isDeepStrictEqual(recorded, annotatedBinding(object, part))) this.#stored = textOf(recorded);
  }

  get binding(): Binding {
    return this.#binding;
  }

  get bound(): boolean {
    return isBound(this.#binding);
  }

  /** Replaces what the binding says of the resource. An `outcome` is stored even if the object was deleted meanwhile. */
  identify(identity: Identity, options?: { outcome: boolean }): Promise<void> {
    const { name, announced, pending, created, imported, values } = identity;
    return this.save({ name, announced, pending, created, imported, values }, options);
  }

  /** Writes only what is not stored yet. */
  async save(changes: Partial<Binding> = {}, options?: { outcome: boolean }): Promise<void> {
    const binding = { ...this.#binding, ...changes };
    const text = textOf(binding);
    if (text === this.#stored) return;
    const patch = { metadata: { annotations: { [this.#key]: text } } } as MergePatch<T>;
    const owned = owning(this.part, isBound(binding) ? { what: "an external resource" } : undefined);
    await this.ctx.save({ [this.#key]: binding, ...owned }, patch, options);
    [this.#binding, this.#stored] = [binding, text];
  }

  show(reason: "Creating" | "Available" | "Unavailable" | "Deleting"): void {
    if (!this.bound && !this.#binding.announced && !conditionOf(this.object, this.#key)) return;
    const status = reason === "Available" ? "True" : "False";
    this.ctx.setCondition({ type: this.#key, status, reason, message: textOf(this.#binding) });
  }
}
