import { digest, done, keyOf, messageOf, need, Pending, resultOf, Secret } from "../../core.ts";
import type { Context, Duration, Handler, KubeObject, Part, Step } from "../../core.ts";
import { isWitnessUse } from "../cascade.ts";
import { inCluster } from "../cluster.ts";
import { vet } from "./kubeconfig.ts";
import { Link } from "./link.ts";

export interface RemoteOptions {
  /** Tells this cluster from the object's others, in the record. Default: `remote`. */
  id?: string;
  /** The Secret's key. Default: `kubeconfig`. */
  key?: string;
  /** How often a live object is built again, since nothing is watched over there. Default: 1 min. */
  poll?: Duration;
  /** The namespace by whose UID the cluster is known; the credentials must be able to get it. Default: `kube-system`. */
  landmark?: string;
  /** Whether a kubeconfig may point at this server. Default: any with https. */
  allowServer?: (server: URL) => boolean;
}

/** Gives the same parts or hooks, at work in the other cluster. */
export interface Remote<T extends KubeObject> {
  (hooks: Step<T>[]): (Step<T> & Part<T>)[];
  (parts: Part<T>[]): Part<T>[];
}

type Movable<T extends KubeObject> = Part<T> & Partial<Step<T>>;

const idleLifetime = 600_000;

/**
 * Another cluster, reached through a kubeconfig in a Secret, which is held as a need.
 *
 * @example
 * const inTarget = remote<ObjectOf<typeof Addon>>((addon) => addon.spec.kubeconfigSecret);
 * operator.control(Addon, { parts: inTarget([child("agent", Deployment, agentFor)]) });
 */
export function remote<T extends KubeObject>(
  secretOf: (object: T) => string | { name: string; namespace?: string } | undefined,
  { id = "remote", key = "kubeconfig", poll = "1m", landmark = "kube-system", allowServer }: RemoteOptions = {},
): Remote<T> {
  const kubeconfig = need(Secret, secretOf, { id });
  const slot = `remote/${id}`;
  const acceptance = `remote.lastrites.dev/${id}`;
  /** By the Secret's content, so that a rotated one gets a new link and the old one falls idle. */
  const links = new Map<string, { link: Link; expiry: NodeJS.Timeout }>();

  async function linkFor(ctx: Context<T>): Promise<Link> {
    const secret = await ctx.need(kubeconfig);
    const source = `Secret ${keyOf(secret)}`;
    const encoded = secret.data?.[key];
    if (!encoded) throw new Pending(`${source} has no key "${key}"`);
    const version = digest(source, encoded);
    const config =
      links.get(version)?.link.config ??
      (await vet(Buffer.from(encoded, "base64")).catch((cause: unknown) => {
        throw new Error(`the kubeconfig in ${source} is refused: ${messageOf(cause)}`, { cause });
      }));
    if (allowServer && !allowServer(config.server))
      throw new Error(`the kubeconfig in ${source} is refused: this operator may not connect to its server`);
    if (!links.has(version)) {
      const link = new Link(config, `cluster ${config.server.host} (${source})`, landmark, ctx.record.operator);
      const expire = (): unknown => (link.busy ? expiry.refresh() : links.delete(version) && link.close());
      const expiry = setTimeout(expire, idleLifetime).unref();
      links.set(version, { link, expiry });
    }
    const { link, expiry } = links.get(version)!;
    expiry.refresh();
    for (const value of config.secrets) ctx.conceal(value);
    return link;
  }

  /** In any other cluster than the one that we built in, everything would look gone. */
  async function insistOn(identity: string, object: T, ctx: Context<T>): Promise<void> {
    const known = ctx.load(slot) as string | undefined;
    if (known === identity) return;
    if (known && object.metadata.annotations?.[acceptance] !== identity)
      throw new Pending(
        `the kubeconfig now leads to another cluster than ${known}; point it back, ` +
          `or leave behind all that is there with the annotation ${acceptance}=${identity}`,
      );
    await ctx.save({ [slot]: identity });
    if (known) ctx.event("Warning", "ClusterReplaced", `whatever was made in cluster ${known} is left there`);
  }

  const there = (handler: Handler<T>, final = false): Handler<T> =>
    async function (object, ctx) {
      ctx.requeueAfter(poll);
      const link = await linkFor(ctx);
      await insistOn(await link.identity(), object, ctx);
      const result = await link.use(ctx.signal, (bare) => {
        const client = bare.with({ onObject: (read) => ctx.conceal(read) });
        return resultOf(handler, object, inCluster(ctx, client, id));
      });
      // This answer is stored for good, and the address may have come to stand for another cluster since the probe.
      if (final && result.outcome === "done") await insistOn(await link.confirm(), object, ctx);
      return result;
    };

  /** A step that builds nothing must still know, when the time comes, which cluster was meant. */
  const remember: Handler<T> = (object, ctx) => (ctx.load(slot) ? done() : there(() => done())(object, ctx));

  const move = ({ run, reconcile, cleanup, release, ...rest }: Movable<T>): Movable<T> => ({
    ...rest,
    needs: [kubeconfig, ...(rest.needs ?? [])],
    // All else is used with the kubeconfig's rights, and not with the operator's.
    uses: rest.uses?.filter(isWitnessUse),
    heirs: rest.heirs?.map((heir) => ({ cluster: id, part: (name) => move(heir.part(name)) })),
    reconcile: reconcile ? there(reconcile) : remember,
    run: run && there(run, true),
    cleanup: cleanup && there(cleanup, true),
    release: release && there(release),
  });
  return ((steps: Part<T>[]) => steps.map(move)) as Remote<T>;
}
