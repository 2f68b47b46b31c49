// What can be told of a hook without a cluster.
import { readdir, readFile } from "node:fs/promises";
import fc from "fast-check";
import { expect, test } from "vitest";
import { parse, stringify } from "yaml";
import { compile } from "../../src/hooks/compile.ts";
import { hookCrds, PreDeleteHook } from "../../src/hooks/index.ts";
import { template, urlTemplate } from "../../src/hooks/template.ts";
import { chart, jobOf } from "./fixture.ts";

const vocabulary = { variables: ["object"] };
const fill = (value, object) => template(value, "spec", vocabulary)({ object });
const mistakeIn = (hook) => compile("test", PreDeleteHook.parse(hook).spec).mistake;

test.each(hookCrds().map((crd) => [crd.spec.names.plural, crd]))(
  "the chart's CRD of %s is current",
  async (plural, crd) => {
    const header = "# Generated from src/hooks/kinds.ts by: npx vitest run test/hooks/definitions.test.ts --update\n";
    const text = header + stringify(crd, { aliasDuplicateObjects: false });
    await expect(text).toMatchFileSnapshot(`${chart}/crds/${plural}.yaml`);
  },
);

test("the example hooks have no mistake", async () => {
  const folder = new URL("../../examples/hooks/", import.meta.url);
  const files = (await readdir(folder)).filter((name) => name.endsWith(".yaml") && name !== "values.yaml");
  expect(files).toHaveLength(5);
  for (const file of files)
    expect(mistakeIn(parse(await readFile(new URL(file, folder), "utf8"))), file).toBeUndefined();
});

test.each([
  ["${object.n}", 2],
  ["${object.n * 2}x", "4x"],
  ["${object.half + 1.0}", 1.5],
  ['${{"a": "}"}}', { a: "}" }],
  ["$${object.n} $ {x} ${object.n}", "${object.n} $ {x} 2"],
  ["${has(object.a.b.c) || !has(object.map.constructor)}", false],
  ["${object.?a.orValue('none')}", "none"],
  ["${object.text}", "${object.n}"],
  [{ "${object.n}": 1 }, { "${object.n}": 1 }],
  [{ labels: { n: "${object.n}" } }, { labels: { n: "2" } }],
  [{ matchLabels: { n: "${object.n}" } }, { matchLabels: { n: "2" } }],
  [{ matchExpressions: [{ values: ["${object.n}"] }] }, { matchExpressions: [{ values: ["2"] }] }],
  ["${object.n // it's two\n} isn't three", "2 isn't three"],
  [{ envFrom: [{ prefix: "DB_", name: "db-${object.n}" }] }, { envFrom: [{ prefix: "DB_", name: "db-2" }] }],
  [{ env: [{ name: "N", value: "${object.n}" }] }, { env: [{ name: "N", value: "2" }] }],
  [{ command: ["echo ${HOME} $${x}"] }, { command: ["echo ${HOME} $${x}"] }],
])("%j is filled in as %j", (given, wanted) => {
  expect(fill(given, { n: 2, half: 0.5, text: "${object.n}", map: { constructor: "x" } })).toEqual(wanted);
});

test("a target cannot supply a container", () => {
  expect(() => fill({ containers: "${object.list}" }, { list: [{ command: ["x"] }] })).toThrow(/cannot supply command/);
});

test.each([
  ["loops", "object.list.all(a, object.list.all(b, object.list.all(c, a + b + c == 3)))"],
  ["a regular expression", "!object.text.matches('^(a+)+$')"],
])("an expression with %s is ended on a target that would keep it running, and serves the next", (_, source) => {
  const evaluate = template(`\${${source}}`, "spec", vocabulary);
  const sized = (size) => ({ object: { list: Array(size).fill(1), text: `${"a".repeat(size)}!` } });
  expect(() => evaluate(sized(10_000))).toThrow(/^spec: it ran for more than 250 ms on this object/);
  expect(evaluate(sized(3))).toBe(true);
});

const texts = fc.string({ unit: fc.constantFrom(..."$(){}A/.?#@:%\\& \n") });

const syntax = fc.string({ unit: fc.constantFrom("${", "$${", "//", "object", ..."${}'\"\\r1.+: \n") });

test("a template gives its texts and its expressions' values in order, whatever braces and quotes they hold", () => {
  const literal = syntax.map((text) => ({ source: `${text.split("${").join("$${")}.`, value: `${text}.` }));
  const quoted = fc.tuple(syntax, fc.constantFrom('"', "'", '"""', "'''"), fc.nat(3)).map(([value, quote, depth]) => {
    const string = quote + value.replace(/[\\'"]/g, "\\$&").replaceAll("\n", "\\n") + quote;
    return { source: `\${${'{"k":'.repeat(depth)}${string}${"}.k".repeat(depth)}}`, value };
  });
  fc.assert(
    fc.property(fc.array(fc.oneof(literal, quoted)), (pieces) => {
      expect(fill(pieces.map(({ source }) => source).join(""), {})).toBe(pieces.map(({ value }) => value).join(""));
    }),
  );
});

test("any text is either a template, or a mistake that is named with its place", () => {
  fc.assert(
    fc.property(syntax, (text) => {
      try {
        template(text, "spec.x", vocabulary);
      } catch (error) {
        expect(String(error)).toMatch(/^HookError: spec.x: /);
      }
    }),
    { numRuns: 500 },
  );
});

test("the kubelet finds no variable to expand in a target's texts", () => {
  const kubelet = (text) => text.replace(/\$\$|\$\(.*?\)/gs, (found) => (found === "$$" ? "$" : "EXPANDED"));
  fc.assert(
    fc.property(texts, texts, (a, b) => {
      const { env } = fill({ env: [{ name: "X", value: "${object.a}${object.b}(A)" }] }, { a, b });
      expect(kubelet(env[0].value)).toBe(`${a}${b}(A)`);
    }),
  );
});

test("a target's text stays one segment or one parameter of a URL", () => {
  const urlFor = urlTemplate("https://example.com/a/${object.x}/z?q=${object.x}", "url", vocabulary);
  fc.assert(
    fc.property(texts, (x) => {
      if (["", ".", ".."].includes(x)) return void expect(() => urlFor({ object: { x } })).toThrow(/cannot stand/);
      const { host, pathname, searchParams } = new URL(urlFor({ object: { x } }));
      const parts = [host, pathname.split("/").map(decodeURIComponent), [...searchParams]];
      expect(parts).toEqual(["example.com", ["", "a", x, "z"], [["q", x]]]);
    }),
  );
});

const value = (text) => ({ job: jobOf({ env: [{ name: "A", value: text }] }) });
const indirect = [
  { name: "A", value: "${object.spec.a}" },
  { name: "B", value: "$(A)" },
];

const copied = { name: "${needs.conn.copyName}" };
const withCopy = (container) => ({ job: jobOf(container, { copy: ["conn"] }) });

function mistakeOf(step) {
  const needs = [{ id: "conn", apiVersion: "v1", kind: "Secret", name: "conn" }];
  const steps = [
    { name: "first", ...step },
    { name: "later", approval: {} },
  ];
  return mistakeIn({ spec: { target: { apiVersion: "v1", kind: "ConfigMap" }, needs, steps } });
}

test.each([
  ["length", (n) => `\${"${"}".repeat(n - 2)}"}`, 4096, /no closing brace within 4096 characters/],
  ["depth", (n) => `\${${"[".repeat(n - 1)}1${"]".repeat(n - 1)}}`, 100, /Exceeded maxDepth \(100\)/],
  [
    "terms",
    (n) =>
      `\${[${Array(n - 1)
        .fill(1)
        .join()}]}`,
    1000,
    /Exceeded maxAstNodes \(1000\)/,
  ],
  ["number", (n) => "${1}".repeat(n), 1000, /^spec: it has more than 1000 of/],
])("expressions are taken up to the limit on their %s, and refused past it", (_, sized, limit, why) => {
  expect(mistakeOf(value(sized(limit)))).toBeUndefined();
  expect(mistakeOf(value(sized(limit + 1)))).toMatch(why);
  expect(mistakeOf(value(sized(300_000)))).toMatch(/within 4096 characters|more than 1000 of/);
});

test.each([
  [{ when: "1 +", approval: {} }, /^spec.steps\[0\].when: Unexpected token/],
  [{ when: "'yes'", approval: {} }, /it is string, not bool/],
  [value("${object.spec.a"), /env\[0\].value: a \$\{ has no closing brace/],
  [value("${needs.con.name}"), /needs has no "con" here; it has: conn/],
  [value("${outputs.later.x}"), /outputs has no "later" here/],
  [value("${created.x}"), /Unknown variable: created/],
  [value("${needs.conn.copyName}"), /job.copy: .* list "conn" here/],
  [{ job: jobOf({}, { copy: ["other"] }) }, /there is no need "other"/],
  [
    { job: jobOf({ command: ["sh", "-c", "echo $(B)"], env: indirect }) },
    /\$\(B\) would put the target's text in a command/,
  ],
  [
    withCopy({ args: ["$(HOST)"], env: [{ name: "HOST", valueFrom: { secretKeyRef: { ...copied, key: "host" } } }] }),
    /\$\(HOST\) would put the target's text in a command/,
  ],
  [withCopy({ args: ["$(DB_HOST)"], envFrom: [{ prefix: "DB_", secretRef: copied }] }), /\$\(DB_HOST\) would put/],
  [withCopy({ envFrom: [{ secretRef: copied }] }), /envFrom: without a fixed prefix/],
  [{ job: jobOf({ envFrom: "${object.spec.sources}" }) }, /only the name may be an expression/],
  [{ job: jobOf({ env: "${object.spec.env}" }) }, /only the value may be an expression/],
  [{ job: { spec: { template: {} } } }, /at least one container/],
  [
    { create: { object: { apiVersion: "v1", kind: "Pod", metadata: { ownerReferences: [] } } } },
    /must outlive the target/,
  ],
  [{ http: { url: "https://example.com", ca: "oops" } }, /http.ca: it is not a certificate/],
])("a mistake is named with its place: %j", (step, why) => expect(mistakeOf(step)).toMatch(why));
