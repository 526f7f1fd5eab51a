"""Memory and disk over ten minutes, with constant turnover of ids and a stalled viewer.

They are flat if the peak of the last fifth is at most 10% above that of the second fifth.
"""

import contextlib
import json
import os
import random
import signal
import time
from collections.abc import Iterator

from harness import data_directory
from harness.failure import Failure, require_equal
from harness.live import Server, serving, take_counts
from harness.processes import Child, started, wait_until
from harness.redis_server import connected, private_queue
from harness.settings import Settings, helper
from harness.table import Row, flatness_rows
from harness.usage import resident_bytes

TICKS_PER_S = 10
TARGETS_PER_TICK = 5000  # Each reports once a second.
WEST, SOUTH, EAST, NORTH = -128, 20, -64, 52
VIEW = json.dumps({"area": [WEST, SOUTH, EAST, NORTH], "size": [400, 240]})
GAUGES = ["Updraft's memory", "Redis's memory", "data directory"]


class Feed:
    """A steady number of targets, each replaced after its life. Half end, and half fall silent."""

    def __init__(self, life_s: int) -> None:
        self.ids = self.reports = 0
        self._life_s = life_s
        chance = random.Random(1)
        self._places = [
            f'"lon":{chance.uniform(WEST, EAST):.5f},"lat":{chance.uniform(SOUTH, NORTH):.5f}'
            for _ in range(TICKS_PER_S * TARGETS_PER_TICK)
        ]
        self._names = [self._new_name() for _ in self._places]

    def _new_name(self) -> str:
        self.ids += 1
        return f"{self.ids:x}" if self.ids % 3 else f"{self.ids:08x}-0000-4000-8000-{self.ids:012x}"

    def entry(self, tick: int) -> str:
        second, part = divmod(tick, TICKS_PER_S)
        lines = []
        for slot in range(part * TARGETS_PER_TICK, (part + 1) * TARGETS_PER_TICK):
            lives, age_s = divmod(slot + second, self._life_s)
            place = self._places[(slot + second) % len(self._places)]
            ending = ',"end":true' if age_s == 0 and lives % 2 else ""
            lines.append(f'{{"id":"{self._names[slot]}",{place}{ending}}}\n')
            if age_s == 0:
                self._names[slot] = self._new_name()
        self.reports += len(lines)
        return "".join(lines)


@contextlib.contextmanager
def _viewer(server: Server) -> Iterator[Child]:
    with started([helper("viewers"), server.port, 1, VIEW]) as viewer:
        take_counts(viewer)  # It answers once it is connected.
        try:
            yield viewer
        finally:
            viewer.stop(signal.SIGKILL)


def _require_undisturbed(server: Server, feed: Feed, reader: Child) -> None:
    wait_until(lambda: bool(server.status()["received"] >= feed.reports), "the last report")
    require_equal("the number of reports accepted", server.status()["accepted"], feed.reports)
    server.require_restarts(0)  # One would reset the memory.
    counts = take_counts(reader)
    if counts["frames"] < counts["seconds"]:
        raise Failure(f"the reading viewer got only {counts['frames']} frames")


def measure(settings: Settings) -> Iterator[Row]:
    duration_s = settings.choose(full=600, quick=15)
    life_s = settings.choose(full=20, quick=2)
    feed, samples = Feed(life_s), []
    with (
        private_queue() as queue,
        connected(queue) as client,
        data_directory.on_disk() as data,
        serving(queue.url, "--data", data, "--no-history", "--expire", life_s) as server,
        _viewer(server) as reader,
        _viewer(server) as stalled,
    ):
        os.kill(stalled.pid, signal.SIGSTOP)
        start_s = time.monotonic()
        for tick in range(duration_s * TICKS_PER_S):
            time.sleep(max(0, start_s + tick / TICKS_PER_S - time.monotonic()))
            client.add(feed.entry(tick).encode())
            queue_bytes = client.used_bytes()
            disk_bytes = data_directory.size_bytes(data)
            samples.append((resident_bytes(server.child), queue_bytes, disk_bytes))
        reports_per_s = feed.reports / (time.monotonic() - start_s)
        _require_undisturbed(server, feed, reader)
    name = f"soak, {duration_s} s"
    yield Row(f"{name}: feed of {feed.ids:,} ids", reports_per_s, "reports/s")
    for gauge, series in zip(GAUGES, zip(*samples)):
        yield from flatness_rows(f"{name}: {gauge}", [size / 1e6 for size in series], "MB")
