/** Finalizers by which one lastrites object keeps another. */
import { hasFinalizer, isTerminating, nameOf, type KubeObject } from "../../kube/object.ts";
import { holdOf } from "../../lifecycle/holds.ts";
import { recordOf } from "../../lifecycle/record.ts";
import { ownerNamedBy } from "../../parts/children/marks.ts";
import { keeperOf } from "../../runtime/access.ts";
import { abandoning, advise, cause, describing, identityOf, type Cause, type Finding } from "../finding.ts";
import { doomedBy, parentHoldPrefix, partiesOf, usersOf, type Party } from "../ties.ts";
import { unseen } from "./collection.ts";
import type { Inquiry } from "./inquiry.ts";

/** Another object that this one waits for, until that one's finalizer has gone. */
function holder(inquiry: Inquiry, { object, finalizer }: Party, role: string, live: Omit<Cause, "next">): Finding {
  if (isTerminating(object)) return inquiry.plan(object, finalizer, role);
  const namespace = doomedBy(inquiry.facts, object);
  const head = { text: `${role} ${nameOf(object)}, which is not being deleted`, object: identityOf(object) };
  const preview = advise(
    "The hold ends when this is deleted. See what that would take with it",
    "lastrites delete",
    object,
    "--dry-run",
  );
  const text = namespace ? `${head.text} yet, though its namespace is` : head.text;
  return { ...head, text, cause: { ...live, next: [preview] } };
}

function stranded(object: KubeObject, finalizer: string, text: string): Finding {
  const next = [
    describing(object, "Make sure that it is no longer wanted"),
    abandoning(object, finalizer, "The object's deletion then goes ahead."),
  ];
  return { text, cause: cause("hold-stranded", "a hold has outlived what it was for", ...next) };
}

export function explainNeedHold(inquiry: Inquiry, object: KubeObject, finalizer: string): Finding[] {
  if (!holdOf(object, finalizer)) {
    const text = `the annotation ${finalizer}, which says who holds it, is missing or damaged`;
    return [{ text, cause: cause("unknown", "a hold does not say whose it is", describing(object)) }];
  }
  const { users, complete } = usersOf(inquiry.facts, object, finalizer);
  const live = { code: "need-in-use", summary: "a live object needs it for its own clean-up" } as const;
  if (users.length > 0) return users.map((user) => holder(inquiry, user, "needed by", live));
  return [
    complete
      ? stranded(object, finalizer, "nothing needs it any more, and its operator has not let it go")
      : unseen(object, "user"),
  ];
}

export function explainAccess(inquiry: Inquiry, object: KubeObject, finalizer: string): Finding[] {
  const operator = keeperOf(object, finalizer)!;
  const { objects } = inquiry.facts.everything(object.metadata.namespace);
  const users = partiesOf(objects).filter((user) => recordOf(user.object, user.finalizer)?.operator === operator);
  const live = { code: "need-in-use", summary: "its operator needs it for a live object's clean-up" } as const;
  if (users.length > 0) return users.map((user) => holder(inquiry, user, `operator ${operator} needs it for`, live));
  return [stranded(object, finalizer, `operator ${operator} has no object left here, and has not let it go`)];
}

export function explainParentHold(inquiry: Inquiry, object: KubeObject, finalizer: string): Finding[] {
  const ref = ownerNamedBy(object);
  const parent = ref && inquiry.facts.get(ref, { ...ref, uid: finalizer.slice(parentHoldPrefix.length) });
  if (!ref || parent === undefined) return [unseen(object, "parent")];
  if (!parent || !hasFinalizer(parent, ref.finalizer))
    return [
      stranded(object, finalizer, `its parent ${ref.kind} ${ref.name} ${parent ? "has been released" : "is gone"}`),
    ];
  const live = { code: "parent-live", summary: "its parent holds it, and is not being deleted" } as const;
  return [holder(inquiry, { object: parent, finalizer: ref.finalizer }, "held by its parent", live)];
}
