import { expect, test } from "vitest";
import { Supervisors } from "../../src/hooks/supervisors.ts";

const named = (name) => ({ metadata: { name } });

test("a supervisor is dropped once its hook has gone, but not before, nor while it works", async () => {
  const supervisors = new Supervisors(undefined, () => [named("live")]);
  const of = (name) => supervisors.of(named(name));
  const live = of("live");
  const busy = of("busy");
  let answer;
  const found = new Promise((resolve) => (answer = resolve));
  const working = busy.restore(named("busy"), { client: { get: () => found } });

  of("first");
  expect(of("busy")).toBe(busy);

  answer(named("busy"));
  await working;
  await expect.poll(() => busy.idle).toBe(true);
  of("second");
  expect(of("busy")).not.toBe(busy);
  expect(of("live")).toBe(live);
});
