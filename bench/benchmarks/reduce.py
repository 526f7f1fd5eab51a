"""A CSV file to four aggregates for each key, beside Spark and DuckDB."""

from collections.abc import Iterator
from decimal import Decimal

from harness import duckdb, inputs, spark
from harness.failure import require_equal
from harness.inputs import TRACK_COLUMNS, TRACK_TYPES, Tracks
from harness.settings import CORES, UPDRAFT, Settings
from harness.table import Peer, Row, at_least
from harness.timing import Answer, best_process
from harness.topologies import in_a_row, node

AGGREGATES = ["n=count()", "height=sum(alt)", "fastest=max(speed)", "course=mean(heading)"]
QUERY = """
    SELECT id, count(*) AS n, sum(alt) AS height, max(speed) AS fastest, avg(heading) AS course
    FROM {} GROUP BY id"""
CHECKSUM = """
    SELECT count(*) AS keys, CAST(sum(n) AS BIGINT) AS n,
        CAST(sum(height * (id % 1000)) AS BIGINT) AS height,
        CAST(sum(round(10 * fastest)) AS BIGINT) AS fastest,
        CAST(sum(round(10 * course * n)) AS BIGINT) AS course
    FROM answer"""


def _checksum(csv: bytes) -> dict[str, int]:
    sums = dict.fromkeys(["keys", "n", "height", "fastest", "course"], 0)
    for line in csv.decode().splitlines()[1:]:
        key, count, height, fastest, course = map(Decimal, line.split(","))
        terms = Decimal(1), count, height * (key % 1000), 10 * fastest, 10 * course * count
        for name, term in zip(sums, terms):
            sums[name] += round(term)
    return sums


def _best(settings: Settings, tracks: Tracks) -> Answer:
    """Times the whole process, which also prints the result."""
    with in_a_row(
        [node("file", "file", CORES, path=tracks.path, columns=TRACK_COLUMNS, plain=True)],
        node("reduce", "reduce", CORES, by="id", aggregate=AGGREGATES),
        node("out", "records"),
    ) as topology:
        seconds, csv = best_process(settings, [UPDRAFT, "run", topology])
    return Answer(seconds, _checksum(csv))


def _spark(settings: Settings, tracks: Tracks) -> Answer | None:
    if not spark.is_available():
        return None
    views = [spark.csv_view("tracks", tracks.path, TRACK_TYPES)]
    return spark.best(settings, views, QUERY.format("tracks"), CHECKSUM)


def _duckdb(settings: Settings, tracks: Tracks) -> Answer | None:
    if not duckdb.is_available():
        return None
    table = duckdb.csv_table(tracks.path, TRACK_TYPES)
    return duckdb.best(settings, [QUERY.format(table)], CHECKSUM)


def measure(settings: Settings) -> Iterator[Row]:
    records = settings.choose(full=5_000_000, quick=200_000)
    for keys in settings.choose(full=[10_000, 1_000_000], quick=[10_000]):
        tracks = inputs.tracks(keys, records, "csv")
        tracks.warm()
        ours = _best(settings, tracks)
        require_equal("the number of records that Updraft counted", ours.summary["n"], records)
        for name, answer, target in [
            ("Spark", _spark(settings, tracks), at_least(3, times_peer=True)),
            ("DuckDB", _duckdb(settings, tracks), None),
        ]:
            if answer:
                require_equal(f"{name}'s checksum", answer.summary, ours.summary)
            peer = Peer(name, records / answer.seconds / 1e6 if answer else None)
            yield Row(f"reduce, {keys:,} keys", records / ours.seconds / 1e6, "M/s", peer, target)
