// The address holds the scene, so that a link shows others the same.
import type { Map as MapLibreMap } from "maplibre-gl";
import { clamp } from "../geometry";
import type { AutoFit } from "../map/auto-fit";
import { MEASURES } from "../server/protocol";
import { parseMoment, spellMoment } from "./moment";
import type { Scene } from "./scene";

// Browsers refuse to rewrite the address much more often.
const WRITE_DELAY_MILLISECONDS = 400;

function spellCamera(map: MapLibreMap): string {
  const { lat, lng } = map.getCenter().wrap();
  const places = clamp(Math.ceil(map.getZoom() / 3) + 1, 1, 7);
  return [map.getZoom().toFixed(2), lat.toFixed(places), lng.toFixed(places)].join("/");
}

export class Address {
  private timer?: number;

  /** A filter is handed to `useFilter`, because the server has yet to check it. */
  constructor(
    private readonly map: MapLibreMap,
    private readonly scene: Scene,
    private readonly autoFit: AutoFit,
    private readonly useFilter: (text: string) => void,
  ) {
    this.read(location.hash);
    // The event comes late, and a write that was due may have replaced the new address by then.
    addEventListener("hashchange", ({ newURL }) => this.read(new URL(newURL).hash));
    const { moment, filter, measure, selected, allowsTargets } = scene;
    const writeSoon = (): void => {
      this.timer ??= setTimeout(() => this.write(), WRITE_DELAY_MILLISECONDS);
    };
    for (const signal of [moment, filter, measure, selected, allowsTargets]) {
      signal.onChange(writeSoon);
    }
    map.on("moveend", writeSoon);
  }

  private read(hash: string): void {
    const { scene } = this;
    const given = new URLSearchParams(hash.slice(1));
    const camera = given.get("map")?.split("/").map(Number) ?? [];
    const [zoom = 0, latitude = 0, longitude = 0] = camera;
    if (camera.length === 3 && camera.every(Number.isFinite)) {
      this.autoFit.stop();
      this.map.jumpTo({ zoom, center: [longitude, clamp(latitude, -90, 90)] });
    } else if (!this.autoFit.isFollowing) {
      this.autoFit.resume();
    }
    scene.goTo(parseMoment(given.get("time") ?? ""));
    scene.measure.value = MEASURES.find((measure) => measure === given.get("measure"));
    scene.allowsTargets.value = given.get("targets") !== "off";
    scene.selected.value = given.get("target") || undefined;
    this.useFilter(given.get("filter") ?? "");
  }

  private write(): void {
    const { scene } = this;
    this.timer = undefined;
    const parts = Object.entries({
      map: this.autoFit.isFollowing ? undefined : spellCamera(this.map),
      time: spellMoment(scene.moment.value),
      measure: scene.measure.value,
      targets: scene.allowsTargets.value ? undefined : "off",
      target: scene.selected.value,
      filter: scene.filter.value,
    }).flatMap(([name, value]) =>
      value ? `${name}=${encodeURIComponent(value).replace(/%2F|%3A/g, decodeURIComponent)}` : [],
    );
    const url = new URL(location.href);
    url.hash = parts.join("&");
    history.replaceState(null, "", url);
  }
}
