// What steps do. The tests share one controller, and each has a hook of its own.
import { once } from "node:events";
import { createServer } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { json } from "node:stream/consumers";
import { afterAll, describe, expect, test } from "vitest";
import { ConfigMap, Job, KubeEvent, Namespace, Secret } from "lastrites";
import { startKubelet, until } from "lastrites/testing";
import { Archive, installChart, jobOf, Store } from "./fixture.ts";

const group = "hooks.example.com";
const { harness, client, scene, start, madeFor, nth, receiptOf } = await installChart(
  {
    targets: [{ apiGroup: group, resources: ["stores"] }],
    needs: [{ apiGroup: "", resources: ["secrets", "configmaps"] }],
    jobs: { namespaces: ["*"], copy: ["secrets"] },
    creates: [{ apiGroup: group, resources: ["archives"], namespaces: ["*"] }],
  },
  { kinds: [Store, Archive] },
);
const { log } = await start();

/** A Pod with the variable GATE waits until the test says how it ends. Any other really runs. */
const outcomes = new Map();
const kubelet = startKubelet(harness.cluster, {
  execute: true,
  run: async ({ metadata, spec }) => {
    if (!spec.containers[0].env?.some(({ name }) => name === "GATE")) return undefined;
    const job = metadata.labels["job-name"];
    return until(() => outcomes.get(job), `the test to end ${job}`, { timeout: "10m" });
  },
});
const gated = { env: [{ name: "GATE", value: "1" }] };
const end = (job, outcome = "Succeeded") => outcomes.set(job.metadata.name, outcome);
const servers = [];
afterAll(async () => {
  for (const server of servers) server.close().closeAllConnections();
  await kubelet.stop();
  await harness.stop();
});

const conn = { id: "conn", apiVersion: "v1", kind: "Secret", name: "${object.spec.secret}" };
const password = { name: "PASSWORD", valueFrom: { secretKeyRef: { name: "${needs.conn.copyName}", key: "password" } } };
const checksPassword = { command: ["sh", "-c", 'test "${PASSWORD}" = hunter2hunter2'], env: [password] };
const secretIn = (namespace, metadata = {}) =>
  client.create(Secret, {
    metadata: { namespace, name: "conn", ...metadata },
    stringData: { password: "hunter2hunter2" },
  });
const ownedBy = ({ apiVersion, kind, metadata: { name, uid } }) => ({
  ownerReferences: [{ apiVersion, kind, name, uid, controller: true, blockOwnerDeletion: true }],
});
const held = (kind, object) => harness.until(kind, object, ({ metadata }) => metadata.finalizers);
const terminating = (kind, object) => harness.until(kind, object, ({ metadata }) => metadata.deletionTimestamp);

describe.concurrent("a job step", () => {
  test("runs in another namespace, with a copy of its need, while the target's is being deleted", async () => {
    const { namespace, apply, object } = await scene();
    const secret = await secretIn(namespace);
    await apply({ needs: [conn], steps: [{ name: "dump", job: jobOf(checksPassword, { copy: ["conn"] }) }] });
    const store = await object("a", { spec: { secret: "conn" } });
    await held(Secret, secret);
    await client.delete(Namespace, { name: namespace });
    await harness.gone(Store, store);
    const [job] = await madeFor(Job, store);
    expect(job).toMatchObject({ spec: { ttlSecondsAfterFinished: 604_800 }, status: { succeeded: 1 } });
    expect(job.metadata.ownerReferences).toBeUndefined();
    expect(await madeFor(Secret, store)).toEqual([]);
    expect((await receiptOf(store)).steps[0].output.created).toMatchObject({
      namespace: "backups",
      name: job.metadata.name,
    });
    await harness.gone(Namespace, { name: namespace });
  });

  test("says why it cannot run in a namespace that is being deleted, and is not skipped", async () => {
    const { namespace, apply, object, waits, ask } = await scene();
    await apply({ steps: [{ name: "dump", job: jobOf({}, { namespace: undefined }) }] });
    const store = await object();
    await client.delete(Namespace, { name: namespace });
    await waits(store, /no Job can be created in .*, which is being deleted; give the step another namespace/);
    await ask(store, "skip", "dump", { by: "on-call", reason: "it is empty" });
    await harness.gone(Store, store);
    expect(await receiptOf(store)).toMatchObject({
      outcome: "StepsSkipped",
      steps: [{ outcome: "Skipped", by: "on-call", reason: "it is empty" }],
    });
  });

  test("reads the Secret that its target owns, under foreground deletion", async () => {
    const { namespace, apply, object, ask } = await scene();
    const steps = [
      { name: "later", approval: {} },
      { name: "dump", job: jobOf(checksPassword, { copy: ["conn"] }) },
    ];
    await apply({ needs: [conn], steps });
    const store = await object("a", { spec: { secret: "conn" } });
    const secret = await held(Secret, await secretIn(namespace, ownedBy(store)));
    await client.delete(Store, store, { propagation: "Foreground" });
    await terminating(Secret, secret);
    await ask(store, "approve", "later", { by: "on-call" });
    await harness.gone(Store, store);
    await harness.gone(Secret, secret);
    expect((await receiptOf(store)).steps).toMatchObject([{ outcome: "Approved", by: "on-call" }, { outcome: "Done" }]);
  });

  test.each(["Background", "Foreground"])(
    "is outlived by a sibling with a generated name (%s)",
    async (propagation) => {
      const { namespace, apply, object } = await scene();
      const needs = [{ id: "rules", apiVersion: "v1", kind: "ConfigMap", siblings: true }];
      const output = { rules: "${needs.rules.items.map(rule, rule.metadata.name)}" };
      await apply({ needs, steps: [{ name: "dump", job: jobOf(gated), output }] });
      const parent = await client.create(Secret, { metadata: { namespace, name: "parent" } });
      const store = await object("a", { metadata: ownedBy(parent) });
      const rule = await client.create(ConfigMap, {
        metadata: { namespace, generateName: "rule-", ...ownedBy(parent) },
      });
      await held(ConfigMap, rule);
      await client.delete(Secret, parent, { propagation });
      const job = await nth(Job, store);
      await terminating(ConfigMap, rule);
      end(job);
      await Promise.all([harness.gone(Store, store), harness.gone(ConfigMap, rule), harness.gone(Secret, parent)]);
      expect((await receiptOf(store)).steps[0].output.rules).toEqual([rule.metadata.name]);
    },
  );

  test("that fails holds the deletion, says why, and is tried again after its backoff", async () => {
    const { apply, object, waits } = await scene();
    const options = jobOf(gated, { backoff: "2s" });
    await apply({ steps: [{ name: "dump", job: options }] });
    const store = await object();
    await client.delete(Store, store);
    end(await nth(Job, store), { exitCode: 3, message: "the password hunter2 is wrong" });
    const second = await nth(Job, store, 1);
    const first = await nth(Job, store);
    const failedAt = first.status.conditions.find(({ type }) => type === "Failed").lastTransitionTime;
    expect(Date.parse(second.metadata.creationTimestamp) - Date.parse(failedAt)).toBeGreaterThanOrEqual(2000);
    await waits(store, /attempt 2; Job backups\/.*-1 failed: BackoffLimitExceeded: main exited with 3 \(Error\)\)$/);
    end(second);
    await harness.gone(Store, store);
    expect((await receiptOf(store)).steps[0].output.attempts).toBe(2);
  });

  test("that is deleted is no success, and a person's retry ends the backoff", async () => {
    const { apply, object, waits } = await scene();
    await apply({ steps: [{ name: "dump", job: jobOf(gated, { backoff: "1h" }) }] });
    const store = await object();
    await client.delete(Store, store);
    await waits(store, /has not finished/);
    const first = await nth(Job, store);
    await client.delete(Job, first);
    end(first);
    await waits(store, /deleted before its outcome was seen; attempt 2 starts at/);
    await client.patch(Store, store, { metadata: { annotations: { "lastrites.dev/retry": store.metadata.uid } } });
    end(await nth(Job, store));
    await harness.gone(Store, store);
  });

  test("that is skipped leaves no copy behind", async () => {
    const { namespace, apply, object, ask } = await scene();
    await secretIn(namespace);
    await apply({ needs: [conn], steps: [{ name: "dump", job: jobOf(gated, { copy: ["conn"] }) }] });
    const store = await object("a", { spec: { secret: "conn" } });
    await client.delete(Store, store);
    const job = await nth(Job, store);
    await harness.until(
      Secret,
      await nth(Secret, store),
      ({ metadata }) => metadata.ownerReferences[0].uid === job.metadata.uid,
    );
    await ask(store, "skip", "dump");
    await harness.gone(Store, store);
    expect(await madeFor(Secret, store)).toEqual([]);
    end(job);
  });

  test("runs once although its Job is to expire at once", async () => {
    const { apply, object } = await scene();
    const job = jobOf({ command: ["true"] });
    await apply({ steps: [{ name: "dump", job: { ...job, spec: { ...job.spec, ttlSecondsAfterFinished: 0 } } }] });
    const store = await object();
    await client.delete(Store, store);
    await harness.gone(Store, store);
    const { created, attempts } = (await receiptOf(store)).steps[0].output;
    expect(attempts).toBe(1);
    await harness.gone(Job, created);
  });

  test("gets the target's text unchanged, as data", async () => {
    const { namespace, apply, object } = await scene();
    await secretIn(namespace);
    const env = [password, { name: "NOTE", value: "${object.spec.note}" }];
    const command = ["sh", "-c", `test "$NOTE" = "$(printf '%s(PASSWORD) %s{object.kind} "; %s%s' '$' '$' '$' '$')"`];
    await apply({ needs: [conn], steps: [{ name: "dump", job: jobOf({ command, env }, { copy: ["conn"] }) }] });
    const store = await object("a", { spec: { secret: "conn", note: '$(PASSWORD) ${object.kind} "; $$' } });
    await client.delete(Store, store);
    await harness.gone(Store, store);
  });

  test("waits for its need, unless its `when` is false", async () => {
    const { apply, object, waits } = await scene();
    const when = "has(object.status.address)";
    await apply({ needs: [conn], steps: [{ name: "dump", when, job: jobOf(checksPassword, { copy: ["conn"] }) }] });
    const [unborn, store] = await Promise.all([object("unborn"), object("a", { spec: { secret: "conn" } })]);
    await client.patchStatus(Store, store, { address: "db" });
    await Promise.all([client.delete(Store, unborn), client.delete(Store, store)]);
    await harness.gone(Store, unborn);
    expect((await receiptOf(unborn)).steps).toMatchObject([{ outcome: "NotApplicable" }]);
    await waits(store, /the need "conn" is missing: there is no Secret conn/);
    await client.patchStatus(Store, store, { address: null });
    await secretIn(store.metadata.namespace);
    await harness.gone(Store, store);
    expect((await receiptOf(store)).steps).toMatchObject([{ outcome: "Done" }]);
  });

  test("gets no Secret of another namespace, whatever the target's spec or record says", async () => {
    const { finalizer, apply, object, waits } = await scene();
    const namespace = await harness.namespace();
    const theirs = await secretIn(namespace);
    await apply({ needs: [conn], steps: [{ name: "dump", job: jobOf(checksPassword, { copy: ["conn"] }) }] });
    const store = await object("a", { spec: { secret: "conn" } });
    const key = `progress.lastrites.dev/${finalizer.replace("/", "_")}`;
    const stored = { apiVersion: "v1", kind: "Secret", namespace, name: "conn" };
    const state = { "attempt/other": { number: 1, copies: [stored] } };
    const record = { ...JSON.parse(store.metadata.annotations[key]), needs: [{ id: "conn", ...stored }], state };
    await client.patch(Store, store, {
      metadata: { annotations: { [key]: JSON.stringify(record) } },
      spec: { secret: `${namespace}/conn` },
    });
    await client.delete(Store, store);
    await waits(store, /the need "conn" is missing/);
    expect(await madeFor(Secret, store)).toEqual([]);
    expect(await client.get(Secret, theirs)).toEqual(theirs);
  });
});

test.concurrent("a create step waits for `until`, starts again at `failWhen`, and hands its output on", async () => {
  const { apply, object, waits } = await scene();
  const archive = (spec) => ({ apiVersion: Archive.apiVersion, kind: "Archive", spec });
  const create = {
    object: archive({ of: "${object.metadata.name}", size: "${object.spec.size + 1}", literal: "$${x}" }),
    until: 'created.status.phase == "Done"',
    failWhen: 'created.status.phase == "Failed"',
    backoff: "10ms",
  };
  await apply({
    steps: [
      { name: "archive", create, output: { id: "${created.metadata.uid}" } },
      {
        name: "index",
        create: { object: { ...archive({ id: "${outputs.archive.id}" }), metadata: { name: "index" } } },
      },
    ],
  });
  const store = await object("a", { spec: { size: 2 } });
  await client.delete(Store, store);
  await waits(store, /is not yet created.status.phase == "Done"/);
  await client.patchStatus(Archive, await nth(Archive, store), { phase: "Failed" });
  const second = await nth(Archive, store, 1);
  expect(second.spec).toEqual({ of: "a", size: 3, literal: "${x}" });
  expect(second.metadata.ownerReferences).toBeUndefined();
  await client.patchStatus(Archive, second, { phase: "Done" });
  await harness.gone(Store, store);
  expect((await nth(Archive, store, 2)).spec).toEqual({ id: second.metadata.uid });
});

describe.concurrent("an http step", () => {
  async function serve(answer, tls = undefined) {
    const requests = [];
    const listener = (request, response) =>
      void json(request).then((body) =>
        answer(response, requests.push({ url: request.url, headers: request.headers, body })),
      );
    const server = (tls ? createTlsServer(tls, listener) : createServer(listener)).listen(0, "127.0.0.1");
    servers.push(server);
    await once(server, "listening");
    return { requests, origin: `${tls ? "https" : "http"}://127.0.0.1:${server.address().port}` };
  }

  test("posts the object with one key until it is done, and leaks no secret", async () => {
    const { namespace, apply, object } = await scene(Secret);
    await client.create(Secret, { metadata: { namespace, name: "token" }, stringData: { token: "open-sesame\n" } });
    const { tls } = harness.cluster;
    const { origin, requests } = await serve(
      (response, count) => {
        const body = JSON.stringify({ ticket: "T-1 for open-sesame" });
        response.writeHead([500, 202][count - 1] ?? 201, { "retry-after": "1" }).end(body);
      },
      { cert: tls.cert, key: tls.key },
    );
    const url = `${origin}/retire/\${object.metadata.name}?for=\${object.type}`;
    const http = { url, ca: tls.ca, tokenSecretRef: { namespace, name: "token", key: "token" } };
    await apply({ steps: [{ name: "tell", http, output: { ticket: "${response.body.ticket}" } }] });
    const annotations = { "kubectl.kubernetes.io/last-applied-configuration": "hunter2hunter2" };
    const target = await object("a", {
      metadata: { annotations },
      type: "a/b&c=d#",
      stringData: { password: "hunter2hunter2" },
    });
    await client.delete(Secret, target);
    await harness.gone(Secret, target);

    expect(requests).toHaveLength(3);
    const { key } = requests[0].body;
    for (const request of requests) {
      expect(request).toMatchObject({
        url: "/retire/a?for=a%2Fb%26c%3Dd%23",
        headers: { authorization: "Bearer open-sesame", "idempotency-key": key },
        body: {
          hook: namespace,
          step: "tell",
          key,
          object: { kind: "Secret", metadata: { uid: target.metadata.uid } },
        },
      });
    }
    const receipt = await receiptOf(target);
    expect(receipt.steps[0].output).toEqual({ status: 201, ticket: "T-1 for [concealed]" });
    const published = [requests.map(({ body }) => body), receipt, log, await client.list(KubeEvent)];
    expect(JSON.stringify(published)).not.toMatch(/open-sesame|hunter2|aHVudGVy/);
  });

  test.each([
    [
      "a redirect",
      (response) => response.writeHead(307, { location: "/moved" }).end(),
      {},
      /307; redirects are not followed/,
    ],
    ["a long reply", (response) => response.end("x".repeat(200)), { maxReplyBytes: 100 }, /more than 100 bytes/],
    ["a reply that never ends", (response) => response.write("x"), { timeout: "200ms" }, /no answer within 200ms/],
    ["an unknown authority", (response) => response.end(), { tls: true }, /certificate/],
  ])("is not done by %s", async (_, answer, { tls, ...options }, why) => {
    const { apply, object, waits, ask } = await scene();
    const { cert, key } = harness.cluster.tls;
    const { origin, requests } = await serve(answer, tls && { cert, key });
    await apply({ steps: [{ name: "tell", http: { url: `${origin}/retire`, ...options } }] });
    const store = await object();
    await client.delete(Store, store);
    await waits(store, why);
    expect(requests.filter(({ url }) => url !== "/retire")).toEqual([]);
    await ask(store, "skip", "tell");
    await harness.gone(Store, store);
  });
});
