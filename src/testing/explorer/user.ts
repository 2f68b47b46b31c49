import { setTimeout as sleep } from "node:timers/promises";
import type { Client } from "../../kube/client.ts";
import { messageOf } from "../../kube/errors.ts";
import type { Kind } from "../../kube/kind.ts";
import { keyOf, type KubeObject, type Target } from "../../kube/object.ts";
import { whyText } from "../../oncall/why.ts";
import { meets } from "../until.ts";
import type { Stage } from "./scenario.ts";

const pollMs = 200;
/** A scenario that waits by other means than ours is taken to be blocked once it has asked nothing for this long. */
const patienceMs = 5000;

/** Whoever a scenario plays. A fault lasts until this user can go no further without the operator. */
export class User {
  /** While this is set, each request and each wait throws it. */
  interruption?: Error;
  readonly client: Client;
  readonly #sleepers = new Set<() => void>();
  readonly #onBlocked = new Set<() => void>();
  #nudges = 0;
  #probing = 0;
  #lastAsked = performance.now();
  #finished = false;

  constructor(
    private readonly admin: Client,
    private readonly timeout: number,
    onWrite: (object: KubeObject) => void,
  ) {
    this.client = admin.with({
      guard: () => {
        this.#heed();
        this.#lastAsked = performance.now();
      },
      onObject: (object, { written }) => void (written && onWrite(object)),
    });
  }

  /** Has each wait look again now. */
  nudge(): void {
    this.#nudges++;
    for (const wake of this.#sleepers) wake();
  }

  finish(): void {
    this.#finished = true;
    for (const resolve of this.#onBlocked) resolve();
  }

  /** Resolves once a look that began after this call has found nothing, or the scenario is over. */
  async blocked(): Promise<void> {
    while (!this.#finished) {
      const blocked = signalled(this.#onBlocked, patienceMs);
      this.nudge();
      if (await blocked) return;
      if (this.#probing === 0 && performance.now() - this.#lastAsked >= patienceMs) return;
    }
  }

  readonly until: Stage["until"] = (probe, what = String(probe)) => this.#wait(probe, () => what);

  readonly ready: Stage["ready"] = (kind, target) => {
    const probe = async () => {
      const object = await this.client.get(kind, target);
      return object && meets(object, { type: "Ready" }) ? object : undefined;
    };
    return this.#wait(probe, () => this.#explain(kind, target, "be ready"));
  };

  readonly gone: Stage["gone"] = async (kind, target) => {
    const probe = async (): Promise<boolean> => !(await this.client.get(kind, target, { metadataOnly: true }));
    await this.#wait(probe, () => this.#explain(kind, target, "go"));
  };

  async #wait<V>(probe: () => V | Promise<V>, what: () => string | Promise<string>): Promise<NonNullable<V>> {
    for (const end = performance.now() + this.timeout; performance.now() < end;) {
      this.#heed();
      const [askers, nudges] = [[...this.#onBlocked], this.#nudges];
      this.#probing++;
      const value = await Promise.resolve()
        .then(probe)
        .finally(() => this.#probing--);
      if (value) return value;
      this.#heed();
      for (const resolve of askers) resolve();
      await (nudges === this.#nudges ? signalled(this.#sleepers, pollMs) : sleep(0));
    }
    throw new Error(`timed out waiting for ${await what()}`);
  }

  async #explain(kind: Kind, target: Target, verb: string): Promise<string> {
    return `${kind.kind} ${keyOf(target)} to ${verb}\n${await whyText(this.admin, kind, target).catch(messageOf)}`;
  }

  #heed(): void {
    if (this.interruption) throw this.interruption;
  }
}

/** Gives true when someone calls what it adds to `listeners`, or false after `ms`. */
function signalled(listeners: Set<() => void>, ms: number): Promise<boolean> {
  return new Promise((resolve) => {
    const listener = (called = true): void => {
      clearTimeout(timer);
      listeners.delete(listener);
      resolve(called);
    };
    const timer = setTimeout(listener, ms, false);
    listeners.add(listener);
  });
}
