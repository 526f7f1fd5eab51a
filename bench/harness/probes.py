"""A server under a million reports a second, and probes that time its way to a viewer."""

import contextlib
import json
import math
from collections.abc import Iterator
from dataclasses import dataclass

from harness.failure import require_equal
from harness.live import RateMeter, Server, feeding, serving
from harness.processes import run_for_json
from harness.redis_server import Queue, private_queue
from harness.settings import Settings, helper
from harness.table import Row, at_least, at_most

FRAME_RATE_HZ = 20
WEST, SOUTH, EAST, NORTH = -128, 20, -64, 52
PROBES_SOUTH = SOUTH - 4  # The view takes in all the flights, and this empty strip for the probes.
VIEW = {"area": [WEST, PROBES_SOUTH, EAST, NORTH], "size": [400, 240]}
SPEED = 60  # At life's speed, few targets would change cells between two frames.
SCENE = ["--area", f"{WEST},{SOUTH},{EAST},{NORTH}", "--speed", SPEED]


def percentile(values: list[float], percent: int) -> float:
    return sorted(values)[math.ceil(len(values) * percent / 100) - 1]


@dataclass(frozen=True)
class Trial:
    server: Server
    queue: Queue
    reports_per_s: int
    probe_count: int

    def rows(self, name: str) -> Iterator[Row]:
        meter = RateMeter(self.server)
        probes = [helper("probes"), self.server.port, self.queue.port, self.probe_count]
        result = run_for_json([*probes, json.dumps(VIEW), WEST, PROBES_SOUTH])
        rate = meter.millions_per_s()
        latencies_ms = result["latencies_ms"]
        require_equal("the number of probes seen", len(latencies_ms), self.probe_count)

        yield Row(f"{name}: feed", rate, "M/s", target=at_least(0.99 * self.reports_per_s / 1e6))
        yield Row(f"{name}: mean frame", result["frame_bytes"] / result["frames"] / 1e3, "KB")
        median_ms = percentile(latencies_ms, 50)
        yield Row(f"{name}: p50 of {self.probe_count:,} probes", median_ms, "ms")
        yield Row(f"{name}: p99", percentile(latencies_ms, 99), "ms", target=at_most(100))


@contextlib.contextmanager
def under_load(settings: Settings, targets: int, *serve_options: object) -> Iterator[Trial]:
    reports_per_s = settings.choose(full=1_000_000, quick=100_000)
    with (
        private_queue() as queue,
        serving(queue.url, "--frame-rate", FRAME_RATE_HZ, *serve_options) as server,
        feeding(server, queue, targets, "--interval", targets / reports_per_s, *SCENE),
    ):
        yield Trial(server, queue, reports_per_s, settings.choose(full=2000, quick=200))
