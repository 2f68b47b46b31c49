import type { Cache, Cached, Watch } from "../cache/cache.ts";
import type { Change } from "../cache/informer.ts";
import type { Client } from "../kube/client.ts";
import { milliseconds } from "../kube/duration.ts";
import type { Kind } from "../kube/kind.ts";
import type { Logger } from "../kube/logger.ts";
import { conditionOf, isTerminating, keyOf, type KubeObject, type Target } from "../kube/object.ts";
import { matchesSelector } from "../kube/selector.ts";
import { advance } from "../lifecycle/engine.ts";
import type { EventRecorder } from "../lifecycle/events.ts";
import { Needs } from "../lifecycle/needs.ts";
import { Pass } from "../lifecycle/pass.ts";
import { ownFinalizers, type Plan } from "../lifecycle/plan.ts";
import { recordOf } from "../lifecycle/record.ts";
import { Pending, type Use } from "../lifecycle/step.ts";
import type { Memory, Surroundings } from "../lifecycle/surroundings.ts";
import type { AccessKeeper } from "./access.ts";
import { Meter } from "./meter.ts";
import { observerOf, tracedPass } from "./observer.ts";
import type { ControllerOptions } from "./options.ts";
import { Priority, Queue } from "./queue.ts";
import { Scope } from "./scope.ts";

/** A controller as declared, which is all that manifests are made from. */
export interface Definition<T extends KubeObject = KubeObject> {
  name: string;
  kind: Kind<T>;
  plan: Plan<T>;
  /** The plan's, and those that the options add. */
  uses: Use[];
  options: ControllerOptions<T>;
}

/** What the controllers of one operator share. */
export interface Shared {
  client: Client;
  cache: Cache;
  log: Logger;
  events: EventRecorder;
  namespaces?: string[];
  /** Whether the Lease may have passed on. */
  lapsed: () => boolean;
  /** Steps that have not ended, those that were abandoned included. */
  steps: Set<Promise<unknown>>;
  access?: AccessKeeper;
}

export interface Summary {
  /** Objects that carry the controller's finalizer. */
  held: number;
  /** Those of them that are terminating, those past a deadline, and the earliest deletionTimestamp. */
  deleting: number;
  overdue: number;
  oldest?: string;
}

/** A pass under way, with the changes that came meanwhile and those of them that are its own. */
interface Visit<T extends KubeObject> {
  pass?: Pass<T>;
  causes: Set<string>;
}

const versionOf = ({ metadata }: KubeObject): string => `${metadata.uid} ${metadata.resourceVersion}`;
const byNamespace = ({ metadata }: KubeObject): string[] => [metadata.namespace ?? ""];

/** Connects one kind's watches to a queue, and the queue to the lifecycle. It watches from the start, and works once activated. */
export class Controller<T extends KubeObject> {
  readonly objects: Watch<T>;
  readonly queue: Queue;
  readonly meter: Meter;
  readonly #scope: Scope<T>;
  readonly #needs: Needs<T>;
  readonly #used = new Map<Use, Watch<KubeObject>>();
  readonly #surroundings: Surroundings<T>;
  readonly #memories = new Map<string, Memory>();
  readonly #visits = new Map<string, Visit<T>>();
  readonly #abort = new AbortController();
  #resync?: NodeJS.Timeout;
  #state: "watching" | "active" | "stopping" = "watching";

  constructor(
    readonly definition: Definition<T>,
    private readonly shared: Shared,
  ) {
    const { name, kind, plan, uses, options } = definition;
    const { cache, events, namespaces } = shared;
    const { metadataOnly = false, concurrency = 16 } = options;
    const log = shared.log.child({ controller: name });
    const client = shared.client.with({ signal: this.#abort.signal });
    this.queue = new Queue(concurrency, (key) => this.#visit(key));
    this.queue.listener = this.meter = new Meter(plan);
    this.objects = cache.watch(kind, { metadataOnly }, (change) => this.#onChange(change));
    // Asked for before the list arrives, the index is built without parsing every object again.
    this.objects.keysWhere(this.#standing, "deleting").next();
    this.#scope = new Scope(options, cache, client, (namespace) => {
      for (const key of this.objects.keysWhere(byNamespace, namespace)) this.#wake(key);
    });
    const wake = (key: string, cause: KubeObject): void => this.#wake(key, cause);
    this.#needs = new Needs({
      plan,
      objects: this.objects,
      cache,
      client,
      log,
      namespaces,
      wake,
      aside: (work) => this.queue.aside(work),
    });
    for (const use of uses)
      if (use.watch)
        this.#used.set(
          use,
          cache.watch(use.kind, use.watch, (change) => this.#onUsed(use, change)),
        );
    this.#surroundings = {
      kind,
      plan,
      client,
      log,
      events,
      metadataOnly,
      needs: this.#needs,
      now: Date.now,
      stopping: () => shared.lapsed() || this.#state === "stopping",
      observer: observerOf(this.meter, shared.steps),
      inScope: (object) => this.#scope.includes(object),
      mayDismiss: (object) => this.#scope.mayDismiss(object),
      cached: (kind, use, namespace) => this.#cached(kind, use, namespace),
    };
  }

  /** Resolves once every watch has been tried. */
  get tried(): Promise<unknown> {
    return Promise.all(this.#watches().map(({ tried }) => tried));
  }

  /** What keeps a watch of this controller from being current. */
  get problem(): string | undefined {
    return this.#watches().find(({ problem }) => problem)?.problem;
  }

  /** Starts work. A watch that fails does not hold that up: steps that read from it wait, and say why. */
  async activate(): Promise<void> {
    await this.tried;
    if (this.#state !== "watching") return;
    this.#state = "active";
    this.#needs.activate();
    this.shared.access?.start();
    this.enqueueAll();
    this.queue.open();
    const every = Math.min(milliseconds(this.definition.options.resync ?? "10h"), 2 ** 31 - 1);
    this.#resync = setInterval(() => this.enqueueAll(), every);
  }

  enqueue(target: Target): void {
    this.#wake(keyOf(target));
  }

  enqueueAll(): void {
    // What has work left must not wait behind all that is settled.
    for (const standing of ["deleting", "unsettled"])
      for (const key of this.objects.keysWhere(this.#standing, standing)) this.queue.add(key, Priority.due);
    for (const key of this.objects.keys()) this.queue.add(key, Priority.backlog);
  }

  /** Whether objects in this namespace would get the controller's finalizer. */
  holdsIn(namespace: string): boolean {
    const { kind, plan } = this.definition;
    const served = kind.namespaced !== false && (this.shared.namespaces?.includes(namespace) ?? true);
    return served && plan.finalizes && this.#scope.admits(namespace);
  }

  holdsAnyIn(namespace: string): boolean {
    return !this.objects.keysWhere(this.#heldIn, namespace).next().done;
  }

  summary(): Summary {
    const count = (value: string): number => [...this.objects.keysWhere(this.#held, value)].length;
    const deleting = this.objects.find(this.#standing, "deleting");
    const overdue = deleting.filter(
      (object) => recordOf(object, ownFinalizers(object, this.definition.plan)[0]!)?.current?.overdue,
    );
    const oldest = deleting.map(({ metadata }) => metadata.deletionTimestamp!).sort()[0];
    return { held: count("held"), deleting: deleting.length, overdue: overdue.length, oldest };
  }

  /** Starts no more steps, gives those that run `grace` milliseconds to finish and be stored, then aborts them. */
  async stop(grace: number): Promise<void> {
    this.#state = "stopping";
    clearInterval(this.#resync);
    const abort = (): void => {
      this.#abort.abort(new Error("the controller has stopped"));
      for (const { pass } of this.#visits.values()) pass?.abandonStep("the controller has stopped");
    };
    if (grace === 0) abort();
    const alarm = setTimeout(abort, grace);
    await this.queue.close();
    clearTimeout(alarm);
    this.#needs.stop();
    abort();
    for (const watch of this.#watches()) watch.stop();
  }

  readonly #standing = (object: T): string[] => {
    const { plan, options } = this.definition;
    if (this.#isStranger(object)) return [];
    const held = this.#held(object).length > 0;
    if (isTerminating(object)) return held ? ["deleting"] : [];
    const ready = conditionOf(object, "Ready");
    const built = ready?.status === "True" && ready.observedGeneration === object.metadata.generation;
    return (plan.finalizes && !held) || (plan.conditions && !options.metadataOnly && !built) ? ["unsettled"] : [];
  };
  readonly #held = (object: T): string[] => (ownFinalizers(object, this.definition.plan).length > 0 ? ["held"] : []);

  readonly #heldIn = (object: T): string[] => (this.#held(object).length > 0 ? byNamespace(object) : []);

  /** Neither selected nor held, so that a visit would do nothing. */
  #isStranger(object: T): boolean {
    const { selector } = this.definition.options;
    return !!selector && !matchesSelector(selector, object.metadata.labels) && this.#held(object).length === 0;
  }

  #watches(): Watch<KubeObject>[] {
    const { namespaces } = this.#scope;
    return [
      this.objects as unknown as Watch<KubeObject>,
      ...this.#used.values(),
      ...this.#needs.watches.values(),
      ...(namespaces ? [namespaces] : []),
    ];
  }

  #cached<K extends KubeObject>(kind: Kind<K>, use: Use | undefined, namespace: string | undefined): Cached<K> {
    const isKind = (other: Kind): boolean => other.kind === kind.kind && other.apiVersion === kind.apiVersion;
    const watch = use ? this.#used.get(use) : [this.objects, ...this.#used.values()].find((one) => isKind(one.kind));
    if (!watch)
      throw new Error(
        `${kind.kind} is not watched; add watches(${kind.kind}, …) to uses, or read it through ctx.client`,
      );
    const unlisted = watch.unlisted(namespace);
    if (unlisted) throw new Pending(unlisted);
    return watch as Cached<KubeObject> as Cached<K>;
  }

  #wake(key: string, cause?: KubeObject): void {
    if (this.#state !== "active") return;
    const visit = cause && this.#visits.get(key);
    // The watch can bring our own write before its reply does, so whose change this is shows only when the pass ends.
    if (visit) visit.causes.add(versionOf(cause));
    else this.queue.add(key, Priority.fresh);
  }

  #onChange(change: Change<T>): void {
    if (this.#state === "watching") return;
    const { key, object, deleted, initial } = change;
    this.#visits.get(key)?.pass?.notice(object, deleted);
    this.#needs.onUser(change);
    if (object.metadata.namespace) this.shared.access?.review(object.metadata.namespace);
    if (deleted) return this.#onGone(key, object);
    // Many controllers may share a kind, each with a selector, and every change comes to them all.
    if (this.#isStranger(object) && !this.#memories.has(object.metadata.uid)) return;
    if (initial) this.queue.add(key, isTerminating(object) ? Priority.due : Priority.backlog);
    else this.#wake(key, object);
  }

  #onUsed(use: Use, change: Change<KubeObject>): void {
    if (this.#state !== "active") return;
    const previous = change.previous();
    const concerned = [change.object, ...(previous ? [previous] : [])].flatMap(
      (object) => use.watch!.wakes(object) ?? [],
    );
    for (const ref of concerned) {
      // An owner named from a namespace may be cluster-scoped.
      const key = [keyOf(ref), ref.name].find((one) => this.objects.has(one));
      if (key) this.#wake(key, change.deleted ? undefined : change.object);
    }
  }

  /** A DELETE can beat a finalizer that was being added, and anyone can strip one. We report it, and destroy nothing. */
  #onGone(key: string, object: T): void {
    const { uid } = object.metadata;
    const memory = this.#memories.get(uid);
    this.#memories.delete(uid);
    if (!this.objects.has(key)) this.queue.cancelTimer(key);
    if (this.#held(object).length === 0 || (isTerminating(object) && (!memory || memory.releasing))) return;
    new Pass(this.#surroundings, object, {}).reportLoss();
  }

  async #visit(key: string): Promise<void> {
    const object = this.objects.at(key);
    if (!object) return;
    const { uid, generation } = object.metadata;
    const memory = this.#memories.get(uid) ?? {};
    this.#memories.set(uid, memory);
    const own = new Set<string>();
    const client = this.#surroundings.client.with({
      onObject: (seen, { written }) => void (written && own.add(versionOf(seen))),
    });
    const pass = new Pass({ ...this.#surroundings, client }, object, memory);
    const visit: Visit<T> = { pass, causes: new Set() };

    this.#visits.set(key, visit);
    const outcome = await this.meter.reconcile(key, () =>
      tracedPass(this.definition.name, object, () => advance(pass)),
    );
    this.#visits.delete(key);
    // The tables that a Map has outgrown point at old entries until the next full collection, and would keep all this.
    visit.pass = undefined;

    if (outcome.result === "success" && !memory.releasing && !memory.done) this.#memories.delete(uid);
    const foreign = [...visit.causes].some((cause) => !own.has(cause));
    if (
      foreign ||
      outcome.after === 0 ||
      (!isTerminating(object) && pass.ledger.object.metadata.generation !== generation)
    )
      this.#wake(key);
    else if (outcome.after !== undefined) this.queue.addAfter(key, outcome.after);
  }
}
