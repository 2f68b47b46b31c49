import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { Batch } from "./batch.ts";
import type { Connection, ConnectionOptions } from "./connection.ts";
import { ApiError, statusIn } from "./errors.ts";
import { Exchange, labelOf, type HttpRequest } from "./exchange.ts";
import { openPools, type Pools } from "./pools.ts";

interface Session extends Pools {
  connection: Connection;
  origin: string;
  prefix: string;
  /** Names and values in turn. */
  headers: string[];
}

const credentialsLifetime = 60_000;
const maxRetries = 5;
const maxRetryAfter = 60_000;

/** HTTP to one API server, with rotating credentials, timeouts and the retries that are always safe. */
export class Transport {
  /** Called with each reply's method and status code, or 0 if none came. */
  onReply?: (method: string, code: number, origin: string) => void;
  readonly #batch = new Batch();
  #session?: Session;
  #loading?: Promise<Session>;
  #expires = 0;

  constructor(
    private readonly options: ConnectionOptions & { userAgent: string },
    private readonly timeout: number,
  ) {}

  async connection(): Promise<Connection> {
    return (this.#current() ?? (await this.#load())).connection;
  }

  async send(request: HttpRequest): Promise<string> {
    let reloaded = false;
    for (let retries = 0; ; retries++) {
      const session = this.#current() ?? (await this.#load());
      const exchange = this.#dispatch(session, request);
      let body;
      try {
        body = await exchange.body;
      } finally {
        this.onReply?.(request.method, exchange.code, session.origin);
      }
      const { code, retryAfter } = exchange;
      if (code < 300) return body;
      if (code === 401 && !reloaded) {
        reloaded = true;
        if (this.#session === session) this.#expires = 0;
      } else if (retries < maxRetries && (code === 429 || (retryAfter !== undefined && request.method === "GET"))) {
        // A 429 is sent before the request is handled, so any verb may be repeated.
        await sleep(Math.min(retryAfter ?? 1000, maxRetryAfter), undefined, { signal: request.signal });
      } else {
        throw new ApiError(labelOf(request), statusIn(code, body));
      }
    }
  }

  async close(): Promise<void> {
    const session = this.#session;
    this.#session = undefined;
    await Promise.all([session?.requests.destroy(), session?.watches.destroy()]);
  }

  #current(): Session | undefined {
    return performance.now() < this.#expires ? this.#session : undefined;
  }

  #load(): Promise<Session> {
    return (this.#loading ??= this.#open().finally(() => (this.#loading = undefined)));
  }

  async #open(): Promise<Session> {
    const { loadConnection } = await import("./kubeconfig.ts");
    const old = this.#session;
    // The context is pinned: `kubectl config use-context` must not move a running operator to another cluster.
    const connection = await loadConnection({
      ...this.options,
      context: this.options.context ?? old?.connection.context,
    });
    const { origin, pathname } = new URL(connection.server);
    const same = old && isDeepStrictEqual({ ...old.connection, headers: {} }, { ...connection, headers: {} });
    const { requests, watches } = same ? old : openPools(connection, Math.min(this.timeout, 10_000));
    if (old && !same) for (const retired of [old.requests, old.watches]) retired.close(() => undefined);
    this.#expires = performance.now() + credentialsLifetime;
    const headers = [...Object.entries(connection.headers).flat(), "user-agent", this.options.userAgent];
    return (this.#session = { connection, headers, origin, prefix: pathname.replace(/\/$/, ""), requests, watches });
  }

  #dispatch(session: Session, request: HttpRequest): Exchange {
    const { method, body, onOpen, timeout = this.timeout } = request;
    const { origin, prefix } = session;
    const headers = [...session.headers, "accept", request.accept ?? "application/json"];
    if (body !== undefined) headers.push("content-type", request.contentType ?? "application/json");
    const exchange = new Exchange(request, origin, this.#batch);
    const headersTimeout = onOpen ? this.timeout : timeout;
    const options = {
      origin,
      path: prefix + request.path,
      method,
      headers,
      body,
      headersTimeout,
      bodyTimeout: timeout,
      // Otherwise a DELETE with a body ends its connection, and each one costs a TLS handshake.
      reset: false,
    };
    (onOpen ? session.watches : session.requests).dispatch(options, exchange);
    return exchange;
  }
}
