/** What the client's calls take. */
import type { ConnectionOptions } from "./connection.ts";
import type { Decoded } from "./decode.ts";
import type { Duration } from "./duration.ts";
import type { KubeObject, LabelSelector } from "./object.ts";

export interface ClientOptions extends ConnectionOptions {
  /** The longest that a request may go unanswered. Default: 30 s. */
  timeout?: Duration;
  /** The most bytes to accept in any one reply, for a server that is not trusted. Default: no limit on lists. */
  maxReplyBytes?: number;
  /** The user agent and field manager. Default: `lastrites`. */
  name?: string;
}

export interface ReadOptions {
  /** Fetch only `metadata`. */
  metadataOnly?: boolean;
  /** Leave out `metadata.managedFields`, which is quicker. */
  lean?: boolean;
}

export interface ListOptions extends ReadOptions {
  /** Default: all namespaces. */
  namespace?: string;
  selector?: LabelSelector;
  /** Fields and the values that they must have, such as `{ "spec.nodeName": "a" }`. */
  fields?: Record<string, string>;
  /** Stop after about this many. Fewer may come although more exist, but none only if there is none. */
  limit?: number;
}

export interface WriteOptions extends ReadOptions {
  subresource?: string;
  dryRun?: boolean;
}

export type JsonPatch = { op: "add" | "remove" | "replace" | "test"; path: string; value?: unknown }[];

/** A JSON merge patch: `null` removes a field, and an array replaces the old one. */
export type MergePatch<T> = T extends unknown[]
  ? T
  : T extends object
    ? { [K in keyof T]?: MergePatch<T[K]> | null }
    : T;

export interface WatchEvent<T> extends Decoded<T> {
  type: "ADDED" | "MODIFIED" | "DELETED" | "BOOKMARK";
}

export interface StreamOptions extends ListOptions {
  resourceVersion: string;
  seconds: number;
  onOpen?: () => void;
  /** Says that the caller has this version of an object already; its event is then dropped unparsed. */
  skips?: (resourceVersion: string) => boolean;
}

/** What a client made by `with` adds to its parent. */
export interface Attachments {
  signal?: AbortSignal;
  /** Called before each request; what it throws refuses it. */
  guard?: () => void;
  /** Sees each object that a read or a write returns. */
  onObject?: (object: KubeObject, how: Sighting) => void;
}

/** How an object came back. `text` is its JSON without `managedFields`, if that is at hand. */
export interface Sighting {
  written: boolean;
  metadataOnly: boolean;
  text?: string;
}
