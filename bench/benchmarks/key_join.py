"""Orders joined to their customers and summed by region, beside Spark and DuckDB."""

import csv
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

from harness import duckdb, joins, spark
from harness.failure import require_equal
from harness.joins import THREADS
from harness.processes import run
from harness.settings import UPDRAFT, Settings
from harness.table import Peer, Row, at_least, at_most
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
    folder = joins.cached_folder(f"key-join-{orders}", lambda into: _write_inputs(into, orders))
    return {name: folder / f"{name}.csv" for name in TYPES}


def _millions(orders: int) -> float:
    return (orders + orders // ORDERS_PER_CUSTOMER) / 1e6


def _command(folder: str, files: dict[str, Path], tasks: int, **options: object) -> list[object]:
    def node(name: str, kind: str, count: int, **own: object) -> object:
        return {"id": name, "type": kind, "parallelism": count, "options": own}

    ends = [("orders", "join"), ("customers", "join"), ("join", "sums"), ("sums", "out")]
    topology = {
        "spouts": [
            node(name, "file", tasks, path=str(path), plain=True) for name, path in files.items()
        ],
        "bolts": [
            node("join", "join", tasks, on="customer", right_fields="region,credit", **options),
            node("sums", "reduce", 1, by="right_region", aggregate=AGGREGATES),
            node("out", "records", 1),
        ],
        "streams": [{"from": source, "to": target} for source, target in ends],
    }
    path = Path(folder, "join.json")
    path.write_text(json.dumps(topology))
    return [UPDRAFT, "run", path]


def _checksum(output: bytes) -> dict[str, int]:
    rows = list(csv.DictReader(output.decode().splitlines()))
    return {
        name: sum(int(row[name]) * (int(row["right_region"]) + 1) for row in rows)
        for name in SUMMED
    }


def _spark(settings: Settings, files: dict[str, Path]) -> list[duckdb.Answer]:
    views = [spark.csv_view(name, path, TYPES[name], True) for name, path in files.items()]
    queries = [QUERY.format(hint=hint, **{name: name for name in files}) for hint in SPARK_HINTS]
    return [spark.best(settings, views, query, CHECKSUM) for query in queries]


def _duckdb(settings: Settings, files: dict[str, Path]) -> list[duckdb.Answer]:
    options = "auto_detect = false, header = true"
    tables = {
        name: f"read_csv({duckdb.literal(path)}, {options}, columns = {TYPES[name]})"
        for name, path in files.items()
    }
    return [duckdb.best(settings, [QUERY.format(hint="", **tables)], CHECKSUM)]


def _beside_peers(settings: Settings, folder: str, orders: int) -> Iterator[Row]:
    files = _inputs(orders)
    seconds, output = joins.best_process(settings, _command(folder, files, THREADS))
    for name, peer, ask in ("Spark", spark, _spark), ("DuckDB", duckdb, _duckdb):
        answers = ask(settings, files) if peer.is_available() else []
        for answer in answers:
            require_equal(f"{name}'s checksum", answer.summary, _checksum(output))
        best = max((_millions(orders) / answer.seconds for answer in answers), default=None)
        target = at_least(3, times_peer=True) if peer is spark else None
        yield Row("key-join", _millions(orders) / seconds, "M/s", Peer(name, best), target)


def _spilling(settings: Settings, folder: str, orders: int) -> Iterator[Row]:
    """Each task has batches on their way whatever the budget, so their number is fixed."""
    files = _inputs(orders)
    budget_bytes = sum(path.stat().st_size for path in files.values()) // 10
    expected = _checksum(run(_command(folder, files, SPILLING_TASKS, memory="2G")))
    idle = _command(folder, _inputs(ORDERS_PER_CUSTOMER), SPILLING_TASKS)
    idle_bytes, _ = run_for_peak_memory(idle)
    command = _command(folder, files, SPILLING_TASKS, memory=budget_bytes)
    peak_bytes, output = run_for_peak_memory(command)
    require_equal("the checksum after spilling", _checksum(output), expected)
    name = "key-join, inputs of ten times the budget"
    yield Row(name, _millions(orders) / joins.best_process(settings, command)[0], "M/s")
    limit = settings.choose(full=at_most(budget_bytes / 2**20), quick=None)
    yield Row(f"{name}, peak over idle", (peak_bytes - idle_bytes) / 2**20, "MiB", target=limit)


def measure(settings: Settings) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        yield from _beside_peers(settings, folder, settings.choose(full=5_000_000, quick=200_000))
        yield from _spilling(settings, folder, settings.choose(full=10_000_000, quick=200_000))
