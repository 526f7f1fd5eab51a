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


def _topology(tracks: Tracks, out: Path) -> str:
    tasks = len(os.sched_getaffinity(0))
    spout = dict(id="in", type="file", parallelism=tasks, options={"path": str(tracks.path)})
    window = dict(id="window", type="window", parallelism=tasks, options=OPTIONS)
    sink = dict(id="out", type="records", options={"out": str(out)})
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


def _time_s(topology: Path) -> float:
    """Of the whole process, which unlike the peer also writes every result to a file."""
    start_s = time.monotonic()
    run([UPDRAFT, "run", topology])
    return time.monotonic() - start_s


def measure(settings: Settings) -> Iterator[Row]:
    reports = settings.choose(full=10_000_000, quick=1_000_000)
    targets = settings.target_counts[0]
    tracks = inputs.tracks(targets, reports)
    with tempfile.TemporaryDirectory() as folder:
        topology, out = Path(folder, "window.json"), Path(folder, "windows.csv")
        topology.write_text(_topology(tracks, out))
        tracks.warm()
        seconds = min(_time_s(topology) for _ in range(settings.repeats))
        checksum, peer_rate = _checksum(out.read_bytes()), None
    require_equal("the number of reports in Updraft's windows", checksum["events"], reports)
    if flink.is_available():
        result = flink.run_job(settings, "altitudes", tracks.path, JOB="Windows")
        require_equal("Flink's checksum", {name: result[name] for name in checksum}, checksum)
        peer_rate = flink.best_warm_millions_per_s(result)
    yield Row(f"window, {targets:,} keys", reports / seconds / 1e6, "M/s", Peer("Flink", peer_rate),
              at_least(3, times_peer=True))
