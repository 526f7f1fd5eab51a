"""Where things are, and how large a run is."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

BENCH = Path(__file__).resolve().parents[1]
BUILD = Path(os.environ.get("UPDRAFT_BUILD") or BENCH.parent / "build").resolve()
UPDRAFT = BUILD / "updraft"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "updraft"
CORES = len(os.sched_getaffinity(0))

Value = TypeVar("Value")


@dataclass(frozen=True)
class Settings:
    is_quick: bool
    only: str = ""  # A regular expression that picks cells of `shapes`.

    def choose(self, *, full: Value, quick: Value) -> Value:
        return quick if self.is_quick else full

    @property
    def target_counts(self) -> list[int]:
        return self.choose(full=[100_000, 1_000_000], quick=[10_000])

    @property
    def repeats(self) -> int:
        """Updraft gets as many tries as a peer gets warm ones."""
        return self.choose(full=3, quick=1)

    @property
    def small_queries(self) -> int:
        """How many different ones a median is taken of."""
        return self.choose(full=51, quick=5)


def helper(name: str) -> Path:
    """A program of bench/CMakeLists.txt."""
    return BUILD / "bench" / name


def say(progress: str) -> None:
    print(progress, file=sys.stderr, flush=True)
