"""Fences spread over the tracks' area, and the events that a sample of the targets must fire."""

import collections
import json
import math
import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from pathlib import Path
from typing import Any

from harness import density, inputs
from harness.failure import Failure, require_equal
from harness.inputs import Tracks
from harness.processes import run

RADIUS_M = 5000
EARTH_RADIUS_M = 6371008.8
CORNERS = 32
CELL_DEGREES = 0.125  # More than a radius and a step together.
SAMPLE_PREFIX = "00"  # Of one id in 256.
TOLERANCE_MS = 20

Place = tuple[float, float]
Span = tuple[float, float]  # The fractions of a step between which it is inside.
Events = dict[tuple[str, str, str], list[float]]  # Times in ms, by target, zone and type.


def _distance_m(a: Place, b: Place) -> float:
    lon_a, lat_a, lon_b, lat_b = map(math.radians, (*a, *b))
    across = math.cos(lat_a) * math.cos(lat_b) * math.sin((lon_b - lon_a) / 2) ** 2
    return 2 * EARTH_RADIUS_M * math.asin(math.sqrt(math.sin((lat_b - lat_a) / 2) ** 2 + across))


def _ring(centre: Place) -> list[Place]:
    north = math.degrees(RADIUS_M / EARTH_RADIUS_M)
    east = north / math.cos(math.radians(centre[1]))
    angles = (math.tau * corner / CORNERS for corner in [*range(CORNERS), 0])
    corners = ((centre[0] + east * math.cos(a), centre[1] + north * math.sin(a)) for a in angles)
    return [(round(lon, 7), round(lat, 7)) for lon, lat in corners]


def _span_in_polygon(centre: Place, start: Place, end: Place) -> Span | None:
    """Clips the step by each edge in turn."""
    first, last = 0.0, 1.0
    for (x, y), (next_x, next_y) in pairwise(_ring(centre)):
        before, after = (
            (next_x - x) * (lat - y) - (next_y - y) * (lon - x) for lon, lat in (start, end)
        )
        if before < 0 and after < 0:
            return None
        if before < 0:
            first = max(first, before / (before - after))
        elif after < 0:
            last = min(last, before / (before - after))
    return (first, last) if first <= last else None


def _span_in_circle(centre: Place, start: Place, end: Place) -> Span | None:
    """Searches for the nearest place on the step, and then for the rim on each side of it."""

    def distance_m(fraction: float) -> float:
        lon, lat = (a + fraction * (b - a) for a, b in zip(start, end))
        return _distance_m(centre, (lon, lat))

    def rim(inside: float, outside: float) -> float:
        while distance_m(outside) > RADIUS_M and abs(outside - inside) > 1e-6:
            middle = (inside + outside) / 2
            is_inside = distance_m(middle) <= RADIUS_M
            inside, outside = (middle, outside) if is_inside else (inside, middle)
        return outside if distance_m(outside) <= RADIUS_M else (inside + outside) / 2

    low, high = 0.0, 1.0
    while min(distance_m(low), distance_m(high)) > RADIUS_M:
        if (third := (high - low) / 3) < 1e-4:
            return None
        is_first_nearer = distance_m(low + third) < distance_m(high - third)
        low, high = (low, high - third) if is_first_nearer else (low + third, high)
    inside = min(low, high, key=distance_m)
    return rim(inside, 0), rim(inside, 1)


def _cell(place: Place) -> tuple[int, int]:
    return math.floor(place[0] / CELL_DEGREES), math.floor(place[1] / CELL_DEGREES)


def circle(centre: Place) -> dict[str, Any]:
    geometry = {"type": "Point", "coordinates": centre}
    return {"type": "Feature", "properties": {"radius": RADIUS_M}, "geometry": geometry}


def _polygon(centre: Place) -> dict[str, Any]:
    geometry = {"type": "Polygon", "coordinates": [_ring(centre)]}
    return {"type": "Feature", "properties": {}, "geometry": geometry}


def _sampled_tracks(tracks: Tracks) -> dict[str, list[tuple[int, Place]]]:
    by_target = collections.defaultdict(list)
    for line in run(["grep", "-F", f'"id":"{SAMPLE_PREFIX}', tracks.path]).splitlines():
        report = json.loads(line)
        by_target[report["id"]].append((report["t"], (report["lon"], report["lat"])))
    return by_target


@dataclass(frozen=True)
class Fences:
    count: int
    shape: str = "circles"  # Or polygons, with their corners on those circles.

    def __str__(self) -> str:
        return f"{self.count:,} {self.shape}"

    def _centres(self) -> Iterator[tuple[str, Place]]:
        west, south, east, north = map(float, density.AREA.split(","))
        uniform = random.Random(1).uniform
        for i in range(self.count):
            yield f"zone-{i}", (round(uniform(west, east), 5), round(uniform(south, north), 5))

    def _write(self, path: Path) -> None:
        feature = circle if self.shape == "circles" else _polygon
        features = [{"id": name, **feature(centre)} for name, centre in self._centres()]
        path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))

    def file(self) -> Path:
        return inputs.cached(f"{self.shape}-{self.count}.geojson", self._write)

    def sampled_events(self, tracks: Tracks) -> Events:
        span_in = _span_in_circle if self.shape == "circles" else _span_in_polygon
        nearby = collections.defaultdict(list)
        for name, centre in self._centres():
            column, row = _cell(centre)
            for i in range(9):
                nearby[column + i % 3 - 1, row + i // 3 - 1].append((name, centre))
        events: Events = collections.defaultdict(list)
        for target, track in _sampled_tracks(tracks).items():
            inside = set()
            for (start_ms, start), (end_ms, end) in pairwise([track[0], *track]):
                reach_m = RADIUS_M + _distance_m(start, end) + 10
                for name, centre in nearby[_cell(start)]:
                    span = _distance_m(centre, start) <= reach_m and span_in(centre, start, end)
                    if span and name not in inside:
                        inside.add(name)
                        enter_ms = start_ms + span[0] * (end_ms - start_ms)
                        events[target, name, "enter"].append(enter_ms)
                    if span and span[1] < 1:
                        inside.remove(name)
                        exit_ms = start_ms + span[1] * (end_ms - start_ms)
                        events[target, name, "exit"].append(exit_ms)
        return events


def check_events(events: Iterable[Any], expected: Events) -> None:
    """Those of the sampled targets must be exactly the expected ones, and on time."""
    found: Events = collections.defaultdict(list)
    for event in events:
        if event["id"].startswith(SAMPLE_PREFIX):
            time_ms = datetime.fromisoformat(event["t"]).timestamp() * 1000
            found[event["id"], event["zone"], event["type"]].append(time_ms)
    if not expected:
        raise Failure("no sampled target meets a fence")
    for key in sorted(found.keys() | expected.keys()):
        times_ms, expected_ms = found.get(key, []), expected.get(key, [])
        require_equal(f"the number of events {key}", len(times_ms), len(expected_ms))
        if any(abs(a - b) > TOLERANCE_MS for a, b in zip(times_ms, expected_ms)):
            raise Failure(f"the events {key} are at {times_ms}, but should be at {expected_ms}")
