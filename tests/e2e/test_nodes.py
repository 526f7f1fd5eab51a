"""Any node serves the whole cluster. These use a plain Redis; see test_nodes_faults.py."""

import json
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest

from consumers import Receiver, numbers, upto, webhook
from fences_model import Zone, box
from fencing import (ask_zones, counts, outline, put, remove, wait_for_events, write_zones,
                     zone_names)
from harness import (RedisServer, free_port, node, run_query, run_updraft, stream, wait_until,
                     write_topology)
from history_model import WEEK_MS, fleet as fleet_rows, stored
from model import LIVE, WORLD, density, jsonl, report
from nodes import Fleet, history_of
from object_store import BUCKET, CREDENTIALS, NO_WEED, WEED, SeaweedFS
from recovery import GLOBE, KEEP_ALL, OFTEN, REPORTS
from redis_cluster import id_in, partition_key

QUICK = ["--checkpoint-interval", 0.1, "--lateness", 0]
SQUARE = Zone("square", box(0, 0, 1, 1))


def start(fleet, *names, **options):
    nodes = [fleet.add(name, **options) for name in names]
    fleet.wait_for_whole(even=True)
    return nodes


def send(url, reports):
    run_updraft("send", "-", "--to", url, stdin=jsonl(reports))


def chain(*ids):
    return [stream(*ends) for ends in zip(ids, ids[1:])]


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    """Two nodes that have counted REPORTS, which no test changes."""
    folder = tmp_path_factory.mktemp("pair")
    server = RedisServer(folder, password="a secret")
    url = f"redis://:a%20secret@127.0.0.1:{server.port}?partitions=4"
    try:
        zones = write_zones(folder, [SQUARE])
        with Fleet(folder, "serve", url, *KEEP_ALL, *QUICK, "--zones", zones) as fleet:
            fleet.url, fleet.redis = url, server
            send(url, REPORTS)
            server.add('{"id":"bad","lon":1,"lat":91}', partition_key("reports", 3, 4))
            for each in start(fleet, "a", "b"):
                each.wait_for(accepted=len(REPORTS), rejected=1)
            yield fleet
    finally:
        server.stop()


def test_each_node_has_the_whole_map(pair, watch):
    a, b = pair.nodes
    assert a.density() == b.density() == density(REPORTS, "occupancy", WORLD)
    viewers = [watch(a), watch(b)]
    for viewer, measure in zip(viewers, ["reports", "occupancy"]):
        viewer.look(GLOBE, [1024, 512], measure)
        viewer.wait_for_cells(density(REPORTS, measure, LIVE, level=10))
    assert a.status()["targets"] == sum(b.density().values())
    hosts = {task["host"] for task in a.status()["tasks"] if "host" in task}
    assert hosts == {a.address, b.address}
    assert "Updraft-Missing-Partitions" not in a.request("/api/status")[1]
    assert "\nupdraft_missing_partitions 0\n" in a.get("/metrics")


def test_each_node_has_every_layer(pair, serve, redis_server, data):
    send(redis_server.url, REPORTS)
    one = serve("serve", redis_server.url, "--data", data, *KEEP_ALL)

    def features(server, layer):
        page = json.loads(server.get(f"/ogc/collections/{layer}/items?limit=10000"))
        return sorted(page["features"], key=lambda feature: feature["id"])

    distinct = len({each for each in REPORTS})
    for server in (one, *pair.nodes):
        wait_until(lambda: len(features(server, "history")) >= distinct, "the history")
    for layer in ("targets", "history", "tracks"):
        assert features(one, layer)
        for each in pair.nodes:
            assert features(each, layer) == features(one, layer)


def test_a_connection_that_broke_while_idle_fails_no_question(pair):
    for each in pair.nodes:
        each.get("/api/history/query?count=true")
    pair.redis.client.client_kill_filter(_type="normal")
    time.sleep(0.1)  # So that the listing is asked for again.
    for each in pair.nodes:
        each.get("/api/history/query?count=true")
    pair.wait_for_whole()


def test_rejected_records_and_trimming(pair):
    for each in pair.nodes:
        [line] = wait_until(lambda: each.get("/api/rejected").splitlines(), "a dead letter")
        assert json.loads(line)["reason"] == "bad_position"
    keys = [partition_key("reports", index, 4) for index in range(4)]
    wait_until(lambda: not any(map(pair.redis.client.xlen, keys)), "the queue to be trimmed")


def test_a_node_says_if_redis_keeps_nothing_on_disk(pair, start_redis, tmp_path):
    assert "give it appendonly yes" in pair.nodes[0].log()
    url = start_redis("--appendonly", "yes").url + "?partitions=1"
    with Fleet(tmp_path, "serve", url) as fleet:
        assert "appendonly" not in start(fleet, "a")[0].log()


def test_commands_read_the_cluster_through_a_nodes_folder(pair, updraft, tmp_path, reports_file):
    folder = pair.folder / "a"
    wait_until(lambda: len(history_of(folder)) == len(set(REPORTS)), "the history")
    updraft("backup", folder, "--to", tmp_path / "copy")
    assert history_of(tmp_path / "copy") == history_of(pair.folder / "b")
    assert (folder / "cluster").stat().st_mode & 0o077 == 0
    for command in (["import", reports_file, "--data", folder], ["compact", folder],
                    ["verify", folder], ["serve", "--data", folder, "--port", 0]):
        assert "a node of a cluster" in updraft(*command, status=2).err


def test_nodes_that_would_give_other_results_are_refused(pair, updraft, tmp_path):
    """All at once, since each waits until any node that has died must have dropped out."""
    updraft("keygen", tmp_path / "other.key")
    key, zones = ["--key", pair.key], ["--zones", pair.folder / "zones.geojson"]
    command = [word for word in pair.command if word not in zones]
    differences = [[*zones, "--key", tmp_path / "other.key"], [*zones, *key, "--margin", 5],
                   [*key, "--zones", write_zones(tmp_path, [Zone("square", box(0, 0, 2, 2))])]]

    def join(index):
        address = f"127.0.0.{2 + index}:{free_port()}"  # Where no other's server takes the port.
        return updraft(*command, *differences[index], "--node", address,
                       "--port", 0, "--data", tmp_path / str(index), status=2).err

    with ThreadPoolExecutor(len(differences)) as pool:
        for log in pool.map(join, range(len(differences))):
            assert "another release, key, topology, options or files" in log and "taking" not in log


def test_viewers_of_two_nodes_follow_the_same_changes(redis_server, tmp_path, watch):
    url = f"{redis_server.url}?partitions=2"
    with Fleet(tmp_path, "serve", url, *KEEP_ALL, *QUICK) as fleet:
        viewers = [watch(each) for each in start(fleet, "a", "b")]
        viewers[0].look(GLOBE, [1024, 512], "reports")
        viewers[1].look([0, 0, 180, 90], [512, 256], "reports")
        for end in range(500, 3001, 500):
            send(url, REPORTS[end - 500 : end])
            for viewer in viewers:
                viewer.wait_for_cells(density(REPORTS[:end], "reports", LIVE, level=10))


def test_zones_and_posts_through_any_node(redis_server, tmp_path):
    url, ids = f"{redis_server.url}?partitions=2", [id_in(0, 2), id_in(1, 2)]
    with Fleet(tmp_path, "serve", url, *QUICK) as fleet:
        a = fleet.add("a")
        fleet.command = ("serve", url, "--lateness", 0, "--frame-rate", 5)  # These may differ.
        [b] = start(fleet, "b")
        put(a, SQUARE)
        put(b, Zone("far", box(50, 50, 51, 51)))
        assert zone_names(a) == zone_names(b) == ["far", "square"]
        assert ask_zones(a, "DELETE", "nowhere")[0] == 404
        body = jsonl(report(id, 0, 0.5, 0.5) for id in ids) + "{\n"
        status, _, answer = b.request("/api/reports", body.encode())
        account = json.loads(answer)
        assert (status, account["accepted"], account["rejected"]) == (200, 2, 1)
        assert outline(wait_for_events(a, 2), "type") == [("enter",)] * 2
        assert counts(a) == counts(b) == {"far": 0, "square": 2}

        assert a.stop() == b.stop() == 0
        fleet.nodes.clear()
        [c] = start(fleet, "c")
        assert counts(c) == {"far": 0, "square": 2}
        redis_server.client.config_set("maxmemory", 1)  # Edits and events pass a full Redis.
        remove(c, "square")
        assert outline(wait_for_events(c, 4), "reason")[2:] == [("zone_removed",)] * 2


def test_a_topology_file_runs_unchanged(redis_server, tmp_path):
    """Its webhook gets each event once, though the event log is handed over on the way."""
    url = f"{redis_server.url}?partitions=3"
    (tmp_path / "halves.csv").write_text("is_north,half\ntrue,north\n")
    with Receiver() as receiver:
        spouts = [node("in", "redis", url=url),
                  node("halves", "file", path=tmp_path / "halves.csv", plain=True)]
        bolts = [node("mark", "map", 2, "process", set="is_north=lat > 0"),
                 node("north", "join", on="is_north"),
                 node("trim", "map", drop=["is_north", "right_is_north", "right_half"]),
                 node("log", "events"), webhook("hook", receiver, batch=100)]
        streams = [*chain("in", "mark", "north", "trim", "log", "hook"), stream("halves", "north")]
        topology = write_topology(tmp_path, spouts, bolts, streams)
        with Fleet(tmp_path, "run", topology, *OFTEN) as fleet:
            [a] = start(fleet, "a")
            expected = [each for each in REPORTS[:600] if each.lat > 0]
            half = sum(each.lat > 0 for each in REPORTS[:300])
            send(url, REPORTS[:300])
            receiver.wait_for(half)
            a.wait_until(lambda status: status["events"]["consumers"][0]["delivered"] == half)
            with fleet.without(a):
                fleet.add("b")
                assert a.stop() == 0
                send(url, REPORTS[300:600])
                receiver.wait_for(len(expected))
    assert numbers(receiver.events) == upto(len(expected))
    records = run_query("-", stdin=jsonl(expected)).records
    got = [{k: v for k, v in event.items() if k != "number"} for event in receiver.events]
    assert sorted(got, key=lambda r: r["id"]) == sorted(records, key=lambda r: r["id"])


def test_a_redis_that_has_lost_everything_gets_it_again(redis_server, tmp_path):
    """One node finds it empty before the other, whose partition it must leave alone."""
    url, client = f"{redis_server.url}?partitions=2", redis_server.client
    queues = [partition_key("reports", index, 2) for index in range(2)]
    states = [f"{key}:state" for key in queues]
    with Fleet(tmp_path, "serve", url, *KEEP_ALL, *QUICK) as fleet:
        send(url, REPORTS)
        a, b = start(fleet, "a", "b")
        put(a, SQUARE)
        wait_until(lambda: not any(map(client.xlen, queues)), "the queue to be trimmed")
        # A name that a dead node had made up would hold the queue back for ever.
        assert [group["name"] for group in client.xinfo_groups(queues[0])] == [b"updraft-nodes"]
        leases = [client.hmget(key, "holder", "epoch") for key in states]
        a.pause()
        client.flushall()
        wait_until(lambda: client.exists(*states) == len(states), "the other node's visits")
        os.killpg(a.process.pid, signal.SIGCONT)
        wait_until(lambda: all(client.hexists(key, "index")
                               for key in [*states, "{reports}:zones"]), "the state")
        assert [client.hmget(key, "holder", "epoch") for key in states] == leases
        a.crash()
        b.crash()
        fleet.nodes.clear()
        [c] = start(fleet, "c")
        assert c.density() == density(REPORTS, "occupancy", WORLD)
        assert len(history_of(tmp_path / "c")) == len(set(REPORTS))
        assert zone_names(c) == ["square"]

        # A node that was not running through the loss cannot tell how old its copies are.
        c.crash()
        fleet.nodes.clear()
        client.flushall()
        [a] = start(fleet, "a")
        assert a.status()["accepted"] == 0 and "Redis has no state" in a.log()
        assert any(map(history_of, tmp_path.glob("a/shares/[01].*")))


@pytest.mark.skipif(not WEED, reason=NO_WEED)
def test_sealed_history_leaves_redis(updraft, redis_server, tmp_path, monkeypatch):
    url, bucket = f"{redis_server.url}?partitions=2", f"s3://{BUCKET}/cluster"
    rows = fleet_rows(6, 40, 2810 * WEEK_MS)
    (tmp_path / "weed").mkdir()
    weed = SeaweedFS(tmp_path / "weed")
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    for name, value in {**CREDENTIALS, "AWS_ENDPOINT_URL": f"http://127.0.0.1:{weed.port}"}.items():
        monkeypatch.setenv(name, value)

    def is_sealed(index):
        files = redis_server.client.hget(partition_key("reports", index, 2) + ":state", "index")
        return files and b"history/published" in files and b".segment" not in files

    def objects():
        return weed.names("cluster/000000000000000c")

    try:
        sealing = ["--bucket", bucket, "--seal-after", "1s"]
        with Fleet(tmp_path, "serve", url, *sealing, *QUICK) as fleet:
            send(url, rows)
            [a] = start(fleet, "a")
            wait_until(lambda: is_sealed(0) and is_sealed(1), "sealing")
            assert a.stop() == 0
            fleet.nodes.clear()
            [b] = start(fleet, "b")
            send(url, rows)  # The new holder must fetch keys to tell that they are duplicates.
            b.wait_for(accepted=2 * len(rows))

            # Late reports are merged with a sealed segment, whose objects go a minute later.
            late = fleet_rows(1, 5, 2810 * WEEK_MS, name="late")
            before, rows = objects(), rows + late
            send(url, late)
            [mark] = wait_until(lambda: list(tmp_path.glob("b/shares/*/history/*.dropped")))
            wait_until(lambda: is_sealed(0) and is_sealed(1), "sealing again")
            assert before < objects() and f"{mark.stem}.segment" in before
            os.utime(mark, (0, 0))
            wait_until(lambda: not mark.exists(), "a deletion")
            assert before - objects() == {f"{mark.stem}.segment", f"{mark.stem}.keys"}
            assert b.stop() == 0
        assert sorted(stored(tmp_path / "b"), key=str) == sorted(rows, key=str)
        updraft("restore", bucket, "--to", tmp_path / "restored")
        assert sorted(stored(tmp_path / "restored"), key=str) == sorted(rows, key=str)
    finally:
        weed.stop()


def test_a_silent_partition_keeps_up_with_a_fast_replay(redis_server, tmp_path):
    url = f"{redis_server.url}?partitions=2"
    with Fleet(tmp_path, "serve", url, "--expire", 600, *QUICK) as fleet:
        a, _ = start(fleet, "a", "b")
        send(url, [report(id_in(0, 2), 0, 1, 1), report(id_in(1, 2), 0, 2, 2)])
        a.wait_for(targets=2)
        send(url, [later := report(id_in(1, 2), 3600, 3, 3)])
        a.wait_for(accepted=3, targets=1)
        assert a.density() == density([later], "occupancy", WORLD)


QUEUE = node("in", "redis", url="redis+unix:///nowhere?partitions=2")
SINK = node("out", "queue", to="redis+unix:///nowhere?stream=out")
SPLIT = "all partitions in one place"


@pytest.mark.parametrize(
    "spouts, bolts, cause",
    [
        ([node("in", "redis")], [node("grid", "grid")], "needs partitions=N"),
        ([QUEUE, node("post", "post")], [node("grid", "grid")], "with updraft send"),
        ([QUEUE, node("file", "file", path="reports.csv")], [node("all", "union"), SINK],
         'count all that comes from "file"'),
        ([QUEUE], [node("near", "proximity", distance=10)], SPLIT),
        ([QUEUE], [node("out", "records", format="jsonl")], SPLIT),
        ([QUEUE], [node("map", "map", set="id=kind"), node("grid", "grid")], SPLIT),
        ([QUEUE], [node("map", "map", drop="id"), node("grid", "grid")], SPLIT),
        ([QUEUE], [node("grid", "grid"), SINK], "only when its input ends"),
        ([QUEUE], [node("kept", "archive", data="elsewhere")], "leave data out"),
    ],
)
def test_what_would_give_other_results_is_refused(updraft, tmp_path, data, spouts, bolts, cause):
    updraft("keygen", tmp_path / "key")
    (tmp_path / "reports.csv").write_text("id,lon,lat\na,1,2\n")
    streams = chain("in", *(bolt["id"] for bolt in bolts))
    streams += [stream(spout["id"], bolts[0]["id"], grouping="all")
                for spout in spouts if spout["type"] == "file"]
    streams += [stream("post", bolts[0]["id"]) for spout in spouts if spout["type"] == "post"]
    flags = ["--node", "127.0.0.1:1", "--key", tmp_path / "key", "--data", data]
    topology = write_topology(tmp_path, spouts, bolts, streams)
    assert cause in updraft("run", topology, *flags, status=2, cwd=tmp_path).err
    assert not data.exists()


def test_a_node_needs_a_queue(updraft):
    assert "nodes share a queue" in updraft("serve", "--node", "127.0.0.1:1", status=2).err


@pytest.mark.skipif(os.getuid() != 0, reason="only root can own the key")
def test_a_key_may_come_as_systemd_hands_it_over(updraft, tmp_path, data):
    updraft("keygen", tmp_path / "key")
    (tmp_path / "key").chmod(0o440)
    command = ["serve", QUEUE["options"]["url"], "--node", "0.0.0.0:1", "--key", tmp_path / "key",
               "--data", data]
    assert "give the address" in updraft(*command, status=2).err  # It has got past the key.
    os.chown(tmp_path / "key", 1, 1)
    assert "chmod 600" in updraft(*command, status=2).err


def test_an_old_history_is_sent_in_time_order(updraft, redis_server, data):
    updraft("import", "-", "--data", data, stdin=jsonl(REPORTS))
    updraft("send", data, "--to", redis_server.url)
    sent = run_query(redis_server.url, "--drain").records
    times = [datetime.fromisoformat(record["t"]) for record in sent]
    assert len(times) == len(set(REPORTS)) and times == sorted(times)


def test_a_single_hosts_data_is_not_taken_over(updraft, redis_server, tmp_path, data, reports_file):
    updraft("keygen", tmp_path / "key")
    updraft("import", reports_file, "--data", data)
    result = updraft("serve", f"{redis_server.url}?partitions=2", "--node", "127.0.0.1:1",
                     "--key", tmp_path / "key", "--data", data, status=2)
    assert "holds the data of a single host" in result.err
    assert len(history_of(data)) == 1
