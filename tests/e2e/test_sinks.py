"""Files, Redis and published layers as the ends of a topology, with and without crashes."""

import csv
import json
import shutil
import urllib.parse

import psutil
import pytest

from dataflow import plain_spout, random_records, refusal, run_job, sql, unordered
from harness import PATIENCE_S, node, stream, wait_until, write_topology
from spelling import json_lines

RECORDS = random_records(3, 9000)
NEWEST_OF_EACH_KEY = "SELECT * FROM r WHERE n IN (SELECT max(n) FROM r GROUP BY k) ORDER BY n"


def file_sinks(folder):
    return [node("csv", "records", 1, "process", out=folder / "a.csv", columns=["word", "n"]),
            node("jsonl", "records", out=folder / "a.jsonl"),
            node("geojson", "records", out=folder / "a.geojson")]


def check_files(folder, records):
    with open(folder / "a.csv") as file:
        assert list(csv.DictReader(file)) == [
            {"word": each.get("word") or "", "n": str(each["n"])} for each in records]
    assert list(map(json.loads, (folder / "a.jsonl").read_text().splitlines())) == records
    features = json.loads((folder / "a.geojson").read_text())["features"]
    assert [feature["properties"] for feature in features] == records


def read_layer(server, name, **parameters):
    body = server.get(f"/api/layers/{name}?{urllib.parse.urlencode(parameters)}")
    return body if "format" in parameters else list(map(json.loads, body.splitlines()))


def test_live_sinks_end_the_same_after_crashes(tmp_path, serve, redis_server):
    spout = node("in", "redis", url=redis_server.url, plain=True)
    job = write_topology(tmp_path, [spout],
                         [*file_sinks(tmp_path), node("layer", "layer", name="newest", key=["k"])])

    def run_and_send(first, last, interval_s):
        server = serve("run", job, "--data", tmp_path / "data", "--checkpoint-interval", interval_s)
        redis_server.add(json_lines(RECORDS[first:last]))
        server.wait_for(accepted=last)
        return server

    assert run_and_send(0, 1000, 1).stop() == 0
    server = run_and_send(1000, 2000, 60)  # So that the files are ahead of the checkpoint.
    wait_until(lambda: (tmp_path / "a.csv").read_text().endswith(",1999\n"), "CSV as it comes")
    server.crash("csv.0")
    server.wait_for(accepted=2000)
    server.kill()
    server = run_and_send(2000, 3000, 1)
    assert unordered(read_layer(server, "newest")) == unordered(
        sql(NEWEST_OF_EACH_KEY, r=RECORDS[:3000]))
    assert server.stop() == 0
    check_files(tmp_path, RECORDS[:3000])


def test_layers_of_a_file_are_served_after_it_ends_and_after_a_crash(tmp_path, serve):
    layers = [node("a", "layer", 1, "process", name="keys", key=["k"]),
              node("b", "layer", name="last", limit=5000),
              node("c", "layer", name="small", memory="1M")]
    bolts = layers + file_sinks(tmp_path)
    server = serve("run", write_topology(tmp_path, [plain_spout(tmp_path, "in", RECORDS)], bolts))
    server.wait_for(accepted=len(RECORDS))
    server.crash("a.0")
    server.wait_until(lambda _: read_layer(server, "last") == RECORDS[-5000:], "the last records")
    server.wait_for(accepted=len(RECORDS))
    expected = sql(NEWEST_OF_EACH_KEY, r=RECORDS)
    assert unordered(read_layer(server, "keys")) == unordered(expected)
    small = read_layer(server, "small")
    assert 0 < len(small) < len(RECORDS) and small == RECORDS[-len(small):]
    listed = json.loads(server.get("/api/layers"))["layers"][0]
    assert (listed["name"], listed["count"]) == ("keys", len(expected))
    assert set(listed["fields"]) == {"n", "k", "word", "v", "x"}

    condition = "n > 8990 OR (v > 900 AND word LIKE 'w1%')"
    chosen = sql(f"SELECT * FROM r WHERE {condition}", r=RECORDS[-5000:])
    assert unordered(read_layer(server, "last", filter=condition)) == unordered(chosen)
    rows = csv.DictReader(read_layer(server, "last", filter=condition, format="csv").splitlines())
    assert [int(row["n"]) for row in rows] == [each["n"] for each in chosen]
    collection = json.loads(read_layer(server, "last", filter=condition, format="geojson"))
    assert len(collection["features"]) == len(chosen)
    for path, status in [("none", 404), ("last?filter=nn%3D1", 400), ("last?format=xml", 400)]:
        assert server.request(f"/api/layers/{path}")[0] == status
    assert server.stop() == 0
    check_files(tmp_path, RECORDS)


def test_a_layer_goes_by_time_before_arrival(tmp_path, serve):
    records = [{"id": "a", "t": 2, "n": 1}, {"id": "a", "t": 1, "n": 2},
               {"id": "b", "t": 0, "n": 3}]
    server = serve("run", write_topology(tmp_path, [plain_spout(tmp_path, "in", records)],
                                         [node("layer", "layer", name="a", key=["id"])]))
    server.wait_for(accepted=3)
    assert [each["n"] for each in read_layer(server, "a")] == [3, 1]


@pytest.mark.parametrize("form", ["packed", "jsonl"])
def test_any_records_go_through_redis(tmp_path, updraft, redis_server, form):
    records = [{"lon": 999, "word": "a long word"}, {"lon": None, "word": [1]}]
    bolts = [node("bare", "map", keep=["lon", "word"]),
             node("out", "queue", to=redis_server.url, format=form)]
    updraft("run", write_topology(tmp_path, [plain_spout(tmp_path, "in", records)], bolts,
                                  [stream("in", "bare"), stream("bare", "out")]))
    spout = node("in", "redis", url=redis_server.url, plain=True, drain=True)
    assert run_job(tmp_path, [spout], [node("all", "union")]) == records


def numbers_queued(redis_server):
    entries = redis_server.client.xrange("out")
    return sorted(json.loads(line)["n"] for _, entry in entries for line in entry[b"data"].split())


def queue_sink(redis_server, parallelism=1):
    return node("out", "queue", parallelism, "process", to=f"{redis_server.url}?stream=out",
                format="jsonl")


def test_a_queue_has_each_record_once_after_crashes(tmp_path, serve, start_redis, redis_server):
    out = start_redis()

    def start(parallelism, interval_s):
        spout = node("in", "redis", url=redis_server.url, plain=True)
        job = write_topology(tmp_path, [spout], [queue_sink(out, parallelism)])
        return serve("run", job, "--data", tmp_path / "data", "--checkpoint-interval", interval_s)

    def send(server, first, last):
        for at in range(first, last, 100):
            redis_server.add(json_lines({"n": n} for n in range(at, at + 100)))
            server.wait_for(accepted=at + 100)

    server = start(3, 60)
    server.wait_for(checkpoints=1)
    send(server, 0, 600)
    server.crash("out.1")
    server.wait_for(accepted=600)
    assert server.stop() == 0
    assert numbers_queued(out) == list(range(600))

    # It is killed between a checkpoint and the sending, and comes back with fewer tasks.
    server = start(3, 1)
    wait_until(lambda: server.status()["checkpoints"], "a checkpoint")
    out.client.config_set("maxmemory", 1)
    send(server, 600, 900)
    server.wait_for_log("waiting for Redis")
    server.kill()
    shutil.copytree(tmp_path / "data", tmp_path / "before")
    out.client.config_set("maxmemory", 0)
    for _ in range(2):  # The second time, as if it had been killed just after the sending.
        server = start(1, 60)
        server.wait_for(accepted=900)
        server.kill()
        shutil.rmtree(tmp_path / "data")
        shutil.copytree(tmp_path / "before", tmp_path / "data")
    server = start(1, 60)
    server.wait_for(accepted=900)
    assert server.stop() == 0
    assert numbers_queued(out) == list(range(900))


def test_a_job_that_has_filled_a_queue_does_not_start_over(background, redis_server):
    redis_server.add('{"id":"a","lon":1,"lat":1}')
    process = background("send", redis_server.url, "--to", f"{redis_server.url}?stream=out")
    wait_until(lambda: redis_server.client.xlen("out"), "an entry")
    psutil.Process(process.pid).children()[0].kill()
    assert process.wait(PATIENCE_S) == 1
    assert b"cannot be taken back" in process.stderr.read()
    assert redis_server.client.xlen("out") == 1


def test_a_column_that_no_record_has_is_named(tmp_path, updraft):
    spout = plain_spout(tmp_path, "in", [{"id": "a"}, {"n": 1}])
    result = updraft("run", write_topology(tmp_path, [spout],
                                           [node("out", "records", columns=["n", "m", "id"])]))
    assert result.out == "n,m,id\n,,a\n1,,\n"
    assert result.err.count("no record has") == 1 and 'a field "m"' in result.err


def test_wrong_sinks_are_refused(tmp_path):
    spouts, union = [plain_spout(tmp_path, "in", [])], node("all", "union")
    for sinks, message in [
        ([node("a", "layer", name="x"), node("b", "layer", name="x")], "the layer x too"),
        ([node("a", "layer", name="x/y")], "must start with a letter"),
        ([node("a", "records", out="a.jsonl", columns=["n"])], "they are for CSV"),
    ]:
        bolts = [*sinks, union]
        assert message in refusal(tmp_path, spouts, bolts, [stream("in", b["id"]) for b in bolts])


@pytest.mark.parametrize("key", ["id", "kind"])
def test_csv_of_live_windows_is_written_as_they_close(serve, redis_server, tmp_path, key):
    out = tmp_path / "counts.csv"
    bolts = [node("window", "window", by=[key], size=0.1, lateness=0, aggregate=["n=count()"]),
             node("out", "records", out=out)]
    redis_server.add('{"id": "a", "kind": "a", "t": 1700000000, "lon": 1, "lat": 2}')
    serve("run", write_topology(tmp_path, [node("in", "redis", url=redis_server.url)], bolts,
                                [stream("in", "window"), stream("window", "out")]))
    [row] = wait_until(lambda: out.exists() and list(csv.DictReader(out.read_text().splitlines())))
    assert row.keys() == {key, "t", "window_start", "window_end", "n"}
    assert (row[key], row["n"], row["window_start"]) == ("a", "1", "2023-11-14T22:13:20Z")
