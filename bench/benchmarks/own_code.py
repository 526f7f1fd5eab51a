"""A CSV file through the example plug-in beside DuckDB, and through the example Python bolt."""

import json
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from harness import duckdb, inputs
from harness.failure import require_equal
from harness.inputs import TRACK_COLUMNS, Tracks
from harness.processes import run
from harness.settings import BENCH, UPDRAFT, Settings
from harness.table import Peer, Row

EXAMPLES = BENCH.parent / "examples"
PROGRAM = [sys.executable, "-E", str(EXAMPLES / "python-bolt" / "flight_levels.py")]
TARGETS = 10_000
CLIMBS = """
    SELECT count(*) AS n, CAST(sum(climb) AS BIGINT) AS net, max(climb) AS steepest
    FROM (SELECT alt - lag(alt, 1, alt) OVER (PARTITION BY id ORDER BY t) AS climb
          FROM read_csv({}, header = false, names = {}))"""


def _best(
    settings: Settings, folder: Path, tracks: Tracks, bolt: dict[str, object], *aggregates: str
) -> duckdb.Answer:
    """Times the whole process. Its summary is the aggregates of what the bolt emits."""
    read = {"path": str(tracks.path), "columns": TRACK_COLUMNS}
    ids = ["file", "mine", "reduce", "out"]
    bolt["id"] = "mine"
    topology = {
        "spouts": [{"id": "file", "type": "file", "options": read}],
        "bolts": [
            bolt,
            {"id": "reduce", "type": "reduce", "options": {"aggregate": aggregates}},
            {"id": "out", "type": "records", "options": {"format": "jsonl"}},
        ],
        "streams": [{"from": source, "to": target} for source, target in zip(ids, ids[1:])],
    }
    (folder / "topology.json").write_text(json.dumps(topology))
    tracks.warm()
    answers = []
    for _ in range(settings.repeats):
        start_s = time.monotonic()
        output = run([UPDRAFT, "run", folder / "topology.json"])
        answers.append(duckdb.Answer(time.monotonic() - start_s, json.loads(output)))
    return min(answers, key=lambda answer: answer.seconds)


def _plugin(settings: Settings, folder: Path) -> Row:
    library, source = folder / "climb.so", EXAMPLES / "plugin" / "climb.c"
    run(["cc", "-O2", "-shared", "-fPIC", "-I", BENCH.parent / "include", source, "-o", library])
    tracks = inputs.tracks(TARGETS, settings.choose(full=5_000_000, quick=200_000), "csv")
    options = {"library": str(library), "keys": "id", "emits": "climb"}
    aggregates = "n=count()", "net=sum(climb)", "steepest=max(climb)"
    ours = _best(settings, folder, tracks, {"type": "plugin", "options": options}, *aggregates)
    peer_rate = None
    if duckdb.is_available():
        query = CLIMBS.format(duckdb.literal(tracks.path), TRACK_COLUMNS.split(","))
        theirs = duckdb.best(settings, [query], "FROM answer")
        require_equal("DuckDB's climbs", theirs.summary, ours.summary)
        peer_rate = tracks.reports / theirs.seconds / 1e6
    rate = tracks.reports / ours.seconds / 1e6
    return Row("C plug-in, climb since each target's last report", rate, "M/s",
               Peer("DuckDB", peer_rate))


def _program_alone(settings: Settings, folder: Path, tracks: Tracks) -> duckdb.Answer:
    """From one file of messages to another, which no engine can beat."""
    messages, answers = folder / "messages", folder / "answers"
    reports = run([UPDRAFT, "query", tracks.path, "--columns", TRACK_COLUMNS, "--format", "jsonl"])
    with messages.open("w") as file:
        print(json.dumps({"conf": {}, "pidDir": str(folder)}), "end", sep="\n", file=file)
        for number, report in enumerate(map(json.loads, reports.splitlines())):
            message = {"id": str(number), "comp": "file", "stream": "default", "task": 1,
                       "tuple": [report["id"], report["t"], report["alt"]]}
            print(json.dumps(message, separators=(",", ":")), "end", sep="\n", file=file)
    times_s = []
    for _ in range(settings.repeats):
        start_s = time.monotonic()
        run(["sh", "-c", 'exec <"$1" >"$2"; shift 2; exec "$@"', "sh", messages, answers, *PROGRAM])
        times_s.append(time.monotonic() - start_s)
    return duckdb.Answer(min(times_s), {"n": answers.read_bytes().count(b'"emit"')})


def _program(settings: Settings, folder: Path) -> Row:
    tracks = inputs.tracks(TARGETS, settings.choose(full=500_000, quick=50_000), "csv")
    options = {"command": PROGRAM, "fields": ["id", "t", "alt"], "emits": ["id", "t", "level"]}
    ours = _best(settings, folder, tracks, {"type": "shell", "options": options}, "n=count()")
    alone = _program_alone(settings, folder, tracks)
    require_equal("the tuples of the program alone", alone.summary, ours.summary)
    return Row("Python bolt over multilang, one task", tracks.reports / ours.seconds / 1e3, "k/s",
               Peer("the program alone, file to file", tracks.reports / alone.seconds / 1e3))


def measure(settings: Settings) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        yield _plugin(settings, Path(folder))
        yield _program(settings, Path(folder))
