import { createInterface } from "node:readline/promises";
import { createLogUpdate } from "log-update";
import type { Finding } from "../../oncall/finding.ts";
import { abridged, unreadLines, lineOf, paragraphs, treeLines } from "../../oncall/render.ts";
import { jsonText, printable, wrapped, type Look } from "../../oncall/text.ts";
import type { Proposal } from "../../oncall/ways/proposal.ts";
import type { Flags } from "./flags.ts";

/** Progress is shown only for work that takes longer than this, and redrawn no more often. */
const blink = 150;

/** All that the on-call commands print and ask. Results go to stdout; progress and questions, to stderr. */
export class Terminal {
  readonly look: Look;
  readonly #progress = createLogUpdate(process.stderr, { showCursor: true });
  readonly #live = createLogUpdate(process.stdout, { showCursor: true });
  #drawn = performance.now();
  #shown?: Set<string>;

  constructor(private readonly flags: Flags) {
    const { stdout } = process;
    const { kubeconfig, context } = flags;
    this.look = {
      columns: (stdout.isTTY && stdout.columns) || Infinity,
      colour: stdout.isTTY && stdout.hasColors(),
      flags: [...(kubeconfig ? ["--kubeconfig", kubeconfig] : []), ...(context ? ["--context", context] : [])],
    };
  }

  readonly progress = (done: number, asked: number): void => {
    if (!process.stderr.isTTY || this.#shown || performance.now() - this.#drawn < blink) return;
    this.#drawn = performance.now();
    this.#progress(`Reading the cluster: ${done}/${asked}`);
  };

  /** Clears the progress, and leaves a live view standing. */
  settle(): void {
    if (process.stderr.isTTY) this.#progress.clear();
    this.#live.done();
  }

  /** Prints a result, as data with `-o json`. */
  print(data: unknown, text: () => string): void {
    this.settle();
    console.log(this.flags.output ? jsonText(data) : text());
  }

  say(text: string): void {
    this.print({ text }, () => wrapped(this.look, text).join("\n"));
  }

  /** Shows a proposal, and says whether to carry it out. Throws if the person declines. */
  async agree({ items, effects, unread }: Proposal<unknown>): Promise<boolean> {
    const trees = effects.map((effect) => treeLines(effect, Date.now(), this.look));
    this.print({ effects, unread }, () => paragraphs(...trees, unreadLines(unread, this.look)));
    if (this.flags.dryRun || items.length === 0) return false;
    if (!(await this.ask("Go ahead?"))) throw new Error("declined; nothing was changed");
    return true;
  }

  async ask(question: string): Promise<boolean> {
    if (this.flags.yes) return true;
    if (!process.stdin.isTTY) throw new Error("there is no terminal to ask on, so nothing was changed; pass --yes");
    const lines = createInterface({ input: process.stdin, output: process.stderr });
    // Ctrl-C and Ctrl-D close the interface, and mean no.
    const closed = new Promise<string>((resolve) => lines.once("close", () => resolve("")));
    const answer = await Promise.race([lines.question(`\n${question} [y/N] `).catch(() => ""), closed]);
    lines.close();
    return /^y(es)?$/i.test(answer.trim());
  }

  /** Redraws the tree in place on a terminal. Elsewhere, it prints each line that is new. */
  readonly follow = (state: Finding): void => {
    if (!this.#shown) this.settle();
    const before = this.#shown;
    const flat = (finding: Finding, within = ""): string[] => [
      printable(
        (finding.object || !within ? "" : `${within}: `) + lineOf({ ...finding, since: undefined, step: undefined }, 0),
      ),
      ...abridged(finding.because ?? []).flatMap((below) => flat(below, finding.object?.name ?? within)),
    ];
    this.#shown = new Set(flat(state));
    const news = [...this.#shown].filter((text) => !before?.has(text));
    if (this.flags.output) return void (news.length > 0 && console.log(jsonText(state)));
    if (!process.stdout.isTTY) return news.forEach((text) => console.log(text));
    // What has scrolled off the screen cannot be redrawn.
    const lines = treeLines(state, Date.now(), { ...this.look, columns: process.stdout.columns || Infinity });
    this.#live(lines.slice(0, Math.max((process.stdout.rows || Infinity) - 2, 1)).join("\n"));
  };
}
