import { done, isApiError, nameOf, Pending, TerminalError, wait, type KubeObject, type Result } from "../../core.ts";
import { ensureWitness } from "../cascade.ts";
import { kindId } from "../kind-id.ts";
import { inParallel } from "../parallel.ts";
import { someOf, waitForGone } from "../reasons.ts";
import { ensure } from "./apply.ts";
import { isStatefulSet } from "./claim-marks.ts";
import { idOf, type Family, type Wanted } from "./family.ts";
import { merged, storedPlaces, storePlaces, type Place } from "./places.ts";
import { removeInOrder } from "./remove.ts";

const holdsNoData = (child: KubeObject): boolean =>
  !["Namespace", "PersistentVolume", "CustomResourceDefinition.apiextensions.k8s.io"].includes(kindId(child));

/** Applies what is wanted, wave by wave, then prunes what no longer is. */
export async function build<T extends KubeObject>(family: Family<T>): Promise<Result> {
  const { owner, ctx, part } = family;
  const { ready, order, prune = holdsNoData, poll = "1m" } = part.options;
  const wanted = await family.wanted();
  if (wanted.length > 0 || storedPlaces(ctx, part.name)) await ensureWitness(owner, ctx);

  const ids = new Set<string>();
  const unready: string[] = [];
  const notReady = (): Result => wait(`waiting for ${someOf(unready.sort())} to be ready`);
  // Each kind is read once, and again only if its place has grown.
  const reads = new Map<string, Map<string, KubeObject>>();
  const read = async (place: Place): Promise<Map<string, KubeObject>> => {
    const key = JSON.stringify([place.apiVersion, place.kind, place.namespaces]);
    if (!family.watchOn(place)) ctx.requeueAfter(poll);
    if (!reads.has(key)) reads.set(key, new Map((await family.seen(place)).map((child) => [idOf(child), child])));
    return reads.get(key)!;
  };

  for (const wave of family.waves(wanted)) {
    if (order && unready.length > 0) return notReady();
    const seen = new Map<string, Map<string, KubeObject>>();
    for (const place of await record(family, wave)) seen.set(kindId(place), await read(place));
    for (const id of wave.map(idOf)) {
      if (ids.has(id)) throw new TerminalError(`${id} is among the children twice`);
      ids.add(id);
    }
    await inParallel(wave, async (one) => {
      const child = await ensure(family, one, seen.get(kindId(one))!.get(idOf(one)));
      if (ready && !ready(child, owner)) unready.push(nameOf(child));
    });
  }

  const isSurplus = (child: KubeObject): boolean =>
    !ids.has(idOf(child)) && kindId(child) !== "PersistentVolumeClaim" && prune(child, owner);
  const untidy: Place[] = [];
  for (const place of storedPlaces(ctx, part.name) ?? [])
    if ([...(await read(place)).values()].some(isSurplus)) untidy.push(place);
  if (untidy.length > 0) {
    const surplus = async (): Promise<KubeObject[]> => (await family.live(untidy)).filter(isSurplus);
    await family.confirm();
    const left = await removeInOrder(family, await surplus(), surplus);
    if (left.length > 0) return waitForGone(left, family.hold);
  }
  await forget(family, new Set(wanted.map(kindId)));
  return unready.length > 0 ? notReady() : done();
}

/** Stores where these children go, before any of them is made. Gives the stored places of their kinds. */
async function record<T extends KubeObject>(family: Family<T>, wave: Wanted[]): Promise<Place[]> {
  const { ctx, part } = family;
  const placed: Place[] = [];
  for (const child of wave) {
    try {
      placed.push(await family.place(child));
    } catch (error) {
      if (!isApiError(error, "KindNotServed")) throw error;
      throw new Pending(`waiting for the server to serve ${child.kind} in ${child.apiVersion}; is its CRD installed?`);
    }
  }
  const places = merged([...(storedPlaces(ctx, part.name) ?? []), ...placed]);
  await storePlaces(ctx, part.name, places);
  const kinds = new Set(wave.map(kindId));
  return places.filter((place) => kinds.has(kindId(place)));
}

/** Drops the kinds that have no children left. Where StatefulSets were, their claims may still be. */
async function forget<T extends KubeObject>(family: Family<T>, inUse: Set<string>): Promise<void> {
  const stored = storedPlaces(family.ctx, family.part.name) ?? [];
  const kept: Place[] = [];
  for (const place of stored)
    if (inUse.has(kindId(place)) || isStatefulSet(place) || (await family.live([place])).length > 0) kept.push(place);
  if (kept.length < stored.length) await storePlaces(family.ctx, family.part.name, kept);
}
