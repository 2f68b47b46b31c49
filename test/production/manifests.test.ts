import { execFile } from "node:child_process";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { promisify } from "node:util";
import { afterAll, expect, test } from "vitest";
import { parseAllDocuments } from "yaml";
import { Client, ConfigMap, Deployment, done, need, Operator, Pod, Secret, watches } from "lastrites";
import { until } from "lastrites/testing";
import { useHarness } from "../harness.ts";
import { name, Widget } from "./fixture.ts";

const harness = await useHarness({ controllers: false });
const { client, cluster } = harness;
const dir = await mkdtemp(join(tmpdir(), "lastrites-manifests-"));
afterAll(() => rm(dir, { recursive: true }));

let files = 0;
async function manifests(body, ...flags) {
  const entry = join(dir, `entry ${files++}.mts`);
  const imports = `import * as l from ${JSON.stringify(resolve("src/index.ts"))};
    import { Widget } from ${JSON.stringify(resolve("test/production/fixture.ts"))};
    const operator: l.Operator = new l.Operator({ name: "${name}" });`;
  await writeFile(entry, `\uFEFF${imports}\r\n${body}`);
  const env = { ...process.env, KUBECONFIG: join(dir, "absent") };
  const args = ["--import", "tsx", "src/cli/main.ts", "manifests", entry, ...flags];
  return (await promisify(execFile)(process.execPath, args, { env })).stdout;
}
const plain = "operator.control(Widget, { cleanup: () => l.done() });";

test("the manifests apply as printed, and the Pod passes the restricted standard", async () => {
  const noisy = `console.log("hello"); setInterval(() => {}, 1000); ${plain} await operator.run({ metrics: 9090 });`;
  const input = await manifests(noisy, "--image", "registry.example.com/op:1");
  await cluster.kubectl(["apply", "--validate=strict", "-f", "-"], { input });
  await cluster.kubectl(["wait", "--for=condition=Established", "crd", "--all"]);
  const namespace = "test-lastrites-dev";
  await cluster.kubectl(["label", "namespace", namespace, "pod-security.kubernetes.io/enforce=restricted"]);
  const { spec } = (await client.get(Deployment, { namespace, name: namespace }))!;
  const pod = await client.create(Pod, { metadata: { name: "a", namespace }, spec: spec!.template.spec });
  expect(spec!.replicas).toBe(2);
  expect(pod.spec!.containers[0]!.ports).toMatchObject([{ containerPort: 9090 }, { containerPort: 8081 }]);

  const operator = new Operator({ name });
  operator.control(Widget, { cleanup: () => done() });
  const kubeconfig = await cluster.kubeconfigFor({ namespace, name: pod.spec!.serviceAccountName! });
  await harness.run(operator, { kubeconfig, leaderElection: true });
  const widget = await client.create(Widget, { metadata: { name: "a", namespace: "default" }, spec: { power: "off" } });
  await harness.ready(Widget, widget);
  await client.delete(Widget, widget);
  await harness.gone(Widget, widget);
});

test("an operator for some namespaces gets Roles there, and nothing that it did not declare", async () => {
  const body = `operator.control(Widget, { cleanup: () => l.done(), needs: [l.need(l.Secret, () => "key")] });
    async function main() { await new Promise((r) => setTimeout(r, 50)); await operator.run({ namespaces: ["shop"] }); }
    void main();`;
  const documents = parseAllDocuments(await manifests(body, "-n", "ops", "--only", "rbac")).map((one) => one.toJS());
  const rules = documents.flatMap(({ metadata, rules = [] }) =>
    rules.map((rule) =>
      [metadata.namespace ?? "*", rule.resources, rule.verbs, rule.resourceNames ?? []].join(" ").trim(),
    ),
  );
  expect(rules).toEqual([
    "* namespaces get shop",
    "* customresourcedefinitions get widgets.test.lastrites.dev",
    "* rolebindings get,patch test.lastrites.dev:ops",
    "* roles get,patch test.lastrites.dev:ops",
    "default events create",
    "ops leases get,patch,watch test.lastrites.dev",
    "ops leases create",
    "shop secrets get,list,patch,watch",
    "shop events create",
    "shop widgets get,list,patch,watch",
    "shop widgets/status patch,update",
  ]);
  expect(documents.map(({ kind }) => kind)).not.toContain("Namespace");
});

test("its account lets needs, watches, scopes and Events work, and refuses the rest", async () => {
  await cluster.kubectl(["apply", "-f", "-"], { input: JSON.stringify(Widget.crd) });
  const namespace = await harness.namespace({ served: "yes" });
  const operator = new Operator({ name, namespaces: [namespace] });
  operator.control(Widget, {
    selector: { matchLabels: { mine: "yes" } },
    namespaceSelector: { matchLabels: { served: "yes" } },
    needs: [need(Secret, () => "key")],
    uses: [watches(ConfigMap, () => undefined)],
    reconcile: (_, ctx) => (ctx.cached(ConfigMap), ctx.event("Normal", "Built", "it is built"), done()),
    cleanup: () => done(),
  });
  const kubeconfig = await harness.kubeconfigFor(operator);
  const proxy = await harness.proxy();
  const secret = await client.create(Secret, { metadata: { name: "key", namespace } });
  const metadata = { name: "a", namespace, labels: { mine: "yes" } };
  const widget = await until(() => client.create(Widget, { metadata, spec: {} }));
  const running = await harness.run(operator, { kubeconfig, proxy, leaderElection: true });
  await harness.ready(Widget, widget);
  await client.patch(Widget, widget, { metadata: { labels: null } });
  await harness.until(Widget, widget, ({ metadata }) => !metadata.finalizers);
  await harness.until(Secret, secret, ({ metadata }) => !metadata.finalizers);
  await running.stop();
  expect(proxy.requests.filter(({ status }) => status === 403)).toEqual([]);

  const account = new Client({ kubeconfig });
  harness.defer(() => account.close());
  for (const request of [
    () => account.delete(Secret, secret),
    () => account.list(Secret, { namespace: "default" }),
    () => account.create(ConfigMap, { metadata: { name: "a", namespace } }),
  ])
    await expect(request()).rejects.toMatchObject({ reason: "Forbidden" });
});

test.concurrent.for([
  ["no image", `${plain} await operator.run();`, [], "needs --image"],
  ["no run()", plain, ["--image=a"], "ended without calling operator.run()"],
  ["a file that throws", 'throw new Error("set TOKEN");', ["--image=a"], "set TOKEN"],
  [
    "two replicas unelected",
    `${plain} await operator.run({ leaderElection: false });`,
    ["--image=a", "--replicas=2"],
    "leaderElection is off",
  ],
  [
    "an unknown plural",
    'operator.control(l.kindOf({ apiVersion: "a.io/v1", kind: "Mouse" }), { cleanup: () => l.done() }); await operator.run();',
    ["--image=a"],
    "RBAC for Mouse needs its plural",
  ],
] as const)("%s is refused, and nothing is printed", async ([, body, flags, message], { expect }) => {
  await expect(manifests(body, ...flags)).rejects.toMatchObject({
    code: 1,
    stdout: "",
    stderr: expect.stringContaining(message),
  });
});
