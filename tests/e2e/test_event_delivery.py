"""Webhooks and the Redis stream, with consumers that are down, hang or refuse."""

import json

import pytest

from consumers import (
    SECRET, Receiver, consumer, log_topology, numbers, records, upto, wait_for_last, webhook
)
from harness import node, wait_until, write_topology
from web_client import make_certificate

OFTEN = ["--checkpoint-interval", 0.02]
POST = node("in", "post")


def post(server, first, last):
    assert server.request("/api/reports", records(first, last).encode())[0] < 300
    wait_for_last(server, last)


def wait_for_consumer(server, name, **expected):
    server.wait_until(lambda status: expected.items() <= consumer(status, name).items(), expected)


def test_a_consumer_that_is_down_loses_nothing_and_slows_nobody(serve, tmp_path):
    with Receiver(503) as down, Receiver(None) as hung, Receiver() as well:
        hooks = [
            webhook("down", down),
            webhook("hung", hung, batch=40),
            webhook("well", well, filter="n > 90", secret=f"whsec_{'A' * 32} {SECRET}"),
        ]
        server = serve("run", log_topology(tmp_path, POST, *hooks), *OFTEN)
        for first in range(1, 100, 25):
            post(server, first, first + 24)
        assert numbers(well.wait_for(100)) == upto(100, 91)
        wait_for_consumer(server, "well", backlog=0, failing=False)
        wait_for_consumer(server, "down", backlog=100, failing=True)
        wait_for_consumer(server, "hung", backlog=100)
        assert 'updraft_consumer_backlog_events{task="down.0"} 100\n' in server.get("/metrics")
        assert len({id for _, id in down.attempts}) == 1

        down.status = hung.status = 200
        assert numbers(down.wait_for(100)) == numbers(hung.wait_for(100)) == upto(100)
        assert len(hung.bodies) < 10
        wait_for_consumer(server, "down", backlog=0, failing=False, missed=0)
        told = server.log() + server.get("/api/status")
        assert "status 503" in told and SECRET[6:] not in told and "private-path" not in told


@pytest.mark.parametrize("status", [307, 410, None])
def test_a_redirect_a_refusal_or_silence_is_tried_again(serve, tmp_path, status):
    with Receiver(status) as receiver:
        hook = webhook("hook", receiver, timeout=15 if status else 0.1)
        server = serve("run", log_topology(tmp_path, POST, hook), *OFTEN)
        post(server, 1, 2)
        wait_until(lambda: len(receiver.attempts) >= 3)
        assert len(set(receiver.attempts)) == 1
        receiver.status = 200
        assert set(numbers(receiver.wait_for(2))) == {1, 2}


def test_the_cursor_outlasts_kills_and_a_new_address(serve, tmp_path):
    def start(receiver):
        hook = webhook("hook", receiver, cursor="alerts", patience=0.1)
        return serve("run", log_topology(tmp_path, POST, hook), "--data", tmp_path / "data", *OFTEN)

    with Receiver() as old, Receiver() as new:
        server = start(old)
        post(server, 1, 20)
        wait_for_consumer(server, "hook", delivered=20)
        old.status = 500
        post(server, 21, 40)
        server.kill()
        server = start(old)
        wait_for_consumer(server, "hook", backlog=20, failing=True)
        assert server.stop() == 0 and "20 events behind" in server.log()
        start(new)
        assert numbers(old.events + new.wait_for(40)) == upto(40)


def test_a_webhook_is_told_what_retention_took_first(serve, tmp_path):
    with Receiver(500) as receiver:
        hook = webhook("hook", receiver, batch=1000)
        server = serve("run", log_topology(tmp_path, POST, hook, keep_events_bytes="20K"), *OFTEN)
        post(server, 1, 20_000)
        wait_until(lambda: "gap" in server.get("/api/events?limit=1"))
        failures = consumer(server.status(), "hook")["failures"]
        server.wait_until(lambda status: consumer(status, "hook")["failures"] > failures + 1)
        receiver.status = 200
        gap, *events = receiver.wait_for(20_000)
        assert numbers(events) == upto(20_000, gap["missing"] + 1)
        wait_for_consumer(server, "hook", backlog=0, missed=gap["missing"])


def test_events_that_trickled_in_go_in_full_batches(serve, tmp_path):
    with Receiver(500) as receiver:
        hook = webhook("hook", receiver, batch=5, filter="n <> 3")
        server = serve("run", log_topology(tmp_path, POST, hook), *OFTEN)
        for number in range(1, 9):
            post(server, number, number)
        failures = consumer(server.status(), "hook")["failures"]
        server.wait_until(lambda status: consumer(status, "hook")["failures"] > failures + 1)
        receiver.status = 200
        receiver.wait_for(8)
        assert [numbers(body) for body in receiver.bodies] == [[1, 2, 4, 5, 6], [7, 8]]


def test_a_job_delivers_before_it_ends_or_fails(updraft, tmp_path):
    path = tmp_path / "records.jsonl"
    path.write_text(records(1, 200))
    with Receiver(500) as receiver:

        def run(status, **options):
            hook = webhook("hook", receiver, **options)
            topology = log_topology(tmp_path, node("in", "file", path=path), hook)
            return updraft("run", topology, "--data", tmp_path / "data", status=status)

        assert "200 events behind" in run(1, patience=0.1).err
        receiver.status = 200
        run(0)
        assert numbers(receiver.events) == upto(200)


@pytest.mark.parametrize(
    "options, says",
    [
        ({"url": "ftp://127.0.0.1/hush"}, "http"),
        ({"secret": "whsec_hush"}, "24 bytes"),
        ({"filter": "n >"}, "filter"),
        ({"cursor": "../up"}, "cursor"),
        ({}, "events bolt"),
    ],
)
def test_a_bad_webhook_is_refused(updraft, tmp_path, options, says):
    hook = node("hook", "webhook", **{"url": "http://127.0.0.1/", "secret": SECRET, **options})
    message = updraft("check", write_topology(tmp_path, [POST], [hook]), status=2).err
    assert says in message and "hush" not in message


def test_a_stream_with_entries_of_others_is_left_alone(serve, redis_server, tmp_path):
    zones = tmp_path / "zones.csv"
    zones.write_text("name,lon,lat,radius\ndepot,1,2,100\n")
    redis_server.add("theirs", "events", f"{2 ** 50}-0")
    flags = ["--zones", zones, "--lateness", 0, "--events-to", redis_server.url]
    server = serve("serve", *flags, *OFTEN)
    post(server, 1, 3)
    server.wait_for_log("someone else")
    assert redis_server.client.xlen("events") == 1
    redis_server.client.delete("events")
    wait_until(lambda: redis_server.client.xlen("events") == 3)


def test_the_redis_stream_gets_each_event_once_through_outages(serve, redis_server, tmp_path):
    def wait_for_stream(last):
        wait_until(lambda: redis_server.client.xlen("alerts") >= last)
        entries = redis_server.client.xrange("alerts")
        assert [json.loads(entry[b"data"])["n"] for _, entry in entries] == upto(last)

    topology = log_topology(tmp_path, POST, events_to=f"{redis_server.url}?stream=alerts")
    server = serve("run", topology, *OFTEN)
    post(server, 1, 100)
    wait_for_stream(100)
    redis_server.client.save()
    post(server, 101, 200)
    wait_for_stream(200)
    redis_server.stop()
    post(server, 201, 300)
    wait_for_consumer(server, "log", backlog=100, failing=True)
    redis_server.start()
    wait_for_stream(300)

    redis_server.client.config_set("maxmemory", 1)
    post(server, 301, 400)
    server.wait_for_log("OOM")
    redis_server.client.config_set("maxmemory", 0)
    wait_for_stream(400)


def test_a_webhook_over_https_needs_a_trusted_certificate(serve, tmp_path, data):
    pem = make_certificate(tmp_path / "pem")
    with Receiver(certificate=pem) as hook:
        command = ["run", log_topology(tmp_path, POST, webhook("hook", hook)), "--data", data]
        server = serve(*command, *OFTEN)
        post(server, 1, 1)
        server.wait_for_log("certificate")
        server.kill()
        assert not hook.attempts
        serve(*command, env={"SSL_CERT_FILE": str(pem)})
        assert numbers(hook.wait_for(1)) == [1]


def test_a_webhook_needs_no_secret(serve, tmp_path):
    with Receiver() as hook:
        unsigned = node("hook", "webhook", url=hook.url)
        server = serve("run", log_topology(tmp_path, POST, unsigned), *OFTEN)
        post(server, 1, 1)
        server.wait_for_log("status 401")  # This receiver wants a signature.
        server.kill()
