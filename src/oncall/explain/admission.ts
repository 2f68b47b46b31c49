/** Admission rules that may refuse a deletion, or the write that removes a finalizer. No request is tried. */
import type * as admission from "kubernetes-types/admissionregistration/v1.d.ts";
import type { EndpointSlice } from "kubernetes-types/discovery/v1.d.ts";
import { Namespace, Service } from "../../kube/builtin.ts";
import { groupOf, kindOf } from "../../kube/kind.ts";
import { nameOf, type KubeObject, type LabelSelector } from "../../kube/object.ts";
import { matchesSelector } from "../../kube/selector.ts";
import { isKind, type Facts } from "../facts.ts";
import { advise, cause, describing, type Finding } from "../finding.ts";

type Operation = "DELETE" | "UPDATE";

interface Match {
  rules?: (admission.RuleWithOperations & { resources?: string[]; resourceNames?: string[]; scope?: string })[];
  objectSelector?: LabelSelector;
  namespaceSelector?: LabelSelector;
}

const apiVersion = "admissionregistration.k8s.io/v1";
const webhookKinds = ["ValidatingWebhookConfiguration", "MutatingWebhookConfiguration"].map((kind) =>
  kindOf<admission.ValidatingWebhookConfiguration>({ apiVersion, kind }),
);
const Policy = kindOf<admission.ValidatingAdmissionPolicy>({ apiVersion, kind: "ValidatingAdmissionPolicy" });
const Binding = kindOf<admission.ValidatingAdmissionPolicyBinding>({
  apiVersion,
  kind: "ValidatingAdmissionPolicyBinding",
});
const Slice = kindOf<EndpointSlice>({ apiVersion: "discovery.k8s.io/v1", kind: "EndpointSlice" });

export function admissionObstacles(facts: Facts, object: KubeObject, operation: Operation): Finding[] {
  return [...webhooks(facts, object, operation), ...policies(facts, object, operation)];
}

function covers(facts: Facts, object: KubeObject, operation: Operation, match: Match): boolean {
  const { rules = [], objectSelector = {}, namespaceSelector = {} } = match;
  const { labels, namespace, name } = object.metadata;
  const has = (values: string[] = [], value = ""): boolean => values.some((one) => [value, "*", "*/*"].includes(one));
  const ruled = rules.some(
    (rule) =>
      has(rule.operations, operation) &&
      has(rule.apiGroups, groupOf(object)) &&
      has(rule.resources, facts.served(object)?.plural) &&
      has([rule.scope ?? "*"], namespace ? "Namespaced" : "Cluster") &&
      has(rule.resourceNames ?? ["*"], name),
  );
  if (!ruled || !matchesSelector(objectSelector, labels)) return false;
  const home = namespace ? facts.get(Namespace, { name: namespace }) : isKind(object, Namespace) && object;
  return !home || matchesSelector(namespaceSelector, home.metadata.labels);
}

/** What is wrong with a webhook's Service, if that can be seen. */
function outage(facts: Facts, { name, namespace }: admission.ServiceReference): string | undefined {
  const service = facts.get(Service, { name, namespace }, true);
  if (service === null) return `its Service ${namespace}/${name} does not exist`;
  if (!service || service.spec?.type === "ExternalName") return undefined;
  const selector = { matchLabels: { "kubernetes.io/service-name": name } };
  const endpoints = facts.list(Slice, { namespace, selector, whole: true })?.flatMap((slice) => slice.endpoints ?? []);
  const down = endpoints?.every(({ conditions }) => conditions?.ready === false);
  return down ? `its Service ${namespace}/${name} has no ready endpoint` : undefined;
}

function webhooks(facts: Facts, object: KubeObject, operation: Operation): Finding[] {
  const act = operation === "DELETE" ? "the deletion" : "the removal of a finalizer";
  const configurations = webhookKinds.flatMap((kind) => facts.list(kind, { whole: true }) ?? []);
  return configurations.flatMap((configuration) =>
    (configuration.webhooks ?? []).flatMap((webhook): Finding[] => {
      if (!covers(facts, object, operation, webhook)) return [];
      const {
        name,
        failurePolicy,
        clientConfig: { service },
      } = webhook;
      const strict = failurePolicy !== "Ignore";
      const fault = strict && service && outage(facts, service);
      if (!fault) {
        const doubtful = operation === "DELETE" || (strict && !service);
        return doubtful ? [{ text: `webhook ${name} of ${nameOf(configuration)} must allow ${act}` }] : [];
      }
      const next = [
        {
          purpose: "Bring the webhook's server back",
          command: ["kubectl", "get", "deployments,pods,services", "-n", service.namespace],
        },
        advise(
          "If it is gone for good, remove the webhook. What it checked then goes unchecked",
          "kubectl edit",
          configuration,
        ),
      ];
      const text = `webhook ${name} blocks ${act}: ${fault}`;
      return [{ text, inferred: true, cause: cause("webhook-down", `admission webhook ${name} is down`, ...next) }];
    }),
  );
}

function policies(facts: Facts, object: KubeObject, operation: Operation): Finding[] {
  const applies = (match: admission.MatchResources = {}, rules = match.resourceRules): boolean =>
    covers(facts, object, operation, { ...match, rules }) &&
    !covers(facts, object, operation, { rules: match.excludeResourceRules });
  return (facts.list(Policy, { whole: true }) ?? []).flatMap((policy): Finding[] => {
    const { name } = policy.metadata;
    const { matchConstraints, validations = [], variables = [] } = policy.spec ?? {};
    const aboutFinalizers = [...validations, ...variables].some(({ expression }) => expression.includes("finalizers"));
    if ((operation === "UPDATE" && !aboutFinalizers) || !applies(matchConstraints)) return [];
    const enforced = facts
      .list(Binding, { whole: true })
      ?.some(
        ({ spec }) =>
          spec?.policyName === name &&
          spec.validationActions?.includes("Deny") &&
          applies(spec.matchResources, spec.matchResources?.resourceRules ?? matchConstraints?.resourceRules),
      );
    if (!enforced) return [];
    const [code, act] =
      operation === "DELETE"
        ? (["delete-refused", "deletion"] as const)
        : (["update-refused", "the removal of finalizers"] as const);
    const summary = `ValidatingAdmissionPolicy ${name} may refuse ${act}`;
    const rules = validations.map(({ message, expression }) => message ?? expression).join("; ");
    return [
      {
        text: `${summary}: ${rules}`,
        inferred: true,
        cause: cause(code, summary, describing(policy, "Read what the policy asks for")),
      },
    ];
  });
}
