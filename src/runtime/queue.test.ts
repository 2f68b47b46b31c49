import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { Priority, Queue } from "./queue.ts";

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

/** Each piece of work takes 10 ms. */
function queueOf(concurrency) {
  const started: string[] = [];
  const queue = new Queue(concurrency, async (key) => {
    started.push(key);
    await new Promise((resolve) => setTimeout(resolve, 10));
  });
  queue.open();
  return { queue, started };
}

test("a key runs once however often it was added, and once more if added while it ran", async () => {
  const { queue, started } = queueOf(4);
  for (const key of "aaab") queue.add(key, Priority.fresh);
  await vi.advanceTimersByTimeAsync(5);
  for (const key of "aa") queue.add(key, Priority.fresh);
  await vi.advanceTimersByTimeAsync(1);
  expect(started).toEqual(["a", "b"]);
  await vi.runAllTimersAsync();
  expect(started).toEqual(["a", "b", "a"]);
});

test("fresh work overtakes timers and the backlog, also for a key that is in the backlog", async () => {
  const { queue, started } = queueOf(1);
  for (const key of "abc") queue.add(key, Priority.backlog);
  queue.add("due", Priority.due);
  queue.add("c", Priority.fresh);
  await vi.runAllTimersAsync();
  expect(started).toEqual(["c", "due", "a", "b"]);
});

test("the backlog rests between its slices while fresh work runs, and still goes on", async () => {
  const { queue, started } = queueOf(4);
  queue.add("fresh", Priority.fresh);
  await vi.advanceTimersByTimeAsync(1);
  queue.add("old", Priority.backlog);
  await vi.advanceTimersByTimeAsync(4);
  expect(started).toEqual(["fresh"]);
  await vi.advanceTimersByTimeAsync(2);
  expect(started).toEqual(["fresh", "old"]);
});

test("the backlog is not starved", async () => {
  const { queue, started } = queueOf(1);
  queue.add("old", Priority.backlog);
  for (let key = 0; key < 200; key++) queue.add(String(key), Priority.fresh);
  await vi.runAllTimersAsync();
  expect(started.indexOf("old")).toBeLessThan(5);
});

test("a timer holds no worker, and is dropped if its key runs first", async () => {
  const { queue, started } = queueOf(1);
  for (const key of "ab") queue.addAfter(key, 100);
  queue.add("b", Priority.fresh);
  await vi.runAllTimersAsync();
  expect(started).toEqual(["b", "a"]);
});

test("closing waits for what runs and starts nothing more", async () => {
  const { queue, started } = queueOf(2);
  for (const key of "abc") queue.add(key, Priority.fresh);
  await vi.advanceTimersByTimeAsync(5);
  const closed = vi.fn();
  void queue.close().then(closed);
  await vi.advanceTimersByTimeAsync(1);
  expect(closed).not.toHaveBeenCalled();
  await vi.runAllTimersAsync();
  expect([started, closed.mock.calls.length]).toEqual([["a", "b"], 1]);
});
