"""Random queries of the reports from feeds/tracks.c, and how their answers are compared."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone

from harness import density
from harness.failure import require_equal

DEGREE_E5 = 100_000
HOUR_MS = 3_600_000
BOX_SIDE_E5 = 240_000
EPOCH = datetime.fromtimestamp(0, timezone.utc)
MILLISECOND = timedelta(milliseconds=1)

# Facts of feeds/tracks.c.
FIRST_MS = 1_700_000_000_000
MARGIN_E5 = 9000  # Its reports keep further than this from the edges of density.AREA.
ID_FACTOR, ID_MASK = 2654435761, 0xFFFFFF


@dataclass(frozen=True)
class Area:
    west_e5: int
    south_e5: int
    east_e5: int
    north_e5: int

    def __str__(self) -> str:
        edges_e5 = (self.west_e5, self.south_e5, self.east_e5, self.north_e5)
        return ",".join(f"{edge_e5 / DEGREE_E5:.5f}" for edge_e5 in edges_e5)

    def moved(self, east_e5: int, north_e5: int) -> "Area":
        return Area(
            self.west_e5 + east_e5,
            self.south_e5 + north_e5,
            self.east_e5 + east_e5,
            self.north_e5 + north_e5,
        )


WHOLE_AREA = Area(*(int(edge) * DEGREE_E5 for edge in density.AREA.split(",")))


def _timestamp(time_ms: int) -> str:
    return f"TIMESTAMP('{EPOCH + time_ms * MILLISECOND:%Y-%m-%dT%H:%M:%S.%f}"[:-3] + "Z')"


@dataclass(frozen=True)
class Period:
    from_ms: int
    until_ms: int

    def __str__(self) -> str:
        return f"t >= {_timestamp(self.from_ms)} AND t < {_timestamp(self.until_ms)}"


@dataclass(frozen=True)
class Box:
    area: Area
    period: Period

    def __str__(self) -> str:
        return f"BBOX(geom,{self.area}) AND {self.period}"


@dataclass(frozen=True)
class Track:
    id: int
    period: Period | None = None

    def __str__(self) -> str:
        return f"id = '{self.id}'" + (f" AND {self.period}" if self.period else "")


@dataclass(frozen=True)
class Grid:
    area: Area
    columns: int = density.COLUMNS
    rows: int = density.ROWS

    def __str__(self) -> str:
        return str(self.area)

    @property
    def size(self) -> str:
        return f"{self.columns}x{self.rows}"


Query = Box | Track | Grid


def random_period(length_ms: int, span_ms: int) -> Period:
    """Within the first `span_ms` of the reports."""
    from_ms = FIRST_MS + random.randint(0, span_ms - length_ms)
    return Period(from_ms, from_ms + length_ms)


def random_box(span_ms: int) -> Box:
    west_e5 = random.randint(WHOLE_AREA.west_e5, WHOLE_AREA.east_e5 - BOX_SIDE_E5)
    south_e5 = random.randint(WHOLE_AREA.south_e5, WHOLE_AREA.north_e5 - BOX_SIDE_E5)
    area = Area(0, 0, BOX_SIDE_E5, BOX_SIDE_E5).moved(west_e5, south_e5)
    return Box(area, random_period(HOUR_MS, span_ms))


def random_track(targets: int) -> Track:
    return Track(random.randrange(targets) * ID_FACTOR & ID_MASK)


def random_grid() -> Grid:
    """It holds every report, but no store can know where its cells will lie."""
    return Grid(WHOLE_AREA.moved(*(random.randint(-MARGIN_E5, MARGIN_E5) for _ in range(2))))


@dataclass(frozen=True)
class Digest:
    header: str
    rows: int
    checksum: int


def _number(cell: str) -> float:
    if cell.endswith("Z"):
        return (datetime.fromisoformat(cell) - EPOCH) // MILLISECOND
    return float(cell)


def digest_of(query: Query, csv: bytes) -> Digest:
    """Of every value, however it is spelled. Only in a track does the order of rows count."""
    header, *lines = csv.decode().splitlines()
    hashes = tuple(hash(tuple(map(_number, line.split(",")))) for line in lines)
    return Digest(header, len(lines), hash(hashes) if isinstance(query, Track) else sum(hashes))


@dataclass(frozen=True)
class Answers:
    queries: Sequence[Query]
    digests: list[Digest]
    median_ms: float  # In the best pass over the queries.

    @staticmethod
    def of(queries: Sequence[Query], tables: Sequence[bytes], median_s: float) -> "Answers":
        require_equal("the number of answers", len(tables), len(queries))
        return Answers(queries, list(map(digest_of, queries, tables)), 1000 * median_s)

    def require_same(self, who: str, other: "Answers") -> None:
        for query, theirs, ours in zip(self.queries, other.digests, self.digests, strict=True):
            require_equal(f"the answer of {who} to {query}", theirs, ours)


def split_tables(output: bytes) -> tuple[list[bytes], bytes]:
    """The tables of CSV that each end with an empty line, and what follows them."""
    *tables, rest = output.split(b"\n\n")
    return tables, rest
