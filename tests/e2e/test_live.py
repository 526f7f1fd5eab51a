"""What a viewer sees, and how time moves, while the input goes on."""

import json
import os
import random
import signal
import subprocess
import time
from collections import Counter
from datetime import datetime

import psutil
import pytest

from harness import node, wait_until, write_topology
from model import LIVE, MEASURES, START_MS, WORLD, Grid, density, jsonl, report, scene, units
from viewer import DELTA, SNAPSHOT

GLOBE = [-180, -90, 180, 90]
DEFAULT_LEVEL = 12  # Where the live grid is 256 x 128.
PACIFIC = Grid.over([170, -10, -170, 10], 40, 40)
# An area, a size, and the finest level of the live grid that fits them.
VIEWS = [
    (GLOBE, [1024, 512], 10),
    (GLOBE, [1, 1], 20),
    ([170, -10, -170, 10], [300, 300], 8),
    ([-175, 0, -171, 9], [100, 1000], 7),
    ([179.9, -0.1, -179.9, 0.1], [1024, 1024], 0),
    ([170, -90, 160, 90], [600, 600], 11),
]


def occupancy(reports, level=DEFAULT_LEVEL):
    return density(reports, "occupancy", LIVE, level=level)


@pytest.fixture
def serve_queue(serve, redis_server, tmp_path):
    """Serves the stream `reports` through one spout and three tasks of a grid."""

    def start(placement="process", **options):
        spout = node("queue", "redis", 1, placement, url=redis_server.url)
        grid = node("grid", "grid", 3, placement, **{"expire": "never", **options})
        return serve("run", write_topology(tmp_path, [spout], [grid]), "--frame-rate", 60)

    return start


@pytest.mark.parametrize(
    "measure, placement", [("occupancy", "thread"), *((each, "process") for each in MEASURES)]
)
def test_snapshots_and_deltas_add_up_to_the_model(
    serve_queue, redis_server, watch, measure, placement
):
    reports = scene(5, PACIFIC, 3000)
    if measure == "seconds":  # Live, a late report adds no time.
        reports = sorted(reports, key=lambda each: each.t)
    server = serve_queue(placement, measures=MEASURES)
    viewers = []
    for end in (1000, 2000, 3000):
        # Viewers join before any report, and also while others already watch their view.
        for area, size, level in VIEWS:
            viewers.append((watch(server), area))
            viewers[-1][0].look(area, size, measure)
            assert viewers[-1][0].header.level == level
        redis_server.add(jsonl(reports[end - 1000 : end]))
        levels = {level: density(reports[:end], measure, LIVE, level=level) for *_, level in VIEWS}
        for viewer, _ in viewers:
            viewer.wait_for_cells(levels[viewer.header.level])

    for viewer, area in viewers:
        inside = [each for each in reports if Grid.over(area, 1, 1).cell(each.lon, each.lat)]
        assert inside
        assert all(viewer.sees(LIVE.cell(e.lon, e.lat, viewer.header.level)) for e in inside)
    assert viewers[0][0].header.kind == DELTA


def test_a_viewer_that_pans_and_zooms_during_a_feed_ends_up_right(serve_queue, redis_server, watch):
    reports, rng = scene(5, PACIFIC, 3000), random.Random(1)
    viewer = watch(serve_queue())
    for first in range(0, len(reports), 50):
        redis_server.add(jsonl(reports[first : first + 50]))
        area, size, _ = rng.choice(VIEWS)
        viewer.send(json.dumps({"area": area, "size": size}))
    viewer.send(json.dumps({"area": [160, -20, -160, 20], "size": [256, 256]}))
    viewer.wait_until(lambda: viewer.header.level == 9)
    viewer.wait_for_cells(occupancy(reports, 9))


def test_an_odd_grid_across_180_is_seen_whole(serve_queue, redis_server, watch):
    grid = PACIFIC._replace(columns=1000, rows=333)
    reports = scene(5, PACIFIC, 3000)
    redis_server.add(jsonl(reports))
    viewer = watch(serve_queue(area=grid.area, size=grid.size))
    viewer.look([170, -10, -170, 10], [1000, 333])
    viewer.wait_until(lambda: viewer.cells == density(reports, "occupancy", grid))
    viewer.look([0, 0, 10, 10], [100, 100])
    assert (viewer.cells, viewer.header.columns, viewer.header.rows) == ({}, 0, 0)


@pytest.mark.parametrize("measure", ["occupancy", "reports"])
def test_a_parent_is_the_sum_of_its_children(serve_queue, redis_server, watch, measure):
    reports = scene(5, PACIFIC, 3000)
    redis_server.add(jsonl(reports))
    server = serve_queue(measures=MEASURES)
    server.wait_for(received=len(reports))
    viewer, sums = watch(server), None
    for columns in (1024, 512, 256, 128, 64):
        viewer.look(GLOBE, [columns, columns], measure)
        assert viewer.cells and sums in (None, viewer.cells)
        sums = Counter()
        for (column, row), weight in viewer.cells.items():
            sums[column // 2, row // 2] += weight


def test_colours_hold_still_when_the_hotspot_is_panned_away(serve_queue, redis_server, watch):
    hotspot = [report(f"hot{i}", 0, 10, 10) for i in range(130)]
    redis_server.add(jsonl([*hotspot, report("lone", 0, -100, 10)]))
    server = serve_queue()
    server.wait_for(targets=131)
    viewer = watch(server)
    viewer.look([5, 5, 15, 15], [100, 100])
    assert (list(viewer.cells.values()), viewer.header.peak) == ([130], 200)
    viewer.look([-105, 5, -95, 15], [100, 100])
    assert (list(viewer.cells.values()), viewer.header.peak) == ([1], 200)

    redis_server.add(jsonl(each._replace(end=True) for each in hotspot))
    viewer.wait_until(lambda: viewer.header.peak == 5, "the peak to fall, with its margin")


def test_a_track_over_180_takes_the_short_way(serve_queue, redis_server, watch):
    server = serve_queue(measures=MEASURES)
    track = [report("a", 0, 179.9, 0), report("a", 60, -179.9, 0)]
    redis_server.add(jsonl(track))
    assert server.wait_for(received=2)["extent"][::2] == [179.9, -179.9]
    viewer = watch(server)
    viewer.look(GLOBE, [256, 128], "seconds")
    assert viewer.cells == {(255, 64): 60}


def test_lon_180_is_in_the_last_column_once(serve_queue, redis_server, watch):
    viewer = watch(serve_queue())
    viewer.look([90, -90, -90, 90], [2, 2])
    redis_server.add(report("a", 0, 180, 0).line())
    viewer.wait_until(lambda: viewer.cells)
    assert viewer.cells == {(3, 1): 1}


def test_a_bad_view_is_explained_and_changes_nothing(serve_queue, redis_server, watch):
    complaints = {
        "": "invalid JSON",
        '{"area": [0, 0, 1': "invalid JSON",
        "[]": "object",
        "[" * 3000: "invalid JSON",
        '{"zoom": 3}': "zoom",
        '{"area": [0, 0, 1]}': "area",
        '{"area": [0, 0, 1, "1"]}': "area",
        '{"area": [0, 5, 1, 4]}': "area",
        '{"area": [0, 0, 181, 1]}': "area",
        '{"area": [0, 0, 1e999, 1]}': "area",
        '{"size": [0, 10]}': "size",
        '{"size": [10, 1025]}': "size",
        '{"measure": "heat"}': "occupancy",
        '{"measure": "seconds"}': "seconds",
    }
    viewer = watch(serve_queue())
    for text, complaint in complaints.items():
        viewer.send(text)
        viewer.wait_until(lambda: viewer.errors)
        assert complaint in viewer.errors.pop(), text
    reports = [report("a", 0, 8, 47)]
    redis_server.add(jsonl(reports))
    viewer.wait_for_cells(occupancy(reports))
    assert [header.kind for header in viewer.headers] == [SNAPSHOT, DELTA]


def test_a_huge_message_closes_only_its_own_connection(serve_queue, redis_server, watch):
    server = serve_queue()
    rude, polite = watch(server), watch(server)
    rude.send(" " * 5000)
    rude.wait_until(lambda: rude.close_code)
    assert rude.close_code == 1009
    redis_server.add(report("a", 0, 8, 47).line())
    polite.wait_until(lambda: polite.cells)


def test_viewers_that_stop_reading_cost_little_and_resume(serve, redis_server, watch):
    rng = random.Random(24)
    crowds = [
        [report(f"t{i}", None, rng.randint(-1790, 1790) / 10, rng.randint(-890, -1) / 10)
         for i in range(15_000)]
        for _ in range(2)
    ]
    payloads = [jsonl(crowd) for crowd in crowds]
    # AddressSanitizer would otherwise hold on to freed memory.
    env = {"ASAN_OPTIONS": "quarantine_size_mb=1"}
    server = serve("serve", redis_server.url, "--frame-rate", 60, env=env)
    [web] = [psutil.Process(t["pid"]) for t in server.status()["tasks"] if t["name"] == "web"]
    healthy, *stalled = [watch(server)] + [watch(server, narrow=True) for _ in range(40)]
    healthy.look([0, 60, 20, 80], [64, 64])
    for viewer in stalled:
        viewer.send(json.dumps({"size": [1024, 512]}))

    # Each step has about 60 KB for each stalled viewer: 100 MB in all after the tenth.
    for step in range(50):
        beacon = [report("beacon", None, step % 20, 70)]
        redis_server.add(payloads[step % 2] + jsonl(beacon))
        healthy.wait_for_cells(occupancy(beacon, healthy.header.level))
        stalled[-1].send("a bad view")
        if step == 10:
            settled_bytes = web.memory_info().rss
    assert web.memory_info().rss - settled_bytes < 30 << 20

    resumed = stalled[0]
    expected = occupancy(crowds[1] + beacon, 10)
    resumed.wait_until(lambda: resumed.cells == expected)
    assert resumed.header.kind == SNAPSHOT
    assert len(resumed.headers) < 25


def test_flights_that_have_ended_leave_a_viewer_nothing(updraft, serve_queue, redis_server, watch):
    lines = updraft("sim", "--targets", 500, "--steps", 20).out.splitlines(keepends=True)
    server = serve_queue()
    viewer = watch(server)
    redis_server.add("".join(lines[:3000]))
    viewer.wait_until(lambda: viewer.cells)
    redis_server.add("".join(lines[3000:]))
    assert server.wait_for(received=10_000)["targets"] == 0
    viewer.wait_for_cells({})
    assert server.density() == {}


@pytest.mark.parametrize("seconds", [None, 0], ids=["untimed", "timed long ago"])
def test_a_ghost_expires_in_total_silence(serve, redis_server, watch, seconds):
    server = serve("serve", redis_server.url, "--expire", 1)
    viewer = watch(server)
    redis_server.add(report("ghost", seconds, 8, 47).line())
    viewer.wait_until(lambda: viewer.cells)
    viewer.wait_for_cells({})
    server.wait_for(targets=0, accepted=1)
    assert server.density() == {}


def test_a_ghost_expires_on_a_silent_pipe(serve):
    server = serve("serve", "-", "--expire", 0.2, stdin=subprocess.PIPE)
    server.process.stdin.write(report("ghost", None, 8, 47).line().encode())
    server.process.stdin.flush()
    assert not server.wait_for(accepted=1, targets=0)["finished"]


@pytest.mark.parametrize("quiet", [[], [report("old", 0, 1, 1)]], ids=["always", "after a report"])
def test_a_silent_feed_does_not_stall_expiry(serve, redis_server, quiet):
    feeds = [f"{redis_server.url}?stream={key}" for key in ("quiet", "reports")]
    server = serve("serve", *feeds, "--expire", 3600, "--parallelism", 2)
    for each in quiet:
        redis_server.add(each.line(), "quiet")
    redis_server.add(report("early", 0, 2, 2).line())
    server.wait_for(targets=len(quiet) + 1)
    latest = [report("late", 7200, 3, 3)]
    redis_server.add(jsonl(latest))
    wait_until(lambda: server.density() == density(quiet + latest, "occupancy", WORLD), "expiry")


def test_2099_expires_nobody_and_does_not_freeze_its_target(serve, redis_server):
    server = serve("serve", redis_server.url)
    honest = [report("a", 0, 1, 1), report("b", 0, 2, 2), report("b", 1, 4, 4)]
    redis_server.add(jsonl(honest[:2]))
    redis_server.add('{"id":"b","t":"2099-01-01T00:00:00Z","lon":3,"lat":3}')
    assert server.wait_for(received=3)["time"].startswith("2023")
    assert sum(server.density().values()) == 2
    redis_server.add(jsonl(honest[2:]))
    server.wait_for(received=4)
    assert server.density() == density(honest, "occupancy", WORLD)


def test_a_misdated_report_that_starts_a_feed_outlives_the_next(serve, redis_server):
    server = serve("serve", redis_server.url)
    redis_server.add('{"id":"early","t":"2099-01-01T00:00:00Z","lon":3,"lat":3}')
    server.wait_for(targets=1)
    redis_server.add(jsonl([report("a", 0, 1, 1), report("b", 400, 2, 2)]))
    server.wait_for(received=3)
    assert sum(server.density().values()) == 3
    redis_server.add(jsonl([report("b", 1100, 2, 2)]))
    wait_until(lambda: sum(server.density().values()) == 1, "expiry")


def test_time_does_not_run_on_while_a_backlog_is_being_read(serve, redis_server, tmp_path):
    count, expire_s = 200_000, 0.1
    for _ in range(count // 2000):
        redis_server.add(report("a", 0, 1, 1).line() * 2000)
    os.mkfifo(tmp_path / "out")
    with open(tmp_path / "out", "rb", opener=lambda path, _: os.open(path, os.O_NONBLOCK)) as pipe:
        spout = node("queue", "redis", url=redis_server.url)
        bolts = [node("grid", "grid", expire=expire_s), node("out", "records", out=pipe.name)]
        server = serve("run", write_topology(tmp_path, [spout], bolts))

        def assert_time_stands_still():
            time.sleep(5 * expire_s)  # There is no event to wait for.
            assert server.status()["received"] < count
            assert sum(server.density().values()) == 1

        # First a sink that nobody reads holds the spout back, and then Redis does.
        server.wait_for(targets=1)
        assert_time_stands_still()
        redis_server.process.send_signal(signal.SIGSTOP)
        os.set_blocking(pipe.fileno(), True)
        reader = subprocess.Popen("cat", stdin=pipe, stdout=subprocess.DEVNULL)
        try:
            assert_time_stands_still()
        finally:
            redis_server.process.send_signal(signal.SIGCONT)
        server.wait_for(received=count, targets=0)
        assert server.stop() == 0
        reader.wait()


@pytest.mark.parametrize("parallelism", [1, 3])
def test_a_live_queue_expires_as_the_model_does(serve, redis_server, parallelism):
    reports = scene(6, PACIFIC, 25_000)
    # Nobody is due to expire in the first minutes of silence after the last report.
    kept = [each for each in reports if not 1800 < (each.t - START_MS) / 1000 < 2000]
    for first in range(0, len(kept), 500):
        redis_server.add(jsonl(kept[first : first + 500]), id=f"{START_MS + first}-0")
    server = serve("serve", redis_server.url, "--expire", 1800, "--readers", parallelism)
    server.wait_for(received=len(kept))
    expected = density(kept, "occupancy", PACIFIC, 1800)
    wait_until(lambda: server.density(PACIFIC.area, PACIFIC.size) == expected, "the model's grid")


@pytest.mark.parametrize(
    "flags, expire",
    [(["--speed", 5000], 600), (["--speed", "max"], None), (["--speed", "max", "--expire", 9], 9)],
)
def test_a_served_file_ends_as_the_model_does(serve, watch, tmp_path, flags, expire):
    reports = scene(5, PACIFIC, 3000)
    (tmp_path / "unsorted.jsonl").write_text(jsonl(reports))
    server = serve("serve", tmp_path / "unsorted.jsonl", "--measure", "seconds,targets", *flags)
    status = server.wait_for(finished=True)
    assert (status["measure"], status["accepted"]) == ("reports", len(reports))
    assert server.density() == density(reports, "occupancy", WORLD, expire)
    viewer = watch(server)
    for measure in MEASURES:
        viewer.look(GLOBE, [1024, 512], measure)
        assert viewer.cells == density(reports, measure, LIVE, expire, level=10), measure


def test_an_unsorted_file_is_replayed_in_time_order(serve, watch, tmp_path):
    track = [report("a", second, second, 0) for second in range(100)]
    (tmp_path / "backwards.jsonl").write_text(jsonl(reversed(track)))
    viewer = watch(serve("serve", tmp_path / "backwards.jsonl", "--speed", 50))
    columns = []
    while not viewer.status["finished"]:
        columns += [column for column, _ in viewer.cells]
        viewer.receive()
    assert columns == sorted(columns) and len(set(columns)) > 1
    viewer.wait_for_cells({LIVE.cell(units(99), 0, DEFAULT_LEVEL): 1})
    assert datetime.fromisoformat(viewer.status["time"]).timestamp() * 1000 == track[-1].t
