import type { KubeObject, Operator } from "../core.ts";
import { Supervisor } from "./supervisor.ts";

/** One supervisor for each name, which a hook and its AppliedHook share. */
export class Supervisors {
  readonly #byName = new Map<string, Supervisor>();

  constructor(
    private readonly operator: Operator,
    private readonly hooks: () => KubeObject[],
  ) {}

  of({ metadata: { name } }: KubeObject): Supervisor {
    const known = this.#byName.get(name);
    if (known) return known;
    this.#prune();
    const supervisor = new Supervisor(this.operator, name);
    this.#byName.set(name, supervisor);
    return supervisor;
  }

  /** Drops those whose hook has gone and left them nothing to do. */
  #prune(): void {
    const unused = new Set([...this.#byName].flatMap(([name, { idle }]) => (idle ? [name] : [])));
    if (unused.size > 0) for (const { metadata } of this.hooks()) unused.delete(metadata.name);
    for (const name of unused) this.#byName.delete(name);
  }
}
