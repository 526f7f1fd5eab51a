"""OGC API Features, with GDAL and OWSLib as its clients."""

import csv
import io
import json
import urllib.parse

import pytest
from owslib.ogcapi.features import Features

from services import FILES, IDS, LAYERS, ODD_FIELD, ODD_TEXT, REPORTS, instant, open_scene

HISTORY = "/ogc/collections/history/items"
PACIFIC = [[175, 0], [-175, 0], [0, 0], [180, 90]]
WIDE = 600  # Rows, each with a field of its own. They are written in pieces.
PATH_LIKE = ["a", "b", "a/b", "a//b", "a/", "a/../b", "a\nb"]
MIXED = [{"size": 1, "code": 7, "tags": ["a"]}, {"size": 1.5, "code": "x"}, {}, {"size": 2}]


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scene")
    lines = [json.dumps({"lon": lon, "lat": lat, **more})
             for (lon, lat), more in zip(PACIFIC, MIXED)]
    (folder / "pacific.jsonl").write_text("\n".join(lines))
    (folder / "wide.jsonl").write_text("".join(
        json.dumps({"lon": 0, "lat": 0, f"f{row}": row}) + "\n" for row in range(WIDE)))
    (folder / "paths.jsonl").write_text("".join(
        json.dumps({"id": id, "lon": 0, "lat": 0}) + "\n" for id in PATH_LIKE))
    yield from open_scene(folder, *(f"--layer={name}={folder / name}.jsonl"
                                    for name in ["pacific", "wide", "paths"]))


def present(properties):
    return {name: value for name, value in properties.items() if value is not None}


def in_order(records):
    return sorted(records, key=lambda record: (record["id"], record["t"]))


def records_of(features):
    return in_order(present(feature["properties"]) for feature in features)


def link(document, relation):
    return next((each["href"] for each in document["links"] if each["rel"] == relation), None)


def follow(scene, url):
    assert url.startswith(scene.ogc)
    return scene.json("/" + url.removeprefix(scene.server.url))


def test_owslib_finds_its_way_from_the_landing_page(scene):
    client = Features(scene.ogc + "/")
    assert {"features-filter", "cql2-text", "basic-cql2", "core"} <= {
        name.rpartition("/")[2] for name in client.conformance()["conformsTo"]}
    assert client.api()["components"]["parameters"]["limit"]["schema"]["default"] == 100
    assert sorted(client.feature_collections()) == sorted([*LAYERS, "pacific", "wide", "paths"])
    extent = client.collection("history")["extent"]
    assert extent["temporal"]["interval"] == [[instant(0), instant(7)]]
    assert extent["spatial"]["bbox"] == [pytest.approx([9.48, 50, 10.49, 50.51], abs=0.01)]
    properties = client.collection_queryables("history")["properties"]
    assert {name: each.get("format") or each["type"] for name, each in properties.items()} == {
        "geom": "geometry-point", "id": "string", "t": "date-time", "lon": "number",
        "lat": "number", "alt": "integer", "speed": "number", "moving": "boolean",
        "note": "string", ODD_FIELD: "integer"}
    page = client.collection_items("history", bbox=[10, 49, 11, 50.2], limit=50)
    assert records_of(page["features"]) == in_order(
        scene.records("history", "BBOX(geom, 10, 49, 11, 50.2)"))


@pytest.mark.parametrize("options, cql", [
    ([], None),
    (["-spat", 10, 49, 11, 50.2, "-where", "alt = 1003"], "alt = 1003"),
    (["-where", "id = '007'"], "id = '007'"),
])
def test_gdal_pages_through_what_query_finds(scene, options, cql):
    features = scene.ogr_features(f"OAPIF:{scene.ogc}", "history", *options)
    assert records_of(features) == in_order(scene.records("history", cql)) != []
    for feature in features:
        assert feature["geometry"]["coordinates"] == [feature["properties"][name]
                                                      for name in ("lon", "lat")]


def test_gdal_reads_shapes(scene):
    features = scene.ogr_features(f"OAPIF:{scene.ogc}/collections/areas")
    assert [(each["geometry"], each["properties"]) for each in features] == [
        (each["geometry"], {"id": each["id"], **each["properties"]}) for each in FILES["areas"]]


@pytest.mark.parametrize("parameters, cql", [
    ({"filter": "alt > 2000\r\nAND note LIKE '%東京' OR note = 'a;b'"},
     "alt > 2000 AND note IS NOT NULL"),
    ({"filter": '{"op": "<", "args": [{"property": "alt"}, 3]}', "filter-lang": "cql2-json"},
     "alt < 3"),
    ({"filter": f"alt IN ({', '.join(map(str, range(1002, 6000)))})"}, "alt > 1001"),
    ({"bbox": "10,49,0,11,50.2,9", "filter": "moving"}, "moving AND lon >= 10 AND lat <= 50.2"),
    ({"datetime": instant(2)}, f"t = '{instant(2)}'"),
    ({"datetime": "2024-05-01T12:06:00+02:00/.."}, f"t >= '{instant(6)}'"),
    ({"datetime": "2024-05-01T12:06:00 02:00/"}, f"t >= '{instant(6)}'"),
    ({"datetime": f"../{instant(1)}"}, f"t <= '{instant(1)}'"),
    ({"datetime": f"PT1M/{instant(3)}"}, f"t BETWEEN '{instant(2)}' AND '{instant(3)}'"),
    ({"datetime": "2024-05-01", "bbox": ""}, None),
    ({"id": IDS[3], "moving": "false"}, "alt IN (3001, 3003, 3005, 3007)"),
    ({"id": "007", "note": ODD_TEXT}, "alt IN (1000, 1003, 1006)"),
    ({ODD_FIELD: 4, "speed": "11.50"}, "alt = 4001"),
], ids=lambda value: str(value)[:40])
def test_parameters_select_as_query_does(scene, parameters, cql):
    page = scene.json(HISTORY, **parameters)
    assert records_of(page["features"]) == in_order(scene.records("history", cql)) != []
    assert page["numberMatched"] == page["numberReturned"] == len(page["features"])
    assert link(page, "next") is None


@pytest.mark.parametrize("bbox, found", [
    ("170,-10,-170,10", [0, 1]), ("-400,-100,400,100", [0, 1, 2, 3]), ("170,-10,190,10", [0]),
    ("0,0,0,0", [2]), ("181,0,190,90", []), ("170,91,180,95", []), ("190,-10,-170,10", [1]),
])
def test_a_box_may_cross_180_or_leave_the_globe(scene, bbox, found):
    features = scene.json("/ogc/collections/pacific/items", bbox=bbox)["features"]
    assert sorted(each["geometry"]["coordinates"] for each in features) == sorted(
        PACIFIC[index] for index in found)


def test_every_feature_has_every_property_in_its_declared_type(scene):
    features = scene.json("/ogc/collections/pacific/items", properties="size,code,tags")["features"]
    assert sorted(str(list(each["properties"].values())) for each in features) == [
        "[1.0, '7', ['a']]", "[1.5, 'x', None]", "[2.0, None, None]", "[None, None, None]"]


def test_a_wide_layer_comes_whole(scene):
    features = scene.json("/ogc/collections/wide/items", limit=WIDE)["features"]
    assert len({feature["id"] for feature in features}) == WIDE
    assert sorted(sum(present(each["properties"]).values()) for each in features) == [*range(WIDE)]


@pytest.mark.parametrize("layer", LAYERS)
def test_each_feature_has_an_address(scene, layer):
    path = f"/ogc/collections/{layer}/items"
    features = scene.json(path)["features"]
    assert len({feature["id"] for feature in features}) == len(features) > 1
    for feature in features[-2:]:
        alone = scene.json(f"{path}/{feature['id']}")
        assert link(alone, "self") == f"{scene.server.url}{path[1:]}/{feature['id']}"
        assert alone == {**feature, "links": alone["links"]}


def test_an_id_is_not_tidied_like_a_path(scene):
    found = [scene.json("/ogc/collections/paths/items/" + urllib.parse.quote(id, safe=""))
             for id in PATH_LIKE]
    assert [feature["properties"]["id"] for feature in found] == PATH_LIKE


def test_sorting_holds_across_pages(scene):
    first = scene.json(HISTORY, sortby="-speed,+alt", limit=7)
    features = first["features"] + follow(scene, link(first, "next"))["features"]
    expected = sorted(scene.reports, key=lambda report: (-report["speed"], report["alt"]))
    assert [present(feature["properties"]) for feature in features] == expected[:14]


def test_csv_has_all_rows_and_the_shapes(scene):
    def rows(layer, **parameters):
        _, headers, body = scene.request(f"/ogc/collections/{layer}/items", f="csv", **parameters)
        assert headers["Content-Disposition"] == f'attachment; filename="{layer}.csv"'
        return list(csv.DictReader(io.StringIO(body.decode())))

    names = ["id", "t", "note", ODD_FIELD]
    assert sorted([row[name] for name in names] for row in rows("history")) == sorted(
        [str(each.get(name, "")) for name in names] for each in scene.reports)
    assert rows("roads", rank=1, properties="geom,name") == [
        {"name": ODD_TEXT, "geom": "LINESTRING (10.5 50.9, 10.9 50.5)"}]


@pytest.mark.parametrize("target, status, cause", [
    ("/absent", 404, "nothing"),
    ("/collections/absent/items", 404, "nothing"),
    ("/collections/history/items/history.absent", 404, "no such feature"),
    ("/collections/history/items/absent", 404, "no such feature"),
    ("/collections?bbox=1,2,3,4", 400, "bbox"),
    ("/collections/pacific/items?tags=a", 400, "use a filter"),
    *((f"/collections/history/items?{query}", 400, cause) for query, cause in [
        ("limit=0", "limit"), ("limit=1&limit=2", "twice"), ("f=html", "geojson"),
        ("bbox=1,2,3", "bbox"), ("bbox=1,2,3,nan", "bbox"), ("bbox=1,4,3,2", "north"),
        ("datetime=noon", "datetime"), ("datetime=..", "datetime"),
        ("datetime=2024-05-02/2024-05-01", "before"), ("height=1", "height"), ("moving=2", "true"),
        ("filter=alt%20%3E", "column"), ("filter=height=1", "height"), ("sortby=height", "height"),
        ("properties=height", "height"), ("bbox-crs=EPSG:3857", "CRS84"),
        ("offset=1&snapshot=absent", ""), ("alt=high", "number"), ("alt=1,2", "one number"),
        ("id=a1&id=007", "twice"),
    ]),
])
def test_what_cannot_be_done_is_refused(scene, target, status, cause):
    answer, _, body = scene.request("/ogc" + target)
    failure = json.loads(body)
    assert answer == status and failure["code"] and cause in failure["description"]


@pytest.mark.parametrize("layer", ["targets", "history"])
def test_pages_are_complete_while_data_arrives(scene, layer):
    """It comes last, since it changes the scene."""
    path = f"/ogc/collections/{layer}/items"
    expected = scene.json(path)["features"]
    pages = [scene.json(path, limit=len(expected) * 2 // 5, filter="alt >= 0")]
    while link(pages[-1], "next"):
        minutes = len(scene.reports)
        scene.add([{**REPORTS[0], "id": f"0-{minutes}", "t": instant(-1)},
                   {**REPORTS[4], "t": instant(minutes)}])
        pages.append(follow(scene, link(pages[-1], "next")))
    assert [feature for page in pages for feature in page["features"]] == expected
    assert [page["numberMatched"] for page in pages] == [len(expected)] * 3
    assert "filter=alt >= 0" in urllib.parse.unquote(link(pages[-1], "self"))
    assert scene.json(path, resultType="hits")["numberMatched"] > len(expected)
