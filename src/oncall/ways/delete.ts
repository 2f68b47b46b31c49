import { CustomResourceDefinition, Namespace } from "../../kube/builtin.ts";
import { isApiError, messageOf } from "../../kube/errors.ts";
import { kindOf, type Kind } from "../../kube/kind.ts";
import { isTerminating, nameOf, type KubeObject } from "../../kube/object.ts";
import { holdPrefix } from "../../lifecycle/holds.ts";
import { recordOf } from "../../lifecycle/record.ts";
import { isPaused } from "../../lifecycle/requests.ts";
import { ownerNamedBy } from "../../parts/children/marks.ts";
import { someOf } from "../../parts/reasons.ts";
import { admissionObstacles } from "../explain/admission.ts";
import { stepFinding } from "../explain/plan.ts";
import { isKind, type Facts } from "../facts.ts";
import { identityOf, tally, type Finding } from "../finding.ts";
import { gather, openSession, type Session } from "../gather.ts";
import { knownOf } from "../known.ts";
import { livenessOf } from "../liveness.ts";
import { stepsOf } from "../progress.ts";
import { childrenOf, dependentsOf, finalizersOf, parentHoldPrefix, partOf, usersOf } from "../ties.ts";
import { explainObject } from "../why.ts";
import { collected } from "./effects.ts";
import { follow, type Following } from "./follow.ts";
import type { Proposal } from "./proposal.ts";

export type Propagation = "Background" | "Foreground" | "Orphan";

const named = (objects: KubeObject[]): Finding[] =>
  objects.map((object) => ({ text: nameOf(object), object: identityOf(object) }));

const group = (text: string, objects: KubeObject[]): Finding[] =>
  objects.length > 0 ? [{ text: `${text}: ${tally(objects)}`, because: named(objects) }] : [];

function wouldHold(facts: Facts, object: KubeObject, finalizer: string, propagation: Propagation): Finding[] {
  const record = recordOf(object, finalizer);
  if (record) {
    const children = childrenOf(facts, { object, finalizer });
    const fate = propagation === "Orphan" ? "leaves" : "takes down, unless set to retain";
    const steps = stepsOf(object, record).map((step) => ({
      ...stepFinding(step),
      ...(step.state === "pending" && { text: `${step.role} ${step.name}` }),
      because: group(
        fate,
        children.filter((child) => partOf(child) === step.name),
      ),
    }));
    return [
      { text: livenessOf(facts, record.operator).text },
      ...(isPaused(object) ? [{ text: "it is paused" }] : []),
      ...steps,
    ];
  }
  if (finalizer.startsWith(holdPrefix))
    return group(
      "until its users are deleted",
      usersOf(facts, object, finalizer).users.map((user) => user.object),
    );
  const parent = finalizer.startsWith(parentHoldPrefix) && ownerNamedBy(object);
  if (parent) return [{ text: `until its parent ${parent.kind} ${parent.name} lets it go` }];
  const known = knownOf(finalizer);
  return known ? [{ text: `${known.by} removes it once ${known.until}`, inferred: true }] : [];
}

function contentOf(facts: Facts, object: KubeObject): KubeObject[] {
  if (isKind(object, Namespace)) return facts.everything(object.metadata.name).objects;
  const kind = isKind(object, CustomResourceDefinition) && facts.definedBy(object);
  return (kind && facts.list(kind)) || [];
}

/** What would hold the object, and what would go with it. */
export function previewDeleting(facts: Facts, object: KubeObject, propagation: Propagation): Proposal<never> {
  const content = contentOf(facts, object);
  const held = content.filter((one) => finalizersOf(one).length > 0);
  const holds = finalizersOf(object).map((finalizer) => ({
    text: `held by finalizer ${finalizer}`,
    finalizer,
    because: wouldHold(facts, object, finalizer, propagation),
  }));
  const because = [
    ...admissionObstacles(facts, object, "DELETE"),
    ...(holds.length > 0 ? holds : [{ text: "no finalizer holds it" }]),
    ...group("its content goes with it", content),
    ...(held.length > 0
      ? [{ text: `and can hold it: ${someOf([...new Set(held.flatMap(finalizersOf))])}`, because: named(held) }]
      : []),
    ...(propagation === "Orphan"
      ? group("its dependents stay", dependentsOf(facts, object))
      : group("its dependents go with it", collected(facts, object))),
  ];
  const text = `${nameOf(object)} ${isTerminating(object) ? "is terminating already" : "would be deleted"}`;
  return { items: [], effects: [{ text, object: identityOf(object), because }], unread: facts.unread() };
}

/** Resolves once a read shows this UID absent, or discovery shows its kind gone: a CRD goes after all its objects. */
export function followDeletion(first: Session, object: KubeObject, following: Following): Promise<void> {
  let session = first;
  let kind: Kind = kindOf(object);
  return follow(following, async () => {
    try {
      const now = await session.client.get(kind, object, { metadataOnly: true });
      return now && (await gather(session, (facts) => explainObject(facts, now))).finding;
    } catch (error) {
      if (!isApiError(error, "KindNotServed")) throw error;
      // The object may live on under another version.
      session = { ...session, ...(await openSession(session.client)) };
      const served = await gather(session, (facts) => facts.served(object));
      kind = served ?? kind;
      return served === null ? undefined : { text: `still trying: ${messageOf(error)}` };
    }
  });
}
