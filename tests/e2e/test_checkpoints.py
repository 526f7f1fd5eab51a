"""Restarts from a data directory, and checkpoints that cannot be written or read."""

import contextlib
import json
import resource
import subprocess
import time

import psutil
import pytest

from harness import node, wait_until, write_topology
from model import START_MS, WORLD, density, jsonl, report
from recovery import (
    NEVER_AGAIN, OFTEN, REPORTS, add, files_in, in_parallel, newest_checkpoint, report_cells,
    wait_for_length,
)

pytest_plugins = ["recovery_fixtures"]


def test_a_restart_resumes_at_any_parallelism(serve_queue, redis_server, data, assert_holds):
    for end, parallelism in zip(range(500, 3001, 500), [1, 3, 2, 5, 5, 1]):
        add(redis_server, end - 500, end)
        server = serve_queue("--data", data, *in_parallel(parallelism), *OFTEN)
        assert_holds(server, REPORTS[:end])
        wait_for_length(redis_server, 0)
        server.kill()
        assert "lost" not in server.log()


def test_spouts_stopped_at_different_places_are_rescaled(serve_queue, redis_server, data, watch):
    """Tasks take turns of 128 ms of ids, so of three, the first has by far the most to parse."""
    client, payloads = redis_server.client, [jsonl(REPORTS[:1000]), jsonl(REPORTS[:10])]
    for turn in range(1800):
        redis_server.add(payloads[turn % 3 > 0], id=f"{turn * 128}-1")
    for parallelism in (3, 2, 5, 3):
        server = serve_queue("--data", data, *in_parallel(parallelism), *NEVER_AGAIN)
        server.wait_until(lambda status: status["received"] > 0)
        assert server.stop() == 0
    server = serve_queue("--data", data, *in_parallel(4), *OFTEN)
    wait_until(lambda: client.xlen("reports") == 0, "the whole stream to be read")
    assert server.wait_for(healthy=True)["received"] == 612_000
    assert sum(report_cells(watch(server)).values()) == 612_000
    assert server.status()["trimmed_entries"] == 0


@pytest.fixture
def saved_run(serve, redis_server, tmp_path, data):
    """Leaves a checkpoint of all REPORTS, and gives the command for a grid with other options."""

    def command(**options):
        spout = node("in", "redis", url=redis_server.url)
        grid = node("grid", "grid", expire="never", measures=["occupancy", "reports"], **options)
        return "run", write_topology(tmp_path, [spout], [grid]), "--data", data

    add(redis_server, 0, 3000)
    server = serve(*command())
    server.wait_for(received=3000)
    assert server.stop() == 0
    return command


@pytest.mark.parametrize("change", [{"area": [0, 0, 10, 10]}, {"size": "64x64"}], ids=str)
def test_another_grid_is_refused_and_the_state_kept(
    updraft, serve, saved_run, assert_holds, change
):
    assert "change it back" in updraft(*saved_run(**change), "--port", 0, status=2).err
    assert_holds(serve(*saved_run()), REPORTS)


def flip_a_bit(contents):
    middle = len(contents) // 2
    return contents[:middle] + bytes([contents[middle] ^ 1]) + contents[middle + 1 :]


def raise_the_format(contents):
    return json.dumps({**json.loads(contents), "format": 2}).encode()


@pytest.mark.parametrize(
    "name, damage, cause",
    [
        ("task-1", flip_a_bit, "damaged"),
        ("task-0", flip_a_bit, "damaged"),
        ("task-1", lambda contents: contents[:-16], "cut short"),
        ("task-1", lambda contents: b"", "not a snapshot"),
        ("task-1", lambda contents: b"UPDSNAP2" + contents[8:], "this release"),
        ("manifest.json", lambda contents: contents[:-9], ""),
        ("manifest.json", lambda contents: b"{}", "damaged"),
        ("manifest.json", raise_the_format, "newer release"),
    ],
)
def test_an_unreadable_checkpoint_is_named_and_left_alone(
    updraft, saved_run, data, name, damage, cause
):
    path = newest_checkpoint(data) / name
    path.write_bytes(damage(path.read_bytes()))
    before = files_in(data)
    message = updraft(*saved_run(), "--port", 0, status=1).err
    assert str(path) in message and cause in message
    assert files_in(data) == before


def test_only_one_run_can_use_a_data_directory(updraft, serve, saved_run, assert_holds, data):
    server = serve(*saved_run())
    message = updraft(*saved_run(), "--port", 0, status=1).err
    assert str(data) in message and "another Updraft" in message
    assert_holds(server, REPORTS)


def test_a_records_file_has_no_repeats(serve, redis_server, tmp_path, data):
    out = tmp_path / "out.jsonl"
    spout = node("in", "redis", 1, "process", url=redis_server.url)
    topology = write_topology(tmp_path, [spout], [node("out", "records", 1, "process", out=out)])

    def start_and_read(first):
        server = serve("run", topology, "--data", data, *NEVER_AGAIN)
        add(redis_server, first, first + 1000)
        server.wait_for(received=first + 1000, healthy=True)
        return server

    assert start_and_read(0).stop() == 0
    server = start_and_read(1000)
    server.crash("out.0")
    server.kill()
    assert start_and_read(2000).stop() == 0
    written = [json.loads(line)["id"] for line in out.read_text().splitlines()]
    assert written == [each.id for each in REPORTS]


@pytest.mark.parametrize("interval_s", [0.5, 3600], ids=["saved", "read again"])
def test_a_crash_does_not_undo_an_expiry(serve, redis_server, interval_s):
    server = serve("serve", redis_server.url, "--expire", 1, "--checkpoint-interval", interval_s)
    server.wait_for(healthy=True)
    redis_server.add(jsonl([report("a", 0, 1, 1)]))
    server.wait_for(received=1, targets=0)
    for _ in range(2):
        server.crash("grid.0")
        assert server.density() == {}


def wait_for_last_checkpoint(server):
    """Returns once an idle run has nothing more to save."""

    def is_quiet():
        before = server.status()["checkpoints"]
        time.sleep(0.5)
        return server.status()["checkpoints"] == before

    wait_until(is_quiet, "checkpoints to stop")


@pytest.fixture(params=["tmpfs", "file size limit"])
def disk(request, data):
    """Gives fill(server) and make_room(server)."""
    if request.param == "file size limit":

        def limit(server, size):
            for process in [psutil.Process(server.process.pid), *server.workers()]:
                process.rlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

        yield lambda server: limit(server, 8192), lambda server: limit(server, -1)
        return

    def fill(_):
        with contextlib.suppress(OSError), open(data / "ballast", "wb", 0) as ballast:
            while True:
                ballast.write(bytes(4096))

    data.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=4m,mode=700", "tmpfs", data]
    if subprocess.run(mount, capture_output=True).returncode != 0:
        pytest.skip("mounting is not allowed")
    yield fill, lambda _: (data / "ballast").unlink()
    subprocess.run(["umount", "--lazy", data], check=True)


@pytest.mark.parametrize("crashes", [False, True], ids=["waits", "crashes"])
def test_a_full_disk_stops_intake_and_damages_nothing(
    disk, serve_queue, redis_server, data, assert_holds, crashes
):
    fill, make_room = disk
    flags = ["--data", data, "--parallelism", 1, *OFTEN]
    server = serve_queue(*flags)
    add(redis_server, 0, 10)
    wait_for_length(redis_server, 0)
    # A small checkpoint that met the full disk could free the room for the next one.
    wait_for_last_checkpoint(server)
    fill(server)
    redis_server.add(jsonl(REPORTS[10:2000]), id=f"{START_MS + 100}-0")
    server.wait_until(lambda status: "intake has stopped" in str(status["problems"]))
    add(redis_server, 2000, 3000)
    time.sleep(0.3)
    assert server.status()["received"] == 2000
    assert server.density() == density(REPORTS[:2000], "occupancy", WORLD)
    assert server.request("/health")[0] == 503
    assert redis_server.client.xlen("reports") == 101
    assert server.log().count("cannot write a checkpoint") == 1

    if crashes:
        server.kill()
        server = serve_queue(*flags)
    make_room(server)
    assert_holds(server, REPORTS)
    wait_for_length(redis_server, 0)
