import type { Map as MapLibreMap, Point } from "maplibre-gl";
import { createShape } from "../dom";
import type { Arrow } from "./arrow";

const HEAD_PIXELS = 11;
const HEAD_RADIANS = 0.5;
const RING_PIXELS = 7;

const pair = ({ x, y }: Point) => `${x},${y}`;

/** An open ring marks the point, so that the flight shows through it. */
export function arrowShapes(map: MapLibreMap, arrow: Arrow): SVGElement[] {
  const [tail, tip] = [map.project(arrow.tail), map.project(arrow.tip)];
  const ring = createShape("circle", { cx: tail.x, cy: tail.y, r: RING_PIXELS });
  if (tip.dist(tail) <= RING_PIXELS) return [ring];

  const direction = tip.sub(tail).unit();
  const base = tail.add(direction.mult(RING_PIXELS));
  const barb = (angle: number) => tip.sub(direction.rotate(angle).mult(HEAD_PIXELS));
  const head = [barb(HEAD_RADIANS), tip, barb(-HEAD_RADIANS)].map(pair).join(" ");
  return [ring, createShape("path", { d: `M${pair(base)} ${pair(tip)} M${head}` })];
}
