import type { Cluster } from "../cluster.ts";
import {
  failure,
  matches,
  type Interceptor,
  type OpenWatch,
  type ProxiedEvent,
  type ProxiedRequest,
  type RequestMatcher,
} from "./interception.ts";
import { redirected } from "../kubeconfig.ts";
import { Relay } from "./relay.ts";

export interface ProxyOptions {
  /** Whose token the proxy's kubeconfig has: one from `kubeconfigFor`. Default: the administrator's. */
  kubeconfig?: string;
  /** Keep every request and event. Default: true. Turn it off for a long run. */
  record?: boolean;
}

/** A fault that is in force. */
export interface Fault {
  /** How often it has struck. */
  readonly hits: number;
  /** Resolves, with the request, when it first strikes. */
  readonly hit: Promise<ProxiedRequest>;
  /** Ends it, and lets go of whatever it holds. */
  release(): void;
}

interface FaultControl {
  /** Counts a hit, or gives false if the fault is used up. */
  strike: (request: ProxiedRequest) => boolean;
  released: Promise<void>;
}

/**
 * Starts a proxy before a cluster's API server. Give `proxy.kubeconfig` to the code under test.
 *
 *     const lost = proxy.loseReply({ method: "PATCH", path: "/buckets/" });
 *     await lost.hit;
 */
export async function startProxy(cluster: Cluster, options: ProxyOptions = {}): Promise<FaultProxy> {
  const relay = new Relay(cluster.url, cluster.tls);
  const url = await relay.listen();
  try {
    const kubeconfig = await redirected(cluster, options.kubeconfig ?? cluster.kubeconfig, url);
    return new FaultProxy(relay, url, kubeconfig, options.record ?? true);
  } catch (error) {
    await relay.close();
    throw error;
  }
}

export class FaultProxy {
  /** Every request since `clearLog()`, in order of arrival. */
  readonly requests: ProxiedRequest[] = [];
  /** Every event that the API server sent since `clearLog()`, delivered or not. */
  readonly events: { request: ProxiedRequest; event: ProxiedEvent }[] = [];
  readonly #faults = new Set<Fault>();
  readonly #barriers = new Set<() => Promise<boolean>>();

  constructor(
    private readonly relay: Relay,
    readonly url: string,
    /** The path of a kubeconfig that leads through this proxy. */
    readonly kubeconfig: string,
    record: boolean,
  ) {
    relay.admit = async () => {
      for (const passes of this.#barriers) if (!(await passes())) return false;
      return true;
    };
    if (!record) return;
    this.intercept({
      request: (request) => void this.requests.push(request),
      event: (event, { request }) => void this.events.push({ request, event }),
    });
  }

  get writes(): ProxiedRequest[] {
    return this.requests.filter((request) => request.write);
  }

  /** The watches that are open now. */
  watches(match?: RequestMatcher): OpenWatch[] {
    return [...this.relay.watches].filter((watch) => matches(match, watch.request));
  }

  clearLog(): void {
    this.requests.length = this.events.length = 0;
  }

  /** What every fault is built on. Gives a function that removes it; `restore()` does not. */
  intercept(interceptor: Interceptor): () => void {
    this.relay.interceptors.add(interceptor);
    return () => void this.relay.interceptors.delete(interceptor);
  }

  /** Closes every connection, and each new one, until `restore()`. */
  cut(): void {
    this.#barriers.add(() => Promise.resolve(false));
    this.relay.disconnect();
  }

  /** Connections stay open and nothing flows, until `restore()`. */
  blackHole(): void {
    this.#fault(Infinity, ({ released }) => {
      this.#barriers.add(() => released.then(() => true));
      return { request: () => released, response: () => released, event: () => released };
    });
  }

  /** Ends every fault. */
  restore(): void {
    this.#barriers.clear();
    for (const fault of this.#faults) fault.release();
  }

  /** Answers with an error, and forwards nothing. `retryAfter` is in seconds, by default 1 for a 429. */
  fail(match: RequestMatcher, status: number, options: { times?: number; retryAfter?: number } = {}): Fault {
    const { times = 1, retryAfter = status === 429 ? 1 : undefined } = options;
    const headers = {
      "content-type": "application/json",
      ...(retryAfter === undefined ? {} : { "retry-after": `${retryAfter}` }),
    };
    const reply = { status, headers, body: JSON.stringify(failure(status, retryAfter)) };
    return this.#fault(times, ({ strike }) => ({ match, request: (request) => (strike(request) ? reply : undefined) }));
  }

  /** A write lands, and its connection closes before the reply. Reads and refused writes are left alone. */
  loseReply(match: RequestMatcher, { times = 1 } = {}): Fault {
    return this.#fault(times, ({ strike }) => ({
      match,
      response: (request, { status }) => (request.write && status < 300 && strike(request) ? "drop" : undefined),
    }));
  }

  /** Keeps a request from the API server until released. */
  holdRequest(match: RequestMatcher, { times = 1 } = {}): Fault {
    return this.#fault(times, ({ strike, released }) => ({
      match,
      request: (request) => (strike(request) ? released : undefined),
    }));
  }

  /** Keeps the API server's reply from the caller until released. */
  holdReply(match: RequestMatcher, { times = 1 } = {}): Fault {
    return this.#fault(times, ({ strike, released }) => ({
      match,
      response: (request) => (strike(request) ? released : undefined),
    }));
  }

  /** A stale view: events queue up, and arrive in order when released. */
  holdEvents(match: RequestMatcher = {}): Fault {
    return this.#fault(Infinity, ({ strike, released }) => ({
      match,
      event: (_, { request }) => (strike(request) ? released : undefined),
    }));
  }

  /** Missed events, as a cluster can lose them: nothing arrives until released, and then each watch ends with a 410. */
  missEvents(match: RequestMatcher = {}): Fault {
    const interceptor = ({ strike }: FaultControl): Interceptor => ({
      match,
      // Bookmarks go too, or a watch that ended meanwhile would resume past what it missed.
      event: (_, { request }) => (strike(request) ? "drop" : undefined),
    });
    return this.#fault(Infinity, interceptor, () => this.expireWatches(match));
  }

  /** Drops changes from a watch that stays open, which no API server does. Bookmarks and errors still arrive. */
  dropEvents(match: RequestMatcher = {}, { times = Infinity } = {}): Fault {
    return this.#fault(times, ({ strike }) => ({
      match,
      event: (event, { request }) => (isChange(event) && strike(request) ? "drop" : undefined),
    }));
  }

  /** Sends each open watch the logged changes of its path and selectors again. Gives how many were sent. */
  replayEvents(match: RequestMatcher = {}, which: (event: ProxiedEvent) => boolean = () => true): number {
    const subject = ({ path, query, headers }: ProxiedRequest) =>
      JSON.stringify([path, query.labelSelector, query.fieldSelector, headers.accept]);
    let sent = 0;
    for (const watch of this.watches(match)) {
      const old = this.events.filter(
        ({ request, event }) => subject(request) === subject(watch.request) && isChange(event) && which(event),
      );
      for (const { event } of old) watch.send(event);
      sent += old.length;
    }
    return sent;
  }

  /** Ends open watches with a 410 ERROR event, as after a compaction. Gives how many. */
  expireWatches(match: RequestMatcher = {}): number {
    const watches = this.watches(match);
    for (const watch of watches) {
      watch.send({ type: "ERROR", object: failure(410) });
      watch.end();
    }
    return watches.length;
  }

  /** What is still held is never forwarded. */
  async stop(): Promise<void> {
    await this.relay.close();
    this.restore();
  }

  #fault(times: number, interceptor: (control: FaultControl) => Interceptor, atEnd?: () => void): Fault {
    let onHit: (request: ProxiedRequest) => void;
    let onRelease: () => void;
    const released = new Promise<void>((resolve) => (onRelease = resolve));
    const fault = {
      hits: 0,
      hit: new Promise<ProxiedRequest>((resolve) => (onHit = resolve)),
      release: () => {
        remove();
        if (this.#faults.delete(fault)) atEnd?.();
        onRelease();
      },
    };
    const strike = (request: ProxiedRequest) => {
      if (fault.hits >= times) return false;
      fault.hits++;
      onHit(request);
      return true;
    };
    const remove = this.intercept(interceptor({ strike, released }));
    this.#faults.add(fault);
    return fault;
  }
}

const isChange = ({ type }: ProxiedEvent): boolean => type !== "BOOKMARK" && type !== "ERROR";
