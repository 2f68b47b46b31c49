import { randomUUID } from "node:crypto";
import { Agent, request } from "undici";
import { afterAll, afterEach, beforeAll, beforeEach, expect, test } from "vitest";
import { startCluster } from "../cluster.ts";
import { startProxy } from "./proxy.ts";

let cluster, proxy, dispatcher, label;
const mapsPath = "/api/v1/namespaces/default/configmaps";
const until = (read) => expect.poll(read, { timeout: 60_000 });

const open = (via, method, path, body?) =>
  request(via.url + path, {
    method,
    dispatcher,
    body: body && JSON.stringify(body),
    headers: { authorization: `Bearer ${cluster.token}`, "content-type": "application/json" },
  });
async function send(via, method, path, body?) {
  const response = await open(via, method, path, body);
  return { status: response.statusCode, headers: response.headers, body: await response.body.json() };
}
const create = (via, name) => send(via, "POST", mapsPath, { metadata: { name, labels: { label } } });
const exists = async (name) => (await send(cluster, "GET", `${mapsPath}/${name}`)).status === 200;

/** Names the events as they arrive, and then how the stream ended. */
async function watch() {
  const { body } = await open(proxy, "GET", `${mapsPath}?watch=true&labelSelector=label%3D${label}`);
  const seen = [];
  let text = "";
  body.on("data", (chunk) => {
    const lines = (text + chunk).split("\n");
    text = lines.pop();
    seen.push(...lines.map((line) => JSON.parse(line).object).map((object) => object.metadata.name ?? object.code));
  });
  body.on("end", () => seen.push("ended")).on("error", () => seen.push("broken"));
  return seen;
}

beforeAll(async () => void (cluster = await startCluster({ controllers: false })));
afterAll(() => cluster?.stop());
beforeEach(async () => {
  label = randomUUID();
  proxy = await startProxy(cluster);
  dispatcher = new Agent({ connect: { ca: cluster.tls.ca } });
});
afterEach(async () => {
  await dispatcher.destroy();
  await proxy.stop();
});

test("it passes the caller's identity through, and logs requests without it", async () => {
  await cluster.kubectl(["--kubeconfig", proxy.kubeconfig, "create", "configmap", "logged"]);
  expect(proxy.writes).toMatchObject([
    { method: "POST", path: mapsPath, status: 201, body: expect.stringContaining("logged") },
  ]);
  expect(JSON.stringify(proxy.requests)).not.toContain(cluster.token);

  const limited = await startProxy(cluster, {
    kubeconfig: await cluster.kubeconfigFor({ namespace: "default", name: "limited" }),
  });
  await expect(cluster.kubectl(["--kubeconfig", limited.kubeconfig, "get", "secrets"])).rejects.toThrow(
    "default:limited",
  );
  await limited.stop();
});

test.each([401, 409, 410, 429, 500])("it answers %i to matching requests, so many times", async (code) => {
  const name = `after-${code}`;
  proxy.fail({ method: "POST", path: "/configmaps" }, code, { times: 2 });
  expect((await send(proxy, "GET", mapsPath)).status).toBe(200);
  const first = await create(proxy, name);
  expect(first.body).toMatchObject({ kind: "Status", code });
  expect(first.headers["retry-after"]).toBe(code === 429 ? "1" : undefined);
  expect((await create(proxy, name)).status).toBe(code);
  expect((await create(proxy, name)).status).toBe(201);
});

test("a write lands and its reply is lost", async () => {
  proxy.loseReply("/configmaps");
  await expect(create(proxy, "landed")).rejects.toThrow();
  expect(await exists("landed")).toBe(true);
  expect(proxy.writes.map(({ upstreamStatus, status }) => [upstreamStatus, status])).toEqual([[201, undefined]]);
});

test("a held request lands on release, and a held reply has landed already", async () => {
  const [request, reply] = [proxy.holdRequest({ write: true }), proxy.holdReply({ write: true })];
  const created = create(proxy, "held");
  await request.hit;
  expect(await exists("held")).toBe(false);
  request.release();
  expect((await reply.hit).status).toBeUndefined();
  expect(await exists("held")).toBe(true);
  reply.release();
  expect((await created).status).toBe(201);
});

test("a cut breaks watches, refuses connections and discards held requests", async () => {
  const seen = await watch();
  const held = proxy.holdRequest({ write: true });
  const broken = expect(create(proxy, "discarded")).rejects.toThrow();
  await held.hit;
  proxy.cut();
  await broken;
  await until(() => seen).toEqual(["broken"]);
  await expect(create(proxy, "discarded")).rejects.toThrow();
  proxy.restore();
  expect((await create(proxy, "discarded")).status).toBe(201);
  expect(proxy.writes.map((write) => write.upstreamStatus)).toEqual([undefined, 201]);
});

test("nothing crosses a black hole until it is restored", async () => {
  const seen = await watch();
  proxy.blackHole();
  const created = create(proxy, "late");
  await create(cluster, "early");
  await until(() => proxy.events.length).toBe(1);
  expect(await exists("late")).toBe(false);
  expect(seen).toEqual([]);
  proxy.restore();
  await created;
  await until(() => seen).toEqual(["early", "late"]);
});

test("holdEvents keeps events back, in order", async () => {
  const seen = await watch();
  const stale = proxy.holdEvents("/configmaps");
  await create(cluster, `a-${label}`);
  await stale.hit;
  await create(cluster, `b-${label}`);
  expect(seen).toEqual([]);
  stale.release();
  await until(() => seen).toEqual([`a-${label}`, `b-${label}`]);
});

test("events are dropped and replayed, and a watch expires", async () => {
  const seen = await watch();
  proxy.dropEvents("/configmaps", { times: 1 });
  await create(cluster, "missed");
  await create(cluster, "seen");
  await until(() => seen).toEqual(["seen"]);
  expect(proxy.replayEvents("/configmaps")).toBe(2);
  expect(proxy.expireWatches("/secrets")).toBe(0);
  expect(proxy.expireWatches("/configmaps")).toBe(1);
  await until(() => seen).toEqual(["seen", "missed", "seen", 410, "ended"]);
  expect(proxy.watches()).toEqual([]);
});

test("a watch that has missed events ends with a 410, and the next one is whole", async () => {
  const seen = await watch();
  const missed = proxy.missEvents("/configmaps");
  await create(cluster, "unseen");
  await missed.hit;
  missed.release();
  await until(() => seen).toEqual([410, "ended"]);
  const next = await watch();
  missed.release();
  await create(cluster, "later");
  await until(() => next).toEqual(["unseen", "later"]);
});

test("a watch breaks with the API server, and the proxy outlives its restart", async () => {
  const seen = await watch();
  await cluster.stopApiServer();
  await until(() => seen).toEqual(["broken"]);
  await cluster.startApiServer();
  expect((await create(proxy, "restarted")).status).toBe(201);
});
