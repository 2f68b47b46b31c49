import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../kube/errors.ts";
import type { Operator } from "../../runtime/operator.ts";
import { alone, type Harness } from "../harness.ts";
import { memoryLogger, type LogLine } from "../log.ts";
import { startProxy, type FaultProxy } from "../proxy/proxy.ts";
import type { Outlets } from "./scenario.ts";
import { writeIn, type Write } from "./writes.ts";

export interface Effect {
  label: string;
  write?: Write & { harness: Harness };
}

/** Hears of an effect that has happened, while the operator waits for its outcome. */
export type OnEffect = (effect: Effect, by: Incarnation) => Promise<"lose the reply" | undefined>;

const mostTurns = 8;
const restlessMs = 10_000;

/** One run of the operator, from its start to its crash. */
export class Incarnation {
  readonly proxies: FaultProxy[] = [];
  #operator?: Operator;
  #crashed?: Promise<unknown>;
  readonly #inFlight = new Set<object>();
  #calls = 0;

  constructor(
    private readonly onEffect: OnEffect,
    private readonly log: LogLine[],
  ) {}

  readonly outlets: Outlets = {
    kubeconfigFor: (other) => this.#route(other),
    effect: async (label, call) => {
      if (this.#crashed) return hang();
      const token = {};
      this.#inFlight.add(token);
      try {
        const result = await call();
        if (await this.onEffect({ label }, this)) throw new Error(`the explorer lost the reply to ${label}`);
        return result;
      } finally {
        this.#landed(token);
        if (this.#crashed) await hang();
      }
    },
  };

  async start(operator: Operator, harness: Harness, identity: string, namespace: string): Promise<void> {
    const kubeconfig = await this.#route(harness, identity);
    this.#operator = operator;
    const log = memoryLogger(this.log);
    await operator.start({ ...alone, kubeconfig, namespaces: [namespace], log }).catch((cause: unknown) => {
      if (!this.#crashed) throw new Error(`the operator did not start: ${messageOf(cause)}`, { cause });
    });
  }

  /** From this instant nothing gets out, whatever code of the operator's still runs. */
  crash(): void {
    for (const proxy of this.proxies) proxy.cut();
    this.#crashed ??= this.#operator?.stop({ grace: 0 }) ?? Promise.resolve();
  }

  /** Resolves once it has had no call under way for `ms`. One that is never at rest counts as such in the end. */
  async quiet(ms: number): Promise<void> {
    const end = performance.now() + restlessMs;
    // Silence is counted in turns of the event loop too: on a busy machine, time passes in which it could not have run.
    for (let turns = 0, calls = this.#calls; turns < mostTurns && performance.now() < end; calls = this.#calls) {
      await sleep(ms / mostTurns);
      turns = this.#inFlight.size === 0 && calls === this.#calls ? turns + 1 : 0;
    }
  }

  async dispose(): Promise<void> {
    this.crash();
    await Promise.all([this.#crashed, ...this.proxies.map((proxy) => proxy.stop())]);
  }

  async #route(harness: Harness, kubeconfig?: string): Promise<string> {
    const proxy = await startProxy(harness.cluster, { kubeconfig, record: false });
    this.proxies.push(proxy);
    if (this.#crashed) await proxy.stop();
    proxy.intercept({
      match: { watch: false },
      request: (request) => void this.#inFlight.add(request),
      response: async (request, reply) => {
        const write = writeIn(request, reply);
        const lost = write && (await this.onEffect({ label: write.label, write: { ...write, harness } }, this));
        this.#landed(request);
        return lost ? "drop" : undefined;
      },
    });
    return proxy.kubeconfig;
  }

  #landed(call: object): void {
    this.#inFlight.delete(call);
    this.#calls++;
  }
}

/** To throw would run the `catch` and `finally` blocks that a killed process never gets to. */
const hang = (): Promise<never> => new Promise(() => undefined);
