"""What docs/recovery.md says of each kind of failure."""

import contextlib
import ctypes
import json
import os
import resource
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from harness import (
    PATIENCE_S, node, parse_account, parse_cells, run_density, run_updraft, wait_until,
    write_topology,
)
from model import LIVE, START_MS, WORLD, density, jsonl, report, scene

GLOBE = [-180, -90, 180, 90]
REPORTS = scene(11, WORLD, 3000)[:3000]
OFTEN = ["--checkpoint-interval", 0.02]
NEVER_AGAIN = ["--checkpoint-interval", 3600]
KEEP_ALL = ["--expire", "never", "--measure", "reports"]


@pytest.fixture
def data(tmp_path):
    return tmp_path / "data"


@pytest.fixture
def serve_queue(serve, redis_server):
    return lambda *flags: serve("serve", redis_server.url, *KEEP_ALL, *flags)


@pytest.fixture
def assert_holds(watch):
    """Waits until a server has counted these reports, and checks that it has each once."""

    def check(server, reports):
        server.wait_until(lambda now: now["healthy"] and now["accepted"] >= len(reports))
        assert server.density() == density(reports, "occupancy", WORLD)
        assert report_cells(watch(server)) == density(reports, "reports", LIVE, level=10)
        assert server.status()["accepted"] == len(reports)

    return check


def report_cells(viewer):
    viewer.look(GLOBE, [1024, 512], "reports")
    return viewer.cells


def add(redis_server, first, end):
    """Ten reports to an entry, with ids that give each of several spouts its turns."""
    for at in range(first, end, 10):
        redis_server.add(jsonl(REPORTS[at : at + 10]), id=f"{START_MS + at * 5}-0")


def wait_for_length(redis_server, length, key="reports"):
    wait_until(lambda: redis_server.client.xlen(key) == length, f"{length} entries to be left")


def newest_checkpoint(data):
    manifests = data.glob("checkpoints/*/manifest.json")
    return max(manifests, key=lambda path: json.loads(path.read_text())["checkpoint"]).parent


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


# The supervisor


@pytest.mark.parametrize(
    "task, how",
    [("redis.1", signal.SIGKILL), ("grid.0", signal.SIGKILL), ("grid.1", signal.SIGSTOP)],
)
def test_tasks_recover_without_any_option_and_viewers_stay(
    serve_queue, redis_server, watch, assert_holds, task, how
):
    server = serve_queue("--parallelism", 2)
    viewer = watch(server)
    report_cells(viewer)
    for end in (1000, 2000):
        add(redis_server, end - 1000, end)
        server.wait_for(received=end)
        status = server.crash(task, how)
        assert server.density() == density(REPORTS[:end], "occupancy", WORLD)
    add(redis_server, 2000, 3000)

    final, seen = density(REPORTS, "reports", LIVE, level=10), 0
    while viewer.cells != final:
        viewer.receive()
        assert seen <= (seen := sum(viewer.cells.values())) <= 3000, "the map never goes back"
    assert_holds(server, REPORTS)
    assert {each["name"]: each["restarts"] for each in status["tasks"] if each["restarts"]} == {
        task: 2
    }
    assert server.log().count(f"the process of {task} ") == 2


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP])
def test_the_web_server_starts_again_alone(serve_queue, redis_server, assert_holds, how):
    add(redis_server, 0, 3000)
    server = serve_queue()
    *before, web = (task["pid"] for task in server.wait_for(received=3000)["tasks"])
    *after, new_web = (task["pid"] for task in server.crash("web", how)["tasks"])
    assert after == before and new_web != web
    assert_holds(server, REPORTS)


def freeze_until_killed(process):
    """As a debugger would, so that no signal tells the supervisor. False if that is not allowed."""
    seize, interrupt, any_thread = 0x4206, 0x4207, 0x40000000
    ptrace = ctypes.CDLL(None).ptrace
    threads = sorted((thread.id for thread in process.threads()), key=lambda id: id == process.pid)
    if any(ptrace(call, id, None, None) for id in threads for call in (seize, interrupt)):
        return False

    def is_gone(id):
        found, status = os.waitpid(id, any_thread | os.WNOHANG)
        return found and not os.WIFSTOPPED(status)

    for id in threads:
        wait_until(lambda: is_gone(id), "the frozen process to be killed")
    return True


def test_a_hung_task_is_replaced_and_an_idle_one_is_not(serve_queue, redis_server, assert_holds):
    server = serve_queue("--hung-after", 2, "--parallelism", 2)
    server.wait_for(healthy=True)
    if not freeze_until_killed(server.worker("grid.1")):
        pytest.skip("ptrace is not allowed")
    add(redis_server, 0, 3000)
    assert_holds(server, REPORTS)
    [line] = [line for line in server.log().splitlines() if "starting again" in line]
    assert "grid.1" in line and "hung" in line


def test_a_crash_loop_ends_the_run(serve_queue):
    server = serve_queue()
    web = server.worker("web")

    def kill_tasks():
        with contextlib.suppress(psutil.NoSuchProcess):
            for worker in set(server.workers()) - {web}:
                worker.kill()
        return server.process.poll() is not None

    wait_until(kill_tasks, "the run to give up")
    assert server.process.returncode == 1
    assert "crash loop" in server.log()
    assert server.log().count("starting again") >= 10
    assert not web.is_running()


def test_sigterm_finishes_what_was_read_and_saves_it(serve, redis_server, tmp_path, data):
    out = tmp_path / "out.jsonl"
    spout = node("in", "redis", 2, "process", url=redis_server.url)
    topology = write_topology(tmp_path, [spout], [node("out", "records", 1, "process", out=out)])
    add(redis_server, 0, 3000)
    server = serve("run", topology, "--data", data, *NEVER_AGAIN)
    server.wait_for(received=3000)
    assert server.stop(signal.SIGTERM) == 0
    assert parse_account(server.log()) == (3000, {})
    assert len(out.read_text().splitlines()) == 3000
    assert redis_server.client.xlen("reports") == 0


def test_a_second_signal_stops_at_once(serve_queue, redis_server):
    server = serve_queue()
    server.wait_for(healthy=True)
    server.process.send_signal(signal.SIGSTOP)
    for how in (signal.SIGINT, signal.SIGTERM, signal.SIGCONT):
        server.process.send_signal(how)
    assert server.process.wait(PATIENCE_S) == -signal.SIGTERM


def test_a_stalled_sink_leaves_the_backlog_in_redis(updraft, serve, redis_server, tmp_path):
    def enqueue():
        updraft("sim", "--targets", 10_000, "--steps", 30, "--to", redis_server.url)

    def settle():
        before = None
        while before != (before := server.status()["tasks"][0]["emitted"]):
            time.sleep(0.3)
        return before, sum(worker.memory_info().rss for worker in server.workers())

    os.mkfifo(fifo := tmp_path / "out.jsonl")
    spout = node("in", "redis", 1, "process", url=redis_server.url)
    topology = write_topology(tmp_path, [spout], [node("out", "records", 1, "process", out=fifo)])
    enqueue()
    with open(os.open(fifo, os.O_RDONLY | os.O_NONBLOCK), "rb") as sink:
        server = serve("run", topology)
        server.wait_until(lambda status: status["tasks"][0]["emitted"] > 0)
        emitted, memory = settle()
        enqueue()
        emitted_later, memory_later = settle()
        assert emitted_later == emitted < 150_000
        assert server.status()["tasks"][0]["backlog_entries"] > 0
        assert memory_later - memory < redis_server.client.info()["used_memory"] / 10

        os.set_blocking(sink.fileno(), True)
        with ThreadPoolExecutor() as pool:
            lines = pool.submit(lambda: sum(1 for _ in sink))
            try:
                server.wait_for(received=600_000)
            finally:
                assert server.stop() == 0
            assert lines.result() == 600_000


# Files and pipes


@pytest.fixture(scope="module")
def big_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("big") / "flights.jsonl"
    run_updraft("sim", "--targets", 10_000, "--steps", 60, "--to", path)
    yield path
    path.unlink()


@pytest.fixture(scope="module")
def big_file_cells(big_file):
    return run_density(big_file, "--area", WORLD.area, "--size", "1024x512")


@pytest.mark.parametrize("speed", ["max", 30_000])
def test_a_served_file_is_counted_once(serve, watch, big_file, big_file_cells, data, speed):
    def start(parallelism):
        flags = ["--speed", speed, "--parallelism", parallelism, "--checkpoint-interval", 0.001]
        return serve("serve", big_file, "--data", data, *flags)

    def wait_for_more(consumed):
        def count(status):
            return sum(task["consumed"] for task in status["tasks"] if task.get("type") == "grid")

        return count(server.wait_until(lambda now: now["finished"] or count(now) > consumed))

    server = start(3)
    consumed = wait_for_more(50_000)
    server.crash("file.1")
    consumed = wait_for_more(consumed + 50_000)
    server.kill()
    server = start(2)
    wait_for_more(consumed + 50_000)
    server.crash("grid.0")

    assert server.wait_for(finished=True, healthy=True)["received"] == 600_000
    assert report_cells(watch(server)) == big_file_cells


def test_a_new_file_adds_to_the_saved_grid(serve, watch, tmp_path, data):
    first, second = REPORTS[:1000], [each._replace(id=f"new {each.id}") for each in REPORTS[1000:]]
    (tmp_path / "a").write_text(jsonl(first))
    (tmp_path / "b").write_text(jsonl(second))
    for name, reports in [("a", first), ("a", first), ("b", [*first, *second])]:
        server = serve("serve", tmp_path / name, "--speed", "max", "--data", data)
        server.wait_for(finished=True)
        assert report_cells(watch(server)) == density(reports, "reports", LIVE, level=10)
        assert server.stop() == 0


def kill_a_worker_of(process):
    wait_until(psutil.Process(process.pid).children, "a worker")[0].kill()


def test_density_survives_a_killed_worker(background, big_file):
    flags = [big_file, "--measure", "seconds", "--parallelism", 3]
    process = background("density", *flags)
    kill_a_worker_of(process)
    out, err = process.communicate(timeout=PATIENCE_S)
    assert (process.returncode, parse_account(err.decode())) == (0, (600_000, {}))
    assert b"starting again" in err
    assert parse_cells(out.decode()) == run_density(*flags)


def test_a_job_that_reads_a_pipe_fails_instead(background):
    process = background("density", "-")
    kill_a_worker_of(process)
    assert process.wait(PATIENCE_S) == 1
    assert process.stdout.read() == b""
    assert b"a pipe cannot be read again" in process.stderr.read()


def test_a_job_that_has_written_to_standard_output_fails_instead(background, redis_server):
    add(redis_server, 0, 10)
    process = background("query", redis_server.url)
    process.stdout.readline()
    kill_a_worker_of(process)
    assert process.wait(PATIENCE_S) == 1
    assert b"standard output" in process.stderr.read()


def test_a_live_pipe_goes_on_and_says_what_is_lost(serve, data, assert_holds):
    server = serve("serve", "-", *KEEP_ALL, *OFTEN, "--data", data, stdin=subprocess.PIPE)

    def send(reports):
        server.process.stdin.write(jsonl(reports).encode())
        server.process.stdin.flush()

    send([report("saved before the crash", 0, 1, 1)])
    wait_until(lambda: is_saved(data, b"saved before the crash"), "a checkpoint")
    server.crash("grid.0")
    send([report("b", 0, 2, 2)])
    assert_holds(server, [report("a", 0, 1, 1), report("b", 0, 2, 2)])
    assert "since the last checkpoint is lost" in server.log()


def is_saved(data, text):
    """Whether a whole checkpoint holds this text."""
    with contextlib.suppress(ValueError, FileNotFoundError):
        folder = newest_checkpoint(data)
        sealed_ns = (folder / "manifest.json").stat().st_mtime_ns
        return any(
            text in path.read_bytes() and path.stat().st_mtime_ns <= sealed_ns
            for path in folder.glob("task-*")
        )


# Checkpoints


def test_a_restart_resumes_at_any_parallelism(serve_queue, redis_server, data, assert_holds):
    for end, parallelism in zip(range(500, 3001, 500), [1, 3, 2, 5, 5, 1]):
        add(redis_server, end - 500, end)
        server = serve_queue("--data", data, "--parallelism", parallelism, *OFTEN)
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
        server = serve_queue("--data", data, "--parallelism", parallelism, *NEVER_AGAIN)
        server.wait_until(lambda status: status["received"] > 0)
        assert server.stop() == 0
    server = serve_queue("--data", data, "--parallelism", 4, *OFTEN)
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


# The queue


@pytest.mark.parametrize("flags, left", [([], 0), (["--peek"], 300)])
def test_with_data_a_stream_is_trimmed(serve_queue, redis_server, data, flags, left):
    add(redis_server, 0, 3000)
    server = serve_queue("--data", data, *flags)
    server.wait_for(received=3000)
    assert server.stop() == 0
    assert redis_server.client.xlen("reports") == left
    groups = [group["name"].decode() for group in redis_server.client.xinfo_groups("reports")]
    assert groups == ([] if left else ["updraft-" + (data / "checkpoints" / "id").read_text()])


def test_nothing_is_trimmed_ahead_of_a_checkpoint(serve_queue, redis_server, data):
    server = serve_queue("--data", data, *NEVER_AGAIN)
    server.wait_for(checkpoints=1)
    add(redis_server, 0, 3000)
    server.wait_for(received=3000)
    assert redis_server.client.xlen("reports") == 300


def test_trimming_waits_for_another_group_to_read_and_acknowledge(serve_queue, redis_server, data):
    client = redis_server.client
    add(redis_server, 0, 3000)
    client.xgroup_create("reports", "billing", "0")
    [(_, entries)] = client.xreadgroup("billing", "one", {"reports": ">"}, count=200)
    ids = [id for id, _ in entries]
    client.xack("reports", "billing", *ids[:100], *ids[101:])
    server = serve_queue("--data", data, *OFTEN)
    server.wait_for_log('consumer group "billing"')
    wait_for_length(redis_server, 200)

    client.xack("reports", "billing", ids[100])
    wait_until(lambda: client.xlen("reports") < 200, "more trimming")
    [(_, unread)] = client.xreadgroup("billing", "one", {"reports": ">"})
    assert len(unread) == 100

    client.xgroup_destroy("reports", "billing")
    wait_for_length(redis_server, 0)
    assert server.log().count("billing") == 1


def test_two_instances_do_not_trim_each_others_entries(
    serve_queue, redis_server, tmp_path, assert_holds
):
    def start(name):
        return serve_queue("--data", tmp_path / name, *OFTEN)

    absent = start("a")
    absent.wait_until(lambda _: redis_server.client.exists("reports"), "its group")
    absent.kill()
    add(redis_server, 0, 3000)
    present = start("b")
    assert_holds(present, REPORTS)
    present.wait_for_log("consumer group")
    assert_holds(start("a"), REPORTS)
    wait_until(lambda: redis_server.client.xlen("reports") <= 1, "trimming")


@pytest.mark.parametrize("parallelism", [1, 3])
def test_entries_that_someone_else_removed_are_counted(
    serve_queue, redis_server, data, parallelism
):
    flags = ["--data", data, "--parallelism", parallelism, *OFTEN]
    add(redis_server, 0, 1000)
    redis_server.client.xtrim("reports", 50, approximate=False)  # Before its time, so no loss.
    server = serve_queue(*flags)
    wait_for_length(redis_server, 0)
    assert server.status()["trimmed_entries"] == 0
    assert server.stop() == 0

    add(redis_server, 1000, 3000)
    redis_server.client.xtrim("reports", 170, approximate=False)
    redis_server.client.xdel("reports", *(f"{START_MS + at * 5}-0" for at in (2000, 2990)))
    server = serve_queue(*flags)
    server.wait_for(trimmed_entries=32, received=500 + 1680)
    assert "32 entries were trimmed" in server.log()
    wait_for_length(redis_server, 0)
    server.crash("redis.0")
    server.wait_for(trimmed_entries=32, received=500 + 1680)


def test_trimming_what_was_read_raises_no_alarm(serve_queue, redis_server):
    server = serve_queue("--parallelism", 3)
    for end in range(100, 3001, 100):
        add(redis_server, end - 100, end)
        server.wait_for(received=end)
        redis_server.client.xtrim("reports", 0, approximate=False)
        time.sleep(0.05)  # The stream is audited once a second.
    assert server.status()["trimmed_entries"] == 0
    assert "lost" not in server.log()


def assert_said_once(server):
    server.wait_for(healthy=True)
    log = server.log()
    assert (log.count("waiting for Redis"), log.count("Redis is back")) == (1, 1), log
    assert server.status()["restarts"] == 0


def test_a_run_waits_for_redis_to_start(serve_queue, redis_server, assert_holds):
    redis_server.stop()
    server = serve_queue("--parallelism", 3)
    server.wait_for(problems=["Redis is unavailable"])
    time.sleep(0.3)
    redis_server.start()
    add(redis_server, 0, 3000)
    assert_holds(server, REPORTS)
    assert_said_once(server)


def test_a_frozen_redis_is_waited_for_and_time_stands_still(serve, redis_server):
    server = serve("serve", redis_server.url, "--expire", 4)
    redis_server.add(jsonl([report("a", 0, 1, 1)]))
    server.wait_for(targets=1)
    redis_server.process.send_signal(signal.SIGSTOP)
    try:
        assert server.wait_for(problems=["Redis is unavailable"])["targets"] == 1
    finally:
        redis_server.process.send_signal(signal.SIGCONT)
    redis_server.add(jsonl([report("b", 1, 1, 1)]))
    server.wait_for(received=2)
    assert_said_once(server)


@pytest.mark.parametrize("parallelism", [1, 3])
def test_a_redis_that_comes_back_empty_is_read_on(
    serve_queue, redis_server, data, assert_holds, parallelism
):
    add(redis_server, 0, 1000)
    server = serve_queue("--data", data, "--parallelism", parallelism, *OFTEN)
    wait_for_length(redis_server, 0)
    redis_server.stop()
    redis_server.start()
    add(redis_server, 2000, 3000)
    assert_holds(server, REPORTS[:1000] + REPORTS[2000:])
    server.wait_for_log("Redis lost it")
    wait_for_length(redis_server, 0)
    assert server.status()["trimmed_entries"] == 0


def test_a_new_stream_with_earlier_ids_is_reported_and_not_trimmed(serve_queue, redis_server, data):
    add(redis_server, 1000, 2000)
    server = serve_queue("--data", data)
    server.wait_for(received=1000)
    assert server.stop() == 0
    redis_server.client.delete("reports")
    add(redis_server, 0, 1000)
    server = serve_queue("--data", data)
    server.wait_for_log("ids have gone back")
    assert server.stop() == 0
    assert redis_server.client.xlen("reports") == 100
    assert server.log().count("ids have gone back") == 1


@pytest.mark.parametrize("kind", ["stream", "list"])
def test_a_full_redis_is_emptied_and_the_simulator_waits(
    serve, start_redis, background, data, kind
):
    redis_server = start_redis("--maxmemory", "4mb")
    url = f"{redis_server.url}?{kind}=reports"
    simulator = background("sim", "--targets", 2000, "--steps", 40, "--per-entry", 100, "--to", url)
    assert b"waiting for Redis" in simulator.stderr.readline()
    server = serve("serve", url, "--data", data, *OFTEN)
    assert simulator.wait(PATIENCE_S) == 0
    server.wait_for(received=80_000)
    assert server.stop() == 0
    assert parse_account(server.log()) == (80_000, {})


# Dead letters


def letters_of(server):
    return [json.loads(line) for line in server.get("/api/rejected").splitlines()]


def test_dead_letters_give_the_place_and_reason_once(serve_queue, redis_server, data):
    flags = ["--data", data, *NEVER_AGAIN]
    server = serve_queue(*flags, "--parallelism", 1)
    server.wait_for(checkpoints=1)
    records = ['{"lon":1,"lat":91}', "not JSON", "not JSON", "x" * 5000]
    ids = [redis_server.add(record) for record in records]
    server.wait_for(rejected=4)
    server.crash("redis.0")
    server.kill()
    server = serve_queue(*flags, "--parallelism", 2)
    server.wait_for(rejected=4, healthy=True)

    letters = letters_of(server)
    assert [each["place"] for each in letters] == [f"{redis_server.url}: entry {id}" for id in ids]
    assert [each["reason"] for each in letters] == ["bad_position", *["malformed"] * 3]
    assert [each["record"] for each in letters] == [record[:4096] for record in records]
    assert '"91"' in letters[0]["cause"]
    on_disk = "".join(path.read_text() for path in sorted(data.glob("rejected/*.jsonl")))
    assert on_disk == server.get("/api/rejected")


def test_only_the_newest_dead_letters_are_kept(serve_queue, redis_server, data):
    for first in range(0, 30_000, 1000):
        redis_server.add("".join(f'{{"n":{n}}}\n' for n in range(first, first + 1000)))
    server = serve_queue("--data", data, "--parallelism", 1)
    server.wait_for(rejected=30_000)
    numbers = [json.loads(letter["record"])["n"] for letter in letters_of(server)]
    assert numbers == list(range(numbers[0], 30_000))
    assert 1 <= sum(map(len, files_in(data / "rejected").values())) / 2**20 <= 2.25
    assert len(server.log().splitlines()) < 200
