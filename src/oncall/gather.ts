import pLimit from "p-limit";
import type { Client } from "../kube/client.ts";
import type { Discovered } from "../kube/discovery.ts";
import type { KubeObject } from "../kube/object.ts";
import { Facts, type Answer, type Question } from "./facts.ts";

/** A cluster, and the kinds that it serves. */
export interface Session {
  client: Client;
  discovered: Discovered;
  /** Default: `Date.now`. */
  clock?: () => number;
  onProgress?: (done: number, asked: number) => void;
}

/** How many requests are in flight at once. */
export const concurrency = 16;

export const openSession = async (client: Client): Promise<Session> => ({
  client,
  discovered: await client.discover(),
});

/**
 * Reads whatever `think` asks of its facts, and returns what it makes of them once it asks nothing more. It only
 * reads. A read that fails is listed in `facts.unread()`.
 */
export async function gather<V>(session: Session, think: (facts: Facts) => V, { examinable = 20 } = {}): Promise<V> {
  const { client, discovered, clock = Date.now, onProgress } = session;
  // Taken before any read, so that a slow survey cannot make a Lease look expired.
  const facts = new Facts(discovered, clock(), examinable);
  const limit = pLimit(concurrency);
  for (let done = 0; ;) {
    const result = think(facts);
    if (facts.open.size === 0) return result;
    const asked = done + facts.open.size;
    await limit.map([...facts.open.values()], async (question) => {
      facts.learn(question, await answer(client, question));
      onProgress?.(++done, asked);
    });
  }
}

async function answer(client: Client, { kind, name, whole, ...options }: Question): Promise<Answer> {
  const items: KubeObject[] = [];
  const keep = (object: KubeObject | undefined): void => {
    if (!object) return;
    // The bulk of most metadata, and of use only to tell who added a finalizer.
    if (!object.metadata.finalizers) object.metadata.managedFields = undefined;
    items.push(object);
  };
  try {
    if (name) keep(await client.get(kind, { name, namespace: options.namespace }, { metadataOnly: !whole }));
    else await client.each(kind, { ...options, metadataOnly: !whole }, keep);
    return { items };
  } catch (error) {
    return { error };
  }
}
