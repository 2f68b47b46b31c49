import { z } from "zod";

/** The part of an OpenAPI schema that bears on a type. YAML reads a key with no value as null. */
export interface Schema {
  type?: "object" | "array" | "string" | "integer" | "number" | "boolean" | null;
  description?: string | null;
  nullable?: boolean | null;
  enum?: unknown[] | null;
  default?: unknown;
  required?: string[] | null;
  "x-kubernetes-int-or-string"?: boolean | null;
  "x-kubernetes-preserve-unknown-fields"?: boolean | null;
  "x-kubernetes-embedded-resource"?: boolean | null;
  items?: Schema | null;
  additionalProperties?: Schema | boolean | null;
  /** A Map, because `__proto__` is a legal name. */
  properties?: Map<string, Schema> | null;
}

const asMap = (value: unknown): unknown =>
  value instanceof Object && !Array.isArray(value) ? new Map(Object.entries(value)) : value;

const nested = z.lazy(() => schema);
const schema: z.ZodType<Schema> = z.object({
  type: z.enum(["object", "array", "string", "integer", "number", "boolean"]).nullish(),
  description: z.string().nullish(),
  nullable: z.boolean().nullish(),
  enum: z.array(z.unknown()).nullish(),
  default: z.unknown().optional(),
  required: z.array(z.string()).nullish(),
  "x-kubernetes-int-or-string": z.boolean().nullish(),
  "x-kubernetes-preserve-unknown-fields": z.boolean().nullish(),
  "x-kubernetes-embedded-resource": z.boolean().nullish(),
  items: nested.nullish(),
  additionalProperties: z.union([z.boolean(), nested], "expected a valid schema or a boolean").nullish(),
  properties: z.preprocess(asMap, z.map(z.string(), nested, "expected a mapping")).nullish(),
});

const label = z.string().regex(/^[a-z]([-a-z0-9]*[a-z0-9])?$/i, "expected a letter, then letters, digits or hyphens");

const version = z.object({
  name: label,
  served: z.boolean(),
  storage: z.boolean().nullish(),
  deprecated: z.boolean().nullish(),
  deprecationWarning: z.string().nullish(),
  schema: z.object({ openAPIV3Schema: schema }),
});

const crdSchema = z.object({
  apiVersion: z.literal("apiextensions.k8s.io/v1", "only apiextensions.k8s.io/v1 is supported"),
  spec: z.object({
    group: z.string().regex(/^[a-z0-9][-a-z0-9.]*$/, "expected a domain name"),
    scope: z.enum(["Namespaced", "Cluster"]),
    names: z.object({ kind: label, plural: label }),
    versions: z.array(version).refine((all) => all.some(({ served }) => served), "no version is served"),
  }),
});

export type Version = z.infer<typeof version>;

/** A checked CustomResourceDefinition's spec, and where it was found. */
export type Crd = z.infer<typeof crdSchema>["spec"] & { source: string };

export function parseCrd(object: unknown, source: string): Crd {
  const { data, error } = crdSchema.safeParse(object);
  if (data) return { ...data.spec, source };
  const { path, message } = error.issues[0]!;
  throw new Error(`${source}: not a valid CustomResourceDefinition: ${z.core.toDotPath(path)}: ${message}`);
}
