"""Every command, format, bolt and endpoint on inputs that nothing was tuned to.

Each cell is a job on a shape, at three sizes. All are written to shapes.csv in the build folder,
and the worst are listed. docs/performance.md says how a gap is worked out.
"""

import csv
import re
from collections.abc import Iterator
from dataclasses import astuple, dataclass, fields

from harness.failure import Failure, require_equal
from harness.settings import BUILD, Settings, say
from harness.table import MISSED, Peer, Row, at_most
from harness.usage import Cost
from matrix import shapes
from matrix.jobs import JOBS, SAME, Job
from matrix.shapes import PLAIN, Input, Shape
from matrix.site import Site

SMALL_REPORTS = 1000
GAP = at_most(3, times_peer=True)
GROWTH = at_most(15, times_peer=True)  # Linear is 10. The rest allows for noise, and for caches.
LEAST_S, LEAST_MB = 0.02, 30  # About what it takes to start. Less is mostly noise.
LISTED = 5  # Of each ranking, besides all that miss their target.


@dataclass(frozen=True)
class Trial:
    reports: int
    work_bytes: float  # Of the reports as JSON lines, and of the answer.
    count: int
    cost: Cost


Cell = tuple[str, Shape]  # With the name of its job.
Trials = dict[Cell, list[Trial]]  # From the smallest. A cell that has failed is left out.


def _name(cell: Cell) -> str:
    return f"{cell[0]} on {cell[1].name}"


def _neighbours(job: Job, shape: Shape) -> list[Cell]:
    return [(job.name, PLAIN)] * (shape != PLAIN) + [(job.sibling, shape)] * bool(job.sibling)


def _expected_count(reports: Input, job: Job, sibling: list[Trial]) -> int:
    if job.expected != SAME:
        return reports.facts[job.expected]
    for trial in sibling:
        if trial.reports == reports.reports:
            return trial.count
    raise Failure(f"{job.sibling} gave no count to check it by")


def _try(site: Site, reports: Input, job: Job, sibling: list[Trial]) -> Trial:
    cost, answer = site.do(job)
    count = job.count(answer)
    if job.expected:
        require_equal("its count", count, _expected_count(reports, job, sibling))
    share = reports.facts["targets"] / reports.reports if job.is_live else 1
    if job.name == "read geojson":
        share = reports.in_format("geojson").stat().st_size / reports.size_bytes
    return Trial(reports.reports, share * reports.size_bytes + len(answer), count, cost)


def _try_all(settings: Settings, shape: Shape, jobs: list[Job]) -> Trials:
    trials: Trials = {(job.name, shape): [] for job in jobs}
    largest = shape.reports // settings.choose(full=1, quick=10)
    for size in (SMALL_REPORTS, largest // 10, largest):
        say(f"{shape.name}, {size:,} reports")
        with Site(reports := Input(shape, size)) as site:
            for job in [job for job in jobs if (job.name, shape) in trials]:
                try:
                    sibling = trials.get((job.sibling, shape), [])
                    trials[job.name, shape].append(_try(site, reports, job, sibling))
                except (Failure, TimeoutError) as failure:
                    say(f"{job.name} failed: {failure}")
                    del trials[job.name, shape]
    return trials


def _save(trials: Trials) -> None:
    with (BUILD / "shapes.csv").open("w") as file:
        table = csv.writer(file)
        table.writerow(["job", "shape", "reports", "work_bytes", "count",
                        *(field.name for field in fields(Cost))])
        table.writerows(
            [job, shape.name, trial.reports, round(trial.work_bytes), trial.count,
             *(f"{figure:.4f}" for figure in astuple(trial.cost))]
            for (job, shape), each in trials.items() for trial in each
        )


def _net_s(trials: list[Trial]) -> float:
    """Of the largest, without what it takes to start."""
    return trials[-1].cost.processor_s - trials[0].cost.processor_s


def _gaps(trials: Trials, cell: Cell, other: Cell) -> dict[str, Row]:
    ours, theirs = trials[cell], trials[other]
    scale = ours[-1].work_bytes / theirs[-1].work_bytes
    small_scale = max(1, ours[0].work_bytes / theirs[0].work_bytes)
    figures = {
        "time": (_net_s(ours), "s", max(LEAST_S, scale * _net_s(theirs))),
        "time when small": (ours[0].cost.processor_s, "s",
                            max(LEAST_S, small_scale * theirs[0].cost.processor_s)),
        "memory": (ours[-1].cost.memory_mb, "MB",
                   max(LEAST_MB, max(1, scale) * theirs[-1].cost.memory_mb)),
    }
    return {what: Row(f"shapes, {_name(cell)}: {what}", figure, unit, Peer(_name(other), fair), GAP)
            for what, (figure, unit, fair) in figures.items()}


def _growths(cell: Cell, large: Trial, larger: Trial) -> dict[str, Row]:
    # Some answers, such as the pairs among targets in one area, grow faster than the input.
    scale = max(1, larger.work_bytes / large.work_bytes / 10)
    figures = {
        "growth in time": (larger.cost.processor_s, "s", max(LEAST_S, large.cost.processor_s)),
        "growth in memory": (larger.cost.memory_mb, "MB", max(LEAST_MB, large.cost.memory_mb)),
    }
    return {what: Row(f"shapes, {_name(cell)}: {what}", figure, unit,
                      Peer("at a tenth of the size", scale * tenth), GROWTH)
            for what, (figure, unit, tenth) in figures.items()}


def _ratio(row: Row) -> float:
    return row.ratio() or 0


def _rank(trials: Trials, chosen: dict[Cell, list[Cell]]) -> Iterator[Row]:
    rankings: dict[str, list[Row]] = {}
    for cell, neighbours in chosen.items():
        if cell not in trials:
            yield Row(f"shapes, {_name(cell)}", None)
            continue
        gaps = [_gaps(trials, cell, other) for other in neighbours if other in trials]
        widest = {what: max((each[what] for each in gaps), key=_ratio)
                  for what in (gaps or [{}])[0]}
        for what, row in (widest | _growths(cell, *trials[cell][1:])).items():
            rankings.setdefault(what, []).append(row)
    for rows in rankings.values():
        rows.sort(key=_ratio, reverse=True)
        yield from (row for rank, row in enumerate(rows)
                    if rank < LISTED or row.verdict() == MISSED)


def measure(settings: Settings) -> Iterator[Row]:
    chosen = {
        (job.name, shape): _neighbours(job, shape)
        for shape in shapes.available() for job in JOBS
        if re.search(settings.only, _name((job.name, shape))) and job.refuses != shape.name
    }
    needed = set(chosen).union(*chosen.values())
    needed |= {(job.sibling, shape) for job in JOBS for name, shape in needed
               if name == job.name and job.expected == SAME}
    trials: Trials = {}
    for shape in shapes.available():
        if jobs := [job for job in JOBS if (job.name, shape) in needed]:
            trials |= _try_all(settings, shape, jobs)
            _save(trials)
    yield Row("shapes, cells", len(chosen))
    yield from _rank(trials, chosen)
