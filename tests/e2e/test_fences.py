"""Each rule of docs/fences.md, on files. Steps are (seconds, lon, lat)."""

import json
import math

import pytest

from fences_model import (DEGREE_M, Circle, Fix, Line, Polygon, Zone, box, check_invariants,
                          many_circles, ring, track)
from fencing import fences_over, outline, run_fences, write_zones
from harness import parse_account, run_query
from model import jsonl

METRE = 1 / DEGREE_M
SQUARE = box(0, 0, 1, 1)
STRIP = box(0.01, -1, 0.02, 1)
U = Polygon([ring((0, 0), (0.03, 0), (0.03, 0.03), (0.02, 0.03), (0.02, 0.01), (0.01, 0.01),
                  (0.01, 0.03), (0, 0.03))])
RING = Polygon([*box(0, 0, 3, 3).rings, *box(1, 1, 2, 2).rings])
SPLIT = [box(170, -10, 180, 10), box(-180, -10, -170, 10)]
WIRE = Line([(0, -1), (0, 1)])


def zone(*parts, **properties):
    return Zone("z", *parts, **properties)


def east_of_square(*metres):
    return [(10 * step, 1 + each * METRE, 0.5) for step, each in enumerate(metres)]


def beside_wire(*metres):
    return [(10 * step, each * METRE, 0) for step, each in enumerate(metres)]


# An event is "type@seconds", with ~ if it is interpolated. A crossing has its direction for a type.
PASSAGES = {
    "between two reports": (zone(STRIP), [(0, 0, 0), (30, 0.03, 0)], "enter@10~ exit@20~"),
    "a circle between two reports": (
        zone(Circle((0, 0), DEGREE_M)), [(0, -2, 0), (40, 2, 0)], "enter@10~ exit@30~"),
    "a small circle on a long way": (
        zone(Circle((0, 0), 100)), [(0, -50, 0), (1000, 50, 0)], "enter@499.991~ exit@500.009~"),
    "both arms of a U": (
        zone(U), [(0, -0.01, 0.02), (50, 0.04, 0.02)], "enter@10~ exit@20~ enter@30~ exit@40~"),
    "over a hole": (zone(RING), [(0, 0.5, 1.5), (20, 2.5, 1.5)], "enter@0 exit@5~ enter@15~"),
    "within a hole": (zone(RING), [(0, 1.2, 1.5), (20, 1.8, 1.5)], ""),
    "parts that touch": (
        zone(SQUARE, box(1, 0, 2, 1)), [(0, -1, 0.5), (40, 3, 0.5)], "enter@10~ exit@30~"),
    "parts that overlap": (
        zone(SQUARE, box(0.5, 0, 2, 1)), [(0, -1, 0.5), (40, 3, 0.5)], "enter@10~ exit@30~"),
    "along an edge": (zone(SQUARE), [(0, -1, 0), (30, 2, 0)], "enter@10~ exit@20~"),
    "corner to corner": (zone(SQUARE), [(0, -1, -1), (30, 2, 2)], "enter@10~ exit@20~"),
    "a report on an edge": (
        zone(SQUARE), [(0, -1, 0.5), (10, 0, 0.5), (20, -1, 0.5)], "enter@10 exit@10"),
    "a report on a corner": (zone(SQUARE), [(0, 2, 2), (10, 1, 1), (20, 1, 1)], "enter@10"),

    "passing 180 inside": (zone(*SPLIT), [(0, 179, 0), (10, -179, 0), (20, 179, 1)], "enter@0"),
    "stopping on 180 inside": (
        zone(*SPLIT), [(0, 179, 0), (1, 180, 0), (2, -180, 1), (3, -179, 0), (4, 180, 0)],
        "enter@0"),
    "through both halves": (zone(*SPLIT), [(0, -160, 0), (40, 160, 0)], "enter@10~ exit@30~"),
    "Greenwich is not between the halves": (zone(*SPLIT), [(0, 0, 0), (10, 1, 0)], ""),
    "the short way round": (zone(box(-1, -1, 1, 1)), [(0, 179.9, 0), (10, -179.9, 0)], ""),
    "a zone just past 180": (
        zone(box(-179.5, -1, -179, 1)), [(0, 179, 0), (30, -178, 0)], "enter@15~ exit@20~"),
    "eastward from a report on 180": (
        zone(box(-180, -1, -179.5, 1)), [(0, 179, 0), (10, 180, 0), (20, -179, 0)],
        "enter@10~ exit@15~"),
    "westward from a report on 180": (
        zone(box(179.5, -1, 180, 1)), [(0, -179, 0), (10, -180, 0), (20, 179, 0)],
        "enter@10~ exit@15~"),
    "a circle on 180": (
        zone(Circle((180, 0), DEGREE_M)), [(0, 178, 0), (40, -178, 0)], "enter@10~ exit@30~"),
    "a circle over the pole": (zone(Circle((0, 89.9), 25_000)), [(0, 180, 89.9)], "enter@0"),
    "a wide circle": (zone(Circle((-45, 65.5), 3_200_000)), [(0, 90, 85)], "enter@0"),
    "round a polar cap": (
        zone(box(-180, -90, 180, -80)), [(0, 0, -85), (1, 120, -85), (2, -120, -90), (3, 0, -85)],
        "enter@0"),

    "wobbling in the margin": (
        zone(SQUARE, margin=20), east_of_square(-50, 5, -5, 5, -5, 19), "enter@0"),
    "wobbling with no margin": (
        zone(SQUARE), east_of_square(-100, 100, -100), "enter@0 exit@5~ enter@15~"),
    "leaving the margin": (zone(SQUARE, margin=20), east_of_square(-50, 19, 21), "enter@0 exit@20"),
    "leaving zone and margin at once": (
        zone(SQUARE, margin=20), east_of_square(-1000, 1000), "enter@0 exit@5~"),
    "only ever in the margin": (zone(SQUARE, margin=20), east_of_square(50, 5, 1, 50), ""),
    "the margin of a circle": (
        zone(Circle((0, 0), 100), margin=20), beside_wire(50, 105, 95, 119, 121),
        "enter@0 exit@40"),
    "the margin of a hole": (
        zone(RING, margin=20), [(0, 0.5, 1.5), (1, 1 + 19 * METRE, 1.5), (2, 1 + 21 * METRE, 1.5)],
        "enter@0 exit@2"),
    "a margin over 180": (
        zone(box(179, -1, 180, 1), margin=20), [(0, 179.5, 0), (10, -180 + 10 * METRE, 0)],
        "enter@0"),
    "a gap narrower than the margins": (
        zone(U, margin=600), [(0, 0.005, 0.02), (20, 0.025, 0.02)], "enter@0"),
    "a gap wider than the margins": (
        zone(U, margin=20), [(0, 0.005, 0.02), (20, 0.025, 0.02)], "enter@0 exit@5~ enter@15~"),
    "a wide gap with an islet beside its middle": (
        zone(box(0, 0, 0.01, 0.01), box(0.03, 0, 0.04, 0.01), box(0.0199, 0.0051, 0.0201, 0.006),
             margin=20),
        [(0, 0.005, 0.005), (30, 0.035, 0.005)], "enter@0 exit@5~ enter@25~"),

    "a short pass": (zone(STRIP, dwell=60), [(0, 0, 0), (60, 0.03, 0)], "enter@20~ exit@40~"),
    "a stay between two reports": (
        zone(STRIP, dwell=60), [(0, 0, 0), (270, 0.03, 0)], "enter@90~ dwell@150~ exit@180~"),
    "one dwell in a long stay": (
        zone(SQUARE, dwell=60), [(s, 0.5, 0.5) for s in range(0, 300, 30)], "enter@0 dwell@60"),
    "short stays do not add up": (
        zone(SQUARE, dwell=60), [(0, 0.5, 0.5), (40, 0.5, 0.5), (42, 1.5, 0.5), (44, 0.5, 0.5),
                                 (84, 0.5, 0.5)], "enter@0 exit@41~ enter@43~"),
    "a dwell in each visit": (
        zone(SQUARE, dwell=30), [(0, 0.5, 0.5), (40, 0.5, 0.5), (42, 1.5, 0.5), (44, 0.5, 0.5),
                                 (84, 0.5, 0.5)], "enter@0 dwell@30~ exit@41~ enter@43~ dwell@73~"),
    "dwelling in the margin": (
        zone(SQUARE, dwell=25, margin=20), east_of_square(-5, 5, 5, 5), "enter@0 dwell@25~"),

    "over a line and back": (
        zone(WIRE), [(0, -1, 0), (10, 1, 0), (20, -1, 0)], "right@5~ left@15~"),
    "both arms of a U-shaped line": (
        zone(Line([(1, 1), (1, -1), (2, -1), (2, 1)])), [(0, 0, 0), (30, 3, 0)],
        "left@10~ right@20~"),
    "past the end of a line": (zone(WIRE), [(0, -1, 2), (10, 1, 2)], ""),
    "through a line's vertex": (
        zone(Line([(0, -1), (0, 0), (1, 1)])), [(0, -1, 0), (10, 1, 0)], "right@5~"),
    "touching a line's corner": (
        zone(Line([(-1, -1), (0, 0), (1, -1)])), [(0, -1, 0), (10, 1, 0)], ""),
    "stopping on a line": (
        zone(WIRE), [(0, -1, 0), (10, 0, 0), (20, 0, 0), (30, 1, 0)], "right@10"),
    "wobbling on a line": (zone(WIRE, margin=20), beside_wire(-5, 5, -5, 5, 50), "right@5~"),
    "turning back at a line": (
        zone(WIRE, margin=20), beside_wire(-5, 5, -5, -50), "right@5~ left@30"),
    **{
        f"a line on {lon}": (
            zone(Line([(lon, -1), (lon, 1)])), [(0, 179, 0), (10, -179, 0), (20, 179, 0)],
            "right@5~ left@15~")
        for lon in (180, -180)
    },

    "the longest step": (zone(STRIP), [(0, 0, 0), (1800, 0.03, 0)], "enter@600~ exit@1200~"),
    "over a zone after six hours": (zone(STRIP), [(0, 0, 0), (21600, 0.03, 0)], ""),
    "over a line after six hours": (zone(WIRE), [(0, -1, 0), (21600, 1, 0)], ""),
    "in and out after six hours": (
        zone(SQUARE), [(0, -1, 0), (21600, 0.5, 0.5), (43200, 2, 2)], "enter@21600 exit@43200"),

    "a late report": (
        zone(SQUARE), [(10, 0.5, 0.5), (30, 1.5, 0.5), (20, 0.5, 0.5)], "enter@10 exit@25~"),
    "a visit that comes last": (
        zone(SQUARE), [(0, 1.5, 0.5), (60, 1.5, 0.5), (30, 0.5, 0.5)], "enter@15~ exit@45~"),
    "every report twice": (
        zone(SQUARE), [(0, 0.5, 0.5), (10, 1.5, 0.5)] * 2, "enter@0 exit@5~"),
    "two places at one time": (
        zone(SQUARE), [(0, 0.5, 0.5), (0, 2, 2), (0, 0.6, 0.5)] * 2, "enter@0 exit@0 enter@0"),
    "before 1970": (
        zone(STRIP), [(-2e9, 0, 0), (-2e9 + 30, 0.03, 0)], "enter@-1999999990~ exit@-1999999980~"),
}


def brief(events):
    return [
        f"{direction or type}@{s:.12g}{'~' * interpolated}"
        for type, direction, s, interpolated in outline(
            events, "type", "direction", "s", "interpolated")
    ]


@pytest.mark.parametrize("name", PASSAGES)
def test_passage(tmp_path, name):
    fence, steps, expected = PASSAGES[name]
    events = fences_over(tmp_path, [fence], track(*steps)).events
    assert brief(events) == expected.split()
    check_invariants(events)


def test_an_event_has_the_documented_fields(tmp_path):
    fixes = track((0, 0, 0), (30, 0.03, 0.3), id="007")
    enter, _ = fences_over(tmp_path, [Zone("depot", STRIP)], fixes).events
    assert len(enter.pop("event_id")) == 32
    assert enter == dict(id="007", t="2023-11-14T22:13:30Z", lon=0.01, lat=0.1, type="enter",
                         zone="depot", reason="moved", interpolated=True)


def test_event_ids_do_not_depend_on_other_zones_or_targets(tmp_path):
    fixes = track((0, 0, 0), (30, 0.03, 0))
    alone = fences_over(tmp_path, [zone(STRIP)], fixes).events
    crowd = fences_over(tmp_path, [Zone("a", STRIP), zone(STRIP), Zone("zz", SQUARE)],
                        [fix._replace(id="b") for fix in fixes] + fixes).events
    assert [event for event in crowd if (event["id"], event["zone"]) == ("a", "z")] == alone != []


def test_a_box_over_180_is_one_zone(tmp_path):
    zones = tmp_path / "box.geojson"
    zones.write_text('{"type":"Feature","id":"z","bbox":[170,-10,-170,10],"geometry":null}')
    fixes = [*track((0, 179, 0), (10, -179, 0)), Fix("west", 1, -179, 0), Fix("far", 2, 0, 0)]
    events = run_fences("-", "--zones", zones, stdin=jsonl(fixes)).events
    assert outline(events, "id", "type") == [("a", "enter"), ("west", "enter")]


def test_an_unsplit_ring_goes_the_long_way_with_a_warning(tmp_path):
    fixes = [Fix("greenwich", 0, 0, 0), Fix("pacific", 0, 179, 0)]
    result = fences_over(tmp_path, [Zone("fiji", box(170, -10, -170, 10))], fixes)
    assert outline(result.events, "id") == [("greenwich",)]
    assert "fiji" in result.err and "180" in result.err


def test_a_wide_gap_is_found_from_within_the_margin(tmp_path):
    fixes = track((0, 0.005, 0.02), (10, 0.01005, 0.02), (20, 0.025, 0.02))
    events = fences_over(tmp_path, [zone(U, margin=20)], fixes).events
    assert outline(events, "type") == [("enter",), ("exit",), ("enter",)]


@pytest.mark.parametrize("names", ["AB", "BA"])
@pytest.mark.parametrize("flags, s", [([], 5), (["--gap", 0], 10)])
def test_an_exit_comes_before_the_enter_next_door(tmp_path, names, flags, s):
    zones = [Zone(names[0], SQUARE), Zone(names[1], box(1, 0, 2, 1))]
    events = fences_over(tmp_path, zones, track((0, 0.5, 0.5), (10, 1.5, 0.5)), *flags).events
    assert outline(events, "type", "zone", "s") == [
        ("enter", names[0], 0), ("exit", names[0], s), ("enter", names[1], s)]


@pytest.mark.parametrize("part", [STRIP, Circle((0.015, 0), 500), Line([(0.01, -1), (0.01, 1)])],
                         ids=["polygon", "circle", "line"])
def test_a_filter_holds_for_jumps_and_for_stops(tmp_path, part):
    fixes = [fix for id in "AB" for fix in track((0, 0, 0), (30, 0.03, 0), (60, 0.015, 0), id=id)]
    everyone = fences_over(tmp_path, [zone(part)], fixes).events
    only_a = fences_over(tmp_path, [zone(part, filter="id = 'A'")], fixes).events
    assert only_a == [event for event in everyone if event["id"] == "A"] != everyone


def test_a_target_climbs_through_an_altitude_band(tmp_path):
    fixes = [Fix("a", s, 0.5, 0.5, alt) for s, alt in enumerate([0, 200, 900, 200, None, 200])]
    events = fences_over(tmp_path, [zone(SQUARE, filter="alt BETWEEN 100 AND 500", margin=50)],
                         fixes).events
    assert brief(events) == "enter@1 exit@2 enter@3 exit@4 enter@5".split()


def test_options_are_defaults_that_a_zone_overrides(tmp_path):
    zones = [Zone("plain", SQUARE), Zone("own", SQUARE, margin=0, dwell=0)]
    fixes = track(*east_of_square(-100, -100, 100))
    events = fences_over(tmp_path, zones, fixes, "--margin", 200, "--dwell", 5).events
    assert outline(events, "zone", "type") == [
        ("own", "enter"), ("plain", "enter"), ("plain", "dwell"), ("own", "exit")]


@pytest.mark.parametrize("lat", [0, 53, -80])
def test_a_circle_agrees_with_a_query(tmp_path, lat):
    east = METRE / math.cos(math.radians(lat))
    fixes = [
        Fix(f"{metres} {turn}", 0, round(10 + metres * east * math.cos(turn), 7),
            round(lat + metres * METRE * math.sin(turn), 7))
        for metres in (125, 199.9, 200, 200.1, 300) for turn in range(20)
    ]
    inside = {event["id"] for event in fences_over(
        tmp_path, [zone(Circle((10, lat), 200))], fixes).events}
    found = run_query(tmp_path / "reports.jsonl", "--filter",
                      f"DWITHIN(geom, POINT(10 {lat}), 200, meters)").records
    assert inside == {record["id"] for record in found}
    assert {id.split()[0] for id in inside} == {"125", "199.9", "200"}


def test_expiry_ends_only_the_visit_that_there_is(tmp_path):
    fixes = [Fix("a", 0, 5, 7), *track(*[(s, -1, -1) for s in range(0, 200, 10)], id="clock")]
    events = fences_over(tmp_path, many_circles(), fixes, "--expire", 60).events
    assert outline(events, "type", "zone", "s", "reason") == [
        ("enter", "50 70", 0, "moved"), ("exit", "50 70", 60, "expired")]


@pytest.mark.parametrize("flags, expected", [
    ([], [("enter", 0), ("dwell", 100)]),
    (["--expire", "auto"], [("enter", 0), ("exit", 600), ("enter", 700)]),
])
def test_a_file_expires_nobody_unless_asked(tmp_path, flags, expected):
    fixes = track((0, 0.5, 0.5), (700, 0.5, 0.5))
    events = fences_over(tmp_path, [zone(SQUARE, dwell=100)], fixes, *flags).events
    assert outline(events) == expected


def test_an_end_closes_every_visit_and_the_leg(tmp_path):
    fixes = [Fix("a", 0, 0.5, 0.5), Fix("a", 5, 0.5, 0.5, end=True), Fix("a", 10, 5, 0.5)]
    zones = [Zone("one", SQUARE), Zone("two", RING), Zone("passed", box(4, 0, 4.5, 1))]
    events = fences_over(tmp_path, zones, fixes * 2).events
    assert outline(events[2:], "zone", "s", "reason") == [("one", 5, "ended"), ("two", 5, "ended")]


SAVANNAH, NORFOLK = (-81.1, 32.08), (-76.29, 36.85)
PORTS = [Zone("savannah", Circle(SAVANNAH, 5000)), Zone("norfolk", Circle(NORFOLK, 5000))]


def test_a_spike_fires_nothing_with_a_speed_limit(tmp_path):
    fixes = track((0, *SAVANNAH), (60, *NORFOLK), (120, *SAVANNAH))
    result = fences_over(tmp_path, PORTS, fixes, "--max-speed", "60kn")
    assert outline(result.events, "type", "zone") == [("enter", "savannah")]
    assert parse_account(result.err) == (2, {"too_fast": 1})
    assert len(fences_over(tmp_path, PORTS, fixes).events) == 5


def test_a_bad_first_fix_does_not_lock_out_the_rest(tmp_path):
    fixes = track((0, *NORFOLK), *[(60 * step, *SAVANNAH) for step in range(1, 10)])
    events = fences_over(tmp_path, PORTS, fixes, "--max-speed", "60kn").events
    assert check_invariants(events) == {"savannah": 1}


def test_a_report_from_2099_expires_nobody_and_freezes_nobody(tmp_path):
    fixes = [Fix("b", 0, 0.5, 0.5), *track((0, 0.5, 0.5), (2.4e9, 5, 5), (10, 1.5, 0.5))]
    result = fences_over(tmp_path, [zone(SQUARE)], fixes, "--expire", 60)
    assert sorted(outline(result.events, "id", "type", "s")) == [
        ("a", "enter", 0), ("a", "exit", 5), ("b", "enter", 0)]
    assert parse_account(result.err) == (3, {"untracked": 1})


def test_untimed_reports_count_in_file_order(tmp_path):
    text = "id,lon,lat\n" + "a,0.5,0.5\na,2,0.5\n" * 2
    events = run_fences("-", "--zones", write_zones(tmp_path, [zone(SQUARE)]), stdin=text).events
    assert outline(events, "type") == [("enter",), ("exit",)] * 2
    assert len({event["event_id"] for event in events}) == 4


def features(*properties):
    geometry, _ = SQUARE.feature()
    return json.dumps({"type": "FeatureCollection", "features": [
        {"type": "Feature", "geometry": geometry, **each} for each in properties]})


@pytest.mark.parametrize("flags, names", [
    ([], ["2", "7", "by id", "by name"]),
    (["--zone-name", "kind"], ["berth", "depot"]),
    (["--zone-filter", "kind = 'depot'"], ["2", "by id"]),
])
def test_zones_are_named_and_picked(tmp_path, flags, names):
    zones = tmp_path / "zones.geojson"
    zones.write_text(features(
        {"id": "by id", "properties": {"name": "unused", "kind": "depot"}},
        {"properties": {"name": "by name", "kind": "berth"}},
        {"properties": {"kind": "depot"}},
        {"id": 7, "properties": {"kind": "berth"}},
    ))
    events = run_fences("-", "--zones", zones, *flags, stdin=Fix("a", 0, 0.5, 0.5).line()).events
    assert [event["zone"] for event in events] == names


@pytest.mark.parametrize("bad, status, words", [
    (Zone("bad", Circle((0, 0), None)), 1, "needs a radius"),
    (Zone("bad", Circle((0, 0), -1)), 1, "radius must be"),
    (Zone("bad", Polygon([])), 1, "empty"),
    (Zone("bad", WIRE, radius=5), 1, "no radius"),
    (Zone("bad", SQUARE, margin="wide"), 1, "margin must be"),
    (Zone("bad", SQUARE, dwell=1e99), 1, "dwell must be"),
    (Zone("bad", SQUARE, filter="alt <"), 2, "its filter"),
    (Zone("bad", SQUARE, filter="altt < 5"), 2, "altt"),
])
def test_a_bad_zone_stops_the_command_and_is_named(tmp_path, updraft, bad, status, words):
    reports = tmp_path / "reports.csv"
    reports.write_text("id,t,lon,lat,alt\na,0,0.5,0.5,3\n")
    zones = write_zones(tmp_path, [zone(SQUARE), bad])
    result = updraft("fences", reports, "--zones", zones, status=status)
    assert not result.out
    assert '"bad"' in result.err and words in result.err
