import { describe, expect, test } from "vitest";
import { annotations, approval, conditionOf, externalName, NotCreated, Secret, secretData, step } from "lastrites";
import { together, wait } from "lastrites";
import { until } from "lastrites/testing";
import { latch } from "../lifecycle/fixture.ts";
import { Network, useClouds } from "./fixture.ts";

const { harness, client, scene, ready, annotate, says, remove } = await useClouds({ controllers: false });
const importing = (name) => ({ "import.lastrites.dev/cloud": name });
const fail = (error) => () => Promise.reject(error as Error);
const never = () => new Promise(() => {});

describe.concurrent("a resource's life", () => {
  test("it is created, updated, repaired and deleted, with a log line for each change", async (t) => {
    const { start, create, cloud } = await scene(t);
    const { log } = await start({ poll: "100ms" });
    const network = await ready(await create());
    expect(externalName(network)).toBe("id-1");
    expect(conditionOf(network, "external.lastrites.dev/cloud")?.reason).toBe("Available");
    await ready(await client.patch(Network, network, { spec: { size: 2 } }));
    expect(cloud.resources.get("id-1").size).toBe(2);
    cloud.resources.get("id-1").size = 9;
    await until(() => cloud.resources.get("id-1").size === 2);
    await remove(network);
    expect(cloud.ids).toEqual([]);
    expect(log.filter(({ change }) => change).map(({ change, externalName }) => [change, externalName])).toEqual(
      ["Create", "Update", "Update", "Delete"].map((change) => [change, "id-1"]),
    );
    expect(cloud.count("disconnect")).toBe(cloud.count("connect"));
  });

  test("polling, at the object's own interval, writes nothing", async (t) => {
    const { start, create, cloud, proxy } = await scene(t);
    await start({ poll: "1h" });
    await ready(await create({ secret: "conn" }, { annotations: { "lastrites.dev/poll-interval": "1s" } }));
    proxy.clearLog();
    const seen = cloud.count("observe");
    await until(() => cloud.count("observe") >= seen + 3);
    expect(proxy.writes.filter(({ path }) => !path.includes("/events"))).toEqual([]);
  });

  test("an upgrade that removes the part holds the deletion, until the part is back", async (t) => {
    const { start, create, cloud } = await scene(t);
    const first = await start();
    const network = await ready(await create());
    await first.stop();
    const second = await start({}, { parts: [], reconcile: () => wait("idle") });
    await says(network, /idle/);
    await client.delete(Network, network);
    await says(network, /no longer has the part "cloud", which may have left an external resource/);
    await second.stop();
    await start();
    await harness.gone(Network, network);
    expect(cloud.ids).toEqual([]);
  });

  test("late initialisation fills in only what is unset", async (t) => {
    const { start, create, cloud } = await scene(t);
    cloud.resources.set("old", { size: 3, chose: { size: 3, zone: "north" } });
    await start();
    const network = await create({ size: 5 }, { annotations: importing("old") });
    await harness.until(Network, network, ({ spec }) => spec.zone);
    expect((await ready(network)).spec).toMatchObject({ size: 5, zone: "north" });
    expect(cloud.resources.get("old").size).toBe(5);
  });

  test("with Observe alone nothing is changed, and deletion needs no credentials", async (t) => {
    const { start, create, cloud } = await scene(t);
    cloud.resources.set("old", { size: 3, chose: { zone: "north" } });
    await start();
    await says(await create({ policies: ["Observe"] }, { name: "b" }), /lack Create/);
    const network = await ready(await create({ policies: ["Observe"] }, { annotations: importing("old") }));
    expect(network.spec.zone).toBeUndefined();
    cloud.before.connect = fail(new Error("access denied"));
    await remove(network);
    expect([...cloud.resources]).toMatchObject([["old", { size: 3 }]]);
  });

  test("a misspelt policy holds the object, and does not orphan its resource", async (t) => {
    const { start, create, cloud } = await scene(t);
    let policies = ["*"];
    await start({ policies: () => policies });
    const network = await ready(await create());
    policies = ["Observe", "delete"];
    await client.delete(Network, network);
    await says(network, /"delete" is no management policy/);
    expect(cloud.ids).toEqual(["id-1"]);
  });

  test("an accepted delete holds the object until the resource is absent, and is repeated if it fails", async (t) => {
    const { start, create, cloud } = await scene(t);
    cloud.deletesLater = true;
    await start();
    const network = await ready(await create());
    await client.delete(Network, network);
    await says(network, /"id-1" still exists/);
    const seen = cloud.count("observe");
    await until(() => cloud.count("observe") > seen + 1);
    expect(cloud.count("delete")).toBe(1);
    cloud.resources.get("id-1").deleting = false;
    await until(() => cloud.count("delete") === 2);
    cloud.before.observe = fail(new Error("the cloud is down"));
    await says(network, /the cloud is down/);
    cloud.resources.clear();
    cloud.before.observe = undefined;
    await harness.gone(Network, network);
  });

  test("an object for which nothing was created goes without credentials", async (t) => {
    const { start, create, cloud } = await scene(t);
    cloud.before.connect = fail(new Error("access denied"));
    await start();
    await remove(await says(await create(), /access denied/));
    await remove(await says(await create({ credentials: "missing" }), /missing does not exist/));
    cloud.before = { create: fail(new NotCreated("over quota")) };
    const refused = await says(await create(), /over quota/);
    await until(() => cloud.count("create") > 1);
    cloud.before.connect = fail(new Error("access denied"));
    await remove(refused);
  });
});

describe.concurrent("a create in doubt", () => {
  test("an old copy of the object and a resource that hides make no second one", async (t) => {
    const { start, create, cloud, proxy } = await scene(t);
    cloud.hidesNew = true;
    // This operator has seen the object with its finalizer and no claim, and hears nothing more.
    const [stalled, late] = [latch(), await harness.proxy()];
    cloud.before.connect = () => ((cloud.before.connect = undefined), stalled);
    await start({ createGrace: "1h" }, {}, late);
    const network = await create();
    await until(() => cloud.count("connect") === 1);
    late.holdEvents("/networks");
    const first = await start({ createGrace: "1h" });
    await says(network, /nothing shows of the create/);
    stalled.open();
    await until(() => late.writes.some(({ status, body }) => status === 409 && body.includes("announced")));
    late.cut();
    expect(proxy.replayEvents("/networks")).toBeGreaterThan(0);

    await client.delete(Network, network);
    await harness.condition(Network, network, { type: "Deleting", message: /nothing shows of the create/ });
    expect(cloud.ids).toEqual(["id-1"]);
    cloud.hidden.clear();
    await until(() => cloud.ids.length === 0);
    await first.crash();
    await start();
    await harness.gone(Network, network);
    expect(cloud.count("create")).toBe(1);
  });

  test("deleted while the cloud is slow: the finalizer came first, and the cloud ends empty", async (t) => {
    const { start, create, cloud } = await scene(t);
    const slow = latch();
    cloud.before.connect = () => slow;
    await start();
    const network = await create();
    await until(() => cloud.calls.length > 0);
    expect((await client.get(Network, network)).metadata.finalizers).toEqual(["cloud.lastrites.dev/network"]);
    await client.delete(Network, network);
    slow.open();
    await harness.gone(Network, network);
    expect(cloud.count("create")).toBe(0);
  });

  const placings = { alone: (part) => part, "in a group": (part) => together("all", [part]) };
  test.for(Object.keys(placings))("deleted during a create, %s: its name outlasts a crash", async (placing, t) => {
    const { start, create, cloud, part } = await scene(t);
    const parts = () => [placings[placing](part({}))];
    const inFlight = latch();
    cloud.before.create = () => inFlight;
    const first = await start({}, { parts: parts(), beforeDelete: [step("backup", () => wait("a long backup"))] });
    const network = await create();
    await until(() => cloud.count("create"));
    await client.delete(Network, network);
    inFlight.open();
    expect(externalName(await says(network, /a long backup/))).toBe("id-1");
    await first.crash();
    await start({}, { parts: parts() });
    await harness.gone(Network, network);
    expect(cloud.ids).toEqual([]);
  });

  test("a write that fails after a create loses neither the name nor what was told once", async (t) => {
    const { start, create, cloud, proxy } = await scene(t);
    cloud.after.create = () => proxy.fail({ write: true, path: "/networks/" }, 500, { times: 4 });
    await start();
    const network = await ready(await create({ secret: "conn" }));
    expect([externalName(network), cloud.ids]).toEqual(["id-1", ["id-1"]]);
    expect(secretData(await client.get(Secret, { ...network.metadata, name: "conn", uid: undefined })).token).toBe(
      "told-once-2",
    );
  });

  async function crashDuringCreate(t, when, changes: (cloud) => object = () => ({})) {
    const stage = await scene(t);
    const { start, create, cloud } = stage;
    cloud[when].create = never;
    const first = await start(changes(cloud));
    const network = await create();
    await until(() => cloud.count("create"));
    await first.crash();
    cloud[when].create = undefined;
    return { ...stage, network, restart: () => start(changes(cloud)) };
  }

  test("after a crash, even deletion waits for a person to say what was made", async (t) => {
    const { cloud, network, restart } = await crashDuringCreate(t, "after");
    await restart();
    await says(network, /its answer was lost/);
    await client.delete(Network, network);
    await harness.condition(Network, network, { type: "Deleting", message: /its answer was lost/ });
    await annotate(network, importing("id-1"));
    await harness.gone(Network, network);
    expect([cloud.count("create"), cloud.ids]).toEqual([1, []]);
  });

  test("a crash, and then a replace that erases the mark, make no second one", async (t) => {
    const { cloud, network, restart } = await crashDuringCreate(t, "after");
    await client.patch(Network, network, { metadata: { annotations: null, finalizers: null } });
    await restart();
    await says(network, /its answer was lost/);
    expect(externalName(await ready(await annotate(network, importing("id-1"))))).toBe("id-1");
    expect(cloud.ids).toEqual(["id-1"]);
  });

  test("a create that timed out is tried again only when a person says that it made nothing", async (t) => {
    const { start, create, cloud } = await scene(t);
    cloud.before.create = fail(new Error("timed out"));
    await start();
    const network = await says(await create(), /its answer was lost/);
    expect(cloud.count("create")).toBe(1);
    cloud.before.create = undefined;
    const [, key, value] = /(not-created\S+)=(\S+)/.exec(conditionOf(network, "Synced").message);
    await ready(await annotate(network, { [key]: value }));
    expect(cloud.ids).toEqual(["id-1"]);
  });

  const settling = { find: ({ find }) => ({ find }), "a name with the UID": () => ({ name: (o) => o.metadata.uid }) };
  for (const [how, changes] of Object.entries(settling)) {
    test.for(["before", "after"])(`with ${how}, a crash %s the create needs nobody`, async (when, t) => {
      const { cloud, network, restart } = await crashDuringCreate(t, when, changes);
      await restart();
      expect([externalName(await ready(network))]).toEqual(cloud.ids);
      await remove(network);
      expect(cloud.ids).toEqual([]);
    });
  }

  test("a plain name proves nothing: what appeared under it meanwhile is not adopted", async (t) => {
    const { cloud, network, restart } = await crashDuringCreate(t, "before", () => ({ name: () => "shop" }));
    cloud.resources.set("shop", { size: 7 });
    await restart();
    await says(network, /may have made "shop"/);
    expect(cloud.resources.get("shop").size).toBe(7);
  });
});

describe.concurrent("whose resource it is", () => {
  const copyOf = ({ metadata: { annotations } }, name) => ({ name, annotations });

  test("one that exists is left alone until it is imported", async (t) => {
    const { start, create, cloud } = await scene(t);
    cloud.resources.set("shop", { size: 7 });
    await start({ name: () => "shop" });
    await remove(await says(await create(), /this object did not create it/));
    expect(cloud.resources.get("shop").size).toBe(7);
    const network = await says(await create({}, { annotations: importing("shpo") }), /"shpo".*does not exist/);
    await remove(await ready(await annotate(network, importing("shop"))));
    expect([cloud.count("create"), cloud.ids]).toEqual([0, []]);
  });

  /** One object that created a resource, and one that imported it. */
  async function sharing(t, controller = {}) {
    const { start, create, cloud } = await scene(t);
    await start({}, controller);
    const creator = await ready(await create());
    return { cloud, creator, importer: await ready(await create({}, { name: "b", annotations: importing("id-1") })) };
  }

  test.for([
    ["creator", "importer"],
    ["importer", "creator"],
  ])("the %s does not delete what the %s still has", async ([first, last], t) => {
    const { cloud, [first]: going, [last]: staying } = await sharing(t);
    await client.delete(Network, going);
    await says(going, new RegExp(`"id-1" is also the resource of Network \\S+/${staying.metadata.name}\\.`));
    await annotate(going, { [annotations.skip("cloud")]: going.metadata.uid });
    await harness.gone(Network, going);
    expect(cloud.ids).toEqual(["id-1"]);
    await remove(staying);
    expect(cloud.ids).toEqual([]);
  });

  test("a person can have a shared resource deleted all the same", async (t) => {
    const { cloud, importer } = await sharing(t);
    await client.delete(Network, importer);
    await says(importer, /is also the resource of/);
    await annotate(importer, { [annotations.approve("cloud")]: importer.metadata.uid });
    await harness.gone(Network, importer);
    expect(cloud.ids).toEqual([]);
  });

  test("two that share a resource can be deleted together, and it outlives the hooks of both", async (t) => {
    const { cloud, creator, importer } = await sharing(t, { beforeDelete: [approval("backup")] });
    const backUp = (network) => annotate(network, { [annotations.approve("backup")]: network.metadata.uid });
    for (const network of [creator, importer]) await client.delete(Network, network);
    await backUp(creator);
    await says(creator, /is also the resource of/);
    expect(cloud.ids).toEqual(["id-1"]);
    await backUp(importer);
    for (const network of [creator, importer]) await harness.gone(Network, network);
    expect(cloud.ids).toEqual([]);
  });

  test("two creates under one name, in two accounts, do not hold each other", async (t) => {
    const { start, create, cloud } = await scene(t);
    const inAccount = (verb) => (call) =>
      cloud.external[verb]({ ...call, name: `${call.object.metadata.name}'s ${call.name}` });
    const [observe, made, remover] = ["observe", "create", "delete"].map(inAccount);
    await start({ name: () => "shop", observe, create: async (call) => void (await made(call)), delete: remover });
    const first = await ready(await create());
    await ready(await create({}, { name: "b" }));
    await remove(first);
    expect(cloud.ids).toEqual(["b's shop"]);
  });

  test("importing another does not drop the first", async (t) => {
    const { start, create, cloud } = await scene(t);
    cloud.resources.set("other", { size: 1 });
    await start();
    await remove(await says(await annotate(await ready(await create()), importing("other")), /would leak/));
    expect(cloud.ids).toEqual(["other"]);
  });

  test("a copied manifest gets its own, and a copied import is held", async (t) => {
    const { start, create, cloud } = await scene(t);
    cloud.resources.set("old", { size: 1 });
    await start();
    const copy = await ready(await create({}, copyOf(await ready(await create()), "b")));
    expect(externalName(copy)).toBe("id-2");
    await remove(copy);
    const importer = await ready(await create({}, { name: "c", annotations: importing("old") }));
    await remove(await says(await create({}, copyOf(importer, "d")), /this is a copy of/));
    expect(cloud.ids).toEqual(["old", "id-1"]);
  });

  test("a restored manifest waits to be told, if the original's resource is still there", async (t) => {
    const { start, create, cloud } = await scene(t);
    await start();
    const original = await ready(await create({ policies: ["Observe", "Create"] }));
    await remove(original);
    const restored = await says(await create({}, copyOf(original, "a")), /was restored/);
    await remove(await ready(await annotate(restored, importing("id-1"))));
    expect([cloud.count("create"), cloud.ids]).toEqual([1, []]);
    expect(externalName(await ready(await create({}, copyOf(original, "a"))))).toBe("id-2");
  });

  test("kubectl replace erases the record, and the status brings it back", async (t) => {
    const { start, create, cloud, namespace } = await scene(t);
    const first = await start();
    const network = await ready(await create());
    await first.crash();
    const { apiVersion, kind } = network;
    const input = JSON.stringify({ apiVersion, kind, metadata: { name: "a", namespace }, spec: { size: 2 } });
    await harness.cluster.kubectl(["replace", "-f", "-"], { input });
    expect((await client.get(Network, network)).metadata.annotations).toBeUndefined();
    await start();
    await ready(network);
    expect([...cloud.resources]).toMatchObject([["id-1", { size: 2 }]]);
    await remove(network);
    expect(cloud.ids).toEqual([]);
  });
});
