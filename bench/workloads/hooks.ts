import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { DeletionReceipt, hookCrds, PreDeleteHook } from "../../src/hooks/index.ts";
import { latest } from "../observer.ts";
import { cli, ourPeer } from "../peers.ts";
import type { Stage } from "../stage.ts";
import { compare, type Sample } from "../statistics.ts";
import { inParallel, isTrue, manifest, namesOf, Widget, type Shape } from "../widgets.ts";
import type { Workload } from "../workload.ts";

/** Each hook selects its share of the targets, and has one `http` step, which `url` answers at once. */
async function protectThenDelete(
  stage: Stage,
  hooks: string[],
  names: string[],
  url: string,
  called: Set<string>,
): Promise<Sample> {
  const hookOf = new Map(names.map((name, index) => [name, hooks[index % hooks.length]!]));
  const shape: Shape = (name) => {
    const { metadata, spec } = manifest(name);
    return { metadata: { ...metadata, labels: { hook: hookOf.get(name) } }, spec };
  };
  await stage.install(hookCrds());
  await stage.create(names, shape);
  await inParallel(hooks, (name) => {
    const target = { apiVersion: Widget.apiVersion, kind: Widget.kind, selector: { matchLabels: { hook: name } } };
    const steps = [{ name: "notify", http: { url: `${url}/${name}/\${object.metadata.name}` } }];
    return stage.client.create(PreDeleteHook, { metadata: { name }, spec: { target, steps } });
  });
  return stage.run(cli("hooks"), async ({ peer, seen, written }) => {
    const ready = async () => (await stage.client.list(PreDeleteHook)).filter((hook) => isTrue(hook, "Ready")).length;
    await peer.until("hooks ready", ready, hooks.length, 200);
    assert.equal(called.size, 0, "a step ran before its target was deleted");
    const deleting = performance.now();
    await stage.delete(names);
    await peer.until("targets gone", () => seen.gone.size, names.length);
    const usage = peer.usage();
    const { writes, failedWrites } = await written();
    assert.deepEqual(called, new Set([...hookOf].map(([name, hook]) => `/${hook}/${name}`)));
    assert.equal(await stage.count(DeletionReceipt), names.length, "not every target has one receipt");
    const [protectSeconds, deleteSeconds] = [(deleting - peer.started) / 1000, (latest(seen.gone) - deleting) / 1000];
    const wallSeconds = protectSeconds + deleteSeconds;
    return {
      ...usage,
      wallSeconds,
      protectSeconds,
      deleteSeconds,
      writesPerObject: writes / names.length,
      failedWrites,
    };
  });
}

export default {
  title: "lastrites hooks: 1,000 targets protected, then deleted, under one hook and shared among 100",
  async run(bench) {
    const counts = [1, Math.max(2, bench.scaled(100))].map((count) => ({ name: `hooks: ${count}`, count }));
    const entrants = (await bench.peers(ourPeer)).flatMap(() => counts);
    const measured = await bench.alternate(entrants, async ({ count }) => {
      const called = new Set<string>();
      const server = createServer((request, response) => {
        called.add(request.url!);
        request.resume().on("end", () => response.end());
      }).listen(0, "127.0.0.1");
      await once(server, "listening");
      try {
        const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
        return await protectThenDelete(
          await bench.stage(),
          namesOf(count, "hook"),
          namesOf(bench.scaled(1000)),
          url,
          called,
        );
      } finally {
        server.close();
      }
    });
    const [one, many] = Object.values(measured);
    return { measured, figures: compare(many, one) };
  },
} satisfies Workload;
