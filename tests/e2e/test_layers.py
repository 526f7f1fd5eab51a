"""Zones as people write them: GeoJSON, boxes, circles and WKT, with their repairs."""

import json
import urllib.request

import pytest

from harness import parse_account, run_query, run_updraft

SQUARE = [[0, 0], [4, 0], [4, 4], [0, 4], [0, 0]]


def polygon(*rings):
    return {"type": "Polygon", "coordinates": list(rings)}


def box(west, south, east, north):
    return [[west, south], [east, south], [east, north], [west, north], [west, south]]


def point(lon, lat, **members):
    return {"type": "Point", "coordinates": [lon, lat], **members}


def feature(geometry, members=None, **properties):
    return {"type": "Feature", "geometry": geometry, "properties": properties, **(members or {})}


def collection(*features, **members):
    return {"type": "FeatureCollection", **members, "features": list(features)}


@pytest.fixture
def locate(tmp_path):
    """The result has `hits`: for each place, the names of the zones that hold it."""

    def run(zones, places=((1, 1),), status=0):
        path = tmp_path / "zones"
        path.write_text(zones if isinstance(zones, str) else json.dumps(zones))
        reports = "".join(json.dumps({"id": index, "t": 0, "lon": lon, "lat": lat}) + "\n"
                          for index, (lon, lat) in enumerate(places))
        result = run_updraft("fences", "-", "--zones", path, stdin=reports, status=status)
        events = [json.loads(line) for line in result.out.splitlines()]
        result.hits = [sorted(event["zone"] for event in events if event["id"] == str(index))
                       for index in range(len(places))]
        return result

    return run


# Places inside, and places outside.
IN_SQUARE = [(1, 1), (4, 4)], [(5, 1)]
OVER_180 = [(179, 0), (-179, 0), (180, 0), (-180, 0)], [(0, 0), (169, 0), (-169, 0)]
IN_CIRCLE = [(8, 47.0017)], [(8, 47.0019)]
LONG_RING = SQUARE[:-1] + [[0, 4 - step / 30000] for step in range(1, 120001)]

SPELLINGS = {
    "bare geometry": (polygon(SQUARE), IN_SQUARE),
    "bare collection": (
        {"type": "GeometryCollection", "geometries": [polygon(SQUARE), polygon(box(0, 0, 2, 2))]},
        IN_SQUARE),
    "indented geometry": (json.dumps(polygon(SQUARE), indent=2), IN_SQUARE),
    "indented feature": (json.dumps(feature(polygon(SQUARE)), indent=2), IN_SQUARE),
    "properties like a report's": (
        feature(polygon(SQUARE), lon=9, lat=9, time="noon", date="?", t="x", id=[1]), IN_SQUARE),
    "line of over 1 MiB": (feature(polygon(LONG_RING)), IN_SQUARE),
    "feature's bbox": (feature(None, {"bbox": [170, -10, -170, 10]}), OVER_180),
    "bbox with heights": (feature(None, {"bbox": [0, 0, -5, 4, 4, 99]}), IN_SQUARE),
    "CQL2 box": (feature({"bbox": [170, -10, -170, 10]}), OVER_180),
    "bare box": ({"bbox": [170, -10, -170, 10]}, OVER_180),
    "wide box": ({"bbox": [-170, -10, 170, 10]}, ([(0, 0)], [(179, 0)])),
    "past 180": (polygon(box(170, -10, 190, 10)), OVER_180),
    "before -180": (polygon(box(-190, -10, -170, 10)), OVER_180),
    "0 to 360": (polygon(box(350, 0, 354, 4)), ([(-8, 1)], [(8, 1)])),
    "whole world": (polygon(box(-180, -90, 180, 90)), (OVER_180[0], [])),
    "world from 0": (polygon(box(0, -5, 360, 5)), ([(0, 0), (-90, 0), (180, 0)], [(0, 6)])),
    "along the pole": (polygon([[-170, -90], [170, -90], [170, -70], [0, -70], [-170, -70],
                                [-170, -90]]), ([(0, -80)], [(0, -60)])),
    "radius property": (feature(point(8, 47), radius=200), IN_CIRCLE),
    "radius member": (point(8, 47, radius=200), IN_CIRCLE),
    "circle past 180": (feature(point(368, 47), radius=200), IN_CIRCLE),
    "Circle": (feature({"type": "Circle", "coordinates": [8, 47], "radius": "0.2km"}), IN_CIRCLE),
    "bare Circle": ({"type": "Circle", "center": {"lat": 47, "lng": 8}, "radius": 200}, IN_CIRCLE),
    "Geoman": (feature(point(8, 47), shape="Circle", radius=200.0000000001), IN_CIRCLE),
    "Leaflet": (feature(point(8, 47), _mRadius=200), IN_CIRCLE),
    "Tile38": (feature(point(8, 47), type="Circle", radius=0.2, radius_units="km"), IN_CIRCLE),
    "crs": (collection(feature(polygon(SQUARE)),
                       crs={"properties": {"name": "urn:ogc:def:crs:OGC:1.3:CRS84"}}), IN_SQUARE),
    "WKT": ("POLYGON ((0 0, 4 0, 4 4, 0 4, 0 0))", IN_SQUARE),
    "WKT over lines": ("\ufeffmultipolygon\r\n(((0 0,\r\n 4 0, 4 4,\r\n\r\n 0 4, 0 0)\r\n));\r\n",
                       IN_SQUARE),
    "EWKT": ("SRID=4326;POLYGONM((0 0 1,4 0 1,4 4 1,0 4 1,0 0 1))", IN_SQUARE),
    "WKT ZM": ("POLYGON ZM ((0 0 1 2,4 0 1 2,4 4 1 2,0 4 1 2,0 0 1 2))", IN_SQUARE),
    "WKT collection": ("GEOMETRYCOLLECTION(\nPOLYGON((0 0,2 0,2 2,0 0)),\n"
                       "POLYGON((3 3,4 3,4 4,3 3))\n)", IN_SQUARE),
    "BBOX": ("BBOX(170, -10, -170, 10)", OVER_180),
    "BOX": ("BOX(170 -10,190 10)", OVER_180),
    "ENVELOPE": ("ENVELOPE(170, -170, 10, -10)", OVER_180),
    "CIRCLE": ("CIRCLE(8 47, 200)", IN_CIRCLE),
    "CSV of WKT": ('time,the_geom\nnoon,"POLYGON((0 0,4 0,4 4,0 4,0 0))"\n', IN_SQUARE),
    "CSV of only WKT": ("WKT\nPOLYGON((0 0,4 0,4 4,0 4,0 0))\n", IN_SQUARE),
    "CSV of points": ("Geometry;radius\nPOINT(8 47);200\n", IN_CIRCLE),
    "CSV of circles": ("geom;radius\nCIRCLE(8 47, 200);\n", IN_CIRCLE),
    "CSV of centres": ("lon,lat,radius,date\n8,47,200,soon\n", IN_CIRCLE),
    "CSV of boxes": ("Boxes\nWest;South;East;North\n170,5;-10;-170;10\n", OVER_180),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_a_zone_is_read_however_it_is_spelled(locate, name):
    zones, (inside, outside) = SPELLINGS[name]
    result = locate(zones, inside + outside)
    assert result.hits == [["0"]] * len(inside) + [[]] * len(outside)
    assert "feature 0" not in result.err and "repaired" not in result.err


REPAIRS = {
    "bow tie": (polygon([[0, 0], [4, 4], [4, 0], [0, 4], [0, 0]]), "self-intersection at 2, 2",
                [(0.5, 2), (3.5, 2)], [(2, 0.5)]),
    "star": (polygon([[0, 3], [2, -3], [-3, 1], [3, 1], [-2, -3], [0, 3]]), "self-intersection",
             [(0, 0), (0, 2)], [(2, 2)]),
    "overlapping parts": ({"type": "MultiPolygon", "coordinates": [[SQUARE], [box(2, 2, 6, 6)]]},
                          "self-intersection", [(1, 1), (3, 3), (5, 5)], [(5, 1)]),
    "spike": (polygon([[0, 0], [4, 0], [9, 0], [4, 0], [4, 4], [0, 4], [0, 0]]),
              "self-intersection", [(1, 1)], [(8, 0)]),
    "hole over the edge": (polygon(SQUARE, box(3, 1, 5, 2)), "self-intersection",
                           [(1, 1)], [(3.5, 1.5), (4.5, 1.5)]),
    "open ring": (polygon(SQUARE[:-1], box(2, 2, 3, 3)), "not closed", [(1, 1)], [(2.5, 2.5)]),
    "open triangle": (polygon(SQUARE[:3]), "not closed", [(3, 1)], [(1, 3)]),
    "unsplit ring": (polygon(box(170, -10, -170, 10)), "longer than 180", [(0, 0)], [(179, 0)]),
}


@pytest.mark.parametrize("name", REPAIRS)
def test_a_doubtful_polygon_is_named_and_keeps_its_area(locate, name):
    geometry, reason, inside, outside = REPAIRS[name]
    result = locate(feature(geometry, name="yard"), inside + outside)
    assert result.hits == [["yard"]] * len(inside) + [[]] * len(outside)
    [warning] = [line for line in result.err.splitlines() if 'feature 0 ("yard")' in line]
    assert reason in warning


def test_an_open_ring_of_wkt_is_closed(locate):
    result = locate("yard\tPOLYGON((0 0,4 0,4 4,0 4))")
    assert result.hits == [["yard"]]
    assert result.err.count("line 1: repaired: a ring was not closed") == 1


def test_warnings_are_capped(locate):
    result = locate(collection(*[feature(polygon(SQUARE[:-1]), name="yard")] * 50))
    assert result.err.count("repaired") == 20 and "30 more warnings" in result.err


MERCATOR = {"type": "name", "properties": {"name": "urn:ogc:def:crs:EPSG::3857"}}
FAULTS = {
    "projected": (polygon(box(5e5, 4e6, 6e5, 5e6)), "if it is projected"),
    "latitude first": (polygon(box(37, -122, 38, -121)), "longitude must come first"),
    "crs": (collection(feature(polygon(SQUARE)), crs=MERCATOR), "EPSG::3857"),
    "crs last": ({**collection(feature(polygon(SQUARE))), "crs": MERCATOR}, "EPSG::3857"),
    "feature's crs": (feature(polygon(SQUARE), {"crs": MERCATOR}), "EPSG::3857"),
    "flat": (polygon([[0, 0], [1, 1], [2, 2], [0, 0]]), "feature 0: it encloses no area"),
    "empty": (polygon(), "its geometry is empty"),
    "null": (feature(None, name="yard"), 'feature 0 ("yard"): it has no geometry'),
    "upside down": ({"bbox": [0, 4, 4, 0]}, "4 is north of 0"),
    "unit": (feature(point(8, 47), radius=2, radius_units="rods"), '"rods"'),
    "SRID": ("SRID=3857;POINT(1 1)", "from SRID=3857"),
    "projected WKT": ("POINT(500000 4000000)", "if it is projected"),
    "two on a line": ("POINT(1 1) POINT(2 2)", "more follows"),
    "nesting": ("GEOMETRYCOLLECTION(" * 50000 + ")" * 50000, "nested"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_an_unusable_zone_stops_the_command(locate, name):
    zones, cause = FAULTS[name]
    log = locate(zones, status=1).err
    assert cause in log and "zones: " in log


def test_lines_of_features_are_named_by_their_own_ids(locate):
    features = [feature(polygon(SQUARE), {"id": 7}, id="x", name="y"),
                feature(polygon(SQUARE), id="x", mmsi=1, name="yard")]
    assert locate("\n".join(map(json.dumps, features))).hits == [["7", "yard"]]


def test_zones_come_back_mended_and_read_the_same_again(serve, reports_file):
    zones = collection(
        feature(polygon(box(170.5, 0, 190.1, 1)), {"id": "a"}, time="noon", note=[1]),
        feature(point(8.123456789, 47), {"id": "b"}, radius=2, radius_units="km"))
    url = serve("serve", reports_file).url.rstrip("/") + "/api/zones"

    def exchange(body):
        urllib.request.urlopen(url, json.dumps(body).encode()).close()
        with urllib.request.urlopen(url) as answer:
            return json.load(answer)

    stored = exchange(zones)
    assert exchange(stored) == stored
    area, circle = sorted(stored["features"], key=lambda zone: zone["id"])
    assert area["properties"] == {"time": "noon", "note": [1]}
    longitudes = {lon for [ring] in area["geometry"]["coordinates"] for lon, _ in ring}
    assert longitudes == {170.5, 180, -180, -169.9}
    assert circle == feature(point(8.123456789, 47), {"id": "b"}, radius=2000, radius_units="m")


def test_a_point_with_many_digits_keeps_its_place_when_its_spaces_go():
    geometry = point(0.05631575206454093, 0.017008485913203784)
    [record] = run_query("-", stdin=json.dumps(collection(feature(geometry)))).records
    assert (record["lon"], record["lat"], record["geom"]) == (0.0563158, 0.0170085, geometry)


def test_a_broken_line_of_wkt_costs_only_itself():
    result = run_query("-", "--input-format", "wkt",
                       stdin='# depots\nA (old), east;POINT (1 2)\nb,LINESTRING(0 0,\n'
                             '"c","LINESTRING(0 0, 1 1)"\nnothing\nPOINT(3 4)\n')
    assert [(row.get("name"), row["lon"], row.get("geom")) for row in result.records] == [
        ("A (old), east", 1, None),
        ("c", None, {"type": "LineString", "coordinates": [[0, 0], [1, 1]]}),
        (None, 3, None)]
    assert parse_account(result.err) == (3, {"bad_position": 2})
    assert "line 3: " in result.err and "line 5: " in result.err


def test_points_in_a_wkt_column_are_reports():
    table = ("vehicle_id;timestamp;geom\n007;2024-01-02T03:04:05Z;POINT(8 47)\n"
             "x;whenever;LINESTRING(0 0,1 1)\n")
    report, shape = run_query("-", stdin=table).records
    assert report == {"id": "007", "t": "2024-01-02T03:04:05Z", "lon": 8, "lat": 47}
    assert (shape["timestamp"], shape["geom"]["type"]) == ("whenever", "LineString")


def test_a_table_of_shapes_may_have_decimal_commas():
    [record] = run_query("-", stdin="WKT;radius\rPOINT(8.5 47);200,5\r").records
    assert (record["lon"], record["radius"]) == (8.5, 200.5)


def test_a_table_with_lon_and_lat_keeps_its_wkt_as_text():
    [record] = run_query("-", stdin="lon,lat,wkt,Box (kg)\r1,2,POINT(3 4),5\r").records
    assert (record["lon"], record["wkt"]) == (1, "POINT(3 4)")


def test_real_sectors_are_repaired(samples):
    log = run_updraft("fences", "-", "--zones", samples / "polygons/fir_vatspy.geojson").err
    assert log.count("self-intersection") == 16 and '("DAAA-SW"): repaired' in log
    assert "longer than 180" not in log
