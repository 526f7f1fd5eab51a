"""The job that is compared: reports to an occupancy grid, whose checksum must be right."""

import re
import time

from harness.failure import Failure, require_equal
from harness.inputs import Checksum, Tracks
from harness.processes import Command, started
from harness.settings import UPDRAFT
from harness.usage import run_for_peak_memory

AREA = "-128,20,-64,52"
COLUMNS = ROWS = 1024
SIZE = f"{COLUMNS}x{ROWS}"


def command(*inputs: object, measure: str = "occupancy") -> Command:
    return [UPDRAFT, "density", *inputs, "--measure", measure, "--area", AREA, "--size", SIZE]


def checksum_of(csv: bytes) -> Checksum:
    nonzero = total = moment = 0
    for line in csv.splitlines()[1:]:
        column, row, weight = map(int, line.split(b","))
        nonzero += weight != 0
        total += weight
        moment += weight * (row * COLUMNS + column)
    return Checksum(nonzero, total, moment)


def check_grid(csv: bytes, tracks: Tracks) -> None:
    require_equal("Updraft's checksum", checksum_of(csv), tracks.checksum)


def check_account(log: str, tracks: Tracks) -> None:
    """The checksum alone would pass a run that had skipped all but the last reports."""
    if not (accepted := re.search(r"accepted (\d+)", log)):
        raise Failure(f"Updraft gave no account of its records: {log}")
    require_equal("the number of reports accepted", int(accepted[1]), tracks.reports)


def _time_s(job: Command, tracks: Tracks) -> float:
    start_s = time.monotonic()
    with started(job) as child:
        csv = child.finish()
        elapsed_s = time.monotonic() - start_s
        check_account(child.log(), tracks)
    check_grid(csv, tracks)
    return elapsed_s


def best_time_s(job: Command, tracks: Tracks, repeats: int) -> float:
    """Times the whole of a process that prints the grid, from its start to its exit."""
    return min(_time_s(job, tracks) for _ in range(repeats))


def best_millions_per_s(job: Command, tracks: Tracks, repeats: int) -> float:
    return tracks.reports / best_time_s(job, tracks, repeats) / 1e6


def peak_memory_mb(tracks: Tracks) -> float:
    peak_bytes, csv = run_for_peak_memory(command(tracks.path))
    check_grid(csv, tracks)
    return peak_bytes / 1e6
