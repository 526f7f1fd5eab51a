"""Packed batches from a full Redis stream through spout and bolt processes, beside Flink."""

import json
import struct
import tempfile
from collections.abc import Iterator

from harness import density, flink
from harness.inputs import Tracks, main_tracks
from harness.processes import started
from harness.redis_server import Queue, private_queue
from harness.settings import UPDRAFT, Settings
from harness.table import Row, at_least

SPOUT_PARALLELISM = 1
GRID_PARALLELISM = 1

BATCH_START = struct.Struct("<8xI")  # Up to the batch's whole length.


def _batches(tracks: Tracks) -> Iterator[bytes]:
    """Never cached, because the format belongs to the build."""
    with started([UPDRAFT, "query", tracks.path, "--format", "packed"]) as query:
        while start := query.stdout.read(BATCH_START.size):
            (batch_bytes,) = BATCH_START.unpack(start)
            yield start + query.stdout.read(batch_bytes - len(start))
        query.finish()


def _topology(queue: Queue) -> object:
    spout = {
        "id": "queue",
        "type": "redis",
        "options": {"url": queue.url, "drain": True},
        "parallelism": SPOUT_PARALLELISM,
        "placement": "process",
    }
    grid = {
        "id": "grid",
        "type": "grid",
        "options": {"area": density.AREA, "size": density.SIZE, "measures": ["occupancy"]},
        "parallelism": GRID_PARALLELISM,
        "placement": "process",
    }
    return {
        "spouts": [spout],
        "bolts": [grid, {"id": "cells", "type": "raster"}],
        "streams": [
            {"from": "queue", "to": "grid", "grouping": "fields", "fields": ["id"]},
            {"from": "grid", "to": "cells", "grouping": "global"},
        ],
    }


def measure(settings: Settings) -> Iterator[Row]:
    for targets in settings.target_counts:
        tracks = main_tracks(settings, targets)
        peer = flink.generated_job(settings, targets)
        with private_queue() as queue, tempfile.NamedTemporaryFile("w", suffix=".json") as file:
            queue.fill(_batches(tracks))
            json.dump(_topology(queue), file)
            file.flush()
            job = [UPDRAFT, "run", file.name]
            rate = density.best_millions_per_s(job, tracks, settings.repeats)
        yield Row(f"packed, {targets:,} targets", rate, "M/s", peer, at_least(2, times_peer=True))
