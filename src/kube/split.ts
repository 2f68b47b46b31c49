/** No object that etcd can hold comes near this, even with every character escaped. */
export const maxObjectBytes = 16 * 1024 * 1024;

/** The start of an object whose end has not arrived yet. */
class Remainder {
  #pieces: Buffer[] = [];
  #size = 0;

  keep(piece: Buffer): void {
    this.#pieces.push(piece);
    this.#size += piece.length;
    if (this.#size > maxObjectBytes) throw new Error(`the server sent an object of over ${maxObjectBytes} bytes`);
  }

  finish(chunk: Buffer, start: number, end: number): string {
    if (this.#pieces.length === 0) return chunk.toString("utf8", start, end);
    this.keep(chunk.subarray(start, end));
    const text = Buffer.concat(this.#pieces).toString();
    this.#pieces = [];
    this.#size = 0;
    return text;
  }
}

/** Cuts a watch's bytes into lines. An unfinished last line is never passed on. */
export function splitLines(onLine: (line: string) => void): (chunk: Buffer) => void {
  const remainder = new Remainder();
  return (chunk) => {
    let start = 0;
    for (let end; (end = chunk.indexOf(10, start)) >= 0; start = end + 1) {
      const line = remainder.finish(chunk, start, end);
      if (line) onLine(line);
    }
    if (start < chunk.length) remainder.keep(chunk.subarray(start));
  };
}

const [quote, backslash, openBrace, closeBrace, openBracket, closeBracket] = Buffer.from('"\\{}[]');

/**
 * Passes on the items of a list as its bytes arrive, so that the whole is never in memory.
 * Items are the objects in an array at the top level; a Kubernetes list has only one such array.
 */
export class ListSplitter {
  readonly #remainder = new Remainder();
  readonly #envelope: number[] = [];
  #depth = 0;
  #inArray = false;
  #inString = false;
  #escaped = false;

  constructor(private readonly onItem: (item: string) => void) {}

  push(chunk: Buffer): void {
    let depth = this.#depth;
    let inString = this.#inString;
    let escaped = this.#escaped;
    let inArray = this.#inArray;
    let start = 0;
    for (let at = 0; at < chunk.length; at++) {
      const byte = chunk[at]!;
      if (!inArray) this.#envelope.push(byte);
      if (inString) {
        inString = escaped || byte !== quote;
        escaped = !escaped && byte === backslash;
      } else if (byte === quote) {
        inString = true;
      } else if (byte === openBrace || byte === openBracket) {
        if (++depth === 2) inArray = byte === openBracket;
        else if (depth === 3) start = at;
      } else if (byte === closeBrace || byte === closeBracket) {
        if (--depth === 2 && inArray) this.onItem(this.#remainder.finish(chunk, start, at + 1));
        else if (depth === 1 && inArray) {
          inArray = false;
          this.#envelope.push(byte);
        }
      }
    }
    if (inArray && depth > 2) this.#remainder.keep(chunk.subarray(start));
    if (this.#envelope.length > maxObjectBytes) throw new Error("the server's answer is not a list");
    this.#depth = depth;
    this.#inString = inString;
    this.#escaped = escaped;
    this.#inArray = inArray;
  }

  /** The list without its items. Throws if it was cut short, so that half a list never passes for all of it. */
  end(): unknown {
    return JSON.parse(Buffer.from(this.#envelope).toString());
  }
}
