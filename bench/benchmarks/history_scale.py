"""Small queries and the import's memory, in a history of ten times the time span."""

import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from harness import data_directory, history, queries
from harness.failure import Failure
from harness.history import Fleet
from harness.processes import started
from harness.queries import Box, Track
from harness.settings import Settings, say
from harness.table import Peer, Row, at_most
from harness.usage import run_for_peak_memory

GROWTH = 10
ROOM_BYTES_PER_ROW = 20  # With room for merging.


def _import_for_peak_mb(fleet: Fleet, data: Path) -> float:
    """From a pipe, because the larger file would take 12 GB."""
    needed_bytes = fleet.reports * ROOM_BYTES_PER_ROW
    if shutil.disk_usage(data).free < needed_bytes:
        raise Failure(f"{data.parent} needs {needed_bytes / 1e9:.1f} GB free")
    say(f"importing {fleet.reports:,} reports")
    with started(fleet.generator()) as generator:
        peak_bytes, _ = run_for_peak_memory(history.import_command("-", data), generator)
        generator.finish()
    history.require_whole(data, fleet.reports)
    return peak_bytes / 1e6


def _at_any_time(query: Box | Track, fleet: Fleet) -> Box | Track:
    assert query.period
    length_ms = query.period.until_ms - query.period.from_ms
    return replace(query, period=queries.random_period(length_ms, fleet.span_ms))


def _small_queries(settings: Settings, fleet: Fleet) -> dict[str, Sequence[Box | Track]]:
    """A whole track would grow with the history, so it is held to the span of this one."""
    each, span = range(settings.small_queries), queries.random_period(fleet.span_ms, fleet.span_ms)
    return {
        "box and hour": [queries.random_box(fleet.span_ms) for _ in each],
        f"{fleet.rounds:,} reports of a track": [
            replace(queries.random_track(fleet.targets), period=span) for _ in each
        ],
    }


def measure(settings: Settings) -> Iterator[Row]:
    small = Fleet.usual(settings)
    large = replace(small, rounds=GROWTH * small.rounds)
    name, peer_name = f"history-scale, {large.reports:,} rows", f"{small.reports:,} rows"
    with data_directory.on_disk() as small_data, data_directory.on_disk() as large_data:
        peer = Peer(peer_name, _import_for_peak_mb(small, small_data))
        peak_mb = _import_for_peak_mb(large, large_data)
        yield Row(f"{name}: import's memory", peak_mb, "MB", peer, at_most(1.1, times_peer=True))
        peer = Peer(peer_name, history.bytes_per_row(small_data))
        yield Row(f"{name}: on disk", history.bytes_per_row(large_data), "bytes a row", peer)

        for job, early in _small_queries(settings, small).items():
            # The larger history begins with the smaller one.
            unchanged = history.in_process(large_data, early, passes=1)
            before = history.in_process(small_data, early, settings.repeats)
            before.require_same("the larger history", unchanged)
            spread = [_at_any_time(query, large) for query in early]
            after = history.in_process(large_data, spread, settings.repeats)
            peer = Peer(peer_name, before.median_ms)
            yield Row(f"{name}: {job}", after.median_ms, "ms", peer, at_most(1.5, times_peer=True))
