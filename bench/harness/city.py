"""A seeded city of winding roads and of buildings, some of which a road passes through."""

import json
import math
import random
import struct
from collections.abc import Iterator
from pathlib import Path

from harness import inputs

BUILDINGS_PER_ROAD = 8  # As in OpenStreetMap's Monaco.
GROUND_PER_BUILDING_M2 = 1500
DEGREE_M = 111_195
CORNER = (7.0, 45.0)
FOOTPRINTS = [
    [(0, 0), (2, 0), (2, 2), (0, 2)],
    [(0, 0), (2, 0), (2, 1), (1, 1), (1, 2), (0, 2)],
    [(0, 0), (3, 0), (3, 2), (2, 2), (2, 1), (1, 1), (1, 2), (0, 2)],
]
WKB_LINE, WKB_POLYGON = 2, 3

Metres = list[complex]


def _building(dice: random.Random, place: complex) -> Metres:
    turn = complex(dice.gauss(0, 1), dice.gauss(0, 1))
    width, depth = dice.uniform(3, 9), dice.uniform(3, 9)
    corners = [complex(x * width, y * depth) for x, y in dice.choice(FOOTPRINTS)]
    return [place + corner * turn / abs(turn) for corner in [*corners, corners[0]]]


def _road(dice: random.Random, place: complex) -> Metres:
    heading, line = dice.uniform(0, math.tau), [place]
    for _ in range(1 + int(dice.expovariate(1 / 10))):
        heading += dice.gauss(0, 0.3)
        line.append(line[-1] + dice.uniform(5, 40) * complex(math.cos(heading), math.sin(heading)))
    return line


def _degrees(shape: Metres) -> list[tuple[float, float]]:
    east_m = DEGREE_M * math.cos(math.radians(CORNER[1]))
    return [
        (round(CORNER[0] + at.real / east_m, 7), round(CORNER[1] + at.imag / DEGREE_M, 7))
        for at in shape
    ]


def _write(path: Path, shapes: Iterator[Metres], is_polygon: bool) -> None:
    """As GeoJSON, and as what PostgreSQL's COPY takes fastest: binary rows of an index and WKB."""
    features, rows = [], [b"PGCOPY\n\xff\r\n\0" + bytes(8)]
    head = struct.pack("<BII", 1, WKB_POLYGON, 1) if is_polygon else struct.pack("<BI", 1, WKB_LINE)
    for index, line in enumerate(map(_degrees, shapes)):
        kind = "Polygon" if is_polygon else "LineString"
        geometry = {"type": kind, "coordinates": [line] if is_polygon else line}
        features.append({"type": "Feature", "properties": {}, "geometry": geometry})
        wkb = head + struct.pack("<I", len(line)) + b"".join(struct.pack("<dd", *at) for at in line)
        rows.append(struct.pack(">hiii", 2, 4, index, len(wkb)) + wkb)
    collection = {"type": "FeatureCollection", "features": features}
    path.with_suffix(".geojson").write_text(json.dumps(collection, separators=(",", ":")))
    path.with_suffix(".copy").write_bytes(b"".join(rows) + struct.pack(">h", -1))


def _fill(folder: Path, buildings: int) -> None:
    dice, side_m = random.Random(1), math.sqrt(buildings * GROUND_PER_BUILDING_M2)

    def places(count: int) -> Iterator[complex]:
        return (complex(dice.uniform(0, side_m), dice.uniform(0, side_m)) for _ in range(count))

    _write(folder / "buildings", (_building(dice, at) for at in places(buildings)), True)
    roads = (_road(dice, at) for at in places(buildings // BUILDINGS_PER_ROAD))
    _write(folder / "roads", roads, False)


def folder_of(buildings: int) -> Path:
    """It holds roads and buildings, each as .geojson and as .copy."""
    return inputs.cached_folder(f"city-{buildings}", lambda folder: _fill(folder, buildings))
