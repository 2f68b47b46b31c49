/** The two faults of what an operator sees. `lull` resolves when neither it nor the scenario can go further. */
import type { FaultProxy } from "../proxy/proxy.ts";

/**
 * From now on each event waits for a lull, so the operator acts on each state after it has passed. A watch keeps its
 * order, but gets its turn only when those that rank higher have nothing left: one kind's cache runs ahead of another's.
 * Of any two watches, `reversed` makes the other one lead.
 */
export function lagEvents(proxies: FaultProxy[], lull: () => Promise<void>, reversed: boolean): void {
  const held: { path: string; deliver: () => void }[] = [];
  let turn = Promise.resolve();
  const deliverOne = (): void => {
    held.sort((a, b) => a.path.localeCompare(b.path));
    (reversed ? held.shift() : held.pop())!.deliver();
  };
  for (const proxy of proxies) {
    proxy.intercept({
      event: (_, { request: { path } }) =>
        new Promise<void>((deliver) => {
          held.push({ path, deliver });
          turn = turn.then(lull).then(deliverOne);
        }),
    });
  }
}

/** Every event from now until the next lull is lost, and then the watches must list again. */
export async function missEvents(proxies: FaultProxy[], lull: () => Promise<void>): Promise<void> {
  const faults = proxies.map((proxy) => proxy.missEvents());
  await Promise.race(faults.map(({ hit }) => hit));
  await lull();
  for (const fault of faults) fault.release();
}
