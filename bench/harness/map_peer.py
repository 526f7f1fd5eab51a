"""A history and a city's buildings in PostGIS, published by MapServer."""

import contextlib
import functools
import string
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from PIL import Image, ImageDraw

from harness import mapserver, postgis
from harness.ogc_requests import Parameters
from harness.settings import BENCH, CORES

Ask = Callable[[Parameters], bytes]

# Like Updraft's, but spared the dark casing of outlines.
STYLES = {
    "history": ("POINT", 'SYMBOL "dot"'),
    "buildings": ("POLYGON", 'COLOR "#1f77b440" OUTLINECOLOR "#1f77b4" WIDTH 1.3'),
}
REPORT_COLUMNS = "id int, t bigint, lon float8, lat float8, alt int, speed real, heading real"
ISO_TIME = """to_char(to_timestamp(t / 1000.0) AT TIME ZONE 'UTC',
    'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"')"""
TABLES = {  # Tiles get narrow tables that need no reprojection, and times need no formatting.
    "history": f"""id, {ISO_TIME} AS t, alt, speed, heading, ST_Point(lon, lat, 4326) AS geom
        FROM reports""",
    "history_mercator": "ST_Transform(geom, 3857) AS geom FROM history",
    "buildings_mercator": "ST_Transform(ST_SetSRID(geom, 4326), 3857) AS geom FROM buildings",
}


def _load(database: postgis.Database, reports: Path, buildings: Path) -> None:
    database.run(
        f"CREATE UNLOGGED TABLE reports ({REPORT_COLUMNS})",
        rf"\copy reports FROM '{reports}' (FORMAT csv)",
        "CREATE UNLOGGED TABLE buildings (id int, geom geometry)",
        rf"\copy buildings FROM '{buildings}' (FORMAT binary)",
        "CREATE EXTENSION pg_prewarm",
    )
    for table, columns in TABLES.items():
        database.run(
            # Geometries sort along a Hilbert curve, which clusters the table.
            f"""CREATE UNLOGGED TABLE {table} AS SELECT row_number() OVER ()::int AS key, *
                FROM (SELECT {columns} ORDER BY geom) AS clustered""",
            f"CREATE INDEX {table}_places ON {table} USING gist (geom) WITH (fillfactor = 100)",
            f"VACUUM (FREEZE, ANALYZE) {table}",
            f"SELECT pg_prewarm('{table}'), pg_prewarm('{table}_places')",
        )


def _write_dot(path: Path) -> None:
    """MapServer stamps a picture four times as fast as it draws the same disc and rim."""
    large = Image.new("RGBA", (64, 64))
    ImageDraw.Draw(large).ellipse((2, 2, 61, 61), fill="#1f77b4", outline="#222222", width=8)
    large.reduce(8).save(path)


def _write_map(template: str, path: Path, **values: str) -> Path:
    text = (BENCH / "peers" / "mapserver" / template).read_text()
    path.write_text(string.Template(text).substitute(values))
    return path


def _publish(server: mapserver.MapServer, folder: Path, connection: str) -> Ask:
    folder.mkdir()
    _write_dot(folder / "dot.png")
    write = functools.partial(_write_map, connection=connection)
    features = write("features.map", folder / "features.map")
    tiles: dict[object, Path] = {
        name: write("tiles.map", folder / f"{name}.map", layer=name, type=kind, style=style)
        for name, (kind, style) in STYLES.items()
    }
    return lambda request: server.get(tiles.get(request.get("LAYERS"), features), request)


@contextlib.contextmanager
def publishing(reports: Path, buildings: Path) -> Iterator[list[Ask]]:
    """With serial and with parallel query plans; or neither, if the programs are not installed.

    Only the first pages rightly: MapServer asks with no ORDER BY, so that parallel plans repeat
    some features and lose others.
    """
    programs = postgis.find_programs()
    if not (programs and mapserver.is_available()):
        yield []
        return
    with (
        postgis.private_database(programs) as database,
        mapserver.private_mapserver() as server,
        tempfile.TemporaryDirectory() as folder,
    ):
        _load(database, reports, buildings)
        connection = f"{database.connection} options=--max_parallel_workers_per_gather"
        yield [
            _publish(server, Path(folder, str(workers)), f"{connection}={workers}")
            for workers in (0, max(1, CORES - 1))
        ]
