import { isDeepStrictEqual } from "node:util";
import type { MergePatch } from "../kube/options.ts";
import { copyOf, isTerminating, statusOf, type KubeObject, type ObjectMeta } from "../kube/object.ts";
import { withConditions, type Statement } from "./conditions.ts";
import { progressOf, type Progress } from "./decide.ts";
import { ownFinalizers } from "./plan.ts";
import { limits, recordKey, recordText, type ProgressRecord } from "./record.ts";
import { cleanupsOf, removedSteps } from "./removed.ts";
import { TerminalError } from "./step.ts";
import { Subject, Superseded } from "./subject.ts";
import type { Memory, Surroundings } from "./surroundings.ts";

export type Patch = { metadata?: MergePatch<ObjectMeta> };

/**
 * What we keep on one object: the finalizer, the record and the status. Each `write` sends nothing if nothing would
 * change, and returns false if the object had changed under us.
 */
export class Ledger<T extends KubeObject> extends Subject<T> {
  /** Set by steps, and not written yet. */
  status: Record<string, unknown> = {};
  conditions: Statement[] = [];
  #read?: { object: T; progress: Progress };

  constructor(
    private readonly surroundings: Surroundings<T>,
    object: T,
    private readonly memory: Memory,
  ) {
    super(surroundings.client, surroundings.kind, object, surroundings.metadataOnly);
  }

  /** What the object itself shows. */
  get stored(): Progress {
    const { object } = this;
    if (this.#read?.object !== object) this.#read = { object, progress: progressOf(object, this.surroundings.plan) };
    return this.#read.progress;
  }

  /** What is stored, and the steps that this process has finished since. */
  get progress(): Progress {
    const { stored } = this;
    if ("unreadable" in stored || !this.memory.done) return stored;
    const { done = [] } = stored.record;
    const unsaved = this.memory.done.filter(({ step }) => !done.some((saved) => saved.step === step));
    return { ...stored, record: { ...stored.record, done: [...done, ...unsaved] } };
  }

  get record(): ProgressRecord {
    const { progress } = this;
    if ("unreadable" in progress) throw new Superseded();
    return progress.record;
  }

  /** On a live object this also puts our finalizer on, in place of any that we take over, or off if we need none. */
  writeRecord(record: ProgressRecord, patch?: Patch): Promise<boolean> | boolean {
    const { plan } = this.surroundings;
    const { object, stored } = this;
    const own = ownFinalizers(object, plan);
    const terminating = isTerminating(object);
    if ("unreadable" in stored || (terminating && own.length === 0)) throw new Superseded();
    const finalizes = plan.finalizes || record.needs !== undefined || removedSteps(plan, record).length > 0;
    const settled = terminating || own.join() === (finalizes ? plan.finalizer : "");
    const unchanged = stored.stored
      ? record === stored.record || recordText(record) === recordText(stored.record)
      : !plan.finalizes && !terminating && !record.current && !record.state && !record.paused;
    if (settled && unchanged && !patch) return true;

    const annotations = { ...patch?.metadata?.annotations, [recordKey(record.finalizer)]: this.#text(record) };
    const finalizers = settled ? undefined : [...this.#others(), ...(finalizes ? [plan.finalizer] : [])];
    for (const old of own) if (old !== record.finalizer) annotations[recordKey(old)] = null;
    return this.patch({ ...patch, metadata: { ...patch?.metadata, annotations, finalizers } });
  }

  /** Changes the record, against conflicts, for as long as the object stays live or stays terminating. */
  updateRecord(change: (record: ProgressRecord) => ProgressRecord): Promise<void> {
    const terminating = isTerminating(this.object);
    return this.insist(() => {
      if (isTerminating(this.object) !== terminating) throw new Superseded();
      return this.writeRecord(change(this.record));
    });
  }

  /** Removes our finalizer, leaving this record or none. */
  writeRelease(record: ProgressRecord | undefined): Promise<boolean> {
    const finalizers = this.#others();
    const key = recordKey(this.record.finalizer);
    // An object that goes with this write has no use for a record.
    const goes = finalizers.length === 0 && isTerminating(this.object);
    return this.patch({
      metadata: { finalizers, annotations: goes ? undefined : { [key]: record ? this.#text(record) : null } },
    });
  }

  /** Writes what steps have set, and these conditions if the controller keeps any. With `whole`, they replace all of ours. */
  async writeStatus(ours: Statement[], generation = this.object.metadata.generation, whole = true): Promise<boolean> {
    const { plan, metadataOnly } = this.surroundings;
    const statements = plan.conditions ? [...ours, ...this.conditions] : this.conditions;
    if (statements.length === 0 && Object.keys(this.status).length === 0) return true;
    const object = metadataOnly ? await this.whole() : this.object;
    const old = statusOf(object);
    const kept = (old.conditions ?? []).filter(
      ({ type }) =>
        !plan.conditions ||
        !whole ||
        (type !== "Deleting" && type !== "Overdue") ||
        ours.some((one) => one.type === type),
    );
    const conditions = withConditions(kept, statements, generation, this.surroundings.now());
    const status = copyOf({ ...old, ...this.status, ...(conditions.length > 0 && { conditions }) });
    const { status: fields, conditions: set } = this;
    if (!isDeepStrictEqual(status, old) && !(await this.replaceStatus(object, status))) return false;
    // A step that still runs may have set more meanwhile.
    if (this.status === fields) this.status = {};
    if (this.conditions === set) this.conditions = [];
    return true;
  }

  #others(): string[] {
    const own = ownFinalizers(this.object, this.surroundings.plan);
    return (this.object.metadata.finalizers ?? []).filter((name) => !own.includes(name));
  }

  #text(record: ProgressRecord): string {
    const { plan } = this.surroundings;
    const { operator, hooks } = plan;
    const names = (steps: { name: string }[]): string[] | undefined =>
      steps.length > 0 ? steps.map(({ name }) => name) : undefined;
    return recordText({ ...record, operator, hooks: names(hooks), parts: names(cleanupsOf(plan, record)) });
  }
}

/** Refuses a record that would crowd out the object's other annotations. Reports and skips are always let through. */
export function checkSize(record: ProgressRecord): void {
  const size = Buffer.byteLength(recordText(record));
  if (size > limits.record)
    throw new TerminalError(`the progress record would have ${size} bytes; the limit is ${limits.record}`);
}
