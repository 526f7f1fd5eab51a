"""A CSV file to a grid of its reports, beside DuckDB."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

from harness import density, duckdb, inputs
from harness.failure import require_equal
from harness.inputs import TRACK_COLUMNS, Checksum, Tracks
from harness.processes import run
from harness.settings import Settings
from harness.table import Peer, Row, at_least

DEGREES_TYPES = ["DOUBLE", "DECIMAL(8,5)"]
TUNINGS = ["", ", buffer_size = 4000000"]
CHECKSUM = (
    "SELECT count(*) AS nonzero, sum(weight) AS sum, sum(weight * cell) AS moment FROM answer"
)


def _query(tracks: Tracks, header: str | None, degrees_type: str, tuning: str) -> str:
    """DuckDB is told the dialect and the types, and converts only the two columns that it uses."""
    with tracks.path.open() as file:
        names = (header or file.readline()).strip().lower().split(",")
    types = {name: degrees_type if name in ("lon", "lat") else "VARCHAR" for name in names}
    return f"""
        SELECT floor((lat::DOUBLE - 20) * 32)::INT * 1024 + floor((lon::DOUBLE + 128) * 16)::INT
            AS cell, count(*) AS weight
        FROM read_csv({duckdb.literal(tracks.path)}, auto_detect = false, header = {not header},
            delim = ',', quote = '"', escape = '"', columns = {types}{tuning})
        GROUP BY cell"""


def _row(settings: Settings, name: str, tracks: Tracks, header: str | None = None) -> Row:
    """`header` is for a file that has none."""
    columns = ["--columns", header] if header else []
    job = density.command(tracks.path, *columns, measure="reports")
    tracks.warm()
    tracks = replace(tracks, checksum=density.checksum_of(run(job)))
    require_equal("the sum of Updraft's grid", tracks.checksum.sum, tracks.reports)
    peer = Peer("DuckDB", None)
    if duckdb.is_available():
        ways = [_query(tracks, header, *way) for way in product(DEGREES_TYPES, TUNINGS)]
        answer = duckdb.best(settings, ways, CHECKSUM)
        require_equal("DuckDB's checksum", Checksum.from_json(answer.summary), tracks.checksum)
        peer = Peer("DuckDB", tracks.reports / answer.seconds / 1e6)
    rate = density.best_millions_per_s(job, tracks, settings.repeats)
    return Row(f"csv, {name}", rate, "M/s", peer, at_least(2, times_peer=True))


def measure(settings: Settings) -> Iterator[Row]:
    tracks = inputs.tracks(10_000, settings.choose(full=20_000_000, quick=1_000_000), "csv")
    yield _row(settings, "7 columns of numbers", tracks, TRACK_COLUMNS)
    ships = inputs.feed("ship-csv", 10_000, settings.choose(full=8_000_000, quick=400_000))
    yield _row(settings, "17 columns about ships", ships)
