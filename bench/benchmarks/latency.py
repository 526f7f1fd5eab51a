"""From a report entering the queue to its frame at a viewer, under a million reports a second."""

import contextlib
import json
import math
import random
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from harness.failure import require_equal
from harness.live import RateMeter, Server, feeding, serving
from harness.processes import run_for_json
from harness.redis_server import Queue, private_queue
from harness.settings import Settings, helper
from harness.table import Row, at_least, at_most
from harness.timing import time_s

FRAME_RATE_HZ = 20
WEST, SOUTH, EAST, NORTH = -128, 20, -64, 52
PROBES_SOUTH = SOUTH - 4  # The view takes in all the flights, and this empty strip for the probes.
VIEW = {"area": [WEST, PROBES_SOUTH, EAST, NORTH], "size": [400, 240]}
SPEED = 60  # At life's speed, few targets would change cells between two frames.
SCENE = ["--area", f"{WEST},{SOUTH},{EAST},{NORTH}", "--speed", SPEED]
TILE_CONNECTIONS = 6  # As many as a browser opens.
TILE_ZOOMS = range(3, 9)


def _percentile(values: list[float], percent: int) -> float:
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
        median_ms = _percentile(latencies_ms, 50)
        yield Row(f"{name}: p50 of {self.probe_count:,} probes", median_ms, "ms")
        yield Row(f"{name}: p99", _percentile(latencies_ms, 99), "ms", target=at_most(100))


@contextlib.contextmanager
def under_load(settings: Settings, targets: int, *serve_options: object) -> Iterator[Trial]:
    reports_per_s = settings.choose(full=1_000_000, quick=100_000)
    with (
        private_queue() as queue,
        serving(queue.url, "--frame-rate", FRAME_RATE_HZ, *serve_options) as server,
        feeding(server, queue, targets, "--interval", targets / reports_per_s, *SCENE),
    ):
        yield Trial(server, queue, reports_per_s, settings.choose(full=2000, quick=200))


def _tile_path(rng: random.Random) -> str:
    zoom = rng.choice(TILE_ZOOMS)
    east = (rng.uniform(WEST, EAST) + 180) / 360
    south = (1 - math.asinh(math.tan(math.radians(rng.uniform(SOUTH, NORTH)))) / math.pi) / 2
    return f"/tiles/density/{zoom}/{int(east * 2**zoom)}/{int(south * 2**zoom)}.png"


def _pan(server: Server, seed: int, is_over: threading.Event) -> list[float]:
    """Asks for heat tiles over the flights, back to back. Returns the milliseconds of each."""
    rng, times_ms = random.Random(seed), list[float]()
    while not is_over.is_set():
        times_ms.append(1e3 * time_s(lambda: server.get(_tile_path(rng))))
    return times_ms


def _while_panning(trial: Trial, name: str) -> Iterator[Row]:
    is_over, start_s = threading.Event(), time.monotonic()
    with ThreadPoolExecutor(TILE_CONNECTIONS) as threads:
        pans = [threads.submit(_pan, trial.server, i, is_over) for i in range(TILE_CONNECTIONS)]
        try:
            rows = list(trial.rows(name))
        finally:
            is_over.set()
    times_ms = [time_ms for pan in pans for time_ms in pan.result()]
    yield from rows
    yield Row(f"{name}: tiles", len(times_ms) / (time.monotonic() - start_s), "/s")
    yield Row(f"{name}: median tile", _percentile(times_ms, 50), "ms")


def measure(settings: Settings) -> Iterator[Row]:
    for targets in settings.target_counts:
        with under_load(settings, targets) as trial:
            yield from trial.rows(f"latency, {targets:,} targets")
    with under_load(settings, targets) as trial:
        yield from _while_panning(trial, f"latency, {targets:,} targets, map panning")
