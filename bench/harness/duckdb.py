"""Queries timed inside DuckDB's own process, by peers/duckdb_query.py."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import conda
from harness.processes import run_for_json
from harness.settings import BENCH, CACHE, Settings, say

PREFIX = CACHE / "duckdb"
PACKAGES = ["python-duckdb=1.5", "pyarrow"]


@dataclass(frozen=True)
class Answer:
    seconds: float
    summary: dict[str, Any]


@functools.cache
def is_available() -> bool:
    is_installed = any(PREFIX.glob("conda-meta/python-duckdb-*.json"))
    return is_installed or conda.install("DuckDB", PREFIX, *PACKAGES)


def literal(path: Path) -> str:
    return "'" + str(path).replace("'", "''") + "'"


def best(settings: Settings, ways: Sequence[str], summary: str) -> Answer:
    """Tries each way to put one query, and repeats the quickest.

    `summary` is not timed. It reduces the query's result, the table `answer`, to one row.
    """
    say("running DuckDB")
    program = [PREFIX / "bin" / "python", "-I", BENCH / "peers" / "duckdb_query.py"]
    return Answer(**run_for_json([*program, settings.repeats, summary, *ways]))
