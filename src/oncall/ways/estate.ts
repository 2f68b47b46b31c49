import { nameOf, type KubeObject } from "../../kube/object.ts";
import { holdOf } from "../../lifecycle/holds.ts";
import { readRecord, recordOf, recordPrefix } from "../../lifecycle/record.ts";
import { ownerNamedBy } from "../../parts/children/marks.ts";
import { keeperOf } from "../../runtime/access.ts";
import { someOf } from "../../parts/reasons.ts";
import type { Facts } from "../facts.ts";
import { identityOf, type Finding } from "../finding.ts";
import { livenessOf, type Liveness } from "../liveness.ts";
import { finalizersOf, parentHoldPrefix, partiesOf, type Party } from "../ties.ts";
import { line } from "./effects.ts";
import type { Proposal } from "./proposal.ts";

export interface Drain {
  operator: string;
  /** Default: the whole cluster. */
  namespace?: string;
}

/** An operator's finalizers on its own objects, and its holds on others. */
interface Estate {
  own: Party[];
  held: Party[];
  /** Finalizers that look like the operator's, with no record that says so. */
  doubtful: Party[];
  liveness: Liveness;
  /** The other operators that hold something. */
  others: string[];
}

/** Throws if anything could not be listed, since then nothing can be promised. */
export function estateOf(facts: Facts, { operator, namespace }: Drain): Estate {
  const { objects } = facts.everything(namespace);
  const failure = facts
    .kinds(namespace)
    .map((kind) => facts.failure(kind, namespace))
    .find(Boolean);
  const unread = failure instanceof Error ? failure.message : facts.discovered.failures[0]?.message;
  if (unread) throw new Error(`cannot be sure to find all that ${operator} holds: ${unread}`);
  // Records outlast a release, so a drain that was cut short still finds the holds of a finalizer with its own name.
  const recorded = new Set(
    objects.flatMap((object) =>
      Object.keys(object.metadata.annotations ?? {})
        .filter((key) => key.startsWith(recordPrefix))
        .flatMap((key) => [key.slice(recordPrefix.length).replace("_", "/"), ...finalizersOf(object)])
        .filter((name) => recordOf(object, name)?.operator === operator),
    ),
  );
  const isOurs = (name = ""): boolean => name.startsWith(`${operator}/`) || recorded.has(name);
  const all = partiesOf(objects);
  const holderOf = ({ object, finalizer }: Party): string | undefined =>
    (finalizer.startsWith(parentHoldPrefix) ? ownerNamedBy(object) : holdOf(object, finalizer))?.finalizer;
  // The name alone proves nothing, since any controller may use that domain.
  const isOwn = ({ object, finalizer }: Party): boolean => {
    const reading = readRecord(object, finalizer);
    if (reading.found === "record") return reading.record.operator === operator;
    return reading.found === "none" ? recorded.has(finalizer) : isOurs(finalizer);
  };
  const isAccess = ({ object, finalizer }: Party): boolean => keeperOf(object, finalizer) === operator;
  return {
    own: all.filter(isOwn),
    doubtful: all.filter((party) => isOurs(party.finalizer) && !isOwn(party) && !isAccess(party)),
    held: all.filter((party) => isOurs(holderOf(party)) || isAccess(party)),
    liveness: livenessOf(facts, operator),
    others: [...new Set(all.flatMap(({ object, finalizer }) => recordOf(object, finalizer)?.operator ?? []))],
  };
}

export const objectsOf = (parties: Party[]): KubeObject[] => [...new Set(parties.map(({ object }) => object))];

export const listed = (parties: Party[], note: (party: Party) => string = () => ""): Finding[] =>
  parties.map((party) => ({ text: nameOf(party.object) + note(party), object: identityOf(party.object) }));

export const leftAlone = ({ doubtful }: Estate): Finding[] =>
  line(
    "Left alone, since no record says that the finalizer is this operator's",
    doubtful.length > 0 ? [someOf(doubtful.map(({ object, finalizer }) => `${nameOf(object)} (${finalizer})`))] : [],
  );

/** A misspelt name looks just like an operator that holds nothing, so the names that are in use are shown. */
export function nothing(facts: Facts, { operator }: Drain, estate: Estate): Proposal<Party> {
  const text = `Found nothing that an operator named ${operator} holds`;
  const because = line("operators that do hold objects", estate.others);
  return { items: [], effects: [{ text, because }, ...leftAlone(estate)], unread: facts.unread() };
}
