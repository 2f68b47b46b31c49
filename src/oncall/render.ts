import { keyOf } from "../kube/object.ts";
import { someOf } from "../parts/reasons.ts";
import { groupBy, type Unread } from "./facts.ts";
import { advise, causesIn, count, type Advice, type Finding, type StepView } from "./finding.ts";
import { age, commandLines, paletteOf, plain, wrapped, type Look } from "./text.ts";
import type { Overview, Report } from "./why.ts";

/** How many objects that are stuck in the same way are drawn in a tree, and listed in an overview. */
const most = { drawn: 3, listed: 10 };

const marks: Record<StepView["state"], string> = {
  done: "✓",
  skipped: "-",
  pending: "·",
  running: "▸",
  waiting: "▸",
  failed: "✗",
  blocked: "✗",
};

export function lineOf({ text, inferred, since, step, see }: Finding, now: number): string {
  const left = step?.deadline ? Date.parse(step.deadline) - now : undefined;
  const notes = [
    since && Date.parse(since) <= now + 1000 && `for ${age(now - Date.parse(since))}`,
    left !== undefined && (left > 0 ? `deadline in ${age(left)}` : `${age(-left)} overdue`),
    see && "explained above",
  ].filter(Boolean);
  return `${step ? `${marks[step.state]} ` : ""}${inferred ? "inferred: " : ""}${text}${notes.length > 0 ? ` (${notes.join(", ")})` : ""}`;
}

/** Keeps the first few of each sort of object, and counts the rest. */
export function abridged(findings: Finding[]): Finding[] {
  const sorts = groupBy(findings.entries(), ([index, finding]) =>
    finding.object
      ? JSON.stringify([finding.object.kind, causesIn(finding).map(({ summary }) => summary)])
      : String(index),
  );
  return [...sorts.values()].flatMap((entries) => {
    const alike = entries.map(([, finding]) => finding);
    if (alike.length <= most.drawn + 1) return alike;
    return [
      ...alike.slice(0, most.drawn),
      { text: `and ${alike.length - most.drawn} more ${alike[0]!.object!.kind} objects like these` },
    ];
  });
}

export function treeLines(finding: Finding, now: number, look: Look, branch = "", trunk = ""): string[] {
  const { bold, dim, yellow } = paletteOf(look);
  const below = abridged(finding.because ?? []);
  const paint = finding.cause ? yellow : finding.object ? bold : finding.step?.state === "pending" ? dim : String;
  // A narrow terminal cannot spare three columns for each level.
  const [tee, corner, bar, blank] = look.columns < 80 ? ["├ ", "└ ", "│ ", "  "] : ["├─ ", "└─ ", "│  ", "   "];
  return [
    ...wrapped(look, lineOf(finding, now), branch, trunk, paint),
    ...below.flatMap((next, index) => {
      const last = index === below.length - 1;
      return treeLines(next, now, look, trunk + (last ? corner : tee), trunk + (last ? blank : bar));
    }),
  ];
}

export function unreadLines(unread: Unread[], look: Look): string[] {
  const denied = [...new Set(unread.filter((one) => one.denied).map(({ what }) => what))];
  const failed = unread.filter((one) => !one.denied);
  return [
    ...(denied.length > 0 ? [`Not allowed to read: ${someOf(denied, 8)}`] : []),
    ...failed.slice(0, 5).map(({ what, why }) => `Could not read ${what}: ${why}`),
    ...(failed.length > 5 ? [`Could not read ${someOf(failed.slice(5).map(({ what }) => what))}`] : []),
  ].flatMap((text) => wrapped(look, text));
}

const adviceLines = ({ purpose, command }: Advice, label: string, look: Look): string[] => [
  ...wrapped(look, `${label}: ${purpose.replace(/\.$/, "")}.`),
  ...commandLines(look, command),
];

export const paragraphs = (...blocks: string[][]): string =>
  blocks
    .filter((lines) => lines.length > 0)
    .map((lines) => lines.join("\n"))
    .join("\n\n");

/** The tree, what was not read, and the causes. The last thing printed is the safest command. */
export function renderReport({ at, finding, causes, unread }: Report, look: Look = plain): string {
  const [safest, ...riskier] = causes[0]?.next ?? [];
  const named = causes.slice(0, 5).flatMap(({ summary, inferred }, index) => {
    const label = `${index === 0 ? "Root cause" : "Also"}${inferred ? " (inferred)" : ""}`;
    return wrapped(look, `${label}: ${summary}`, "", "", index === 0 ? paletteOf(look).bold : String);
  });
  return paragraphs(
    treeLines(finding, Date.parse(at), look),
    unreadLines(unread, look),
    [...named, ...(causes.length > 5 ? [`And ${count(causes.length - 5, "more cause")}.`] : [])],
    riskier.flatMap((advice) => adviceLines(advice, "Way out", look)),
    safest ? adviceLines(safest, "Safest next", look) : [],
  );
}

export function renderOverview({ at, groups, unread }: Overview, look: Look = plain): string {
  const total = groups.reduce((sum, { objects }) => sum + objects.length, 0);
  const head =
    total > 0
      ? `${count(total, "object")} terminating, for ${count(groups.length, "reason")}.`
      : `Nothing${unread.length > 0 ? " that could be read" : ""} is terminating.`;
  const blocks = groups.map(({ cause, objects }) => [
    ...wrapped(look, `${cause.summary} (${objects.length})`, "", "", paletteOf(look).yellow),
    ...objects.slice(0, most.listed).flatMap((object) => {
      const column = `${age(Date.parse(at) - Date.parse(object.since)).padStart(7)}  `;
      return wrapped(look, `${object.kind} ${keyOf(object)}`, column);
    }),
    ...(objects.length > most.listed
      ? wrapped(look, `and ${objects.length - most.listed} more; -o json lists them all`, " ".repeat(9))
      : []),
  ]);
  const oldest = groups[0]?.objects[0];
  const next =
    oldest &&
    advise("Start with the oldest", "lastrites why", { ...oldest, metadata: { ...oldest, resourceVersion: "" } });
  return paragraphs(
    wrapped(look, head),
    ...blocks,
    unreadLines(unread, look),
    next ? adviceLines(next, "Safest next", look) : [],
  );
}
