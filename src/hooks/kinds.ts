import { defineKind, z, type Json, type ObjectOf } from "../core.ts";

const api = { group: "lastrites.dev", version: "v1alpha1", scope: "Cluster" } as const;

/** Checks that the API server makes at `kubectl apply`, as pairs of a CEL rule and its message. */
const rules = (...pairs: [rule: string, message: string][]): Record<string, unknown> => ({
  "x-kubernetes-validations": pairs.map(([rule, message]) => ({ rule, message })),
});
const exactlyOne = (...fields: string[]): [string, string] => [
  `[${fields.map((field) => `has(self.${field})`).join(", ")}].filter(x, x).size() == 1`,
  `set exactly one of ${fields.join(", ")}`,
];
// A list of type map would have this checked too, but server-side apply would then merge two authors' steps.
const unique = (key: string): Record<string, unknown> =>
  rules([`self.all(a, self.exists_one(b, a.${key} == b.${key}))`, `two entries have the same ${key}`]);

const text = z.string().min(1).max(4096);
const duration = z.string().regex(/^(\d+(\.\d+)?(ms|s|m|h|d))+$/);
const id = z
  .string()
  .max(20)
  .regex(/^[a-z][a-zA-Z0-9]*$/);
const kindNames = {
  apiVersion: z
    .string()
    .max(317)
    .regex(/^([a-z0-9][-a-z0-9.]*\/)?[a-z0-9][-a-z0-9]*$/),
  kind: z
    .string()
    .max(63)
    .regex(/^[A-Z][A-Za-z0-9]*$/),
};
const selector = z.object({
  matchLabels: z.record(z.string(), z.string()).optional(),
  matchExpressions: z
    .array(
      z.object({
        key: z.string(),
        operator: z.enum(["In", "NotIn", "Exists", "DoesNotExist"]),
        values: z.array(z.string()).optional(),
      }),
    )
    .optional(),
});

const target = z
  .object({ ...kindNames, selector: selector.optional(), namespaceSelector: selector.optional() })
  .describe("The objects to protect. Without a selector, every object of the kind.")
  .meta(
    rules(
      [
        "self.kind == oldSelf.kind && (self.apiVersion.contains('/') ? self.apiVersion.split('/')[0] : '') == (oldSelf.apiVersion.contains('/') ? oldSelf.apiVersion.split('/')[0] : '')",
        "the target's group and kind are immutable; create another hook",
      ],
      ["!self.apiVersion.startsWith('lastrites.dev/')", "a hook cannot protect the hook controller's own kinds"],
    ),
  );

const need = z
  .object({
    id: id.describe("Expressions reach the need as needs.<id>."),
    ...kindNames,
    namespace: text.optional().describe("Default: the target's."),
    name: text.optional(),
    selector: selector.optional(),
    siblings: z.literal(true).optional().describe("The objects that share the target's controlling owner."),
  })
  .meta(
    rules(
      [
        "has(self.name) != (has(self.selector) || has(self.siblings))",
        "set either name, or selector, siblings or both",
      ],
      ["!has(self.siblings) || !has(self.__namespace__)", "siblings cannot have a namespace"],
      ["self.apiVersion != 'v1' || self.kind != 'Pod'", "a Pod cannot be held; name its owner"],
    ),
  );

const backoff = duration.default("30s").describe("The pause after the first failure. It doubles, 6 times at most.");

const job = z.object({
  namespace: text.optional().describe("Default: the target's, where no Job can start once it is terminating."),
  copy: z.array(id).max(16).optional().describe("Needs to copy beside the Job while it runs."),
  backoff,
  spec: z.looseObject({ template: z.looseObject({}) }).describe("A JobSpec. command and args are never expanded."),
});

const create = z.object({
  object: z.looseObject(kindNames),
  until: text.optional().describe("CEL over `created`. A field that is not there yet means wait."),
  failWhen: text.optional().describe("CEL over `created`. When true, another object is created after the backoff."),
  backoff,
});

const http = z.object({
  url: text.regex(/^https?:\/\/[^/?#@$\s]+([/?][^#]*)?$/).describe("Expressions may stand only in the path and query."),
  tokenSecretRef: z.object({ namespace: text, name: text, key: text }).optional().describe("A bearer token."),
  ca: z.string().optional().describe("PEM certificates to trust in place of the system's."),
  timeout: duration.default("30s"),
  maxReplyBytes: z.int().min(0).max(1_048_576).default(65_536),
});

const step = z
  .object({
    name: z
      .string()
      .max(40)
      .regex(/^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/),
    when: text.optional().describe("CEL. If false, the step does not apply to this object."),
    deadline: duration.optional(),
    onDeadline: z.enum(["hold", "skip"]).optional(),
    output: z.record(z.string(), text).optional().describe("Values for the receipt and for later steps."),
    job: job.optional(),
    create: create.optional(),
    http: http.optional(),
    approval: z.object({}).optional(),
  })
  .meta(
    rules(
      exactlyOne("job", "create", "http", "approval"),
      ["!has(self.onDeadline) || has(self.deadline)", "onDeadline needs a deadline"],
      [
        "!(self.name in ['gate', 'needs', 'spec', 'record', 'receipt', 'released'])",
        "the step names gate, needs, spec, record, receipt and released are reserved",
      ],
    ),
  );

const spec = z.object({
  target,
  needs: z.array(need).max(16).optional().describe("What is kept until the steps are over.").meta(unique("id")),
  steps: z.array(step).min(1).max(12).describe("Run in order when a target is deleted.").meta(unique("name")),
  keepReceipts: duration.default("90d"),
});

export const PreDeleteHook = defineKind({
  ...api,
  kind: "PreDeleteHook",
  shortNames: ["pdh"],
  spec,
  status: z.object({ protected: z.int(), running: z.int(), overdue: z.int() }),
  columns: [
    { name: "Target", jsonPath: ".spec.target.kind" },
    { name: "Protected", type: "integer", jsonPath: ".status.protected" },
    { name: "Running", type: "integer", jsonPath: ".status.running" },
    { name: "Overdue", type: "integer", jsonPath: ".status.overdue" },
  ],
});

/** The spec that is in force for the hook of the same name. It outlasts a broken edit, and the hook itself. */
export const AppliedHook = defineKind({
  ...api,
  kind: "AppliedHook",
  spec: spec.extend({ target: z.object(target.shape) }),
  columns: [{ name: "Target", jsonPath: ".spec.target.kind" }],
});

const time = z.iso.datetime();

export const DeletionReceipt = defineKind({
  ...api,
  kind: "DeletionReceipt",
  shortNames: ["receipt", "receipts"],
  spec: z.object({
    hook: z.string(),
    object: z.object({ ...kindNames, namespace: z.string().optional(), name: z.string(), uid: z.string() }),
    outcome: z.enum(["Completed", "StepsSkipped", "Released"]),
    deletedAt: time.optional(),
    expiresAt: time,
    steps: z.array(
      z.object({
        name: z.string(),
        outcome: z.enum(["Done", "Approved", "Skipped", "NotApplicable"]),
        at: time,
        by: z.string().optional(),
        reason: z.string().optional(),
        output: z.unknown().optional(),
      }),
    ),
  }),
  columns: [
    { name: "Hook", jsonPath: ".spec.hook" },
    { name: "Kind", jsonPath: ".spec.object.kind" },
    { name: "Namespace", jsonPath: ".spec.object.namespace" },
    { name: "Object", jsonPath: ".spec.object.name" },
    { name: "Outcome", jsonPath: ".spec.outcome" },
    { name: "Expires", jsonPath: ".spec.expiresAt", priority: 1 },
  ],
});

export type Hook = ObjectOf<typeof PreDeleteHook>;
export type Applied = ObjectOf<typeof AppliedHook>;
export type HookSpec = Hook["spec"];
export type NeedSpec = z.output<typeof need>;
export type StepSpec = z.output<typeof step>;
export type Fields = Record<string, Json | undefined>;

/** The CRDs that the chart installs. */
export function hookCrds(): (typeof PreDeleteHook.crd)[] {
  const [hooks, ...others] = [PreDeleteHook, AppliedHook, DeletionReceipt].map(({ crd }) => structuredClone(crd));
  // The name ends a finalizer, and is a label's value.
  const metadata = { type: "object", properties: { name: { type: "string", maxLength: 63 } } };
  hooks!.spec.versions[0]!.schema!.openAPIV3Schema!.properties!.metadata = metadata;
  for (const version of others.flatMap((crd) => crd.spec.versions)) {
    version.additionalPrinterColumns = version.additionalPrinterColumns!.filter(
      ({ jsonPath }) => !jsonPath.startsWith(".status"),
    );
  }
  return [hooks!, ...others];
}
