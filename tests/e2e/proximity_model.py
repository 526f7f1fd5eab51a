"""What docs/proximity.md says, by comparing every pair at every millisecond."""

import collections
import itertools
import json
import math
import random
from dataclasses import dataclass

from globe import EARTH_RADIUS_M
from model import START_MS


@dataclass(frozen=True)
class Ping:
    id: str
    ms: int
    lon: float
    lat: float
    alt: int | None = None
    end: bool = False

    def line(self):
        fields = dict(id=self.id, t=START_MS + self.ms, lon=self.lon, lat=self.lat, alt=self.alt)
        return json.dumps({**fields, **({"end": True} if self.end else {})}) + "\n"


@dataclass(frozen=True)
class Rules:
    distance: float
    margin: float
    gap: float
    vertical_limit: int
    vertical_margin: int

    def flags(self):
        pairs = ((f"--{name.replace('_', '-')}", value) for name, value in vars(self).items())
        return ["--vertical-field", "alt", *itertools.chain(*pairs)]


def vector(lon, lat):
    lon, lat = math.radians(lon), math.radians(lat)
    unit = (math.cos(lat) * math.cos(lon), math.cos(lat) * math.sin(lon), math.sin(lat))
    return [EARTH_RADIUS_M * part for part in unit]


def scene(seed, centre, tick_ms=1):
    """Targets that come and go for 4,000 ticks within 4 km, at mixed speeds and rates."""
    chance, pings = random.Random(seed), []
    for number in range(150):
        id = f"t{number}" + "-with-a-long-id" * (number % 3 == 0)
        place = [part + chance.uniform(-2000, 2000) for part in vector(*centre)]
        tick, alt = chance.randrange(0, 4000, 5), chance.randrange(2000)
        stride_m, steps = chance.choice([0, 50, 400, 1500]), chance.choice([[5, 10], [20, 37, 60]])
        for _ in range(chance.randint(1, 25)):
            x, y, z = place = [part + chance.uniform(-stride_m, stride_m) for part in place]
            lon, lat = math.atan2(y, x), math.atan2(z, math.hypot(x, y))
            degrees = (round(math.degrees(angle), 7) for angle in (lon, lat))
            alt += chance.randint(-300, 300)
            told = alt if number % 7 and chance.random() < 0.9 else None
            pings.append(Ping(id, tick * tick_ms, *degrees, told, chance.random() < 0.04))
            tick += chance.choice(steps if chance.random() < 0.93 else [100, 101, 150, 1200])
    return sorted(pings, key=lambda ping: ping.ms)


def cruise(seed):
    """A few targets that keep their course for many short steps, so they are long alone or near."""
    chance, pings = random.Random(seed), []
    for number in range(14):
        ms, place = chance.randrange(50), [chance.uniform(0, 0.02), chance.uniform(0, 0.02), 0]
        step_ms, pace = chance.choice([3, 10, 40]), [0, 0, 0]
        while ms < 3000:
            if chance.random() < step_ms / 300:
                time_ms = chance.choice([400, 2000, 20000])
                goal = chance.uniform(0, 0.02), chance.uniform(0, 0.02), chance.uniform(-900, 900)
                pace = [(to - at) / time_ms for at, to in zip(place, goal)]
            pings.append(Ping(f"c{number}", ms, round(place[0], 7), round(place[1], 7),
                              round(place[2]) if number % 5 or ms > 1500 else None,
                              chance.random() < step_ms / 2000))
            silence_ms = 150 if chance.random() < step_ms / 2000 else step_ms
            ms, place = ms + silence_ms, [at + silence_ms * by for at, by in zip(place, pace)]
    return sorted(pings, key=lambda ping: ping.ms)


def _moments(pings, gap_ms):
    """For each millisecond, each target's place, height, and why its leg ends there, if it does."""
    moments, tracks = collections.defaultdict(dict), collections.defaultdict(list)
    for ping in pings:
        tracks[ping.id].append(ping)
    for id, track in sorted(tracks.items()):
        carried = None
        for ping, after in itertools.zip_longest(track, track[1:]):
            start, alt = vector(ping.lon, ping.lat), carried if ping.alt is None else ping.alt
            is_last = ping.end or not after or after.ms - ping.ms > gap_ms
            reason = ("ended" if ping.end else "expired") if is_last else None
            moments[ping.ms][id] = start, moments[ping.ms].get(id, (start, alt))[1], reason
            carried = None if is_last else alt
            if is_last:
                continue
            end, end_alt = vector(after.lon, after.lat), alt if after.alt is None else after.alt
            for ms in range(ping.ms + 1, after.ms + 1):
                share = (ms - ping.ms) / (after.ms - ping.ms)
                inside = [a + share * (b - a) for a, b in zip(start, end)]
                scale = EARTH_RADIUS_M / math.hypot(*inside)
                height = None if alt is None else alt + share * (end_alt - alt)
                moments[ms][id] = [scale * part for part in inside], height, None
    return moments


def predict(pings, rules):
    """{(id, other): [(type, ms, reason, distance)]}, once every target has expired."""
    events, near = collections.defaultdict(list), set()
    gap_ms = round(rules.gap * 1000)
    for ms, targets in sorted(_moments(pings, gap_ms).items()):
        for (a, (here, a_alt, a_end)), (b, (there, b_alt, b_end)) in itertools.combinations(
                targets.items(), 2):
            distance, was_near = math.dist(here, there), (a, b) in near
            is_near = distance <= rules.distance + was_near * rules.margin and (
                None in (a_alt, b_alt)
                or round(abs(a_alt - b_alt), 7)
                <= rules.vertical_limit + was_near * rules.vertical_margin)
            if is_near != was_near:
                near ^= {(a, b)}
                events[a, b].append(("near" if is_near else "apart", ms, "moved", distance))
            if is_near and (a_end or b_end):
                near.remove((a, b))
                ending = (ms, "ended") if "ended" in (a_end, b_end) else (ms + gap_ms, "expired")
                events[a, b].append(("apart", *ending, distance))
    return events
