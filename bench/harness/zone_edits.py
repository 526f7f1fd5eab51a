"""Zones added, replaced and removed over HTTP, among 100,000, under a million reports a second."""

import json
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

from harness import data_directory, density
from harness.failure import require_equal
from harness.live import EventReader, RateMeter, Server, feeding, serving
from harness.processes import wait_until
from harness.redis_server import Client, connected, private_queue
from harness.settings import Settings
from harness.table import Peer, Row, at_least, at_most
from harness.zones import Fences, Place, circle

KINDS = ["add", "replace", "remove"]
INTERVAL_S = 0.1  # Between the reports of a target.
REST_S = 0.01  # Between two edits.
POLL_S = 0.002
FIRST_LAT, SECOND_LAT = 10, 12  # South of all the flights and the other zones.


class Editor:
    """Sends a new target to a zone's centre as soon as each edit of it has been answered."""

    def __init__(self, server: Server, redis: Client, count: int) -> None:
        self._server, self._redis, self._count = server, redis, count
        self._log = EventReader(server, "probe")
        self._expected: set[tuple[str, str, str, str]] = set()
        self.worst_ms: dict[str, float] = {}

    def _probe(self, target: str, place: Place) -> None:
        self._redis.add(json.dumps({"id": target, "lon": place[0], "lat": place[1]}).encode())

    def edit_and_check(self, kind: str) -> None:
        for i in range(self._count):
            zone, target = f"edited-{i}", f"probe-{kind}-{i}"
            place = (-120 + i / 4, FIRST_LAT if kind == "add" else SECOND_LAT)
            body = None if kind == "remove" else json.dumps(circle(place)).encode()
            start_s = time.monotonic()
            self._server.request("PUT" if body else "DELETE", f"/api/zones/{zone}", body)
            taken_ms = (time.monotonic() - start_s) * 1000
            self._probe(target, place)
            self.worst_ms[kind] = max(self.worst_ms.get(kind, 0), taken_ms)
            if body:
                self._expected.add((target, zone, "enter", "moved"))
            else:
                inside = (f"probe-{earlier}-{i}" for earlier in ("add", "replace"))
                self._expected.update((probe, zone, "exit", "zone_removed") for probe in inside)
            time.sleep(REST_S)
        self._check(kind)

    def _check(self, kind: str) -> None:
        """A last probe shows that those which must fire nothing have been judged too."""
        place, last = (-120.0, FIRST_LAT - 2.0), (f"probe-last-{kind}", "last", "enter", "moved")
        self._server.request("PUT", "/api/zones/last", json.dumps(circle(place)).encode())
        self._probe(last[0], place)
        self._expected.add(last)

        def missing_and_extra() -> tuple[set[object], set[object]]:
            self._log.catch_up()
            found = {(e["id"], e["zone"], e["type"], e["reason"]) for e in self._log.events}
            return {*(self._expected - found)}, {*(found - self._expected)}

        wait_until(lambda: not missing_and_extra()[0], "the probes' events", self._server.child)
        require_equal("the set of wrong events", missing_and_extra()[1], set())


def _longest_pause_ms(server: Server, is_over: Callable[[], bool]) -> float:
    """The longest time for which some fence task was seen to consume nothing."""
    moves: dict[int, tuple[int, float]] = {}
    longest_s = 0.0
    while not is_over():
        counts, now_s = server.task_counts("fence", "consumed"), time.monotonic()
        for task, count in enumerate(counts):
            last_count, moved_s = moves.setdefault(task, (count, now_s))
            longest_s = max(longest_s, now_s - moved_s)
            moves[task] = (count, moved_s if count == last_count else now_s)
        time.sleep(POLL_S)
    return longest_s * 1000


def _pauses_ms(server: Server, editor: Editor, kind: str) -> tuple[float, float]:
    """With edits, up to when their probes have fired; and for as long again with none."""
    start_s = time.monotonic()
    with ThreadPoolExecutor(1) as pool:
        editing = pool.submit(editor.edit_and_check, kind)
        busy_ms = _longest_pause_ms(server, editing.done)
        editing.result()
    end_s = 2 * time.monotonic() - start_s
    return busy_ms, _longest_pause_ms(server, lambda: time.monotonic() > end_s)


def edit_rows(settings: Settings) -> Iterator[Row]:
    targets, count = settings.choose(full=(100_000, 100), quick=(10_000, 5))
    fences = Fences(settings.choose(full=100_000, quick=10_000))
    with (
        private_queue() as queue,
        connected(queue) as redis,
        data_directory.on_disk() as data,
        serving(queue.url, "--zones", fences.file(), "--data", data, "--no-history") as server,
        feeding(server, queue, targets, "--interval", INTERVAL_S, "--area", density.AREA),
    ):
        meter, editor = RateMeter(server), Editor(server, redis, count)
        busy_ms, calm_ms = zip(*(_pauses_ms(server, editor, kind) for kind in KINDS))
        rate = meter.millions_per_s()
        server.require_restarts(0)
    name = f"fence edits, {fences}"
    yield Row(f"{name}: feed", rate, "M/s", target=at_least(0.99 * targets / INTERVAL_S / 1e6))
    for kind, worst_ms in editor.worst_ms.items():
        yield Row(f"{name}: {kind}, worst of {count}", worst_ms, "ms", target=at_most(100))
    yield Row(f"{name}: longest pause", max(busy_ms), "ms", Peer("no edits", max(calm_ms)))
