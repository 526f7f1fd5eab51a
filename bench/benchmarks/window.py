"""A file of JSON lines to each target's count and greatest altitude per minute, beside Flink."""

import json
import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from harness import flink, inputs
from harness.failure import require_equal
from harness.inputs import Tracks
from harness.processes import run
from harness.settings import UPDRAFT, Settings
from harness.table import Peer, Row, at_least

OPTIONS = {"size": "1m", "by": "id", "aggregate": ["reports=count()", "highest=max(alt)"]}


def _topology(tracks: Tracks) -> str:
    tasks = len(os.sched_getaffinity(0))
    spout = dict(id="in", type="file", parallelism=tasks, options={"path": str(tracks.path)})
    window = dict(id="window", type="window", parallelism=tasks, options=OPTIONS)
    sink = dict(id="out", type="records")
    streams = [{"from": "in", "to": "window"}, {"from": "window", "to": "out"}]
    return json.dumps({"spouts": [spout], "bolts": [window, sink], "streams": streams})


def _checksum(csv: bytes) -> dict[str, int]:
    """As in peers/flink/Windows.java."""
    results = events = moment = 0
    for line in csv.splitlines()[1:]:
        *_, start, _end, reports, highest = line.split(b",")
        results += 1
        events += int(reports)
        moment += int(reports) * int(highest) * (int(start[14:16]) + 1)
    return {"results": results, "events": events, "moment": moment}


def _time_s(topology: Path) -> tuple[float, bytes]:
    """Of the whole process, which unlike the peer also prints every result."""
    start_s = time.monotonic()
    csv = run([UPDRAFT, "run", topology])
    return time.monotonic() - start_s, csv


def measure(settings: Settings) -> Iterator[Row]:
    reports = settings.choose(full=10_000_000, quick=1_000_000)
    targets = settings.target_counts[0]
    tracks = inputs.tracks(targets, reports)
    with tempfile.TemporaryDirectory() as folder:
        topology = Path(folder, "window.json")
        topology.write_text(_topology(tracks))
        tracks.warm()
        seconds, csv = min(_time_s(topology) for _ in range(settings.repeats))
    checksum, peer_rate = _checksum(csv), None
    require_equal("the number of reports in Updraft's windows", checksum["events"], reports)
    if flink.is_available():
        result = flink.run_job(settings, "altitudes", tracks.path, JOB="Windows")
        require_equal("Flink's checksum", {name: result[name] for name in checksum}, checksum)
        peer_rate = flink.best_warm_millions_per_s(result)
    yield Row(f"window, {targets:,} keys", reports / seconds / 1e6, "M/s", Peer("Flink", peer_rate),
              at_least(3, times_peer=True))
