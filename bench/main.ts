import { readdir } from "node:fs/promises";
import { loadavg } from "node:os";
import { basename } from "node:path";
import { Command, InvalidArgumentError } from "commander";
import { messageOf } from "../src/kube/errors.ts";
import { builders, goPeer, ourPeer } from "./peers.ts";
import { report } from "./report.ts";
import { noResults, readResults, writeResults } from "./results.ts";
import { Bench, type Workload } from "./workload.ts";

const workloads = new Map<string, Workload>();
const files = await readdir(new URL("workloads", import.meta.url));
for (const name of files.map((file) => basename(file, ".ts")).sort())
  workloads.set(name, ((await import(`./workloads/${name}.ts`)) as { default: Workload }).default);

const someOf = (known: string[]) => (text: string) => {
  const names = text.split(",").map((name) => name.trim());
  if (!names.every((name) => known.includes(name))) throw new InvalidArgumentError(`Choose from ${known.join(", ")}.`);
  return names;
};
const positive = (what: string, valid: (value: number) => boolean) => (text: string) => {
  if (!(Number(text) > 0 && valid(Number(text)))) throw new InvalidArgumentError(`Give a positive ${what}.`);
  return Number(text);
};

const [workloadNames, peerNames] = [[...workloads.keys()], Object.keys(builders)];
const program = new Command("npm run bench --")
  .description("Measures the same operator on lastrites and its peers, against a real API server.")
  .option("--json <file>", "write every figure to this file, after each workload")
  .option("--merge", "keep what that file has of the workloads that do not run now")
  .option("--quick", "run only what the headline needs")
  .option("--only <names>", `some of ${workloadNames.join(", ")}`, someOf(workloadNames))
  .option("--peers <names>", `some of ${peerNames.join(", ")}`, someOf(peerNames))
  .option("--runs <n>", "runs of each peer (default: 5, or 3 with --quick)", positive("integer", Number.isInteger))
  .option("--scale <factor>", "multiply the numbers of objects", positive("number", Number.isFinite), 1)
  .parse();
if (process.platform !== "linux") program.error("The benchmark reads /proc, so it needs Linux.");
const options = program.opts<{
  json?: string;
  merge?: boolean;
  quick?: boolean;
  only?: string[];
  peers?: string[];
  runs?: number;
  scale: number;
}>();
const {
  json,
  merge,
  quick,
  only,
  peers = quick ? [ourPeer, goPeer] : peerNames,
  runs = quick ? 3 : 5,
  scale,
} = options;

const bench = new Bench({ peers, runs, scale });
const quit = (error: unknown) => program.error(`Cannot use ${json}: ${messageOf(error)}`);
if (merge && !json) program.error("--merge needs --json.");
const results = (merge ? await readResults(json!, scale).catch(quit) : undefined) ?? noResults(scale);

/** Called before any work and after each workload, so a bad path shows at once and a stopped run keeps its figures. */
async function save(): Promise<void> {
  for (const [name, { headline = [] }] of workloads)
    for (const figure of headline) results.headline[figure] = results.workloads[name]?.figures?.[figure]?.value;
  for (const [name, why] of bench.skipped) results.skipped[name] = why;
  for (const [name, { version }] of bench.built) {
    results.versions[name] = version;
    delete results.skipped[name];
  }
  if (json) await writeResults(json, results);
}

await save().catch(quit);
for (const [name, workload] of workloads) {
  if (only ? !only.includes(name) : quick && !workload.headline) continue;
  const method = { title: workload.title, runs, loadBefore: loadavg()[0]! };
  const started = performance.now();
  console.log(`${name}: ${workload.title}${scale === 1 ? "" : ` (at scale ${scale})`}`);
  try {
    const result = await workload.run(bench);
    results.workloads[name] = { ...method, tookSeconds: (performance.now() - started) / 1000, ...result };
    console.log(report(result));
  } catch (error) {
    results.workloads[name] = { ...method, error: messageOf(error) };
    console.error(`${name} failed: ${messageOf(error)}\n`);
    process.exitCode = 1;
    await bench.stop();
  }
  await save();
}
await bench.stop();
for (const [name, why] of bench.skipped) console.log(`Skipped ${name}: ${why}.`);
