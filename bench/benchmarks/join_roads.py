"""Roads against buildings, beside PostGIS."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from harness import city, joins, postgis
from harness.joins import Outcome
from harness.settings import CORES, Settings, say
from harness.table import Peer, Row, at_most

TABLES = ["roads", "buildings"]
QUERY = "SELECT count(*), sum(b.id) FROM roads r JOIN buildings b ON ST_Intersects({})"
ARGUMENT_ORDERS = ["r.geom, b.geom", "b.geom, r.geom"]
EVERY_CORE = (
    "SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0; "
    f"SET min_parallel_table_scan_size = 0; SET max_parallel_workers_per_gather = {CORES - 1}"
)


def _load(database: postgis.Database, folder: Path, *more: str) -> float:
    """Seconds to fill the tables afresh and to run more statements."""
    statements = []
    for table in TABLES:
        database.run(f"DROP TABLE IF EXISTS {table}")
        statements.append(f"CREATE UNLOGGED TABLE {table} (id int, geom geometry)")
        statements.append(rf"\copy {table} FROM '{folder / table}.copy' (FORMAT binary)")
    return sum(seconds for seconds, _ in database.run(*statements, *more))


def _query(database: postgis.Database, query: str, repeats: int) -> Outcome:
    seconds, row = min(database.run(EVERY_CORE, *[query] * repeats)[1:])
    matches, index_sum = map(int, row.split("|"))
    return Outcome(seconds, matches, index_sum)


def _peer(settings: Settings, programs: Path, folder: Path) -> tuple[Outcome, Outcome]:
    """Its best from clustered and indexed tables, and its best from files."""
    warm, cold = [], []
    with postgis.private_database(programs) as database:
        for table in TABLES:
            index = f"CREATE INDEX chosen ON {table} USING gist (geom)"
            load_s = min(_load(database, folder, index) for _ in range(settings.repeats))
            query = QUERY.format(ARGUMENT_ORDERS[0])
            first = _query(database, query, 1)
            cold.append(replace(first, seconds=load_s + first.seconds))
            for each in TABLES:
                database.run(
                    f"CREATE INDEX places ON {each} USING gist (geom)",
                    f"CLUSTER {each} USING places",
                    "DROP INDEX places",
                    f"VACUUM ANALYZE {each}",
                )
            for method in ["gist", "spgist"]:
                database.run("DROP INDEX chosen", index.replace("gist", method))
                for order in ARGUMENT_ORDERS:
                    warm.append(_query(database, QUERY.format(order), settings.repeats))
                    say(f"{method} on {table}, ST_Intersects({order}): {warm[-1].seconds:.3f} s")
    return min(warm, key=lambda way: way.seconds), min(cold, key=lambda way: way.seconds)


def _row(name: str, ours: Outcome, theirs: Outcome | None) -> Row:
    if theirs:
        ours.require_same(theirs)
    peer = Peer("PostGIS", 1000 * theirs.seconds if theirs else None)
    return Row(f"join-roads, {name}", 1000 * ours.seconds, "ms", peer, at_most(1, times_peer=True))


def measure(settings: Settings) -> Iterator[Row]:
    folder = city.folder_of(buildings=settings.choose(full=200_000, quick=10_000))
    files = folder / "roads.geojson", folder / "buildings.geojson"
    programs = postgis.find_programs()
    warm, cold = _peer(settings, programs, folder) if programs else (None, None)
    yield _row("in memory", joins.in_memory(settings, "shapes", *files), warm)
    yield _row("end to end", joins.end_to_end(settings, *files), cold)
