"""Alerts between moving targets. Steps are (seconds, lon, lat); 0.01 degree is 1,112 m."""

import collections
import json
import random
from dataclasses import replace
from datetime import datetime

import pytest

from fencing import logged_events, wait_for_events
from harness import node, parse_account, run_updraft, write_topology
from model import START_MS, jsonl
from proximity_model import Ping, Rules, cruise, predict, scene
from recovery import OFTEN, wait_for_length

STILL = [(0, 0, 0), (10, 0, 0), (20, 0, 0), (30, 0, 0), (40, 0, 0)]
ANY = ["--distance", 1112]


def track(id, steps):
    return [Ping(id, round(s * 1000), *rest) for s, *rest in steps]


def tick(s):
    """It moves stream time on."""
    return Ping("clock", s * 1000, 100, -50)


def run_proximity(pings, *flags, **options):
    result = run_updraft("proximity", "-", *flags, stdin=jsonl(pings), **options)
    result.events = [json.loads(line) for line in result.out.splitlines()]
    return result


def ms_of(event):
    return round(datetime.fromisoformat(event["t"]).timestamp() * 1000) - START_MS


def outline(events):
    return [(event["type"], round(ms_of(event) / 1000, 1), event["reason"]) for event in events]


def near(s):
    return "near", s, "moved"


def apart(s, reason="moved"):
    return "apart", s, reason


CASES = {
    "in trail on one airway": (
        [(0, 0, 0), (10, .02, 0), (20, .04, 0)], [(10, 0, 0), (20, .02, 0), (30, .04, 0)], [], []),
    "head on between reports": (
        [(0, -.05, 0), (10, .05, 0)], [(1, .04, 0), (12, -.07, 0)], [], [near(4.5), apart(5.5)]),
    "across 180": (
        [(0, 179.95, 0), (10, -179.95, 0)], [(0, -180, 0), (10, 180, 0)], [], [near(4), apart(6)]),
    "the short way round misses Greenwich": ([(0, 179.9, 0), (10, -179.9, 0)], STILL, [], []),
    "over the pole": (
        [(0, 0, 89.95), (10, 180, 89.95)], [(0, 90, 90), (10, -45, 90)], [], [near(4), apart(6)]),
    "a long step keeps to the surface": (
        [(0, -2, 0), (40, 2, 0)], STILL, [], [near(19.9), apart(20.1)]),
    "no margin flaps": (
        [(0, .009, 0), (10, .011, 0), (20, .009, 0)], STILL, [], [near(0), apart(5), near(15)]),
    "a margin holds": (
        [(0, .009, 0), (10, .011, 0), (20, .009, 0), (30, .019, 0)], STILL, ["--margin", 222],
        [near(0), apart(23)]),
    "an end report": (
        [(5, 0, 0), (15, 0, 0, None, True)], STILL, [], [near(5), apart(15, "ended")]),
    "an end at the time of the last report": (
        [(5, 0, 0), (5, 0, 0), (5, 0, 0, None, True)], STILL, [], [near(5), apart(5, "ended")]),
    "expiry and return": (
        [(0, 0, 0), (5, 0, 0), (35, 0, 0)], STILL, ["--expire", 12],
        [near(0), apart(17, "expired"), near(35)]),
    "a gap is not bridged": ([(0, -.05, 0), (40, .05, 0)], STILL, ["--gap", 39], []),
    "a descent through the other's level": (
        [(0, 0, 0, 9000), (40, 0, 0, 1000)], [(*step, 5000) for step in STILL],
        ["--vertical-field", "alt", "--vertical-limit", 1000, "--vertical-margin", 200],
        [near(15), apart(26)]),
    "a filter": (STILL, STILL, ["--filter", "id <> 'a'"], []),
}


@pytest.mark.parametrize("a, b, flags, expected", CASES.values(), ids=CASES)
def test_cases(a, b, flags, expected):
    events = run_proximity(track("b", b) + track("a", a), *ANY, *flags).events
    assert outline(events) == expected
    assert all((event["id"], event["other"]) == ("a", "b") for event in events)


def assert_as_predicted(events, pings, rules):
    found, expected = collections.defaultdict(list), predict(pings, rules)
    for event in events:
        found[event["id"], event["other"]].append((
            event["type"], ms_of(event), event["reason"],
            pytest.approx(event["distance"], abs=0.006)))
    for pair in found.keys() | expected.keys():
        assert found[pair] == expected[pair], pair
    assert {event["reason"] for event in events} == {"moved", "ended", "expired"}


@pytest.mark.parametrize("seed, centre", enumerate([(8, 47), (180, -17), (0, 90), (30, -89.99)]))
def test_random_traffic_agrees_with_brute_force(seed, centre):
    """Three scenes fill more than a batch, so targets are forgotten and then return."""
    scenes = ((i * 20_000, scene(3 * seed + i, centre)) for i in range(3))
    pings = [replace(ping, ms=start_ms + ping.ms) for start_ms, part in scenes for ping in part]
    rules = Rules(900, 100 * seed, 0.1, 700, 50 * seed)
    shuffled = random.Random(seed).sample(pings, len(pings))
    events = run_proximity([*shuffled, tick(99)], *rules.flags()).events
    assert_as_predicted(events, pings, rules)
    assert len({event["event_id"] for event in events}) == len(events) > 100


@pytest.mark.parametrize("seed, distance_m", enumerate([150, 300, 800]))
def test_steady_traffic_agrees_with_brute_force(seed, distance_m):
    pings, rules = cruise(seed), Rules(distance_m, 20 * seed, 0.1, 300, 0)
    assert_as_predicted(run_proximity([*pings, tick(99)], *rules.flags()).events, pings, rules)


def assert_paired(events):
    """Returns the most pairs that one target was in."""
    pairs, loads, most = set(), collections.Counter(), 0
    for event in events:
        pair, is_near = (event["id"], event["other"]), event["type"] == "near"
        assert (pair not in pairs) == is_near
        pairs ^= {pair}
        for id in pair:
            loads[id] += 1 if is_near else -1
            most = max(most, loads[id])
    assert not pairs
    return most


def test_a_crowd_is_limited_and_hides_nobody_else():
    crowd = [ping for i in range(3000) for ping in track(f"c{i}", STILL[:3])]
    others = track("a", [(20, 5, 5)]) + track("b", [(20, 5, 5)])
    result = run_proximity([*crowd, *others, tick(999)], *ANY, "--max-near", 3)
    assert assert_paired(result.events) == 3
    assert outline(event for event in result.events if event["id"] == "a") == [
        near(20), apart(320, "expired")]
    assert "--max-near" in result.err


def test_a_crowd_in_a_file_gets_all_its_pairs_or_none_is_promised():
    def crowd(size):
        return [ping for i in range(size) for ping in track(f"c{i}", STILL[:1])]

    assert len(run_proximity(crowd(150), *ANY).events) == 150 * 149 // 2
    assert "--max-near" in run_proximity(crowd(502), *ANY, status=1).err


def test_each_near_has_its_apart_when_the_past_does_not_fit():
    pings = [ping for seed in range(3) for ping in scene(seed, (8, 47), 1000)]
    result = run_proximity([*pings, tick(99999)], *ANY, "--max-reports", 10)
    assert assert_paired(result.events) > 1
    assert result.events != run_proximity([*pings, tick(99999)], *ANY).events


def test_reports_that_cannot_be_tracked_are_counted():
    lines = jsonl(track("a", STILL) + track("b", STILL) + track("c", STILL))
    lines += '{"t":1700000000,"lon":0,"lat":0}\n{"id":"a","lon":0,"lat":0}\n'
    result = run_updraft("proximity", "-", *ANY, "--max-targets", 2, stdin=lines)
    assert parse_account(result.err) == (10, {"untracked": 7})
    assert len(result.out.splitlines()) == 1


@pytest.mark.parametrize("flags, complaint", [
    ([], "--distance"),
    (["--distance", 0], "from 0.01"),
    ([*ANY, "--vertical-limit", 5], "both its field and its size"),
    ([*ANY, "--vertical-limit", 5, "--vertical-field", "height"], 'no record has a field "height"'),
])
def test_wrong_usage(flags, complaint):
    assert complaint in run_proximity(track("a", STILL), *flags, status=2).err


def test_a_topology_must_put_a_file_in_order(tmp_path, reports_file):
    bolt = node("near", "proximity", distance=5)
    path = write_topology(tmp_path, [node("in", "file", path=reports_file)], [bolt])
    assert "replay bolt" in run_updraft("check", path, status=2).err


def by_id(events):
    return sorted(events, key=lambda event: event["event_id"])


def test_live_and_after_crashes_it_gives_the_events_of_history(serve, redis_server, tmp_path):
    """Some targets are 40 s behind, and all reports are shuffled within the lateness."""
    pings, chance = scene(7, (180, 60), 1000), random.Random(7)
    delays_ms = {ping.id: chance.choice([0, 0, 40_000]) for ping in pings}
    pings.sort(key=lambda ping: ping.ms + delays_ms[ping.id] + chance.randrange(12_000))
    data, vertical = tmp_path / "data", ["--vertical-field", "alt", "--vertical-limit", 700]
    flags = ["--proximity", 900, "--proximity-margin", 80, "--proximity-gap", 1000, *vertical]
    flags += ["--lateness", 60, "--expire", "never", "--data", data, *OFTEN]
    server = serve("serve", redis_server.url, *flags)
    for part in range(4):
        end = (part + 1) * len(pings) // 4
        redis_server.add(jsonl(pings[part * len(pings) // 4 : end]))
        server.wait_for(accepted=end)
        if part != 1:  # That one may have to be read again.
            wait_for_length(redis_server, 0)
        server.kill()
        server = serve("serve", redis_server.url, *flags)
    redis_server.add(jsonl([tick(9000), tick(9100)]))
    server.wait_for(accepted=len(pings) + 2)
    expected = run_proximity(
        [*pings, tick(9000)], "--distance", 900, "--margin", 80, "--gap", 1000, *vertical).events
    assert by_id(wait_for_events(server, len(expected))) == by_id(expected)
    assert assert_paired(logged_events(server)) > 1
    assert server.status()["late"] == 0
    assert server.stop() == 0
    history = run_updraft("proximity", data, "--distance", 900, "--margin", 80, "--gap", 1000,
                          *vertical)
    assert by_id(map(json.loads, history.out.splitlines())) == by_id(expected)


def test_late_reports_are_counted_and_silence_ends_a_pair(background, redis_server):
    redis_server.add(jsonl([
        tick(100),
        Ping("behind", 30_000, 0, 0),
        *track("a", [(100, 0, 0), (99.9, 0, 0)]),
        *track("b", [(100, 0, 0)]),
    ]))
    command = background("proximity", redis_server.url, *ANY, "--lateness", 0, "--gap", 0.2)
    events = [json.loads(command.stdout.readline()) for _ in range(2)]
    assert outline(events) == [near(100), apart(100.2, "expired")]
    command.terminate()
    assert parse_account(command.stderr.read().decode()) == (3, {"late": 2})
