import { byId, create, showText } from "../dom";
import { clamp } from "../geometry";
import { formatRange, formatTime } from "../panels/format";
import { instant, LIVE, type Moment, range, type Span } from "../state/moment";
import type { Scene } from "../state/scene";
import { Signal, watch } from "../state/signal";
import { shareOf, stepFor, ticksOf, timeAt } from "./axis";
import { Histogram } from "./histogram";
import { Player, shifted } from "./player";

const LEAST_SPAN_MILLISECONDS = 10_000;
const TICK_PIXELS = 84;
const GRIP_PIXELS = { mouse: 8, touch: 18 };
const DRAG_PIXELS = 4;
const KEY_STEPS = 100;
const STEPS_OF_KEYS: Record<string, number> = {
  ArrowLeft: -1,
  ArrowDown: -1,
  ArrowRight: 1,
  ArrowUp: 1,
  PageDown: -10,
  PageUp: 10,
};
const WHEEL_PIXELS_PER_DOUBLING = 300;

/** Chooses the scene's moment, on a histogram of history. */
export class Timeline {
  private readonly track = byId("track");
  /** The stretch that is shown: all of history, unless the user has zoomed in. */
  private readonly domain = new Signal<Span | undefined>(undefined);
  private readonly zoom = new Signal<Span | undefined>(undefined);
  private readonly player: Player;
  /** The end of a range that stays while Shift and the arrows move the other. */
  private anchor = Number.NaN;

  constructor(private readonly scene: Scene) {
    const { track, domain, zoom } = this;
    this.player = new Player(scene, domain);
    new Histogram(scene, domain, zoom);
    watch([scene.about, scene.moment], () => {
      // With no timeline there would be no way back.
      if (scene.about.value?.history === null) this.scene.goTo(LIVE);
    });
    watch([scene.about, scene.status, zoom], () => {
      const stored = scene.storedSpan;
      const zoomed = zoom.value;
      if (stored && zoomed && (zoomed.until < stored.from || zoomed.from > stored.until)) {
        zoom.value = undefined;
      }
      byId("timeline").hidden = !stored;
      domain.value = stored && (zoom.value ?? this.widened(stored));
    });
    watch([domain], () => this.showTicks());
    watch([domain, zoom, scene.moment, scene.status], () => this.showMoment());
    new ResizeObserver(() => this.showTicks()).observe(track);
    track.onpointerdown = (event) => this.press(event);
    track.onkeydown = (event) => this.pressKey(event);
    track.addEventListener("wheel", (event) => this.turnWheel(event), { passive: false });
    byId("go-live").onclick = () => this.scene.goTo(LIVE);
    byId("zoom-time").onclick = () => {
      const moment = scene.moment.value;
      zoom.value = moment.kind === "range" && !zoom.value ? this.widened(moment, 0.1) : undefined;
    };
  }

  private widened({ from, until }: Span, share = 0): Span {
    const more = Math.max((until - from) * share, (LEAST_SPAN_MILLISECONDS - (until - from)) / 2);
    return { from: Math.round(from - more), until: Math.round(until + more) };
  }

  /** To a whole second, unless a pixel is less. */
  private timeUnder({ clientX }: MouseEvent, domain: Span): number {
    const { left, width } = this.track.getBoundingClientRect();
    const time = timeAt(domain, clamp((clientX - left) / width, 0, 1));
    const grain = (domain.until - domain.from) / width > 1000 ? 1000 : 1;
    return Math.round(time / grain) * grain;
  }

  /** What a drag does follows from where it starts. Any press that does not drag sets an instant. */
  private dragFrom(start: number, grip: number, domain: Span): (time: number) => Moment {
    const moment = this.scene.moment.value;
    const isAt = (time: number): boolean => Math.abs(time - start) <= grip;
    if (moment.kind !== "range") {
      return isAt(Math.min(this.scene.shownTime, domain.until))
        ? instant
        : (time) => range(start, time);
    }
    if (isAt(moment.until)) return (time) => range(moment.from, time);
    if (isAt(moment.from)) return (time) => range(time, moment.until);
    if (start < moment.from || start > moment.until) return (time) => range(start, time);
    return (time) => shifted(moment, time - start);
  }

  private press(down: PointerEvent): void {
    const { track } = this;
    const domain = this.domain.value;
    if (!domain || down.button !== 0) return;
    const start = this.timeUnder(down, domain);
    const gripPixels = down.pointerType === "mouse" ? GRIP_PIXELS.mouse : GRIP_PIXELS.touch;
    const grip = timeAt(domain, gripPixels / track.clientWidth) - domain.from;
    const drag = this.dragFrom(start, grip, domain);
    let hasDragged = false;
    track.setPointerCapture(down.pointerId);
    this.scene.isDraggingTime.value = true;
    track.onpointermove = (event) => {
      hasDragged ||= Math.abs(event.clientX - down.clientX) > DRAG_PIXELS;
      if (hasDragged) this.scene.goTo(drag(this.timeUnder(event, domain)));
    };
    track.onpointerup = () => hasDragged || this.scene.goTo(instant(start));
    track.onlostpointercapture = () => {
      track.onpointermove = null;
      track.onpointerup = null;
      this.scene.isDraggingTime.value = false;
    };
  }

  private pressKey(event: KeyboardEvent): void {
    const domain = this.domain.value;
    if (!domain) return;
    const moment = this.scene.moment.value;
    const end = Math.min(this.scene.shownTime, domain.until);
    const steps = STEPS_OF_KEYS[event.key] ?? 0;
    const stepped = (time: number): number =>
      clamp(time + steps * stepFor(domain, KEY_STEPS), domain.from, domain.until);
    if (steps && event.shiftKey) {
      const { from, until } = moment.kind === "range" ? moment : { from: end, until: end };
      if (this.anchor !== until) this.anchor = from;
      this.scene.goTo(range(this.anchor, stepped(this.anchor === until ? from : until)));
    } else if (steps) {
      const time = stepped(end);
      this.scene.goTo(moment.kind === "range" ? shifted(moment, time - end) : instant(time));
    } else if (event.key === "Home") this.scene.goTo(instant(domain.from));
    else if (event.key === "End") this.scene.goTo(LIVE);
    else if (event.key === " ") this.player.toggle();
    else return;
    event.preventDefault();
  }

  private turnWheel(event: WheelEvent): void {
    const [domain, stored] = [this.domain.value, this.scene.storedSpan];
    if (!domain || !stored) return;
    event.preventDefault();
    const pivot = this.timeUnder(event, domain);
    const factor = 2 ** clamp(event.deltaY / WHEEL_PIXELS_PER_DOUBLING, -1, 1);
    const from = Math.max(pivot - (pivot - domain.from) * factor, stored.from);
    const until = Math.min(pivot + (domain.until - pivot) * factor, stored.until);
    const isAll = from === stored.from && until === stored.until;
    this.zoom.value = isAll ? undefined : this.widened({ from, until });
  }

  private showTicks(): void {
    const domain = this.domain.value;
    if (!domain) return;
    const width = this.track.clientWidth;
    const ticks = ticksOf(domain, Math.max(width / TICK_PIXELS, 2)).flatMap(({ time, label }) => {
      const share = shareOf(domain, time);
      const tick = create("span", {}, label);
      tick.style.left = `${100 * share}%`;
      return Math.min(share, 1 - share) * width < 3.5 * label.length ? [] : [tick];
    });
    byId("time-ticks").replaceChildren(...ticks);
  }

  private showMoment(): void {
    const { track, scene } = this;
    const domain = this.domain.value;
    const moment = scene.moment.value;
    document.body.dataset.moment = moment.kind;
    if (!domain) return;
    const end = scene.shownTime;
    const from = moment.kind === "range" ? moment.from : end;
    const [left = 0, right = 0] = [from, end].map((time) => clamp(shareOf(domain, time), 0, 1));
    Object.assign(byId("chosen").style, { left: `${100 * left}%`, right: `${100 - 100 * right}%` });
    const isOver = scene.status.value?.finished;
    const text = `${moment.kind === "range" ? formatRange(moment) : formatTime(end)} UTC`;
    showText(byId("moment"), moment.kind === "live" ? "Pick a time or drag a range" : text);
    showText(byId("go-live"), isOver ? "All" : "Live");
    byId("go-live").ariaPressed = String(moment.kind === "live");
    track.ariaValueNow = String(Math.round(100 * right));
    track.ariaValueText = moment.kind === "live" ? byId("go-live").textContent : text;
    const zoomText = moment.kind === "range" ? "Zoom to range" : "";
    showText(byId("zoom-time"), this.zoom.value ? "Show all time" : zoomText);
  }
}
