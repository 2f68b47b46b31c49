import pLimit from "p-limit";
import { milliseconds } from "../../kube/duration.ts";
import { messageOf } from "../../kube/errors.ts";
import { digest } from "../../lifecycle/record.ts";
import type { Harness } from "../harness.ts";
import { faultKinds, type ExploreOptions, type FaultKind, type Scenario, type Stage } from "./scenario.ts";
import { startPoint, Trial, type Case, type Setting } from "./trial.ts";

export interface Exploration {
  /** The effects of the clean run, in order. */
  effects: string[];
  /** What the clean run left. */
  endState: string[];
  /** The cases that passed with their fault. */
  passed: string[];
  /** The cases that passed without it, since their run took a way that lacks the point. */
  unreached: string[];
}

/** A case that failed. Its message has the timeline, and says how to replay it. */
export class ExplorationError extends Error {
  override readonly name = "ExplorationError";

  constructor(
    /** Such as `crash/patch-buckets-2`, or `clean`. */
    readonly id: string,
    timeline: string,
    cause: unknown,
  ) {
    const replay = `Replay it with LASTRITES_CASE=${id}`;
    super(`case ${id} failed: ${messageOf(cause)}\n\n${timeline.replace(/^/gm, "  ")}\n\n${replay}`, { cause });
  }
}

const cleanCase = "clean";
const idOf = (one?: Case): string => (one ? `${one.fault}/${one.point}` : cleanCase);

function applies(fault: FaultKind, point: string, removing: boolean): boolean {
  if (fault === "early-delete") return !removing;
  return fault !== "lost-reply" || point !== startPoint;
}

/**
 * Runs a scenario once cleanly, then once for each fault at each point between two effects. Rejects with the first case
 * that breaks an invariant, gets stuck, or ends in another state than the clean run.
 *
 * @example
 * await explore(harness, ({ client, namespace, ready, gone }) => {
 *   const metadata = { namespace, name: "a" };
 *   return {
 *     operator: () => siteOperator(),
 *     create: () => client.create(Site, { metadata, spec: {} }),
 *     live: () => ready(Site, metadata),
 *     remove: () => client.delete(Site, metadata).then(() => gone(Site, metadata)),
 *   };
 * });
 */
export async function explore(
  harness: Harness,
  scenarioOn: (stage: Stage) => Scenario,
  options: ExploreOptions = {},
): Promise<Exploration> {
  const { faults = faultKinds, sample = Infinity, concurrency = 8, timeout = "60s" } = options;
  const { only = process.env.LASTRITES_CASE, seed = process.env.LASTRITES_SEED || 1 } = options;
  if (faults.length === 0 || faults.some((fault) => !faultKinds.includes(fault)))
    throw new Error(`faults is ${JSON.stringify(faults)}; choose from ${faultKinds.join(", ")}`);
  if (!(sample >= 1)) throw new Error(`sample is ${sample}; it must be at least 1`);
  const limit = pLimit(concurrency);

  let account: Promise<string> | undefined;
  const setting: Setting = {
    harness,
    scenarioOn,
    timeout: milliseconds(timeout),
    identityOf: async (operator) =>
      options.kubeconfig ?? (account ??= harness.kubeconfigFor(operator, { namespaces: undefined })),
  };
  async function run(planned?: Case): Promise<{ trial: Trial; state: string[] }> {
    const trial = new Trial(setting, await harness.namespace(), planned);
    try {
      return { trial, state: await trial.run() };
    } catch (cause) {
      throw new ExplorationError(idOf(planned), String(trial.timeline), cause);
    }
  }

  const { trial: clean, state: expected } = await run();
  const { effects } = clean.timeline;
  if (effects.length === 0)
    throw new Error("the operator had no effect in the clean run; is it in the case's namespace?");
  const all = (only ? faultKinds : faults).flatMap((fault) =>
    [...clean.points].flatMap(([point, removing]) =>
      applies(fault, point, removing) ? { fault, point, expected } : [],
    ),
  );
  const cases = only ? all.filter((one) => idOf(one) === only) : drawn(all, sample, String(seed));
  if (cases.length === 0 && only !== cleanCase)
    throw new Error(`there is no case ${only}; the points are ${[...clean.points.keys()].join(", ")}`);

  const result: Exploration = { effects, endState: expected, passed: [], unreached: [] };
  const failures: unknown[] = [];
  await limit.map(cases, async (one) => {
    if (failures.length > 0) return;
    await run(one).then(
      ({ trial }) => result[trial.struck ? "passed" : "unreached"].push(idOf(one)),
      (error: unknown) => failures.push(error),
    );
  });
  if (failures.length > 0) throw failures[0];
  return result;
}

/** The same seed gives the same cases, and a new effect elsewhere changes few of them. */
function drawn(cases: Case[], count: number, seed: string): Case[] {
  const lot = (one: Case): string => digest(seed, idOf(one));
  const chosen = new Set(cases.toSorted((a, b) => lot(a).localeCompare(lot(b))).slice(0, count));
  return cases.filter((one) => chosen.has(one));
}
