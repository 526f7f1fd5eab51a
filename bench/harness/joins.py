"""Updraft's side of the join benchmarks."""

import csv
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.failure import require_equal
from harness.processes import run_for_json
from harness.settings import CORES, UPDRAFT, Settings, helper
from harness.timing import best_process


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


def in_memory(settings: Settings, kind: str, left: Path, right: Path) -> Outcome:
    command = [helper("join_features"), kind, left, right, CORES, settings.repeats]
    return Outcome.from_json(run_for_json(command))


def end_to_end(settings: Settings, left: Path, right: Path) -> Outcome:
    command = [UPDRAFT, "join", left, right, "--per-right", "--right-fields", "index"]
    seconds, output = best_process(settings, command)
    rows = csv.DictReader(output.decode().splitlines())
    counts = {int(row["right_index"]): int(row["count"]) for row in rows}
    return Outcome(seconds, sum(counts.values()), sum(i * count for i, count in counts.items()))
