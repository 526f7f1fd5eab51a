"""A small scene for the tests of the OGC services, and the real clients that read it.

A test module gets its own server with `from services import scene  # noqa: F401`.
"""

import json
import os
import subprocess
import urllib.parse
import xml.etree.ElementTree as ElementTree
from datetime import datetime, timedelta, timezone

import pytest

from harness import PATIENCE_S, Server, run_density, run_query, wait_until
from spelling import json_lines, parse_lines
from web_client import bearer

ODD_TEXT = "O'Neil \"Zoë\" <b> & 東京"
ODD_FIELD = "höhe <m> & \"名\""
IDS = ["a1", "007", "two words", "<b>&\"q'", "Ελλάς-東京"]
START = datetime(2024, 5, 1, 10, tzinfo=timezone.utc)
STEPS = 8  # Each target reports once a minute.
AREA = "9,49,11,51"  # Holds everything. No longitude could be taken for one of its latitudes.


def instant(minutes):
    return f"{START + timedelta(minutes=minutes):%Y-%m-%dT%H:%M:%SZ}"


def _report(target, step):
    """The first target starts at 10, 50. All go east, and some reports have no `note`."""
    return {
        "id": IDS[target], "t": instant(step),
        "lon": round(10 - 0.13 * target + 0.07 * step, 5),
        "lat": round(50 + 0.11 * target + 0.01 * step, 5),
        "alt": 1000 * target + step, "speed": 10.5 + step, "moving": step % 2 == 0,
        ODD_FIELD: target, **({"note": ODD_TEXT} if step % 3 == 0 else {}),
    }


def _feature(id, kind, coordinates, rank):
    properties = {"name": ODD_TEXT if rank == 1 else f"number {rank}", "rank": rank,
                  "share": rank + 0.25, ODD_FIELD: 10 * rank}
    geometry = {"type": kind, "coordinates": coordinates}
    return {"type": "Feature", "id": id, "geometry": geometry, "properties": properties}


def _features(*shapes):
    return [_feature(IDS[rank], *shape, rank) for rank, shape in enumerate(shapes)]


def _ring(west, south, east, north):
    return [[west, south], [east, south], [east, north], [west, north], [west, south]]


REPORTS = [_report(target, step) for step in range(STEPS) for target in range(len(IDS))]
ZONES = [_feature("depot", "Polygon", [_ring(10.1, 49.9, 10.3, 50.2)], 0),
         _feature(ODD_TEXT, "Polygon", [_ring(9.6, 50.3, 9.8, 50.6)], 1)]
FILES = {
    "places": _features(*(("Point", [10 + n / 8, 50 - n / 8]) for n in range(len(IDS)))),
    "roads": _features(
        ("LineString", [[9.1, 49.1], [9.5, 49.3], [9.9, 49.2]]),
        ("LineString", [[10.5, 50.9], [10.9, 50.5]]),
        ("MultiLineString", [[[9.1, 50.9], [9.3, 50.7]], [[9.4, 50.9], [9.6, 50.7]]])),
    "areas": _features(
        ("Polygon", [_ring(9.1, 49.4, 9.5, 49.8)]),
        ("Polygon", [_ring(10.2, 49.1, 10.8, 49.7), _ring(10.4, 49.3, 10.6, 49.5)[::-1]]),
        ("MultiPolygon", [[_ring(10, 50.7, 10.2, 50.9)], [_ring(10.3, 50.7, 10.4, 50.8)]])),
}
EVENT_COUNT = 8
LAYERS = ["targets", "history", "tracks", "events", "zones", *FILES]

# Clients go straight to loopback. Any other address meets a proxy that cannot be named, so a
# download fails before a socket is opened.
CLIENT_ENVIRONMENT = {
    **dict.fromkeys(["http_proxy", "https_proxy", "all_proxy"], "refused://"),
    "no_proxy": "127.0.0.1",
    "GML_DOWNLOAD_WFS_SCHEMA": "NO",
    "GML_SKIP_RESOLVE_ELEMS": "ALL",
    "GDAL_DRIVER_PATH": "disable",
    "PROJ_NETWORK": "OFF",
}


def client_environment(home):
    """GDAL caches what services tell it under the home folder."""
    return {"PATH": os.environ["PATH"], "HOME": str(home), "LC_ALL": "C.UTF-8",
            **CLIENT_ENVIRONMENT}


def _write_features(path, features):
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


class Scene:
    """With a token, every request needs it."""

    def __init__(self, folder, *arguments, token=None, env=None):
        self.folder, self.data = folder, folder / "data"
        self._headers = bearer(token)
        self.files = {name: _write_features(folder / f"{name}.geojson", features)
                      for name, features in {**FILES, "zones": ZONES}.items()}
        layers = [f"--layer={name}={self.files[name]}" for name in FILES]
        tokens = {"UPDRAFT_READ_TOKEN": f"read-{token}", "UPDRAFT_WRITE_TOKEN": token}
        self.server = Server(
            "serve", "--data", self.data, "--zones", self.files["zones"], *layers,
            "--expire", "never", "--lateness", 0, "--gap", 0, "--checkpoint-interval", 0.1,
            *arguments, env={**(tokens if token else {}), **(env or {})})
        self.ows, self.ogc = self.server.url + "ows", self.server.url + "ogc"
        self.reports = []

    def request(self, path, body=None, headers=None, **parameters):
        """Returns the status, the headers and the body. A list repeats its parameter."""
        query = urllib.parse.urlencode(parameters, doseq=True, quote_via=urllib.parse.quote)
        target = f"{path}?{query}" if query else path
        return self.server.request(target, body, {**self._headers, **(headers or {})})

    def get(self, path, **parameters):
        status, _, body = self.request(path, **parameters)
        assert status == 200, body
        return body

    def json(self, path, **parameters):
        return json.loads(self.get(path, **parameters))

    def xml(self, **parameters):
        return ElementTree.fromstring(self.get("/ows", **parameters))

    def add(self, reports):
        """Returns once history has them."""
        lines = json_lines(reports).encode()
        status, _, body = self.request("/api/reports", lines)
        assert status < 300, body
        self.reports += reports
        wait_until(lambda: self.json("/api/history/query", count="true") == len(self.reports),
                   "history")

    def events(self):
        return parse_lines(self.get("/api/events", after=0))

    def records(self, layer, cql=None):
        """What `updraft query` finds in history, targets, events, zones or a loaded file."""
        selection = ["--filter", cql] if cql else []
        if layer in ("targets", "events"):
            latest = {report["id"]: report for report in self.reports}.values()
            records = self.events() if layer == "events" else latest
            lines = json_lines(records)
            return run_query("-", *selection, stdin=lines).records
        return run_query(self.data if layer == "history" else self.files[layer], *selection).records

    def density(self, *options):
        """What `updraft density` makes of history: {(column, row): weight}."""
        return run_density(self.data, *options)

    def gdal(self, tool, *arguments, succeeds=True):
        """Runs one of GDAL's tools. The result has `stdout` and `stderr` as text."""
        result = subprocess.run([tool, *map(str, arguments)], capture_output=True, text=True,
                                cwd=self.folder, env=client_environment(self.folder),
                                timeout=PATIENCE_S)
        assert (result.returncode == 0 and "ERROR" not in result.stderr) == succeeds, result.stderr
        return result

    def ogr_features(self, source, *arguments):
        """The GeoJSON features that ogr2ogr reads: ogr_features(f"WFS:{scene.ows}", "roads")."""
        output = self.gdal("ogr2ogr", "-f", "GeoJSON", "/vsistdout/", source, *arguments).stdout
        return json.loads(output)["features"]

    def gdal_cells(self, source, *options):
        """The first band's non-zero cells as gdal_translate reads them, by (column, row) from the
        south-west corner, as `density` counts them."""
        grid = self.gdal("gdal_translate", "-q", "-of", "AAIGrid", "-b", 1, *options, source,
                         "/vsistdout/").stdout
        rows = [line.split() for line in grid.splitlines() if line.startswith(" ")]
        return {(column, row): float(value) for row, values in enumerate(reversed(rows))
                for column, value in enumerate(values) if float(value)}


def open_scene(folder, *arguments, **options):
    """The body of a fixture. The arguments are more of `serve`'s."""
    scene = Scene(folder, *arguments, **options)
    try:
        scene.add(REPORTS)
        wait_until(lambda: len(scene.events()) == EVENT_COUNT, "the events")
        with pytest.MonkeyPatch.context() as patch:  # OWSLib runs in this process.
            for name, value in CLIENT_ENVIRONMENT.items():
                patch.setenv(name, value)
            yield scene
    finally:
        scene.server.close()


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    yield from open_scene(tmp_path_factory.mktemp("scene"))
