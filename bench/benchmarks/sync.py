"""Verified copies: their bytes beside two peers, the server's work, and the delay of a push."""

import contextlib
import json
import random
import socket
import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from harness import data_directory, geoserver, rsync
from harness.batches import HEADER, Laps, batches
from harness.failure import Failure
from harness.inputs import INTERVAL_S, main_tracks, tracks
from harness.live import Server
from harness.processes import Child, wait_until
from harness.queries import FIRST_MS
from harness.redis_server import Queue, connected, private_queue
from harness.settings import Settings
from harness.synced import (
    Layer,
    following,
    inserts_by_round,
    serving_targets,
    still_layer,
    wait_for_reports,
)
from harness.table import Peer, Row, at_least, at_most
from harness.usage import ProcessorMeter

CHANGES = 100
CHECK_EVERY_S = 3
PROBE_INTERVAL_S = 0.1
POLL_S = 0.002
TENTH = at_most(0.1, times_peer=True)
PUSH_REQUEST = (
    b"GET /sync?protocol=1&layer=targets&root=0.%b&salt=1 HTTP/1.1\r\nHost: 127.0.0.1\r\n"
    b"Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"
    b"Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n" % (b"0" * 32)
)

# Keeps a client connected, and gives a function that says how many updates it has had.
Client = Callable[[Server, Path], contextlib.AbstractContextManager[Callable[[], float]]]


@dataclass(frozen=True)
class Ingest:
    millions_per_s: float
    updates: float  # That the client got meanwhile.


def _traffic(count: int, has_long_ids: bool) -> Iterator[Row]:
    name = f"sync, {count:,} features" + (" with UUIDs" if has_long_ids else "")
    with still_layer(count, has_long_ids) as layer, data_directory.on_disk() as folder:
        start_s = time.monotonic()
        first = layer.sync(folder)
        yield Row(f"{name}: first copy", time.monotonic() - start_s, "s")
        yield Row(f"{name}: first copy", first.size_bytes / 1e6, "MB")

        same = layer.sync(folder)
        yield Row(f"{name}: unchanged", same.size_bytes, "bytes", target=at_most(999))
        yield Row(f"{name}: unchanged, round trips", same.round_trips, target=at_most(1))

        old = layer.export()
        layer.change(CHANGES)
        changed, new = layer.sync(folder), layer.export()
        layer.require_copy(folder)
        name, size_kb = f"{name}: {CHANGES} changes", changed.size_bytes / 1e3
        yield Row(name, size_kb, "KB", target=at_most(100))
        yield Row(f"{name}, round trips", changed.round_trips, target=at_most(5))
        sizes_bytes = geoserver.moved_bytes(layer.server, old, CHANGES)
    for peer, size_bytes in zip(("geoserver-sync", "geoserver-sync, gzip"), sizes_bytes):
        yield Row(name, size_kb, "KB", Peer(peer, size_bytes / 1e3), TENTH)
    yield Row(name, size_kb, "KB", Peer("rsync -z", rsync.moved_bytes(old, new) / 1e3), TENTH)
    yield Row(name, size_kb, "KB", Peer("rsync -z, tuned", rsync.fewest_bytes(old, new) / 1e3))


def _comparison_ms(layer: Layer, folder: Path, changes: int, idle_share: float) -> float:
    layer.change(changes)
    traffic = layer.sync(folder)
    return 1e3 * (traffic.gauge_rise - idle_share * traffic.open_s)


def _server_work(settings: Settings, count: int) -> Iterator[Row]:
    with still_layer(count) as layer, data_directory.on_disk() as folder:
        layer.sync(folder)
        idle = ProcessorMeter(layer.server.child)
        time.sleep(settings.choose(full=1, quick=0.1))
        idle_share = idle.percent_of_core() / 100
        for changes in (0, CHANGES, 100 * CHANGES):
            work_ms = statistics.median(
                _comparison_ms(layer, folder, changes, idle_share) for _ in range(settings.repeats)
            )
            yield Row(f"sync, server's CPU: {changes:,} changes in {count:,}", work_ms, "ms")
        layer.require_copy(folder)


@contextlib.contextmanager
def _no_client(_server: Server, _folder: Path) -> Iterator[Callable[[], float]]:
    yield lambda: 0


@contextlib.contextmanager
def _remote_follower(server: Server, _folder: Path) -> Iterator[Callable[[], float]]:
    """It drops pushes unread, and so leaves the cores to the server, as if it were elsewhere.

    An update is as many bytes as its first copy.
    """
    sizes: list[int] = []

    def has_settled() -> bool:
        before = sum(sizes)
        time.sleep(0.5)
        return sum(sizes) == before > int(server.status()["targets"])

    with (
        socket.create_connection(("127.0.0.1", server.port)) as connection,
        ThreadPoolExecutor(1) as thread,
    ):
        connection.sendall(PUSH_REQUEST)
        thread.submit(sizes.extend, iter(lambda: len(connection.recv(1 << 20)), 0))
        try:
            wait_until(has_settled, "the first copy", server.child)
            copy_bytes = sum(sizes)
            yield lambda: sum(sizes) / copy_bytes
        finally:
            connection.shutdown(socket.SHUT_RDWR)


def _local_client(*options: object) -> Client:
    @contextlib.contextmanager
    def client(server: Server, folder: Path) -> Iterator[Callable[[], float]]:
        with following(server, folder, *options) as follower:
            yield lambda: len(inserts_by_round(follower))

    return client


def _drain(queue: Queue, laps: Laps, client: Client) -> Ingest:
    """The backlog comes all at once, when the map is full and the client has its copy."""
    queue.call("COPY", "first", "reports")
    with serving_targets(queue) as server, data_directory.on_disk() as folder:
        wait_for_reports(server, laps.tracks.targets)
        with client(server, folder) as progress:
            before = progress()
            queue.call("RENAME", "backlog", "reports")
            start_s = time.monotonic()
            wait_for_reports(server, laps.tracks.targets + laps.tracks.reports)
            seconds, updates = time.monotonic() - start_s, progress() - before
        server.require_restarts(0)
    queue.call("RENAME", "reports", "backlog")
    return Ingest(laps.tracks.reports / seconds / 1e6, updates)


def _ingest(settings: Settings, count: int) -> Iterator[Row]:
    laps = Laps(main_tracks(settings, count), settings.choose(full=8, quick=1))
    clients: dict[str, Client] = {
        "no tree": _no_client,
        "tree kept for pushes": _remote_follower,
        "follower on the same cores": _local_client(),
        f"comparing every {CHECK_EVERY_S} s on the same cores": _local_client(
            "--no-push", "--check-every", CHECK_EVERY_S
        ),
    }
    runs: dict[str, list[Ingest]] = {name: [] for name in clients}
    with private_queue() as queue:
        for key, payloads in ("first", batches(tracks(count, count))), ("backlog", iter(laps)):
            queue.fill(payloads)
            queue.call("RENAME", "reports", key)
        _drain(queue, laps, _no_client)  # The first run after filling Redis is slow.
        for name in list(clients) * settings.choose(full=5, quick=1):
            runs[name].append(_drain(queue, laps, clients[name]))
    rates = {name: statistics.median(run.millions_per_s for run in runs[name]) for name in runs}
    plain = Peer("no tree", rates.pop("no tree"))
    for name, rate in rates.items():
        target = at_least(0.9, times_peer=True) if clients[name] is _remote_follower else None
        yield Row(f"sync, ingest: {name}", rate, "M/s", plain, target)
        updates = statistics.mean(run.updates for run in runs[name])
        yield Row(f"sync, ingest: {name}: updates in a run", updates)


def _probe_delays_ms(
    queue: Queue, follower: Child, count: int, feed: Iterator[bytes], reports_per_s: float
) -> list[float]:
    """Each probe is a new target, and nothing else is, so the count of inserts tells of them."""
    rng, sent_s, delays_ms = random.Random(1), list[float](), list[float]()
    inserts = sum(inserts_by_round(follower))
    start_s = feed_due_s = probe_due_s = time.monotonic()
    with connected(queue) as client:
        while len(delays_ms) < count:
            arrived, now_s = sum(inserts_by_round(follower)) - inserts, time.monotonic()
            delays_ms += [1e3 * (now_s - each) for each in sent_s[len(delays_ms) : arrived]]
            if now_s - start_s > count * PROBE_INTERVAL_S + 120:
                raise Failure("gave up waiting for a probe")
            if now_s >= probe_due_s and len(sent_s) < count:
                probe = {"id": f"p{inserts + len(sent_s)}", "t": FIRST_MS, "lon": 0, "lat": 0}
                sent_s.append(now_s)
                client.add(json.dumps(probe).encode())
                probe_due_s += rng.uniform(0, 2 * PROBE_INTERVAL_S)
            if now_s >= feed_due_s and (batch := next(feed, None)):
                client.add(batch)
                feed_due_s += HEADER.unpack_from(batch)[1] / reports_per_s
            time.sleep(POLL_S)
    return delays_ms


def _push(settings: Settings, count: int) -> Iterator[Row]:
    probes = settings.choose(full=100, quick=5)
    feeds = {
        "the others still": iter(list[bytes]()),
        f"all moving every {INTERVAL_S} s": iter(Laps(tracks(count, 2 * count), 1000)),
    }
    with (
        still_layer(count) as layer,
        data_directory.on_disk() as folder,
        following(layer.server, folder) as follower,
    ):
        for scene, feed in feeds.items():
            delays_ms = _probe_delays_ms(layer.queue, follower, probes, feed, count / INTERVAL_S)
            name = f"sync, push among {count:,}, {scene}"
            yield Row(f"{name}: median", statistics.median(delays_ms), "ms")
            yield Row(f"{name}: worst of {probes}", max(delays_ms), "ms")


def measure(settings: Settings) -> Iterator[Row]:
    count = settings.choose(full=1_000_000, quick=10_000)
    for has_long_ids in (False, True):
        yield from _traffic(count, has_long_ids)
    for each in settings.choose(full=[count // 10, count, 4 * count], quick=[count]):
        yield from _server_work(settings, each)
    yield from _ingest(settings, count)
    for each in sorted({10_000, count}):
        yield from _push(settings, each)
