"""updraft sim, as a user runs it."""

import json
import re
import signal
import subprocess
from collections import defaultdict
from datetime import datetime
from itertools import pairwise

import pytest

from globe import distance_m
from harness import BINARY, PATIENCE_S, ROOT, wait_until

EXAMPLE_TRACKS = ROOT / "examples" / "tracks.jsonl"
CHANNEL = "updraft:flights:0:reports"


@pytest.fixture
def start_sim():
    """Starts a simulator in the background, and kills it if the test leaves it running."""
    simulators = []

    def start(*options):
        command = [BINARY, "sim", *map(str, options)]
        simulators.append(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
        return simulators[-1]

    yield start
    for simulator in simulators:
        with simulator:
            simulator.kill()


def parse(lines):
    return [json.loads(line) for line in lines.splitlines()]


def simulate(updraft, *options):
    return parse(updraft("sim", *options).out)


def queued(redis_server, key="reports"):
    entries = redis_server.client.xrange(key)
    return [report for _, entry in entries for report in parse(entry[b"data"])]


def flights_of(reports):
    flights = defaultdict(list)
    for report in reports:
        flights[report["id"]].append(report)
    return flights


def count_ends(reports):
    return sum("end" in report for report in reports)


def seconds_between(a, b):
    return (datetime.fromisoformat(b["t"]) - datetime.fromisoformat(a["t"])).total_seconds()


def position(report):
    return [report["lon"], report["lat"]]


def assert_orderly(reports):
    """In time order, and each flight ends once, with its last report."""
    assert all(seconds_between(a, b) >= 0 for a, b in pairwise(reports))
    for flight in flights_of(reports).values():
        assert all(seconds_between(a, b) > 0 for a, b in pairwise(flight))
        assert count_ends(flight) == 1 and flight[-1]["end"] is True


def start_listening(start_sim, redis_server, *options):
    simulator = start_sim("--to", redis_server.url, *options)
    wait_until(lambda: redis_server.client.pubsub_numsub(CHANNEL)[0][1] == 1)
    return simulator


def stop(simulator, number=signal.SIGTERM):
    simulator.send_signal(number)
    _, messages = simulator.communicate(timeout=PATIENCE_S)
    assert simulator.returncode == 0, messages
    return messages


@pytest.mark.parametrize(("targets", "steps"), [(0, 3), (1, 1), (5000, 2), (200, 50)])
def test_steps_give_each_target_that_many_reports(updraft, targets, steps):
    result = updraft("sim", "--targets", targets, "--steps", steps)
    reports = parse(result.out)
    flights = flights_of(reports)
    assert [len(flight) for flight in flights.values()] == [steps] * targets
    assert all(re.fullmatch("[0-9a-f]{6}", name) for name in flights)
    assert_orderly(reports)
    assert f"wrote {targets * steps} report" in result.err


def test_a_seed_repeats_and_another_differs(updraft):
    first, again, other = (
        updraft("sim", "--targets", 2000, "--steps", 3, "--seed", seed).out
        for seed in (7, 7, 8)
    )
    assert first == again
    assert flights_of(parse(first)).keys().isdisjoint(flights_of(parse(other)))
    assert list(map(position, parse(first))) != list(map(position, parse(other)))


@pytest.mark.parametrize("speed", [1, 120])
def test_speed_agrees_with_the_motion(updraft, speed):
    reports = simulate(updraft, "--targets", 50, "--steps", 100, "--speed", speed)
    for flight in flights_of(reports).values():
        for a, b in pairwise(flight):
            assert 190 < a["speed"] / speed < 270 and 0 <= a["heading"] < 360
            moved_per_s = distance_m(position(a), position(b)) / seconds_between(a, b)
            assert moved_per_s == pytest.approx(a["speed"], rel=0.01)


@pytest.mark.parametrize(
    ("options", "first"),
    [
        ([], "2024-01-01T00:00:00Z"),
        (["--start", "1969-07-20T22:17:40+02:00"], "1969-07-20T20:17:40Z"),
        (["--start", "1700000000"], "2023-11-14T22:13:20Z"),
    ],
)
def test_start_dates_the_first_report(updraft, options, first):
    assert simulate(updraft, "--targets", 3, "--steps", 2, *options)[0]["t"] == first


def test_an_area_may_cross_the_antimeridian(updraft):
    reports = simulate(updraft, "--targets", 300, "--steps", 30, "--area", "170,-10,-170,10")
    assert all(abs(report["lon"]) >= 170 and abs(report["lat"]) <= 10 for report in reports)
    assert any(f[0]["lon"] * f[-1]["lon"] < 0 for f in flights_of(reports).values())


def test_the_smallest_area_holds_its_flights(updraft):
    area = "8,47,8.0000001,47.0000001"
    reports = simulate(updraft, "--targets", 50, "--steps", 9, "--area", area)
    assert all(8 <= r["lon"] <= 8.0000001 and 47 <= r["lat"] <= 47.0000001 for r in reports)


def test_packed_holds_the_same_reports(updraft, tmp_path):
    options = ["--targets", 500, "--steps", 20]
    packed = tmp_path / "flights.packed"
    updraft("sim", *options, "--to", packed)
    assert packed.read_bytes().startswith(b"\x89UPK")
    read_back = updraft("query", packed, "--format", "jsonl").out
    assert parse(read_back) == simulate(updraft, *options)


def test_example_tracks_join_their_end_points(updraft):
    flights = flights_of(simulate(updraft, "--tracks", EXAMPLE_TRACKS, "--steps", 11))
    tracks = parse(EXAMPLE_TRACKS.read_text())
    for track, (name, flight) in zip(tracks, flights.items(), strict=True):
        assert name == track.get("id", name)
        assert (position(flight[0]), position(flight[-1])) == (track["start"], track["end"])
        assert seconds_between(flight[0], flight[-1]) == track["seconds"]


def test_a_track_over_the_antimeridian_goes_the_short_way(updraft, tmp_path):
    tracks = tmp_path / "tracks.jsonl"
    tracks.write_bytes(b'\xef\xbb\xbf\r\n{"id":"x","start":[179.9,0],"end":[-179.9,0]}\r\n \r\n')
    flight = simulate(updraft, "--tracks", tracks, "--steps", 50)
    length_m = sum(distance_m(a, b) for a, b in pairwise(map(position, flight)))
    assert length_m == pytest.approx(22239, abs=1)


def test_a_track_too_brief_for_its_steps_is_stretched(updraft, tmp_path):
    tracks = tmp_path / "tracks.jsonl"
    tracks.write_text('{"start":[0,0],"end":[1,1],"seconds":0.002}')
    flight = simulate(updraft, "--tracks", tracks, "--steps", 100)
    assert len(flight) == 100
    assert_orderly(flight)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"start":[0,0],"end":[181,0]}', '"end" must be [lon, lat]'),
        ('{"count":3}', 'unknown key "count"; it must be one of'),
        ('{"id":"a","start":[0,0],"end":[1,1]}', '"id" "a" belongs to an earlier track'),
        ('{"start":[0,0],', "column 15: invalid JSON"),
        pytest.param("x" * 2_000_000, "is over 1048576 bytes long", id="over-long"),
    ],
)
def test_a_faulty_track_is_named_by_file_and_line(updraft, tmp_path, line, cause):
    tracks = tmp_path / "tracks.jsonl"
    tracks.write_text('{"id":"a","start":[0,0],"end":[1,1]}\n\n' + line)
    result = updraft("sim", "--tracks", tracks, "--steps", 2, status=1)
    assert f"{tracks}:3: {cause}" in result.err
    assert result.out == ""


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--steps 1", "give --targets N or --tracks FILE"),
        ("--targets 10000001", "from 0 to 10000000"),
        ("--targets 1 --steps 0", "from 1 to"),
        ("--targets 1 --speed 0", "from 0.01 to"),
        ("--targets 1 --interval never", "number of seconds"),
        ("--targets 1 --steps 1 --interval 1", "--interval is for real time"),
        ("--targets 1 --start 2020-01-01", "--start needs --steps"),
        ("--targets 1 --steps 1 --start soon", "must be a time"),
        ("--targets 1 --to ftp://localhost", "must be a file"),
    ],
)
def test_wrong_usage(updraft, options, cause):
    assert cause in updraft("sim", *options.split(), status=2).err


def test_a_stream_and_a_list_get_the_same_reports(updraft, redis_server):
    options = ["--targets", 30, "--steps", 5]
    expected = simulate(updraft, *options)
    updraft("sim", *options, "--to", f"{redis_server.url}?stream=many", "--per-entry", 40)
    updraft("sim", *options, "--to", f"{redis_server.url}?list=single", "--per-entry", 1)
    assert redis_server.client.xlen("many") == 4
    assert queued(redis_server, "many") == expected
    assert list(map(json.loads, redis_server.client.lrange("single", 0, -1))) == expected


def test_a_queue_gets_the_packed_batches_of_a_file(updraft, redis_server, tmp_path):
    options = ["sim", "--targets", 1000, "--steps", 10, "--format", "packed"]
    updraft(*options, "--to", redis_server.url)
    updraft(*options, "--to", tmp_path / "batches")
    entries = [entry[b"data"] for _, entry in redis_server.client.xrange("reports")]
    assert b"".join(entries) == (tmp_path / "batches").read_bytes()


def test_live_tracks_exit_once_landed(updraft, redis_server):
    options = ["--tracks", EXAMPLE_TRACKS, "--speed", 200, "--interval", 0.05]
    updraft("sim", *options, "--to", redis_server.url)
    for reports in (queued(redis_server), simulate(updraft, *options)):
        assert count_ends(reports) == 5
        assert_orderly(reports)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_live_targets_are_replaced_and_a_signal_ends_them(start_sim, redis_server, number):
    options = ["--targets", 40, "--speed", 10000, "--interval", 0.05]
    simulator = start_listening(start_sim, redis_server, *options)
    wait_until(lambda: count_ends(queued(redis_server)) > 20)
    messages = stop(simulator, number)
    reports = queued(redis_server)
    assert_orderly(reports)
    assert sum(report["t"] == reports[-1]["t"] for report in reports) == 40
    assert f"wrote {len(reports)} reports of {len(flights_of(reports))} flights" in messages


def test_published_requests_are_flown(start_sim, redis_server):
    simulator = start_listening(start_sim, redis_server, "--targets", 0)
    drawn = {"start": [2.5, 49], "end": [12, 41], "start_vector": [9e5, 0], "seconds": 0.3}
    scattered = {"count": 25, "area": [170, -10, -170, 10], "seconds": 0.2}
    for request in ({"count": -1}, drawn, scattered):
        redis_server.client.publish(CHANNEL, json.dumps(request))
    wait_until(lambda: count_ends(queued(redis_server)) == 26)
    assert 'flight request refused: "count" must be' in stop(simulator)

    reports = queued(redis_server)
    assert_orderly(reports)
    track, *others = flights_of(reports).values()
    assert (position(track[0]), position(track[-1])) == (drawn["start"], drawn["end"])
    assert (track[0]["speed"], track[0]["heading"]) == (9e5, 90)
    assert [seconds_between(a, b) for a, b in pairwise(track)] == [0.05] * 6
    assert all(abs(report["lon"]) >= 170 for flight in others for report in flight)
    assert [seconds_between(flight[0], flight[-1]) for flight in others] == [0.2] * 25


def test_each_queue_has_its_own_channel(start_sim, redis_server):
    simulator = start_sim("--targets", 0, "--to", f"{redis_server.url}/3?list=sky")
    assert wait_until(redis_server.client.pubsub_channels) == [b"updraft:flights:3:sky"]
    stop(simulator)


def test_a_lost_redis_is_waited_for(start_sim, redis_server):
    simulator = start_listening(start_sim, redis_server, "--targets", 5, "--interval", 0.05)
    redis_server.stop()
    assert "waiting for Redis" in simulator.stderr.readline()
    redis_server.start()
    wait_until(lambda: queued(redis_server), "reports")
    wait_until(redis_server.client.pubsub_channels, "it to listen for requests again")
    assert stop(simulator).count("Redis is back") == 1


def test_an_interrupted_file_is_not_left_behind(start_sim, tmp_path):
    folder = tmp_path / "out"
    folder.mkdir()
    simulator = start_sim("--targets", 1000, "--steps", 10**6, "--to", folder / "a")
    wait_until(lambda: any(draft.stat().st_size for draft in folder.iterdir()))
    simulator.send_signal(signal.SIGINT)
    _, messages = simulator.communicate(timeout=PATIENCE_S)
    assert simulator.returncode == 1
    assert "interrupted" in messages
    assert list(folder.iterdir()) == []


def test_the_server_passes_on_the_refusal_of_a_full_sky(start_sim, serve, redis_server):
    server = serve("serve", redis_server.url)
    start_listening(start_sim, redis_server, "--targets", 0)
    assert server.request("/api/flights", b'{"count": 1, "seconds": 600}')[0] == 202
    status, _, answer = server.request("/api/flights", b'{"count": 100000}')
    assert status == 503 and b"100000 more would exceed" in answer
