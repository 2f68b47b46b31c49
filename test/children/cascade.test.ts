import { describe, expect, test } from "vitest";
import { child, children, ClusterRole, ConfigMap, done, isTerminating, Namespace, need, owning } from "lastrites";
import { annotations, kindOf, PersistentVolumeClaim, Pod, StatefulSet, together, volumeClaims, wait } from "lastrites";
import { startKubelet, until } from "lastrites/testing";
import { App, finalizer, maps, Piece, slowBackup, useApps } from "./fixture.ts";

const { harness, client, scene } = await useApps();

const container = { name: "db", image: "x", volumeMounts: [{ name: "data", mountPath: "/data" }] };
const claim = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };
const database = [
  volumeClaims("data", { of: "set", whenDeleted: "delete" }),
  child("set", StatefulSet, () => ({
    metadata: { name: "db" },
    spec: {
      selector: { matchLabels: { app: "db" } },
      template: { metadata: { labels: { app: "db" } }, spec: { containers: [container] } },
      volumeClaimTemplates: [{ metadata: { name: "data" }, spec: claim }],
    },
  })),
];
const piece = (name) =>
  child(name, Piece, ({ metadata }) => ({ metadata: { name: `${name}-${metadata.uid}` }, spec: {} }));
const witnessOf = async ({ metadata: { namespace, uid } }) =>
  (await client.list(ConfigMap, { namespace, selector: { matchLabels: { "lastrites.dev/witness": uid } } }))[0];
const forceAway = async (kind, object) =>
  client.delete(kind, await client.patch(kind, object, { metadata: { finalizers: null } }));
const collected = (app) =>
  harness.until(App, app, (now) => isTerminating(now) && now.metadata.finalizers.every((name) => name.includes("/")));

describe.concurrent("deleting an owner", () => {
  test.for(["its own", "another operator's"])("in the foreground, children outlive %s hook", async (whose, context) => {
    const { namespace, run, create, ref, living, proxy } = await scene(context);
    const kubelet = startKubelet(harness.cluster, { namespace });
    context.onTestFinished(() => kubelet.stop());
    const backup = slowBackup();
    const cloud = { name: "cloud", cleanup: async () => (seen.push(await living(PersistentVolumeClaim)), done()) };
    const seen = [];
    await run((operator) => {
      operator.control(App, { beforeDelete: whose === "its own" ? [backup] : [], parts: [...database, cloud] });
      if (whose !== "its own")
        operator.control(App, { finalizer: "other.example.com/backup", name: "other", beforeDelete: [backup] });
    });
    const app = await harness.ready(App, await create());
    await harness.until(Pod, ref("db-0"), ({ status }) => status.phase === "Running");
    await client.delete(App, app, { propagation: "Foreground" });
    await collected(app);
    expect([await living(Pod), await living(PersistentVolumeClaim), seen]).toEqual([["db-0"], ["data-db-0"], []]);
    expect((await client.get(Pod, ref("db-0"))).metadata.finalizers).toBeUndefined();
    backup.finish();
    await harness.gone(App, app);
    expect(seen).toEqual([["data-db-0"]]);
    const deleted = proxy.writes.filter(({ method }) => method === "DELETE").map(({ path }) => path.split("/").at(-1));
    expect(deleted).toEqual(["db", "data-db-0"]);
    expect(await client.list(PersistentVolumeClaim, { namespace })).toEqual([]);
  });

  test("in the foreground, nothing is made again from a stale view", async (context) => {
    const { start, create, living, proxy } = await scene(context);
    await start({ parts: [children("maps", ConfigMap, maps, { ownerReference: true })] });
    const app = await harness.ready(App, await create({ names: ["x"] }));
    const stale = proxy.holdEvents("/apps");
    proxy.clearLog();
    await client.delete(App, app, { propagation: "Foreground" });
    await until(async () => (await living(ConfigMap)).length === 0);
    await until(() => proxy.requests.some(({ path }) => path.includes("/apps/a")), "the operator to look again");
    stale.release();
    await harness.gone(App, app);
    expect(proxy.writes.filter(({ path }) => path.includes("/configmaps") && !path.includes("witness"))).toEqual([]);
  });

  test.for(["up", "down"])("with orphaning and the operator %s, children stay and are free", async (state, context) => {
    const { start, create, ref, namespace } = await scene(context);
    const parts = [children("maps", ConfigMap, maps, { ownerReference: true }), piece("piece")];
    const running = await start({ parts });
    const app = await harness.ready(App, await create({ names: ["x"] }));
    expect((await client.get(ConfigMap, ref("x"))).metadata.ownerReferences).toHaveLength(1);
    if (state === "down") await running.stop();
    await client.delete(App, app, { propagation: "Orphan" });
    if (state === "down") await collected(app).then(() => start({ parts }));
    await harness.gone(App, app);
    for (const { metadata } of [await client.get(ConfigMap, ref("x")), (await client.list(Piece, { namespace }))[0]])
      for (const field of ["ownerReferences", "finalizers", "labels", "annotations", "deletionTimestamp"])
        expect(metadata).not.toHaveProperty(field);
    expect(await witnessOf(app)).toBeUndefined();
  });

  test("a removed ownerReference is not put back", async (context) => {
    const { start, create, ref, change } = await scene(context);
    await start({ parts: [children("maps", ConfigMap, maps, { ownerReference: true })] });
    const app = await harness.ready(App, await create({ names: ["x"] }));
    await change(app, { value: "2" });
    expect((await client.get(ConfigMap, ref("x"))).metadata.ownerReferences).toHaveLength(1);
    await client.patch(ConfigMap, ref("x"), { metadata: { ownerReferences: null } });
    await change(app, { value: "3" });
    expect((await client.get(ConfigMap, ref("x"))).metadata.ownerReferences).toBeUndefined();
  });

  test.for(["Orphan", "Foreground"])("a witness deleted by hand in an outage still tells: %s", async (how, context) => {
    const { start, create, living } = await scene(context);
    const parts = [children("maps", ConfigMap, maps)];
    const running = await start({ parts });
    const app = await harness.ready(App, await create({ names: ["x"] }));
    await running.crash();
    await client.delete(ConfigMap, await witnessOf(app));
    await client.delete(App, app, { propagation: how });
    await collected(app);
    await start({ parts });
    await harness.gone(App, app);
    expect([await living(ConfigMap), await witnessOf(app)]).toEqual([how === "Orphan" ? ["x"] : [], undefined]);
  });

  test.for(["orphan", "delete"])("if the witness is forced away, a person says %s", async (answer, context) => {
    const { start, create, at, living } = await scene(context);
    const parts = [children("maps", ConfigMap, maps)];
    const running = await start({ parts });
    const app = await harness.ready(App, await create({ names: ["x"] }));
    await running.crash();
    await forceAway(ConfigMap, await witnessOf(app));
    await client.delete(App, app, { propagation: "Orphan" });
    await collected(app);
    await start({ parts });
    await at(app, "maps", /meant to keep ConfigMap/);
    await client.patch(App, app, { metadata: { annotations: { "lastrites.dev/cascade": answer } } });
    await harness.gone(App, app);
    expect(await living(ConfigMap)).toEqual(answer === "orphan" ? ["x"] : []);
  });

  test.for(["forced away", "disowned"])("a live owner's witness that is %s is restored", async (how, context) => {
    const { start, create, living, change } = await scene(context);
    const parts = [children("maps", ConfigMap, maps)];
    const running = await start({ parts });
    const app = await harness.ready(App, await create({ names: ["x"] }));
    await running.crash();
    if (how === "disowned")
      await client.patch(ConfigMap, await witnessOf(app), { metadata: { ownerReferences: null } });
    else await forceAway(ConfigMap, await witnessOf(app));
    await start({ parts });
    await change(app, { value: "2" });
    expect((await witnessOf(app)).metadata).toMatchObject({ finalizers: [expect.stringMatching(/^needs/)] });
    await client.delete(App, app);
    await harness.gone(App, app);
    expect(await living(ConfigMap)).toEqual([]);
  });

  test("an owner that is forced away leaves no witness to block its namespace", async (context) => {
    const { start, create } = await scene(context);
    const parts = [children("maps", ConfigMap, maps)];
    const running = await start({ parts });
    const app = await harness.ready(App, await create({ names: ["x"] }));
    const witness = await witnessOf(app);
    await running.crash();
    await forceAway(App, app);
    await start({ parts });
    await harness.gone(ConfigMap, witness);
  });

  test("a child that Crossplane finalizes is held unasked, and let go when the part is skipped", async (context) => {
    const { start, create, ref, at } = await scene(context);
    const crossplane = "finalizer.managedresource.crossplane.io";
    const Theirs = kindOf({ apiVersion: Piece.apiVersion, kind: Piece.kind });
    const slow = { name: "slow", cleanup: () => wait("not yet") };
    await start({ parts: [child("theirs", Theirs, () => ({ metadata: { name: "x" }, spec: {} })), slow] });
    const app = await harness.ready(App, await create());
    const { uid } = app.metadata;
    expect((await client.get(Theirs, ref("x"))).metadata.finalizers).toBeUndefined();
    await client.patch(Theirs, ref("x"), { metadata: { finalizers: [crossplane] } });
    await harness.until(Theirs, ref("x"), ({ metadata }) =>
      metadata.finalizers.includes(`parent.lastrites.dev/${uid}`),
    );
    await client.delete(App, app);
    await at(app, "slow");
    const skips = { [annotations.skip("theirs")]: uid, [annotations.skip("slow")]: uid };
    await client.patch(App, app, { metadata: { annotations: skips } });
    await harness.gone(App, app);
    const { finalizers, deletionTimestamp } = (await client.get(Theirs, ref("x"))).metadata;
    expect([finalizers, deletionTimestamp]).toEqual([[crossplane], undefined]);
  });

  test("children that go one by one do not cost a list each", async (context) => {
    const { start, create, at, ref, proxy } = await scene(context);
    const names = Array.from({ length: 30 }, (_, index) => `m${index}`);
    await start({ parts: [children("maps", ConfigMap, maps)] });
    const app = await harness.ready(App, await create({ names }));
    for (const name of names)
      await client.patch(ConfigMap, ref(name), { metadata: { finalizers: ["example.com/slow"] } });
    await client.delete(App, app);
    await at(app, "maps", /to go/);
    proxy.clearLog();
    const reads = (pattern) =>
      proxy.requests.filter(({ method, path }) => method === "GET" && pattern.test(path)).length;
    for (const name of names) {
      const looks = reads(/witness/);
      await client.patch(ConfigMap, ref(name), { metadata: { finalizers: null } });
      await until(() => reads(/witness/) > looks, "the owner to be woken");
    }
    await harness.gone(App, app);
    expect(reads(/configmaps$/)).toBeLessThan(names.length / 2);
  });

  describe("after an upgrade that removes a part", () => {
    const kept = children("maps", ConfigMap, maps);
    async function upgraded(context, controller) {
      const stage = await scene(context);
      const old = await stage.start({ parts: [kept, piece("piece")] });
      const app = await harness.ready(App, await stage.create({ names: ["x"] }));
      await old.stop();
      const running = await stage.start(controller);
      const pieces = async () => (await client.list(Piece, { namespace: stage.namespace })).map((one) => one.metadata);
      await stage.change(app, { value: "2" });
      expect(await pieces()).toHaveLength(1);
      return { ...stage, app, running, pieces };
    }

    test.for(["Background", "Orphan"])("a remaining part sees to its children: %s", async (propagation, context) => {
      const { app, pieces } = await upgraded(context, { parts: [together("all", [kept])] });
      await client.delete(App, app, { propagation });
      await harness.gone(App, app);
      expect((await pieces()).map(({ finalizers }) => finalizers)).toEqual(propagation === "Orphan" ? [undefined] : []);
    });

    test("its holds go when the owner leaves the scope", async (context) => {
      const { app, pieces } = await upgraded(context, { parts: [kept], filter: ({ spec }) => spec.value !== "out" });
      await client.patch(App, app, { spec: { value: "out" } });
      await harness.until(App, app, ({ metadata }) => !metadata.finalizers);
      expect((await pieces()).map(({ finalizers }) => finalizers)).toEqual([undefined]);
    });

    test("a part of the author's own is waited for while it says that it owns something", async (context) => {
      const { start, create, change, at } = await scene(context);
      const reconcile = async ({ spec }, ctx) => {
        await ctx.save(owning("dns", spec.value === "none" ? undefined : { what: "a DNS record" }));
        return done();
      };
      const old = await start({ parts: [kept, { name: "dns", reconcile, cleanup: () => done() }] });
      const [owner, former] = [await create(), await create({}, { name: "b" })];
      for (const app of [owner, former]) await harness.ready(App, app);
      await change(former, { value: "none" });
      await old.stop();
      await start({ parts: [kept] });
      for (const app of [owner, former]) await client.delete(App, app);
      await at(owner, "dns", /no longer has the part "dns", which may have left a DNS record/);
      await harness.gone(App, former);
    });

    test("with no such part left, the deletion waits and says why", async (context) => {
      const { app, pieces, at, start, running, living } = await upgraded(context, { reconcile: () => done() });
      await client.delete(App, app);
      await at(app, "maps", /no longer has the part "maps"/);
      await running.stop();
      await start({ parts: [children("any", [], () => [])] });
      await harness.gone(App, app);
      expect([await pieces(), await living(ConfigMap)]).toEqual([[], []]);
    });
  });

  test("it waits for a child that another finalizer holds, names it, and heeds a late orphaning", async (context) => {
    const { start, create, ref, at, living } = await scene(context);
    const first = child("first", ConfigMap, () => ({ metadata: { name: "first" } }));
    await start({ parts: [first, children("maps", ConfigMap, maps)] });
    const app = await harness.ready(App, await create({ names: ["x"] }));
    await client.patch(ConfigMap, ref("x"), { metadata: { finalizers: ["example.com/slow"] } });
    await client.delete(App, app);
    await at(app, "maps", /ConfigMap \S+\/x \(held by example.com\/slow\) to go/);
    await client.delete(App, app, { propagation: "Orphan" });
    await harness.gone(App, app);
    expect(await living(ConfigMap)).toEqual(["first"]);
  });

  test("an upgrade that renames the part meanwhile leaks nothing", async (context) => {
    const { start, create, living } = await scene(context);
    const old = await start({ parts: [children("old", ConfigMap, maps)] });
    const app = await harness.ready(App, await create({ names: ["x"] }));
    await old.stop();
    await client.delete(App, app);
    await start({ parts: [children("new", ConfigMap, maps)] });
    await harness.gone(App, app);
    expect(await living(ConfigMap)).toEqual([]);
  });

  test("a failed read is not taken for gone", async (context) => {
    const { start, create, at, proxy, living } = await scene(context);
    await start({ parts: [children("maps", ConfigMap, maps)] });
    const app = await harness.ready(App, await create({ names: ["x"] }));
    const fault = proxy.fail({ method: "GET", path: /configmaps$/, watch: false }, 404, { times: Infinity });
    await client.delete(App, app);
    await at(app, "maps", /serve/);
    fault.release();
    await harness.gone(App, app);
    expect(await living(ConfigMap)).toEqual([]);
  });

  test("a network rule outlives the backup of its sibling", async (context) => {
    const { run, create, namespace, living } = await scene(context);
    const backup = slowBackup();
    const selector = { matchLabels: { role: "rule" } };
    const both = ({ metadata: { uid } }) => [
      { apiVersion: Piece.apiVersion, kind: "Piece", metadata: { name: `database-${uid}` } },
      { apiVersion: "v1", kind: "ConfigMap", metadata: { name: `rule-${uid}`, labels: selector.matchLabels } },
    ];
    await run((operator) => {
      // Both are deleted together, so only the database's need keeps it.
      operator.control(App, { parts: [children("all", [Piece, ConfigMap], both, { order: () => 0 })] });
      operator.control(Piece, {
        needs: [need(ConfigMap, () => ({ siblings: true, selector }))],
        beforeDelete: [backup],
      });
    });
    const app = await harness.ready(App, await create());
    const held = ({ metadata }) => metadata.finalizers?.some((name) => name.startsWith("needs."));
    const theRule = await harness.until(ConfigMap, { namespace, name: `rule-${app.metadata.uid}` }, held);
    await client.delete(App, app);
    await harness.until(ConfigMap, theRule, isTerminating);
    await until(async () => (await living(Piece)).length === 0);
    expect(await client.get(ConfigMap, theRule)).toBeDefined();
    backup.finish();
    await harness.gone(App, app);
    expect(await client.get(ConfigMap, theRule)).toBeUndefined();
  });

  test("a child that needs its own parent goes first", async (context) => {
    const { run, create, namespace } = await scene(context);
    const parents = [];
    const cleanup = async () => (parents.push(await client.get(App, app)), done());
    await run((operator) => {
      operator.control(App, { parts: [piece("piece")] });
      operator.control(Piece, { needs: [need(App, () => "a")], reconcile: () => done(), cleanup });
    });
    const app = await harness.ready(App, await create());
    await harness.ready(Piece, (await client.list(Piece, { namespace }))[0]);
    await client.delete(App, app);
    await harness.gone(App, app);
    expect(parents.map(({ metadata }) => metadata.finalizers)).toEqual([[finalizer]]);
  });

  test("with its namespace, a lastrites child waits for the backup, and what is outside goes too", async (context) => {
    const { run, create, namespace, at } = await scene(context);
    const backup = slowBackup();
    let destroyed = false;
    const role = child("role", ClusterRole, () => ({ metadata: { name: namespace } }));
    await run((operator) => {
      operator.control(App, { beforeDelete: [backup], parts: [role, piece("piece")] });
      operator.control(Piece, { reconcile: () => done(), cleanup: () => ((destroyed = true), done()) });
    });
    const app = await harness.ready(App, await create());
    const mine = await harness.ready(Piece, (await client.list(Piece, { namespace }))[0]);
    await client.delete(Namespace, { name: namespace });
    await at(app, "backup");
    await harness.condition(Piece, mine, { type: "Deleting", message: /parent\.lastrites\.dev/ });
    expect(destroyed).toBe(false);
    backup.finish();
    await harness.gone(App, app);
    expect([destroyed, await client.get(ClusterRole, { name: namespace })]).toEqual([true, undefined]);
  });

  test.for(["Orphan", "Background"])("%s deletion in an outage, and then its namespace's", async (how, context) => {
    const { start, create, namespace } = await scene(context);
    const parts = [child("role", ClusterRole, () => ({ metadata: { name: namespace } })), piece("piece")];
    const running = await start({ parts });
    const app = await harness.ready(App, await create());
    await running.stop();
    await client.delete(App, app, { propagation: how });
    await collected(app);
    await client.delete(Namespace, { name: namespace });
    await harness.until(ConfigMap, await witnessOf(app), isTerminating);
    await start({ parts });
    await harness.gone(App, app);
    expect(Boolean(await client.get(ClusterRole, { name: namespace }))).toBe(how === "Orphan");
    expect(await witnessOf(app)).toBeUndefined();
  });
});

test("an orphaning that the collector is slow to carry out deletes nothing", async (context) => {
  const { start, create, ref, at, living, proxy } = await scene(context);
  await start({ waitFor: [], parts: [...database, children("maps", ConfigMap, maps, { ownerReference: true })] });
  const app = await harness.ready(App, await create({ names: ["x"] }));
  await harness.until(PersistentVolumeClaim, ref("data-db-0"));
  harness.cluster.pauseControllers();
  try {
    await client.delete(App, app, { propagation: "Orphan" });
    await at(app, "gate", /orphan/);
  } finally {
    harness.cluster.resumeControllers();
  }
  await harness.gone(App, app);
  expect([await living(StatefulSet), await living(PersistentVolumeClaim)]).toEqual([["db"], ["data-db-0"]]);
  expect((await client.get(ConfigMap, ref("x"))).metadata.ownerReferences).toBeUndefined();
  expect(proxy.writes.filter(({ method, path }) => method === "DELETE" && !path.includes("witness"))).toEqual([]);
});
