"""A whole history over HTTP in one answer, and live latency meanwhile."""

import contextlib
import http.client
import time
import urllib.parse
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from harness import data_directory, history
from harness.failure import require_equal
from harness.history import Fleet
from harness.live import Server, serving
from harness.ogc_requests import CSV, GEOJSON, GML, get_feature
from harness.probes import under_load
from harness.processes import PATIENCE_S, run
from harness.queries import FIRST_MS, Period
from harness.settings import Settings
from harness.table import Row, at_most
from harness.usage import resident_bytes

# Each one's media type, a byte string that each feature has once, and how often it occurs besides.
FORMATS = {"CSV": (CSV, b"\n", 1), "GeoJSON": (GEOJSON, b'"geometry"', 0),
           "GML": (GML, b"</wfs:member>", 0)}
MEMORY_INTERVAL_S = 0.2


@dataclass
class Export:
    seconds: float = 0
    size_bytes: int = 0
    peak_bytes: int = 0


def _pieces(server: Server, target: str) -> Iterator[bytes]:
    connection = http.client.HTTPConnection("127.0.0.1", server.port, PATIENCE_S)
    with contextlib.closing(connection):
        connection.request("GET", target)
        response = connection.getresponse()
        if response.status != http.HTTPStatus.OK:
            raise server.child.failure(f"answered {target} with {response.read()!r}")
        try:
            while piece := response.read1(1 << 20):
                yield piece
        except http.client.HTTPException as error:
            raise server.child.failure(f"broke off its answer to {target}: {error!r}") from None


def _export(server: Server, fleet: Fleet, form: str) -> Export:
    """The period holds all that was imported, and nothing of a live feed."""
    media_type, mark, other_marks = FORMATS[form]
    period = Period(FIRST_MS - fleet.span_ms, FIRST_MS + 2 * fleet.span_ms)
    request = get_feature(media_type, COUNT=fleet.reports, CQL_FILTER=period)
    export, marks, tail = Export(), 0, b""
    start_s = due_s = time.monotonic()
    for piece in _pieces(server, f"/ows?{urllib.parse.urlencode(request)}"):
        text = tail + piece
        marks += text.count(mark)
        tail = text[max(0, len(text) - len(mark) + 1) :]
        export.size_bytes += len(piece)
        if time.monotonic() >= due_s:
            export.peak_bytes = max(export.peak_bytes, resident_bytes(server.child))
            due_s += MEMORY_INTERVAL_S
    export.seconds = time.monotonic() - start_s
    require_equal(f"the number of features in the {form}", marks - other_marks, fleet.reports)
    return export


def _alone(settings: Settings, server: Server, fleet: Fleet) -> Iterator[Row]:
    server.status()  # Its processes start after it has named its address.
    yield Row("export, the server's memory before", resident_bytes(server.child) / 1e6, "MB")
    for form in FORMATS:
        is_csv = form == "CSV"
        exports = [_export(server, fleet, form) for _ in range(settings.repeats if is_csv else 1)]
        name = f"export, {fleet.reports:,} points as {form}"
        seconds = min(export.seconds for export in exports)
        size = f"{exports[0].size_bytes / 1e6:,.0f} MB"
        yield Row(f"{name} ({size})", seconds, "s", target=at_most(5) if is_csv else None)
        yield Row(f"{name}: peak memory", max(each.peak_bytes for each in exports) / 1e6, "MB")


def measure(settings: Settings) -> Iterator[Row]:
    fleet = Fleet(10_000, settings.choose(full=1000, quick=10))
    with data_directory.on_disk() as data:
        run(history.import_command(fleet.file().path, data))
        with serving("--data", data) as server:
            yield from _alone(settings, server, fleet)
        with (
            under_load(settings, settings.target_counts[0], "--data", data) as trial,
            ThreadPoolExecutor(1) as thread,
        ):
            probing = thread.submit(lambda: list(trial.rows("export, live meanwhile")))
            times_s = [_export(trial.server, fleet, "CSV").seconds]
            while not probing.done():
                times_s.append(_export(trial.server, fleet, "CSV").seconds)
        yield from probing.result()
        yield Row(f"export, slowest of {len(times_s)} as CSV under that feed", max(times_s), "s")
