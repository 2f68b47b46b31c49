import type { Container, EnvVarSource } from "kubernetes-types/core/v1.d.ts";
import { ConfigMap, Secret, type Pod } from "../../kube/builtin.ts";
import type { Client } from "../../kube/client.ts";
import type { ObjectOf } from "../../kube/kind.ts";

export type PodObject = ObjectOf<typeof Pod>;
type Env = Record<string, string>;

/** A container as the kubelet would start it. */
export interface Invocation {
  name: string;
  /** Its command and arguments. */
  argv: string[];
  env: Env;
}

/** What a Pod refers to is not there, so it stays Pending. */
export class Missing extends Error {}

/** `$$` is a dollar sign, and a `$(NAME)` that is not defined stays as it is. */
const expand = (text: string, env: Map<string, string>): string =>
  text.replace(/\$\$|\$\(([^)]*)\)/g, (whole, name?: string) => (name === undefined ? "$" : (env.get(name) ?? whole)));

/** Resolves the init containers and then the others. Throws `Missing`. */
export async function invocationsOf(client: Client, pod: PodObject): Promise<Invocation[]> {
  const { initContainers = [], containers = [], volumes = [] } = pod.spec ?? {};
  const read = async (kind: "Secret" | "ConfigMap", ref?: { name?: string; optional?: boolean }): Promise<Env> => {
    if (!ref) return {};
    const target = { namespace: pod.metadata.namespace, name: ref.name ?? "" };
    const found = await (kind === "Secret" ? client.get(Secret, target) : client.get(ConfigMap, target));
    if (!found && !ref.optional) throw new Missing(`${kind} "${target.name}" not found`);
    const decode = (value: string): string => (kind === "Secret" ? Buffer.from(value, "base64").toString() : value);
    return Object.fromEntries(Object.entries(found?.data ?? {}).map(([key, value]) => [key, decode(value)]));
  };
  const valueOf = async ({ secretKeyRef, configMapKeyRef, fieldRef }: EnvVarSource): Promise<string | undefined> => {
    const ref = secretKeyRef ?? configMapKeyRef;
    if (!ref) return fieldRef && fieldOf(pod, fieldRef.fieldPath);
    const value = (await read(secretKeyRef ? "Secret" : "ConfigMap", ref))[ref.key];
    if (value === undefined && !ref.optional) throw new Missing(`key "${ref.key}" not found in "${ref.name}"`);
    return value;
  };
  const resolve = async (container: Container): Promise<Invocation> => {
    const { name, command = [], args = [] } = container;
    const env = new Map<string, string>();
    for (const { prefix = "", secretRef, configMapRef } of container.envFrom ?? []) {
      const data = { ...(await read("ConfigMap", configMapRef)), ...(await read("Secret", secretRef)) };
      for (const [key, value] of Object.entries(data)) env.set(prefix + key, value);
    }
    for (const variable of container.env ?? []) {
      const value = variable.valueFrom ? await valueOf(variable.valueFrom) : expand(variable.value ?? "", env);
      if (value !== undefined) env.set(variable.name, value);
    }
    return { name, argv: [...command, ...args].map((word) => expand(word, env)), env: Object.fromEntries(env) };
  };
  for (const { secret, configMap } of volumes) {
    await read("Secret", secret && { name: secret.secretName, optional: secret.optional });
    await read("ConfigMap", configMap);
  }
  return Promise.all([...initContainers, ...containers].map(resolve));
}

function fieldOf({ metadata, spec }: PodObject, path: string): string {
  const [, map, key = ""] = /^metadata\.(labels|annotations)\['(.*)'\]$/.exec(path) ?? [];
  if (map) return metadata[map as "labels" | "annotations"]?.[key] ?? "";
  const fields: Record<string, string | undefined> = {
    "metadata.name": metadata.name,
    "metadata.namespace": metadata.namespace,
    "metadata.uid": metadata.uid,
    "spec.nodeName": spec?.nodeName,
    "spec.serviceAccountName": spec?.serviceAccountName,
  };
  // The other fields that the server accepts are all addresses.
  return fields[path] ?? "127.0.0.1";
}
