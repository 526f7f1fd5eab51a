"""Feeds over TCP and UDP."""

import contextlib
import gzip
import json
import re
import signal
import socket
import subprocess
import time

import pytest

from feeds import (
    Link, Receiver, finish, port_of, port_of_command, read_line, wait_for_map, wait_for_outage,
)
from harness import node, parse_account, parse_cells, write_topology
from messages import ais_position, ais_static, sbs_message, sbs_position
from model import START_MS, WORLD, density, jsonl, report
from spelling import iso

HOUR_MS = 3_600_000
AS_LINES = ["--format", "jsonl"]


@pytest.fixture
def receiver():
    with Receiver() as server:
        yield server


@pytest.fixture
def drain(background, receiver):
    """Queries a server that sends this and hangs up. Gives the records and the account."""

    def query(data, options="", piece_size=1 << 20):
        receiver.listen()
        process = background("query", receiver.url + options, "--drain", *AS_LINES)
        with receiver.accept() as link:
            link.trickle(data, piece_size)
        out, err = finish(process)
        return [json.loads(line) for line in out.splitlines()], parse_account(err)

    return query


def next_record(process):
    return json.loads(read_line(process.stdout))


def interrupt(process):
    """The account of a command whose records have all been read."""
    process.send_signal(signal.SIGINT)
    out, err = finish(process)
    assert out == ""
    return parse_account(err)


def places(records):
    return [(each["id"], each["lon"], each["lat"]) for each in records]


# The same two reports in each format.
PAIR = [("211000001", 1.5, 2), ("211000002", 3, -4.25)]
OBJECTS = [dict(zip(["id", "lon", "lat"], each)) for each in PAIR]
LINES = "".join(json.dumps(each) + "\n" for each in OBJECTS)
FEEDS = {
    "jsonl": LINES,
    "json": json.dumps(OBJECTS, indent=1),
    "csv": "id,lon,lat\r\n" + "".join(f"{id},{lon},{lat}\r\n" for id, lon, lat in PAIR),
    "nmea": "".join(ais_position(*each, size=20) for each in PAIR),
    "gzip": gzip.compress(LINES.encode()),
}


# The client


@pytest.mark.parametrize("format", FEEDS)
def test_records_may_be_split_across_packets(drain, format):
    records, (accepted, _) = drain(FEEDS[format], piece_size=3)
    assert (places(records), accepted) == (PAIR, 2)


@pytest.mark.parametrize("skipped", [1, 9, 30])
@pytest.mark.parametrize(
    "line, id",
    [
        (sbs_position("4CA2D6", 8, 47, START_MS), "4CA2D6"),
        (ais_position(211000001, 8, 47), "211000001"),
        (report("a", 0, 8, 47).line(), "a"),
    ],
    ids=["sbs", "nmea", "jsonl"],
)
def test_a_feed_may_be_joined_in_the_middle_of_a_line(drain, line, id, skipped):
    records, _ = drain(line[skipped:] + line * 2, piece_size=len(line) - skipped)
    assert places(records) == [(id, 8, 47)] * 2


def test_a_server_that_is_late_and_goes_away_is_waited_for(serve, receiver):
    server = serve("serve", receiver.url)
    reports = [report(f"t{i}", 0, i, i) for i in range(2)]
    for count in (1, 2):
        wait_for_outage(server)
        if count == 1:
            time.sleep(0.35)  # Further attempts fail meanwhile.
            assert server.log().count(receiver.url) == 1
        with receiver.accept() as link:
            link.send(reports[count - 1].line())
            wait_for_map(server, reports[:count])
            assert server.wait_for(healthy=True, received=count)["restarts"] == 0
            receiver.close()


@pytest.mark.parametrize("command", ["query", "density"])
def test_a_question_fails_if_the_server_is_not_there(updraft, receiver, command):
    message = updraft(command, receiver.url, status=1).err
    assert receiver.url in message and "refused" in message


def test_density_follows_a_feed_and_then_answers(background, receiver):
    reports = [report("a", second, second, 1) for second in range(50)]
    receiver.listen()
    process = background("density", receiver.url, *WORLD.flags)
    with receiver.accept() as link:
        link.send(jsonl(reports))
    with receiver.accept():  # It has read to the end of the first connection.
        process.send_signal(signal.SIGINT)
        assert parse_cells(finish(process)[0]) == density(reports, "reports", WORLD)


def test_a_reconnection_keeps_callsigns_and_joins_no_half_lines(background, receiver):
    receiver.listen()
    process = background("query", receiver.url, *AS_LINES)
    cut = sbs_position("4CA2D6", 12.34567, 47, START_MS)
    middle = cut.index("12.34567") + 3
    with receiver.accept() as link:
        link.send(sbs_message(1, "4CA2D6", START_MS, callsign="RYR1AB  ") + cut[:middle])
    with receiver.accept() as link:
        link.send(cut[middle:] + sbs_position("4CA2D6", 8, 47, START_MS + 1000))
        record = next_record(process)
        assert (record["lon"], record["callsign"]) == (8, "RYR1AB")
        assert interrupt(process) == (1, {"not_a_report": 1, "malformed": 2})


def test_a_row_that_is_cut_off_is_not_a_place(background, receiver):
    receiver.listen()
    process = background("query", receiver.url, *AS_LINES)
    with receiver.accept() as link:
        link.send("id,lon,lat\na,1,1\nb,2,4")
    with receiver.accept() as link:
        link.send("id,lon,lat\nb,2,47.5\n")
        assert places(next_record(process) for _ in range(2)) == [("a", 1, 1), ("b", 2, 47.5)]
        assert interrupt(process) == (2, {"malformed": 1})


@pytest.mark.parametrize("hours", [0, 5.75, -8, 13])
def test_a_receivers_local_time_follows_from_the_time_of_arrival(drain, hours):
    now = int(time.time()) * 1000 + 250
    [record], _ = drain(sbs_position("4CA2D6", 8, 47, now + int(hours * HOUR_MS)))
    assert record["t"] == iso(now)


def test_a_feeds_own_timezone_goes_before_that(drain):
    now = int(time.time()) * 1000
    [record], _ = drain(sbs_position("4CA2D6", 8, 47, now), "#timezone=Asia/Tokyo")
    assert record["t"] == iso(now - 9 * HOUR_MS)


def test_options_apply_to_their_own_feed_alone(background, receiver):
    receiver.listen()
    own = receiver.url + "#timezone=Australia/Adelaide&id=tail"
    process = background("query", own, "udp://:0", "--timezone", "Asia/Tokyo", *AS_LINES)
    line = '{"id":"a","tail":"b","t":"2023-11-15 12:00","lon":1,"lat":1}\n'
    with receiver.accept() as tcp, Link.to("udp", port_of_command(process, "udp")) as udp:
        for link, expected in [(tcp, ("b", "01:30")), (udp, ("a", "03:00"))]:
            link.send(line)
            record = next_record(process)
            assert (record["id"], record["t"][11:16]) == expected


def test_an_untimed_report_gets_its_time_of_arrival(drain):
    before = int(time.time()) * 1000 - 1000
    [record], _ = drain(ais_position(211000001, 8, 47))
    assert iso(before)[:19] <= record["t"][:19] <= iso(int(time.time()) * 1000)[:19]


def test_after_a_crash_the_feed_is_read_on_and_the_loss_is_named(serve, receiver):
    receiver.listen()
    server = serve("serve", receiver.url, "--parallelism", 1)
    with receiver.accept():
        server.wait_for(healthy=True)
        server.crash("grid.0")
    with receiver.accept() as link:
        link.send(report("a", 0, 1, 1).line())
        wait_for_map(server, [report("a", 0, 1, 1)])
    assert "since the last checkpoint is lost" in server.log()


# Listeners


@pytest.mark.parametrize("url", ["tcp://:0", "tcp://127.0.0.1:0?listen"])
def test_senders_have_formats_of_their_own_and_a_stalled_one_stops_nobody(background, url):
    process = background("query", url, "--drain", *AS_LINES)
    port = port_of_command(process, "tcp")
    feeds = [*FEEDS.values(), sbs_position("4CA2D6", 8, 47)]
    with Link.to("tcp", port), Link.to("tcp", port) as stalled:
        stalled.send('{"id":"stalled","lon":9,')
        with contextlib.ExitStack() as stack:
            links = [stack.enter_context(Link.to("tcp", port)) for _ in feeds]
            for at in range(0, max(map(len, feeds)), 20):
                for link, feed in zip(links, feeds):
                    link.trickle(feed[at : at + 20], 20)
        expected = sorted([*PAIR * len(FEEDS), ("4CA2D6", 8, 47)])
        assert sorted(places(next_record(process) for _ in expected)) == expected
        stalled.send('"lat":9}\n')
    assert places([json.loads(finish(process)[0])]) == [("stalled", 9, 9)]


def test_a_sender_of_nonsense_costs_the_others_nothing(serve):
    server = serve("serve", "tcp://:0")
    port = port_of(server, "tcp")
    for nonsense in [b"hello\n" * 100, bytes(range(256)) * 8, b"\x1f\x8b\x08 not gzip", b"{" * 99]:
        with Link.to("tcp", port) as link, contextlib.suppress(ConnectionError):
            link.send(nonsense)
    with Link.to("tcp", port) as link:
        link.send(report("a", 0, 1, 1).line())
    wait_for_map(server, [report("a", 0, 1, 1)])
    status = server.wait_until(lambda now: now["rejected"] >= 4 and now["healthy"])
    assert (status["accepted"], status["restarts"]) == (1, 0)


def test_many_senders_at_once(serve):
    server = serve("serve", "tcp://:0")
    port, reports = port_of(server, "tcp"), [report(f"t{i}", 0, i / 2, 1) for i in range(300)]
    with contextlib.ExitStack() as stack:
        links = [stack.enter_context(Link.to("tcp", port)) for _ in reports]
        for part in (slice(20), slice(20, None)):
            for link, each in zip(links, reports):
                link.send(each.line()[part])
        wait_for_map(server, reports)


def test_a_port_that_is_taken_is_not_shared(updraft, background):
    port = port_of_command(background("query", "udp://:0"), "udp")
    message = updraft("query", f"udp://:{port}", status=1).err
    assert str(port) in message and "in use" in message


@pytest.mark.parametrize("scheme", ["tcp", "udp"])
def test_a_port_with_no_address_is_on_loopback(serve, scheme):
    server = serve("serve", f"{scheme}://:0")
    port = port_of(server, scheme)
    kind = socket.SOCK_STREAM if scheme == "tcp" else socket.SOCK_DGRAM
    sockets = [each for worker in server.workers() for each in worker.connections()]
    bound = {each.laddr.ip for each in sockets if (each.type, each.laddr.port) == (kind, port)}
    assert bound == {"127.0.0.1"}


@pytest.mark.parametrize("url", ["tcp://127.0.0.1", "udp://:70000", "tcp://:port", "udp://"])
def test_an_address_needs_a_port(updraft, url):
    assert "must have a" in updraft("query", url, status=2).err


def test_fragments_are_joined_by_sender(background):
    process = background("query", "udp://:0", *AS_LINES)
    port = port_of_command(process, "udp")
    ships = {"211000001": ("NORDLICHT", "KIEL"), "244000002": ("ZEEHOND", "ROTTERDAM")}
    sentences = [
        (ais_static(mmsi, name, destination=goal, size=30) + ais_position(mmsi, 8, 54)).split()
        for mmsi, (name, goal) in ships.items()
    ]
    with Link.to("udp", port) as first, Link.to("udp", port) as second:
        for one, other in zip(*sentences):
            first.send(one)
            second.send(other + "\r\n")
    records = [next_record(process) for _ in ships]
    assert {each["id"]: (each["name"], each["destination"]) for each in records} == ships
    assert interrupt(process) == (2, {"not_a_report": 6})


def test_a_datagram_holds_whole_records(background):
    process = background("query", "udp://127.0.0.1:0", *AS_LINES)
    with Link.to("udp", port_of_command(process, "udp")) as link:
        for datagram in [LINES, "", '{"id":"cut","lon":1,', LINES.rstrip()]:
            link.send(datagram)
    assert places(next_record(process) for _ in range(4)) == PAIR * 2
    assert interrupt(process) == (4, {"malformed": 1})


def test_a_sender_may_use_a_new_port_for_each_datagram(serve):
    server = serve("serve", "udp://:0")
    port = port_of(server, "udp")
    for sent in range(100, 1501, 100):
        for number in range(sent - 100, sent):
            with Link.to("udp", port) as link:
                link.send(ais_position(211000000 + number, 8, 54))
        server.wait_until(lambda status: status["targets"] == sent)


def test_a_feed_spout_takes_the_read_options(tmp_path, background, receiver):
    options = dict(columns="lat,lon,id,t", timezone="Asia/Tokyo", drain=True)
    spout = node("in", "feed", url=receiver.url, **options)
    topology = write_topology(tmp_path, [spout], [node("out", "records", out=tmp_path / "o.jsonl")])
    receiver.listen()
    process = background("run", topology, "--port", 0)
    with receiver.accept() as link:
        link.send("47,8,a,2023-11-15 09:00:00\n")
    assert parse_account(finish(process)[1]) == (1, {})
    record = json.loads((tmp_path / "o.jsonl").read_text())
    assert record == {"id": "a", "t": "2023-11-15T00:00:00Z", "lon": 8, "lat": 47}


def test_a_slow_table_with_no_header_is_named_at_once(serve):
    server = serve("serve", "tcp://:0")
    with Link.to("tcp", port_of(server, "tcp")) as link:
        link.send("bus,1700000000,8.5,47.4\n")
        server.wait_for_log("if there is no header, pass --columns")


def test_datagrams_that_the_kernel_drops_are_counted_in_the_log(background):
    process = background("query", "udp://:0", *AS_LINES)
    line = json.dumps({"id": "a", "lon": 1, "lat": 2, "note": "x" * 60_000})
    with Link.to("udp", port_of_command(process, "udp")) as link:
        for _ in range(6000):  # Nobody reads its output yet, so it cannot keep up.
            link.send(line)
    with subprocess.Popen(["cat"], stdin=process.stdout, stdout=subprocess.DEVNULL) as reader:
        try:
            assert re.search(r": [1-9]\d* datagrams came faster", read_line(process.stderr))
        finally:
            reader.kill()
