"""JSON documents: arrays, GeoJSON, and what aircraft receivers and services write."""

import json
import random

import pytest

from harness import parse_account, run_density, run_query
from model import START_MS, WORLD, units
from reading import known
from spelling import iso

NOW = START_MS // 1000
RECORD = {"id": "a", "t": iso(START_MS), "lon": 8.5, "lat": 47.25}
LINE = json.dumps(RECORD)
AWKWARD = {**RECORD, "id": "b", "note": '}],"[{\\', "cargo": [{"lon": 1, "lat": 2}, []]}
POINT = {"type": "Point", "coordinates": [8.5, 47.25]}
ROAD = {"type": "LineString", "coordinates": [[1, 2], [3, 4.123456789]]}


def read(document, *flags, **options):
    text = document if isinstance(document, (str, bytes)) else json.dumps(document)
    return run_query("-", *flags, stdin=text, **options)


def feature(geometry=POINT, members=None, **properties):
    return {"type": "Feature", **(members or {}), "geometry": geometry, "properties": properties}


def collection(*features):
    return {"type": "FeatureCollection", "features": features}


def as_feature(record):
    properties = {name: value for name, value in record.items() if name not in ("lon", "lat")}
    return feature({"type": "Point", "coordinates": [record["lon"], record["lat"]]}, **properties)


def state(icao24, time, lon, lat):
    return [icao24, "SWR12   ", "Switzerland", time, NOW, lon, lat, 8526.78, False, 200.3, 8.57,
            -10.73, None, 8709.66, "0123", False, 0]


STATE = {
    "id": "3944e1", "t": iso(START_MS - 7000), "lon": 8.5, "lat": 47.25, "callsign": "SWR12",
    "origin_country": "Switzerland", "last_contact": NOW, "baro_altitude": 8526.78,
    "on_ground": False, "velocity": 200.3, "true_track": 8.57, "vertical_rate": -10.73,
    "geo_altitude": 8709.66, "squawk": "0123", "spi": False, "position_source": 0,
}
NEW_KEYS = {"type": "tisb_other", "alt_baro": "ground", "gs": 12.5, "mlat": [], "seen_pos": 52.5}
OLD_KEYS = {"altitude": 1600, "speed": 155, "vert_rate": -64, "squawk": "0123", "seen_pos": 0.1}
AIRCRAFT = [
    {"hex": "~2b1a2c", "flight": "SWR12   ", "t": "A320", "lat": 47.25, "lon": 8.5, **NEW_KEYS},
    {"hex": "3944e1", "lat": -33.5, "lon": -70.75, **OLD_KEYS},
]
AIRCRAFT_RECORDS = [
    {"id": "~2b1a2c", "t": iso(START_MS - 52_300), "lon": 8.5, "lat": 47.25, "flight": "SWR12",
     "source_t": "A320", **NEW_KEYS},
    {"id": "3944e1", "t": iso(START_MS + 100), "lon": -70.75, "lat": -33.5, **OLD_KEYS},
]
TRACE = {
    "icao": "ac671b", "r": "N899DN", "t": "B739", "timestamp": NOW + 0.619,
    "trace": [
        [0.0, 47.25, 8.5, "ground", 12.5, None, 1, None, None],
        [8.96, 47.5, 8.75, 900, 150.0, 327.8, 0, -64, {"flight": "DAL18   "}, "mlat", 925, 32, 140,
         -0.9],
        [21_600.01, 48, 9, None, None, None, 2, None],
    ],
}
TRACED = {"id": "ac671b", "r": "N899DN", "source_t": "B739"}
TRACE_RECORDS = [
    {**TRACED, "t": iso(START_MS + 619), "lon": 8.5, "lat": 47.25, "altitude": "ground",
     "gs": 12.5, "flags": 1},
    {**TRACED, "t": iso(START_MS + 9579), "lon": 8.75, "lat": 47.5, "altitude": 900, "gs": 150,
     "track": 327.8, "flags": 0, "vertical_rate": -64, "details": {"flight": "DAL18   "},
     "type": "mlat", "alt_geom": 925, "geom_rate": 32, "ias": 140, "roll": -0.9, "flight": "DAL18"},
    {**TRACED, "t": iso(START_MS + 21_600_629), "lon": 9, "lat": 48, "flags": 2, "flight": "DAL18"},
]
DOCUMENTS = {
    "an array": ([RECORD, AWKWARD], [RECORD, AWKWARD]),
    "an object of arrays": (
        {"count": 2, "buses": [RECORD], "tags": ["x", 1], "trams": [AWKWARD], "zone": {"a": [1]}},
        [RECORD, AWKWARD]),
    "one report": (AWKWARD, [AWKWARD]),
    "one feature": (as_feature(AWKWARD), [AWKWARD]),
    "a collection": (
        {"bbox": [0, 0, 9, 50], "crs": {"type": "name", "properties": {"name": "EPSG:4326"}},
         **collection(as_feature(RECORD), as_feature(AWKWARD))}, [RECORD, AWKWARD]),
    "an array of features": ([as_feature(RECORD), as_feature(AWKWARD)], [RECORD, AWKWARD]),
    "aircraft.json": ({"now": NOW + 0.2, "messages": 9, "aircraft": AIRCRAFT}, AIRCRAFT_RECORDS),
    "a service's aircraft": (
        {"ac": AIRCRAFT, "msg": "No error", "now": START_MS + 200, "total": 2}, AIRCRAFT_RECORDS),
    "a trace": (TRACE, TRACE_RECORDS),
    "OpenSky": ({"time": NOW, "states": [state("3944e1", NOW - 7, 8.5, 47.25)]}, [STATE]),
}
LAYOUTS = {
    "compact": lambda document: json.dumps(document, separators=(",", ":")),
    "sorted": lambda document: json.dumps(document, indent=2, sort_keys=True) + "\n",
    "Windows": lambda document: "\ufeff" + json.dumps(document, indent="\t").replace("\n", "\r\n"),
}
each_document = pytest.mark.parametrize("document, records", DOCUMENTS.values(), ids=DOCUMENTS)


@each_document
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_document_in_any_layout(document, records, layout):
    result = read(LAYOUTS[layout](document))
    assert known(result) == records
    assert parse_account(result.err) == (len(records), {})


@each_document
@pytest.mark.parametrize("layout, between", [("compact", "\n"), ("sorted", "")])
def test_documents_in_a_row(tmp_path, document, records, layout, between):
    (tmp_path / "input.json").write_text(between.join([LAYOUTS[layout](document)] * 2))
    assert known(run_query(tmp_path / "input.json")) == records * 2


def test_a_queue_may_mix_every_kind_of_document(redis_server):
    for layout in LAYOUTS.values():
        for document, _ in DOCUMENTS.values():
            redis_server.add(layout(document))
    expected = [each for _, records in DOCUMENTS.values() for each in records]
    assert known(run_query(redis_server.url, "--drain")) == expected * len(LAYOUTS)


@pytest.mark.parametrize("document", [
    [], collection(), {"now": NOW, "messages": 0, "aircraft": []}, {"time": NOW, "states": None},
    {**TRACE, "trace": []},
], ids=["array", "collection", "aircraft.json", "OpenSky", "trace"])
def test_a_document_with_no_records_is_empty(tmp_path, document):
    (tmp_path / "input.json").write_text(json.dumps(document))
    assert parse_account(run_query(tmp_path / "input.json").err) == (0, {})


def test_a_document_of_something_else_fails_and_says_why():
    assert "longitude" in read([{"name": "apple"}], status=1).err


def test_a_time_in_compact_digits_may_be_text_or_a_number():
    result = read([{**RECORD, "t": each} for each in ("20231114221320", 20231114221320)])
    assert result.records == [RECORD] * 2


@pytest.mark.parametrize("separators", [(",", ":"), (", ", ": ")])
@pytest.mark.parametrize("wrap", [dict, as_feature])
def test_the_order_of_keys_changes_nothing(separators, wrap):
    dice = random.Random(5)
    optional = ["", "é", "alt", *(f"a_long_name_with_{n}_inside_of_it" for n in (1, 2))]
    records, lines = [], []
    for number in range(2000):
        names = optional if number % 100 < 70 else dice.sample(optional, 3)
        records.append({"id": f"v{number}", "t": iso(START_MS + number), "lon": number % 90,
                        "lat": -(number % 80), **{name: dice.randrange(999) for name in names}})
        members = dice.sample(list(records[-1].items()), len(records[-1]))
        lines.append(json.dumps(wrap(dict(members)), separators=separators, ensure_ascii=False))
    assert known(read("\n".join(lines))) == records


def test_a_repeated_key_is_rejected_among_the_same_keys_in_other_orders():
    lines = ['{"lon":1,"lat":2,"a":3}', '{"a":4,"lat":5,"lon":6}', '{"lat":7,"lon":8,"lon":9}',
             '{"lat":1,"a":2,"lon":3}']
    result = read("\n".join(lines))
    assert known(result) == [json.loads(lines[index]) for index in (0, 1, 3)]
    assert 'line 3' in result.err and '"lon" appears twice' in result.err


def test_nested_values_lose_their_indentation_but_not_their_spelling():
    text = f'[\n {LINE[:-1]},\n  "v": {{\n   "a b": [ 1.50,\n "c  d" ]\n  }}\n }}\n]'
    assert b'"v":{"a b":[1.50,"c  d"]}' in read(text).stdout


BROKEN = {
    "a bad number": ("malformed", '{"lon": 01, "lat": 2}'),
    "a trailing comma": ("malformed", '{"lon": 1, "lat": 2,}'),
    "not UTF-8": ("not_utf8", '{"lon": 1, "lat": 2, "v": "\udce9"}'),
    "a repeated key": ("ambiguous_field", '{"lon": 1, "lat": 2, "lon": 3}'),
    "out of range": ("bad_position", '{"lon": 1, "lat": 91}'),
    "deep": ("too_deep", f'{{"lon": 1, "lat": 2, "v": {"[" * 5000}{"]" * 5000}}}'),
    "long": ("too_long", f'{{"lon": 1, "lat": 2, "v": "{"]" * (2 << 20)}"}}'),
}


@pytest.mark.parametrize("reason, element", BROKEN.values(), ids=BROKEN)
def test_a_broken_element_is_named_and_costs_only_itself(reason, element):
    text = f'{{"vehicles": [\n{LINE},\n{element},\n{LINE}\n]}}'
    result = read(text.encode(errors="surrogateescape"))
    assert result.records == [RECORD] * 2
    assert parse_account(result.err) == (2, {reason: 1})
    assert ": line 3: " in result.err


@pytest.mark.parametrize("name", ["an array", "a collection", "aircraft.json", "a trace"])
@pytest.mark.parametrize("layout", ["compact", "Windows"])
def test_a_document_that_is_cut_short_keeps_its_whole_records(name, layout):
    document, records = DOCUMENTS[name]
    result = read(LAYOUTS[layout](document).rstrip("]} \t\r\n")[:-1])
    assert known(result) == records[:-1]
    assert parse_account(result.err) == (len(records) - 1, {"malformed": 1})


def test_a_document_that_is_cut_between_elements_says_so():
    result = read(f"[\n{LINE},\n{LINE},\n")
    assert parse_account(result.err) == (2, {"malformed": 1})


FEATURES = {
    "usual names": (feature(mmsi=7, timestamp=NOW), {"id": "7", "t": iso(START_MS)}),
    "no properties": ({**feature(), "properties": None}, {}),
    "a date alone": (feature(date="2021-09-07"), {"date": "2021-09-07"}),
    "its own id": (feature(members={"id": 7}), {"id": "7"}),
    "the same id twice": (feature(members={"id": "a"}, id="a"), {"id": "a"}),
    "two ids": (feature(members={"id": 7}, id="a"), {"id": "a", "feature_id": 7}),
    "a row number": (feature(members={"id": 7}, vehicle_id="a"), {"id": "a", "source_id": 7}),
    "other members": (feature(members={"bbox": [0, 0, 9, 50], "title": "x"}), {}),
    "coordinates among the properties": (
        feature(lon=1, latitude=2, geom="x"), {"source_lon": 1, "latitude": 2, "source_geom": "x"}),
    "properties named like a feature's members": (
        feature(type="bus", properties=1), {"type": "bus", "properties": 1}),
}


@pytest.mark.parametrize("point, fields", FEATURES.values(), ids=FEATURES)
def test_a_points_properties_are_its_fields(point, fields):
    for document in (point, collection(point)):
        assert known(read(document)) == [{"lon": 8.5, "lat": 47.25, **fields}]


@pytest.mark.parametrize("coordinates, properties, kept", [
    ([8.5, 47.25, 410], {"t": NOW}, True),
    ([8.500000004, 47.25], {}, True),
    ([8.500000004, 47.25], {"t": NOW}, False),
])
def test_a_point_keeps_its_geometry_if_that_says_more(coordinates, properties, kept):
    geometry = {"type": "Point", "coordinates": coordinates}
    [record] = read(feature(geometry, **properties)).records
    assert (record["lon"], record["lat"]) == (8.5, 47.25)
    assert record.get("geom") == (geometry if kept else None)


def test_shapes_pass_through_a_query_and_are_dropped_by_a_grid(updraft):
    road = feature(ROAD, id="r", mmsi=7, timestamp="never")
    text = json.dumps(collection(road, as_feature(RECORD)))
    shape = {"id": "r", "t": None, "lon": None, "lat": None, "geom": ROAD, "mmsi": 7,
             "timestamp": "never"}
    for format in ("geojson", "packed", "jsonl"):
        written = updraft("query", "-", "--format", format, stdin=text).stdout
        assert read(written).records == [shape, RECORD]
    written = json.loads(updraft("query", "-", "--format", "geojson", stdin=text).out)
    assert [each["geometry"] for each in written["features"]] == [ROAD, POINT]

    result = updraft("density", "-", "--size", "1x1", stdin=text)
    assert result.out == "column,row,weight\n0,0,1\n"
    assert parse_account(result.err) == (1, {"not_a_point": 1})


@pytest.mark.parametrize("reason, geometry", [
    ("no_position", None),
    ("bad_position", {"type": "Point", "coordinates": [2683000, 1247000]}),
])
def test_a_feature_with_no_usable_position_is_rejected(reason, geometry):
    assert parse_account(read(collection(feature(geometry), feature())).err) == (1, {reason: 1})


def test_aircraft_with_no_position_are_counted_but_not_shown():
    stale = {"hex": "4b1a2d", "lastPosition": {"lat": 1, "lon": 2, "seen_pos": 900}}
    for document in (
        {"now": NOW, "aircraft": [{"hex": "000000", "seen": 9}, stale, AIRCRAFT[0]]},
        {"time": NOW, "states": [*[state("a", None, None, None)] * 2, state("b", NOW, 1, 2)]},
    ):
        result = read(document)
        assert parse_account(result.err) == (1, {"no_position": 2})
        assert len(result.err.splitlines()) == 1


def test_each_line_of_readsbs_port_has_its_own_time():
    lines = [json.dumps({"now": NOW + 0.2, **each}) for each in AIRCRAFT]
    records = known(read("\n".join(lines)))
    assert [{k: v for k, v in each.items() if k != "now"} for each in records] == AIRCRAFT_RECORDS


def test_each_snapshot_of_a_log_has_its_own_time():
    text = "".join(json.dumps({"aircraft": AIRCRAFT[1:], "now": NOW + n + 0.1}) for n in (0, 5))
    assert [each["t"] for each in read(text).records] == [iso(START_MS), iso(START_MS + 5000)]


@pytest.mark.parametrize("first, kept", [("{0}\n{1}\n", 3), ("{2}\n", 0)], ids=["end", "start"])
def test_a_snapshot_that_lacks_an_end_or_a_start_costs_no_other(first, kept):
    whole = json.dumps(DOCUMENTS["aircraft.json"][0])
    result = read(first.format(whole, whole[:-20], whole[-20:]) + f"{whole}\n" * 2)
    assert known(result) == (AIRCRAFT_RECORDS * 2)[:kept] + AIRCRAFT_RECORDS * 2
    assert parse_account(result.err)[1] == {"malformed": 1}


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize("name", ["aircraft.json", "a collection"])
def test_a_document_that_is_cut_anywhere_costs_no_other(name, indent):
    document, records = DOCUMENTS[name]
    whole = json.dumps(document, indent=indent)
    marked = whole.replace("8.5", "9.5")
    cuts = [whole[:end] for end in range(1, len(whole))]
    result = read(whole + "".join(cut + marked for cut in cuts))
    expected = [each for each in known(read(marked)) if each not in records]
    assert expected and [each for each in known(result) if each not in records] == (
        expected * len(cuts))


@pytest.mark.parametrize("value", [{"name": "x", "states": None}, {"name": "x", "features": []},
                                   [{"name": "x", "states": [[1]]}]])
def test_a_value_that_starts_as_its_document_does_is_no_document(value):
    result = read(json.dumps({"name": "layer", "features": [feature(value=value)] * 3000}) * 2)
    assert [each["value"] for each in known(result)] == [value] * 6000


def test_an_array_of_snapshots():
    document, records = DOCUMENTS["aircraft.json"]
    assert known(read([document] * 2)) == records * 2


def test_aircraft_in_a_bare_array_are_untimed():
    """The first dump1090 wrote these, with 0, 0 for no position."""
    nowhere = {"hex": "4404a4", "lat": 0.0, "lon": 0.0, "validposition": 0, "seen": 9}
    result = read([nowhere, *AIRCRAFT])
    assert result.records == [{**each, "t": None} for each in AIRCRAFT_RECORDS]
    assert parse_account(result.err) == (2, {"no_position": 1})


def test_openskys_extended_states_have_a_category():
    document = {"time": NOW, "states": [[*state("3944e1", NOW - 7, 8.5, 47.25), 4]]}
    assert known(read(document)) == [{**STATE, "category": 4}]


def test_a_flight_does_not_reach_into_the_next_trace():
    text = json.dumps(TRACE) + json.dumps({"icao": "b", "timestamp": NOW, "trace": [[0, 1, 2]]})
    assert known(read(text))[3:] == [{"id": "b", "t": iso(START_MS), "lon": 2, "lat": 1}]


COUNT = 6000
PADDING = "]}" * 40
LONG = {
    "an array": lambda places: [
        {"id": id, "t": NOW - age, "lon": lon, "lat": lat, "v": PADDING}
        for id, age, lon, lat in places],
    "a collection": lambda places: collection(*(
        as_feature({"id": id, "t": NOW - age, "lon": lon, "lat": lat})
        for id, age, lon, lat in places)),
    "aircraft.json": lambda places: {"now": NOW, "aircraft": [
        {"hex": id, "seen_pos": age, "lon": lon, "lat": lat, "v": PADDING}
        for id, age, lon, lat in places]},
    "OpenSky": lambda places: {"time": NOW, "states": [
        state(id, NOW - age, lon, lat) for id, age, lon, lat in places]},
    "a trace": lambda places: {"icao": "a", "timestamp": NOW - COUNT, "trace": [
        [COUNT - age, lat, lon, 0, 0, 0, 0, 0, {"v": PADDING}] for _, age, lon, lat in places]},
}


@pytest.mark.parametrize("kind", LONG)
@pytest.mark.parametrize("sort_keys, parallelism", [(False, 4), (True, 1)])
def test_a_document_of_many_blocks_on_one_line(tmp_path, kind, sort_keys, parallelism):
    """Sorted, `now` comes after the aircraft that need it."""
    places = [("a", COUNT - n, n % 300 - 150, n // 300 + 1) for n in range(COUNT)]
    path = tmp_path / "input"
    path.write_text(json.dumps(LONG[kind](places), sort_keys=sort_keys))
    assert path.stat().st_size > 2 * 256 * 1024

    result = run_query(path, "--parallelism", parallelism)

    found = [(each["t"], each["id"], each["lon"], each["lat"]) for each in result.records]
    assert sorted(found) == [(iso(START_MS - age * 1000), id, *at) for id, age, *at in places]
    cells = run_density(path, *WORLD.flags, "--parallelism", parallelism)
    assert cells == {WORLD.cell(units(lon), units(lat)): 1 for *_, lon, lat in places}


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize("document", [
    {"status": "ok", "data": {"count": 2, "vehicles": [RECORD, RECORD]}, "more": {"next": None}},
    {"a": {"b": {"c": [RECORD]}, "d": {"e": [RECORD]}}},
    {"meta": {"links": [{"rel": "self"}]}, "vehicles": [RECORD, RECORD]},
    {"result": {"type": "FeatureCollection", "features": [feature(id="a", t=RECORD["t"])] * 2}},
])
def test_records_inside_nested_wrappers(document, indent):
    result = read(json.dumps(document, indent=indent) + "\n" + json.dumps(document, indent=indent))
    assert known(result) == [RECORD] * 4 and "rejected 0" in result.err


def test_a_report_that_holds_a_nested_list_is_no_wrapper():
    record = {"trip": {"stops": [{"lon": 1, "lat": 2}]}, **RECORD}
    assert known(read(record)) == [record]


@pytest.mark.parametrize("now", ['"n/a"', '17x00000000'])
def test_aircraft_whose_time_is_broken_are_not_taken_for_untimed(now):
    text = '{"now": %s, "aircraft": [{"hex": "a", "lon": 8, "lat": 47, "seen_pos": 1}]}' % now
    assert "bad_time 1" in read(text, status=1).err
