import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { countWrites } from "../counters.ts";
import { node, ourPeer } from "../peers.ts";
import { finishDeletion, type Run, type Stage } from "../stage.ts";
import { quantile, ratio } from "../statistics.ts";
import { namesOf } from "../widgets.ts";
import type { Workload } from "../workload.ts";

/** From creation to Ready, one widget at a time. The pauses spread them over a whole round of the backup's polls. */
async function freshLatencies(stage: Stage, { peer, seen }: Run, names: string[]): Promise<number[]> {
  const latencies: number[] = [];
  for (const name of names) {
    const [sent, before] = [performance.now(), seen.ready.size];
    await stage.create([name]);
    await peer.until("widgets ready", () => seen.ready.size, before + 1);
    latencies.push(seen.ready.get(name)! - sent);
    await sleep(10_000 / names.length);
  }
  return latencies;
}

export default {
  title: "10,000 deletions all waiting on a slow backup",
  async run(bench) {
    const peers = await bench.peers(ourPeer);
    const stage = await bench.stage();
    const [slow, early, late] = [namesOf(bench.scaled(10_000)), namesOf(100, "early"), namesOf(100, "late")];
    const measured = await bench.alternate(peers, async () => {
      await stage.create(slow);
      return stage.run(node("lastrites/slow-backup.js"), async (run) => {
        const { peer, seen } = run;
        const polls = (name: string) => peer.heard(`backup ${name}`).length;
        const polledAgain = () => {
          const before = slow.map(polls);
          const count = () => slow.filter((name, index) => polls(name) > before[index]!).length;
          return peer.until("backups polled", count, slow.length, 500);
        };
        await peer.until("widgets ready", () => seen.ready.size, slow.length);
        const idle = await freshLatencies(stage, run, early);

        const sent = await stage.delete(slow);
        // A second poll shows that the first one's wait is stored.
        await peer.until("backups waiting", () => slow.filter((name) => polls(name) > 1).length, slow.length, 500);
        const written = await countWrites(stage.cluster);
        await polledAgain();
        const { writes } = await written();
        const busy = await freshLatencies(stage, run, late);
        const { rssMB } = peer.usage();
        assert(
          !slow.some((name) => seen.gone.has(name) || peer.heard(`cleanup ${name}`)[0]),
          "a backup was passed over",
        );

        peer.signal("SIGUSR2");
        await finishDeletion(run, new Map([...sent, ...(await stage.delete([...early, ...late]))]));
        return {
          idleP50Ms: quantile(idle, 0.5),
          waitingP50Ms: quantile(busy, 0.5),
          idleP99Ms: quantile(idle, 0.99),
          waitingP99Ms: quantile(busy, 0.99),
          writesWhileWaiting: writes,
          rssMB,
        };
      });
    });
    const ours = measured[ourPeer];
    return {
      measured,
      figures: {
        p50OverIdle: { value: ratio(ours?.waitingP50Ms, ours?.idleP50Ms), atMost: 2 },
        p99OverIdle: { value: ratio(ours?.waitingP99Ms, ours?.idleP99Ms), atMost: 2 },
        writesWhileWaiting: { value: ours?.writesWhileWaiting?.max, atMost: 0 },
      },
    };
  },
} satisfies Workload;
