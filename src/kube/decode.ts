import type { Kind } from "./kind.ts";
import type { KubeObject } from "./object.ts";

/** An object from the server and, where that came for free, its JSON text without `managedFields`. */
export interface Decoded<T> {
  object: T;
  text?: string;
}

const field = '"managedFields":';
/** An array that has no array inside, as managedFields has not. */
const flatArray = /\[[^"[\]]*(?:"[^"\\]*(?:\\.[^"\\]*)*"[^"[\]]*)*\]/y;
/** Beyond this, the pattern could run out of stack. */
const longestCut = 256 * 1024;

/** Parses an object without its managedFields, which are often most of its text and of the work. */
function parseLean<T extends KubeObject>(text: string): Decoded<T> {
  const start = text.indexOf(field);
  flatArray.lastIndex = start + field.length;
  if (start >= 0 && text.length < longestCut && flatArray.test(text)) {
    const [before, after] = [text.slice(0, start), text.slice(flatArray.lastIndex)];
    const object = JSON.parse(`${before}${field}0${after}`) as T;
    // If the 0 is not where it belongs, what was cut was some other field of that name.
    if ((object.metadata?.managedFields as unknown) === 0) {
      object.metadata.managedFields = undefined;
      return { object, text: after.startsWith(",") ? before + after.slice(1) : before.replace(/,$/, "") + after };
    }
  }
  const object = JSON.parse(text) as T;
  if (object.metadata?.managedFields === undefined) return { object, text };
  object.metadata.managedFields = undefined;
  return { object };
}

export function decode<T extends KubeObject>({ apiVersion, kind }: Kind<T>, text: string, lean = false): Decoded<T> {
  const decoded = lean ? parseLean<T>(text) : { object: JSON.parse(text) as T };
  const { object } = decoded;
  // Items of built-in lists name no kind, and metadata-only replies name another.
  return object.kind === kind && object.apiVersion === apiVersion
    ? decoded
    : { object: Object.assign(object, { apiVersion, kind }) };
}

const envelope = /^\{"type":"([A-Z]+)","object":/;

/** A line of a watch as its type and its object's text. */
export function openEvent(line: string): { type: string; text: string } {
  const match = envelope.exec(line);
  if (match && line.endsWith("}}")) return { type: match[1]!, text: line.slice(match[0].length, -1) };
  const { type, object } = JSON.parse(line) as { type: string; object: unknown };
  return { type, text: JSON.stringify(object) };
}

const versionField = '"resourceVersion":"';

/** An object's resource version without a parse; nothing if some other field has that name too. */
export function versionIn(text: string): string | undefined {
  const start = text.indexOf(versionField) + versionField.length;
  if (start < versionField.length || text.includes(versionField, start)) return undefined;
  return text.slice(start, text.indexOf('"', start));
}
