"""The layers of a history and of loaded files give what `query` and `tracks` do."""

import json
import pathlib
import random
import re
import shutil
import urllib.parse

import pytest

from consumers import log_topology, records as numbered_lines
from harness import Server, node, run_query, run_updraft, stream, write_topology
from spelling import json_lines

START_MS = 1_700_000_000_000
KINDS = {"whole": [1, 2], "wide": [1, 1234567890123456789], "huge": [1, 10 ** 30],
         "real": [1, 2.5], "flag": [True, None], "mixed": [1, "one"], "list": [[1], {"a": 1}]}


def report(id, seconds, lon, lat, **fields):
    return {"id": id, "t": START_MS + 1000 * seconds, "lon": lon, "lat": lat, **fields}


def make_reports():
    reports = [report("long", n, n / 1000, 1, n=n % 97) for n in range(10_100)]
    reports += [report(f"short {n}", step, n / 100, 5 + step, n=n)
                for n in range(1100) for step in range(2)]
    reports += [report("a_b.c/é", seconds, lon, -10) for seconds, lon in
                [(0, 20), (60, 30), (120, 40), (9000, 179), (9060, -179), (20_000, 0)]]
    reports += [report("twin", 0, 3, 3, **{name: values[n] for name, values in KINDS.items()})
                for n in range(2)]
    reports += [{"id": "untimed", "lon": 60 + n, "lat": 60} for n in range(3)]
    return reports + [{"lon": 4, "lat": 4, "n": n} for n in range(2)]


def make_shapes():
    """On whole degrees, so that many merely touch a box."""
    chance = random.Random(1)
    for n in range(1500):
        x, y, size = chance.randrange(-40, 40), chance.randrange(-40, 40), chance.randrange(1, 9)
        outer = [[x, y], [x + 4 * size, y], [x, y + 4 * size], [x, y]]
        hole = [[x + 1, y + 1], [x + 1, y + 2 * size], [x + 2 * size, y + 1], [x + 1, y + 1]]
        kind, coordinates = [("Point", [x, y]), ("LineString", outer[1:3]),
                             ("Polygon", [outer, hole])][n % 3]
        yield {"type": "Feature", "properties": {"n": n}, **({"id": n % 7} if n < 20 else {}),
               "geometry": {"type": kind, "coordinates": coordinates}}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("layers")
    data, shapes = folder / "data", folder / "shapes.geojson"
    reports = make_reports()
    for half in reports[::2], reports[1::2]:
        run_updraft("import", "-", "--data", data, stdin=json_lines(half))
    shapes.write_text(json.dumps({"type": "FeatureCollection", "features": list(make_shapes())}))
    server = Server("serve", data, "--speed", "max", "--layer", f"shapes={shapes}")
    server.inputs = {"history": data, "shapes": shapes}
    yield server
    server.close()


def get(server, path, **parameters):
    return server.get(f"{path}?{urllib.parse.urlencode(parameters, quote_via=urllib.parse.quote)}")


def records(server, layer, **parameters):
    return [json.loads(line) for line in get(server, f"/api/layers/{layer}", **parameters).split(
        "\n")[:-1]]


def page(server, layer, **parameters):
    return json.loads(get(server, f"/ogc/collections/{layer}/items", **parameters))


def ids(server, layer, **parameters):
    return [each["id"] for each in page(server, layer, limit=99999, **parameters)["features"]]


def unordered(rows):
    return sorted(json.dumps(row, sort_keys=True) for row in rows)


def test_fields_have_the_narrowest_type_that_holds_their_values(server):
    fields = json.loads(server.get("/ogc/collections/history/queryables"))["properties"]
    types = {"whole": "integer", "wide": "integer", "huge": "number", "real": "number",
             "flag": "boolean", "mixed": "string"}
    assert {name: fields[name]["type"] for name in types} == types


@pytest.mark.parametrize("cql", ["true", "BBOX(geom, 2, 0, 9, 5.5)", "n > 50 OR id = 'twin'",
                                 "id IN ('long', 'short 7') AND n < 60"])
def test_a_page_at_any_offset_is_a_slice_of_what_query_finds(server, cql):
    expected = run_query(server.inputs["history"], "--filter", cql).records
    found = records(server, "history", filter=cql)
    assert found == expected
    for offset in [len(found) + 1, len(found) - 3, 4097, 5]:
        some = page(server, "history", filter=cql, offset=offset, limit=5)
        assert some["numberMatched"] == len(found)
        assert [each["geometry"]["coordinates"] for each in some["features"]] == [
            [each["lon"], each["lat"]] for each in found[offset:offset + 5]]


@pytest.mark.parametrize("layer", ["history", "tracks", "shapes"])
def test_ids_are_unique_plain_and_lead_to_their_features(server, layer):
    every = ids(server, layer, properties="id")
    assert len(set(every)) == len(every)
    assert all(re.fullmatch(rf"{layer}\.[A-Za-z0-9_.-]+", id) for id in every)
    for id in every[:20] + sorted(every)[:12] + sorted(every)[-3:]:
        assert json.loads(server.get(f"/ogc/collections/{layer}/items/{id}"))["id"] == id
    assert server.request(f"/ogc/collections/{layer}/items/{every[0]}x")[0] == 404


def test_sorted_pages_follow_one_another(server):
    expected = sorted((each for each in make_reports() if each.get("n", 0) > 90),
                      key=lambda each: (-each["n"], each["t"], each["id"]))
    for offset in 0, 700, 1400, 100:
        some = page(server, "history", filter="n > 90", sortby="-n,t,id", offset=offset, limit=700)
        assert [each["geometry"]["coordinates"] for each in some["features"]] == [
            [each["lon"], each["lat"]] for each in expected[offset:offset + 700]]


def test_tracks_are_the_lines_that_the_command_makes(server):
    made = run_updraft("tracks", server.inputs["history"], "--format", "jsonl").out.splitlines()
    lines = [{name: value for name, value in leg.items() if name != "leg"}
             for leg in map(json.loads, made) if leg["geom"]["type"] != "Point"]
    assert unordered(records(server, "tracks")) == unordered(lines)


def test_tracks_of_more_short_runs_than_are_kept_at_once(serve, tmp_path):
    starts = {f"t{n}": n * 7919 % 10_000 / 100 for n in range(70_000)}
    rows = "".join(f"{id},{START_MS + step},{lon},{step}\n" for step in range(2)
                   for id, lon in starts.items())
    run_updraft("import", "-", "--data", tmp_path / "data", stdin="id,t,lon,lat\n" + rows)
    lines = records(serve("serve", tmp_path / "data", "--speed", "max"), "tracks")
    assert [(line["id"], line["geom"]["coordinates"]) for line in lines] == [
        (id, [[lon, 0], [lon, 1]]) for id, lon in sorted(starts.items())]


@pytest.mark.parametrize("bbox, start_s", [("24,-11,25,-9", 0), ("179.5,-11,179.6,-9", 9000)])
def test_a_track_that_only_passes_through_a_box_is_found_whole(server, bbox, start_s):
    [found] = page(server, "tracks", bbox=bbox)["features"]
    assert found["id"] == f"tracks.a__b_2ec_2f_c3_a9.{START_MS + 1000 * start_s}"
    assert found == {**found, **page(server, "tracks", filter="id = 'a_b.c/é'")["features"][
        start_s > 0]}


def test_a_span_cuts_a_track_and_leaves_its_id(server):
    span = "2023-11-14T22:14:20Z/2023-11-14T22:15:20Z"
    [found] = page(server, "tracks", bbox="0,-11,90,-9", datetime=span)["features"]
    assert found["geometry"]["coordinates"] == [[30, -10], [40, -10]]
    assert found["id"].endswith(f".{START_MS}")


@pytest.mark.parametrize("cql", [
    "S_INTERSECTS(geom, BBOX(3, 3, 4, 4))", "S_INTERSECTS(geom, BBOX(30, -5, -30, 5.5))",
    "S_DISJOINT(geom, BBOX(-20, -20, 20, 20))", "S_WITHIN(geom, BBOX(-20, -20, 20, 20))",
    "NOT S_TOUCHES(geom, BBOX(0, 0, 9, 9))", "S_CONTAINS(geom, BBOX(3, 3, 3.5, 3.5))",
    "S_INTERSECTS(geom, BBOX(-9, 0, -8, 1)) AND S_INTERSECTS(geom, BBOX(1, 0, 2, 1))",
    "S_INTERSECTS(geom, POLYGON((0 0, 30 0, 0 30, 0 0))) OR n < 9",
    "DWITHIN(geom, POINT(5 5), 900, kilometers) AND n > 700",
])
def test_the_index_of_a_file_finds_what_a_full_scan_does(server, cql):
    expected = [each["n"] for each in run_query(server.inputs["shapes"], "--filter", cql).records]
    assert expected and [each["n"] for each in records(server, "shapes", filter=cql)] == expected
    some = page(server, "shapes", filter=cql, offset=len(expected) - 1)
    assert [each["properties"]["n"] for each in some["features"]] == expected[-1:]


def test_ids_of_a_stored_history_outlast_compaction_and_releases(tmp_path, serve):
    shutil.copytree(pathlib.Path(__file__).parent / "stored/format-1/history", tmp_path / "history")
    server = serve("serve", tmp_path, "--speed", "max")
    before = ids(server, "history", properties="id")
    segments = set((tmp_path / "history").glob("*.segment"))
    run_updraft("compact", tmp_path)
    assert set((tmp_path / "history").glob("*.segment")) != segments
    assert sorted(ids(server, "history", properties="id")) == sorted(before)
    assert max(before).endswith("boat_2040.1700000004040.60fb9666a7dd3bb4")


def test_the_zones_layer_follows_edits(serve):
    server = serve("serve")
    for name in "ab":
        circle = b'{"type": "Circle", "coordinates": [8, 47], "radius": 200}'
        assert server.request(f"/api/zones/{name}", circle, method="PUT")[0] < 300
        assert ids(server, "zones", bbox="7,46,9,48")[-1] == f"zones.{name}"


@pytest.mark.parametrize("layers, cause", [
    (["roads"], "must be NAME=FILE"), (["a b={}"], "letters, digits"),
    (["history={}"], "built-in"), (["a={}", "a={}"], "another layer"),
])
def test_a_bad_layer_is_refused_before_serving(reports_file, layers, cause):
    options = [f"--layer={layer.format(reports_file)}" for layer in layers]
    assert cause in run_updraft("serve", "--port", 0, *options, status=2).err


@pytest.mark.parametrize("command", [["check"], ["run", "--port", 0]], ids=["check", "run"])
def test_a_topology_may_not_take_a_built_in_name(tmp_path, command):
    topology = write_topology(tmp_path, [node("in", "post")], [node("out", "layer", name="tracks")],
                              [stream("in", "out")])
    assert '"tracks" is the name of a built-in' in run_updraft(*command, topology, status=2).err


def test_deleted_events_are_left_out_and_damaged_ones_are_a_gap(tmp_path, serve):
    data, path = tmp_path / "data", tmp_path / "records.jsonl"
    for first, last in (1, 10), (11, 3010):
        shutil.rmtree(data / "events", ignore_errors=True)
        path.write_text(numbered_lines(first, last))
        run_updraft("run", log_topology(tmp_path, node("in", "file", path=path)), "--data", data)
    [segment] = data.glob("events/*.events")
    spoilt = bytearray(segment.read_bytes())
    spoilt[spoilt.index(b"UPDEVNT1", 1) + 100] ^= 1
    segment.write_bytes(spoilt)
    server = serve("run", log_topology(tmp_path, node("in", "post")), "--data", data)
    before, gap, after = (found := page(server, "events", offset=1023, limit=3))["features"]
    assert found["numberMatched"] == 3000 - 1024 + 1 == len(ids(server, "events"))
    assert [each["id"] for each in (before, gap, after)] == [
        "events.1034", "events.2058", "events.2059"]
    assert gap["geometry"] is None and gap["properties"]["missing"] == 1024
    assert ids(server, "events", filter="type = 'gap'") == [gap["id"]]
    assert json.loads(server.get("/ogc/collections/events/items/events.2058"))["id"] == gap["id"]
    for number in 5, 2000:
        assert server.request(f"/ogc/collections/events/items/events.{number}")[0] == 404
