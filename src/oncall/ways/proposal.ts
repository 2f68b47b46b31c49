/** What the ways out share. Each first reads, and makes a proposal; nothing is written until that is carried out. */
import type { Client } from "../../kube/client.ts";
import { messageOf } from "../../kube/errors.ts";
import { kindOf } from "../../kube/kind.ts";
import { hasFinalizer, nameOf, type KubeObject } from "../../kube/object.ts";
import { recordEvent, type Notice } from "../../lifecycle/events.ts";
import { attribution } from "../../lifecycle/requests.ts";
import { Subject, Superseded } from "../../lifecycle/subject.ts";
import type { Unread } from "../facts.ts";
import { identityOf, type Finding } from "../finding.ts";

/** Who acts, and why. */
export interface Signature {
  by: string;
  reason?: string;
}

export interface Proposal<Item> {
  items: Item[];
  /** What carrying it out would do, and which objects were passed over. */
  effects: Finding[];
  unread: Unread[];
}

/** Says why an act does not apply to one object. */
export class Unfit extends Error {}

/** Considers each object. Among several, one that is unfit is passed over; if all are, the first one's error is thrown. */
export function propose<Item>(
  objects: KubeObject[],
  consider: (object: KubeObject) => { item: Item; act: string; because: Finding[] },
): Omit<Proposal<Item>, "unread"> {
  const items: Item[] = [];
  const effects: Finding[] = [];
  const refusals: string[] = [];
  for (const object of objects) {
    try {
      const { item, act, because } = consider(object);
      items.push(item);
      effects.push({
        text: `${act} ${nameOf(object)} (UID ${object.metadata.uid})`,
        object: identityOf(object),
        because,
      });
    } catch (error) {
      if (!(error instanceof Unfit)) throw error;
      refusals.push(`${nameOf(object)} ${error.message}`);
    }
  }
  if (items.length === 0) throw new Error(refusals[0]);
  return { items, effects: [...effects, ...refusals.map((refusal) => ({ text: `Passed over: ${refusal}` }))] };
}

const longestReason = 300;

/** Signs as the user that the server takes us for. */
export async function sign(client: Client, reason: string | undefined): Promise<Signature> {
  if (reason && reason.length > longestReason)
    throw new Error(`the reason has ${reason.length} characters; the limit is ${longestReason}`);
  const apiVersion = "authentication.k8s.io/v1";
  const review = await client.request("POST", `/apis/${apiVersion}/selfsubjectreviews`, {
    apiVersion,
    kind: "SelfSubjectReview",
  });
  return { by: (review as { status: { userInfo: { username: string } } }).status.userInfo.username, reason };
}

/** Records an act in an Event. */
export async function announce(
  client: Client,
  object: KubeObject,
  notice: Notice,
  signature: Signature,
  more = "",
): Promise<void> {
  const message = `${notice.message}${attribution(signature)}${more}`;
  await recordEvent(client, "lastrites.dev/cli", object, { ...notice, message }).catch((cause: unknown) => {
    throw new Error(`${nameOf(object)} was left as it is, because the act could not be recorded: ${messageOf(cause)}`, {
      cause,
    });
  });
}

/**
 * Runs guarded writes against this very UID, starting from a live read. Returns false if the object has gone, even if
 * another of its name has come.
 */
export async function onSubject(
  client: Client,
  object: KubeObject,
  write: (subject: Subject<KubeObject>) => Promise<void>,
): Promise<boolean> {
  const kind = kindOf<KubeObject>(object);
  const fresh = await client.get(kind, object, { metadataOnly: true });
  if (!fresh) return false;
  try {
    await write(new Subject(client, kind, fresh, true));
    return true;
  } catch (error) {
    if (error instanceof Superseded) return false;
    throw error;
  }
}

/** The patch that removes a finalizer, duplicates too, and leaves the rest. */
export const without = (object: KubeObject, finalizer: string): { metadata: { finalizers: string[] } } => ({
  metadata: { finalizers: (object.metadata.finalizers ?? []).filter((name) => name !== finalizer) },
});

/** `due` is asked again after each conflict, and the guarded write fails if the object has changed since. */
export const removeFinalizer = (
  subject: Subject<KubeObject>,
  finalizer: string,
  due: (object: KubeObject) => boolean = () => true,
): Promise<void> =>
  subject.insist(() => {
    const { object } = subject;
    return !hasFinalizer(object, finalizer) || !due(object) || subject.patch(without(object, finalizer));
  });
