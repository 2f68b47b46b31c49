import { expect, test } from "vitest";
import { ConfigMap, CustomResourceDefinition, defineKind, done, Operator, watches, z } from "lastrites";
import { until } from "lastrites/testing";
import { useWidgets, Widget } from "../lifecycle/fixture.ts";

const { harness, client, scene } = await useWidgets({ controllers: false });
const { cluster } = harness;
const simple = { cleanup: () => done() };

async function deletes(widget) {
  await client.delete(Widget, widget);
  await harness.gone(Widget, widget);
}

test("a watch that has gone silent is replaced within the client's own deadline", async () => {
  const { start, create, proxy, note, calls } = await scene();
  await start({ cleanup: note("cleanup") }, { watchTimeout: "2s" });
  const widget = await harness.ready(Widget, await create());
  const [{ request: deaf }] = await until(() => proxy.watches().length > 0 && proxy.watches());
  proxy.holdEvents((request) => request === deaf);
  await deletes(widget);
  expect(calls).toEqual(["cleanup"]);
});

test("after ten cuts one watch is open, and the requests meanwhile were few", async () => {
  const { start, create, proxy } = await scene();
  await start(simple);
  const widget = await harness.ready(Widget, await create());
  proxy.clearLog();
  for (let cuts = 0; cuts < 10; cuts++) {
    proxy.cut();
    await until(() => proxy.watches().length === 0);
    proxy.restore();
    await until(() => proxy.watches().length === 1);
  }
  expect(proxy.requests.length).toBeLessThanOrEqual(20);
  await deletes(widget);
  expect(proxy.watches()).toHaveLength(1);
});

test.each([410, 429, 500])("a watch survives a %i", async (code) => {
  const { start, create, proxy } = await scene();
  await start(simple);
  const widget = await harness.ready(Widget, await create());
  const refusals = proxy.fail({ method: "GET" }, code, { times: 3, retryAfter: 0 });
  await until(() => proxy.expireWatches());
  await deletes(widget);
  expect(refusals.hits).toBe(3);
});

test("a relist leaves no ghost, and tells dependants of what went or was replaced", async () => {
  const { start, create, proxy, namespace } = await scene();
  const map = (name) => client.create(ConfigMap, { metadata: { name, namespace } });
  const [gone, replaced] = [await map("gone"), await map("replaced")];
  const uses = [watches(ConfigMap, () => ({ namespace, name: "a" }))];
  const reconcile = (_, ctx) => (
    ctx.setStatus({
      note: ctx
        .cached(ConfigMap)
        .list()
        .map(({ metadata }) => metadata.uid)
        .join(),
    }),
    done()
  );
  const { operator } = await start({ uses, reconcile });
  const deletions = [];
  operator.watch(ConfigMap, {}, ({ metadata }, deleted) => deleted && deletions.push(metadata.uid));
  const widget = await harness.ready(Widget, await create());
  await until(() => proxy.watches().length === 2);
  proxy.dropEvents({ path: "/configmaps" });
  for (const object of [gone, replaced]) await client.delete(ConfigMap, object);
  const successor = await map("replaced");
  await until(() => proxy.events.some(({ event }) => event.object.metadata?.uid === successor.metadata.uid));
  proxy.expireWatches();
  await harness.until(Widget, widget, ({ status }) => status.note === successor.metadata.uid);
  await until(() => deletions.length === 2);
  expect(deletions.toSorted()).toEqual([gone.metadata.uid, replaced.metadata.uid].toSorted());
});

test("a controller reads its own writes at once, and only others' changes to what it owns wake it", async () => {
  const { start, create, proxy, namespace, calls } = await scene();
  const reconcile = async ({ apiVersion, kind, metadata: { name, uid } }, ctx) => {
    const ownerReferences = [{ apiVersion, kind, name, uid }];
    await ctx.client.apply(ConfigMap, {
      metadata: { name, namespace, ownerReferences },
      data: { visit: String(calls.length) },
    });
    calls.push(`${name}${ctx.cached(ConfigMap).get({ name, namespace }).data.visit}`);
    return done();
  };
  const lag = proxy.holdEvents({ path: "/configmaps" });
  await start({ owns: [ConfigMap], reconcile });
  await harness.ready(Widget, await create("a"));
  lag.release();
  await harness.ready(Widget, await create("b"));
  await client.patch(ConfigMap, { name: "a", namespace }, { metadata: { labels: { touched: "yes" } } });
  await until(() => calls.length > 2);
  await harness.ready(Widget, await create("c"));
  expect(calls).toEqual(["a0", "b1", "a2", "c3"]);
});

test("watches are shared, scoped and indexed, and end with their last user", async () => {
  const { start, create, proxy, namespace } = await scene();
  const { operator, handle } = await start(simple);
  const second = operator.control(Widget, { name: "second", conditions: false, ...simple });
  const selected = operator.watch(Widget, { selector: { matchLabels: { in: "yes" } } }, () => undefined);
  const widget = await create("a", { labels: { in: "yes" } }, { size: 5 });
  await create("b", {}, { size: 5 });
  await client.create(Widget, {
    metadata: { name: "far", namespace: await harness.namespace(), labels: { in: "yes" } },
    spec: { size: 5 },
  });
  await until(() => handle.summary().held === 2 && second.summary().held === 2 && proxy.watches().length === 2);
  const bySize = ({ spec }) => [String(spec.size)];
  expect(selected.find(bySize, "5").map(({ metadata }) => metadata)).toMatchObject([{ name: "a", namespace }]);
  expect(selected.get(widget).metadata).not.toHaveProperty("managedFields");
  await client.patch(Widget, widget, { metadata: { labels: null } });
  await until(() => selected.find(bySize, "5").length === 0);
  selected.stop();
  await handle.stop();
  await until(() => proxy.watches().length === 1);
  await second.stop();
  await until(() => proxy.watches().length === 0);
});

test("a namespace that cannot be listed stalls no object of another", async () => {
  const { start, create, proxy, namespace } = await scene();
  proxy.fail({ path: "/namespaces/closed/" }, 403, { times: Infinity });
  const reconcile = (_, ctx) => done(ctx.cached(ConfigMap).list().length);
  const { handle } = await start({ owns: [ConfigMap], reconcile }, { namespaces: ["closed", namespace] });
  await harness.ready(Widget, await create());
  expect(handle.problem).toContain("403");
});

test("a missing CRD is named, stops no other controller, and is picked up when it comes", async () => {
  const { create, namespace } = await scene();
  const Late = defineKind({ group: "test.lastrites.dev", version: "v1", kind: "Late", spec: z.object({}) });
  const operator = new Operator({ name: "test.lastrites.dev" });
  operator.control(Widget, simple);
  const late = operator.control(Late, simple);
  const { log } = await harness.run(operator, { namespaces: [namespace] });
  expect(late.problem).toMatch(/cannot watch Late: .*is its CRD installed/);
  expect(log).toContainEqual(expect.objectContaining({ level: "warn", msg: expect.stringContaining(late.problem) }));
  await harness.ready(Widget, await create());
  await client.create(CustomResourceDefinition, Late.crd);
  await harness.ready(Late, await until(() => client.create(Late, { metadata: { name: "a", namespace }, spec: {} })));
});

test("missing permissions are named, nothing is built or destroyed, and work begins when they are granted", async () => {
  const { start, create, namespace, note, calls } = await scene();
  const grant = async (name, ...rule) => {
    await cluster.kubectl(["create", "role", name, "-n", namespace, ...rule]);
    await cluster.kubectl([
      "create",
      "rolebinding",
      name,
      "-n",
      namespace,
      `--role=${name}`,
      `--serviceaccount=${namespace}:operator`,
    ]);
  };
  const kubeconfig = await cluster.kubeconfigFor({ namespace, name: "operator" });
  const { handle, log } = await start({ reconcile: note("build"), ...simple }, { kubeconfig });
  const widget = await create();
  expect(handle.problem).toMatch(/cannot list resource "widgets"/);
  await grant("read", "--verb=get,list,watch", "--resource=widgets");
  await until(() => log.some(({ msg }) => msg.includes('cannot patch resource "widgets"')));
  expect(calls).toEqual([]);
  await grant("write", "--verb=patch,update", "--resource=widgets,widgets/status");
  await harness.ready(Widget, widget);
});

test("an operator outlives its API server, at the start and later", async () => {
  const { start, create } = await scene();
  const widget = await create();
  await cluster.stopApiServer();
  const { handle } = await start(simple, { kubeconfig: cluster.kubeconfig });
  expect(handle.problem).toContain(`no answer from ${cluster.url}`);
  await cluster.startApiServer();
  await harness.ready(Widget, widget);
  await cluster.stopApiServer();
  await cluster.startApiServer();
  await deletes(widget);
});
