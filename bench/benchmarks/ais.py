"""AIS sentences to JSON lines, beside gpsdecode."""

import re
import shutil
from collections.abc import Iterator

from harness import inputs
from harness.failure import Failure, require_equal
from harness.inputs import Tracks
from harness.processes import Command, run
from harness.settings import UPDRAFT, Settings, say
from harness.table import Peer, Row, at_least
from harness.timing import best_process

REPORT_TYPES = "1,2,3,9,18,19,27"  # Updraft writes no others, so gpsdecode need not either.
UNITS_PER_DEGREE = 600_000
POSITION = re.compile(rb'"(?:id|mmsi)":"?(\d+).*?"lon":([-.\d]+),"lat":([-.\d]+)')

Position = tuple[int, int, int]


def _redirected(job: Command, source: object, destination: str = "") -> Command:
    return ["sh", "-c", f'exec "$@" <"$0" {destination}', source, *job]


def _positions(job: Command, tracks: Tracks) -> list[Position]:
    """Each MMSI and position in the message's own units, which both write exactly enough."""
    return [
        (int(mmsi), round(float(lon) * UNITS_PER_DEGREE), round(float(lat) * UNITS_PER_DEGREE))
        for mmsi, lon, lat in POSITION.findall(run(_redirected(job, tracks.path)))
        if float(lon) != 181  # Not available.
    ]


def _best_millions_per_s(settings: Settings, job: Command, tracks: Tracks) -> float:
    seconds, _ = best_process(settings, _redirected(job, tracks.path, ">/dev/null"))
    return tracks.records / seconds / 1e6


def _gpsdecode(settings: Settings, tracks: Tracks, our_positions: list[Position]) -> Peer:
    if not shutil.which("gpsdecode"):
        say("gpsdecode will not be run, because it is not installed; Debian has it in gpsd-clients")
        return Peer("gpsdecode", None)
    job = ["gpsdecode", "--types", REPORT_TYPES]
    positions = _positions(job, tracks)
    require_equal("the number of positions that gpsdecode wrote", len(positions), tracks.reports)
    for ours, theirs in zip(sorted(our_positions), sorted(positions)):
        if ours != theirs:
            raise Failure(f"Updraft has the MMSI and position {ours} where gpsdecode has {theirs}")
    return Peer("gpsdecode", _best_millions_per_s(settings, job, tracks))


def measure(settings: Settings) -> Iterator[Row]:
    tracks = inputs.feed("nmea", 10_000, settings.choose(full=1_000_000, quick=60_000))
    job = [UPDRAFT, "query", tracks.path, "--format", "jsonl"]
    positions = _positions(job, tracks)
    require_equal("the number of positions that Updraft wrote", len(positions), tracks.reports)
    peer = _gpsdecode(settings, tracks, positions)
    rate = _best_millions_per_s(settings, job, tracks)
    yield Row("ais", rate, "M sentences/s", peer, at_least(5, times_peer=True))
