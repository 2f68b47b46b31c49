import { isUtf8 } from "node:buffer";
import { readdir, readFile, stat } from "node:fs/promises";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { LineCounter, parseAllDocuments, type Tags } from "yaml";
import { CustomResourceDefinition } from "../../kube/builtin.ts";
import type { Client } from "../../kube/client.ts";
import { parseCrd, type Crd } from "./crd.ts";

/** kubectl's dialect: `yes` is true and `<<` merges, but dates and times stay text. */
const dialect = {
  version: "1.1",
  customTags: (tags: Tags): Tags =>
    tags.filter((tag) => typeof tag === "string" || !(tag.tag.endsWith(":timestamp") || tag.format === "TIME")),
  prettyErrors: false,
  logLevel: "error",
} as const;

/** The CRDs in a file, in a folder's YAML and JSON files, or on stdin for `-`. Other objects are passed over. */
export async function crdsAt(path: string): Promise<Crd[]> {
  const source = path === "-" ? "stdin" : path;
  const found = path === "-" ? crdsIn(await buffer(process.stdin), source) : await crdsOnDisk(path);
  if (found.length === 0) throw new Error(`${source} holds no CustomResourceDefinition`);
  return found;
}

/** The cluster's CRD of that name, such as `backups.velero.io`. */
export async function crdNamed(client: Client, name: string): Promise<Crd> {
  const crd = await client.get(CustomResourceDefinition, { name });
  if (!crd) throw new Error(`the cluster has no CustomResourceDefinition ${name}; "kubectl get crds" lists the names`);
  return parseCrd(crd, "the cluster");
}

async function crdsOnDisk(path: string): Promise<Crd[]> {
  const files = (await stat(path)).isDirectory()
    ? (await readdir(path)).filter((name) => /^[^.].*\.(ya?ml|json)$/i.test(name)).map((name) => join(path, name))
    : [path];
  const found: Crd[] = [];
  for (const file of files) found.push(...crdsIn(await readFile(file), file));
  return found;
}

export function crdsIn(bytes: Uint8Array, source: string): Crd[] {
  const text = legacyHookDecode(bytes, "utf-8");
  if (text.includes("\0") || (text.includes("\uFFFD") && !isUtf8(bytes))) {
    throw new Error(`${source} is not Unicode text; save it as UTF-8`);
  }
  const lineCounter = new LineCounter();
  const at = (offset: number): string => `${source}:${lineCounter.linePos(offset).line}`;
  return parseAllDocuments(text.replace(/\r\n?/g, "\n"), { ...dialect, lineCounter }).flatMap((document) => {
    const [error] = document.errors;
    if (error) throw new Error(`${at(error.pos[0])}: not valid YAML or JSON: ${error.message}`);
    const where = at(document.contents?.range[0] ?? 0);
    let value: unknown;
    try {
      // The round trip refuses an alias that contains itself.
      value = JSON.parse(JSON.stringify(document.toJS() ?? null));
    } catch (cause) {
      throw new Error(`${where}: not valid YAML or JSON: ${(cause as Error).message}`, { cause });
    }
    return crdsAmong(value).map((crd) => parseCrd(crd, where));
  });
}

function crdsAmong(value: unknown): unknown[] {
  if (Array.isArray(value)) return value.flatMap(crdsAmong);
  const { apiVersion, kind, items } = (value ?? {}) as Record<string, unknown>;
  if (kind === "CustomResourceDefinition") return [value];
  if (kind === "List") return crdsAmong(items);
  // The API server's own list names the kind only once.
  const isCrdList = kind === "CustomResourceDefinitionList" && Array.isArray(items);
  return isCrdList ? items.map((item: object) => ({ apiVersion, ...item })) : [];
}
