/** What a child carries to show whose it is. These names are a stored format: see docs/children.md. */
import { descentFrom, keyOf, parseStored, z } from "../../core.ts";
import type { KubeObject, MergePatch, ObjectMeta, Ref } from "../../core.ts";

export const marks = {
  ownerUid: "lastrites.dev/owner-uid",
  part: "lastrites.dev/part",
  claimOf: "lastrites.dev/claim-of",
  claimSet: "lastrites.dev/claim-set",
  owner: "lastrites.dev/owner",
  child: "lastrites.dev/child",
  applied: "lastrites.dev/applied",
} as const;

/** The name in the owner's record of the places where a part has children. */
export const placesKey = (part: string): string => `lastrites/children/${part}`;

const ownerSchema = z.object({
  apiVersion: z.string(),
  kind: z.string(),
  namespace: z.string().optional(),
  name: z.string(),
  finalizer: z.string(),
});

export const ownerNamedBy = ({ metadata }: KubeObject): z.infer<typeof ownerSchema> | undefined =>
  parseStored(ownerSchema, metadata.annotations?.[marks.owner]);

export function marksFor(
  owner: KubeObject,
  finalizer: string,
  part: string,
  child: Ref,
): Required<Pick<ObjectMeta, "labels" | "annotations">> {
  const { apiVersion, kind, metadata } = owner;
  const { namespace, name, uid } = metadata;
  return {
    labels: { [marks.ownerUid]: uid, [marks.part]: part },
    annotations: {
      [marks.owner]: JSON.stringify({ apiVersion, kind, namespace, name, finalizer }),
      [marks.child]: keyOf(child),
      ...descentFrom(owner),
    },
  };
}

/** A merge patch that removes every mark of this owner. */
export const noMarksOf = (owner: KubeObject): MergePatch<ObjectMeta> => ({
  labels: without([marks.ownerUid, marks.part]),
  annotations: without([marks.owner, marks.child, marks.applied, ...Object.keys(descentFrom(owner))]),
});

const without = (keys: string[]): Record<string, null> => Object.fromEntries(keys.map((key) => [key, null]));

/** Whether this controller marked this very object for this owner. A copy of a child is no child. */
export function isChildOf(object: KubeObject, owner: KubeObject, finalizer: string): boolean {
  const { labels, annotations } = object.metadata;
  if (labels?.[marks.ownerUid] !== owner.metadata.uid || annotations?.[marks.child] !== keyOf(object)) return false;
  // A name that is no longer on the owner is one that we took over.
  const maker = ownerNamedBy(object)?.finalizer ?? finalizer;
  return maker === finalizer || !owner.metadata.finalizers?.includes(maker);
}

export const holdBy = (uid: string): string => `parent.lastrites.dev/${uid}`;
