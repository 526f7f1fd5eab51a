"""What the supervisor does when a process dies, hangs, stalls or is told to stop."""

import contextlib
import ctypes
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from harness import PATIENCE_S, node, parse_account, wait_until, write_topology
from model import LIVE, WORLD, density
from recovery import NEVER_AGAIN, REPORTS, add, in_parallel, report_cells

pytest_plugins = ["recovery_fixtures"]


@pytest.mark.parametrize(
    "task, how",
    [("redis.1", signal.SIGKILL), ("grid.0", signal.SIGKILL), ("grid.1", signal.SIGSTOP)],
)
def test_tasks_recover_without_any_option_and_viewers_stay(
    serve_queue, redis_server, watch, assert_holds, task, how
):
    server = serve_queue(*in_parallel(2))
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
    server = serve_queue("--hung-after", 2, *in_parallel(2))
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
            workers = set(server.workers()) - {web}
            # After this, a child may be the leak checker, whose death would hang the program.
            if "crash loop" in server.log():
                return True
            for worker in workers:
                worker.kill()
        return "crash loop" in server.log()

    wait_until(kill_tasks, "the run to give up")
    assert server.process.wait(PATIENCE_S) == 1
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
