"""From killing or stopping a process to a frame that holds a report queued after the signal.

The spout and the bolt are one task each, so no probe can get round the victim.
"""

import itertools
import json
import random
import signal
import statistics
import time
from collections.abc import Iterator

from harness import data_directory, topologies
from harness.live import Server, feeding, serving
from harness.probes import PROBES_SOUTH, SCENE, VIEW, WEST
from harness.processes import run_for_json
from harness.redis_server import Queue, private_queue
from harness.settings import Settings, helper
from harness.table import Row, at_most

FAULTS = {
    "kill -9 of a bolt": (topologies.GRID, signal.SIGKILL),
    "kill -9 of a spout": (topologies.SPOUT, signal.SIGKILL),
    "kill -9 of the web server": ("web", signal.SIGKILL),
    "SIGSTOP of a bolt": (topologies.GRID, signal.SIGSTOP),
}
REPORT_INTERVAL_S = 0.1
HEALTHY_S = 1.5  # Faults any closer together would count as a crash loop, and be backed off.


def _outage_ms(server: Server, queue: Queue, fault: str, probe_lon: int) -> float:
    victim, how = FAULTS[fault]
    before = server.status()
    (pid,) = (task["pid"] for task in before["tasks"] if task["name"].startswith(victim))
    viewer = [helper("outage"), server.port, queue.port, json.dumps(VIEW)]
    result = run_for_json([*viewer, probe_lon, PROBES_SOUTH + 1, pid, how.value])
    server.require_restarts(before["restarts"] + 1)
    return float(result["outage_ms"])


def measure(settings: Settings) -> Iterator[Row]:
    targets = settings.choose(full=100_000, quick=10_000)
    repeats = settings.choose(full=10, quick=1)
    outages_ms: dict[str, list[float]] = {fault: [] for fault in FAULTS}
    probe_lons, chance = itertools.count(WEST + 1), random.Random(1)
    with (
        private_queue() as queue,
        data_directory.on_disk() as data,
        topologies.live(queue) as topology,
        serving(topology, "--data", data, command="run") as server,
        feeding(server, queue, targets, "--interval", REPORT_INTERVAL_S, *SCENE),
    ):
        for _, fault in itertools.product(range(repeats), FAULTS):
            # At any point between two checkpoints, which decides how much is read again.
            time.sleep(HEALTHY_S + chance.random())
            outages_ms[fault].append(_outage_ms(server, queue, fault, next(probe_lons)))
    for fault, times_ms in outages_ms.items():
        name = f"recovery, {targets:,} targets, {fault}"
        yield Row(f"{name}: median of {repeats}", statistics.median(times_ms), "ms")
        yield Row(f"{name}: worst", max(times_ms), "ms", target=at_most(1000))
