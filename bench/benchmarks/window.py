"""A file of JSON lines to each target's count and greatest altitude per minute, beside Flink."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from harness import flink, inputs
from harness.failure import require_equal
from harness.settings import CORES, UPDRAFT, Settings
from harness.table import Peer, Row, at_least
from harness.timing import best_process
from harness.topologies import in_a_row, node

OPTIONS = {"size": "1m", "by": "id", "aggregate": ["reports=count()", "highest=max(alt)"]}


def _checksum(csv: bytes) -> dict[str, int]:
    """As in peers/flink/Windows.java."""
    results = events = moment = 0
    for line in csv.splitlines()[1:]:
        *_, start, _end, reports, highest = line.split(b",")
        results += 1
        events += int(reports)
        moment += int(reports) * int(highest) * (int(start[14:16]) + 1)
    return {"results": results, "events": events, "moment": moment}


def measure(settings: Settings) -> Iterator[Row]:
    reports = settings.choose(full=10_000_000, quick=1_000_000)
    targets = settings.target_counts[0]
    tracks = inputs.tracks(targets, reports)
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "windows.csv")
        with in_a_row(
            [node("in", "file", CORES, path=tracks.path)],
            node("window", "window", CORES, **OPTIONS),
            node("out", "records", out=out),
        ) as topology:
            tracks.warm()
            # Of the whole process, which unlike the peer also writes every result to a file.
            seconds, _ = best_process(settings, [UPDRAFT, "run", topology])
        checksum, peer_rate = _checksum(out.read_bytes()), None
    require_equal("the number of reports in Updraft's windows", checksum["events"], reports)
    if flink.is_available():
        result = flink.run_job(settings, "altitudes", tracks.path, JOB="Windows")
        require_equal("Flink's checksum", {name: result[name] for name in checksum}, checksum)
        peer_rate = flink.best_warm_millions_per_s(result)
    yield Row(f"window, {targets:,} keys", reports / seconds / 1e6, "M/s", Peer("Flink", peer_rate),
              at_least(3, times_peer=True))
