import { subscribe, unsubscribe } from "node:diagnostics_channel";
import { chmod, writeFile } from "node:fs/promises";
import { delimiter, join } from "node:path";
import { KubeConfig } from "@kubernetes/client-node";
import { describe, expect, test, vi } from "vitest";
import { Client, ConfigMap, defineKind, done, kindOf, Namespace, ServiceAccount, z } from "lastrites";
import { until } from "lastrites/testing";
import { useWidgets, Widget } from "../lifecycle/fixture.ts";

const Rich = defineKind({
  group: "test.lastrites.dev",
  version: "v1",
  kind: "Rich",
  scope: "Cluster",
  columns: [{ name: "Tier", jsonPath: ".spec.tier" }],
  spec: z.object({
    tier: z.enum(["gold", "tin"]).default("tin"),
    port: z.union([z.int(), z.string()]).optional(),
    replicas: z.int().positive().max(5).optional(),
    mode: z
      .union([z.literal("a"), z.literal("b")])
      .nullable()
      .optional(),
    labels: z.record(z.string(), z.string()).default({}),
    byTier: z.partialRecord(z.enum(["gold", "tin"]), z.number()).optional(),
    code: z.string().regex(/^ab+$/i).optional(),
    slug: z
      .string()
      .regex(/^[a-z]+$/)
      .optional(),
    contact: z.email().optional(),
    url: z.url().optional(),
    at: z.iso.datetime().optional(),
    extra: z.unknown().optional(),
    loose: z.looseObject({ a: z.string() }).optional(),
    strict: z.strictObject({ a: z.boolean().default(true) }).prefault({}),
  }),
});

const { harness, client, scene } = await useWidgets({ controllers: false, kinds: [Widget, Rich] });
const { cluster } = harness;
const defaultNamespace = { name: "default" };

function connect(options) {
  const made = new Client(options);
  harness.defer(() => made.close());
  return made;
}

let files = 0;
async function save(text) {
  const path = join(cluster.dir, `file-${files++}`);
  await writeFile(path, text);
  return path;
}

const configFor = (user, server = {}, name = "c") => ({
  "current-context": name,
  contexts: [{ name, context: { cluster: name, user: name } }],
  clusters: [{ name, cluster: { server: cluster.url, "certificate-authority-data": btoa(cluster.tls.ca), ...server } }],
  users: [{ name, user }],
});
const kubeconfigFor = (user, server?, name?) => save(JSON.stringify(configFor(user, server, name)));

describe("requests", () => {
  test("a defined kind gets its defaults, validation and columns from the server", async () => {
    const spec = {
      port: "http",
      mode: null,
      code: "ABB",
      contact: "a@example.com",
      extra: [{ any: 1 }],
      loose: { a: "x", b: 2 },
    };
    const made = await client.create(Rich, { metadata: { name: "a" }, spec });
    expect(made.spec).toEqual({ ...spec, tier: "tin", labels: {}, strict: { a: true } });
    expect((await client.create(Rich, { metadata: { name: "bare" } })).spec.tier).toBe("tin");
    for (const bad of [{ tier: "lead" }, { replicas: 0 }, { slug: "A" }, { port: true }, { at: "noon" }]) {
      await expect(client.create(Rich, { metadata: { name: "b" }, spec: bad })).rejects.toMatchObject({
        code: 422,
        reason: "Invalid",
      });
    }
    expect(await cluster.kubectl(["get", "riches", "a"])).toMatch(/NAME +READY +TIER +AGE\na +tin/);
  });

  test("a kind known only by name is found by discovery, and lists by label and field", async () => {
    const namespace = await harness.namespace();
    const Map = kindOf({ apiVersion: "v1", kind: "ConfigMap" });
    for (const name of ["a", "b"])
      await client.apply(Map, { metadata: { name, namespace, labels: { name } }, data: { name } });
    const names = async (options) =>
      (await client.list(Map, { namespace, ...options })).map(({ kind, metadata, data }) => [
        kind,
        metadata.name,
        data,
      ]);
    expect(await names({ selector: { matchLabels: { name: "b" } } })).toEqual([["ConfigMap", "b", { name: "b" }]]);
    expect(await names({ fields: { "metadata.name": "a" }, metadataOnly: true })).toEqual([
      ["ConfigMap", "a", undefined],
    ]);
    expect(await names({ fields: { "metadata.name": "a,metadata.name=a" } })).toEqual([]);
    expect((await client.discover()).kinds).toContainEqual(
      expect.objectContaining({ kind: "Deployment", plural: "deployments", shortNames: ["deploy"] }),
    );
  });

  test("deletions share a connection", async () => {
    const own = connect({ kubeconfig: cluster.kubeconfig });
    let connections = 0;
    const count = () => void connections++;
    subscribe("undici:client:connected", count);
    harness.defer(() => void unsubscribe("undici:client:connected", count));
    for (const name of "abcdefghij") await own.delete(ConfigMap, { namespace: "default", name });
    expect(connections).toBeOneOf([1, 2]);
  });

  test("a long list comes in pages, and none is missed", async () => {
    const { proxy, namespace } = await scene();
    const names = Array.from({ length: 520 }, (_, index) => `map-${1000 + index}`);
    await Promise.all(names.map((name) => client.create(ConfigMap, { metadata: { name, namespace } })));
    const listed = await connect({ kubeconfig: proxy.kubeconfig }).list(ConfigMap, { namespace });
    expect(listed.map(({ metadata }) => metadata.name)).toEqual(names);
    expect(proxy.requests).toHaveLength(2);
  });

  test("no call made with an object reaches its successor", async () => {
    const { create } = await scene();
    const old = await create();
    expect(await client.delete(Widget, old)).toBe(true);
    const successor = await create();
    expect(await client.get(Widget, old)).toBeUndefined();
    expect(await client.delete(Widget, old)).toBe(false);
    await expect(client.patch(Widget, old, { spec: { size: 2 } })).rejects.toThrow();
    await expect(client.patch(Widget, old, [{ op: "add", path: "/spec/size", value: 2 }])).rejects.toThrow();
    await expect(client.patchStatus(Widget, old, { note: "old" })).rejects.toThrow("is gone");
    expect(await client.get(Widget, successor)).toEqual(successor);
  });

  test("a replace takes only the status if so asked, and never undoes a later change", async () => {
    const { namespace } = await scene();
    const first = await client.create(Widget, { metadata: { name: "a", namespace }, spec: {} });
    const conditions = [{ type: "Seen", status: "True" }];
    const changed = { ...first, metadata: { ...first.metadata, labels: { a: "b" } }, status: { conditions } };
    const second = await client.replace(Widget, changed, { subresource: "status" });
    expect([second.metadata.labels, second.status.conditions]).toEqual([undefined, conditions]);
    await expect(client.replace(Widget, changed)).rejects.toMatchObject({ reason: "Conflict" });
    const unguarded = { ...second, metadata: { ...second.metadata, resourceVersion: "" } };
    await expect(client.replace(Widget, unguarded)).rejects.toThrow("needs its resourceVersion");
  });

  test("only the server's word on that object means absent", async () => {
    const proxy = await harness.proxy();
    const through = connect({ kubeconfig: proxy.kubeconfig, timeout: 1500 });
    for (const plural of [undefined, "nothings"]) {
      const Missing = kindOf({ apiVersion: "missing.example.com/v1", kind: "Nothing", plural, namespaced: false });
      await expect(through.get(Missing, { name: "a" })).rejects.toMatchObject({ reason: "KindNotServed" });
    }
    for (const code of [404, 500]) {
      proxy.fail({}, code);
      await expect(through.get(Namespace, defaultNamespace)).rejects.toMatchObject({ name: "ApiError", code });
    }
    proxy.blackHole();
    await expect(through.get(Namespace, defaultNamespace)).rejects.toMatchObject({ name: "ConnectionError" });
  });

  test.each(["a/status", "..", "a%2Fb", ""])("the name %j never reaches a URL", async (name) => {
    await expect(client.delete(ConfigMap, { namespace: "default", name })).rejects.toThrow(
      /cannot be the name|needs a name/,
    );
  });

  test("a 429 is retried after Retry-After, and a write that failed otherwise is not", async () => {
    const { proxy, namespace } = await scene();
    const through = connect({ kubeconfig: proxy.kubeconfig });
    const began = performance.now();
    proxy.fail({}, 429, { retryAfter: 2 });
    await through.create(ConfigMap, { metadata: { name: "a", namespace } });
    expect(performance.now() - began).toBeGreaterThan(1900);
    proxy.fail({}, 500, { retryAfter: 0 });
    await expect(through.create(ConfigMap, { metadata: { name: "b", namespace } })).rejects.toMatchObject({
      code: 500,
    });
    expect(proxy.requests.map(({ status }) => status)).toEqual([429, 201, 500]);
  });

  test("a reply past the limit is refused, and never read as empty", async () => {
    const wary = connect({ kubeconfig: cluster.kubeconfig, maxReplyBytes: 100 });
    await expect(wary.list(Namespace)).rejects.toThrow("the reply has over 100 bytes");
    await expect(wary.get(Namespace, defaultNamespace)).rejects.toThrow("the reply has over 100 bytes");
  });

  test("more watches than any connection limit leave requests their share", async () => {
    const own = connect({ kubeconfig: cluster.kubeconfig });
    const resourceVersion = await own.each(ConfigMap, { limit: 1 }, () => undefined);
    let open = 0;
    const options = { namespace: "default", resourceVersion, seconds: 100, onOpen: () => open++ };
    for (let count = 0; count < 130; count++) own.watch(ConfigMap, options, () => undefined).catch(() => undefined);
    await until(() => open === 130);
    expect(await own.get(Namespace, defaultNamespace)).toBeDefined();
  });
});

describe("credentials", () => {
  const reach = (options) => connect(options).get(Namespace, defaultNamespace);
  const admin = { token: cluster.token };
  const setEnv = (name, value) => (vi.stubEnv(name, value), harness.defer(() => void vi.unstubAllEnvs()));

  test("TLS is verified unless the kubeconfig says otherwise", async () => {
    setEnv("NODE_TLS_REJECT_UNAUTHORIZED", "0");
    const noCa = { "certificate-authority-data": undefined };
    await expect(reach({ kubeconfig: await kubeconfigFor(admin, noCa) })).rejects.toThrow(/certificate/);
    await expect(
      reach({ kubeconfig: await kubeconfigFor(admin, { "tls-server-name": "other.example.com" }) }),
    ).rejects.toThrow(/altnames/);
    expect(
      await reach({ kubeconfig: await kubeconfigFor(admin, { ...noCa, "insecure-skip-tls-verify": true }) }),
    ).toBeDefined();
  });

  test("a damaged client certificate is named", async () => {
    const user = { "client-certificate-data": btoa("not PEM"), "client-key-data": btoa("not PEM") };
    const own = connect({ kubeconfig: { text: JSON.stringify(configFor(user)) } });
    await expect(own.get(Namespace, defaultNamespace)).rejects.toThrow('cannot use the certificates of context "c"');
  });

  test("KUBECONFIG merges as kubectl's does, and files may have a BOM and CRLF", async () => {
    const first = await save(`\uFEFF# mine\r\n${JSON.stringify(configFor(admin), null, 2).replaceAll("\n", "\r\n")}`);
    const bad = { token: "wrong" };
    setEnv(
      "KUBECONFIG",
      [
        join(cluster.dir, "absent"),
        await save(""),
        first,
        await kubeconfigFor(bad),
        await kubeconfigFor(bad, {}, "other"),
      ].join(delimiter),
    );
    expect(await reach({})).toBeDefined();
    await expect(reach({ context: "other" })).rejects.toMatchObject({ code: 401 });
    await expect(reach({ context: "typo" })).rejects.toThrow('no context "typo"');
  });

  test("a missing or broken kubeconfig is named, and its text is not shown", async () => {
    setEnv("KUBECONFIG", join(cluster.dir, "absent"));
    await expect(reach({})).rejects.toThrow(/no kubeconfig at .*absent/);
    const error = await reach({ kubeconfig: await save("users:\n- user: {token: s3cret\n  oops: [") }).catch(
      (thrown) => thrown,
    );
    expect(error.message).toMatch(/^cannot read kubeconfig .*file-/);
    expect(error.message).not.toContain("s3cret");
  });

  test("a user's own KubeConfig works", async () => {
    const kubeconfig = new KubeConfig();
    kubeconfig.loadFromFile(cluster.kubeconfig);
    expect(await reach({ kubeconfig })).toBeDefined();
  });

  test.each(["file", "plugin"])("a token from a %s rotates under a running operator", async (source) => {
    const { start, create, namespace, proxy } = await scene();
    const tokenFile = await save("");
    const issue = async (name) => {
      await client.create(ServiceAccount, { metadata: { name, namespace } });
      await cluster.kubectl([
        "create",
        "clusterrolebinding",
        `${namespace}-${name}`,
        "--clusterrole=cluster-admin",
        `--serviceaccount=${namespace}:${name}`,
      ]);
      await writeFile(tokenFile, await cluster.kubectl(["create", "token", name, "-n", namespace]));
    };
    const credential =
      '{"apiVersion":"client.authentication.k8s.io/v1","kind":"ExecCredential","status":{"token":"%s","expirationTimestamp":"2999-01-01T00:00:00Z"}}';
    const plugin = await save(`#!/bin/sh\nprintf '${credential}' "$(cat "$1")"`);
    await chmod(plugin, 0o700);
    const user =
      source === "file"
        ? { tokenFile }
        : { exec: { apiVersion: "client.authentication.k8s.io/v1", command: plugin, args: [tokenFile] } };

    await issue("first");
    await start({ cleanup: () => done() }, { kubeconfig: await kubeconfigFor(user, { server: proxy.url }) });
    const widget = await harness.ready(Widget, await create());
    await issue("second");
    await cluster.kubectl(["delete", "clusterrolebinding", `${namespace}-first`]);
    await client.delete(ServiceAccount, { name: "first", namespace });
    // The server remembers a good token for 10 s; a 401 now stands for the one that it will give then.
    const refused = proxy.fail({}, 401);
    await until(() => proxy.expireWatches());
    await refused.hit;
    await client.delete(Widget, widget);
    await harness.gone(Widget, widget);
    expect(proxy.writes.filter(({ status }) => status >= 400)).toEqual([]);
  });
});
