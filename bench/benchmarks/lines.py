"""Files of lines in WKT and OpenStreetMap's XML, and how time grows at ten times the size."""

from collections.abc import Iterator

from harness import inputs
from harness.failure import require_equal
from harness.settings import UPDRAFT, Settings
from harness.table import TIME_GROWTH, Peer, Row
from harness.timing import best_process

VERTICES = 10


def _time_s(settings: Settings, form: str, lines: int) -> float:
    roads = inputs.feed(form, lines, lines * VERTICES)
    roads.warm()
    command = [UPDRAFT, "query", roads.path, "--count", "--filter", "BBOX(geom, -128, 20, -64, 52)"]
    seconds, count = best_process(settings, command)
    require_equal("the number of lines", int(count), lines)
    return seconds


def measure(settings: Settings) -> Iterator[Row]:
    lines = settings.choose(full=300_000, quick=30_000)
    for form in "wkt", "osm":
        small_s, large_s = _time_s(settings, form, lines // 10), _time_s(settings, form, lines)
        yield Row(f"lines, {form}", lines * VERTICES / large_s / 1e6, "M vertices/s")
        tenth = Peer("at a tenth of the size", small_s)
        yield Row(f"lines, {form}: time", large_s, "s", tenth, TIME_GROWTH)
