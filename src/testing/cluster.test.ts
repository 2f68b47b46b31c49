import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { startCluster } from "./cluster.ts";
import { Sandbox } from "./programs/sandbox.ts";

const crd = (kind) => ({
  apiVersion: "apiextensions.k8s.io/v1",
  kind: "CustomResourceDefinition",
  metadata: { name: `${kind.toLowerCase()}s.example.com` },
  spec: {
    group: "example.com",
    scope: "Namespaced",
    names: { kind, plural: `${kind.toLowerCase()}s` },
    versions: [{ name: "v1", served: true, storage: true, schema: { openAPIV3Schema: { type: "object" } } }],
  },
});

let cluster, home;
const kubectl = (command) => cluster.kubectl(command.split(" "));
const create = (object) => cluster.kubectl(["create", "-f", "-"], { input: JSON.stringify(object) });

beforeAll(async () => {
  home = new Sandbox("home");
  mkdirSync(join(home.dir, ".kube"));
  writeFileSync(join(home.dir, ".kube/config"), "mine");
  vi.stubEnv("KUBECONFIG", join(home.dir, ".kube/config"));
  cluster = await startCluster({ crds: [crd("Widget")] });
  vi.stubEnv("HOME", home.dir);
});
afterAll(async () => {
  vi.unstubAllEnvs();
  await Promise.all([cluster?.stop(), home.close()]);
});

test("the garbage collector works on a CRD given at the start, except while paused", async () => {
  await create({ apiVersion: "example.com/v1", kind: "Widget", metadata: { name: "w" } });
  cluster.pauseControllers();
  await kubectl("delete widget w --cascade=foreground --wait=false");
  expect(await kubectl("get widget w -o jsonpath={.metadata.finalizers}")).toContain("foregroundDeletion");
  cluster.resumeControllers();
  await kubectl("wait widget/w --for=delete --timeout=60s");
  expect(await kubectl("get widgets -o name")).toBe("");
});

test("it works on a later CRD after a restart", async () => {
  await create(crd("Gadget"));
  await kubectl("wait crd/gadgets.example.com --for=condition=Established");
  await cluster.restartControllers();
  await create({ apiVersion: "example.com/v1", kind: "Gadget", metadata: { name: "g" } });
  await kubectl("delete gadget g --cascade=orphan --timeout=60s");
  expect(await kubectl("get gadgets -o name")).toBe("");
});

test("a ServiceAccount may do only what RBAC grants", async () => {
  const kubeconfig = await cluster.kubeconfigFor({ namespace: "default", name: "reader" });
  const list = () => cluster.kubectl(["--kubeconfig", kubeconfig, "get", "configmaps"]);
  await expect(list()).rejects.toThrow('"system:serviceaccount:default:reader" cannot list');
  await kubectl("create rolebinding reader --clusterrole=view --serviceaccount=default:reader");
  await expect.poll(list, { timeout: 60_000 }).toContain("kube-root-ca.crt");
});

test("the API server comes back on the same port with the same data", async () => {
  await kubectl("create configmap kept");
  await cluster.stopApiServer();
  await expect(kubectl("get configmap kept")).rejects.toThrow("refused");
  await cluster.startApiServer();
  expect(await kubectl("get configmap kept -o name")).toBe("configmap/kept\n");
});

test("its files are private, the user's own are untouched, and stop leaves nothing", async () => {
  expect(statSync(cluster.dir).mode & 0o777).toBe(0o700);
  expect(statSync(cluster.kubeconfig).mode & 0o777).toBe(0o600);
  await kubectl("get namespaces");
  expect(readdirSync(home.dir, { recursive: true })).toEqual([".kube", ".kube/config"]);
  expect(readFileSync(join(home.dir, ".kube/config"), "utf8")).toBe("mine");

  const processes = () => execFileSync("ps", ["-Awwo", "args="], { encoding: "utf8" });
  const marks = [cluster.dir, `--secure-port=${new URL(cluster.url).port}`];
  for (const mark of marks) expect(processes()).toContain(mark);
  await cluster.stop();
  for (const mark of marks) expect(processes()).not.toContain(mark);
  expect(existsSync(cluster.dir)).toBe(false);
});
