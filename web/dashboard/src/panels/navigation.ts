import { type Map as MapLibreMap, ScaleControl } from "maplibre-gl";
import { byId } from "../dom";
import type { AutoFit } from "../map/auto-fit";

export function addNavigation(map: MapLibreMap, autoFit: AutoFit): void {
  // Passing the click on marks the move as the user's own.
  byId("zoom-in").onclick = (originalEvent) => map.zoomIn({}, { originalEvent });
  byId("zoom-out").onclick = (originalEvent) => map.zoomOut({}, { originalEvent });
  byId("fit").onclick = () => autoFit.resume();
  byId("scale").append(new ScaleControl({ maxWidth: 90 }).onAdd(map));
}
