import { createHash } from "node:crypto";
import { z } from "zod";
import type { Json, KubeObject } from "../kube/object.ts";

/** Sizes in bytes of JSON. All of an object's annotations together may have 256 KiB. */
export const limits = { output: 4096, record: 64 * 1024, reason: 1000 };

const time = z.iso.datetime();
const json = z.custom<Json>();
const act = z.object({ by: z.string().optional(), reason: z.string().optional() });

const finished = z.object({
  step: z.string(),
  at: time,
  output: json.optional(),
  skipped: act.optional(),
  approved: act.optional(),
});

const current = z.object({
  step: z.string(),
  /** `failed` is retried with backoff; `blocked` is not, until the object changes or a person acts. */
  state: z.enum(["running", "waiting", "failed", "blocked"]),
  since: time,
  reason: z.string().optional(),
  deadline: time.optional(),
  overdue: z.literal(true).optional(),
  /** Waiting for what a person's approval would end. */
  approvable: z.literal(true).optional(),
  /** At the gate: the finalizers waited for. */
  waitingFor: z.array(z.string()).optional(),
  /** When blocked: a digest of the object as it was. */
  revision: z.string().optional(),
});

const needRef = z.object({
  id: z.string(),
  apiVersion: z.string(),
  kind: z.string(),
  namespace: z.string().optional(),
  name: z.string(),
});

/** A stored format: see docs/record.md before changing it. */
const schema = z.compile(
  z.object({
    v: z.literal(1),
    uid: z.string(),
    finalizer: z.string(),
    operator: z.string(),
    hooks: z.array(z.string()).optional(),
    parts: z.array(z.string()).optional(),
    needs: z.array(needRef).optional(),
    state: z.record(z.string(), json).optional(),
    paused: time.optional(),
    current: current.optional(),
    deletion: time.optional(),
    done: z.array(finished).optional(),
    gate: time.optional(),
    complete: time.optional(),
    lost: z.literal(true).optional(),
    retried: z.string().optional(),
  }),
);

export type ProgressRecord = z.infer<typeof schema>;
export type Finished = z.infer<typeof finished>;
export type Current = z.infer<typeof current>;
export type NeedRef = z.infer<typeof needRef>;

export const digest = (...values: unknown[]): string =>
  createHash("sha256").update(JSON.stringify(values)).digest("hex").slice(0, 32);

/** A finalizer as the last segment of another name, which may have 63 characters and no slash. */
export function slugOf(finalizer: string): string {
  const slug = finalizer.replace("/", "_");
  return slug.length <= 63 ? slug : `${slug.slice(0, 50)}_${digest(finalizer).slice(0, 12)}`;
}

export const recordPrefix = "progress.lastrites.dev/";

/** The annotation that holds the record of this finalizer's controller. */
export const recordKey = (finalizer: string): string => recordPrefix + slugOf(finalizer);

export type Reading =
  | { found: "none" | "another object's" }
  | { found: "unreadable"; why: string }
  | { found: "record"; record: ProgressRecord };

/** Reads a finalizer's record. Progress that belongs to another deletion than the present one is left out. */
export function readRecord(object: KubeObject, finalizer: string): Reading {
  const { annotations, uid, deletionTimestamp } = object.metadata;
  const key = recordKey(finalizer);
  const text = annotations?.[key];
  if (text === undefined) return { found: "none" };
  let value: { v?: unknown; uid?: unknown } | null;
  try {
    value = JSON.parse(text) as typeof value;
  } catch {
    return { found: "unreadable", why: `annotation ${key} is damaged (it is not JSON); repair or remove it` };
  }
  if (typeof value?.uid === "string" && value.uid !== uid) return { found: "another object's" };
  if (typeof value?.v === "number" && value.v > 1) {
    return {
      found: "unreadable",
      why: `annotation ${key} has format version ${value.v}, from a newer lastrites; upgrade this one`,
    };
  }
  const parsed = schema.safeParse(value);
  if (!parsed.success) {
    const field = parsed.error.issues[0]?.path.join(".") || "its top level";
    return { found: "unreadable", why: `annotation ${key} is damaged (at ${field}); repair or remove it` };
  }
  const record = parsed.data;
  // A second DELETE can move a deletionTimestamp earlier, never later.
  if (record.deletion && deletionTimestamp && Date.parse(deletionTimestamp) <= Date.parse(record.deletion))
    return { found: "record", record };
  if (record.deletion || deletionTimestamp) delete record.current;
  for (const field of ["deletion", "done", "gate", "complete", "lost", "retried"] as const)
    if (field in record) delete record[field];
  return { found: "record", record };
}

/** The record, if there is a readable one. */
export function recordOf(object: KubeObject, finalizer: string): ProgressRecord | undefined {
  const reading = readRecord(object, finalizer);
  return reading.found === "record" ? reading.record : undefined;
}

/** The same record always gives the same text. */
export const recordText = (record: ProgressRecord): string => JSON.stringify(schema.parse(record));
