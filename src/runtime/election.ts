import { randomBytes } from "node:crypto";
import { hostname } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { Lease } from "../kube/builtin.ts";
import type { Client } from "../kube/client.ts";
import { milliseconds, timer, type Duration } from "../kube/duration.ts";
import { isApiError, messageOf } from "../kube/errors.ts";
import type { ObjectOf } from "../kube/kind.ts";
import type { Logger } from "../kube/logger.ts";
import { microTimestamp } from "../kube/object.ts";

export interface ElectionOptions {
  /** Where the Lease is. Default: the Pod's namespace, or the context's. */
  namespace?: string;
  /** Must differ between replicas. Default: the host's name and a random suffix. */
  identity?: string;
  /** How long a standby waits, after the last renewal that it saw, before it takes over. Default: 15 s. */
  leaseDuration?: Duration;
  /** How long a leader works on after its last renewal. Default: 10 s. */
  renewDeadline?: Duration;
  /** The time between renewals. Default: 2 s. */
  retryPeriod?: Duration;
}

interface Candidacy {
  name: string;
  namespace: string;
  client: Client;
  log: Logger;
  onWon: () => void;
  onLost: (why: Error) => void;
}

export const operatorLabel = "lastrites.dev/operator";

type Seen = ObjectOf<typeof Lease>;

/**
 * One replica's bid for a Lease, which it wins at most once.
 *
 * Guarantee: `holds()` turns false `renewDeadline` after the last successful renewal was sent, and a rival waits
 * `leaseDuration` from when it saw that renewal. No two machines' clocks are compared.
 */
export class Election {
  readonly identity: string;
  readonly #ref: { name: string; namespace: string };
  readonly #times: Record<"lease" | "deadline" | "retry", number>;
  readonly #abort = new AbortController();
  #state: "standby" | "leading" | "over" = "standby";
  /** The Lease as last seen, and when it may be taken from its holder. */
  #lease?: Seen;
  #expires = 0;
  /** By both clocks: the monotonic one stands still while a machine sleeps, and the other can be set back. */
  #renewed = { monotonic: 0, wall: 0 };
  #alarm?: NodeJS.Timeout;
  #loop?: Promise<void>;
  #complaint?: string;

  constructor(
    private readonly candidacy: Candidacy,
    options: ElectionOptions,
  ) {
    const { leaseDuration = "15s", renewDeadline = "10s", retryPeriod = "2s" } = options;
    const [lease, deadline] = [milliseconds(leaseDuration), milliseconds(renewDeadline)];
    const retry = milliseconds(retryPeriod);
    if (!(retry > 0 && retry < deadline && deadline < lease))
      throw new Error("leaderElection needs 0 < retryPeriod < renewDeadline < leaseDuration");
    this.#times = { lease, deadline, retry };
    this.#ref = { name: candidacy.name, namespace: options.namespace || candidacy.namespace };
    this.identity = options.identity || `${hostname()}_${randomBytes(4).toString("hex")}`;
  }

  /** Makes a first bid, and goes on in the background. */
  async start(): Promise<void> {
    const first = this.#bid();
    this.#loop = first.then(async () => {
      while (this.#state !== "over") await this.#pause().then(() => this.#bid());
    });
    await first;
  }

  /** Reads the clock itself, since a process that was paused runs other code before its timers. */
  holds(): boolean {
    if (this.#state !== "leading") return false;
    if (this.#remaining() > 0) return true;
    this.#lose(`it was not renewed for ${this.#times.deadline / 1000} s`);
    return false;
  }

  /** Stops bidding and renewing. The Lease stays, to lapse. */
  stop(): void {
    this.#state = "over";
    clearTimeout(this.#alarm);
    this.#abort.abort();
  }

  /** Lets a standby take over at once. Call it only when no work is running. */
  async resign(): Promise<void> {
    this.stop();
    await this.#loop;
    const client = this.candidacy.client.with({ signal: AbortSignal.timeout(2000) });
    try {
      // A bid that was cut short may have landed.
      const lease = await client.get(Lease, this.#ref);
      if (lease?.spec?.holderIdentity !== this.identity) return;
      const metadata = { resourceVersion: lease.metadata.resourceVersion };
      await client.patch(Lease, this.#ref, { metadata, spec: { holderIdentity: null, renewTime: microTimestamp() } });
    } catch (error) {
      this.candidacy.log.warn(`cannot give up the Lease, which will lapse instead: ${messageOf(error)}`);
    }
  }

  async #bid(): Promise<void> {
    if (this.#state === "over" || (this.#state === "leading" && !this.holds())) return;
    const attempt = new AbortController();
    const cut = (): void => attempt.abort(new Error("no answer in time"));
    // One request that hangs must leave time for another.
    const limit = timer(cut, this.#times.deadline / 2);
    this.#abort.signal.addEventListener("abort", cut);
    try {
      await this.#claim(this.candidacy.client.with({ signal: attempt.signal }));
      this.#complaint = undefined;
    } catch (error) {
      if (!this.#abort.signal.aborted && !isApiError(error, "Conflict", "AlreadyExists"))
        this.#complain(`cannot claim the Lease; retrying: ${messageOf(error)}`);
    } finally {
      clearTimeout(limit);
      this.#abort.signal.removeEventListener("abort", cut);
    }
  }

  async #claim(client: Client): Promise<void> {
    const lease = await client.get(Lease, this.#ref);
    this.#see(lease);
    // A Lease that was deleted still counts, as last seen: its holder does not know yet.
    const holder = this.#lease?.spec?.holderIdentity;
    const ours = holder === this.identity;
    if (!ours && this.#state === "leading") return this.#lose(`it has passed to ${holder ?? "nobody"}`);
    if (!ours && holder && performance.now() < this.#expires) return;

    const sent = { monotonic: performance.now(), wall: Date.now() };
    const renewTime = microTimestamp();
    const spec = {
      holderIdentity: this.identity,
      leaseDurationSeconds: Math.ceil(this.#times.lease / 1000),
      renewTime,
      ...(!(ours && lease) && {
        acquireTime: renewTime,
        leaseTransitions: lease ? (lease.spec?.leaseTransitions ?? 0) + 1 : 0,
      }),
    };
    const labels = { [operatorLabel]: this.#ref.name };
    const resourceVersion = lease?.metadata.resourceVersion;
    this.#lease = await (lease
      ? client.patch(Lease, this.#ref, { metadata: { labels, resourceVersion }, spec })
      : client.create(Lease, { metadata: { ...this.#ref, labels }, spec }));

    if (this.#state === "over") return;
    this.#renewed = sent;
    this.#arm();
    if (this.#state !== "standby") return;
    this.#state = "leading";
    this.candidacy.onWon();
  }

  #see(lease: Seen | undefined): void {
    if (!lease || lease.metadata.resourceVersion === this.#lease?.metadata.resourceVersion) return;
    const { holderIdentity: leader, leaseDurationSeconds = this.#times.lease / 1000 } = lease.spec ?? {};
    if (leader && leader !== this.identity && leader !== this.#lease?.spec?.holderIdentity && this.#state === "standby")
      this.candidacy.log.info({ leader }, "standing by");
    this.#lease = lease;
    this.#expires = performance.now() + leaseDurationSeconds * 1000;
  }

  /** A standby spends the time watching, so that it hears at once when the leader resigns. */
  async #pause(): Promise<void> {
    const { retry } = this.#times;
    const pause = new AbortController();
    const { signal } = pause;
    const end = (): void => pause.abort();
    this.#abort.signal.addEventListener("abort", end);
    const least = sleep(retry, undefined, { signal }).catch(() => undefined);
    if (this.#state === "standby" && this.#lease) {
      const { name, namespace } = this.#ref;
      const { resourceVersion } = this.#lease.metadata;
      const options = {
        namespace,
        fields: { "metadata.name": name },
        resourceVersion,
        seconds: Math.ceil(retry / 1000),
      };
      const watch = this.candidacy.client.with({ signal }).watch(Lease, options, ({ type, object }) => {
        if (type !== "MODIFIED") return;
        this.#see(object);
        if (!object.spec?.holderIdentity) end();
      });
      // The next bid reports whatever is wrong.
      await watch.catch(() => undefined);
    }
    await least;
    this.#abort.signal.removeEventListener("abort", end);
  }

  #remaining(): number {
    const { monotonic, wall } = this.#renewed;
    return this.#times.deadline - Math.max(performance.now() - monotonic, Date.now() - wall);
  }

  #arm(): void {
    clearTimeout(this.#alarm);
    this.#alarm = timer(() => this.holds() && this.#arm(), this.#remaining());
  }

  #lose(why: string): void {
    this.stop();
    this.candidacy.onLost(new Error(`lost the Lease ${this.#ref.namespace}/${this.#ref.name}: ${why}`));
  }

  #complain(complaint: string): void {
    if (complaint !== this.#complaint) this.candidacy.log.warn(complaint);
    this.#complaint = complaint;
  }
}
