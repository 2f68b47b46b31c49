import { setTimeout as sleep } from "node:timers/promises";
import { milliseconds, type Duration } from "../kube/duration.ts";
import { messageOf } from "../kube/errors.ts";
import { conditionOf, type Condition, type KubeObject } from "../kube/object.ts";

export interface WaitOptions {
  /** Default: 60 s. */
  timeout?: Duration;
}

/** The fields that a condition must have. `status` defaults to `True`. */
export type WantedCondition = Pick<Condition, "type"> &
  Partial<Pick<Condition, "status" | "reason">> & { message?: RegExp };

type Truthy<V> = Exclude<V, false | null | undefined | 0 | "">;

/** Polls until `probe` gives something truthy, and returns that. A probe that throws counts as "not yet". */
export async function until<V>(
  probe: () => V | Promise<V>,
  what = String(probe),
  { timeout = "60s" }: WaitOptions = {},
): Promise<Truthy<V>> {
  const end = performance.now() + milliseconds(timeout);
  let cause: unknown;
  for (let pause = 10; performance.now() < end; pause = Math.min(pause * 1.5, 250)) {
    try {
      const value = await probe();
      if (value) return value as Truthy<V>;
      cause = undefined;
    } catch (error) {
      cause = error;
    }
    await sleep(pause);
  }
  throw new Error(`timed out waiting for ${what}${cause === undefined ? "" : `; last error: ${messageOf(cause)}`}`, {
    cause,
  });
}

/** A condition of an earlier generation does not count. */
export function meets(object: KubeObject, { type, status = "True", reason, message }: WantedCondition): boolean {
  const { generation } = object.metadata;
  const found = conditionOf(object, type);
  return (
    found?.status === status &&
    (found.observedGeneration ?? generation) === generation &&
    (reason ?? found.reason) === found.reason &&
    (message?.test(found.message ?? "") ?? true)
  );
}
