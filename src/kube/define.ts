import type { CustomResourceColumnDefinition, CustomResourceDefinition } from "kubernetes-types/apiextensions/v1.d.ts";
import { z } from "zod";
import type { Kind } from "./kind.ts";
import type { Condition, KubeObject, Manifest } from "./object.ts";
import { structuralSchema, type StructuralSchema } from "./schema.ts";

export interface KindDefinition<Spec extends z.ZodType, Status extends z.ZodObject> {
  group: string;
  version: string;
  kind: string;
  /** Default: the English plural of `kind`, in lower case. */
  plural?: string;
  shortNames?: string[];
  /** Default: `Namespaced`. */
  scope?: "Namespaced" | "Cluster";
  spec: Spec;
  /** Every field becomes optional, and `conditions` is added. */
  status?: Status;
  /** What `kubectl get` shows between Ready and Age. The type defaults to `string`. */
  columns?: (Omit<CustomResourceColumnDefinition, "type"> & {
    type?: "string" | "integer" | "number" | "boolean" | "date";
  })[];
}

export interface CustomObject<Spec, Status> extends KubeObject {
  spec: Spec;
  status?: Partial<Status> & { conditions?: Condition[] };
}

export interface DefinedKind<T extends KubeObject, Input> extends Kind<T, Input> {
  readonly plural: string;
  readonly crd: Manifest<CustomResourceDefinition>;
}

const text = { type: "string" };
const conditions: StructuralSchema = {
  type: "array",
  "x-kubernetes-list-type": "map",
  "x-kubernetes-list-map-keys": ["type"],
  items: {
    type: "object",
    required: ["type", "status"],
    properties: {
      type: text,
      status: text,
      reason: text,
      message: text,
      lastTransitionTime: { type: "string", format: "date-time" },
      observedGeneration: { type: "integer", format: "int64" },
      plan: { type: "string", description: "On Deleting: the finalizer and UID whose plan this is." },
    },
  },
};

const pluralOf = (word: string): string => word.replace(/(?<=[^aeiou])y$/, "ie").replace(/(s|x|z|ch|sh)$/, "$1e") + "s";

function check(what: string, value: string, pattern: RegExp, example: string): void {
  if (typeof value !== "string" || !pattern.test(value))
    throw new Error(`${JSON.stringify(value)} cannot be a ${what}; use one like "${example}"`);
}

/**
 * A kind of the operator's own: its types, its validation and its CRD (`.crd`), all from one schema.
 *
 * @example const Bucket = defineKind({ group: "example.com", version: "v1", kind: "Bucket", spec: z.object({}) });
 */
export function defineKind<Spec extends z.ZodType, Status extends z.ZodObject = z.ZodObject<Record<never, never>>>(
  definition: KindDefinition<Spec, Status>,
): DefinedKind<
  CustomObject<z.output<Spec>, keyof Status["shape"] extends never ? object : z.output<Status>>,
  Manifest<{ spec: z.input<Spec> }>
> {
  const { group, version, kind, shortNames, scope = "Namespaced", columns = [] } = definition;
  check("group", group, /^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)+$/, "example.com");
  check("version", version, /^[a-z]([-a-z0-9]*[a-z0-9])?$/, "v1alpha1");
  check("kind", kind, /^[A-Z][A-Za-z0-9]{0,58}$/, "Bucket");
  const { plural = pluralOf(kind.toLowerCase()) } = definition;
  check("plural", plural, /^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$/, "buckets");

  const spec = structuralSchema(definition.spec, `${kind}.spec`);
  const status = structuralSchema(definition.status ?? z.object({}), `${kind}.status`);
  delete status.required;
  status.properties = { ...status.properties, conditions };
  // A spec that may be empty may be left out, and its defaults still apply.
  const optional = spec.type === "object" && !spec.required?.length && !spec.minProperties;
  const openAPIV3Schema: StructuralSchema = {
    type: "object",
    ...(!optional && { required: ["spec"] }),
    properties: { spec: optional ? { default: {}, ...spec } : spec, status },
  };
  const specSchema = z.compile(definition.spec);
  const ready = '.status.conditions[?(@.type=="Ready")]';
  const additionalPrinterColumns = [
    { name: "Ready", type: "string", jsonPath: `${ready}.status` },
    ...columns.map((column) => ({ type: "string", ...column })),
    { name: "Message", type: "string", jsonPath: `${ready}.message`, priority: 1 },
    { name: "Age", type: "date", jsonPath: ".metadata.creationTimestamp" },
  ];

  return {
    apiVersion: `${group}/${version}`,
    kind,
    plural,
    namespaced: scope === "Namespaced",
    crd: {
      apiVersion: "apiextensions.k8s.io/v1",
      kind: "CustomResourceDefinition",
      metadata: { name: `${plural}.${group}` },
      spec: {
        group,
        scope,
        names: { kind, plural, singular: kind.toLowerCase(), ...(shortNames && { shortNames }) },
        versions: [
          {
            name: version,
            served: true,
            storage: true,
            subresources: { status: {} },
            additionalPrinterColumns,
            schema: { openAPIV3Schema },
          },
        ],
      },
    },
    parse(object) {
      const parsed = specSchema.safeParse((object as { spec?: unknown }).spec ?? {});
      if (parsed.success) return { ...object, spec: parsed.data };
      const issues = parsed.error.issues.map(({ path, message }) => `${["spec", ...path].join(".")}: ${message}`);
      throw new Error(issues.join("; "));
    },
  };
}
