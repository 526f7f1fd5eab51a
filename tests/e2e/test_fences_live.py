"""Fences on a Redis stream, read from the event log. Steps are (seconds, lon, lat)."""

import json
import random
import select

import pytest

from fences_model import (Circle, Fix, Line, Scene, Zone, assert_agree, box, check_invariants,
                          many_circles, predict, track)
from fencing import (counts, fences_over, logged_events, outline, run_fences,
                     wait_for_events, write_zones)
from harness import PATIENCE_S, parse_account
from model import jsonl
from recovery import OFTEN

SQUARE = Zone("square", box(0, 0, 1, 1))
INSIDE, OUTSIDE, FAR = (0.5, 0.5), (1.5, 0.5), (50, 50)


@pytest.fixture
def serve_zones(serve, redis_server, tmp_path):
    def start(zones, *flags):
        path = write_zones(tmp_path, zones)
        return serve("serve", redis_server.url, "--zones", path, *OFTEN, *flags)

    return start


def tick(s):
    """It moves stream time on, and so lets out the reports that wait."""
    return Fix("clock", s, *FAR)


def by_id(events):
    return sorted(events, key=lambda event: event["event_id"])


def test_stragglers_are_put_in_order_and_later_ones_are_counted(serve_zones, redis_server):
    server = serve_zones([SQUARE], "--lateness", 30, "--parallelism", 1)
    redis_server.add(jsonl([
        *track((10, *INSIDE), (30, *OUTSIDE), (20, *INSIDE), id="flipped"),
        *track((0, *OUTSIDE), (60, *OUTSIDE), (30, *INSIDE), id="newest first"),
        *track((0, *OUTSIDE), (60, *OUTSIDE), id="too late"),
        tick(90),
        Fix("too late", 30, *INSIDE),
        tick(120),
    ]))
    server.wait_for(late=1, accepted=11)
    assert sorted(outline(wait_for_events(server, 4), "id", "s", "type")) == [
        ("flipped", 10, "enter"), ("flipped", 25, "exit"),
        ("newest first", 15, "enter"), ("newest first", 45, "exit")]
    assert counts(server) == {"square": 0}


def test_a_late_report_flips_nothing_but_is_in_history(serve_zones, redis_server, tmp_path):
    server = serve_zones([SQUARE], "--lateness", 0, "--data", tmp_path / "data")
    for fix in track((10, *INSIDE), (30, *OUTSIDE), (30, *OUTSIDE)):
        redis_server.add(fix.line())
    wait_for_events(server, 2)
    redis_server.add(jsonl([Fix("a", 20, *INSIDE), Fix("last", 31, *INSIDE)]))
    assert outline(wait_for_events(server, 3), "id", "type", "s") == [
        ("a", "enter", 10), ("a", "exit", 20), ("last", "enter", 31)]
    server.wait_for(late=1)
    server.wait_until(lambda _: len(server.get("/api/history/query?format=jsonl").split()) == 4)


def test_a_backlog_in_order_is_not_late_and_does_not_flap(serve_zones, redis_server):
    server = serve_zones([SQUARE], "--lateness", 0.05, "--expire", 60)
    redis_server.add(tick(3000).line())
    for fix in track(*[(s, *INSIDE) for s in range(0, 500, 50)], (500, *OUTSIDE)):
        redis_server.add(fix.line())
    assert outline(wait_for_events(server, 2)) == [("enter", 0), ("exit", 475)]
    assert server.status()["late"] == 0


def test_a_backlog_after_an_expiry_is_a_new_visit(serve_zones, redis_server):
    server = serve_zones([SQUARE], "--lateness", 0, "--expire", 60)
    redis_server.add(jsonl([Fix("a", 0, *INSIDE), tick(100)]))
    wait_for_events(server, 2)
    redis_server.add(jsonl(track((10, *INSIDE), (20, *OUTSIDE))))
    assert outline(wait_for_events(server, 4)) == [
        ("enter", 0), ("exit", 60), ("enter", 10), ("exit", 15)]


def test_silence_expires_a_target_while_another_feed_is_idle(serve_zones, redis_server):
    server = serve_zones(many_circles(), f"{redis_server.url}?stream=idle", "--lateness", 0.05,
                         "--expire", 0.2)
    redis_server.add(Fix("a", 0, 5, 7).line())
    assert outline(wait_for_events(server, 2), "type", "zone", "s", "reason") == [
        ("enter", "50 70", 0, "moved"), ("exit", "50 70", 0.2, "expired")]
    assert set(counts(server).values()) == {0}


def test_a_report_from_2099_expires_nobody_and_freezes_nobody(serve_zones, redis_server):
    server = serve_zones([SQUARE], "--lateness", 0)
    for fix in [Fix("b", 0, *INSIDE), *track((0, *INSIDE), (2.4e9, *FAR), (10, *OUTSIDE))]:
        redis_server.add(fix.line())
    assert sorted(outline(wait_for_events(server, 3), "id", "type", "s")) == [
        ("a", "enter", 0), ("a", "exit", 5), ("b", "enter", 0)]
    server.wait_for(untracked=1, late=0)
    assert counts(server) == {"square": 1}


def test_a_spike_fires_nothing_with_a_speed_limit(serve_zones, redis_server):
    server = serve_zones([SQUARE, Zone("far", Circle(FAR, 500))], "--lateness", 0,
                         "--max-speed", 100)
    for fix in [*track((0, *INSIDE), (60, *FAR), (120, *INSIDE)), Fix("a", 121, *INSIDE, end=True)]:
        redis_server.add(fix.line())
    assert outline(wait_for_events(server, 2), "zone", "s", "reason") == [
        ("square", 0, "moved"), ("square", 121, "ended")]


@pytest.mark.parametrize("parallelism", [1, 3])
def test_visits_and_waiting_outlive_a_kill(serve_zones, redis_server, tmp_path, parallelism):
    zones = [Zone("square", box(0, 0, 1, 1), dwell=100, filter="alt > 1000"),
             Zone("wire", Line([(1.2, 0), (1.2, 1)]))]
    flags = ["--lateness", 30, "--data", tmp_path / "data"]
    ids = [f"t{number}" for number in range(12)]
    before = [Fix(id, s, *place, 2000) for s, place in [(0, INSIDE), (200, OUTSIDE)] for id in ids]
    after = [*before[12:], *(Fix(id, 190, *INSIDE, 2000) for id in ids), tick(300)]

    server = serve_zones(zones, *flags, "--parallelism", 2)
    redis_server.add(jsonl(before))
    entries = wait_for_events(server, 12)
    server.kill()
    redis_server.add(jsonl(after))
    server = serve_zones(zones, *flags, "--parallelism", parallelism)

    events = wait_for_events(server, 48)
    assert events[:12] == entries
    assert by_id(events) == by_id(fences_over(tmp_path, zones, before + after).events)


@pytest.mark.parametrize("region, parallelism", [("town", 1), ("antimeridian", 4)])
def test_a_live_run_gives_the_events_of_its_history(
    serve_zones, redis_server, tmp_path, region, parallelism
):
    scene, rng, data = Scene("live", region), random.Random(region), tmp_path / "data"
    end_s = scene.fixes[-1].s
    delays = {(fix.id, fix.s): rng.choice([0, rng.uniform(0, 19)]) for fix in scene.fixes}
    arrivals = sorted(scene.fixes, key=lambda fix: fix.s + delays[fix.id, fix.s])
    arrivals += [Fix(f"stays {n}", end_s + 400, *scene.fixes[n].place, 2000) for n in range(20)]
    arrivals += [tick(end_s + 420)]
    expected = predict(scene.zones, arrivals, expire_s=130)

    server = serve_zones(scene.zones, "--lateness", 20, "--expire", 130, "--data", data,
                         "--parallelism", parallelism)
    for first in range(0, len(arrivals), 7):
        redis_server.add(jsonl(arrivals[first : first + 7]))
    events = wait_for_events(server, len(expected))
    assert_agree(events, expected)
    open_visits = check_invariants(events)
    assert counts(server) == {zone.name: open_visits[zone.name] for zone in scene.zones}
    assert open_visits.total() > 5
    assert server.status()["late"] == 0
    assert logged_events(server) == events
    assert server.stop() == 0

    again = run_fences(data, "--zones", tmp_path / "zones.geojson", "--expire", 130)
    assert by_id(again.events) == by_id(events)


def test_the_command_follows_a_queue(background, redis_server, tmp_path):
    process = background("fences", redis_server.url, "--zones", write_zones(tmp_path, [SQUARE]),
                         "--lateness", 0.02)

    def next_event():
        assert select.select([process.stdout], [], [], PATIENCE_S)[0]
        return json.loads(process.stdout.readline())

    redis_server.add(Fix("a", 10, *INSIDE).line())
    assert outline([next_event()]) == [("enter", 10)]
    redis_server.add(jsonl(track((5, *OUTSIDE), (20, *OUTSIDE))))
    assert outline([next_event()]) == [("exit", 15)]
    process.terminate()
    assert parse_account(process.communicate(timeout=PATIENCE_S)[1].decode()) == (2, {"late": 1})
    assert redis_server.client.xlen("reports") == 2
