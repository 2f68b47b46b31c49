/** Parts that an upgrade has taken out of a controller, while an object's record says that they own something. */
import type { Json, KubeObject } from "../kube/object.ts";
import type { Plan, PlannedStep } from "./plan.ts";
import type { ProgressRecord } from "./record.ts";
import { wait, type Result } from "./step.ts";

/** A stored format: see docs/record.md. */
export type Owned = {
  /** For a message, as in "a DNS record". */
  what: string;
  /** Set if one of another part's `heirs` can take it down, and must let it go when the object leaves the scope. */
  heir?: { cluster?: string };
};

const prefix = "owns/";

/**
 * Values for `ctx.save` which say that a part owns something for this object, or with `undefined` that it no longer
 * does. If an upgrade removes the part, the object's deletion then waits for it. Save them before making the thing.
 *
 * @example await ctx.save(owning("dns", { what: "a DNS record" }));
 */
export const owning = (part: string, owned: Owned | undefined): Record<string, Json | undefined> => ({
  [prefix + part]: owned,
});

/** One step for each such part. It is an heir's if there is one, and otherwise waits for a person. */
export function removedSteps<T extends KubeObject>(
  plan: Plan<T>,
  { state = {} }: ProgressRecord,
  half: "cleanup" | "release" = "cleanup",
): PlannedStep<T>[] {
  return Object.entries(state).flatMap(([key, saved]) => {
    const name = key.slice(prefix.length);
    if (!key.startsWith(prefix) || plan.names.includes(name)) return [];
    const { what = "something", heir } = (saved ?? {}) as Partial<Owned>;
    if (half === "release" && !heir) return [];
    const standIn = heir && plan.heirs.find(({ cluster }) => cluster === heir.cluster)?.part(name);
    const stuck = (): Result =>
      wait(
        `the controller no longer has the part "${name}", which may have left ${what}; ` +
          "put it back, or leave that behind with lastrites abandon",
      );
    return { name, run: standIn?.[half] ?? stuck };
  });
}

/** What is taken down for this object, in order. */
export const cleanupsOf = <T extends KubeObject>(plan: Plan<T>, record: ProgressRecord): PlannedStep<T>[] => [
  ...plan.cleanups,
  ...removedSteps(plan, record),
];

export const releasesOf = <T extends KubeObject>(plan: Plan<T>, record: ProgressRecord): PlannedStep<T>[] => [
  ...plan.releases,
  ...removedSteps(plan, record, "release"),
];
