import type { Operator } from "../../runtime/operator.ts";
import { messageOf } from "../../kube/errors.ts";
import type { Harness } from "../harness.ts";
import { Census, without } from "./census.ts";
import { Incarnation, type OnEffect } from "./incarnation.ts";
import type { FaultKind, Scenario, Stage } from "./scenario.ts";
import { Timeline } from "./timeline.ts";
import { User } from "./user.ts";
import { lagEvents, missEvents } from "./views.ts";

export interface Setting {
  harness: Harness;
  scenarioOn: (stage: Stage) => Scenario;
  identityOf: (operator: Operator) => Promise<string>;
  timeout: number;
}

/** A fault, the point at which it strikes, and the clean run's end state. */
export interface Case {
  fault: FaultKind;
  point: string;
  expected: string[];
}

/** The point before the first effect. */
export const startPoint = "start";

/** In milliseconds: the silence that makes a lull, that ends a case, and for which a wrong end state may still mend. */
const quietMs = { lull: 20, end: 200, patience: 3000 };

/** Ends the `live` of a scenario, for an early delete. */
class CutShort extends Error {}

/** One run of a scenario, clean or with one fault. */
export class Trial {
  readonly timeline: Timeline;
  /** The points that it passed, each with whether the removal had begun. */
  readonly points = new Map<string, boolean>();
  struck = false;

  readonly #scenario: Scenario;
  readonly #user: User;
  readonly #census: Census;
  readonly #incarnations: Incarnation[] = [];
  #phase: "create" | "live" | "remove" | "over" = "create";
  #restarted: Promise<void> = Promise.resolve();
  /** Set by an early delete: called when the removal begins. */
  #onRemoval?: () => void;
  /** What there was when an early delete began. */
  #built?: string[];
  #failure?: Error;

  constructor(
    private readonly setting: Setting,
    private readonly namespace: string,
    private readonly planned?: Case,
  ) {
    const { harness, scenarioOn, timeout } = setting;
    this.#census = new Census(harness.client, namespace);
    const { client, until, ready, gone } = (this.#user = new User(harness.client, timeout, (object) => {
      this.#census.addKind({ apiVersion: object.apiVersion, kind: object.kind }, object);
      this.timeline.note("user", `writes ${object.kind} ${object.metadata.name}`);
    }));
    this.#scenario = scenarioOn({ namespace, fault: planned?.fault, client, until, ready, gone });
    this.timeline = new Timeline(this.#scenario.order);
  }

  /** Gives the end state, or throws the first thing that went wrong. */
  async run(): Promise<string[]> {
    try {
      await this.#start();
      this.#pass(startPoint, this.#current);
      await this.#play();
      const state = await this.#settle();
      await this.#check();
      if (!this.#built) this.timeline.checkComplete();
      if (this.#failure) throw this.#failure;
      return state;
    } catch (error) {
      throw this.#failure ?? error;
    } finally {
      this.#phase = "over";
      this.#user.finish();
      this.#onRemoval?.();
      await this.#restarted;
      await Promise.all(this.#incarnations.map((one) => one.dispose()));
    }
  }

  get #current(): Incarnation {
    return this.#incarnations.at(-1)!;
  }

  async #start(): Promise<void> {
    const { harness, identityOf } = this.setting;
    const incarnation = new Incarnation(this.#onEffect, this.timeline.log);
    this.#incarnations.push(incarnation);
    const operator = await this.#scenario.operator(incarnation.outlets);
    for (const { kind, uses } of operator.definitions)
      for (const one of [kind, ...uses.map((use) => use.kind)]) this.#census.addKind(one);
    await incarnation.start(operator, harness, await identityOf(operator), this.namespace);
  }

  async #play(): Promise<void> {
    const { create, live, remove } = this.#scenario;
    await create();
    this.#phase = "live";
    try {
      if (!this.#onRemoval) await live?.();
    } catch (error) {
      if (!this.#onRemoval) throw error;
    }
    this.#phase = "remove";
    this.#user.interruption = this.#failure;
    if (this.#onRemoval) this.#built = await this.#state();
    this.timeline.note("user", "begins the removal");
    this.#onRemoval?.();
    await remove();
    this.timeline.note("user", "has finished");
    this.#user.finish();
  }

  readonly #onEffect: OnEffect = async ({ label, write }, by) => {
    if (this.#phase === "over") return undefined;
    if (write) this.#census.addWrite(write.harness.client, write);
    const verdict = this.#pass(this.timeline.add(label, write?.name), by);
    await this.#check();
    this.#user.nudge();
    return verdict;
  };

  #pass(point: string, by: Incarnation): "lose the reply" | undefined {
    this.points.set(point, this.#phase === "remove");
    if (point !== this.planned?.point) return undefined;
    const { fault } = this.planned;
    this.struck = true;
    this.timeline.note("explorer", `>>> ${fault}`);
    if (fault === "lost-reply") return "lose the reply";
    // The lag lasts to the end, so the later part of a run is seen with either ranking of the watches.
    if (fault === "stale-view") lagEvents(by.proxies, () => this.#lull(), /[13579]$/.test(point));
    else if (fault === "missed-events") void missEvents(by.proxies, () => this.#lull());
    else {
      by.crash();
      this.#restarted = this.#restart(fault === "early-delete").catch((error: unknown) => this.#fail(error));
    }
    return undefined;
  }

  /** The operator stays down for as long as the user can go on without it. */
  async #restart(hurry: boolean): Promise<void> {
    if (hurry && this.#phase !== "remove") {
      if (this.#phase === "live") this.#user.interruption ??= new CutShort();
      this.#user.nudge();
      await new Promise<void>((resolve) => (this.#onRemoval = resolve));
    }
    await this.#user.blocked();
    if (this.#phase === "over") return;
    this.timeline.note("explorer", ">>> restart");
    await this.#start();
  }

  async #lull(): Promise<void> {
    if (this.#phase === "over") return;
    await this.#current.quiet(quietMs.lull);
    await this.#user.blocked();
  }

  async #check(): Promise<void> {
    try {
      this.timeline.checkOrder();
      await this.#scenario.invariant?.();
    } catch (error) {
      // An invariant that reads through the stage's client is cut short with the scenario.
      if (!(error instanceof CutShort)) this.#fail(error);
    }
  }

  #fail(error: unknown): void {
    this.#user.interruption = this.#failure ??= error instanceof Error ? error : new Error(messageOf(error));
    this.#user.nudge();
  }

  async #state(): Promise<string[]> {
    return this.#census.take(await this.#scenario.external?.());
  }

  /** Waits for the operator to come to rest in the expected state; in the clean run, in the same state twice running. */
  async #settle(): Promise<string[]> {
    const deadline = performance.now() + this.setting.timeout;
    for (let last: string[] | undefined, since = 0; ;) {
      await this.#restarted;
      await this.#current.quiet(quietMs.end);
      const [restarted, effects] = [this.#restarted, this.timeline.effects.length];
      const state = await this.#state();
      const atRest = restarted === this.#restarted && effects === this.timeline.effects.length;
      const same = atRest && String(state) === String(last);
      const wrong = this.planned ? this.#differences(state, this.planned.expected) : same ? [] : ["it never settles"];
      if (atRest && wrong.length === 0) return state;
      if (!same) [last, since] = [state, performance.now()];
      if (this.#failure || performance.now() > Math.min(since + quietMs.patience, deadline))
        throw new Error(`the end state is wrong: ${wrong.join("; ") || "the operator never comes to rest"}`);
    }
  }

  /** After an early delete, what had not been made yet cannot be missed. */
  #differences(state: string[], expected: string[]): string[] {
    const due = this.#built ? without(expected, without(expected, this.#built)) : expected;
    return [
      ...without(state, expected).map((line) => `${line} is left over`),
      ...without(due, state).map((line) => `${line} is missing`),
    ];
  }
}
