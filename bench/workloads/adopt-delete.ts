import { adoptThenDelete } from "../life.ts";
import { builders, goPeer, ourPeer } from "../peers.ts";
import { ratio } from "../statistics.ts";
import type { Workload } from "../workload.ts";

export default {
  title: "2,000 objects adopted, then deleted",
  headline: ["cpu", "wall", "writes", "failedWrites"],
  async run(bench) {
    const peers = await bench.peers(...Object.keys(builders));
    const stage = await bench.stage();
    const measured = await bench.alternate(peers, ({ command }) => adoptThenDelete(stage, command, bench.scaled(2000)));
    const over = (peer: string, figure: string) => ratio(measured[ourPeer]?.[figure], measured[peer]?.[figure]);
    return {
      measured,
      figures: {
        cpu: { value: over(goPeer, "cpuSeconds"), atMost: 0.5 },
        wall: { value: over(goPeer, "wallSeconds"), atMost: 0.87 },
        writes: { value: measured[ourPeer]?.writesPerObject?.median, atMost: 4 },
        // The worst run: a median would hide a rare failure.
        failedWrites: { value: measured[ourPeer]?.failedWrites?.max, atMost: 0 },
        wallOverFloor: { value: over("floor", "wallSeconds"), atMost: 1.1 },
        wallOverKopf: { value: over("kopf", "wallSeconds"), atMost: 0.5 },
        cpuOverKopf: { value: over("kopf", "cpuSeconds"), atMost: 0.2 },
        wallOverClientNode: { value: over("client-node", "wallSeconds"), atMost: 0.5 },
        cpuOverClientNode: { value: over("client-node", "cpuSeconds"), atMost: 0.2 },
      },
    };
  },
} satisfies Workload;
