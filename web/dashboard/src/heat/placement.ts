// Where a field's cells fall on the screen. This is worked out here in double precision, and the
// shaders see only small offsets from the field's corner, so nothing jitters at street zoom.
import type { Viewport } from "../map/viewport";
import type { Field, Run } from "./field";

// Over a band this high, Mercator is straight to within a tenth of a pixel at any zoom.
const BAND_PIXELS = 8;
// No kernel reaches further; see kernel.glsl.
const REACH_CELLS = 24;

export interface PlacedRun {
  run: Run;
  /** The run's own column, with fraction, at the left edge of the screen. */
  leftColumn: number;
}

/** Each run, once for every copy of the world in which it can be seen. */
export function placeRuns(field: Field, viewport: Viewport): PlacedRun[] {
  const { cellWidth } = field.level;
  const left = viewport.longitudeAt(0);
  const right = viewport.longitudeAt(viewport.width);
  const placed: PlacedRun[] = [];
  for (const run of field.runs) {
    const westmost = left - (run.count + REACH_CELLS) * cellWidth;
    const eastmost = right + REACH_CELLS * cellWidth;
    const firstWest = run.west + 360 * Math.ceil((westmost - run.west) / 360);
    for (let west = firstWest; west < eastmost; west += 360) {
      placed.push({ run, leftColumn: (left - west) / cellWidth });
    }
  }
  return placed;
}

/** A triangle strip of bands down the screen: pairs of vertices, each a clip height and a row. */
export function placeRows(field: Field, viewport: Viewport): Float32Array {
  const bands = Math.ceil(viewport.height / BAND_PIXELS);
  const vertices = new Float32Array((bands + 1) * 4);
  for (let edge = 0; edge <= bands; edge++) {
    const latitude = viewport.latitudeAt((edge / bands) * viewport.height);
    const row = (latitude - field.south) / field.level.cellHeight;
    const height = 1 - (2 * edge) / bands;
    vertices.set([height, row, height, row], edge * 4);
  }
  return vertices;
}
