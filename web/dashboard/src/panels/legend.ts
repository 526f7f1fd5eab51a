import type { Map as MapLibreMap } from "maplibre-gl";
import { byId, showText } from "../dom";
import { METRES_PER_DEGREE, parallelScale } from "../geometry";
import type { Field } from "../heat/field";
import { MEASURE_TRAITS } from "../heat/measures";
import type { Ramp } from "../server/protocol";
import { formatCompact, formatSize, formatSpan } from "./format";

// Labels keep this share of the ramp between them.
const TICK_SPACING = 0.13;

/** The place of a value along the ramp, as docs/protocol.md defines it. */
function rampPosition(value: number, peak: number): number {
  return Math.log1p(value) / Math.log1p(peak);
}

/** Both ends, then the roundest values that have room: powers of ten, then fives, then twos. */
function tickValues(peak: number): number[] {
  const ticks = [0, peak];
  for (const digit of [1, 5, 2]) {
    for (let value = digit; value < peak; value *= 10) {
      const gap = (tick: number) => Math.abs(rampPosition(tick, peak) - rampPosition(value, peak));
      if (ticks.every((tick) => gap(tick) >= TICK_SPACING)) ticks.push(value);
    }
  }
  return ticks.sort((left, right) => left - right);
}

function createTick(value: number, peak: number): HTMLElement {
  const tick = document.createElement("span");
  tick.textContent = formatCompact(value);
  tick.style.left = `${100 * rampPosition(value, peak)}%`;
  return tick;
}

/** Explains the field that is drawn, which may lag the view that was asked for. */
export class Legend {
  private field?: Field;
  private tickedPeak?: number;
  private windowMs: number | null = null;

  constructor(
    private readonly map: MapLibreMap,
    ramp: Ramp,
  ) {
    const stops = ramp.map((colour) => `rgb(${colour.join(" ")})`);
    byId("ramp").style.backgroundImage = `linear-gradient(to right, ${stops.join(",")})`;
    map.on("move", () => this.showCellSize());
  }

  show(field: Field): void {
    const { peak, measure } = field;
    this.field = field;
    byId("legend").hidden = false;
    showText(byId("legend-title"), MEASURE_TRAITS[measure].title);
    this.showCellSize();
    this.showWindow();
    if (peak === this.tickedPeak) return;
    this.tickedPeak = peak;
    byId("ticks").replaceChildren(...tickValues(peak).map((value) => createTick(value, peak)));
  }

  setWindow(windowMs: number | null): void {
    this.windowMs = windowMs;
    this.showWindow();
  }

  private showWindow(): void {
    const spanMs = this.field?.measure === "occupancy" ? null : this.windowMs;
    showText(byId("window"), spanMs ? `in the last ${formatSpan(spanMs)}` : "");
  }

  private showCellSize(): void {
    if (!this.field) return;
    const { cellWidth, cellHeight } = this.field.level;
    const width = cellWidth * METRES_PER_DEGREE * parallelScale(this.map.getCenter().lat);
    showText(byId("cell-size"), formatSize(width, cellHeight * METRES_PER_DEGREE));
  }
}
