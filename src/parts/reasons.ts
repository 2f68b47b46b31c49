/** How a part names the objects that it waits for. */
import { nameOf, wait, type KubeObject, type Result } from "../core.ts";

/** The first few of a list. */
export const someOf = (texts: string[], most = 5): string =>
  texts.slice(0, most).join(", ") + (texts.length > most ? ` and ${texts.length - most} more` : "");

/** An object's name, with the finalizers other than `ours` that hold it. */
export function nameWithHolders(object: KubeObject, ours?: string): string {
  const others = object.metadata.finalizers?.filter((name) => name !== ours) ?? [];
  return others.length > 0 ? `${nameOf(object)} (held by ${others.join(", ")})` : nameOf(object);
}

export const waitForGone = (objects: KubeObject[], ours?: string): Result =>
  wait(`waiting for ${someOf(objects.map((object) => nameWithHolders(object, ours)))} to go`);
