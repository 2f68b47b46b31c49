import { conditionOf, done, isApiError, nameOf, wait } from "../../core.ts";
import type { Condition, KubeObject, MergePatch, Ref, StepOptions, Use } from "../../core.ts";
import { deletionStep, kindsFrom, type DeletionStep, type KindSource } from "./deletion-step.ts";

/** A name in the object's own namespace, or a reference. Nothing, or an empty name, refers to nothing. */
type Refer<T> = (object: T) => string | Ref | undefined;

type StatusPatch<K> = "status" extends keyof K ? MergePatch<K["status"]> : object;

const access: Omit<Use, "kind">[] = [{ verbs: ["get"] }, { verbs: ["patch"], subresource: "status" }];

/**
 * Merges what `change` gives into the status of a referenced object, unless that is missing. The step can repeat
 * after a crash, so `change` should give nothing when it finds its work done. The output is `{ found }`.
 *
 * @example changeStatus("retire", Slot, (db) => db.spec.slot, ({ status }) => (status?.free ? undefined : { free: true }))
 */
export function changeStatus<T extends KubeObject, K extends KubeObject>(
  name: string,
  kind: KindSource<T, K>,
  refer: Refer<T>,
  change: (referenced: K, object: T) => StatusPatch<K> | undefined,
  options: StepOptions = {},
): DeletionStep<T> {
  return deletionStep(name, kind, access, options, async (owner, ctx) => {
    const given = refer(owner);
    const ref = typeof given === "string" ? { name: given } : given;
    if (!ref?.name) return done({ found: false });
    const target = { name: ref.name, uid: ref.uid, namespace: ref.namespace || owner.metadata.namespace };
    let found = false;
    for (const one of await kindsFrom(kind, owner, ctx)) {
      const referenced = await ctx.client.get(one, target);
      if (!referenced) continue;
      found = true;
      const status = change(referenced, owner);
      if (!status) continue;
      // A patch replaces a list whole, so it must not land on conditions that we have not seen.
      const patch = { metadata: { resourceVersion: referenced.metadata.resourceVersion }, status };
      try {
        await ctx.client.patch(one, referenced, patch as unknown as MergePatch<K>, { subresource: "status" });
      } catch (error) {
        if (!isApiError(error, "Conflict")) throw error;
        return wait(`${nameOf(referenced)} changed while its status was being written`, { after: "100ms" });
      }
    }
    return done({ found });
  });
}

/**
 * Sets a condition on a referenced object, unless that is missing or the condition has this status already.
 *
 * @example markCondition("mark", Network, (vm) => vm.spec.network, { type: "Draining", reason: "MachineDeleted" })
 */
export function markCondition<T extends KubeObject, K extends KubeObject>(
  name: string,
  kind: KindSource<T, K>,
  refer: Refer<T>,
  condition: Pick<Condition, "type" | "reason"> & Partial<Pick<Condition, "status" | "message">>,
  options?: StepOptions,
): DeletionStep<T> {
  const { type, reason, status = "True", message = "" } = condition;
  const change = (referenced: K): StatusPatch<K> | undefined => {
    if (conditionOf(referenced, type)?.status === status) return undefined;
    const old = (referenced as { status?: { conditions?: Condition[] } }).status?.conditions ?? [];
    const lastTransitionTime = new Date().toISOString().replace(/\.\d+/, "");
    const conditions = [
      ...old.filter((one) => one.type !== type),
      { type, status, reason, message, lastTransitionTime },
    ];
    return { conditions } as StatusPatch<K>;
  };
  return changeStatus(name, kind, refer, change, options);
}
