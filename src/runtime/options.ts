import type { WatchOptions } from "../cache/cache.ts";
import type { ClientOptions } from "../kube/options.ts";
import type { Duration } from "../kube/duration.ts";
import { groupOf, type Kind } from "../kube/kind.ts";
import type { Logger } from "../kube/logger.ts";
import type { KubeObject, LabelSelector, Ref } from "../kube/object.ts";
import type { PlanOptions } from "../lifecycle/plan.ts";
import type { Use, Verb } from "../lifecycle/step.ts";
import type { ElectionOptions } from "./election.ts";
import type { Address } from "./endpoints.ts";

export const defaultGrace = "25s";

/** Where and how an operator runs. What `start` or `run` is given overrides what the constructor was. */
export interface RunOptions extends Omit<ClientOptions, "name"> {
  /** Default: all. */
  namespaces?: string[];
  /** Default: JSON lines on standard output, at the level in `LOG_LEVEL`. */
  log?: Logger;
  /** How long running steps get to finish when the operator stops. Default: 25 s, within a Pod's 30. */
  shutdownGrace?: Duration;
  /** How long one watch lasts; a connection that has gone silent is noticed a fifth later. Default: 45 s. */
  watchTimeout?: Duration;
  /** Work only while holding a Lease named after the operator. Default: on in a cluster, off outside. */
  leaderElection?: boolean | ElectionOptions;
  /** Where `/healthz` and `/readyz` are. Default: port 8081 in a cluster; outside, a free port on loopback. */
  probes?: false | Address;
  /** Where `/metrics` is. Default: port 8080 in a cluster; outside, a free port on loopback. */
  metrics?: false | Address;
}

export interface ControllerOptions<T extends KubeObject> extends PlanOptions<T> {
  /** For logs, metrics and the finalizer. Default: the kind in lower case. */
  name?: string;
  /** Default: `<operator's name>/<controller's name>`. Controllers with different scopes need different finalizers. */
  finalizer?: string;
  /** Keep Ready, Synced and Deleting in the status. Default: on for a kind from `defineKind` that has parts here. */
  conditions?: boolean;
  /** The scope. A live object that leaves it is released with nothing destroyed. Default: every object. */
  selector?: LabelSelector;
  namespaceSelector?: LabelSelector;
  filter?: (object: T) => boolean;
  /** Kinds whose changes wake the object that their ownerReferences name. */
  owns?: Kind[];
  /** Other kinds that the controller works with; see `watches`. */
  uses?: Use[];
  /** Cache only metadata, and read an object whole when a step is to run. `filter` then sees only metadata. */
  metadataOnly?: boolean;
  /** How many objects are worked on at once. Default: 16. */
  concurrency?: number;
  /** How often every object is visited although nothing changed. Default: 10 h. */
  resync?: Duration;
}

/**
 * A kind to watch, and which of the controller's objects each change concerns.
 *
 * @example uses: [watches(ConfigMap, ({ metadata }) => ({ namespace: metadata.namespace, name: "site" }))]
 */
export function watches<K extends KubeObject>(
  kind: Kind<K>,
  wakes: (changed: K) => Ref | Ref[] | undefined,
  { verbs = [], ...options }: WatchOptions & { verbs?: Verb[] } = {},
): Use {
  return { kind, verbs, watch: { ...options, wakes: (changed) => wakes(changed as K) } };
}

/** A watch on `kind` that wakes the owners of kind `owner`. */
export const ownedBy = (kind: Kind, owner: Kind): Use =>
  watches(
    kind,
    ({ metadata: { namespace, ownerReferences = [] } }) =>
      ownerReferences
        .filter((ref) => ref.kind === owner.kind && groupOf(ref) === groupOf(owner))
        .map(({ name }) => ({ name, namespace })),
    { verbs: ["get", "create", "patch", "delete"] },
  );
