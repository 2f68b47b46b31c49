/** The commands, run as a person runs them. */
import { readFile, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { afterEach, describe, expect, test } from "vitest";
import {
  approval,
  child,
  ClusterRole,
  conditionOf,
  ConfigMap,
  CustomResourceDefinition,
  defineKind,
  done,
  isTerminating,
  need,
  Secret,
  step,
  TerminalError,
  wait,
  z,
} from "lastrites";
import { until } from "lastrites/testing";
import { holdName } from "../../src/lifecycle/holds.ts";
import { gather, openSession } from "../../src/oncall/gather.ts";
import { livenessOf } from "../../src/oncall/liveness.ts";
import { abandon, proposeAbandoning } from "../../src/oncall/ways/abandon.ts";
import { followDeletion } from "../../src/oncall/ways/delete.ts";
import { drainByReleasing, proposeReleasing } from "../../src/oncall/ways/drain.ts";
import { letGo } from "../../src/oncall/ways/let-go.ts";
import { proposeSteering, steer } from "../../src/oncall/ways/steer.ts";
import { bundleInto, Database, leading, needs, ownedBy, useScenes, Volume } from "./fixture.ts";

const { harness, client, cluster, scene, cli, run, event, finalizersOn } = await useScenes();
const main = await bundleInto(cluster.dir);
afterEach(() => harness.reset());

const cleanup = () => done();
const fail = (message) => () => Promise.reject(new Error(message));
const disk = child("disk", Volume, (db) => ({ metadata: { name: db.metadata.name }, spec: {} }), { hold: true });
const crossplane = "finalizer.managedresource.crossplane.io";
const isHeld = ({ metadata }) => metadata.finalizers?.length;
const succeeds = (stdout) => ({ code: 0, stderr: "", stdout: expect.stringMatching(stdout) });
const refuses = (stderr) => expect.objectContaining({ code: 1, stderr: expect.stringMatching(stderr) });
const think = async (thought) => gather<ReturnType<typeof thought>>(await openSession(client), thought);

describe("why", () => {
  test("works as a plugin of kubectl, and gives its findings as data", async () => {
    const { stuck, namespace } = await scene();
    await stuck("a", "example.com/a");
    const script = `#!/bin/sh\nexec '${process.execPath}' '${main}' "$@"\n`;
    await writeFile(join(cluster.dir, "kubectl-lastrites"), script, { mode: 0o755 });
    const args = ["lastrites", "why", "CM", "a", "-n", namespace, "-o", "json"];
    const { code, stdout } = await run(cluster.kubectlPath, args, { PATH: cluster.dir });
    expect(code).toBe(0);
    expect(JSON.parse(stdout).causes).toMatchObject([{ code: "finalizer", inferred: true, object: { name: "a" } }]);
  });

  test("prints no control character of an object's, and quotes its name in a command", async () => {
    const name = "it's\u001b[2J\u009b $(id)";
    await client.delete(
      ClusterRole,
      await client.create(ClusterRole, { metadata: { name, finalizers: ["example.com/b"] } }),
    );
    const [one, all] = await Promise.all([
      cli("why", "clusterrole", name, "--kubeconfig", cluster.kubeconfig),
      cli("why", "-A"),
    ]);
    for (const { stdout } of [one, all])
      expect(stdout.replaceAll("\n", "")).toMatch(/^\P{Cc}*it's\\u001b\[2J\\u009b\P{Cc}*$/u);
    expect(one.stdout).toContain(`/it'\\''s\\u001b[2J\\u009b $(id)' --kubeconfig ${cluster.kubeconfig}\n`);
  });

  test("a typo, an unknown kind, a denial and an unreachable cluster each get one line", async () => {
    const nobody = await cluster.kubeconfigFor({ namespace: "default", name: "nobody" });
    const proxy = await harness.proxy();
    const closed = join(cluster.dir, "closed");
    await writeFile(closed, await readFile(proxy.kubeconfig));
    await proxy.stop();
    const cases = [
      [["cm/nonesuch"], 'there is no ConfigMap "nonesuch" in namespace default'],
      [["databse/a"], 'the server has no type "databse"'],
      [["secret/a", "--kubeconfig", nobody], 'cannot get resource "secrets"'],
      [["-A", "--kubeconfig", nobody], "cannot list resource"],
      [["cm/a", "--kubeconfig", closed], "no answer from"],
    ] as const;
    for (const [args, cause] of cases)
      expect(await cli("why", ...args)).toEqual({
        code: 1,
        stdout: "",
        stderr: expect.stringMatching(`^error: .*${cause}.*\n$`),
      });
  });
});

describe("delete", () => {
  test("a dry run changes nothing; a real one shows the plan advancing, and an approval lets it end", async () => {
    const { start, database, create, cli, at } = await scene();
    await start({ beforeDelete: [step("backup", cleanup), approval("sign-off")], parts: [disk] });
    const db = await harness.ready(Database, await database());
    await create(ConfigMap, "notes", ownedBy(db));
    expect(await cli("delete", "database/orders", "--dry-run")).toEqual(
      succeeds(/hook backup[^]*hook sign-off[^]*part disk[^]*Volume .*orders[^]*dependents go with it[^]*notes/),
    );
    expect(isTerminating(await client.get(Database, db))).toBe(false);

    const deleting = cli("delete", "database/orders");
    await at(db, "sign-off");
    const impatient = await cli("delete", "database/orders", "--timeout", "1ms");
    expect(impatient).toEqual(refuses("timed out"));
    expect(impatient.stdout).toMatch(/orders: backup: done\norders: sign-off: waiting: .*\norders: disk: pending\n/);
    expect(await cli("approve", "database/orders", "--step", "sign-off", "--yes")).toEqual(
      succeeds(/then destroyed: part disk/),
    );
    expect(await deleting).toEqual(succeeds(/is terminating\n[^]*orders is gone\.\n$/));
    expect((await event(db, "StepApproved")).note).toBe("sign-off approved by admin");
  });

  test("an object is not gone because its version is served no longer, but is once its CRD has gone", async () => {
    const { create } = await scene();
    const Crate = defineKind({ group: "moving.example.com", version: "v1", kind: "Crate", spec: z.object({}) });
    const crd = await client.create(CustomResourceDefinition, Crate.crd);
    const crate = await until(() => create(Crate, "a", { finalizers: ["example.com/a"] }), "the CRD");
    const session = await openSession(client);
    await client.delete(Crate, crate);
    const [v1] = crd.spec.versions;
    const versions = [
      { ...v1, served: false },
      { ...v1, name: "v2", storage: false },
    ];
    await client.patch(CustomResourceDefinition, crd, { spec: { versions } });
    await until(() => client.get(Crate, crate).then(() => false, Boolean), "v1 to go");

    const states = [];
    const following = followDeletion(session, crate, { timeout: Infinity, onState: ({ text }) => states.push(text) });
    await until(() => states.some((text) => /Crate .* is terminating/.test(text)), "the object to be found in v2");
    await client.delete(CustomResourceDefinition, crd);
    await client.patch({ ...Crate, apiVersion: "moving.example.com/v2" }, crate, { metadata: { finalizers: null } });
    await following;
    await harness.gone(CustomResourceDefinition, crd);
    await followDeletion(session, crate, { timeout: Infinity, onState: () => undefined });
  });
});

describe("retry and skip", () => {
  test("a backup that always fails keeps the data past its deadline, until a recorded skip", async () => {
    const { start, database, cli } = await scene();
    let destroyed = false;
    const { log } = await start({
      beforeDelete: [step("backup", fail("bucket is full"), { deadline: "100ms" })],
      cleanup: () => ((destroyed = true), done()),
    });
    const db = await database();
    await client.delete(Database, db);
    const overdue = await harness.condition(Database, db, { type: "Overdue" });
    expect(conditionOf(overdue, "Deleting").message).toContain("backup: bucket is full");
    const skip = ["skip", "database/orders", "--step", "backup", "--reason", "test data"];
    const unasked = await cli(...skip);
    expect(unasked).toEqual(refuses("pass --yes"));
    expect(unasked.stdout).toMatch(/then destroyed, without backup: part main[^]*cannot tell whether operator/);
    expect(destroyed).toBe(false);

    expect(await cli(...skip, "--yes")).toEqual(succeeds("skip asked for by admin"));
    await harness.gone(Database, db);
    expect(destroyed).toBe(true);
    expect((await event(db, "SkipRequested")).note).toBe("skip backup asked for by admin: test data");
    expect(JSON.stringify(log)).toContain("backup skipped by admin: test data");
  });

  test("a selector retries what it matches, and nothing else", async () => {
    const { start, database, cli, at } = await scene();
    let mended = false;
    await start({ cleanup: () => (mended ? done() : Promise.reject(new TerminalError("no"))) });
    const [a, b, other] = await Promise.all(["a", "b", "c"].map((tier) => database(tier, { labels: { tier } })));
    await Promise.all([a, b, other].map((db) => client.delete(Database, db).then(() => at(db, "main", "blocked"))));
    mended = true;
    expect(await cli("retry", "databases", "-l", "tier in (a, b)", "-y")).toEqual(succeeds(/\/a: retry[^]*\/b: retry/));
    await Promise.all([a, b].map((db) => harness.gone(Database, db)));
    expect(JSON.stringify(await at(other, "main", "blocked"))).not.toContain("lastrites.dev/retry");
  });

  test("a skipped part's children stay, without their parent's hold", async () => {
    const { start, database, namespace, at } = await scene();
    await start({ beforeDelete: [approval("sign-off")], parts: [disk] });
    const db = await harness.ready(Database, await database());
    await client.delete(Database, db);
    const skipping = (step) => async () => {
      const object = await client.get(Database, db);
      return think((facts) => proposeSteering(facts, [object], { act: "skip", step }));
    };
    await at(db, "sign-off");
    await expect(skipping("dsik")()).rejects.toThrow('no unfinished step "dsik"; it has sign-off, disk');
    const { items, effects } = await skipping("disk")();
    expect(JSON.stringify(effects)).toContain(`left behind: part disk (Volume ${namespace}/orders)`);
    await steer(client, items[0], { by: "test" });
    await steer(client, (await skipping("sign-off")()).items[0], { by: "test" });
    await harness.gone(Database, db);
    const left = await client.get(Volume, { namespace, name: "orders" });
    expect([isTerminating(left), left.metadata.finalizers]).toEqual([false, undefined]);
  });
});

describe("abandon", () => {
  test("keeps Crossplane's finalizer while the garbage collector's is there, which a provider would take for its own", async () => {
    const { create, cli } = await scene();
    const db = await create(Database, "orders", { finalizers: [crossplane] });
    await create(ConfigMap, "usage", { ...ownedBy(db), finalizers: ["example.com/a"] });
    await client.delete(Database, db, { propagation: "Foreground" });
    expect(await cli("abandon", "database/orders", "--finalizer", crossplane, "-y")).toEqual(
      refuses("still has foregroundDeletion; .* destroy the external resource at once"),
    );
    expect(await finalizersOn(Database, db)).toContain(crossplane);
    expect(await cli("why", "database/orders")).toEqual(succeeds("Do not remove this one"));
  });

  test("with the operator gone, it saves, records, removes one finalizer and lets go of what is then unused", async () => {
    const { start, database, create, cli, at, finalizer, namespace } = await scene();
    const [own, shared] = [await create(Secret, "own"), await create(Secret, "shared")];
    const running = await start({
      needs: [...needs, need(Secret, () => "shared", { id: "shared" })],
      parts: [disk],
      waitFor: [],
      cleanup: fail("cluster eu-1 is unreachable"),
    });
    const db = await harness.ready(
      Database,
      await database("orders", { finalizers: ["example.com/a"] }, { secret: "own" }),
    );
    await harness.ready(Database, await database("other"));
    await client.delete(Database, db);
    await at(db, "main", "failed");
    await running.stop();

    const { stdout } = await cli(
      "abandon",
      "database/orders",
      "--finalizer",
      finalizer,
      "--reason",
      "eu-1 burned",
      "-y",
      "--let-go",
    );
    expect(await finalizersOn(Database, db)).toEqual(["example.com/a"]);
    expect((await event(db, "Abandoned")).note).toBe(
      `${finalizer} abandoned by admin: eu-1 burned; part main is left behind (cluster eu-1 is unreachable); part disk (Volume ${namespace}/orders) is left behind`,
    );
    const path = join(cluster.dir, /Saved (.*)/.exec(stdout)[1]);
    expect(JSON.parse(await readFile(path, "utf8"))).toMatchObject({
      spec: { secret: "own" },
      metadata: { finalizers: ["example.com/a", finalizer] },
    });
    expect((await stat(path)).mode & 0o777).toBe(0o600);
    expect(await finalizersOn(Secret, own)).toEqual([]);
    expect(await finalizersOn(Volume, { namespace, name: "orders" })).toEqual([]);
    expect(await finalizersOn(Secret, shared)).toHaveLength(1);
  });

  test("in a terminating namespace, it is still recorded, and a running operator logs it", async () => {
    const { start, database, cli, at, finalizer, namespace } = await scene();
    const { log } = await start({ beforeDelete: [step("backup", () => wait("slow"))] });
    const db = await database("orders", { finalizers: [crossplane] });
    await cluster.kubectl(["delete", "namespace", namespace, "--wait=false"]);
    await at(db, "backup");
    expect(await cli("abandon", "database/orders", "--finalizer", crossplane, "-y")).toEqual(
      refuses("destroy the external resource at once"),
    );
    expect(await cli("abandon", "database/orders", "--finalizer", finalizer, "-y", "--reason", "test data")).toEqual(
      succeeds("then destroyed, without backup: the external resource"),
    );
    expect((await event(db, "Abandoned")).metadata.namespace).toBe("default");
    await until(() => JSON.stringify(log).includes("abandoned by admin: test data"), "the operator's log", {
      timeout: "20s",
    });
  });

  test("nothing is removed from a successor, or if the manifest cannot be saved", async () => {
    const { stuck } = await scene();
    const first = await client.get(ConfigMap, await stuck("a", "example.com/a"));
    const [item] = (await think((facts) => proposeAbandoning(facts, [first], "example.com/a"))).items;
    const into = (directory) => abandon(client, item, { by: "test" }, { directory, onSaved: () => {} });
    await expect(into(cluster.kubeconfig)).rejects.toThrow("EEXIST");
    expect(await finalizersOn(ConfigMap, first)).toEqual(["example.com/a"]);
    await client.patch(ConfigMap, first, { metadata: { finalizers: null } });
    const second = await stuck("a", "example.com/a");
    expect(await into(cluster.dir)).toBe(false);
    expect(await finalizersOn(ConfigMap, second)).toEqual(["example.com/a"]);
  });

  test("a need that has found a new user since the proposal stays held", async () => {
    const { start, database, create, at, finalizer } = await scene();
    const secret = await create(Secret, "login");
    await start({ needs, cleanup: () => wait("slow") });
    const db = await database("orders", {}, { secret: "login" });
    await harness.until(Secret, secret, isHeld);
    await client.delete(Database, db);
    const stuck = await at(db, "main");
    const { items, unused } = await think((facts) => proposeAbandoning(facts, [stuck], finalizer));
    await harness.ready(Database, await database("late", {}, { secret: "login" }));
    await abandon(client, items[0], { by: "test" }, { directory: cluster.dir, onSaved: () => {} });
    expect(await letGo(client, unused)).toMatchObject([{ object: { metadata: { name: "login" } } }]);
  });
});

describe("drain", () => {
  async function estate(controller = {}, options = {}) {
    const here = await scene();
    const secret = await here.create(Secret, "login");
    const running = await here.start({ needs, parts: [disk], ...controller }, options);
    const db = await harness.ready(Database, await here.database("orders", {}, { secret: "login" }));
    return { ...here, secret, running, db, volume: { namespace: here.namespace, name: "orders" } };
  }

  test("--delete runs every plan, and leaves a child to its parent", async () => {
    const childDeletedEarly = [];
    const backup = step("backup", async ({ metadata: { name, namespace } }) => {
      childDeletedEarly.push(isTerminating(await client.get(Volume, { name, namespace })));
      return childDeletedEarly.length > 1 ? done() : wait("slow");
    });
    const { operator, db, secret, volume } = await estate({ beforeDelete: [backup] }, { volumes: { cleanup } });
    expect(await cli("drain", operator, "--delete", "-y")).toEqual(
      succeeds(/Delete 1 Database, 1 Volume[^]*can be uninstalled/),
    );
    expect([await client.get(Database, db), await client.get(Volume, volume)]).toEqual([undefined, undefined]);
    expect(await finalizersOn(Secret, secret)).toEqual([]);
    expect(new Set(childDeletedEarly)).toEqual(new Set([false]));
  });

  test("--release keeps the holds while the operator turns out to run, and then frees all with nothing destroyed", async () => {
    const { operator, cli, db, secret, volume, running } = await estate();
    const held = [
      [Database, db],
      [Secret, secret],
      [Volume, volume],
    ] as const;
    const drain = { operator, namespace: volume.namespace };
    const { items } = await think((facts) => proposeReleasing(facts, drain));
    const putBack = () => harness.until(Database, db, isHeld);
    const releasing = drainByReleasing(await openSession(client), drain, items, { by: "test" }, putBack);
    await expect(releasing).rejects.toThrow("is still running");
    for (const [kind, object] of held) expect(await finalizersOn(kind, object)).toHaveLength(1);
    await running.stop();
    expect(await cli("drain", operator, "--release", "-y")).toEqual(
      succeeds("drained for now. No Lease .* drain again"),
    );
    for (const [kind, object] of held) expect(await finalizersOn(kind, object)).toEqual([]);
    await client.delete(Database, db);
    await until(
      async () => (await client.list(ConfigMap, { namespace: volume.namespace })).length === 1,
      "the witness to be collected",
    );
    expect(isTerminating(await client.get(Volume, volume))).toBe(false);
  });

  test("--release keeps the holds if the operator has taken its Lease meanwhile, and is final once that is given up", async () => {
    const options = leading({ namespace: "default" });
    const { operator, cli, start, namespace, secret, running } = await estate({}, options);
    await running.stop();
    const drain = { operator, namespace };
    const { items } = await think((facts) => proposeReleasing(facts, drain));
    // As one that is slow, it puts nothing back.
    const idle = await start({ cleanup, filter: () => false, name: "idle" }, options);
    const settle = () => until(async () => (await think((facts) => livenessOf(facts, operator))).state === "alive");
    const releasing = drainByReleasing(await openSession(client), drain, items, { by: "test" }, settle);
    await expect(releasing).rejects.toThrow("will put its finalizers back");
    expect(await finalizersOn(Secret, secret)).toHaveLength(1);
    await idle.stop();
    expect(await cli("drain", operator, "--release", "-y")).toEqual(succeeds("is drained from namespace"));
    expect(await finalizersOn(Secret, secret)).toEqual([]);
  });

  test("--release changes nothing under a live Lease, or while it would let a deletion go ahead", async () => {
    const { operator, cli, db, secret, running } = await estate({}, leading({ namespace: "default" }));
    expect(await cli("drain", operator, "--release", "-y")).toEqual(refuses("would put its finalizers back"));
    await running.stop();
    await client.delete(Secret, secret);
    expect(await cli("drain", operator, "--release", "-y")).toEqual(refuses("would let a deletion go ahead: Secret"));
    expect(await finalizersOn(Database, db)).toHaveLength(1);
  });

  test("--release frees a need whose users went with their CRD, and leaves a namesake finalizer alone", async () => {
    const { operator, create, namespace, finalizer } = await scene();
    const hold = { v: 1, finalizer, apiVersion: "uninstalled.example.com/v1", kind: "Database" };
    const name = holdName(finalizer);
    const secret = await create(Secret, "login", { finalizers: [name], annotations: { [name]: JSON.stringify(hold) } });
    const foreign = await create(ConfigMap, "foreign", { finalizers: [`${operator}/other`] });
    const drain = { operator, namespace };
    const { items, effects } = await think((facts) => proposeReleasing(facts, drain));
    await drainByReleasing(await openSession(client), drain, items, { by: "test" });
    expect(await finalizersOn(Secret, secret)).toEqual([]);
    expect(await finalizersOn(ConfigMap, foreign)).toHaveLength(1);
    expect(JSON.stringify(effects)).toMatch(/Left alone.*foreign/);
  });
});
