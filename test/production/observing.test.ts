import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { trace } from "@opentelemetry/api";
import { Counter, register } from "prom-client";
import { afterEach, expect, test, vi } from "vitest";
import { annotations, CustomResourceDefinition, defineKind, done, Lease, Operator, step, wait, z } from "lastrites";
import { until } from "lastrites/testing";
import { useHarness } from "../harness.ts";
import { get, name, Widget } from "./fixture.ts";
import { findPromtool } from "./promtool.ts";

const Doomed = defineKind({ group: name, version: "v1", kind: "Doomed", spec: z.object({}) });
const harness = await useHarness({ kinds: [Widget, Doomed], controllers: false });
const { client, cluster } = harness;
const promtool = findPromtool();
afterEach(() => vi.unstubAllEnvs());

async function start(controller, options = {}, kind = Widget) {
  const operator = new Operator({ name });
  operator.control(kind, controller);
  // `undefined` brings back the defaults that the harness turns off.
  const running = await harness.run(operator, { probes: undefined, metrics: undefined, ...options });
  const { probes, metrics } = operator.urls;
  return { ...running, operator, probe: (path) => get(probes + path), scrape: () => get(`${metrics}/metrics`) };
}
async function create(namespace, kind = Widget) {
  const object = await client.create(kind, { metadata: { name: "private-name", namespace }, spec: {} });
  return harness.until(kind, object, ({ metadata }) => metadata.finalizers?.length);
}
const cleanup = () => done();

test("the alert rules pass their promtool tests", () => {
  expect(String(execFileSync(promtool, ["test", "rules", "test/production/alerts.promtool.yaml"]))).toContain(
    "SUCCESS",
  );
});

test("metrics follow a deletion that fails, is overdue and is skipped, and name no object", async () => {
  const namespace = await harness.namespace();
  const backup = () => Promise.reject(new Error("the disk is full"));
  const { scrape } = await start(
    { beforeDelete: [step("backup", backup, { deadline: "1ms" })], cleanup },
    { namespaces: [namespace] },
  );
  const value = async (series) => {
    const line = (await scrape()).text.split("\n").find((one) => one.startsWith(series));
    return Number(line?.split(" ").at(-1));
  };
  const widget = await create(namespace);
  await until(async () => (await value("lastrites_objects_held")) === 1);
  expect(await value("lastrites_deletions_in_progress")).toBe(0);

  await client.delete(Widget, widget);
  await until(async () => (await value("lastrites_deletions_overdue")) === 1);
  expect(await value("lastrites_deletions_in_progress")).toBe(1);
  expect(await value("lastrites_deletion_oldest_age_seconds")).toBeGreaterThan(0);
  await until(() => value('lastrites_step_errors_total{controller="widget",phase="delete",step="backup"}'));
  await until(() => value('controller_runtime_reconcile_total{controller="widget",result="error"}'));
  expect(await value('rest_client_requests_total{code="200",method="PATCH"')).toBeGreaterThan(0);

  const skip = JSON.stringify({ uid: widget.metadata.uid, by: "test", reason: "no disk" });
  await client.patch(Widget, widget, { metadata: { annotations: { [annotations.skip("backup")]: skip } } });
  await harness.gone(Widget, widget);
  await until(async () => (await value("lastrites_deletions_in_progress")) === 0);
  expect(await value('lastrites_steps_skipped_total{controller="widget",step="backup"}')).toBe(1);
  expect(await value('lastrites_step_duration_seconds_count{controller="widget",phase="delete",step="main"}')).toBe(1);

  new Counter({ name: "own_things_total", help: "The operator's own." }).inc(3);
  expect(await value("own_things_total")).toBe(3);
  const { text } = await scrape();
  register.clear();
  expect(text).not.toMatch(new RegExp(`private-name|${namespace}`));
  execFileSync(promtool, ["check", "metrics"], { input: text });
  for (const used of readFileSync("charts/lastrites/alerts/rules.yaml", "utf8").match(/\b(lastrites|leader)_\w+/g)!)
    expect(text).toContain(`\n${used}{`);
});

test("each controller has its own series, which go when it stops", async () => {
  const { operator, scrape } = await start({ cleanup }, { namespaces: [await harness.namespace()] });
  const handle = operator.control(Widget, { name: "late", beforeDelete: [step("hook", cleanup)] });
  const { text } = await scrape();
  expect(text.match(/^workqueue_depth\{/gm)).toHaveLength(2);
  execFileSync(promtool, ["check", "metrics"], { input: text });
  await handle.stop();
  expect((await scrape()).text).not.toContain('"late"');
});

test("readiness follows the watches, and liveness fails only after two minutes of seeing nothing", async () => {
  const proxy = await harness.proxy();
  const { probe } = await start({ cleanup }, { kubeconfig: proxy.kubeconfig, namespaces: [await harness.namespace()] });
  expect(await probe("/readyz")).toEqual({ code: 200, text: "ok\n" });
  proxy.cut();
  await until(async () => (await probe("/readyz")).code === 503);
  expect((await probe("/readyz")).text).toContain("cannot watch Widget");
  expect((await probe("/healthz")).code).toBe(200);
  const later = vi.spyOn(performance, "now").mockReturnValue(performance.now() + 121_000);
  const { code } = await probe("/healthz").finally(() => later.mockRestore());
  expect(code).toBe(503);
  proxy.restore();
  await until(async () => (await probe("/readyz")).code === 200);
  expect((await probe("/healthz")).code).toBe(200);
  expect((await probe("/constructor")).code).toBe(404);
});

test("started under a CRD that is being deleted, it says so, is not ready, and finishes the clean-up", async () => {
  const first = await start({ cleanup }, {}, Doomed);
  const object = await create(await harness.namespace(), Doomed);
  await first.stop();
  const crd = { name: Doomed.crd.metadata.name! };
  await client.delete(CustomResourceDefinition, crd);
  await harness.until(Doomed, object, ({ metadata }) => metadata.deletionTimestamp);

  let cleaned = false;
  const { probe, log } = await start({ cleanup: () => (cleaned ? done() : wait("busy", { after: 50 })) }, {}, Doomed);
  expect(await probe("/readyz")).toEqual({ code: 503, text: expect.stringContaining(`${crd.name} is being deleted`) });
  await until(() => log.some(({ level, msg }) => level === "warn" && msg.includes("is being deleted")));
  cleaned = true;
  await harness.gone(CustomResourceDefinition, crd);
  expect((await probe("/readyz")).code).toBe(503);
});

test("an operator is warned if it serves the namespace that its account is in, and only then", async () => {
  const declared = new Operator({ name });
  declared.control(Widget, { cleanup, namespaceSelector: {} });
  const kubeconfig = await harness.kubeconfigFor(declared);
  const home = JSON.parse(readFileSync(kubeconfig, "utf8")).contexts[0].context.namespace;
  const warnings = async (controller, options = {}) => {
    const running = await start(controller, { kubeconfig, ...options });
    await running.stop();
    return running.log.filter(({ level }) => level === "warn");
  };
  expect(await warnings({ cleanup })).toMatchObject([
    { namespace: home, finalizers: [`${name}/widget`], msg: expect.stringContaining("would stay Terminating") },
  ]);
  expect(await warnings({ cleanup }, { namespaces: [await harness.namespace()] })).toEqual([]);
  expect(await warnings({ cleanup, namespaceSelector: { matchLabels: { served: "yes" } } })).toEqual([]);
});

test("outside a cluster, operators take free loopback ports and no Lease; in one, they take the Lease", async () => {
  const namespaces = [await harness.namespace()];
  vi.stubEnv("KUBERNETES_SERVICE_HOST", undefined);
  const outside = await Promise.all([1, 2].map(() => start({ cleanup }, { namespaces, leaderElection: undefined })));
  const urls = outside.flatMap(({ operator }) => Object.values(operator.urls));
  expect(new Set(urls.filter((url) => url.startsWith("http://127.0.0.1:"))).size).toBe(4);
  expect(await client.get(Lease, { name, namespace: "default" })).toBeUndefined();
  const taken = start({ cleanup }, { namespaces, metrics: Number(new URL(urls[0]!).port) });
  await expect(taken).rejects.toThrow(/cannot serve metrics.*EADDRINUSE/);

  vi.stubEnv("KUBERNETES_SERVICE_HOST", "127.0.0.1");
  const loopback = { host: "127.0.0.1" };
  const options = {
    namespaces,
    kubeconfig: cluster.kubeconfig,
    leaderElection: undefined,
    probes: loopback,
    metrics: loopback,
  };
  const [leader, standby] = [await start({ cleanup }, options), await start({ cleanup }, options)];
  expect([leader.operator.leading, standby.operator.leading]).toEqual([true, false]);
  expect((await standby.probe("/readyz")).code).toBe(200);
  expect(standby.log.map(({ msg }) => msg)).toContainEqual(expect.stringContaining("port 8081 is taken"));
  const lease = await client.get(Lease, { name, namespace: "default" });
  expect(lease?.metadata.labels).toEqual({ "lastrites.dev/operator": name });
});

test("with a tracer registered, a step's span is inside its reconcile's, and a failure's text stays out", async () => {
  const { NodeTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } =
    await import("@opentelemetry/sdk-trace-node");
  const exporter = new InMemorySpanExporter();
  new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register();
  harness.defer(() => trace.disable());
  const namespace = await harness.namespace();
  await start({ cleanup: () => Promise.reject(new Error("hunter2")) }, { namespaces: [namespace] });
  await client.delete(Widget, await create(namespace));

  const spans = () => exporter.getFinishedSpans();
  const inner = await until(() => spans().find((span) => span.name === "step main"));
  const outer = await until(() =>
    spans().find((span) => span.spanContext().spanId === inner.parentSpanContext?.spanId),
  );
  expect(outer.name).toBe("reconcile widget");
  expect(outer.attributes).toMatchObject({ "k8s.namespace.name": namespace, "lastrites.result": "error" });
  expect(inner.attributes).toMatchObject({ "lastrites.phase": "delete", "lastrites.result": "error" });
  expect(JSON.stringify(spans().map(({ status, events, attributes }) => [status, events, attributes]))).not.toContain(
    "hunter2",
  );
});

test("a change to an object that the selector leaves out costs no visit", async () => {
  const namespace = await harness.namespace();
  const labels = { chosen: "true" };
  const { scrape } = await start({ selector: { matchLabels: labels }, cleanup }, { namespaces: [namespace] });
  await client.create(Widget, { metadata: { name: "other", namespace }, spec: {} });
  const chosen = await client.create(Widget, { metadata: { name: "chosen", namespace, labels }, spec: {} });
  await harness.ready(Widget, chosen);
  expect((await scrape()).text).toMatch(/^workqueue_adds_total\{.*\} 1$/m);
});
