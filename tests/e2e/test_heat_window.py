"""The heatmap of the last so many minutes, as a viewer sees it."""

import pytest

from dataflow import SHAPES, sql
from harness import node, parse_cells, stream, write_topology
from model import LIVE, START_MS, Grid, in_time, jsonl, report, scene
from recovery import GLOBE, OFTEN

PACIFIC = Grid.over([170, -10, -170, 10], 40, 40)
LEVEL = 10
PANE_MS = 600_000  # Of a window of ten hours: so long that no silence in a test drains one.
WEIGHTS = {
    "reports": "total(t >= first)",
    "targets": "count(DISTINCT iif(t >= first, id, NULL))",
    "seconds": "total(max(0, min(next, t + 7200000) - max(t, first)) * (NOT ends)) / 1000",
}
WINDOWED = list(WEIGHTS)


def sixty_hours():
    hour = scene(5, PACIFIC, 6000)
    return [each._replace(t=START_MS + (each.t - START_MS) * 60) for each in hour]


def recent(reports, measure, grid, level=0):
    """SQLite's cells for a window of ten hours and an expiry of two."""
    first = (max(each.t for each in reports) // PANE_MS - 60) * PANE_MS
    rows = [dict(zip("xy", grid.cell(each.lon, each.lat, level) or [None, None]),
                 id=each.id, t=each.t, ends=each.end, first=first) for each in reports]
    cells = sql(f"""
        SELECT x, y, {WEIGHTS[measure]} weight
        FROM (SELECT *, lead(t) OVER (PARTITION BY id ORDER BY t, rowid) next FROM r)
        WHERE x NOT NULL GROUP BY x, y HAVING weight > 0""", r=rows)
    return {(cell["x"], cell["y"]): cell["weight"] for cell in cells}


def test_viewers_agree_with_sqlite_through_a_crash_and_rescaling(
    serve, redis_server, watch, tmp_path
):
    reports = [each for each in sixty_hours() if each.t < START_MS + 56 * 3_600_000]

    def start(*shape):
        grid = node("grid", "grid", *shape, measures=WINDOWED, window="10h", expire=7200)
        topology = write_topology(tmp_path, [node("queue", "redis", url=redis_server.url)], [grid])
        server = serve("run", topology, "--frame-rate", 60, "--data", tmp_path / "data", *OFTEN)
        viewers = {measure: watch(server) for measure in WINDOWED}
        for measure, viewer in viewers.items():
            viewer.look(GLOBE, [1024, 512], measure)
        return server, viewers

    def feed(first, end):
        # Time stands just after a pane's start, so the silence that follows drains nothing soon.
        newest = max(each.t for each in sent + reports[first:end])
        clock = report("clock", 0, 0, 0)._replace(t=newest + -newest % PANE_MS)
        more = [*reports[first:end], clock]
        sent.extend(more)
        redis_server.add(jsonl(more))
        for measure, viewer in viewers.items():
            counted = list(in_time(sent)) if measure == "seconds" else sent
            viewer.wait_for_cells(recent(counted, measure, LIVE, LEVEL))
            assert viewer.cells

    sent = []
    server, viewers = start(4, "process")
    feed(0, 1500)
    feed(1500, 2000)
    server.crash("grid.1")
    feed(2000, 4000)
    assert server.stop() == 0
    server, viewers = start(1, "thread")
    feed(4000, 4100)
    feed(4100, len(reports))


def test_heat_drains_while_the_feed_is_silent(serve, redis_server, watch):
    server = serve("serve", redis_server.url, "--window", "1h", "--frame-rate", 60)
    assert {"measure": "reports", "window_ms": 3_600_000}.items() <= server.status().items()
    viewer = watch(server)
    viewer.look(GLOBE, [1024, 512], "reports")
    redis_server.add(jsonl([report("a", 0, 8, 47), report("b", 0, 9, 9)._replace(t=4070908800000)]))
    viewer.wait_until(lambda: viewer.cells)
    assert list(viewer.cells.values()) == [1]
    # The first pane, of a minute, ends at 40 s. Only silence takes time the rest of the way.
    last = report("c", 3639.95, 100, 0)
    redis_server.add(last.line())
    viewer.wait_for_cells({LIVE.cell(last.lon, last.lat, LEVEL): 1})


def test_weights_of_all_time_outlast_a_run_with_a_window(serve, redis_server, watch, tmp_path):
    for seconds, flags, weight in [(0, [], 1), (3000, ["--window", "10m"], 1), (6000, [], 3)]:
        redis_server.add(report("a", seconds, 8, 47).line())
        server = serve("serve", redis_server.url, "--measure", "reports", "--no-history",
                       "--data", tmp_path, *flags)
        server.wait_for(received=seconds // 3000 + 1)
        viewer = watch(server)
        viewer.look(GLOBE, [1024, 512], "reports")
        assert list(viewer.cells.values()) == [weight]
        assert server.stop() == 0


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_a_file_gives_the_heat_of_its_last_hours(updraft, tmp_path, shape):
    reports = sixty_hours()
    (tmp_path / "in.jsonl").write_text(jsonl(reports))
    for measure in WINDOWED:
        grid = node("grid", "grid", *shape, area=PACIFIC.area, size=PACIFIC.size, measures=measure,
                    window=36000, expire=7200)
        streams = [stream("in", "grid"), stream("grid", "out")]
        topology = write_topology(tmp_path, [node("in", "file", 2, path=tmp_path / "in.jsonl")],
                                  [grid, node("out", "raster")], streams)
        assert parse_cells(updraft("run", topology).out) == recent(reports, measure, PACIFIC)


def test_a_window_needs_a_length_and_a_measure(updraft, tmp_path):
    assert "such as 10m" in updraft("serve", "--window", "never", status=2).err
    topology = write_topology(tmp_path, [node("in", "redis")], [node("grid", "grid", window="1m")])
    assert "reports, targets and seconds" in updraft("check", topology, status=2).err
