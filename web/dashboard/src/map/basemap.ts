import type { ExpressionSpecification, Map as MapLibreMap } from "maplibre-gl";
import { fetchUntilAnswered } from "../server/api";
import { type PackedOutlines, unpackOutlines } from "./outlines";

const LAND_COLOUR = "#161c26";
const LINE_COLOURS = { borders: "rgba(185, 205, 240, 0.2)", coasts: "rgba(185, 205, 240, 0.17)" };

// The outlines are good to a few kilometres. Closer in they fade, so that a ship in a harbour
// does not seem to be aground.
function fadeWhenClose(closeOpacity: number): ExpressionSpecification {
  return ["interpolate", ["linear"], ["zoom"], 8, 1, 11, closeOpacity];
}

async function addOutlines(map: MapLibreMap, heatLayer: string): Promise<void> {
  const outlines = unpackOutlines(await fetchUntilAnswered<PackedOutlines>("basemap.json"));
  for (const [id, data] of Object.entries(outlines)) {
    map.addSource(id, { type: "geojson", data, maxzoom: 10, buffer: 16, tolerance: 0.7 });
  }
  map.addLayer(
    {
      id: "land",
      source: "land",
      type: "fill",
      paint: {
        "fill-color": LAND_COLOUR,
        "fill-antialias": false,
        "fill-opacity": fadeWhenClose(0.4),
      },
    },
    heatLayer,
  );
  // Faint lines lie over the heat, so that a crowded region can still be recognised.
  for (const [id, colour] of Object.entries(LINE_COLOURS)) {
    map.addLayer({
      id,
      source: id,
      type: "line",
      paint: {
        "line-color": colour,
        "line-width": ["interpolate", ["linear"], ["zoom"], 1, 0.6, 6, 1.3],
        "line-opacity": fadeWhenClose(0.25),
      },
    });
  }
}

function addRasterTiles(map: MapLibreMap, heatLayer: string, tileUrl: string): void {
  map.addSource("tiles", { type: "raster", tiles: [tileUrl], tileSize: 256, maxzoom: 19 });
  map.addLayer(
    {
      id: "tiles",
      source: "tiles",
      type: "raster",
      // Most tiles are light, and the hot end of the ramp needs a dark ground.
      paint: { "raster-brightness-max": 0.28, "raster-saturation": -0.7 },
    },
    heatLayer,
  );
}

/** Adds the server's raster tiles, or else the built-in outlines. Returns the line of credit. */
export function addBasemap(map: MapLibreMap, heatLayer: string, tileUrl: string | null): string {
  if (tileUrl) {
    addRasterTiles(map, heatLayer, tileUrl);
    return `Map tiles from ${new URL(tileUrl, location.href).hostname}`;
  }
  void addOutlines(map, heatLayer);
  return "Made with Natural Earth";
}
