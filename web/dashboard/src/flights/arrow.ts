import type { LngLat, Map as MapLibreMap } from "maplibre-gl";
import { METRES_PER_DEGREE, parallelScale, wrapLongitude } from "../geometry";
import { pixelsPerDegreeAt } from "../map/viewport";
import type { FlightRequest, Position, Velocity } from "../server/protocol";

/** Held in degrees, so that it stays in place if the map moves. */
export interface Arrow {
  tail: LngLat;
  tip: LngLat;
}

// With tangents three arrows long, the arrows act as the handles of a Bézier curve.
const TANGENT_ARROWS = 3;

function positionOf({ tail }: Arrow): Position {
  return [wrapLongitude(tail.lng), tail.lat];
}

/** Mercator keeps angles, so the arrow on screen at its tail's scale is the vector on the ground. */
function velocityOf(map: MapLibreMap, { tail, tip }: Arrow, seconds: number): Velocity {
  const pixels = map.project(tip).sub(map.project(tail));
  const metresPerPixel =
    (METRES_PER_DEGREE * parallelScale(tail.lat)) / pixelsPerDegreeAt(map.getZoom());
  const scale = (metresPerPixel * TANGENT_ARROWS) / seconds;
  return [pixels.x * scale, -pixels.y * scale];
}

export function flightAlong(
  map: MapLibreMap,
  start: Arrow,
  end: Arrow,
  seconds: number,
): FlightRequest {
  return {
    start: positionOf(start),
    end: positionOf(end),
    start_vector: velocityOf(map, start, seconds),
    end_vector: velocityOf(map, end, seconds),
    seconds,
  };
}
