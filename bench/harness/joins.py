"""Updraft's side of the join benchmarks, and their inputs' place in the cache."""

import csv
import os
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.failure import require_equal
from harness.processes import Command, run, run_for_json
from harness.settings import CACHE, UPDRAFT, Settings, helper, say

THREADS = len(os.sched_getaffinity(0))


@dataclass(frozen=True)
class Outcome:
    seconds: float
    matches: int
    index_sum: int  # Of the right features in all pairs.
    index_seconds: float = 0

    @staticmethod
    def from_json(fields: Any) -> "Outcome":
        return Outcome(*(fields[name] for name in Outcome.__dataclass_fields__))

    def require_same(self, peer: "Outcome") -> None:
        what = "the number of pairs, with the sum of their indexes,"
        require_equal(what, (self.matches, self.index_sum), (peer.matches, peer.index_sum))


def cached_folder(name: str, fill: Callable[[Path], object]) -> Path:
    folder = CACHE / "inputs" / name
    if not folder.exists():
        say(f"making {folder}")
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            unfinished = Path(scratch, name)
            unfinished.mkdir()
            fill(unfinished)
            unfinished.rename(folder)
    return folder


def best_process(settings: Settings, command: Command) -> tuple[float, bytes]:
    """The seconds from start to exit, and the output."""

    def once() -> tuple[float, bytes]:
        start_s = time.monotonic()
        output = run(command)
        return time.monotonic() - start_s, output

    return min(once() for _ in range(settings.repeats))


def in_memory(settings: Settings, kind: str, left: Path, right: Path) -> Outcome:
    command = [helper("join_features"), kind, left, right, THREADS, settings.repeats]
    return Outcome.from_json(run_for_json(command))


def end_to_end(settings: Settings, left: Path, right: Path) -> Outcome:
    command = [UPDRAFT, "join", left, right, "--per-right", "--right-fields", "index"]
    seconds, output = best_process(settings, command)
    rows = csv.DictReader(output.decode().splitlines())
    counts = {int(row["right_index"]): int(row["count"]) for row in rows}
    return Outcome(seconds, sum(counts.values()), sum(i * count for i, count in counts.items()))
