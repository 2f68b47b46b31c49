/** Finalizers by which Kubernetes itself waits for other objects to go. */
import { CustomResourceDefinition } from "../../kube/builtin.ts";
import { isApiError, messageOf } from "../../kube/errors.ts";
import type { Kind } from "../../kube/kind.ts";
import { isTerminating, nameOf, type KubeObject } from "../../kube/object.ts";
import { someOf } from "../../parts/reasons.ts";
import { crdNameOf, type Facts } from "../facts.ts";
import { advise, cause, causesIn, count, type Finding } from "../finding.ts";
import { dependentsOf } from "../ties.ts";
import { admissionObstacles } from "./admission.ts";
import type { Inquiry } from "./inquiry.ts";

/** Nothing is in the way, so it is up to a part of Kubernetes. */
export function stalled(inquiry: Inquiry, object: KubeObject, seen: string, actor: string): Finding {
  if (!inquiry.isLate(object.metadata.deletionTimestamp))
    return {
      text: seen,
      cause: cause("in-progress", `${actor} has yet to act`, advise("Look again in a moment", "lastrites why", object)),
    };
  const summary = `${actor} is down, behind or backing off`;
  const purpose = "Check the control plane";
  const next = { purpose, command: ["kubectl", "get", "leases,pods", "-n", "kube-system"] };
  return {
    text: seen,
    because: [{ text: summary, inferred: true, cause: cause("kubernetes-stalled", summary, next) }],
  };
}

export const unseen = (object: KubeObject, what: string): Finding => ({
  text: `found no ${what}, but could not read everything`,
  cause: cause(
    "unknown",
    "what holds it could not be read",
    advise("Ask again with wider access", "lastrites why", object),
  ),
});

/** A kind that the server fails to list is one that its controllers cannot empty either. */
export function unlistable(facts: Facts, kind: Kind, namespace?: string): Finding[] {
  const error = facts.failure(kind, namespace);
  if (!isApiError(error) || (error.code < 500 && error.code !== 429)) return [];
  const name = crdNameOf(kind);
  const crd = facts.get(CustomResourceDefinition, { name }, true);
  const converted = crd?.spec.conversion?.strategy === "Webhook";
  const next = converted
    ? advise(
        "Find its conversion webhook, and bring that back",
        "kubectl get",
        crd,
        "-o",
        "jsonpath={.spec.conversion}",
      )
    : { purpose: "See the server's error", command: ["kubectl", "get", name, "-A"] };
  const summary = `the server cannot list ${name}${converted ? ", which has a conversion webhook" : ""}`;
  return [{ text: `${summary}: ${messageOf(error)}`, cause: cause("kind-unreadable", summary, next) }];
}

/** Explains objects that `actor` must delete before `owner` can go. */
function awaited(inquiry: Inquiry, owner: KubeObject, objects: KubeObject[], actor: string): Finding[] {
  const findings = objects.map((object) => inquiry.object(object));
  const idle = objects.filter((object, index) => !isTerminating(object) && causesIn(findings[index]!).length === 0);
  return idle.length > 0
    ? [...findings, stalled(inquiry, owner, `${count(idle.length, "object")} should have been deleted`, actor)]
    : findings;
}

export function explainForeground(inquiry: Inquiry, object: KubeObject): Finding[] {
  const { uid, namespace } = object.metadata;
  const blocking = dependentsOf(inquiry.facts, object).filter(({ metadata }) =>
    metadata.ownerReferences!.some((owner) => owner.uid === uid && owner.blockOwnerDeletion),
  );
  if (blocking.length > 0) return awaited(inquiry, object, blocking, "the garbage collector");
  if (!inquiry.facts.everything(namespace).complete) return [unseen(object, "blocking dependent")];
  return [stalled(inquiry, object, "no dependent blocks it", "the garbage collector")];
}

export function explainOrphan(inquiry: Inquiry, object: KubeObject): Finding[] {
  const dependents = dependentsOf(inquiry.facts, object);
  const seen =
    dependents.length > 0 ? `not yet disowned: ${someOf(dependents.map(nameOf))}` : "found no dependent to disown";
  const obstacles = dependents.flatMap((dependent) => admissionObstacles(inquiry.facts, dependent, "UPDATE"));
  return [
    stalled(inquiry, object, seen, "the garbage collector"),
    ...new Map(obstacles.map((one) => [one.text, one])).values(),
  ];
}

export function explainCrd(inquiry: Inquiry, object: KubeObject): Finding[] {
  const { facts } = inquiry;
  const kind = facts.definedBy(object);
  const instances = kind && facts.list(kind);
  if (instances?.length) return awaited(inquiry, object, instances, "the API server");
  if (instances) return [stalled(inquiry, object, "no object of its kind remains", "the API server")];
  const failures = kind ? unlistable(facts, kind) : [];
  return failures.length > 0 ? failures : [unseen(object, "object of its kind")];
}
