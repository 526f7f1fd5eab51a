"""Orders joined to their customers and summed by region, beside Spark and DuckDB."""

import contextlib
import csv
from collections.abc import Iterator
from pathlib import Path

from harness import duckdb, inputs, spark
from harness.failure import require_equal
from harness.processes import Command, run
from harness.settings import CORES, UPDRAFT, Settings
from harness.table import Peer, Row, at_least, at_most
from harness.timing import Answer, best_process
from harness.topologies import in_a_row, node
from harness.usage import run_for_peak_memory

ORDERS_PER_CUSTOMER = 5
SPILLING_TASKS = 2
TYPES = {
    "orders": {"number": "INT", "customer": "INT", "cents": "INT", "item": "STRING"},
    "customers": {"customer": "INT", "name": "STRING", "region": "INT", "credit": "INT"},
}
AGGREGATES = ["n=count()", "cents=sum(cents)", "credit=sum(right_credit)"]
QUERY = """
    SELECT {hint} region, count(*) AS n, sum(cents) AS cents, sum(credit) AS credit
    FROM {orders} o JOIN {customers} c ON o.customer = c.customer GROUP BY region"""
SPARK_HINTS = ["/*+ BROADCAST(c) */", "/*+ SHUFFLE_HASH(c) */"]
SUMMED = ["n", "cents", "credit"]
CHECKSUM = "SELECT {} FROM answer".format(
    ", ".join(f"CAST(sum({name} * (region + 1)) AS BIGINT) AS {name}" for name in SUMMED)
)


def _write_inputs(folder: Path, orders: int) -> None:
    """Both are in scrambled order, and one order in 21 has no customer."""
    customers = orders // ORDERS_PER_CUSTOMER
    named = customers + customers // 20
    rows = {
        "orders": (
            f"{n},{n * 2654435761 % 2**32 % named},{n * 31 % 99991},item-{n % 997}\n"
            for n in range(orders)
        ),
        "customers": (
            f"{n * 7919 % customers},customer number {n},{n % 100},{n % 5003}\n"
            for n in range(customers)
        ),
    }
    for name, lines in rows.items():
        with open(folder / f"{name}.csv", "w") as file:
            file.write(",".join(TYPES[name]) + "\n")
            file.writelines(lines)


def _inputs(orders: int) -> dict[str, Path]:
    folder = inputs.cached_folder(f"key-join-{orders}", lambda into: _write_inputs(into, orders))
    return {name: folder / f"{name}.csv" for name in TYPES}


def _millions(orders: int) -> float:
    return (orders + orders // ORDERS_PER_CUSTOMER) / 1e6


@contextlib.contextmanager
def _job(files: dict[str, Path], tasks: int, **options: object) -> Iterator[Command]:
    with in_a_row(
        [node(name, "file", tasks, path=path, plain=True) for name, path in files.items()],
        node("join", "join", tasks, on="customer", right_fields="region,credit", **options),
        node("sums", "reduce", by="right_region", aggregate=AGGREGATES),
        node("out", "records"),
    ) as topology:
        yield [UPDRAFT, "run", topology]


def _checksum(output: bytes) -> dict[str, int]:
    rows = list(csv.DictReader(output.decode().splitlines()))
    return {
        name: sum(int(row[name]) * (int(row["right_region"]) + 1) for row in rows)
        for name in SUMMED
    }


def _spark(settings: Settings, files: dict[str, Path]) -> list[Answer]:
    views = [spark.csv_view(name, path, TYPES[name], True) for name, path in files.items()]
    queries = [QUERY.format(hint=hint, **{name: name for name in files}) for hint in SPARK_HINTS]
    return [spark.best(settings, views, query, CHECKSUM) for query in queries]


def _duckdb(settings: Settings, files: dict[str, Path]) -> list[Answer]:
    tables = {
        name: duckdb.csv_table(path, TYPES[name], has_header=True) for name, path in files.items()
    }
    return [duckdb.best(settings, [QUERY.format(hint="", **tables)], CHECKSUM)]


def _beside_peers(settings: Settings, orders: int) -> Iterator[Row]:
    files = _inputs(orders)
    with _job(files, CORES) as command:
        seconds, output = best_process(settings, command)
    for name, peer, ask in ("Spark", spark, _spark), ("DuckDB", duckdb, _duckdb):
        answers = ask(settings, files) if peer.is_available() else []
        for answer in answers:
            require_equal(f"{name}'s checksum", answer.summary, _checksum(output))
        best = max((_millions(orders) / answer.seconds for answer in answers), default=None)
        target = at_least(3, times_peer=True) if peer is spark else None
        yield Row("key-join", _millions(orders) / seconds, "M/s", Peer(name, best), target)


def _spilling(settings: Settings, orders: int) -> Iterator[Row]:
    """Each task has batches on their way whatever the budget, so their number is fixed."""
    files = _inputs(orders)
    budget_bytes = sum(path.stat().st_size for path in files.values()) // 10
    with _job(files, SPILLING_TASKS, memory="2G") as roomy:
        expected = _checksum(run(roomy))
    with _job(_inputs(ORDERS_PER_CUSTOMER), SPILLING_TASKS) as idle:
        idle_bytes, _ = run_for_peak_memory(idle)
    with _job(files, SPILLING_TASKS, memory=budget_bytes) as command:
        peak_bytes, output = run_for_peak_memory(command)
        seconds, _ = best_process(settings, command)
    require_equal("the checksum after spilling", _checksum(output), expected)
    name = "key-join, inputs of ten times the budget"
    yield Row(name, _millions(orders) / seconds, "M/s")
    limit = settings.choose(full=at_most(budget_bytes / 2**20), quick=None)
    yield Row(f"{name}, peak over idle", (peak_bytes - idle_bytes) / 2**20, "MiB", target=limit)


def measure(settings: Settings) -> Iterator[Row]:
    yield from _beside_peers(settings, settings.choose(full=5_000_000, quick=200_000))
    yield from _spilling(settings, settings.choose(full=10_000_000, quick=200_000))
