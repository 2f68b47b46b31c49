import type { Client } from "../../kube/client.ts";
import { isApiError } from "../../kube/errors.ts";
import type { Kind } from "../../kube/kind.ts";
import { isTerminating, type KubeObject } from "../../kube/object.ts";
import { collectionPath } from "../../kube/path.ts";
import type { Write } from "./writes.ts";

/** Kubernetes puts these in every namespace, in its own time. */
const furniture = ["configmaps/kube-root-ca.crt", "serviceaccounts/default"];
const randomParts = /[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{8,}/g;

/** What a case has in its clusters: in its namespace, all of each kind that it touches; elsewhere, what it wrote to. */
export class Census {
  readonly #queries = new Map<Client, Set<string>>();
  readonly #uids = new Set<string | undefined>();
  readonly #kinds = new Map<Kind, KubeObject | undefined>();

  constructor(
    private readonly home: Client,
    private readonly namespace: string,
  ) {}

  addWrite(client: Client, { collection, name, uid }: Omit<Write, "label">): void {
    const whole = collection.includes(`/namespaces/${this.namespace}/`);
    const query = whole ? collection : `${collection}?fieldSelector=${encodeURIComponent(`metadata.name=${name}`)}`;
    this.#queries.set(client, (this.#queries.get(client) ?? new Set<string>()).add(query));
    this.#uids.add(uid);
  }

  addKind(kind: Kind, written?: KubeObject): void {
    this.#kinds.set(kind, written);
  }

  /** One line for each object, each finalizer and each unfinished deletion, worded alike in every case. */
  async take(external: Iterable<string> = []): Promise<string[]> {
    await this.#resolveKinds();
    const lists = [...this.#queries].flatMap(([client, queries]) => [...queries].map((path) => read(client, path)));
    const found = (await Promise.all(lists)).flat();
    const present = new Set(found.map(({ object }) => object.metadata.uid));
    const isGone = ({ uid }: { uid: string }): boolean => this.#uids.has(uid) && !present.has(uid);
    const lines = found.flatMap(({ plural, object }) => {
      const { name, generateName, finalizers = [], ownerReferences = [] } = object.metadata;
      const what = `${plural}/${generateName ? `${generateName}*` : name}`;
      const garbage = ownerReferences.length > 0 && ownerReferences.every(isGone) && finalizers.length === 0;
      if (garbage || furniture.includes(what)) return [];
      const deletion = isTerminating(object) ? [`the deletion of ${what}`] : [];
      return [what, ...deletion, ...finalizers.map((finalizer) => `the finalizer ${finalizer} on ${what}`)];
    });
    return [...lines, ...external].map((line) => line.replaceAll(this.namespace, "*").replace(randomParts, "*")).sort();
  }

  async #resolveKinds(): Promise<void> {
    for (const [kind, written] of this.#kinds) {
      const resource = await this.home.resolve(kind).catch(absent);
      if (!resource || !(written || resource.namespaced)) continue;
      const { namespace = this.namespace, name = "", uid } = written?.metadata ?? {};
      this.addWrite(this.home, { collection: collectionPath(kind, resource, namespace), name, uid });
      this.#kinds.delete(kind);
    }
  }
}

function absent(error: unknown): undefined {
  if (isApiError(error) && error.code === 404) return undefined;
  throw error;
}

async function read(client: Client, path: string): Promise<{ plural: string; object: KubeObject }[]> {
  const list = (await client.request("GET", path).catch(absent)) as { items: KubeObject[] } | undefined;
  const plural = path.split("?")[0]!.split("/").at(-1)!;
  return list?.items.map((object) => ({ plural, object })) ?? [];
}

/** The lines of `all` that `some` lacks, counting repeats. */
export function without(all: string[], some: string[]): string[] {
  const left = [...some];
  return all.filter((line) => !left.includes(line) || left.splice(left.indexOf(line), 1).length === 0);
}
