"""Crashes while a file or a pipe is being read."""

import contextlib
import subprocess

import psutil
import pytest

from harness import PATIENCE_S, parse_account, parse_cells, run_density, run_updraft, wait_until
from model import LIVE, WORLD, density, jsonl, report
from recovery import KEEP_ALL, OFTEN, REPORTS, add, newest_checkpoint, report_cells

pytest_plugins = ["recovery_fixtures"]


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
