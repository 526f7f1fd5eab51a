"""Thousands of viewers over a hundred viewports, while the map is busy and once it is still."""

import itertools
import json
import time
from collections.abc import Iterator

from harness.failure import require_equal
from harness.live import RateMeter, Server, feeding, serving, take_counts
from harness.processes import Child, started
from harness.redis_server import private_queue
from harness.settings import Settings, helper
from harness.table import Row, at_least, at_most
from harness.usage import ProcessorMeter

FRAME_RATE_HZ = 10
QUIETING_S = 4  # The status reports a falling rate for a while after the feed stops.

# The viewports overlap, each a tile east or north of the one before. They lie over the South
# Pacific, where flights have no airports to crowd round, and so spread out.
TILE_CELLS = 64
TILE_DEGREES = 360 / 128
WEST, SOUTH = -50 * TILE_DEGREES, -23 * TILE_DEGREES
VIEWS_EACH_WAY = 10
VIEW_COLUMNS, VIEW_ROWS = 8, 5  # In tiles.

# Every target changes cells in every frame, and this many make the frames average 20 KB.
TARGETS = 23_000
SPEED = 300


def _views() -> Iterator[str]:
    size = [VIEW_COLUMNS * TILE_CELLS, VIEW_ROWS * TILE_CELLS]
    for column, row in itertools.product(range(VIEWS_EACH_WAY), repeat=2):
        west, south = WEST + column * TILE_DEGREES, SOUTH + row * TILE_DEGREES
        # Just short of the next tiles, which an edge would bring in.
        east = west + (VIEW_COLUMNS - 1 / TILE_CELLS) * TILE_DEGREES
        north = south + (VIEW_ROWS - 1 / TILE_CELLS) * TILE_DEGREES
        yield json.dumps({"area": [west, south, east, north], "size": size})


def _scene() -> list[object]:
    east = WEST + (VIEWS_EACH_WAY - 1 + VIEW_COLUMNS) * TILE_DEGREES
    north = SOUTH + (VIEWS_EACH_WAY - 1 + VIEW_ROWS) * TILE_DEGREES
    area = f"{WEST},{SOUTH},{east},{north}"
    return ["--area", area, "--speed", SPEED, "--interval", 1 / FRAME_RATE_HZ]


def _measure_busy(server: Server, crowd: Child, viewers: int, duration_s: float) -> list[Row]:
    feed = RateMeter(server)
    take_counts(crowd)
    server_meter, crowd_meter = ProcessorMeter(server.child), ProcessorMeter(crowd)
    time.sleep(duration_s)
    server_percent, crowd_percent = server_meter.percent_of_core(), crowd_meter.percent_of_core()
    counts = take_counts(crowd)
    require_equal("the number of different viewports", counts["viewports"], VIEWS_EACH_WAY**2)

    name, frames = f"{viewers:,} viewers", max(counts["frames"], 1)
    mean_hz = counts["frames"] / viewers / counts["seconds"]
    worst_hz = counts["fewest_frames"] / counts["seconds"]
    return [
        # The allowances cover a frame that falls just outside the time measured.
        Row(f"{name}: frames, mean", mean_hz, "Hz", target=at_least(0.99 * FRAME_RATE_HZ)),
        Row(f"{name}: frames, worst", worst_hz, "Hz", target=at_least(0.98 * FRAME_RATE_HZ)),
        Row(f"{name}: mean frame", counts["frame_bytes"] / frames / 1e3, "KB", target=at_least(19)),
        Row(f"{name}: snapshots", 100 * counts["snapshots"] / frames, "% of frames"),
        Row(f"{name}: feed", feed.millions_per_s(), "M/s"),
        Row(f"{name}: server", server_percent, "% of a core"),
        Row(f"{name}: the viewers themselves", crowd_percent, "% of a core"),
    ]


def _measure_idle(server: Server, crowd: Child, viewers: int, duration_s: float) -> Row:
    time.sleep(QUIETING_S)
    meter = ProcessorMeter(server.child)
    time.sleep(duration_s)
    percent = meter.percent_of_core()
    take_counts(crowd)  # It would have ended if a viewer had been disconnected.
    return Row(f"{viewers:,} viewers: idle server", percent, "% of a core", target=at_most(1))


def measure(settings: Settings) -> Iterator[Row]:
    viewers = settings.choose(full=5000, quick=200)
    duration_s = settings.choose(full=20, quick=2)
    with (
        private_queue() as queue,
        serving(queue.url, "--frame-rate", FRAME_RATE_HZ) as server,
        started([helper("viewers"), server.port, viewers, *_views()]) as crowd,
    ):
        take_counts(crowd)  # It answers once all are connected.
        with feeding(server, queue, TARGETS, *_scene()):
            rows = _measure_busy(server, crowd, viewers, duration_s)
        rows.append(_measure_idle(server, crowd, viewers, duration_s))
    yield from rows
