"""Moving targets against many fences, through `serve` and from a file; and edits of zones."""

import json
import time
from collections.abc import Iterator
from dataclasses import dataclass

from harness import data_directory, density, inputs
from harness.batches import batches
from harness.failure import require_equal
from harness.inputs import Tracks
from harness.live import EventReader, Server, serving
from harness.processes import started, wait_until
from harness.redis_server import Queue, private_queue
from harness.settings import UPDRAFT, Settings
from harness.table import Peer, Row, at_least
from harness.zone_edits import edit_rows
from harness.zones import SAMPLE_PREFIX, Events, Fences, check_events


@dataclass(frozen=True)
class Drain:
    loading_s: float
    seconds: float


def _wait_for_start(server: Server) -> None:
    def is_running() -> bool:
        return all(task["state"] == "running" for task in server.status()["tasks"])

    wait_until(is_running, "the zones to load", server.child)


def _check_log(server: Server, expected: Events) -> None:
    log, count = EventReader(server, SAMPLE_PREFIX), sum(map(len, expected.values()))

    def has_all() -> bool:
        logged = log.catch_up()
        return len(log.events) >= count and logged == sum(server.task_counts("fence", "emitted"))

    wait_until(has_all, "the last event", server.child)
    check_events(log.events, expected)


def _drain(queue: Queue, tracks: Tracks, fences: Fences, expected: Events) -> Drain:
    """The full stream gets the name that the server follows only once the zones are loaded."""
    queue.call("DEL", "reports")
    queue.call("COPY", "tracks", "staged")
    with data_directory.on_disk() as data:
        options = ["--zones", fences.file(), "--data", data, "--no-history"]
        launch_s = time.monotonic()
        with serving(queue.url, *options) as server:
            _wait_for_start(server)
            start_s = time.monotonic()
            queue.call("RENAME", "staged", "reports")
            wait_until(
                lambda: sum(server.task_counts("fence", "consumed")) >= tracks.reports,
                "the last report",
                server.child,
            )
            drain = Drain(start_s - launch_s, time.monotonic() - start_s)
            _check_log(server, expected)
            status = server.status()
            for name in ("late", "untracked", "restarts"):
                require_equal(f"the count of {name}", status[name], 0)
    return drain


def _served(queue: Queue, tracks: Tracks, fences: Fences, repeats: int) -> tuple[float, Row]:
    expected = fences.sampled_events(tracks)
    drains = [_drain(queue, tracks, fences, expected) for _ in range(repeats)]
    loading = Row(f"fences, {fences}: start and load", min(d.loading_s for d in drains), "s")
    return tracks.reports / min(drain.seconds for drain in drains) / 1e6, loading


def _from_file(tracks: Tracks, fences: Fences) -> Row:
    tracks.warm()
    start_s = time.monotonic()
    with started([UPDRAFT, "fences", tracks.path, "--zones", fences.file()]) as command:
        lines = command.finish().splitlines()
        rate = tracks.reports / (time.monotonic() - start_s) / 1e6
        density.check_account(command.log(), tracks)
    check_events(map(json.loads, lines), fences.sampled_events(tracks))
    return Row(f"fences, {fences}: `fences` on JSON lines, whole process", rate, "M/s")


def measure(settings: Settings) -> Iterator[Row]:
    tracks = inputs.tracks(*settings.choose(full=(100_000, 10_000_000), quick=(10_000, 200_000)))
    usual = Fences(settings.choose(full=23_000, quick=5000))
    many = Fences(settings.choose(full=100_000, quick=10_000))
    with private_queue() as queue:
        queue.fill(batches(tracks))
        queue.call("RENAME", "reports", "tracks")
        rate, loading = _served(queue, tracks, usual, settings.repeats)
        yield from (Row(f"fences, {usual}", rate, "M/s", target=at_least(3)), loading)
        peer = Peer(str(usual), rate)
        for fences, target in (
            (many, at_least(0.5, times_peer=True)),
            (Fences(usual.count, "polygons"), at_least(3)),
        ):
            rate, loading = _served(queue, tracks, fences, settings.repeats)
            yield from (Row(f"fences, {fences}", rate, "M/s", peer, target), loading)
    yield _from_file(tracks, usual)
    yield from edit_rows(settings)
