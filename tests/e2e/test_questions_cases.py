"""Small cases for the questions, whose answers can be seen at a glance."""

import json
import re
import statistics
from fractions import Fraction

import pytest

from harness import node, parse_account, run_updraft, stream, write_topology
from spelling import parse_lines

SHAPE = '{"type":"Feature","geometry":{"type":"LineString","coordinates":[[0,0],[1,1]]}}\n'


def lines(*reports):
    """Each is (id, seconds, lon, lat), and maybe a dict of other fields."""
    return "".join(
        json.dumps(dict(id=id, t=t, lon=lon, lat=lat, **(fields[0] if fields else {}))) + "\n"
        for id, t, lon, lat, *fields in reports
    )


def ask(question, text, *flags):
    result = run_updraft(question, "-", "--format", "jsonl", *flags, stdin=text)
    return parse_lines(result.out)


def column(records, name):
    return [record.get(name) for record in records]


@pytest.mark.parametrize(
    "places, coordinates",
    [
        ([(179.9, 0), (-179.9, 2)], [[[179.9, 0], [180, 1]], [[-180, 1], [-179.9, 2]]]),
        ([(179, 0), (-180, 1)], [[179, 0], [180, 1]]),
        ([(180, 0), (-179, 1)], [[-180, 0], [-179, 1]]),
        ([(180, 0), (-180, 1)], [[180, 0], [180, 1]]),
        ([(179, 0), (180, 1), (-179, 2)], [[[179, 0], [180, 1]], [[-180, 1], [-179, 2]]]),
        ([(179, 0), (-180, 1), (179, 2)], [[179, 0], [180, 1], [179, 2]]),
    ],
)
def test_lines_at_180(places, coordinates):
    [track] = ask("tracks", lines(*(("a", t, *place) for t, place in enumerate(places))))
    assert track["geom"]["coordinates"] == coordinates


def test_a_track_over_180_is_short_and_a_return_is_a_new_leg():
    text = lines(("a", 0, 179.9, 0), ("a", 60, -179.9, 0), ("a", 21660, 8, 47))
    collection = json.loads(run_updraft("tracks", "-", "--format=geojson", stdin=text).out)
    assert [
        (feature["geometry"]["type"], round(feature["properties"]["length_m"]))
        for feature in collection["features"]
    ] == [("MultiLineString", 22239), ("Point", 0)]


def test_a_long_leg_comes_in_pieces_that_join():
    pieces = ask("tracks", lines(*(("a", t, t / 1000, 0) for t in range(20001))))
    assert column(pieces, "reports") == [10000, 10000, 1] and column(pieces, "leg") == [1, 1, 1]
    assert sum(column(pieces, "length_m")) == pytest.approx(20 * 111195.0802, abs=0.01)
    for before, piece in zip(pieces, pieces[1:]):
        assert before["geom"]["coordinates"][-1] == piece["geom"]["coordinates"][0]
        assert before["end_time"] == piece["t"]


def test_reports_without_a_time_or_an_id():
    text = lines(("a", 5, 0, 0), ("a", None, 2, 0), ("a", None, 1, 0), (None, 1, 3, 0),
                 (None, 2, 4, 0))
    shapes = [track["geom"]["coordinates"] for track in ask("tracks", text)]
    assert shapes == [[3, 0], [4, 0], [[2, 0], [1, 0]], [0, 0]]
    assert column(ask("state", text, "--at=9"), "lon") == [3, 4, 0]
    assert column(ask("nearest", text, "--to=2,0"), "lon") == [2, 3, 4]
    assert column(ask("tube", text, "--track=2,0,0", "--slack=any", "--distance=any"), "lon") == [
        0, 3, 4]
    assert ask("histogram", text)[-1] == dict(t=None, reports=2)
    assert column(ask("stats", text), "nulls") == [0, 2, 0, 0]


@pytest.mark.parametrize("arguments", [["tracks"], ["nearest", "--to=0,0"]])
def test_shapes_are_dropped(arguments):
    result = run_updraft(*arguments, "-", stdin=lines(("a", 0, 0, 0)) + SHAPE)
    assert parse_account(result.err) == (1, {"not_a_point": 1})


def test_a_late_report_takes_nothing_from_a_newer_one():
    text = lines(("a", 100, 1, 1, {"driver": "B"}), ("a", 50, 0, 0))
    assert column(ask("state", text, "--at=99"), "driver") == [None]
    assert column(ask("state", text, "--at=100"), "driver") == ["B"]


def test_state_can_be_filtered_by_a_field_that_only_older_reports_have():
    text = lines(("a", 0, 0, 0, {"alert": True}), ("a", 5, 0, 0))
    assert ask("state", text, "--at=5", "--filter=alert = true") == []
    result = run_updraft("state", "-", "--at=5", "--filter=x = 1", stdin=text, status=2)
    assert "alert" in result.err


def test_state_expires_by_format_and_by_input(tmp_path):
    aircraft, ships = tmp_path / "aircraft.json", tmp_path / "ships.jsonl"
    seen = dict(hex="abc123", lon=8, lat=47, seen_pos=0)
    aircraft.write_text(json.dumps(dict(now=1700000000, aircraft=[seen])))
    ships.write_text(lines(("ship", 1700000000, 0, 0)))
    run_updraft("import", aircraft, ships, "--data", tmp_path / "history")

    def present(after_s, *inputs):
        result = run_updraft("state", *inputs, "--at", 1700000000 + after_s)
        return [line.split(",")[0] for line in result.out.splitlines()[1:]]

    for inputs in [aircraft, ships], [tmp_path / "history"]:
        assert [present(after_s, *inputs) for after_s in (-1, 59, 60, 600)] == [
            [], ["abc123", "ship"], ["ship"], []]
    assert present(900, ships, f"{aircraft}#expire=1000") == ["abc123"]
    assert present(900, f"{tmp_path / 'history'}#expire=1000") == ["abc123", "ship"]


def test_state_and_nearest_weed_a_large_input():
    text = lines(*((f"v{i % 999}", i // 999, i % 997 / 100, 0, {"n": i}) for i in range(99900)))
    assert sorted(column(ask("state", text, "--at=50"), "n")) == list(range(49950, 50949))
    nearest = ask("nearest", text, "--to=0,0", "--k=50")
    assert column(nearest, "id") == sorted(f"v{i % 999}" for i in range(0, 99900, 997))[:50]


@pytest.mark.parametrize(
    "to, within_m, place", [("0,89.9", 25000, (180, 89.9)), ("-45,65.5", 3200000, (90, 85))]
)
def test_circles_reach_over_the_pole(tmp_path, to, within_m, place):
    run_updraft("import", "-", "--data", tmp_path / "history", stdin=lines(("a", 0, *place)))
    result = run_updraft("nearest", tmp_path / "history", "--to", to, "--within", within_m)
    assert len(result.out.splitlines()) == 2


def test_a_track_is_nowhere_during_a_long_gap(tmp_path):
    path = tmp_path / "reports.jsonl"
    path.write_text(lines(("a", 0, 0, 0), ("a", 21600, 2, 0), ("b", 10800, 1, 0)))
    assert run_updraft("tube", path, "--target=a", "--format=jsonl").out == ""
    assert '"b"' in run_updraft("tube", path, "--target=a", "--format=jsonl", "--gap=never").out


def test_values_that_are_as_frequent_come_in_order():
    values = [None, False, True, "", -1e30, -2, 0.5, 10**17, 10**17 + 1, 1e30, "a", "long text a",
              "long text b", "é", [1]]
    text = lines(*(("a", 0, 0, 0, {"x": value}) for value in reversed(values)))
    assert column(ask("distinct", text, "--field=x"), "value") == values


def test_numbers_are_equal_however_spelled_and_add_up_exactly():
    spellings = ["1.50", "15e-1", "1.5", '"1.5"', "-0.0", "0", "9007199254740993", "[1]"]
    text = "".join(f'{{"lon":0,"lat":0,"x":{x}}}\n' for x in spellings)
    assert [tuple(row.values()) for row in ask("distinct", text, "--field=x", "--top=4")] == [
        (1.5, 3), (0, 2), (9007199254740993, 1), ("1.5", 1)]
    text = "lon,lat,x\n0,0,9007199254740993\n0,0,0.1\n0,0,0.20\n"
    assert ",9007199254740993.3," in run_updraft("stats", "-", "--fields=x", stdin=text).out


@pytest.mark.parametrize(
    "arguments, header",
    [
        (["tracks"], "id,t,lon,lat,end_time,leg,reports,length_m,geom\n"),
        (["histogram"], "t,reports\n"),
        (["distinct", "--field=x"], "value,count\n"),
        (["state", "--at=0"], "id,t,lon,lat\n"),
    ],
)
def test_an_empty_answer_has_its_header(arguments, header):
    assert run_updraft(*arguments, "-", stdin="id,t,lon,lat\n").out == header


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["nearest", "--to=8,91"], "latitude"),
        (["nearest", "--to=8,47,1"], "LON,LAT"),
        (["nearest", "--to=8,47", "--within=nan"], "metres"),
        (["tube", "--track=8,47"], "LON,LAT,TIME"),
        (["tube", "--track=8,47,0;8,47,soon"], "point 2"),
        (["tube", "--track=8,47,0", "--target=a"], "one of"),
        (["tube", "--target=a"], "files"),
        (["histogram", "--step=0"], "positive"),
    ],
)
def test_wrong_usage_is_explained(arguments, message):
    assert message in run_updraft(*arguments, "-", status=2).err


@pytest.mark.parametrize(
    "spellings",
    [
        [str(10**18 - 1 - step % 7) for step in range(999)],
        [str((10**18 - step) * (-1) ** step) for step in range(1, 999)],
        ["1e-30", "-2.5e-31", "0.0012345678901234567", "3", "1e25", "5e-324", "-0.25"],
    ],
)
def test_statistics_are_precise_in_any_order(spellings):
    texts = [f'{{"lon":0,"lat":0,"x":{x}}}\n' for x in spellings]
    row, other = (ask("stats", "".join(texts[::step]), "--fields=x")[-1] for step in (1, -1))
    numbers = list(map(Fraction, spellings))
    expected = [min(numbers), max(numbers), statistics.mean(numbers), statistics.stdev(numbers)]
    found = [row[name] for name in ("min", "max", "mean", "stddev")]
    assert row == other and found == pytest.approx(list(map(float, expected)), rel=1e-14)


def test_statistics_count_numbers_however_csv_spells_them():
    text = "speed,heading,code\n.5,090,007\n-.25,270,010\n"
    rows = ask("stats", text, "--plain", "--fields=speed,heading,code")[-3:]
    assert [[row[name] for name in ("min", "max", "numbers", "sum")] for row in rows] == [
        [-0.25, 0.5, 2, 0.25], [90, 270, 2, 360], ["007", "010", 0, None]]


@pytest.mark.parametrize("cells", [[" -12", "  -3", "   5", " 110"], ["-12", "-03", "005", "110"],
                                   ["-1.2e+01", "-3.", "+5.0e+00", "+1.1e+02"]])
def test_questions_agree_on_numbers_however_csv_spells_them(cells):
    text = "n,v\n" + "".join(f"1,{cell}\n" for cell in reversed(cells))
    row = ask("stats", text, "--plain", "--fields=v")[-1]
    assert [row[name] for name in ("min", "max", "numbers", "sum")] == [-12, 110, 4, 100]
    values = column(ask("distinct", text, "--plain", "--field=v"), "value")
    assert list(map(float, values)) == [-12, -3, 5, 110]
    assert len(ask("query", text, "--plain", "--filter=v > 4")) == 2


@pytest.mark.parametrize("arguments", [["distinct", "--field=geom"], ["stats", "--fields=geom"]])
def test_points_have_no_value_for_geom(arguments):
    result = run_updraft(*arguments, "-", stdin=lines(("a", 0, 0, 0)), status=2)
    assert "only shapes have a value for geom" in result.err


def test_a_formula_stays_text():
    text = lines(("=1+1", 0, 0, 0, {"@name": "-cmd"}))
    for arguments in ["tracks"], ["state", "--at=0"], ["distinct", "--field=id"]:
        assert "\n'=1+1," in run_updraft(*arguments, "-", stdin=text).out
    assert "\n'@name,1,0,'-cmd," in run_updraft("stats", "-", "--fields=@name", stdin=text).out


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    """A file and its history: 40 targets a degree apart, that report each minute for 15 hours."""
    folder = tmp_path_factory.mktemp("fleet")
    reports = ((f"v{i}", 60 * step, i, step / 1000) for step in range(900) for i in range(40))
    (folder / "fleet.jsonl").write_text(lines(*reports))
    run_updraft("import", folder / "fleet.jsonl", "--data", folder / "history")
    return folder / "fleet.jsonl", folder / "history"


@pytest.mark.parametrize(
    "arguments, most_share",
    [
        (["stats"], 0),
        (["stats", "--filter=lon < 9.5"], 0),
        (["stats", "--until=30000"], 0.3),
        (["histogram", "--step=86400"], 0),
        (["histogram", "--step=36000"], 0.3),
        (["state", "--at=30000"], 0.3),
        (["state", "--at=30000", "--expire=never", "--filter=id = 'v7'"], 0.03),
        (["nearest", "--to=20.4,0.5", "--k=2"], 0.15),
        (["nearest", "--to=20.4,0.5", "--k=3", "--filter=id LIKE 'v_' AND id > 'v7'"], 0.15),
        (["tube", "--target=v7", "--distance=120000"], 0.15),
        (["tracks", "--filter=id = 'v7'"], 0.03),
    ],
)
def test_history_reads_few_blocks(fleet, arguments, most_share):
    def blocks_read(result):
        counts = re.findall(r"blocks read: (\d+)", result.err)
        assert counts
        return sum(map(int, counts))

    whole = run_updraft("distinct", "--field=lat", fleet[1], "--explain")
    scanned, indexed = (run_updraft(*arguments, input, "--explain") for input in fleet)
    assert scanned.out.count("\n") > 1
    assert sorted(indexed.out.splitlines()) == sorted(scanned.out.splitlines())
    assert blocks_read(indexed) <= most_share * blocks_read(whole)


def test_nearest_does_not_follow_a_target_that_it_has_found(tmp_path):
    way = [("it's \\ long", 60 * step, step / 100, 0) for step in range(9000)]
    text = lines(*way, (None, 0, 0.5, 0.5), ("far", 0, -120, 0))
    run_updraft("import", "-", "--data", tmp_path / "history", stdin=text)
    indexed = run_updraft("nearest", tmp_path / "history", "--to=0,0", "--explain")
    assert indexed.out == run_updraft("nearest", "-", "--to=0,0", stdin=text).out
    assert indexed.out.count("\n") == 4
    assert parse_account(indexed.err) == (3, {})


def test_ties_without_an_id_go_by_place(tmp_path):
    text = lines(*((None, None, *place) for place in [(0, 1), (-1, 0), (1, 0), (0, -1)]))
    run_updraft("import", "-", "--data", tmp_path / "history", stdin=text)
    for input in "-", tmp_path / "history":
        result = run_updraft("nearest", input, "--to=0,0", "--k=2", stdin=text)
        assert result.out.splitlines()[1:] == [",,-1,0,111195.080", ",,0,-1,111195.080"]


def test_the_bolts_chain_in_a_topology(tmp_path):
    path = tmp_path / "reports.jsonl"
    path.write_text(lines(("a", 0, 0, 0), ("a", 9, 0.001, 0), ("b", 5, 0.002, 0), ("c", 5, 1, 0)))
    bolts = [
        node("near", "tube", parallelism=2, track="0,0,0;0,0,10"),
        node("then", "state", parallelism=2, at="10"),
        node("ids", "distinct", field="id"),
        node("out", "records"),
    ]
    names = ["in"] + [bolt["id"] for bolt in bolts]
    spouts = [node("in", "file", path=path)]
    topology = write_topology(tmp_path, spouts, bolts, list(map(stream, names, names[1:])))
    assert run_updraft("run", topology).out == "value,count\na,1\nb,1\n"


@pytest.mark.parametrize(
    "name, options",
    [
        ("tracks", dict(gap=30000)),
        ("nearest", dict(to="20.4,0.5", k=3)),
        ("stats", dict(fields="lat")),
        ("histogram", dict(step=36000)),
    ],
)
def test_a_bolt_answers_as_its_command_does(fleet, tmp_path, name, options):
    spouts = [node("in", "history", parallelism=2, data=fleet[1])]
    bolts = [node("asked", name, placement="process", **options), node("out", "records")]
    streams = [stream("in", "asked"), stream("asked", "out")]
    answer = run_updraft("run", write_topology(tmp_path, spouts, bolts, streams)).out
    flags = [f"--{option}={value}" for option, value in options.items()]
    assert answer.count("\n") > 1 and answer == run_updraft(name, fleet[0], *flags).out
