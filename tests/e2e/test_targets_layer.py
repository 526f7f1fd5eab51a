"""The layer `targets` has the newest whole record of exactly the targets that the grid counts."""

import json
import random
import shutil
import urllib.parse
from datetime import datetime, timezone

import pytest

from harness import node, stream, wait_until, write_topology
from model import START_MS
from recovery import NEVER_AGAIN, OFTEN
from spelling import json_lines, parse_lines
from test_stored_data import STORED

EXPIRE_S = 100_000  # Far more than the silence that a test can add to stream time.


def record(id, seconds, lon=1, **fields):
    time = datetime.fromtimestamp(START_MS // 1000 + seconds, timezone.utc)
    return {**({"id": id} if id else {}), "t": f"{time:%Y-%m-%dT%H:%M:%SZ}", "lon": lon, "lat": 2,
            **fields}


def read(server, layer="targets", **parameters):
    body = server.get(f"/api/layers/{layer}?{urllib.parse.urlencode(parameters)}")
    return parse_lines(body)


def by_id(records):
    found = {each["id"]: each for each in records}
    assert len(found) == len(records)
    return found


def features(server, layer="targets"):
    """Properties by feature id."""
    found = json.loads(server.get(f"/ogc/collections/{layer}/items?limit=1000"))["features"]
    return {id: feature["properties"] for id, feature in by_id(found).items()}


def listing(server):
    return next(layer for layer in json.loads(server.get("/api/layers"))["layers"]
                if layer["name"] == "targets")


def post(server, records):
    received = server.status()["received"]
    status, _, body = server.request("/api/reports", json_lines(records).encode())
    assert status < 300, body
    server.wait_for(received=received + len(records))


def varied_fields(chance):
    choices = {"alt": chance.randrange(9000), "name": "Zoë & <東京> " * chance.randrange(20),
               "stamp_s": "a name that checkpoints use", "tags": [1, {"a": None}], "on": True}
    return {name: value for name, value in choices.items() if chance.random() < 0.6}


def test_it_follows_moves_ends_expiry_crashes_and_rescaling(tmp_path, serve):
    """Each era's targets outlive one more era, and there are enough for some to be forgotten."""
    chance, newest = random.Random(8), {}

    def start(parallelism):
        return serve("serve", "--data", tmp_path, "--no-history", "--expire", EXPIRE_S,
                     "--parallelism", parallelism, *OFTEN)

    def check():
        expected = {id: each for id, each in newest.items() if "end" not in each}
        found = read(server)
        assert by_id(found) == expected
        assert sum(server.density().values()) == len(expected) == listing(server)["count"]
        return found

    server = start(2)
    for era in range(5):
        now = era * EXPIRE_S * 3 // 5
        for step in range(3):
            numbers = chance.sample(range(era * 2500, era * 2500 + 4000), [3500, 2000, 9][step])
            fresh = [record(f"target number {n}" if n % 3 else str(n), now + step, n % 170,
                            **(varied_fields(chance) if n % 50 != step else {"end": True}))
                     for n in numbers]
            late = [record(each["id"], now - 1, late=True) for each in fresh[:100]]
            post(server, fresh + late)
            oldest = record(None, now - EXPIRE_S)["t"]
            newest |= by_id(fresh)
            newest = {id: each for id, each in newest.items() if each["t"] > oldest}
            if step > 0:
                before = check()
        if era == 2:
            server.crash("grid.1")
        elif era == 3:
            server.kill()
            server = start(3)
        if era in (2, 3):
            server.wait_for(healthy=True, received=(era + 1) * 5718)
            assert check() == before


def test_records_that_outlive_their_batches_stay_whole(serve):
    server, newest = serve("serve", "--expire", "never", "--parallelism", 1), {}
    for step in range(12):
        fresh = [record(f"busy {n}", step, text=f"{step} {n} " * 200) for n in range(300)]
        fresh += [record(f"quiet {step}", step, **{f"field {step}": f"only in step {step}"})]
        post(server, fresh)
        newest |= by_id(fresh)
    assert by_id(read(server)) == newest
    assert read(server, filter="\"field 3\" IS NOT NULL") == [newest["quiet 3"]]


def test_more_field_names_than_a_batch_may_store_outlast_a_restart(tmp_path, serve):
    records = [record(str(n), 0, **{f"{n} {i}": i for i in range(700)}) for n in range(6)]
    arguments = ["--data", tmp_path / "data", "--no-history", "--expire", "never"]
    (tmp_path / "in.jsonl").write_text(json_lines(records))
    for _ in range(2):
        server = serve("serve", tmp_path / "in.jsonl", "--parallelism", 1, *arguments)
        server.wait_for(targets=6)
        assert by_id(read(server)) == by_id(records)
        assert server.stop() == 0


def test_a_crowd_is_counted_exactly_before_and_after_a_restart(tmp_path, serve):
    """Enough for a task to scan them in slices, and to save them from another thread."""
    count, source = 280_000, tmp_path / "in.csv"
    source.write_text("id,lon,lat,n\n" + "".join(f"{n},{n % 7}.5,0.5,{n}\n" for n in range(count)))
    for arguments in ([source, "--parallelism", 2], ["--parallelism", 1]):
        server = serve("serve", *arguments, "--data", tmp_path / "data", "--no-history")
        server.wait_for(targets=count)
        assert server.density("0,0,7,1", "7x1") == {(column, 0): count // 7 for column in range(7)}
        assert server.stop() == 0


def test_fields_follow_from_the_values(serve):
    server = serve("serve", "--expire", "never")
    assert (read(server), listing(server)["fields"]) == ([], ["id", "t", "lon", "lat"])
    post(server, [record("a", 0, alt=1), record("b", 0, name="x")])
    assert sorted(listing(server)["fields"][4:]) == ["alt", "name"]
    post(server, [record("a", 1, speed=1.5), record("b", 1, end=True)])
    assert listing(server)["fields"] == ["id", "t", "lon", "lat", "speed"]


def test_points_with_no_id_keep_ids_and_fields_of_their_own(tmp_path, serve):
    """Two streams bring each point, so even its place in the input does not set it apart."""
    def start(parallelism):
        path = write_topology(
            tmp_path, [node("post", "post")],
            [node("all", "filter", filter="lon > 0"),
             node("grid", "grid", parallelism, expire="never")],
            [stream("post", "all"), stream("all", "grid"), stream("post", "grid")])
        return serve("run", path, "--data", tmp_path / "data", *NEVER_AGAIN)

    server = start(1)
    post(server, [record(None, 0, n=1), record(None, 0, n=2), record("a b", 0, n=3)])
    server.wait_for(targets=5)
    before = features(server)
    assert sorted(each["n"] for each in before.values()) == [1, 1, 2, 2, 3]
    assert server.stop() == 0
    server = start(2)
    server.wait_for(targets=5)
    assert features(server) == before
    for id, properties in before.items():
        feature = json.loads(server.get(f"/ogc/collections/targets/items/{id}"))
        assert feature["properties"] == properties


def test_a_published_record_takes_over_the_id_of_its_key(tmp_path, serve):
    path = write_topology(tmp_path, [node("post", "post")],
                          [node("a", "layer", name="a", key=["k"])])
    arguments = ["run", path, "--data", tmp_path / "data"]

    def ids():
        return {each["k"]: id for id, each in features(server, "a").items()}

    server = serve(*arguments)
    post(server, [record("x", 0, k=1), record("x", 1, k=2), record("x", 2, k=3)])
    before = ids()
    post(server, [record("x", 3, k=1)])
    assert server.stop() == 0
    server = serve(*arguments)
    server.wait_for(received=4)
    post(server, [record("x", 4, k=4)])
    after = ids()
    assert after.pop(4) not in before.values() and after == before


@pytest.mark.parametrize("folder", sorted(STORED.glob("format-*")), ids=lambda folder: folder.name)
def test_targets_of_older_checkpoints_are_there_without_fields(serve, tmp_path, folder):
    data = shutil.copytree(folder, tmp_path / "data")
    server = serve("serve", "/dev/null", "--data", data, "--expire", "never")
    found = by_id(wait_until(lambda: read(server), "the targets"))
    assert found["367000140"] == {**record("367000140", 20, 26), "lat": 10} and len(found) == 2
