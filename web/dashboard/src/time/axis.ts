import { formatTime } from "../panels/format";
import type { Span } from "../state/moment";

const [SECOND, MINUTE, HOUR, DAY] = [1000, 60_000, 3_600_000, 86_400_000];
const STEPS = [
  ...[1, 2, 5, 10, 15, 30].flatMap((count) => [count * SECOND, count * MINUTE]),
  ...[1, 2, 3, 6, 12].map((count) => count * HOUR),
  ...[1, 2, 7, 14, 30, 90, 365, 3650, 36_500, 365_000].map((count) => count * DAY),
].sort((left, right) => left - right);

/** The shortest round step that cuts a span into at most so many pieces. */
export function stepFor({ from, until }: Span, mostPieces: number): number {
  return STEPS.find((step) => (until - from) / step <= mostPieces) ?? until - from;
}

export function shareOf({ from, until }: Span, time: number): number {
  return (time - from) / (until - from);
}

export function timeAt({ from, until }: Span, share: number): number {
  return from + share * (until - from);
}

/** Round times in UTC, each with no more of its date and clock than sets it apart. */
export function ticksOf(span: Span, mostTicks: number): { time: number; label: string }[] {
  const step = stepFor(span, mostTicks);
  const ticks = [];
  for (let time = Math.ceil(span.from / step) * step; time <= span.until; time += step) {
    const [date = "", clock = ""] = formatTime(time).split(" ");
    const label = time % DAY === 0 ? date : step < MINUTE ? clock : clock.slice(0, 5);
    ticks.push({ time, label });
  }
  return ticks;
}
