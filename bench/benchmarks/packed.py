"""Packed batches from a full Redis stream through spout and bolt processes, beside Flink."""

from collections.abc import Iterator

from harness import density, flink, topologies
from harness.batches import batches
from harness.inputs import main_tracks
from harness.redis_server import private_queue
from harness.settings import UPDRAFT, Settings
from harness.table import Row, at_least


def measure(settings: Settings) -> Iterator[Row]:
    for targets in settings.target_counts:
        tracks = main_tracks(settings, targets)
        peer = flink.generated_job(settings, targets)
        with private_queue() as queue, topologies.draining(queue) as topology:
            queue.fill(batches(tracks))
            job = [UPDRAFT, "run", topology]
            rate = density.best_millions_per_s(job, tracks, settings.repeats)
        yield Row(f"packed, {targets:,} targets", rate, "M/s", peer, at_least(2, times_peer=True))
