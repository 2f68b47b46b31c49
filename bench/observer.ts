import type { Client } from "../src/kube/client.ts";
import { widgetFinalizer, isTrue, Widget } from "./widgets.ts";

/** One watch that notes when each widget first reaches each state. */
export class Observer {
  /** Held by the finalizer, and Ready. */
  readonly ready = new Map<string, number>();
  readonly deleting = new Map<string, number>();
  readonly gone = new Map<string, number>();
  readonly #abort = new AbortController();
  readonly #watching: Promise<void>;

  static async start(client: Client): Promise<Observer> {
    return new Observer(client, await client.each(Widget, { limit: 1, metadataOnly: true }, () => undefined));
  }

  private constructor(client: Client, resourceVersion: string) {
    this.#watching = this.#watch(client.with({ signal: this.#abort.signal }), resourceVersion);
    // stop() throws it.
    this.#watching.catch((error: unknown) => console.error("The driver's watch failed:", error));
  }

  async stop(): Promise<void> {
    this.#abort.abort();
    await this.#watching;
  }

  async #watch(client: Client, resourceVersion: string): Promise<void> {
    try {
      for (;;)
        await client.watch(Widget, { resourceVersion, seconds: 3600 }, ({ type, object }) => {
          resourceVersion = object.metadata.resourceVersion;
          if (type !== "BOOKMARK") this.#note(object, type === "DELETED");
        });
    } catch (error) {
      if (!this.#abort.signal.aborted) throw error;
    }
  }

  #note(widget: Widget, gone: boolean): void {
    const { name, finalizers } = widget.metadata;
    const reached = (state: Map<string, number>) => state.has(name) || state.set(name, performance.now());
    if (finalizers?.includes(widgetFinalizer) && isTrue(widget, "Ready")) reached(this.ready);
    if (isTrue(widget, "Deleting")) reached(this.deleting);
    if (gone) reached(this.gone);
  }
}

export const latest = (times: Map<string, number>): number => [...times.values()].reduce((a, b) => Math.max(a, b));
