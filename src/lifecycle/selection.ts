import { keyOf, type KubeObject, type LabelSelector, type Ref } from "../kube/object.ts";
import { selectorText } from "../kube/selector.ts";
import type { Selection } from "./need.ts";

/** Lists the UIDs of an object's owner, that one's owner, and so on. */
const ancestorsAnnotation = "lastrites.dev/ancestors";

const ancestorsIn = ({ metadata }: KubeObject): string[] =>
  metadata.annotations?.[ancestorsAnnotation]?.split(",") ?? [];

/** The UIDs of all known owners, direct or not; the nearest first. */
export const ancestorsOf = (object: KubeObject): string[] => [
  ...new Set([...ancestorsIn(object), ...(object.metadata.ownerReferences ?? []).map(({ uid }) => uid)]),
];

/**
 * The annotations for something that `owner` makes and gives no ownerReference. With them it has siblings, its holds do
 * not keep its ancestors at the gate, and it never holds them.
 */
export const descentFrom = (owner: KubeObject): Record<string, string> => ({
  [ancestorsAnnotation]: [owner.metadata.uid, ...ancestorsOf(owner)].join(","),
});

/** The UID of the object's controlling owner, by ownerReference or by `descentFrom`. */
export const controllerOf = (object: KubeObject): string | undefined =>
  object.metadata.ownerReferences?.find(({ controller }) => controller)?.uid ?? ancestorsIn(object)[0];

/** The index values under which selections find this object. */
export function handlesOf(object: KubeObject): string[] {
  const { namespace = "", labels = {} } = object.metadata;
  const owner = controllerOf(object);
  const byLabel = Object.entries(labels).map(([key, value]) => `label ${namespace} ${key}=${value}`);
  return [`name ${keyOf(object)}`, `in ${namespace}`, ...byLabel, ...(owner ? [`owner ${owner}`] : [])];
}

export interface Search {
  handle: string;
  selector?: LabelSelector;
  /** Set if one object is meant, which must then exist. */
  named?: Ref;
  /** Set if the handle could match in other namespaces, which a user must not reach by naming their owners. */
  within?: string;
}

/** Where to look for what `user` selects. An empty name selects nothing, as does `siblings` without an owner. */
export function searchFor(selection: Selection, user: KubeObject, namespaced: boolean): Search[] {
  const given = typeof selection === "string" ? { name: selection } : selection;
  const selector = "selector" in given ? given.selector : undefined;
  if (selector) selectorText(selector);
  if ("siblings" in given) {
    const owner = controllerOf(user);
    return owner ? [{ handle: `owner ${owner}`, selector, within: user.metadata.namespace }] : [];
  }
  const namespace = namespaced ? given.namespace || user.metadata.namespace : undefined;
  if (!selector && !("name" in given && given.name)) return [];
  if (namespaced && !namespace) throw new Error("a cluster-scoped object must say in which namespace its need is");
  if ("name" in given)
    return [{ handle: `name ${keyOf({ namespace, name: given.name })}`, named: { namespace, name: given.name } }];
  const [label] = Object.entries(selector?.matchLabels ?? {});
  return [{ handle: label ? `label ${namespace ?? ""} ${label.join("=")}` : `in ${namespace ?? ""}`, selector }];
}
