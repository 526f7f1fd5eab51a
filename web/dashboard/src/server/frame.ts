// The binary frames of docs/protocol.md.
import { MEASURES, type Measure } from "./protocol";

export const TILE_SIZE = 64;

const HEADER_BYTES = 32;
const TILE_HEADER_BYTES = 12;
const SNAPSHOT = 1;

export interface Frame {
  isSnapshot: boolean;
  level: number;
  measure: Measure;
  /** The rectangle of the view, in tiles. */
  tiles: { column: number; row: number; width: number; height: number };
  peak: number;
  bytes: DataView;
}

/** Reads the header. The cells stay encoded until forEachCell() asks for them. */
export function readFrame(buffer: ArrayBuffer): Frame {
  const bytes = new DataView(buffer);
  const measure = MEASURES[bytes.getUint8(2)];
  if (!measure) throw new Error(`A frame has the unknown measure ${bytes.getUint8(2)}.`);
  return {
    isSnapshot: bytes.getUint8(0) === SNAPSHOT,
    level: bytes.getUint8(1),
    measure,
    tiles: {
      column: bytes.getUint32(8, true),
      row: bytes.getUint32(12, true),
      width: bytes.getUint32(16, true),
      height: bytes.getUint32(20, true),
    },
    peak: bytes.getFloat64(24, true),
    bytes,
  };
}

/** Visits each listed cell, with its column and row in the frame's level. */
export function forEachCell(
  { bytes }: Frame,
  visit: (column: number, row: number, weight: number) => void,
): void {
  let offset = HEADER_BYTES;

  // Multiplies rather than shifts, because weights may pass 32 bits.
  const readVarint = (): number => {
    let value = 0;
    for (let scale = 1; ; scale *= 128) {
      const byte = bytes.getUint8(offset++);
      value += (byte & 127) * scale;
      if (byte < 128) return value;
    }
  };

  for (let tilesLeft = bytes.getUint32(4, true); tilesLeft > 0; tilesLeft--) {
    const westColumn = bytes.getUint32(offset, true) * TILE_SIZE;
    const southRow = bytes.getUint32(offset + 4, true) * TILE_SIZE;
    let cellsLeft = bytes.getUint32(offset + 8, true);
    offset += TILE_HEADER_BYTES;
    for (let cell = -1; cellsLeft > 0; cellsLeft--) {
      cell += readVarint() + 1;
      visit(westColumn + (cell % TILE_SIZE), southRow + Math.floor(cell / TILE_SIZE), readVarint());
    }
  }
}
