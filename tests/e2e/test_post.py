"""Reports that are posted to the server."""

import gzip
import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from feeds import wait_for_map
from harness import Server, is_alive, node, wait_until, write_topology
from messages import ais_position, sbs_message, sbs_position
from model import START_MS, jsonl, report
from recovery import KEEP_ALL, NEVER_AGAIN, OFTEN, REPORTS
from web_client import bearer, open_socket

pytest_plugins = ["recovery_fixtures"]

PATH = "/api/reports"
LIMIT = 16 << 20
ONE = report("a", 0, 1, 1)


def post(server, body, status=200, headers=None):
    """The answer. The body has the type that `curl --data-binary` gives it."""
    headers = {"Content-Type": "application/x-www-form-urlencoded", **(headers or {})}
    body = body.encode() if isinstance(body, str) else body
    code, _, answer = server.request(PATH, body, headers, "POST")
    assert code == status, answer
    return json.loads(answer)


def head(server, header):
    return f"POST {PATH} HTTP/1.1\r\nHost: 127.0.0.1:{server.port}\r\n{header}\r\n\r\n".encode()


def status_for(server, header):
    """Of a request that is refused before its body is sent."""
    with open_socket(server) as connection:
        connection.sendall(head(server, header))
        return int(connection.recv(100).split()[1])


def counts(answer):
    assert answer["received"] == answer["accepted"] + answer["rejected"] + answer["dropped"]
    return answer["accepted"], answer["reasons"]


@pytest.fixture(scope="module")
def shared():
    """A server for tests that look only at its answers."""
    server = Server("serve")
    yield server
    server.close()


def test_any_format_reaches_the_map_and_the_counts_agree(serve, updraft):
    def feature(lon):
        point = {"type": "Point", "coordinates": [lon, 1]}
        return {"type": "Feature", "id": "feature", "geometry": point, "properties": {}}

    server = serve("serve", "--expire", "never")
    bodies = [
        report("jsonl", 0, 0, 1).line().rstrip(),
        '[\n {"id": "array", "lon": 1, "lat": 1}\n]',
        "\ufeffVehicle ID;Latitude;Longitude\r\ncsv;1,0;2,0\r\n",
        json.dumps({"type": "FeatureCollection", "features": [feature(3)]}),
        sbs_message(1, "4CA2D6", START_MS, callsign="RYR1") + sbs_position("4CA2D6", 4, 1),
        ais_position(211000001, 5, 1, size=20),
        '<gpx><trk><name>gpx</name><trkseg><trkpt lon="6" lat="1"/></trkseg></trk></gpx>',
        gzip.compress(report("gzip", 0, 7, 1).line().encode()),
        updraft("query", "-", "--format", "packed", stdin=report("packed", 0, 8, 1).line()).stdout,
    ]
    answers = [post(server, body) for body in bodies]
    assert [each["accepted"] for each in answers] == [1] * len(bodies)
    assert sum(each["dropped"] for each in answers) == 2
    wait_for_map(server, [report(str(lon), 0, lon, 1) for lon in range(len(bodies))])
    server.wait_for(accepted=len(bodies), rejected=0, dropped=2)


def test_the_answer_names_the_bad_records(shared):
    assert post(shared, "id,lon,lat\na,1,1\nb,2,91\nc,3,3\n") == {
        "received": 3, "accepted": 2, "rejected": 1, "dropped": 0,
        "reasons": {"bad_position": 1},
        "errors": ['line 3: latitude "91" is not a number from -90 to 90'],
        "durable": False,
    }


def test_with_nothing_accepted_it_is_422_and_has_ten_errors(shared):
    answer = post(shared, '{"lon":1,"lat":91}\n' * 500, 422)
    assert counts(answer) == (0, {"bad_position": 500})
    assert [each.partition(":")[0] for each in answer["errors"]] == [
        f"line {number}" for number in range(1, 11)
    ]


@pytest.mark.parametrize(
    "body", [b"hello", b"a,b\n1,2\n", b'{"lon":1,"lat":"\xff"}', b"\x1f\x8b\x08 not gzip"]
)
def test_a_body_that_cannot_be_read_is_explained(shared, body):
    answer = post(shared, body, 422)
    assert answer["accepted"] == 0 and answer["errors"]
    assert shared.wait_for(healthy=True)["restarts"] == 0


@pytest.mark.parametrize(
    "body, reasons",
    [("id,lon,lat\n", {}), (sbs_message(8, "4CA2D6"), {"not_a_report": 1}),
     ('<gpx version="1.1"><metadata><name>Run, 5 km</name></metadata></gpx>', {}),
     ('\ufeff{"type":"FeatureCollection","bbox":[1,2,3,4],"features":[]}', {})],
    ids=["a header", "no position", "GPX in one line", "JSON after a byte order mark"],
)
def test_a_body_with_no_report_is_fine(shared, body, reasons):
    assert counts(post(shared, body)) == (0, reasons)


def test_a_table_that_lost_its_line_breaks_is_refused(shared):
    assert "--data-binary" in post(shared, "id,lon,lat,notea,8.5,47,xb,8.6,48,y", 422)["error"]


def test_a_body_may_have_16_mib(shared):
    line = ONE.line().rstrip().ljust(1023) + "\n"
    assert counts(post(shared, line * (LIMIT // 1024))) == (LIMIT // 1024, {})
    assert status_for(shared, f"Content-Length: {LIMIT + 1}") == 413


def test_it_needs_a_post_with_a_length(shared):
    assert shared.request(PATH)[0] == 405
    assert status_for(shared, "Transfer-Encoding: chunked") == 411


def test_a_body_that_breaks_off_is_not_taken(serve):
    server = serve("serve")
    with open_socket(server) as connection:
        connection.sendall(head(server, "Content-Length: 999") + b'{"lon":5,"lat":5}\n')
    post(server, ONE.line())
    wait_for_map(server, [ONE])
    server.wait_for(received=1)


def test_posting_needs_the_write_token(serve):
    server = serve("serve", env={"UPDRAFT_READ_TOKEN": "read", "UPDRAFT_WRITE_TOKEN": "write"})
    refused = report("refused", 0, 5, 5).line()
    for token, status in [(None, 401), ("wrong", 401), ("read", 403)]:
        post(server, refused, status, bearer(token))
    post(server, refused, 403, {**bearer("write"), "Origin": "http://elsewhere.example"})
    post(server, ONE.line(), 200, bearer("write"))

    def status():
        return json.loads(server.request("/api/status", headers=bearer("read"))[2])

    wait_until(lambda: status()["targets"])
    assert status()["extent"] == pytest.approx([1, 1, 1, 1])


def test_it_goes_beside_a_live_source_but_not_a_file(serve, reports_file):
    server = serve("serve", "udp://:0")
    post(server, ONE.line())
    wait_for_map(server, [ONE])
    status, _, body = serve("serve", reports_file).request(PATH, ONE.line().encode())
    assert status == 409 and json.loads(body)["error"]


def test_a_post_spout_takes_the_read_options(serve, tmp_path):
    out = tmp_path / "out.jsonl"
    spout = node("in", "post", columns="lat,lon,id,t", timezone="Asia/Tokyo")
    server = serve("run", write_topology(tmp_path, [spout], [node("out", "records", out=out)]))
    assert counts(post(server, "47,8,a,2023-11-15 09:00:00")) == (1, {})
    server.wait_for(accepted=1)
    assert server.stop() == 0
    assert json.loads(out.read_text()) == dict(id="a", t="2023-11-15T00:00:00Z", lon=8, lat=47)


def kill_everything(server):
    workers = server.workers()
    os.killpg(server.process.pid, signal.SIGKILL)
    server.process.wait()
    wait_until(lambda: not any(map(is_alive, workers)), "the workers to end")


@pytest.mark.parametrize("interval", [OFTEN, NEVER_AGAIN], ids=["checkpoints", "none"])
def test_what_was_answered_outlives_every_process(serve, data, assert_holds, interval):
    for first in range(0, 3000, 500):
        server = serve("serve", "--data", data, *KEEP_ALL, *interval)
        for at in range(first, first + 500, 100):
            assert post(server, jsonl(REPORTS[at : at + 100]))["durable"]
        kill_everything(server)
    server = serve("serve", "--data", data, *KEEP_ALL)
    assert_holds(server, REPORTS)
    assert "lost" not in server.log()


def test_a_damaged_stored_body_is_counted_and_costs_only_itself(serve, data):
    reports = [report(f"number {at}", 0, at, 1) for at in range(3)]
    server = serve("serve", "--data", data, *NEVER_AGAIN)
    server.wait_for(checkpoints=1)
    for each in reports:
        post(server, each.line())
    kill_everything(server)
    [segment] = data.glob("posted/*")
    segment.write_bytes(segment.read_bytes().replace(b"number 0", b"number 9"))
    server = serve("serve", "--data", data)
    server.wait_for(accepted=2, rejected=1)
    wait_for_map(server, reports[1:])
    assert "damaged" in server.log()


@pytest.mark.parametrize("task", ["web", "post.0", "grid.0"])
def test_without_data_it_outlives_any_one_process(serve, assert_holds, task):
    server = serve("serve", *KEEP_ALL, *OFTEN)
    for first in (0, 1000):
        assert not post(server, jsonl(REPORTS[first : first + 1000]))["durable"]
        server.crash(task)
    post(server, jsonl(REPORTS[2000:]))
    assert_holds(server, REPORTS)


def test_posts_side_by_side_are_each_taken_once(serve, data, assert_holds):
    reports = [each._replace(id=str(number)) for number, each in enumerate(REPORTS)]
    server = serve("serve", "--data", data, *KEEP_ALL, *OFTEN)
    bodies = [jsonl(reports[at : at + 30]) for at in range(0, 3000, 30)]
    with ThreadPoolExecutor(8) as pool:
        assert {each["accepted"] for each in pool.map(lambda b: post(server, b), bodies)} == {30}
    assert_holds(server, reports)


@pytest.mark.parametrize("good, status", [(b"", 422), (b"a,1,2\n", 200)])
def test_a_body_that_unpacks_to_millions_of_bad_rows_is_given_up(serve, good, status):
    server = serve("serve")
    body = gzip.compress(b"id,lon,lat\n" + good + b"this is no report\n" * 10**6)
    answer = post(server, body, status)
    assert 10_000 <= answer["rejected"] < 100_000
    server.wait_for(rejected=answer["rejected"])
