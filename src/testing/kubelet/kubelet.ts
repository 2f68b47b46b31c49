import { once, setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { ContainerState, PodStatus } from "kubernetes-types/core/v1.d.ts";
import { PersistentVolumeClaim, Pod } from "../../kube/builtin.ts";
import { Client } from "../../kube/client.ts";
import type { MergePatch } from "../../kube/options.ts";
import { ApiError, ConnectionError, messageOf } from "../../kube/errors.ts";
import { isTerminating, timestamp } from "../../kube/object.ts";
import type { Cluster } from "../cluster.ts";
import { invocationsOf, Missing, type Invocation, type PodObject } from "./containers.ts";
import { Sandbox } from "../programs/sandbox.ts";

interface Exit {
  exitCode: number;
  message?: string;
}

/** `undefined` asks for the default. */
export type PodOutcome = "Succeeded" | "Failed" | "Running" | Exit | undefined;

export interface KubeletOptions {
  /** Default: all namespaces. */
  namespace?: string;
  /**
   * Decides a Pod's outcome, once; it is Running until then, and fails if this throws. By default a Pod that would be
   * restarted runs for ever, and any other, such as a Job's, succeeds.
   */
  run?: (pod: PodObject) => PodOutcome | Promise<PodOutcome>;
  /**
   * Really runs each container of a Pod that would otherwise succeed, one after the other, as a process of this
   * machine. No image is pulled and no volume mounted; `env` stands in for the image's, and by default has our `PATH`.
   */
  execute?: boolean | { env: Record<string, string> };
}

export interface Kubelet {
  /** Kills what it runs, and leaves the Pods as they are. */
  stop(): Promise<void>;
}

const nodeName = "stand-in";
const pollMs = 100;

/**
 * Stands in for the scheduler and the kubelet, so that StatefulSets, Jobs and `pvc-protection` behave as in a cluster.
 *
 * @example const kubelet = startKubelet(cluster, { run: (pod) => (pod.metadata.labels?.doomed ? "Failed" : undefined) });
 */
export function startKubelet(cluster: Pick<Cluster, "kubeconfig">, options: KubeletOptions = {}): Kubelet {
  const stopping = new AbortController();
  // Each Pod's request listens for the abort while it waits out a 429.
  setMaxListeners(0, stopping.signal);
  const client = new Client({ kubeconfig: cluster.kubeconfig, name: "kubelet" }).with({ signal: stopping.signal });
  const sandbox = options.execute ? new Sandbox("kubelet") : undefined;
  const started = new Map<string, { kill: AbortController; exits?: Exit[] }>();

  async function execute(invocations: Invocation[], signal: AbortSignal): Promise<Exit[]> {
    const base = { PATH: process.env.PATH, ...(typeof options.execute === "object" && options.execute.env) };
    const exits: Exit[] = [];
    for (const { argv, env } of invocations) {
      const [command, ...args] = argv;
      if (!command) throw new Error("the container has no command, and there is no image to supply one");
      signal.throwIfAborted();
      const program = sandbox!.start(command, args, { env: { ...base, ...env } });
      void once(signal, "abort").then(() => program.stop());
      const status = await program.exited;
      exits.push({ exitCode: typeof status === "number" ? status : 137, message: program.output.slice(-2048) });
      if (status !== 0) break;
    }
    return exits;
  }

  /** How each container ended, or nothing for a Pod that keeps running. */
  async function run(pod: PodObject, invocations: Invocation[], signal: AbortSignal): Promise<Exit[] | undefined> {
    const chosen = await options.run?.(pod);
    const outcome = chosen ?? (pod.spec?.restartPolicy === "Always" ? "Running" : "Succeeded");
    if (outcome === "Running") return undefined;
    if (!chosen && sandbox) return execute(invocations, signal);
    return [typeof outcome === "object" ? outcome : { exitCode: outcome === "Failed" ? 1 : 0 }];
  }

  async function start(pod: PodObject): Promise<void> {
    try {
      const invocations = await invocationsOf(client, pod);
      const running = await client.patchStatus(
        Pod,
        pod,
        statusFor(pod, "Running", () => ({ running: {} })),
      );
      const state: { kill: AbortController; exits?: Exit[] } = { kill: new AbortController() };
      started.set(pod.metadata.uid, state);
      void run(running, invocations, state.kill.signal)
        .catch((error: unknown) => [{ exitCode: 128, message: messageOf(error) }])
        .then((exits) => (state.exits = exits));
    } catch (error) {
      if (!(error instanceof Missing)) throw error;
      if (pod.status?.containerStatuses?.[0]?.state?.waiting?.message === error.message) return;
      const waiting = { reason: "CreateContainerConfigError", message: error.message };
      await client.patchStatus(
        Pod,
        pod,
        statusFor(pod, "Pending", () => ({ waiting })),
      );
    }
  }

  async function advance(pod: PodObject): Promise<unknown> {
    if (!pod.spec?.nodeName) return isTerminating(pod) || bind(client, pod);
    const state = started.get(pod.metadata.uid);
    if (pod.status?.phase === "Succeeded" || pod.status?.phase === "Failed")
      return pod.metadata.deletionGracePeriodSeconds && client.delete(Pod, pod, { gracePeriodSeconds: 0 });
    if (state?.exits) return client.patchStatus(Pod, pod, finished(pod, state.exits));
    if (!isTerminating(pod)) return state ?? start(pod);
    state?.kill.abort();
    return client.patchStatus(Pod, pod, finished(pod, [{ exitCode: 137 }]));
  }

  async function loop(): Promise<void> {
    // The next round starts from a fresh list, so a conflict or an absent server needs no more than that.
    const tolerate = (error: unknown): void => {
      if (!(stopping.signal.aborted || error instanceof ApiError || error instanceof ConnectionError)) throw error;
    };
    const round = async (): Promise<void> => {
      const pods = await client.list(Pod, { namespace: options.namespace });
      const present = new Set(pods.map(({ metadata }) => metadata.uid));
      for (const [uid, { kill }] of started) if (!present.has(uid) && started.delete(uid)) kill.abort();
      await Promise.all(pods.map((pod) => advance(pod).catch(tolerate)));
    };
    while (!stopping.signal.aborted)
      await round()
        .catch(tolerate)
        .then(() => sleep(pollMs));
  }

  const looping = loop();
  return {
    async stop() {
      stopping.abort();
      await looping;
      await Promise.all([sandbox?.close(), client.close()]);
    },
  };
}

async function bind(client: Client, { metadata: { namespace, name, uid }, spec }: PodObject): Promise<void> {
  for (const { persistentVolumeClaim } of spec?.volumes ?? []) {
    if (!persistentVolumeClaim) continue;
    const claim = await client.get(PersistentVolumeClaim, { namespace, name: persistentVolumeClaim.claimName });
    if (!claim || isTerminating(claim)) return;
  }
  const binding = { apiVersion: "v1", kind: "Binding", metadata: { name, uid }, target: { name: nodeName } };
  await client.request("POST", `/api/v1/namespaces/${namespace}/pods/${name}/binding`, binding);
}

/** Containers past the end of `exits` share the last one's fate. */
function finished(pod: PodObject, exits: Exit[]): MergePatch<PodStatus> {
  const last = exits.at(-1)!;
  return statusFor(pod, last.exitCode === 0 ? "Succeeded" : "Failed", (index) => {
    const exit = exits[index] ?? last;
    return {
      terminated: { ...exit, reason: exit.exitCode ? "Error" : "Completed", finishedAt: timestamp(Date.now()) },
    };
  });
}

function statusFor(pod: PodObject, phase: string, stateOf: (index: number) => ContainerState): MergePatch<PodStatus> {
  const { initContainers = [], containers = [] } = pod.spec ?? {};
  const ready = phase === "Running";
  const now = timestamp(Date.now());
  const statuses = [...initContainers, ...containers].map(({ name, image = "" }, index) => {
    return { name, image, imageID: "", ready, restartCount: 0, state: stateOf(index) };
  });
  return {
    phase,
    startTime: pod.status?.startTime ?? now,
    conditions: [
      { type: "PodScheduled", status: "True" },
      { type: "Ready", status: ready ? "True" : "False", lastTransitionTime: now },
    ],
    initContainerStatuses: statuses.slice(0, initContainers.length),
    containerStatuses: statuses.slice(initContainers.length),
  };
}
