import { setTimeout as sleep } from "node:timers/promises";
import { conditionOf, hasFinalizer, isApiError, isTerminating, kindOf, milliseconds, nameOf } from "../core.ts";
import type { Client, Duration, KubeObject } from "../core.ts";
import { firstOf } from "./guard.ts";
import { AppliedHook, PreDeleteHook, type Hook } from "./kinds.ts";
import { finalizers, releaseAnnotation } from "./names.ts";
import { isReleasing } from "./supervisor.ts";

async function firstLive(client: Client, { metadata, spec }: Hook): Promise<string | undefined> {
  const isProtected = (object: KubeObject): boolean =>
    hasFinalizer(object, finalizers.target(metadata.name)) && !isTerminating(object);
  try {
    return await firstOf(client, kindOf(spec.target), isProtected);
  } catch (error) {
    // Whether such a hook holds anything is for the controller to say, when the hook is deleted.
    if (isApiError(error, "KindNotServed", "Forbidden")) return undefined;
    throw error;
  }
}

/**
 * Deletes every hook, and waits until the running controller has taken all its finalizers away. It refuses, changing
 * nothing, while a hook protects a live object, unless that hook is released or `release` is set: a GitOps tool that
 * prunes the controller along with the targets must not win a race against their backups.
 */
export async function uninstall(
  client: Client,
  { release = false, timeout = "4m" }: { release?: boolean; timeout?: Duration } = {},
): Promise<void> {
  const end = Date.now() + milliseconds(timeout);
  const hooks = await client.list(PreDeleteHook);
  for (const hook of release ? [] : hooks.filter((one) => !isReleasing(one))) {
    const live = await firstLive(client, hook);
    if (!live) continue;
    const remedy = `kubectl annotate predeletehooks --all ${releaseAnnotation}=true`;
    throw new Error(`${nameOf(hook)} still protects ${live}. To give up the protection, destroying nothing: ${remedy}`);
  }
  for (const hook of hooks) {
    if (release && !isReleasing(hook))
      await client.patch(PreDeleteHook, hook, { metadata: { annotations: { [releaseAnnotation]: "true" } } });
    await client.delete(PreDeleteHook, hook);
  }
  for (;;) {
    const [left] = [...(await client.list(PreDeleteHook)), ...(await client.list(AppliedHook))];
    if (!left) return;
    const why = conditionOf(left, "Deleting")?.message ?? "is the controller running?";
    if (Date.now() >= end) throw new Error(`${nameOf(left)} has not gone: ${why}`);
    await sleep(500);
  }
}
