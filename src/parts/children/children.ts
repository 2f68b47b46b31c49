import { CustomResourceDefinition, PersistentVolumeClaim, watches } from "../../core.ts";
import type { AnyObject, Kind, KubeObject, Manifest, Part, Use } from "../../core.ts";
import { withWitnessAccess } from "../cascade.ts";
import { build } from "./build.ts";
import { isStatefulSet } from "./claim-marks.ts";
import { Departures } from "./departures.ts";
import { Family, type Definition } from "./family.ts";
import { marks, ownerNamedBy } from "./marks.ts";
import type { ChildManifest, ChildOptions, Desired } from "./options.ts";
import { release, tearDown } from "./teardown.ts";

/** Every part's watch on a kind has the same selector, so they share one informer. */
const watchOf = (kind: Kind): Use =>
  watches(kind, ownerNamedBy, {
    verbs: ["get", "create", "patch", "delete"],
    selector: { matchExpressions: [{ key: marks.part, operator: "Exists" }] },
  });

function partOf<T extends KubeObject>(
  name: string,
  given: Kind | Kind[],
  desired: Definition<T>["desired"],
  options: ChildOptions<T>,
): Part<T> {
  const kinds = [given].flat();
  const definition = { name, watched: kinds.map(watchOf), desired, options, departures: new Departures() };
  const uses = [...definition.watched, ...(options.uses ?? [])];
  if (uses.some(({ kind }) => isStatefulSet(kind)))
    uses.push({ kind: PersistentVolumeClaim, verbs: ["list", "patch"] });
  if (kinds.length === 0 || uses.some(({ kind }) => /\.(?!k8s\.io\/)[^.]*\//.test(kind.apiVersion)))
    uses.push({ kind: CustomResourceDefinition, verbs: ["get"] });
  return withWitnessAccess({
    name,
    uses,
    heirs: [{ part: (removed) => partOf(removed, [], () => [], {}) }],
    deadline: options.deadline,
    onDeadline: options.onDeadline,
    reconcile: (owner, ctx) => build(new Family(definition, owner, ctx)),
    cleanup: (owner, ctx) => tearDown(new Family(definition, owner, ctx)),
    release: (owner, ctx) => release(new Family(definition, owner, ctx)),
  });
}

/**
 * Objects that the owner keeps as `desired` says, and takes with it when it goes. Give the kinds to watch; a manifest
 * may name any other, which is then polled.
 *
 * @example children("shards", ConfigMap, (app) => app.spec.shards.map((name) => ({ metadata: { name } })))
 */
export function children<T extends KubeObject, C extends KubeObject, Input>(
  name: string,
  kind: Kind<C, Input>,
  desired: Desired<T, NoInfer<Input>[]>,
  options?: ChildOptions<T, NoInfer<C>>,
): Part<T>;
export function children<T extends KubeObject>(
  name: string,
  kinds: Kind[],
  desired: Desired<T, (Manifest<AnyObject> | ChildManifest)[]>,
  options?: ChildOptions<T, AnyObject>,
): Part<T>;
export function children<T extends KubeObject>(
  name: string,
  kinds: Kind | Kind[],
  desired: Desired<T, unknown[]>,
  options: ChildOptions<T, never> = {},
): Part<T> {
  return partOf(name, kinds, desired as Definition<T>["desired"], options as ChildOptions<T>);
}

/**
 * One child, or none while `desired` gives `undefined`.
 *
 * @example child("settings", ConfigMap, (app) => ({ metadata: { name: app.metadata.name }, data: app.spec.settings }))
 */
export function child<T extends KubeObject, C extends KubeObject, Input>(
  name: string,
  kind: Kind<C, Input>,
  desired: Desired<T, NoInfer<Input> | undefined>,
  options?: ChildOptions<T, NoInfer<C>>,
): Part<T>;
export function child<T extends KubeObject>(
  name: string,
  kinds: Kind[],
  desired: Desired<T, Manifest<AnyObject> | ChildManifest | undefined>,
  options?: ChildOptions<T, AnyObject>,
): Part<T>;
export function child<T extends KubeObject>(
  name: string,
  kinds: Kind | Kind[],
  desired: Desired<T, unknown>,
  options: ChildOptions<T, never> = {},
): Part<T> {
  const all: Definition<T>["desired"] = async (owner, ctx) => {
    const one = (await desired(owner, ctx)) as ChildManifest | undefined;
    return one ? [one] : [];
  };
  return partOf(name, kinds, all, options as ChildOptions<T>);
}
