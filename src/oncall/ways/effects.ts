/** What an act leaves behind, and what it lets be destroyed. */
import { nameOf, type KubeObject } from "../../kube/object.ts";
import { recordOf } from "../../lifecycle/record.ts";
import { someOf } from "../../parts/reasons.ts";
import type { Facts } from "../facts.ts";
import { type Finding } from "../finding.ts";
import { crossplane, knownOf } from "../known.ts";
import { openSteps, stepsOf } from "../progress.ts";
import { childrenOf, dependentsOf, finalizersOf, partOf, type Party } from "../ties.ts";

export const line = (label: string, items: string[]): Finding[] =>
  items.length > 0 ? [{ text: `${label}: ${items.join("; ")}` }] : [];

/** Parts, each with the children that it made. */
export function partsNamed(facts: Facts, party: Party, parts: string[]): string[] {
  return parts.map((part) => {
    const children = childrenOf(facts, party).filter((child) => partOf(child) === part);
    return `part ${part}${children.length > 0 ? ` (${someOf(children.map(nameOf))})` : ""}`;
  });
}

/** What the garbage collector deletes once the object has gone. A dependent with another owner stays. */
export function collected(facts: Facts, owner: KubeObject): KubeObject[] {
  const going = new Map([[owner.metadata.uid, owner]]);
  for (const object of going.values()) {
    for (const dependent of dependentsOf(facts, object)) {
      const { ownerReferences = [], uid } = dependent.metadata;
      if (ownerReferences.every((ref) => going.has(ref.uid))) going.set(uid, dependent);
    }
  }
  return [...going.values()].slice(1);
}

/** What the object's other finalizers, and then the garbage collector, go on to destroy. */
export function aftermath(facts: Facts, { object, finalizer }: Party): string[] {
  const others = finalizersOf(object).filter((name) => name !== finalizer);
  const byOthers = others.flatMap((name) => {
    const record = recordOf(object, name);
    if (record) return partsNamed(facts, { object, finalizer: name }, openSteps(stepsOf(object, record), "part"));
    if (name === crossplane) return "the external resource, by its Crossplane provider";
    return knownOf(name) ? [] : `whatever the controller of ${name} cleans up`;
  });
  const dependents = others.includes("orphan") ? [] : collected(facts, object);
  return [
    ...byOthers,
    "the object itself",
    ...(dependents.length > 0 ? [`its dependents ${someOf(dependents.map(nameOf))}`] : []),
  ];
}
