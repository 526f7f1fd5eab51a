"""A CSV file through the example plug-in beside DuckDB, and through the example Python bolt."""

import json
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from harness import duckdb, examples, inputs
from harness.failure import require_equal
from harness.inputs import TRACK_COLUMNS, TRACK_TYPES, Tracks
from harness.processes import run
from harness.settings import UPDRAFT, Settings
from harness.table import Peer, Row
from harness.timing import Answer, best_process
from harness.topologies import Node, in_a_row, node

PROGRAM = [sys.executable, "-E", str(examples.PYTHON_BOLT)]
TARGETS = 10_000
CLIMBS = """
    SELECT count(*) AS n, CAST(sum(climb) AS BIGINT) AS net, max(climb) AS steepest
    FROM (SELECT alt - lag(alt, 1, alt) OVER (PARTITION BY id ORDER BY t) AS climb FROM {})"""


def _best(settings: Settings, tracks: Tracks, bolt: Node, *aggregates: str) -> Answer:
    """Times the whole process. Its summary is the aggregates of what the bolt emits."""
    with in_a_row(
        [node("file", "file", path=tracks.path, columns=TRACK_COLUMNS)],
        bolt,
        node("reduce", "reduce", aggregate=aggregates),
        node("out", "records", format="jsonl"),
    ) as topology:
        tracks.warm()
        seconds, output = best_process(settings, [UPDRAFT, "run", topology])
    return Answer(seconds, json.loads(output))


def _plugin(settings: Settings, folder: Path) -> Row:
    tracks = inputs.tracks(TARGETS, settings.choose(full=5_000_000, quick=200_000), "csv")
    bolt = node("mine", "plugin", library=examples.built_plugin(folder), keys="id", emits="climb")
    aggregates = "n=count()", "net=sum(climb)", "steepest=max(climb)"
    ours = _best(settings, tracks, bolt, *aggregates)
    peer_rate = None
    if duckdb.is_available():
        query = CLIMBS.format(duckdb.csv_table(tracks.path, TRACK_TYPES))
        theirs = duckdb.best(settings, [query], "FROM answer")
        require_equal("DuckDB's climbs", theirs.summary, ours.summary)
        peer_rate = tracks.reports / theirs.seconds / 1e6
    rate = tracks.reports / ours.seconds / 1e6
    return Row("C plug-in, climb since each target's last report", rate, "M/s",
               Peer("DuckDB", peer_rate))


def _program_alone(settings: Settings, folder: Path, tracks: Tracks) -> Answer:
    """From one file of messages to another, which no engine can beat."""
    messages, answers = folder / "messages", folder / "answers"
    reports = run([UPDRAFT, "query", tracks.path, "--columns", TRACK_COLUMNS, "--format", "jsonl"])
    with messages.open("w") as file:
        print(json.dumps({"conf": {}, "pidDir": str(folder)}), "end", sep="\n", file=file)
        for number, report in enumerate(map(json.loads, reports.splitlines())):
            message = {"id": str(number), "comp": "file", "stream": "default", "task": 1,
                       "tuple": [report["id"], report["t"], report["alt"]]}
            print(json.dumps(message, separators=(",", ":")), "end", sep="\n", file=file)
    redirected = ["sh", "-c", 'exec <"$1" >"$2"; shift 2; exec "$@"', "sh", messages, answers]
    seconds, _ = best_process(settings, [*redirected, *PROGRAM])
    return Answer(seconds, {"n": answers.read_bytes().count(b'"emit"')})


def _program(settings: Settings, folder: Path) -> Row:
    tracks = inputs.tracks(TARGETS, settings.choose(full=500_000, quick=50_000), "csv")
    fields, emits = ["id", "t", "alt"], ["id", "t", "level"]
    bolt = node("mine", "shell", command=PROGRAM, fields=fields, emits=emits)
    ours = _best(settings, tracks, bolt, "n=count()")
    alone = _program_alone(settings, folder, tracks)
    require_equal("the tuples of the program alone", alone.summary, ours.summary)
    return Row("Python bolt over multilang, one task", tracks.reports / ours.seconds / 1e3, "k/s",
               Peer("the program alone, file to file", tracks.reports / alone.seconds / 1e3))


def measure(settings: Settings) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        yield _plugin(settings, Path(folder))
        yield _program(settings, Path(folder))
