import { ConfigMap, Job, PersistentVolumeClaim, Pod, Secret, StatefulSet } from "lastrites";
import { startHarness, startKubelet, until } from "lastrites/testing";
import { afterAll, describe, expect, onTestFinished, test, vi } from "vitest";

const harness = await startHarness();
const { client } = harness;
afterAll(() => harness.stop());

async function node(options = {}) {
  const namespace = await harness.namespace();
  const kubelet = startKubelet(harness.cluster, { namespace, ...options });
  harness.defer(() => kubelet.stop());
  const pod = (name: string, container = {}, spec = {}) =>
    until(() =>
      client.create(Pod, {
        metadata: { namespace, name },
        spec: { restartPolicy: "Never", containers: [{ name: "main", image: "none", ...container }], ...spec },
      }),
    );
  return { namespace, pod };
}

const phase = (pod: { metadata: { name: string } }, wanted: string) =>
  harness.until(Pod, pod, ({ status }) => status?.phase === wanted);
const claimSpec = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };

describe.concurrent("the stand-in kubelet", () => {
  test("a StatefulSet becomes ready, and its claim is protected until its Pod has gone", async () => {
    const { namespace } = await node();
    const labels = { app: "a" };
    const set = await client.create(StatefulSet, {
      metadata: { namespace, name: "a" },
      spec: {
        replicas: 2,
        serviceName: "a",
        selector: { matchLabels: labels },
        template: { metadata: { labels }, spec: { containers: [{ name: "main", image: "none" }] } },
        volumeClaimTemplates: [{ metadata: { name: "data" }, spec: claimSpec }],
      },
    });
    await harness.until(StatefulSet, set, ({ status }) => status?.readyReplicas === 2);
    const claim = { namespace, name: "data-a-1" };
    await client.delete(PersistentVolumeClaim, claim);
    expect(await client.get(PersistentVolumeClaim, claim)).toBeDefined();
    await client.delete(StatefulSet, set);
    await harness.gone(PersistentVolumeClaim, claim);
    await harness.gone(Pod, { namespace, name: "a-0" });
  });

  test("Jobs complete unless the test fails them", async () => {
    const run = (pod: { metadata: { name: string } }) => (pod.metadata.name.startsWith("bad") ? "Failed" : undefined);
    const { namespace } = await node({ run });
    const template = { spec: { restartPolicy: "Never", containers: [{ name: "main", image: "none" }] } };
    for (const [name, type] of Object.entries({ good: "Complete", bad: "Failed" })) {
      const job = await client.create(Job, { metadata: { namespace, name }, spec: { backoffLimit: 0, template } });
      await harness.condition(Job, job, { type });
    }
  });

  test("no Pod is bound whose claim is missing or terminating", async () => {
    const { namespace, pod } = await node();
    const metadata = { namespace, name: "dying", finalizers: ["example.com/hold"] };
    await client.delete(
      PersistentVolumeClaim,
      await client.create(PersistentVolumeClaim, { metadata, spec: claimSpec }),
    );
    const mounting = (claimName: string) =>
      pod(claimName, {}, { volumes: [{ name: "data", persistentVolumeClaim: { claimName } }] });
    const waiting = [await mounting("dying"), await mounting("missing")];
    await phase(await pod("later"), "Succeeded");
    for (const one of waiting) expect((await client.get(Pod, one))?.spec?.nodeName).toBeUndefined();
  });

  test("a command waits for its Secret, then runs with its environment resolved", async () => {
    const { namespace, pod } = await node({ execute: { env: { IMAGE: "base" } } });
    await client.create(ConfigMap, { metadata: { namespace, name: "settings" }, data: { HOST: "db" } });
    const created = await pod("dump", {
      command: ["sh", "-c", 'printf "%s|" "$IMAGE" "$URL" "$PASSWORD" "$POD" "$@"; exit 3', "sh"],
      args: ["$(PG_HOST)", "$$(PG_HOST)", "$(UNSET)"],
      envFrom: [{ prefix: "PG_", configMapRef: { name: "settings" } }, { secretRef: { name: "no", optional: true } }],
      env: [
        { name: "URL", value: "pg://$(PG_HOST)/$(POD)" },
        { name: "PASSWORD", valueFrom: { secretKeyRef: { name: "login", key: "password" } } },
        { name: "POD", valueFrom: { fieldRef: { fieldPath: "metadata.name" } } },
      ],
    });
    const pending = await harness.until(Pod, created, ({ status }) => status?.containerStatuses?.[0]?.state?.waiting);
    expect(pending.status?.phase).toBe("Pending");
    await client.create(Secret, { metadata: { namespace, name: "login" }, stringData: { password: "$(PG_HOST)$$" } });
    expect((await phase(created, "Failed")).status?.containerStatuses?.[0]?.state?.terminated).toMatchObject({
      exitCode: 3,
      message: "base|pg://db/$(POD)|$(PG_HOST)$$|dump|db|$(PG_HOST)|$(UNSET)|",
    });
  });

  test("a running command's Pod can be deleted", async () => {
    const { pod } = await node({ execute: true });
    const running = await phase(await pod("long", { command: ["sleep", "600"] }), "Running");
    await client.delete(Pod, running);
    await harness.gone(Pod, running);
  });
});

test("many Pods that wait out a busy server together cause no warning", async () => {
  const [namespace, proxy] = [await harness.namespace(), await harness.proxy()];
  const spec = { restartPolicy: "Never", containers: [{ name: "main", image: "none" }] };
  const create = (_, index) => until(() => client.create(Pod, { metadata: { namespace, name: `p${index}` }, spec }));
  const pods = await Promise.all(Array.from({ length: 16 }, create));
  const warn = vi.fn();
  process.on("warning", warn);
  onTestFinished(() => void process.off("warning", warn));
  proxy.fail("/binding", 429, { times: pods.length });
  const kubelet = startKubelet(proxy, { namespace });
  harness.defer(() => kubelet.stop());
  for (const pod of pods) await phase(pod, "Succeeded");
  expect(warn).not.toHaveBeenCalled();
});
