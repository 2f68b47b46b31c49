import { isTerminating, StatefulSet, type KubeObject } from "../../core.ts";
import { inParallel } from "../parallel.ts";
import { isStatefulSet, markClaims } from "./claim-marks.ts";
import type { Family } from "./family.ts";

/** Asks for these children's deletion, and lets them go. Only a later read can tell that they are gone. */
export function remove<T extends KubeObject>(family: Family<T>, children: KubeObject[]): Promise<void> {
  const { client } = family.ctx;
  return inParallel(children, async (child) => {
    await family.letGo(child);
    if (isTerminating(child)) return;
    // The set is the only evidence of whose its claims are, and it can make one more until it is deleted.
    const set = isStatefulSet(child) && (await client.get(StatefulSet, child));
    if (set) await markClaims(family, set);
    await client.delete(family.kindFor(child), child);
    if (set) await markClaims(family, set);
  });
}

/** Removes what `find` gives, the last wave first, and each wave only when the one before is gone. Gives what remains. */
export async function removeInOrder<T extends KubeObject>(
  family: Family<T>,
  found: KubeObject[],
  find: () => Promise<KubeObject[]>,
): Promise<KubeObject[]> {
  const asked = new Set<string>();
  for (let left = found; ; left = await find()) {
    const wave = family.waves(left).at(-1) ?? [];
    if (wave.length === 0 || wave.some(({ metadata }) => asked.has(metadata.uid))) return wave;
    await remove(family, wave);
    for (const { metadata } of wave) asked.add(metadata.uid);
  }
}
