"""Queues in a real Redis."""

import json
import re
import signal
from urllib.parse import quote

import pytest

from harness import (
    PATIENCE_S, free_port, node, parse_account, run_query, write_topology,
)
from model import START_MS, WORLD, density, jsonl, report

PASSWORD = "s3cr@t/word"
LOGIN = f":{quote(PASSWORD, safe='')}@"


def record(id, t="2023-11-14T22:13:20Z"):
    return {"id": id, "t": t, "lon": 8.5, "lat": 47.25, "alt": 900}


def lines(*ids):
    return "".join(json.dumps(record(id)) + "\n" for id in ids)


def contents(client):
    return {key: client.dump(key) for key in client.keys()}


@pytest.fixture
def pack(updraft):
    return lambda text: updraft("query", "-", "--format", "packed", stdin=text).stdout


@pytest.fixture
def payloads(pack):
    """One of each kind, which hold the ids a to i in order."""
    return [
        lines("a").strip(),
        lines("b", "c"),
        pack(lines("d", "e")),
        json.dumps(record("f"), indent=2),
        pack(lines("g")) + pack(lines("h")),
        lines("i").replace("\n", "\r\n"),
    ]


def test_a_stream_may_mix_every_kind_of_entry(redis_server, payloads):
    for payload in payloads:
        redis_server.client.xadd("reports", record("007"))
        redis_server.add(payload)
    redis_server.client.xadd("reports", {"sender": "radar", "data": lines("j")})
    redis_server.client.xadd("reports", {**record("k"), "data": "rides along"})

    result = run_query(redis_server.url, "--drain")

    ids = "007 a 007 b c 007 d e 007 f 007 g h 007 i j".split()
    assert result.records == [*map(record, ids), {**record("k"), "data": "rides along"}]
    assert parse_account(result.err) == (17, {})


def test_a_list_may_mix_every_kind_of_payload(redis_server, payloads):
    redis_server.client.rpush("jobs", *payloads)
    result = run_query(f"{redis_server.url}?list=jobs", "--drain")
    assert result.records == list(map(record, "abcdefghi"))


def test_an_untimed_report_takes_its_entrys_time(redis_server, pack):
    untimed = json.dumps(record("a", None))
    redis_server.add(untimed, id=f"{START_MS + 1}-0")
    redis_server.add(pack(untimed), id=f"{START_MS + 2}-0")
    redis_server.client.xadd("reports", {"id": "a", "lon": 1, "lat": 2}, f"{START_MS + 3}-7")
    times = [each["t"] for each in run_query(redis_server.url, "--drain").records]
    assert times == [f"2023-11-14T22:13:20.00{ms}Z" for ms in (1, 2, 3)]


def test_bad_entries_are_named_and_stop_nothing(redis_server, pack):
    redis_server.add(lines("a"))
    places = [
        redis_server.add("not JSON"),
        redis_server.add(""),
        redis_server.add(pack(lines("x"))[:-8]),
        redis_server.add(lines("b") + "{\n" + lines("c")) + ", line 2",
        redis_server.client.xadd("reports", {"id": "x", "lon": 1, "lat": 91}).decode(),
        redis_server.client.xadd("reports", {"note": "hello"}).decode(),
        redis_server.client.xadd("reports", {"id": b"\xff", "lon": 1, "lat": 1}).decode(),
        redis_server.add(lines("x" * (2 << 20))),
    ]
    redis_server.add(lines("d"))

    result = run_query(redis_server.url, "--drain")

    assert result.records == list(map(record, "abcd"))
    assert re.findall(r": entry (.*?): ", result.err) == places
    losses = {"malformed": 4, "bad_position": 1, "no_position": 1, "not_utf8": 1, "too_long": 1}
    assert parse_account(result.err) == (4, losses)


def test_a_bad_list_item_is_named_by_its_place(redis_server):
    redis_server.client.rpush("jobs", *[lines("a")] * 99, "not JSON")
    assert ": item 100: " in run_query(f"{redis_server.url}?list=jobs", "--drain").err


@pytest.mark.parametrize("queue", ["stream=reports", "list=jobs", "stream=absent", "list=absent"])
@pytest.mark.parametrize("command", [["query", "--count"], ["density"]], ids=["query", "density"])
def test_questions_change_nothing(updraft, redis_server, command, queue):
    redis_server.client.rpush("jobs", *[lines("a")] * 50)
    for _ in range(50):
        redis_server.add(lines("a"))
    before = contents(redis_server.client)
    result = updraft(*command, f"{redis_server.url}?{queue}", "--drain", "--parallelism", 3)
    assert parse_account(result.err) == (0 if "absent" in queue else 50, {})
    assert contents(redis_server.client) == before


def test_serving_leaves_a_stream_whole(serve, redis_server):
    redis_server.add(lines("a"))
    before = contents(redis_server.client)
    server = serve("serve", redis_server.url)
    server.wait_for(targets=1)
    assert server.stop() == 0
    assert contents(redis_server.client) == before


def test_serving_takes_each_item_off_a_list_once(serve, redis_server):
    server = serve("serve", f"{redis_server.url}?list=jobs", "--readers", 3)
    reports = [report(f"t{i}", 0, i % 170, i % 80) for i in range(1000)]
    for each in reports:
        redis_server.client.rpush("jobs", each.line())
    server.wait_for(targets=1000, received=1000)
    assert server.density() == density(reports, "occupancy", WORLD)
    assert redis_server.client.llen("jobs") == 0
    assert redis_server.client.xlen("jobs:taken") > 0, "with no data directory, they must stay"


def test_of_two_queues_with_one_time_the_later_wins(updraft, redis_server):
    redis_server.add(jsonl([report("a", 0, 1, 0)]), "second")
    redis_server.add(jsonl([report("a", 0, 0, 0)] * 5), "first")
    queues = [f"{redis_server.url}?stream={key}" for key in ("first", "second")]
    flags = ["--area", "0,0,2,1", "--size", "2x1", "--measure", "occupancy", "--drain"]
    assert updraft("density", *queues, *flags).out == "column,row,weight\n1,0,1\n"


def test_a_query_follows_its_queue_until_interrupted(background, redis_server):
    process = background("query", redis_server.url)
    for id in "ab":
        redis_server.add(lines(id))
        assert json.loads(process.stdout.readline()) == record(id)
    process.send_signal(signal.SIGINT)
    _, err = process.communicate(timeout=PATIENCE_S)
    assert (process.returncode, parse_account(err.decode())) == (0, (2, {}))


def assert_no_password(*texts):
    assert not any("s3cr" in text for text in texts), texts


def test_the_url_gives_the_password_and_database(updraft, serve, start_redis, tmp_path):
    redis_server = start_redis(password=PASSWORD)
    redis_server.add(lines("in database 0"), "a b")
    redis_server.client.select(3)
    redis_server.add(lines("a") + "bad\n", "a b")
    url = f"redis://{LOGIN}127.0.0.1:{redis_server.port}/3?stream=a%20b"

    result = run_query(url, "--drain")
    assert result.records == [record("a")]
    topology = write_topology(tmp_path, [node("in", "redis", url=url)], [node("grid", "grid")])
    server = serve("run", topology)
    status = server.wait_for(accepted=1, rejected=1)
    assert_no_password(result.err, updraft("check", topology).out, str(status), server.log())


@pytest.mark.parametrize(
    "url, status, cause",
    [
        ("redis://:s3cr-wrong@{server}", 1, "password"),
        ("redis://{server}", 1, "(?i)password|authentication"),
        ("redis://{login}{server}/99", 1, "DB"),
        ("redis://{login}{server}?stream=text", 1, "WRONGTYPE|not a stream"),
        ("redis://{login}127.0.0.1:{closed_port}", 1, "refused"),
        ("redis://{login}{server}/x", 2, "database|DB"),
        ("redis://{login}{server}?steam=a", 2, "stream"),
        ("redis://{login}127.0.0.1:99999", 2, "must be a URL"),
        ("redis://:s3cr/et@{server}", 2, "redis://"),
        ("redis://:1#s3cr@{server}", 2, "%23"),
        ("redis+unix://{login}/" + "x" * 107, 2, "107 bytes"),
        ("rediss://{login}{server}", 2, "redis"),
    ],
)
def test_failures_give_the_cause_but_no_password(
    updraft, start_redis, tmp_path, url, status, cause
):
    redis_server = start_redis(password=PASSWORD)
    redis_server.client.set("text", "x")
    url = url.format(login=LOGIN, server=f"127.0.0.1:{redis_server.port}", closed_port=free_port())
    spout = node("in", "redis", url=url, drain=True)
    topology = write_topology(tmp_path, [spout], [node("out", "records")])
    waits = cause == "refused"  # A question fails at once, but a topology waits for Redis.
    for command in [["query", url, "--drain"], *([] if waits else [["run", topology]])]:
        result = updraft(*command, status=status)
        assert re.search(cause, result.err)
        assert_no_password(result.err)
