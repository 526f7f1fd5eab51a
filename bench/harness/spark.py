"""Queries timed inside a warm local Spark, by peers/spark_*.py. It needs Java 17 or later."""

import functools
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from harness import conda
from harness.processes import run_for_json
from harness.settings import BENCH, CACHE, UPDRAFT, Settings, say
from harness.timing import Answer

PREFIX = CACHE / "spark"
PACKAGE = "pyspark=4.1"


@functools.cache
def is_available() -> bool:
    return conda.provide("Spark", PREFIX, PACKAGE)


def csv_view(name: str, path: Path, types: Mapping[str, str], has_header: bool = False) -> str:
    """Spark is told the columns' types, and converts only those that a query uses."""
    columns = ", ".join(f"`{column}` {kind}" for column, kind in types.items())
    return (
        f"CREATE TEMPORARY VIEW {name} ({columns}) USING csv "
        f"OPTIONS (path r'{path}', header '{has_header}')"
    )


def run_peer(name: str, *arguments: object) -> Any:
    """What a program in peers/ prints. It can use updraft_spark."""
    say("running Spark")
    python = PREFIX / "bin" / "python"
    environment = {
        **{key: value for key, value in os.environ.items() if not key.startswith("PYTHON")},
        "PATH": f"{python.parent}:{os.environ['PATH']}",
        "PYSPARK_PYTHON": str(python),
        "PYTHONPATH": str(BENCH.parent / "spark"),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "UPDRAFT_BINARY": str(UPDRAFT),
    }
    return run_for_json([python, "-B", "-s", BENCH / "peers" / name, *arguments], environment)


def best(settings: Settings, views: Sequence[str], query: str, summary: str) -> Answer:
    """`summary` is not timed. It reduces the query's result, the table `answer`, to one row."""
    return Answer(**run_peer("spark_query.py", settings.repeats, summary, query, *views))
