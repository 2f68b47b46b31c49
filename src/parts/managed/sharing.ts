import { isTerminating, kindOf, nameOf, Pending, recordOf, type Context, type KubeObject } from "../../core.ts";
import { homeOf } from "../cluster.ts";
import { someOf } from "../reasons.ts";
import { keys, shownBinding, type Binding } from "./binding.ts";
import { quoted } from "./resource.ts";

/**
 * Gives a check that keeps one object from deleting what another of its kind has too.
 *
 * Names are unique only within an account, of which we know nothing. Two creates under one name were in two accounts;
 * with an import there is no telling, so a person decides. The cache is enough: it shows our own writes at once.
 */
export function sharingCheck<T extends KubeObject>(part: string): (own: Binding, object: T, ctx: Context<T>) => void {
  const byName = (object: KubeObject): string[] => [shownBinding(object, part)?.name ?? []].flat();
  // Of two that are deleted together, each would otherwise wait for the other. Their hooks still come first.
  const hasUse = (other: KubeObject): boolean =>
    !isTerminating(other) ||
    (other.metadata.finalizers ?? []).some((finalizer) => {
      const record = recordOf(other, finalizer);
      return record?.state?.[keys.binding(part)] !== undefined && !record.gate;
    });

  return ({ name = "", imported }, object, ctx) => {
    const others = homeOf(ctx)
      .cached(kindOf(object))
      .find(byName, name)
      .filter((other) => other.metadata.uid !== object.metadata.uid)
      .filter((other) => (imported ?? shownBinding(other, part)?.imported) && hasUse(other));
    if (others.length === 0 || ctx.approval) return;
    throw new Pending(
      `${quoted(name)} is also the resource of ${someOf(others.map(nameOf))}. ` +
        "To leave it to them, use lastrites skip; to delete it all the same, lastrites approve",
    );
  };
}
