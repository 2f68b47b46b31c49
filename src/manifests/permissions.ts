import { CustomResourceDefinition, KubeEvent, Namespace } from "../kube/builtin.ts";
import type { Kind } from "../kube/kind.ts";
import type { Verb } from "../lifecycle/step.ts";
import type { Definition } from "../runtime/controller.ts";

export interface Permission {
  kind: Kind;
  verbs: Verb[];
  subresource?: string;
  /** Default: every object. */
  names?: string[];
  /** Default: the whole cluster. A cluster-scoped kind ignores it. */
  namespaces?: string[];
}

/** Every request that the framework makes for a controller, and those that its steps declare. */
export function permissionsOf({ kind, plan, uses, options }: Definition, namespaces?: string[]): Permission[] {
  const permissions: Permission[] = [
    { kind, verbs: ["get", "list", "watch", "patch"], namespaces },
    ...plan.needs.map((need): Permission => ({
      kind: need.kind,
      verbs: ["get", "list", "watch", "patch"],
      namespaces,
    })),
    // A terminating namespace takes no Event, so those go to `default`.
    { kind: KubeEvent, verbs: ["create"], namespaces: namespaces && [...namespaces, "default"] },
  ];
  for (const { kind: used, verbs, subresource, watch } of uses) {
    const where = watch?.namespaces === "all" ? undefined : (watch?.namespaces ?? namespaces);
    permissions.push({ kind: used, verbs, subresource, namespaces: where });
    if (watch) permissions.push({ kind: used, verbs: ["list", "watch"], namespaces: where });
  }
  if (plan.conditions || kind.crd)
    permissions.push({ kind, subresource: "status", verbs: ["patch", "update"], namespaces });
  // Some clusters, OpenShift's among them, ask this of whoever sets `blockOwnerDeletion`.
  if (uses.some(({ verbs }) => verbs.includes("create")))
    permissions.push({ kind, subresource: "finalizers", verbs: ["update"], namespaces });
  if (kind.crd) permissions.push({ kind: CustomResourceDefinition, verbs: ["get"], names: [kind.crd.metadata.name!] });
  if ((options.selector ?? options.filter ?? options.namespaceSelector) && kind.namespaced !== false)
    permissions.push({ kind: Namespace, verbs: ["get"], names: namespaces });
  if (options.namespaceSelector) permissions.push({ kind: Namespace, verbs: ["list", "watch"] });
  return permissions;
}
