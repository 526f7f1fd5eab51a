"""Impossible jumps."""

import math
import random

import pytest

from harness import node, parse_account, run_density, run_query, stream, write_topology
from model import MEASURES, WORLD, density, jsonl, report, units

METRE = 180 / math.pi / 6_371_008.8
SAVANNAH, NORFOLK, MIAMI = (-81.1, 32.08), (-76.29, 36.85), (-80.19, 25.76)
PLACES = {"S": SAVANNAH, "N": NORFOLK, "M": MIAMI}


def kept(reports, speed="300"):
    """The indexes of the reports that pass."""
    lines = [each.line().replace("}", f',"n":{n}}}') for n, each in enumerate(reports)]
    result = run_query("-", "--max-speed", speed, stdin="".join(lines))
    dropped = len(reports) - len(result.records)
    assert parse_account(result.err)[1] == ({"too_fast": dropped} if dropped else {})
    return [each["n"] for each in result.records]


def visits(letters):
    return [report("a", 60 * n, *PLACES[letter]) for n, letter in enumerate(letters)]


@pytest.mark.parametrize("letters", [
    "SnS", "SSnSS", "SSnnS", "SSnSnSnS", "SnmnmS", "SSnnmnnS",
    # A bad first fix, and a target that really is elsewhere.
    "NsSSS", "NmsSS", "NNssSSS",
])
def test_the_visits_in_small_letters_are_dropped(letters):
    expected = [n for n, letter in enumerate(letters) if letter.isupper()]
    assert kept(visits(letters.upper())) == expected


def test_nothing_is_dropped_unless_asked():
    assert parse_account(run_query("-", stdin=jsonl(visits("SNS"))).err) == (3, {})


def hops(seconds, *distances, start=0):
    """A target for each distance in metres, which it covers in that time."""
    return [
        *(report(f"n{metres}", start, 0, 0) for metres in distances),
        *(report(f"n{metres}", start + seconds, 0, metres * METRE) for metres in distances),
    ]


@pytest.mark.parametrize("speed, metres", [("10", 10), ("100kn", 51.444), ("90km/h", 25)])
def test_units_of_speed(speed, metres):
    reach = 100 + metres * 1001
    assert kept(hops(1000, reach * 0.99, reach * 1.01), speed) == [0, 1, 2]


@pytest.mark.parametrize("start, seconds, reach", [
    (0, 0, 100 + 50), (0, 2, 100 + 50 * 3), (0, 60, 100 + 50 * 61),
    # START_MS is 20 s past a minute.
    (40, 0, 100 + 50 * 60), (40, 60, 100 + 50 * 120), (40, 61, 100 + 50 * 62),
])
def test_clocks_and_positions_are_given_slack(start, seconds, reach):
    assert kept(hops(seconds, reach * 0.99, reach * 1.01, start=start), "50") == [0, 1, 2]


@pytest.mark.parametrize("here, there", [((179.9, 0), (-179.9, 0)), ((0, 89.9), (180, 89.9))])
def test_distance_is_the_short_way_over_the_globe(here, there):
    """Both are 22.24 km."""
    reports = [report("a", 0, *here), report("a", 999, *there)]
    assert (kept(reports, "22.3"), kept(reports, "22")) == ([0, 1], [0])


@pytest.mark.parametrize("jump", [
    report("a", 2, *NORFOLK, end=True),
    report("a", None, *NORFOLK),
    report(None, 2, *NORFOLK),
    report("b", 2, *NORFOLK),
    report("a", 86_402, *NORFOLK),
], ids=["an end", "no time", "no id", "another target", "after a day"])
def test_reports_that_always_pass(jump):
    reports = [report("a", 0, *SAVANNAH), report("a", 1, *SAVANNAH), report(None, 1, *MIAMI), jump]
    assert sorted(kept(reports, "1")) == [0, 1, 2, 3]


def test_an_aircraft_may_return_after_hours_but_not_from_too_far():
    reports = [report("a", 0, *SAVANNAH), report("a", 6 * 3600, *NORFOLK)]
    assert (kept(reports, "33"), kept(reports, "30")) == ([0, 1], [0])


def test_a_report_that_comes_twice_is_no_jump():
    assert kept(visits("S") * 2) == [0, 1]


def test_finished_input_is_put_in_time_order_first():
    first, second, spike, last = visits("SSNS")
    assert kept([spike, last, first, second]) == [2, 3, 1]


@pytest.mark.parametrize("speed", ["0", "-5", "fast", "60mph", "kn", "nan"])
def test_a_speed_that_makes_no_sense_is_wrong_usage(updraft, reports_file, speed):
    assert "--max-speed" in updraft("query", reports_file, "--max-speed", speed, status=2).err


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    """A shuffled file of several blocks with lone spikes in it, and its good reports."""
    rng, good, spikes = random.Random(9), [], []
    for number in range(200):
        lon, lat = rng.uniform(-170, 170), rng.uniform(10, 70)
        for step in range(50):
            spike = step % 2 and rng.random() < 0.1
            place = lon + step / 20, -lat if spike else lat
            (spikes if spike else good).append(report(f"ship {number}", step * 600, *place))
    path = tmp_path_factory.mktemp("fleet") / "fleet.jsonl"
    path.write_text(jsonl(rng.sample(good + spikes, len(good + spikes))))
    return path, good


@pytest.mark.parametrize("measure, parallelism", zip(MEASURES, [4, 1, 4, 4]))
def test_a_cleaned_grid_is_that_of_the_good_reports(fleet, measure, parallelism):
    path, good = fleet
    flags = ["--measure", measure, "--parallelism", parallelism, "--max-speed", "60kn"]
    assert run_density(path, *flags, *WORLD.flags) == density(good, measure, WORLD)


def test_a_spike_does_not_widen_the_datas_bounds():
    good = [report("a", 0, 1, 1), report("a", 600, 1.01, 1.01)]
    text = jsonl([*good, report("a", 300, *NORFOLK)])
    cells = run_density("-", "--max-speed", "30", "--size", "2x2", stdin=text)
    assert cells == {(0, 0): 1, (1, 1): 1}


def test_a_live_map_drops_and_counts_a_spike(serve, redis_server):
    redis_server.add(jsonl(visits("SSN")))
    server = serve("serve", redis_server.url, "--max-speed", "300", "--expire", "never")
    server.wait_for(received=3, accepted=2, dropped=1, targets=1)
    assert server.density() == {WORLD.cell(*map(units, SAVANNAH)): 1}


def test_a_clean_bolt_in_a_topology(updraft, tmp_path):
    reports = [each._replace(id=f"n{n}") for each in visits("SNS") for n in range(20)]
    (tmp_path / "in.jsonl").write_text(jsonl(reports))
    topology = write_topology(
        tmp_path,
        [node("in", "file", path=tmp_path / "in.jsonl")],
        [node("clean", "clean", 3, max_speed="600kn"), node("out", "records", count=True)],
        [stream("in", "clean", grouping="fields", fields=["id"]), stream("clean", "out")],
    )
    result = updraft("run", topology)
    assert result.out == "40\n"
    assert parse_account(result.err) == (40, {"too_fast": 20})
