"""Pages of features and map tiles, beside MapServer on PostGIS."""

import functools
import itertools
import json
import random
import socket
import statistics
import time
import urllib.parse
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness import city, data_directory, history, map_peer
from harness.failure import Failure, require_equal
from harness.history import Fleet
from harness.live import Server, serving
from harness.map_peer import Ask
from harness.ogc_requests import (
    GEOJSON, GML, Parameters, Place, Report, box_around, get_feature, get_tile, reports_in,
    require_like_tiles,
)
from harness.processes import PATIENCE_S, run
from harness.settings import Settings
from harness.table import Peer, Row, at_most

FORMATS = {"GML": GML, "GeoJSON": GEOJSON}
PAGE = 1000
SMALL_SIDE_DEGREES, LARGE_SIDE_DEGREES = 1, 8
LARGE_CENTRE = (-96.0, 36.0)
# Edges lie between the reports' decimals, so that a small move keeps the same features.
HALF_DECIMAL, NUDGE_DEGREES = 5e-6, 1e-8
ZOOMS = {"history": [5, 8, 11], "buildings": [13, 15, 17]}


@dataclass(frozen=True)
class Timed:
    median_ms: float
    answers: list[bytes]


def _ask_updraft(server: Server, request: Parameters) -> bytes:
    """As MapServer is asked: over a new connection, and with no library to parse the headers."""
    target = f"/ows?{urllib.parse.urlencode(request)}"
    with socket.socket() as connection, connection.makefile("rb") as answer:
        connection.settimeout(PATIENCE_S)
        connection.connect(("127.0.0.1", server.port))
        connection.sendall(f"GET {target} HTTP/1.0\r\nHost: 127.0.0.1\r\n\r\n".encode())
        head, _, body = answer.read().partition(b"\r\n\r\n")
    if head.split()[1:2] != [b"200"]:
        raise server.child.failure(f"answered {target} with {head!r} {body!r}")
    return body


def _timed(ask: Ask, passes: Sequence[Sequence[Parameters]]) -> Timed:
    """The best pass's median, and the last one's answers."""
    medians_ms = []
    for requests in passes:
        times_s, answers = [], []
        for request in requests:
            start_s = time.perf_counter()
            answers.append(ask(request))
            times_s.append(time.perf_counter() - start_s)
        medians_ms.append(1000 * statistics.median(times_s))
    return Timed(min(medians_ms), answers)


def _reports(*pages: bytes) -> list[Report]:
    return sorted(itertools.chain.from_iterable(map(reports_in, pages)))


def _require_same_features(ours: Sequence[bytes], theirs: Sequence[bytes]) -> None:
    if _reports(*ours) != _reports(*theirs):
        raise Failure("the features differ from MapServer's")


class Contest:
    def __init__(self, settings: Settings, ours: Ask, theirs: Sequence[Ask]) -> None:
        self._settings, self._ours, self._theirs = settings, ours, theirs
        self._nudges = itertools.count()

    def _box(self, centre: Place, side_degrees: float) -> str:
        """Never the same twice, so that no kept answer can serve it."""
        nudge = HALF_DECIMAL + next(self._nudges) % 400 * NUDGE_DEGREES
        return box_around((centre[0] + nudge, centre[1] + nudge), side_degrees)

    def _run(self, requests: Callable[[], list[Parameters]]) -> tuple[Timed, Timed | None]:
        """The peer has the time of its fastest way, and the answers of its first."""
        passes = [requests() for _ in range(self._settings.choose(full=2, quick=1))]
        ours, ways = _timed(self._ours, passes), [_timed(ask, passes) for ask in self._theirs]
        return ours, Timed(min(way.median_ms for way in ways), ways[0].answers) if ways else None

    @staticmethod
    def _row(name: str, ours: Timed, theirs: Timed | None) -> Row:
        peer = Peer("MapServer", theirs.median_ms if theirs else None)
        return Row(f"services, {name}", ours.median_ms, "ms", peer, at_most(0.2, times_peer=True))

    def box(self, form: str, places: Sequence[Place]) -> Row:
        def requests() -> list[Parameters]:
            boxes = (self._box(place, SMALL_SIDE_DEGREES) for place in places)
            return [get_feature(FORMATS[form], BBOX=box, COUNT=10 * PAGE) for box in boxes]

        ours, theirs = self._run(requests)
        if theirs:
            _require_same_features(ours.answers, theirs.answers)
        count = statistics.median(len(reports_in(page)) for page in ours.answers)
        return self._row(f"a box of {count:,.0f} features as {form}", ours, theirs)

    def pages(self, form: str) -> Iterator[Row]:
        """The servers' orders differ, so only all the pages together can be equal."""
        def page(box: str, start: int) -> Parameters:
            return get_feature(FORMATS[form], BBOX=box, STARTINDEX=start, COUNT=PAGE)

        def large_box() -> str:
            return self._box(LARGE_CENTRE, LARGE_SIDE_DEGREES)

        def in_turn() -> list[Parameters]:
            box = large_box()
            return [page(box, start) for start in starts]

        whole = _reports(self._ours(get_feature(GEOJSON, BBOX=large_box(), COUNT=100 * PAGE)))
        starts = range(0, len(whole), PAGE)
        ours, theirs = self._run(in_turn)
        if theirs:
            _require_same_features(ours.answers, theirs.answers)
        yield self._row(f"each of {len(starts)} pages of {PAGE:,} as {form}", ours, theirs)

        start = starts[-2]
        ours, theirs = self._run(lambda: [page(large_box(), start) for _ in range(5)])
        for timed in filter(None, (ours, theirs)):
            found = set(_reports(timed.answers[0])).intersection(whole)
            require_equal("the number of the box's features on a deep page", len(found), PAGE)
        yield self._row(f"straight to the page at {start:,} as {form}", ours, theirs)

    def tiles(self, layer: str, zoom: int, places: Sequence[Place]) -> Row:
        ours, theirs = self._run(lambda: [get_tile(layer, place, zoom) for place in places])
        for pair in zip(ours.answers, theirs.answers if theirs else []):
            require_like_tiles(*pair)
        return self._row(f"a tile of {layer} at zoom {zoom}", ours, theirs)


def _places(reports: Path, buildings: Path, count: int) -> dict[str, list[Place]]:
    """Of features, so that no answer is empty."""
    with reports.open() as lines:
        rows = [line.split(",") for line in itertools.islice(lines, count)]
    features = random.Random(1).sample(json.loads(buildings.read_bytes())["features"], count)
    corners = [each["geometry"]["coordinates"][0][0] for each in features]
    return {
        "history": [(float(row[2]), float(row[3])) for row in rows],
        "buildings": [(lon, lat) for lon, lat in corners],
    }


def measure(settings: Settings) -> Iterator[Row]:
    tracks = Fleet(10_000, settings.choose(full=200, quick=10)).file()
    folder = city.folder_of(buildings=settings.choose(full=200_000, quick=10_000))
    buildings = folder / "buildings.geojson"
    places = _places(tracks.path, buildings, settings.choose(full=15, quick=3))
    with (
        data_directory.on_disk() as data,
        map_peer.publishing(tracks.path, buildings.with_suffix(".copy")) as peer,
    ):
        run(history.import_command(tracks.path, data))
        with serving("--data", data, "--layer", f"buildings={buildings}") as server:
            contest = Contest(settings, functools.partial(_ask_updraft, server), peer)
            for form in FORMATS:
                yield contest.box(form, places["history"])
                yield from contest.pages(form)
            for layer, zooms in ZOOMS.items():
                for zoom in zooms:
                    yield contest.tiles(layer, zoom, places[layer])
