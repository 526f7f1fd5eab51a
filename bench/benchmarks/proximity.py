"""Pairs of moving targets within 500 m, from a file, with ten times as many targets each time."""

import time
from collections.abc import Iterator

from harness import density, inputs
from harness.processes import started
from harness.settings import UPDRAFT, Settings
from harness.table import Row

DISTANCE_M = 500


def measure(settings: Settings) -> Iterator[Row]:
    """They share one area, so the near pairs grow with the square of their number."""
    for targets in settings.choose(full=[10_000, 100_000, 1_000_000], quick=[10_000]):
        tracks = inputs.tracks(targets, settings.choose(full=3_000_000, quick=200_000))
        tracks.warm()
        start_s = time.monotonic()
        with started([UPDRAFT, "proximity", tracks.path, "--distance", DISTANCE_M]) as command:
            events = command.finish().count(b"\n")
            rate = tracks.reports / (time.monotonic() - start_s) / 1e6
            density.check_account(command.log(), tracks)
        yield Row(f"proximity, {targets:,} targets, {events:,} events", rate, "M/s")
