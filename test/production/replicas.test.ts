import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, describe, expect, test, vi } from "vitest";
import { ConfigMap, done, Lease, Operator, step } from "lastrites";
import { Sandbox, startHarness, until } from "lastrites/testing";
import { get, name, timing, Widget } from "./fixture.ts";

const harness = await startHarness({ kinds: [Widget], controllers: false });
const { client, cluster } = harness;
const sandbox = new Sandbox("replicas");
afterAll(() => Promise.all([sandbox.close(), harness.stop()]));

const lease = async (namespace) => (await client.get(Lease, { name, namespace }))?.spec;
const held = async (namespace) => {
  const widget = await client.create(Widget, { metadata: { name: "a", namespace }, spec: {} });
  return harness.until(Widget, widget, ({ metadata }) => metadata.finalizers?.length);
};

/** Three processes, whose leader is in the middle of a teardown. */
async function threeReplicas() {
  const namespace = await harness.namespace();
  const journal = join(sandbox.dir, namespace);
  writeFileSync(journal, "");
  const options = { cwd: process.cwd(), env: { ...process.env, KUBECONFIG: cluster.kubeconfig } };
  const start = (id) =>
    sandbox.start(process.execPath, ["--import", "tsx", "test/production/replica.ts", id, namespace, journal], options);
  const replicas = { a: start("a"), b: start("b"), c: start("c") };
  for (const one of Object.values(replicas)) await one.ready(() => one.output.includes('"started"'));
  const widget = await held(namespace);
  await client.delete(Widget, widget);
  const lines = () => readFileSync(journal, "utf8").trim().split("\n");
  const [id, , key] = (await until(() => lines()[1])).split(" ");
  const finish = (who) => writeFileSync(`${journal}.${who}`, "");
  const successor = async () => (await until(() => lines()[2])).split(" ")[0];
  const made = async () => (await client.list(ConfigMap, { namespace })).map(({ metadata }) => metadata.name);
  const stop = () => Promise.all(Object.values(replicas).map((one) => one.stop()));
  return { namespace, widget, leader: replicas[id!], id, key, lines, finish, successor, made, stop };
}

describe("three processes", () => {
  test("killing the leader repeats only the step that was running, with the same key", async () => {
    const { widget, leader, id, key, lines, finish, successor, stop } = await threeReplicas();
    leader.signal("SIGKILL");
    const next = await successor();
    finish(next);
    await harness.gone(Widget, widget);
    expect(lines()).toEqual([`${id} first`, `${id} slow ${key}`, `${next} slow ${key}`, `${next} last`]);
    await stop();
  });

  test("a leader paused past its lease writes nothing when it resumes, starts no step, and exits", async () => {
    const { widget, leader, id, key, lines, finish, successor, made, stop } = await threeReplicas();
    leader.signal("SIGSTOP");
    const next = await successor();
    finish(id);
    leader.signal("SIGCONT");
    expect(await leader.exited).toBe(1);
    expect(leader.output).toContain("lost the Lease");
    finish(next);
    await harness.gone(Widget, widget);
    expect(lines()).toEqual([`${id} first`, `${id} slow ${key}`, `${next} slow ${key}`, `${next} last`]);
    expect(await made()).toEqual([`by-${next}`]);
    await stop();
  });

  test("on SIGTERM the leader stores its running step, and no step is repeated", async () => {
    const { widget, leader, id, key, lines, finish, successor, stop } = await threeReplicas();
    leader.signal("SIGTERM");
    await until(() => leader.output.includes('"stopping"'));
    finish(id);
    expect(await leader.exited).toBe(0);
    const next = await successor();
    await harness.gone(Widget, widget);
    expect(next).not.toBe(id);
    expect(lines()).toEqual([`${id} first`, `${id} slow ${key}`, `${next} last`]);
    await stop();
  });
});

test("a leader whose machine slept learns it from the clock, before any timer fires", async () => {
  const namespace = await harness.namespace();
  const leaderElection = { namespace, leaseDuration: "1h", renewDeadline: "59m", retryPeriod: "30m" };
  const operator = new Operator({ name, namespaces: [namespace], leaderElection });
  let outcome;
  operator.control(Widget, {
    reconcile: async (_, ctx) => {
      const clock = vi.spyOn(Date, "now").mockReturnValue(Date.now() + 3_600_000);
      outcome = await ctx.client.create(ConfigMap, { metadata: { name: "late", namespace } }).catch(String);
      clock.mockRestore();
      return done();
    },
  });
  await harness.run(operator, { kubeconfig: cluster.kubeconfig, leaderElection });
  await client.create(Widget, { metadata: { name: "a", namespace }, spec: {} });
  expect(await until(() => outcome)).toContain("lost the Lease");
  expect(await client.list(ConfigMap, { namespace })).toEqual([]);
});

describe.concurrent("two replicas", () => {
  async function replica(namespace, identity, controller, times = {}) {
    const operator = new Operator({ name });
    operator.control(Widget, controller);
    const options = {
      namespaces: [namespace],
      leaderElection: { ...timing, ...times, identity, namespace },
      metrics: 0,
    };
    const proxy = await harness.proxy();
    return { operator, proxy, ...(await harness.run(operator, { ...options, proxy })) };
  }
  const forEver = { leaseDuration: "1h", renewDeadline: "59m" };

  test("a leader that cannot renew aborts a step that hangs before its successor starts", async () => {
    const namespace = await harness.namespace();
    const calls: string[] = [];
    const hang = (_, { signal }) => {
      calls.push("a started");
      signal.addEventListener("abort", () => calls.push("a aborted"));
      return new Promise<never>(() => undefined);
    };
    const plan = (id, run) => ({
      beforeDelete: [step("backup", run)],
      cleanup: () => (calls.push(`${id} cleaned`), done()),
    });
    const a = await replica(namespace, "a", plan("a", hang));
    await replica(
      namespace,
      "b",
      plan("b", () => (calls.push("b started"), done())),
    );
    const widget = await held(namespace);
    await client.delete(Widget, widget);
    await until(() => calls.length > 0);
    a.proxy.holdRequest("/leases/", { times: Infinity });
    await harness.gone(Widget, widget);
    expect(calls).toEqual(["a started", "a aborted", "b started", "b cleaned"]);
    expect(a.operator.leading).toBe(false);
  });

  test("a write that an old leader had sent is refused when it arrives late", async () => {
    const namespace = await harness.namespace();
    const plan = (id) => ({ beforeDelete: [step("one", () => done(id))], cleanup: () => new Promise(() => undefined) });
    const a = await replica(namespace, "a", plan("a"));
    await replica(namespace, "b", plan("b"));
    const widget = await held(namespace);
    const late = a.proxy.holdRequest({ method: "PATCH", path: /widgets\/a$/ });
    await client.delete(Widget, widget);
    const { path, body } = await late.hit;
    a.proxy.cut();
    await harness.until(Widget, widget, ({ metadata }) => JSON.stringify(metadata).includes('\\"b\\"'));
    // The proxy drops a request whose caller has gone, so the test delivers it.
    expect(path).toContain(namespace);
    await expect(client.patch(Widget, widget, JSON.parse(body))).rejects.toMatchObject({ reason: "Conflict" });
  });

  test("a clean stop hands over without waiting for the lease, or for the standby's next bid", async () => {
    const namespace = await harness.namespace();
    const a = await replica(namespace, "a", { cleanup: () => done() }, forEver);
    const b = await replica(namespace, "b", { cleanup: () => done() }, { ...forEver, retryPeriod: "30m" });
    const status = async () =>
      /leader_election_master_status\S+ (\d)/.exec((await get(`${b.operator.urls.metrics}/metrics`)).text)![1];
    await held(namespace);
    expect(b.proxy.writes).toEqual([]);
    expect(await status()).toBe("0");
    await a.stop();
    await until(() => b.operator.leading);
    expect(await status()).toBe("1");
    expect(await lease(namespace)).toMatchObject({ holderIdentity: "b", leaseTransitions: 1 });
  });

  test("the Lease is not handed over while an aborted step runs on", async () => {
    const namespace = await harness.namespace();
    let started = false;
    const a = await replica(namespace, "a", { cleanup: () => new Promise(() => (started = true)) }, forEver);
    await client.delete(Widget, await held(namespace));
    await until(() => started);
    await a.operator.stop({ grace: "10ms" });
    expect((await lease(namespace))?.holderIdentity).toBe("a");
  });

  test("a new leader whose watch was behind builds on what the last one wrote", async () => {
    const namespace = await harness.namespace();
    const seen: unknown[] = [];
    const plan = (id) => ({
      reconcile: ({ status }, ctx) => {
        if (id === "b") seen.push(status?.id);
        ctx.setStatus({ id: status?.id ?? id });
        return done();
      },
    });
    const widget = await client.create(Widget, { metadata: { name: "a", namespace }, spec: {} });
    await client.create(Lease, {
      metadata: { name, namespace },
      spec: { holderIdentity: "a", leaseDurationSeconds: 3600 },
    });
    const b = await replica(namespace, "b", plan("b"), forEver);
    b.proxy.intercept({ match: "/widgets", event: () => "drop" });
    const a = await replica(namespace, "a", plan("a"), forEver);
    await harness.ready(Widget, widget);
    await a.stop();
    await until(() => seen.length > 0);
    expect(seen[0]).toBe("a");
  });

  test("deleting the Lease does not make two leaders", async () => {
    const namespace = await harness.namespace();
    const a = await replica(namespace, "a", { cleanup: () => done() }, forEver);
    const b = await replica(namespace, "b", { cleanup: () => done() }, forEver);
    const blocked = a.proxy.holdRequest("/leases/");
    await blocked.hit;
    await client.delete(Lease, { name, namespace });
    await until(() => b.proxy.requests.filter(({ status }) => status === 404).length >= 2);
    blocked.release();
    expect((await until(() => lease(namespace))).holderIdentity).toBe("a");
    expect([a.operator.leading, b.operator.leading]).toEqual([true, false]);
  });

  test("times under which two could lead are refused", async () => {
    const starting = replica(await harness.namespace(), "a", { cleanup: () => done() }, { renewDeadline: "6s" });
    await expect(starting).rejects.toThrow("renewDeadline < leaseDuration");
  });
});
