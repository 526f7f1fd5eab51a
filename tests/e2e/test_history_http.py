"""History over HTTP."""

import http.client
import io
import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

import psutil
import pytest
from PIL import Image

from harness import Server, parse_cells, run_updraft, wait_until
from history_model import (HOUR_MS, MOMENTS, cells, fleet, history_files, import_rows, parse_rows,
                           world)
from model import MEASURES, WORLD, jsonl, report
from recovery import OFTEN
from spelling import iso
from web_client import ask, bearer, connect

pytest_plugins = ["recovery_fixtures"]

ROWS = world(2, 2000)
FLIGHTS = 300_000  # As JSON, far more than sockets and pipes hold.


def target(question, **parameters):
    return f"/api/history/{question}?{urlencode(parameters)}"


def answer(server, question, **parameters):
    response = ask(server, target(question, **parameters))
    assert response.status == 200, response.body
    return response


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    data = tmp_path_factory.mktemp("store")
    import_rows(data, ROWS)
    return data


@pytest.fixture(scope="module")
def server(store):
    server = Server("serve", "--data", store, cwd=store)
    yield server
    server.close()


@pytest.fixture(scope="module")
def flights(tmp_path_factory):
    folder = tmp_path_factory.mktemp("flights")
    run_updraft("sim", "--targets", FLIGHTS // 200, "--steps", 200, "--to", folder / "all.packed")
    run_updraft("import", folder / "all.packed", "--data", folder / "data")
    return folder / "data"


def test_a_query(server):
    first, end = MOMENTS[3] - HOUR_MS, MOMENTS[3] + HOUR_MS
    selection = {"filter": "speed > 5", "from": iso(first), "until": iso(end)}
    rows = [row for row in ROWS if (row.speed or 0) > 5 and row.t and first <= row.t < end]
    assert rows
    found = answer(server, "query", format="jsonl", **selection).body
    assert Counter(parse_rows(found)) == Counter(rows)
    assert int(answer(server, "query", count="true", **selection).body) == len(rows)
    assert answer(server, "query", format="jsonl", filter="id = 'nobody'").body == b""


@pytest.mark.parametrize("format, type", [
    ("csv", "text/csv"), ("jsonl", "application/x-ndjson"), ("geojson", "application/geo+json")])
def test_an_answer_is_the_commands(server, store, format, type):
    response = answer(server, "query", filter="id = 'long 1'", format=format)
    command = run_updraft("query", store, "--filter", "id = 'long 1'", "--format", format)
    assert (response.headers.get_content_type(), response.body) == (type, command.stdout)


@pytest.mark.parametrize("measure", MEASURES)
def test_a_density(server, measure):
    body = answer(server, "density", area=WORLD.area, size=WORLD.size, measure=measure,
                  filter="kind IS NOT NULL").body
    assert parse_cells(body.decode()) == cells([row for row in ROWS if row.kind], measure, WORLD)


def test_a_picture(server):
    grid = WORLD._replace(columns=64, rows=32)
    response = answer(server, "density", area=grid.area, size=grid.size, format="png")
    assert response.headers.get_content_type() == "image/png"
    picture = Image.open(io.BytesIO(response.body)).convert("RGBA")
    lit = {(x, y) for x in range(64) for y in range(32) if picture.getpixel((x, 31 - y))[3]}
    assert lit == set(cells(ROWS, "reports", grid))


@pytest.mark.parametrize("question, parameters, culprit", [
    ("query", "filter=speed+%3E", "filter"),
    ("query", "filter=sped+%3E+1", "sped"),
    ("query", "filter=%FF", "filter"),
    ("query", "from=soon", "from"),
    ("query", "format=xls", "format"),
    ("query", "count=perhaps", "count"),
    ("query", "colour=red", "colour"),
    ("query", "size=4x4", "size"),
    ("density", "size=0x0", "size"),
    ("density", "size=16777216x16777216&format=png", "cells"),
    ("density", "area=1,2,3", "area"),
    ("density", "measure=reports,targets", "measure"),
])
def test_a_wrong_parameter_is_named(server, question, parameters, culprit):
    response = ask(server, f"/api/history/{question}?{parameters}")
    assert response.status == 400 and culprit.encode() in response.body


@pytest.mark.parametrize("question", ["", "nothing", "import", "compact", "backup", "query/x"])
def test_only_questions_can_be_asked(server, question):
    assert ask(server, f"/api/history/{question}").status == 404


@pytest.mark.parametrize("question, name", [
    ("query", "out"), ("query", "path"), ("query", "data"), ("density", "out"),
    ("tube", "track_file")])
def test_no_parameter_names_a_file(server, tmp_path, question, name):
    path = tmp_path / "private.csv"
    path.write_text("id,t,lon,lat\nhidden,1,8,47\n")
    response = ask(server, target(question, **{name: path}))
    assert response.status == 400 and b"hidden" not in response.body
    assert path.read_text() == "id,t,lon,lat\nhidden,1,8,47\n"


def test_the_environment_is_not_expanded(serve, data):
    import_rows(data, [fleet(1, 1)[0]._replace(id="${WORD}")])
    server = serve("serve", "--data", data, env={"WORD": "hidden"})
    assert answer(server, "query", filter="id = '${WORD}'", count="true").body == b"1\n"


def test_many_ask_at_once(server):
    def count(speed):
        return int(answer(server, "query", count="true", filter=f"speed = {speed}").body)

    with ThreadPoolExecutor(12) as pool:
        assert list(pool.map(count, range(36))) == [
            sum(row.speed == speed for row in ROWS) for speed in range(36)]


def test_one_connection_asks_again_and_again(server):
    connection = connect(server)
    for _ in range(3):
        connection.request("GET", target("query", count="true"))
        assert int(connection.getresponse().read()) == len(ROWS)
    connection.close()


def test_reading_needs_the_token(serve, data):
    import_rows(data, fleet(2, 2))
    server = serve("serve", "--data", data, env={"UPDRAFT_READ_TOKEN": "open-sesame"})
    path = target("query", count="true")
    assert [ask(server, path, bearer(token)).status for token in (None, "wrong")] == [401, 401]
    assert ask(server, path, bearer("open-sesame")).body == b"4\n"
    assert ask(server, path + "&token=open-sesame").body == b"4\n"


def test_a_server_without_history_says_so(serve):
    response = ask(serve("serve"), target("query"))
    assert response.status == 404 and b"--data" in response.body


def test_a_replay_answers_from_its_input(serve, data):
    import_rows(data, fleet(2, 2))
    assert answer(serve("serve", data, "--speed", "max"), "query", count="true").body == b"4\n"


def test_answers_follow_what_arrives(serve, data):
    server = serve("serve", "--data", data, *OFTEN)
    assert answer(server, "query", count="true").body == b"0\n"
    server.request("/api/reports", b'{"id":"a","t":1,"lon":1,"lat":1,"new":5}\n')
    wait_until(lambda: answer(server, "query", count="true").body == b"1\n")
    found = answer(server, "query", filter="new = 5", format="jsonl").body
    assert json.loads(found)["id"] == "a"


def start_reading(server):
    connection = connect(server)
    connection.request("GET", target("query", format="jsonl"))
    response = connection.getresponse()
    assert response.status == 200 and response.chunked
    return connection, response


def footprint(server):
    """Of all its processes: how many there are, and how many files they have open."""
    def look():
        try:
            family = psutil.Process(server.process.pid).children(recursive=True)
            return len(family), sum(each.num_fds() for each in family)
        except psutil.Error:
            return None

    return wait_until(look)


def test_a_client_that_stops_reading_holds_up_nobody(serve, flights):
    server = serve("serve", "--data", flights, "--expire", "never")
    connection, response = start_reading(server)
    server.request("/api/reports", jsonl([report("newcomer", 0, 1, 1)]).encode())
    server.wait_for(targets=1)
    wait_until(lambda: int(answer(server, "query", count="true").body) == FLIGHTS + 1)
    assert response.read().count(b"\n") == FLIGHTS
    connection.close()


def test_an_answer_stops_when_its_client_goes(serve, flights):
    server = serve("serve", "--data", flights)
    server.wait_for(healthy=True)
    processes, files = footprint(server)
    for _ in range(12):
        connection, response = start_reading(server)
        response.close()
        connection.close()
    wait_until(lambda: footprint(server) <= (processes, files + 8), "the answers to stop")
    assert int(answer(server, "query", count="true").body) >= FLIGHTS
    assert server.status()["restarts"] == 0


def test_a_server_stops_in_the_middle_of_an_answer(serve, flights):
    server = serve("serve", "--data", flights)
    connection, response = start_reading(server)
    assert server.stop() == 0
    with pytest.raises((http.client.IncompleteRead, ConnectionResetError)):
        response.read()
    connection.close()


def test_an_answer_that_meets_damage_does_not_end_well(serve, data):
    import_rows(data, fleet(100, 200))
    server = serve("serve", "--data", data)
    largest = max(history_files(data), key=lambda path: path.stat().st_size)
    with open(largest, "r+b") as file:
        file.seek(largest.stat().st_size // 2)
        file.write(b"damaged!")
    try:
        assert ask(server, target("query", format="jsonl")).status == 500
    except (http.client.IncompleteRead, ConnectionResetError):
        pass
    assert server.status()["restarts"] == 0
