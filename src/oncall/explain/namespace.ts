import { Namespace, Pod } from "../../kube/builtin.ts";
import { groupOf } from "../../kube/kind.ts";
import { isTerminating, nameOf, statusOf, type KubeObject } from "../../kube/object.ts";
import { isKind } from "../facts.ts";
import { advise, cause, causesIn, count, describing, tally, type Finding } from "../finding.ts";
import { finalizersOf, isHold } from "../ties.ts";
import { stalled, unlistable, unseen } from "./collection.ts";
import type { Inquiry } from "./inquiry.ts";

/** Goes by what is really in the namespace. Its conditions can be stale, and say nothing while a Pod remains. */
export function explainNamespace(inquiry: Inquiry, object: KubeObject): Finding[] {
  const { facts } = inquiry;
  const { name } = object.metadata;
  const namespace = facts.get(Namespace, object.metadata, true);
  const finalizers = namespace ? (namespace.spec?.finalizers ?? []) : ["kubernetes"];
  const foreign = finalizers
    .filter((finalizer) => finalizer !== "kubernetes")
    .map((finalizer): Finding => {
      const text = `spec.finalizers has ${finalizer}, which Kubernetes does not remove`;
      return {
        text,
        cause: cause(
          "namespace-finalizer",
          text,
          advise("Find out what added it", "kubectl get", object, "-o", "yaml", "--show-managed-fields"),
        ),
      };
    });
  if (!finalizers.includes("kubernetes")) return foreign;

  const { objects, complete } = facts.everything(name);
  const conditions = statusOf(namespace ?? object).conditions ?? [];
  const pods = objects.filter((one) => isKind(one, Pod));
  const findings = [
    ...content(inquiry, objects, pods),
    ...facts.kinds(name).flatMap((kind) => unlistable(facts, kind, name)),
    ...facts.discovered.failures.map(({ apiVersion, message }): Finding => {
      const service = `apiservice/${apiVersion.split("/").at(-1)}.${groupOf({ apiVersion })}`;
      const summary = `the API ${apiVersion} does not answer, so no namespace can be shown to be empty`;
      const next = [
        { purpose: "Find the server behind that API, and bring it back", command: ["kubectl", "describe", service] },
        {
          purpose: "If it is gone for good, unregister it. What it stored is left behind",
          command: ["kubectl", "delete", service],
        },
      ];
      return { text: `${summary}: ${message}`, cause: cause("api-unavailable", summary, ...next) };
    }),
    ...foreign,
  ];
  const isExplained = (): boolean =>
    findings.some((one) => one.see ?? causesIn(one).length > 0) || objects.some(isTerminating);
  for (const { type, status, message } of conditions) {
    // What the controller reports of remaining content has been seen first hand, unless some of it is hidden.
    if (status !== "True" || (complete && type.endsWith("Remaining"))) continue;
    const refused = type === "NamespaceDeletionContentFailure" && !isExplained();
    const why = refused
      ? cause("delete-refused", "the namespace controller fails to delete some content", describing(object))
      : undefined;
    findings.push({ text: `condition ${type}: ${message}`, cause: why });
  }
  if (pods.length > 0 && conditions.length > 0 && conditions.every(({ status }) => status === "False"))
    findings.push({ text: "its conditions all read False, as if it were empty; they leave out Pods" });
  if (isExplained()) return findings;
  const seen = objects.length > 0 ? "nothing is seen to hold its content" : "it is empty";
  return [
    ...findings,
    complete ? stalled(inquiry, object, seen, "the namespace controller") : unseen(object, "content that is held"),
  ];
}

function content(inquiry: Inquiry, objects: KubeObject[], pods: KubeObject[]): Finding[] {
  // Needs and children come last, so that a plan is drawn under its own object.
  const isKept = (one: KubeObject): number => Number(finalizersOf(one).some(isHold));
  const terminating = objects.filter(isTerminating).sort((a, b) => isKept(a) - isKept(b));
  const held = terminating.map((one) => inquiry.object(one));
  const live = objects.filter((one) => !isTerminating(one));
  if (live.length === 0) return held;
  // While a Pod remains, nothing else is even tried.
  const tried = pods.length > 0 ? pods.filter((pod) => !isTerminating(pod)) : live;
  const refused = tried.map((one) => inquiry.object(one)).filter((one) => causesIn(one).length > 0);
  const rest: Finding = { text: `${count(live.length, "object")} not deleted yet: ${tally(live)}`, because: [] };
  if (pods.length > 0)
    rest.because!.push({ text: "a namespace deletes nothing else until its Pods are gone", inferred: true });
  const byUid = new Map(live.map((one) => [one.metadata.uid, one]));
  for (const pod of pods.filter((one) => isTerminating(one) && finalizersOf(one).length > 0)) {
    const owner = pod.metadata.ownerReferences
      ?.map(({ uid }) => byUid.get(uid))
      .find((one) => one?.metadata.finalizers);
    if (!owner) continue;
    const text = `deadlock, if ${nameOf(pod)} is released only by the clean-up of its owner ${nameOf(owner)}`;
    const next = advise(
      "Delete the owner yourself, as the namespace would, so that its clean-up runs",
      "lastrites delete",
      owner,
    );
    rest.because!.push({
      text,
      inferred: true,
      cause: cause("cycle", "a Pod waits for an owner that the namespace deletes only after its Pods", next),
    });
  }
  return [...held, ...refused, rest];
}
