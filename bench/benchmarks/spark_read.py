"""A history read into Spark, beside the same rows in Parquet and beside `updraft query`."""

import json
import time
from collections.abc import Iterator
from pathlib import Path

from harness import data_directory, history, queries, spark
from harness.failure import require_equal
from harness.history import Fleet
from harness.inputs import TRACK_COLUMNS
from harness.processes import run, started
from harness.queries import DEGREE_E5
from harness.settings import UPDRAFT, Settings
from harness.table import Peer, Row
from harness.timing import Answer

COLUMN_SETS = {"all 7 columns": TRACK_COLUMNS, "lon and lat": "lon,lat", "one field": "alt"}


def _summary(columns: str) -> str:
    """It needs every value, and costs little."""
    hashes = (f"bit_xor(hash({name})) AS {name}" for name in columns.split(","))
    return f"SELECT count(*) AS rows, {', '.join(hashes)} FROM reports"


def _box_read(fleet: Fleet) -> object:
    box = queries.random_box(fleet.span_ms)
    area, period = box.area, box.period
    where = (
        f"lon BETWEEN {area.west_e5 / DEGREE_E5} AND {area.east_e5 / DEGREE_E5} AND "
        f"lat BETWEEN {area.south_e5 / DEGREE_E5} AND {area.north_e5 / DEGREE_E5} AND {period}"
    )
    return {"bbox": str(area), "filter": str(period)}, where, _summary(TRACK_COLUMNS)


def _query_s(data: Path, columns: str) -> float:
    kept = (f"--keep={name}" for name in columns.split(","))
    start_s = time.monotonic()
    with started([UPDRAFT, "query", data, "--format", "packed", *kept]) as query:
        for _ in query.chunks():
            pass
        query.finish()
    return time.monotonic() - start_s


def measure(settings: Settings) -> Iterator[Row]:
    if not spark.is_available():
        return
    fleet = Fleet(settings.choose(full=10_000, quick=200), 1000)
    millions = fleet.reports / 1e6
    reads = [({"columns": each}, "true", _summary(each)) for each in COLUMN_SETS.values()]
    with data_directory.on_disk() as data, data_directory.on_disk() as parquet:
        run(history.import_command(fleet.file().path, data))
        asked = json.dumps([*reads, _box_read(fleet)])
        found = spark.run_peer("spark_history.py", settings.repeats, data, parquet, asked)
        pairs = [(Answer(**ours), Answer(**theirs)) for ours, theirs in found]
        for ours, theirs in pairs:
            require_equal("the checksum of the Parquet files", theirs.summary, ours.summary)
        for (name, columns), (ours, theirs) in zip(COLUMN_SETS.items(), pairs):
            require_equal("the number of rows in Spark", ours.summary["rows"], fleet.reports)
            query_s = min(_query_s(data, columns) for _ in range(settings.repeats))
            for peer, seconds in ("Parquet", theirs.seconds), ("updraft query", query_s):
                rate = millions / ours.seconds
                yield Row(f"spark-read, {name}", rate, "M/s", Peer(peer, millions / seconds))
    ours, theirs = pairs[-1]
    yield Row("spark-read, a box and an hour", ours.seconds, "s", Peer("Parquet", theirs.seconds))
