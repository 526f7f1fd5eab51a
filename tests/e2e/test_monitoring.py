"""What /api/status, /health and /metrics tell of each task."""

import json
import os
import shutil
import signal
import subprocess
import time

import pytest

from harness import ROOT, node, stream, wait_until, write_topology
from model import jsonl, report
from web_client import wait_for_status

REPORTS = [report(str(i), 0, i, 0) for i in range(40)]
BAD = 'bad\n{"lon": 0, "lat": 91}\n{"lon": 0, "lat": 92}\n'


@pytest.fixture
def start(serve, redis_server, tmp_path):
    """Serves a spout and a grid of two tasks, which have room for 10 targets each."""

    def start():
        spout = node("queue", "redis", 1, "process", url=redis_server.url)
        grid = node("grid", "grid", 2, "process", expire="never", max_targets=20)
        topology = write_topology(tmp_path, [spout], [grid])
        server = serve("run", topology, "--checkpoint-interval", 0.1)
        server.wait_for(healthy=True)
        return server

    return start


@pytest.fixture
def fed(start, redis_server):
    server = start()
    redis_server.add(jsonl(REPORTS) + BAD)
    server.wait_for(received=43, dropped=20, targets=20)
    return server


def metrics(server):
    lines = [line.split(" ") for line in server.get("/metrics").splitlines() if line[0] != "#"]
    samples = {name.removeprefix("updraft_"): float(value) for name, value in lines}
    assert len(samples) == len(lines), "a sample is listed twice"
    return samples


def of_task(samples, name, task, reason=None):
    labels = f'task="{task["name"]}"' + (f',reason="{reason}"' if reason else "")
    return samples[f"{name}{{{labels}}}"]


def assert_health(server, problems):
    server.wait_for(problems=problems, healthy=not problems)
    status, _, body = server.request("/health")
    assert status == (503 if problems else 200)
    assert json.loads(body) == {"healthy": not problems, "problems": problems}
    assert metrics(server)["healthy"] == (not problems)


def test_the_tasks_accounts_add_up_and_the_metrics_agree(fed):
    status, samples = fed.status(), metrics(fed)
    spout, *grids, web = status["tasks"]
    rejections = {"malformed": 1, "bad_position": 2}
    assert status["reasons"] == {**rejections, "too_many_targets": 20}
    assert status["accepted"] == samples["records_accepted_total"] == 20
    assert (spout["kind"], spout["type"], spout["reasons"]) == ("spout", "redis", rejections)
    assert spout["received"] == of_task(samples, "records_received_total", spout) == 43
    assert spout["emitted"] == of_task(samples, "records_emitted_total", spout) == 40
    for reason, count in {**rejections, "bad_time": 0}.items():
        assert of_task(samples, "records_rejected_total", spout, reason) == count
    assert sum(grid["consumed"] for grid in grids) == 40
    for grid in grids:
        assert (grid["kind"], grid["type"], grid["state"]) == ("bolt", "grid", "running")
        assert grid["consumed"] == of_task(samples, "records_consumed_total", grid)
        assert grid["accepted"] == of_task(samples, "targets", grid) == 10
        dropped = of_task(samples, "records_dropped_total", grid, "too_many_targets")
        assert grid["dropped"] == dropped == grid["consumed"] - 10
        assert of_task(samples, "task_up", grid) == 1
    assert web["name"] == "web" and len({task["pid"] for task in status["tasks"]}) == 4


def test_the_metrics_show_what_a_bolt_rejects(serve, redis_server, tmp_path):
    spout = node("queue", "redis", url=redis_server.url)
    bolts = [node("move", "map", set="lat=lat + 100"), node("grid", "grid")]
    streams = [stream("queue", "move"), stream("move", "grid")]
    server = serve("run", write_topology(tmp_path, [spout], bolts, streams))
    redis_server.add(jsonl(REPORTS))
    server.wait_for(rejected=40)
    mover = {"name": "move.0"}
    assert of_task(metrics(server), "records_rejected_total", mover, "bad_position") == 40


def test_promtool_accepts_the_metrics(fed):
    promtool = shutil.which("promtool") or shutil.which("promtool", path=ROOT / "build" / "tools")
    if not promtool:
        pytest.skip("promtool is neither on PATH nor in build/tools")
    _, headers, body = fed.request("/metrics")
    result = subprocess.run([promtool, "check", "metrics"], input=body, capture_output=True)
    assert (result.returncode, result.stdout + result.stderr) == (0, b"")
    assert headers["Content-Type"].startswith("text/plain; version=0.0.4")


def test_rates_and_latency_rise_with_a_feed_and_fall_in_silence(start, redis_server):
    server = start()

    def figures(status):
        spout, *grids, _ = status["tasks"]
        rates = [task["records_per_second"] for task in (spout, *grids)]
        return [status["reports_per_second"], *rates, *(grid["latency_ms"] for grid in grids)]

    wait_until(lambda: redis_server.add(jsonl(REPORTS)) and all(figures(server.status())))
    status = wait_for_status(server, lambda status: not any(figures(status)))
    samples = metrics(server)
    for grid in status["tasks"][1:3]:
        assert of_task(samples, "latency_seconds_sum", grid) > 0
        assert of_task(samples, "latency_seconds_count", grid) > 0


def test_lag_and_backlog_show_a_stalled_bolt_and_then_clear(serve, redis_server, tmp_path):
    pipe = tmp_path / "pipe.jsonl"
    os.mkfifo(pipe)
    an_hour_ago = int(time.time() - 3600) * 1000
    line = json.dumps({"id": "a", "lon": 1, "lat": 2, "note": "x" * 200}) + "\n"
    for i in range(1500):
        redis_server.add(line * 200, id=f"{an_hour_ago}-{i}")
    spout = node("queue", "redis", url=redis_server.url)
    topology = write_topology(tmp_path, [spout], [node("out", "records", out=pipe)])
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb"):
        server = serve("run", topology)
        try:
            status = wait_for_status(server, lambda status: status["tasks"][0]["backlog_entries"])
            spout, samples = status["tasks"][0], metrics(server)
        finally:
            reader = subprocess.Popen(["cat", pipe], stdout=subprocess.DEVNULL)
        assert spout["lag_ms"] >= 3_600_000 and of_task(samples, "lag_seconds", spout) >= 3600
        assert 0 < of_task(samples, "queue_backlog_entries", spout) <= 1500

        def has_caught_up(status):
            spout, bolt, _ = status["tasks"]
            behind = spout["lag_ms"], spout["backlog_entries"], bolt["lag_ms"]
            return bolt["consumed"] == 300_000 and not any(behind)

        wait_for_status(server, has_caught_up)
        assert server.stop() == 0
    reader.wait()


@pytest.mark.parametrize("victim", range(4), ids=["spout", "grid 0", "grid 1", "web"])
def test_a_restart_is_counted_against_the_task_that_died(fed, victim):
    before = fed.status()["tasks"][victim]
    os.kill(before["pid"], signal.SIGKILL)
    wait_until(lambda: not os.path.exists(f"/proc/{before['pid']}"))
    status = fed.wait_for(restarts=1, healthy=True, received=43, dropped=20)
    samples = metrics(fed)
    expected = [int(i == victim) for i in range(4)]
    assert [task["restarts"] for task in status["tasks"]] == expected
    assert status["tasks"][victim]["pid"] != before["pid"]
    counted = [of_task(samples, "task_restarts_total", task) for task in status["tasks"][:3]]
    assert [*counted, samples["web_restarts_total"]] == expected
    assert samples["recoveries_total"] == sum(counted)


def test_health_fails_and_viewers_are_told_while_redis_is_down(start, redis_server, watch):
    server = start()
    viewer = watch(server)
    assert_health(server, [])
    redis_server.stop()
    assert_health(server, ["Redis is unavailable"])
    viewer.wait_until(lambda: viewer.status["problems"] == ["Redis is unavailable"])
    redis_server.start()
    assert_health(server, [])
    viewer.wait_until(lambda: viewer.status["healthy"])


def test_checkpoints_and_viewers_are_counted(fed, watch):
    status = wait_for_status(fed, lambda status: status["checkpoints"])
    viewers = [watch(fed), watch(fed)]
    samples = metrics(fed)
    assert samples["checkpoints_total"] >= status["checkpoints"] and status["last_checkpoint"]
    assert samples["last_checkpoint_timestamp_seconds"] == pytest.approx(time.time(), abs=3600)
    assert samples["viewers"] == 2
    viewers[0].close()
    wait_until(lambda: metrics(fed)["viewers"] == 1)
