import { setTimeout as sleep } from "node:timers/promises";
import type { Client } from "../kube/client.ts";
import type { ListOptions, WatchEvent } from "../kube/options.ts";
import type { Decoded } from "../kube/decode.ts";
import { backoff } from "../kube/duration.ts";
import { isApiError, messageOf } from "../kube/errors.ts";
import type { Kind } from "../kube/kind.ts";
import type { Logger } from "../kube/logger.ts";
import { isNewer, keyOf, type KubeObject } from "../kube/object.ts";
import { matchesSelector } from "../kube/selector.ts";
import { Store } from "./store.ts";

/** A hint that an object changed. Listeners share `object`, so they must not keep or alter it. */
export interface Change<T> {
  key: string;
  /** The new state, or the last one known if `deleted`. */
  object: T;
  deleted: boolean;
  /** Part of the first list, and so no news. */
  initial: boolean;
  /** The state that the cache held before. */
  previous(): T | undefined;
}

/** Which objects of a kind an informer holds, and how much of each. */
export type Extent = Pick<ListOptions, "namespace" | "selector" | "metadataOnly">;

export interface Surroundings {
  client: Client;
  log: Logger;
  /** How long one watch lasts. A connection that has gone silent is noticed a little after this. */
  watchSeconds: number;
}

/** Keeps a store equal to one list of the API server's, whatever happens to the connection. */
export class Informer<T extends KubeObject> {
  readonly store: Store<T>;
  readonly listeners = new Set<(change: Change<T>) => void>();
  /** Resolves after the first attempt to list, whether it worked or not. */
  tried: Promise<void>;
  /** Whether a whole list has been read. */
  synced = false;

  /** Cleared when a watch is open again. */
  #failure?: string;
  #abort = new AbortController();
  #supervising = Promise.resolve();
  /** How far the list and the watch have come. */
  #version = "";
  /** Versions that came in replies, ahead of the watch. */
  readonly #ahead = new Set<string>();
  /** During a list: the keys that replies changed, each with what the list says of it. */
  #replied?: Map<string, T | undefined>;
  /** During a list: the stored keys that it has not shown yet. */
  #unlisted = new Set<string>();

  constructor(
    readonly kind: Kind<T>,
    readonly extent: Extent,
    private readonly surroundings: Surroundings,
  ) {
    this.store = new Store((error, key) => this.#complain("an index", error, key));
    this.tried = new Promise((resolve) => void (this.#supervising = this.#supervise(this.#abort.signal, resolve)));
  }

  /** Why the store may be behind, if it may. */
  get problem(): string | undefined {
    return this.#failure ?? (this.synced ? undefined : `${this.kind.kind} is not listed yet`);
  }

  /** Ends the watch and lists again. If that list fails, the store is emptied: nothing older than this call stays. */
  relist(): Promise<void> {
    this.#abort.abort();
    const { signal } = (this.#abort = new AbortController());
    return (this.tried = new Promise((resolve) => {
      this.#supervising = this.#supervising.then(() => {
        this.synced = false;
        return this.#supervise(signal, () => {
          if (!this.synced) for (const key of this.store.keys()) this.store.delete(key);
          resolve();
        });
      });
    }));
  }

  stop(): void {
    this.#abort.abort();
  }

  /** Takes in an object from a reply, so that we read our own writes before the watch brings them. */
  observe(reply: Decoded<T>): void {
    const { object } = reply;
    const { namespace, selector, metadataOnly } = this.extent;
    const { apiVersion, kind, metadata } = object;
    if (namespace && metadata.namespace && metadata.namespace !== namespace) return;
    if (selector && !matchesSelector(selector, metadata.labels)) return;
    const key = keyOf(object);
    const version = metadata.resourceVersion;
    const held = this.store.version(key);
    const kept = metadataOnly ? { object: { apiVersion, kind, metadata } as T } : reply;
    // The reply to the removal of a last finalizer keeps the old version, and the watch will never show that state.
    if (version === held && metadata.deletionTimestamp && !metadata.finalizers?.length) this.store.set(key, kept);
    // If the watch has passed this version and the store lacks the object, it is gone by now.
    if (!isNewer(version, held ?? this.#version)) return;
    if (isNewer(version, this.#version)) this.#ahead.add(version);
    if (this.#replied && !this.#replied.has(key))
      this.#replied.set(key, this.#unlisted.has(key) ? undefined : this.store.get(key));
    this.#put(key, kept);
  }

  async #supervise(signal: AbortSignal, onTried: () => void): Promise<void> {
    const { log, watchSeconds } = this.surroundings;
    const client = this.surroundings.client.with({ signal });
    let mustList = true;
    for (let failures = 0; !signal.aborted; failures++) {
      let opened = Infinity;
      try {
        if (mustList) await this.#list(client);
        mustList = false;
        onTried();
        const onOpen = (): void => {
          opened = performance.now();
          if (this.#failure) log.info({ kind: this.kind.kind }, "the watch works again");
          this.#failure = undefined;
        };
        const seconds = Math.ceil(watchSeconds * (1 - Math.random() / 4));
        await client.watch(
          this.kind,
          { ...this.extent, lean: true, resourceVersion: this.#version, seconds, onOpen, skips: this.#skipEcho },
          (event) => this.#apply(event),
        );
      } catch (error) {
        if (signal.aborted) break;
        // A refusal may mean that the version is too old or too new, or that the kind was removed and came back.
        // After an outage, etcd may have been restored, and a watch from its lost future would stay silent.
        mustList ||= isApiError(error) ? error.code !== 429 : failures > 3;
        if (!isApiError(error) || error.code !== 410) this.#fail(error);
        onTried();
      }
      // Only a watch that lasted counts as recovery, so one that ends at once cannot make a hot loop.
      if (performance.now() - opened > 900) failures = -1;
      else await sleep(backoff(failures, 100, 10_000), undefined, { signal }).catch(() => undefined);
    }
    onTried();
  }

  #fail(error: unknown): void {
    const problem = `cannot watch ${this.kind.kind}: ${messageOf(error)}`;
    if (problem !== this.#failure) this.surroundings.log.warn({ kind: this.kind.kind }, `${problem}; retrying`);
    this.#failure = problem;
  }

  /** The list is a consistent one: a stale one could show as live an object whose teardown is over. */
  async #list(client: Client): Promise<void> {
    const missing = (this.#unlisted = new Set(this.store.keys()));
    // A reply that comes meanwhile may be older or newer than the list; only the list's version, at its end, tells.
    const replied = (this.#replied = new Map<string, T | undefined>());
    try {
      this.#version = await client.each(this.kind, { ...this.extent, lean: true }, (object, text) => {
        const key = keyOf(object);
        missing.delete(key);
        if (replied.has(key)) replied.set(key, object);
        else if (object.metadata.resourceVersion !== this.store.version(key)) this.#replace(key, { object, text });
      });
    } finally {
      this.#replied = undefined;
    }
    for (const version of this.#ahead) if (!isNewer(version, this.#version)) this.#ahead.delete(version);
    for (const key of new Set([...missing, ...replied.keys()])) {
      const held = this.store.version(key)!;
      const listed = replied.get(key);
      if (replied.has(key) && isNewer(held, this.#version)) continue;
      if (!listed) this.#remove(key, this.store.get(key)!);
      else if (listed.metadata.resourceVersion !== held) this.#replace(key, { object: listed });
    }
    missing.clear();
    this.synced = true;
  }

  /** The watch brings each of our own writes once more. */
  readonly #skipEcho = (version: string): boolean => {
    if (!this.#ahead.delete(version)) return false;
    this.#version = version;
    return true;
  };

  #apply(event: WatchEvent<T>): void {
    const { type, object } = event;
    const version = object.metadata.resourceVersion;
    if (!isNewer(version, this.#version)) return;
    this.#version = version;
    if (type === "BOOKMARK") return;
    const echo = this.#ahead.delete(version);
    const key = keyOf(object);
    const held = this.store.version(key);
    if (held === undefined || isNewer(version, held)) {
      if (type === "DELETED") this.#remove(key, object);
      else this.#put(key, event);
    } else if (!echo) {
      // Someone else's change that a reply of ours overtook: the store has it, but nobody has acted on it.
      this.#notify(key, object, type === "DELETED");
    }
  }

  /** A list does not show that an object went and another took its name. */
  #replace(key: string, listed: Decoded<T>): void {
    const old = this.store.get(key);
    if (old && old.metadata.uid !== listed.object.metadata.uid) this.#remove(key, old);
    this.#put(key, listed);
  }

  #put(key: string, decoded: Decoded<T>): void {
    const previous = this.store.peek(key);
    this.store.set(key, decoded);
    this.#notify(key, decoded.object, false, previous);
  }

  #remove(key: string, object: T): void {
    const previous = this.store.peek(key);
    this.store.delete(key);
    this.#notify(key, object, true, previous);
  }

  #notify(key: string, object: T, deleted: boolean, before?: string): void {
    const previous = (): T | undefined => (before === undefined ? undefined : (JSON.parse(before) as T));
    const change = { key, object, deleted, initial: !this.synced, previous };
    for (const listener of this.listeners) {
      try {
        listener(change);
      } catch (error) {
        this.#complain("a watch's handler", error, key);
      }
    }
  }

  #complain(what: string, error: unknown, key: string): void {
    this.surroundings.log.error({ kind: this.kind.kind, object: key }, `${what} threw: ${messageOf(error)}`);
  }
}
