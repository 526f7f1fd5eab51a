"""The jobs of peers/flink. Each form of the density job runs once, however many rows use it."""

import functools
import os
from typing import Any

from harness import conda
from harness.failure import require_equal
from harness.inputs import Checksum, main_tracks
from harness.processes import run_for_json
from harness.settings import BENCH, CACHE, Settings, say
from harness.table import Peer

PREFIX = CACHE / "flink"
PACKAGE = "apache-flink-libraries=2.2"
# Those of peers/flink/run, whose defaults a stray variable must not change.
TUNING_VARIABLES = {"JOB", "STATE", "PARALLELISM", "JVM"}

_startups_ms: list[int] = []


@functools.cache
def is_available() -> bool:
    return conda.provide("Flink", PREFIX, PACKAGE)


def run_job(settings: Settings, source: str, operand: object, **variables: str) -> Any:
    say(f"running Flink: {source}, {operand}")
    environment = {name: os.environ[name] for name in os.environ.keys() - TUNING_VARIABLES}
    environment.update(variables, SOURCE=source, RUNS=str(1 + settings.repeats))
    result = run_for_json([BENCH / "peers" / "flink" / "run", PREFIX, operand], environment)
    _startups_ms.append(result["startup_ms"])
    return result


def best_warm_millions_per_s(result: Any) -> float:
    return float(max(result["events_per_s"][1:])) / 1e6


@functools.cache
def file_job(settings: Settings, targets: int) -> tuple[Peer, Peer]:
    """Its rate in M/s and its peak memory in MB."""
    if not is_available():
        return Peer("Flink", None), Peer("Flink", None)
    tracks = main_tracks(settings, targets)
    result = run_job(settings, "jackson", tracks.path)
    require_equal("Flink's checksum", Checksum.from_json(result), tracks.checksum)
    require_equal("the number of reports that Flink read", result["events"], tracks.reports)
    memory = Peer("Flink with a 1 GiB heap", result["peak_rss_mib"] * 2**20 / 1e6)
    return Peer("Flink", best_warm_millions_per_s(result)), memory


@functools.cache
def generated_job(settings: Settings, targets: int) -> Peer:
    """Its rate in M/s. It invents its own tracks, so only their number can be checked."""
    name = "Flink, generated in process"
    if not is_available():
        return Peer(name, None)
    variables = {"JAVA_TOOL_OPTIONS": "-Devents=1000000"} if settings.is_quick else {}
    result = run_job(settings, "generated", targets, **variables)
    require_equal("the sum of Flink's grid", result["sum"], targets)
    return Peer(name, best_warm_millions_per_s(result))


def startup(settings: Settings) -> Peer:
    """Milliseconds from the JVM's start to the first record, in the quickest job so far."""
    if not _startups_ms:
        file_job(settings, settings.target_counts[0])
    return Peer("Flink", min(_startups_ms, default=None))
