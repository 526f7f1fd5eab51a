"""From a report entering the queue to its frame at a viewer, under a million reports a second."""

import math
import random
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from harness.live import Server
from harness.probes import EAST, NORTH, SOUTH, WEST, Trial, percentile, under_load
from harness.settings import Settings
from harness.table import Row
from harness.timing import time_s

TILE_CONNECTIONS = 6  # As many as a browser opens.
TILE_ZOOMS = range(3, 9)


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
    yield Row(f"{name}: median tile", percentile(times_ms, 50), "ms")


def measure(settings: Settings) -> Iterator[Row]:
    for targets in settings.target_counts:
        with under_load(settings, targets) as trial:
            yield from trial.rows(f"latency, {targets:,} targets")
    targets = max(settings.target_counts)
    with under_load(settings, targets) as trial:
        yield from _while_panning(trial, f"latency, {targets:,} targets, map panning")
