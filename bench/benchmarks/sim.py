"""Simulated flights into a file, and how time grows with ten times the flights."""

from collections.abc import Iterator

from harness import data_directory
from harness.failure import require_equal
from harness.processes import run
from harness.settings import UPDRAFT, Settings
from harness.table import TIME_GROWTH, Peer, Row
from harness.timing import best_process

STEPS = 10


def _time_s(settings: Settings, form: str, targets: int) -> float:
    with data_directory.on_disk() as folder:
        path = folder / "flights"
        options = ["--targets", targets, "--steps", STEPS, "--format", form, "--to", path]
        seconds, _ = best_process(settings, [UPDRAFT, "sim", *options])
        count = int(run([UPDRAFT, "query", path, "--count"]))
    require_equal("the number of reports", count, targets * STEPS)
    return seconds


def measure(settings: Settings) -> Iterator[Row]:
    targets = settings.choose(full=300_000, quick=30_000)
    for form in "jsonl", "packed":
        small_s, large_s = _time_s(settings, form, targets // 10), _time_s(settings, form, targets)
        yield Row(f"sim, {form}", targets * STEPS / large_s / 1e6, "M/s")
        tenth = Peer("with a tenth of the flights", small_s)
        yield Row(f"sim, {form}: time", large_s, "s", tenth, TIME_GROWTH)
