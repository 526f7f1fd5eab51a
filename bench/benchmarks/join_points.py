"""Points in the world's countries, beside shapely."""

import json
from collections.abc import Iterator
from dataclasses import replace

from harness import conda, inputs, joins
from harness.failure import Failure
from harness.joins import Outcome
from harness.processes import run, run_for_json
from harness.settings import BENCH, CACHE, CORES, Settings, say
from harness.table import Peer, Row, at_least
from harness.timing import best_process

PREFIX = CACHE / "shapely"
PACKAGES = ["shapely=2", "numpy", "pyarrow"]
PYTHON = [PREFIX / "bin" / "python", "-E", "-s"]
ATLAS = BENCH.parent / "node_modules" / "world-atlas" / "countries-50m.json"


def measure(settings: Settings) -> Iterator[Row]:
    if not conda.provide("shapely", PREFIX, *PACKAGES):
        raise Failure("shapely also makes the inputs")
    count = settings.choose(full=5_000_000, quick=200_000)
    maker = [*PYTHON, BENCH / "peers" / "shapely_inputs.py", ATLAS, count]
    folder = inputs.cached_folder(f"join-points-{count}", lambda into: run([*maker, into]))
    files = folder / "points.csv", folder / "countries.geojson"
    shapely = [*PYTHON, BENCH / "peers" / "shapely_join.py", *files, CORES]

    def row(name: str, ours: Outcome, theirs: Outcome) -> Row:
        ours.require_same(theirs)
        peer = Peer("shapely", count / theirs.seconds / 1e6)
        return Row(f"join-points, {name}", count / ours.seconds / 1e6, "M/s", peer)

    answer = run_for_json([*shapely, settings.repeats])
    say(f"shapely's best method is {answer['method']}")
    ours, theirs = joins.in_memory(settings, "points", *files), Outcome.from_json(answer)
    yield replace(row("in memory", ours, theirs), target=at_least(5, times_peer=True))
    peer = Peer("shapely", 1000 * theirs.index_seconds)
    yield Row("join-points, index", 1000 * ours.index_seconds, "ms", peer)
    seconds, output = best_process(settings, [*shapely, 1, answer["method"]])
    theirs = replace(Outcome.from_json(json.loads(output)), seconds=seconds)
    yield row("end to end", joins.end_to_end(settings, *files), theirs)
