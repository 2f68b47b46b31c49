import { contextWith, type Client, type Context, type KubeObject } from "../core.ts";

const home = Symbol("home");
const cluster = Symbol("cluster");

type Placed<T extends KubeObject> = Context<T> & { [home]?: Context<T>; [cluster]?: string };

/**
 * A context in which parts work in the cluster that `client` reaches. There they read live and poll, and set no
 * ownerReference. The owner, its record and its witness stay where they are. `id` names the cluster in the record.
 */
export function inCluster<T extends KubeObject>(ctx: Context<T>, client: Client, id: string): Context<T> {
  const cached = (): never => {
    throw new Error("nothing is watched in another cluster; read through ctx.client");
  };
  const changes: Partial<Placed<T>> = { client, cached, [home]: homeOf(ctx), [cluster]: id };
  return contextWith(ctx, changes);
}

/** The context of the owner's own cluster. */
export const homeOf = <T extends KubeObject>(ctx: Placed<T>): Context<T> => ctx[home] ?? ctx;

/** The `id` of the other cluster, or nothing in the owner's own. */
export const clusterOf = <T extends KubeObject>(ctx: Placed<T>): string | undefined => ctx[cluster];
