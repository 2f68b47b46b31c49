import { existsSync } from "node:fs";
import { readFile, writeFile } from "node:fs/promises";
import { availableParallelism, cpus, totalmem } from "node:os";
import { controlPlanePackages } from "../src/testing/control-plane.ts";
import type { Result } from "./workload.ts";

interface Entry extends Partial<Result> {
  title: string;
  runs: number;
  /** The machine's load average over the minute before. */
  loadBefore: number;
  /** With its preparation. */
  tookSeconds?: number;
  error?: string;
}

/** What `--json` writes. A figure that has no value is written as null. */
export interface Results {
  headline: Record<string, number | undefined>;
  scale: number;
  machine: { cpu?: string; cores: number; memoryGB: number };
  controlPlane: string[];
  versions: Record<string, string>;
  skipped: Record<string, string>;
  workloads: Record<string, Entry>;
}

export function noResults(scale: number): Results {
  const machine = { cpu: cpus()[0]?.model, cores: availableParallelism(), memoryGB: totalmem() / 1e9 };
  return { headline: {}, scale, machine, controlPlane: controlPlanePackages, versions: {}, skipped: {}, workloads: {} };
}

/** Nothing if there is no such file. Figures of another scale are refused, since they would pass for this one's. */
export async function readResults(file: string, scale: number): Promise<Results | undefined> {
  if (!existsSync(file)) return undefined;
  const results = JSON.parse(await readFile(file, "utf8")) as Results;
  if (!results.workloads) throw new Error("it holds no results of the benchmark");
  if (results.scale !== scale) throw new Error(`its figures are at scale ${results.scale}, not ${scale}`);
  return results;
}

export const writeResults = (file: string, results: Results): Promise<void> =>
  writeFile(file, `${JSON.stringify(results, (_, value: unknown) => value ?? null, 2)}\n`);
