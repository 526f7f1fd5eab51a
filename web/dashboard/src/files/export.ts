import type { Map as MapLibreMap } from "maplibre-gl";
import { byId, create, showText } from "../dom";
import { clamp, longitudeSpan } from "../geometry";
import { MEASURE_TRAITS } from "../heat/measures";
import { Viewport } from "../map/viewport";
import { attempt } from "../panels/error";
import { formatRange, formatTime } from "../panels/format";
import { fetchBlob } from "../server/api";
import { allOf, within } from "../server/cql";
import type { Style } from "../server/protocol";
import { boundsOf, spellTime } from "../state/moment";
import type { Scene } from "../state/scene";
import { watch } from "../state/signal";
import { takePicture } from "./picture";

const KEPT_MILLISECONDS = 60_000;

function download(blob: Blob, name: string): void {
  const href = URL.createObjectURL(blob);
  create("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), KEPT_MILLISECONDS);
}

/** Saves what the map shows, with its area, time and filter. */
export class Exports {
  constructor(
    private readonly map: MapLibreMap,
    private readonly scene: Scene,
    style: Style,
  ) {
    const makers: Record<string, () => Promise<Blob>> = {
      png: () => takePicture(map, style.ramps[scene.theme.value], this.caption()),
      csv: () => this.fetchRecords("csv"),
      geojson: () => this.fetchRecords("geojson"),
      tif: () => this.fetchCoverage(),
    };
    for (const [extension, make] of Object.entries(makers)) {
      const button = byId(`export-${extension}`);
      button.onclick = async () => {
        if (button.ariaBusy === "true") return;
        button.ariaBusy = "true";
        await attempt("export", async () => download(await make(), `updraft.${extension}`));
        button.ariaBusy = "false";
      };
    }
    watch([scene.moment, scene.filter, scene.shownMeasure, scene.about], () => {
      const what = this.isOfReports ? "every report" : "each target’s newest report";
      const which = scene.filter.value ? " that meets the filter" : "";
      const cells = MEASURE_TRAITS[scene.shownMeasure.value].title.toLowerCase();
      showText(
        byId("export-note"),
        `CSV and GeoJSON hold ${what} in view${which}; GeoTIFF holds the ${cells}.`,
      );
    });
  }

  /** As the heat is, if there is a history to get them from. */
  private get isOfReports(): boolean {
    return this.scene.shownMeasure.value !== "occupancy" && !!this.scene.about.value?.history;
  }

  private caption(): string {
    const { filter, shownTime, countedSpan, storedSpan } = this.scene;
    const span = this.isOfReports && (countedSpan ?? storedSpan);
    const time = span ? formatRange(span) : shownTime ? formatTime(shownTime) : "";
    const missing = this.scene.status.value?.missing_partitions?.join(", ");
    const lack = missing && `without partitions ${missing}`;
    return [time && `${time} UTC`, filter.value, lack].filter((text) => text).join(" · ");
  }

  private fetchRecords(format: string): Promise<Blob> {
    const { about, moment, countedSpan: span, shownTime } = this.scene;
    const filter = allOf(this.scene.filter.value, within(new Viewport(this.map).area()));
    if (this.isOfReports) {
      return fetchBlob("api/history/query", { filter, format, ...(span && boundsOf(span)) });
    }
    if (moment.value.kind === "live") return fetchBlob("api/layers/targets", { filter, format });
    const query = { at: spellTime(shownTime), expire: about.value?.expire, filter, format };
    return fetchBlob("api/history/state", query);
  }

  /** A cell for about every two pixels across, and square in degrees. */
  private fetchCoverage(): Promise<Blob> {
    const { heatTime, filter, shownMeasure } = this.scene;
    const viewport = new Viewport(this.map);
    const area = viewport.area();
    const [west, south, , north] = area;
    const width = Math.ceil(viewport.width / 2);
    return fetchBlob("ows", {
      service: "WCS",
      version: "1.0.0",
      request: "GetCoverage",
      coverage: "density",
      crs: "EPSG:4326",
      format: "GeoTIFF",
      bbox: [west, south, west + longitudeSpan(area), north].map((side) => side.toFixed(7)).join(),
      width,
      height: clamp(Math.round((width * (north - south)) / longitudeSpan(area)), 1, 4096),
      measure: shownMeasure.value,
      time: heatTime,
      filter: filter.value,
    });
  }
}
