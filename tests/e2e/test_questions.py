"""Each question against the model: from a file, from its history, and over HTTP."""

import csv
import json
import math
import random
import urllib.parse


import pytest

import questions_model as model
from globe import distance_m
from harness import Server, run_updraft
from model import units
from spelling import epoch_ms, iso

WEEK_EDGE_MS = 2635 * 7 * 86400000
START_MS = WEEK_EDGE_MS - 900000
HOMES = [(8, 47), (179.99, -17), (0, 89.99), (120, -89.99)]
AWKWARD_IDS = ["o'hara", "back\\'slash\\n_%\\", "an id that is in the heap", "007", "Ålesund"]


def wander(rng, id, home):
    lon, lat = home
    time_ms = START_MS + rng.randrange(60) * 1000
    for _ in range(1 if id == "v0" else rng.choice([20, 60, 80])):
        time_ms += rng.choice([0, 250, *[30000] * 20, 600000, 1800000, 1800001])
        stride = 0.01 if abs(lat) < 89 else 40
        lon = round((lon + rng.uniform(-stride, stride) + 180) % 360 - 180, 7)
        lat = round(max(-90, min(90, lat + rng.uniform(-0.004, 0.004))), 7)
        record = dict(id=id, t=None if rng.random() < 0.05 else time_ms, lon=lon, lat=lat)
        record["speed"] = rng.choice([None, rng.randrange(30), round(rng.uniform(-5, 40), 2)])
        record["alt"] = rng.choice(["ground", 1e9 + rng.randrange(9), True])
        if rng.random() < 0.7:
            record["driver"] = rng.choice(["Ann", "Bob", "somebody with a long name"])
        if rng.random() < 0.03:
            record["end"] = True
        yield record


def random_records():
    rng = random.Random(5)
    ids = AWKWARD_IDS + [f"v{number}" for number in range(35)]
    records = [r for i, id in enumerate(ids) for r in wander(rng, id, HOMES[i % len(HOMES)])]
    records += [dict(id=id, t=START_MS, lon=lon, lat=0) for id, lon in zip("cab", (1, -1, 1))]
    records += [dict(id="a", t=-1500, lon=1, lat=0), dict(id="untimed", t=None, lon=8, lat=47)]
    records += [dict(id="edge", t=WEEK_EDGE_MS + ms, lon=8, lat=47.001) for ms in (-1, 0, 1)]
    rims = [(180, -17), (-180, -17), (0, 90), (-33, 90), (5, -90)]
    records += [dict(id=f"rim{i}", t=WEEK_EDGE_MS, lon=x, lat=y) for i, (x, y) in enumerate(rims)]
    rng.shuffle(records)
    return [{**record, "serial": serial} for serial, record in enumerate(records)]


def flags_of(options):
    return [f"--{name}={value}".removesuffix("=true") for name, value in options.items()]


def path_of(question, options):
    query = urllib.parse.urlencode(options, quote_via=urllib.parse.quote)
    return f"/api/history/{question}?{query}"


class Asker:
    """Asks a file, the history that was imported from it, and a server of that history."""

    def __init__(self, path, records, folder):
        self.path, self.records, self.history = path, records, folder / "history"
        run_updraft("import", path, "--data", self.history)
        self.server = Server("serve", "--data", self.history)

    def __call__(self, question, **options):
        options["format"] = "jsonl"
        flags = flags_of(options)
        answers = [run_updraft(question, input, *flags).out for input in (self.path, self.history)]
        answers.append(self.server.get(path_of(question, options)))
        return [[json.loads(line) for line in answer.splitlines()] for answer in answers]


@pytest.fixture(scope="module")
def ask(tmp_path_factory):
    folder = tmp_path_factory.mktemp("questions")
    records = random_records()
    lines = [json.dumps({**record, "t": iso(record["t"])}) + "\n" for record in records]
    (folder / "reports.jsonl").write_text("".join(lines))
    asker = Asker(folder / "reports.jsonl", records, folder)
    yield asker
    asker.server.close()


def without_nulls(record):
    return {name: value for name, value in record.items() if value is not None}


def assert_reports(answers, expected, order=None):
    assert expected, "the case shows nothing"
    expected = [without_nulls({**record, "t": iso(record["t"])}) for record in expected]
    for answer in answers:
        if order:
            answer, expected = sorted(answer, key=order), sorted(expected, key=order)
        assert len(answer) == len(expected)
        for found, record in zip(answer, expected):
            if "distance_m" in record:
                record = {**record, "distance_m": pytest.approx(record["distance_m"], abs=0.002)}
            assert without_nulls(found) == record


def numbers_in(nested):
    if not isinstance(nested, (list, tuple)):
        return [nested]
    return [number for part in nested for number in numbers_in(part)]


def check_tracks(ask, gap_ms, **options):
    expected = [
        (id, number, leg)
        for id, own in model.by_target(ask.records).items()
        for number, leg in enumerate(model.legs(own, gap_ms), 1)
    ]
    answer, *others = ask("tracks", **options)
    assert others == [answer, answer] and len(answer) == len(expected)
    for found, (id, number, leg) in zip(answer, expected):
        places = [model.place(record) for record in leg]
        parts = model.line_parts(places)
        geometry = found.pop("geom")
        length_m = pytest.approx(sum(map(distance_m, places, places[1:])), abs=0.002)
        times = dict(t=iso(leg[0]["t"]), end_time=iso(leg[-1]["t"]))
        summary = dict(id=id, **times, leg=number, reports=len(leg), length_m=length_m)
        assert without_nulls(found) == without_nulls(summary)
        kind = "MultiLineString" if parts[1:] else "LineString" if leg[1:] else "Point"
        assert geometry["type"] == kind
        assert not parts[1:] or list(map(len, geometry["coordinates"])) == list(map(len, parts))
        pairs = zip(numbers_in(geometry["coordinates"]), numbers_in(parts), strict=True)
        assert max(abs(a - b) for a, b in pairs) < 0.51e-7


def check_stats(ask, *names):
    count = len(ask.records)
    expected = [dict(field="*", count=count, nulls=0)]
    for name, spell in ("t", iso), ("lon", float), ("lat", float):
        values = [record[name] for record in ask.records if record[name] is not None]
        if name not in names:
            span = dict(min=spell(min(values)), max=spell(max(values)))
            expected.append(dict(field=name, count=len(values), nulls=count - len(values), **span))
    for name in names:
        row = model.field_stats(ask.records, name)
        inexact = row.keys() & {"mean", "stddev"}
        expected.append({**row, **{key: pytest.approx(row[key], rel=1e-13) for key in inexact}})
    answer, *others = ask("stats", **({"fields": ",".join(names)} if names else {}))
    assert others == [answer, answer] and list(map(without_nulls, answer)) == expected


def check_tube_of_target(ask, target, distance, slack, gap_ms=1800000, **options):
    others = [record for record in ask.records if record["id"] != target]
    track = model.by_target(ask.records)[target]
    assert_reports(
        ask("tube", target=target, distance=distance, slack=slack, **options),
        model.tube(others, track, distance, slack * 1000, gap_ms),
        order=lambda record: (record["id"], record["t"], record["lon"], record["lat"]),
    )


@pytest.mark.parametrize(
    "gap_ms, options", [(1800000, {}), (30000, {"gap": 30}), (math.inf, {"gap": "never"})]
)
def test_tracks(ask, gap_ms, options):
    check_tracks(ask, gap_ms, **options)


@pytest.mark.parametrize(
    "expire_ms, options", [(600000, {}), (30000, {"expire": 30}), (math.inf, {"expire": "never"})]
)
def test_state(ask, expire_ms, options):
    times = [(record["id"], record["t"]) for record in model.timed(ask.records)]
    tie_ms = next(t for id, t in times if times.count((id, t)) > 1)
    end_ms = next(record["t"] for record in model.timed(ask.records) if record.get("end"))
    for at_ms in tie_ms, end_ms, WEEK_EDGE_MS - 1, WEEK_EDGE_MS:
        expected = model.state(ask.records, at_ms, expire_ms)
        assert_reports(ask("state", at=iso(at_ms), **options), expected)


def test_state_is_filtered_afterwards(ask):
    at_ms = START_MS + 900000
    expected = [r for r in model.state(ask.records, at_ms, 600000) if r.get("driver") == "Bob"]
    assert_reports(ask("state", at=iso(at_ms), filter="driver = 'Bob'"), expected)
    expected = [r for r in model.state(ask.records, at_ms, math.inf) if r["id"] in ("a", "o'hara")]
    answers = ask("state", at=iso(at_ms), expire="never", filter="id IN ('o''hara', 'a')")
    assert_reports(answers, expected)


def test_a_field_that_only_other_records_have_is_null(ask):
    assert ask("state", at=iso(0), filter="driver = 'Bob'") == [[]] * 3
    assert ask("distinct", field="driver", filter="id = 'a'") == [[dict(value=None, count=2)]] * 3


@pytest.mark.parametrize(
    "to, k", [((8, 47), 3), ((-180, -17), 12), ((77, 90), 5), ((0, -90), 99), ((0, 0), 2)]
)
def test_nearest(ask, to, k):
    options = dict(to="%s,%s" % to, k=k)
    assert_reports(ask("nearest", **options), model.nearest(ask.records, to, k))
    expected = model.nearest(ask.records, to, k, ranks_reports=True)
    assert_reports(ask("nearest", **options, reports="true"), expected)


def test_nearest_within_a_distance_and_a_filter(ask):
    fast = [record for record in ask.records if (record.get("speed") or 0) > 30]
    within_m = model.nearest(fast, (180, -17), 3)[-1]["distance_m"]
    answers = ask("nearest", to="180,-17", within=within_m, filter="speed > 30")
    assert_reports(answers, model.nearest(fast, (180, -17), 3))


@pytest.mark.parametrize("target", AWKWARD_IDS[:4])
@pytest.mark.parametrize("slack", [0, 45])
def test_tube_of_a_target(ask, target, slack):
    check_tube_of_target(ask, target, 1500, slack)


def test_tube_across_gaps_and_within_times(ask):
    check_tube_of_target(ask, AWKWARD_IDS[0], 2000, 0, math.inf, gap="never")
    from_ms = START_MS + 1000000
    others = [r for r in model.timed(ask.records) if r["id"] != "007" and r["t"] >= from_ms]
    expected = model.tube(others, model.by_target(ask.records)["007"], 1000, 0, 1800000)
    answers = ask("tube", target="007", **{"from": iso(from_ms)})
    assert_reports(answers, expected, order=lambda record: record["serial"])


def test_tube_of_points_and_of_a_file(ask, tmp_path):
    track = [
        dict(lon=179.95, lat=-17.01, t=START_MS),
        dict(lon=-179.97, lat=-16.99, t=START_MS + 7200000),
    ]
    points = [f"{point['lon']},{point['lat']},{iso(point['t'])}" for point in track]
    answers = ask("tube", track=";".join(points), slack=600)
    (tmp_path / "track.csv").write_text("\n".join(["lon,lat,t", *reversed(points)]))
    flags = ["--track-file", tmp_path / "track.csv", "--slack=600", "--gap=never", "--format=jsonl"]
    answers.append(map(json.loads, run_updraft("tube", ask.history, *flags).out.splitlines()))
    expected = model.tube(ask.records, track, 1000, 600000, math.inf)
    assert_reports(answers, expected, order=lambda record: record["serial"])


@pytest.mark.parametrize("names", [(), ("speed", "alt", "driver", "end", "id", "lat")])
def test_stats(ask, names):
    check_stats(ask, *names)


@pytest.mark.parametrize("step_ms", [250, 420000, 86400000])
def test_histogram(ask, step_ms):
    assert ask("histogram", step=step_ms / 1000) == [model.histogram(ask.records, step_ms)] * 3


@pytest.mark.parametrize("field", ["id", "lat", "speed", "alt", "driver"])
def test_distinct(ask, field):
    assert ask("distinct", field=field) == [model.distinct(ask.records, field)] * 3


@pytest.mark.parametrize(
    "question, options",
    [
        ("stats", dict(fields="sped")),
        ("distinct", dict(field="sped")),
        ("state", dict(at=0, filter="sped>1")),
    ],
)
def test_an_unknown_field_lists_the_known_ones(ask, question, options):
    for input in ask.path, ask.history:
        result = run_updraft(question, input, *flags_of(options), status=2)
        assert "sped" in result.err and "speed" in result.err and not result.out
    status, _, body = ask.server.request(path_of(question, options))
    assert status == 400 and b"speed" in body


@pytest.mark.parametrize(
    "query", ["tube", "tube?target=nobody", "tube?target=a'%20OR%20id%20=%20'b", "state", "nearest"]
)
def test_a_wrong_request_is_refused(ask, query):
    assert ask.server.request(f"/api/history/{query}")[0] == 400


def test_a_request_cannot_name_a_file(ask):
    assert ask.server.request(f"/api/history/tube?track_file={ask.path}")[0] == 400


def read_sample(path, core_names):
    """History keeps one of several equal rows, so this does too."""

    def typed(text):
        try:
            return json.loads(text)
        except ValueError:
            return text or None

    header, *lines = dict.fromkeys(path.read_text().splitlines())
    records = []
    for row in csv.DictReader([header, *lines]):
        id, t, lon, lat = (row.pop(name) for name in core_names)
        time_ms = int(t) if t.isdigit() else epoch_ms(t)
        core = dict(id=id, t=time_ms, lon=units(lon) / 1e7, lat=units(lat) / 1e7)
        records.append({**core, **{name: typed(text) for name, text in row.items()}})
    return [header, *lines], records


@pytest.mark.parametrize(
    "name, core_names, field, distance_m",
    [
        ("aircraft/switzerland_2018-08-01.csv",
         ("icao24", "timestamp", "longitude", "latitude"), "altitude", 20000),
        ("ships/marinecadastre_nyharbor_2020.csv",
         ("MMSI", "BaseDateTime", "LON", "LAT"), "SOG", 500),
    ],
)
def test_real_samples(samples, tmp_path, name, core_names, field, distance_m):
    lines, records = read_sample(samples / name, core_names)
    (tmp_path / "sample.csv").write_text("\n".join(lines))
    ask = Asker(tmp_path / "sample.csv", records, tmp_path)
    try:
        middle = records[len(records) // 2]
        check_tracks(ask, 1800000)
        check_stats(ask, field)
        check_tube_of_target(ask, middle["id"], distance_m, 0)
        assert_reports(ask("state", at=iso(middle["t"])), model.state(records, middle["t"], 600000))
        expected = model.nearest(records, model.place(middle), 10)
        assert_reports(ask("nearest", to="%s,%s" % model.place(middle)), expected)
        assert ask("histogram", step=600) == [model.histogram(records, 600000)] * 3
        assert ask("distinct", field=field) == [model.distinct(records, field)] * 3
    finally:
        ask.server.close()
