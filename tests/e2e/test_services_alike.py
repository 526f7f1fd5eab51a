"""What holds for every OGC service alike: time zones, and tokens as real clients send them."""

import io
import json
import re

import pytest
from owslib.ogcapi.features import Features
from owslib.util import Authentication
from owslib.wcs import WebCoverageService
from owslib.wfs import WebFeatureService
from owslib.wms import WebMapService
from owslib.wps import WebProcessingService
from PIL import Image

from services import AREA, IDS, REPORTS, open_scene

TOKEN = "secret"
READ_TOKEN = f"read-{TOKEN}"
BOX = tuple(map(float, AREA.split(",")))
UTC_SPAN = "2024-05-01T10:02:00Z", "2024-05-01T10:04:00Z"
SAME_SPANS = [("2024-05-01T12:02:00+02:00", "2024-05-01T12:04:00+02:00"),
              ("2024-04-30T23:32:00-10:30", "2024-05-02T00:04:00+14:00")]
LATER_SPAN = "2024-05-01T10:05:00Z", "2024-05-01T10:07:00Z"


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scene")
    yield from open_scene(folder, token=TOKEN, env={"TZ": "Asia/Kolkata"})


def times_in(page):
    return sorted(feature["properties"]["t"] for feature in json.loads(page)["features"])


def items(scene, **selection):
    return times_in(scene.get("/ogc/collections/history/items", limit=100, **selection))


def get_feature(scene, **selection):
    return times_in(scene.get("/ows", service="WFS", version="2.0.0", request="GetFeature",
                              typenames="history", outputformat="application/json", **selection))


def get_map(scene, layer, span):
    return scene.get("/ows", service="WMS", version="1.3.0", request="GetMap", layers=layer,
                     crs="CRS:84", bbox=AREA, width=64, height=64, format="image/png",
                     time="/".join(span))


def get_coverage(scene, **selection):
    return scene.get("/ows", service="WCS", request="GetCoverage", **selection)


def cql(span):
    return "t >= TIMESTAMP('{}') AND t <= TIMESTAMP('{}')".format(*span)


def fes(span):
    return ('<Filter xmlns="http://www.opengis.net/fes/2.0"><PropertyIsBetween><ValueReference>t'
            "</ValueReference><LowerBoundary><Literal>{}</Literal></LowerBoundary><UpperBoundary>"
            "<Literal>{}</Literal></UpperBoundary></PropertyIsBetween></Filter>").format(*span)


FEATURES_DURING = {
    "datetime": lambda scene, span: items(scene, datetime="/".join(span)),
    "CQL2": lambda scene, span: items(scene, filter=cql(span)),
    "CQL_FILTER": lambda scene, span: get_feature(scene, cql_filter=cql(span)),
    "FES": lambda scene, span: get_feature(scene, filter=fes(span)),
}
PICTURES_DURING = {
    "WMS": lambda scene, span: get_map(scene, "history", span),
    "WMS heat": lambda scene, span: get_map(scene, "density", span),
    "XYZ": lambda scene, span: scene.get("/tiles/history/5/16/10.png", time="/".join(span)),
    "WCS 1.0": lambda scene, span: get_coverage(
        scene, version="1.0.0", coverage="density", crs="EPSG:4326", bbox=AREA, width=32, height=32,
        format="GeoTIFF", time="/".join(span)),
}


@pytest.mark.parametrize("way", FEATURES_DURING)
def test_features_of_a_span_in_any_zone(scene, way):
    expected = sorted(record["t"] for record in scene.records("history", cql(UTC_SPAN)))
    assert len(expected) == 3 * len(IDS)
    for span in [UTC_SPAN, *SAME_SPANS]:
        assert FEATURES_DURING[way](scene, span) == expected


@pytest.mark.parametrize("way", PICTURES_DURING)
def test_a_picture_of_a_span_in_any_zone(scene, way):
    pictures = {PICTURES_DURING[way](scene, span) for span in [UTC_SPAN, *SAME_SPANS]}
    assert len(pictures) == 1
    assert PICTURES_DURING[way](scene, LATER_SPAN) not in pictures


@pytest.mark.parametrize("path", [
    "/ogc", "/ogc/collections", "/ogc/collections/history/items", "/tiles/history/0/0/0.png",
    *(f"/ows?service={name}&request=GetCapabilities" for name in ("WFS", "WMS", "WCS", "WPS")),
])
def test_nothing_is_served_without_the_token(scene, path):
    assert scene.request(path)[0] == 200
    for headers in ({}, {"Authorization": "Bearer wrong"}):
        status, answer_headers, _ = scene.server.request(path, headers=headers)
        assert status == 401
        assert answer_headers["WWW-Authenticate"]


@pytest.mark.parametrize("driver, path", [("WFS", "ows"), ("OAPIF", "ogc")])
def test_gdal_follows_pages_with_a_token(scene, driver, path):
    source = f"{driver}:{scene.server.url}{path}"
    paging = ["-oo", "PAGE_SIZE=15"] if driver == "OAPIF" else ["--config", "OGR_WFS_PAGE_SIZE", 15]
    password = ["--config", "GDAL_HTTP_USERPWD", f"anyone:{READ_TOKEN}"]
    for address, options in [(source, password), (f"{source}?token={READ_TOKEN}", [])]:
        assert len(scene.ogr_features(address, "history", *paging, *options)) == len(REPORTS)


def test_gdal_reads_rasters_with_a_token(scene):
    options = ["--config", "GDAL_HTTP_USERPWD", f"anyone:{READ_TOKEN}"]
    picture = f"WMS:{scene.ows}?layers=areas&srs=EPSG:4326&bbox={AREA}&format=image/png"
    assert len(set(scene.gdal_cells(picture, "-outsize", 32, 32, *options).values())) > 1
    coverage = f"WCS:{scene.ows}?version=1.0.0&coverage=density"
    assert sum(scene.gdal_cells(coverage, *options).values()) == len(IDS)


@pytest.fixture(params=["password", "address"])
def login(request, scene):
    """OWSLib's first argument, and its others."""
    if request.param == "address":
        return f"{scene.ows}?token={READ_TOKEN}", {}
    return scene.ows, {"auth": Authentication("anyone", READ_TOKEN)}


def test_owslib_reads_features_with_a_token(login):
    service = WebFeatureService(login[0], version="2.0.0", **login[1])
    page = service.getfeature(typename=["history"]).read()
    assert len(re.findall(b"</wfs:member>", page)) == len(REPORTS)


def test_owslib_reads_a_map_with_a_token(login):
    service = WebMapService(login[0], version="1.3.0", **login[1])
    answer = service.getmap(["roads"], srs="EPSG:4326", bbox=BOX, size=(32, 32), format="image/png")
    assert len(Image.open(io.BytesIO(answer.read())).getcolors()) > 1


def test_owslib_reads_a_coverage_with_a_token(login):
    service = WebCoverageService(login[0], version="1.0.0", **login[1])
    answer = service.getCoverage("density", bbox=BOX, crs="EPSG:4326", width=4, height=4,
                                 format="GeoTIFF")
    assert Image.open(io.BytesIO(answer.read())).size == (4, 4)


def test_owslib_describes_a_process_with_a_token(login):
    service = WebProcessingService(login[0], **login[1])
    assert service.describeprocess("density").dataInputs


def test_owslib_reads_items_with_a_token(scene):
    service = Features(scene.ogc, headers={"Authorization": f"Bearer {READ_TOKEN}"})
    assert len(service.collection_items("history", limit=100)["features"]) == len(REPORTS)
