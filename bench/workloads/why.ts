import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import type { Overview } from "../../src/oncall/why.ts";
import { copyOf, readStored, seed, type Stored } from "../etcd.ts";
import { cli, node, ourPeer } from "../peers.ts";
import { settleOne } from "../settled.ts";
import { finishDeletion, type Stage } from "../stage.ts";
import { namesOf, Widget } from "../widgets.ts";
import type { Workload } from "../workload.ts";

/** A widget whose deletion waits for a backup. It is gone again when this resolves. */
async function stallOne(stage: Stage): Promise<Stored> {
  const name = "stalled-model";
  await stage.create([name]);
  return stage.run(node("lastrites/slow-backup.js"), async (run) => {
    const { peer, seen } = run;
    await peer.until("widgets ready", () => seen.ready.size, 1);
    const sent = await stage.delete([name]);
    const waiting = async () => Number((await readStored(stage.cluster, name)).text.includes("the backup is running"));
    await peer.until("backups waiting", waiting, 1);
    const model = await readStored(stage.cluster, name);
    peer.signal("SIGUSR2");
    await finishDeletion(run, sent);
    return model;
  });
}

async function whyAll({ cluster }: Stage, ...flags: string[]): Promise<string> {
  const [file, ...args] = cli("why", "-A", ...flags);
  const options = { env: { KUBECONFIG: cluster.kubeconfig }, maxBuffer: Infinity };
  return (await promisify(execFile)(file, args, options)).stdout;
}

export default {
  title: "lastrites why -A with 10,000 objects in 100 CRDs, 500 of them terminating",
  async run(bench) {
    const peers = await bench.peers(ourPeer);
    const stage = await bench.stage();
    const [settled, stalled] = [await settleOne(stage), await stallOne(stage)];
    const groups = namesOf(bench.scaled(100), "group").map((name) => `${name}.lastrites.dev`);
    const spread = (model: Stored, names: string[]) =>
      names.map((name, index) => copyOf(model, name, groups[index % groups.length]));
    const stuck = namesOf(bench.scaled(500), "stuck");
    const { crd } = Widget;
    await stage.install(
      groups.map((group) => ({ ...crd, metadata: { name: `widgets.${group}` }, spec: { ...crd.spec, group } })),
    );
    await seed(stage.cluster, [...spread(settled, namesOf(bench.scaled(9500))), ...spread(stalled, stuck)]);
    // The server sets up a kind's storage at its first request, which on a cluster in use is long past.
    await whyAll(stage);

    const measured = await bench.alternate(peers, async () => {
      const { groups, unread } = JSON.parse(await whyAll(stage, "-o", "json")) as Overview;
      assert.deepEqual(unread, []);
      assert.deepEqual(groups.flatMap(({ objects }) => objects.map(({ name }) => name)).sort(), stuck.toSorted());
      const started = performance.now();
      const text = await whyAll(stage);
      const wallSeconds = (performance.now() - started) / 1000;
      assert.match(text, /stuck-\d/);
      return { wallSeconds };
    });
    return { measured, figures: { seconds: { value: measured[ourPeer]?.wallSeconds?.median, atMost: 5 } } };
  },
} satisfies Workload;
