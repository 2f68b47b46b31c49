/** A request as the fault proxy saw it. */
export interface ProxiedRequest {
  readonly method: string;
  readonly path: string;
  readonly query: Record<string, string>;
  /** Without `authorization`. */
  readonly headers: Record<string, string | string[] | undefined>;
  readonly body: string;
  readonly watch: boolean;
  /** A POST, PUT, PATCH or DELETE. */
  readonly write: boolean;
  /** What the API server answered, if the request got that far. */
  upstreamStatus?: number;
  /** What the caller was told, if anything. */
  status?: number;
}

export interface Reply {
  status: number;
  headers?: Record<string, string | string[] | undefined>;
  body: string | Buffer;
}

export interface ProxiedEvent {
  type: "ADDED" | "MODIFIED" | "DELETED" | "BOOKMARK" | "ERROR";
  object: { metadata?: { name?: string; namespace?: string; uid?: string; resourceVersion?: string } } & Record<
    string,
    unknown
  >;
}

export interface OpenWatch {
  readonly request: ProxiedRequest;
  /** Gives the caller an event now, past all interceptors. */
  send(event: ProxiedEvent): void;
  /** Ends the stream cleanly. */
  end(): void;
}

/** Which requests a fault is for. Every field that is given must fit. A string alone is a `path`. */
export type RequestMatcher =
  | string
  | ((request: ProxiedRequest) => boolean)
  | {
      method?: string;
      /** A part of the path, or a pattern for it. */
      path?: string | RegExp;
      watch?: boolean;
      write?: boolean;
    };

/** A reply to give instead, `"drop"` to close the connection with no reply, or nothing to carry on. */
export type Verdict = Reply | "drop" | undefined | void;

/** The three points at which traffic can be watched, held (by resolving late) or changed. */
export interface Interceptor {
  /** Default: every request. */
  match?: RequestMatcher;
  /** Before the request is forwarded. It never is if its caller has gone by then. */
  request?(request: ProxiedRequest): Verdict | Promise<Verdict>;
  /** After the API server has answered in full. Not for a watch that it accepted. */
  response?(request: ProxiedRequest, reply: Reply): Verdict | Promise<Verdict>;
  /** For each event of a JSON watch, in order: later events wait behind it. */
  event?(event: ProxiedEvent, watch: OpenWatch): "drop" | undefined | void | Promise<"drop" | undefined | void>;
}

export function matches(matcher: RequestMatcher = {}, request: ProxiedRequest): boolean {
  if (typeof matcher === "function") return matcher(request);
  if (typeof matcher === "string") return request.path.includes(matcher);
  const { path = "", method = request.method, watch = request.watch, write = request.write } = matcher;
  const pathFits = typeof path === "string" ? request.path.includes(path) : request.path.search(path) >= 0;
  return pathFits && method === request.method && watch === request.watch && write === request.write;
}

const reasons: Record<number, string> = {
  401: "Unauthorized",
  403: "Forbidden",
  404: "NotFound",
  409: "Conflict",
  410: "Expired",
  422: "Invalid",
  429: "TooManyRequests",
  500: "InternalError",
  503: "ServiceUnavailable",
  504: "Timeout",
};

/** A failure in the API server's own format. */
export function failure(code: number, retryAfterSeconds?: number): ProxiedEvent["object"] {
  const details = retryAfterSeconds === undefined ? undefined : { retryAfterSeconds };
  const message = `the fault proxy answered ${code}`;
  return {
    kind: "Status",
    apiVersion: "v1",
    metadata: {},
    status: "Failure",
    code,
    reason: reasons[code],
    message,
    details,
  };
}
