import type { CustomObject, DefinedKind } from "../src/kube/define.ts";
import type { Manifest } from "../src/kube/object.ts";

interface Spec {
  region: string;
  settings?: Record<string, string>;
}
export type Widget = CustomObject<Spec, object>;

/** Every peer works on the kind that our own operator defines. */
export const { Widget } = (await import(new URL("peers/lastrites/widget.js", import.meta.url).href)) as {
  Widget: DefinedKind<Widget, Manifest<{ spec: Spec }>>;
};

export const widgetFinalizer = "bench.lastrites.dev/widget";
export const namespace = "default";

export const namesOf = (count: number, prefix = "widget"): string[] =>
  Array.from({ length: count }, (_, index) => `${prefix}-${index}`);

/** About 1.5 kB as stored, once it is settled. */
export function manifest(name: string): { metadata: { namespace: string; name: string }; spec: Spec } {
  const settings = Object.fromEntries(namesOf(10, "setting").map((key) => [key, `${key} of ${name}`]));
  return { metadata: { namespace, name }, spec: { region: "north", settings } };
}

/** Gives the widget of a name. */
export type Shape = typeof manifest;

export const isTrue = (object: Pick<Widget, "status">, type: string): boolean =>
  object.status?.conditions?.some((condition) => condition.type === type && condition.status === "True") ?? false;

/** Does the work for each item, 16 at a time. */
export async function inParallel<T>(items: T[], work: (item: T) => Promise<unknown>): Promise<void> {
  const queue = items.values();
  const worker = async () => {
    for (const item of queue) await work(item);
  };
  await Promise.all(Array.from({ length: 16 }, worker));
}
