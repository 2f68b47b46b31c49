import { backoff } from "../kube/duration.ts";
import { messageOf } from "../kube/errors.ts";
import type { Logger } from "../kube/logger.ts";
import { copyOf, isTerminating, keyOf, type Json, type KubeObject } from "../kube/object.ts";
import { describe } from "./conditions.ts";
import { clip, type Notice } from "./events.ts";
import { checkSize, Ledger } from "./ledger.ts";
import type { Found } from "./needs.ts";
import { ownFinalizers, type PlannedStep } from "./plan.ts";
import { limits, type Current } from "./record.ts";
import { annotations, attribution, isPaused, requestIn, revisionOf } from "./requests.ts";
import { Secrets } from "./secrets.ts";
import { StepContext } from "./step-context.ts";
import { resultOf, TerminalError, type Result } from "./step.ts";
import { Superseded } from "./subject.ts";
import type { Memory, Outcome, Phase, Surroundings } from "./surroundings.ts";

export type Attempt = Result | { outcome: "error"; error: unknown };
export type Setback = Exclude<Attempt, { outcome: "done" }>;

/** A reason that keeps changing is written at most this often. */
const reportInterval = 10_000;

/** One visit to one object: runs its steps, and turns their setbacks into reports and retries. */
export class Pass<T extends KubeObject> {
  readonly ledger: Ledger<T>;
  readonly secrets = new Secrets();
  /** Of the parts built so far. */
  readonly outputs = new Map<string, Json | undefined>();
  requeueAfter?: number;
  /** The needs, once they have been looked up. */
  found?: Found;

  #log?: Logger;
  #running?: { ctx: StepContext<T>; phase: Phase; giveUp: () => void };
  #overtaken = false;

  constructor(
    readonly surroundings: Surroundings<T>,
    object: T,
    readonly memory: Memory,
  ) {
    this.ledger = new Ledger(surroundings, object, memory);
  }

  get log(): Logger {
    const { object } = this.ledger;
    return (this.#log ??= this.secrets.guard(
      this.surroundings.log.child({ object: keyOf(object), uid: object.metadata.uid }),
    ));
  }

  /** Hears of a newer state of the object while the pass runs. */
  notice(latest: KubeObject, deleted: boolean): void {
    const { object } = this.ledger;
    if (latest.metadata.uid !== object.metadata.uid) return;
    const building = this.#running?.phase === "build" && this.#running.ctx.step;
    if (building && !this.#overtaken && isTerminating(latest) && this.surroundings.plan.finalizes) {
      this.notify({
        type: "Normal",
        reason: "Waiting",
        message: `${building}: the deletion waits for its build to end`,
        step: building,
      });
    }
    this.#overtaken ||= deleted || isPaused(latest) || isTerminating(latest) !== isTerminating(object);
    // A build is never cut short: its clean-up must see all that it made.
    if (this.#running?.phase !== "delete") return;
    const { step, record } = this.#running.ctx;
    if (deleted || ownFinalizers(latest, this.surroundings.plan).length === 0)
      this.abandonStep("the object was abandoned");
    else if (!isPaused(latest) && requestIn(latest, annotations.skip(step), record.finalizer))
      this.abandonStep("the step was skipped");
  }

  /** Aborts the running step and stops waiting for it. */
  abandonStep(why: string): void {
    if (!this.#running) return;
    StepContext.abort(this.#running.ctx, why);
    this.#running.giveUp();
  }

  /** Throws `Superseded` if the step may not start or was abandoned. What the step itself throws is in the result. */
  async attempt({ name, run }: Pick<PlannedStep<T>, "name" | "run">, phase: Phase): Promise<Attempt> {
    const { surroundings, ledger } = this;
    const object = await this.input();
    if (this.#overtaken || surroundings.stopping() || isPaused(ledger.object)) throw new Superseded();
    const ctx = new StepContext(this, name, phase);
    const call = (): Promise<Result> => resultOf(run, object, ctx);
    try {
      return await new Promise<Result>((resolve, reject) => {
        this.#running = { ctx, phase, giveUp: () => reject(new Superseded()) };
        (surroundings.observer?.step(name, phase, call) ?? call()).then(resolve, reject);
      });
    } catch (error) {
      if (error instanceof Superseded) throw error;
      return { outcome: "error", error };
    } finally {
      this.#running = undefined;
    }
  }

  /** A step's own copy of the object. A spec that does not validate is passed as it is, so it cannot block a teardown. */
  async input(): Promise<T> {
    const object = copyOf(await this.ledger.whole());
    try {
      return this.surroundings.kind.parse?.(object) ?? object;
    } catch {
      return object;
    }
  }

  /** A text fit to stand on an object that others can read. */
  publishable(text: string): string {
    return clip(this.secrets.conceal(text));
  }

  storable(output: Json | undefined): Json | undefined {
    if (output === undefined) return undefined;
    const text = JSON.stringify(output);
    const size = Buffer.byteLength(text);
    if (size > limits.output)
      throw new TerminalError(`the step's output has ${size} bytes; the limit is ${limits.output}`);
    const stored = JSON.parse(text, (_, value: unknown) =>
      typeof value === "string" ? this.secrets.conceal(value) : value,
    ) as Json;
    const { record } = this.ledger;
    checkSize({
      ...record,
      done: [...(record.done ?? []), { step: "", at: new Date(0).toISOString(), output: stored }],
    });
    return stored;
  }

  /** Our finalizer has left the object, or the object has gone with it on, and not by our release. Destroys nothing. */
  reportLoss(): void {
    const { object } = this.ledger;
    const { plan } = this.surroundings;
    const [request] = [plan.finalizer, ...plan.takeOver].flatMap(
      (name) => requestIn(object, annotations.abandoned, name) ?? [],
    );
    if (request) return this.log.warn({ reason: "Abandoned" }, `abandoned${attribution(request)}`);
    const message =
      "its finalizer went before its plan had ended, so what it owned may have leaked; nothing more was destroyed";
    this.notify({ type: "Warning", reason: "PossibleLeak", message });
  }

  notify(notice: Notice): void {
    this.surroundings.events.enqueue(this.surroundings.plan.finalizer, this.ledger.object, this.#logged(notice));
  }

  /** For a person's act: the Event is sent before the plan goes on. */
  announce(notice: Notice): Promise<void> {
    return this.surroundings.events.send(this.surroundings.plan.finalizer, this.ledger.object, this.#logged(notice));
  }

  /** The delay after one more failure in a row. */
  backOff(): number {
    const { failures = 0 } = this.memory;
    this.memory.failures = failures + 1;
    return backoff(failures, 100, 300_000);
  }

  /** What to show for a step that did not finish, and when to try it again. */
  assess(setback: Setback, base: Pick<Current, "step" | "since">): { current: Current; outcome: Outcome } {
    if (setback.outcome === "wait") {
      delete this.memory.failures;
      const waited = this.surroundings.now() - Date.parse(base.since);
      const after = Math.max(setback.after ?? Math.min(Math.max(waited / 4, 1000), 30_000), 10);
      const reason = this.publishable(setback.reason);
      return {
        current: { ...base, state: "waiting", reason, approvable: setback.approvable || undefined },
        outcome: { result: "wait", after },
      };
    }
    const { error } = setback;
    const reason = this.publishable(messageOf(error));
    this.log.error({ step: base.step, error }, reason);
    if (error instanceof TerminalError) {
      const revision = revisionOf(this.ledger.object, this.surroundings.plan.revision);
      return { current: { ...base, state: "blocked", reason, revision }, outcome: { result: "terminal", error } };
    }
    return {
      current: { ...base, state: "failed", reason },
      outcome: { result: "error", error, after: this.backOff() },
    };
  }

  /**
   * Shows `current` through `write`, with an Event if it is news. If only the reason differs from what was shown a
   * moment ago, the old one stays, and the result is how long until the new one may be written.
   */
  async report(
    shown: Current | undefined,
    current: Current,
    write: (current: Current) => Promise<void>,
  ): Promise<number> {
    const { memory } = this;
    const now = this.surroundings.now();
    const news = shown?.step !== current.step || shown.state !== current.state;
    const escalated = current.overdue && (news ? shown?.step !== current.step || !shown.overdue : !shown.overdue);
    const minor = !news && !escalated && !current.waitingFor && shown.revision === current.revision;
    const early =
      minor && shown.reason !== current.reason ? (memory.reportedAt ?? -Infinity) + reportInterval - now : 0;
    await write(early > 0 ? shown! : current);
    if (early > 0) return early;
    if (!minor || shown.reason !== current.reason) memory.reportedAt = now;

    const { step, state } = current;
    const message = describe(current);
    if (escalated) this.notify({ type: "Warning", reason: "DeadlineExceeded", message, step });
    else if (news && state === "waiting") this.notify({ type: "Normal", reason: "Waiting", message, step });
    else if (news && state !== "running")
      this.notify({ type: "Warning", reason: state === "failed" ? "StepFailed" : "StepBlocked", message, step });
    return Infinity;
  }

  #logged(raw: Notice): Notice {
    const notice = { ...raw, message: this.publishable(raw.message) };
    const { type, reason, message, step } = notice;
    this.log[type === "Warning" ? "warn" : "info"]({ reason, step }, message);
    this.surroundings.observer?.notice(notice);
    return notice;
  }
}

/** The outcome, with its next pass no later than this. */
export const dueWithin = (outcome: Outcome, ms: number): Outcome =>
  ms < (outcome.after ?? Infinity) ? { ...outcome, after: ms } : outcome;
