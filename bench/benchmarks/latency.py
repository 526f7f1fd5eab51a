"""From a report entering the queue to its frame at a viewer, under a million reports a second."""

import json
import math
from collections.abc import Iterator

from harness.failure import require_equal
from harness.live import RateMeter, feeding, serving
from harness.processes import run_for_json
from harness.redis_server import private_queue
from harness.settings import Settings, helper
from harness.table import Row, at_least, at_most

FRAME_RATE_HZ = 20
WEST, SOUTH, EAST, NORTH = -128, 20, -64, 52
PROBES_SOUTH = SOUTH - 4  # The view takes in all the flights, and this empty strip for the probes.
VIEW = {"area": [WEST, PROBES_SOUTH, EAST, NORTH], "size": [400, 240]}
SPEED = 60  # At life's speed, few targets would change cells between two frames.
SCENE = ["--area", f"{WEST},{SOUTH},{EAST},{NORTH}", "--speed", SPEED]


def _percentile(values: list[float], percent: int) -> float:
    return sorted(values)[math.ceil(len(values) * percent / 100) - 1]


def _measure_at(settings: Settings, targets: int) -> Iterator[Row]:
    reports_per_s = settings.choose(full=1_000_000, quick=100_000)
    probe_count = settings.choose(full=2000, quick=200)
    with (
        private_queue() as queue,
        serving(queue.url, "--frame-rate", FRAME_RATE_HZ) as server,
        feeding(server, queue, targets, "--interval", targets / reports_per_s, *SCENE),
    ):
        meter = RateMeter(server)
        probes = [helper("probes"), server.port, queue.port, probe_count]
        result = run_for_json([*probes, json.dumps(VIEW), WEST, PROBES_SOUTH])
        rate = meter.millions_per_s()
    latencies_ms = result["latencies_ms"]
    require_equal("the number of probes seen", len(latencies_ms), probe_count)

    name = f"latency, {targets:,} targets"
    yield Row(f"{name}: feed", rate, "M/s", target=at_least(0.99 * reports_per_s / 1e6))
    yield Row(f"{name}: mean frame", result["frame_bytes"] / result["frames"] / 1e3, "KB")
    yield Row(f"{name}: p50 of {probe_count:,} probes", _percentile(latencies_ms, 50), "ms")
    yield Row(f"{name}: p99", _percentile(latencies_ms, 99), "ms", target=at_most(100))


def measure(settings: Settings) -> Iterator[Row]:
    for targets in settings.target_counts:
        yield from _measure_at(settings, targets)
