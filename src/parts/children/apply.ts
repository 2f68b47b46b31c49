/** Brings one child to what is wanted. */
import { isApiError, isTerminating, keyOf, nameOf, Namespace, Pending } from "../../core.ts";
import type { KubeObject } from "../../core.ts";
import { clusterOf, homeOf } from "../cluster.ts";
import { kindId } from "../kind-id.ts";
import { isDependentOf, referenceTo } from "../owner-references.ts";
import { nameWithHolders } from "../reasons.ts";
import { asSet, isStatefulSet, markClaims } from "./claim-marks.ts";
import { stampOf } from "./drift.ts";
import type { Family, Wanted } from "./family.ts";
import { holdBy, marks, marksFor, ownerNamedBy } from "./marks.ts";
import { remove } from "./remove.ts";

/** An apply creates a missing object whatever version it names, and no existing object has this one. */
const onlyIfAbsent = "1";

const isRecordKey = (annotation: string): boolean => annotation.startsWith("progress.lastrites.dev/");

/** Gives the child as it then is. `seen` may be out of date: every write is guarded, and a conflict makes us read. */
export async function ensure<T extends KubeObject>(
  family: Family<T>,
  wanted: Wanted,
  seen: KubeObject | undefined,
): Promise<KubeObject> {
  const read = (): Promise<KubeObject | undefined> =>
    family.ctx.client.get(family.kindFor(wanted), { name: wanted.metadata.name, namespace: wanted.metadata.namespace });
  for (let tries = 1, existing = seen ?? (await read()); ; tries++, existing = await read()) {
    try {
      return await converge(family, wanted, existing);
    } catch (error) {
      if (isApiError(error) && error.hasCause("NamespaceTerminating"))
        throw new Pending(`namespace ${wanted.metadata.namespace} is being deleted`);
      if (!isApiError(error, "Conflict") || tries === 5) throw error;
    }
  }
}

async function converge<T extends KubeObject>(
  family: Family<T>,
  wanted: Wanted,
  found: KubeObject | undefined,
): Promise<KubeObject> {
  const { owner, ctx, part, hold } = family;
  const { once, borrow, replace } = part.options;
  if (!found) return write(family, wanted, undefined);
  const foreign = !family.owns(found);
  const refusal = foreign && refusalOf(family, found);
  if (refusal && borrow?.(found, owner)) return found;
  if (refusal) throw new Error(`${nameOf(found)} ${refusal}, so it is left alone`);
  if (isTerminating(found)) return outwait(family, found);

  const moved = found.metadata.labels?.[marks.part] !== part.name;
  const existing = foreign || moved ? await takeOver(family, found) : found;
  if (foreign) ctx.event("Normal", "Adopted", `took over ${nameOf(existing)}`);
  if (replace?.(existing, owner)) {
    await family.confirm();
    await remove(family, [existing]);
    throw new Pending(`replacing ${nameOf(existing)}`, { after: "1s" });
  }
  if (!once) return write(family, wanted, existing);
  const held = await family.edit(existing, ({ finalizers = [], deletionTimestamp }) =>
    holds(family, existing) && !deletionTimestamp && !finalizers.includes(hold)
      ? { finalizers: [...finalizers, hold] }
      : undefined,
  );
  return held ?? existing;
}

/** Why an object that is not our child may not become one. */
function refusalOf<T extends KubeObject>({ owner, part }: Family<T>, object: KubeObject): string | undefined {
  const { labels = {}, ownerReferences = [] } = object.metadata;
  const named = labels[marks.ownerUid] ? ownerNamedBy(object) : undefined;
  const isNamesake = named && kindId(named) === kindId(owner) && keyOf(named) === keyOf(owner);
  if (named && !isNamesake) return `belongs to ${named.kind} ${keyOf(named)}`;
  if (named && labels[marks.ownerUid] === owner.metadata.uid) return `belongs to the controller of ${named.finalizer}`;
  const other = ownerReferences.find(({ controller, uid }) => controller && uid !== owner.metadata.uid);
  if (other) return `belongs to ${other.kind} ${other.name}`;
  if (isDependentOf(object, owner) || part.options.adopt?.(object, owner)) return undefined;
  return named ? `belongs to an earlier ${named.kind} of this name` : "exists already and was made by someone else";
}

/** Marks an object as ours. Its ownerReference goes, or a foreground deletion would take it before the hooks. */
async function takeOver<T extends KubeObject>(family: Family<T>, object: KubeObject): Promise<KubeObject> {
  const { owner, ctx, part, finalizer } = family;
  const { resourceVersion, labels, finalizers, ownerReferences } = object.metadata;
  const earlier = family.owns(object) ? undefined : holdBy(labels?.[marks.ownerUid] ?? "");
  await family.confirm();
  if (isStatefulSet(object)) await markClaims(family, object);
  return ctx.client.patch(family.kindFor(object), object, {
    metadata: {
      ...marksFor(owner, finalizer, part.name, object.metadata),
      resourceVersion,
      finalizers: finalizers?.filter((name) => name !== earlier),
      ownerReferences: ownerReferences?.filter(({ uid }) => part.options.ownerReference || uid !== owner.metadata.uid),
    },
  });
}

/** Someone has deleted a child that is still wanted. It may go and be made again, unless its owner is about to follow. */
async function outwait<T extends KubeObject>(family: Family<T>, child: KubeObject): Promise<never> {
  const name = family.owner.metadata.namespace;
  if (child.metadata.finalizers?.includes(family.hold)) {
    const namespace = name && (await homeOf(family.ctx).client.get(Namespace, { name }, { metadataOnly: true }));
    if (namespace && isTerminating(namespace)) throw new Pending(`namespace ${name} is being deleted`);
    await family.confirm();
    await family.letGo(child);
  }
  throw new Pending(`waiting for ${nameWithHolders(child, family.hold)} to go, to make it again`);
}

function holds<T extends KubeObject>(family: Family<T>, child: Wanted): boolean {
  const { finalizers = [], annotations = {} } = child.metadata;
  const respectsHolds =
    family.kindFor(child).crd !== undefined ||
    finalizers.includes("finalizer.managedresource.crossplane.io") ||
    Object.keys(annotations).some(isRecordKey);
  return kindId(child) !== "Pod" && (family.part.options.hold ?? respectsHolds);
}

/** What is compared with the child: the author's fields, as the server stores them, and our marks. */
function bodyOf<T extends KubeObject>(family: Family<T>, wanted: Wanted): Wanted {
  const { owner, part, finalizer } = family;
  const { name, namespace, labels, annotations } = wanted.metadata;
  const ours = marksFor(owner, finalizer, part.name, wanted.metadata);
  // An author may pass the owner's annotations on, and its record and requests are not the child's.
  const passed = Object.entries(annotations ?? {}).filter(([key]) => key !== marks.applied && !isRecordKey(key));
  const body: Wanted & { status?: unknown; stringData?: Record<string, string>; data?: Record<string, string> } = {
    ...wanted,
    status: undefined,
    metadata: {
      name,
      namespace,
      labels: { ...labels, ...ours.labels },
      annotations: { ...Object.fromEntries(passed), ...ours.annotations },
    },
  };
  if (kindId(body) !== "Secret") return body;
  const data = { ...body.data };
  for (const [key, text] of Object.entries(body.stringData ?? {}))
    if (text !== undefined) data[key] = Buffer.from(text).toString("base64");
  return { ...body, data, stringData: undefined } as Wanted;
}

async function write<T extends KubeObject>(
  family: Family<T>,
  wanted: Wanted,
  existing: KubeObject | undefined,
): Promise<KubeObject> {
  const { owner, ctx, part, hold } = family;
  const kind = family.kindFor(wanted);
  const body = bodyOf(family, wanted);
  const held = holds(family, existing ?? wanted);
  const { uid, resourceVersion = onlyIfAbsent, annotations, finalizers = [] } = existing?.metadata ?? {};
  if (existing && annotations?.[marks.applied] === stampOf(body, existing) && (!held || finalizers.includes(hold)))
    return existing;

  const mayRefer = !clusterOf(ctx) && [undefined, wanted.metadata.namespace].includes(owner.metadata.namespace);
  const first = part.options.ownerReference && mayRefer ? [{ ...referenceTo(owner), controller: true }] : [];
  // Only a new child is given the reference: one that the collector has removed is never put back.
  const references = existing
    ? existing.metadata.ownerReferences?.filter((to) => to.uid === owner.metadata.uid)
    : first;
  const ownerReferences = [...(wanted.metadata.ownerReferences ?? []), ...(references ?? [])];
  const wantedFinalizers = [...(wanted.metadata.finalizers ?? []), ...(held ? [hold] : [])];
  const expected = stampOf(body, body);
  const metadata = {
    ...body.metadata,
    uid,
    resourceVersion,
    annotations: { ...body.metadata.annotations, [marks.applied]: expected },
    ...(ownerReferences.length > 0 && { ownerReferences }),
    ...(wantedFinalizers.length > 0 && { finalizers: wantedFinalizers }),
  };
  await family.confirm();
  const manifest = { ...asSet(family, body, existing), metadata };
  const child = await ctx.client.apply(kind, manifest, { force: true, fieldManager: "lastrites" });
  if (isStatefulSet(child)) await markClaims(family, child);
  const stamp = stampOf(body, child);
  if (stamp === expected || part.options.once) return child;
  return ctx.client.patch(kind, child, { metadata: { annotations: { [marks.applied]: stamp } } });
}
