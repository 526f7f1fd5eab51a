// Turns world-atlas TopoJSON into the compact lines that src/map/outlines.ts unpacks.
import { feature, mesh } from "topojson-client";

// About 220 m, which is as fine as the source itself.
const STEPS_PER_DEGREE = 500;
// Mercator maps end short of this latitude.
const POLAR_LATITUDE = 86;

// The source is spherical, so Russia and Fiji step from 180 to -180, which a flat map would draw
// as a line around the world. Counting on past 180 instead lets MapLibre's tiler cut them there,
// and leaves no false coast along the cut.
function unwrap(line) {
  let previous = line[0][0];
  return line.map(([longitude, latitude]) => {
    previous = longitude + 360 * Math.round((previous - longitude) / 360);
    return [previous, latitude];
  });
}

// Whole steps from each point to the next: short numbers, which also compress well.
function packLine(line) {
  const points = unwrap(line).map((point) =>
    point.map((degrees) => Math.round(degrees * STEPS_PER_DEGREE)),
  );
  return points.flatMap(([x, y], index) => {
    const [previousX, previousY] = points[index - 1] ?? [0, 0];
    return [x - previousX, y - previousY];
  });
}

const isOnTheMap = (ring) => ring.some(([, latitude]) => Math.abs(latitude) < POLAR_LATITUDE);

export function packBasemap(topology) {
  const [land] = feature(topology, topology.objects.land).features;
  const borders = mesh(topology, topology.objects.countries, (left, right) => left !== right);
  return {
    stepsPerDegree: STEPS_PER_DEGREE,
    land: land.geometry.coordinates.map((rings) => rings.filter(isOnTheMap).map(packLine)),
    borders: borders.coordinates.map(packLine),
  };
}
