import assert from "node:assert/strict";
import { goPeer, ourPeer } from "../peers.ts";
import { settledWidgets } from "../settled.ts";
import { ratio } from "../statistics.ts";
import type { Workload } from "../workload.ts";

export default {
  title: "start on 50,000 settled objects",
  headline: ["rss"],
  async run(bench) {
    const peers = await bench.peers(ourPeer, goPeer);
    const measured = await bench.alternate(peers, async ({ command }) => {
      const { stage, names } = await bench.prepared(settledWidgets);
      return stage.run(command, async ({ peer, seen, written }) => {
        const first = await peer.hears("reconciled 1");
        const last = await peer.hears(`reconciled ${names.length}`);
        const { writes } = await written();
        assert.equal(seen.deleting.size + seen.gone.size, 0, "settled widgets were deleted");
        return {
          ...peer.usage(),
          firstReconcileSeconds: (first - peer.started) / 1000,
          syncSeconds: (last - peer.started) / 1000,
          writes,
        };
      });
    });
    const overGo = (figure: string) => ratio(measured[ourPeer]?.[figure], measured[goPeer]?.[figure]);
    return {
      measured,
      figures: {
        rss: { value: overGo("rssMB"), atMost: 0.5 },
        sync: { value: overGo("syncSeconds"), atMost: 1 },
        writes: { value: measured[ourPeer]?.writes?.max, atMost: 0 },
      },
    };
  },
} satisfies Workload;
