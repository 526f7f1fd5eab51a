"""Import, size and queries of one history, each beside DuckDB's best layout for it."""

import dataclasses
import json
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from harness import data_directory, duckdb, history, queries
from harness.history import Fleet
from harness.inputs import Tracks
from harness.live import Server, serving
from harness.processes import run
from harness.queries import Answers, Query
from harness.settings import Settings
from harness.table import Peer, Row, at_least, at_most
from harness.timing import time_s

JOBS = {  # Each one's name, and the share of DuckDB's time that it may take.
    "box": ("box and hour", 1 / 2),
    "track": ("one whole track", 1 / 2),
    "grid": ("grid over all rows", 1 / 3),
}


def _import_s(tracks: Tracks, data: Path) -> float:
    shutil.rmtree(data, ignore_errors=True)
    return time_s(lambda: run(history.import_command(tracks.path, data)))


def _import_row(settings: Settings, tracks: Tracks, data: Path, databases: Path) -> Row:
    peer = Peer("DuckDB", None)
    if duckdb.is_available():
        tracks.warm()
        best = duckdb.history(databases, "load", tracks.path, settings.repeats)
        peer = Peer(f"DuckDB, {best.way}", tracks.reports / best.figure / 1e6)
    tracks.warm()
    rate = tracks.reports / min(_import_s(tracks, data) for _ in range(settings.repeats)) / 1e6
    history.require_whole(data, tracks.reports)
    return Row("history, import from CSV", rate, "M/s", peer, at_least(2, times_peer=True))


def _size_row(tracks: Tracks, data: Path, databases: Path) -> Row:
    peer = Peer("Parquet", None)
    if duckdb.is_available():
        best = duckdb.history(databases, "parquet")
        peer = Peer(f"Parquet, {best.way}", best.figure / tracks.reports)
    size = history.bytes_per_row(data)
    return Row("history, on disk", size, "bytes a row", peer, at_most(1, times_peer=True))


def _ask_duckdb(
    databases: Path, job: str, asked: Sequence[Query], passes: int
) -> tuple[Peer, Answers | None]:
    if not duckdb.is_available():
        return Peer("DuckDB", None), None
    arguments = [json.dumps(dataclasses.asdict(query)) for query in asked]
    best = duckdb.history(databases, job, passes, *arguments)
    answers = Answers.of(asked, best.tables, best.figure)
    return Peer(f"DuckDB, {best.way}", answers.median_ms), answers


def _query_rows(
    passes: int, job: str, asked: Sequence[Query], data: Path, databases: Path, server: Server
) -> Iterator[Row]:
    name, share = JOBS[job]
    peer, theirs = _ask_duckdb(databases, job, asked, passes)
    ours = history.in_process(data, asked, passes)
    if theirs:
        ours.require_same("DuckDB", theirs)
    target = at_most(share, times_peer=True)
    yield Row(f"history, {name}", ours.median_ms, "ms", peer, target)
    for how, answers in [
        ("the command line", history.by_command(data, asked, passes)),
        ("HTTP", history.over_http(server, asked, passes)),
    ]:
        ours.require_same(how, answers)
        yield Row(f"history, {name}: as CSV through {how}", answers.median_ms, "ms")


def measure(settings: Settings) -> Iterator[Row]:
    fleet = Fleet.usual(settings)
    tracks = fleet.file()
    with data_directory.on_disk() as data, data_directory.on_disk() as databases:
        yield _import_row(settings, tracks, data, databases)
        yield _size_row(tracks, data, databases)
        small_queries = range(settings.small_queries)
        jobs: dict[str, Sequence[Query]] = {
            "box": [queries.random_box(fleet.span_ms) for _ in small_queries],
            "track": [queries.random_track(fleet.targets) for _ in small_queries],
            "grid": [queries.random_grid() for _ in range(settings.choose(full=3, quick=1))],
        }
        with serving("--data", data) as server:
            for job, asked in jobs.items():
                yield from _query_rows(settings.repeats, job, asked, data, databases, server)
