import { conditionOf, ConfigMap, isTerminating, Namespace } from "lastrites";
import { startHarness } from "lastrites/testing";
import { afterAll, describe, expect, test } from "vitest";
import { Cluster, clusterLabel, clusterOperator, MetalCluster, NodePool } from "./operator.ts";

const harness = await startHarness({ kinds: [Cluster, NodePool, MetalCluster] });
const { client } = harness;
afterAll(() => harness.stop());

// The generated RBAC, cluster-wide: a Role would go with the namespaces that these tests delete.
const kubeconfig = await harness.kubeconfigFor(clusterOperator());
const provider = ["example.com/provider"];
const letGo = { metadata: { finalizers: null } };

/** A ready cluster with one pool, which its provider holds, and a neighbour's pool. */
async function scene() {
  const namespace = await harness.namespace();
  const proxy = await harness.proxy();
  const start = () => harness.run(clusterOperator(), { namespaces: [namespace], kubeconfig, proxy });
  const poolOf = (name: string, finalizers: string[] = []) =>
    client.create(NodePool, { metadata: { namespace, name, finalizers, labels: { [clusterLabel]: name } }, spec: {} });
  const [pool, neighbour] = [await poolOf("shop", provider), await poolOf("blog")];
  const metadata = { namespace, name: "shop" };
  const metal = await client.create(MetalCluster, { metadata: { ...metadata, finalizers: provider }, spec: {} });
  const infrastructureRef = { apiVersion: metal.apiVersion, kind: metal.kind, name: "shop" };
  const cluster = await client.create(Cluster, { metadata, spec: { release: "1", infrastructureRef } });
  const running = await start();
  await harness.ready(Cluster, cluster);
  const writes = () => proxy.writes.flatMap(({ path }) => /metalclusters|nodepools/.exec(path) ?? []);
  return {
    namespace,
    start,
    running,
    cluster,
    metal,
    pool,
    neighbour,
    writes,
    values: { namespace, name: "shop-values" },
  };
}

describe.concurrent.each(["up", "down"])("with the operator %s", (state) => {
  async function deleted(how: "Background" | "Foreground" | "Orphan" | "Namespace") {
    const all = await scene();
    const { cluster, namespace, running, start } = all;
    if (state === "down") await running.stop();
    if (how === "Namespace") await client.delete(Namespace, { name: namespace });
    else await client.delete(Cluster, cluster, { propagation: how });
    if (state === "up") return all;
    await harness.until(Cluster, cluster, (one) => isTerminating(one) && one.metadata.finalizers?.length === 1);
    return { ...all, running: await start() };
  }

  test.each(["Background", "Foreground", "Namespace"] as const)(
    "%s deletion marks the infrastructure once, then holds until the pools are gone",
    async (how) => {
      const { cluster, metal, pool, neighbour, values, writes, running, start, namespace } = await deleted(how);
      const message = /NodePool .*shop \(held by example.com\/provider\)/;
      await harness.condition(Cluster, cluster, { type: "Deleting", message });
      expect(conditionOf((await client.get(MetalCluster, metal))!, "Deleting")?.status).toBe("True");
      if (how !== "Namespace") expect(isTerminating((await client.get(ConfigMap, values))!)).toBe(false);

      await running.crash();
      await client.patch(MetalCluster, metal, letGo);
      await client.patch(NodePool, pool, letGo);
      await start();
      await harness.gone(Cluster, cluster);
      expect(writes().filter((kind) => kind === "metalclusters")).toHaveLength(1);
      expect(writes()[0]).toBe("metalclusters");
      expect(await client.get(ConfigMap, values)).toBeUndefined();
      if (how === "Namespace") await harness.gone(Namespace, { name: namespace });
      else expect(await client.get(NodePool, neighbour)).toEqual(neighbour);
    },
  );

  test("Orphan deletion leaves the infrastructure, the pools and the values alone", async () => {
    const { cluster, metal, pool, values } = await deleted("Orphan");
    await harness.gone(Cluster, cluster);
    expect(await client.get(MetalCluster, metal)).toEqual(metal);
    expect(await client.get(NodePool, pool)).toEqual(pool);
    expect(isTerminating((await client.get(ConfigMap, values))!)).toBe(false);
  });
});

test.concurrent("missing infrastructure does not hold the deletion up", async () => {
  const { cluster, metal, pool } = await scene();
  await client.delete(MetalCluster, await client.patch(MetalCluster, metal, letGo));
  await client.patch(NodePool, pool, letGo);
  await client.delete(Cluster, cluster);
  await harness.gone(Cluster, cluster);
  expect(await client.get(NodePool, pool)).toBeUndefined();
});
