"""What a checkpoint every second costs, while draining a full stream of packed batches.

A run is timed up to its first output. That leaves out the closing checkpoint, so the run that is
compared pays for no saving, syncing or trimming at all.
"""

import dataclasses
import select
import statistics
import time
from collections.abc import Iterator

from harness import data_directory, density, topologies
from harness.batches import Laps
from harness.failure import Failure
from harness.inputs import main_tracks
from harness.processes import PATIENCE_S, started
from harness.redis_server import private_queue
from harness.settings import UPDRAFT, Settings
from harness.table import Peer, Row, at_least, at_most

POLL_S = 0.02
FEWEST_CHECKPOINTS = 3


@dataclasses.dataclass(frozen=True)
class Drain:
    seconds: float
    checkpoints: int


def _drain(laps: Laps, interval_s: float) -> Drain:
    with (
        private_queue() as queue,
        data_directory.on_disk() as data,
        topologies.draining(queue) as topology,
    ):
        queue.fill(laps)
        checkpoints: set[int] = set()
        latest: set[int] = set()
        start_s = time.monotonic()
        options = ["--data", data, "--checkpoint-interval", interval_s]
        with started([UPDRAFT, "run", topology, *options]) as job:
            while not select.select([job.stdout], [], [], POLL_S)[0]:
                checkpoints |= latest  # With no output yet, the closing one is not among them.
                latest = data_directory.whole_checkpoints(data)
                if time.monotonic() - start_s > PATIENCE_S:
                    raise job.failure(f"took more than {PATIENCE_S} s")
            seconds = time.monotonic() - start_s
            density.check_grid(job.finish(), laps.tracks)
            density.check_account(job.log(), laps.tracks)
    # Any run takes one as it starts, when there is nothing to save.
    return Drain(seconds, max(0, len(checkpoints) - 1))


def _measure_at(settings: Settings, targets: int) -> Iterator[Row]:
    laps = Laps(main_tracks(settings, targets), settings.choose(full=8, quick=3))
    interval_s = settings.choose(full=1, quick=0.02)
    saving, plain = [], []
    for _ in range(settings.choose(full=5, quick=1)):
        saving.append(_drain(laps, interval_s))
        plain.append(_drain(laps, interval_s=3600))
    if any(drain.checkpoints for drain in plain):
        raise Failure("a run that should have taken no checkpoint took one")

    saving_rate, plain_rate = (
        laps.tracks.reports / statistics.median(drain.seconds for drain in drains) / 1e6
        for drains in (saving, plain)
    )
    counts = [drain.checkpoints for drain in saving]
    name = f"checkpoints, {targets:,} targets"
    yield Row(f"{name}: median of {len(saving)}", saving_rate, "M/s", Peer("none", plain_rate))
    yield Row(f"{name}: cost", 100 * (1 - saving_rate / plain_rate), "%", target=at_most(15))
    yield Row(f"{name}: fewest in a run", min(counts), target=at_least(FEWEST_CHECKPOINTS))
    # The part of an interval with which each run ends makes this a little under 1.
    yield Row(f"{name}: taken", sum(counts) / sum(drain.seconds for drain in saving), "a second")


def measure(settings: Settings) -> Iterator[Row]:
    for targets in settings.target_counts:
        yield from _measure_at(settings, targets)
