/** Removing the holds that a plan had on other objects, once that plan is no more. */
import pLimit from "p-limit";
import type { Client } from "../../kube/client.ts";
import { kindOf, type Kind } from "../../kube/kind.ts";
import { hasFinalizer } from "../../kube/object.ts";
import { holdOf, holdPrefix, Holds, type Hold } from "../../lifecycle/holds.ts";
import { makePlan } from "../../lifecycle/plan.ts";
import { NeedUsers } from "../../lifecycle/users.ts";
import { concurrency, gather, openSession } from "../gather.ts";
import type { Party } from "../ties.ts";
import { onSubject, removeFinalizer } from "./proposal.ts";

/** The operator's own protocol, which is safe against a user that arrives meanwhile. */
async function protocolFor(client: Client, hold: Hold): Promise<Holds> {
  // The users' CRD may have moved on to another version, or have been uninstalled with them.
  const served = await gather(await openSession(client), (facts) => facts.served(hold));
  const kind: Kind = served ?? kindOf(hold);
  const plan = makePlan({ operator: "", finalizer: hold.finalizer, conditions: false }, {});
  const users = new NeedUsers(plan, { kind, *keysWhere() {} }, client, undefined);
  const live = async (key: string): Promise<boolean> => served !== null && users.live(key);
  return new Holds(client, hold.finalizer, kind, { cached: () => false, live });
}

/** Each party is a held object and the hold on it. Returns those that are still held, for a user. */
export async function letGo(client: Client, held: Party[]): Promise<Party[]> {
  const protocols = new Map<string, Promise<Holds>>();
  const kept = await pLimit(concurrency).map(held, async (party) => {
    const { object, finalizer } = party;
    const { apiVersion, kind, metadata } = object;
    const hold = holdOf(object, finalizer);
    if (hold) {
      const id = `${hold.finalizer} ${hold.apiVersion} ${hold.kind}`;
      if (!protocols.has(id)) protocols.set(id, protocolFor(client, hold));
      const holds = await protocols.get(id)!;
      await holds.letGo({ apiVersion, kind, namespace: metadata.namespace, name: metadata.name });
    } else if (!finalizer.startsWith(holdPrefix)) {
      await onSubject(client, object, (child) => removeFinalizer(child, finalizer));
    }
    const after = await client.get(kindOf(object), object, { metadataOnly: true });
    return after && hasFinalizer(after, finalizer) ? [party] : [];
  });
  return kept.flat();
}
