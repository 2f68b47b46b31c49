/** How a StatefulSet's claims come to carry its owner's UID. Only claims that carry it are ever deleted. */
import { isApiError, isTerminating, PersistentVolumeClaim, StatefulSet } from "../../core.ts";
import type { KubeObject, ObjectOf } from "../../core.ts";
import { kindId } from "../kind-id.ts";
import { inParallel } from "../parallel.ts";
import { covers } from "./drift.ts";
import type { Family, Wanted } from "./family.ts";
import { marks } from "./marks.ts";

type Set = ObjectOf<typeof StatefulSet>;
type Template = NonNullable<NonNullable<Set["spec"]>["volumeClaimTemplates"]>[number];

export const isStatefulSet = (object: Pick<KubeObject, "apiVersion" | "kind">): boolean =>
  kindId(object) === kindId(StatefulSet);

export const claimLabels = (owner: KubeObject, part: string, set?: string): Record<string, string> => ({
  [marks.ownerUid]: owner.metadata.uid,
  [marks.claimOf]: part,
  ...(set && { [marks.claimSet]: set }),
});

/** Whether a marked claim has a name that its set gives. One that has not is somebody's copy, labels and all. */
export const isOriginal = ({ metadata: { name, labels = {} } }: KubeObject): boolean =>
  name.replace(/\d+$/, "0").endsWith(`-${labels[marks.claimSet]}-0`);

/**
 * Has a new set's claims born marked. A set's templates and selector are immutable, so where an existing set has all
 * that is wanted, it keeps whatever more it has.
 */
export function asSet<T extends KubeObject>({ owner, part }: Family<T>, wanted: Wanted, existing?: KubeObject): Wanted {
  const { spec } = wanted as Set;
  if (!isStatefulSet(wanted) || !spec) return wanted;
  const had = (existing as Set | undefined)?.spec;
  const labels = claimLabels(owner, part.name, wanted.metadata.name);
  const wantedTemplates = spec.volumeClaimTemplates ?? [];
  const twinOf = (template: Template): Template | undefined =>
    had?.volumeClaimTemplates?.find(({ metadata }) => metadata?.name === template.metadata?.name);
  const marked = (template: Template): Template => {
    const kept = Object.entries(twinOf(template)?.metadata?.labels ?? {}).filter(([key]) => key in labels);
    const added = had ? Object.fromEntries(kept) : labels;
    return { ...template, metadata: { ...template.metadata, labels: { ...template.metadata?.labels, ...added } } };
  };
  const suffice =
    had?.volumeClaimTemplates?.length === wantedTemplates.length &&
    wantedTemplates.every((template) => covers(twinOf(template), template));
  const volumeClaimTemplates = suffice ? had.volumeClaimTemplates : spec.volumeClaimTemplates?.map(marked);
  const selector = had && covers(had.selector, spec.selector) ? had.selector : spec.selector;
  return { ...wanted, spec: { ...spec, selector, volumeClaimTemplates } } as Wanted;
}

/** Whether a claim that has a set's selector labels is that set's. */
function belongsTo({ metadata, spec }: Set, claim: KubeObject, owner: KubeObject): boolean {
  const { name, labels = {}, ownerReferences = [] } = claim.metadata;
  const [, stem = "", ordinal] = /^(.*)-(0|[1-9]\d*)$/.exec(name) ?? [];
  if (!stem.endsWith(`-${metadata.name}`)) return false;
  const kin = [metadata.uid, owner.metadata.uid];
  if (ownerReferences.some(({ uid, kind }) => kind !== "Pod" && !kin.includes(uid))) return false;
  const template = spec?.volumeClaimTemplates?.find((one) => `${one.metadata?.name}-${metadata.name}` === stem);
  const index = Number(ordinal) - (spec?.ordinals?.start ?? 0);
  if (template && index >= 0 && index < (spec?.replicas ?? 1)) return true;
  // What an earlier owner kept stays kept, unless this set uses it or made it.
  const markedFor = labels[marks.ownerUid];
  if (markedFor && markedFor !== owner.metadata.uid) return markedFor === template?.metadata?.labels?.[marks.ownerUid];
  // Without its template, `data-my-cache-0` may be of `cache` or of `my-cache`: only a selector that names ours tells.
  const names = [metadata.name, owner.metadata.name];
  return template !== undefined || Object.values(spec?.selector.matchLabels ?? {}).some((one) => names.includes(one));
}

/** Marks the claims that a set of ours has without their having been born marked. */
export async function markClaims<T extends KubeObject>(
  { ctx, owner, part }: Family<T>,
  child: KubeObject,
): Promise<void> {
  const set = child as Set;
  const { matchLabels = {} } = set.spec?.selector ?? {};
  if (Object.keys(matchLabels).length === 0) return;
  const labels = claimLabels(owner, part.name, set.metadata.name);
  const { namespace } = set.metadata;
  const claims = await ctx.client.list(PersistentVolumeClaim, {
    namespace,
    selector: { matchLabels },
    metadataOnly: true,
  });
  const lacksMarks = (claim: KubeObject): boolean =>
    Object.entries(labels).some(([key, value]) => claim.metadata.labels?.[key] !== value);
  await inParallel(
    claims.filter((claim) => lacksMarks(claim) && !isTerminating(claim) && belongsTo(set, claim, owner)),
    (claim) =>
      ctx.client.patch(PersistentVolumeClaim, claim, { metadata: { labels } }).catch((error: unknown) => {
        if (!isApiError(error, "NotFound")) throw error;
      }),
  );
}
