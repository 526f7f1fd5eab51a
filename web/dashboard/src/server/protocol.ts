// The JSON messages of docs/protocol.md.
import type { Area } from "../geometry";

/** In the order of their codes in a frame's header. */
export const MEASURES = ["occupancy", "reports", "targets", "seconds"] as const;
export type Measure = (typeof MEASURES)[number];

export interface Grid {
  area: Area;
  columns: number;
  rows: number;
}

export interface Status {
  type: "status";
  grid: Grid;
  measures: Measure[];
  measure: Measure;
  window_ms: number | null;
  targets: number;
  received: number;
  accepted: number;
  rejected: number;
  dropped: number;
  reports_per_second: number;
  time: string | null;
  extent: Area | null;
  problems: string[];
  finished: boolean;
  flights: boolean;
}

export type TextMessage = Status | { type: "error"; error: string };

export interface View {
  area: Area;
  size: readonly [columns: number, rows: number];
  measure: Measure;
}

export type Ramp = readonly (readonly [red: number, green: number, blue: number])[];

export interface Style {
  ramp: Ramp;
  tile_url: string | null;
}

export type Position = readonly [longitude: number, latitude: number];
/** In metres a second. */
export type Velocity = readonly [east: number, north: number];

export type FlightRequest =
  | { count: number; area: Area; seconds: number }
  | {
      start: Position;
      end: Position;
      start_vector: Velocity;
      end_vector: Velocity;
      seconds: number;
    };
