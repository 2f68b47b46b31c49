import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import pLimit from "p-limit";
import { etcdFlags } from "../src/testing/control-plane.ts";
import type { Cluster } from "../src/testing/index.ts";
import { namespace, Widget } from "./widgets.ts";

/** The most operations that etcd takes in one transaction. */
const batchSize = 128;
const etcdEndpoints = etcdFlags()
  .find((flag) => flag.startsWith("--listen-client-urls="))!
  .replace("listen-client-urls", "endpoints");
const widgetGroup = Widget.crd.spec.group;

/** A widget as etcd holds it. */
export interface Stored {
  name: string;
  text: string;
  /** Default: the widgets' own. */
  group?: string;
}

const keyOf = (name: string, group = widgetGroup): string => `/registry/${group}/widgets/${namespace}/${name}`;

async function etcdctl({ kubectlPath, dir }: Cluster, args: string[], input = ""): Promise<string> {
  const flags = [etcdEndpoints, "--dial-timeout=1m", "--command-timeout=1m"];
  const running = promisify(execFile)(join(dirname(kubectlPath), "etcdctl"), [...flags, ...args], {
    cwd: dir,
    env: {},
  });
  // It can fail before it reads its input; the promise reports why.
  running.child.stdin?.on("error", () => {}).end(input);
  return (await running).stdout;
}

export async function readStored(cluster: Cluster, name: string): Promise<Stored> {
  const text = await etcdctl(cluster, ["get", "--print-value-only", keyOf(name)]);
  assert(text, `etcd does not hold ${name}`);
  // etcdctl adds a newline.
  return { name, text: text.slice(0, -1) };
}

/** The same bytes, but for the name, the UID and the group. The model's name must stand for nothing else in it. */
export function copyOf(model: Stored, name: string, group = widgetGroup): Stored {
  const { uid } = (JSON.parse(model.text) as Widget).metadata;
  const text = model.text
    .replaceAll(model.name, name)
    .replaceAll(uid, randomUUID())
    .replaceAll(`"${Widget.apiVersion}"`, `"${group}/v1"`);
  return { name, text, group };
}

/** Writes past the API server. The widgets of one transaction share a resource version. */
export async function store(cluster: Cluster, widgets: Stored[]): Promise<void> {
  const starts = Array.from({ length: Math.ceil(widgets.length / batchSize) }, (_, index) => index * batchSize);
  await pLimit(4).map(starts, async (start) => {
    const puts = widgets
      .slice(start, start + batchSize)
      .map(({ name, group, text }) => `put ${keyOf(name, group)} ${JSON.stringify(text)}\n`);
    // Three lists, each ended by an empty line: conditions, what to do if they hold, and what if not.
    assert.match(await etcdctl(cluster, ["txn"], `\n${puts.join("")}\n\n`), /^SUCCESS/);
  });
}

/** Like `store`, with the API server stopped, so that it reads them as one list and not event by event. */
export async function seed(cluster: Cluster, widgets: Stored[]): Promise<void> {
  console.error(`  seeding ${widgets.length} widgets`);
  await cluster.stopApiServer();
  await store(cluster, widgets);
  await cluster.startApiServer();
}
