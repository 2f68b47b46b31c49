import { Operator, step, watches, type KubeObject, type RunOptions } from "../core.ts";
import { AppliedHook, PreDeleteHook } from "./kinds.ts";
import { finalizers, operatorName } from "./names.ts";
import { expireReceipts } from "./receipts.ts";
import { Supervisors } from "./supervisors.ts";

export { AppliedHook, DeletionReceipt, hookCrds, PreDeleteHook } from "./kinds.ts";
export { uninstall } from "./uninstall.ts";

/** The hook controller, not yet started. */
export function hookOperator(options: RunOptions = {}): Operator {
  const operator = new Operator({ ...options, name: operatorName });
  const supervisors = new Supervisors(operator, (): KubeObject[] => hooks.objects());
  const namesake = ({ metadata: { name } }: KubeObject): { name: string } => ({ name });

  // Each hook's controller takes the hook's name, which cannot have a capital letter as these have.
  const hooks = operator.control(PreDeleteHook, {
    name: PreDeleteHook.kind,
    finalizer: finalizers.hook,
    uses: [watches(AppliedHook, namesake, { verbs: ["get", "create", "patch", "delete"] })],
    parts: [{ name: "hook", reconcile: (hook, ctx) => supervisors.of(hook).protect(hook, ctx) }],
    beforeDelete: [step("protect", (hook, ctx) => supervisors.of(hook).outlast(hook, ctx))],
  });
  operator.control(AppliedHook, {
    name: AppliedHook.kind,
    conditions: false,
    uses: [watches(PreDeleteHook, namesake, { verbs: ["get", "create", "delete"] })],
    reconcile: (applied, ctx) => supervisors.of(applied).restore(applied, ctx),
  });
  expireReceipts(operator);
  return operator;
}
