/** What ties one object to another, as far as metadata shows it. */
import { z } from "zod";
import { Namespace } from "../kube/builtin.ts";
import { hasFinalizer, isTerminating, type KubeObject } from "../kube/object.ts";
import { holdName, holdOf, holdPrefix, needKey } from "../lifecycle/holds.ts";
import { readRecord, recordOf } from "../lifecycle/record.ts";
import { holdBy, marks, ownerNamedBy, placesKey } from "../parts/children/marks.ts";
import { kindId } from "../parts/kind-id.ts";
import { groupBy, type Facts } from "./facts.ts";

export const parentHoldPrefix = holdBy("");

/** An object, and the finalizer under which it takes part in a tie. */
export interface Party {
  object: KubeObject;
  finalizer: string;
}

export const finalizersOf = (object: KubeObject): string[] => [...new Set(object.metadata.finalizers)];

export const partiesOf = (objects: KubeObject[]): Party[] =>
  objects.flatMap((object) => finalizersOf(object).map((finalizer) => ({ object, finalizer })));

/** Whether a finalizer keeps its object for another object's plan. */
export const isHold = (finalizer: string): boolean =>
  finalizer.startsWith(holdPrefix) || finalizer.startsWith(parentHoldPrefix);

export const partOf = ({ metadata: { labels } }: KubeObject): string | undefined =>
  labels?.[marks.part] ?? labels?.[marks.claimOf];

/** The object's namespace, if that is being deleted and so is about to delete the object. */
export function doomedBy(facts: Facts, { metadata: { namespace: name } }: KubeObject): KubeObject | undefined {
  const namespace = name ? facts.get(Namespace, { name }) : undefined;
  return namespace && isTerminating(namespace) ? namespace : undefined;
}

/** What names the object in its ownerReferences. */
export function dependentsOf(facts: Facts, { metadata: { namespace, uid } }: KubeObject): KubeObject[] {
  const ownersOf = ({ metadata }: KubeObject): string[] => metadata.ownerReferences?.map((owner) => owner.uid) ?? [];
  const index = facts.derive(`dependents ${namespace}`, () => groupBy(facts.everything(namespace).objects, ownersOf));
  return index.get(uid) ?? [];
}

const places = z.array(
  z.object({ apiVersion: z.string(), kind: z.string(), namespaces: z.array(z.string()).optional() }),
);

/** What the parts of this finalizer's controller made: beside the object, and wherever else its record says. */
export function childrenOf(facts: Facts, { object, finalizer }: Party): KubeObject[] {
  const { namespace: own, uid } = object.metadata;
  const among = (id: string, objects: () => KubeObject[] | undefined): KubeObject[] =>
    facts
      .derive(`children ${id}`, () =>
        groupBy(objects() ?? [], ({ metadata }) => metadata.labels?.[marks.ownerUid] ?? []),
      )
      .get(uid) ?? [];
  const recorded = Object.entries(recordOf(object, finalizer)?.state ?? {})
    .flatMap(([key, value]) => (key.startsWith(placesKey("")) && places.safeParse(value).data) || [])
    .flatMap(({ namespaces = [undefined], ...kind }) =>
      namespaces.flatMap((namespace) => among(`${kindId(kind)} ${namespace}`, () => facts.list(kind, { namespace }))),
    );
  const found = new Set([...among(`${own}`, () => facts.everything(own).objects), ...recorded]);
  return [...found].filter((child) => (ownerNamedBy(child)?.finalizer ?? finalizer) === finalizer);
}

/** An object whose record cannot be read may be using any need. */
const anything = "*";

/** The plans for which a need is held. `complete` is false if there may be others that could not be listed. */
export function usersOf(facts: Facts, need: KubeObject, holdFinalizer: string): { users: Party[]; complete: boolean } {
  const hold = holdOf(need, holdFinalizer);
  if (!hold) return { users: [], complete: false };
  const { name, namespace } = need.metadata;
  const everywhere = facts.list(hold);
  const candidates = everywhere ?? (facts.failure(hold) ? facts.list(hold, { namespace }) : undefined) ?? [];
  const index = facts.derive(`users ${kindId(hold)} ${everywhere ? "" : namespace}`, () =>
    groupBy(partiesOf(candidates), ({ object, finalizer }) => {
      if (readRecord(object, finalizer).found === "unreadable") return anything;
      const record = recordOf(object, finalizer);
      return record?.complete ? [] : [...new Set(record?.needs?.map(needKey))];
    }),
  );
  // A user that was terminating when its controller was renamed goes on under a name that has no hold of its own.
  const users = [needKey({ ...need, name, namespace }), anything]
    .flatMap((key) => index.get(key) ?? [])
    .filter(({ finalizer }) => finalizer === hold.finalizer || !hasFinalizer(need, holdName(finalizer)));
  return { users, complete: everywhere !== undefined };
}
