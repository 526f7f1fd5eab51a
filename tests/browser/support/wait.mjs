import { setTimeout as sleep } from "node:timers/promises";

// Only a failing test waits this long.
export const PATIENCE_MILLISECONDS = 40_000;

/** Repeats a check until it stops throwing, and returns its result. Rethrows if it never does. */
export async function eventually(check) {
  const deadline = Date.now() + PATIENCE_MILLISECONDS;
  for (;;) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
      await sleep(100);
    }
  }
}
