"""Putting files and feeds in the queue."""

import json
import signal

import pytest

from feeds import Link, Receiver, Website, finish, port_of_command, read_line, wait_for_map
from harness import node, parse_account, run_query, stream, wait_until, write_topology
from messages import ais_position, ais_static, sbs_message, sbs_position
from model import START_MS, WORLD, jsonl, report, scene

FILES = {
    "fleet.jsonl": jsonl(scene(3, WORLD, 9000)),
    "fleet.csv": "Vehicle ID;Time;Lat;Lon;Load\n007;2023-11-14 22:13:20;47,5;8,25;1,50\n",
    "planes.sbs": sbs_message(1, "4CA2D6", START_MS, callsign="RYR1AB")
    + sbs_position("4CA2D6", 8, 47, START_MS + 250, altitude=9000),
    "ships.nmea": ais_static(211000001, "NORDLICHT", START_MS)
    + ais_position(211000001, 8, 54, START_MS, sog=12.3),
}


def queued(url):
    return run_query(url, "--drain").records


@pytest.mark.parametrize("format", ["packed", "jsonl"])
@pytest.mark.parametrize("name", FILES)
def test_the_queue_holds_what_the_file_does(updraft, redis_server, tmp_path, name, format):
    (path := tmp_path / name).write_text(FILES[name])
    flags = [] if format == "packed" else ["--format", format]
    sent, direct = updraft("send", path, "--to", redis_server.url, *flags), run_query(path)
    assert queued(redis_server.url) == direct.records != []
    assert (sent.out, parse_account(sent.err)) == ("", parse_account(direct.err))
    [(_, entry)] = redis_server.client.xrange("reports", count=1)
    assert entry[b"data"].startswith(b"\x89UPK" if format == "packed" else b'{"id":')


@pytest.mark.parametrize("kind", ["stream", "list"])
def test_a_pipe_goes_to_the_named_key_without_its_bad_records(updraft, redis_server, kind):
    url = f"{redis_server.url}?{kind}=fleet"
    result = updraft("send", "-", "--to", url, stdin='{"id":"a","lon":1,"lat":1}\n{"lon":1}\n')
    assert parse_account(result.err) == (1, {"no_position": 1})
    assert [each["id"] for each in queued(url)] == ["a"]
    assert redis_server.client.type("fleet").decode() == kind


def test_a_queue_is_copied_and_left_as_it_was(updraft, redis_server):
    redis_server.client.rpush("raw", *FILES["ships.nmea"].splitlines())
    updraft("send", f"{redis_server.url}?list=raw", "--drain", "--to", redis_server.url)
    assert [each["name"] for each in queued(redis_server.url)] == ["NORDLICHT"]
    assert redis_server.client.llen("raw") == 3


@pytest.mark.parametrize("flags", [[], ["--to", "out.jsonl"]], ids=["none", "a file"])
def test_it_needs_a_queue(updraft, reports_file, tmp_path, flags):
    assert "--to" in updraft("send", reports_file, *flags, status=2, cwd=tmp_path).err


def test_a_feed_is_passed_on_report_by_report(background, redis_server):
    process = background("send", "udp://:0", "--to", redis_server.url)
    with Link.to("udp", port_of_command(process, "udp")) as link:
        for count in (1, 2, 3):
            link.send(ais_position(211000000 + count, 8, 54))
            wait_until(lambda: redis_server.client.xlen("reports") == count, "an entry")
    process.send_signal(signal.SIGINT)
    assert parse_account(finish(process)[1]) == (3, {})
    assert [each["id"][-1] for each in queued(redis_server.url)] == ["1", "2", "3"]


def test_it_waits_for_its_feed_and_for_redis(background, redis_server):
    redis_server.stop()
    with Receiver() as receiver:
        process = background("send", receiver.url, "--to", redis_server.url)
        while receiver.url not in read_line(process.stderr):
            pass
        with receiver.accept() as link:
            link.send(FILES["planes.sbs"])
            redis_server.start()
            wait_until(lambda: redis_server.client.xlen("reports"), "an entry")
            assert [each["callsign"] for each in queued(redis_server.url)] == ["RYR1AB"]

            redis_server.stop()
            link.send(sbs_position("4CA2D6", 9, 47, START_MS + 1000))
            redis_server.start()
            wait_until(lambda: redis_server.client.xlen("reports"), "an entry")
    last = queued(redis_server.url)[-1]
    assert (last["lon"], last["callsign"]) == (9, "RYR1AB")


def test_an_address_is_polled_and_repeats_stay_out(background, redis_server, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    reports = [report(id, 0, 1, 1) for id in "abc"]
    with Website() as site:
        site.answer(jsonl(reports[:2]))
        site.answer(jsonl(reports[1:]))
        process = background("send", site.url, "--poll", 0.02, "--to", redis_server.url)
        site.request(3)
        process.send_signal(signal.SIGINT)
        assert parse_account(finish(process)[1]) == (3, {"repeated": 1})
    assert [each["id"] for each in queued(redis_server.url)] == ["a", "b", "c"]


def test_aircraft_keep_their_expiry_through_the_queue(updraft, serve, redis_server):
    for data in [
        sbs_position("4CA2D6", 1, 1, START_MS),
        ais_position(211000001, 2, 2, START_MS) + ais_position(211000002, 3, 3, START_MS + 300_000),
    ]:
        updraft("send", "-", "--timezone", "UTC", "--to", redis_server.url, stdin=data)
    server = serve("serve", redis_server.url)
    server.wait_for(accepted=3)
    wait_for_map(server, [report("ship", 0, 2, 2), report("last", 0, 3, 3)])


def test_a_topology_cleans_a_feed_into_a_queue(background, redis_server, tmp_path):
    track = [report("a", second, lon, 0) for second, lon in enumerate([0, 0, 50, 0])]
    spouts = [node("in", "feed", url="tcp://:0", drain=True)]
    bolts = [
        node("clean", "clean", max_speed="60kn"),
        node("out", "queue", to=redis_server.url, format="jsonl"),
    ]
    streams = [stream("in", "clean"), stream("clean", "out")]
    process = background("run", write_topology(tmp_path, spouts, bolts, streams), "--port", 0)
    with Link.to("tcp", port_of_command(process, "tcp")) as link:
        link.send(jsonl(track))
    assert parse_account(finish(process)[1]) == (3, {"too_fast": 1})
    lines = b"".join(entry[b"data"] for _, entry in redis_server.client.xrange("reports"))
    assert [json.loads(line)["lon"] for line in lines.splitlines()] == [0, 0, 0]
