import assert from "node:assert/strict";
import { Lease } from "../../src/kube/builtin.ts";
import { node, ourPeer } from "../peers.ts";
import { finishDeletion } from "../stage.ts";
import { namesOf, namespace } from "../widgets.ts";
import type { Workload } from "../workload.ts";

const replica = node("lastrites/replica.js");
const signals = [{ name: "SIGTERM" }, { name: "SIGKILL" }] as const;

export default {
  title: "failover between two replicas with 100 objects, from the signal to the standby's first reconcile",
  async run(bench) {
    const entrants = (await bench.peers(ourPeer)).flatMap(() => signals);
    const stage = await bench.stage();
    const names = namesOf(bench.scaled(100));
    const measured = await bench.alternate(entrants, async ({ name: signal }) => {
      await stage.create(names);
      const failoverSeconds = await stage.run(replica, async ({ peer: leader, seen }) => {
        await leader.until("widgets ready", () => seen.ready.size, names.length);
        return stage.run(replica, async (standby) => {
          await standby.peer.logs("standing by");
          const signalled = performance.now();
          leader.signal(signal);
          const working = await standby.peer.hears("reconciled 1");
          assert(working > signalled, "both replicas worked at once");
          await finishDeletion(standby, await stage.delete(names));
          return (working - signalled) / 1000;
        });
      });
      // The next leader would wait for it to lapse.
      assert(await stage.client.delete(Lease, { namespace, name: "bench.lastrites.dev" }), "there was no Lease");
      return { failoverSeconds };
    });
    const after = (signal: string) => ({ value: measured[signal]?.failoverSeconds?.median });
    return { measured, figures: { sigtermSeconds: after("SIGTERM"), sigkillSeconds: after("SIGKILL") } };
  },
} satisfies Workload;
