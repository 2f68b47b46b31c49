import { spawn, type ChildProcess } from "node:child_process";
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import type { Peer } from "./peers.ts";

/** Linux reports CPU time in hundredths of a second, whatever the kernel's own tick. */
const ticksPerSecond = 100;
const stallMs = 300_000;

/** A running peer, seen from outside: its lines on stdout and its entry in /proc. */
export class PeerProcess {
  readonly started = performance.now();
  readonly #child: ChildProcess;
  readonly #closed: Promise<unknown>;
  readonly #heard = new Map<string, number[]>();
  readonly #expected = new Map<string, () => void>();
  #log = "";
  #ended = false;

  constructor([file, ...args]: Peer["command"], kubeconfig: string) {
    // A bare environment keeps NODE_OPTIONS, GOGC and proxies from tilting the comparison.
    const child = spawn(file, args, { env: { KUBECONFIG: kubeconfig }, stdio: ["ignore", "pipe", "pipe"] });
    const log = (text: string) => (this.#log = (this.#log + text).slice(-2000));
    child.on("error", (error) => log(error.message));
    child.stderr.setEncoding("utf8").on("data", log);
    createInterface(child.stdout).on("line", (line) => {
      if (!/^\w+ \S+$/.test(line)) return void log(`${line}\n`);
      this.#heard.set(line, [...this.heard(line), performance.now()]);
      this.#expected.get(line)?.();
    });
    this.#child = child;
    this.#closed = new Promise((resolve) => child.on("close", resolve)).then(() => (this.#ended = true));
  }

  /** Each time at which it printed this line, of the form `WORD SUBJECT`. */
  heard(line: string): number[] {
    return this.#heard.get(line) ?? [];
  }

  /** Resolves the moment that it first prints the line, and gives that time. */
  async hears(line: string): Promise<number> {
    const printed = new Promise<void>((resolve) => this.#expected.set(line, resolve));
    await Promise.race([printed, this.until(`"${line}"`, () => this.heard(line).length, 1)]);
    return this.heard(line)[0]!;
  }

  /** Waits until the end of its log has this text. */
  logs(text: string): Promise<void> {
    return this.until(`"${text}"`, () => Number(this.#log.includes(text)), 1);
  }

  /** Waits for a count to reach its goal. Throws if the peer ends or the count stalls. Times come from elsewhere. */
  async until(what: string, count: () => number | Promise<number>, goal: number, everyMs = 20): Promise<void> {
    let [last, since] = [0, performance.now()];
    for (let now = await count(); now < goal; now = await count()) {
      if (now !== last) [last, since] = [now, performance.now()];
      if (this.#ended || performance.now() - since > stallMs)
        throw new Error(`The peer ${this.#ended ? "ended" : "stalled"} at ${now} of ${goal} ${what}:\n${this.#log}`);
      await sleep(everyMs);
    }
  }

  /** User and system time of all its threads, and its peak resident memory, since it started. */
  usage(): { cpuSeconds: number; rssMB: number } {
    const read = (file: string) => readFileSync(`/proc/${this.#child.pid}/${file}`, "utf8");
    const [user, system] = read("stat").split(") ").at(-1)!.split(" ").slice(11);
    return {
      cpuSeconds: (Number(user) + Number(system)) / ticksPerSecond,
      rssMB: (Number(/VmHWM:\s*(\d+)/.exec(read("status"))![1]) * 1024) / 1e6,
    };
  }

  signal(signal: NodeJS.Signals): void {
    this.#child.kill(signal);
  }

  async stop(): Promise<void> {
    this.signal("SIGKILL");
    await this.#closed;
  }
}
