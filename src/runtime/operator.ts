import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { Cache, type Cached, type WatchOptions } from "../cache/cache.ts";
import { Client } from "../kube/client.ts";
import { milliseconds, type Duration } from "../kube/duration.ts";
import type { Kind } from "../kube/kind.ts";
import { defaultLogger } from "../kube/logger.ts";
import { copyOf, type KubeObject, type Target } from "../kube/object.ts";
import { EventRecorder } from "../lifecycle/events.ts";
import { AccessKeeper } from "./access.ts";
import { Controller, type Definition, type Shared, type Summary } from "./controller.ts";
import { define } from "./define.ts";
import { Election } from "./election.ts";
import { inCluster, serve, type Answer, type Endpoint } from "./endpoints.ts";
import { Health } from "./health.ts";
import { launches, type Launch } from "./launch.ts";
import { countReplies, metricsText } from "./metrics.ts";
import { defaultGrace, type ControllerOptions, type RunOptions } from "./options.ts";

export type { RunOptions };

export interface OperatorOptions extends RunOptions {
  /** A domain of yours, such as `buckets.example.com`. Finalizers begin with it, so never change it. */
  name: string;
}

export interface ControllerHandle<T extends KubeObject> {
  readonly finalizer: string;
  /** Why a watch is not current, such as a missing CRD or permission; nothing if all is well. */
  readonly problem: string | undefined;
  /** Resolves once each of its watches has been tried, so that `problem` and `summary` mean something. */
  readonly tried: Promise<unknown>;
  /** Has an object visited, for a change that Kubernetes cannot see. Without a target, every object. */
  enqueue(target?: Target): void;
  /** The cached objects of the controller's kind, in scope or not. */
  objects(): T[];
  summary(): Summary;
  /** Resolves when its running steps have ended. Finalizers stay, for a later controller to serve. */
  stop(): Promise<void>;
}

interface Entry {
  definition: Definition;
  controller?: Controller<KubeObject>;
}

const domain = /^(?=.{1,63}$)[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)+$/;

/**
 * Controllers that share a connection and a cache.
 *
 * @example
 * const operator = new Operator({ name: "buckets.example.com" });
 * operator.control(Bucket, { reconcile, cleanup });
 * await operator.run();
 */
export class Operator {
  readonly name: string;
  #options: OperatorOptions;
  readonly #entries = new Set<Entry>();
  readonly #abort = new AbortController();
  readonly #endpoints: { probes?: Endpoint; metrics?: Endpoint } = {};
  #shared?: Shared;
  #election?: Election;
  /** A replica that has won the Lease stays a standby until its cache has caught up. */
  #state: "new" | "standby" | "working" | "stopping" = "new";
  #lost?: Error;

  constructor(options: OperatorOptions) {
    if (typeof options.name !== "string" || !domain.test(options.name)) {
      throw new Error(
        `${JSON.stringify(options.name)} cannot name an operator; use a domain of up to 63 characters, like "buckets.example.com"`,
      );
    }
    this.name = options.name;
    this.#options = options;
  }

  /** The controllers as declared. */
  get definitions(): Definition[] {
    return [...this.#entries].map(({ definition }) => definition);
  }

  /** The running operator's client. What it writes shows in the cache at once. */
  get client(): Client {
    return this.#running().client;
  }

  /** The operator's settings as given so far. */
  get options(): Readonly<OperatorOptions> {
    return this.#options;
  }

  /** Whether this replica is the one that works. Without an election, whether it runs. */
  get leading(): boolean {
    return this.#election?.holds() ?? this.#state === "working";
  }

  /** Where the running operator listens, such as `http://127.0.0.1:40123`. */
  get urls(): { probes?: string; metrics?: string } {
    return { probes: this.#endpoints.probes?.url, metrics: this.#endpoints.metrics?.url };
  }

  /** Adds a controller, before the start or after it. */
  control<T extends KubeObject>(kind: Kind<T>, options: ControllerOptions<NoInfer<T>>): ControllerHandle<T> {
    const entry: Entry = { definition: define(this.name, this.definitions, kind, options) as unknown as Definition };
    this.#entries.add(entry);
    if (this.#shared) void this.#launch(entry);
    return {
      finalizer: entry.definition.plan.finalizer,
      get problem() {
        return entry.controller ? entry.controller.problem : "the operator has not started";
      },
      get tried() {
        return entry.controller?.tried ?? Promise.resolve();
      },
      enqueue: (target) => (target ? entry.controller?.enqueue(target) : entry.controller?.enqueueAll()),
      objects: () => (entry.controller?.objects.list() ?? []) as T[],
      summary: () => entry.controller?.summary() ?? { held: 0, deleting: 0, overdue: 0 },
      stop: async () => {
        await entry.controller?.stop(this.#grace());
        this.#entries.delete(entry);
      },
    };
  }

  /** Watches a kind through the running operator's cache, apart from any controller. */
  watch<T extends KubeObject>(
    kind: Kind<T>,
    options: WatchOptions,
    onChange: (object: T, deleted: boolean) => void,
  ): Cached<T> & { readonly synced: boolean; readonly problem: string | undefined; stop(): void } {
    return this.#running().cache.watch(kind, options, ({ object, deleted }) => onChange(copyOf(object), deleted));
  }

  /**
   * Resolves once every watch has been tried and work has begun, or this replica stands by. It rejects only for options
   * or a kubeconfig that cannot be used: a missing CRD or permission, or a server that is down, is logged and retried.
   */
  async start(overrides: RunOptions = {}): Promise<void> {
    if (this.#state !== "new") throw new Error("an operator can be started only once");
    this.#state = "standby";
    const launch: Launch = {
      name: this.name,
      definitions: this.definitions,
      options: { ...this.#options, ...overrides },
    };
    launches.publish(launch);
    this.#options = { ...launch.options, ...(await launch.overrides), name: this.name };
    try {
      await this.#start(this.#options);
    } catch (error) {
      await this.stop({ grace: 0 });
      throw error;
    }
  }

  /**
   * Starts no more steps, lets those that run finish for up to `grace`, aborts them, and hands the Lease over.
   * With no grace it writes nothing more, as in a crash.
   */
  async stop({ grace }: { grace?: Duration } = {}): Promise<void> {
    const ms = grace === undefined ? this.#grace() : milliseconds(grace);
    this.#state = "stopping";
    const stopped = Promise.all(this.#controllers().map((controller) => controller.stop(ms)));
    if (ms > 0) await stopped.then(() => this.#handOver());
    this.#election?.stop();
    void this.#shared?.access?.stop();
    this.#abort.abort(this.#lost ?? new Error("the operator has stopped"));
    this.#shared?.cache.stop();
    for (const endpoint of Object.values(this.#endpoints)) endpoint.close();
    await Promise.all([stopped, this.#shared?.client.close()]);
  }

  /**
   * Runs until SIGINT, SIGTERM or `stop()`. A second signal ends the process at once. It rejects if the Lease is lost;
   * let that end the process, and with it any step that ignores its signal.
   */
  async run(overrides?: RunOptions): Promise<void> {
    const signals = ["SIGINT", "SIGTERM"];
    const onSignal = (): void => {
      for (const signal of signals) process.off(signal, onSignal);
      this.#shared?.log.info("stopping");
      void this.stop();
    };
    for (const signal of signals) process.on(signal, onSignal);
    try {
      await Promise.all([this.start(overrides), once(this.#abort.signal, "abort")]);
    } finally {
      for (const signal of signals) process.off(signal, onSignal);
    }
    if (this.#lost) throw this.#lost;
  }

  async #start(options: OperatorOptions): Promise<void> {
    const { log = defaultLogger(), namespaces, watchTimeout = "45s", leaderElection = inCluster() } = options;
    if (namespaces?.length === 0) throw new Error("namespaces is empty; leave it out to serve all");
    const base = new Client(options);
    const { server, namespace, account } = await base.info();
    const cache = new Cache({ client: base, log, namespaces, watchSeconds: milliseconds(watchTimeout) / 1000 });
    // Asking the election is what makes it notice, by the clock, and stop us.
    const lapsed = (): boolean => !this.#election?.holds() && this.#lost !== undefined;
    const client = base.with({
      signal: this.#abort.signal,
      guard: () => void (lapsed() && this.#abort.signal.throwIfAborted()),
      onObject: (object, how) => cache.observe(object, how),
    });
    const controllers = (): Controller<KubeObject>[] => this.#controllers();
    const first = [...this.#entries];
    const declared = (): Controller<KubeObject>[] =>
      first.filter((entry) => this.#entries.has(entry)).flatMap(({ controller }) => controller ?? []);
    const health = new Health({ client: base, cache, log }, controllers, declared);
    const replies = countReplies(base);

    let elected = Promise.resolve();
    if (leaderElection) {
      const onWon = (): void => void (elected = this.#lead());
      const onLost = (why: Error): void => {
        this.#lost = why;
        void this.stop({ grace: 0 });
        log.error(`${why.message}; all work is aborted`);
      };
      const candidacy = { name: this.name, namespace, client: base, log, onWon, onLost };
      this.#election = new Election(candidacy, leaderElection === true ? {} : leaderElection);
    }
    // The first bid comes before any list, so that a replica that wins it need not list twice.
    if (this.#state === "standby") await (this.#election ? this.#election.start() : this.#lead());
    await elected;
    if (this.#state === "stopping") return base.close();

    this.#shared = { client, cache, log, namespaces, events: new EventRecorder(client, log), lapsed, steps: new Set() };
    const access = { operator: this.name, home: account, namespaces, client, log, controllers };
    this.#shared.access = new AccessKeeper(access);
    const launched = Promise.all([...this.#entries].map((entry) => this.#launch(entry)));
    await this.#listen(health, replies);
    await Promise.all([launched, health.checkCrds(2000)]);
    const home = account ?? (inCluster() ? namespace : undefined);
    if (home) health.warnOfOwnNamespace(home);
    log.info({ operator: this.name, server, ...this.urls, identity: this.#election?.identity }, "started");
  }

  async #listen(health: Health, replies: Map<string, number>): Promise<void> {
    const scrape = async (): Promise<Answer> => {
      const readings = { operator: this.name, leading: this.leading, controllers: this.#controllers(), replies };
      return { code: 200, text: await metricsText(readings) };
    };
    const routes = {
      probes: { "/healthz": () => Promise.resolve(health.alive()), "/readyz": () => health.ready() },
      metrics: { "/metrics": scrape },
    };
    for (const purpose of ["probes", "metrics"] as const) {
      const address = this.#options[purpose];
      if (address !== false)
        this.#endpoints[purpose] = await serve(purpose, address, routes[purpose], this.#running().log);
      if (this.#abort.signal.aborted) this.#endpoints[purpose]?.close();
    }
  }

  /** A standby's watches may be behind what the last leader wrote, and a build is not preceded by a guarded write. */
  async #lead(): Promise<void> {
    await this.#shared?.cache.relist();
    if (this.#state !== "standby") return;
    this.#state = "working";
    this.#shared?.log.info("leading");
    for (const controller of this.#controllers()) void controller.activate();
  }

  /** While a step that was aborted runs on, the Lease is left to lapse, so that the next leader's does not overlap it. */
  async #handOver(): Promise<void> {
    const { steps = new Set<Promise<unknown>>(), events, access } = this.#shared ?? {};
    await Promise.race([
      Promise.allSettled([events?.flush(), access?.stop(), ...steps]),
      sleep(2000, undefined, { ref: false }),
    ]);
    if (steps.size === 0 && !this.#abort.signal.aborted) await this.#election?.resign();
  }

  #launch(entry: Entry): Promise<unknown> {
    if (this.#state === "stopping") return Promise.resolve();
    entry.controller = new Controller(entry.definition, this.#running());
    return this.#state === "working" ? entry.controller.activate() : entry.controller.tried;
  }

  #controllers(): Controller<KubeObject>[] {
    return [...this.#entries].flatMap(({ controller }) => controller ?? []);
  }

  #running(): Shared {
    if (!this.#shared) throw new Error("the operator has not started");
    return this.#shared;
  }

  #grace(): number {
    return milliseconds(this.#options.shutdownGrace ?? defaultGrace);
  }
}
