import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { Namespace } from "../../kube/builtin.ts";
import type { Client } from "../../kube/client.ts";
import { kindOf } from "../../kube/kind.ts";
import { hasFinalizer, isTerminating, nameOf, type KubeObject } from "../../kube/object.ts";
import { holdPrefix } from "../../lifecycle/holds.ts";
import { recordOf } from "../../lifecycle/record.ts";
import { annotations } from "../../lifecycle/requests.ts";
import { Superseded } from "../../lifecycle/subject.ts";
import { someOf } from "../../parts/reasons.ts";
import { isKind, type Facts } from "../facts.ts";
import { identityOf } from "../finding.ts";
import { aheadOfCrossplane, costOf, crossplane } from "../known.ts";
import { livenessOf } from "../liveness.ts";
import { openSteps, stepsOf } from "../progress.ts";
import { childrenOf, finalizersOf, parentHoldPrefix, usersOf, type Party } from "../ties.ts";
import { aftermath, line, partsNamed } from "./effects.ts";
import {
  announce,
  onSubject,
  propose,
  removeFinalizer,
  Unfit,
  without,
  type Proposal,
  type Signature,
} from "./proposal.ts";

export interface Abandoned extends Party {
  /** What is given up, for the Event. */
  losses: string[];
}

function check(object: KubeObject, finalizer: string): void {
  if (!isTerminating(object))
    throw new Unfit("is not being deleted; to free live objects of an operator, use lastrites drain");
  if (isKind(object, Namespace) && finalizer === "kubernetes")
    throw new Unfit("would leave its content stranded in etcd; lastrites why names the objects that hold it");
  if (!hasFinalizer(object, finalizer))
    throw new Unfit(`has no finalizer ${finalizer}; it has ${finalizersOf(object).join(", ") || "none"}`);
  const ahead = aheadOfCrossplane(object);
  if (finalizer === crossplane && ahead.length > 0)
    throw new Unfit(
      `still has ${ahead.join(", ")}; without its own finalizer, the provider would destroy the external resource at once`,
    );
}

function lossesOf(facts: Facts, party: Party): string[] {
  const { object, finalizer } = party;
  const record = recordOf(object, finalizer);
  if (record) {
    const steps = stepsOf(object, record);
    const reason = (name: string): string => steps.find((step) => step.name === name)?.reason ?? "";
    const parts = openSteps(steps, "part");
    return [
      ...openSteps(steps, "hook").map((hook) => `hook ${hook} is never finished`),
      ...partsNamed(facts, party, parts).map(
        (part, index) => `${part} is left behind${reason(parts[index]!).replace(/.+/s, " ($&)")}`,
      ),
    ];
  }
  if (finalizer.startsWith(parentHoldPrefix)) return ["it no longer waits for its parent's hooks"];
  if (!finalizer.startsWith(holdPrefix)) return [costOf(finalizer).replace(/\.$/, "")];
  const { users, complete } = usersOf(facts, object, finalizer);
  const names = [
    ...users.map((user) => nameOf(user.object)),
    ...(complete ? [] : ["any user that could not be listed"]),
  ];
  return names.length > 0 ? [`the clean-up of ${someOf(names)} has to do without it`] : [];
}

/** The holds that only these plans keep up: on their children, and on needs that have no other user. */
function unusedAfter(facts: Facts, parties: Party[]): Party[] {
  const leaving = new Set(parties.map(({ object, finalizer }) => `${object.metadata.uid} ${finalizer}`));
  const examined = new Set<string>();
  return parties.flatMap((party) => {
    const record = recordOf(party.object, party.finalizer);
    if (!record) return [];
    const needs = (record.needs ?? []).flatMap((ref) => {
      const object = facts.get(ref, ref);
      if (!object || examined.has(object.metadata.uid)) return [];
      examined.add(object.metadata.uid);
      return finalizersOf(object).flatMap((finalizer) => {
        const { users, complete } = usersOf(facts, object, finalizer);
        const unused = complete && users.every((user) => leaving.has(`${user.object.metadata.uid} ${user.finalizer}`));
        return unused ? { object, finalizer } : [];
      });
    });
    const hold = parentHoldPrefix + party.object.metadata.uid;
    const children = childrenOf(facts, party).filter((child) => hasFinalizer(child, hold));
    return [...needs, ...children.map((object) => ({ object, finalizer: hold }))];
  });
}

export function proposeAbandoning(
  facts: Facts,
  objects: KubeObject[],
  finalizer: string,
): Proposal<Abandoned> & { unused: Party[] } {
  const proposal = propose(objects, (object) => {
    check(object, finalizer);
    const party = { object, finalizer };
    const record = recordOf(object, finalizer);
    const losses = lossesOf(facts, party);
    const hooks = record ? openSteps(stepsOf(object, record), "hook") : [];
    const liveness = record && livenessOf(facts, record.operator);
    const gentler = liveness?.state === "alive" ? ". To give up just one step, use lastrites skip" : "";
    const because = [
      ...losses.map((text) => ({ text })),
      ...line(`then destroyed${hooks.length > 0 ? `, without ${hooks.join(", ")}` : ""}`, aftermath(facts, party)),
      ...(liveness ? [{ text: liveness.text + gentler }] : []),
    ];
    return { item: { ...party, losses }, act: `Remove the finalizer ${finalizer} from`, because };
  });
  const unused = unusedAfter(facts, proposal.items);
  const because = unused.map(({ object }) => ({
    text: `${nameOf(object)} ${isTerminating(object) ? "is terminating, and would then go" : "would stay"}`,
    object: identityOf(object),
  }));
  if (unused.length > 0)
    proposal.effects.push({ text: "Holds that this leaves unused. If they are let go (--let-go):", because });
  return { ...proposal, unused, unread: facts.unread() };
}

/** The file may hold a Secret, and may be all that is left of the object. */
async function save(object: KubeObject, directory: string): Promise<string> {
  const label = nameOf(object)
    .toLowerCase()
    .replace(/[^a-z0-9.-]+/g, "_")
    .slice(0, 150);
  const path = join(
    directory,
    `${label}_${new Date().toISOString().replace(/[-:.]/g, "")}_${object.metadata.uid.replace(/\W/g, "").slice(0, 8)}.json`,
  );
  await mkdir(directory, { recursive: true, mode: 0o700 });
  await writeFile(path, `${JSON.stringify(object, null, 2)}\n`, { flag: "wx", mode: 0o600, flush: true });
  return path;
}

/** Saves the manifest, records the act, and removes the one finalizer. Returns false if the object has gone. */
export function abandon(
  client: Client,
  { object, finalizer, losses }: Abandoned,
  signature: Signature,
  { directory, onSaved }: { directory: string; onSaved: (path: string) => void },
): Promise<boolean> {
  const kind = kindOf(object);
  return onSubject(client, object, async (subject) => {
    if (!hasFinalizer(subject.object, finalizer)) return;
    // Rehearsed first, so that no Event tells of an act that the server would refuse.
    await client.patch(kind, object, without(subject.object, finalizer), { dryRun: true, metadataOnly: true });
    const whole = await client.get(kind, object);
    if (!whole) throw new Superseded(true);
    onSaved(await save(whole, directory));
    const notice = { type: "Warning", reason: "Abandoned", message: `${finalizer} abandoned` } as const;
    await announce(client, object, notice, signature, losses.map((loss) => `; ${loss}`).join(""));
    // A write of its own, for the operator's log: watchers never see what came with the last finalizer's removal.
    const note = { [annotations.abandoned]: JSON.stringify({ uid: object.metadata.uid, ...signature, finalizer }) };
    await subject.insist(() => subject.patch({ metadata: { annotations: note } }));
    await removeFinalizer(subject, finalizer);
  });
}
