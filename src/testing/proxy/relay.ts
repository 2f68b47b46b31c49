import { once } from "node:events";
import type { IncomingHttpHeaders, IncomingMessage, ServerResponse } from "node:http";
import { Agent, createServer as createHttpsServer, request as httpsRequest } from "node:https";
import { createServer, type AddressInfo, type Server, type Socket } from "node:net";
import { buffer } from "node:stream/consumers";
import { createSecureContext } from "node:tls";
import type { ServerTls } from "../certificates.ts";
import {
  matches,
  type Interceptor,
  type OpenWatch,
  type ProxiedEvent,
  type ProxiedRequest,
  type Verdict,
} from "./interception.ts";

/** Headers about one hop, and compression, which would hide bodies from interceptors. */
const notRelayed = ["connection", "keep-alive", "transfer-encoding", "content-length", "host", "accept-encoding"];
const writeMethods = ["POST", "PUT", "PATCH", "DELETE"];

const without = (headers: IncomingHttpHeaders, names: string[]): IncomingHttpHeaders =>
  Object.fromEntries(Object.entries(headers).filter(([name]) => !names.includes(name)));

/** An HTTPS hop before the API server that shows all traffic to its interceptors. It adds no credentials. */
export class Relay {
  readonly interceptors = new Set<Interceptor>();
  readonly watches = new Set<OpenWatch>();
  /** Decides on each new connection, before its TLS handshake. */
  admit: () => Promise<boolean> = () => Promise.resolve(true);
  readonly #sockets = new Set<Socket>();
  readonly #agent: Agent;
  readonly #server: Server;

  constructor(
    private readonly upstream: string,
    tls: ServerTls,
  ) {
    this.#agent = new Agent({ secureContext: createSecureContext({ ca: tls.ca }), keepAlive: true });
    // No timeouts: a connection fails only when a test says so.
    const https = createHttpsServer(
      { cert: tls.cert, key: tls.key, keepAliveTimeout: 0, requestTimeout: 0 },
      (incoming, outgoing) => {
        // When the far side breaks, so does the near one.
        this.#relay(incoming, outgoing).catch(() => outgoing.destroy());
      },
    );
    this.#server = createServer({ pauseOnConnect: true, noDelay: true }, (socket) => {
      this.#sockets.add(socket);
      socket.on("close", () => this.#sockets.delete(socket)).on("error", () => socket.destroy());
      void this.admit().then((admitted) =>
        admitted && !socket.destroyed ? https.emit("connection", socket) : socket.destroy(),
      );
    });
  }

  /** Gives its URL. */
  async listen(): Promise<string> {
    await once(this.#server.listen(0, "127.0.0.1"), "listening");
    return `https://127.0.0.1:${(this.#server.address() as AddressInfo).port}`;
  }

  disconnect(): void {
    for (const socket of this.#sockets) socket.destroy();
    this.watches.clear();
  }

  async close(): Promise<void> {
    const closed = new Promise((resolve) => this.#server.close(resolve));
    this.disconnect();
    this.#agent.destroy();
    await closed;
  }

  async #relay(incoming: IncomingMessage, outgoing: ServerResponse): Promise<void> {
    const body = await buffer(incoming);
    const request = describe(incoming, body);
    let verdict = await this.#consult(request, (interceptor) => interceptor.request?.(request));
    if (!verdict) {
      if (incoming.socket.destroyed) return;
      const answer = await this.#forward(incoming, body, outgoing, request);
      const status = (request.upstreamStatus = answer.statusCode ?? 0);
      const headers = without(answer.headers, notRelayed);
      if (request.watch && status === 200) {
        outgoing.writeHead((request.status = status), headers).flushHeaders();
        return this.#stream(request, answer, outgoing);
      }
      const reply = { status, headers, body: await buffer(answer) };
      verdict = (await this.#consult(request, (interceptor) => interceptor.response?.(request, reply))) ?? reply;
    }
    if (verdict === "drop" || incoming.socket.destroyed) outgoing.destroy();
    else outgoing.writeHead((request.status = verdict.status), verdict.headers).end(verdict.body);
  }

  #forward(
    incoming: IncomingMessage,
    body: Buffer,
    outgoing: ServerResponse,
    request: ProxiedRequest,
  ): Promise<IncomingMessage> {
    return new Promise((resolve, reject) => {
      const headers = { ...without(incoming.headers, notRelayed), "content-length": body.length };
      const options = { path: incoming.url, method: incoming.method, headers, agent: this.#agent };
      const forwarded = httpsRequest(this.upstream, options, resolve).on("error", reject).end(body);
      // A write that was sent runs to its end, so that the log can say whether it landed.
      if (request.watch) outgoing.on("close", () => forwarded.destroy());
    });
  }

  async #stream(request: ProxiedRequest, answer: IncomingMessage, outgoing: ServerResponse): Promise<void> {
    const write = (data: string | Buffer) => void (outgoing.writableEnded || outgoing.write(data));
    const watch: OpenWatch = {
      request,
      send: (event) => write(`${JSON.stringify(event)}\n`),
      end: () => {
        this.watches.delete(watch);
        outgoing.end();
      },
    };
    if (outgoing.destroyed) return;
    this.watches.add(watch);
    outgoing.on("close", () => this.watches.delete(watch));
    if (!answer.headers["content-type"]?.startsWith("application/json")) {
      for await (const chunk of answer) write(chunk as Buffer);
    } else {
      for await (const line of lines(answer)) {
        const event = JSON.parse(line) as ProxiedEvent;
        if (!(await this.#consult(request, (interceptor) => interceptor.event?.(event, watch)))) watch.send(event);
      }
    }
    // The end of a stream is traffic too: a black hole must swallow it.
    if (await this.admit()) watch.end();
  }

  /** Asks the interceptors, oldest first, until one has a verdict. */
  async #consult(
    request: ProxiedRequest,
    ask: (interceptor: Interceptor) => Verdict | Promise<Verdict>,
  ): Promise<Verdict> {
    for (const interceptor of this.interceptors) {
      try {
        const verdict = matches(interceptor.match, request) && (await ask(interceptor));
        if (verdict) return verdict;
      } catch (error) {
        // A bug in a test's interceptor must fail that test, not pass for a network fault.
        queueMicrotask(() => {
          throw error;
        });
        return "drop";
      }
    }
  }
}

function describe(incoming: IncomingMessage, body: Buffer): ProxiedRequest {
  const { pathname: path, searchParams } = new URL(incoming.url ?? "/", "https://localhost");
  const method = incoming.method ?? "GET";
  const query = Object.fromEntries(searchParams);
  const headers = without(incoming.headers, ["authorization"]);
  const watch = query.watch === "true" || query.watch === "1";
  return { method, path, query, headers, body: body.toString(), watch, write: writeMethods.includes(method) };
}

/** Unlike readline, this never gives the half line of a broken stream, and reads no further than its consumer. */
async function* lines(stream: IncomingMessage): AsyncGenerator<string> {
  let partial = "";
  for await (const chunk of stream.setEncoding("utf8")) {
    const pieces = (chunk as string).split("\n");
    pieces[0] = partial + pieces[0];
    partial = pieces.pop() ?? "";
    yield* pieces;
  }
}
