"""Rows to store, random conditions on them, and ways to read a store back."""

import functools
import json
import math
import random
import re
from collections import Counter
from decimal import Decimal
from typing import Callable, NamedTuple

from globe import EARTH_RADIUS_M
from harness import parse_account, run_updraft
from model import DEGREE, Report, degrees, density, jsonl, units
from spelling import epoch_ms, iso

HOUR_MS = 3_600_000
WEEK_MS = 168 * HOUR_MS


class Row(NamedTuple):
    """A Report with fields. A shape has a `box` of west, south, east and north, and no point."""

    id: str | None
    t: int | None
    lon: int | None
    lat: int | None
    end: bool = False
    speed: int | None = None
    kind: str | None = None
    box: tuple | None = None

    def line(self):
        fields = dict(id=self.id, t=None if self.t is None else iso(self.t),
                      end=self.end or None, speed=self.speed, kind=self.kind)
        text = json.dumps({name: value for name, value in fields.items() if value is not None})
        if not self.box:
            place = f'"lon":{degrees(self.lon)},"lat":{degrees(self.lat)}'
            return f'{{{place}{"," * (text != "{}")}{text[1:]}\n'
        west, south, east, north = map(degrees, self.box)
        ring = f"[{west},{south}],[{east},{south}],[{east},{north}],[{west},{north}]"
        geometry = f'{{"type":"Polygon","coordinates":[[{ring},[{west},{south}]]]}}'
        return f'{{"type":"Feature","properties":{text},"geometry":{geometry}}}\n'


@functools.cache
def parse_row(line):
    record = json.loads(line, parse_float=Decimal)
    id, t, lon, lat = map(record.pop, ("id", "t", "lon", "lat"))
    record = {name: value for name, value in record.items() if value is not None}
    if lon is None:
        ring = record.pop("geom")["coordinates"][0]
        record["box"] = tuple(map(units, ring[0] + ring[2]))
    else:
        lon, lat = int(lon * DEGREE), int(lat * DEGREE)
    return Row(id, t and epoch_ms(t), lon, lat, **record)


def parse_rows(lines):
    return [parse_row(line) for line in lines.splitlines()]


def as_rows(reports):
    """What history keeps of Reports."""
    return Counter({Row(*each) for each in reports})


def read_rows(data, *flags):
    return parse_rows(run_updraft("query", data, "--format", "jsonl", *flags).stdout)


def stored(data, *flags):
    return Counter(read_rows(data, *flags))


def as_written(lines):
    """Records, in any order of rows and fields, with numbers as they were spelt."""
    def number(text):
        return {"number": text}

    records = (json.loads(line, parse_int=number, parse_float=number)
               for line in lines.split(b"\n")[:-1])
    return Counter(
        json.dumps(sorted((name, value) for name, value in record.items() if value is not None))
        for record in records)


def records_of(*arguments, **options):
    return as_written(run_updraft("query", *arguments, "--format", "jsonl", **options).stdout)


def count(data, *flags):
    return int(run_updraft("query", data, "--count", *flags).out)


def import_rows(data, rows, *flags):
    """Returns how many were new."""
    result = run_updraft("import", "-", "--input-format", "jsonl", "--data", data, *flags,
                         stdin=jsonl(rows))
    accepted, losses = parse_account(result.err)
    assert accepted + losses.pop("duplicate", 0) == len(rows) and not losses
    return accepted


def history_files(data):
    return sorted(path for path in (data / "history").rglob("*") if path.is_file())


def history_bytes(data):
    return sum(path.stat().st_size for path in history_files(data))


class Plan(NamedTuple):
    out: str
    index: str
    segments: int
    keys_read: int
    blocks_read: int
    settled: int


def explain(command, data, *flags):
    result = run_updraft(command, data, "--explain", *flags)
    pattern = (r"^index: (\w+)\n.*?(\d+) segments?\n.*^keys read: (\d+)\n"
               r"blocks read: (\d+)(?:; (\d+) settled)?")
    match = re.search(pattern, result.err, re.MULTILINE | re.DOTALL)
    assert match, result.err
    index, *counts = match.groups(0)
    return Plan(result.out, index, *map(int, counts))


def cells(rows, measure, grid, expire=None):
    """As model.density(), where a point with no id is a target of its own."""
    reports = [Report(number if row.id is None else row.id, *row[1:5])
               for number, row in enumerate(rows) if not row.box]
    return density(reports, measure, grid, expire)


PLACES = [(8, 47), (8, 47), (0, 0), (180, 0), (-180, 60), (0, 90), (135, -90), (-90, 45), (90, -45)]
# Index weeks start on Thursdays, as 1970 did.
MOMENTS = [0, -WEEK_MS, -3000 * WEEK_MS, 2810 * WEEK_MS, 2810 * WEEK_MS, 2811 * WEEK_MS,
           2810 * WEEK_MS + WEEK_MS // 2]
KINDS = ["tug", "ferry", "a tanker of some length", None]


def on_globe(lon, lat):
    if abs(lon) > 180 * DEGREE:
        lon = (lon + 180 * DEGREE) % (360 * DEGREE) - 180 * DEGREE
    return lon, max(-90 * DEGREE, min(lat, 90 * DEGREE))


def near(rng, centre, scales):
    scale = rng.choice(scales)
    return centre + rng.randint(-scale, scale)


def some_place(rng):
    scales = [0, 1, 2000, DEGREE // 10, 5 * DEGREE]
    return on_globe(*(near(rng, each * DEGREE, scales) for each in rng.choice(PLACES)))


def some_time(rng):
    return near(rng, rng.choice(MOMENTS), [0, 1, 1000, HOUR_MS, WEEK_MS])


def track(rng, id, length):
    """Its middle is at a telling place and time. Reports with one time differ only in `kind`."""
    (lon, lat), t = some_place(rng), some_time(rng)
    step_ms, pace = rng.choice([1, 1000, 10_000, HOUR_MS]), rng.choice([0, 30, 20_000, 900_000])
    east, north = rng.randint(-pace, pace), rng.randint(-pace, pace)
    speed, kind = rng.choice([None, 0, 12, 30]), rng.choice(KINDS)
    for step in range(-(length // 2), length - length // 2):
        place = on_globe(lon + step * east + rng.randint(0, pace // 20), lat + step * north)
        if rng.random() < 0.01:
            place = some_place(rng)
        if speed is not None:
            speed += rng.randint(-1, 1)
        row = Row(id, t + step * step_ms, *place, rng.random() < 0.02, speed, kind)
        yield row
        if rng.random() < 0.02:
            yield row._replace(kind="second thoughts")


@functools.cache
def world(seed, size):
    """About `size` distinct rows of every sort, where and when an index could go wrong."""
    rng = random.Random(seed)
    rows = []
    for number, length in enumerate([size // 5, size // 8, size // 16, size // 16]):
        rows += track(rng, f"long {number}", length)
    for number in range(size // 40):
        id = str(number).rjust([1, 7, 8, 9, 40, 256][number % 6], "x0"[number % 2])
        rows += track(rng, id, rng.choice([1, 1, 2, 5, 20, 60]))
    for number in range(size // 20):
        fields = dict(speed=rng.choice([None, rng.randrange(40)]), kind=rng.choice(KINDS))
        rows.append(Row(None, some_time(rng), *some_place(rng), **fields))
        rows.append(Row(rng.choice([None, f"untimed {number}"]), None, *some_place(rng), **fields))
    for number in range(size // 200):
        west, south = some_place(rng)
        west, south = min(west, 170 * DEGREE), min(south, 80 * DEGREE)
        box = west, south, west + rng.randint(1, 10 * DEGREE), south + rng.randint(1, DEGREE)
        id, t = rng.choice([None, f"shape {number}"]), rng.choice([None, some_time(rng)])
        rows.append(Row(id, t, None, None, kind=rng.choice(KINDS), box=box))
    return tuple(dict.fromkeys(rows))


def fleet(targets, steps, start_ms=2810 * WEEK_MS + HOUR_MS, name="ship", step_ms=10_000):
    """Smooth tracks near (8, 47), in the order in which a live feed would bring them."""
    rng = random.Random(name)
    courses = [[rng.randint(-span, span) for span in (DEGREE, DEGREE, 9000, 9000)]
               for _ in range(targets)]
    return [
        Row(f"{name} {number}", start_ms + step * step_ms,
            8 * DEGREE + lon + step * east + rng.randrange(300),
            47 * DEGREE + lat + step * north + rng.randrange(300),
            speed=number % 30, kind=KINDS[number % len(KINDS)])
        for step in range(steps)
        for number, (lon, lat, east, north) in enumerate(courses)
    ]


class Condition(NamedTuple):
    """`holds` gives True, False, or None for unknown."""

    cql: str
    holds: Callable

    def select(self, rows):
        return list(filter(self.holds, rows))


def some_point(rng, rows):
    while (row := rng.choice(rows)).box:
        pass
    return row.lon, row.lat


def in_box(rng, rows):
    """Its edges are often exactly on a row, or one unit off."""
    (lon, lat), scales = some_point(rng, rows), [0, 1, 3000, DEGREE // 5, 8 * DEGREE, 80 * DEGREE]
    west, south = on_globe(lon - rng.choice(scales), lat - rng.choice(scales))
    east, north = on_globe(lon + rng.choice(scales), lat + rng.choice(scales))
    if south < north and rng.random() < 0.2:
        south = min(lat + 1, north)
    spans = [(west, east)] if west <= east else [(west, 180 * DEGREE), (-180 * DEGREE, east)]

    def holds(row):
        left, bottom, right, top = row.box or (row.lon, row.lat) * 2
        return (bottom <= north and top >= south
                and any(left <= last and right >= first for first, last in spans))

    edges = ", ".join(map(degrees, (west, south, east, north)))
    return Condition(rng.choice([f"BBOX(geom, {edges})", f"S_INTERSECTS(geom, BBOX({edges}))"]),
                     holds)


def in_triangle(rng, rows):
    lon, lat = some_point(rng, rows)
    reach = rng.choice([DEGREE // 100, DEGREE, 40 * DEGREE])
    lon, lat = max(-179 * DEGREE, min(lon, 179 * DEGREE)), max(-89 * DEGREE, min(lat, 89 * DEGREE))
    corners = [(max(-180 * DEGREE, min(lon + x * rng.randint(reach // 2, reach), 180 * DEGREE)),
                max(-90 * DEGREE, min(lat + y * rng.randint(reach // 2, reach), 90 * DEGREE)))
               for x, y in [(-1, -1), (1, -1), (0, 1)]]
    edges = list(zip(corners, corners[1:] + corners[:1]))
    (west, *_, east), (south, *_, north) = map(sorted, zip(*corners))

    def holds(row):
        left, bottom, right, top = row.box or (row.lon, row.lat) * 2
        return (left <= east and right >= west and bottom <= north and top >= south and all(
            any((x2 - x1) * (y - y1) >= (y2 - y1) * (x - x1)
                for x in (left, right) for y in (bottom, top))
            for (x1, y1), (x2, y2) in edges))

    ring = ", ".join(f"{degrees(x)} {degrees(y)}" for x, y in corners + corners[:1])
    return Condition(f"S_INTERSECTS(geom, POLYGON(({ring})))", holds)


@functools.cache
def unit_vector(lon, lat):
    lon, lat = math.radians(lon / DEGREE), math.radians(lat / DEGREE)
    return math.cos(lat) * math.cos(lon), math.cos(lat) * math.sin(lon), math.sin(lat)


def in_reach(rng, rows):
    lon, lat = some_point(rng, rows)
    metres = round(10 ** rng.uniform(1, 7.1), 3)
    centre, chord = unit_vector(lon, lat), 2 * math.sin(metres / EARTH_RADIUS_M / 2)
    point = f"POINT({degrees(lon)} {degrees(lat)})"
    return Condition(
        f"(lon IS NOT NULL AND DWITHIN(geom, {point}, {metres}, meters))",
        lambda row: not row.box and math.dist(centre, unit_vector(row.lon, row.lat)) <= chord)


def in_time(rng, rows):
    t = rng.choice(rows).t or rng.choice(MOMENTS)
    spans = [0, 1, 1000, HOUR_MS, WEEK_MS, 60 * WEEK_MS]
    first, last = t - rng.choice(spans), t + rng.choice(spans[1:])
    since, until = f"TIMESTAMP('{iso(first)}')", f"TIMESTAMP('{iso(last)}')"
    cql, holds = rng.choice([
        (f"t DURING {iso(first)}/{iso(last)}", lambda t: first < t < last),
        (f"T_INTERSECTS(t, INTERVAL('{iso(first)}', '{iso(last)}'))", lambda t: first <= t <= last),
        (f"(t >= {since} AND t < {until})", lambda t: first <= t < last),
        (f"t AFTER {iso(first)}", lambda t: t > first),
        (f"t <= {since}", lambda t: t <= first),
        (f"t = {since}", lambda t: t == first),
    ])
    return Condition(cql, lambda row: None if row.t is None else holds(row.t))


def of_ids(rng, rows):
    ids = {rng.choice(rows).id or "nobody" for _ in range(rng.choice([1, 1, 2, 12]))}
    names = ", ".join(f"'{id}'" for id in sorted(ids))
    return Condition(f"id = {names}" if len(ids) == 1 else f"id IN ({names})",
                     lambda row: None if row.id is None else row.id in ids)


def with_fields(rng, rows):
    speed, kind = rng.randrange(30), rng.choice(KINDS[:-1])
    lat = some_point(rng, rows)[1]
    return Condition(*rng.choice([
        (f"speed > {speed}", lambda row: None if row.speed is None else row.speed > speed),
        (f"kind = '{kind}'", lambda row: row.kind and row.kind == kind),
        (f"lat <= {degrees(lat)}", lambda row: None if row.box else row.lat <= lat),
        ("speed IS NULL", lambda row: row.speed is None),
        ("t IS NULL", lambda row: row.t is None),
        ("id IS NULL", lambda row: row.id is None),
    ]))


LEAVES = [in_box, in_box, in_triangle, in_reach, in_time, in_time, of_ids, with_fields]


def negation(condition):
    return Condition(f"NOT ({condition.cql})",
                     lambda row: None if (holds := condition.holds(row)) is None else not holds)


def junction(word, a, b):
    decisive = word == "OR"

    def holds(row):
        if (first := a.holds(row)) is decisive or (second := b.holds(row)) is decisive:
            return decisive
        return None if first is None or second is None else not decisive

    return Condition(f"({a.cql} {word} {b.cql})", holds)


def some_condition(rng, rows, depth=2):
    """The sides of an AND are about the same few rows, so that they often meet."""
    choice = rng.random()
    if depth == 0 or choice < 0.3:
        return rng.choice(LEAVES)(rng, rows)
    if choice < 0.42:
        return negation(some_condition(rng, rows, depth - 1))
    word = "OR" if choice < 0.6 else "AND"
    if word == "AND":
        rows = [rng.choice([row for row in rng.choices(rows, k=9) if not row.box])]
    return junction(word, *(some_condition(rng, rows, depth - 1) for _ in range(2)))
