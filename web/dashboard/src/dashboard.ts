import type { Map as MapLibreMap } from "maplibre-gl";
import { byId, showText } from "./dom";
import { addAddresses } from "./files/addresses";
import { DroppedFiles } from "./files/dropped-files";
import { Exports } from "./files/export";
import { FilterBox } from "./filter/filter-box";
import { FlightControls } from "./flights/controls";
import { Heat } from "./heat/heat";
import { AutoFit } from "./map/auto-fit";
import { addBasemap } from "./map/basemap";
import { fitToData } from "./map/data-extent";
import { addPointer } from "./map/pointer";
import { showError } from "./panels/error";
import { addMeasureSwitch } from "./panels/measure-switch";
import { addNavigation } from "./panels/navigation";
import { Sheets } from "./panels/sheets";
import { Summary } from "./panels/summary";
import { addPipeline } from "./pipeline/pipeline";
import { fetchJson } from "./server/api";
import { Connection } from "./server/connection";
import { Poller } from "./server/poller";
import type { About, FenceEvent, Style } from "./server/protocol";
import { Address } from "./state/address";
import { instant } from "./state/moment";
import type { Scene } from "./state/scene";
import { Colouring } from "./targets/colouring";
import { Overlay } from "./targets/overlay";
import { Search } from "./targets/search";
import { Selection } from "./targets/selection";
import { TargetFeed } from "./targets/target-feed";
import { Timeline } from "./time/timeline";
import { EventFeed } from "./zones/event-feed";
import { Zones } from "./zones/zones";

const ABOUT_MILLISECONDS = 1000;
const PIN_MILLISECONDS = 8000;

/** Returns what flies to an event and marks its place, and for a past one goes to its time. */
function eventVisitor(
  scene: Scene,
  autoFit: AutoFit,
  overlay: Overlay,
): (event: FenceEvent, isPast: boolean) => void {
  let timer: number | undefined;
  const pin = (place?: Overlay["pin"]): void => {
    overlay.pin = place;
    overlay.repaint();
  };
  return ({ lon, lat, t }, isPast) => {
    if (typeof lon !== "number" || typeof lat !== "number") return;
    if (isPast && t && scene.storedSpan) scene.goTo(instant(Date.parse(t)));
    overlay.isFollowing.value = false;
    autoFit.approach(lon, lat);
    pin({ longitude: lon, latitude: lat });
    clearTimeout(timer);
    timer = setTimeout(() => pin(), PIN_MILLISECONDS);
  };
}

/** Makes the parts and joins them to the server. A new feature joins here. */
export function startDashboard(map: MapLibreMap, scene: Scene, style: Style): void {
  const about = new Poller("the server's features", async (signal) => {
    if (!scene.status.value) return undefined;
    scene.about.value = await fetchJson<About>("api/about", {}, { signal });
    return ABOUT_MILLISECONDS;
  });
  const sheets = new Sheets();
  const summary = new Summary(scene);
  const autoFit = new AutoFit(map);
  fitToData(scene, autoFit);
  // Before the heat, which must hear of a new moment only once its measure is settled.
  addMeasureSwitch(scene);
  const heat = new Heat(map, scene, style, (view) => connection.sendView(view));
  const connection = new Connection({
    onStatus: (status) => {
      if (!scene.status.value) about.refresh();
      scene.status.value = status;
    },
    onFrame: (frame) => heat.receive(frame),
    onError: (cause) => showError(`The server refused this view: ${cause}`),
    onLost: () => {
      scene.status.value = undefined;
      summary.showLost();
    },
  });
  showText(byId("credit"), addBasemap(map, scene, heat.layer.id, style.tile_url));
  addNavigation(map, autoFit);

  const colouring = new Colouring(scene, style);
  const overlay = new Overlay(map, scene, colouring);
  new TargetFeed(map, scene, overlay, colouring);
  new Selection(map, scene, sheets, autoFit, overlay, colouring);
  new Search(scene, autoFit);
  new Timeline(scene);

  const visit = eventVisitor(scene, autoFit, overlay);
  new Zones(map, scene, sheets, autoFit, visit, () => about.restart());
  new EventFeed(scene, sheets, visit);
  addPipeline(sheets);
  const files = new DroppedFiles(map, scene, sheets, autoFit);
  new Exports(map, scene, style);
  addAddresses(scene);
  addPointer(map, scene, { heat, overlay, files });
  new FlightControls(map, scene, autoFit);

  const filterBox = new FilterBox(scene);
  new Address(map, scene, autoFit, (text) => void filterBox.use(text));
}
