import type { Map as MapLibreMap } from "maplibre-gl";
import { type Area, RADIANS_PER_DEGREE, wrapLongitude } from "../geometry";

const WORLD_PIXELS_AT_ZOOM_ZERO = 512;

export function pixelsPerDegreeAt(zoom: number): number {
  return (WORLD_PIXELS_AT_ZOOM_ZERO * 2 ** zoom) / 360;
}

/** What the map shows at one moment, in CSS pixels from the top left and in double precision. */
export class Viewport {
  readonly width: number;
  readonly height: number;
  /** Along a parallel, where Mercator is linear. */
  readonly pixelsPerDegree: number;
  private readonly centreLongitude: number;
  private readonly centreMercator: number;

  constructor(map: MapLibreMap) {
    const centre = map.getCenter();
    this.width = map.getCanvas().clientWidth;
    this.height = map.getCanvas().clientHeight;
    this.pixelsPerDegree = pixelsPerDegreeAt(map.getZoom());
    this.centreLongitude = centre.lng;
    this.centreMercator = Math.asinh(Math.tan(centre.lat * RADIANS_PER_DEGREE));
  }

  /** Not wrapped: it counts on past 180 into the next copy of the world. */
  longitudeAt(x: number): number {
    return this.centreLongitude + (x - this.width / 2) / this.pixelsPerDegree;
  }

  latitudeAt(y: number): number {
    const offset = ((this.height / 2 - y) / this.pixelsPerDegree) * RADIANS_PER_DEGREE;
    return Math.atan(Math.sinh(this.centreMercator + offset)) / RADIANS_PER_DEGREE;
  }

  /** The visible area in valid degrees. */
  area(): Area {
    const [west, east] = [this.longitudeAt(0), this.longitudeAt(this.width)];
    const [south, north] = [this.latitudeAt(this.height), this.latitudeAt(0)];
    if (east - west >= 360) return [-180, south, 180, north];
    return [wrapLongitude(west), south, wrapLongitude(east), north];
  }
}
