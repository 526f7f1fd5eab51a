"""Real tracks in real zones."""

import csv
from bisect import bisect_left
from collections import Counter, defaultdict

import pytest

from fences_model import check_invariants, seconds
from fencing import run_fences
from model import START_MS

FLIGHTS = "aircraft/switzerland_2018-08-01.csv"
COUNTRIES = "polygons/ne_50m_admin_0_countries.geojson"


@pytest.mark.parametrize("flags", [[], ["--gap", 0]])
def test_visits_hold_the_reports_that_a_join_finds(samples, flags):
    times = defaultdict(list)
    with open(samples / FLIGHTS) as file:
        for row in csv.DictReader(file):
            times[row["icao24"]].append((int(row["timestamp"]) - START_MS) / 1000)
    with open(samples / "polygons/join_switzerland_x_countries.tsv") as file:
        rows = csv.DictReader(file, delimiter="\t")
        table = {row["name"]: int(row["points_inside"]) for row in rows}

    events = run_fences(samples / FLIGHTS, "--zones", samples / COUNTRIES, "--zone-name", "NAME",
                        *flags).events
    inside = Counter()
    for event in events:
        own = sorted(times[event["id"]])
        later = len(own) - bisect_left(own, seconds(event))
        inside[event["zone"]] += later if event["type"] == "enter" else -later
    assert inside.keys() == table.keys()
    # A crossing within half a millisecond of a report has that report's time.
    assert inside == (table if flags else pytest.approx(table, abs=2))
    check_invariants(events)


def test_flights_pass_through_flight_information_regions(samples):
    arguments = [samples / FLIGHTS, "--zones", samples / "polygons/fir_vatspy.geojson", "--margin",
                 500, "--dwell", 300, "--expire", "auto"]
    events = run_fences(*arguments, "--parallelism", 1).events
    check_invariants(events)
    assert {event["type"] for event in events} == {"enter", "dwell", "exit"}
    assert run_fences(*arguments, "--parallelism", 4).events == events
