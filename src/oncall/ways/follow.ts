import { setTimeout as sleep } from "node:timers/promises";
import { ConnectionError, isApiError, messageOf } from "../../kube/errors.ts";
import type { Finding } from "../finding.ts";

export interface Following {
  /** In milliseconds. */
  timeout: number;
  /** Hears how things stand, again and again. */
  onState: (state: Finding) => void;
}

/** Looks until `look` gives nothing, through outages. It spends at most a third of its time on the server. */
export async function follow({ timeout, onState }: Following, look: () => Promise<Finding | undefined>): Promise<void> {
  const end = performance.now() + timeout;
  for (;;) {
    const start = performance.now();
    const state = await look().catch((error: unknown) => {
      const passing = error instanceof ConnectionError || (isApiError(error) && error.code >= 500);
      if (!passing) throw error;
      return { text: `still trying: ${messageOf(error)}` };
    });
    if (!state) return;
    onState(state);
    const now = performance.now();
    if (now >= end) throw new Error("timed out; the deletion goes on, and lastrites why tells how it stands");
    await sleep(Math.min(Math.max(250, 2 * (now - start)), end - now));
  }
}
