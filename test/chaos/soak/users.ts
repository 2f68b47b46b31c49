import { setTimeout as sleep } from "node:timers/promises";
import { hasFinalizer, isApiError, isTerminating, Secret } from "lastrites";
import { until } from "lastrites/testing";
import { token } from "./cloud.ts";
import { Disk } from "./kinds.ts";

const rivalFinalizer = "rival.example.com/finalizer";
const patience = { timeout: "3m" };

/** The people who create and delete Disks, and a rival controller that puts its own finalizer on some. */
export function usersOf(client, ledger) {
  /** Through conflicts, and while the API server is down. */
  const insist = (act) => until(async () => (await act()) ?? true, String(act), patience);
  const read = (disk) => client.get(Disk, disk, { metadataOnly: true });
  const create = (kind, manifest) =>
    insist(() =>
      client.create(kind, manifest).catch((error) => {
        if (isApiError(error, "AlreadyExists")) return client.get(kind, manifest.metadata);
        throw error;
      }),
    );
  const setFinalizers = ({ metadata }, finalizers) =>
    client.patch(Disk, metadata, { metadata: { finalizers, resourceVersion: metadata.resourceVersion } });

  /**
   * The API server can let a plain DELETE through although a first finalizer was stored a moment before. That is no
   * fault of an operator's, so an object that has none is deleted on condition that it is unchanged.
   */
  const remove = (disk) =>
    insist(async () => {
      const { finalizers, resourceVersion } = (await read(disk))?.metadata ?? {};
      await client.delete(Disk, disk, finalizers ? {} : { resourceVersion });
    });

  const hold = (disk) =>
    insist(async () => {
      const now = await read(disk);
      if (!hasFinalizer(now, rivalFinalizer))
        await setFinalizers(now, [...(now.metadata.finalizers ?? []), rivalFinalizer]);
    });

  async function letGo(disk) {
    const { now } = await insist(async () => ({ now: await read(disk) }));
    const kept = now && isTerminating(now) && hasFinalizer(now, rivalFinalizer);
    ledger.add(disk.metadata.uid, kept ? "rival lets go" : "rival's finalizer lost");
    await insist(async () => {
      const now = await read(disk);
      if (now && hasFinalizer(now, rivalFinalizer))
        await setFinalizers(
          now,
          now.metadata.finalizers.filter((one) => one !== rivalFinalizer),
        );
    });
  }

  /** One list serves everyone who wait. It is sent after they asked. */
  let listing;
  const present = () =>
    (listing ??= sleep(600).then(async () => {
      listing = undefined;
      return new Set((await client.list(Disk, { metadataOnly: true })).map(({ metadata }) => metadata.uid));
    }));

  return {
    storeCredentials: (metadata) => create(Secret, { metadata, stringData: { token } }),

    /** Rejects if it gets stuck. `metadata` is used again for the next one at once. */
    async lifeCycle(metadata, serial, roll) {
      const [ownSecret, rival, hasty, delay] = [roll() < 0.15, roll() < 0.25, roll() < 0.15, roll()];
      const secret = { namespace: metadata.namespace, name: ownSecret ? `credentials-${serial}` : "shared" };
      if (ownSecret) await this.storeCredentials(secret);
      const disk = await create(Disk, { metadata, spec: { credentials: secret.name } });
      const { uid } = disk.metadata;
      try {
        if (rival) await hold(disk).then(() => ledger.add(uid, "rival holds"));
        if (!hasty) await until(() => ledger.has(uid, "created"), "a volume", patience);
        await sleep(delay * 400);
        ledger.add(uid, "deleting");
        await remove(disk);
        if (ownSecret) await insist(async () => void (await client.delete(Secret, secret)));
        if (rival) await sleep(roll() * 1000).then(() => letGo(disk));
        await until(async () => !(await present()).has(uid), "it to go", patience);
        ledger.add(uid, "gone");
      } catch (cause) {
        ledger.add(uid, "stuck");
        throw new Error(`life cycle ${serial} is stuck: ${JSON.stringify(await client.get(Disk, disk))}`, { cause });
      }
    },
  };
}
