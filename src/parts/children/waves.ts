import type { Kind } from "../../core.ts";

type Named = Pick<Kind, "apiVersion" | "kind">;

/** A kind's identity, whatever the version, as in `StatefulSet.apps`. */
export const kindId = ({ apiVersion, kind }: Named): string =>
  apiVersion.includes("/") ? `${kind}.${apiVersion.split("/")[0]}` : kind;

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
