import { execFile } from "node:child_process";
import { readFile } from "node:fs/promises";
import { promisify } from "node:util";
import { CustomResourceDefinition, Deployment, isTerminating, kindOf, KubeEvent, Namespace, Secret } from "lastrites";
import { startHarness, until } from "lastrites/testing";
import { afterAll, describe, expect, test } from "vitest";
import { parse } from "yaml";
import { Module, moduleOperator } from "./operator.ts";

const [control, target] = await Promise.all([startHarness({ kinds: [Module] }), startHarness({ controllers: false })]);
afterAll(() => Promise.all([control.stop(), target.stop()]));

// The generated RBAC, cluster-wide: a Role would go with the namespaces that these tests delete.
const kubeconfig = await control.kubeconfigFor(moduleOperator());
const sample = await readFile(new URL("sample.yaml", import.meta.url), "utf8");
const letGo = { metadata: { finalizers: null } };

/** The sample module, installed under names of its own. */
async function scene(changes = {}) {
  const namespace = await control.namespace();
  const name = namespace;
  const proxy = await target.proxy();
  const start = () => control.run(moduleOperator(), { namespaces: [namespace], kubeconfig });
  const stringData = { kubeconfig: await readFile(proxy.kubeconfig, "utf8") };
  await control.client.create(Secret, { metadata: { namespace, name: "target" }, stringData });
  const { spec } = parse(sample.replaceAll("telemetry", name));
  const running = await start();
  const module = await control.client.create(Module, { metadata: { namespace, name }, spec: { ...spec, ...changes } });
  await control.ready(Module, module);
  const Telemetry = kindOf(spec.resource);
  return {
    ...{ namespace, start, running, module, spec, Telemetry },
    standard: { namespace: "default", name: "default" },
    deployment: { namespace: "default", name },
    crd: { name: `telemetries.${name}.example.com` },
    useIt: () => until(() => target.client.create(Telemetry, { metadata: { namespace: "kube-public", name: "mine" } })),
    edit: (patch: object) => control.client.patch(Module, module, { spec: patch }),
    holds: (message: RegExp) => control.condition(Module, module, { type: "Deleting", message }),
    /** The plurals of what was deleted in the target cluster, in order. */
    deleted: () => proxy.writes.filter(({ method }) => method === "DELETE").map(({ path }) => path.split("/").at(-2)),
  };
}

const order = [
  ...["telemetries", "deployments", "clusterrolebindings"],
  ...[
    expect.stringMatching(/^(clusterroles|serviceaccounts)$/),
    expect.stringMatching(/^(clusterroles|serviceaccounts)$/),
  ],
  "customresourcedefinitions",
];

describe.concurrent.each(["up", "down"])("with the operator %s", (state) => {
  async function deleting(how: "Background" | "Foreground" | "Orphan" | "Namespace") {
    const all = await scene();
    const { module, namespace, running, start, useIt, Telemetry, standard } = all;
    const mine = await useIt();
    await target.client.patch(Telemetry, standard, { metadata: { finalizers: ["example.com/its-operator"] } });
    if (state === "down") await running.stop();
    if (how === "Namespace") await control.client.delete(Namespace, { name: namespace });
    else await control.client.delete(Module, module, { propagation: how });
    if (state === "down") {
      await control.until(Module, module, (one) => isTerminating(one) && one.metadata.finalizers?.length === 1);
      await start();
    }
    return { ...all, mine };
  }

  test.each(["Background", "Foreground", "Namespace"] as const)(
    "%s deletion waits for users, then for the default resource, then removes the rest",
    async (how) => {
      const { module, namespace, mine, Telemetry, standard, crd, holds, deleted } = await deleting(how);
      await holds(/Telemetry kube-public\/mine/);
      expect(deleted()).toEqual([]);

      await target.client.delete(Telemetry, mine);
      await holds(/Telemetry default\/default \(held by example.com\/its-operator\)/);
      expect(deleted()).toEqual(["telemetries"]);

      await target.client.patch(Telemetry, standard, letGo);
      await control.gone(Module, module);
      expect(deleted()).toEqual(order);
      expect(await target.client.get(CustomResourceDefinition, crd)).toBeUndefined();
      if (how === "Namespace") await control.gone(Namespace, { name: namespace });
    },
  );

  test("Orphan deletion leaves the module installed and in use", async () => {
    const { module, deleted, deployment } = await deleting("Orphan");
    await control.gone(Module, module);
    expect(deleted()).toEqual([]);
    expect(await target.client.get(Deployment, deployment)).toBeDefined();
  });
});

describe.concurrent("the default resource", () => {
  test("is never overwritten, and neither renaming nor clearing it leaks", async () => {
    const { module, Telemetry, standard, edit } = await scene();
    const tuned = await target.client.patch(Telemetry, standard, { spec: { level: "debug" } });
    await edit({ resource: { spec: { level: "warn" } } });
    await control.ready(Module, module);
    expect(await target.client.get(Telemetry, standard)).toEqual(tuned);

    await edit({ resource: { metadata: { name: "renamed" } } });
    await target.gone(Telemetry, standard);
    const renamed = await target.until(Telemetry, { ...standard, name: "renamed" });
    await edit({ resource: null });
    await target.gone(Telemetry, renamed);
    await control.client.delete(Module, module);
    await control.gone(Module, module);
  });

  test("is left out by policy, and a user's of its name is neither adopted nor deleted", async () => {
    const { module, Telemetry, standard, edit, holds, deleted } = await scene({ resourcePolicy: "Ignore" });
    const theirs = await until(() => target.client.create(Telemetry, { metadata: standard }));
    await edit({ resourcePolicy: "CreateAndDelete" });
    await control.ready(Module, module);
    await control.client.delete(Module, module);
    await holds(/user-resources.*Telemetry default\/default/);
    expect(await target.client.get(Telemetry, standard)).toEqual(theirs);
    expect(deleted()).toEqual([]);
  });

  test("may be cleared, and the CRD dropped, with no harm to users' resources", async () => {
    const { module, spec, Telemetry, useIt, edit, holds } = await scene();
    const mine = await useIt();
    await edit({ resource: null, manifests: spec.manifests.slice(1) });
    await control.ready(Module, module);
    await control.client.delete(Module, module);
    await holds(/other-resources.*mine/);
    expect(await target.client.get(Telemetry, mine)).toEqual(mine);
  });
});

test("the target cluster stops midway: one deletion resumes with it, and a person gives another up", async () => {
  const [resumed, lost] = await Promise.all([scene(), scene()]);
  const mine = await resumed.useIt();
  await control.client.delete(Module, resumed.module);
  await resumed.holds(/mine/);

  await target.cluster.stopApiServer();
  await control.client.delete(Module, lost.module);
  for (const { holds } of [resumed, lost]) await holds(/cluster 127.0.0.1:\d+ \(Secret .*\/target\) is unreachable/);
  const { name, namespace, uid, finalizers } = (await control.client.get(Module, lost.module))!.metadata;
  await promisify(execFile)(process.execPath, [
    ...["--import", "tsx", "src/cli/main.ts", "abandon", `module/${name}`, "-n", namespace!],
    ...["--kubeconfig", control.cluster.kubeconfig, "--finalizer", finalizers![0]!],
    ...["--reason", "the cluster is lost", "--yes", "--save-to", control.cluster.dir],
  ]);
  await control.gone(Module, lost.module);
  const events = await control.client.list(KubeEvent, { fields: { "regarding.uid": uid, reason: "Abandoned" } });
  expect(events.map(({ note }) => note).join()).toMatch(/the cluster is lost/);
  expect(events.map(({ note }) => note).join()).toMatch(/default-resource.*manifests/);

  await target.cluster.startApiServer();
  await until(() => target.client.delete(resumed.Telemetry, mine));
  await control.gone(Module, resumed.module);
  expect(resumed.deleted()).toEqual(order);
  expect(await target.client.get(Deployment, lost.deployment)).toBeDefined();
});
