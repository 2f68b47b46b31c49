import { Namespace, Role, RoleBinding } from "../kube/builtin.ts";
import type { Client } from "../kube/client.ts";
import { isApiError, messageOf } from "../kube/errors.ts";
import { groupOf, type Kind } from "../kube/kind.ts";
import type { Logger } from "../kube/logger.ts";
import { isTerminating, type KubeObject } from "../kube/object.ts";
import { ownFinalizers } from "../lifecycle/plan.ts";
import type { Controller } from "./controller.ts";

/** The name of an operator's roles and bindings. Two installations must not overwrite each other's. */
export const roleName = (operator: string, home: string): string => `${operator}:${home}`;

const kinds: Kind[] = [Role, RoleBinding];

/** The operator that keeps this Role or RoleBinding with this finalizer, if that is what the finalizer is. */
export function keeperOf({ kind, metadata }: KubeObject, finalizer: string): string | undefined {
  const operator = metadata.name.split(":")[0]!;
  return kinds.some((one) => one.kind === kind) && finalizer === finalizerOf(operator) ? operator : undefined;
}

const finalizerOf = (operator: string): string => `${operator}/access`;

async function mayListRoles(client: Client, namespace: string | undefined): Promise<boolean> {
  const resourceAttributes = { group: groupOf(Role), resource: Role.plural, verb: "list", namespace };
  const path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";
  const review = await client.request("POST", path, { spec: { resourceAttributes } });
  return (review as { status: { allowed: boolean } }).status.allowed;
}

interface AccessSurroundings {
  operator: string;
  /** The namespace of the operator's account, if it runs as a ServiceAccount. */
  home?: string;
  namespaces?: string[];
  client: Client;
  log: Logger;
  controllers: () => Controller<KubeObject>[];
}

const recheck = 30_000;
const retry = 2000;
const everywhere = "";

/**
 * Deleting a namespace deletes the Role and RoleBinding that the operator needs to finish its objects there. This keeps
 * both, with a finalizer, for as long as the operator holds an object in that namespace. If a person deletes either
 * while the namespace lives, it lets them go: that is a revocation.
 *
 * Roles that it kept under an earlier identity are let go by the same rule, if the present identity may do that.
 */
export class AccessKeeper {
  readonly #finalizer: string;
  /** For each namespace: whether objects were held there when it was last looked at. */
  readonly #wanted = new Map<string, boolean>();
  readonly #timers = new Map<string, NodeJS.Timeout>();
  /** For each namespace: the names of roles that were found kept at the start. */
  readonly #inherited = new Map<string, Set<string>>();
  #started = false;
  #last = Promise.resolve();
  #stopped = false;

  constructor(private readonly surroundings: AccessSurroundings) {
    this.#finalizer = finalizerOf(surroundings.operator);
  }

  /** Call it on the leader, whenever a controller begins to work. */
  start(): void {
    for (const namespace of this.surroundings.namespaces ?? []) this.review(namespace);
    if (!this.#started) this.#enqueue(everywhere);
    this.#started = true;
  }

  /** Call it on the leader, whenever an object in the namespace changes. */
  review(namespace: string): void {
    if (!this.#own && !this.#inherited.has(namespace)) return;
    const wanted = this.surroundings.controllers().some((controller) => controller.holdsAnyIn(namespace));
    if (this.#wanted.get(namespace) === wanted) return;
    this.#wanted.set(namespace, wanted);
    this.#enqueue(namespace);
  }

  /** Resolves when what was due has been written. */
  stop(): Promise<void> {
    this.#stopped = true;
    for (const timer of this.#timers.values()) clearTimeout(timer);
    return this.#last;
  }

  #enqueue(namespace: string): void {
    if (this.#stopped) return;
    this.#last = this.#last.then(async () => {
      const again = await (namespace === everywhere ? this.#discover() : this.#settleAll(namespace)).then(
        (kept) => (kept ? recheck : undefined),
        (error: unknown) => {
          // Roles that someone else wrote are not ours to keep.
          if (this.#stopped || isApiError(error, "Forbidden")) return undefined;
          if (!isApiError(error, "Conflict"))
            this.surroundings.log.warn({ namespace }, `cannot keep the operator's Role; retrying: ${messageOf(error)}`);
          return retry;
        },
      );
      clearTimeout(this.#timers.get(namespace));
      if (again && !this.#stopped)
        this.#timers.set(
          namespace,
          setTimeout(() => this.#enqueue(namespace), again),
        );
    });
  }

  /** The name of the roles that this identity depends on. */
  get #own(): string | undefined {
    const { operator, home, namespaces } = this.surroundings;
    return home && namespaces ? roleName(operator, home) : undefined;
  }

  async #discover(): Promise<boolean> {
    const { client, operator, home, namespaces = [undefined] } = this.surroundings;
    const own = this.#own && { name: this.#own, namespace: namespaces[0] };
    if (own && (await client.get(Role, own, { metadataOnly: true }))) return false;
    // The generated roles do not allow this list, and a refusal at every start would look like a fault.
    if (home && !(await mayListRoles(client, namespaces[0]))) return false;
    for (const namespace of namespaces)
      for (const kind of kinds)
        await client.each(kind, { namespace, metadataOnly: true }, (object) => {
          const { name, namespace = "", finalizers = [] } = object.metadata;
          if (name === this.#own || !finalizers.some((one) => keeperOf(object, one) === operator)) return;
          this.#inherited.set(namespace, new Set(this.#inherited.get(namespace)).add(name));
        });
    for (const namespace of this.#inherited.keys()) {
      this.#wanted.delete(namespace);
      this.review(namespace);
    }
    return false;
  }

  async #settleAll(namespace: string): Promise<boolean> {
    const inherited = this.#inherited.get(namespace) ?? new Set();
    for (const name of inherited) if (!(await this.#settle(namespace, name))) inherited.delete(name);
    return (this.#own !== undefined && (await this.#settle(namespace, this.#own))) || inherited.size > 0;
  }

  async #settle(namespace: string, role: string): Promise<boolean> {
    const { client } = this.surroundings;
    const read = (kind: Kind, name: string): Promise<KubeObject | undefined> =>
      client.get(kind, { name, namespace }, { metadataOnly: true });
    const found = await Promise.all(kinds.map((kind) => read(kind, role)));
    const isKept = (object?: KubeObject): boolean => object?.metadata.finalizers?.includes(this.#finalizer) ?? false;

    let keep = this.#wanted.get(namespace)! || (found.some(isKept) && (await this.#holdsAnyIn(namespace)));
    if (keep && found.some((object) => !object || isTerminating(object))) {
      const itself = await read(Namespace, namespace);
      keep = found.every(Boolean) && itself !== undefined && isTerminating(itself);
    }
    for (const [index, object] of found.entries()) {
      if (!object || isKept(object) === keep || (keep && isTerminating(object))) continue;
      const { finalizers: present = [], resourceVersion } = object.metadata;
      const finalizers = keep ? [...present, this.#finalizer] : present.filter((name) => name !== this.#finalizer);
      await client.patch(kinds[index]!, object, { metadata: { finalizers, resourceVersion } }, { metadataOnly: true });
    }
    return keep;
  }

  /** Letting go cannot be undone in a terminating namespace, so it rests on a live list and not on the cache. */
  async #holdsAnyIn(namespace: string): Promise<boolean> {
    const { client, controllers } = this.surroundings;
    for (const { kind, plan } of controllers().map(({ definition }) => definition)) {
      if (kind.namespaced === false) continue;
      const objects = await client.list(kind, { namespace, metadataOnly: true }).catch((error: unknown) => {
        // A Role that does not even let us list the kind is of no use to its objects.
        if (isApiError(error, "Forbidden", "KindNotServed")) return [];
        throw error;
      });
      if (objects.some((object) => ownFinalizers(object, plan).length > 0)) return true;
    }
    return false;
  }
}
