import { printable } from "../../oncall/text.ts";
import type { Schema } from "./crd.ts";

/** A JSON value as TypeScript, with nothing in it that could end a line or reorder what an editor shows. */
export const literal = (value: unknown): string => printable(JSON.stringify(value));

/** The lines of a doc comment. The text can neither end it nor start a tag or a compiler directive in it. */
export function docComment(text: string | null | undefined, tags: Record<string, string | undefined> = {}): string[] {
  const linesOf = (text: string): string[] =>
    text
      .trim()
      .split(/\r?\n/)
      .map((line) =>
        printable(line)
          .replaceAll("*/", "*\\/")
          .replace(/(?<![\w"])@/g, "\\@"),
      );
  const lines = [
    ...(text?.trim() ? linesOf(text) : []),
    ...Object.entries(tags).flatMap(([tag, value]) =>
      value === undefined ? [] : `@${tag} ${linesOf(value).join(" ")}`,
    ),
  ];
  if (lines.length < 2) return lines.map((line) => `/** ${line.trimEnd()} */`);
  return ["/**", ...lines.map((line) => ` * ${line}`.trimEnd()), " */"];
}

/**
 * An object type, closed at `indent`. `fixed` has the members that Kubernetes defines, which replace the schema's;
 * an empty one is inherited.
 */
export function objectType(schema: Schema, indent: string, fixed = new Map<string, string>()): string {
  const inner = `${indent}  `;
  const required = new Set(schema.required);
  const properties = [...(schema.properties ?? [])].filter(([name]) => !fixed.has(name));
  const members = [...fixed.values()].filter(Boolean);
  // Sorted as the API server sorts them, so that a file and a cluster give the same module.
  for (const [name, property] of properties.sort(([a], [b]) => (a < b ? -1 : 1))) {
    const key = /^[a-z_$][\w$]*$/i.test(name) ? name : literal(name);
    const fallback = property.default ?? undefined;
    members.push(
      ...docComment(property.description, { default: fallback === undefined ? undefined : literal(fallback) }),
      `${key}${required.has(name) ? "" : "?"}: ${alternatives(property, inner).join(" | ")};`,
    );
  }
  const { additionalProperties: rest, "x-kubernetes-preserve-unknown-fields": open } = schema;
  if (rest instanceof Object && members.length === 0) {
    members.push(...docComment(rest.description), `[key: string]: ${alternatives(rest, inner).join(" | ")};`);
  } else if (rest || open) members.push("[key: string]: unknown;");
  // The server prunes every field of such an object, whereas `{}` would accept anything.
  else if (members.length === 0) members.push("[key: string]: never;");
  return `{\n${members.map((member) => `${inner}${member}\n`).join("")}${indent}}`;
}

const embedded = new Map([
  ["apiVersion", "apiVersion: string;"],
  ["kind", "kind: string;"],
  ["metadata", 'metadata?: Partial<KubeObject["metadata"]>;'],
]);

/** The members of the union that a schema allows. */
function alternatives(schema: Schema, indent: string): string[] {
  const types = schema.enum?.length ? schema.enum.map(literal) : baseTypes(schema, indent);
  return schema.nullable && !types.includes("null") && !types.includes("unknown") ? [...types, "null"] : types;
}

function baseTypes(schema: Schema, indent: string): string[] {
  if (schema["x-kubernetes-int-or-string"]) return ["number", "string"];
  switch (schema.type) {
    case "object":
      return [objectType(schema, indent, schema["x-kubernetes-embedded-resource"] ? embedded : undefined)];
    case "array": {
      const items = alternatives(schema.items ?? {}, indent);
      return [items.length > 1 ? `(${items.join(" | ")})[]` : `${items.join("")}[]`];
    }
    case "integer":
      return ["number"];
    default:
      return [schema.type ?? "unknown"];
  }
}
