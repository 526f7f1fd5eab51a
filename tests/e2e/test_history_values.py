"""What goes into history comes out as it was, once."""

import csv
import io
import json
import os
import random
from collections import Counter
from decimal import Decimal

import pytest

from dataflow import run_job, unordered
from harness import node, parse_account, run_query, run_updraft
from history_model import as_written, count, explain, fleet, import_rows, records_of, stored
from model import START_MS

NUMBERS = [
    "0", "-0", "-0.0", "0.0", "1", "1.0", "1.50", "-1.5", "0.000000000000000001", "1e5", "1E-400",
    "1e999", "999999999999999999", "-999999999999999999", "99999999.9999999999",
    "9223372036854775807", "-9223372036854775808", "18446744073709551616", "1" + "0" * 400,
    "0.1234567890123456789012345",
]
TEXTS = [json.dumps(text, ensure_ascii=False) for text in [
    "", " ", "a", "007", "1.5", "true", "null", "12345678", "123456789", "é𝄞", "a\0b", "\0",
    'say "hi"\\\n\t', "=1+1", "{}", "long " * 400,
]]
OTHERS = ["true", "false", "null", "[]", "{}", '[1,2.50,"x",null]', '{"a":{"b":[{"c":1e2}]}}']
VALUES = NUMBERS + TEXTS + OTHERS


def line(step, fields, id="a"):
    """The fields are (name, JSON text or None)."""
    rest = "".join(f",{json.dumps(name)}:{value}" for name, value in fields if value is not None)
    return f'{{"id":"{id}","t":{START_MS + step * 1000},"lon":{step / 1000},"lat":47{rest}}}\n'


def assert_round_trip(data, *parts):
    """Each part is imported by itself, and then all of them again."""
    whole = "".join(parts)
    expected = records_of("-", stdin=whole)
    assert expected.total() == whole.count("\n")
    for part in parts:
        run_updraft("import", "-", "--data", data, stdin=part)
    assert records_of(data) == expected
    assert parse_account(run_updraft("import", "-", "--data", data, stdin=whole).err)[0] == 0
    run_updraft("compact", data)
    assert records_of(data) == expected
    run_updraft("verify", data)


COLUMNS = {
    "constant": lambda rng, step: "7",
    "rising": lambda rng, step: step * 25,
    "noisy": lambda rng, step: rng.randint(-10**6, 10**6),
    "extremes": lambda rng, step: rng.choice([-1, 1]) * (10**18 - 1),
    "tenths": lambda rng, step: f"{rng.randrange(4000) / 10:.1f}",
    "shortest": lambda rng, step: f"{rng.randrange(4000) / 100:g}",
    "any_scale": lambda rng, step: f"{Decimal(rng.randrange(10**9)).scaleb(-rng.randrange(19)):f}",
    "doubles": lambda rng, step: repr(rng.uniform(-1, 1) * 10 ** rng.randint(-30, 30)),
    "one_outlier": lambda rng, step: 10**17 if step == 77 else step % 3,
    "flag": lambda rng, step: rng.choice(["true", "false"]),
    "few_words": lambda rng, step: rng.choice(TEXTS),
    "all_different": lambda rng, step: f'"{rng.getrandbits(rng.randint(1, 200)):x}"',
    "sparse": lambda rng, step: step if step % 97 == 0 else None,
    "late": lambda rng, step: '"here"' if step > 250 else None,
    "gone": lambda rng, step: "1.25" if step < 20 else None,
    "changes_type": lambda rng, step: [step, '"ground"', "[1]", "true"][step // 50 % 4],
    "anything": lambda rng, step: rng.choice([None, *VALUES]),
}


@pytest.mark.parametrize("targets", [1, 7, 600])
def test_columns_of_every_kind(tmp_path, targets):
    rng = random.Random(targets)
    lines = [line(step, [(name, make(rng, step)) for name, make in COLUMNS.items()], step % targets)
             for step in range(600)]
    assert_round_trip(tmp_path, "".join(lines[:200]), "".join(lines[200::2]),
                      "".join(lines[201::2]))


def test_each_value_alone_in_its_column(tmp_path):
    fields = [(f"v{index}", value) for index, value in enumerate(VALUES)]
    assert_round_trip(tmp_path, "".join(line(step, fields) for step in range(40)))


def test_the_longest_values(tmp_path):
    rng = random.Random(1)
    assert_round_trip(tmp_path, "".join(
        line(step, [("text", f'"{rng.randbytes(500_000).hex()}"')]) for step in range(4)))


def test_more_fields_than_one_record_may_have(tmp_path):
    parts = [line(part, [(f"field {part} {index}", index) for index in range(900)])
             for part in range(6)]
    for part in parts[:3], parts[3:]:
        run_updraft("import", "-", "--data", tmp_path, stdin="".join(part))
    assert records_of(tmp_path) == sum((records_of("-", stdin=part) for part in parts), Counter())


def test_text_that_does_not_fit_one_slice_of_a_merge(updraft, tmp_path):
    note = "again and " * 4000
    for first in 0, 1:
        lines = (line(step, [("note", f'"{note}{step}"')], step % 31)
                 for step in range(first, 2000, 2))
        updraft("import", "-", "--data", tmp_path, stdin="".join(lines))
    assert explain("query", tmp_path, "--count").segments == 1
    records = run_query(tmp_path).records
    assert sorted((record["lon"], record["note"].removeprefix(note)) for record in records) == [
        (step / 1000, str(step)) for step in range(2000)]


def test_one_wide_record_does_not_widen_all_the_others(background, tmp_path):
    """A cell for each of its fields in every row would take 1.8 GB."""
    path = tmp_path / "wide.jsonl"
    path.write_text("".join(line(step // 1000, [], step % 1000) for step in range(200_000))
                    + line(0, [(f"field {index}", 1) for index in range(1000)], "wide"))
    process = background("import", path, "--data", tmp_path / "data", "--parallelism", 1)
    _, status, usage = os.wait4(process.pid, 0)
    assert (status, count(tmp_path / "data")) == (0, 200_001)
    assert usage.ru_maxrss < 900 << 10


def test_odd_names(tmp_path):
    names = ["", " ", "é", "a.b", "A", "a", "n" * 1024, "source_id", "end"]
    lines = [line(step, [(name, step + 2)]) for step, name in enumerate(names)]
    assert_round_trip(tmp_path, "".join(lines[::2]), "".join(lines[1::2]))


def test_the_ends_of_space_and_time(tmp_path):
    times = ['"0000-01-01T00:00:00Z"', '"9999-12-31T23:59:59.999Z"', "0", "-0.001", "null"]
    places = [(-180, -90), (180, 90), (-180, 90), (180, -90), (0, 0), (1e-7, -1e-7)]
    assert_round_trip(tmp_path, "".join(
        f'{{"id":{id},"t":{t},"lon":{lon},"lat":{lat}}}\n'
        for id in ('"a"', f'"{"é" * 128}"', "null") for t in times for lon, lat in places))


def test_geometry(tmp_path):
    geometries = [
        {"type": "Point", "coordinates": [8.123456789012, 47.5]},
        {"type": "Point", "coordinates": [8, 47, 1200.5]},
        {"type": "LineString", "coordinates": [[179, 1], [-179.000000001, 2]]},
        {"type": "MultiPoint", "coordinates": [[1, 1], [2, 2]]},
        {"type": "Polygon", "coordinates": [[[0, 0], [1, 0], [1, 1], [0, 0]]]},
    ]
    assert_round_trip(tmp_path, "".join(
        json.dumps({"type": "Feature", "geometry": geometry, "properties": properties}) + "\n"
        for geometry in geometries for properties in ({}, {"id": "a", "t": START_MS, "n": 1})))
    exact = "S_INTERSECTS(geom, POINT(8.123456789012 47.5)) AND t IS NULL"
    assert count(tmp_path, "--filter", exact) == 1
    assert count(tmp_path, "--filter", "BBOX(geom, 0.8, 0.1, 0.9, 0.2)") == 2


PAIRS = {
    "trailing zeros": ([("v", "1.5")], [("v", "1.50")], 1),
    "a whole number": ([("v", "2")], [("v", "2.000")], 1),
    "null and absent": ([("v", "null")], [], 1),
    "the order of fields": ([("v", 1), ("w", 2)], [("w", 2), ("v", 1)], 1),
    "long text": ([("v", '"a long enough text"')], [("v", '"a long enough text"')], 1),
    "the end of long text": ([("v", '"a long enough text"')], [("v", '"a long enough texT"')], 2),
    "a number and its text": ([("v", "1")], [("v", '"1"')], 2),
    "one and true": ([("v", "1")], [("v", "true")], 2),
    "zero and absent": ([("v", "0")], [], 2),
    "empty text and absent": ([("v", '""')], [], 2),
    "the same digits": ([("v", "15")], [("v", "1.5")], 2),
    "JSON and its text": ([("v", "[1,2,3,4,5]")], [("v", '"[1,2,3,4,5]"')], 2),
    "what a double cannot tell": ([("v", 10**30)], [("v", 10**30 + 1)], 2),
    "another name": ([("v", 1)], [("w", 1)], 2),
    "swapped values": ([("v", 1), ("w", 2)], [("v", 2), ("w", 1)], 2),
    "an end report": ([("end", "true")], [], 2),
}


@pytest.mark.parametrize("is_one_import", [True, False])
def test_what_is_a_duplicate(tmp_path, is_one_import):
    parts = ["".join(line(0, pair[side], name) for name, pair in PAIRS.items()) for side in (0, 1)]
    for part in ["".join(parts)] if is_one_import else parts:
        run_updraft("import", "-", "--data", tmp_path, stdin=part)
    kept = Counter(record["id"] for record in run_query(tmp_path).records)
    assert kept == {name: rows for name, (*_, rows) in PAIRS.items()}


def test_importing_twice_adds_nothing(tmp_path):
    rows = fleet(30, 100)
    assert import_rows(tmp_path, rows + rows[:50]) == len(rows)
    before = explain("query", tmp_path, "--format", "packed")
    assert import_rows(tmp_path, rows[::-1], "--parallelism", 3) == 0
    assert explain("query", tmp_path, "--format", "packed")[1:] == before[1:]
    assert stored(tmp_path) == Counter(rows)


def test_a_field_does_not_leak_into_a_late_report(updraft, tmp_path):
    updraft("import", "-", "--data", tmp_path, stdin=line(100, [("driver", '"B"')]))
    updraft("import", "-", "--data", tmp_path, stdin=line(50, []))
    records = run_query(tmp_path, "--filter", "id = 'a'").records
    assert [record.get("driver") for record in records] == [None, "B"]


def test_csv_has_every_column_and_no_formula(updraft, tmp_path):
    formulas = ["=1+1", "+A1", "-A1", "@SUM(A1)", "\t=1", "\r=1"]
    lines = [line(step, [("=note", json.dumps(text))], "=a") for step, text in enumerate(formulas)]
    updraft("import", "-", "--data", tmp_path, stdin="".join(lines))
    updraft("import", "-", "--data", tmp_path, stdin=line(9, [("depth", -1)]))
    table = list(csv.DictReader(io.StringIO(updraft("query", tmp_path, "--sort").out, newline="")))
    assert [(row["id"], row["'=note"], row["depth"]) for row in table] == [
        *[("'=a", f"'{text}", "") for text in formulas], ("a", "", "-1")]


def test_bad_records_are_counted_and_left_out(updraft, tmp_path):
    text = line(1, []) + '{"lon":1,"lat":91}\n{"lon":\n' + line(1, []) + line(2, [])
    result = updraft("import", "-", "--data", tmp_path, stdin=text)
    assert parse_account(result.err) == (2, {"bad_position": 1, "malformed": 1, "duplicate": 1})
    assert count(tmp_path) == 2


def test_what_an_import_filters_out_or_expires_is_told(updraft, tmp_path):
    text = "".join(line(step, [("v", step)]) for step in range(5))
    flags = ["--filter", "v > 2", "--keep-for", "1d"]
    result = updraft("import", "-", "--data", tmp_path, *flags, stdin=text)
    assert parse_account(result.err) == (2, {"filtered": 3})
    assert "deleted 2 reports" in result.err


def test_an_empty_import_makes_an_empty_store(updraft, tmp_path):
    updraft("import", "-", "--data", tmp_path / "data", stdin="id,t,lon,lat\n")
    assert count(tmp_path / "data") == 0
    assert updraft("density", tmp_path / "data").out == "column,row,weight\n"
    updraft("compact", tmp_path / "data")
    updraft("verify", tmp_path / "data")


def by_value(lines):
    return Counter(
        frozenset((name, repr(value) if isinstance(value, (list, dict, bool)) else value)
                  for name, value in json.loads(line, parse_float=Decimal).items()
                  if value is not None)
        for line in lines.splitlines())


@pytest.mark.parametrize("name", [
    "aircraft/opensky_states_all_2021.json",
    "aircraft/readsb_aircraft_california.json",
    "aircraft/readsb_trace_full_ac671b.json",
    "aircraft/sbs_losangeles_no_dates.txt",
    "aircraft/switzerland_2018-08-01.csv",
    "cql2/ne_110m_admin_0_countries.geojson",
    "cql2/ne_110m_populated_places_simple.geojson",
    "ships/dma_ferry_2022.csv",
    "ships/dma_stream_2010.nmea",
    "ships/marinecadastre_nyharbor_2020.csv",
    "ships/suez_2021_bom_dayfirst.csv",
    "vehicles/austin_bus_2015-03-08.csv",
    "vehicles/mojstrovka_year1901.gpx",
])
def test_real_files(updraft, samples, tmp_path, name):
    accepted, _ = parse_account(updraft("import", samples / name, "--data", tmp_path).err)
    source, kept = (updraft("query", path, "--format", "jsonl").stdout
                    for path in (samples / name, tmp_path))
    if set(source.splitlines()) != set(kept.splitlines()):
        assert not as_written(kept) - as_written(source)
        assert by_value(kept) == Counter(set(by_value(source)))
    assert len(set(kept.splitlines())) == kept.count(b"\n") == accepted
    assert parse_account(updraft("import", samples / name, "--data", tmp_path).err)[0] == 0
    updraft("verify", tmp_path)


@pytest.mark.parametrize("names", [600, 12_000])
def test_records_that_each_have_a_few_of_many_fields(tmp_path, names):
    chance = random.Random(names)
    text = "".join(line(-step, [(f"f{n}", chance.choice(VALUES[:24]))
                                for n in chance.sample(range(names), 8)], id=f"t{step % 9}")
                   for step in range(names // 6))
    expected = [json.loads(each) | {"t": None} for each in text.splitlines()]
    for flags, order in ([], expected), (["--sort"], expected[::-1]):
        lines = run_updraft("query", "-", "--format", "jsonl", *flags, stdin=text).stdout
        assert [json.loads(each) | {"t": None} for each in lines.splitlines()] == order
    assert_round_trip(tmp_path / "data", text)


@pytest.mark.parametrize("kind, options", [("reduce", {}), ("window", {"size": "10s"})])
def test_a_bolt_that_names_its_fields_gets_them_all_from_history(tmp_path, kind, options):
    path, data = tmp_path / "reports.jsonl", tmp_path / "data"
    path.write_text("".join(line(step, [("key", step % 3), ("unread", 1), ("x", step)])
                            for step in range(100)))
    run_updraft("import", path, "--data", data)
    bolt = node("bolt", kind, 2, by=["key"], aggregate=["x=sum(x)"], **options)
    from_file, from_history = (run_job(tmp_path, [spout], [bolt]) for spout in (
        node("in", "file", path=path), node("in", "history", data=data)))
    assert sum(each["x"] for each in from_history) == sum(range(100))
    assert unordered(from_history) == unordered(from_file)
