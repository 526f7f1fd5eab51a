"""What each question should answer, worked out the slow and plain way.

A record is a dict as in JSON, with `t` in milliseconds or None. Lists are in input order.
"""

import bisect
import collections
import itertools
import math
import statistics
from decimal import Decimal

from globe import distance_m
from spelling import iso


def place(record):
    return record["lon"], record["lat"]


def eastward(a, b):
    east = b[0] - a[0]
    return east - math.copysign(360, east) if abs(east) > 180 else east


def age_rank(record):
    return -math.inf if record["t"] is None else record["t"]


def by_target(records):
    """{id: its records, untimed ones and then from oldest to newest}, in order of id."""
    targets = collections.defaultdict(list)
    for record in sorted(records, key=age_rank):
        targets[record["id"]].append(record)
    return dict(sorted(targets.items()))


def timed(records):
    return [record for record in records if record["t"] is not None]


def is_joined(before, record, gap_ms):
    if before["t"] is None:
        return record["t"] is None and not before.get("end")
    return record["t"] - before["t"] <= gap_ms and not before.get("end")


def legs(records, gap_ms):
    """Of one target's records, in time order."""
    found = []
    for before, record in zip([None, *records], records):
        if not before or not is_joined(before, record, gap_ms):
            found.append([])
        found[-1].append(record)
    return found


def line_parts(places):
    """For places of which none is on 180."""
    parts = [[places[0]]]
    for a, b in itertools.pairwise(places):
        if abs(b[0] - a[0]) > 180:
            edge = math.copysign(180, a[0])
            lat = a[1] + (b[1] - a[1]) * (edge - a[0]) / eastward(a, b)
            parts[-1].append((edge, lat))
            parts.append([(-edge, lat)])
        parts[-1].append(b)
    return parts


def state(records, at_ms, expire_ms):
    newest = [own[-1] for own in by_target(r for r in timed(records) if r["t"] <= at_ms).values()]
    return [r for r in newest if not r.get("end") and at_ms < r["t"] + expire_ms]


def nearest(records, to, k, within_m=math.inf, ranks_reports=False):
    ranked = sorted(
        (round(distance_m(to, place(r)), 3), r["id"], -age_rank(r), -i)
        for i, r in enumerate(records)
    )
    found = {}
    for distance, id, _, i in ranked:
        if distance <= within_m and len(found) < k:
            found.setdefault(i if ranks_reports else id, {**records[-i], "distance_m": distance})
    return list(found.values())


def distance_to_step_m(a, b, record, slack_ms):
    """Samples the part of the step that is within the slack, ever closer round the best sample."""
    low, high, span_ms = 0, 1, b["t"] - a["t"]
    if span_ms:
        low = max(0, (record["t"] - slack_ms - a["t"]) / span_ms)
        high = min(1, (record["t"] + slack_ms - a["t"]) / span_ms)
    east, north = eastward(place(a), place(b)), b["lat"] - a["lat"]

    def at(share):
        return distance_m((a["lon"] + share * east, a["lat"] + share * north), place(record))

    while (high - low) * (abs(east) + abs(north)) > 1e-8:
        step = (high - low) / 6
        best = min((low + step * i for i in range(7)), key=at)
        low, high = max(low, best - step), min(high, best + step)
    return at(low)


def tube(records, track, within_m, slack_ms, gap_ms):
    """The track is in time order."""
    steps = [step for leg in legs(timed(track), gap_ms) for step in zip(leg, leg[1:] + leg[-1:])]
    ends_ms = [b["t"] for _, b in steps]
    found = []
    for record in timed(records):
        distances = []
        for a, b in steps[bisect.bisect_left(ends_ms, record["t"] - slack_ms) :]:
            if a["t"] > record["t"] + slack_ms:
                break
            step_m = 112000 * (abs(eastward(place(a), place(b))) + abs(b["lat"] - a["lat"]))
            if distance_m(place(a), place(record)) <= within_m + step_m:
                distances.append(distance_to_step_m(a, b, record, slack_ms))
        if round(min(distances, default=math.inf), 3) <= within_m:
            found.append({**record, "distance_m": min(distances)})
    return found


def field_stats(records, name):
    values = [r[name] for r in records if r.get(name) is not None]
    numbers = [value for value in values if type(value) in (int, float)]
    row = dict(field=name, count=len(values), nulls=len(records) - len(values))
    row.update(min=min(numbers or values), max=max(numbers or values), numbers=len(numbers))
    if numbers:
        row.update(mean=statistics.fmean(numbers), stddev=statistics.stdev(numbers))
        row.update(sum=float(sum(Decimal(repr(number)) for number in numbers)))
    return row


def histogram(records, step_ms):
    starts = [r["t"] // step_ms * step_ms for r in timed(records)]
    rows = [dict(t=iso(t), reports=n) for t, n in sorted(collections.Counter(starts).items())]
    untimed = len(records) - len(starts)
    return rows + ([dict(t=None, reports=untimed)] if untimed else [])


def distinct(records, name):
    kinds = {type(None): 0, bool: 1, int: 2, float: 2, str: 3}
    counts = collections.Counter((kinds[type(r.get(name))], r.get(name)) for r in records)
    ranked = sorted(counts.items(), key=lambda item: (-item[1], item[0]))
    return [dict(value=value, count=count) for (_, value), count in ranked]
