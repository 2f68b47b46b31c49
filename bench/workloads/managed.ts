import assert from "node:assert/strict";
import { adoptThenDelete } from "../life.ts";
import { node, ourPeer } from "../peers.ts";
import type { Workload } from "../workload.ts";

export default {
  title: "1,000 objects with a managed resource each, created and then deleted",
  async run(bench) {
    const peers = await bench.peers(ourPeer);
    const stage = await bench.stage();
    const measured = await bench.alternate(peers, () =>
      adoptThenDelete(stage, node("lastrites/managed.js"), bench.scaled(1000), {
        beforeDeleting({ peer, seen }) {
          for (const name of seen.ready.keys())
            assert.equal(peer.heard(`create ${name}`).length, 1, `${name}'s resource was not created exactly once`);
        },
      }),
    );
    return { measured, figures: { failedWrites: { value: measured[ourPeer]?.failedWrites?.max, atMost: 0 } } };
  },
} satisfies Workload;
