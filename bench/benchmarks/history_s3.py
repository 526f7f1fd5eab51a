"""Requests, bytes and times of queries on a history that is sealed in SeaweedFS."""

import re
import statistics
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from harness import data_directory, history, queries, seaweedfs
from harness.failure import Failure, require_equal
from harness.history import Fleet
from harness.processes import Command, run, started
from harness.settings import UPDRAFT, Settings, say
from harness.table import Peer, Row, at_most
from harness.timing import time_s

WEEKS = 20
TIMELESS_BOXES = 11

Question = list[object]
Kinds = dict[str, tuple[list[Question], int | None]]  # With the most requests that one may take.


@dataclass(frozen=True)
class Cost:
    lines: list[bytes]
    time_ms: float
    requests: int
    megabytes: float


def _ask(data: Path, question: Question, environment: Mapping[str, str]) -> Cost:
    start_s = time.monotonic()
    with started([UPDRAFT, question[0], data, *question[1:], "--explain"], environment) as command:
        output = command.finish()
        time_ms = 1000 * (time.monotonic() - start_s)
        traffic = re.search(r"^bucket: (\d+) requests, (\d+) bytes", command.log(), re.MULTILINE)
    requests, received_bytes = map(int, traffic.groups()) if traffic else (0, 0)
    return Cost(sorted(output.splitlines()), time_ms, requests, received_bytes / 1e6)


def _filtered(conditions: Iterable[object]) -> list[Question]:
    return [["query", "--filter", condition] for condition in conditions]


def _seal(source: Command, local: Path, sealed: Path, environment: Mapping[str, str]) -> float:
    """Makes the same history twice, and returns the seconds that sealing one took."""
    with started(source) as generator:
        with started(history.import_command("-", local), source=generator) as importer:
            importer.finish()
    run([UPDRAFT, "backup", local, "--to", sealed])
    command = [UPDRAFT, "compact", sealed, "--bucket", f"s3://{seaweedfs.BUCKET}"]
    return time_s(lambda: run(command, environment))


def _compare(
    kinds: Kinds, local: Path, sealed: Path, environment: Mapping[str, str]
) -> Iterator[Row]:
    for job, (questions, most_requests) in kinds.items():
        on_disk, cold, warm = [], [], []
        for question in questions:
            (sealed / "history" / "cache").unlink(missing_ok=True)
            on_disk.append(_ask(local, question, environment))
            cold.append(_ask(sealed, question, environment))
            warm.append(_ask(sealed, question, environment))
            if not on_disk[-1].lines == cold[-1].lines == warm[-1].lines:
                raise Failure(f"the bucket gives another answer to {question}")
        requests = max(cost.requests for cost in cold)
        if most_requests != 0 and requests == 0:
            raise Failure(f"{job} shows no request to the bucket, so it was not cold")
        name = f"history-s3: {job}"
        target = None if most_requests is None else at_most(most_requests)
        yield Row(f"{name}, most requests", requests, target=target)
        yield Row(f"{name}, read", statistics.median(cost.megabytes for cost in cold), "MB")
        peer = Peer("on the disk", statistics.median(cost.time_ms for cost in on_disk))
        for state, costs in ("cold", cold), ("cached", warm):
            time_ms = statistics.median(cost.time_ms for cost in costs)
            yield Row(f"{name}, {state}", time_ms, "ms", peer)


def _restore(data: Path, fleet: Fleet, environment: Mapping[str, str]) -> Row:
    command = [UPDRAFT, "restore", f"s3://{seaweedfs.BUCKET}", "--to", data]
    seconds = time_s(lambda: run(command, environment))
    count = int(run([UPDRAFT, "query", data, "--count"], environment))
    require_equal("the number of reports restored", count, fleet.reports)
    return Row("history-s3: restoring", 1000 * seconds, "ms")


def measure(settings: Settings) -> Iterator[Row]:
    fleet = Fleet.usual(settings)
    each = range(settings.small_queries)
    boxes = [queries.random_box(fleet.span_ms) for _ in each]
    always = _filtered(f"BBOX(geom,{box.area})" for box in boxes[:TIMELESS_BOXES])
    kinds: Kinds = {
        "count": ([["query", "--count"]] * settings.repeats, 0),
        "box and hour": (_filtered(boxes), 10),
        "box alone": (always, None),
        "track": (_filtered(queries.random_track(fleet.targets) for _ in each), None),
        "whole scan": ([["density", "--area", queries.random_grid()]] * settings.repeats, None),
    }
    with seaweedfs.private_store() as environment, data_directory.on_disk() as folder:
        local, sealed = folder / "local", folder / "sealed"
        say(f"importing {fleet.reports:,} reports")
        sealing_s = _seal(fleet.generator(), local, sealed, environment)
        whole_bytes = data_directory.size_bytes(local)
        yield Row("history-s3: sealing, with its checks", whole_bytes / 1e6 / sealing_s, "MB/s")
        left = 100 * data_directory.size_bytes(sealed) / whole_bytes
        yield Row("history-s3: left on the disk", left, "%")
        yield from _compare(kinds, local, sealed, environment)
        yield _restore(folder / "restored", fleet, environment)

        local, sealed = folder / "local-weeks", folder / "sealed-weeks"
        say(f"importing as many over {WEEKS} weeks")
        weekly = Fleet(fleet.targets // 10, fleet.rounds * 10)
        _seal([*weekly.generator(), weekly.rounds // WEEKS], local, sealed, environment)
        kinds = {f"box alone, {WEEKS} weeks": (always, None)}
        yield from _compare(kinds, local, sealed, environment)
