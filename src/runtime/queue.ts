import { timer } from "../kube/duration.ts";

/** Changes and deletions come first, then timers and unfinished work, then the settled objects of a start or a resync. */
export const Priority = { fresh: 0, due: 1, backlog: 2 } as const;
export type Priority = (typeof Priority)[keyof typeof Priority];

/** Under a steady stream of urgent work, one turn in this many goes to the rest. */
const fairShare = 4;
/** Work that never waits for I/O would otherwise keep the event loop from reading the watches. */
const sliceMs = 5;
/** While fresh work is under way, the backlog alone gets short slices with rests between, to leave it the CPU. */
const [shortSliceMs, restMs] = [1, 5];

/** A set that gives out its oldest member. A new iterator would step over every deleted one again. */
class Lane extends Set<string> {
  #cursor = this.values();

  shift(): string {
    const key = this.#cursor.next().value!;
    this.delete(key);
    return key;
  }
}

export interface QueueListener {
  onAdd(key: string): void;
  onStart(key: string): void;
}

/** Runs `work` on keys: each at most once at a time, and once more if it was added meanwhile. */
export class Queue {
  listener?: QueueListener;
  readonly #lanes = [new Lane(), new Lane(), new Lane()] as const;
  /** Running keys, each with the priority at which it must run again. */
  readonly #running = new Map<string, Priority | undefined>();
  readonly #timers = new Map<string, NodeJS.Timeout>();
  #state: "new" | "open" | "closed" = "new";
  #onIdle: (() => void)[] = [];
  #aside = 0;
  #fresh = 0;
  #turn = 0;
  #sliceEnd = 0;
  #scheduled = false;

  /** `work` must not reject. */
  constructor(
    readonly concurrency: number,
    private readonly work: (key: string) => Promise<void>,
  ) {}

  get depth(): number {
    return this.#lanes[0].size + this.#lanes[1].size + this.#lanes[2].size;
  }

  get active(): number {
    return this.#running.size - this.#aside;
  }

  add(key: string, priority: Priority): void {
    if (this.#state === "closed") return;
    if (this.#running.has(key))
      return void this.#running.set(key, Math.min(this.#running.get(key) ?? priority, priority) as Priority);
    const held = this.#lanes.findIndex((lane) => lane.has(key));
    if (held >= 0 && held <= priority) return;
    if (held < 0) this.listener?.onAdd(key);
    this.#lanes[held]?.delete(key);
    this.#lanes[priority].add(key);
    this.#schedule();
  }

  /** Adds the key later, unless it runs before then. */
  addAfter(key: string, ms: number): void {
    if (this.#state === "closed") return;
    this.cancelTimer(key);
    this.#timers.set(
      key,
      timer(() => this.add(key, Priority.due), ms),
    );
  }

  /** Frees the caller's worker while it waits for this. Its key still counts as running. */
  async aside<V>(work: Promise<V>): Promise<V> {
    this.#aside++;
    this.#schedule();
    try {
      return await work;
    } finally {
      this.#aside--;
    }
  }

  open(): void {
    if (this.#state === "new") this.#state = "open";
    this.#schedule();
  }

  /** Starts nothing more, and resolves when what is running has ended. */
  close(): Promise<void> {
    this.#state = "closed";
    for (const key of this.#timers.keys()) this.cancelTimer(key);
    return this.#running.size === 0 ? Promise.resolve() : new Promise((resolve) => this.#onIdle.push(resolve));
  }

  cancelTimer(key: string): void {
    clearTimeout(this.#timers.get(key));
    this.#timers.delete(key);
  }

  #schedule(): void {
    if (this.#scheduled || this.#state !== "open" || this.active >= this.concurrency || this.depth === 0) return;
    this.#scheduled = true;
    const begin = (ms: number): void => {
      this.#scheduled = false;
      this.#sliceEnd = performance.now() + ms;
      this.#pump();
    };
    if (this.#fresh > 0 && this.depth === this.#lanes[Priority.backlog].size) setTimeout(begin, restMs, shortSliceMs);
    else setImmediate(begin, this.#fresh > 0 ? shortSliceMs : sliceMs);
  }

  #pump(): void {
    while (this.#state === "open" && this.active < this.concurrency && this.depth > 0) {
      if (performance.now() > this.#sliceEnd) return this.#schedule();
      const waiting = this.#lanes.filter((lane) => lane.size > 0);
      const turn = ++this.#turn;
      const rest = turn % fairShare === 0 && waiting.length > 1;
      void this.#run(waiting[rest ? 1 + ((turn / fairShare) % (waiting.length - 1)) : 0]!);
    }
  }

  async #run(lane: Lane): Promise<void> {
    const key = lane.shift();
    const fresh = Number(lane === this.#lanes[Priority.fresh]);
    this.cancelTimer(key);
    this.#running.set(key, undefined);
    this.listener?.onStart(key);
    this.#fresh += fresh;
    await this.work(key);
    this.#fresh -= fresh;
    const again = this.#running.get(key);
    this.#running.delete(key);
    if (again !== undefined) this.add(key, again);
    if (this.#running.size === 0) for (const resolve of this.#onIdle.splice(0)) resolve();
    this.#pump();
  }
}
