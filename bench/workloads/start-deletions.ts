import { goPeer, ourPeer } from "../peers.ts";
import { settledWidgets } from "../settled.ts";
import { finishDeletion } from "../stage.ts";
import { quantile, ratio } from "../statistics.ts";
import type { Workload } from "../workload.ts";

export default {
  title: "100 deletions issued as the resync of 50,000 objects begins",
  async run(bench) {
    const peers = await bench.peers(ourPeer, goPeer);
    const measured = await bench.alternate(peers, async ({ command }) => {
      const { stage, names, restore } = await bench.prepared(settledWidgets);
      const doomed = names.filter((_, index) => index % (names.length / 100) === 0);
      const latencies = await stage.run(command, async (run) => {
        await run.peer.hears("reconciled 1");
        const sent = await stage.delete(doomed);
        await finishDeletion(run, sent);
        return [...sent].map(([name, at]) => run.peer.heard(`cleanup ${name}`)[0]! - at);
      });
      await restore(doomed);
      return { p50Ms: quantile(latencies, 0.5), p99Ms: quantile(latencies, 0.99) };
    });
    return {
      measured,
      figures: { p99: { value: ratio(measured[ourPeer]?.p99Ms, measured[goPeer]?.p99Ms), atMost: 0.5 } },
    };
  },
} satisfies Workload;
