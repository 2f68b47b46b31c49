import { spawn, type ChildProcess } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdirSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

export interface ProgramOptions {
  /** Default: this process's environment. */
  env?: NodeJS.ProcessEnv;
  /** Default: the sandbox's directory. */
  cwd?: string;
  uid?: number;
  gid?: number;
  /** Default: SIGKILL. A program that outlasts another signal by five seconds is killed. */
  stopSignal?: NodeJS.Signals;
}

const graceMs = 5_000;
const outputKept = 8_000;

/**
 * Each line of input lists the running programs as SIGNAL:PID. The input ends when its writer does, however that
 * happens, so clean-up needs no signal handler and also follows a SIGKILL.
 */
const janitorScript = `
trap '' INT TERM HUP
while read -r line; do running=$line; done
for entry in $running; do kill -s "\${entry%:*}" -- "-\${entry#*:}"; done
for entry in $running; do
  tries=0
  while kill -0 "\${entry#*:}" && [ $((tries += 1)) -le ${graceMs / 50} ]; do sleep 0.05; done
  kill -0 "\${entry#*:}" && kill -s KILL -- "-\${entry#*:}"
done
rm -rf -- "$1"`;

/** A program waits for this line, so that it cannot be running before the janitor knows of it. */
const onCue = 'read -r cue && exec "$@"';

/** A process, and its process group, started by a {@link Sandbox}. */
export class Program {
  /** Its exit code, or the signal that ended it. */
  readonly exited: Promise<number | string>;
  /** The end of what it has written to stdout and stderr. */
  output = "";
  running = true;

  constructor(
    readonly name: string,
    private readonly child: ChildProcess,
    readonly stopSignal: NodeJS.Signals,
  ) {
    for (const stream of [child.stdout, child.stderr]) {
      stream?.setEncoding("utf8").on("data", (text: string) => (this.output = (this.output + text).slice(-outputKept)));
    }
    this.exited = new Promise<number | string>((resolve) => {
      child.on("error", (error) => resolve(error.message));
      child.on("close", (code, signal) => resolve(code ?? String(signal)));
    }).finally(() => (this.running = false));
  }

  get pid(): number | undefined {
    return this.child.pid;
  }

  /** Signals its process group. Does nothing once it has ended. */
  signal(signal: NodeJS.Signals): void {
    if (!this.running || this.pid === undefined) return;
    try {
      process.kill(-this.pid, signal);
    } catch (error) {
      // It can end just before we hear of it; macOS then says EPERM.
      if (!["ESRCH", "EPERM"].includes((error as NodeJS.ErrnoException).code ?? "")) throw error;
    }
  }

  /** Waits for it to end, and throws with its output unless it succeeded. */
  async succeeded(): Promise<void> {
    const status = await this.exited;
    if (status !== 0) throw this.#failure(`failed (${status})`);
  }

  /** Waits until `probe` gives true. A probe that throws means "not yet"; a program that ends first is an error. */
  async ready(probe: () => Promise<boolean> | boolean, timeoutMs = 180_000): Promise<void> {
    const deadline = Date.now() + timeoutMs;
    let cause: unknown;
    while (this.running) {
      try {
        if (await probe()) return;
      } catch (error) {
        cause = error;
      }
      if (Date.now() > deadline) throw this.#failure(`was not ready in ${timeoutMs / 1000} s`, cause);
      await sleep(50);
    }
    throw this.#failure(`ended (${await this.exited}) before it was ready`);
  }

  async stop(): Promise<void> {
    this.signal(this.stopSignal);
    const timer = setTimeout(() => this.signal("SIGKILL"), graceMs);
    await this.exited;
    clearTimeout(timer);
  }

  #failure(what: string, cause?: unknown): Error {
    return new Error(`${this.name} ${what}:\n${this.output.trim().split("\n").slice(-12).join("\n")}`, { cause });
  }
}

/**
 * A private directory and the programs that run in it. All go at `close()`, or when this process ends in any way.
 *
 *     const sandbox = new Sandbox("redis");
 *     const redis = sandbox.start(join(await programs(["redis-server=8.2"]), "redis-server"), ["--port", port]);
 *     await redis.ready(() => redis.output.includes("Ready to accept connections"));
 */
export class Sandbox {
  readonly dir: string;
  readonly #janitor: ChildProcess;
  readonly #swept: Promise<unknown>;
  readonly #programs = new Set<Program>();
  #closed = false;

  constructor(name: string, parent = tmpdir()) {
    this.dir = resolve(parent, `lastrites-${name}-${randomBytes(6).toString("hex")}`);
    // Detached, so that a signal to our whole process group spares it.
    this.#janitor = spawn("/bin/sh", ["-c", janitorScript, "lastrites-janitor", this.dir], {
      detached: true,
      stdio: ["pipe", "ignore", "ignore"],
    });
    this.#swept = once(this.#janitor, "exit");
    try {
      mkdirSync(this.dir, { mode: 0o700 });
    } catch (error) {
      this.#janitor.kill("SIGKILL");
      throw error;
    }
  }

  start(command: string, args: string[], { stopSignal = "SIGKILL", ...options }: ProgramOptions = {}): Program {
    if (this.#closed) throw new Error(`Cannot start ${basename(command)}: its sandbox is closed.`);
    const child = spawn("/bin/sh", ["-c", onCue, "sh", command, ...args], {
      cwd: this.dir,
      ...options,
      detached: true,
    });
    const program = new Program(basename(command), child, stopSignal);
    if (program.pid === undefined) return program;
    this.#programs.add(program);
    void program.exited.then(() => {
      // Its pid may now be given to a stranger.
      this.#programs.delete(program);
      this.#tellJanitor();
    });
    // A program that is stopped before its cue breaks the pipe; `exited` reports that.
    child.stdin.on("error", () => {});
    this.#tellJanitor(() => child.stdin.end("\n"));
    return program;
  }

  async close(): Promise<void> {
    this.#closed = true;
    await Promise.all([...this.#programs].map((program) => program.stop()));
    this.#janitor.stdin?.end();
    await this.#swept;
  }

  #tellJanitor(then?: () => void): void {
    const running = [...this.#programs].map(({ stopSignal, pid }) => `${stopSignal.slice("SIG".length)}:${pid}`);
    this.#janitor.stdin?.write(`${running.join(" ")}\n`, then);
  }
}
