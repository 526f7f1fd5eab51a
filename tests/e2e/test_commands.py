"""The command line: help, exit statuses, and what is left when a command stops."""

import json
import os
import pathlib
import select
import signal
import subprocess
import tempfile

import psutil
import pytest

from harness import BINARY, PATIENCE_S, ROOT, is_alive, wait_until
from viewer import DELTA

POINTS = "lon,lat\n1,2\n"


def test_the_reference_page_is_current(updraft):
    assert (ROOT / "docs" / "reference.md").read_text() == updraft("help", "reference").out


@pytest.mark.parametrize("command", ["demo", "serve", "density", "query", "sim", "run", "check"])
def test_every_command_has_help(updraft, command):
    assert command in updraft("--help").out
    assert f"updraft {command}" in updraft(command, "--help").out


@pytest.mark.parametrize(
    "arguments, status, cause",
    [
        ("", 2, "density"),
        ("heat", 2, "heat"),
        ("help heat", 2, "heat"),
        ("density", 2, "INPUT"),
        ("density - --colour red", 2, "--colour"),
        ("density - --size", 2, "--size"),
        ("density - --size 10", 2, "--size"),
        ("density - --size 10x-1", 2, "--size"),
        ("density - --size 16777217x1", 2, "--size"),
        ("density - --area 0,0,1", 2, "--area"),
        ("density - --area 0,0,0,1", 2, "--area"),
        ("density - --area 180,0,-180,1", 2, "--area"),
        ("density - --area 0,0,1,91", 2, "--area"),
        ("density - --area nan,0,1,1", 2, "--area"),
        ("density - --measure heat", 2, "occupancy"),
        ("density - --expire 0", 2, "--expire"),
        ("density - --expire nan", 2, "--expire"),
        ("density - --parallelism 65", 2, "--parallelism"),
        ("density - --out heat.gif", 2, ".png"),
        ("density - --out heat.png --size 100000x100000", 2, "PNG"),
        ("query - --count=3", 2, "--count"),
        ("query - --format xml", 2, "geojson"),
        ("query - --timezone Mars/Olympus", 2, "--timezone"),
        ("query - --encoding klingon", 2, "klingon"),
        ("query - --columns a,b", 2, "--columns"),
        ("serve --port 65536", 2, "--port"),
        ("serve --speed 0", 2, "--speed"),
        ("check absent.json", 2, "absent.json"),
        ("query absent.csv", 1, "absent.csv"),
        ("query .", 1, "directory"),
        ("query - --lon easting", 1, "easting"),
        ("query - --out absent/out.csv", 1, "absent/out.csv"),
        ("query - --out /dev/full", 1, "space"),
    ],
)
def test_failures_have_a_status_and_a_cause(updraft, tmp_path, arguments, status, cause):
    result = updraft(*arguments.split(), stdin=POINTS, status=status, cwd=tmp_path)
    assert cause in result.err
    assert result.out == "" and list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    "arguments",
    ["help", "--version", "keygen key", f"check {ROOT}/examples/word-count/topology.json"],
)
def test_a_short_answer_that_cannot_be_written_is_a_failure(tmp_path, arguments):
    with open("/dev/full", "w") as full:
        result = subprocess.run(
            [BINARY, *arguments.split()], stdout=full, stderr=subprocess.PIPE, cwd=tmp_path
        )
    assert result.returncode == 1 and b"space" in result.stderr


def test_a_port_in_use_is_a_failure(updraft, serve):
    port = serve("serve").port
    assert str(port) in updraft("serve", "--port", port, status=1).err


def test_a_reader_that_hangs_up_ends_the_command_quietly(background, tmp_path):
    (tmp_path / "points.csv").write_text(POINTS + "1,2\n" * 200_000)
    process = background("query", tmp_path / "points.csv", "--format", "jsonl")
    process.stdout.readline()
    process.stdout.close()
    assert process.wait(PATIENCE_S) == -signal.SIGPIPE
    assert process.stderr.read() == b""


def test_output_waits_for_a_full_pipe_that_does_not_block(tmp_path):
    path = tmp_path / "in.csv"
    path.write_text("lon,lat\n" + "1,2\n" * 200_000)
    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    with subprocess.Popen([BINARY, "query", path], stdout=writing) as job, open(reading) as pipe:
        wait_until(lambda: not select.select([], [writing], [], 0)[1], "the pipe to fill")
        os.close(writing)
        assert len(pipe.readlines()) == 200_001
    assert job.returncode == 0


def test_an_interrupted_job_leaves_no_output_or_process(background, tmp_path):
    process = background("density", "-", "--out", tmp_path / "heat.csv")
    # More than a pipe holds, so that the job has begun when this returns.
    process.stdin.write((POINTS + "1,2\n" * 100_000).encode())
    children = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(signal.SIGINT)
    assert process.wait(PATIENCE_S) == -signal.SIGINT
    assert not any(map(is_alive, children))
    assert list(tmp_path.iterdir()) == []


@pytest.fixture
def temporary_folder():
    """Its path is short enough for a Unix socket."""
    with tempfile.TemporaryDirectory() as folder:
        yield pathlib.Path(folder)


@pytest.fixture
def start_demo(temporary_folder, serve):
    def start(targets):
        server = serve("demo", "--targets", targets, env={"TMPDIR": str(temporary_folder)})
        server.wait_for(flights=True)
        return server, psutil.Process(server.process.pid).children(recursive=True)

    return start


@pytest.mark.parametrize(
    "how", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP], ids=lambda how: how.name
)
def test_the_demo_moves_and_then_leaves_nothing(start_demo, temporary_folder, watch, how):
    server, children = start_demo(300)
    assert "redis-server" in [child.name() for child in children]
    assert list(temporary_folder.iterdir())
    viewer = watch(server)
    viewer.wait_until(lambda: sum(viewer.cells.values()) > 250)
    earlier = dict(viewer.cells)
    viewer.wait_until(lambda: set(earlier) - set(viewer.cells) and viewer.header.kind == DELTA)

    assert server.stop(how) == 0, server.log()
    assert not any(map(is_alive, children))
    assert list(temporary_folder.iterdir()) == []


def test_a_demo_that_is_killed_takes_its_processes_with_it(start_demo):
    server, children = start_demo(10)
    server.process.kill()
    server.process.wait()
    wait_until(lambda: not any(map(is_alive, children)), "the children to end")


@pytest.mark.parametrize(
    "request_body, count",
    [
        ({"count": 20, "area": [5, 45, 11, 48]}, 20),
        ({"start": [6, 46], "end": [10, 47], "start_vector": [9e4, 0], "end_vector": [9e4, 0]}, 1),
    ],
    ids=["random", "drawn"],
)
def test_requested_flights_appear_and_drain(start_demo, watch, request_body, count):
    server, _ = start_demo(0)
    viewer = watch(server)
    viewer.look([5, 45, 11, 48], [64, 64])
    body = json.dumps({**request_body, "seconds": 1}).encode()
    status, _, answer = server.request("/api/flights", body)
    assert (status, json.loads(answer)) == (202, {"launched": count})
    viewer.wait_until(lambda: sum(viewer.cells.values()) == count, "the flights")
    viewer.wait_for_cells({})
    server.wait_for(targets=0)
