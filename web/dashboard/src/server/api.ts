import { backOff } from "./back-off";
import type { FlightRequest, Style } from "./protocol";

/** Throws an error whose message is fit to show, in the server's own words where it gave any. */
async function requestJson<Answer>(path: string, options?: RequestInit): Promise<Answer> {
  const response = await fetch(path, options).catch(() => {
    throw new Error("the server cannot be reached");
  });
  if (response.ok) return response.json();
  const body: { error?: string } | null = await response.json().catch(() => null);
  throw new Error(body?.error ?? `the server answered with status ${response.status}`);
}

/** Fetches something that the page cannot do without, for as long as it takes. */
export async function fetchUntilAnswered<Answer>(path: string): Promise<Answer> {
  for (let failures = 0; ; failures++) {
    try {
      return await requestJson<Answer>(path);
    } catch {
      await backOff(failures);
    }
  }
}

export function fetchStyle(): Promise<Style> {
  return fetchUntilAnswered("api/style");
}

export async function launchFlights(request: FlightRequest): Promise<void> {
  await requestJson("api/flights", {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(request),
  });
}
