/** With no more requests under way than this, nothing is held back. */
const quiet = 4;
const longestMs = 20;

/**
 * Hands on what the server sends in batches while many requests are under way. A busy server answers one by
 * one, and waking for each answer with cold caches costs a quarter more CPU than taking them together. It loses no
 * throughput, since a batch is let go before the server runs out of our work.
 */
export class Batch {
  #underWay = 0;
  readonly #replies: (() => void)[] = [];
  readonly #events: (() => void)[] = [];
  #alarm?: NodeJS.Timeout;

  sent(): void {
    this.#underWay++;
  }

  answered(): void {
    this.#underWay--;
  }

  /** `task` must not throw. */
  add(task: () => void, ofWatch: boolean): void {
    (ofWatch ? this.#events : this.#replies).push(task);
    if (this.#underWay <= quiet) this.#flush();
    else this.#alarm ??= setTimeout(() => this.#flush(), longestMs);
  }

  #flush(): void {
    clearTimeout(this.#alarm);
    this.#alarm = undefined;
    const replies = this.#replies.splice(0);
    for (const task of replies) task();
    // The replies' promises settle first, so that the cache knows which events only echo them.
    if (replies.length > 0 && this.#events.length > 0) setImmediate(() => this.#flushEvents());
    else this.#flushEvents();
  }

  #flushEvents(): void {
    for (const task of this.#events.splice(0)) task();
  }
}
