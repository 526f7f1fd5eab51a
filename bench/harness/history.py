"""Histories of the reports from feeds/tracks.c, and the three ways to query one."""

import json
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness import data_directory, inputs
from harness.failure import require_equal
from harness.inputs import TRACK_COLUMNS, Tracks
from harness.live import Server
from harness.processes import Command, run, started
from harness.queries import Answers, Grid, Query, split_tables
from harness.settings import UPDRAFT, Settings, helper
from harness.timing import time_s

INTERVAL_S = 10
COLUMN_OPTIONS = ["--columns", TRACK_COLUMNS]


@dataclass(frozen=True)
class Fleet:
    targets: int
    rounds: int

    @staticmethod
    def usual(settings: Settings) -> "Fleet":
        return Fleet(settings.choose(full=10_000, quick=500), 2000)

    @property
    def reports(self) -> int:
        return self.targets * self.rounds

    @property
    def span_ms(self) -> int:
        return self.rounds * INTERVAL_S * 1000

    def generator(self) -> Command:
        return inputs.tracks_command(self.targets, self.reports, "csv", INTERVAL_S)

    def file(self) -> Tracks:
        return inputs.tracks(self.targets, self.reports, "csv", INTERVAL_S)


def import_command(source: Path | str, data: Path) -> Command:
    return [UPDRAFT, "import", source, "--data", data, *COLUMN_OPTIONS]


def count(data: Path) -> int:
    return int(run([UPDRAFT, "query", data, "--count"]))


def require_whole(data: Path, reports: int) -> None:
    require_equal("the number of reports in the history", count(data), reports)
    run([UPDRAFT, "verify", data])


def bytes_per_row(data: Path) -> float:
    """Of all the history's files, with the indexes and the manifest."""
    return data_directory.size_bytes(data / "history") / count(data)


def in_process(data: Path, queries: Sequence[Query], passes: int) -> Answers:
    """The queries are all of one kind, and grids all of one size."""
    kind = queries[0].size if isinstance(queries[0], Grid) else "rows"
    with started([helper("history_query"), data, passes, kind, *queries]) as client:
        tables, _ = split_tables(client.finish())
        medians_s = [statistics.median(json.loads(line)) for line in client.log().splitlines()]
    return Answers.of(queries, tables, min(medians_s))


def _question(query: Query) -> tuple[str, dict[str, object]]:
    if isinstance(query, Grid):
        return "density", {"area": query.area, "size": query.size}
    return "query", {"filter": query}


def _timed(ask: Callable[[Query], bytes], queries: Sequence[Query], passes: int) -> Answers:
    def query_s(query: Query) -> float:
        return time_s(lambda: ask(query))

    tables = list(map(ask, queries))
    medians_s = [statistics.median(map(query_s, queries)) for _ in range(passes)]
    return Answers.of(queries, tables, min(medians_s))


def by_command(data: Path, queries: Sequence[Query], passes: int) -> Answers:
    def ask(query: Query) -> bytes:
        name, options = _question(query)
        return run([UPDRAFT, name, data, *(f"--{key}={value}" for key, value in options.items())])

    return _timed(ask, queries, passes)


def over_http(server: Server, queries: Sequence[Query], passes: int) -> Answers:
    def ask(query: Query) -> bytes:
        name, parameters = _question(query)
        return server.get(f"/api/history/{name}", **parameters)

    return _timed(ask, queries, passes)
