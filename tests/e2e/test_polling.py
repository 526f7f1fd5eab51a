"""Polling an HTTP address."""

import base64
import gzip
import json

import pytest

from feeds import Website, wait_for_map, wait_for_outage
from harness import parse_account, run_query
from model import START_MS, jsonl, report
from network import free_ports
from web_client import make_certificate

OFTEN = ["--poll", 0.02]
FIRST, SECOND = [report("a", 0, 1, 1), report("b", 0, 2, 2)], [report("a", 5, 3, 3)]


@pytest.fixture
def site(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with Website() as website:
        yield website


def aircraft_json(seconds, *aircraft):
    """Each aircraft is its hex, the age of its position, its longitude and its latitude."""
    listed = [dict(zip(["hex", "seen_pos", "lon", "lat"], each)) for each in aircraft]
    return json.dumps({"now": START_MS / 1000 + seconds, "messages": 1, "aircraft": listed})


@pytest.mark.parametrize(
    "path, body, headers",
    [
        ("/feed", jsonl(FIRST).rstrip(), {}),
        ("/feed", "id,t,lon,lat\na,1700000000,1,1\nb,1700000000,2,2", {}),
        ("/data/aircraft.json", aircraft_json(2, ("a", 2, 1, 1), ("b", 2, 2, 2)), {}),
        ("/feed", gzip.compress(jsonl(FIRST).encode()), {"Content-Encoding": "gzip"}),
        ("/feed.jsonl.gz", gzip.compress(jsonl(FIRST).encode()), {}),
    ],
    ids=["jsonl", "csv", "aircraft.json", "gzip in transit", "gzip file"],
)
def test_query_fetches_once(site, path, body, headers):
    site.answer(body, headers=headers)
    result = run_query(site.url + path)
    assert [(each["id"], each["t"], each["lon"]) for each in result.records] == [
        ("a", "2023-11-14T22:13:20Z", 1),
        ("b", "2023-11-14T22:13:20Z", 2),
    ]
    assert parse_account(result.err) == (2, {})
    assert [each.path for each in site.requests] == [path]


def test_query_fails_on_an_error_status(site):
    site.answer(jsonl(FIRST), 404)
    result = run_query(site.url + "/feed", status=1)
    assert "404" in result.err and not result.records


def test_query_fails_if_nobody_is_there(site):
    url = f"http://127.0.0.1:{free_ports()}/feed"
    assert url in run_query(url, status=1).err


def test_query_fails_on_a_page_with_no_records(site):
    site.answer("<html><body>Please log in</body></html>\n")
    assert site.url in run_query(site.url + "/feed", status=1).err


def test_a_redirect_is_followed(site):
    site.answer(status=302, headers={"Location": "/moved"})
    site.answer(jsonl(FIRST))
    assert len(run_query(site.url + "/feed").records) == 2
    assert site.request(2).path == "/moved"


@pytest.mark.parametrize(
    "given, asked, values",
    [
        ("ETag", "If-None-Match", ['"one"', 'W/"two"']),
        (
            "Last-Modified",
            "If-Modified-Since",
            ["Tue, 14 Nov 2023 22:13:20 GMT", "Tue, 14 Nov 2023 22:13:25 GMT"],
        ),
    ],
)
def test_an_unchanged_answer_is_not_fetched_again(serve, site, given, asked, values):
    site.answer(jsonl(FIRST), headers={given: values[0]})
    site.answer(status=304)
    site.answer(status=304)
    site.answer(jsonl(SECOND), headers={given: values[1]})
    server = serve("serve", site.url + "/feed", *OFTEN)
    site.request(5)
    assert [each.headers[asked] for each in site.requests] == [None, *[values[0]] * 3, values[1]]
    wait_for_map(server, FIRST + SECOND)
    server.wait_for(received=3, accepted=3, healthy=True)


def test_a_position_that_was_in_the_last_answer_is_a_repeat(serve, site):
    site.answer(aircraft_json(0, ("still", 0, 1, 1), ("parked", 0, 2, 2), ("moving", 0, 3, 3)))
    site.answer(aircraft_json(1, ("still", 0.9, 1, 1), ("parked", 0, 2, 2), ("moving", 1, 4, 4)))
    site.answer(aircraft_json(2, ("still", 2, 1, 1), ("new", 2, 1, 1)))
    server = serve("serve", site.url + "/aircraft.json#poll=0.02")
    assert server.wait_for(received=8)["reasons"] == {"repeated": 2}
    places = {"still": 1, "new": 1, "parked": 2, "moving": 4}
    wait_for_map(server, [report(id, 0, at, at) for id, at in places.items()])
    assert site.request(1).path == "/aircraft.json"
    assert "repeated" not in server.log()


def test_a_point_with_no_id_or_time_is_not_added_again(serve, site):
    for _ in range(3):
        site.answer("lon,lat\n1,1\n")
    serve("serve", site.url + "/points.csv", *OFTEN).wait_for(accepted=1, dropped=2, targets=1)


def test_each_answer_has_its_own_header(serve, site):
    site.answer("id,t,lon,lat\na,1700000000,1,2")
    site.answer("lat;lon;id;t\n4;3;b;1700000000")
    server = serve("serve", site.url + "/fleet.csv", *OFTEN)
    wait_for_map(server, [report("a", 0, 1, 2), report("b", 0, 3, 4)])
    server.wait_for(received=2, accepted=2)


def test_failures_are_named_once_and_outlasted(serve, site):
    site.answer(jsonl(FIRST))
    for _ in range(3):
        site.answer(jsonl([report("error page", 0, 9, 9)]), 500)
    server = serve("serve", site.url + "/feed", *OFTEN)
    site.request(5)
    wait_for_outage(server)
    site.answer(jsonl(SECOND))
    wait_for_map(server, FIRST + SECOND)
    assert server.wait_for(healthy=True, received=3)["restarts"] == 0
    assert sum("/feed" in line and " 500" in line for line in server.log().splitlines()) == 1


def test_an_answer_that_breaks_off_is_fetched_whole_again(serve, site):
    whole = jsonl(FIRST)
    site.answer(whole[:-9], headers={"Content-Length": len(whole), "ETag": '"one"'})
    site.answer(whole)
    server = serve("serve", site.url + "/feed", *OFTEN)
    wait_for_map(server, FIRST)
    assert site.request(2).headers["If-None-Match"] is None
    server.wait_for(accepted=2, healthy=True)


def test_an_answer_that_goes_on_is_read_as_it_comes(serve, site):
    first, second = site.stream(), site.stream()
    server = serve("serve", site.url + "/feed", *OFTEN)
    first.put("id,lon,lat\na,1,1\n")
    server.wait_for(accepted=1, healthy=True)
    first.put("".join(f"b{n},2,2\n" for n in range(50_000)) + "cut,3,3")
    first.put(None)
    assert server.wait_for(received=50_002)["reasons"] == {"malformed": 1}
    second.put("id,lon,lat\nc,4,4\nlast,5,5")
    server.wait_for(accepted=50_002)
    second.put("")
    server.wait_for(targets=50_003, rejected=1, healthy=True)


def test_the_dates_of_a_slow_answer_settle_their_order(serve, site):
    chunks = site.stream()
    chunks.put("id,t,lon,lat\na,01/02/2021 10:00,1,1\n")
    server = serve("serve", site.url + "/feed", *OFTEN)
    server.wait_for_log("--date-order")
    chunks.put("b,25/02/2021 10:00,2,2\n")
    server.wait_for(accepted=2, rejected=0)


def test_query_fails_if_a_stream_breaks_off(site, background):
    chunks = site.stream()
    chunks.put(jsonl(FIRST))
    query = background("query", site.url, "--format", "jsonl")
    assert json.loads(query.stdout.readline())["id"] == "a"
    chunks.put(None)
    assert query.wait() == 1


def test_an_answer_that_cannot_be_read_does_not_end_the_feed(serve, site):
    site.answer("<html><body>Back soon</body></html>\n")
    site.answer(b"")
    site.answer(jsonl(FIRST))
    server = serve("serve", site.url + "/feed", *OFTEN)
    wait_for_map(server, FIRST)
    assert server.wait_for(accepted=2, healthy=True)["restarts"] == 0


def test_retry_after_is_obeyed(serve, site):
    site.answer(status=429, headers={"Retry-After": 1})
    site.answer(jsonl(FIRST))
    wait_for_map(serve("serve", site.url + "/feed", *OFTEN), FIRST)
    # A slow machine can only make this longer.
    assert site.request(2).monotonic_s - site.request(1).monotonic_s >= 0.99


def test_credentials_are_sent_and_never_shown(serve, site, tmp_path):
    url = f"http://user-Hq2:pass%40Vx7@{site.address}/feed?key=query-Jd5"
    site.answer(status=401)
    site.answer(jsonl(FIRST) + "not JSON\n")
    site.answer(status=500)
    server = serve("serve", url, *OFTEN, "--data", tmp_path)
    site.request(4)
    server.wait_for(accepted=2, rejected=1, healthy=False)
    pages = ["/health", "/api/status", "/api/rejected", "/metrics"]
    shown = [server.request(page)[2] for page in pages]
    assert server.stop() == 0
    shown += [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    shown += [server.log().encode()]

    assert site.request(1).path == "/feed?key=query-Jd5"
    basic = base64.b64encode(b"user-Hq2:pass@Vx7").decode()
    assert site.request(2).headers["Authorization"] == f"Basic {basic}"
    assert not [text for text in shown for secret in (b"Hq2", b"Vx7", b"Jd5") if secret in text]


@pytest.mark.parametrize("options", ["#colour=red", "#poll=soon", "#timezone=Mars/Olympus"])
def test_a_wrong_option_is_named_without_the_credentials(updraft, site, options):
    url = f"http://user:Vx7@{site.address}/feed?key=Jd5{options}"
    message = updraft("query", url, status=2).err
    assert any(word in message for word in options[1:].split("="))
    assert "Vx7" not in message and "Jd5" not in message


def test_https_needs_a_trusted_certificate(updraft, tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    pem = make_certificate(tmp_path / "pem")
    with Website(pem) as site:
        site.answer(jsonl(FIRST))
        assert "certificate" in updraft("query", site.url, status=1).err
        assert not site.requests
        assert len(run_query(site.url, env={"SSL_CERT_FILE": str(pem)}).records) == len(FIRST)
