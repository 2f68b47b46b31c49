/** Where a part has children. The record holds kinds and namespaces, never names, so its size does not grow with them. */
import { CustomResourceDefinition, isApiError, kindOf, owning, Pending } from "../../core.ts";
import type { Client, Context, KubeObject, ListOptions } from "../../core.ts";
import { kindId } from "../kind-id.ts";
import { placesKey } from "./marks.ts";

/** Without `namespaces`, the kind is cluster-scoped or its children are looked for everywhere. */
export type Place = {
  apiVersion: string;
  kind: string;
  plural: string;
  namespaced: boolean;
  namespaces?: string[];
  cluster?: string;
};

const mostNamespaces = 20;

export const storedPlaces = <T extends KubeObject>(ctx: Context<T>, part: string): Place[] | undefined =>
  ctx.load(placesKey(part)) as Place[] | undefined;

export const storePlaces = <T extends KubeObject>(ctx: Context<T>, part: string, places: Place[]): Promise<void> =>
  ctx.save({
    [placesKey(part)]: places,
    ...owning(part, places[0] && { what: "children", heir: { cluster: places[0].cluster } }),
  });

/** One place for each kind, in the version named last. */
export function merged(places: Place[]): Place[] {
  const byKind = new Map<string, Place>();
  for (const { namespaces: added, ...names } of places) {
    const known = byKind.get(kindId(names)) ?? { namespaces: [] };
    const namespaces = added && known.namespaces && [...new Set([...known.namespaces, ...added])].sort();
    byKind.set(kindId(names), namespaces && namespaces.length <= mostNamespaces ? { ...names, namespaces } : names);
  }
  return [...byKind.values()];
}

/** A live list. A kind that is not served has no objects only if a read shows that its CRD is gone. */
export async function listIn(client: Client, place: Place, options: ListOptions): Promise<KubeObject[]> {
  const list = async (apiVersion: string): Promise<KubeObject[]> => {
    const lists: KubeObject[][] = [];
    for (const namespace of place.namespaces ?? [undefined])
      lists.push(await client.list(kindOf({ ...place, apiVersion }), { ...options, namespace }));
    return lists.flat();
  };
  try {
    return await list(place.apiVersion);
  } catch (error) {
    if (!isApiError(error, "KindNotServed")) throw error;
  }
  const group = place.apiVersion.split("/")[0]!;
  const { kinds, failures } = await client.discover();
  const served = kinds.find((kind) => kindId(kind) === kindId(place));
  if (served) return list(served.apiVersion);
  const name = `${place.plural}.${group}`;
  const unsure =
    (await client.get(CustomResourceDefinition, { name }, { metadataOnly: true })) ??
    failures.find(({ apiVersion }) => apiVersion.startsWith(`${group}/`));
  if (unsure) throw new Pending(`${name} is not served at present, so its objects cannot be seen`);
  return [];
}
