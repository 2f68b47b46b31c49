/** Stuck deletions under a lastrites operator. */
import { describe, expect, test } from "vitest";
import { annotations, approval, child, done, Namespace, Secret, step, TerminalError, wait } from "lastrites";
import { hookCrds, hookOperator, PreDeleteHook } from "../../src/hooks/index.ts";
import { recordKey } from "../../src/lifecycle/record.ts";
import { Database, leading, needs, ownedBy, useScenes, Volume } from "./fixture.ts";

const { harness, client, cluster, scene, diagnosis } = await useScenes({ crds: hookCrds() });

const cleanup = () => done();
const backup = (run, options?) => ({ beforeDelete: [step("backup", run, options)], cleanup });
const fail = (error) => () => {
  throw error;
};
const annotate = (object, annotations) => client.patch(Database, object, { metadata: { annotations } });

async function deleted(controller, options?) {
  const here = await scene();
  const running = await here.start(controller, typeof options === "function" ? options(here) : options);
  const db = await here.database();
  await client.delete(Database, db);
  return { ...here, db, running };
}

describe.concurrent("why names the root cause", () => {
  test("a step that keeps failing, with every step's state and the operator's Lease", async () => {
    const beforeDelete = [
      step("quiesce", cleanup),
      step("backup", fail(new Error("bucket is full")), { deadline: "1h" }),
    ];
    const { db } = await deleted({ beforeDelete, cleanup }, leading);
    const { text, commands } = await diagnosis(Database, db, "step-failing");
    expect(text).toMatch(
      /is alive.*\n.*quiesce: done\n.*backup: failed: bucket is full \(for \d+s, deadline in \d+m\)\n.*main: pending/,
    );
    expect(commands.map((command) => command.split(" ")[1])).toEqual(["retry", "skip"]);
  });

  test("a terminal error, under an operator that has no Lease", async () => {
    const { db } = await deleted(backup(fail(new TerminalError("no such bucket"))));
    expect((await diagnosis(Database, db, "step-blocked")).text).toMatch(/cannot tell whether operator .* is running/);
  });

  test("a step that fails in a terminating namespace, with no guess about an operator that runs outside the cluster", async () => {
    const { start, database, namespace: name } = await scene();
    await start(backup(fail(new Error("bucket is full"))));
    await database();
    await client.delete(Namespace, { name });
    const { text } = await diagnosis(Namespace, { name }, "step-failing");
    expect(text).toContain("it has no Lease");
    expect(text).not.toContain("inferred");
  });

  test("a step that waits, and one that waits for a person", async () => {
    const [slow, signed] = await Promise.all([
      deleted(backup(() => wait("40% done"))),
      deleted({ beforeDelete: [approval("sign-off")] }),
    ]);
    expect((await diagnosis(Database, slow.db, "step-waiting")).text).toContain("40% done");
    expect((await diagnosis(Database, signed.db, "approval")).commands[0]).toMatch(
      /^lastrites approve .* --step sign-off$/,
    );
  });

  test("a pause, which comes before the step that it stopped at", async () => {
    const { db, at } = await deleted(backup(() => wait("slow")));
    await at(db, "backup");
    await annotate(db, { [annotations.paused]: "true" });
    await diagnosis(Database, db, "paused");
  });

  test("an operator that has given up its Lease", async () => {
    const { db, at, running, namespace } = await deleted(
      backup(() => wait("slow")),
      leading,
    );
    await at(db, "backup");
    await running.stop();
    expect((await diagnosis(Database, db, "operator-down")).commands[0]).toBe(
      `kubectl get deployments -n ${namespace}`,
    );
  });

  test("a finalizer that nobody serves, since its operator's account went with the namespace", async () => {
    const { start, database, namespace: name, finalizer } = await scene();
    const kubeconfig = await cluster.kubeconfigFor({ namespace: name, name: "operator" });
    await cluster.kubectl([
      "-n",
      name,
      "create",
      "rolebinding",
      "operator",
      "--clusterrole=cluster-admin",
      `--serviceaccount=${name}:operator`,
    ]);
    const running = await start({ cleanup }, { kubeconfig, ...leading({ namespace: name }) });
    const db = await database();
    // A namespace kills its Pods first.
    await running.crash();
    await client.delete(Namespace, { name });
    await harness.condition(Namespace, { name }, { type: "NamespaceFinalizersRemaining" });
    const { cause, text } = await diagnosis(Namespace, { name }, "unserved", { later: 60_000 });
    expect(cause).toMatchObject({
      summary: `nobody is serving the finalizer ${finalizer}`,
      object: { uid: db.metadata.uid },
    });
    expect(text).toContain("the plan has not begun; the operator is stopped, or");
  });

  test("a foreign finalizer that the gate waits for", async () => {
    const { start, database, at } = await scene();
    await start({ cleanup });
    const db = await database("orders", { finalizers: ["example.com/audit"] });
    await client.delete(Database, db);
    await at(db, "gate");
    const { report } = await diagnosis(Database, db, "finalizer");
    expect(report.causes.map(({ summary }) => summary)).toEqual([expect.stringContaining("example.com/audit")]);
  });

  test("a gate that waits for Crossplane's finalizer, which waits for it", async () => {
    const { start, database } = await scene();
    const finalizers = ["finalizer.managedresource.crossplane.io"];
    await start({ cleanup, waitFor: finalizers });
    const db = await database("orders", { finalizers });
    await client.delete(Database, db);
    expect((await diagnosis(Database, db, "cycle")).text).not.toContain("abandon");
  });

  test("a record that was erased, and one that is damaged", async () => {
    const { db, at, finalizer, running, start } = await deleted(backup(() => wait("slow")));
    await at(db, "backup");
    await running.stop();
    await annotate(db, { [recordKey(finalizer)]: "{" });
    await diagnosis(Database, db, "record-unreadable");
    await annotate(db, { [recordKey(finalizer)]: null });
    await start(backup(() => wait("slow")));
    await diagnosis(Database, db, "record-lost");
  });

  test("a need with a live user, then with one whose backup fails, and that is no cycle", async () => {
    const { start, database, create, at } = await scene();
    await start({ ...backup(fail(new Error("no"))), needs });
    const db = await database("orders", {}, { secret: "login" });
    const secret = await harness.until(
      Secret,
      await create(Secret, "login", ownedBy(db)),
      ({ metadata }) => metadata.finalizers,
    );
    await client.delete(Secret, secret);
    expect((await diagnosis(Secret, secret, "need-in-use")).on).toBe("orders");
    await client.delete(Database, db, { propagation: "Foreground" });
    await at(db, "backup", "failed");
    expect((await diagnosis(Secret, secret, "step-failing")).on).toBe("orders");
    expect((await diagnosis(Database, db, "step-failing")).report.causes).toHaveLength(1);
  });

  test("a hold whose user had its finalizer stripped while the operator was down", async () => {
    const { start, database, create } = await scene();
    const secret = await create(Secret, "login");
    const running = await start({ cleanup, needs });
    const db = await database("orders", {}, { secret: "login" });
    await harness.until(Secret, secret, ({ metadata }) => metadata.finalizers);
    await running.stop();
    await client.patch(Database, db, { metadata: { finalizers: null } });
    await client.delete(Secret, secret);
    await diagnosis(Secret, secret, "hold-stranded");
  });

  test("a child that its live parent holds, then a parent that waits for that child's own plan", async () => {
    const { start, database, namespace, at } = await scene();
    const parts = [child("disk", Volume, () => ({ metadata: { name: "disk" }, spec: {} }), { hold: true })];
    await start({ parts }, { volumes: { cleanup: fail(new Error("still attached")) } });
    const db = await harness.ready(Database, await database());
    const disk = await harness.until(
      Volume,
      { namespace, name: "disk" },
      ({ metadata }) => metadata.finalizers?.length === 2,
    );
    await client.delete(Volume, disk);
    expect((await diagnosis(Volume, disk, "parent-live")).on).toBe("orders");
    await client.delete(Database, db);
    await at(db, "disk");
    expect((await diagnosis(Database, db, "step-failing")).on).toBe("disk");
  });

  test("a deleted hook that still protects an object, and then that object's approval", async () => {
    const { create, namespace: name } = await scene();
    await harness.run(hookOperator(), { kubeconfig: cluster.kubeconfig });
    const target = { apiVersion: Volume.apiVersion, kind: "Volume", selector: { matchLabels: { hook: name } } };
    const hook = await client.create(PreDeleteHook, {
      metadata: { name },
      spec: { target, steps: [{ name: "sign-off", approval: {} }] },
    });
    const volume = await harness.until(
      Volume,
      await create(Volume, "data", { labels: { hook: name } }),
      ({ metadata }) => metadata.finalizers,
    );
    await client.delete(PreDeleteHook, hook);
    expect((await diagnosis(PreDeleteHook, hook, "hook-in-use")).on).toBe("data");
    await client.delete(Volume, volume);
    expect((await diagnosis(PreDeleteHook, hook, "approval")).on).toBe("data");
  });
});
