import { describe, expect, test } from "vitest";
import { conditionOf, ConfigMap, done, Namespace, Operator, recordOf, step, wait } from "lastrites";
import { until } from "lastrites/testing";
import { finalizer, latch, useWidgets, Widget } from "./fixture.ts";

const { harness, client, scene } = await useWidgets();

describe("others go first", () => {
  test("hooks run at once, and nothing is taken down until other finalizers have gone", async () => {
    const { start, create, note, calls, at, drop } = await scene();
    await start({ beforeDelete: [step("backup", note("backup"))], cleanup: note("cleanup") });
    const widget = await harness.ready(Widget, await create("a", { finalizers: ["other.io/x", "other.io/y"] }));
    await client.delete(Widget, widget);
    await at(widget, "gate");
    await drop(widget, "other.io/x");
    const message = /^gate: waiting for other finalizers: other.io\/y$/;
    await harness.condition(Widget, widget, { type: "Deleting", reason: "WaitingForFinalizers", message });
    expect(calls).toEqual(["backup"]);
    await drop(widget, "other.io/y");
    await harness.gone(Widget, widget);
    expect(calls).toEqual(["backup", "cleanup"]);
  });

  test("waitFor names whom to wait for, and a release removes our entries and no others", async () => {
    const { start, create, note, calls, at, drop } = await scene();
    await start({ waitFor: ["other.io/x"], cleanup: note("cleanup") });
    const widget = await harness.ready(
      Widget,
      await create("a", { finalizers: [finalizer, "other.io/x", "other.io/y", finalizer] }),
    );
    await client.delete(Widget, widget);
    await at(widget, "gate");
    expect(calls).toEqual([]);
    await drop(widget, "other.io/x");
    const left = await harness.until(Widget, widget, ({ metadata }) => !metadata.finalizers.includes(finalizer));
    expect(left.metadata.finalizers).toEqual(["other.io/y"]);
    expect(conditionOf(left, "Deleting").message).not.toContain("waiting");
    expect(calls).toEqual(["cleanup"]);
  });

  test("Crossplane's finalizer and foregroundDeletion are not waited for, but orphan is", async () => {
    const { start, create, calls, at } = await scene();
    await start({ cleanup: (widget) => (calls.push(widget.metadata.name), done()) });
    const make = async (name, finalizers?) => harness.ready(Widget, await create(name, { finalizers }));
    const [orphaned, foreground, managed] = [
      await make("o"),
      await make("f"),
      await make("m", ["finalizer.managedresource.crossplane.io"]),
    ];
    harness.cluster.pauseControllers();
    harness.defer(() => harness.cluster.resumeControllers());
    await client.delete(Widget, orphaned, { propagation: "Orphan" });
    await client.delete(Widget, foreground, { propagation: "Foreground" });
    await client.delete(Widget, managed);
    await at(orphaned, "gate");
    await until(() => calls.length === 2);
    expect(calls.toSorted()).toEqual(["f", "m"]);
    harness.cluster.resumeControllers();
    await harness.gone(Widget, orphaned);
    expect(calls[2]).toBe("o");
  });

  test("peers that wait for each other go in order of name, after everyone's hooks", async () => {
    const { start, create, note, calls, at, held } = await scene();
    const slow = latch();
    const widget = await create();
    await Promise.all(
      ["c", "a", "b"].map((peer) => {
        const hook = async () => (await (peer === "c" && slow), calls.push(`hook ${peer}`), done());
        return start(
          { conditions: false, beforeDelete: [step("hook", hook)], cleanup: note(`cleanup ${peer}`) },
          {},
          `${peer}.example.com`,
        );
      }),
    );
    for (const peer of "abc") await held(widget, `${peer}.example.com/widget`);
    await client.delete(Widget, widget);
    for (const peer of "ab") await at(widget, "gate", "waiting", `${peer}.example.com/widget`);
    expect(calls.toSorted()).toEqual(["hook a", "hook b"]);
    slow.open();
    await harness.gone(Widget, widget);
    expect(calls.slice(2)).toEqual(["hook c", "cleanup a", "cleanup b", "cleanup c"]);
  });
});

describe("identity is the UID", () => {
  test("a stale terminating view starts no teardown on a successor of the same name", async () => {
    const { start, create, calls, proxy, drop } = await scene();
    const old = await create("a", { finalizers: [finalizer] });
    await client.delete(Widget, old);
    const firstWrite = proxy.holdRequest({ write: true, path: "/widgets/" });
    proxy.holdEvents();
    await start({ cleanup: (widget) => (calls.push(widget.metadata.uid), done()) });
    await firstWrite.hit;
    await drop(old, finalizer);
    const successor = await create("a", { finalizers: ["other.io/x"] });
    firstWrite.release();
    const ready = await harness.ready(Widget, successor);
    expect(ready.metadata.finalizers).toEqual(["other.io/x", finalizer]);
    expect(conditionOf(ready, "Deleting")).toBeUndefined();
    expect(calls).toEqual([]);
  });

  test("a teardown that resumes proves its view fresh first", async () => {
    const { start, create, note, calls, proxy, at, drop } = await scene();
    const first = await start({ cleanup: () => wait("slow") });
    const widget = await harness.ready(Widget, await create());
    await client.delete(Widget, widget);
    await harness.condition(Widget, await at(widget, "main"), { type: "Deleting", message: /slow/ });
    await first.crash();
    const proof = proxy.holdRequest({ write: true, path: "/widgets/" });
    proxy.holdEvents();
    const second = await start({ cleanup: note("cleanup") });
    await proof.hit;
    await drop(widget, finalizer);
    proof.release();
    await until(async () => (await proof.hit).status === 404);
    await second.stop();
    expect(calls).toEqual([]);
  });

  test("a late status write does not land on a successor", async () => {
    const { start, create, proxy } = await scene();
    const late = proxy.holdRequest({ path: "/status" });
    await start({
      reconcile: (widget, ctx) => (widget.spec.size === 1 ? (ctx.setStatus({ note: "old" }), done()) : wait("new")),
    });
    const old = await create();
    await late.hit;
    await client.delete(Widget, old);
    const successor = await create("a", {}, { size: 2 });
    late.release();
    expect(
      (await harness.condition(Widget, successor, { type: "Ready", status: "False" })).status.note,
    ).toBeUndefined();
  });

  test("a copied manifest skips nothing", async () => {
    const { start, create, note, calls, at, annotate, drop } = await scene();
    const first = await start({ beforeDelete: [step("backup", note("backup"))], cleanup: () => wait("slow") });
    const widget = await harness.ready(Widget, await create());
    await annotate(widget, { "skip.lastrites.dev/never": widget.metadata.uid });
    await client.delete(Widget, widget);
    const { metadata, status } = await harness.condition(Widget, await at(widget, "main"), {
      type: "Deleting",
      reason: "TearingDown",
    });
    await first.crash();
    await drop(widget, finalizer);
    const copy = await create("a", { annotations: metadata.annotations, finalizers: metadata.finalizers });
    await client.patchStatus(Widget, copy, status);
    await client.delete(Widget, copy);
    await start({
      beforeDelete: [step("backup", note("backup")), step("never", note("never"))],
      cleanup: note("cleanup"),
    });
    await harness.gone(Widget, copy);
    expect(calls).toEqual(["backup", "backup", "never", "cleanup"]);
  });

  test("with events held back and old ones replayed, no finished step runs again and nothing is reported", async () => {
    const { start, create, note, calls, proxy } = await scene();
    const lag = () => (proxy.holdEvents(), calls.push("backup"), done());
    const { handle, log } = await start({
      reconcile: note("build"),
      beforeDelete: [step("backup", lag)],
      cleanup: note("cleanup"),
    });
    const widget = await harness.ready(Widget, await create());
    await client.delete(Widget, widget);
    await harness.gone(Widget, widget);
    handle.enqueue(widget);
    proxy.restore();
    await until(() => handle.objects().length === 0);
    expect(proxy.replayEvents()).toBeGreaterThan(3);
    await harness.ready(Widget, await create("b"));
    expect(calls).toEqual(["build", "backup", "cleanup", "build"]);
    expect(log.filter(({ level }) => level !== "info")).toEqual([]);
  });

  test("a step that changes its object or writes to it corrupts nothing and does not wake itself", async () => {
    const { start, create, calls } = await scene();
    const { handle } = await start({
      reconcile: async (widget, ctx) => {
        calls.push(widget.metadata.name);
        await ctx.client.patch(Widget, widget, { metadata: { labels: { visit: String(calls.length) } } });
        widget.metadata.finalizers.length = widget.spec.size = 0;
        return done();
      },
      cleanup: () => done(),
    });
    await harness.ready(Widget, await create());
    await harness.ready(Widget, await create("b"));
    expect(handle.objects().map(({ spec, metadata }) => [spec.size, metadata.finalizers])).toEqual(
      Array(2).fill([1, [finalizer]]),
    );
    expect(calls).toEqual(["a", "b"]);
  });
});

describe("no finalizer is stranded", () => {
  const selector = { matchLabels: { ours: "yes" } };
  const labels = selector.matchLabels;
  const leave = (widget) => client.patch(Widget, widget, { metadata: { labels: null } });

  test.each(["up", "down"])(
    "an object that leaves the scope while the operator is %s is released, with nothing destroyed",
    async (state) => {
      const { start, create, note, calls, held } = await scene();
      const controller = { selector, parts: [{ name: "disk", cleanup: note("cleanup"), release: note("release") }] };
      const first = await start(controller);
      const [widget, stranger] = [await held(await create("a", { labels })), await create("b")];
      if (state === "down") await first.crash();
      await leave(widget);
      if (state === "down") await start(controller);
      expect(
        (await harness.until(Widget, widget, ({ metadata }) => !metadata.finalizers)).metadata.annotations,
      ).toBeUndefined();
      expect(await client.get(Widget, stranger)).toEqual(stranger);
      expect(calls).toEqual(["release"]);
    },
  );

  test("one that is deleted just as it is being released finishes its plan", async () => {
    const { start, create, note, calls, proxy } = await scene();
    await start({ selector, cleanup: note("cleanup") });
    const widget = await harness.ready(Widget, await create("a", { labels }));
    const release = proxy.holdRequest({ write: true, path: "/widgets/" });
    await leave(widget);
    await release.hit;
    await client.delete(Widget, widget);
    release.release();
    await harness.gone(Widget, widget);
    expect(calls).toEqual(["cleanup"]);
  });

  test("one whose namespace is terminating finishes its plan, and its Events go to default", async () => {
    const { start, create, note, calls, namespace, event } = await scene();
    await start({
      selector,
      beforeDelete: [step("once", () => (calls.push("once") > 1 ? done() : wait("later", { after: 50 })))],
      cleanup: note("cleanup"),
    });
    const widget = await harness.ready(Widget, await create("a", { labels }));
    await client.delete(Namespace, { name: namespace });
    await leave(widget);
    await harness.gone(Widget, widget);
    expect(calls).toEqual(["once", "once", "cleanup"]);
    expect((await event(widget, "Waiting")).metadata.namespace).toBe("default");
  });

  test("a namespace selector follows the namespace's labels", async () => {
    const { start, create, held, namespace, note, calls } = await scene();
    await start({ namespaceSelector: selector, cleanup: note("cleanup") });
    const widget = await create();
    await client.patch(Namespace, { name: namespace }, { metadata: { labels } });
    await held(widget);
    await client.patch(Namespace, { name: namespace }, { metadata: { labels: { ours: null } } });
    await harness.until(Widget, widget, ({ metadata }) => !metadata.finalizers);
    expect(calls).toEqual([]);
  });

  test("a spec that does not validate is not built, and does not block teardown", async () => {
    const { start, create, note, calls } = await scene();
    await start({ reconcile: note("build"), cleanup: (widget) => (calls.push(`cleanup ${widget.spec.size}`), done()) });
    const widget = await create("a", {}, { size: 13 });
    await harness.condition(Widget, widget, { type: "Synced", status: "False", message: /spec\.size: is unlucky/ });
    await client.delete(Widget, widget);
    await harness.gone(Widget, widget);
    expect(calls).toEqual(["cleanup 13"]);
  });

  test("an earlier operator's finalizer is replaced on a live object, and served on a terminating one", async () => {
    const { start, create, note, calls } = await scene();
    const [live, going] = [
      await create("a", { finalizers: ["oldFinalizer", "other.io/x"] }),
      await create("b", { finalizers: ["oldFinalizer"] }),
    ];
    await client.delete(Widget, going);
    await start({
      takeOver: ["oldFinalizer"],
      beforeDelete: [step("backup", note("backup"))],
      cleanup: note("cleanup"),
    });
    expect((await harness.ready(Widget, live)).metadata.finalizers).toEqual(["other.io/x", finalizer]);
    await harness.gone(Widget, going);
    expect(calls).toEqual(["backup", "cleanup"]);
  });

  test("on someone else's kind, cached as metadata, steps get the whole object and waits show in the record", async () => {
    const namespace = await harness.namespace();
    const operator = new Operator({ name: "test.lastrites.dev" });
    const check = (map) => (map.data.state === "safe" ? done() : wait(`it is ${map.data.state}`));
    const handle = operator.control(ConfigMap, { metadataOnly: true, selector, beforeDelete: [step("check", check)] });
    await harness.run(operator, { namespaces: [namespace] });
    const map = await client.create(ConfigMap, {
      metadata: { name: "a", namespace, labels },
      data: { state: "in use" },
    });
    await until(() => handle.summary().held === 1);
    expect(handle.objects().map(({ data }) => data)).not.toContainEqual(map.data);
    await client.delete(ConfigMap, map);
    await harness.until(
      ConfigMap,
      map,
      (object) => recordOf(object, handle.finalizer).current?.reason === "it is in use",
    );
    await client.patch(ConfigMap, map, { data: { state: "safe" } });
    await harness.gone(ConfigMap, map);
  });
});
