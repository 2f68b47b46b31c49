import assert from "node:assert/strict";
import { ConfigMap } from "../../src/kube/builtin.ts";
import { adoptThenDelete } from "../life.ts";
import { node, ourPeer } from "../peers.ts";
import { compare } from "../statistics.ts";
import { namespace } from "../widgets.ts";
import type { Workload } from "../workload.ts";

export default {
  title: "one owner with 300 and with 3,000 children, built and then deleted",
  async run(bench) {
    const [few, many] = [bench.scaled(300), 10 * bench.scaled(300)];
    const sizes = (await bench.peers(ourPeer)).flatMap(() => [few, many].map((count) => ({ name: `${count}`, count })));
    const stage = await bench.stage();
    const shards = async () =>
      (await stage.client.list(ConfigMap, { namespace, metadataOnly: true })).filter(({ metadata }) =>
        metadata.name.includes("-shard-"),
      ).length;
    const measured = await bench.alternate(sizes, async ({ count }) => {
      const sample = await adoptThenDelete(stage, [...node("lastrites/children.js"), `${count}`], 1, {
        beforeDeleting: async () => assert.equal(await shards(), count, "the owner was Ready without its children"),
      });
      assert.equal(await shards(), 0, "children are left");
      // The counters do not see writes to children.
      delete sample.writesPerObject;
      delete sample.failedWrites;
      return sample;
    });
    // Ten times the children may cost ten times as much.
    return { measured, figures: compare(measured[many], measured[few], 10) };
  },
} satisfies Workload;
