"""The event log: its numbers, its files, and those who read it."""

import concurrent.futures
import json
import pathlib
import random
import resource
import shutil
import socket
import time
import urllib.parse

import pytest
import websockets

from consumers import follow, log_topology, numbers, read_log, records, upto, wait_for_last
from harness import node, wait_until
from spelling import parse_lines
from web_client import bearer, open_socket, read_to_end

OFTEN = ["--checkpoint-interval", 0.02]
POST = node("in", "post")
STORED = pathlib.Path(__file__).parent / "stored" / "format-1" / "events"
BOX = {"type": "Polygon", "coordinates": [[[0, 0], [1, 0], [1, 1], [0, 1], [0, 0]]]}
WORLD_RING = [[[-180, -90], [180, -90], [180, 90], [-180, 90], [-180, -90]]]


def post(server, first, last, headers=None):
    assert server.request("/api/reports", records(first, last).encode(), headers)[0] < 300


def values(events):
    return [event["n"] for event in events]


@pytest.fixture
def log_file(updraft, tmp_path, data):
    """Runs a job that logs these records."""

    def run(first, last, **options):
        path = tmp_path / f"{first}-{last}.jsonl"
        path.write_text(records(first, last))
        topology = log_topology(tmp_path, node("in", "file", path=path), **options)
        return updraft("run", topology, "--data", data)

    return run


def test_readers_resume_by_number(serve, tmp_path):
    server = serve("run", log_topology(tmp_path, POST), *OFTEN)
    assert read_log(server) == []
    post(server, 1, 3000)
    wait_for_last(server, 3000)
    assert read_log(server, "after=1500&limit=1") == [
        {"id": "t1", "t": "2023-11-14T22:38:21Z", "lon": 1, "lat": 2, "number": 1501, "n": 1501}
    ]
    assert numbers(read_log(server)) == values(read_log(server)) == upto(3000)
    chosen = urllib.parse.quote("id = 't7' AND number > 2000")
    assert values(read_log(server, f"filter={chosen}&limit=3")) == [2007, 2057, 2107]
    assert read_log(server, "after=last&wait=0.05") == []
    for query, status in {"after=3001": 409, "after=x": 400, "filter=(": 400, "n=1": 400}.items():
        assert server.request(f"/api/events?{query}")[0] == status
    assert "updraft_events_total 3000\n" in server.get("/metrics")

    with follow(server, "after=2990") as read, follow(server, f"filter={chosen}&after=2950") as few:
        assert numbers(read(10)) == upto(3000, 2991) and values(few(1)) == [2957]
        post(server, 3001, 3010)
        assert numbers(read(10)) == upto(3010, 3001) and values(few(1)) == [3007]
    with follow(server, "after=9999") as read:
        assert "another log" in read(1)[0]["error"]
        with pytest.raises(websockets.ConnectionClosed, match="4409"):
            read(1)


def test_long_polls_hold_no_thread_and_a_stalled_follower_slows_nobody(serve, tmp_path):
    server = serve("run", log_topology(tmp_path, POST), *OFTEN)
    with follow(server) as stalled, concurrent.futures.ThreadPoolExecutor(12) as pool:
        polls = [pool.submit(read_log, server, "wait=300&limit=2") for _ in range(12)]
        time.sleep(0.1)
        assert read_log(server) == [] and not any(poll.done() for poll in polls)
        post(server, 1, 60_000)
        assert [numbers(poll.result()) for poll in polls] == [[1, 2]] * 12
        wait_for_last(server, 60_000)
        assert numbers(read_log(server, "after=59999")) == [60_000]
        assert numbers(stalled(60_000)) == upto(60_000)


def test_a_long_poll_ends_when_its_client_does(serve, tmp_path):
    server = serve("run", log_topology(tmp_path, POST))
    with open_socket(server) as client:
        client.sendall(b"GET /api/events?wait=300 HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n")
        time.sleep(0.1)
        client.shutdown(socket.SHUT_WR)
        assert read_to_end(client).startswith(b"HTTP/1.1 200")


def test_reading_needs_the_token(serve, tmp_path):
    env = {"UPDRAFT_READ_TOKEN": "reader-0123456789", "UPDRAFT_WRITE_TOKEN": "writer-0123456789"}
    server = serve("run", log_topology(tmp_path, POST), *OFTEN, env=env)
    post(server, 1, 1, bearer(env["UPDRAFT_WRITE_TOKEN"]))
    assert server.request("/api/events")[0] == 401
    assert numbers(read_log(server, "wait=60", bearer(env["UPDRAFT_READ_TOKEN"]))) == [1]
    with pytest.raises(websockets.InvalidStatusCode, match="401"), follow(server, "token=wrong"):
        pass
    with follow(server, f"token={env['UPDRAFT_READ_TOKEN']}") as read:
        assert numbers(read(1)) == [1]


def test_nothing_is_seen_before_its_commit(serve, updraft, tmp_path, data):
    flags = ["run", log_topology(tmp_path, POST), "--data", data, "--checkpoint-interval", 3600]
    server = serve(*flags)
    server.wait_until(lambda status: status["checkpoints"] == 1)
    post(server, 1, 3000)
    wait_until(lambda: list(data.glob("events/*.events")))
    assert read_log(server, "wait=0.2") == [] and updraft("events", data).out == ""
    server.kill()
    server = serve(*flags)
    server.wait_for(accepted=3000)
    assert server.stop() == 0
    assert values(parse_lines(updraft("events", data).out)) == upto(3000)


def test_a_commit_that_the_head_missed_is_made_good(updraft, log_file, data):
    log_file(1, 10)
    head = (data / "events" / "head").read_bytes()
    log_file(11, 20)
    (data / "events" / "head").write_bytes(head)
    log_file(21, 30)
    assert values(parse_lines(updraft("events", data).out)) == upto(30)


def test_without_its_checkpoint_a_run_adds_only_what_the_log_lacks(updraft, log_file, data):
    log_file(1, 2000)
    shutil.rmtree(data / "checkpoints")
    log_file(1, 2500)
    events = parse_lines(updraft("events", data).out)
    assert numbers(events) == values(events) == upto(2500)


def test_a_deleted_log_is_a_gap_and_its_numbers_are_not_used_again(updraft, log_file, data):
    log_file(1, 10)
    shutil.rmtree(data / "events")
    log_file(11, 12)
    gap, *events = parse_lines(updraft("events", data).out)
    assert gap == {"number": 10, "type": "gap", "missing": 10, "reason": "deleted"}
    assert numbers(events) == values(events) == [11, 12]


def test_kills_at_random_moments_change_nothing(serve, redis_server, tmp_path, data):
    spout = node("in", "redis", placement="process", url=redis_server.url)
    flags = ["run", log_topology(tmp_path, spout, events_to=redis_server.url), "--data", data]
    server, chance = serve(*flags, *OFTEN), random.Random(20)
    for turn, victim in enumerate(["log.0", None, "in.0", "web", None, "log.0"]):
        for first in range(turn * 2000, (turn + 1) * 2000, 500):
            redis_server.add(records(first + 1, first + 500))
            time.sleep(chance.uniform(0, 0.02))
        if victim:
            server.crash(victim)
        else:
            server.kill()
            server = serve(*flags, *OFTEN)
    log = wait_for_last(server, 12_000)["events"]["log"]
    events = read_log(server)
    assert numbers(events) == values(events) == upto(12_000)
    wait_until(lambda: redis_server.client.xlen("events") >= 12_000)
    entries = redis_server.client.xrange("events")
    assert [id.decode() for id, _ in entries] == [f"{log}-{n}" for n in upto(12_000)]
    assert [json.loads(entry[b"data"]) for _, entry in entries] == events


def test_a_replay_with_no_checkpoints_starts_over_and_repeats_nothing(serve, updraft, tmp_path):
    zones, path = tmp_path / "zones.geojson", tmp_path / "reports.csv"
    zones.write_text(json.dumps({"type": "Feature", "id": "z", "geometry": BOX, "properties": {}}))
    rows = (f"t{i},{1700000000 + t},{0.5 + t % 2},0.5\n" for t in range(20) for i in range(20))
    path.write_text("id,t,lon,lat\n" + "".join(rows))
    server = serve("serve", path, "--zones", zones, "--speed", 25, "--expire", "never")
    seen = read_log(server, "wait=60")
    server.crash("events.0")
    server.wait_for(finished=True)
    events = read_log(server)
    expected = parse_lines(updraft("fences", path, "--zones", zones).out)
    assert events[: len(seen)] == seen and numbers(events) == upto(400)
    assert {event["event_id"] for event in events} == {event["event_id"] for event in expected}


def test_zones_can_be_added_to_the_demo(serve):
    server = serve("demo", "--targets", 100)
    world = {"type": "Feature", "properties": {}, "geometry": {**BOX, "coordinates": WORLD_RING}}
    assert server.request("/api/zones/all", json.dumps(world).encode(), method="PUT")[0] < 300
    [event] = read_log(server, "wait=60&limit=1")
    assert (event["number"], event["type"], event["zone"]) == (1, "enter", "all")


def test_a_full_disk_stops_intake_and_loses_no_event(serve, redis_server, tmp_path, data):
    spout = node("in", "redis", url=redis_server.url)
    server = serve("run", log_topology(tmp_path, spout), "--data", data, *OFTEN)
    writer = server.worker("log.0")
    writer.rlimit(resource.RLIMIT_FSIZE, (4096, resource.RLIM_INFINITY))
    redis_server.add(records(1, 5000))
    server.wait_until(lambda status: "intake has stopped" in str(status["problems"]))
    assert read_log(server) == [] and "cannot write the event log" in server.log()
    writer.rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
    assert wait_for_last(server, 5000)["restarts"] == 0
    assert values(read_log(server)) == upto(5000)


def test_what_retention_has_deleted_is_a_gap_of_known_size(serve, tmp_path, data):
    topology = log_topology(tmp_path, POST, keep_events_bytes="40K")
    server = serve("run", topology, "--data", data, *OFTEN)
    post(server, 1, 40_000)
    wait_for_last(server, 40_000)
    assert server.stop() == 0
    assert sum(path.stat().st_size for path in data.glob("events/*.events")) <= 40_000
    server = serve("run", topology, "--data", data)
    gap, *events = read_log(server, "after=5")
    last = gap["number"]
    assert gap == {"number": last, "type": "gap", "missing": last - 5, "reason": "deleted"}
    assert values(events) == upto(40_000, last + 1) != []
    with follow(server, "after=5&filter=n%3D40000") as read:
        assert read(2) == [gap, events[-1]]


def test_old_events_are_deleted_while_nothing_happens(serve, tmp_path):
    server = serve("run", log_topology(tmp_path, POST, keep_events_for="0.1s"), *OFTEN)
    post(server, 1, 3)
    wait_until(lambda: [event.get("missing") for event in read_log(server)] == [3])
    post(server, 4, 4)
    assert numbers(read_log(server, "after=3&wait=60")) == [4]


@pytest.mark.parametrize("offset", [10, 100], ids=["header", "body"])
def test_damage_is_named_and_costs_one_frame(updraft, log_file, data, offset):
    log_file(1, 3000)
    [segment] = data.glob("events/*.events")
    spoilt = bytearray(segment.read_bytes())
    spoilt[spoilt.index(b"UPDEVNT1", 1) + offset] ^= 1
    segment.write_bytes(spoilt)
    result = updraft("events", data, status=1)
    events = parse_lines(result.out)
    assert events.pop(1024) == {"number": 2048, "type": "gap", "missing": 1024, "reason": "damaged"}
    assert values(events) == upto(1024) + upto(3000, 2049) and segment.name in result.err


def test_a_stored_log_opens_and_grows(updraft, log_file, data):
    shutil.copytree(STORED, data / "events")
    log_file(6, 7)
    events = parse_lines(updraft("events", data).out)
    assert numbers(events) == values(events) == upto(7)
    assert values(parse_lines(updraft("events", data, "--after=2", "--limit=2").out)) == [3, 4]
    assert "event log" in updraft("events", data / "events", status=1).err


def test_a_records_own_number_is_kept_beside_the_logs(updraft, tmp_path, data):
    topology = log_topology(tmp_path, node("in", "file", path="-"))
    updraft("run", topology, "--data", data, stdin='{"lon":1,"lat":2,"number":"A7"}\n')
    [event] = parse_lines(updraft("events", data).out)
    assert (event["number"], event["source_number"]) == (1, "A7")
