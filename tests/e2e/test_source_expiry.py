"""How long the targets of each live source stay on the map."""

import pytest

from feeds import Link, port_of, wait_for_map
from fencing import wait_for_events
from messages import ais_position, sbs_position
from model import START_MS, jsonl, report


@pytest.mark.parametrize(
    "aircraft_options, ship_options, flags, aircraft_s, ship_s",
    [
        ("", "", [], 60, 600),
        ("#expire=2000", "", [], 2000, 600),
        ("", "#expire=300", ["--expire", 1000], 1000, 300),
    ],
)
def test_each_source_has_its_own_expiry(
    serve, aircraft_options, ship_options, flags, aircraft_s, ship_s
):
    inputs = ["tcp://:0" + aircraft_options, "udp://:0" + ship_options]
    server = serve("serve", *inputs, "--timezone", "UTC", *flags)
    air, sea = (Link.to(scheme, port_of(server, scheme)) for scheme in ("tcp", "udp"))
    with air, sea:
        # Time runs on by the clock too, so a report that must stay has 50 s in hand.
        now = 3000
        for lon, age in enumerate([aircraft_s + 1, aircraft_s - 50]):
            air.send(sbs_position(f"4CA2D{lon}", lon, 10, START_MS + (now - age) * 1000))
        for lon, age in enumerate([ship_s + 1, ship_s - 50]):
            sea.send(ais_position(211000000 + lon, lon, 20, START_MS + (now - age) * 1000))
        server.wait_for(accepted=4)
        air.send(sbs_position("4CA2D9", 8, 30, START_MS + now * 1000))
        sea.send(ais_position(211000009, 9, 30, START_MS + now * 1000))
        kept = [report("aircraft", 0, 1, 10), report("ship", 0, 1, 20)]
        wait_for_map(server, kept + [report("last aircraft", 0, 8, 30), report("last", 0, 9, 30)])


def test_one_port_keeps_aircraft_and_ships_for_their_own_times(serve):
    server = serve("serve", "tcp://:0", "--timezone", "UTC")
    port = port_of(server, "tcp")
    with Link.to("tcp", port) as air, Link.to("tcp", port) as sea:
        air.send(sbs_position("4CA2D6", 1, 1, START_MS))
        sea.send(ais_position(211000001, 2, 2, START_MS))
        server.wait_for(targets=2)
        sea.send(ais_position(211000002, 3, 3, START_MS + 300_000))
        wait_for_map(server, [report("ship", 0, 2, 2), report("last", 0, 3, 3)])


def test_targets_expire_while_the_feed_is_silent(serve):
    server = serve("serve", "udp://:0#expire=0.2")
    with Link.to("udp", port_of(server, "udp")) as link:
        link.send(ais_position(211000001, 8, 54))
    server.wait_for(accepted=1, targets=0)


@pytest.mark.parametrize("flags", [[], ["--filter", "lat > 0", "--max-speed", "1000"]])
def test_feeds_with_different_clocks_age_only_their_own_targets(serve, data, flags):
    server = serve("serve", "tcp://:0", "udp://:0", "--data", data, *flags)
    ahead, behind = (Link.to(scheme, port_of(server, scheme)) for scheme in ("tcp", "udp"))
    first, old, later = report("a", 10**7, 1, 1), report("b", 0, 2, 2), report("c", 700, 3, 3)
    with ahead, behind:
        ahead.send(first.line())
        server.wait_for(targets=1)
        behind.send(old.line())
        wait_for_map(server, [first, old])
        ahead.send(report("a", 10**7 + 700, 1, 1).line())
        server.wait_for(accepted=3)
        wait_for_map(server, [first, old])
        behind.send(later.line())
        wait_for_map(server, [first, later])
    server.stop()
    again = serve("serve", "tcp://:0", "udp://:0", "--data", data, *flags)
    with Link.to("tcp", port_of(again, "tcp")) as ahead:
        ahead.send(report("d", 10**7 + 1400, 4, 4).line())
        wait_for_map(again, [later, report("d", 0, 4, 4)])


def test_a_slow_replay_does_not_freeze_a_live_feed(serve, tmp_path):
    path = tmp_path / "old.jsonl"
    path.write_text(jsonl([report("old", 0, 1, 1), report("old", 500, 1, 1)]))
    server = serve("serve", path, "udp://:0#expire=0.2", "--speed", 1)
    with Link.to("udp", port_of(server, "udp")) as link:
        link.send(ais_position(211000001, 8, 54))
    server.wait_until(lambda now: now["extent"] == pytest.approx([1, 1, 8, 54]))
    wait_for_map(server, [report("old", 0, 1, 1)])


def test_another_feeds_clock_ends_no_visit_and_no_near_pair(serve, tmp_path):
    zones = tmp_path / "zones.wkt"
    zones.write_text("depot;BBOX(0, 0, 5, 5)\n")
    server = serve("serve", "tcp://:0", "udp://:0", "--zones", zones, "--dwell", 60,
                   "--proximity", 100, "--lateness", 0, "--checkpoint-interval", 0.05)
    ahead, behind = (Link.to(scheme, port_of(server, scheme)) for scheme in ("tcp", "udp"))
    with ahead, behind:
        behind.send(jsonl([report("a", 0, 1, 1), report("b", 0, 1, 1)]))
        wait_for_events(server, 3)
        for seconds in 1000, 1002:
            ahead.send(report(f"far{seconds}", seconds, seconds - 990, 9).line())
        server.wait_for(accepted=4)
        behind.send(jsonl([report("a", 70, 1, 1), report("b", 70, 1, 1)]))
        kinds = sorted(event["type"] for event in wait_for_events(server, 5))
    assert kinds == ["dwell", "dwell", "enter", "enter", "near"]
    assert server.status()["late"] == 0
