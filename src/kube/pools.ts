import { createRequire } from "node:module";
import { createSecureContext } from "node:tls";
import type * as Undici from "undici";
import type { Connection } from "./connection.ts";
import { messageOf } from "./errors.ts";

/** Watches have connections of their own, so that any number of them leaves requests their share. */
export interface Pools {
  requests: Undici.Dispatcher;
  watches: Undici.Dispatcher;
}

const requestConnections = 64;

/** Connections to one API server, made as they are needed. */
export function openPools({ server, proxy, tls, context }: Connection, connectTimeout: number): Pools {
  let secureContext;
  try {
    secureContext = createSecureContext(tls);
  } catch (cause) {
    throw new Error(`cannot use the certificates of context ${JSON.stringify(context)}: ${messageOf(cause)}`, {
      cause,
    });
  }
  const connect = { ...tls, secureContext };
  // The whole of undici takes four times as long to load as its pool.
  const require = createRequire(import.meta.url);
  const pool = (connections?: number): Undici.Dispatcher => {
    const common = { connections, connectTimeout, keepAliveTimeout: 30_000 };
    if (proxy)
      return new (require("undici") as typeof Undici).ProxyAgent({ ...common, uri: proxy, requestTls: connect });
    const Pool = require("undici/lib/dispatcher/pool.js") as typeof Undici.Pool;
    return new Pool(new URL(server).origin, { ...common, connect });
  };
  return { requests: pool(requestConnections), watches: pool() };
}
