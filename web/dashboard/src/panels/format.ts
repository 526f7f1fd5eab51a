import type { Span } from "../state/moment";

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const rough = new Intl.NumberFormat("en", { maximumSignificantDigits: 2 });

/** Every digit while they are few enough to read: "139,098", but "14.2M". */
export function formatCount(count: number): string {
  return count < 1e6 ? whole.format(count) : compact.format(count);
}

export function formatCompact(value: number): string {
  return compact.format(value);
}

export function formatSize(widthMetres: number, heightMetres: number): string {
  const [unit, metres] = Math.max(widthMetres, heightMetres) >= 1000 ? ["km", 1000] : ["m", 1];
  return `${rough.format(widthMetres / metres)} × ${rough.format(heightMetres / metres)} ${unit}`;
}

const TIME_UNITS = [
  ["day", 86_400_000],
  ["hour", 3_600_000],
  ["minute", 60_000],
] as const;

/** In the largest unit that divides it: "10 minutes", "90 seconds", or just "hour". */
export function formatSpan(spanMs: number): string {
  const [unit, unitMs] = TIME_UNITS.find(([, ms]) => spanMs % ms === 0) ?? ["second", 1000];
  return spanMs === unitMs ? unit : `${spanMs / unitMs} ${unit}s`;
}

/** To the largest unit that it has two of: "45 s", "12 min", "3 h" or "9 days". */
export function formatDuration(durationMs: number): string {
  const units = [
    ["days", 86_400_000],
    ["h", 3_600_000],
    ["min", 60_000],
    ["s", 1000],
  ] as const;
  const [unit, unitMs] = units.find(([, ms]) => durationMs >= 2 * ms) ?? ["ms", 1];
  return `${Math.round(durationMs / unitMs)} ${unit}`;
}

/** As "2018-08-01 09:12:40", in UTC. */
export function formatTime(time: number): string {
  return new Date(time).toISOString().replace("T", " ").slice(0, -5);
}

export function formatRange({ from, until }: Span): string {
  const [first, last] = [formatTime(from), formatTime(until)];
  return `${first} – ${last.startsWith(first.slice(0, 10)) ? last.slice(11) : last}`;
}

/** "1 report", "1,200 reports", "0.4 seconds". */
export function formatMany(count: number, one: string, many = `${one}s`): string {
  const figure = count < 10 ? rough.format(count) : formatCount(count);
  return `${figure} ${figure === "1" ? one : many}`;
}

/** A field's value, whatever its type. */
export function formatValue(value: unknown): string {
  return typeof value === "string" ? value : JSON.stringify(value);
}

export function sentence(text: string): string {
  return `${text.charAt(0).toUpperCase()}${text.slice(1)}.`;
}
