import { once } from "node:events";
import type { Command } from "commander";

export function registerCluster(program: Command): void {
  program
    .command("cluster")
    .description("run a throwaway Kubernetes control plane on this machine, until Ctrl-C")
    .option("--no-controllers", "leave out the garbage collector and the other controllers")
    .action(async ({ controllers }: { controllers: boolean }) => {
      const { startCluster } = await import("../testing/cluster.ts");
      const { directionsTo } = await import("./directions.ts");
      console.error("Starting a local control plane");
      const cluster = await startCluster({ controllers });
      const interrupted = Promise.race(["SIGINT", "SIGTERM"].map((signal) => once(process, signal)));
      console.log(directionsTo(cluster));
      await interrupted;
      await cluster.stop();
    });
}
