"""From starting `updraft serve` to a viewer's first frame with data, beside Flink's start-up."""

import statistics
import time
from collections.abc import Iterator

from harness import flink, inputs
from harness.live import serving
from harness.processes import run_for_json
from harness.settings import Settings, helper
from harness.table import Row, at_most


def _time_ms(tracks: inputs.Tracks) -> float:
    tracks.warm()
    start_s = time.monotonic()
    with serving(tracks.path) as server:
        frame_s = run_for_json([helper("first_frame"), server.port])["steady_s"]
    return float(frame_s - start_s) * 1e3


def measure(settings: Settings) -> Iterator[Row]:
    peer = flink.startup(settings)
    tracks = inputs.tracks(targets=1000, reports=10_000)
    starts = settings.choose(full=21, quick=5)
    median_ms = statistics.median(_time_ms(tracks) for _ in range(starts))
    yield Row(f"startup, median of {starts}", median_ms, "ms", peer, at_most(0.1, times_peer=True))
