import { Namespace, Pod } from "../../kube/builtin.ts";
import { nameOf, type KubeObject } from "../../kube/object.ts";
import { holdPrefix } from "../../lifecycle/holds.ts";
import { readRecord } from "../../lifecycle/record.ts";
import { keeperOf } from "../../runtime/access.ts";
import { isKind, type Facts } from "../facts.ts";
import { advise, cause, describing, identityOf, type Finding } from "../finding.ts";
import { crossplane } from "../known.ts";
import { finalizersOf, parentHoldPrefix } from "../ties.ts";
import { admissionObstacles } from "./admission.ts";
import { explainCrd, explainForeground, explainOrphan, stalled } from "./collection.ts";
import { explainCrossplane, explainForeign } from "./foreign.ts";
import { explainAccess, explainNeedHold, explainParentHold } from "./holds.ts";
import { explainNamespace } from "./namespace.ts";
import { explainPlan } from "./plan.ts";
import { explainClaim, explainPod, explainVolume } from "./workloads.ts";

/** Says what one finalizer on a terminating object waits for. */
export type Explainer = (inquiry: Inquiry, object: KubeObject, finalizer: string) => Finding[];

const explainers = new Map<string, Explainer>([
  ["foregroundDeletion", explainForeground],
  ["orphan", explainOrphan],
  ["customresourcecleanup.apiextensions.k8s.io", explainCrd],
  ["kubernetes.io/pvc-protection", explainClaim],
  ["kubernetes.io/pv-protection", explainVolume],
  [crossplane, explainCrossplane],
]);

function explainerOf(object: KubeObject, finalizer: string): Explainer {
  if (finalizer.startsWith(holdPrefix)) return explainNeedHold;
  if (finalizer.startsWith(parentHoldPrefix)) return explainParentHold;
  if (keeperOf(object, finalizer)) return explainAccess;
  return explainers.get(finalizer) ?? (readRecord(object, finalizer).found === "none" ? explainForeign : explainPlan);
}

/** How long something that normally happens at once may take before it counts as not happening. */
const patience = 15_000;

/**
 * One walk along "waits for", as a pure function of the facts. Its nodes are objects and single finalizers, since a
 * hold waits for one plan to end and not for that plan's object to go. Each node is explained once.
 */
export class Inquiry {
  readonly explained = new Map<string, Finding>();
  readonly #path: { id: string; object: KubeObject; finalizer?: string }[] = [];

  constructor(readonly facts: Facts) {}

  isLate(since: string | undefined): boolean {
    return since !== undefined && this.facts.now - Date.parse(since) > patience;
  }

  /** Why an object that should go is still there. With `except`, one of its finalizers is left out. */
  object(object: KubeObject, except?: string): Finding {
    const { deletionTimestamp: since, uid } = object.metadata;
    const head = { text: `${nameOf(object)} ${since ? "is terminating" : "is not deleted yet"}`, since };
    return this.#visit({ id: uid, object }, { ...head, object: identityOf(object) }, () =>
      since ? this.#held(object, except) : admissionObstacles(this.facts, object, "DELETE"),
    );
  }

  finalizer(object: KubeObject, finalizer: string): Finding {
    const id = `${object.metadata.uid} ${finalizer}`;
    return this.#visit({ id, object, finalizer }, { text: `finalizer ${finalizer}`, finalizer }, () =>
      explainerOf(object, finalizer)(this, object, finalizer),
    );
  }

  /** Why another object's finalizer is still there. */
  plan(object: KubeObject, finalizer: string, role: string): Finding {
    const because = [this.finalizer(object, finalizer), ...this.#unwritable(object)];
    const since = object.metadata.deletionTimestamp;
    return { text: `${role} ${nameOf(object)}, which is terminating`, since, object: identityOf(object), because };
  }

  #held(object: KubeObject, except?: string): Finding[] {
    const finalizers = finalizersOf(object).filter((name) => name !== except);
    const findings = [
      ...finalizers.map((name) => this.finalizer(object, name)),
      ...(finalizers.length > 0 ? this.#unwritable(object) : []),
      ...(isKind(object, Namespace) ? explainNamespace(this, object) : []),
      ...(isKind(object, Pod) ? explainPod(this, object) : []),
    ];
    return findings.length > 0 || except
      ? findings
      : [stalled(this, object, "no finalizer holds it", "the API server")];
  }

  /** What would keep any finalizer from being removed. */
  #unwritable(object: KubeObject): Finding[] {
    const { namespace: name } = object.metadata;
    if (!name || this.facts.get(Namespace, { name }) !== null) return admissionObstacles(this.facts, object, "UPDATE");
    const purpose = "Create the namespace again, so that the object can be written";
    return [
      {
        text: `namespace ${name} no longer exists, so every write to this object is refused`,
        cause: cause("namespace-gone", `namespace ${name} was removed by force while it had content`, {
          purpose,
          command: ["kubectl", "create", "namespace", name],
        }),
      },
    ];
  }

  #visit(
    node: { id: string; object: KubeObject; finalizer?: string },
    head: Finding,
    explain: () => Finding[],
  ): Finding {
    const { id } = node;
    if (this.explained.has(id)) return { ...head, see: id };
    const start = this.#path.findIndex((earlier) => earlier.id === id);
    if (start >= 0) return { ...head, because: [this.#cycle(start)] };
    this.#path.push(node);
    const finding = { ...head, id, because: explain() };
    this.#path.pop();
    this.explained.set(id, finding);
    return finding;
  }

  #cycle(start: number): Finding {
    const loop = this.#path.slice(start);
    const names = [...new Set(loop.map(({ object }) => nameOf(object)))];
    const members = names.length > 1 ? names : loop.flatMap(({ finalizer }) => finalizer ?? []);
    const text = `deadlock: ${[...members, members[0]].join(" waits for ")}`;
    // Of all the links, only this one can be cut with no clean-up lost.
    const link = loop.find(({ finalizer }) => finalizer === "foregroundDeletion");
    const next = link
      ? advise(
          "Break the cycle; everything in it is still deleted",
          "lastrites abandon",
          link.object,
          "--finalizer",
          link.finalizer!,
        )
      : describing(loop[0]!.object, "Decide which of them can go first");
    return { text, inferred: true, cause: cause("cycle", text, next) };
  }
}
