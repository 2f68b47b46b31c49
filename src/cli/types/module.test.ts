import { fileURLToPath } from "node:url";
import ts from "typescript";
import { expect, test } from "vitest";
import { stringify } from "yaml";
import { crdsIn } from "./sources.ts";
import { typesModule } from "./module.ts";

const version = (name, schema = {}, more = {}) => ({
  name,
  served: true,
  storage: name === "v1",
  schema: { openAPIV3Schema: { type: "object", ...schema } },
  ...more,
});
const crd = ({ kind = "Widget", group = "example.com", scope = "Namespaced", versions = [version("v1")] } = {}) => ({
  apiVersion: "apiextensions.k8s.io/v1",
  kind: "CustomResourceDefinition",
  spec: { group, scope, names: { kind, plural: `${kind.toLowerCase()}s` }, versions },
});
const withSpec = (properties, more = {}) =>
  crd({
    versions: [version("v1", { required: ["spec"], properties: { spec: { type: "object", properties, ...more } } })],
  });
const fromBytes = (bytes) => typesModule(crdsIn(Buffer.from(bytes), "crd.yaml"));
const generate = (...crds) => fromBytes(JSON.stringify(crds));
const exported = (module) => [...module.matchAll(/^export const (\S+)/gm)].map(([, name]) => name);

/** What the strict compiler says of a module. */
function complaints(module) {
  const at = (path) => fileURLToPath(new URL(path, import.meta.url));
  const options = {
    strict: true,
    noEmit: true,
    allowImportingTsExtensions: true,
    module: ts.ModuleKind.NodeNext,
    paths: { lastrites: [at("../../index.ts")] },
  };
  const host = ts.createCompilerHost(options);
  host.readFile = (path) => (path === at("generated.ts") ? module : ts.sys.readFile(path));
  const program = ts.createProgram([at("generated.ts")], options, host);
  const file = program.getSourceFile(at("generated.ts"));
  return [...program.getSyntacticDiagnostics(file), ...program.getSemanticDiagnostics(file)].map(
    ({ messageText, start }) =>
      `${module.slice(start, start + 40)}: ${ts.flattenDiagnosticMessageText(messageText, " ")}`,
  );
}

test("the types allow what the schema allows, and no more", () => {
  const open = { "x-kubernetes-preserve-unknown-fields": true };
  const module = generate(
    withSpec(
      {
        size: { type: "integer" },
        port: { "x-kubernetes-int-or-string": true, anyOf: [{ type: "integer" }, { type: "string" }] },
        tiers: { type: "array", nullable: true, items: { type: "string", enum: ["hot", "a | b"] } },
        mode: { type: "string", nullable: true, enum: ["on", null], default: "on" },
        limits: { type: "object", additionalProperties: { type: "boolean" } },
        anything: open,
        values: { type: "object", properties: { known: { type: "string" } }, ...open },
        empty: { type: "object" },
        template: { type: "object", "x-kubernetes-embedded-resource": true, ...open },
      },
      { required: ["size"] },
    ),
  );
  const allowed = [
    `port: 80, mode: null, tiers: null, anything: [1]`,
    `port: "http", tiers: ["hot", "a | b"], limits: { a: true }, values: { known: "", other: 1 }, empty: {}`,
    `template: { apiVersion: "v1", kind: "Pod", metadata: { labels: {} }, spec: 1 }`,
  ];
  const refused = [
    `port: true`,
    `port: null`,
    `tiers: ["cold"]`,
    `tiers: "hot"`,
    `mode: "off"`,
    `limits: { a: 1 }`,
    `values: { known: 1 }`,
    `empty: { a: 1 }`,
    `template: { kind: "Pod" }`,
    `typo: 1`,
  ];
  const create = (fields) => `void client.create(Widget, { metadata: { name: "a" }, spec: { ${fields} } });`;
  const uses = [
    `declare const client: import("lastrites").Client;`,
    `void client.list(Widget).then((all): [number, string] => [all[0].spec.size, all[0].metadata.uid]);`,
    ...allowed.map((fields) => create(`size: 1, ${fields}`)),
    ...["", ...refused.map((fields) => `size: 1, ${fields}`)].map((fields) => `// @ts-expect-error\n${create(fields)}`),
  ];
  expect(complaints(module + uses.join("\n"))).toEqual([]);
  expect(module).toContain(`/** @default "on" */\n    mode?: "on" | null;`);
});

test("descriptions, names and values stay text", () => {
  const texts = [
    "*/ oops /*",
    "@ts-expect-error",
    'a"b\\',
    "a-b",
    "1st",
    "",
    "__proto__",
    "new",
    "\u001b[2J\u2028\u202e",
  ];
  const properties = texts.map((text) => [text, { type: "string", description: text, enum: [text], default: text }]);
  const module = generate(withSpec({ ...Object.fromEntries(properties), bare: { description: "@ts-expect-error" } }));
  const values = texts.map((text) => `[${JSON.stringify(text)}]: ${JSON.stringify(text)}`);
  expect(complaints(`${module}const spec: Required<Widget["spec"]> = { bare: 1, ${values.join()} };`)).toEqual([]);
  expect(module).toContain("__proto__?:");
  expect(module.replaceAll("\n", "")).toMatch(/^[ -~]*$/);
});

test("each served version gets a name of its own", () => {
  const old = version("v1beta1", {}, { deprecated: true, deprecationWarning: "use v1" });
  const module = generate(
    crd({ scope: "Cluster", versions: [version("v1alpha1", {}, { served: false }), old, version("v1")] }),
    crd({ kind: "Backup", group: "velero.io" }),
    crd({ kind: "Backup", group: "3rd-party.io" }),
    crd({ kind: "Object" }),
  );
  expect(exported(module)).toEqual([
    "_3rdPartyIoBackup",
    "VeleroIoBackup",
    "ExampleComObject",
    "WidgetV1beta1",
    "Widget",
  ]);
  expect(module).toContain(`/** @deprecated use v1 */
export const WidgetV1beta1 = kindOf<WidgetV1beta1>({
  apiVersion: "example.com/v1beta1",
  kind: "Widget",
  plural: "widgets",
  namespaced: false,
});`);
  expect(complaints(module)).toEqual([]);
});

const widget = withSpec({ day: { type: "string", description: "Café\nhours", enum: ["2024-01-02", "12:30"] } });
const yaml = stringify(widget);

test.each([
  ["a BOM and CRLF", `\uFEFF${yaml.replaceAll("\n", "\r\n")}`],
  ["PowerShell's UTF-16", Buffer.from(`\uFEFF${yaml}`, "utf16le")],
  ["JSON with tabs", JSON.stringify(widget, null, "\t")],
  ["comments, and other documents", `# Widgets\n---\n---\nkind: Namespace\n---\n${yaml}...\n---\n# end`],
  ["the same CRD twice", `${yaml}---\n${yaml}`],
  ["yes for true", yaml.replace("served: true", "served: yes")],
  ["a merge key", yaml.replace("scope: Namespaced", "<<: { scope: Namespaced }")],
  ["a List", JSON.stringify({ kind: "List", items: [widget] })],
  ["the server's list", JSON.stringify({ ...widget, kind: `${widget.kind}List`, items: [{ spec: widget.spec }] })],
])("a file with %s gives the same module", (_, bytes) => {
  expect(fromBytes(bytes)).toBe(generate(widget));
});

test.each([
  ["a: 1\nb: [\n", /^crd.yaml:3: not valid YAML or JSON/],
  ["a: &a [*a]", /^crd.yaml:1: not valid YAML or JSON/],
  [Buffer.from(yaml, "latin1"), /crd.yaml is not Unicode text/],
  [yaml.replace("k8s.io/v1", "k8s.io/v1beta1"), /only apiextensions.k8s.io\/v1 is supported/],
  [yaml.replace("type: string", "type: text"), /openAPIV3Schema.properties.spec.properties.day.type: /],
  [yaml.replace("kind: Widget", "kind: A;b"), /spec.names.kind: expected a letter/],
  [yaml.replace("served: true", "served: false"), /no version is served/],
  [
    `${yaml}---\n${yaml.replace("day:", "night:")}`,
    /crd.yaml:1 and crd.yaml:\d+ define widgets.example.com differently/,
  ],
])("bad input %# is refused with its cause", (bytes, message) => {
  expect(() => fromBytes(bytes)).toThrow(message);
});
