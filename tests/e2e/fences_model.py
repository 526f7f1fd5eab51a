"""A naive model of docs/fences.md, and seeded scenes to try it on.

Every step of every target is tested against every edge of every zone, in plain floating point.
"""

import json
import math
import random
from collections import Counter, defaultdict
from datetime import datetime
from itertools import pairwise, product, zip_longest
from typing import NamedTuple

import pytest

from globe import EARTH_RADIUS_M, distance_m
from model import START_MS

DEGREE_M = math.radians(EARTH_RADIUS_M)
GAP_S = 1800
FILTERS = {
    "alt BETWEEN 0 AND 3000": lambda fix: fix.alt is not None and 0 <= fix.alt <= 3000,
    "alt > 1000": lambda fix: fix.alt is not None and fix.alt > 1000,
    "id LIKE '%1'": lambda fix: fix.id.endswith("1"),
}


class Fix(NamedTuple):
    """A report in degrees, `s` seconds after START_MS."""

    id: str
    s: float
    lon: float
    lat: float
    alt: int | None = None
    end: bool = False

    @property
    def place(self):
        return self.lon, self.lat

    def line(self):
        record = dict(id=self.id, t=START_MS + round(self.s * 1000), lon=self.lon, lat=self.lat)
        record |= {} if self.alt is None else {"alt": self.alt}
        return json.dumps(record | ({"end": True} if self.end else {})) + "\n"


def track(*steps, id="a"):
    """Of (seconds, lon, lat)."""
    return [Fix(id, *step) for step in steps]


def wrap(lon):
    return (lon + 180) % 360 - 180


class Step(NamedTuple):
    start: tuple
    stop: tuple

    def at(self, share):
        (lon, lat), (to_lon, to_lat) = self
        return wrap(lon + wrap(to_lon - lon) * share), lat + (to_lat - lat) * share

    def crossings(self, positions):
        """(share, the side that it goes to) for each edge that it crosses."""
        (lon, lat), (to_lon, to_lat) = self
        east, north = wrap(to_lon - lon), to_lat - lat
        for x in [lon] if abs(lon + east) < 180 else [lon, lon - math.copysign(360, east)]:
            for (ax, ay), (bx, by) in pairwise(positions):
                if turn := (bx - ax) * north - (by - ay) * east:
                    share = ((bx - ax) * (ay - lat) - (by - ay) * (ax - x)) / turn
                    along = (east * (ay - lat) - north * (ax - x)) / turn
                    if 0 < share < 1 and 0 <= along < 1:
                        yield share, "left" if turn > 0 else "right"


class Polygon(NamedTuple):
    rings: list

    def feature(self):
        return {"type": "Polygon", "coordinates": self.rings}, {}

    def holds(self, place):
        lon, lat = place
        return sum(
            (ay > lat) != (by > lat) and lon < ax + (bx - ax) * (lat - ay) / (by - ay)
            for ring in self.rings
            for (ax, ay), (bx, by) in pairwise(ring)
        ) % 2

    def meetings(self, step):
        return [share for ring in self.rings for share, _ in step.crossings(ring)]

    def outside_m(self, place):
        """On a flat map around the place, which is right for a short distance."""
        def from_edge(*ends):
            a, b = (complex(wrap(lon - place[0]) * math.cos(math.radians(place[1])), lat - place[1])
                    for lon, lat in ends)
            return abs(a + (b - a) * min(max((-a / (b - a)).real, 0), 1))

        return DEGREE_M * min(from_edge(*edge) for ring in self.rings for edge in pairwise(ring))


class Circle(NamedTuple):
    centre: tuple
    radius_m: float

    def feature(self):
        return {"type": "Point", "coordinates": self.centre}, {"radius": self.radius_m}

    def outside_m(self, place):
        return distance_m(self.centre, place) - self.radius_m

    def holds(self, place):
        return self.outside_m(place) <= 0

    def meetings(self, step):
        """It goes on by as much as it is from the rim, and so cannot jump over it."""
        (lon, lat), (to_lon, to_lat) = step
        east = wrap(to_lon - lon) * math.cos(math.radians(max(abs(lat) - abs(to_lat - lat), 0)))
        length_m = DEGREE_M * math.hypot(east, to_lat - lat)
        share, before = 0, self.outside_m(step.start)
        while share < 1 and length_m:
            stride = min(max(abs(before) / length_m, 1e-4), 1 - share)
            after = self.outside_m(step.at(share + stride))
            if (before > 0) != (after > 0):
                yield share + stride * before / (before - after)
            share, before = share + stride, after


class Line(NamedTuple):
    positions: list

    def feature(self):
        return {"type": "LineString", "coordinates": self.positions}, {}


def ring(*corners):
    return [*corners, corners[0]]


def box(west, south, east, north):
    return Polygon([ring((west, south), (east, south), (east, north), (west, north))])


class Zone:
    def __init__(self, name, *parts, **properties):
        self.name, self.parts, self.properties = name, parts, properties
        self.areas = [part for part in parts if not isinstance(part, Line)]
        self.lines = [part for part in parts if isinstance(part, Line)]

    def features(self):
        return [
            dict(type="Feature", id=self.name, geometry=geometry, properties=own | self.properties)
            for geometry, own in (part.feature() for part in self.parts)
        ]

    def applies(self, fix):
        return "filter" not in self.properties or FILTERS[self.properties["filter"]](fix)

    def holds(self, place):
        return any(area.holds(place) for area in self.areas)

    def is_near(self, place):
        margin_m = self.properties.get("margin")
        return margin_m and any(area.outside_m(place) <= margin_m for area in self.areas)


def many_circles():
    """12,000 that do not meet. The one around (5, 7) is named "50 70"."""
    places = product(range(120), range(100))
    return [Zone(f"{x} {y}", Circle((x / 10, y / 10), 1000)) for x, y in places]


def collection(zones):
    features = [feature for zone in zones for feature in zone.features()]
    return json.dumps({"type": "FeatureCollection", "features": features})


class Event(NamedTuple):
    id: str
    zone: str
    type: str
    s: float
    place: tuple
    interpolated: bool
    reason: str = "moved"
    direction: str | None = None


def seconds(event):
    return round(datetime.fromisoformat(event["t"]).timestamp() - START_MS / 1000, 3)


def pass_zone(zone, last, fix, visit):
    """Yields a report's events. `last` is None unless joined. It updates `visit`, a dictionary."""
    step = last and Step(last.place, fix.place)

    def event(type, share, **more):
        s, place = (last.s + (fix.s - last.s) * share, step.at(share)) if share < 1 else (
            fix.s, fix.place)
        return Event(fix.id, zone.name, type, s, place, share < 1, **more)

    def stay(until_s):
        if (due_s := visit["dwell_s"]) <= until_s:
            visit["dwell_s"] = math.inf
            share = (due_s - last.s) / (fix.s - last.s) if last else 1
            yield event("dwell", share)._replace(s=due_s, interpolated=due_s != fix.s)

    def enter(share):
        yield (entry := event("enter", share))
        visit["dwell_s"] = round(entry.s, 3) + zone.properties.get("dwell", math.inf)

    def leave(share):
        if share < 1:
            yield from stay(event("exit", share).s)
        visit.clear()
        yield event("exit", share)

    if not zone.applies(fix):
        yield from leave(1) if visit else ()
        return
    if last:
        for share, side in sorted(hit for line in zone.lines for hit in step.crossings(*line)):
            yield event("cross", share, direction=side)
        shares = sorted(share for area in zone.areas for share in area.meetings(step))
        for first, end in pairwise([0, *shares, 1]) if shares else ():
            if end - first < 1e-9:  # Where parts meet at 180.
                continue
            is_inside = zone.holds(step.at((first + end) / 2))
            if is_inside and not visit and first > 0 and not zone.holds(step.at(first - 1e-6)):
                yield from enter(first)
            elif visit and not is_inside and first > 0:
                if not all(zone.is_near(step.at(first + (end - first) * i / 8)) for i in range(9)):
                    yield from leave(first)
    if not visit and zone.holds(fix.place):
        yield from enter(1)
    elif visit and not zone.holds(fix.place) and not zone.is_near(fix.place):
        yield from leave(1)
    if visit:
        yield from stay(fix.s)


def predict(zones, fixes, gap_s=GAP_S, expire_s=math.inf):
    """The events of input that ends. They are in order for each target and zone."""
    tracks, events = defaultdict(dict), []
    for fix in sorted(fixes, key=lambda fix: fix.s):
        if (fix.s, fix.place, True) not in tracks[fix.id]:
            tracks[fix.id].setdefault((fix.s, fix.place, fix.end), fix)
    end_s = max(fix.s for fix in fixes)
    for zone in zones:
        for reports in tracks.values():
            last, visit = None, {}

            def close(reason, s):
                if visit:
                    events.append(Event(last.id, zone.name, "exit", s, last.place, False, reason))
                visit.clear()

            for fix in reports.values():
                if last and fix.s >= last.s + expire_s:
                    close("expired", last.s + expire_s)
                    last = None
                is_joined = last and not last.end and 0 < fix.s - last.s <= gap_s
                events += pass_zone(zone, last if is_joined else None, fix, visit)
                last = fix
                if fix.end:
                    close("ended", fix.s)
            if end_s >= last.s + expire_s:
                close("expired", last.s + expire_s)
    return events


def by_visitor(events):
    """Crossings of a zone's lines are apart from visits to its areas."""
    groups = defaultdict(list)
    for event in events:
        groups[event.id, event.zone, event.type == "cross"].append(event)
    return groups


def assert_agree(events, expected):
    """To 0.1 s and 2 m, since a way that grazes a rim meets it at no sharp place."""
    found = by_visitor(
        Event(each["id"], each["zone"], each["type"], seconds(each), (each["lon"], each["lat"]),
              each["interpolated"], each["reason"], each.get("direction"))
        for each in events
    )
    wanted = by_visitor(expected)
    for key in sorted(found.keys() | wanted.keys()):
        for one, other in zip_longest(found[key], wanted[key]):
            assert one and other, (one, other)
            assert one._replace(s=0, place=0) == other._replace(s=0, place=0), (one, other)
            assert one.s == pytest.approx(other.s, abs=0.1), (one, other)
            assert distance_m(one.place, other.place) < 2, (one, other)


def check_invariants(events):
    """Returns how many visits to each zone are still open."""
    assert len({event["event_id"] for event in events}) == len(events), "an id is used twice"
    newest, visits = {}, {}
    for event in events:
        key = event["id"], event["zone"]
        assert seconds(event) >= newest.get(event["id"], -math.inf), event
        if event["reason"] not in ("expired", "zone_removed"):  # Older reports may follow these.
            newest[event["id"]] = seconds(event)
        if event["type"] != "cross":
            allowed = {"enter": [None], "dwell": ["enter"], "exit": ["enter", "dwell"]}
            assert visits.pop(key, None) in allowed[event["type"]], event
        if event["type"] in ("enter", "dwell"):
            visits[key] = event["type"]
    return Counter(zone for _, zone in visits)


# West, south, width and height.
REGIONS = {
    "town": (8.5, 47.3, 0.06, 0.04),
    "origin": (-0.5, -0.5, 1, 1),
    "antimeridian": (179.9, -17, 0.2, 0.2),
    "north pole": (-180, 89.95, 360, 0.05),
    "south pole": (-180, -90, 360, 0.05),
}


class Scene:
    """Zones and tracks in one region. Nothing but chance puts a report on a boundary."""

    def __init__(self, seed, region, zone_count=14, target_count=20, step_count=25):
        self.rng = random.Random(f"{seed} {region}")
        self.west, self.south, self.width, self.height = REGIONS[region]
        self.zones = [self.zone(f"zone {number}") for number in range(zone_count)]
        self.fixes = sorted(
            (fix for number in range(target_count) for fix in self.walk(f"t{number}", step_count)),
            key=lambda fix: fix.s,
        )

    def place(self, x, y):
        """From shares of the region."""
        return (round(wrap(self.west + self.width * x), 7),
                round(self.south + self.height * min(abs(y), 2 - abs(y)), 7))

    def centre(self):
        """Far enough from 180 that a star around it does not reach over."""
        x = self.rng.choice([0, 0.5]) + self.rng.uniform(0.2, 0.3)
        return x, self.rng.uniform(0.2, 0.8)

    def star(self, x, y, shortest, longest):
        count = self.rng.randint(6, 12)
        rays = [(self.rng.uniform(shortest, longest), math.tau * i / count) for i in range(count)]
        places = [self.place(x + r * math.cos(a), y + r * math.sin(a)) for r, a in rays]
        return ring(*places[:: self.rng.choice([1, -1])])

    def concave(self):
        centre = self.centre()
        return [Polygon([self.star(*centre, 0.07, 0.19), self.star(*centre, 0.02, 0.05)])]

    def circle(self):
        centre = self.place(self.rng.random(), self.rng.choice([0, 1, self.rng.random()]))
        return [Circle(centre, round(self.rng.uniform(0.05, 0.4) * self.height * DEGREE_M))]

    def band(self):
        """A box, which is split at 180 if it reaches over."""
        (west, south), (east, north) = (
            self.place(self.rng.uniform(low, low + 0.4), self.rng.uniform(low, low + 0.4))
            for low in (0.05, 0.55)
        )
        if self.width == 360:
            west, east = east, west
        edges = [(west, east)] if west < east else [(west, 180), (-180, east)]
        return [box(left, south, right, north) for left, right in edges]

    def line(self):
        return [Line(self.star(*self.centre(), 0.05, 0.19)[:5])]

    def zone(self, name):
        kinds = [self.concave, self.circle, self.band, self.line]
        chosen = self.rng.choices(kinds, k=self.rng.choice([1, 1, 1, 3]))
        parts = [part for kind in chosen for part in kind()]
        properties = {}
        if self.rng.random() < 0.3:
            properties["filter"] = self.rng.choice(list(FILTERS))
        if self.rng.random() < 0.5:
            properties["dwell"] = self.rng.choice([5, 20, 100])
        # On a straight way, the farthest place from a convex zone is an end.
        if chosen in ([self.circle], [self.band]) and self.width < 360:
            properties["margin"] = round(self.rng.uniform(0, 0.1) * self.height * DEGREE_M)
        return Zone(name, *parts, **properties)

    def walk(self, id, step_count):
        rng = self.rng
        s, x, y, alt = rng.randint(0, 60), rng.random(), rng.random(), 500
        for _ in range(step_count):
            reach = rng.choice([0, 0.02, 0.1, 0.1, 0.3])
            s += rng.choices([0, 1.5, 7, 20, 45, 130, 400], [1, 3, 6, 6, 3, 1, 1])[0]
            x = abs(1 - abs(1 - x - rng.uniform(-reach, reach)))
            x = (x + rng.choice([0, 0, 0, 0.3])) % 1 if self.width == 360 else x
            y = abs(1 - abs(1 - y - rng.uniform(-reach, reach)))
            alt = rng.choice([None, 500, 2000, 5000]) if rng.random() < 0.2 else alt
            yield (fix := Fix(id, s, *self.place(x, y), alt, rng.random() < 0.03))
            if rng.random() < 0.05:
                yield fix
            s += fix.end or not reach
