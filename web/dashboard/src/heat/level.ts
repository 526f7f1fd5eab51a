import { longitudeSpan } from "../geometry";
import type { Grid } from "../server/protocol";

/** The geometry of one level of the grid, in degrees. */
export class Level {
  readonly west: number;
  readonly south: number;
  readonly cellWidth: number;
  readonly cellHeight: number;
  readonly columns: number;
  readonly rows: number;

  constructor(
    readonly grid: Grid,
    readonly index: number,
  ) {
    const [west, south, , north] = grid.area;
    const scale = 2 ** index;
    this.west = west;
    this.south = south;
    this.cellWidth = (longitudeSpan(grid.area) / grid.columns) * scale;
    this.cellHeight = ((north - south) / grid.rows) * scale;
    this.columns = Math.ceil(grid.columns / scale);
    this.rows = Math.ceil(grid.rows / scale);
  }

  get isCoarsest(): boolean {
    return this.columns === 1 && this.rows === 1;
  }

  coarser(): Level {
    return new Level(this.grid, this.index + 1);
  }
}
