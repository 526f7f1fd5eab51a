"""DuckDB's side of the history benchmark. FOLDER holds its databases.

usage: duckdb_history.py FOLDER load CSV REPEATS
       duckdb_history.py FOLDER parquet
       duckdb_history.py FOLDER box|track|grid PASSES QUERY...

Each prints its best `figure`, in seconds or bytes, and the `way` that gave it. `load` comes first.
A QUERY is a class of harness/queries.py in JSON. Before their figure, queries print each answer as
CSV and an empty line.
"""

import contextlib
import json
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import duckdb
import pyarrow.parquet
from duckdb_query import CONFIG

LOADED = "loaded.db"
TYPES = {
    "id": "INTEGER",
    "t": "BIGINT",
    "lon": "DECIMAL(8,5)",
    "lat": "DECIMAL(7,5)",
    "alt": "SMALLINT",
    "speed": "DECIMAL(4,1)",
    "heading": "DECIMAL(4,1)",
}
LOAD_TUNINGS = ["", ", buffer_size = 4000000"]
PARQUET_LEVEL = 19

# Queries get whole numbers, so that no time goes on converting decimals.
SCALES = {"lon": 100_000, "lat": 100_000, "speed": 10, "heading": 10}
WHOLE_NUMBERS = ", ".join(
    f"({name}::DOUBLE * {SCALES[name]})::{'INTEGER' if SCALES[name] > 10 else 'SMALLINT'} AS {name}"
    if name in SCALES
    else name
    for name in TYPES
)
Z_VALUE = " | ".join(
    f"((((lon + 12800000) // 25000) >> {bit} & 1) << {2 * bit})"
    f" | ((((lat - 2000000) // 12500) >> {bit} & 1) << {2 * bit + 1})"
    for bit in range(8)
)
ORDERS = {"hour and Z": f"t // 3600000, {Z_VALUE}, id, t", "Z": f"{Z_VALUE}, t", "id": "id, t"}
COMPRESSIONS = {"compressed": "auto", "uncompressed": "uncompressed"}
FETCHES = {"Arrow": "to_arrow_table", "NumPy": "fetchnumpy"}
THREADS = {f"threads = {count}": f"SET threads = {count}" for count in (1, CONFIG["threads"])}
HASH_TABLES = {
    "hashed": "RESET perfect_ht_threshold",
    "perfectly hashed": "SET perfect_ht_threshold = 22",
}


def box_sql(box: Any) -> str:
    area = box["area"]
    return f"""SELECT * FROM reports WHERE lon BETWEEN {area["west_e5"]} AND {area["east_e5"]}
        AND lat BETWEEN {area["south_e5"]} AND {area["north_e5"]}
        AND t >= {box["period"]["from_ms"]} AND t < {box["period"]["until_ms"]}"""


def track_sql(track: Any) -> str:
    """The table is in time order, so DuckDB is spared an ORDER BY."""
    return f"SELECT * FROM reports WHERE id = {track['id']}"


def grid_sql(grid: Any) -> str:
    """The area holds every row, and its cells are a whole number of units wide and high."""
    area = grid["area"]
    width = (area["east_e5"] - area["west_e5"]) // grid["columns"]
    height = (area["north_e5"] - area["south_e5"]) // grid["rows"]
    return f"""SELECT (lon - {area["west_e5"]}) // {width} AS "column",
        (lat - {area["south_e5"]}) // {height} AS "row", count(*) AS weight
        FROM reports GROUP BY ALL"""


@dataclass(frozen=True)
class Job:
    """Every combination of these is tried, with each compression and each way to fetch."""

    sql: Callable[[Any], str]
    orders: list[str]
    group_rows: list[int]
    settings: dict[str, str]
    keeps_order: bool = False


JOBS = {
    "box": Job(box_sql, ["hour and Z", "Z"], [16384, 32768, 65536], THREADS),
    "track": Job(track_sql, ["id"], [16384, 32768, 65536, 122880], THREADS, keeps_order=True),
    "grid": Job(grid_sql, ["Z"], [122880], HASH_TABLES),
}


def connect(path: Path) -> Any:
    database = duckdb.connect(path, config=dict(CONFIG, storage_compatibility_version="latest"))
    return database.execute("SET enable_progress_bar = false")


def load_s(folder: Path, csv: str, tuning: str) -> float:
    """Into a table on the disk, neither sorted nor indexed."""
    (folder / LOADED).unlink(missing_ok=True)
    with connect(folder / LOADED) as database:
        start_s = time.monotonic()
        database.execute(
            f"""CREATE TABLE reports AS FROM read_csv(?, auto_detect = false, header = false,
                delim = ',', columns = {TYPES}{tuning})""",
            [csv],
        ).execute("CHECKPOINT")
        return time.monotonic() - start_s


def load(folder: Path, csv: str, repeats: int) -> tuple[float, str]:
    best_s = min(load_s(folder, csv, tuning) for tuning in LOAD_TUNINGS * repeats)
    return best_s, "unsorted"


def parquet(folder: Path) -> tuple[float, str]:
    file = pyarrow.BufferOutputStream()
    with connect(folder / LOADED) as database:
        rows = database.execute(f"SELECT {WHOLE_NUMBERS} FROM reports ORDER BY id, t")
        pyarrow.parquet.write_table(
            rows.to_arrow_table(),
            file,
            compression="zstd",
            compression_level=PARQUET_LEVEL,
            use_dictionary=False,
            column_encoding="DELTA_BINARY_PACKED",
        )
    return file.getvalue().size, f"by id, delta, zstd {PARQUET_LEVEL}"


@contextlib.contextmanager
def laid_out(database: Any, path: Path, group_rows: int, compression: str) -> Iterator[None]:
    """Makes a copy of the table `sorted` on the disk, as `reports`."""
    literal = str(path).replace("'", "''")
    database.execute(
        f"""RESET threads; SET preserve_insertion_order = true;
        SET force_compression = '{compression}';
        ATTACH '{literal}' AS layout (ROW_GROUP_SIZE {group_rows}); USE layout;
        CREATE TABLE reports AS FROM temp.sorted; CHECKPOINT"""
    )
    yield
    database.execute("USE loaded; DETACH layout")
    path.unlink()


def ways(database: Any, folder: Path, job: Job) -> Iterator[str]:
    """Sets the database up in each way in turn."""
    for order in job.orders:
        database.execute(
            f"""RESET threads; SET preserve_insertion_order = true;
            CREATE OR REPLACE TEMP TABLE sorted AS
            FROM (SELECT {WHOLE_NUMBERS} FROM reports) ORDER BY {ORDERS[order]}"""
        )
        for group_rows, compression in product(job.group_rows, COMPRESSIONS):
            with laid_out(database, folder / "layout.db", group_rows, COMPRESSIONS[compression]):
                database.execute(f"SET preserve_insertion_order = {job.keeps_order}")
                for name, setting in job.settings.items():
                    database.execute(setting)
                    yield f"by {order}, groups of {group_rows}, {compression}, {name}"


def median_s(database: Any, statements: list[str], fetch: str) -> float:
    times_s = []
    for statement in statements:
        start_s = time.perf_counter()
        getattr(database.execute(statement), fetch)()
        times_s.append(time.perf_counter() - start_s)
    return statistics.median(times_s)


def print_answer(table: Any) -> None:
    columns = [
        [value / SCALES[name] for value in values] if name in SCALES else values
        for name, values in table.to_pydict().items()
    ]
    lines = (",".join(map(str, row)) for row in [table.column_names, *zip(*columns)])
    print("\n".join(lines), end="\n\n")


def ask(folder: Path, job: Job, passes: int, queries: list[str]) -> tuple[float, str]:
    statements = [job.sql(json.loads(query)) for query in queries]
    best_s, best_way, best_answers = float("inf"), "", []
    with connect(folder / LOADED) as database:
        for way in ways(database, folder, job):
            answers = [database.execute(statement).to_arrow_table() for statement in statements]
            for name, fetch in list(FETCHES.items()) * passes:
                if (seconds := median_s(database, statements, fetch)) < best_s:
                    best_s, best_way, best_answers = seconds, f"{way}, to {name}", answers
    for answer in best_answers:
        print_answer(answer)
    return best_s, best_way


def main() -> None:
    folder, command, arguments = Path(sys.argv[1]), sys.argv[2], sys.argv[3:]
    if command == "load":
        figure, way = load(folder, arguments[0], int(arguments[1]))
    elif command == "parquet":
        figure, way = parquet(folder)
    else:
        figure, way = ask(folder, JOBS[command], int(arguments[0]), arguments[1:])
    print(json.dumps({"figure": figure, "way": way}))


if __name__ == "__main__":
    main()
