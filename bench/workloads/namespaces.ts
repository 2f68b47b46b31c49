import { Namespace } from "../../src/kube/builtin.ts";
import { adoptThenDelete } from "../life.ts";
import { node, ourPeer } from "../peers.ts";
import { compare } from "../statistics.ts";
import { inParallel, manifest, namesOf, type Shape } from "../widgets.ts";
import type { Workload } from "../workload.ts";

const apart: Shape = (name) => ({ ...manifest(name), metadata: { namespace: name, name } });
const layouts = [
  { name: "one namespace", shape: manifest },
  { name: "a namespace each", shape: apart },
];

export default {
  title: "1,000 objects adopted, then deleted, in one namespace and in 1,000",
  async run(bench) {
    const entrants = (await bench.peers(ourPeer)).flatMap(() => layouts);
    const stage = await bench.stage();
    const count = bench.scaled(1000);
    await inParallel(namesOf(count), (name) => stage.client.create(Namespace, { metadata: { name } }));
    const measured = await bench.alternate(entrants, ({ shape }) =>
      adoptThenDelete(stage, node("lastrites/plain.js"), count, { shape }),
    );
    return { measured, figures: compare(measured["a namespace each"], measured["one namespace"]) };
  },
} satisfies Workload;
