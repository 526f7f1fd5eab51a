"""Topologies over the partitions of a DataFrame."""

import json

import pytest

from harness import node, run_updraft, write_topology
from scene import assert_same
from updraft_spark import run_bolts, run_topology

ZONES = """name,wkt
007,"POLYGON((-180 -60,0 -80,20 70,-180 60,-180 -60),(-50 0,-40 0,-40 10,-50 0))"
east,"POLYGON((-10 -90,180 -90,180 90,-10 50,-10 -90))"
"""


@pytest.fixture(scope="module")
def zones(spark, tmp_path_factory):
    path = tmp_path_factory.mktemp("zones") / "zones.csv"
    path.write_text(ZONES)
    spark.sparkContext.addFile(str(path))
    return path


@pytest.mark.parametrize("predicate", ["intersects", "nearest"])
def test_a_join_equals_the_commands(load, store, zones, predicate):
    frame = load(store, partitions=3)
    join = {"type": "join", "options": {"right": zones.name, "predicate": predicate}}
    schema = f"{frame.schema.toDDL()}, right_name string, right_index int, distance_m double"
    expected = run_updraft("join", store, zones, "--predicate", predicate, "--format", "jsonl")
    assert_same(run_bolts(frame, [join], schema), expected.stdout)


def test_a_topology_file_runs_by_target(load, store, tmp_path):
    where = "id IS NOT NULL AND t IS NOT NULL AND lon IS NOT NULL AND \"end\" IS NULL"
    path = write_topology(
        tmp_path, [node("in", "file", path="-")], [node("legs", "tracks"), node("out", "records")],
        [{"from": "in", "to": "legs"}, {"from": "legs", "to": "out"}])
    frame = load(store, filter=where, partitions=3)
    legs = run_topology(frame, path, "id string, t timestamp, leg int, reports long")
    assert_same(legs, run_updraft("tracks", store, "--filter", where, "--format", "jsonl").stdout)


def test_other_keys_meet_in_one_run_unless_told_not_to(spark):
    frame = spark.range(12, numPartitions=2).selectExpr("id % 2 odd")
    bolts = [{"type": "reduce", "options": {"by": ["odd"], "aggregate": ["n=count()"]}}]
    assert sorted(run_bolts(frame, bolts, "odd int, n int").collect()) == [(0, 6), (1, 6)]
    assert run_bolts(frame, bolts, "n int", shuffle=False).collect() == [(3,)] * 4


def test_text_stays_text(spark):
    texts = ["007", '{"a": 1}', "'; $(ls)\n"]
    frame = spark.createDataFrame([(text, [text, None]) for text in texts], ["a.b", "list"])
    bolt = {"type": "map", "options": {"set": ["c=concat(\"a.b\", '${HOME}$${')"]}}
    rows = run_bolts(frame.repartition(4), [bolt], "c string, list string").collect()
    assert {row.c: json.loads(row.list) for row in rows} == {
        text + "${HOME}$${": [text, None] for text in texts}


@pytest.mark.parametrize("lat, right, message", [
    (1.0, "absent.csv", "absent.csv.*No such file"),
    (91.0, "zones.csv", r"allowed_losses=\['bad_position'\]"),
])
def test_a_failure_or_a_loss_fails_the_task(spark, zones, lat, right, message):
    frame = spark.range(300_000, numPartitions=1).selectExpr("1 lon", f"if(id = 9, {lat}, 1) lat")
    with pytest.raises(Exception, match=message):
        run_bolts(frame, [{"type": "join", "options": {"right": right}}], "lon double").count()


def test_an_allowed_loss_costs_only_its_rows(spark):
    mixed = spark.sql("VALUES (1, 2), (1, 91), (null, null) AS rows(lon, lat)").coalesce(1)
    bad = spark.sql("SELECT 1 lon, 91 lat")
    assert run_bolts(mixed.union(bad), [], "lat double", ["bad_position"]).collect() == [(2,)]
    with pytest.raises(Exception, match="records were lost"):
        run_bolts(bad, [], "lat double").collect()


def test_a_column_that_cannot_be_sent_fails_the_task(spark):
    with pytest.raises(Exception, match='column "v" cannot go to Updraft: it has NaN'):
        run_bolts(spark.sql("SELECT double('NaN') v"), [], "v double").count()
    with pytest.raises(Exception, match='two columns are called "v"'):
        run_bolts(spark.sql("SELECT 1 v, 2 v"), [], "v double")
