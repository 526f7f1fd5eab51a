"""A file of JSON lines to occupancy, and that job's memory, beside Flink and bare simdjson."""

from collections.abc import Iterator

from harness import density, flink
from harness.failure import require_equal
from harness.inputs import Tracks, main_tracks
from harness.processes import run_for_json
from harness.settings import CORES, Settings, helper
from harness.table import Peer, Row, at_least, at_most


def _simdjson(tracks: Tracks) -> Peer:
    result = run_for_json([helper("simdjson_loop"), tracks.path, CORES])
    require_equal("the number of reports that simdjson read", result["reports"], tracks.reports)
    name = f"simdjson ({result['implementation']}), parsing only"
    return Peer(name, tracks.reports / result["seconds"] / 1e6)


def measure(settings: Settings) -> Iterator[Row]:
    for targets in settings.target_counts:
        name = f"file, {targets:,} targets"
        tracks = main_tracks(settings, targets)
        flink_rate, flink_memory = flink.file_job(settings, targets)
        tracks.warm()
        rate = density.best_millions_per_s(density.command(tracks.path), tracks, settings.repeats)
        yield Row(name, rate, "M/s", flink_rate, at_least(3, times_peer=True))
        yield Row(name, rate, "M/s", _simdjson(tracks))
        limit_mb = 70 if targets <= 100_000 else 200
        memory_mb = density.peak_memory_mb(tracks)
        yield Row(f"{name}: memory", memory_mb, "MB", flink_memory, at_most(limit_mb))
