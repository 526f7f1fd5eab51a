"""The reports of a file as packed batches, laid out as in docs/formats.md."""

import struct
from collections.abc import Iterator

from harness.inputs import Tracks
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


def delayed(batch: bytes, delay_ms: int) -> bytes:
    """The same reports, later. Taken as one long number, the times need only one addition."""
    _, rows = HEADER.unpack_from(batch)
    start = HEADER.size + rows * POINT_BYTES
    end = start + rows * TIME_BYTES
    delays = int.from_bytes(delay_ms.to_bytes(TIME_BYTES, "little") * rows, "little")
    times = int.from_bytes(batch[start:end], "little") + delays
    return batch[:start] + times.to_bytes(end - start, "little") + batch[end:]
