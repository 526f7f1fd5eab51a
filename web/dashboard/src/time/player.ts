import { byId } from "../dom";
import { roundUp } from "../geometry";
import { instant, LIVE, type Moment, range, type Span } from "../state/moment";
import type { Scene } from "../state/scene";
import { type Signal, watch } from "../state/signal";

// Unless the user sets a speed, it is one that takes at most this long through the timeline.
const USUAL_MILLISECONDS = 180_000;
// A tab that was hidden goes on from where it was.
const LONGEST_FRAME_MILLISECONDS = 1000;

export function shifted(moment: Moment, by: number): Moment {
  if (moment.kind === "live") return moment;
  return moment.kind === "range"
    ? range(moment.from + by, moment.until + by)
    : instant(moment.at + by);
}

/** Runs an instant or a range on through history. */
export class Player {
  private readonly speed = byId<HTMLInputElement>("speed");
  private hasOwnSpeed = false;
  private frame = 0;
  /** Moments are in whole milliseconds, and a slow frame is less. */
  private owed = 0;

  constructor(
    private readonly scene: Scene,
    private readonly domain: Signal<Span | undefined>,
  ) {
    const { isPlaying } = scene;
    byId("play").onclick = () => this.toggle();
    this.speed.oninput = () => {
      this.hasOwnSpeed = true;
    };
    domain.onChange((span) => {
      if (!span || this.hasOwnSpeed || isPlaying.value) return;
      if (document.activeElement === this.speed) return;
      this.speed.value = String(roundUp((span.until - span.from) / USUAL_MILLISECONDS));
    });
    watch([isPlaying], () => {
      byId("play").ariaLabel = isPlaying.value ? "Pause" : "Play";
      byId("play-icon").setAttribute("href", isPlaying.value ? "#icon-pause" : "#icon-play");
      cancelAnimationFrame(this.frame);
      if (isPlaying.value) this.runFrom(performance.now());
    });
  }

  /** From live or from the end, it starts from the timeline's beginning. */
  toggle(): void {
    const { moment, isPlaying } = this.scene;
    const span = this.domain.value;
    if (!span) return;
    if (!isPlaying.value && (moment.value.kind === "live" || this.scene.shownTime >= span.until)) {
      const old = moment.value;
      moment.value = old.kind === "range" ? shifted(old, span.from - old.from) : instant(span.from);
    }
    isPlaying.value = !isPlaying.value;
  }

  private runFrom(last: number): void {
    this.frame = requestAnimationFrame(() => {
      const now = performance.now();
      const speed = Math.max(this.speed.valueAsNumber || 0, 0);
      this.owed += Math.min(now - last, LONGEST_FRAME_MILLISECONDS) * speed;
      this.runFrom(now);
      this.advance(Math.floor(this.owed));
      this.owed %= 1;
    });
  }

  private advance(by: number): void {
    const { moment, isPlaying, status, storedSpan } = this.scene;
    const left = (storedSpan?.until ?? -Infinity) - this.scene.shownTime;
    if (left > 0) moment.value = shifted(moment.value, Math.min(by, left));
    if (by < left) return;
    isPlaying.value = false;
    if (!status.value?.finished && moment.value.kind === "instant") moment.value = LIVE;
  }
}
