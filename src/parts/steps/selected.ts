import { done, isApiError, isTerminating, kindOf } from "../../core.ts";
import type { AnyObject, Client, Context, Kind, KubeObject, LabelSelector, Result, StepOptions } from "../../core.ts";
import { checkVerdict, verdictOf, withWitness } from "../cascade.ts";
import { inParallel } from "../parallel.ts";
import { waitForGone } from "../reasons.ts";
import { deletionStep, kindsFrom, type DeletionStep, type KindSource } from "./deletion-step.ts";

/** Which objects of a kind are meant. The object being deleted never is. */
export interface ObjectQuery<K extends KubeObject = AnyObject> {
  selector?: LabelSelector;
  /** Default: that of the object being deleted. */
  namespace?: string;
  allNamespaces?: boolean;
  /** Narrows the selection further. */
  where?: (candidate: K) => boolean;
}

/** `undefined` selects nothing. */
type Select<T, S> = (object: T) => S | undefined;

/** Lists live, so that neither a cache that is behind nor a failure can pass for an empty list. */
async function find<T extends KubeObject, K extends KubeObject>(
  kinds: Kind<K>[],
  { selector, where, allNamespaces, namespace: given }: ObjectQuery<K>,
  owner: T,
  { client }: Context<T>,
): Promise<KubeObject[]> {
  const matches: KubeObject[] = [];
  const namespace = allNamespaces ? undefined : (given ?? owner.metadata.namespace);
  for (const kind of kinds) {
    if (!namespace && !allNamespaces && (await client.resolve(kind)).namespaced)
      throw new Error(`say in which namespace to look for ${kind.kind}, or set allNamespaces`);
    await client.each(kind, { namespace, selector, metadataOnly: !where }, (found) => {
      if (found.metadata.uid === owner.metadata.uid || (where && !where(found))) return;
      const { name, namespace, uid, resourceVersion, deletionTimestamp, finalizers } = found.metadata;
      const metadata = { name, namespace, uid, resourceVersion, deletionTimestamp, finalizers };
      matches.push({ apiVersion: kind.apiVersion, kind: kind.kind, metadata });
    });
  }
  return matches;
}

const selectsAll = ({
  selector: { matchLabels = {}, matchExpressions = [] } = {},
  where,
}: ObjectQuery<never>): boolean => Object.keys(matchLabels).length + matchExpressions.length === 0 && !where;

const untilGone = (left: KubeObject[]): Result => (left.length > 0 ? waitForGone(left) : done());

/**
 * Waits until no such object is left. It deletes nothing.
 *
 * @example noneLeft("tenants", Tenant, (db) => ({ allNamespaces: true, where: ({ spec }) => spec.db === db.metadata.name }))
 */
export function noneLeft<T extends KubeObject, K extends KubeObject>(
  name: string,
  kind: KindSource<T, K>,
  select: Select<T, ObjectQuery<K>> = () => ({}),
  options: StepOptions = {},
): DeletionStep<T> {
  return deletionStep(name, kind, [{ verbs: ["list"] }], options, async (owner, ctx) => {
    const selected = select(owner);
    return selected ? untilGone(await find(await kindsFrom(kind, owner, ctx), selected, owner, ctx)) : done();
  });
}

/**
 * Deletes the selected objects, whoever made them, and waits until none is left. With `--cascade=orphan` they stay.
 *
 * @example deleteAll("pools", NodePool, ({ metadata }) => ({ selector: { matchLabels: { cluster: metadata.name } } }))
 */
export function deleteAll<T extends KubeObject, K extends KubeObject>(
  name: string,
  kind: KindSource<T, K>,
  select: Select<T, ObjectQuery<K> & { everything?: true }>,
  options: StepOptions = {},
): DeletionStep<T> {
  return withWitness(
    deletionStep(name, kind, [{ verbs: ["get", "list", "delete"] }], options, async (owner, ctx) => {
      const verdict = await verdictOf(owner, ctx);
      if (verdict === "orphan") return done();
      const selected = select(owner);
      if (!selected) return done();
      if (selectsAll(selected) && !selected.everything)
        throw new Error("the selector is empty, so nothing was deleted; to delete them all, set everything: true");
      const kinds = await kindsFrom(kind, owner, ctx);
      const found = await find(kinds, selected, owner, ctx);
      const live = found.filter((object) => !isTerminating(object));
      if (live.length === 0) return untilGone(found);
      checkVerdict(verdict, live);
      await inParallel(live, (object) => deleteOne(object, ctx.client));
      return untilGone(await find(kinds, selected, owner, ctx));
    }),
  );
}

async function deleteOne(object: KubeObject, client: Client): Promise<void> {
  try {
    // The version guards against an object that was relabelled since the list; the next list judges it again.
    await client.delete(kindOf(object), object, { resourceVersion: object.metadata.resourceVersion });
  } catch (error) {
    if (!isApiError(error, "Conflict")) throw error;
  }
}
