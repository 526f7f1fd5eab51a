"""Queries timed inside a warm local Spark, by peers/spark_query.py. It needs Java 17 or later."""

import functools
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from harness import conda
from harness.duckdb import Answer
from harness.processes import run_for_json
from harness.settings import BENCH, CACHE, Settings, say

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


def best(settings: Settings, views: Sequence[str], query: str, summary: str) -> Answer:
    """`summary` is not timed. It reduces the query's result, the table `answer`, to one row."""
    say("running Spark")
    python = PREFIX / "bin" / "python"
    environment = {
        **os.environ,
        "PATH": f"{python.parent}:{os.environ['PATH']}",
        "PYSPARK_PYTHON": str(python),
        "SPARK_LOCAL_IP": "127.0.0.1",
    }
    program = [python, "-B", "-E", "-s", BENCH / "peers" / "spark_query.py"]
    return Answer(**run_for_json([*program, settings.repeats, summary, query, *views], environment))
