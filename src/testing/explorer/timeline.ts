import type { LogLine } from "../log.ts";

const mostShown = 30;

/** What happened in one case. */
export class Timeline {
  /** The label of each effect. */
  readonly effects: string[] = [];
  readonly log: LogLine[] = [];
  readonly #lines: string[] = [];
  #fault?: number;

  constructor(private readonly order: string[] = []) {}

  note(who: "user" | "operator" | "explorer", what: string): void {
    if (who === "explorer") this.#fault ??= this.#lines.length;
    this.#lines.push(`${who.padEnd(8)}  ${what}`);
  }

  /** Gives the name of the point after this effect, such as `patch-buckets-2`. */
  add(label: string, target = ""): string {
    this.effects.push(label);
    this.note("operator", `${label} ${target}`.trim());
    const slug = slugOf(label);
    return `${slug}-${this.effects.filter((one) => slugOf(one) === slug).length}`;
  }

  checkOrder(): void {
    let latest = 0;
    for (const label of this.effects) {
      const rank = this.order.indexOf(label);
      if (rank >= 0 && rank < latest) throw new Error(`out of order: "${label}" came after "${this.order[latest]}"`);
      latest = Math.max(latest, rank);
    }
  }

  checkComplete(): void {
    const missing = this.order.find((label) => !this.effects.includes(label));
    if (missing)
      throw new Error(
        `"${missing}" is in order, but never happened; these did: ${[...new Set(this.effects)].join(", ")}`,
      );
  }

  /** The lines from shortly before the fault, and the operator's last complaints. */
  toString(): string {
    const from = Math.max(0, Math.min((this.#fault ?? Infinity) - 6, this.#lines.length - mostShown));
    const lines = this.#lines.slice(from);
    if (lines.length > mostShown)
      lines.splice(mostShown / 2, lines.length - mostShown, `… ${lines.length - mostShown} more`);
    const complaints = this.log.filter(({ level }) => level === "warn" || level === "error");
    const logged = [...new Set(complaints.map(({ msg }) => `logged    ${msg}`))].slice(-3);
    return [...(from > 0 ? [`… ${from} earlier`] : []), ...lines, ...logged].join("\n");
  }
}

const slugOf = (label: string): string => label.toLowerCase().replace(/[^a-z0-9]+/g, "-");
