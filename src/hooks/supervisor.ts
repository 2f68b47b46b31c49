import { isDeepStrictEqual } from "node:util";
import pLimit from "p-limit";
import { digest, done, groupOf, isTerminating, messageOf, wait } from "../core.ts";
import type { Context, KubeObject, Operator, Result } from "../core.ts";
import { holding, obstacles } from "./access.ts";
import { compile, type Compiled } from "./compile.ts";
import { Guard } from "./guard.ts";
import { AppliedHook, PreDeleteHook, type Applied, type Hook, type HookSpec } from "./kinds.ts";
import { finalizers, releaseAnnotation } from "./names.ts";

/** A mistake is in the steps or needs. An obstacle keeps us from holding the targets at all. */
interface Verdict {
  id: string;
  until: number;
  mistake?: string;
  obstacle?: string;
}

/** How often a hook's counts are taken from the cache. */
const refresh = "1s";
const releaseAdvice = (name: string): string =>
  `kubectl annotate predeletehook ${name} ${releaseAnnotation}=true lets live objects go and destroys nothing`;

export const isReleasing = ({ metadata }: KubeObject): boolean =>
  metadata.annotations?.[releaseAnnotation]?.trim().toLowerCase() === "true";

/**
 * Keeps one hook's guard running, on the last spec that worked.
 *
 * Guarantee: the hook's AppliedHook is stored before any finalizer is placed, and deleted only after a live list has
 * shown none left. So whatever becomes of the hook, a later process knows what to serve.
 */
export class Supervisor {
  #guard?: { id: string; guard: Guard };
  #verdict?: Verdict;
  readonly #inTurn = pLimit(1);

  constructor(
    private readonly operator: Operator,
    private readonly name: string,
  ) {}

  /** Whether it runs no guard and nobody has called on it. */
  get idle(): boolean {
    return !this.#guard && this.#inTurn.activeCount + this.#inTurn.pendingCount === 0;
  }

  /** For a live hook. */
  protect(hook: Hook, ctx: Context<Hook>): Promise<Result> {
    return this.#inTurn(async () => {
      const { problems } = await this.#serve(hook, ctx);
      if (isReleasing(hook))
        problems.unshift(`it protects no live object while it has the annotation ${releaseAnnotation}`);
      ctx.requeueAfter(refresh);
      return problems.length > 0 ? wait(problems.join("; "), { after: refresh }) : done();
    });
  }

  /** For a deleted hook, which goes on protecting until nothing is left. */
  outlast(hook: Hook, ctx: Context<Hook>): Promise<Result> {
    return this.#inTurn(async () => {
      const { guard, applied, problems } = await this.#serve(hook, ctx);
      if (!guard) return done();
      const { held } = guard;
      const left = held ?? (await this.#retire(guard, applied, ctx));
      if (!left) return done();
      const advice = isReleasing(hook) ? [] : [releaseAdvice(this.name)];
      const reason = [`the hook is deleted, but still protects ${left}`, ...advice, ...problems].join("; ");
      return wait(reason, { after: held ? refresh : "3s" });
    });
  }

  /** Brings back, as deleted, a hook that vanished without waiting: its finalizer was stripped, or lost a race. */
  restore(applied: Applied, { client, log }: Context<Applied>): Promise<Result> {
    return this.#inTurn(async () => {
      const { name } = this;
      if ((await client.get(PreDeleteHook, { name })) || !(await client.get(AppliedHook, applied))) return done();
      log.warn(`PreDeleteHook ${name} vanished while in force, and is put back until it protects nothing`);
      const metadata = { name, finalizers: [finalizers.hook] };
      await client.delete(PreDeleteHook, await client.create(PreDeleteHook, { metadata, spec: applied.spec }));
      return done();
    });
  }

  async #serve(
    hook: Hook,
    ctx: Context<Hook>,
  ): Promise<{ problems: string[] } & ({ guard: Guard; applied: Applied } | { guard?: never; applied?: never })> {
    const { name } = this;
    const cached = ctx.cached(AppliedHook).get({ name });
    // The cache is trusted only while nothing is to be stored or ended.
    let applied = cached && isDeepStrictEqual(cached.spec, hook.spec) ? cached : undefined;
    const problems: string[] = [];
    if (!applied) {
      const { mistake, obstacle } = await this.#judge(hook.spec, ctx);
      const settled = !isTerminating(hook) && (obstacle ?? (cached && mistake));
      applied = settled ? cached : await ctx.client.get(AppliedHook, { name });
      const refusal = obstacle ?? (applied && this.#objection(applied.spec, hook.spec, mistake));
      if (refusal) problems.push(applied ? `${refusal}; the hook's last working version stays in force` : refusal);
      else applied = await this.#store(hook.spec, applied, ctx);
    }
    if (!applied) {
      ctx.setStatus({ protected: 0, running: 0, overdue: 0 });
      return { problems };
    }
    const guard = await this.#guardFor(applied.spec, isReleasing(hook));
    const { mistake } = guard.compiled;
    if (mistake) problems.push(`${mistake}; deletions are held until this is mended`);
    problems.push(...(await guard.problems(ctx.client, applied)));
    ctx.setStatus(guard.counts);
    return { guard, applied, problems };
  }

  async #judge(spec: HookSpec, { client }: Context<Hook>): Promise<Verdict> {
    const id = digest(spec);
    if (this.#verdict?.id === id && Date.now() < this.#verdict.until) return this.#verdict;
    let compiled: Compiled;
    try {
      compiled = compile(this.name, spec);
    } catch (error) {
      return (this.#verdict = { id, obstacle: messageOf(error), until: Infinity });
    }
    const [obstacle] = await obstacles(client, compiled.kind, [holding(compiled.kind)]);
    const until = obstacle ? Date.now() + 3000 : Infinity;
    return (this.#verdict = { id, mistake: compiled.mistake, obstacle, until });
  }

  #objection(old: HookSpec, { target }: HookSpec, mistake: string | undefined): string | undefined {
    if (old.target.kind !== target.kind || groupOf(old.target) !== groupOf(target))
      return `an earlier hook of this name protects ${old.target.kind}; delete this one and let that finish`;
    return (this.#guard?.guard.compiled ?? compile(this.name, old)).mistake ? undefined : mistake;
  }

  async #store(spec: HookSpec, old: Applied | undefined, { client }: Context<Hook>): Promise<Applied> {
    if (!old) return client.create(AppliedHook, { metadata: { name: this.name }, spec });
    if (isDeepStrictEqual(old.spec, spec)) return old;
    return client.patch(AppliedHook, old, [{ op: "replace", path: "/spec", value: spec }]);
  }

  async #guardFor(spec: HookSpec, releasing: boolean): Promise<Guard> {
    const id = digest(spec, releasing);
    if (this.#guard?.id !== id) {
      const compiled = compile(this.name, spec);
      await this.#stop();
      this.#guard = { id, guard: new Guard(this.operator, this.name, compiled, releasing) };
    }
    return this.#guard.guard;
  }

  /** Ends the guard if nothing is left to it, and otherwise says what is. */
  async #retire(guard: Guard, applied: Applied, { client }: Context<Hook>): Promise<string | undefined> {
    const before = await guard.remaining(client, applied);
    if (before) return before;
    await this.#stop();
    // The guard may have taken on a new object between that list and its end.
    const after = await guard.remaining(client, applied);
    if (!after) await client.delete(AppliedHook, applied);
    return after;
  }

  async #stop(): Promise<void> {
    await this.#guard?.guard.stop();
    this.#guard = undefined;
  }
}
