"""usage: shapely_inputs.py countries-50m.json POINTS FOLDER

Writes countries.geojson, and points.csv with points uniform in longitude and latitude. The rings of
world-atlas are spherical, so they are cut at the antimeridian to be valid in the plane.
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from shapely.affinity import translate

WORLD = shapely.box(-180, -90, 180, 90)


def ring_area(arcs: list[Any], indexes: list[int]) -> Any:
    ring = np.concatenate([arcs[i] if i >= 0 else arcs[~i][::-1] for i in indexes])
    ring[:, 0] = np.unwrap(ring[:, 0], period=360)
    circles_south_pole = abs(ring[0, 0] - ring[-1, 0]) > 180
    if circles_south_pole:
        ring = np.vstack([ring, [ring[-1, 0], -90], [ring[0, 0], -90]])
    area = shapely.make_valid(shapely.Polygon(ring)).buffer(0)
    return shapely.union_all([translate(area, turn) & WORLD for turn in (-360, 0, 360)]).buffer(0)


def country_feature(arcs: list[Any], country: Any) -> Any:
    polygons = []
    for rings in country["arcs"] if country["type"] == "MultiPolygon" else [country["arcs"]]:
        polygons.append(ring_area(arcs, rings[0]))
        for hole in rings[1:]:
            polygons[-1] ^= ring_area(arcs, hole)
    geometry = shapely.union_all(polygons).__geo_interface__
    return {"type": "Feature", "properties": country["properties"], "geometry": geometry}


def main(atlas: str, point_count: str, folder: str) -> None:
    topology = json.loads(Path(atlas).read_bytes())
    scale, offset = topology["transform"]["scale"], topology["transform"]["translate"]
    arcs = [np.cumsum(arc, axis=0) * scale + offset for arc in topology["arcs"]]
    countries = topology["objects"]["countries"]["geometries"]
    features = [country_feature(arcs, country) for country in countries]
    collection = {"type": "FeatureCollection", "features": features}
    Path(folder, "countries.geojson").write_text(json.dumps(collection))
    points = np.random.RandomState(1).uniform((-180, -90), (180, 90), (int(point_count), 2))
    np.savetxt(Path(folder, "points.csv"), points, "%.5f", ",", header="lon,lat", comments="")


if __name__ == "__main__":
    main(*sys.argv[1:])
