"""Packed batches from a full Redis stream through `serve --data`, to the grid and the history."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from harness import data_directory, history
from harness.batches import batches
from harness.failure import Failure, require_equal
from harness.history import Fleet
from harness.inputs import Tracks
from harness.live import Server, serving
from harness.processes import PATIENCE_S, run, wait_until
from harness.redis_server import private_queue
from harness.settings import Settings
from harness.table import Peer, Row, at_least
from harness.usage import ProcessorMeter

QUIET_S = 6  # Longer than compaction waits for more reports before its last merges.
IDLE_PERCENT = 5


@dataclass(frozen=True)
class Drain:
    seconds: float
    bytes_per_row: float


def _has_all(server: Server, tracks: Tracks) -> bool:
    """Reports can be counted only once they have been synced to the disk."""
    return (
        sum(server.task_counts("grid", "consumed")) >= tracks.reports
        and int(server.get("/api/history/query", count="true")) >= tracks.reports
    )


def _wait_for_compaction(server: Server, data: Path) -> None:
    for _ in range(PATIENCE_S // QUIET_S):
        meter, size_bytes = ProcessorMeter(server.child), data_directory.size_bytes(data)
        time.sleep(QUIET_S)
        if meter.percent_of_core() < IDLE_PERCENT and data_directory.size_bytes(data) == size_bytes:
            return
    raise Failure("gave up waiting for compaction")


def _drain(tracks: Tracks) -> Drain:
    with private_queue() as queue, data_directory.on_disk() as data:
        queue.fill(batches(tracks, *history.COLUMN_OPTIONS))
        start_s = time.monotonic()
        with serving(queue.url, "--data", data) as server:
            wait_until(lambda: _has_all(server, tracks), "the last report", server.child)
            seconds = time.monotonic() - start_s
            _wait_for_compaction(server, data / "history")
            status = server.status()
            require_equal("the number of reports accepted", status["accepted"], tracks.reports)
            require_equal("the number of targets on the map", status["targets"], tracks.targets)
            server.require_restarts(0)
            history.require_whole(data, tracks.reports)
            return Drain(seconds, history.bytes_per_row(data))


def _imported_bytes_per_row(tracks: Tracks) -> float:
    with data_directory.on_disk() as data:
        run(history.import_command(tracks.path, data))
        return history.bytes_per_row(data)


def measure(settings: Settings) -> Iterator[Row]:
    tracks = Fleet.usual(settings).file()
    drains = [_drain(tracks) for _ in range(settings.repeats)]
    rate = tracks.reports / min(drain.seconds for drain in drains) / 1e6
    yield Row("history-live, until durable and queryable", rate, "M/s", target=at_least(4))
    size = max(drain.bytes_per_row for drain in drains)
    peer = Peer("import", _imported_bytes_per_row(tracks))
    yield Row("history-live, after compaction", size, "bytes a row", peer)
