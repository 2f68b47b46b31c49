import { expect, test } from "vitest";
import { conditionOf, done, recordOf, step, TerminalError, wait } from "lastrites";
import { until } from "lastrites/testing";
import { finalizer, latch, useWidgets, Widget } from "./fixture.ts";

const { harness, client, scene } = await useWidgets({ controllers: false });

test.each([
  [0, 1],
  [0, 3],
  [2, 2],
])("with %i hooks and %i parts, a life costs two writes and its end one more than its steps", async (hooks, parts) => {
  const { start, create, note, calls, writes, proxy } = await scene();
  const names = (prefix, count) => Array.from({ length: count }, (_, index) => `${prefix}${index}`);
  await start({
    beforeDelete: names("hook", hooks).map((name) => step(name, note(name))),
    parts: names("part", parts).map((name) => ({ name, reconcile: note(`+${name}`), cleanup: note(`-${name}`) })),
  });
  const widget = await harness.ready(Widget, await create());
  expect(writes()).toHaveLength(2);
  await client.delete(Widget, widget);
  await harness.gone(Widget, widget);
  expect(calls).toEqual([...names("+part", parts), ...names("hook", hooks), ...names("-part", parts).reverse()]);
  await until(() => proxy.writes.every(({ status }) => status));
  expect(proxy.writes.map(({ status }) => status)).toEqual(Array(2 + hooks + parts + 1).fill(200));
});

test("no part runs before the finalizer is stored", async () => {
  const { start, create, proxy, calls } = await scene();
  const refusals = proxy.fail({ write: true, path: "/widgets/" }, 500, { times: 3 });
  await start({
    reconcile: async (widget) => (
      calls.push(`${refusals.hits} ${(await client.get(Widget, widget)).metadata.finalizers.join()}`),
      done()
    ),
    cleanup: () => done(),
  });
  await harness.ready(Widget, await create());
  expect(calls).toEqual([`3 ${finalizer}`]);
});

test("a controller with nothing to take down adds no finalizer, and removes one left by an earlier version", async () => {
  const { start, create } = await scene();
  const [fresh, old] = [await create("fresh"), await create("old", { finalizers: ["other.io/x", finalizer] })];
  await start({ reconcile: () => done() });
  expect((await harness.ready(Widget, fresh)).metadata).not.toHaveProperty("finalizers");
  expect((await harness.ready(Widget, fresh)).metadata).not.toHaveProperty("annotations");
  expect((await harness.ready(Widget, old)).metadata.finalizers).toEqual(["other.io/x"]);
});

test("an object that vanishes with work left is reported, and nothing is destroyed", async () => {
  const { start, create, note, calls, at, drop, event } = await scene();
  await start({ beforeDelete: [step("backup", () => wait("slow"))], cleanup: note("cleanup") });
  const widget = await harness.ready(Widget, await create());
  await client.delete(Widget, widget);
  await at(widget, "backup");
  await drop(widget, finalizer);
  expect((await event(widget, "PossibleLeak")).type).toBe("Warning");
  expect(calls).toEqual([]);
});

test("at a start, objects with work left come before those that are settled", async () => {
  const { start, create, calls } = await scene();
  const visit = ({ metadata }) => (calls.push(metadata.name), done());
  const controller = { reconcile: visit, cleanup: visit, concurrency: 1 };
  const first = await start(controller);
  const [, going] = await Promise.all(
    ["a-settled", "c-going"].map(async (name) => harness.ready(Widget, await create(name))),
  );
  await first.stop();
  await create("b-new");
  await client.delete(Widget, going);
  calls.length = 0;
  await start(controller);
  await until(() => calls.length === 3);
  expect(calls).toEqual(["c-going", "b-new", "a-settled"]);
});

test("a controller that held no finalizer reports no leak", async () => {
  const { start, create } = await scene();
  const { log } = await start({
    reconcile: ({ metadata }) => (metadata.name === "a" ? wait("slow") : done()),
    concurrency: 1,
  });
  const widget = await create("a", { finalizers: ["other.io/x"] });
  await harness.condition(Widget, widget, { type: "Ready", status: "False" });
  await client.delete(Widget, widget);
  await harness.ready(Widget, await create("b"));
  expect(log.filter(({ level }) => level !== "info")).toEqual([]);
});

test("after a crash, stored steps are not repeated, and the current one has the same key and the outputs", async () => {
  const { start, create, note, calls } = await scene();
  const seen = [];
  const plan = (answer) => ({
    beforeDelete: [
      step("first", note("first", { id: 7 })),
      step("second", (_, ctx) => (seen.push([ctx.key, ctx.outputs, ctx.signal]), answer)),
    ],
    cleanup: note("cleanup"),
  });
  const first = await start(plan(latch()));
  const widget = await harness.ready(Widget, await create());
  await client.delete(Widget, widget);
  await until(() => seen.length);
  await first.crash();
  expect(seen[0][2].aborted).toBe(true);
  await start(plan(done()));
  await harness.gone(Widget, widget);
  expect(calls).toEqual(["first", "cleanup"]);
  expect(seen.map(([key, outputs]) => [key, outputs])).toEqual(
    Array(2).fill([expect.stringMatching(/^[0-9a-f]{32}$/), { first: { id: 7 } }]),
  );
  expect(seen[1][0]).toBe(seen[0][0]);
});

test.each(["fail", "loseReply"])("a write that meets %s is retried without its step", async (fault) => {
  const { start, create, calls, proxy } = await scene();
  const troubled = (name) => () => {
    calls.push(name);
    if (fault === "fail") proxy.fail({ write: true, path: "/widgets/" }, 500, { times: 2 });
    else proxy.loseReply({ write: true, path: "/widgets/" });
    return done();
  };
  await start({ beforeDelete: [step("backup", troubled("backup"))], cleanup: troubled("cleanup") });
  const widget = await harness.ready(Widget, await create());
  await client.delete(Widget, widget);
  await harness.gone(Widget, widget);
  expect(calls).toEqual(["backup", "cleanup"]);
});

test("clean-up waits for a build that is in flight, and later parts are not built", async () => {
  const { start, create, note, calls, proxy, event } = await scene();
  const creating = latch();
  const slow = async () => (calls.push("creating"), await creating, calls.push("created"), done());
  await start({
    parts: [
      { name: "a", reconcile: slow, cleanup: note("-a") },
      { name: "b", reconcile: note("+b"), cleanup: note("-b") },
    ],
  });
  const widget = await create();
  await until(() => calls.length);
  await client.delete(Widget, widget);
  expect((await event(widget, "Waiting")).note).toBe("a: the deletion waits for its build to end");
  creating.open();
  await harness.gone(Widget, widget);
  expect(calls).toEqual(["creating", "created", "-b", "-a"]);
  expect(proxy.writes.filter(({ status }) => status >= 300)).toEqual([]);
});

test.each([
  ["throws", () => Promise.reject(new Error("disk full")), "failed", "disk full"],
  ["throws no Error", () => AbortSignal.abort("just text").throwIfAborted(), "failed", "just text"],
  ["forgets to return", () => undefined, "failed", "the step returned nothing, not done() or wait(reason)"],
  ["returns true", () => true, "failed", "the step returned a boolean, not done() or wait(reason)"],
  ["gives up", () => Promise.reject(new TerminalError("no such disk")), "blocked", "no such disk"],
  [
    "has too much to say",
    () => done("x".repeat(5000)),
    "blocked",
    "the step's output has 5002 bytes; the limit is 4096",
  ],
])("a hook that %s holds its object, says so, and stops no other", async (_, backup, state, reason) => {
  const { start, create, calls, at, event } = await scene();
  await start({
    beforeDelete: [step("backup", (widget) => (widget.metadata.name === "bad" ? backup() : done()))],
    cleanup: (widget) => (calls.push(widget.metadata.name), done()),
    concurrency: 1,
  });
  const [bad, good] = [
    await harness.ready(Widget, await create("bad")),
    await harness.ready(Widget, await create("good")),
  ];
  await client.delete(Widget, bad);
  expect(recordOf(await at(bad, "backup", state), finalizer).current.reason).toBe(reason);
  const shown = await harness.condition(Widget, bad, { type: "Synced", status: "False" });
  expect(conditionOf(shown, "Deleting")).toMatchObject({ reason: "RunningHooks", message: `backup: ${reason}` });
  expect((await event(bad, state === "failed" ? "StepFailed" : "StepBlocked")).note).toBe(`backup: ${reason}`);
  await client.delete(Widget, good);
  await harness.gone(Widget, good);
  expect(calls).toEqual(["good"]);
});

test("a live object's later parts wait for an earlier one, and see its output", async () => {
  const { start, create, calls } = await scene();
  let up = false;
  const { handle } = await start({
    parts: [
      { name: "server", reconcile: () => (up ? done("10.0.0.1") : wait("booting", { after: "1h" })) },
      {
        name: "dns",
        reconcile: (_, ctx) => (calls.push(ctx.outputs.server), ctx.setStatus({ note: ctx.outputs.server }), done()),
      },
    ],
  });
  const widget = await harness.condition(Widget, await create(), {
    type: "Ready",
    status: "False",
    reason: "Creating",
    message: /^server: booting$/,
  });
  expect(calls).toEqual([]);
  up = true;
  handle.enqueue(widget);
  expect((await harness.ready(Widget, widget)).status.note).toBe("10.0.0.1");
  expect(calls).toEqual(["10.0.0.1"]);
});

test.each([
  ["intact", {}],
  ["erased", { "progress.lastrites.dev/test.lastrites.dev_widget": null }],
])("with the record %s, no hook runs once the gate is passed, not even a new one", async (_, change) => {
  const { start, create, note, calls, at, annotate } = await scene();
  const old = await start({ beforeDelete: [step("backup", note("backup"))], cleanup: () => wait("dropping") });
  const widget = await harness.ready(Widget, await create());
  await client.delete(Widget, widget);
  await harness.condition(Widget, await at(widget, "main"), { type: "Deleting", reason: "TearingDown" });
  await old.crash();
  await annotate(widget, change);
  await start({ beforeDelete: [step("new", note("new")), step("backup", note("backup"))], cleanup: note("cleanup") });
  await harness.gone(Widget, widget);
  expect(calls).toEqual(["backup", "cleanup"]);
});

test("a hook added while the first clean-up ran does not run, though only the condition was stored", async () => {
  const { start, create, note, calls } = await scene();
  const old = await start({ cleanup: () => (calls.push("dropped"), latch()) });
  const widget = await harness.ready(Widget, await create());
  await client.delete(Widget, widget);
  await until(() => calls.length);
  await old.crash();
  await start({ beforeDelete: [step("backup", note("backup"))], cleanup: note("cleanup") });
  await harness.gone(Widget, widget);
  expect(calls).toEqual(["dropped", "cleanup"]);
});

test("a graceful stop lets the running step finish and be stored, and starts no other", async () => {
  const { start, create, note, calls, record } = await scene();
  const backup = latch();
  const running = await start({
    beforeDelete: [step("backup", async () => (calls.push("backup"), await backup, done()))],
    cleanup: note("cleanup"),
  });
  const widget = await harness.ready(Widget, await create());
  await client.delete(Widget, widget);
  await until(() => calls.length);
  const stopped = running.stop();
  backup.open();
  await stopped;
  expect((await record(widget)).done.map(({ step }) => step)).toEqual(["backup"]);
  expect(calls).toEqual(["backup"]);
});
