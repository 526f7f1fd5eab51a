"""The limits of docs/security.md. Those on single records are in test_files.py."""

import contextlib
import json
import re
import struct
import subprocess

import pytest

from harness import Server, node, parse_account, run_query, stream, wait_until, write_topology
from model import jsonl, report
from web_client import ask, connect, exchange, open_socket, read_to_end


@pytest.fixture(scope="module")
def server(reports_file):
    server = Server("serve", reports_file)
    try:
        server.wait_for(finished=True)
        yield server
    finally:
        server.close()


@pytest.fixture(scope="module", autouse=True)
def idlers(server):
    """They connect first, so that the server's patience runs out during the other tests."""
    starts = [b"", b"GET /health HT", b"POST /api/flights HTTP/1.1\r\nContent-Length: 9\r\n\r\n{"]
    connections = [open_socket(server) for _ in starts]
    for connection, start in zip(connections, starts):
        connection.sendall(start)
    yield connections
    for connection in connections:
        connection.close()


def test_a_full_grid_drops_only_new_targets_until_some_expire(serve, redis_server):
    server = serve("serve", redis_server.url, "--max-targets", 60, "--expire", 600)
    redis_server.add(jsonl(report(f"old {i}", 0, 10, 10) for i in range(1000)))
    status = server.wait_for(received=1000, targets=60, accepted=60)
    assert status["reasons"] == {"too_many_targets": 940}
    assert wait_until(lambda: '"too_many_targets"' in server.get("/api/rejected"))

    redis_server.add(jsonl(report(f"old {i}", 1, -10, -10) for i in range(1000)))
    server.wait_for(received=2000, targets=60, dropped=1880)
    wait_until(lambda: server.density(size="2x2") == {(0, 0): 60})

    redis_server.add(jsonl(report(f"clock {i}", 1000, 10, 10, end=True) for i in range(20)))
    server.wait_for(received=2020, targets=0)
    redis_server.add(jsonl(report(f"new {i}", 1001, 10, -10) for i in range(5)))
    wait_until(lambda: server.density(size="2x2") == {(1, 0): 5})


def test_connections_past_the_limit_are_turned_away_until_one_closes(serve, reports_file, watch):
    server = serve("serve", reports_file, "--max-connections", 3)
    viewers, kept = [watch(server), watch(server)], connect(server)
    assert exchange(kept, "/api/status").status == 200
    for target in ["/health", "/live", "/api/flights"] * 10:
        response = ask(server, target)
        assert (response.status, response.headers["Retry-After"]) == (503, "5")
        assert json.loads(response.body) == {"error": "too many connections"}
    assert server.log().count("--max-connections") == 1
    assert exchange(kept, "/api/status").status == 200

    viewers[0].close()
    for _ in range(10):
        wait_until(lambda: ask(server, "/api/status").status == 200)
    kept.close()


@pytest.mark.parametrize("excess, is_served", [(-400, True), (100, False), (500_000, False)])
@pytest.mark.parametrize("form, kib", [("/health HTTP/1.1\r\nCookie: {}", 16),
                                       ("/health?{} HTTP/1.1", 64)])
def test_headers_may_take_16_kib_and_a_query_64(server, form, kib, excess, is_served):
    request = f"GET {form.format('x' * (kib * 1024 + excess))}\r\nConnection: close\r\n\r\n"
    with open_socket(server) as connection:
        with contextlib.suppress(ConnectionError):
            connection.sendall(request.encode())
        assert (b"healthy" in read_to_end(connection)) == is_served
    assert ask(server, "/health").status == 200


@pytest.mark.parametrize("size, status", [(65_536, 409), (65_537, 413)])
def test_a_body_may_take_64_kib(server, size, status):
    assert server.request("/api/flights", b'{"count": 1}'.rjust(size))[0] == status


@pytest.mark.parametrize("size, close_code", [(4096, None), (4097, 1009)])
def test_a_websocket_message_may_take_4_kib(server, watch, size, close_code):
    viewer = watch(server)
    first = viewer.header.view
    viewer.send('{"size": [1024, 1024]}'.rjust(size))
    viewer.wait_until(lambda: viewer.close_code or viewer.header.view != first)
    assert viewer.close_code == close_code


@pytest.mark.parametrize(
    "size, status", [("16777216x16777216", 200), ("16777217x1", 400), ("1x16777217", 400)]
)
def test_a_requested_grid_has_a_longest_side(server, size, status):
    assert server.request(f"/api/density?size={size}")[0] == status


def test_a_picture_past_the_limit_is_not_begun(updraft, reports_file, tmp_path):
    picture = tmp_path / "heat.png"
    result = updraft("density", reports_file, "--size", "16385x16384", "--out", picture, status=2)
    assert "PNG" in result.err and not picture.exists()


@pytest.mark.parametrize("length, accepted", [(1024, 2), (1025, 1)])
def test_a_fields_name_may_take_1_kib(length, accepted):
    lines = [json.dumps({"lon": 1, "lat": 2, name: 3}) for name in ["short", "n" * length]]
    assert len(run_query("-", stdin="\n".join(lines)).records) == accepted


def test_a_header_past_its_limit_is_named(updraft):
    table = "lon,lat," + ",".join(f"{i:01000}" for i in range(300)) + "\n"
    assert "256 KiB" in updraft("query", "-", stdin=table, status=1).err


def three_points(inside):
    """GPX whose second point holds that, on line 2."""
    points = "".join(f'<trkpt lon="1" lat="2">{each}</trkpt>\n' for each in ["", inside, ""])
    return f"<gpx><trk><trkseg>{points}</trkseg></trk></gpx>"


def elements(count, text=""):
    return "".join(f"<f{i}>{text}</f{i}>" for i in range(count))


def attributes(count, prefix=""):
    return "<e " + " ".join(f'{prefix}a{i}="x"' for i in range(count)) + "/>"


def test_a_gpx_point_keeps_as_many_fields_as_any_record():
    records = run_query("-", stdin=three_points(elements(1019, "7"))).records
    assert (len(records[1]), records[1]["f1018"]) == (1024, 7)


@pytest.mark.parametrize("inside, losses", [
    (elements(1020, "7"), {"too_many_fields": 1}),
    ("<{0}>7</{0}>".format("n" * 1025), {"too_long": 1}),
    (attributes(1024), {}),
    ("<e>" * 252 + "</e>" * 252, {}),
    ("<!--" + "a > b\n" * 500_000 + "-->", {}),
], ids=["fields", "name", "attributes", "depth", "comment"])
def test_a_large_gpx_point_costs_at_most_itself(inside, losses):
    result = run_query("-", stdin=three_points(inside))
    assert parse_account(result.err) == (3 - len(losses), losses)


@pytest.mark.parametrize("inside, cause", [
    (attributes(1025), "1024 attributes"),
    (attributes(150_000), "1024 attributes"),
    (attributes(90_000, "xmlns:"), "1024 attributes or namespaces"),
    ("<e>" * 253 + "</e>" * 253, "256 deep"),
    (elements(70_000), "65536 different names"),
], ids=["attributes", "far more attributes", "namespaces", "depth", "names"])
def test_xml_is_read_only_as_far_as_it_keeps_its_limits(server, inside, cause):
    result = run_query("-", stdin=three_points(inside))
    assert parse_account(result.err) == (1, {"malformed": 1})
    assert re.search(f"line 2: .*{cause}", result.err)
    status, _, body = server.request("/ows", three_points(inside).encode(),
                                     {"Content-Type": "application/xml"})
    assert status == 400 and re.search(f"line 2: .*{cause}", body.decode())


def test_a_doctype_may_not_add_attributes():
    text = '<!DOCTYPE gpx [<!ATTLIST e a CDATA "x">]>' + three_points("")
    assert "DOCTYPE" in run_query("-", stdin=text, status=1).err


@pytest.mark.parametrize("maker", ["map", "pieces", "key join", "spatial join"])
def test_computed_values_that_outgrow_a_batch_all_arrive(updraft, tmp_path, maker):
    left, right = tmp_path / "left.csv", tmp_path / "right.csv"
    left.write_text("lon,lat,n,word\n" + "".join(f"1,2,{n},a{n}\n" for n in range(150)))
    right.write_text("lon,lat\n1,2\n")
    formulas = ["word=concat(word, '!')", f"long=concat(word, '{'y' * 100_000}')"]
    bolt = {
        "map": node("make", "map", set=formulas),
        "pieces": node("make", "map", words="word=word", set=formulas),
        "key join": node("make", "join", right=right, on="lon", field=formulas),
        "spatial join": node("make", "join", right=right, field=formulas),
    }[maker]
    measure = node("measure", "map", set="size=char_length(long)", keep=["n", "word", "size"])
    bolts = [bolt, measure, node("out", "records", format="jsonl")]
    streams = [stream("in", "make"), stream("make", "measure"), stream("measure", "out")]
    path = write_topology(tmp_path, [node("in", "file", path=left)], bolts, streams)
    assert [json.loads(line) for line in updraft("run", path).out.splitlines()] == [
        {"n": n, "word": f"a{n}!", "size": len(f"a{n}!") + 100_000} for n in range(150)]


def packed(fields=0, size=None):
    """A batch of one point, whose fields are absent. Its heap makes it up to the size."""
    names = b"".join(b"f%06d\0" % i for i in range(fields))
    body = bytes(8 + 8 + 8 + 16) + names + bytes(16 * fields)
    heap = size - 32 - len(body) if size else 0
    sizes = 32 + len(body) + heap, 1, fields, len(names), heap
    return b"\x89UPK" + struct.pack("<HH5I4x", 1, 1 | 2 | 4, *sizes) + body + bytes(heap)


@pytest.mark.parametrize(
    "shape, is_accepted",
    [
        ({"fields": 4096}, True),
        ({"fields": 4097}, False),
        ({"size": 64 << 20}, True),
        ({"size": (64 << 20) + 8}, False),
    ],
)
def test_a_packed_batch_has_a_greatest_size(tmp_path, shape, is_accepted):
    path = tmp_path / "batches"
    path.write_bytes(packed() + packed(**shape))
    accepted, losses = parse_account(run_query(path).err)
    assert (accepted, bool(losses)) == (1 + is_accepted, not is_accepted)
    path.unlink()


def test_large_records_come_whole_in_slices_until_a_table_is_too_large(serve, tmp_path):
    texts = {f"a{i}": str(i).ljust(1_000_000, "x") for i in range(140)}
    path = tmp_path / "large.csv"
    path.write_text("id,lon,lat,x\n" + "".join(f"{id},1,2,{x}\n" for id, x in texts.items()))
    server = serve("serve", path, "--speed", "max", "--no-history")
    server.wait_for(finished=True, targets=140)
    path.unlink()

    rows = json.loads(server.get("/api/targets?limit=20&field=x"))["rows"]
    assert len({row[0] for row in rows if row[4] == texts[row[0]]}) == 20
    page = json.loads(server.get("/ogc/collections/targets/items?limit=5"))["features"]
    assert [each["properties"]["x"] == texts[each["properties"]["id"]] for each in page] == [1] * 5
    rows = json.loads(server.get("/api/targets?field=id"))["rows"]
    assert sorted(row[0] for row in rows) == sorted(texts)
    wanted = {id for id, x in texts.items() if x.startswith("1")}
    rows = json.loads(server.get("/api/targets?field=id&filter=x%20LIKE%20'1%25'"))["rows"]
    assert sorted(row[0] for row in rows) == sorted(wanted)
    status, _, body = server.request("/api/targets")
    assert status == 400 and b"128 MiB" in body


def test_a_large_record_that_trickles_in_is_read_without_more_coming(serve):
    server = serve("serve", "-", stdin=subprocess.PIPE)
    point = b'{"lon":1,"lat":2}'
    line = b'{"type":"LineString","coordinates":[' + b"[1,2]," * 500_000
    for count, piece in [(1, b"[\n" + point + b",\n" + line), (3, b"[3,4]]},\n" + point + b",\n")]:
        server.process.stdin.write(piece)
        server.process.stdin.flush()
        server.wait_for(received=count)


@pytest.mark.parametrize("excess, status", [(0, 0), (1, 2)])
@pytest.mark.parametrize("what, limit",
                         [("hosts", 32), ("spouts", 256), ("bolts", 1024), ("tasks", 64)])
def test_a_topology_has_a_greatest_size(updraft, tmp_path, what, limit, excess, status):
    counts = {"hosts": 0, "spouts": 1, "bolts": 1, "tasks": 1, what: limit + excess}
    url = "redis+unix:///absent?stream="
    spouts = [node(f"in{i}", "redis", url=f"{url}{i}") for i in range(counts["spouts"])]
    bolts = [node(f"grid{i}", "grid", counts["tasks"]) for i in range(counts["bolts"])]
    path = write_topology(tmp_path, spouts, bolts)
    hosts = [
        {"id": f"h{i}", "address": f"127.0.0.1:{7000 + 100 * i}", "public_key": f"{i:064x}"}
        for i in range(counts["hosts"])
    ]
    if hosts:
        path.write_text(json.dumps({"hosts": hosts, **json.loads(path.read_text())}))
    assert (str(limit) in updraft("check", path, status=status).err) == bool(excess)


def test_too_many_streams_are_refused_unread(updraft, tmp_path):
    path = write_topology(tmp_path, [], [], [stream("a", "b")] * 4097)
    assert "streams: there may be at most 4096" in updraft("check", path, status=2).err


def test_forks_that_join_again_do_not_multiply_the_work(updraft, tmp_path):
    (tmp_path / "in.csv").write_text("lon,lat\n1,2\n-1,2\n0,2\n")
    bolts, streams = [node("40", "records", count=True)], [stream("in", "0")]
    for i in range(40):
        bolts.append(node(f"{i}", "union"))
        for side, test in [(f"east{i}", "lon > 0"), (f"west{i}", "lon < 0")]:
            bolts.append(node(side, "filter", filter=test))
            streams += [stream(f"{i}", side), stream(side, f"{i + 1}")]
    path = write_topology(tmp_path, [node("in", "file", path=tmp_path / "in.csv")], bolts, streams)
    assert updraft("run", path).out == "2\n"


def test_clients_that_never_finish_a_request_are_dropped(server, idlers):
    assert ask(server, "/health").status == 200
    for connection in idlers:
        assert b"200" not in read_to_end(connection)
