"""A copy from `updraft sync` ends equal to the server's layer, whatever happens on the way."""

import asyncio
import contextlib
import json
import os
import pathlib
import random
import re
import resource
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import urllib.parse
from concurrent.futures import ThreadPoolExecutor

import pytest
import websockets

from consumers import log_topology, records as numbered_lines
from harness import (BINARY, PATIENCE_S, ROOT, Server, free_port, node, run_query, run_updraft,
                     wait_until, write_topology)
from recovery import OFTEN
from spelling import json_lines
from syncing import Link, root_of_file
from test_served_layers import make_shapes, unordered
from test_stored_data import STORED
from test_targets_layer import post, read, record, varied_fields

STEPS = int(os.environ.get("UPDRAFT_SYNC_STEPS", 21))
SEED = int(os.environ.get("UPDRAFT_SYNC_SEED", 1))
ODD = "a \"b\" <c> & 'd' \\ 東京_é.\n"
ODD_RECORDS = [
    record(ODD, 0, **{ODD: ODD, "null": None, "empty": "", "huge": 10 ** 30, "real": -2.5}),
    record(ODD, 9, 3, flag=False, list=[1, {"a": ODD}]),
    record("twin", 1), record("twin", 1), record(None, 2), {"lon": 4, "lat": 4},
]
REPORT = (r"inserted (?P<inserted>\d+), updated (?P<updated>\d+), deleted (?P<deleted>\d+); "
          r"(?P<features>\d+) features verified; sent (?P<sent>\d+) bytes, "
          r"received (?P<received>\d+) bytes, in (?P<trips>\d+) round trip")


def arguments(url, folder, *options, layer="targets"):
    return [str(each) for each in ("sync", url, "--layer", layer, "--to", folder, *options)]


def sync(url, folder, *options, layer="targets", **how):
    """The result also has the report's figures, and the first three as `changes`."""
    result = run_updraft(*arguments(url, folder, *options, layer=layer), **how)
    if report := re.search(REPORT, result.err):
        vars(result).update({name: int(value) for name, value in report.groupdict().items()})
        result.changes = result.inserted, result.updated, result.deleted
    return result


def copied(folder):
    """None if it cannot be read."""
    result = subprocess.run([BINARY, "query", folder, "--format", "jsonl"], capture_output=True,
                            timeout=PATIENCE_S)
    return None if result.returncode else unordered(map(json.loads, result.stdout.splitlines()))


def served(server, layer="targets", **parameters):
    return unordered(read(server, layer, **parameters))


def wait_for_copy(folder, server, layer="targets", **parameters):
    expected = served(server, layer, **parameters)
    wait_until(lambda: copied(folder) == expected, "the copy to equal the server")


def fleet(count, seconds=0, lon=1, **fields):
    return [record(f"n{n}", seconds, lon, n=n, **fields) for n in range(count)]


def bulky(count, seconds=0):
    """About 250 of them fill a message."""
    chance = random.Random(seconds)
    return [{**each, "text": chance.randbytes(500).hex()} for each in fleet(count, seconds)]


class Follower:
    def __init__(self, command, **how):
        self._log = tempfile.NamedTemporaryFile()
        with open(self._log.name, "ab") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, **how)

    def log(self):
        return pathlib.Path(self._log.name).read_text()

    def wait_for(self, text):
        wait_until(lambda: text in self.log() or self.process.poll() is not None, text)
        assert text in self.log()

    def stop(self, how=signal.SIGINT):
        self.process.send_signal(how)
        return self.process.wait(PATIENCE_S)


@pytest.fixture
def launch():
    with contextlib.ExitStack() as cleanup:
        def start(command, **how):
            follower = Follower(command, **how)
            cleanup.callback(follower.stop, signal.SIGKILL)
            return follower
        yield start


@pytest.fixture
def copy(tmp_path):
    return tmp_path / "copy"


@pytest.fixture
def follow(launch, copy):
    return lambda url, *options, check_every="never", layer="targets": launch(
        [BINARY, *arguments(url, copy, "--follow", "--check-every", check_every, *options,
                            layer=layer)])


@pytest.fixture
def live(serve):
    return serve("serve", "--expire", 100_000, "--parallelism", 2)


@pytest.fixture
def link(live):
    with contextlib.closing(Link(live)) as made:
        yield made


@pytest.fixture(scope="module")
def still(tmp_path_factory):
    folder = tmp_path_factory.mktemp("layers")
    run_updraft("import", "-", "--data", folder / "data",
                stdin=json_lines(ODD_RECORDS + fleet(300, 3) + fleet(300, 4, 2)))
    shapes = list(make_shapes())[:300]
    shapes[0].update(id=ODD, properties={"n": 0, ODD: {"nested": [ODD, None]}})
    (folder / "shapes").write_text(json.dumps({"type": "FeatureCollection", "features": shapes},
                                              indent=1))
    server = Server("serve", folder / "data", "--speed", "max", "--expire", "never",
                    "--layer", f"shapes={folder / 'shapes'}")
    server.wait_for(finished=True)
    yield server
    server.close()


def listen(server, *actions, **parameters):
    """The messages and the close code. Each action is taken after a commit."""
    async def run():
        heard, left = [], list(actions)
        url = f"ws://127.0.0.1:{server.port}/sync?" + urllib.parse.urlencode(parameters)
        async with websockets.connect(url) as connection:
            with contextlib.suppress(websockets.ConnectionClosed):
                while True:
                    heard.append(json.loads(await connection.recv()))
                    if heard[-1].get("type") == "commit" and actions:
                        if not left:
                            break
                        left.pop(0)()
        return heard, connection.close_code
    return asyncio.run(asyncio.wait_for(run(), PATIENCE_S))


@pytest.fixture(scope="module", autouse=True)
def quiet_listener():
    """Listens to a layer that never changes while the other tests run, since that takes 15 s."""
    with ThreadPoolExecutor() as pool, contextlib.closing(Server("serve")) as server:
        yield pool.submit(listen, server, lambda: None, layer="targets")


def damage(path, chance):
    data = bytearray(path.read_bytes())
    at = chance.randrange(len(data))
    with path.open("r+b") as file:
        if chance.random() < 0.3:
            file.truncate(at)
        else:
            os.pwrite(file.fileno(), chance.randbytes(chance.choice([1, 40, 4096])), at)


def test_a_copy_ends_equal_whatever_goes_wrong(live, link, follow, copy):
    """UPDRAFT_SYNC_STEPS makes it longer, and UPDRAFT_SYNC_SEED another."""
    chance, newest, seconds = random.Random(SEED), {}, 0

    def edit():
        nonlocal seconds
        seconds += 1
        fresh = []
        for n in chance.sample(range(1500), chance.choice([1, 5, 40, 900])):
            id, lon = f"{ODD}{n}", chance.randrange(170)
            fresh.append(record(id, seconds, end=True) if chance.random() < 0.3
                         else {**newest[id], **record(id, seconds, lon)} if id in newest
                         else record(id, seconds, lon, **varied_fields(chance)))
            newest[id] = fresh[-1]
            if "end" in fresh[-1]:
                del newest[id]
        post(live, fresh)

    def assert_equal():
        assert served(live) == unordered(newest.values())
        wait_for_copy(copy, live)

    follower, may_be_damaged = follow(link.url, check_every=0.3), False
    assert_equal()
    on_the_link = {"drop": [("drop", "E")], "cut": [("cut", None)],
                   "cut twice": [("cut", "E"), ("cut", "T")]}
    faults = [*on_the_link, "kill", "kill and damage", "damage", "none"]
    for step in range(STEPS):
        if step % len(faults) == 0:
            chance.shuffle(faults)
        fault = faults[step % len(faults)]
        link.faults += on_the_link.get(fault, [])
        edit()
        while link.faults:
            edit()
            time.sleep(0.1)
        time.sleep(chance.random() / 8)
        if "kill" in fault:
            assert follower.stop(signal.SIGKILL) == -signal.SIGKILL, follower.log()
            assert may_be_damaged or copied(copy) is not None
        if "damage" in fault and (copy / "layer.copy").stat().st_size:
            damage(copy / "layer.copy", chance)
            may_be_damaged = True
        if "kill" in fault:
            follower = follow(link.url, check_every=0.3)
        if chance.random() < 0.3:
            assert_equal()
            may_be_damaged = False
    assert_equal()
    assert follower.stop() == 0
    last = sync(live.url, copy)
    assert (last.changes, last.trips, os.listdir(copy)) == ((0, 0, 0), 1, ["layer.copy"])


@pytest.mark.parametrize("layer, cql", [
    ("targets", "n > 100"), ("history", "lon = 2 OR id = 'twin'"), ("tracks", "id LIKE 'n1%'"),
    ("shapes", "S_INTERSECTS(geom, BBOX(0, 0, 20, 20))"),
])
def test_a_copy_has_what_the_services_give(still, copy, layer, cql):
    printed = list(map(json.loads, sync(still.url, copy, "--changes", layer=layer).stdout
                       .splitlines()))
    assert copied(copy) == served(still, layer) != []
    (*inserts, commit), code = listen(still, layer=layer, push="false")
    assert (inserts, code) == (printed, 1000)
    assert commit["root"] == root_of_file((copy / "layer.copy").read_bytes())
    items = json.loads(still.get(f"/ogc/collections/{layer}/items?limit=9999"))["features"]
    assert {each["id"]: each["feature"]["geometry"] for each in inserts} == {
        each["id"]: each["geometry"] for each in items}

    narrowed = sync(still.url, copy, "--filter", cql, layer=layer)
    assert copied(copy) == served(still, layer, filter=cql) != []
    assert narrowed.changes == (0, 0, len(items) - narrowed.features) != (0, 0, 0)


def test_only_what_differs_is_moved(live, copy):
    assert (sync(live.url, copy).features, copied(copy)) == (0, [])
    post(live, (records := bulky(1000)) + [record("old", -99_000)])
    first, same = sync(live.url, copy), sync(live.url, copy)
    assert (first.changes, first.trips) == ((1001, 0, 0), 1)
    assert (same.changes, same.trips) == ((0, 0, 0), 1) and same.sent + same.received < 1000
    post(live, [{**records[0], "lat": 2.0000001}, record("n1", 1, end=True), record("new", 5000)])
    moved = sync(live.url, copy)
    assert moved.changes == (1, 1, 2) and moved.sent + moved.received < 4000
    assert copied(copy) == served(live)


def test_zones_follow_edits(live, follow, copy):
    follower = follow(live.url, layer="zones")
    shapes = [{**shape, "id": None} for shape in make_shapes() if shape["properties"]["n"] % 3 == 2]
    for name, count in ("b", 3), ("é <a>", 1), ("b", 2), ("a", 12), ("b", 0), ("a", 1):
        body = json.dumps({"type": "FeatureCollection", "features": shapes[count:2 * count]})
        assert live.request(f"/api/zones/{urllib.parse.quote(name)}", body.encode(),
                            method="PUT" if count else "DELETE")[0] < 300
        wait_for_copy(copy, live, "zones")
        assert len(copied(copy)) >= count
    assert follower.stop() == 0 and "again" not in follower.log()


def test_events_history_and_a_topologys_layer_follow_new_records(tmp_path, serve):
    bolts = [node("log", "events"), node("own", "layer", name="own", key=["id"]),
             node("store", "archive")]
    server = serve("run", write_topology(tmp_path, [node("in", "post")], bolts),
                   "--data", tmp_path / "data", *OFTEN)
    for step in 1, 2:
        post(server, fleet(20, step, step))
        for layer, count in ("events", 20 * step), ("history", 20 * step), ("own", 20):
            wait_until(lambda: [each["lon"] for each in read(server, layer)].count(step) == 20)
            result = sync(server.url, tmp_path / layer, layer=layer)
            assert (result.features, result.inserted + result.updated) == (count, 20)
            assert copied(tmp_path / layer) == served(server, layer)


def test_events_that_retention_deletes_leave_the_copy(tmp_path, serve, copy):
    server = serve("run", log_topology(tmp_path, node("in", "post"), keep_events_bytes="64K"),
                   "--data", tmp_path / "data", *OFTEN)

    def deletes_some():
        post(server, list(map(json.loads, numbered_lines(1, 500).splitlines())))
        return sync(server.url, copy, layer="events").deleted

    wait_until(deletes_some)
    wait_until(lambda: sync(server.url, copy, layer="events")
               and copied(copy) == served(server, "events"))


def test_pushes_are_numbered_and_leaving_the_filter_is_a_delete(live):
    post(live, [record("a", 0, speed=300), record("b", 0, speed=1)])
    edits = [record("a", 1, 5, speed=300), record("b", 1, speed=201, name=ODD),
             record("a", 2, speed=2), record("b", 2, end=True)]
    heard, _ = listen(live, *(lambda each=each: post(live, [each]) for each in edits),
                      layer="targets", filter="speed > 200")
    changes, commits = heard[::2], heard[1::2]
    assert [(each["number"], each["type"], each["id"]) for each in changes] == [
        (1, "insert", "targets.a"), (2, "update", "targets.a"), (3, "insert", "targets.b"),
        (4, "delete", "targets.a"), (5, "delete", "targets.b")]
    assert [(each["number"], each["count"]) for each in commits] == list(
        enumerate([1, 1, 2, 1, 0], 1))
    assert changes[1]["feature"]["geometry"]["coordinates"] == [5, 2]
    assert changes[2]["feature"]["properties"]["name"] == ODD


@pytest.mark.parametrize("parameters, code, cause", [
    ({}, 4400, "layer"), ({"layer": "<b>"}, 4404, '"<b>"; there are'),
    ({"layer": "targets", "protocol": 2}, 4400, "protocol"),
    ({"layer": "targets", "root": "1.2"}, 4400, "hexadecimal"),
])
def test_a_refusal_has_a_cause_and_a_status(still, parameters, code, cause):
    [refusal], closed = listen(still, **parameters)
    assert closed == code and cause in refusal["error"]


def test_a_gap_falls_back_to_a_comparison(live, link, follow, copy):
    follower = follow(link.url)
    follower.wait_for("verified")
    link.faults.append(("drop", "E"))
    post(live, [record("lost", 0)])
    wait_until(lambda: not link.faults)
    post(live, [record("next", 0)])
    follower.wait_for("there is a gap after change 0")
    wait_for_copy(copy, live)


def test_without_push_the_checks_bring_changes(live, follow, copy):
    follower = follow(live.url, "--no-push", check_every=0.1)
    follower.wait_for("verified")
    post(live, fleet(3))
    wait_for_copy(copy, live)
    assert follower.stop() == 0 and "by push" not in follower.log()


def test_all_rounds_see_one_snapshot(live, link, copy, tmp_path):
    post(live, fleet(2000))
    sync(live.url, copy)
    post(live, fleet(50, 1, 2))
    expected = served(live)

    def change_all():
        post(live, fleet(2100, 2, 3))
        sync(live.url, tmp_path / "other")

    link.faults.append((change_all, None))
    result = sync(link.url, copy)
    assert result.changes == (0, 50, 0) and result.trips > 1 and "again" not in result.err
    assert copied(copy) == expected != served(live)


def test_cut_connections_lose_nothing_that_has_come(live, link, copy, tmp_path):
    post(live, bulky(2500))
    link.faults += [("cut", None)] + [("cut", "C")] * 7
    whole, broken = sync(live.url, tmp_path / "other"), sync(link.url, copy)
    assert copied(copy) == served(live) and "the connection has ended" in broken.err
    assert broken.received < 1.6 * whole.received


@pytest.mark.parametrize("how", ["SIGKILL", "SIGINT", "cuts", "full disk"])
def test_an_interrupted_sync_leaves_the_old_copy(live, link, launch, copy, how):
    post(live, fleet(600))
    sync(live.url, copy)
    before, command = copied(copy), [BINARY, *arguments(link.url, copy)]
    post(live, bulky(900, 1))

    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    if how == "cuts":
        link.faults += [("cut", None)] * 7
    elif how != "full disk":
        link.faults.append((lambda: client.stop(getattr(signal, how)), "C"))
    client = launch(command, preexec_fn=limit_files if how == "full disk" else None)
    assert client.process.wait(PATIENCE_S) == (-9 if how == "SIGKILL" else 1), client.log()
    assert copied(copy) == before and len(link.faults) == (how == "cuts")
    assert sync(live.url, copy).changes == (300, 600, 0)


def test_damage_is_refused_and_then_mended_with_what_is_intact(live, copy):
    post(live, bulky(1500))
    whole, path = sync(live.url, copy), copy / "layer.copy"
    shutil.copy(path, copy / "layer.copy.BACKUP")
    with path.open("r+b") as file:
        os.pwrite(file.fileno(), b"damage", path.stat().st_size // 2)
    refusal = run_updraft("query", copy, status=1)
    assert "the copy is damaged" in refusal.err and not refusal.out
    mended = sync(live.url, copy)
    assert "the copy is damaged" in mended.err and mended.received < whole.received / 3
    assert copied(copy) == served(live)
    assert sorted(os.listdir(copy)) == ["layer.copy", "layer.copy.BACKUP"]


def test_the_file_is_checked_though_no_connection_lasts(live, link, follow, copy):
    link.faults += [("cut", "E")] * 1000
    follow(link.url, check_every=1).wait_for("verified")
    with (copy / "layer.copy").open("r+b") as file:
        os.pwrite(file.fileno(), b"damage", 30)
    seconds = iter(range(1, 10_000))
    wait_until(lambda: post(live, fleet(1, next(seconds))) or copied(copy))


def test_following_outlasts_a_killed_task_and_a_restart(tmp_path, serve, follow, copy):
    def start():
        return serve("serve", "--data", tmp_path / "data", "--no-history", "--parallelism", 2,
                     "--expire", "never", *OFTEN, port=port)

    port = free_port()
    follower = follow(f"http://127.0.0.1:{port}")
    follower.wait_for("cannot connect")
    server = start()
    for step in range(3):
        post(server, fleet(100, step, step) + [record(f"n{step}", step + 9, end=True)])
        wait_for_copy(copy, server)
        assert len(copied(copy)) == 99 - step
        if step == 0:
            server.crash("grid.1")
        elif step == 1:
            server.kill()
            server = start()
            server.wait_for(healthy=True, received=202)
    assert follower.stop(signal.SIGTERM) == 0


def test_tokens_and_certificates_are_checked(tmp_path, serve, reports_file, copy):
    for name in "right", "wrong":
        subprocess.run(f"openssl req -x509 -newkey ed25519 -nodes -subj /CN=test -out {name}"
                       f" -keyout {name}.key -addext subjectAltName=IP:127.0.0.1".split(),
                       cwd=tmp_path, check=True, capture_output=True)
    token = "a+b/c="
    server = serve("serve", f"--layer=a={reports_file}", "--tls-cert", "right", "--tls-key",
                   "right.key", cwd=tmp_path, env={"UPDRAFT_READ_TOKEN": token})
    for host, trusted, given, status, said in [
        ("127.0.0.1", "wrong", token, 1, "signed"), ("localhost", "right", token, 1, "mismatch"),
        ("127.0.0.1", "right", "other", 2, "token"), ("127.0.0.1", "right", token, 0, "inserted 1"),
    ]:
        assert not (copy / "layer.copy").exists()
        environment = {"SSL_CERT_FILE": str(tmp_path / trusted), "UPDRAFT_READ_TOKEN": given}
        assert said in sync(f"https://{host}:{server.port}", copy, layer="a", env=environment,
                            status=status).err


def test_idle_trees_make_room_and_too_large_a_one_is_refused(serve, tmp_path):
    server = serve("serve", "--sync-memory", "1M")
    post(server, bulky(1500))
    assert "--sync-memory" in sync(server.url, tmp_path / "a", status=1).err
    for count in 400, 800:
        assert sync(server.url, tmp_path / "a", "--filter", f"n < {count}").features == count


@pytest.mark.parametrize("url, options, layer, status, cause", [
    ("{}", [], "roads", 2, 'no layer "roads"'),
    ("{}", ["--follow"], "roads", 2, 'no layer "roads"'),
    ("{}", ["--filter", "n >"], "targets", 2, "filter"),
    ("{}", ["--filter", "absent > 1"], "targets", 2, "absent"),
    ("{}elsewhere", [], "targets", 2, "opens no WebSocket"),
    ("127.0.0.1:1", [], "targets", 2, "must be such as http://"),
    ("http://127.0.0.1:{port}", [], "targets", 1, "cannot connect"),
])
def test_failures_name_their_cause(still, copy, url, options, layer, status, cause):
    url = url.format(still.url, port=free_port())
    assert cause in sync(url, copy, *options, layer=layer, status=status).err
    assert not (copy / "layer.copy").exists()


def test_a_folder_holds_one_layer_and_no_data(still, copy, tmp_path):
    sync(still.url, copy)
    assert "a copy of the layer targets" in sync(still.url, copy, layer="shapes", status=2).err
    (tmp_path / "history").mkdir()
    assert "a data directory" in sync(still.url, tmp_path, status=2).err


def test_a_stored_copy_is_still_read_and_built_upon(live, copy):
    """It was made of the first two records, and the third was appended."""
    shutil.copytree(STORED / "copy-1", copy)
    records = [ODD_RECORDS[0], record("b", 1, 3, flag=False, list=[1, {"a": ODD}]), record("c", 2)]
    assert run_query(copy).records == records
    post(live, records)
    result = sync(live.url, copy)
    assert (result.changes, result.trips) == ((0, 0, 0), 1)


def test_the_example_builds_and_runs_as_documented(live, launch, tmp_path):
    build = pathlib.Path(BINARY).parent
    sanitizers = re.search(r"UPDRAFT_SANITIZE:\w+=(.*)", (build / "CMakeCache.txt").read_text())[1]
    if sanitizers:
        pytest.skip("a sanitized library needs a sanitized program")
    subprocess.run(["cc", "examples/sync/watch.c", "-I", "include", "-L", build, "-lupdraft_sync",
                    "-o", tmp_path / "watch"], cwd=ROOT, check=True)
    post(live, [record("a", 0, speed=300), record("b", 0, speed=1)])
    sync(live.url, tmp_path / "fleet")
    watch = launch([tmp_path / "watch", live.url, "targets", tmp_path / "fleet", "speed > 200"],
                   env={"LD_LIBRARY_PATH": str(build)})
    watch.wait_for("= 1\n")
    post(live, [record("a", 1, speed=2)])
    watch.wait_for("= 0\n")
    first, *rest = watch.log().splitlines()
    assert json.loads(first.removeprefix("+ "))["id"] == "targets.a"
    assert (rest, watch.stop()) == (["= 1", "- targets.a", "= 0"], 0)


def test_a_server_is_reached_over_ipv6(serve, copy):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")
    server = serve("serve", "--listen", "::1", "--expire", "never")
    assert server.url.startswith("http://[::1]:")
    post(server, fleet(3))
    assert sync(server.url, copy).changes == (3, 0, 0)
    assert copied(copy) == served(server)


def test_a_layer_that_never_changes_still_commits(quiet_listener):
    (first, second), _ = quiet_listener.result(PATIENCE_S)
    assert first == second and (first["type"], first["count"]) == ("commit", 0)
