import type { Client } from "../kube/client.ts";
import type { MergePatch } from "../kube/options.ts";
import { ConnectionError, isApiError } from "../kube/errors.ts";
import type { Kind } from "../kube/kind.ts";
import { isNewer, nameOf, type KubeObject, type ObjectMeta } from "../kube/object.ts";

/** What we were about to do rested on a view of the object that is out of date. It is no failure. */
export class Superseded extends Error {
  override readonly name = "Superseded";

  constructor(readonly gone = false) {
    super(gone ? "the object is gone" : "the object changed");
  }
}

const maxConflicts = 10;

/**
 * One object, by UID, and the only way in which the lifecycle writes to it. Every write carries the resource version
 * that we saw. So a write that succeeds proves our view fresh, cannot land on a successor of the same name, cannot undo
 * someone else's change to the finalizers, and fails if it comes late from a leader that was replaced.
 */
export class Subject<T extends KubeObject> {
  /** Whether a write has succeeded. */
  proved = false;
  #whole?: T;

  constructor(
    private readonly client: Client,
    private readonly kind: Kind<T>,
    public object: T,
    private readonly metadataOnly: boolean,
  ) {}

  /** The object with more than its metadata, read live if that is all we hold. */
  async whole(): Promise<T> {
    if (!this.metadataOnly) return this.object;
    this.#whole ??= await this.client.get(this.kind, this.object);
    if (!this.#whole) throw new Superseded(true);
    return { ...this.#whole, metadata: this.object.metadata };
  }

  /** Returns false if the object had changed; `object` is then its new state. */
  patch(patch: { metadata?: MergePatch<ObjectMeta> }): Promise<boolean> {
    const { kind, client, metadataOnly } = this;
    const { name, namespace, resourceVersion } = this.object.metadata;
    const guarded = { ...patch, metadata: { ...patch.metadata, resourceVersion } } as MergePatch<T>;
    return this.#write(client.patch(kind, { name, namespace }, guarded, { metadataOnly, lean: true }));
  }

  /** The server takes nothing but the status from it, and a PUT costs the server a fifth less than a patch. */
  replaceStatus(whole: T, status: object): Promise<boolean> {
    const { kind, client, metadataOnly } = this;
    return this.#write(client.replace(kind, { ...whole, status }, { subresource: "status", metadataOnly, lean: true }));
  }

  /** Repeats a write, which must work from `object` each time, until it meets no conflict. */
  async insist(write: () => Promise<boolean> | boolean): Promise<void> {
    for (let conflicts = 0; !(await write()); conflicts++) {
      if (conflicts === maxConflicts) throw new Error(`${nameOf(this.object)} changes too often to be written`);
    }
  }

  async #write(request: Promise<T>): Promise<boolean> {
    const { kind, client, metadataOnly, object } = this;
    try {
      this.#advance(await request);
      return (this.proved = true);
    } catch (error) {
      if (!(error instanceof ConnectionError) && !isApiError(error, "Conflict", "NotFound")) throw error;
      // A 404 may be about the namespace, and a write without a reply may have landed. Only a read can tell.
      const fresh = await client.get(kind, object, { metadataOnly });
      if (!fresh) throw new Superseded(true);
      if (fresh.metadata.resourceVersion === object.metadata.resourceVersion) throw error;
      this.#whole = undefined;
      this.#advance(fresh);
      return false;
    }
  }

  #advance(object: T): void {
    const { resourceVersion } = object.metadata;
    const held = this.object.metadata.resourceVersion;
    if (resourceVersion === held || isNewer(resourceVersion, held)) this.object = object;
  }
}
