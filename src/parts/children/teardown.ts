import { done, isApiError, TerminalError, type KubeObject, type Result } from "../../core.ts";
import { checkVerdict, verdictOf } from "../cascade.ts";
import { kindId } from "../kind-id.ts";
import { isDependentOf } from "../owner-references.ts";
import { inParallel } from "../parallel.ts";
import type { Family, Wanted } from "./family.ts";
import { marks, noMarksOf } from "./marks.ts";
import { merged, storedPlaces, type Place } from "./places.ts";
import { removeInOrder } from "./remove.ts";

/** Above this many names, one list of the namespace is cheaper than asking for each. */
const mostGets = 20;

/**
 * Where to look. The record says; the spec only adds hints, for a record that was erased or an object that an earlier
 * operator built, and may by now be unusable.
 */
async function survey<T extends KubeObject>(family: Family<T>): Promise<{ places: Place[]; hints: Wanted[] }> {
  const hints: Wanted[] = [];
  const hinted: Place[] = [];
  const unserved = new Set<string>();
  for (const child of await family.wanted().catch(() => [])) {
    const kind = `${child.apiVersion} ${child.kind}`;
    try {
      if (unserved.has(kind)) continue;
      hinted.push(await family.place(child));
      hints.push(child);
    } catch (error) {
      if (isApiError(error, "KindNotServed")) unserved.add(kind);
      else if (!(error instanceof TerminalError)) throw error;
    }
  }
  const stored = storedPlaces(family.ctx, family.part.name);
  if (!stored) return { places: merged(hinted), hints };
  // A spec changed since may name places where we never built, and may not read.
  const near = hints.filter(({ metadata }) => metadata.namespace === family.owner.metadata.namespace);
  return { places: stored, hints: near };
}

/** The hinted objects that this part never marked, but that carry this UID: from an earlier operator or part name. */
async function inherited<T extends KubeObject>(family: Family<T>, hints: Wanted[]): Promise<KubeObject[]> {
  const { owner, ctx } = family;
  const groups = new Map<string, Wanted[]>();
  for (const hint of hints) {
    const key = `${kindId(hint)} ${hint.metadata.namespace}`;
    if (!groups.get(key)?.push(hint)) groups.set(key, [hint]);
  }
  const found: KubeObject[] = [];
  await inParallel([...groups.values()], async (group) => {
    const kind = family.kindFor(group[0]!);
    const { namespace } = group[0]!.metadata;
    const names = new Set(group.map(({ metadata }) => metadata.name));
    const consider = (object?: KubeObject): void => {
      if (!object || !names.has(object.metadata.name)) return;
      if (object.metadata.labels?.[marks.ownerUid] ? family.owns(object) : isDependentOf(object, owner))
        found.push(object);
    };
    try {
      if (names.size > mostGets) await ctx.client.each(kind, { namespace, metadataOnly: true }, consider);
      else for (const name of names) consider(await ctx.client.get(kind, { name, namespace }, { metadataOnly: true }));
    } catch (error) {
      // The collector takes what we cannot see.
      if (!isApiError(error, "KindNotServed", "Forbidden")) throw error;
    }
  });
  return found;
}

export async function tearDown<T extends KubeObject>(family: Family<T>): Promise<Result> {
  const { owner, ctx } = family;
  const { departures } = family.part;
  const waiting = departures.pending(family);
  if (waiting && (await verdictOf(owner, ctx)) !== "orphan") return waiting;
  const { places, hints } = await survey(family);
  const find = async (): Promise<KubeObject[]> => {
    const children = await family.live(places);
    return children.length > 0 ? children : inherited(family, hints);
  };
  const children = await find();
  const verdict = await verdictOf(owner, ctx, children);
  if (verdict === "orphan") {
    await inParallel(children, (child) => family.letGo(child, noMarksOf(owner)));
    return done();
  }
  checkVerdict(verdict, children);
  const left = await removeInOrder(family, children, find);
  return left.length > 0 ? departures.waitFor(family, left) : done();
}

/** The children keep their marks, so that they are known again if their owner comes back into scope. */
export async function release<T extends KubeObject>(family: Family<T>): Promise<Result> {
  const { places } = await survey(family);
  await inParallel(await family.live(places), (child) => family.letGo(child));
  return done();
}
