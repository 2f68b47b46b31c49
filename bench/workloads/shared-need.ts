import assert from "node:assert/strict";
import { Secret } from "../../src/kube/builtin.ts";
import { adoptThenDelete } from "../life.ts";
import { node, ourPeer } from "../peers.ts";
import { compare } from "../statistics.ts";
import { namespace } from "../widgets.ts";
import type { Workload } from "../workload.ts";

const credentials = { namespace, name: "credentials" };

export default {
  title: "1,000 and 10,000 objects sharing one need",
  async run(bench) {
    const [few, many] = [bench.scaled(1000), 10 * bench.scaled(1000)];
    const sizes = (await bench.peers(ourPeer)).flatMap(() => [few, many].map((count) => ({ name: `${count}`, count })));
    const stage = await bench.stage();
    const { client } = stage;
    const measured = await bench.alternate(sizes, async ({ count }) => {
      await client.create(Secret, { metadata: credentials });
      // The Secret is deleted last. Any sooner, each widget's report of that would race with its own deletion.
      const held = async () => Boolean((await client.get(Secret, credentials))!.metadata.finalizers?.length);
      const beforeDeleting = async () => assert(await held(), "the Secret was not held");
      const sample = await adoptThenDelete(stage, node("lastrites/shared-need.js"), count, { beforeDeleting });
      assert(!(await held()), "the Secret was not let go");
      await client.delete(Secret, credentials);
      return sample;
    });
    // Ten times the objects may cost ten times as much.
    return { measured, figures: compare(measured[many], measured[few], 10) };
  },
} satisfies Workload;
