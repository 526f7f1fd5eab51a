import { askForToken, closeTokenForm, type Right } from "../panels/token-form";
import { backOff } from "./back-off";
import type { FlightRequest, Style } from "./protocol";
import { authorization, currentToken, keepToken } from "./token";

type Answer = { status: number; body: unknown; cause?: string };

async function send(path: string, token: string, json?: object): Promise<Answer> {
  const headers = { ...authorization(token), ...(json && { "Content-Type": "application/json" }) };
  const options = json && { method: "POST", body: JSON.stringify(json) };
  const response = await fetch(path, { ...options, headers }).catch(() => {
    throw new Error("the server cannot be reached");
  });
  const { ok, status } = response;
  if (ok) return { status, body: await response.json() };
  const body: { error?: string } | null = await response.json().catch(() => null);
  return { status, body, cause: body?.error ?? `the server answered with status ${status}` };
}

/** A server that has no write token refuses too, but then no token would help. */
function needsToken({ status, cause }: Answer, right: Right): boolean {
  return right === "read" ? status === 401 : cause === "this needs the write token";
}

/** Asks until the server takes a token. A wrong one never replaces one that still reads. */
async function sendWithNewToken(path: string, right: Right, json?: object) {
  try {
    for (let wasWrong = right === "read" && currentToken() !== ""; ; wasWrong = true) {
      const token = await askForToken(right, wasWrong);
      if (token === undefined) return undefined;
      const answer = await send(path, token, json);
      if (needsToken(answer, right)) continue;
      keepToken(token);
      return answer;
    }
  } finally {
    closeTokenForm();
  }
}

/** Throws an error whose message is fit to show, in the server's own words where it gave any. */
async function requestJson(path: string, right: Right, json?: object): Promise<unknown> {
  let answer = await send(path, currentToken(), json);
  if (needsToken(answer, right)) answer = (await sendWithNewToken(path, right, json)) ?? answer;
  if (answer.cause) throw new Error(answer.cause);
  return answer.body;
}

/** Fetches something that the page cannot do without, for as long as it takes. */
export async function fetchUntilAnswered<Body>(path: string): Promise<Body> {
  for (let failures = 0; ; failures++) {
    try {
      return (await requestJson(path, "read")) as Body;
    } catch {
      await backOff(failures);
    }
  }
}

export function fetchStyle(): Promise<Style> {
  return fetchUntilAnswered("api/style");
}

/** Asks the user for a token if the server is there and no longer takes the current one. */
export async function renewToken(): Promise<void> {
  await requestJson("api/style", "read").catch(() => {});
}

export async function launchFlights(request: FlightRequest): Promise<void> {
  await requestJson("api/flights", "write", request);
}
