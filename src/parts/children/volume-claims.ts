import { done, isTerminating, keyOf, nameOf, PersistentVolumeClaim, Pod, TerminalError, wait } from "../../core.ts";
import type { Context, KubeObject, Part, Result, StepOptions } from "../../core.ts";
import { checkVerdict, verdictOf, withWitnessAccess } from "../cascade.ts";
import { inParallel } from "../parallel.ts";
import { someOf, waitForGone } from "../reasons.ts";
import { claimLabels, isOriginal, isStatefulSet } from "./claim-marks.ts";
import { storedPlaces } from "./places.ts";

export type WhenDeleted = "delete" | "keep";

export interface VolumeClaimsOptions<T extends KubeObject> extends StepOptions {
  /** The `child` or `children` part that makes the StatefulSets. It comes later in `parts`, so that it goes first. */
  of: string;
  /** What becomes of the claims when the owner is deleted. There is no default. */
  whenDeleted: WhenDeleted | ((owner: T) => WhenDeleted);
}

async function claimsOf<T extends KubeObject>(owner: T, ctx: Context<T>, of: string): Promise<KubeObject[]> {
  const place = storedPlaces(ctx, of)?.find(isStatefulSet);
  const selector = { matchLabels: claimLabels(owner, of) };
  const lists: KubeObject[][] = [];
  for (const namespace of place ? (place.namespaces ?? [undefined]) : [owner.metadata.namespace])
    lists.push(await ctx.client.list(PersistentVolumeClaim, { namespace, selector, metadataOnly: true }));
  return lists.flat().filter(isOriginal);
}

async function podsUsing<T extends KubeObject>(ctx: Context<T>, claims: KubeObject[]): Promise<string[]> {
  const keys = new Set(claims.map(keyOf));
  const pods: string[] = [];
  for (const namespace of new Set(claims.map(({ metadata }) => metadata.namespace))) {
    await ctx.client.each(Pod, { namespace }, (pod) => {
      const mounted = (pod.spec?.volumes ?? []).flatMap((volume) => volume.persistentVolumeClaim?.claimName ?? []);
      if (mounted.some((name) => keys.has(keyOf({ namespace, name })))) pods.push(nameOf(pod));
    });
  }
  return pods;
}

/**
 * The claims that a part's StatefulSets have ever made. They are deleted, if so chosen, only when the owner is, and only
 * once no Pod uses them.
 *
 * @example parts: [volumeClaims("data", { of: "replicas", whenDeleted: "delete" }), child("replicas", StatefulSet, setFor)]
 */
export function volumeClaims<T extends KubeObject>(name: string, options: VolumeClaimsOptions<T>): Part<T> {
  const { of, whenDeleted, uses = [], ...timing } = options;
  const checked = (choice: unknown): WhenDeleted => {
    if (choice === "delete" || choice === "keep") return choice;
    throw new TerminalError(`whenDeleted of "${name}" must be "delete" or "keep", not ${JSON.stringify(choice)}`);
  };
  if (typeof whenDeleted !== "function") checked(whenDeleted);
  if (typeof of !== "string") throw new Error(`"${name}" must say, in "of", which part makes the StatefulSets`);

  async function cleanup(owner: T, ctx: Context<T>): Promise<Result> {
    if (checked(typeof whenDeleted === "function" ? whenDeleted(owner) : whenDeleted) === "keep") return done();
    const { parts = [], done: finished = [] } = ctx.record;
    if (parts.includes(name) && !finished.some(({ step }) => step === of) && !storedPlaces(ctx, of))
      throw new TerminalError(`"${name}" is for the claims of "${of}", but no part after it has that name`);

    const claims = await claimsOf(owner, ctx, of);
    if (claims.length === 0) return done();
    const verdict = await verdictOf(owner, ctx);
    if (verdict === "orphan") return done();
    checkVerdict(verdict, claims);
    const pods = await podsUsing(ctx, claims);
    if (pods.length > 0) return wait(`waiting for ${someOf(pods)} to stop using the claims`);
    const live = claims.filter((claim) => !isTerminating(claim));
    await inParallel(live, (claim) => ctx.client.delete(PersistentVolumeClaim, claim));
    const left = await claimsOf(owner, ctx, of);
    return left.length > 0 ? waitForGone(left) : done();
  }

  return withWitnessAccess({
    ...timing,
    name,
    cleanup,
    uses: [{ kind: PersistentVolumeClaim, verbs: ["get", "list", "delete"] }, { kind: Pod, verbs: ["list"] }, ...uses],
  });
}
