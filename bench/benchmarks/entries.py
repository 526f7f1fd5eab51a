"""One JSON report per Redis entry to occupancy, beside a hiredis loop that only reads them."""

import itertools
from collections.abc import Iterator

from harness import density, inputs
from harness.failure import require_equal
from harness.processes import run_for_json
from harness.redis_server import Queue, private_queue
from harness.settings import Settings, helper
from harness.table import Peer, Row, at_least

PAGE_ENTRIES = [512, 1024, 2048, 4096, 8192, 16384, 32768]  # Slower still on either side.
MODES = ["plain", "pipelined"]


def _bare_loop(settings: Settings, queue: Queue, entries: int) -> Peer:
    """Tries every way to read once, and then repeats the best."""

    def time_s(page_entries: int, mode: str) -> float:
        result = run_for_json([helper("hiredis_loop"), queue.port, page_entries, mode])
        require_equal("the number of entries that hiredis read", result["entries"], entries)
        return float(result["seconds"])

    best_s, way = min((time_s(*way), way) for way in itertools.product(PAGE_ENTRIES, MODES))
    best_s = min(best_s, *(time_s(*way) for _ in range(settings.repeats)))
    return Peer(f"hiredis, COUNT {way[0]}, {way[1]}", entries / best_s / 1e6)


def measure(settings: Settings) -> Iterator[Row]:
    for targets in settings.target_counts:
        tracks = inputs.tracks(targets, settings.choose(full=3_000_000, quick=200_000))
        with private_queue() as queue, tracks.path.open("rb") as lines:
            queue.fill(line.rstrip() for line in lines)
            peer = _bare_loop(settings, queue, tracks.reports)
            job = density.command(queue.url, "--drain")
            rate = density.best_millions_per_s(job, tracks, settings.repeats)
        name = f"entries, {targets:,} targets"
        yield Row(name, rate, "M/s", peer, at_least(0.7, times_peer=True))
