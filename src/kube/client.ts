import { decode, openEvent, versionIn } from "./decode.ts";
import { Discovery, type Discovered } from "./discovery.ts";
import { milliseconds } from "./duration.ts";
import { ApiError, isApiError, type Status } from "./errors.ts";
import type { HttpRequest } from "./exchange.ts";
import type { Kind } from "./kind.ts";
import { nameOf, refOf, type KubeObject, type ObjectMeta, type Ref, type Target } from "./object.ts";
import type {
  Attachments,
  ClientOptions,
  JsonPatch,
  ListOptions,
  MergePatch,
  ReadOptions,
  StreamOptions,
  WatchEvent,
  WriteOptions,
} from "./options.ts";
import { collectionPath, fieldsText, objectPath, queryText, type Query, type Resource } from "./path.ts";
import { selectorText } from "./selector.ts";
import { ListSplitter, splitLines } from "./split.ts";
import { Transport } from "./transport.ts";

interface Shared {
  name: string;
  maxBytes?: number;
  transport: Transport;
  discovery: Discovery;
}

const metadataAs = (kind: string): string => `application/json;as=${kind};g=meta.k8s.io;v=v1`;
const [partialObject, partialList] = [metadataAs("PartialObjectMetadata"), metadataAs("PartialObjectMetadataList")];
/** The server gives up on a list after a minute, and may be silent until then. */
const listTimeout = 65_000;
/** Lists come in pages so that none takes that long. Each page has a fixed cost, so small objects get long pages. */
const [firstPage, largestPage, pageBytes] = [500, 5000, 16 * 1024 * 1024];

/**
 * Typed requests for any kind. Given an object, or a reference with a `uid`, every call is bound to that UID.
 *
 * @example const secret = await new Client().get(Secret, { namespace: "prod", name: "credentials" });
 */
export class Client {
  readonly #shared: Shared;
  #attached: Attachments = {};

  constructor(options: ClientOptions | Client = {}) {
    if (options instanceof Client) {
      this.#shared = options.#shared;
      return;
    }
    const { name = "lastrites", timeout = "30s", maxReplyBytes: maxBytes } = options;
    const transport = new Transport({ ...options, userAgent: name }, milliseconds(timeout));
    const discovery = new Discovery(
      async (path) => JSON.parse(await transport.send({ method: "GET", path, maxBytes })) as unknown,
    );
    this.#shared = { name, maxBytes, transport, discovery };
  }

  /** A client on the same connections. Its signal and guard replace this one's; both observers are called. */
  with({ signal = this.#attached.signal, guard = this.#attached.guard, onObject }: Attachments): Client {
    const client = new Client(this);
    const outer = this.#attached.onObject;
    const both: Attachments["onObject"] = (object, how) => {
      outer?.(object, how);
      onObject?.(object, how);
    };
    client.#attached = { signal, guard, onObject: onObject ? both : outer };
    return client;
  }

  /** The server's URL, the context's namespace and, if we are a ServiceAccount, that one's namespace. */
  async info(): Promise<{ server: string; namespace: string; account?: string }> {
    const { server, namespace, headers } = await this.#shared.transport.connection();
    const claims = Buffer.from(headers.Authorization?.split(".")[1] ?? "", "base64url").toString();
    return { server, namespace, account: /"sub":"system:serviceaccount:([^:"]+):/.exec(claims)?.[1] };
  }

  /** Has each reply's method and status code reported; the code is 0 when none came. */
  onReply(listener: (method: string, code: number, origin: string) => void): void {
    this.#shared.transport.onReply = listener;
  }

  discover(): Promise<Discovered> {
    return this.#shared.discovery.all();
  }

  /** A kind's plural and scope, from discovery if it does not state them. */
  async resolve(kind: Kind): Promise<Resource> {
    const { plural, namespaced } = kind;
    return plural && namespaced !== undefined ? { plural, namespaced } : this.#shared.discovery.resolve(kind);
  }

  /** A live read. `undefined` means that the server said this object is absent; all else throws. */
  async get<T extends KubeObject>(kind: Kind<T>, target: Target, options: ReadOptions = {}): Promise<T | undefined> {
    const ref = refOf(target);
    try {
      const object = await this.#one(kind, { method: "GET", path: await this.#path(kind, ref) }, options);
      return ref.uid && ref.uid !== object.metadata.uid ? undefined : object;
    } catch (error) {
      if (isApiError(error, "NotFound")) return undefined;
      throw error;
    }
  }

  /** A live, consistent list. */
  async list<T extends KubeObject>(kind: Kind<T>, options: ListOptions = {}): Promise<T[]> {
    const items: T[] = [];
    await this.each(kind, options, (item) => items.push(item));
    return items;
  }

  /** Like `list`, without holding the items in memory. Returns the list's resource version. */
  async each<T extends KubeObject>(
    kind: Kind<T>,
    options: ListOptions,
    visit: (item: T, text?: string) => void,
  ): Promise<string> {
    const { limit, metadataOnly = false } = options;
    let [seen, bytes] = [0, 0];
    for (let next: string | undefined; ;) {
      const page = limit ?? Math.max(firstPage, Math.min(Math.floor((pageBytes * seen) / (bytes + 1)), largestPage));
      const splitter = new ListSplitter((item) => {
        const { object, text } = decode(kind, item, options.lean);
        seen++;
        bytes += item.length;
        this.#attached.onObject?.(object, { written: false, metadataOnly, text });
        visit(object, text);
      });
      await this.#send({
        method: "GET",
        path: await this.#collection(kind, options, { limit: page, continue: next }),
        accept: metadataOnly ? partialList : undefined,
        timeout: limit ? undefined : listTimeout,
        onData: (chunk) => splitter.push(chunk),
      });
      const { metadata, items } = splitter.end() as {
        metadata?: { resourceVersion?: string; continue?: string };
        items?: unknown;
      };
      if (!metadata || items === undefined) throw new Error(`the answer to a list of ${kind.kind} is not a list`);
      next = metadata.continue;
      if (!next || (limit && seen > 0)) return metadata.resourceVersion ?? "";
    }
  }

  /** One watch, which the server ends after `seconds`. Controllers use the cache, which keeps watches alive. */
  async watch<T extends KubeObject>(
    kind: Kind<T>,
    options: StreamOptions,
    onEvent: (event: WatchEvent<T>) => void,
  ): Promise<void> {
    const { resourceVersion, seconds, lean, skips, onOpen = () => undefined } = options;
    const query = { watch: true, allowWatchBookmarks: true, resourceVersion, timeoutSeconds: seconds };
    await this.#send({
      method: "GET",
      path: await this.#collection(kind, options, query),
      accept: options.metadataOnly ? partialObject : undefined,
      timeout: seconds * 1200 + 1000,
      onOpen,
      onData: splitLines((line) => {
        const { type, text } = openEvent(line);
        if (type === "ERROR") throw new ApiError(`watch ${kind.kind}`, JSON.parse(text) as Status);
        const version = skips && versionIn(text);
        if (!version || !skips(version)) onEvent({ type: type as WatchEvent<T>["type"], ...decode(kind, text, lean) });
      }),
    });
  }

  async create<T extends KubeObject, Input>(
    kind: Kind<T, Input>,
    manifest: NoInfer<Input>,
    options: WriteOptions = {},
  ): Promise<T> {
    const { namespace } = (manifest as { metadata?: ObjectMeta }).metadata ?? {};
    const path = collectionPath(kind, await this.resolve(kind), namespace ?? "") + writeSuffix(options);
    return this.#one(kind, { method: "POST", path, body: bodyOf(kind, manifest) }, options);
  }

  /** Server-side apply. It creates a missing object unless `metadata.uid` is set. */
  async apply<T extends KubeObject, Input>(
    kind: Kind<T, Input>,
    manifest: NoInfer<Input>,
    options: WriteOptions & { force?: boolean; fieldManager?: string } = {},
  ): Promise<T> {
    const { force, fieldManager = this.#shared.name } = options;
    const { namespace, name = "" } = (manifest as { metadata?: ObjectMeta }).metadata ?? {};
    const path = (await this.#path(kind, { namespace, name })) + writeSuffix(options, { force, fieldManager });
    const contentType = "application/apply-patch+yaml";
    return this.#one(kind, { method: "PATCH", path, contentType, body: bodyOf(kind, manifest) }, options);
  }

  /** A merge patch, or a JSON patch if given an array. Put `metadata.resourceVersion` in it for an optimistic lock. */
  async patch<T extends KubeObject>(
    kind: Kind<T>,
    target: Target,
    patch: NoInfer<MergePatch<T>> | JsonPatch,
    options: WriteOptions = {},
  ): Promise<T> {
    const ref = refOf(target);
    const { uid } = ref;
    const path = (await this.#path(kind, ref)) + writeSuffix(options);
    if (Array.isArray(patch)) {
      const body = JSON.stringify(uid ? [{ op: "test", path: "/metadata/uid", value: uid }, ...patch] : patch);
      return this.#one(kind, { method: "PATCH", path, contentType: "application/json-patch+json", body }, options);
    }
    const given = (patch as { metadata?: ObjectMeta }).metadata;
    const metadata = { ...given, uid: uid ?? given?.uid };
    if (uid && options.subresource && !metadata.resourceVersion) {
      // A custom resource's /status ignores the UID in a merge patch; only a resource version guards it.
      const current = await this.get(kind, ref, { metadataOnly: true });
      if (!current)
        throw new ApiError(`PATCH ${path}`, { code: 404, reason: "NotFound", message: `UID ${uid} is gone` });
      metadata.resourceVersion = current.metadata.resourceVersion;
    }
    const body = JSON.stringify({ ...patch, metadata });
    return this.#one(kind, { method: "PATCH", path, contentType: "application/merge-patch+json", body }, options);
  }

  /** Replaces the object, or with `subresource: "status"` its status, unless its resource version is out of date. */
  async replace<T extends KubeObject>(kind: Kind<T>, object: NoInfer<T>, options: WriteOptions = {}): Promise<T> {
    if (!object.metadata.resourceVersion) throw new Error(`replacing ${nameOf(object)} needs its resourceVersion`);
    const path = (await this.#path(kind, object.metadata)) + writeSuffix(options);
    return this.#one(kind, { method: "PUT", path, body: JSON.stringify(object) }, options);
  }

  /** Merges into the object's status. */
  patchStatus<T extends KubeObject>(
    kind: Kind<T>,
    target: Target,
    status: "status" extends keyof T ? NoInfer<MergePatch<T["status"]>> : never,
  ): Promise<T> {
    return this.patch(kind, target, { status } as unknown as MergePatch<T>, { subresource: "status" });
  }

  /**
   * Asks for deletion, in the background unless told otherwise. Returns whether there was such an object to delete;
   * only a later `get` can tell that it is gone.
   */
  async delete(
    kind: Kind,
    target: Target,
    options: {
      propagation?: "Background" | "Foreground" | "Orphan";
      resourceVersion?: string;
      gracePeriodSeconds?: number;
      dryRun?: boolean;
    } = {},
  ): Promise<boolean> {
    const ref = refOf(target);
    const { propagation = "Background", resourceVersion, gracePeriodSeconds, dryRun } = options;
    const preconditions = { uid: ref.uid, resourceVersion };
    const body = JSON.stringify({
      propagationPolicy: propagation,
      preconditions,
      gracePeriodSeconds,
      dryRun: dryRun ? ["All"] : undefined,
    });
    try {
      await this.#send({ method: "DELETE", path: await this.#path(kind, ref), body });
      return true;
    } catch (error) {
      if (isApiError(error, "NotFound") && error.details.name === ref.name) return false;
      if (isApiError(error, "Conflict") && !(await this.get(kind, ref, { metadataOnly: true }))) return false;
      throw error;
    }
  }

  /** Any other request. The path must be encoded already. */
  async request(method: HttpRequest["method"], path: string, body?: object): Promise<unknown> {
    return JSON.parse(await this.#send({ method, path, body: body && JSON.stringify(body) }));
  }

  /** Ends the connections of this client and of those made from it. */
  close(): Promise<void> {
    return this.#shared.transport.close();
  }

  #send(request: HttpRequest): Promise<string> {
    this.#attached.guard?.();
    request.signal = this.#attached.signal;
    request.maxBytes = this.#shared.maxBytes;
    return this.#shared.transport.send(request);
  }

  async #one<T extends KubeObject>(kind: Kind<T>, request: HttpRequest, options: WriteOptions): Promise<T> {
    const { metadataOnly = false, dryRun, subresource } = options;
    if (metadataOnly) request.accept = partialObject;
    const reply = await this.#send(request);
    if (subresource && subresource !== "status") return JSON.parse(reply) as T;
    const { object, text } = decode(kind, reply, options.lean);
    if (!dryRun) this.#attached.onObject?.(object, { written: request.method !== "GET", metadataOnly, text });
    return object;
  }

  async #path(kind: Kind, ref: Partial<Ref>): Promise<string> {
    return objectPath(kind, await this.resolve(kind), ref);
  }

  async #collection(kind: Kind, { namespace, selector, fields = {} }: ListOptions, query: Query): Promise<string> {
    const selectors = { labelSelector: selector && selectorText(selector), fieldSelector: fieldsText(fields) };
    return collectionPath(kind, await this.resolve(kind), namespace) + queryText({ ...selectors, ...query });
  }
}

function writeSuffix({ subresource, dryRun }: WriteOptions, query?: Query): string {
  const suffix = subresource ? `/${encodeURIComponent(subresource)}` : "";
  return dryRun || query ? suffix + queryText({ ...query, dryRun: dryRun && "All" }) : suffix;
}

const bodyOf = ({ apiVersion, kind }: Kind, manifest: unknown): string =>
  JSON.stringify({ ...(manifest as object), apiVersion, kind });
