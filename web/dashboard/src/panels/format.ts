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

/** "2018-08-01T09:12:40.250Z" becomes "2018-08-01 09:12:40 UTC". */
export function formatTime(isoTime: string): string {
  return isoTime.replace("T", " ").replace(/(\.\d+)?Z$/, " UTC");
}
