"""A history that an earlier build wrote must keep opening, whole.

stored/format-1/history holds LINES, which must never change. Between them they need every way of
coding a list, a column and a block. The last 20 came through `serve`, and are not compacted.
"""

import json
import pathlib
import shutil

import pytest

from harness import parse_account, run_density
from history_model import explain, records_of
from model import WORLD

STORED = pathlib.Path(__file__).parent / "stored" / "format-1"
START_MS = 1_700_000_000_000
ODD_VALUES = ["null", "true", "false", "1.50", "-0", "1e999", "18446744073709551616", '""', '"é"',
              '"text of over eight bytes"', '{"a":[1,2.0]}', "999999999999999999", "0.000000001"]


def line(id, t, lon, lat, **fields):
    """The fields are JSON text, or None."""
    rest = "".join(f',"{name}":{value}' for name, value in fields.items() if value is not None)
    return f'{{"id":{json.dumps(id)},"t":{t or "null"},"lon":{lon:.7f},"lat":{lat:.7f}{rest}}}\n'


def scatter(number, span):
    return (number * 7919) ** 3 % 1_000_003 % span


def ferry(step):
    return line(
        "ferry", START_MS + step * 10_000, 8 + step**2 / 1e5, 47 - step / 1e3,
        constant=7, stairs=step // 50 * 25, noise=scatter(step, 1000) - 500,
        scales=f"{scatter(step, 999) / 100:g}", moored=json.dumps(step % 90 < 9),
        extremes=(10**18 - 1 - scatter(step, 99)) * (-1) ** scatter(step, 2),
        port=json.dumps(["Basel", "Schaffhausen"][step // 70 % 2]), flag='"CH"',
        note=f'"the log has entry number {step}"' if step < 30 else None,
        odd=ODD_VALUES[step % len(ODD_VALUES)] if step % 5 == 0 else None,
        end="true" if step == 299 else None)


LINES = [
    *map(ferry, range(300)),
    *[line(f"boat {n}".rjust(n, "x"), START_MS + step * 1000 + n, n * 8 - 180 + step**2 / 1e4,
           n * 4 - 80, speed=n + step) for n in range(41) for step in range(n % 9 + 1)],
    *[line("moored", START_MS + step * 3_600_000, 180, 90) for step in range(60)],
    *[line("comet", '"1969-07-20T20:17:%02dZ"' % step, -step, -90 + step) for step in range(50)],
    *[line(None, n % 2 and START_MS + n, scatter(n, 360) - 180, n) for n in range(60)],
    *[line("untimed", None, scatter(n, 50), n) for n in range(5)],
    '{"type":"Feature","properties":{"name":"lake"},'
    '"geometry":{"type":"Polygon","coordinates":[[[8,47],[9,47],[9,48.123456789],[8,47]]]}}\n',
    *[line("ferry", START_MS + step * 10_000, 9, 46, late=step) for step in range(280, 300)],
]


@pytest.fixture
def data(tmp_path):
    return shutil.copytree(STORED, tmp_path / "data")


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    path = tmp_path_factory.mktemp("source") / "lines.jsonl"
    path.write_text("".join(LINES))
    return path


def test_it_is_whole(updraft, data, source):
    assert str(len(LINES)) in updraft("verify", data).out.split()
    assert records_of(data) == records_of(source)
    for measure in "reports", "occupancy", "seconds":
        flags = [*WORLD.flags, "--measure", measure, "--filter", "id IS NOT NULL"]
        assert run_density(data, *flags) == run_density(source, *flags)


@pytest.mark.parametrize("cql, index", [
    ("id IN ('ferry', 'boat 5', 'untimed')", "id"),
    ("BBOX(geom, 8.5, 46.7, 9, 47.5)", "z3"),
    ("BBOX(geom, 170, 0, -100, 90)", "z3"),
    ("t DURING 2023-11-14T22:13:22Z/2023-11-14T22:20:00Z", "z3"),
    ("t BEFORE 1970-01-01T00:00:00Z", "z3"),
])
def test_its_indexes_lead_to_the_right_rows(data, source, cql, index):
    expected = records_of(source, "--filter", cql)
    assert expected and records_of(data, "--filter", cql) == expected
    plan = explain("query", data, "--count", "--filter", cql)
    assert (int(plan.out), plan.index) == (expected.total(), index)


def test_it_takes_further_imports(updraft, data, source, tmp_path):
    more = tmp_path / "more.jsonl"
    more.write_text("".join(map(ferry, range(300, 320))) + line("new", START_MS, 1, 1, fresh=1))
    result = updraft("import", source, more, "--data", data, "--parallelism", 3)
    assert parse_account(result.err) == (21, {"duplicate": len(LINES)})
    updraft("verify", data)
    assert records_of(data) == records_of(source, more)
