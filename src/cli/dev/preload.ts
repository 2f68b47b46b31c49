/** Loaded before the user's entry file. It sends each operator to the local control plane, whatever its options say. */
import { setTimeout as sleep } from "node:timers/promises";
import { CustomResourceDefinition } from "../../kube/builtin.ts";
import { Client } from "../../kube/client.ts";
import { conditionOf } from "../../kube/object.ts";
import { crdsOf } from "../../manifests/crds.ts";
import { applyAll } from "../../manifests/document.ts";
import { launches, type Launch } from "../../runtime/launch.ts";
import type { RunOptions } from "../../runtime/options.ts";
import { readableLog } from "./log.ts";

const kubeconfig = process.env.KUBECONFIG;

async function prepare({ definitions }: Launch): Promise<RunOptions> {
  const client = new Client({ kubeconfig });
  try {
    const crds = crdsOf(definitions);
    await applyAll(client, crds);
    for (const { metadata } of crds) await established(client, metadata!.name!);
  } finally {
    await client.close();
  }
  // tsx kills a process that takes more than 5 s to stop.
  return { kubeconfig, context: undefined, log: readableLog, leaderElection: false, shutdownGrace: "2s" };
}

async function established(client: Client, name: string): Promise<void> {
  for (; ; await sleep(50)) {
    const crd = await client.get(CustomResourceDefinition, { name });
    if (!crd || conditionOf(crd, "Established")?.status === "True") return;
    const names = conditionOf(crd, "NamesAccepted");
    if (names?.status === "False") throw new Error(`the CRD ${name} was refused: ${names.message}`);
  }
}

launches.subscribe((message) => {
  const launch = message as Launch;
  launch.overrides = prepare(launch);
});
