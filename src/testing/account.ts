import type { Role } from "kubernetes-types/rbac/v1.d.ts";
import { Namespace } from "../kube/builtin.ts";
import type { Client } from "../kube/client.ts";
import { digest } from "../lifecycle/record.ts";
import { applyAll, documentOf, shortName, type Document } from "../manifests/document.ts";
import { rbacOf } from "../manifests/rbac.ts";
import type { Launch } from "../runtime/launch.ts";
import type { Cluster } from "./cluster.ts";
import { until } from "./until.ts";

/** Installs an operator's generated RBAC, and gives the path of a kubeconfig for its account. */
export async function accountFor(cluster: Cluster, admin: Client, launch: Launch): Promise<string> {
  const rbacIn = (home: string): Promise<Document[]> => rbacOf(launch, home, (kind) => admin.resolve(kind));
  // A restart finds its account again, as in a real cluster, while operators of other tests get their own.
  const namespace = `operator-${digest([launch.name, launch.options.namespaces ?? (await rbacIn("any"))]).slice(0, 12)}`;
  const name = shortName(launch.name);
  const documents = await rbacIn(namespace);
  await applyAll(admin, [documentOf(Namespace, { metadata: { name: namespace } }), ...documents]);
  // The authorizer learns of roles through a watch, a moment after they are stored.
  const user = `system:serviceaccount:${namespace}:${name}`;
  for (const request of (documents as Role[]).flatMap(requestsIn))
    await until(() => isAllowed(admin, user, request), `the generated roles to allow ${JSON.stringify(request)}`);
  return cluster.kubeconfigFor({ namespace, name });
}

/** One request that each of a role's rules allows. */
const requestsIn = ({ metadata, rules = [] }: Role): object[] =>
  rules.map(({ apiGroups, resources, resourceNames, verbs }) => {
    const [resource, subresource] = resources![0]!.split("/");
    const target = { namespace: metadata?.namespace, name: resourceNames?.[0] };
    return { ...target, group: apiGroups![0], resource, subresource, verb: verbs[0] };
  });

async function isAllowed(admin: Client, user: string, resourceAttributes: object): Promise<boolean> {
  const review = { spec: { user, resourceAttributes } };
  const reply = await admin.request("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", review);
  return (reply as { status: { allowed: boolean } }).status.allowed;
}
