import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { decode, openEvent, versionIn } from "./decode.ts";
import { milliseconds } from "./duration.ts";
import { copyOf, isNewer } from "./object.ts";
import { selectorText } from "./selector.ts";
import { ListSplitter, maxObjectBytes, splitLines } from "./split.ts";

fc.configureGlobal({ seed: 20270102, numRuns: 300 });

const awkward = fc.string({ unit: fc.constantFrom(...'"\\{}[],\n:é😀a') });
const objects = fc.array(fc.dictionary(awkward, fc.oneof(awkward, fc.jsonValue({ maxDepth: 3 })), { maxKeys: 4 }), {
  maxLength: 5,
});
const sizes = fc.array(fc.integer({ min: 1, max: 40 }), { minLength: 1 });

function feed(text, cuts, push) {
  const bytes = Buffer.from(text);
  for (let at = 0, turn = 0; at < bytes.length;) push(bytes.subarray(at, (at += cuts[turn++ % cuts.length])));
}

test("a list gives the same items and envelope however its bytes are cut or spaced", () => {
  fc.assert(
    fc.property(objects, awkward, sizes, fc.nat(2), (items, token, cuts, indent) => {
      const text = JSON.stringify({ kind: "List", items, metadata: { continue: token } }, null, indent);
      const seen = [];
      const splitter = new ListSplitter((item) => seen.push(JSON.parse(item)));
      feed(text, cuts, (chunk) => splitter.push(chunk));
      expect(JSON.stringify(seen)).toBe(JSON.stringify(items));
      expect(splitter.end()).toEqual({ kind: "List", items: [], metadata: { continue: token } });
    }),
  );
});

test("a list that is cut short never passes for a whole one", () => {
  fc.assert(
    fc.property(objects, fc.nat(), (items, cut) => {
      const bytes = Buffer.from(JSON.stringify({ metadata: {}, items }));
      const splitter = new ListSplitter(() => undefined);
      splitter.push(bytes.subarray(0, cut % bytes.length));
      expect(() => splitter.end()).toThrow();
    }),
  );
});

test("a watch gives its whole lines however its bytes are cut", () => {
  fc.assert(
    fc.property(objects, sizes, (events, cuts) => {
      const lines = events.map((event) => JSON.stringify(event));
      const seen = [];
      feed(
        `${lines.join("\n")}\n{"half`,
        cuts,
        splitLines((line) => seen.push(line)),
      );
      expect(seen).toEqual(lines);
    }),
  );
});

describe("decoding", () => {
  const Thing = { apiVersion: "v1", kind: "Thing" };
  const sometimes = (arbitrary) => fc.option(arbitrary, { nil: undefined });

  test("a lean parse drops an object's own managedFields and nothing else, from the object and from its text", () => {
    const fields = sometimes(fc.array(fc.dictionary(awkward, fc.oneof(awkward, fc.array(awkward, { maxLength: 1 })))));
    fc.assert(
      fc.property(fields, fields, fields, sometimes(awkward), sometimes(awkward), (before, own, after, name, uid) => {
        const textWith = (managedFields) =>
          JSON.stringify({
            ...Thing,
            data: { managedFields: before, 'x"managedFields': before },
            metadata: { name, managedFields, uid },
            spec: { metadata: { managedFields: after } },
          });
        const { object, text } = decode(Thing, textWith(own), true);
        expect(JSON.stringify(object)).toBe(textWith(undefined));
        expect(text).toBeOneOf([textWith(undefined), undefined]);
      }),
    );
  });

  test("a usual object comes with its text, and one that names no kind comes without", () => {
    const metadata = { name: "a", managedFields: [{ manager: "m" }] };
    expect(decode(Thing, JSON.stringify({ ...Thing, metadata }), true).text).toBe(
      '{"apiVersion":"v1","kind":"Thing","metadata":{"name":"a"}}',
    );
    expect(decode(Thing, JSON.stringify({ metadata }), true)).toEqual({
      object: { ...Thing, metadata: { name: "a" } },
    });
  });

  test("a version read without a parse is the object's own, or none", () => {
    const decoy = sometimes(fc.constantFrom("7", '"resourceVersion":"7"'));
    fc.assert(
      fc.property(decoy, decoy, decoy, (before, key, after) => {
        const text = JSON.stringify({
          data: { resourceVersion: before, 'x"resourceVersion': key, note: '"resourceVersion":"8"' },
          metadata: { resourceVersion: "42" },
          spec: { resourceVersion: after },
        });
        expect(versionIn(text)).toBe((before ?? key ?? after) ? undefined : "42");
      }),
    );
  });

  test.each([
    '{"type":"ADDED","object":{"a":{}}}',
    '{"object":{"a":{}},"type":"ADDED"}',
    '{ "type": "ADDED", "object": { "a": {} } }',
    '{"type":"ADDED","object":{"a":{}}}\r',
  ])("the event %j opens", (line) => {
    expect(openEvent(line)).toEqual({ type: "ADDED", text: '{"a":{}}' });
  });
});

test("an endless line or item is refused", () => {
  const megabyte = Buffer.alloc(1024 * 1024, "x");
  const splitter = new ListSplitter(() => undefined);
  splitter.push(Buffer.from('{"items":[{"a":"'));
  for (const push of [splitLines(() => undefined), (chunk) => splitter.push(chunk)]) {
    expect(() => Array.from({ length: 17 }, () => push(megabyte))).toThrow(`over ${maxObjectBytes} bytes`);
  }
});

test("resource versions compare as numbers of any length", () => {
  const version = fc.bigInt(1n, 2n ** 128n);
  fc.assert(fc.property(version, version, (a, b) => isNewer(String(a), String(b)) === a > b));
});

test("durations add up, and nothing else is one", () => {
  fc.assert(
    fc.property(
      fc.nat(99),
      fc.nat(99),
      fc.nat(999),
      (h, m, ms) => milliseconds(`${h}h${m}m${ms}ms`) === (h * 60 + m) * 60_000 + ms,
    ),
  );
  for (const bad of ["", "10", "1 h", "-1s", "1hour", "s", -1, NaN])
    expect(() => milliseconds(bad)).toThrow("is not a duration");
});

test("a copy equals its original and shares nothing with it", () => {
  fc.assert(
    fc.property(fc.json(), (text) => JSON.stringify(copyOf(JSON.parse(text))) === JSON.stringify(JSON.parse(text))),
  );
  const original = { list: [{ a: 1 }] };
  copyOf(original).list[0].a = 2;
  expect(original).toEqual({ list: [{ a: 1 }] });
});

test.each([
  [{ matchLabels: { app: "a),b notin (c" } }, /not a value/],
  [{ matchLabels: { app: undefined } }, /not a value/],
  [{ matchLabels: { "a,b": "c" } }, /not a label key/],
  [{ app: "a" }, /has matchLabels and matchExpressions, but no "app"/],
  [{ matchExpressions: [{ key: "a", operator: "In", values: [] }] }, /at least one value/],
])("a selector that would select something else is refused: %j", (selector, message) => {
  expect(() => selectorText(selector)).toThrow(message);
});
