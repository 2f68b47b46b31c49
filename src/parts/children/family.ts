import { isApiError, isTerminating, keyOf, kindOf, Pending, TerminalError } from "../../core.ts";
import type { Context, Kind, KubeObject, LabelSelector, MergePatch, Ref, Use } from "../../core.ts";
import { clusterOf, homeOf } from "../cluster.ts";
import { kindId } from "../kind-id.ts";
import type { Departures } from "./departures.ts";
import { holdBy, isChildOf, marks } from "./marks.ts";
import type { ChildManifest, ChildOptions, Desired } from "./options.ts";
import { listIn, type Place } from "./places.ts";
import { tierOf, wavesOf } from "./waves.ts";

export interface Definition<T extends KubeObject> {
  name: string;
  /** One watch for each kind that is known beforehand. */
  watched: Use[];
  desired: Desired<T, ChildManifest[]>;
  options: ChildOptions<T>;
  departures: Departures;
}

export type Wanted = Required<ChildManifest> & { metadata: Ref };

export const idOf = (object: Wanted): string => `${kindId(object)} ${keyOf(object)}`;

const byPart = ({ metadata: { labels = {} } }: KubeObject): string[] => [
  `${labels[marks.ownerUid]} ${labels[marks.part]}`,
];

/** One part's children of one owner, for one run of a step: what is wanted, and what is there. */
export class Family<T extends KubeObject> {
  readonly finalizer: string;
  readonly hold: string;
  readonly #selector: LabelSelector;
  readonly #kinds = new Map<string, Kind>();
  #confirmed?: Promise<void>;

  constructor(
    readonly part: Definition<T>,
    readonly owner: T,
    readonly ctx: Context<T>,
  ) {
    this.finalizer = ctx.record.finalizer;
    this.hold = holdBy(owner.metadata.uid);
    this.#selector = { matchLabels: { [marks.ownerUid]: owner.metadata.uid, [marks.part]: part.name } };
    for (const { kind } of part.watched) this.#kinds.set(`${kind.apiVersion} ${kind.kind}`, kind);
  }

  kindFor({ apiVersion, kind }: Pick<Kind, "apiVersion" | "kind">): Kind {
    return this.#kinds.get(`${apiVersion} ${kind}`) ?? kindOf({ apiVersion, kind });
  }

  waves<V extends Wanted>(objects: V[]): V[][] {
    return wavesOf(objects, this.part.options.order ?? tierOf);
  }

  /** The author's manifests, each with its kind. */
  async wanted(): Promise<Wanted[]> {
    const { watched, desired } = this.part;
    const only = watched.length === 1 ? watched[0]!.kind : undefined;
    const manifests: unknown = await desired(this.owner, this.ctx);
    // A forgotten `return` must not read as "delete them all".
    if (!Array.isArray(manifests)) throw new TerminalError("the function that gives the children returned no array");
    return (manifests as (Partial<ChildManifest> | undefined)[]).map((manifest) => {
      const { apiVersion = only?.apiVersion, kind = only?.kind, metadata } = manifest ?? {};
      if (!metadata?.name) throw new TerminalError("a child has no metadata.name; derive one from its owner's");
      if (!apiVersion || !kind) throw new TerminalError(`the child "${metadata.name}" needs an apiVersion and a kind`);
      return { ...manifest, apiVersion, kind, metadata: { ...metadata, name: metadata.name } };
    });
  }

  /** Settles a wanted child's namespace, and says where it goes. */
  async place(child: Wanted): Promise<Place> {
    const { apiVersion, kind, metadata } = child;
    const { plural, namespaced } = await this.ctx.client.resolve(this.kindFor(child));
    const namespace = namespaced ? metadata.namespace || this.owner.metadata.namespace : undefined;
    if (namespaced && !namespace)
      throw new TerminalError(`${kind} ${metadata.name} needs a namespace, since its owner has none`);
    metadata.namespace = namespace;
    const cluster = clusterOf(this.ctx);
    return {
      apiVersion,
      kind,
      plural,
      namespaced,
      ...(namespace && { namespaces: [namespace] }),
      ...(cluster && { cluster }),
    };
  }

  /** The watch that is sure to cover a place. An operator may be confined to its owners' namespaces. */
  watchOn({ apiVersion, kind, namespaced, namespaces }: Omit<Place, "plural">): Use | undefined {
    const near = !namespaced || (namespaces?.length === 1 && namespaces[0] === this.owner.metadata.namespace);
    if (!near || clusterOf(this.ctx)) return undefined;
    return this.part.watched.find((use) => use.kind.apiVersion === apiVersion && use.kind.kind === kind);
  }

  /** The children in a place, whole, and perhaps a little out of date. */
  async seen(place: Place): Promise<KubeObject[]> {
    const use = this.watchOn(place);
    const found = use
      ? this.ctx.cached(use.kind, use).find(byPart, `${this.owner.metadata.uid} ${this.part.name}`)
      : await listIn(this.ctx.client, place, { selector: this.#selector });
    return found.filter((object) => this.owns(object));
  }

  /** Whether a watch still shows this child. */
  isStillThere(child: KubeObject): boolean {
    const { apiVersion, kind, metadata } = child;
    const { namespace, uid } = metadata;
    const use = this.watchOn({ apiVersion, kind, namespaced: Boolean(namespace), namespaces: [namespace ?? ""] });
    const seen = use && this.ctx.cached(use.kind, use).get(child);
    return seen?.metadata.uid === uid && this.owns(seen);
  }

  /** The metadata of the children in these places, read live. */
  async live(places: Place[]): Promise<KubeObject[]> {
    const lists: KubeObject[][] = [];
    for (const place of places)
      lists.push(await listIn(this.ctx.client, place, { selector: this.#selector, metadataOnly: true }));
    return lists.flat().filter((object) => this.owns(object));
  }

  owns(object: KubeObject): boolean {
    return isChildOf(object, this.owner, this.finalizer);
  }

  /** Ends the step unless the owner is still live and as we saw it. Building calls it before its first write. */
  confirm(): Promise<void> {
    const { owner } = this;
    const check = async (): Promise<void> => {
      const now = await homeOf(this.ctx).client.get(kindOf(owner), owner, { metadataOnly: true });
      if (!now || isTerminating(now) || now.metadata.generation !== owner.metadata.generation)
        throw new Pending("the object has just changed", { after: "1s" });
    };
    return (this.#confirmed ??= check());
  }

  /** Patches a child's metadata as `change` says of its latest state. Gives the result, or nothing if it is gone. */
  async edit(
    child: KubeObject,
    change: (metadata: KubeObject["metadata"]) => MergePatch<KubeObject["metadata"]> | undefined,
  ): Promise<KubeObject | undefined> {
    const { client } = this.ctx;
    const kind = this.kindFor(child);
    for (let now: KubeObject | undefined = child, tries = 1; now; tries++) {
      const metadata = change(now.metadata);
      if (!metadata) return now;
      try {
        const { resourceVersion } = now.metadata;
        return await client.patch(kind, now, { metadata: { ...metadata, resourceVersion } });
      } catch (error) {
        if (!isApiError(error, "Conflict", "NotFound") || tries === 5) throw error;
        now = await client.get(kind, child);
      }
    }
    return undefined;
  }

  /** Removes our hold from a child, and makes `more` changes in the same write. */
  letGo(child: KubeObject, more?: MergePatch<KubeObject["metadata"]>): Promise<KubeObject | undefined> {
    return this.edit(child, ({ finalizers }) =>
      finalizers?.includes(this.hold) ? { ...more, finalizers: finalizers.filter((name) => name !== this.hold) } : more,
    );
  }
}
