import { setMaxListeners } from "node:events";
import type { Dispatcher } from "undici";
import type { Batch } from "./batch.ts";
import { ConnectionError, messageOf } from "./errors.ts";

export interface HttpRequest {
  method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  /** With its query, already encoded. */
  path: string;
  body?: string;
  contentType?: string;
  accept?: string;
  signal?: AbortSignal;
  /** The longest silence to bear, in milliseconds. */
  timeout?: number;
  /** The most bytes to accept in a reply. Default: any number if `onData` takes them, else 64 MiB. */
  maxBytes?: number;
  /** Takes a successful reply piece by piece, in place of returning it. */
  onData?: (chunk: Buffer) => void;
  /** Marks a watch, and is called once the server has accepted it. */
  onOpen?: () => void;
}

export const labelOf = ({ method, path }: HttpRequest): string => `${method} ${path.split("?", 1)[0]}`;

const maxReplyBytes = 64 * 1024 * 1024;

/** One listener for each signal: adding and removing one for each request is slow. */
const abortable = new WeakMap<AbortSignal, Set<Exchange>>();

function exchangesOf(signal: AbortSignal): Set<Exchange> {
  const known = abortable.get(signal);
  if (known) return known;
  const exchanges = new Set<Exchange>();
  abortable.set(signal, exchanges);
  // Any number of requests may be waiting out a 429 on it.
  setMaxListeners(0, signal);
  signal.addEventListener("abort", () => exchanges.forEach((exchange) => exchange.fail(signal.reason as Error)));
  return exchanges;
}

/** In milliseconds. The headers are names and values in turn. */
function retryAfterIn(headers: Buffer[]): number | undefined {
  const at = headers.findIndex((name, index) => index % 2 === 0 && name.toString().toLowerCase() === "retry-after");
  const seconds = at < 0 ? NaN : Number(headers[at + 1]);
  return seconds >= 0 ? seconds * 1000 : undefined;
}

/**
 * One request's reply as it arrives. It is a handler in the form that undici 7 calls directly; the newer form decodes
 * every header of every reply.
 */
export class Exchange implements Dispatcher.DispatchHandler {
  /** Resolves to the body, whatever the status code. */
  readonly body: Promise<string>;
  /** 0 until the server answers. */
  code = 0;
  retryAfter?: number;

  readonly #chunks: Buffer[] = [];
  #bytes = 0;
  #resolve!: (body: string) => void;
  #reject!: (error: Error) => void;
  #abort?: (error: Error) => void;
  #failure?: Error;

  constructor(
    private readonly request: HttpRequest,
    private readonly origin: string,
    private readonly batch: Batch,
  ) {
    request.signal?.throwIfAborted();
    this.body = new Promise((resolve, reject) => {
      this.#resolve = resolve;
      this.#reject = reject;
    });
    if (request.signal) exchangesOf(request.signal).add(this);
    if (!request.onOpen) batch.sent();
  }

  fail(error: Error): void {
    this.#failure ??= error;
    this.#reject(error);
    this.#abort?.(error);
  }

  onConnect(abort: (error?: Error) => void): void {
    this.#abort = abort;
    if (this.#failure) abort(this.#failure);
  }

  onHeaders(code: number, headers: Buffer[]): boolean {
    this.code = code;
    if (code < 300) this.request.onOpen?.();
    else this.retryAfter = retryAfterIn(headers);
    return true;
  }

  onData(chunk: Buffer): boolean {
    this.#take(chunk);
    return true;
  }

  #take(chunk: Buffer): void {
    const onData = this.code < 300 ? this.request.onData : undefined;
    const { maxBytes = onData ? Infinity : maxReplyBytes } = this.request;
    if ((this.#bytes += chunk.length) > maxBytes) {
      return this.fail(new Error(`${labelOf(this.request)}: the reply has over ${maxBytes} bytes`));
    }
    if (!onData) return void this.#chunks.push(chunk);
    this.#handOn(() => {
      try {
        if (!this.#failure) onData(chunk);
      } catch (error) {
        this.fail(error as Error);
      }
    });
  }

  onComplete(): void {
    const chunks = this.#chunks;
    this.#end(() => this.#resolve((chunks.length === 1 ? chunks[0]! : Buffer.concat(chunks)).toString()));
  }

  onError(cause: Error): void {
    const message = `${labelOf(this.request)}: no answer from ${this.origin}: ${messageOf(cause)}`;
    this.#end(() => this.#reject(new ConnectionError(message, { cause })));
  }

  #handOn(task: () => void): void {
    this.batch.add(task, this.request.onOpen !== undefined);
  }

  #end(settle: () => void): void {
    const { onOpen, signal } = this.request;
    this.#abort = undefined;
    if (!onOpen) this.batch.answered();
    this.#handOn(() => {
      if (signal) exchangesOf(signal).delete(this);
      settle();
    });
  }
}
