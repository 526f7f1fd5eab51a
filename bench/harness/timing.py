"""How long things take, by the clock."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from harness.processes import Command, run
from harness.settings import Settings


@dataclass(frozen=True)
class Answer:
    """An engine's best time for a job, and a summary of its result to compare with another's."""

    seconds: float
    summary: dict[str, Any]


def time_s(work: Callable[[], object]) -> float:
    start_s = time.monotonic()
    work()
    return time.monotonic() - start_s


def best_process(
    settings: Settings, command: Command, environment: Mapping[str, str] | None = None
) -> tuple[float, bytes]:
    """The seconds from start to exit of the quickest run, and its output."""

    def once() -> tuple[float, bytes]:
        start_s = time.monotonic()
        output = run(command, environment)
        return time.monotonic() - start_s, output

    return min(once() for _ in range(settings.repeats))
