"""The naive model that the engine must equal, and seeded scenes to try it on."""

import functools
import json
import random
from collections import Counter, defaultdict
from decimal import ROUND_HALF_UP, Decimal
from itertools import pairwise
from typing import NamedTuple

MEASURES = ["occupancy", "reports", "targets", "seconds"]
DEGREE = 10**7
START_MS = 1_700_000_000_000


def units(degrees):
    return int((Decimal(str(degrees)) * DEGREE).to_integral_value(ROUND_HALF_UP))


def degrees(units):
    return f"{Decimal(units).scaleb(-7):f}"


class Report(NamedTuple):
    """The time is in milliseconds or None, and the position in units of 1e-7 degree."""

    id: str
    t: int | None
    lon: int
    lat: int
    end: bool = False

    def line(self):
        time = "" if self.t is None else f'"t":{self.t},'
        place = f'"lon":{degrees(self.lon)},"lat":{degrees(self.lat)}'
        end = ',"end":true' if self.end else ""
        return f'{{"id":{json.dumps(self.id)},{time}{place}{end}}}\n'


def report(id, seconds, lon, lat, end=False):
    """A report in degrees, some seconds after START_MS."""
    t = None if seconds is None else START_MS + round(seconds * 1000)
    return Report(id, t, units(lon), units(lat), end)


def jsonl(reports):
    return "".join(each.line() for each in reports)


class Grid(NamedTuple):
    west: int
    south: int
    east: int
    north: int
    columns: int
    rows: int

    @classmethod
    def over(cls, area, columns, rows):
        return cls(*map(units, area), columns, rows)

    @classmethod
    def around(cls, reports, columns=1024, rows=1024):
        lons, lats = [each.lon for each in reports], [each.lat for each in reports]
        return cls(min(lons), min(lats), max(lons), max(lats), columns, rows)

    @property
    def area(self):
        return ",".join(map(degrees, self[:4]))

    @property
    def size(self):
        return f"{self.columns}x{self.rows}"

    @property
    def flags(self):
        return ["--area", self.area, "--size", self.size]

    @property
    def width(self):
        return self._east_of_edge(self.east)

    @property
    def height(self):
        return self.north - self.south

    def _east_of_edge(self, lon):
        wraps = self.west > self.east and lon < self.west
        return lon - self.west + 360 * DEGREE * wraps

    def cell(self, lon, lat, level=0):
        """None outside the area."""
        x, y, width, height = self._east_of_edge(lon), lat - self.south, self.width, self.height
        if not (0 <= x <= width and 0 <= y <= height):
            return None
        column = min(x * self.columns // width, self.columns - 1)
        row = min(y * self.rows // height, self.rows - 1)
        return column >> level, row >> level


WORLD = Grid.over([-180, -90, 180, 90], 1024, 1024)
LIVE = WORLD._replace(columns=1 << 20, rows=1 << 19)


def tracks(reports):
    """Each target's reports in time order. Of two with one time, the later in the input is last."""
    by_id = defaultdict(list)
    for each in sorted(reports, key=lambda each: each.t or 0):
        by_id[each.id].append(each)
    return by_id.values()


def density(reports, measure, grid, expire=None, level=0):
    """{(column, row): weight} once all the reports have been read. `expire` is in seconds."""
    expire_ms = float("inf") if expire is None else expire * 1000
    weights = Counter()

    def cell(each):
        return grid.cell(each.lon, each.lat, level)

    if measure == "reports":
        weights.update(map(cell, reports))
    elif measure == "targets":
        weights.update(place for _, place in {(each.id, cell(each)) for each in reports})
    elif measure == "occupancy":
        now = max((each.t or 0 for each in reports), default=0)
        for *_, newest in tracks(reports):
            weights[cell(newest)] += not newest.end and now - (newest.t or 0) < expire_ms
    else:
        for track in tracks(reports):
            for earlier, later in pairwise(track):
                weights[cell(earlier)] += 0 if earlier.end else min(later.t - earlier.t, expire_ms)
    unit = 1000 if measure == "seconds" else 1
    return {place: weight / unit for place, weight in weights.items() if place and weight}


def in_time(reports):
    """Without the late ones, which add no `seconds` to a live map."""
    newest = {}
    for each in reports:
        if each.t >= newest.get(each.id, each.t):
            newest[each.id] = each.t
            yield each


def _target_id(number):
    """Ids of every stored length, which differ only at their ends."""
    if number % 7 == 0:
        return f"{number}e1"
    return str(number).rjust([1, 8, 9, 10, 11, 12, 40, 200][number % 8], "x")


@functools.cache
def scene(seed, grid, count):
    """An hour of late, repeated, same-time and ending reports, in, round and on the grid's edges.

    Targets come and go, and most reports are near their place in time order.
    """
    rng = random.Random(seed)

    def coordinate(start, span, cells):
        on_edge = span * rng.randint(0, cells) // cells
        return start + rng.choice([on_edge, on_edge - 1, rng.randint(-span // 20, span * 21 // 20)])

    def point():
        lon = coordinate(grid.west, grid.width, grid.columns)
        lat = coordinate(grid.south, grid.height, grid.rows)
        if abs(lon) > 180 * DEGREE:
            lon -= 360 * DEGREE * (1 if lon > 0 else -1)
        return lon, max(-90 * DEGREE, min(lat, 90 * DEGREE))

    timed = []
    for number in range(count):
        t, place = START_MS + rng.randrange(3600) * 1000, point()
        for _ in range(rng.randint(1, 15)):
            t += rng.choice([0, 1, 1000, 10_000, 60_000, rng.randrange(400_000)])
            place = place if rng.random() < 0.3 else point()
            each = Report(_target_id(number), min(t, START_MS + 3_600_000), *place,
                          end=rng.random() < 0.08)
            for _ in range(rng.choice([1, 1, 1, 1, 2])):
                delay = rng.choice([0, 0, 0, rng.randrange(20_000), rng.randrange(3_600_000)])
                timed.append((each.t + delay, rng.random(), each))
        if len(timed) >= count:
            break
    return tuple(each for *_, each in sorted(timed))
