import type { Feature, Position } from "geojson";
import { type Map as MapLibreMap, Marker } from "maplibre-gl";
import { create } from "../dom";
import { parallelScale, wrapLongitude } from "../geometry";
import { type Line, linesOf, metresBetween, radiusOf, travel } from "./shapes";

const MOST_CORNERS = 200;
const KEY_PIXELS = 6;
const ARROWS: Record<string, [number, number]> = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
};

interface Handle {
  label: string;
  isFaint?: boolean;
  place(): Position;
  moveTo(place: Position): void;
  remove?: () => void;
}

/** A ring ends where it starts. */
function close({ positions, isRing }: Line): void {
  if (isRing) positions[positions.length - 1] = [...(positions[0] ?? [])];
}

function circleHandles(feature: Feature, centre: Position): Handle[] {
  let bearing = Math.PI / 2;
  const moveEdge = (place: Position): void => {
    const [[x = 0, y = 0], [toX = 0, toY = 0]] = [centre, place];
    bearing = Math.atan2((toX - x) * parallelScale(y), toY - y);
    const radius = Math.max(Math.round(metresBetween(centre, place)), 1);
    feature.properties = { ...feature.properties, radius };
  };
  return [
    { label: "Centre", place: () => centre, moveTo: (place) => centre.splice(0, 2, ...place) },
    {
      label: "Edge",
      place: () => travel(centre, radiusOf(feature) ?? 0, bearing),
      moveTo: moveEdge,
    },
  ];
}

function lineHandles(line: Line): Handle[] {
  const { positions, isRing } = line;
  const corners = isRing ? positions.slice(0, -1) : positions;
  return corners.flatMap((corner, index): Handle[] => {
    const own: Handle = {
      label: `Corner ${index + 1}`,
      place: () => corner,
      moveTo: (place) => {
        corner.splice(0, 2, ...place);
        close(line);
      },
    };
    if (corners.length > (isRing ? 3 : 2)) {
      own.remove = () => {
        positions.splice(index, 1);
        close(line);
      };
    }
    if (index + 1 === positions.length) return [own];
    let added: Position | undefined;
    const middle: Handle = {
      label: `New corner after ${index + 1}`,
      isFaint: true,
      place: () =>
        added ??
        [0, 1].map((axis) => ((corner[axis] ?? 0) + (positions[index + 1]?.[axis] ?? 0)) / 2),
      moveTo: (place) => {
        positions.splice(index + 1, added ? 1 : 0, place);
        added = place;
      },
    };
    return [own, middle];
  });
}

function handlesOf(feature: Feature): Handle[] {
  const { geometry } = feature;
  return geometry.type === "Point"
    ? circleHandles(feature, geometry.coordinates)
    : linesOf(geometry).flatMap(lineHandles);
}

/**
 * Grips on the map that change features in place. Each moves by dragging or with the arrow keys, and
 * a corner goes on a double click or Delete.
 */
export class Handles {
  /** If not, there are too many corners to show. */
  readonly areShown: boolean;
  private grips: { handle: Handle; marker: Marker }[] = [];

  constructor(
    private readonly map: MapLibreMap,
    private readonly features: Feature[],
    private readonly onChange: () => void,
  ) {
    const lines = features.flatMap(({ geometry }) => linesOf(geometry));
    this.areShown = lines.reduce((sum, line) => sum + line.positions.length, 0) <= MOST_CORNERS;
    if (this.areShown) this.build();
  }

  remove(): void {
    for (const { marker } of this.grips) marker.remove();
    this.grips = [];
  }

  /** Call when the features have changed otherwise. */
  place(except?: Marker): void {
    for (const { handle, marker } of this.grips) {
      const [lon = 0, lat = 0] = handle.place();
      if (marker !== except) marker.setLngLat([lon, lat]);
    }
  }

  private build(focused?: number): void {
    this.remove();
    this.grips = this.features
      .flatMap(handlesOf)
      .map((handle, index) => ({ handle, marker: this.createMarker(handle, index) }));
    this.place();
    for (const { marker } of this.grips) marker.addTo(this.map);
    if (focused === undefined) return;
    this.grips[Math.min(focused, this.grips.length - 1)]?.marker.getElement().focus();
  }

  private createMarker(handle: Handle, index: number): Marker {
    const { label, isFaint } = handle;
    const element = create("button", {
      type: "button",
      className: isFaint ? "grip faint" : "grip",
      ariaLabel: label,
    });
    const marker = new Marker({ element, draggable: true });
    const move = ([lon = 0, lat = 0]: Position): void => {
      // A marker lies in whichever copy of the world is in view, and the shape must stay in its own.
      const [oldLon = 0] = handle.place();
      handle.moveTo([oldLon + wrapLongitude(lon - oldLon), lat]);
      this.onChange();
    };
    const removeCorner = (): void => {
      if (!handle.remove) return;
      handle.remove();
      this.onChange();
      this.build(index);
    };
    marker.on("drag", () => {
      move(marker.getLngLat().toArray());
      this.place(marker);
    });
    marker.on("dragend", () => (isFaint ? this.build() : this.place()));
    element.ondblclick = (event) => {
      event.stopPropagation();
      removeCorner();
    };
    element.onkeydown = (event) => {
      const arrow = ARROWS[event.key];
      if (event.key === "Delete" || event.key === "Backspace") removeCorner();
      if (!arrow) return;
      event.stopPropagation();
      const { x, y } = this.map.project(marker.getLngLat());
      move(this.map.unproject([x + KEY_PIXELS * arrow[0], y + KEY_PIXELS * arrow[1]]).toArray());
      // A new corner comes after the handle that will now lie before it.
      this.build(isFaint ? index + 1 : index);
    };
    return marker;
  }
}
