import { z } from "zod";
import type { KubeObject } from "../kube/object.ts";
import { parseStored } from "../kube/stored.ts";
import { digest } from "./record.ts";

/** The annotations by which a person steers a plan. */
export const annotations = {
  paused: "lastrites.dev/paused",
  retry: "lastrites.dev/retry",
  /** Says who is about to remove a finalizer by force, and why. It asks nothing of the controller. */
  abandoned: "lastrites.dev/abandoned",
  skip: (step: string): string => `skip.lastrites.dev/${step}`,
  approve: (step: string): string => `approve.lastrites.dev/${step}`,
};

const words = z.string().transform((text) => text.slice(0, 300));
const schema = z.object({
  uid: z.string(),
  by: words.optional(),
  reason: words.optional(),
  /** Addresses one controller, where several have a step of the same name. */
  finalizer: z.string().optional(),
});

/** A person's request. Its annotation holds this as JSON, or just the UID and then, if wanted, a reason. */
export type Request = z.infer<typeof schema>;

function parse(annotation: string): Request | undefined {
  const text = annotation.trim();
  if (text.startsWith("{")) return parseStored(schema, text);
  const [, uid, reason] = /^(\S*)\s*(.*)$/s.exec(text)!;
  return schema.parse({ uid, ...(reason && { reason }) });
}

/** The request in this annotation, if it is meant for this very object and controller. */
export function requestIn(object: KubeObject, annotation: string, finalizer: string): Request | undefined {
  const text = object.metadata.annotations?.[annotation];
  const request = text === undefined ? undefined : parse(text);
  return request?.uid === object.metadata.uid && (request.finalizer ?? finalizer) === finalizer ? request : undefined;
}

/** Annotations that look like requests and count for nothing here: a typo, or a copy from another object. */
export const voidRequests = (object: KubeObject): string[] =>
  Object.entries(object.metadata.annotations ?? {})
    .filter(([key]) => key === annotations.retry || /^(skip|approve)\.lastrites\.dev\//.test(key))
    .filter(([, text]) => parse(text)?.uid !== object.metadata.uid)
    .map(([key]) => key);

/** Tells one retry from the next: any change to the annotation's text asks anew. */
export const retryToken = (object: KubeObject, finalizer: string): string | undefined =>
  requestIn(object, annotations.retry, finalizer) &&
  digest(object.metadata.annotations?.[annotations.retry]).slice(0, 12);

export const isPaused = (object: KubeObject): boolean =>
  object.metadata.annotations?.[annotations.paused]?.trim().toLowerCase() === "true";

/** As in ` by alice: the disk is gone`. */
export const attribution = ({ by, reason }: Pick<Request, "by" | "reason">): string =>
  (by ? ` by ${by}` : "") + (reason ? `: ${reason}` : "");

const bookkeeping = /^(?!approve\.)([a-z]+\.)?lastrites\.dev\//;

/** Changes when a person changes the object, and not when a controller reports on it. */
export function revisionOf(object: KubeObject, planRevision: string | undefined): string {
  const { generation, labels, annotations: all = {} } = object.metadata;
  const content = generation ?? { ...object, metadata: undefined, status: undefined };
  const theirs = Object.entries(all).filter(([key]) => !bookkeeping.test(key));
  return digest(content, labels, theirs, planRevision).slice(0, 12);
}
