import { ConfigMap, Secret } from "../kube/builtin.ts";
import type { ListOptions } from "../kube/options.ts";
import type { Discovered, ServedKind } from "../kube/discovery.ts";
import { isApiError, messageOf } from "../kube/errors.ts";
import { groupOf, type Kind } from "../kube/kind.ts";
import { keyOf, type KubeObject, type Ref } from "../kube/object.ts";
import { kindId } from "../parts/kind-id.ts";

/** One read: of an object if it has a name, and otherwise of a list. It is for metadata, unless `whole`. */
export interface Question extends Pick<ListOptions, "namespace" | "selector" | "fields"> {
  kind: Kind;
  name?: string;
  whole?: boolean;
}

export type Answer = { items: KubeObject[] } | { error: unknown };

/** Something that could not be read. */
export interface Unread {
  what: string;
  denied: boolean;
  why: string;
}

type KindName = Pick<Kind, "apiVersion" | "kind">;

export const isKind = (object: KindName, kind: KindName): boolean => kindId(object) === kindId(kind);

/** The name of the CRD that would define this kind. */
export const crdNameOf = (kind: Kind): string => [kind.plural, groupOf(kind)].filter(Boolean).join(".");

const idOf = ({ kind, namespace, name, whole = false, selector, fields }: Question): string =>
  `${kindId(kind)} ${namespace ?? ""} ${name ?? ""} ${whole} ${JSON.stringify(selector ?? fields) ?? ""}`;

export function groupBy<T>(items: Iterable<T>, keysOf: (item: T) => string | string[]): Map<string, T[]> {
  const groups = new Map<string, T[]>();
  for (const item of items) {
    for (const key of [keysOf(item)].flat()) {
      if (!groups.get(key)?.push(item)) groups.set(key, [item]);
    }
  }
  return groups;
}

/**
 * What has been read of a cluster. It does no I/O: asking for something that is not here gives `undefined`, "unknown",
 * and notes the question. `gather` answers those and asks again, so only what an explanation needs is ever read.
 */
export class Facts {
  readonly open = new Map<string, Question>();
  readonly #answers = new Map<string, Answer & { question: Question }>();
  readonly #derived = new Map<string, unknown>();
  readonly #kinds: Map<string, ServedKind>;
  readonly #examined = new Set<string>();
  #surveyed = false;

  constructor(
    readonly discovered: Discovered,
    readonly now: number,
    /** How many objects `mayExamine` allows. */
    private readonly examinable: number,
  ) {
    this.#kinds = new Map(discovered.kinds.map((kind) => [kindId(kind), kind]));
  }

  learn(question: Question, answer: Answer): void {
    this.open.delete(idOf(question));
    this.#answers.set(idOf(question), { ...answer, question });
    this.#derived.clear();
  }

  /** Works something out once for each state of knowledge. */
  derive<V>(id: string, compute: () => V): V {
    if (!this.#derived.has(id)) this.#derived.set(id, compute());
    return this.#derived.get(id) as V;
  }

  /** The kind in the version that the server prefers. `null` means that the server has no such kind. */
  served(kind: KindName): ServedKind | null | undefined {
    const silent = this.discovered.failures.some((failure) => groupOf(failure) === groupOf(kind));
    return this.#kinds.get(kindId(kind)) ?? (silent ? undefined : null);
  }

  /** The kind that a CRD defines. */
  definedBy(crd: KubeObject): ServedKind | undefined {
    return this.discovered.kinds.find((kind) => crdNameOf(kind) === crd.metadata.name);
  }

  list<T extends KubeObject>(kind: Kind<T>, options: Omit<Question, "kind" | "name"> = {}): T[] | undefined {
    const served = this.served(kind);
    if (!served) return served === null ? [] : undefined;
    const question = { ...options, kind: served, namespace: served.namespaced ? options.namespace : undefined };
    const within = question.namespace && this.#index(question, ({ metadata }) => metadata.namespace ?? "");
    return (within ? (within.get(question.namespace!) ?? []) : this.#ask(question)) as T[] | undefined;
  }

  /** `null` means that a read showed it absent. */
  get<T extends KubeObject>(kind: Kind<T>, { name, namespace, uid }: Ref, whole = false): T | null | undefined {
    const served = this.served(kind);
    if (!served) return served;
    const ref = { name, namespace: served.namespaced ? namespace : undefined };
    const listed = this.#index({ kind: served, whole }, keyOf);
    const found = listed ? (listed.get(keyOf(ref)) ?? []) : this.#ask({ kind: served, ...ref, whole });
    return found && ((found.find(({ metadata }) => !uid || metadata.uid === uid) as T | undefined) ?? null);
  }

  /** The kinds whose objects can be deleted. Events are served in two groups, and count once. */
  kinds(namespace?: string): ServedKind[] {
    return this.discovered.kinds.filter(
      (kind) =>
        ["list", "delete"].every((verb) => kind.verbs.includes(verb)) &&
        (kind.namespaced || !namespace) &&
        kindId(kind) !== "Event.events.k8s.io",
    );
  }

  /** The metadata of all that could be listed in a namespace, or in the cluster. */
  everything(namespace?: string): { objects: KubeObject[]; complete: boolean } {
    this.#surveyed = true;
    return this.derive(`everything ${namespace}`, () => {
      const lists = this.kinds(namespace).map((kind) => this.list(kind, { namespace }));
      return { objects: lists.flatMap((list) => list ?? []), complete: !lists.includes(undefined) };
    });
  }

  /** Why a list of metadata failed, if it did. */
  failure(kind: KindName, namespace?: string): unknown {
    const answer = this.#answers.get(idOf({ kind, namespace }));
    return answer && "error" in answer ? answer.error : undefined;
  }

  /** Whether this object is among the few that get reads of their own, for evidence that metadata lacks. */
  mayExamine({ metadata }: KubeObject): boolean {
    if (this.#examined.size < this.examinable) this.#examined.add(metadata.uid);
    return this.#examined.has(metadata.uid);
  }

  /** The object with its status, if it may be examined. Kinds that hold data and have no status are never read. */
  examined(object: KubeObject): KubeObject {
    if (isKind(object, Secret) || isKind(object, ConfigMap) || !this.mayExamine(object)) return object;
    return this.get(object, object.metadata, true) ?? object;
  }

  unread(): Unread[] {
    const reads = [...this.#answers.values()].flatMap(({ question: { kind, name, namespace }, ...answer }) => {
      if (!("error" in answer)) return [];
      const what = `${kind.plural}${name ? `/${name}` : ""}${namespace ? ` in ${namespace}` : ""}`;
      return { what, denied: isApiError(answer.error, "Forbidden"), why: messageOf(answer.error) };
    });
    const apis = this.#surveyed ? this.discovered.failures : [];
    return [
      ...reads.sort((a, b) => a.what.localeCompare(b.what)),
      ...apis.map(({ apiVersion, message }) => ({ what: `the API ${apiVersion}`, denied: false, why: message })),
    ];
  }

  #ask(question: Question): KubeObject[] | undefined {
    const id = idOf(question);
    const answer = this.#answers.get(id);
    if (!answer) this.open.set(id, question);
    return answer && "items" in answer ? answer.items : undefined;
  }

  /** A list of the whole cluster, if one has been read, answers every narrower question. */
  #index(question: Question, by: (object: KubeObject) => string): Map<string, KubeObject[]> | undefined {
    const id = idOf({ ...question, namespace: undefined });
    const answer = this.#answers.get(id);
    if (!answer || !("items" in answer)) return undefined;
    return this.derive(`${id} ${by === keyOf}`, () => groupBy(answer.items, by));
  }
}
