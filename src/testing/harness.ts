import { randomBytes } from "node:crypto";
import { inspect } from "node:util";
import { Namespace } from "../kube/builtin.ts";
import { Client } from "../kube/client.ts";
import { messageOf } from "../kube/errors.ts";
import type { Kind } from "../kube/kind.ts";
import { keyOf, statusOf, type KubeObject, type Target } from "../kube/object.ts";
import { whyText } from "../oncall/why.ts";
import type { Operator, RunOptions } from "../runtime/operator.ts";
import { accountFor } from "./account.ts";
import { startCluster, type Cluster, type ClusterOptions } from "./cluster.ts";
import { redirected } from "./kubeconfig.ts";
import { memoryLogger, type LogLine } from "./log.ts";
import { startProxy, type FaultProxy, type ProxyOptions } from "./proxy/proxy.ts";
import { meets, until, type WaitOptions, type WantedCondition } from "./until.ts";

export interface HarnessOptions extends ClusterOptions {
  /** Kinds from `defineKind`, whose CRDs are installed. */
  kinds?: Kind[];
}

export interface HarnessRunOptions extends RunOptions {
  /** Sends the operator's requests through this proxy, under the identity that it would have without. */
  proxy?: FaultProxy;
}

export interface RunningOperator {
  /** All that it has logged. */
  readonly log: LogLine[];
  stop(): Promise<void>;
  /** Stops it with no grace: its steps are aborted, and it can write nothing more. */
  crash(): Promise<void>;
}

/** How an operator runs in a test: with no Lease, no port, and no context of its own to lead it elsewhere. */
export const alone = { leaderElection: false, probes: false, metrics: false, context: undefined } as const;

/** A control plane with what tests do most. It works with any test runner. */
export class Harness {
  /** The administrator's. */
  readonly client: Client;
  readonly #started: (() => Promise<unknown> | void)[] = [];

  constructor(readonly cluster: Cluster) {
    this.client = new Client({ kubeconfig: cluster.kubeconfig, name: "test" });
  }

  /** Creates a namespace with a fresh name, and returns that. */
  async namespace(labels?: Record<string, string>): Promise<string> {
    const name = `test-${randomBytes(4).toString("hex")}`;
    await this.client.create(Namespace, { metadata: { name, labels } });
    return name;
  }

  /** Starts an operator against this cluster, under the RBAC generated for it unless given a `kubeconfig` here. */
  async run(operator: Operator, { proxy, ...options }: HarnessRunOptions = {}): Promise<RunningOperator> {
    const log: LogLine[] = [];
    const crash = (): Promise<void> => operator.stop({ grace: 0 });
    this.defer(crash);
    const declared = operator.definitions.length > 0;
    let { kubeconfig = declared ? await this.kubeconfigFor(operator, options) : this.cluster.kubeconfig } = options;
    if (proxy) {
      if (typeof kubeconfig !== "string") throw new Error("with a proxy, give kubeconfig as a path");
      kubeconfig = await redirected(this.cluster, kubeconfig, proxy.url);
    }
    await operator.start({ ...alone, log: memoryLogger(log), ...options, kubeconfig });
    return { log, crash, stop: () => operator.stop() };
  }

  /**
   * The path of a kubeconfig with the permissions that `lastrites manifests` gives this operator, and no others.
   * Pass the `options` that it will run with.
   */
  kubeconfigFor(operator: Operator, options: RunOptions = {}): Promise<string> {
    const { name, definitions } = operator;
    return accountFor(this.cluster, this.client, { name, definitions, options: { ...operator.options, ...options } });
  }

  /** A fault proxy, to give to `run`. */
  async proxy(options?: ProxyOptions): Promise<FaultProxy> {
    const proxy = await startProxy(this.cluster, options);
    this.defer(() => proxy.stop());
    return proxy;
  }

  /** Waits until the object exists and passes `test`, and returns it. */
  async until<T extends KubeObject>(
    kind: Kind<T>,
    target: Target,
    test: (object: T) => unknown = () => true,
    options?: WaitOptions,
  ): Promise<T> {
    const probe = async (): Promise<T | false | undefined> => {
      const object = await this.client.get(kind, target);
      return object && Boolean(await test(object)) && object;
    };
    return this.#explained(
      kind,
      target,
      until(probe, `${kind.kind} ${keyOf(target)} to pass ${String(test)}`, options),
    );
  }

  /** Waits for a condition of the present generation. */
  condition<T extends KubeObject>(
    kind: Kind<T>,
    target: Target,
    wanted: WantedCondition,
    options?: WaitOptions,
  ): Promise<T> {
    const test = (object: T): boolean => meets(object, wanted);
    test.toString = (): string => inspect(wanted);
    return this.until(kind, target, test, options);
  }

  ready<T extends KubeObject>(kind: Kind<T>, target: Target, options?: WaitOptions): Promise<T> {
    return this.condition(kind, target, { type: "Ready" }, options);
  }

  /** Waits until a read shows the object absent. */
  async gone(kind: Kind, target: Target, options?: WaitOptions): Promise<void> {
    const probe = async (): Promise<boolean> => !(await this.client.get(kind, target, { metadataOnly: true }));
    await this.#explained(kind, target, until(probe, `${kind.kind} ${keyOf(target)} to go`, options));
  }

  /** Has `reset` call this. */
  defer(cleanUp: () => Promise<unknown> | void): void {
    this.#started.push(cleanUp);
  }

  /** Stops the operators and proxies started so far. Call it after each test. */
  async reset(): Promise<void> {
    for (const cleanUp of this.#started.splice(0).reverse()) await cleanUp();
  }

  async stop(): Promise<void> {
    await this.reset();
    await this.client.close();
    await this.cluster.stop();
  }

  async #explained<V>(kind: Kind, target: Target, waiting: Promise<V>): Promise<V> {
    try {
      return await waiting;
    } catch (cause) {
      const why = await whyText(this.client, kind, target).catch((error: unknown) => `why failed: ${messageOf(error)}`);
      const object = await this.client.get(kind, target).catch(() => undefined);
      const { finalizers, annotations, deletionTimestamp } = object?.metadata ?? {};
      const state = object
        ? JSON.stringify({ deletionTimestamp, finalizers, annotations, status: statusOf(object) }, null, 2)
        : "It is not there.";
      throw new Error(`${messageOf(cause)}\n${why}\n${state}`, { cause });
    }
  }
}

/**
 * @example
 * const harness = await startHarness({ kinds: [Bucket] });
 * await harness.run(operator);
 * const bucket = await harness.client.create(Bucket, { metadata: { name: "a", namespace: await harness.namespace() }, spec });
 * await harness.ready(Bucket, bucket);
 */
export async function startHarness({ kinds = [], crds = [], ...options }: HarnessOptions = {}): Promise<Harness> {
  return new Harness(await startCluster({ ...options, crds: [...crds, ...kinds.flatMap(({ crd }) => crd ?? [])] }));
}
