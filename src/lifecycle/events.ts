import { hostname } from "node:os";
import { KubeEvent } from "../kube/builtin.ts";
import type { Client } from "../kube/client.ts";
import { isApiError, messageOf } from "../kube/errors.ts";
import type { Logger } from "../kube/logger.ts";
import { microTimestamp, type KubeObject } from "../kube/object.ts";
import { limits } from "./record.ts";

/** Something that people should hear of. */
export interface Notice {
  type: "Normal" | "Warning";
  reason: string;
  message: string;
  step?: string;
}

/** Cuts a text to the size that a reason or an Event may have. */
export function clip(text: string): string {
  if (Buffer.byteLength(text) <= limits.reason) return text;
  return `${Buffer.from(text.slice(0, limits.reason))
    .toString("utf8", 0, limits.reason - 6)
    .replace(/\uFFFD$/, "")}…`;
}

/** Creates an Event about an object, in `default` if the object has no namespace that would take it. */
export async function recordEvent(client: Client, reporter: string, object: KubeObject, notice: Notice): Promise<void> {
  const { apiVersion, kind, metadata } = object;
  const { name, namespace, uid } = metadata;
  const createIn = (where: string): Promise<unknown> =>
    client.create(
      KubeEvent,
      {
        metadata: { generateName: `${kind.toLowerCase()}-`, namespace: where },
        regarding: { apiVersion, kind, name, namespace, uid },
        type: notice.type,
        reason: notice.reason,
        note: clip(notice.message),
        action: notice.step ?? "Reconcile",
        eventTime: microTimestamp(),
        reportingController: reporter,
        reportingInstance: hostname().slice(0, 128),
      },
      { metadataOnly: true },
    );
  await createIn(namespace ?? "default").catch((error: unknown) => {
    if (isApiError(error) && (error.hasCause("NamespaceTerminating") || error.reason === "NotFound"))
      return createIn("default");
    throw error;
  });
}

const backlogs = { Normal: 1000, Warning: 10_000 };

/** Sends Events one at a time behind the real work. An Event that cannot be sent is logged and holds nothing up. */
export class EventRecorder {
  #last: Promise<void> = Promise.resolve();
  #backlog = 0;
  #complaint?: string;

  constructor(
    private readonly client: Client,
    private readonly log: Logger,
  ) {}

  enqueue(reporter: string, { apiVersion, kind, metadata }: KubeObject, notice: Notice): void {
    if (this.#backlog >= backlogs[notice.type]) return;
    this.#backlog++;
    const { name, namespace, uid, resourceVersion } = metadata;
    const object = { apiVersion, kind, metadata: { name, namespace, uid, resourceVersion } };
    this.#last = this.#last.then(() => this.send(reporter, object, notice)).finally(() => this.#backlog--);
  }

  /** Ahead of the queue, for an act of which the Event may be the only trace. */
  async send(reporter: string, object: KubeObject, notice: Notice): Promise<void> {
    try {
      await recordEvent(this.client, reporter, object, notice);
    } catch (error) {
      const complaint = isApiError(error) ? error.reason : messageOf(error);
      if (complaint !== this.#complaint) this.log.warn(`cannot record Events: ${messageOf(error)}`);
      this.#complaint = complaint;
    }
  }

  flush(): Promise<void> {
    return this.#last;
  }
}
