import { limitFunction } from "p-limit";
import { contextWith, digest, done, messageOf, resultOf, Superseded, TerminalError, wait } from "../../core.ts";
import type { Context, Handler, Json, KubeObject, Part, Result, Step, StepOptions } from "../../core.ts";
import { isWitnessUse, withWitness } from "../cascade.ts";
import type { DeletionStep } from "./deletion-step.ts";

type Member<T extends KubeObject> = Part<T> & Partial<Step<T>>;
type Ending = { name: string } & (Result | { outcome: "error"; error: unknown });

/**
 * One step made of several that run at the same time. A member that waits or fails does not hold the others up, and
 * all must finish. Its output has each member's under that member's name.
 *
 * @example together("backups", [step("database", dumpDatabase), step("files", copyFiles)], { deadline: "1h" })
 */
export function together<T extends KubeObject>(name: string, steps: Step<T>[], options?: StepOptions): DeletionStep<T>;
export function together<T extends KubeObject>(name: string, parts: Member<T>[], options?: StepOptions): Part<T>;
export function together<T extends KubeObject>(
  name: string,
  members: Member<T>[],
  options: StepOptions = {},
): Member<T> {
  for (const member of members) {
    const refuse = (why: string): never => {
      throw new Error(`member "${member.name}" of "${name}" ${why}`);
    };
    if (member.deadline !== undefined) refuse("has a deadline; give it to the group");
    if (!member.run && !member.reconcile && !member.cleanup) refuse("has nothing to run");
  }
  const half = (pick: (member: Member<T>) => Handler<T> | undefined, durable: boolean): Handler<T> | undefined => {
    const steps = members.flatMap((member) => [pick(member) ?? []].flat().map((run) => ({ name: member.name, run })));
    return steps.length > 0 ? (object, ctx) => runAll(steps, durable, object, ctx) : undefined;
  };
  const group: Member<T> = {
    ...options,
    name,
    members: members.flatMap((member) => [member.name, ...(member.members ?? [])]),
    uses: [...members, options].flatMap(({ uses = [] }) => uses),
    needs: members.flatMap(({ needs = [] }) => needs),
    heirs: members.flatMap(({ heirs = [] }) => heirs),
    reconcile: half(({ reconcile }) => reconcile, false),
    release: half(({ release }) => release, false),
    cleanup: half(({ cleanup, run }) => cleanup ?? run, true),
    // A group with a part in it is no hook: it would be taken down before the gate.
    run: members.every(({ run }) => run) ? half(({ run }) => run, true) : undefined,
  };
  // Members that each set about making the one witness would collide.
  return group.uses?.some(isWitnessUse) ? withWitness(group) : group;
}

async function runAll<T extends KubeObject>(
  members: Step<T>[],
  durable: boolean,
  object: T,
  ctx: Context<T>,
): Promise<Result> {
  // Saves that overlapped would conflict with each other.
  const save = limitFunction(ctx.save, { concurrency: 1 });
  const runOne = async ({ name, run }: Step<T>): Promise<Ending> => {
    const step = `${ctx.step}.${name}`;
    const slot = `together/${step}`;
    const stored = durable ? (ctx.load(slot) as { output?: Json } | undefined) : undefined;
    if (stored) return { name, ...done(stored.output) };
    try {
      const own = contextWith(ctx, { step, key: digest(ctx.key, name), save });
      const result = await resultOf(run, structuredClone(object), own);
      if (!durable || result.outcome !== "done") return { name, ...result };
      const output = ctx.storable(result.output);
      await save({ [slot]: { output } });
      return { name, ...done(output) };
    } catch (error) {
      return { name, outcome: "error", error };
    }
  };
  return combine(await Promise.all(members.map(runOne)));
}

function combine(endings: Ending[]): Result {
  const failed = endings.filter((ending) => ending.outcome === "error");
  const waiting = endings.filter((ending) => ending.outcome === "wait");
  const errors = failed.map(({ error }) => error);
  const superseded = errors.find((error) => error instanceof Superseded);
  if (superseded) throw superseded;
  const reason = [
    ...failed.map(({ name, error }) => `${name}: ${messageOf(error)}`),
    ...waiting.map(({ name, reason }) => `${name}: ${reason}`),
  ].join("; ");
  if (failed.length > 0) {
    // A terminal error ends all retries, so it counts only once no other member can get further.
    const final = waiting.length === 0 && errors.every((error) => error instanceof TerminalError);
    throw new (final ? TerminalError : Error)(reason, { cause: errors[0] });
  }
  if (waiting.length > 0) {
    const delays = waiting.map(({ after }) => after);
    const soonest = Math.min(...delays.map((after) => after ?? Infinity));
    // The default delay is 30 s at most, and a member that takes it must not be kept to another's ten minutes.
    const after = delays.includes(undefined) && soonest >= 30_000 ? undefined : soonest;
    return wait(reason, { after, approvable: waiting.some(({ approvable }) => approvable) });
  }
  const outputs = endings.flatMap((one) =>
    "output" in one && one.output !== undefined ? [[one.name, one.output]] : [],
  );
  return done(outputs.length > 0 ? (Object.fromEntries(outputs) as Json) : undefined);
}
