"""Geometries that GEOS gets wrong unless it is helped."""

import csv
import io
import json

import pytest

from harness import run_query

SQUARE = [[0, 0], [2, 0], [2, 2], [0, 2], [0, 0]]
SHIFTED = [[lon + 1, lat + 1] for lon, lat in SQUARE]
# Each covers the square from 1, 1 to 2, 2 twice.
INVALID = {
    "parts that overlap": {"type": "MultiPolygon", "coordinates": [[SQUARE], [SHIFTED]]},
    "a ring that loops": {"type": "Polygon", "coordinates": [
        [[0, 0], [2, 0], [2, 2], [1, 2], [1, 1], [3, 1], [3, 3], [0, 3], [0, 0]]]},
}
IN_OVERLAP = [{"type": "LineString", "coordinates": [[1.4, 1.5], [1.6, 1.5]]}] * 3 + [
    {"type": "Point", "coordinates": [1.5, 1.5]}]


def lines(*geometries):
    return "".join(json.dumps({"type": "Feature", "geometry": each}) + "\n" for each in geometries)


@pytest.mark.parametrize("polygon", INVALID.values(), ids=INVALID)
@pytest.mark.parametrize("relation", ["s_intersects", "s_within"])
def test_an_invalid_polygon_in_a_filter_counts_as_its_repair(polygon, relation):
    condition = json.dumps({"op": relation, "args": [{"property": "geom"}, polygon]})
    assert len(run_query("-", "--filter", condition, stdin=lines(*IN_OVERLAP)).records) == 4


@pytest.mark.parametrize("polygon", INVALID.values(), ids=INVALID)
def test_an_invalid_polygon_in_a_record_counts_as_its_repair(updraft, data, polygon):
    conditions = [
        "BBOX(geom, 1.4, 1.4, 1.6, 1.6)",
        "S_CONTAINS(geom, POINT(1.5 1.5))",
        "S_CONTAINS(intersection(geom, BBOX(0.5, 0.5, 2.5, 2.5)), POINT(1.5 1.5))",
        "S_CONTAINS(buffer(geom, 1), POINT(1.5 1.5))",
        "abs(area(geom) - area(intersection(geom, BBOX(-1, -1, 4, 4)))) < 1",
    ]
    updraft("import", "-", "--data", data, stdin=lines(polygon))
    for source in ("-", data):
        result = run_query(source, "--filter", " AND ".join(conditions), stdin=lines(polygon))
        assert [each["geom"] for each in result.records] == [polygon]


def test_wkt_and_gml_keep_the_digits_of_any_number(updraft, serve, data):
    geometry = {"type": "GeometryCollection", "geometries": [
        {"type": "LineString", "coordinates": [[1e300, 0], [1e-20, 0.00012345678901234567]]},
        {"type": "MultiPoint", "coordinates": [[1, 2], [3, 4]]},
        {"type": "Point", "coordinates": [4.857142857142857, 7.1234567890123]},
        {"type": "MultiPolygon", "coordinates": [[SQUARE]]},
    ]}
    updraft("import", "-", "--data", data, stdin=lines(geometry))
    server = serve("serve", "--data", data)
    table = server.get("/ogc/collections/history/items?f=csv")
    assert [row["geom"] for row in csv.DictReader(io.StringIO(table))] == [
        "GEOMETRYCOLLECTION (LINESTRING (1e+300 0, 1e-20 0.00012345678901234567), "
        "MULTIPOINT (1 2, 3 4), POINT (4.857142857142857 7.1234567890123), "
        "MULTIPOLYGON (((0 0, 2 0, 2 2, 0 2, 0 0))))"]
    assert ">7.1234567890123 4.857142857142857<" in server.get(
        "/ows?service=WFS&version=2.0.0&request=GetFeature&typeNames=history")
