import type { About, Measure, Status } from "../server/protocol";
import { LIVE, type Moment, type Span, spellMoment } from "./moment";
import { Signal } from "./signal";

// As the server judges the reports of a file.
const MISDATED_MILLISECONDS = 86_400_000;

export type Theme = "light" | "dark";

/** All that the parts of the page share. They talk through this, and not to one another. */
export class Scene {
  /** Only while connected, since the next server may be another. */
  readonly status = new Signal<Status | undefined>(undefined);
  readonly isConnected = new Signal(false);
  readonly about = new Signal<About | undefined>(undefined);

  readonly moment = new Signal<Moment>(LIVE);
  readonly isPlaying = new Signal(false);
  readonly isDraggingTime = new Signal(false);
  /** CQL that the server has found to be valid, or empty. */
  readonly filter = new Signal("");
  /** Unset until the user chooses. */
  readonly measure = new Signal<Measure | undefined>(undefined);
  /** The measure that the heat is in, whoever chose it. */
  readonly shownMeasure = new Signal<Measure>("occupancy");
  readonly allowsTargets = new Signal(true);
  readonly showsTargets = new Signal(false);
  /** A target's id. */
  readonly selected = new Signal<string | undefined>(undefined);
  readonly theme = new Signal<Theme>("dark");
  /** A tool is taking the clicks on the map. */
  readonly isDrawing = new Signal(false);

  /** Unlike the status, it outlasts a lost connection. */
  private streamTime = Number.NaN;

  constructor() {
    this.status.onChange((status) => {
      if (status) this.streamTime = Date.parse(status.time ?? "");
      this.isConnected.value = status !== undefined;
    });
  }

  /** Stops any playing there. */
  goTo(moment: Moment): void {
    this.isPlaying.value = false;
    this.moment.value = moment;
  }

  /** The end of the moment. Live, it is stream time, which a replay has in the midst of history. */
  get shownTime(): number {
    const moment = this.moment.value;
    if (moment.kind !== "live") return moment.kind === "range" ? moment.until : moment.at;
    return this.streamTime || (this.storedSpan?.until ?? Number.NaN);
  }

  /**
   * The times of the reports that the heat adds up, unless it is all of them. A replay's history
   * holds what is still to come.
   */
  get countedSpan(): Span | undefined {
    const [moment, status, stored] = [this.moment.value, this.status.value, this.storedSpan];
    if (moment.kind !== "live") return moment.kind === "range" ? moment : undefined;
    if (!stored || this.shownMeasure.value === "occupancy") return undefined;
    const until = this.shownTime;
    if (status?.window_ms) return { from: until - status.window_ms + 1, until };
    // A span of no length would be read as an instant.
    const isReplay = !status?.finished && until < stored.until;
    return isReplay ? { from: Math.min(stored.from, until - 1), until } : undefined;
  }

  /** The moment, as the server's heat must be asked for it. */
  get heatTime(): string | undefined {
    const span = this.countedSpan;
    return spellMoment(span ? { ...span, kind: "range" } : this.moment.value);
  }

  /** There is a past to show, and nothing live, as after `import` or in a topology with no grid. */
  get hasOnlyHistory(): boolean {
    return this.status.value?.extent === null && this.storedSpan !== undefined;
  }

  /** The first and last time in history, if there is any. A misdated report is not its end. */
  get storedSpan(): Span | undefined {
    const history = this.about.value?.history;
    if (!history?.first || !history.last) return undefined;
    const [from, last] = [Date.parse(history.first), Date.parse(history.last)];
    const streamTime = this.streamTime || Date.now();
    const isMisdated = last > Date.now() + MISDATED_MILLISECONDS && streamTime >= from;
    return { from, until: isMisdated ? streamTime : last };
  }
}
