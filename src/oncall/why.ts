import type { Client } from "../kube/client.ts";
import type { Kind } from "../kube/kind.ts";
import { isTerminating, keyOf, nameOf, type KubeObject, type Target } from "../kube/object.ts";
import { someOf } from "../parts/reasons.ts";
import { Inquiry } from "./explain/inquiry.ts";
import { groupBy, type Facts, type Unread } from "./facts.ts";
import {
  advise,
  byUrgency,
  causesIn,
  identityOf,
  type Cause,
  type Finding,
  type Identity,
  type RootCause,
} from "./finding.ts";
import { gather, openSession, type Session } from "./gather.ts";
import { renderReport } from "./render.ts";
import { doomedBy, finalizersOf } from "./ties.ts";

export interface Report {
  at: string;
  finding: Finding;
  /** Each distinct cause once, the one to deal with first at the front. */
  causes: RootCause[];
  unread: Unread[];
}

export interface Overview {
  at: string;
  /** The group with the oldest object first, and oldest first within each. */
  groups: { cause: Cause; objects: (Identity & { since: string })[] }[];
  unread: Unread[];
}

function explainLive(inquiry: Inquiry, object: KubeObject): Finding {
  const finalizers = finalizersOf(object);
  const namespace = doomedBy(inquiry.facts, object);
  const because: Finding[] =
    finalizers.length > 0 ? [{ text: `if it were, it would wait for ${someOf(finalizers)}` }] : [];
  for (const { uid, name, ...kind } of object.metadata.ownerReferences ?? []) {
    const owner = inquiry.facts.get(kind, { uid, name, namespace: object.metadata.namespace });
    if (owner && isTerminating(owner)) because.push({ text: "its owner is", because: [inquiry.object(owner)] });
  }
  if (namespace) because.push({ text: "its namespace is", because: [inquiry.object(namespace)] });
  return { text: `${nameOf(object)} is not being deleted`, object: identityOf(object), because };
}

export function explainObject(facts: Facts, object: KubeObject): Report {
  const inquiry = new Inquiry(facts);
  const finding = isTerminating(object) ? inquiry.object(object) : explainLive(inquiry, object);
  const distinct = groupBy(causesIn(finding).sort(byUrgency), ({ summary }) => summary);
  const causes = [...distinct.values()].map(([first]) => first!);
  return { at: new Date(facts.now).toISOString(), finding, causes, unread: facts.unread() };
}

function explainAll(facts: Facts, namespace?: string): Overview {
  const inquiry = new Inquiry(facts);
  const firsts = new Map<Finding, Cause | undefined>();
  const firstCause = (finding: Finding): Cause | undefined => {
    if (finding.see) return firstCause(inquiry.explained.get(finding.see)!);
    if (!firsts.has(finding)) {
      const all = [finding.cause, ...(finding.because ?? []).map(firstCause)];
      firsts.set(finding, all.filter((one) => one !== undefined).sort(byUrgency)[0]);
    }
    return firsts.get(finding);
  };
  const stuck = facts
    .everything(namespace)
    .objects.filter(isTerminating)
    .sort((a, b) => Date.parse(a.metadata.deletionTimestamp!) - Date.parse(b.metadata.deletionTimestamp!))
    .map((object) => {
      const next = [advise("Look closer", "lastrites why", object)];
      const cause: Cause = firstCause(inquiry.object(object)) ?? {
        code: "unknown",
        summary: "no cause was found",
        next,
      };
      return { cause, object: { ...identityOf(object), since: object.metadata.deletionTimestamp! } };
    });
  const groups = [...groupBy(stuck, ({ cause }) => cause.summary).values()].map((members) => ({
    cause: members[0]!.cause,
    objects: members.map(({ object }) => object),
  }));
  return { at: new Date(facts.now).toISOString(), groups, unread: facts.unread() };
}

/** Why this object is still there. */
export const why = (session: Session, object: KubeObject): Promise<Report> =>
  gather(session, (facts) => explainObject(facts, object));

/** Everything that is terminating in a namespace, or in the cluster. Throws if nothing at all could be listed. */
export function whyAll(session: Session, namespace?: string): Promise<Overview> {
  const think = (facts: Facts): Overview => {
    const failures = facts.kinds(namespace).map((kind) => facts.failure(kind, namespace));
    if (failures.length > 0 && failures.every(Boolean)) throw failures[0];
    return explainAll(facts, namespace);
  };
  return gather(session, think, { examinable: 0 });
}

/** What `lastrites why` prints for one object, without colour. */
export async function whyText(client: Client, kind: Kind, target: Target): Promise<string> {
  const object = await client.get(kind, target, { metadataOnly: true });
  if (!object) return `${kind.kind} ${keyOf(target)} does not exist`;
  return renderReport(await why(await openSession(client), object));
}
