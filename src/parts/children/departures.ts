import type { KubeObject, Result } from "../../core.ts";
import { waitForGone } from "../reasons.ts";
import type { Family } from "./family.ts";

/** How long the watch is believed before the children are listed again. */
const patience = 10_000;

/**
 * By owner: the children that were deleted and have not gone yet. Each one that goes wakes its owner, and a list each
 * time would cost the square of their number. This only ever says "not yet": that they are gone takes a live list.
 */
export class Departures {
  readonly #byOwner = new Map<string, { left: KubeObject[]; result: Result; expiry: NodeJS.Timeout }>();

  waitFor<T extends KubeObject>({ owner, hold }: Family<T>, left: KubeObject[]): Result {
    const { uid } = owner.metadata;
    const result = waitForGone(left, hold);
    clearTimeout(this.#byOwner.get(uid)?.expiry);
    this.#byOwner.set(uid, { left, result, expiry: setTimeout(() => this.#byOwner.delete(uid), patience).unref() });
    return result;
  }

  /** The last wait, if the watch shows that it still holds. */
  pending<T extends KubeObject>(family: Family<T>): Result | undefined {
    const { left = [], result } = this.#byOwner.get(family.owner.metadata.uid) ?? {};
    while (left.length > 0 && !family.isStillThere(left.at(-1)!)) left.pop();
    return left.length > 0 ? result : undefined;
  }
}
