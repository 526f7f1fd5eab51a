"""Filters through `query`. What they mean in detail is in tests/unit/test_filter.c."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import run_query, run_updraft

FLIGHTS = """\
icao24,time,longitude,latitude,squawk,alt,Höhe (m)
3944e1,1593475200,175,0,7700,ground,0
007,1593475200.5,-175,0,0123,1000,305
abc,1593475201,180,89.9,,38000,11582
"""


@pytest.fixture
def flights(tmp_path):
    path = tmp_path / "flights.csv"
    path.write_text(FLIGHTS, encoding="utf-8")
    return path


@pytest.mark.parametrize("condition, ids", [
    ("id IN (3944e1, 007)", ["007", "3944e1"]),
    ("squawk IN ('7700', '0123')", ["007", "3944e1"]),
    ("NOT alt > 1000", ["007"]),
    ('"Höhe (m)" > 300 AND squawk IS NULL', ["abc"]),
    ("BBOX(geom, 170, -10, -170, 10)", ["007", "3944e1"]),
    ("DWITHIN(geom, POINT(0 89.9), 25, kilometers)", ["abc"]),
    ("t DURING 2020-06-30T00:00:00Z/PT1S", ["007"]),
    (json.dumps({"op": "like", "args": [{"property": "alt"}, "gr%"]}, indent=1), ["3944e1"]),
])
def test_a_filter_selects_from_a_file(flights, condition, ids):
    records = run_query(flights, "--filter", condition).records
    assert sorted(record["id"] for record in records) == ids


@pytest.mark.parametrize("condition, words", [
    ("alt > AND squawk = 1", ["column 7", "expected a value"]),
    ("alt > 1 AND speed > 1", ["column 13", 'unknown property "speed"', "squawk"]),
    ("size(alt) > 1", ['unknown function "size"']),
])
def test_a_wrong_filter_is_a_usage_error(flights, condition, words):
    result = run_updraft("query", flights, "--filter", condition, "--count", status=2)
    assert result.out == ""
    assert all(word in result.err for word in words), result.err


def test_the_abstract_test_suite_of_cql2(samples):
    lines = (samples / "cql2/ats.tsv").read_text(encoding="utf-8").splitlines()
    rows = [line.split("\t") for line in lines[1:]]

    def count(row):
        path = samples / f"cql2/{row[1]}.geojson"
        return run_updraft("query", path, "--filter", row[2], "--count").out.strip()

    with ThreadPoolExecutor(2) as pool:
        wrong = [(row[2], got) for row, got in zip(rows, pool.map(count, rows)) if got != row[4]]
    assert rows and not wrong
