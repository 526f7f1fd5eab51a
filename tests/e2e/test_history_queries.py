"""History answers as a scan of every row would, and reads little to do so.

UPDRAFT_SEED and UPDRAFT_QUERIES choose another or a longer run.
"""

import csv
import io
import json
import os
import random
from collections import Counter

import pytest

from harness import node, parse_cells, run_density, run_updraft, stream, write_topology
from history_model import (HOUR_MS, MOMENTS, WEEK_MS, Row, cells, count, explain, fleet,
                           import_rows, parse_rows, read_rows, some_condition, stored, world)
from model import MEASURES, WORLD, Grid, jsonl, scene, units
from spelling import epoch_ms, iso

SEED = int(os.environ.get("UPDRAFT_SEED", 1))
QUERIES = int(os.environ.get("UPDRAFT_QUERIES", 50))
ROWS = world(SEED, 6000)
GRIDS = [
    WORLD._replace(columns=4, rows=2),
    WORLD,
    Grid.over([5, 45, 11, 48], 60, 30),
    Grid.over([170, -10, -170, 70], 37, 91),
    Grid.over([-180, 85, 180, 90], 3, 50),
]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """Imports that overlap, in and out of order, and get smaller so that they stay apart."""
    data, rng, seen = tmp_path_factory.mktemp("store"), random.Random(SEED), set()
    left = list(ROWS)
    for share in [0.8, 0.8, 0.8, 0.8, 1]:
        rows = [row for row in left if rng.random() < share] + rng.sample(ROWS, 10)
        rows += rng.choices(rows + list(seen), k=200)
        if rng.random() < 0.5:
            rng.shuffle(rows)
        assert import_rows(data, rows, "--parallelism", rng.randint(1, 3)) == len(set(rows) - seen)
        seen.update(rows)
        left = [row for row in left if row not in seen]
    return data


@pytest.fixture(scope="module")
def compacted(store, tmp_path_factory):
    data = tmp_path_factory.mktemp("compacted") / "data"
    run_updraft("backup", store, "--to", data)
    run_updraft("compact", data)
    return data


def test_every_row_is_there_once(updraft, store, compacted):
    for data in store, compacted:
        assert stored(data) == Counter(ROWS)
        assert count(data) == len(ROWS)
        assert str(len(ROWS)) in updraft("verify", data).out.split()


@pytest.mark.parametrize("number", range(QUERIES))
def test_a_random_query_equals_a_scan(store, compacted, number):
    rng = random.Random(f"{SEED} {number}")
    condition = some_condition(rng, ROWS)
    data, expected = rng.choice([store, compacted]), condition.select(ROWS)
    flags = ["--filter", condition.cql, "--parallelism", rng.randint(1, 3)]

    assert stored(data, *flags) == Counter(expected), condition.cql
    assert count(data, *flags) == len(expected), condition.cql
    grid, measure = rng.choice(GRIDS), rng.choice(["reports", *MEASURES])
    found = run_density(data, *flags, *grid.flags, "--measure", measure)
    assert found == cells(expected, measure, grid), (condition.cql, measure, grid)


@pytest.mark.parametrize("measure", MEASURES)
def test_a_density_of_a_time_range_over_its_own_bounds(store, measure):
    first, end = MOMENTS[3] - HOUR_MS, MOMENTS[3] + HOUR_MS
    rows = [row for row in ROWS if not row.box and row.t is not None and first <= row.t < end]
    found = run_density(store, "--from", iso(first), "--until", iso(end), "--measure", measure,
                        "--expire", 900)
    assert found == cells(rows, measure, Grid.around(rows), expire=900)


def test_a_density_of_everything_over_its_own_bounds(store):
    grid = Grid.around([row for row in ROWS if not row.box])
    assert run_density(store) == cells(ROWS, "reports", grid)


@pytest.mark.parametrize("more", ["", " AND BBOX(geom, -180, -90, 180, 90)"])
def test_named_targets_come_in_time_order(store, more):
    rows = read_rows(store, "--filter", "id IN ('long 0', 'long 2', '0')" + more)
    for id in "long 0", "long 2", "0":
        assert [row.t for row in rows if row.id == id] == sorted(
            row.t for row in ROWS if row.id == id)


def test_a_shape_does_not_put_the_index_of_ids_out_of_use(tmp_path):
    rows = [Row("a", step, -step * 10**6, 0) for step in range(500)]
    import_rows(tmp_path, [*rows, Row("lake", 0, None, None, box=(0, 0, 1, 1))])
    plan = explain("query", tmp_path, "--format", "jsonl",
                   "--filter", "id = 'a' AND BBOX(geom, -180, -90, 180, 90)")
    assert (plan.index, parse_rows(plan.out)) == ("id", rows)


@pytest.mark.parametrize("measure", ["occupancy", "seconds"])
def test_of_reports_with_one_time_the_later_stays_the_newer(updraft, tmp_path, measure):
    ties = [Row(f"tie {n % 3}", 0, n * 7919 % 179 * 10**7, n) for n in range(1500)]
    reports = list(dict.fromkeys(Row(*each) for each in [*scene(5, WORLD, 2000), *ties]))
    for part in reports[:-300], reports[-300:-10], reports[-10:]:
        import_rows(tmp_path, part, "--parallelism", 2)
    for _ in range(2):
        found = run_density(tmp_path, *WORLD.flags, "--measure", measure, "--parallelism", 3)
        assert found == cells(reports, measure, WORLD)
        updraft("compact", tmp_path)


@pytest.mark.parametrize("selection, cell", [("--until=2024-01-01T10:11:00Z", "1,1,1"),
                                             ("--filter=id = 'b'", "2,2,1")])
def test_reports_that_are_not_selected_expire_nobody(updraft, tmp_path, selection, cell):
    path = tmp_path / "in.csv"
    path.write_text("id,t,lon,lat\na,2024-01-01T10:00:00Z,1,1\nb,2024-01-01T10:05:00Z,2,2\n"
                    "a,2024-01-01T10:10:00Z,1,1\na,2024-01-01T10:20:00Z,1,1\n")
    updraft("import", path, "--data", tmp_path / "data")
    for source in path, tmp_path / "data":
        result = updraft("density", source, "--measure=occupancy", "--expire=150", selection,
                         "--area=0,0,4,4", "--size=4x4")
        assert result.out.splitlines()[1:] == [cell]


def test_an_untimed_track_keeps_its_order(tmp_path):
    rows = [Row("a", None, step * 7919 % 179 * 10**7, step) for step in range(700)]
    for part in rows[:500], rows[500:]:
        import_rows(tmp_path, part)
    assert read_rows(tmp_path, "--filter", "id = 'a'") == rows


def test_any_answer_can_be_sorted(store):
    rows = read_rows(store, "--sort", "--filter", "t IS NOT NULL", "--parallelism", 3)
    assert [row.t for row in rows] == sorted(row.t for row in ROWS if row.t is not None)


def test_history_is_an_input_beside_others(store, compacted, tmp_path):
    extra = fleet(2, 3)
    (tmp_path / "extra.jsonl").write_text(jsonl(extra))
    found = stored(store, compacted, tmp_path / "extra.jsonl", "--filter", "speed = 1")
    assert found == Counter(row for row in [*ROWS, *ROWS, *extra] if row.speed == 1)


def test_one_store_is_imported_into_another(updraft, store, tmp_path):
    updraft("import", store, "--data", tmp_path)
    assert stored(tmp_path) == Counter(ROWS)


def test_an_unknown_property_lists_the_known_ones(updraft, store):
    error = updraft("query", store, "--filter", "sped > 1", status=2).err
    assert all(word in error for word in ("sped", "speed", "kind"))


def test_a_property_is_known_if_any_input_has_it(store, tmp_path):
    import_rows(tmp_path, [Row("plain", 0, 0, 0)])
    assert count(tmp_path, store, "--filter", "speed = 1") == sum(row.speed == 1 for row in ROWS)


def at(time, lon=8, lat=47):
    return Row("a", epoch_ms(time), units(lon), units(lat))


NOON = "2021-03-01T12:00:00Z"
# The filter's flags, the rows that it finds, and the rows that it must leave.
CASES = {
    "a circle over the pole": (
        ["--filter", "DWITHIN(geom, POINT(0 89.9), 25, kilometers)"],
        [at(NOON, 180, 89.9), at(NOON, -180, 89.9), at(NOON, 33, 90)], [at(NOON, 180, 89.8)]),
    "a large circle": (
        ["--filter", "DWITHIN(geom, POINT(-45 65.5), 3200, kilometers)"],
        [at(NOON, 90, 85)], [at(NOON, 135, 80)]),
    "a box across 180": (
        ["--filter", "BBOX(geom, 170, -10, -170, 10)"],
        [at(NOON, lon, 0) for lon in (175, -175, 180, -180)], [at(NOON, 0, 0)]),
    "the last day of a year": (
        ["--from", "2020-12-31", "--until", "2021-01-01"],
        [at("2020-12-31T00:00:00"), at("2020-12-31T23:59:59"), at("2020-12-31T23:59:59.999")],
        [at("2020-12-30T23:59:59.999"), at("2021-01-01T00:00:00")]),
    "the day before, which ends an index week": (
        ["--from", "2020-12-30", "--until", "2020-12-31"],
        [at("2020-12-30T23:59:59.999")], [at("2020-12-31T00:00:00"), at("2020-12-31T23:59:59")]),
    "AFTER leaves its own instant": (
        ["--filter", f"t AFTER {NOON}"],
        [at("2021-03-01T12:00:00.001"), at("9999-12-31T23:59:59.999")], [at(NOON)]),
    "BEFORE reaches the first year": (
        ["--filter", f"t BEFORE {NOON}"],
        [at("0001-01-01T00:00:00"), at("1969-12-31T23:59:59.999")],
        [at(NOON), at(NOON)._replace(t=None)]),
    "a second is an interval": (
        ["--filter", f"t DURING {NOON}/2021-03-01T12:00:01Z"],
        [at("2021-03-01T12:00:00.500")], [at(NOON), at("2021-03-01T12:00:01")]),
    "weeks that 16 bits would confuse": (
        ["--from", "2021-03-01", "--until", "2021-03-02"],
        [at(NOON)], [at(NOON)._replace(t=epoch_ms(NOON) + n * WEEK_MS) for n in (-65536, 65536)]),
    "ids that start alike": (
        ["--filter", "id = '12345678'"],
        [at(NOON)._replace(id="12345678")],
        [at(NOON)._replace(id=id) for id in ("1234567", "123456789", "12345678\0", None)]),
    "nothing can match": (["--filter", "id = 'a' AND id = 'b'"], [], [at(NOON)]),
}


@pytest.mark.parametrize("flags, found, left", CASES.values(), ids=CASES)
def test_cases(tmp_path, flags, found, left):
    import_rows(tmp_path, found + left)
    assert stored(tmp_path, *flags) == Counter(found)
    assert count(tmp_path, *flags) == len(found)


def test_every_format_can_be_written(updraft, store):
    def query(format):
        return updraft("query", store, "--filter", "id = 'long 1'", "--format", format)

    rows = parse_rows(query("jsonl").stdout)
    assert len(rows) == sum(row.id == "long 1" for row in ROWS)
    table = csv.DictReader(io.StringIO(query("csv").out))
    assert [epoch_ms(each["t"]) for each in table] == [row.t for row in rows]
    features = json.loads(query("geojson").out)["features"]
    assert [tuple(map(units, each["geometry"]["coordinates"])) for each in features] == [
        (row.lon, row.lat) for row in rows]
    again = updraft("query", "-", "--format", "jsonl", stdin=query("packed").stdout)
    assert parse_rows(again.stdout) == rows


def test_a_topology_replays_a_range_in_time_order(updraft, store, tmp_path):
    first, end = -WEEK_MS, WEEK_MS
    spout = node("past", "history", 2, "process", data=store, until=iso(end),
                 filter="kind IS NOT NULL", **{"from": iso(first)})
    bolts = [node("pace", "replay", speed="max"), node("out", "records", format="jsonl")]
    path = write_topology(tmp_path, [spout], bolts, [stream("past", "pace"), stream("pace", "out")])
    rows = parse_rows(updraft("run", path).stdout)
    assert Counter(rows) == Counter(
        row for row in ROWS if row.kind and row.t is not None and first <= row.t < end)
    assert [row.t for row in rows] == sorted(row.t for row in rows)


def test_serve_replays_a_range(serve, store):
    first, end = MOMENTS[3] - HOUR_MS, MOMENTS[3] + WEEK_MS
    rows = [row for row in ROWS if not row.box and row.t is not None and first <= row.t < end]
    server = serve("serve", store, "--from", iso(first), "--until", iso(end), "--speed", "max")
    server.wait_until(lambda _: server.density() == cells(rows, "occupancy", WORLD))
    server.wait_for(accepted=len(rows))


FLEET = fleet(100, 400)
FLEET_START = FLEET[0].t


@pytest.fixture(scope="module")
def harbour(tmp_path_factory):
    data = tmp_path_factory.mktemp("harbour")
    import_rows(data, FLEET)
    return data


@pytest.mark.parametrize("flags, index", [
    ([], "none"),
    (["--filter", "speed > 3"], "none"),
    (["--filter", "id = 'ship 1' OR speed > 3"], "none"),
    (["--filter", "id = 'ship 1'"], "id"),
    (["--filter", "id IN ('ship 1', 'ship 2') AND BBOX(geom, 0, 0, 50, 50)"], "id"),
    (["--filter", "BBOX(geom, 8, 47, 9, 48)"], "z3"),
    (["--from", iso(FLEET_START + HOUR_MS)], "z3"),
])
def test_the_index_follows_from_the_filter(harbour, flags, index):
    assert explain("query", harbour, "--count", *flags).index == index


@pytest.mark.parametrize("cql", [
    "id = 'ship 7'",
    f"BBOX(geom, 8, 47, 8.2, 47.2) AND t < TIMESTAMP('{iso(FLEET_START + 300_000)}')",
    "DWITHIN(geom, POINT(8.5 46.5), 9, kilometers)",
])
def test_a_narrow_query_reads_few_blocks(harbour, cql):
    whole = explain("query", harbour, "--format", "packed")
    narrow = explain("query", harbour, "--filter", cql, "--format", "jsonl")
    assert narrow.out and 0 < narrow.blocks_read <= whole.blocks_read / 5
    assert narrow.keys_read < whole.keys_read


@pytest.mark.parametrize("cql, rows", [
    (None, len(FLEET)),
    ("BBOX(geom, 0, 40, 20, 50)", len(FLEET)),
    ("BBOX(geom, 0, 40, 20, 50) AND t AFTER 2020-01-01T00:00:00Z", len(FLEET)),
    ("S_INTERSECTS(geom, POLYGON((0 40, 20 40, 8 60, 0 40)))", len(FLEET)),
    ("id = 'ship 7'", 400),
    ("BBOX(geom, 100, 0, 110, 10)", 0),
    ("t BEFORE 2020-01-01T00:00:00Z", 0),
    ("id = 'nobody'", 0),
])
def test_keys_alone_settle_a_count(harbour, cql, rows):
    plan = explain("query", harbour, "--count", *(["--filter", cql] if cql else []))
    assert (int(plan.out), plan.blocks_read, plan.settled > 0) == (rows, 0, rows > 0)


def test_only_blocks_on_the_edge_are_read_for_a_count(harbour):
    plan = explain("query", harbour, "--count", "--filter", "BBOX(geom, 0, 40, 8, 50)")
    assert int(plan.out) == sum(row.lon <= units(8) for row in FLEET)
    assert 0 < plan.blocks_read < plan.settled


def test_keys_alone_settle_a_coarse_density(harbour):
    coarse = WORLD._replace(columns=8, rows=4)
    plan = explain("density", harbour, *coarse.flags)
    assert (parse_cells(plan.out), plan.blocks_read) == (cells(FLEET, "reports", coarse), 0)

    finer = Grid.over([7.5, 46, 9, 48], 3, 4)
    plan = explain("density", harbour, *finer.flags)
    assert parse_cells(plan.out) == cells(FLEET, "reports", finer)
    assert plan.blocks_read > 0 and plan.settled > 0
