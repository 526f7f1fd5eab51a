"""Joins as users run them. The predicates are tested against GEOS in tests/unit/test_join.c."""

import csv
import json
import math
import random

import pytest

from harness import node, parse_account, run_updraft, stream, write_topology

DEGREE_M = math.radians(6371008.8)
POINTS = "id,t,lon,lat,alt\nin,3,0.5,0.5,10\nboth,2,1,0.5,20\nout,1,-1,0.5,30\n"


def box(west, south, east, north):
    ring = [[west, south], [east, south], [east, north], [west, north], [west, south]]
    return {"type": "Polygon", "coordinates": [ring]}


def line(*positions):
    return {"type": "LineString", "coordinates": list(positions)}


def point(*position):
    return {"type": "Point", "coordinates": position}


def feature(geometry, **properties):
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def write(path, *features):
    path.write_text("".join(json.dumps(each) + "\n" for each in features))
    return path


def join(left, right, *options):
    """LEFT is a path, or else the text of standard input."""
    name, text = ("-", left) if isinstance(left, str) else (left, "")
    result = run_updraft("join", name, right, *options, "--format", "jsonl", stdin=text)
    return [json.loads(row) for row in result.stdout.splitlines()]


def columns(records, *names):
    return [tuple(record.get(name) for name in names) for record in records]


@pytest.fixture
def squares(tmp_path):
    return write(
        tmp_path / "squares.jsonl",
        feature(box(0, 0, 1, 1), name="the western square", kind="a"),
        feature(box(1, 0, 2, 1), name="east", kind="b", index=7),
        feature(box(50, 0, 51, 1), name="empty", kind="b"),
    )


def test_a_pair_has_the_fields_of_both_sides(squares):
    assert run_updraft("join", "-", squares, stdin=POINTS).out == (
        "id,t,lon,lat,alt,right_index,right_name,right_kind,right_source_index\n"
        "in,1970-01-01T00:00:03Z,0.5,0.5,10,0,the western square,a,\n"
        "both,1970-01-01T00:00:02Z,1,0.5,20,0,the western square,a,\n"
        "both,1970-01-01T00:00:02Z,1,0.5,20,1,east,b,7\n"
    )


@pytest.mark.parametrize("options, pairs", [
    (["--predicate", "within"], [("in", 0)]),
    (["--predicate", "touches", "--left"], [("in", None), ("both", 0), ("both", 1), ("out", None)]),
    (["--filter", "alt > 10", "--right-filter", "kind = 'b'"], [("both", 1)]),
    (["--predicate", "nearest"], [("in", 0), ("both", 0), ("out", 0)]),
    (["--predicate", "nearest", "--distance", "111000"], [("in", 0), ("both", 0)]),
    (["--predicate", "within-distance", "--distance", "60000", "--sort"],
     [("both", 0), ("both", 1), ("in", 0), ("in", 1)]),
])
def test_pairs_and_their_count(squares, options, pairs):
    assert columns(join(POINTS, squares, *options), "id", "right_index") == pairs
    assert join(POINTS, squares, *options, "--count") == [len(pairs)]


def test_counts_per_right_feature_include_those_with_none(squares):
    counts = join(POINTS, squares, "--per-right", "--right-fields", "name", "--parallelism", 3)
    assert [list(row.values()) for row in counts] == [
        [0, "the western square", 2], [1, "east", 1], [2, "empty", 0]]
    drawn = run_updraft("join", "-", squares, "--per-right", "--format", "geojson", stdin=POINTS)
    assert json.loads(drawn.out)["features"][2]["geometry"] == box(50, 0, 51, 1)


def test_distances_and_circles_across_180_and_the_pole(tmp_path):
    right = write(tmp_path / "right.jsonl", feature(point(-179.9, 0), radius=30000),
                  feature(point(0, 89.9)))
    left = "id,lon,lat\nnear,179.9,0\nfar,179,0\npolar,180,89.9\n"
    assert columns(join(left, right), "id", "right_lon") == [("near", -179.9)]
    distances = [pair["distance_m"] for pair in join(left, right, "--predicate", "nearest")]
    assert distances == pytest.approx([0, 1.1 * DEGREE_M - 30000, 0.2 * DEGREE_M], abs=0.001)


@pytest.mark.parametrize("predicate, names", [
    ("intersects", ["round", "small", "corner", "through"]),
    ("within", ["small"]),
    ("contains", ["round"]),
    ("overlaps", ["corner"]),
    ("crosses", ["through"]),
])
def test_shapes_against_a_circle(tmp_path, predicate, names):
    shapes = dict(round=box(-2, -2, 2, 2), small=box(0, 0, 0.7, 0.7), corner=box(0, 0, 0.8, 0.8),
                  through=line([-3, 0.9], [3, 0.9]), apart=box(0.8, 0.8, 2, 2))
    left = write(tmp_path / "left.jsonl", *(feature(s, label=n) for n, s in shapes.items()))
    right = write(tmp_path / "right.jsonl", feature(point(0, 0), radius=DEGREE_M))
    assert [pair["label"] for pair in join(left, right, "--predicate", predicate)] == names


def test_computed_fields(tmp_path, squares):
    left = write(tmp_path / "roads.jsonl", feature(line([0.75, 0], [1.5, 0]), right_kind="own"),
                 feature(line([9, 9], [8, 8])))
    pairs = join(left, squares, "--left", "--field", "geom=intersection(geom, right_geom)",
                 "--field", f"degrees=length(geom) / {DEGREE_M}")
    assert [pair["degrees"] for pair in pairs] == pytest.approx([0.25, 0.5, 0])
    assert pairs[1]["geom"] == line([1, 0], [1.5, 0])
    assert columns(pairs[:1], "right_kind", "source_right_kind") == [("a", "own")]


def test_a_bad_left_geometry_is_rejected_and_a_crooked_one_is_mended(tmp_path, squares):
    bow_tie = {"type": "Polygon", "coordinates": [[[0, 0], [1, 1], [1, 0], [0, 1], [0, 0]]]}
    flat = {"type": "Polygon", "coordinates": [[[0, 0], [1, 1], [0, 0], [0, 0]]]}
    left = write(tmp_path / "left.jsonl", feature(line([0, 0])), feature(box(0, 0, 1e6, 1e6)),
                 feature(flat, id="flat"), feature(bow_tie), feature(box(360, 0, 360.5, 1)))
    result = run_updraft("join", left, squares, "--predicate", "within", "--right-fields", "kind")
    assert parse_account(result.err) == (2, {"bad_position": 3})
    assert all(place in result.err for place in ["line 1: ", "line 2: ", '"flat": ']), result.err
    assert len(result.out.splitlines()) == 1 + 2


def test_order_and_counts_do_not_depend_on_the_tasks(tmp_path, squares):
    dice = random.Random(1)
    places = [(f"{n:020}", dice.randrange(-10, 30) / 10) for n in range(20000)]
    left = tmp_path / "left.csv"
    left.write_text("id,lon,lat\n" + "".join(f"{name},{lon},0.5\n" for name, lon in places))
    expected = [(name, i) for name, lon in places for i in (0, 1) if 0 <= lon - i <= 1]
    for options in [[], ["--sort"]]:
        pairs = join(left, squares, "--parallelism", 3, "--right-fields", "index", *options)
        assert columns(pairs, "id", "right_index") == expected
    counts = join(left, squares, "--parallelism", 3, "--per-right")
    assert [row["count"] for row in counts] == [[i for _, i in expected].count(n) for n in range(3)]


def test_a_history_on_either_side(tmp_path, squares):
    data = tmp_path / "data"
    run_updraft("import", "-", "--data", data, stdin=POINTS)
    assert join(data, squares, "--count") == [3]
    pairs = join(squares, data, "--predicate", "contains", "--right-filter", "alt < 30")
    assert columns(pairs, "kind", "right_id", "right_t", "right_alt") == [
        ("a", "in", "1970-01-01T00:00:03Z", 10)]


def test_a_live_input_gives_pairs_as_they_come(background, redis_server, squares):
    process = background("join", redis_server.url, squares)
    for lon, name in [(1.5, "east"), (50.5, "empty")]:
        redis_server.add(json.dumps({"id": "a", "t": 1700000000, "lon": lon, "lat": 0.5}))
        assert json.loads(process.stdout.readline())["right_name"] == name


def test_a_join_bolt_feeds_other_bolts(tmp_path, squares):
    (tmp_path / "in.csv").write_text(POINTS)
    topology = write_topology(
        tmp_path,
        [node("in", "file", path=tmp_path / "in.csv")],
        [node("join", "join", 2, "process", right=squares, field=["twice=2 * alt"]),
         node("some", "filter", filter="right_kind = 'a' AND twice = 40"),
         node("out", "records", count=True)],
        [stream("in", "join"), stream("join", "some"), stream("some", "out")],
    )
    assert run_updraft("run", topology).out == "1\n"


@pytest.mark.parametrize("options, words", [
    (["--predicate", "within-distance"], "needs a distance"),
    (["--distance", "5"], "a distance is for"),
    (["--per-right", "--left"], "no pairs"),
    (["--right-filter", "sort = 1"], 'unknown property "sort"'),
    (["--right-fields", "name,sort"], '"sort"'),
    (["--field", "area(geom)"], "NAME=EXPRESSION"),
    (["--field", "a=area(right_shape)"], 'unknown property "right_shape"'),
])
def test_usage_errors(squares, options, words):
    result = run_updraft("join", "-", squares, *options, stdin=POINTS, status=2)
    assert words in result.err and result.out == ""


@pytest.mark.parametrize("table, left, right", [
    ("states2021_x_countries", "opensky_states_all_2021.json", "ne_50m_admin_0_countries"),
    ("states2021_x_fir", "opensky_states_all_2021.json", "fir_vatspy"),
    ("switzerland_x_countries", "switzerland_2018-08-01.csv", "ne_50m_admin_0_countries"),
])
def test_real_points_in_real_polygons(samples, table, left, right):
    with (samples / f"polygons/join_{table}.tsv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    counts = join(samples / "aircraft" / left, samples / f"polygons/{right}.geojson", "--per-right")
    assert {row["right_index"]: row["count"] for row in counts if row["count"]} == {
        int(row["feature_index"]): int(row["points_inside"]) for row in rows}
