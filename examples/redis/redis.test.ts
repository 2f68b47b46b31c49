import { fileURLToPath } from "node:url";
import { afterAll, describe, expect, test } from "vitest";
import { ConfigMap, Namespace, PersistentVolumeClaim, Pod, Service, StatefulSet } from "lastrites";
import { startHarness, startKubelet, until } from "lastrites/testing";
import { Redis, RedisCluster, redisOperator, RedisReplication, RedisSentinel } from "./operator.ts";

const harness = await startHarness({ kinds: [Redis, RedisReplication, RedisCluster, RedisSentinel] });
const kubelet = startKubelet(harness.cluster);
afterAll(() => kubelet.stop().then(() => harness.stop()));
const { client } = harness;

const kubernetesConfig = { image: "redis:8" };
const claim = { spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } } };
const storage = { volumeClaimTemplate: claim };
const withNodeConf = { ...storage, nodeConfVolume: true, nodeConfVolumeClaimTemplate: claim };

async function scene(onTestFinished) {
  const namespace = await harness.namespace();
  const proxy = await harness.proxy();
  const names = async (kind) => (await client.list(kind, { namespace })).map(({ metadata }) => metadata.name);
  return {
    namespace,
    proxy,
    names,
    /** Those that nobody has asked to delete. */
    living: async (kind) =>
      (await client.list(kind, { namespace })).flatMap(({ metadata }) =>
        metadata.deletionTimestamp ? [] : metadata.name,
      ),
    start: async () => {
      const running = await harness.run(redisOperator(), { proxy, namespaces: [namespace] });
      onTestFinished(() => running.crash());
      return running;
    },
    create: (kind, spec, metadata = {}) =>
      client.create(kind, { metadata: { name: "cache", namespace, ...metadata }, spec: { kubernetesConfig, ...spec } }),
    remove: async (kind, redis, propagation?) => {
      await client.delete(kind, redis, { propagation });
      await harness.gone(kind, redis);
    },
    addClaim: (name, labels) =>
      client.create(PersistentVolumeClaim, { metadata: { name, namespace, labels }, ...claim }),
  };
}

/** A StatefulSet as the old operator made it: an ownerReference, the owner's labels in its selector, none of our marks. */
function oldSet({ apiVersion, kind, metadata: { namespace, uid, name: owner } }, name, type, role) {
  const labels = { app: name, redis_setup_type: type, role, team: "shop" };
  const annotations = { "redis.opstreelabs.in": "true" };
  const volumeMounts = type === "sentinel" ? [] : [{ name, mountPath: "/data" }];
  const container = { name, ...kubernetesConfig, volumeMounts };
  return client.create(StatefulSet, {
    metadata: { name, namespace, labels, ownerReferences: [{ apiVersion, kind, name: owner, uid, controller: true }] },
    spec: {
      replicas: 1,
      serviceName: `${name}-headless`,
      selector: { matchLabels: labels },
      template: { metadata: { labels }, spec: { containers: [container] } },
      volumeClaimTemplates: type === "sentinel" ? [] : [{ metadata: { name, labels, annotations }, ...claim }],
    },
  });
}

describe.concurrent("the Redis operator", () => {
  test.for([
    ["a Redis", Redis, { storage }, ["cache-cache-0"]],
    ["a Redis with no storage block", Redis, {}, []],
    ["a replication", RedisReplication, { clusterSize: 2, storage }, ["cache-cache-0", "cache-cache-1"]],
    ["a sentinel", RedisSentinel, { clusterSize: 1 }, []],
    [
      "a cluster",
      RedisCluster,
      { clusterSize: 1, storage: withNodeConf },
      [
        "cache-follower-cache-follower-0",
        "cache-leader-cache-leader-0",
        "node-conf-cache-follower-0",
        "node-conf-cache-leader-0",
      ],
    ],
  ])("leaves nothing of %s", async ([, kind, spec, claims], { onTestFinished }) => {
    const { start, create, remove, names } = await scene(onTestFinished);
    await start();
    const redis = await harness.ready(kind, await create(kind, spec));
    expect(await names(PersistentVolumeClaim)).toEqual(claims);
    await remove(kind, redis);
    for (const owned of [PersistentVolumeClaim, StatefulSet, Service]) expect(await names(owned)).toEqual([]);
  });

  test("serves the sample, and writes nothing after a restart", async ({ onTestFinished }) => {
    const { namespace, start, proxy, names } = await scene(onTestFinished);
    const first = await start();
    await harness.cluster.kubectl([
      "apply",
      "-n",
      namespace,
      "-f",
      fileURLToPath(new URL("sample.yaml", import.meta.url)),
    ]);
    const redis = await harness.ready(RedisCluster, { namespace, name: "cache" });
    expect(await names(PersistentVolumeClaim)).toHaveLength(12);
    expect(proxy.writes.filter(({ path }) => path.includes("/statefulsets/"))).toHaveLength(2);
    await first.stop();
    proxy.clearLog();
    await start();
    // A change that alters no child, so that the status shows when a whole pass is over.
    await client.patch(RedisCluster, redis, { spec: { redisLeader: { replicas: 3 } } });
    await harness.ready(RedisCluster, redis);
    expect(proxy.writes.filter(({ path }) => !path.endsWith("/cache/status"))).toEqual([]);
  });

  test("scaled from 5 to 3 unseen, leaves no claim and spares look-alikes", async ({ onTestFinished }) => {
    const { namespace, start, create, remove, names, living, addClaim, proxy } = await scene(onTestFinished);
    await start();
    const redis = await create(RedisReplication, { clusterSize: 5, storage });
    const neighbour = await create(RedisReplication, { clusterSize: 1, storage }, { name: "my-cache" });
    for (const one of [redis, neighbour]) await harness.ready(RedisReplication, one);
    const original = await client.get(PersistentVolumeClaim, { namespace, name: "cache-cache-0" });
    await addClaim("cache-cache-7", { app: "other" });
    await addClaim("backup-2027", original!.metadata.labels);
    proxy.dropEvents(({ path }) => !path.includes("/redisreplications"));
    await client.patch(RedisReplication, redis, { spec: { clusterSize: 3 } });
    await until(async () => (await names(Pod)).length === 4);
    expect(await living(PersistentVolumeClaim)).toHaveLength(8);
    await remove(RedisReplication, redis);
    expect(await living(PersistentVolumeClaim)).toEqual(["backup-2027", "cache-cache-7", "my-cache-my-cache-0"]);
  });

  test("keeps switched-off node-conf claims until it is deleted", async ({ onTestFinished }) => {
    const { namespace, start, create, remove, names, living } = await scene(onTestFinished);
    await start();
    const redis = await create(RedisCluster, { clusterSize: 1, storage: withNodeConf });
    await harness.ready(RedisCluster, redis);
    await client.patch(RedisCluster, redis, { spec: { storage: { nodeConfVolume: false } } });
    await harness.ready(RedisCluster, redis);
    const set = await client.get(StatefulSet, { namespace, name: "cache-leader" });
    expect(set!.spec!.volumeClaimTemplates).toHaveLength(1);
    expect(await living(PersistentVolumeClaim)).toHaveLength(4);
    await remove(RedisCluster, redis);
    expect(await names(PersistentVolumeClaim)).toEqual([]);
  });

  test("keepAfterDelete keeps the claims, and a successor takes only those it uses", async ({ onTestFinished }) => {
    const { start, create, remove, names, living } = await scene(onTestFinished);
    await start();
    const kept = await create(RedisReplication, { clusterSize: 2, storage: { ...storage, keepAfterDelete: true } });
    await remove(RedisReplication, await harness.ready(RedisReplication, kept));
    expect(await names(StatefulSet)).toEqual([]);
    expect(await living(PersistentVolumeClaim)).toEqual(["cache-cache-0", "cache-cache-1"]);
    const successor = await create(RedisReplication, { clusterSize: 1, storage });
    await remove(RedisReplication, await harness.ready(RedisReplication, successor));
    expect(await living(PersistentVolumeClaim)).toEqual(["cache-cache-1"]);
  });

  test("shown a predecessor's terminating state, deletes none of the new claims", async ({ onTestFinished }) => {
    const { start, create, living, proxy } = await scene(onTestFinished);
    const first = await start();
    const old = await harness.ready(Redis, await create(Redis, { storage }));
    await first.stop();
    await client.delete(Redis, old);
    const stale = await client.get(Redis, old);
    const second = await start();
    await harness.gone(Redis, old);
    const redis = await harness.ready(Redis, await create(Redis, { storage }));
    await second.stop();
    const isList = ({ path, watch }) => !watch && path.endsWith("/redis");
    const body = JSON.stringify({ metadata: { resourceVersion: redis.metadata.resourceVersion }, items: [stale] });
    proxy.intercept({ request: (request) => (isList(request) ? { status: 200, body } : undefined) });
    proxy.clearLog();
    const third = await start();
    await until(() => proxy.writes.some(({ status }) => status! >= 400), "the stale view to be found out");
    await third.stop();
    expect(proxy.writes.filter(({ method }) => method === "DELETE")).toEqual([]);
    expect(await living(PersistentVolumeClaim)).toEqual(["cache-cache-0"]);
  });

  describe.for(["up", "down"])("with the operator %s", (state) => {
    test.for(["Background", "Foreground", "Orphan", "namespace"])("%s deletion", async (how, { onTestFinished }) => {
      const { namespace, start, create, names, living } = await scene(onTestFinished);
      const running = await start();
      const redis = await create(RedisCluster, { clusterSize: 1, storage: withNodeConf });
      await harness.ready(RedisCluster, redis);
      if (state === "down") await running.stop();
      if (how === "namespace") await client.delete(Namespace, { name: namespace });
      else await client.delete(RedisCluster, redis, { propagation: how });
      if (state === "down") {
        // The collector has finished, and left no trace on the object.
        await harness.until(RedisCluster, redis, ({ metadata: m }) => m.deletionTimestamp && m.finalizers.length === 1);
        if (how !== "namespace") expect(await living(StatefulSet)).toHaveLength(2);
        await start();
      }
      await harness.gone(RedisCluster, redis);
      expect(await (how === "Orphan" ? living : names)(PersistentVolumeClaim)).toHaveLength(how === "Orphan" ? 4 : 0);
      expect(await names(StatefulSet)).toHaveLength(how === "Orphan" ? 2 : 0);
      await until(async () => !(await names(ConfigMap)).some((name) => name.startsWith("lastrites-witness")));
      if (how === "namespace") await harness.gone(Namespace, { name: namespace });
    });
  });

  describe("takes over from the old operator", () => {
    test.for([
      ["redisFinalizer", Redis, "standalone", { cache: "standalone" }],
      ["redisReplicationFinalizer", RedisReplication, "replication", { cache: "replication" }],
      ["redisClusterFinalizer", RedisCluster, "cluster", { "cache-leader": "leader", "cache-follower": "follower" }],
      ["redisSentinelFinalizer", RedisSentinel, "sentinel", { "cache-sentinel": "sentinel" }],
    ])("a live object with %s", async ([finalizer, kind, type, roles], { onTestFinished }) => {
      const { start, create, remove, names, addClaim } = await scene(onTestFinished);
      const redis = await create(kind, { clusterSize: 1, storage }, { finalizers: [finalizer] });
      const sets = await Promise.all(Object.entries(roles).map(([name, role]) => oldSet(redis, name, type, role)));
      const { name, labels } = sets[0].metadata;
      if (kind !== RedisSentinel)
        for (const left of [`${name}-${name}-4`, `node-conf-${name}-0`]) await addClaim(left, labels);
      await addClaim(`export-of-${name}`, labels);
      await start();
      const ready = await harness.ready(kind, redis);
      expect(ready.metadata.finalizers).toEqual([`redis.example.com/${kind.kind.toLowerCase()}`]);
      for (const set of sets) expect((await client.get(StatefulSet, set))!.metadata.ownerReferences).toBeUndefined();
      await remove(kind, redis, "Foreground");
      expect(await names(PersistentVolumeClaim)).toEqual([`export-of-${name}`]);
    });

    test.for([
      ["Background", []],
      ["Orphan", ["cache-cache-0"]],
      // The collector took the StatefulSet, and with it all proof of whose the claim is.
      ["Foreground", ["cache-cache-0"]],
    ])("one already deleted with %s propagation", async ([propagation, left], { onTestFinished }) => {
      const { start, create, names } = await scene(onTestFinished);
      const redis = await create(Redis, { storage }, { finalizers: ["redisFinalizer"] });
      const set = await oldSet(redis, "cache", "standalone", "standalone");
      await harness.until(StatefulSet, set, ({ status }) => status.readyReplicas);
      await client.delete(Redis, redis, { propagation });
      await harness.until(Redis, redis, ({ metadata }) => metadata.finalizers.length === 1);
      if (propagation === "Foreground") await harness.gone(StatefulSet, set);
      await start();
      await harness.gone(Redis, redis);
      expect(await names(PersistentVolumeClaim)).toEqual(left);
      expect(await names(StatefulSet)).toEqual(propagation === "Orphan" ? ["cache"] : []);
    });
  });
});
