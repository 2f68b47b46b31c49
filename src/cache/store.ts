import type { Decoded } from "../kube/decode.ts";
import type { KubeObject } from "../kube/object.ts";

/** Gives the values under which an object is to be found. */
export type Index<T> = (object: T) => string[];

/** Which keys have which values, both ways round. */
export class Postings {
  readonly keys = new Map<string, Set<string>>();
  readonly #values = new Map<string, string[]>();

  set(key: string, values: string[]): void {
    for (const value of this.#values.get(key) ?? []) {
      const keys = this.keys.get(value);
      if (keys?.delete(key) && keys.size === 0) this.keys.delete(value);
    }
    for (const value of values) this.keys.set(value, (this.keys.get(value) ?? new Set<string>()).add(key));
    if (values.length > 0) this.#values.set(key, values);
    else this.#values.delete(key);
  }
}

const textOf = (object: KubeObject): string =>
  JSON.stringify({ ...object, metadata: { ...object.metadata, managedFields: undefined } });

const none: ReadonlySet<string> = new Set();

/**
 * Objects by key, each kept as its JSON text without `managedFields`. That takes a third of the memory of parsed
 * objects, and every reader gets a copy of its own to change as it likes.
 */
export class Store<T extends KubeObject> {
  readonly #entries = new Map<string, { version: string; text: string }>();
  readonly #indexes = new Map<Index<T>, Postings>();

  constructor(private readonly onIndexError: (error: unknown, key: string) => void) {}

  get size(): number {
    return this.#entries.size;
  }

  keys(): IterableIterator<string> {
    return this.#entries.keys();
  }

  version(key: string): string | undefined {
    return this.#entries.get(key)?.version;
  }

  /** The stored text, unparsed. */
  peek(key: string): string | undefined {
    return this.#entries.get(key)?.text;
  }

  get(key: string): T | undefined {
    const entry = this.#entries.get(key);
    return entry && (JSON.parse(entry.text) as T);
  }

  set(key: string, { object, text = textOf(object) }: Decoded<T>): void {
    const { metadata } = object;
    // The text is a rope of pieces that keep larger strings alive; reading it as a number makes it one flat string.
    Number(text);
    this.#entries.set(key, { version: metadata.resourceVersion, text });
    for (const [index, postings] of this.#indexes) this.#post(index, postings, key, object);
  }

  delete(key: string): void {
    this.#entries.delete(key);
    for (const postings of this.#indexes.values()) postings.set(key, []);
  }

  /** The keys that have this value. An index is built on first use and known by its function's identity. */
  lookup(index: Index<T>, value: string): ReadonlySet<string> {
    let postings = this.#indexes.get(index);
    if (!postings) {
      this.#indexes.set(index, (postings = new Postings()));
      for (const key of this.keys()) this.#post(index, postings, key, this.get(key)!);
    }
    return postings.keys.get(value) ?? none;
  }

  dropIndex(index: Index<T>): void {
    this.#indexes.delete(index);
  }

  #post(index: Index<T>, postings: Postings, key: string, object: T): void {
    try {
      postings.set(key, [...index(object)]);
    } catch (error) {
      postings.set(key, []);
      this.onIndexError(error, key);
    }
  }
}
