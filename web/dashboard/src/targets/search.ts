import { byId } from "../dom";
import type { AutoFit } from "../map/auto-fit";
import { formatTime } from "../panels/format";
import { type Suggestion, Suggestions, TAKING_KEYS } from "../panels/suggestions";
import { fetchJson } from "../server/api";
import { contains, isTarget } from "../server/cql";
import { Poller } from "../server/poller";
import type { Table } from "../server/protocol";
import { instant, type Moment, range, spellMoment } from "../state/moment";
import type { Scene } from "../state/scene";
import { findRoles, type Report, readReports } from "./roles";

const MOST_RESULTS = 8;
const TYPING_MILLISECONDS = 150;

/** Finds targets by id, callsign or name: first on the map, and failing that in all history. */
export class Search {
  private readonly input = byId<HTMLInputElement>("search");
  private readonly suggestions = new Suggestions(this.input, byId("search-results"));
  private readonly poller = new Poller("the targets", (signal) => this.search(signal));
  private timer?: number;

  constructor(
    private readonly scene: Scene,
    private readonly autoFit: AutoFit,
  ) {
    const searchSoon = (): void => {
      this.suggestions.show([]);
      clearTimeout(this.timer);
      this.timer = setTimeout(() => this.poller.restart(), TYPING_MILLISECONDS);
    };
    this.input.oninput = searchSoon;
    this.input.onfocus = searchSoon;
    addEventListener("keydown", (event) => {
      const { key, target } = event;
      const isTyping = target instanceof HTMLInputElement && target.type !== "checkbox";
      if (key !== "/" || isTyping) return;
      event.preventDefault();
      this.input.focus();
    });
  }

  private async find(text: string, moment: Moment, signal: AbortSignal): Promise<Report[]> {
    const roles = findRoles(this.scene.about.value?.fields);
    const like = ["id", ...roles.label].map((field) => contains(field, text)).join(" OR ");
    const query = { time: spellMoment(moment), field: roles.label, limit: MOST_RESULTS };
    // The id itself must not be crowded out by those that hold it.
    const tables = await Promise.all(
      [isTarget(text), like].map((filter) =>
        fetchJson<Table>("api/targets", { ...query, filter }, { signal }),
      ),
    );
    const reports = tables.flatMap((table) => readReports(table, roles));
    return [...new Map(reports.map((report) => [report.id, report])).values()];
  }

  private async search(signal: AbortSignal): Promise<undefined> {
    const { scene } = this;
    const text = this.input.value.trim();
    const moment = scene.moment.value;
    if (!text) return;
    const canAskNow = moment.kind !== "live" || scene.about.value?.has_targets;
    const present = canAskNow ? await this.find(text, moment, signal) : [];
    const items = present.map((report) => this.suggest(report, false));
    const stored = scene.storedSpan;
    if (stored && items.length === 0) {
      this.suggestions.show([{ text: "Searching history…", note: "" }]);
      const past = await this.find(text, range(stored.from, stored.until), signal);
      items.push(...past.map((report) => this.suggest(report, true)));
    }
    if (text !== this.input.value.trim()) return;
    this.suggestions.show(
      items.length > 0 ? items : [{ text: "No target found", note: "" }],
      TAKING_KEYS,
    );
  }

  private suggest({ id, label, time, longitude, latitude }: Report, isPast: boolean): Suggestion {
    const notes = [label === id ? "" : id, isPast ? formatTime(time) : ""];
    const choose = (): void => {
      if (isPast) this.scene.goTo(instant(time));
      this.scene.selected.value = id || undefined;
      this.autoFit.approach(longitude, latitude);
      this.input.value = "";
      byId("drawer").focus();
    };
    return { text: label, note: notes.filter((note) => note).join(" · "), choose };
  }
}
