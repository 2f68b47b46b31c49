import type { Cluster } from "../src/testing/index.ts";

export interface Writes {
  writes: number;
  failedWrites: number;
}

/** Not DELETE: only the driver deletes. The server itself writes none of these resources. */
const verbPattern = /verb="(POST|PUT|PATCH|APPLY)"/;
const resourcePattern = /[{,]resource="(widgets|secrets|events|leases|predeletehooks|appliedhooks|deletionreceipts)"/;

async function read(cluster: Cluster): Promise<Writes> {
  const total = { writes: 0, failedWrites: 0 };
  const metrics = await cluster.kubectl(["get", "--raw", "/metrics"]);
  for (const [, labels = "", count] of metrics.matchAll(/^apiserver_request_total(\{.*\}) (\S+)$/gm)) {
    if (!verbPattern.test(labels) || !resourcePattern.test(labels)) continue;
    total.writes += Number(count);
    if (!/code="2\d\d"/.test(labels)) total.failedWrites += Number(count);
  }
  return total;
}

/** A request is counted after its effect shows, so read until two readings agree. A peer may never stop writing. */
async function steady(cluster: Cluster): Promise<Writes> {
  let last = await read(cluster);
  for (let tries = 0; tries < 20; tries++) {
    const before = last;
    last = await read(cluster);
    if (last.writes === before.writes) break;
  }
  return last;
}

/** Starts counting, by the API server's own counters. The result gives the writes since, failed ones included. */
export async function countWrites(cluster: Cluster): Promise<() => Promise<Writes>> {
  const before = await steady(cluster);
  return async () => {
    const after = await steady(cluster);
    return { writes: after.writes - before.writes, failedWrites: after.failedWrites - before.failedWrites };
  };
}
