"""What a map asks for, against the commands that answer the same questions."""

import gzip
import json
import random
import time
import urllib.parse

import pytest

from harness import (
    Server,
    node,
    run_density,
    run_query,
    run_updraft,
    stream,
    wait_until,
    write_topology,
)
from model import MEASURES, START_MS
from spelling import json_lines
from viewer import DELTA, SNAPSHOT, FrameReader

EXPIRE_S = 45
END_S = 290
ODD_ID = "<img src=x onerror=alert(1)> \"it's\" \\ a long id"
ODD_FIELD = '高度 "m"'
HERE, ACROSS_180 = (6, 45, 10, 49), (178.5, -2, -178.5, 2)
AREAS = [pytest.param(HERE, id="here"), pytest.param(ACROSS_180, id="across 180")]
FILTERS = ["", "alt > 5000", "former = 1 OR alt < 6000", "id = 't7'"]


def spell(seconds):
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(START_MS // 1000 + seconds))


def make_reports():
    """Targets fall silent at random. Only those that have long expired have `former`."""
    chance = random.Random(10)
    reports = []
    for number in range(120):
        lon, lat = (8, 47) if number % 2 else (180, 0)
        last_s = END_S if number < 60 else chance.randrange(0, END_S)
        for seconds in range(0, last_s + 1, 10):
            report = {
                "id": ODD_ID if number == 3 else f"t{number}",
                "t": spell(seconds),
                "lon": round((lon + chance.uniform(-3, 3) + 180) % 360 - 180, 5),
                "lat": round(lat + chance.uniform(-3, 3), 5),
                "alt": chance.randrange(10000),
            }
            report.update({"former": 1} if last_s < 150 else {})
            report.update({ODD_FIELD: ODD_ID, "up": True, "tags": [1]} if number == 3 else {})
            reports.append(report)
    return sorted(reports, key=lambda report: report["t"])


REPORTS = make_reports()


def post(server, reports):
    body = json_lines(reports).encode()
    assert server.request("/api/reports", body)[0] == 200


def ask(server, path, status=200, **parameters):
    given = {name: value for name, value in parameters.items() if value not in ("", None)}
    answered, _, body = server.request(f"{path}?{urllib.parse.urlencode(given, doseq=True)}")
    assert answered == status, body
    return body


def ask_json(server, path, status=200, **parameters):
    return json.loads(ask(server, path, status, **parameters))


def present(record):
    return {name: value for name, value in record.items() if value is not None}


def records_of(table):
    return [present(dict(zip(table["columns"], row, strict=True))) for row in table["rows"]]


def by_id(records):
    return sorted(map(present, records), key=lambda record: record["id"])


def commas(area):
    return ",".join(map(str, area))


def within(area, cql):
    return f"BBOX(geom, {commas(area)})" + (f" AND ({cql})" if cql else "")


def filter_option(cql):
    return ["--filter", cql] if cql else []


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("map") / "data"


@pytest.fixture(scope="module")
def server(folder):
    server = Server("serve", "--data", folder, "--expire", EXPIRE_S)
    try:
        post(server, REPORTS)
        wait_until(lambda: int(ask(server, "/api/history/query", count="true")) == len(REPORTS))
        server.wait_for(targets=len({each["id"] for each in REPORTS if each["t"] > spell(245)}))
        yield server
    finally:
        server.close()


def state_at(folder, seconds, cql):
    options = ["--at", spell(seconds), "--expire", EXPIRE_S, "--format", "jsonl"]
    return run_updraft("state", folder, *options, *filter_option(cql)).out


def heat(server, area, **parameters):
    frame = FrameReader(server.status())
    frame.apply(ask(server, "/api/heat", area=commas(area), size="100x100", **parameters))
    assert frame.header.kind == SNAPSHOT
    return frame


def density_for(frame, source, measure, *options, stdin=""):
    size = f"{1 << 20 - frame.header.level}x{1 << 19 - frame.header.level}"
    options = ["--area", "-180,-90,180,90", "--size", size, "--measure", measure, *options]
    cells = run_density(source, *options, stdin=stdin)
    return {cell: weight for cell, weight in cells.items() if frame.sees(cell)}


def test_about(server):
    about = ask_json(server, "/api/about")
    fields = [(field["name"], field["type"]) for field in about.pop("fields")]
    assert fields[:4] == [("id", "text"), ("t", "time"), ("lon", "number"), ("lat", "number")]
    assert dict(fields[4:]) == {
        "alt": "number",
        "former": "number",
        ODD_FIELD: "text",
        "up": "boolean",
        "tags": "json",
    }
    assert about.pop("events")["last"] == 0
    assert about.pop("zones")["count"] == 0
    assert about == {
        "may_write": True,
        "has_write_token": False,
        "root_url": server.url.rstrip("/"),
        "has_targets": True,
        "expire": str(EXPIRE_S),
        "history": {"first": spell(0), "last": spell(END_S)},
    }


def test_about_follows_tokens_and_edits(serve, data):
    server = serve("serve", "--data", data, env={"UPDRAFT_WRITE_TOKEN": "secret"})
    before = ask_json(server, "/api/about")
    assert (before["may_write"], before["has_write_token"]) == (False, True)
    assert before["history"] == {"first": None, "last": None} and "expire" not in before
    zone = {"type": "Polygon", "coordinates": [[[0, 0], [1, 0], [1, 1], [0, 0]]]}
    server.request("/api/zones/z?token=secret", json.dumps(zone).encode(), method="PUT")
    after = ask_json(server, "/api/about", token="secret")
    assert after["may_write"] and after["zones"]["count"] == 1
    assert after["zones"]["edition"] != before["zones"]["edition"]


@pytest.mark.parametrize("area", AREAS)
@pytest.mark.parametrize("cql", FILTERS)
@pytest.mark.parametrize("seconds", [None, 95])
def test_targets_and_their_heat_are_the_state(server, folder, area, cql, seconds):
    moment = seconds and spell(seconds)
    table = ask_json(server, "/api/targets", area=commas(area), filter=cql, time=moment)
    inside = state_at(folder, seconds or END_S, within(area, cql)).splitlines()
    assert table["complete"] and by_id(records_of(table)) == by_id(map(json.loads, inside))
    assert inside or cql.startswith("id")
    frame = heat(server, area, measure="occupancy", filter=cql, time=moment)
    state = state_at(folder, seconds or END_S, cql)
    assert frame.cells == density_for(frame, "-", "reports", stdin=state)


@pytest.mark.parametrize("area", AREAS)
@pytest.mark.parametrize("cql", FILTERS[:2])
@pytest.mark.parametrize("measure", MEASURES[1:])
def test_heat_of_a_span_is_the_density(server, folder, area, cql, measure):
    frame = heat(server, area, measure=measure, filter=cql, time=f"{spell(50)}/{spell(200)}")
    options = ["--from", spell(50), "--until", spell(201), *filter_option(cql)]
    assert frame.cells and frame.cells == density_for(frame, folder, measure, *options)
    heaviest = max(frame.cells.values()) * (1000 if measure == "seconds" else 1)
    assert heaviest <= frame.header.peak < 2.5 * heaviest


@pytest.mark.parametrize("area", AREAS)
def test_live_heat_is_what_a_viewer_gets(server, watch, area):
    viewer, frame = watch(server), heat(server, area, measure="occupancy")
    viewer.look(area, [100, 100])
    assert (frame.header.view, frame.cells) == (viewer.header.view, viewer.cells)


@pytest.mark.parametrize("area", AREAS)
def test_targets_of_a_span_are_the_newest_that_match(server, folder, area):
    span = f"{spell(50)}/{spell(200)}"
    table = ask_json(server, "/api/targets", area=commas(area), filter="alt > 5000", time=span)
    options = ["--from", spell(50), "--until", spell(201), "--filter", within(area, "alt > 5000")]
    matches = sorted(run_query(folder, *options).records, key=lambda record: record["t"])
    assert matches
    assert by_id(records_of(table)) == by_id({each["id"]: each for each in matches}.values())


@pytest.mark.parametrize("moment", [None, spell(95), f"{spell(0)}/{spell(95)}"])
def test_limit_and_fields(server, moment):
    count = len(ask_json(server, "/api/targets", time=moment)["rows"])
    for limit, all_or_none, rows in [(count, True, count), (count - 1, True, 0), (7, False, 7)]:
        shape = dict(limit=limit, all_or_none=str(all_or_none).lower(), field=["none", "lat"])
        table = ask_json(server, "/api/targets", time=moment, **shape)
        assert (table["complete"], len(table["rows"])) == (limit == count, rows)
        assert table["columns"] == ["id", "t", "lon", "lat", "none"]
        assert all(row[4] is None for row in table["rows"])


@pytest.mark.parametrize("moment", [None, spell(END_S)])
def test_text_stays_intact(server, moment):
    quoted = "'" + ODD_ID.replace("\\", "\\\\").replace("'", "''") + "'"
    newest = [report for report in REPORTS if report["id"] == ODD_ID][-1]
    for cql in [f"id = {quoted}", f'"高度 ""m""" = {quoted}']:
        assert records_of(ask_json(server, "/api/targets", filter=cql, time=moment)) == [newest]


def test_seconds_of_late_reports_and_ends(serve, data):
    """A second import puts reports between those that are stored."""
    marked = [{**each, "end": index % 11 == 0} for index, each in enumerate(REPORTS)]
    nameless = [{"t": spell(5), "lon": 8, "lat": 47}, {"t": spell(9), "lon": 8, "lat": 47}]
    late = [each for each in marked if each["t"] == spell(100)]
    for part in [[each for each in marked if each["t"] != spell(100)] + nameless, late]:
        run_updraft("import", "-", "--data", data, stdin="\n".join(map(json.dumps, part)))
        server = serve("serve", "--data", data)
        for measure in MEASURES[1:]:
            frame = heat(server, HERE, measure=measure)
            assert frame.cells == density_for(frame, data, measure)
        server.stop()


@pytest.mark.parametrize("measure", MEASURES)
def test_a_grid_that_its_levels_do_not_divide(serve, watch, tmp_path, measure):
    path = tmp_path / "reports.jsonl"
    path.write_text("\n".join(map(json.dumps, REPORTS)))
    options = dict(area="5,44,11,50", size="1001x1003", measures=measure, expire=1000)
    spouts, bolts = [node("in", "file", path=path)], [node("grid", "grid", **options)]
    server = serve("run", write_topology(tmp_path, spouts, bolts))
    server.wait_for(finished=True)
    viewer, area = watch(server), (8.5, 47.5, 12, 51)
    viewer.look(area, [100, 100], measure)
    for cql in ["", "lon > 0"]:
        frame = heat(server, area, measure=measure, filter=cql)
        assert frame.header.view == viewer.header.view
        assert frame.cells and frame.cells == viewer.cells


def test_trail(server):
    whole = [each for each in REPORTS if each["id"] == ODD_ID and each["t"] <= spell(200)]
    for limit, expected in [(21, whole), (5, whole[::5]), (1, whole[-1:])]:
        span = f"{spell(0)}/{spell(200)}"
        table = ask_json(server, "/api/trail", id=ODD_ID, time=span, limit=limit)
        assert (table["complete"], records_of(table)) == (limit == 21, expected)
    assert ask_json(server, "/api/trail", id="nobody", time=span)["rows"] == []


def test_heat_counted_by_several_threads_is_the_density(serve, data, tmp_path):
    """Helper threads start at half a million reports."""
    path = tmp_path / "flights.packed"
    run_updraft("sim", "--targets", 1000, "--steps", 510, "--area", commas(HERE), "--to", path)
    run_updraft("import", path, "--data", data)
    server = serve("serve", "--data", data)
    assert int(server.get("/api/history/query?count")) == 510_000
    for measure, cql in [*((each, "") for each in MEASURES[1:]), ("targets", "lat > 47")]:
        frame = heat(server, HERE, measure=measure, filter=cql, time="../..")
        assert frame.cells and frame.cells == density_for(frame, data, measure, *filter_option(cql))


def test_a_long_trail_is_thinned_across_batches_and_frees_its_place(serve, data):
    server = serve("serve", "--data", data)
    post(server, [{"id": "a", "t": spell(step), "lon": 8, "lat": 47} for step in range(20001)])
    wait_until(lambda: int(server.get("/api/history/query?count")) == 20001, "history")
    for _ in range(33):
        table = ask_json(server, "/api/trail", id="a", time=f"{spell(0)}/{spell(20000)}", limit=11)
        assert [row[1] for row in table["rows"]] == [spell(step) for step in range(0, 20001, 2000)]
        assert not table["complete"]


def test_exports_take_a_field_that_only_history_has(server):
    assert ask_json(server, "/api/filter", filter="former = 1") == {}
    assert ask(server, "/api/layers/targets", filter="former = 1") == b""
    coverage = dict(service="WCS", version="1.0.0", request="GetCoverage", coverage="density")
    place = dict(crs="EPSG:4326", bbox=commas(HERE), width=4, height=4, format="GeoTIFF")
    image = ask(server, "/ows", **coverage, **place, measure="occupancy", filter="former = 1")
    assert image.startswith(b"II")


def test_history_takes_a_field_that_only_live_targets_have(serve, tmp_path, folder, server):
    path = tmp_path / "fresh.jsonl"
    path.write_text(json.dumps({"id": "new", "t": spell(0), "lon": 8, "lat": 47, "fresh": 1}))
    spouts = [node("in", "file", path=path), node("past", "history", data=folder)]
    bolts = [node("grid", "grid"), node("steps", "histogram")]
    streams = [stream("in", "grid"), stream("past", "steps")]
    both = serve("run", write_topology(tmp_path, spouts, bolts, streams))
    both.wait_for(finished=True)
    cql, span = "fresh IS NULL AND alt >= 0", f"{spell(0)}/{spell(0)}"
    assert int(ask(both, "/api/history/query", filter=cql, count="true")) == len(REPORTS)
    assert int(ask(both, "/api/history/state", at=spell(0), filter=cql, count="true")) == 120
    assert ask_json(both, "/api/history/histogram", filter=cql, format="jsonl")["reports"]
    assert len(ask_json(both, "/api/targets", filter=cql, time=span)["rows"]) == 120
    for measure in MEASURES[:3]:
        assert heat(both, HERE, measure=measure, filter=cql, time=span).cells


def test_a_field_of_one_live_target_among_many_is_known(serve):
    server = serve("serve")
    crowd = [{"id": f"t{n}", "t": spell(0), "lon": n / 1000, "lat": 0} for n in range(40_000)]
    crowd[12_345]["rare"] = 1
    post(server, crowd)
    server.wait_for(targets=len(crowd))
    assert records_of(ask_json(server, "/api/targets", filter="rare = 1")) == [crowd[12_345]]
    post(server, [{"id": "t12345", "t": spell(1), "lon": 0, "lat": 0}])
    wait_until(lambda: not ask_json(server, "/api/targets", filter="rare = 1")["rows"])
    assert {"name": "rare", "type": "number"} in ask_json(server, "/api/about")["fields"]


@pytest.mark.parametrize("path", ["filter", "heat", "targets"])
def test_a_name_that_nobody_has_is_refused_with_its_column(server, path):
    error = ask_json(server, f"/api/{path}", 400, filter="alt > 1 AND atl > 2")["error"]
    assert error.startswith("filter: column 13") and '"atl"' in error and "former" in error


@pytest.mark.parametrize(
    "path, parameters, cause",
    [
        ("filter", {"filter": "alt >"}, "filter: column"),
        ("heat", {"size": "2000x10"}, "size:"),
        ("heat", {"measure": "mass"}, "measure:"),
        ("heat", {"time": "soon"}, "time:"),
        ("targets", {"area": "1,2,3"}, "area:"),
        ("targets", {"limit": 10_001}, "limit:"),
        ("targets", {"field": b"\xff"}, "field:"),
        ("trail", {"id": b"\xff", "time": "../.."}, "id:"),
        ("trail", {"id": "a"}, "time is required"),
    ],
)
def test_bad_parameters(server, path, parameters, cause):
    assert cause in ask_json(server, f"/api/{path}", 400, **parameters)["error"]


def test_pausing_and_pacing(serve, watch):
    server = serve("serve")
    viewer, witness = watch(server), watch(server)
    crowd = [{"id": f"{n}", "lon": n % 100 * 3 - 150, "lat": n // 100 * 3} for n in range(2500)]

    def add(reports):
        """Returns once the viewer has had all that it will get at once."""
        count = sum(witness.cells.values()) + len(reports)
        post(server, reports)
        witness.wait_until(lambda: sum(witness.cells.values()) == count)
        viewer.wait_until(lambda: viewer.status["targets"] == count)

    def send(view):
        viewer.errors.clear()
        viewer.send(json.dumps(view))
        viewer.send('{"bytes_per_second": 0}')
        viewer.wait_until(lambda: viewer.errors)
        assert viewer.errors[0].startswith("bytes_per_second:")

    send({"paused": True})
    add(crowd[1:])
    assert len(viewer.headers) == 1
    started_s = time.monotonic()
    send({"bytes_per_second": 1000})
    viewer.wait_until(lambda: viewer.cells == witness.cells)
    assert viewer.header.kind == SNAPSHOT
    add(crowd[:1])
    viewer.wait_until(lambda: viewer.cells == witness.cells)
    assert viewer.header.kind == DELTA
    # Such a change takes five seconds to pay for, as did the snapshot.
    for prefix in "ab":
        add([{**each, "id": prefix + each["id"]} for each in crowd])
    assert len(viewer.headers) <= 3 + (time.monotonic() - started_s) / 3
    send({"bytes_per_second": 1000, "area": [-151, -1, -146, 1]})
    viewer.wait_until(lambda: viewer.header.level < witness.header.level)
    assert sum(viewer.cells.values()) >= 6
    # What was held back comes in the end.
    send({"bytes_per_second": 50_000})
    add([{**each, "id": "c" + each["id"]} for each in crowd])
    viewer.wait_until(lambda: viewer.cells == witness.cells)


@pytest.mark.parametrize("when", ["", f"?time={spell(100)}"])
def test_a_table_is_compressed_on_request(server, when):
    _, headers, plain = server.request(f"/api/targets{when}")
    _, packed_headers, packed = server.request(
        f"/api/targets{when}", headers={"Accept-Encoding": "gzip"}
    )
    assert "Content-Encoding" not in headers and packed_headers["Content-Encoding"] == "gzip"
    assert by_id(records_of(json.loads(gzip.decompress(packed)))) == by_id(
        records_of(json.loads(plain))
    )
    assert len(packed) < len(plain) / 2


def test_a_server_with_no_reports_takes_any_field(serve):
    server = serve("serve")
    assert json.loads(server.get("/api/filter?filter=alt>1")) == {}
    assert json.loads(server.get("/api/targets?filter=alt>1"))["rows"] == []
    assert len(ask(server, "/api/heat", filter="alt > 1", area="0,0,1,1", size="8x8")) == 32
