"""The reports of a file as packed batches, laid out as in docs/formats.md."""

import dataclasses
import struct
from collections.abc import Iterator

from harness.inputs import INTERVAL_S, Tracks
from harness.processes import started
from harness.settings import UPDRAFT

HEADER = struct.Struct("<8xII16x")  # The batch's whole length, and its rows.
POINT_BYTES = TIME_BYTES = 8


def batches(tracks: Tracks, *options: object) -> Iterator[bytes]:
    """Never cached, because the format belongs to the build."""
    with started([UPDRAFT, "query", tracks.path, *options, "--format", "packed"]) as query:
        while header := query.stdout.read(HEADER.size):
            batch_bytes, _ = HEADER.unpack(header)
            yield header + query.stdout.read(batch_bytes - len(header))
        query.finish()


def _delayed(batch: bytes, delay_ms: int) -> bytes:
    """The same reports, later. Taken as one long number, the times need only one addition."""
    _, rows = HEADER.unpack_from(batch)
    start = HEADER.size + rows * POINT_BYTES
    end = start + rows * TIME_BYTES
    delays = int.from_bytes(delay_ms.to_bytes(TIME_BYTES, "little") * rows, "little")
    times = int.from_bytes(batch[start:end], "little") + delays
    return batch[:start] + times.to_bytes(end - start, "little") + batch[end:]


class Laps:
    """The same reports several times over, each time later, so the grid ends the same."""

    def __init__(self, tracks: Tracks, count: int) -> None:
        self.tracks = dataclasses.replace(tracks, reports=tracks.reports * count)
        self._batches, self._count = list(batches(tracks)), count
        self._lap_ms = (tracks.reports // tracks.targets + 1) * INTERVAL_S * 1000

    def __iter__(self) -> Iterator[bytes]:
        for lap in range(self._count):
            yield from (_delayed(batch, lap * self._lap_ms) for batch in self._batches)
