// Chooses the cells to ask the server for. The level, and with it the peak and every colour,
// must follow from the zoom alone. So it is chosen here, and the request is shaped to give it.
import { clamp, longitudeSpan, modulo, parallelScale, wrapLongitude } from "../geometry";
import type { Viewport } from "../map/viewport";
import { TILE_SIZE } from "../server/frame";
import type { Grid, Measure, View } from "../server/protocol";
import { Level } from "./level";
import { MEASURE_TRAITS } from "./measures";

// Cells just off screen glow onto it, and are the first to be panned into view.
const MARGIN_PIXELS = 48;
const MARGIN_CELLS = 4;
// The protocol allows 1024; the rest is slack for the server's rounding.
const MOST_CELLS = 960;
const SLACK = 1024 / MOST_CELLS;

/** Cells from `first` up to but not including `end`. Columns wrap if `end` is not past `first`. */
interface CellRange {
  first: number;
  end: number;
}

/** Widens to whole tiles, and gives the nearest tile if the range misses the grid. */
function wholeTiles(from: number, to: number, cells: number): CellRange {
  const tileOf = (cell: number) => Math.floor(clamp(cell, 0, cells - 1) / TILE_SIZE);
  return { first: tileOf(from) * TILE_SIZE, end: Math.min((tileOf(to) + 1) * TILE_SIZE, cells) };
}

function visibleRows(level: Level, viewport: Viewport): CellRange {
  const rowAt = (y: number) => (viewport.latitudeAt(y) - level.south) / level.cellHeight;
  const from = rowAt(viewport.height + MARGIN_PIXELS) - MARGIN_CELLS;
  return wholeTiles(from, rowAt(-MARGIN_PIXELS) + MARGIN_CELLS, level.rows);
}

function visibleColumns(level: Level, viewport: Viewport): CellRange {
  const margin = MARGIN_PIXELS / viewport.pixelsPerDegree + MARGIN_CELLS * level.cellWidth;
  const span = viewport.width / viewport.pixelsPerDegree + 2 * margin;
  const gridSpan = longitudeSpan(level.grid.area);
  const columnsBetween = (from: number, to: number) =>
    wholeTiles(from / level.cellWidth, to / level.cellWidth, level.columns);

  // Degrees east of the grid's west edge. Past 360 lies the next copy of the grid.
  const west = modulo(viewport.longitudeAt(0) - margin - level.west, 360);
  const inThisCopy = columnsBetween(west, west + span);
  const inNextCopy = columnsBetween(0, west + span - 360);
  if (west + span <= 360) return inThisCopy;
  if (west >= gridSpan) return inNextCopy;
  const wraps = gridSpan === 360 && inNextCopy.end < inThisCopy.first;
  return wraps ? { first: inThisCopy.first, end: inNextCopy.end } : columnsBetween(0, gridSpan);
}

function cellCount({ first, end }: CellRange, cells: number): number {
  return end > first ? end - first : end - first + cells;
}

function fits(level: Level, viewport: Viewport, measure: Measure): boolean {
  const [, south, , north] = level.grid.area;
  const width = level.cellWidth * viewport.pixelsPerDegree;
  const leastHeight = level.cellHeight * viewport.pixelsPerDegree;
  const usualHeight = leastHeight / parallelScale((south + north) / 2);
  // Judged by the worst place to pan to, so that panning never changes the level.
  const mostCells = (pixels: number, cellPixels: number) =>
    (pixels + 2 * MARGIN_PIXELS) / cellPixels + 2 * (MARGIN_CELLS + TILE_SIZE);
  return (
    Math.min(width, usualHeight) >= MEASURE_TRAITS[measure].cellPixels &&
    Math.min(mostCells(viewport.width, width), level.columns) <= MOST_CELLS &&
    Math.min(mostCells(viewport.height, leastHeight), level.rows) <= MOST_CELLS &&
    // A view of both ends of a grid that does not wrap takes all its columns.
    cellCount(visibleColumns(level, viewport), level.columns) <= MOST_CELLS
  );
}

export function chooseLevel(grid: Grid, viewport: Viewport, measure: Measure): Level {
  let level = new Level(grid, 0);
  while (!level.isCoarsest && !fits(level, viewport, measure)) level = level.coarser();
  return level;
}

/** A view of whole tiles, which stays the same until the map needs other tiles. */
export function chooseView(level: Level, viewport: Viewport, measure: Measure): View {
  const columns = visibleColumns(level, viewport);
  const rows = visibleRows(level, viewport);
  const finest = new Level(level.grid, 0);
  // Edges are drawn in by part of a finest cell, so that rounding cannot bring in another tile.
  const edge = (cell: number, cells: number) => Math.min(cell * 2 ** level.index, cells);
  const longitude = (column: number, inset: number) =>
    wrapLongitude(level.west + (edge(column, finest.columns) + inset) * finest.cellWidth);
  const latitude = (row: number, inset: number) =>
    level.south + (edge(row, finest.rows) + inset) * finest.cellHeight;
  return {
    area: [
      longitude(columns.first, 0.25),
      latitude(rows.first, 0.25),
      longitude(columns.end, -0.25),
      latitude(rows.end, -0.25),
    ],
    size: [
      Math.floor(cellCount(columns, level.columns) * SLACK),
      Math.floor(cellCount(rows, level.rows) * SLACK),
    ],
    measure,
  };
}
