/** Text for a terminal. Whatever came from a cluster passes through `printable`. */
import picocolors from "picocolors";
import wrapAnsi from "wrap-ansi";

export interface Look {
  columns: number;
  colour: boolean;
  /** Added to each suggested command, so that it reaches the cluster that was asked. */
  flags: string[];
}

export const plain: Look = { columns: Infinity, colour: false, flags: [] };

export type Paint = (text: string) => string;

export const paletteOf = ({ colour }: Look): ReturnType<typeof picocolors.createColors> =>
  picocolors.createColors(colour);

const steering = /[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu;
const escape = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;

/** One line, in which anything that could steer a terminal is spelled out. */
export const printable = (text: string): string => text.replace(/[\t\r\n]+/g, " ").replace(steering, escape);

/** JSON leaves some control characters as they are; escaped, they read back the same. */
export const jsonText = (value: unknown): string =>
  JSON.stringify(value, null, 2).replace(steering, (character) => (character === "\n" ? character : escape(character)));

/** Wraps a text behind a prefix. `rest`, of the same width, stands before each later line. */
export function wrapped(
  look: Look,
  text: string,
  first = "",
  rest = " ".repeat(first.length),
  paint: Paint = String,
): string[] {
  const safe = printable(text);
  const width = Math.max(look.columns - first.length, 12);
  const lines = width === Infinity ? [safe] : wrapAnsi(safe, width, { hard: true }).split("\n");
  return lines.map((line, index) => paletteOf(look).dim(index === 0 ? first : rest) + paint(line));
}

/** One word for a shell. */
export const quoted = (word: string): string =>
  /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;

/** A command that can be pasted into a shell, however it is wrapped. */
export function commandLines(look: Look, command: string[]): string[] {
  const lines = [" "];
  const words = [...command, ...look.flags].map((word) => quoted(printable(word)));
  // A flag stays beside its value.
  const phrases = words.flatMap((word, index) => {
    const takesValue = (at: number): boolean => /^-[^=]*$/.test(words[at] ?? "") && /^[^-]/.test(words[at + 1] ?? "");
    return takesValue(index - 1) ? [] : takesValue(index) ? `${word} ${words[index + 1]}` : word;
  });
  for (const phrase of phrases) {
    const line = lines.pop()!;
    if (line.trim() && line.length + phrase.length + 3 > look.columns) lines.push(`${line} \\`, `    ${phrase}`);
    else lines.push(`${line} ${phrase}`);
  }
  return lines.map(paletteOf(look).cyan);
}

/** As kubectl shows an age: `45s`, `12m`, `3h5m`, `9d`. */
export function age(ms: number): string {
  const seconds = Math.max(0, Math.floor(ms / 1000));
  const [minutes, hours] = [Math.floor(seconds / 60), Math.floor(seconds / 3600)];
  if (seconds < 120) return `${seconds}s`;
  if (minutes < 120) return `${minutes}m`;
  return hours < 48 ? `${hours}h${minutes % 60}m` : `${Math.floor(hours / 24)}d`;
}
