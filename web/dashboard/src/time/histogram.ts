import { byId } from "../dom";
import { fetchLines } from "../server/api";
import { Poller } from "../server/poller";
import { boundsOf, type Span } from "../state/moment";
import type { Scene } from "../state/scene";
import type { Signal } from "../state/signal";
import { shareOf, stepFor } from "./axis";

const BAR_PIXELS = 4;
const GAP_SHARE = 0.2;
// So that a step with one report can be told from one with none.
const LEAST_HEIGHT = 0.04;
const GROWING_MILLISECONDS = 2000;

/** How many reports that meet the filter history has in each step of the timeline. */
export class Histogram {
  private readonly poller = new Poller("the histogram", (signal) => this.fetch(signal));
  private bars: { time: number; reports: number }[] = [];
  private step = 0;
  private asked = "";

  constructor(
    private readonly scene: Scene,
    private readonly domain: Signal<Span | undefined>,
    zoom: Signal<Span | undefined>,
  ) {
    for (const signal of [scene.filter, zoom]) signal.onChange(() => this.poller.restart());
    domain.onChange(() => {
      this.draw();
      if (!this.asked) this.poller.refresh();
    });
  }

  private async fetch(signal: AbortSignal): Promise<number | undefined> {
    const domain = this.domain.value;
    if (!domain) {
      this.asked = "";
      return undefined;
    }
    const step = stepFor(domain, byId("track").clientWidth / BAR_PIXELS);
    // Whole steps, or the bars at the ends would be too low.
    const from = Math.floor(domain.from / step) * step;
    const until = (Math.floor(domain.until / step) + 1) * step - 1;
    const filter = this.scene.filter.value;
    const query = { ...boundsOf({ from, until }), step: step / 1000, filter, format: "jsonl" };
    // Late reports add to history without widening it.
    const asked = JSON.stringify([query, this.scene.storedSpan, this.scene.status.value?.accepted]);
    if (asked === this.asked) return GROWING_MILLISECONDS;
    type Line = { t: string; reports: number };
    const lines = await fetchLines<Line>("api/history/histogram", query, { signal });
    this.bars = lines.map(({ t, reports }) => ({ time: Date.parse(t), reports }));
    this.step = step;
    this.asked = asked;
    this.draw();
    return GROWING_MILLISECONDS;
  }

  private draw(): void {
    const domain = this.domain.value;
    if (!domain) return;
    const most = Math.max(...this.bars.map(({ reports }) => reports));
    const width = (1 - GAP_SHARE) * shareOf(domain, domain.from + this.step);
    const outlines = this.bars.map(({ time, reports }) => {
      const height = Math.max(reports / most, LEAST_HEIGHT);
      return `M${shareOf(domain, time)} 1v${-height}h${width}V1z`;
    });
    byId("bars").setAttribute("d", outlines.join(""));
  }
}
