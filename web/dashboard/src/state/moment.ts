/** In milliseconds since 1970. It includes both its ends. */
export interface Span {
  from: number;
  until: number;
}

/** The time that the map shows. */
export type Moment =
  { kind: "live" } | { kind: "instant"; at: number } | ({ kind: "range" } & Span);

export const LIVE: Moment = { kind: "live" };

export function instant(at: number): Moment {
  return { kind: "instant", at: Math.round(at) };
}

/** The ends may come in either order. */
export function range(one: number, other: number): Moment {
  const [from, until] = [Math.round(Math.min(one, other)), Math.round(Math.max(one, other))];
  return from === until ? instant(from) : { kind: "range", from, until };
}

export function spellTime(time: number): string {
  return new Date(time).toISOString().replace(".000Z", "Z");
}

/** As the server's `time` parameter takes it, and the address holds it. */
export function spellMoment(moment: Moment): string | undefined {
  if (moment.kind === "live") return undefined;
  if (moment.kind === "instant") return spellTime(moment.at);
  return `${spellTime(moment.from)}/${spellTime(moment.until)}`;
}

/** In UTC unless it names a zone, where `Date.parse` would take the viewer's. */
function parseTime(text: string): number {
  return Date.parse(/[T ][\d:.]+$/.test(text) ? `${text}Z` : text);
}

export function parseMoment(text: string): Moment {
  const times = text.split("/").map(parseTime);
  const [first, last = first] = times;
  if (first === undefined || last === undefined || times.some(Number.isNaN)) return LIVE;
  return range(first, last);
}

/** The server's `from` and `until` for a range. Its `until` leaves out the end. */
export function boundsOf({ from, until }: Span): { from: string; until: string } {
  return { from: spellTime(from), until: spellTime(until + 1) };
}
