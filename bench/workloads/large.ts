import { randomBytes } from "node:crypto";
import { adoptThenDelete } from "../life.ts";
import { goPeer, ourPeer } from "../peers.ts";
import { compare } from "../statistics.ts";
import { manifest, namesOf, type Shape } from "../widgets.ts";
import type { Workload } from "../workload.ts";

const settings = Object.fromEntries(namesOf(100, "setting").map((key) => [key, randomBytes(500).toString("hex")]));
const shape: Shape = (name) => ({ ...manifest(name), spec: { region: "north", settings } });

export default {
  title: "200 objects of 100 kB adopted, then deleted",
  async run(bench) {
    const peers = await bench.peers(ourPeer, goPeer);
    const stage = await bench.stage();
    const count = bench.scaled(200);
    const measured = await bench.alternate(peers, ({ command }) => adoptThenDelete(stage, command, count, { shape }));
    return { measured, figures: compare(measured[ourPeer], measured[goPeer]) };
  },
} satisfies Workload;
