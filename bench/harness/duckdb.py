"""Queries timed inside DuckDB's own process, by the programs in peers/."""

import functools
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness import conda
from harness.processes import Command, run, run_for_json
from harness.queries import split_tables
from harness.settings import BENCH, CACHE, Settings, say
from harness.timing import Answer

PREFIX = CACHE / "duckdb"
PACKAGES = ["python-duckdb=1.5", "pyarrow", "numpy"]


@dataclass(frozen=True)
class Best:
    figure: float
    way: str
    tables: list[bytes]


@functools.cache
def is_available() -> bool:
    return conda.provide("DuckDB", PREFIX, *PACKAGES)


def _program(name: str) -> Command:
    say("running DuckDB")
    return [PREFIX / "bin" / "python", "-B", "-E", "-s", BENCH / "peers" / name]


def literal(path: Path) -> str:
    return "'" + str(path).replace("'", "''") + "'"


def csv_table(path: Path, types: dict[str, str], has_header: bool = False) -> str:
    """DuckDB is spared guessing the dialect and the types."""
    options = f"auto_detect = false, header = {has_header}, columns = {types}"
    return f"read_csv({literal(path)}, {options})"


def best(settings: Settings, ways: Sequence[str], summary: str) -> Answer:
    """Tries each way to put one query, and repeats the quickest.

    `summary` is not timed. It reduces the query's result, the table `answer`, to one row.
    """
    return Answer(**run_for_json([*_program("duckdb_query.py"), settings.repeats, summary, *ways]))


def history(folder: Path, *arguments: object) -> Best:
    """One command of peers/duckdb_history.py."""
    tables, result = split_tables(run([*_program("duckdb_history.py"), folder, *arguments]))
    return Best(**json.loads(result), tables=tables)
