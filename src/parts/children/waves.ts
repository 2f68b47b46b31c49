import type { Kind } from "../../core.ts";
import { kindId } from "../kind-id.ts";

type Named = Pick<Kind, "apiVersion" | "kind">;

const tiers = [
  /^(Namespace|CustomResourceDefinition\.apiextensions\.k8s\.io)$/,
  /^ServiceAccount$|^(Cluster)?Role\.rbac\./,
  /^(Cluster)?RoleBinding\.rbac\./,
  /^(?!Pod$)\w+$|\.(networking|scheduling|storage)\.k8s\.io$|\.policy$/,
  /^Pod$|\.(apps|batch|autoscaling)$/,
];

/** Namespaces and CRDs, then RBAC, configuration, workloads, and last all else: custom resources and webhooks. */
export function tierOf(object: Named): number {
  const id = kindId(object);
  const tier = tiers.findIndex((pattern) => pattern.test(id));
  return tier < 0 ? tiers.length : tier;
}

/** Groups items by rank, the lowest first. */
export function wavesOf<V>(items: V[], rank: (item: V) => number): V[][] {
  const waves = new Map<number, V[]>();
  for (const item of items) {
    const key = rank(item);
    if (!waves.get(key)?.push(item)) waves.set(key, [item]);
  }
  return [...waves].sort(([a], [b]) => a - b).map(([, wave]) => wave);
}
