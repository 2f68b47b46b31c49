import { spawn } from "node:child_process";
import { once } from "node:events";
import { createRequire } from "node:module";
import { extname } from "node:path";
import { Cache } from "../../cache/cache.ts";
import { CustomResourceDefinition } from "../../kube/builtin.ts";
import { Client } from "../../kube/client.ts";
import { messageOf } from "../../kube/errors.ts";
import { entryPath } from "../../manifests/entry.ts";
import { startCluster, type Cluster } from "../../testing/cluster.ts";
import { directionsTo } from "../directions.ts";
import { readableLog } from "./log.ts";

/** The build keeps this file beside the others. */
const preload = new URL(`preload${extname(import.meta.url)}`, import.meta.url).href;

/** Runs an entry file under `tsx watch` against a new control plane, until a signal comes. */
export async function develop(entry: string): Promise<void> {
  const path = entryPath(entry);
  console.error("Starting a local control plane");
  const cluster = await startCluster();
  const stopWatching = await keepCollectorInformed(cluster);
  console.log(`${directionsTo(cluster)}\n`);

  const tsx = createRequire(import.meta.url).resolve("tsx/cli");
  const watcher = spawn(process.execPath, [tsx, "watch", "--clear-screen=false", "--import", preload, path], {
    stdio: ["ignore", "inherit", "inherit"],
    env: { ...process.env, KUBECONFIG: cluster.kubeconfig, KUBERNETES_SERVICE_HOST: undefined },
  });
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.once(signal, () => watcher.kill());
  await once(watcher, "exit");
  await stopWatching();
  await cluster.stop();
}

/** Left alone, the garbage collector takes up to 30 s to learn of a new kind. */
async function keepCollectorInformed(cluster: Cluster): Promise<() => Promise<void>> {
  const client = new Client({ kubeconfig: cluster.kubeconfig });
  const cache = new Cache({ client, log: readableLog, watchSeconds: 300 });
  let restarted = Promise.resolve();
  let due = false;
  const restart = (): Promise<void> => {
    due = false;
    return cluster.restartControllers().catch((error: unknown) => readableLog.error(messageOf(error)));
  };
  const watch = cache.watch(CustomResourceDefinition, { metadataOnly: true }, (change) => {
    if (due || change.previous()) return;
    due = true;
    restarted = restarted.then(restart);
  });
  await watch.tried;
  return async () => {
    cache.stop();
    await Promise.all([restarted, client.close()]);
  };
}
