import type { Feature, FeatureCollection } from "geojson";
import type { Map as MapLibreMap } from "maplibre-gl";
import { byId, create, iconButton, KeyedList, showText } from "../dom";
import type { AutoFit } from "../map/auto-fit";
import { FeatureLayers } from "../map/feature-layers";
import { Viewport } from "../map/viewport";
import { attempt } from "../panels/error";
import { formatCount, formatMany } from "../panels/format";
import { clearPadding, type Sheets } from "../panels/sheets";
import { fetchJson, obtainToken } from "../server/api";
import { Poller } from "../server/poller";
import type { FenceEvent } from "../server/protocol";
import type { Scene } from "../state/scene";
import { Signal, watch } from "../state/signal";
import { deleteZone, ZoneEditor } from "./editor";
import { ZoneLabels } from "./labels";
import { areaAround, drawable } from "./shapes";
import { TOOLS, type Tool } from "./sketch";

// Of more zones than this, only some of those in view are fetched.
const MOST_ZONES = 1000;
const MOST_LISTED = 200;
const COUNT_MILLISECONDS = 1000;
const CLOSEST_ZOOM = 16;

/** The server's zones: on the map, and in a list with their counts. */
export class Zones {
  private readonly shapes = new Poller("the zones", (signal) => this.fetchZones(signal));
  private readonly counter = new Poller("the zones' counts", (signal) => this.fetchCounts(signal));
  private readonly layers: FeatureLayers;
  private readonly labels: ZoneLabels;
  private readonly editor: ZoneEditor;
  private readonly list: KeyedList<string>;
  private readonly counts = new Signal<[string, number][]>([]);
  private zones = new Map<string, Feature[]>();
  private labelPlaces = new Map<string, number[]>();

  constructor(
    private readonly map: MapLibreMap,
    private readonly scene: Scene,
    sheets: Sheets,
    private readonly autoFit: AutoFit,
    visit: (event: FenceEvent, isPast: boolean) => void,
    private readonly askAbout: () => void,
  ) {
    this.layers = new FeatureLayers(map, scene, "zones", "calm");
    this.labels = new ZoneLabels(map, scene);
    this.editor = new ZoneEditor(map, scene, visit, askAbout);
    this.list = new KeyedList<string>(
      byId("zone-list"),
      (name) => `${!!scene.about.value?.may_write} ${name}`,
      (name) => this.createItem(name),
    );
    const edition = new Signal<string | undefined>(undefined);
    edition.onChange(() => this.shapes.restart());
    watch([scene.about], () => {
      const about = scene.about.value;
      edition.value = about?.zones?.edition;
      if (about) sheets.offer("zones", !!about.zones);
      byId("zone-tools").hidden = !about?.may_write;
      byId("unlock").hidden = !about?.has_write_token || about.may_write;
      this.showList();
    });
    map.on("moveend", () => this.areTooMany && this.shapes.refresh());
    this.editor.editing.onChange((name) => {
      byId("zone-form").hidden = name === undefined;
      byId("zone-overview").hidden = name !== undefined;
      this.draw();
    });
    watch([this.counts, scene.moment], () => this.showCounts());
    sheets.open.onChange((name) => name !== "zones" && this.editor.close());
    for (const tool of Object.keys(TOOLS) as Tool[]) {
      byId(`draw-${tool}`).onclick = () => {
        autoFit.stop();
        if (byId(`draw-${tool}`).ariaPressed === "true") this.editor.close();
        else this.editor.draw(tool);
      };
    }
    byId("unlock").onclick = () => attempt("unlock", () => obtainToken("write").then(askAbout));
    byId("zone-search").oninput = () => this.showList();
  }

  private get areTooMany(): boolean {
    return (this.scene.about.value?.zones?.count ?? 0) > MOST_ZONES;
  }

  private async fetchZones(signal: AbortSignal): Promise<undefined> {
    const area = this.areTooMany ? new Viewport(this.map).area().join() : undefined;
    const { features } = this.scene.about.value?.zones?.count
      ? await fetchJson<FeatureCollection>("api/zones", { area, limit: MOST_ZONES }, { signal })
      : { features: [] };
    this.zones = new Map();
    for (const feature of features) {
      const name = String(feature.id);
      const parts = this.zones.get(name) ?? [];
      parts.push(feature);
      this.zones.set(name, parts);
    }
    this.labelPlaces = new Map(
      [...this.zones].map(([name, parts]) => {
        const [west, , east, north] = areaAround(parts.slice(0, 1));
        return [name, [(west + east) / 2, north]];
      }),
    );
    this.draw();
    this.counter.refresh();
  }

  private async fetchCounts(signal: AbortSignal): Promise<number | undefined> {
    if (this.zones.size === 0) return undefined;
    const counts = await fetchJson<Record<string, number>>(
      "api/counts",
      { occupied: true },
      { signal },
    );
    this.counts.value = Object.entries(counts).filter(([name]) => this.zones.has(name));
    return COUNT_MILLISECONDS;
  }

  private draw(): void {
    const shown = [...this.zones].filter(([name]) => name !== this.editor.editing.value);
    this.layers.show(shown.flatMap(([, features]) => features.map(drawable)));
    this.showList();
  }

  private showList(): void {
    const wanted = byId<HTMLInputElement>("zone-search").value.trim().toLowerCase();
    const names = [...this.zones.keys()].filter((name) => name.toLowerCase().includes(wanted));
    const total = this.scene.about.value?.zones?.count ?? 0;
    this.list.show(names.slice(0, MOST_LISTED));
    byId("zone-search").hidden = total <= 12;
    const listed = Math.min(names.length, MOST_LISTED);
    const among = this.areTooMany ? ", among those in view" : "";
    const note = listed < total ? `${listed} of ${formatMany(total, "zone")}${among}.` : "";
    const advice = this.scene.about.value?.may_write ? " Draw one to see who comes and goes." : "";
    showText(byId("zones-note"), total === 0 ? `There are no zones yet.${advice}` : note);
    this.showCounts();
  }

  /** Counts are of the present, so the past has none. */
  private showCounts(): void {
    const isLive = this.scene.moment.value.kind === "live";
    const counts = new Map(this.counts.value);
    byId("counts-note").hidden = !isLive || this.zones.size === 0;
    const countOf = (name: string): string => (isLive ? formatCount(counts.get(name) ?? 0) : "");
    for (const badge of byId("zone-list").querySelectorAll<HTMLElement>(".count")) {
      showText(badge, countOf(badge.dataset.zone ?? ""));
    }
    const labels = [...this.labelPlaces]
      .filter(([name]) => name !== this.editor.editing.value)
      .sort(([one], [other]) => (counts.get(other) ?? 0) - (counts.get(one) ?? 0))
      .map(([name, place]) => ({ place, name, count: counts.has(name) ? countOf(name) : "" }));
    this.labels.show(labels);
  }

  private createItem(name: string): HTMLElement {
    const features = (): Feature[] => this.zones.get(name) ?? [];
    const visit = (): void =>
      this.autoFit.visit(areaAround(features()), CLOSEST_ZOOM, clearPadding());
    const badge = create("span", { className: "count", title: "Targets inside now" });
    badge.dataset.zone = name;
    const item = create(
      "li",
      {},
      create("button", { className: "row", onclick: visit }, create("span", {}, name), badge),
    );
    if (!this.scene.about.value?.may_write) return item;
    const edit = (): void => {
      this.editor.open(name, features());
      visit();
    };
    const remove = (): void => {
      if (!confirm(`Delete the zone “${name}”?`)) return;
      void attempt("delete the zone", () => deleteZone(name).then(this.askAbout));
      byId("drawer").focus();
    };
    item.append(
      iconButton("edit", `Edit ${name}`, edit),
      iconButton("delete", `Delete ${name}`, remove),
    );
    return item;
  }
}
