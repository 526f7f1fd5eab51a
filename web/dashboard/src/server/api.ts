import { askForToken, closeTokenForm } from "../panels/token-form";
import { backOff } from "./back-off";
import type { About, Style } from "./protocol";
import { authorization, currentToken, keepToken } from "./token";

/** What is empty or undefined is left out, and a list repeats its name. */
export type Query = Record<string, string | number | boolean | readonly string[] | undefined>;

interface Options {
  method?: string;
  body?: Blob | object;
  signal?: AbortSignal;
}

/** Its message is fit to show, in the server's own words where it gave any. */
export class ServerError extends Error {
  constructor(
    message: string,
    /** Zero if there was no answer. */
    readonly status: number,
  ) {
    super(message);
  }
}

let receivedBytes = 0;

/** Of all answers so far, as they were on the wire. */
export function bytesReceived(): number {
  return receivedBytes;
}

function addressOf(path: string, query: Query = {}): string {
  const pairs = Object.entries(query).flatMap(([name, given]) =>
    [given ?? []].flat().flatMap((value) => (value === "" ? [] : [[name, String(value)]])),
  );
  return pairs.length > 0 ? `${path}?${new URLSearchParams(pairs)}` : path;
}

function send(
  address: string,
  token: string,
  { method, body, signal }: Options,
): Promise<Response> {
  const isJson = body && !(body instanceof Blob);
  const type = isJson ? "application/json" : "application/octet-stream";
  return fetch(address, {
    method: method ?? (body ? "POST" : "GET"),
    headers: { ...authorization(token), ...(body && { "Content-Type": type }) },
    body: isJson ? JSON.stringify(body) : (body as Blob | undefined),
    signal,
  });
}

/** The OGC services give their reasons in XML. */
async function causeIn(response: Response): Promise<string> {
  const text = await response.text();
  const type = response.headers.get("Content-Type") ?? "";
  const cause = type.includes("json")
    ? (JSON.parse(text) as { error?: string }).error
    : new DOMParser().parseFromString(text, "text/xml").documentElement.textContent?.trim();
  return (type.match(/json|xml/) && cause) || `the server answered with status ${response.status}`;
}

/** Asks until the server takes a token. A wrong one never replaces one that works. */
async function askUntilTaken(right: "read" | "write"): Promise<void> {
  try {
    for (let wasWrong = right === "read" && currentToken() !== ""; ; wasWrong = true) {
      const token = await askForToken(right, wasWrong);
      if (token === undefined) return;
      const response = await send("api/about", token, {});
      const about: About | undefined = response.ok ? await response.json() : undefined;
      if (right === "read" ? response.status === 401 : !about?.may_write) continue;
      keepToken(token);
      return;
    }
  } finally {
    closeTokenForm();
  }
}

let asking: Promise<void> | undefined;

/** However many requests are refused, the user is asked once. */
export function obtainToken(right: "read" | "write"): Promise<void> {
  asking ??= askUntilTaken(right).finally(() => {
    asking = undefined;
  });
  return asking;
}

/** Throws a ServerError, or the signal's reason. */
async function fetchBody<Body extends Blob | ArrayBuffer>(
  read: (response: Response) => Promise<Body>,
  path: string,
  query?: Query,
  options: Options = {},
): Promise<Body> {
  try {
    const token = currentToken();
    let response = await send(addressOf(path, query), token, options);
    if (response.status === 401) {
      if (token === currentToken()) await obtainToken("read");
      response = await send(addressOf(path, query), currentToken(), options);
    }
    if (!response.ok) throw new ServerError(await causeIn(response), response.status);
    const body = await read(response);
    const size = body instanceof Blob ? body.size : body.byteLength;
    // An answer in chunks has no length, and is never compressed.
    receivedBytes += Number(response.headers.get("Content-Length") ?? size);
    return body;
  } catch (error) {
    options.signal?.throwIfAborted();
    throw error instanceof ServerError ? error : new ServerError("the server cannot be reached", 0);
  }
}

export function fetchBlob(path: string, query?: Query, options?: Options): Promise<Blob> {
  return fetchBody((response) => response.blob(), path, query, options);
}

/** Sooner than by way of a blob, which takes more turns of a page that may be busy drawing. */
export function fetchBytes(path: string, query?: Query, options?: Options): Promise<ArrayBuffer> {
  return fetchBody((response) => response.arrayBuffer(), path, query, options);
}

async function fetchText(path: string, query?: Query, options?: Options): Promise<string> {
  const text = new TextDecoder().decode(await fetchBytes(path, query, options));
  options?.signal?.throwIfAborted();
  return text;
}

/** A whole number that a double would round becomes text, if the browser tells how it was spelt. */
function parseJson<Body>(text: string): Body {
  const keepDigits = (_: string, value: unknown, context?: { source?: string }): unknown =>
    typeof value === "number" &&
    !Number.isSafeInteger(value) &&
    /^-?\d+$/.test(context?.source ?? "")
      ? context?.source
      : value;
  // A reviver makes parsing several times slower.
  return JSON.parse(text, /[:,[]-?\d{16}/.test(text) ? keepDigits : undefined);
}

export async function fetchJson<Body>(
  path: string,
  query?: Query,
  options?: Options,
): Promise<Body> {
  return parseJson(await fetchText(path, query, options));
}

export async function fetchLines<Line>(
  path: string,
  query?: Query,
  options?: Options,
): Promise<Line[]> {
  const lines = (await fetchText(path, query, options)).split("\n");
  return lines.filter((line) => line !== "").map((line) => JSON.parse(line));
}

/** Fetches something that the page cannot do without, for as long as it takes. */
export async function fetchUntilAnswered<Body>(path: string): Promise<Body> {
  for (let failures = 0; ; failures++) {
    try {
      return await fetchJson<Body>(path);
    } catch {
      await backOff(failures);
    }
  }
}

export function fetchStyle(): Promise<Style> {
  return fetchUntilAnswered("api/style");
}

/** What opens a WebSocket in place of the token; empty if the server is away or needs none. */
export async function fetchTicket(): Promise<string> {
  const answer = await fetchJson<{ ticket: string }>("api/ticket").catch(() => undefined);
  return answer?.ticket ?? "";
}
