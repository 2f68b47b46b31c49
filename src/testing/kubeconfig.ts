import { randomUUID } from "node:crypto";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { parse } from "yaml";
import type { ServerTls } from "./certificates.ts";

export interface Access {
  url: string;
  ca: string;
  token: string;
  namespace?: string;
}

/** Writes a new kubeconfig in `dir` that only its owner can read, and gives its path. */
export async function writeKubeconfig(dir: string, { url, ca, token, namespace }: Access): Promise<string> {
  const name = "lastrites";
  const config = {
    apiVersion: "v1",
    kind: "Config",
    clusters: [{ name, cluster: { server: url, "certificate-authority-data": Buffer.from(ca).toString("base64") } }],
    users: [{ name, user: { token } }],
    contexts: [{ name, context: { cluster: name, user: name, namespace } }],
    "current-context": name,
  };
  const path = join(dir, `kubeconfig-${randomUUID().slice(0, 8)}`);
  await writeFile(path, JSON.stringify(config, null, 2), { mode: 0o600, flag: "wx" });
  return path;
}

/** Writes a kubeconfig that has the identity of the one at `path`, and leads to a proxy at `url`. */
export async function redirected(cluster: { dir: string; tls: ServerTls }, path: string, url: string): Promise<string> {
  const { users, contexts } = parse(await readFile(path, "utf8")) as {
    users?: { user?: { token?: string } }[];
    contexts?: { context?: { namespace?: string } }[];
  };
  const token = users?.[0]?.user?.token;
  if (!token) throw new Error("The kubeconfig has no bearer token. Use one from kubeconfigFor().");
  return writeKubeconfig(cluster.dir, { url, ca: cluster.tls.ca, token, namespace: contexts?.[0]?.context?.namespace });
}
