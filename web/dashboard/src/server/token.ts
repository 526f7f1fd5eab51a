// The token lasts as long as the tab, and is kept out of the address bar and the history.
const KEY = "updraft-token";
let token = "";

export function currentToken(): string {
  return token;
}

export function keepToken(value: string): void {
  token = value;
  try {
    sessionStorage.setItem(KEY, value);
  } catch {
    // Storage is turned off, so a reload will ask again.
  }
}

function storedToken(): string {
  try {
    return sessionStorage.getItem(KEY) ?? "";
  } catch {
    return "";
  }
}

/** Takes the token from `?token=` or `#token=`, or else from an earlier load in this tab. */
export function loadToken(): void {
  const url = new URL(location.href);
  token ||= storedToken();
  for (const part of ["search", "hash"] as const) {
    const pairs = url[part].slice(1).split("&");
    const given = pairs.find((pair) => pair.startsWith("token="));
    if (!given) continue;
    // A plus sign is far more likely to come from Base64 than to stand for a space.
    const value = new URLSearchParams(given.replaceAll("+", "%2B")).get("token") ?? "";
    keepToken(value.replace(/\p{Cc}/gu, ""));
    url[part] = pairs.filter((pair) => !pair.startsWith("token=")).join("&");
  }
  history.replaceState(null, "", url);
}

/** A header holds bytes, and the server compares them with the token's UTF-8. */
export function authorization(value: string): Record<string, string> {
  const bytes = String.fromCharCode(...new TextEncoder().encode(value));
  return value ? { Authorization: `Bearer ${bytes}` } : {};
}
