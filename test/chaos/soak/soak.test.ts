// Two operator processes serve a namespace each. One is killed again and again; the other lives, to show its memory.
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { Secret } from "lastrites";
import { Sandbox, startHarness, until } from "lastrites/testing";
import { startCloud } from "./cloud.ts";
import { dice } from "./dice.ts";
import { Disk } from "./kinds.ts";
import { Ledger } from "./ledger.ts";
import { harass } from "./mischief.ts";
import { bundleInto, heapOf, launch } from "./process.ts";
import { usersOf } from "./users.ts";

const cycles = Number(process.env.LASTRITES_SOAK_CYCLES || 5000);
const seed = process.env.LASTRITES_SEED || "1";
if (!Number.isInteger(cycles) || cycles < 500) throw new Error("LASTRITES_SOAK_CYCLES must be a whole number from 500");

/** How many names are in use at once in each namespace. */
const namesInUse = 48;
/** The run has this many legs. The API server is killed in the middle of each, and the heap is measured after each. */
const legs = 4;

test(`${cycles} life cycles under fire lose nothing (seed ${seed})`, async ({ onTestFinished }) => {
  const harness = await startHarness({ kinds: [Disk], controllers: false });
  const { client, cluster } = harness;
  const [sandbox, ledger] = [new Sandbox("soak"), new Ledger()];
  const cloud = await startCloud(ledger, dice(seed, "cloud"));
  let over = false;
  onTestFinished(async () => {
    over = true;
    await sandbox.close();
    cloud.stop();
    await harness.stop();
  });
  const users = usersOf(client, ledger);
  const bundle = await bundleInto(sandbox.dir);

  async function site(name) {
    const [namespace, proxy] = [await harness.namespace(), await harness.proxy({ record: false })];
    await users.storeCredentials({ namespace, name: "shared" });
    const start = () => launch(sandbox, [bundle, cloud.url, namespace], proxy.kubeconfig);
    const program = await start();
    return { namespace, start, program, faults: harass(proxy, dice(seed, name), () => over) };
  }
  const [victim, survivor] = await Promise.all(["victim", "survivor"].map(site));

  let begun = 0;

  /** Paced by progress, so that a slow machine gets as many kills as a fast one, and time to work between them. */
  async function kill(roll) {
    for (let kills = 0; ; kills++) {
      for (const due = begun + 20 + roll() * 120; begun < due && !over;) await sleep(50);
      await sleep(roll() * 500);
      if (over) return kills;
      expect(victim.program.running, `the operator ended by itself: ${victim.program.output}`).toBe(true);
      await victim.program.stop();
      victim.program = await victim.start();
    }
  }

  async function leg(from, to) {
    const useName = async (metadata) => {
      while (begun < to && !over) await users.lifeCycle(metadata, ++begun, dice(seed, "cycle", begun));
    };
    const restart = async () => {
      while (begun < (from + to) / 2 && !over) await sleep(50);
      if (!over) await cluster.stopApiServer().then(() => cluster.startApiServer());
    };
    const names = [victim, survivor].flatMap(({ namespace }) =>
      Array.from({ length: namesInUse }, (_, index) => ({ namespace, name: `disk-${index}` })),
    );
    await Promise.all([restart(), ...names.map(useName)]);
  }

  const heaps = [];
  async function run() {
    for (let index = 1; index <= legs; index++) {
      await leg(begun, Math.round((cycles * index) / legs));
      heaps.push(await heapOf(survivor.program));
    }
    const onlyFreeSecrets = async () =>
      (await client.list(Secret)).every(({ metadata }) => metadata.name === "shared" && !metadata.finalizers);
    await until(onlyFreeSecrets, "every Secret to be let go", { timeout: "3m" });
    over = true;
  }
  const [kills] = await Promise.all([kill(dice(seed, "kills")), run()]);

  const figures = {
    ...Object.fromEntries(["gone", "created", "destroyed", "rival holds"].map((what) => [what, ledger.count(what)])),
    kills,
    proxyFaults: (await victim.faults) + (await survivor.faults),
    heapMiB: heaps.map((heap) => heap.toFixed(1)).join(", "),
  };
  console.log(JSON.stringify(figures));
  for (const [wrong, histories] of Object.entries(ledger.verdict())) expect.soft(histories, wrong).toEqual([]);
  expect(figures.gone).toBe(cycles);
  expect(figures.created).toBeGreaterThan(cycles * 0.8);
  expect(Math.min(kills, figures.proxyFaults, figures["rival holds"])).toBeGreaterThan(0);
  // One reading can be 2 MiB high, from connections and retries under way, so each half counts with its lowest.
  const [early, late] = [heaps.slice(0, legs / 2), heaps.slice(legs / 2)].map((half) => Math.min(...half));
  expect(late - early, "the heap's growth in MiB").toBeLessThan(1);
});
