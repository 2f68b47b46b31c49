import pLimit from "p-limit";

const width = 8;

/** Works on a few items at a time. One that fails stops no other, and nothing is still running when this throws. */
export async function inParallel<V>(items: V[], work: (item: V) => Promise<unknown>): Promise<void> {
  const errors: unknown[] = [];
  // Many failures are one failure, such as a server that is down.
  await pLimit(width).map(items, (item) => errors.length < width && work(item).catch((error) => errors.push(error)));
  if (errors.length > 0) throw errors[0];
}
