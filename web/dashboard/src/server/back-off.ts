const FIRST_DELAY_MILLISECONDS = 250;
const LONGEST_DELAY_MILLISECONDS = 8000;

/** Waits before a retry. The jitter keeps all viewers from returning to a server at once. */
export function backOff(failures: number): Promise<void> {
  const delay = Math.min(FIRST_DELAY_MILLISECONDS * 2 ** failures, LONGEST_DELAY_MILLISECONDS);
  return new Promise((resolve) => setTimeout(resolve, delay * (0.5 + Math.random() / 2)));
}
