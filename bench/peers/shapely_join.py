"""usage: shapely_join.py points.csv countries.geojson THREADS REPEATS [METHOD]

Finds the country that holds each point, and prints its best repeat as JSON. The time leaves out
reading the files and preparing the polygons. With no METHOD, a tenth of the points picks the best.
"""

import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.csv
import shapely

CHUNK_POINTS = 250_000


class Polygons:
    """One thread's, since prepared geometries are not safe to share."""

    def __init__(self, parts: Any) -> None:
        self.parts = shapely.from_wkb(shapely.to_wkb(parts))
        shapely.prepare(self.parts)
        self.bounds = shapely.bounds(self.parts)
        shapely.intersects_xy(self.parts, self.bounds[:, 0], self.bounds[:, 1])  # Builds indexes.
        self.tree = shapely.STRtree(self.parts)

    def polygon_tree(self, lon: Any, lat: Any) -> Any:
        """A tree of the polygons finds candidates, which prepared polygons confirm."""
        point, part = self.tree.query(shapely.points(lon, lat))
        return part[shapely.intersects_xy(self.parts[part], lon[point], lat[point])]

    def point_tree(self, lon: Any, lat: Any) -> Any:
        """A tree of the points is searched with prepared polygons."""
        return shapely.STRtree(shapely.points(lon, lat)).query(self.parts, "intersects")[0]

    def sorted_coordinates(self, lon: Any, lat: Any) -> Any:
        """With no point objects: sorts by longitude, and tests what is in each polygon's box."""
        order = np.argsort(lon)
        lon, lat = lon[order], lat[order]
        counts = []
        for part, (west, south, east, north) in zip(self.parts, self.bounds):
            span = slice(np.searchsorted(lon, west), np.searchsorted(lon, east, side="right"))
            near = (lat[span] >= south) & (lat[span] <= north)
            counts.append(shapely.intersects_xy(part, lon[span][near], lat[span][near]).sum())
        return np.repeat(np.arange(len(self.parts)), counts)


METHODS = ["polygon_tree", "point_tree", "sorted_coordinates"]


def timed(method: str, copies: list[Polygons], lon: Any, lat: Any) -> tuple[float, Any]:
    """The seconds, and the part that each match is in."""
    threads = len(copies)
    count = threads * max(1, len(lon) // CHUNK_POINTS // threads)
    chunks = list(zip(np.array_split(lon, count), np.array_split(lat, count)))

    def share(thread: int) -> Any:
        find = getattr(copies[thread], method)
        return np.concatenate([find(*chunk) for chunk in chunks[thread::threads]])

    start_s = time.perf_counter()
    with ThreadPoolExecutor(threads) as pool:
        matched = np.concatenate(list(pool.map(share, range(threads))))
    return time.perf_counter() - start_s, matched


def main(points: str, countries: str, threads: str, repeats: str, method: str = "") -> None:
    lon, lat = (column.to_numpy() for column in pyarrow.csv.read_csv(points).columns)
    shapes = shapely.get_parts(shapely.from_geojson(Path(countries).read_bytes()))
    start_s = time.perf_counter()
    parts, owners = shapely.get_parts(shapes, return_index=True)
    copies = [Polygons(parts) for _ in range(int(threads))]
    index_s = time.perf_counter() - start_s
    tenth = len(lon) // 10
    method = method or min(METHODS, key=lambda way: timed(way, copies, lon[:tenth], lat[:tenth])[0])
    runs = [timed(method, copies, lon, lat) for _ in range(int(repeats))]
    seconds, matched = min(runs, key=lambda run: run[0])
    answer = {"matches": len(matched), "index_sum": int(owners[matched].sum())}
    print(json.dumps({"method": method, "seconds": seconds, "index_seconds": index_s, **answer}))


if __name__ == "__main__":
    main(*sys.argv[1:])
