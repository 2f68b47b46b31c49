/** Making an operator safe to uninstall: afterwards no object carries a finalizer that only it would remove. */
import { setTimeout as sleep } from "node:timers/promises";
import pLimit from "p-limit";
import { operatorName as hookOperator } from "../../hooks/names.ts";
import { CustomResourceDefinition } from "../../kube/builtin.ts";
import { groupOf, kindOf } from "../../kube/kind.ts";
import { isTerminating, nameOf, type KubeObject } from "../../kube/object.ts";
import { recordOf } from "../../lifecycle/record.ts";
import { ancestorsOf } from "../../lifecycle/selection.ts";
import { witnessLabel } from "../../parts/cascade.ts";
import { keeperOf } from "../../runtime/access.ts";
import { someOf } from "../../parts/reasons.ts";
import { Inquiry } from "../explain/inquiry.ts";
import { crdNameOf, type Facts } from "../facts.ts";
import { count, tally } from "../finding.ts";
import { concurrency, gather, type Session } from "../gather.ts";
import { openSteps, stepsOf } from "../progress.ts";
import { dependentsOf, doomedBy, isHold, usersOf, type Party } from "../ties.ts";
import { line } from "./effects.ts";
import { estateOf, leftAlone, listed, nothing, objectsOf, type Drain } from "./estate.ts";
import { follow, type Following } from "./follow.ts";
import { letGo } from "./let-go.ts";
import { announce, onSubject, removeFinalizer, type Proposal, type Signature } from "./proposal.ts";

export function proposeDeleting(facts: Facts, drain: Drain): Proposal<Party> {
  if (drain.operator === hookOperator)
    throw new Error(
      "the hook controller's objects are not its own to delete; use lastrites hooks uninstall, or --release",
    );
  const estate = estateOf(facts, drain);
  const { own, held, liveness } = estate;
  if (own.length + held.length === 0) return nothing(facts, drain, estate);
  const plan = ({ object, finalizer }: Party): string => {
    const record = recordOf(object, finalizer);
    const steps = record ? stepsOf(object, record) : [];
    const names = [...openSteps(steps, "hook"), ...openSteps(steps, "part")];
    return names.length > 0 ? `: ${names.join(", ")}` : "";
  };
  const effects = [
    {
      text: `Delete ${tally(objectsOf(own)) || "nothing"}. Their hooks run, and all that they own is destroyed`,
      because: listed(own, plan),
    },
    ...leftAlone(estate),
    { text: liveness.text + (liveness.state === "alive" ? "" : ". Nothing goes unless it runs") },
  ];
  return { items: [...own, ...held], effects, unread: facts.unread() };
}

/** Deletes the objects that were proposed, and no others, and waits until the operator holds nothing. */
export async function drainByDeleting(
  session: Session,
  drain: Drain,
  agreed: Party[],
  signature: Signature,
  following: Following,
): Promise<void> {
  const { client } = session;
  const uids = new Set(agreed.map(({ object }) => object.metadata.uid));
  await follow(following, async () => {
    const { own, held, finding } = await gather(
      session,
      (facts) => {
        const estate = estateOf(facts, drain);
        const inquiry = new Inquiry(facts);
        const going = objectsOf(estate.own)
          .filter(isTerminating)
          .map((object) => inquiry.object(object));
        const text = `${count(objectsOf(estate.own).length, "object")} and ${count(estate.held.length, "hold")} remain`;
        return { ...estate, finding: { text, because: going } };
      },
      { examinable: 0 },
    );
    const objects = objectsOf(own);
    const present = new Set(objects.map(({ metadata }) => metadata.uid));
    // A child is for its parent's plan to delete, after the parent's hooks.
    const due = objects.filter(
      (object) => !isTerminating(object) && !ancestorsOf(object).some((uid) => present.has(uid)),
    );
    await pLimit(concurrency).map(
      due.filter(({ metadata }) => uids.has(metadata.uid)),
      async (object) => {
        await announce(
          client,
          object,
          { type: "Normal", reason: "Drained", message: `deleted to drain ${drain.operator}` },
          signature,
        );
        await client.delete(kindOf(object), object);
      },
    );
    const late = due.filter(({ metadata }) => !uids.has(metadata.uid));
    if (late.length > 0)
      throw new Error(`${someOf(late.map(nameOf))} came after the drain began, and was not deleted; drain again`);
    return own.length + held.length > 0 ? finding : undefined;
  });
}

export function proposeReleasing(facts: Facts, drain: Drain): Proposal<Party> {
  const estate = estateOf(facts, drain);
  const { own, held, liveness } = estate;
  if (own.length + held.length === 0) return nothing(facts, drain, estate);
  if (own.length > 0 && liveness.state === "alive")
    throw new Error(`${liveness.text}, and would put its finalizers back; stop it first`);
  const crdOf = (object: KubeObject): KubeObject | null | undefined =>
    groupOf(object).includes(".")
      ? facts.get(CustomResourceDefinition, { name: crdNameOf(facts.served(object)!) })
      : null;
  const going = objectsOf([...own, ...held]).filter((object) =>
    [object, doomedBy(facts, object), crdOf(object)].some((one) => one && isTerminating(one)),
  );
  if (going.length > 0)
    throw new Error(
      `releasing would let a deletion go ahead: ${someOf(going.map(nameOf))}; let the operator finish, or use lastrites abandon`,
    );
  const leaving = new Set(own.map(({ object }) => object.metadata.uid));
  const freed = held.filter(({ object, finalizer }) =>
    usersOf(facts, object, finalizer).users.every((user) => leaving.has(user.object.metadata.uid)),
  );
  const dependents = objectsOf(own)
    .flatMap((object) => dependentsOf(facts, object))
    .filter(({ metadata }) => !metadata.labels?.[witnessLabel]);
  const effects = [
    {
      text: `Release ${tally(objectsOf(own)) || "nothing"}. Nothing is destroyed, and deleting them later runs no hook and no clean-up`,
      because: listed(own),
    },
    ...(freed.length > 0 ? [{ text: `Let go of ${tally(objectsOf(freed))}`, because: listed(freed) }] : []),
    ...line(
      "These have ownerReferences to them, and go if they or their CRD are deleted later",
      dependents.length > 0 ? [someOf(dependents.map(nameOf))] : [],
    ),
    ...leftAlone(estate),
    { text: liveness.text + (liveness.state === "unknown" ? ". Make sure that it is stopped" : "") },
  ];
  return { items: [...own, ...freed], effects, unread: facts.unread() };
}

/**
 * Removes the operator's finalizers from live objects, and then its holds. In between, `settle` gives an operator that
 * has no Lease time to show itself by putting a finalizer back; the holds then stay. A slower one goes unseen, so
 * the result says whether a Lease showed the operator stopped.
 */
export async function drainByReleasing(
  session: Session,
  drain: Drain,
  agreed: Party[],
  signature: Signature,
  settle = (): Promise<unknown> => sleep(2000),
): Promise<boolean> {
  const { client } = session;
  const isHeld = ({ object, finalizer }: Party): boolean => isHold(finalizer) || Boolean(keeperOf(object, finalizer));
  const own = agreed.filter((party) => !isHeld(party));
  await pLimit(concurrency).map(own, ({ object, finalizer }) =>
    onSubject(client, object, async (subject) => {
      await announce(
        client,
        object,
        { type: "Normal", reason: "Drained", message: `release from ${finalizer} asked for` },
        signature,
      );
      // One whose deletion has begun keeps its finalizer, and is reported below.
      await removeFinalizer(subject, finalizer, (now) => !isTerminating(now));
    }),
  );
  if (own.length > 0) await settle();
  const after = await gather(session, (facts) => estateOf(facts, drain));
  const deleted = objectsOf([...after.own, ...after.held]).filter(isTerminating);
  if (deleted.length > 0)
    throw new Error(`${someOf(deleted.map(nameOf))} was deleted meanwhile, and is still held; see lastrites why`);
  if (own.length > 0 && after.liveness.state === "alive")
    throw new Error(`${after.liveness.text}, and will put its finalizers back; stop it, then drain again`);
  if (after.own.length > 0)
    throw new Error(
      `operator ${drain.operator} is still running: ${someOf(objectsOf(after.own).map(nameOf))} has its finalizer again; stop it, then drain again`,
    );
  // In one namespace, a need may have users elsewhere and is rightly kept. In the whole cluster, every hold must go.
  const kept = await letGo(client, drain.namespace ? agreed.filter(isHeld) : after.held);
  if (kept.length > 0)
    throw new Error(`${someOf(objectsOf(kept).map(nameOf))} still has a user, and is held; drain again`);
  return after.liveness.state === "down";
}
