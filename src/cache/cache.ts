import type { Kind } from "../kube/kind.ts";
import { keyOf, type KubeObject, type LabelSelector, type Target } from "../kube/object.ts";
import type { Sighting } from "../kube/options.ts";
import { selectorText } from "../kube/selector.ts";
import { Informer, type Change, type Surroundings } from "./informer.ts";
import type { Index } from "./store.ts";

export interface WatchOptions {
  /** Default: the operator's namespaces. `"all"` overrides those. */
  namespaces?: string[] | "all";
  selector?: LabelSelector;
  /** Keep only `metadata`. */
  metadataOnly?: boolean;
}

/** Reads from a watch. Every object is the caller's own copy. */
export interface Cached<T> {
  get(target: Target): T | undefined;
  list(): T[];
  /** The objects for which `index` gives this value. Define the function once: the index is kept under it. */
  find(index: Index<T>, value: string): T[];
}

/** One user's view of the informers of a kind, which other users may share. */
export class Watch<T extends KubeObject> implements Cached<T> {
  readonly #indexes = new Set<Index<T>>();

  constructor(
    readonly kind: Kind<T>,
    private readonly informers: Informer<T>[],
    private readonly onStop: () => void,
  ) {}

  /** Resolves after the first attempt to list, whether it worked or not. */
  get tried(): Promise<unknown> {
    return Promise.all(this.informers.map(({ tried }) => tried));
  }

  /** Whether everything has been listed once. */
  get synced(): boolean {
    return this.informers.every(({ synced }) => synced);
  }

  /** Why there is no whole view of this namespace yet. Another one that cannot be listed must not stall its objects. */
  unlisted(namespace: string | undefined): string | undefined {
    const own = this.informers.filter(({ extent }) => extent.namespace === namespace);
    return (own.length > 0 ? own : this.informers).find(({ synced }) => !synced)?.problem;
  }

  /** Why the view may be behind, if it may. */
  get problem(): string | undefined {
    return this.informers.find(({ problem }) => problem)?.problem;
  }

  get(target: Target): T | undefined {
    return this.at(keyOf(target));
  }

  list(): T[] {
    return [...this];
  }

  find(index: Index<T>, value: string): T[] {
    return [...this.keysWhere(index, value)].map((key) => this.at(key)!);
  }

  has(key: string): boolean {
    return this.informers.some(({ store }) => store.version(key) !== undefined);
  }

  at(key: string): T | undefined {
    for (const { store } of this.informers) if (store.version(key) !== undefined) return store.get(key);
    return undefined;
  }

  *keys(): Generator<string> {
    for (const { store } of this.informers) yield* store.keys();
  }

  *keysWhere(index: Index<T>, value: string): Generator<string> {
    this.#indexes.add(index);
    for (const { store } of this.informers) yield* store.lookup(index, value);
  }

  *[Symbol.iterator](): Generator<T> {
    for (const key of this.keys()) yield this.at(key)!;
  }

  stop(): void {
    for (const { store } of this.informers) for (const index of this.#indexes) store.dropIndex(index);
    this.onStop();
  }
}

/** All of an operator's informers: one for each kind and extent, however many use it. */
export class Cache {
  readonly #informers = new Map<string, Map<string, Informer<KubeObject>>>();

  constructor(private readonly surroundings: Surroundings & { namespaces?: string[] }) {}

  /** Starts or joins a watch. `listener` hears of changes from now on, not of what a joined watch holds already. */
  watch<T extends KubeObject>(kind: Kind<T>, options: WatchOptions, listener: (change: Change<T>) => void): Watch<T> {
    const { selector, metadataOnly = false, namespaces = this.surroundings.namespaces ?? "all" } = options;
    const ofKind = this.#informers.get(idOf(kind)) ?? new Map<string, Informer<KubeObject>>();
    this.#informers.set(idOf(kind), ofKind);
    const own = (change: Change<T>): void => listener(change);
    const joined = (namespaces === "all" || kind.namespaced === false ? [undefined] : [...new Set(namespaces)]).map(
      (namespace) => {
        const id = JSON.stringify([namespace, selector && selectorText(selector), metadataOnly]);
        if (!ofKind.has(id))
          ofKind.set(id, new Informer<KubeObject>(kind, { namespace, selector, metadataOnly }, this.surroundings));
        const informer = ofKind.get(id) as unknown as Informer<T>;
        informer.listeners.add(own);
        return { id, informer };
      },
    );
    const leave = (): void => {
      for (const { id, informer } of joined) {
        if (!informer.listeners.delete(own) || informer.listeners.size > 0) continue;
        informer.stop();
        ofKind.delete(id);
      }
    };
    return new Watch(
      kind,
      joined.map(({ informer }) => informer),
      leave,
    );
  }

  /** Offers an object from a reply to every informer of its kind. */
  observe(object: KubeObject, { metadataOnly, text }: Sighting): void {
    for (const informer of this.#informers.get(idOf(object))?.values() ?? []) {
      if (!metadataOnly || informer.extent.metadataOnly) informer.observe({ object, text });
    }
  }

  /** Brings every informer up to the present, however far its watch was behind. */
  async relist(): Promise<void> {
    await Promise.all(this.#all().map((informer) => informer.relist()));
  }

  /** What keeps any watch from being current. */
  problems(): string[] {
    return this.#all().flatMap(({ problem }) => problem ?? []);
  }

  stop(): void {
    for (const informer of this.#all()) informer.stop();
    this.#informers.clear();
  }

  #all(): Informer<KubeObject>[] {
    return [...this.#informers.values()].flatMap((ofKind) => [...ofKind.values()]);
  }
}

const idOf = ({ apiVersion, kind }: Pick<Kind, "apiVersion" | "kind">): string => `${apiVersion}/${kind}`;
