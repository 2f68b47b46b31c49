/**
 * Which cascade the user asked for. Kubernetes keeps no trace of that on the owner, so the owner gets one dependent, an
 * empty ConfigMap, which only an orphaning deletion disowns. It is held as a need, so that it outlasts being deleted.
 */
import { ConfigMap, digest, done, isApiError, isHeldAsNeed, isTerminating, nameOf, Namespace, need } from "../core.ts";
import { Pending, recordOf, Superseded } from "../core.ts";
import type { Context, Handler, KubeObject, MergePatch, Part, Step, Use } from "../core.ts";
import { homeOf } from "./cluster.ts";
import { isDependentOf, referenceTo } from "./owner-references.ts";
import { someOf } from "./reasons.ts";

export type Cascade = "delete" | "orphan";

/** `uid` is stored only by a write that found the owner still live, so that witness has seen the whole deletion. */
type Witness = { name: string; namespace: string; uid?: string };

export const witnessLabel = "lastrites.dev/witness";
const answer = "lastrites.dev/cascade";
const keys = { witness: "lastrites/witness", verdict: "lastrites/cascade" };

const prefix = "lastrites-witness-";

/** `default` cannot be deleted, so a hold there keeps nobody from removing the operator's own namespace. */
const namespaceFor = ({ metadata }: KubeObject): string => metadata.namespace ?? "default";

const witnessesOf = (owner: KubeObject): Witness[] =>
  (owner.metadata.finalizers ?? []).flatMap((finalizer) => {
    const { name } = (recordOf(owner, finalizer)?.state?.[keys.witness] ?? {}) as Partial<Witness>;
    return typeof name === "string" && name.startsWith(prefix) ? { name, namespace: namespaceFor(owner) } : [];
  });

const witnessNeed = need(ConfigMap, witnessesOf, { id: "lastrites-witness", optional: true });
const witnessUse: Use = {
  kind: ConfigMap,
  verbs: ["get", "create", "patch", "delete"],
  // The need's own watch, which wakes the owner already.
  watch: { metadataOnly: true, wakes: () => undefined },
};

const witnessUses: Use[] = [witnessUse, { kind: Namespace, verbs: ["get"] }];

export const isWitnessUse = (use: Use): boolean => witnessUses.includes(use);

/** The same part, allowed to make and read the witness. */
export const withWitnessAccess = <T extends KubeObject>(part: Part<T>): Part<T> => ({
  ...part,
  uses: [...(part.uses ?? []), ...witnessUses],
  needs: [...(part.needs ?? []), witnessNeed],
});

/**
 * The same part or hook, able to call `cascadeOf`. The witness is made while the object lives, before the part builds.
 *
 * @example withWitness({ name: "workers", reconcile: startWorkers, cleanup: stopWorkersUnlessOrphaned })
 */
export function withWitness<T extends KubeObject>(hook: Step<T> & Part<T>): Step<T> & Part<T>;
export function withWitness<T extends KubeObject>(part: Part<T>): Part<T>;
export function withWitness<T extends KubeObject>(part: Part<T>): Part<T> {
  const reconcile: Handler<T> = async (owner, ctx) => {
    await ensureWitness(owner, ctx);
    return part.reconcile ? part.reconcile(owner, ctx) : done();
  };
  return withWitnessAccess({ ...part, reconcile });
}

function witnessOf<T extends KubeObject>(owner: T, ctx: Context<T>): Witness {
  const name = prefix + digest(owner.metadata.uid, ctx.record.finalizer);
  return { name, ...(ctx.load(keys.witness) as Partial<Witness> | undefined), namespace: namespaceFor(owner) };
}

/** Makes sure that `cascadeOf` will have an answer. Call it in `reconcile`, before making anything. */
export async function ensureWitness<T extends KubeObject>(owner: T, anywhere: Context<T>): Promise<void> {
  const ctx = homeOf(anywhere);
  const { uid, ...ref } = witnessOf(owner, ctx);
  const stands = (seen: KubeObject): boolean => seen.metadata.uid === uid && isDependentOf(seen, owner);
  const isHeld = (seen: KubeObject): boolean => isHeldAsNeed(seen, ctx.record.finalizer);
  const cached = uid ? ctx.cached(ConfigMap, witnessUse).get(ref) : undefined;
  if (cached && stands(cached) && isHeld(cached)) return;
  const found: KubeObject | undefined = await ctx.client.get(ConfigMap, ref, { metadataOnly: true });
  if (found && stands(found)) {
    // One that was deleted before it could be held is replaced when it has gone.
    if (isHeld(found) || isTerminating(found)) return;
    throw new Pending(`waiting to hold ConfigMap ${ref.name}`);
  }
  const witness = await restore(owner, ctx, ref, found);
  await ctx.save({ [keys.witness]: { ...ref, uid: witness.metadata.uid } });
  // Needs are taken before the steps run, and nothing may be made until this one is.
  throw new Superseded();
}

async function restore<T extends KubeObject>(
  owner: T,
  ctx: Context<T>,
  ref: Omit<Witness, "uid">,
  found: KubeObject | undefined,
): Promise<KubeObject> {
  const disowned = found && !isDependentOf(found, owner);
  // If the collector did this, our view of the owner is stale and this write fails: the evidence is left as it is.
  if (ctx.load(keys.witness) || disowned) await ctx.save({ [keys.witness]: ref }, {} as MergePatch<T>);
  const ownerReferences = [referenceTo(owner)];
  if (disowned) {
    const { resourceVersion } = found.metadata;
    return ctx.client.patch(ConfigMap, found, { metadata: { ownerReferences, resourceVersion } });
  }
  try {
    const labels = { [witnessLabel]: owner.metadata.uid };
    return found ?? (await ctx.client.create(ConfigMap, { metadata: { ...ref, labels, ownerReferences } }));
  } catch (error) {
    // Parts that run together share the witness, and another may have been first.
    if (isApiError(error, "AlreadyExists")) throw new Superseded();
    if (!isApiError(error) || !error.hasCause("NamespaceTerminating")) throw error;
    throw new Pending(`namespace ${ref.namespace} is being deleted`);
  }
}

/** The verdict if there is one, stored. `dependents` are objects just read whose ownerReferences may settle a doubt. */
export async function verdictOf<T extends KubeObject>(
  owner: T,
  anywhere: Context<T>,
  dependents: KubeObject[] = [],
): Promise<Cascade | undefined> {
  const ctx = homeOf(anywhere);
  const { finalizers = [], annotations = {}, deletionTimestamp = "", namespace: own } = owner.metadata;
  if (finalizers.includes("orphan")) throw new Pending("waiting for the garbage collector to orphan the dependents");
  const { uid, ...ref } = witnessOf(owner, ctx);
  const witness = await ctx.client.get(ConfigMap, ref, { metadataOnly: true });
  const stored = ctx.load(keys.verdict) as Cascade | undefined;

  const judge = async (): Promise<Cascade | undefined> => {
    // This comes first: a second DELETE may ask for orphaning after we have begun.
    if (witness && !isDependentOf(witness, owner)) return "orphan";
    if (stored) return stored;
    if ((uid && witness?.metadata.uid === uid) || finalizers.includes("foregroundDeletion")) return "delete";
    const namespace = await ctx.client.get(Namespace, { name: ref.namespace }, { metadataOnly: true });
    const doomed = namespace?.metadata.deletionTimestamp;
    // An owner deleted before its namespace may have been orphaning.
    if (own && doomed && Date.parse(doomed) < Date.parse(deletionTimestamp)) return "delete";
    if (dependents.some((dependent) => isDependentOf(dependent, owner))) return "delete";
    return (["delete", "orphan"] as const).find((choice) => choice === annotations[answer]);
  };
  const verdict = await judge();
  if (verdict) await ctx.save({ [keys.verdict]: verdict });
  if (witness && !isTerminating(witness) && verdict === "orphan") await ctx.client.delete(ConfigMap, witness);
  return verdict;
}

const doubt = (what: string): Pending =>
  new Pending(
    `nothing shows whether this deletion was meant to keep ${what}; ` +
      `annotate this object with ${answer}=delete or ${answer}=orphan`,
  );

/** Waits for a person if there is no verdict, and one of these objects would have to be deleted. */
export function checkVerdict(verdict: "delete" | undefined, objects: KubeObject[]): void {
  const atStake = objects.filter((object) => !isTerminating(object));
  if (!verdict && atStake.length > 0) throw doubt(someOf(atStake.map(nameOf)));
}

/**
 * Whether the user's deletion takes the owner's children with it. Call it in the `cleanup` of a part made by
 * `withWitness`, when there is something to delete: if the evidence is lost, the step waits for a person to say.
 */
export async function cascadeOf<T extends KubeObject>(owner: T, ctx: Context<T>): Promise<Cascade> {
  const verdict = await verdictOf(owner, ctx);
  if (!verdict) throw doubt("what the object owns");
  return verdict;
}
