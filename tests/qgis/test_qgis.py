"""Every layer through every service, as QGIS sees it. The pictures are left for a person."""

import json
import pathlib
import re
from collections import Counter

import pytest
from qgis.core import (
    NULL, QgsCoordinateReferenceSystem, QgsCoordinateTransform, QgsDataSourceUri, QgsFeatureRequest,
    QgsMapRendererSequentialJob, QgsMapSettings, QgsPointXY, QgsProject, QgsRaster, QgsRasterLayer,
    QgsRectangle, QgsVectorLayer,
)
from qgis.PyQt.QtCore import QDate, QDateTime, QSize, Qt
from qgis.PyQt.QtGui import QImage

from harness import BINARY, run_density
from services import LAYERS, ODD_FIELD

PICTURES = pathlib.Path(BINARY).parent / "qgis"
PICTURE_SIZE = QSize(600, 450)
XML_NAMES = {ODD_FIELD: "höhe_x0020__x003C_m_x003E__x0020__x0026__x0020__x0022_名_x0022_"}
FEATURE_SERVICES = {"oapif": ("OAPIF", "ogc", "auto"), "wfs2": ("WFS", "ows", "auto"),
                    "wfs1": ("WFS", "ows", "1.1.0")}


def address(site, **parameters):
    uri = QgsDataSourceUri()
    for name, value in parameters.items():
        uri.setParam(name, value)
    if site.token:
        uri.setUsername("anyone")
        uri.setPassword(site.token)
    return uri


def open_features(site, service, name):
    provider, path, version = FEATURE_SERVICES[service]
    uri = address(site, url=site.server.url + path, typename=name, version=version)
    layer = QgsVectorLayer(uri.uri(), name, provider)
    assert layer.isValid()
    return layer


def open_raster(site, provider, **parameters):
    layer = QgsRasterLayer(bytes(address(site, **parameters).encodedUri()).decode(), "", provider)
    assert layer.isValid(), layer.error().summary()
    return layer


def open_map(site, name, crs="EPSG:4326"):
    return open_raster(site, "wms", url=site.server.url + "ows", layers=name, styles="", crs=crs,
                       format="image/png")


def area_of(site):
    return QgsRectangle(*map(float, site.area.split(",")))


def draw(site, layer, title):
    """In the layer's own system: the site's area, or the world if its files lie all over that."""
    is_world = site.name == "real" and title.partition("-")[0] in site.files
    area = QgsRectangle(-180, -70, 180, 80) if is_world else area_of(site)
    degrees = QgsCoordinateReferenceSystem("EPSG:4326")
    transform = QgsCoordinateTransform(degrees, layer.crs(), QgsProject.instance())
    settings = QgsMapSettings()
    settings.setLayers([layer])
    settings.setDestinationCrs(layer.crs())
    settings.setOutputSize(PICTURE_SIZE)
    settings.setExtent(transform.transformBoundingBox(area))
    job = QgsMapRendererSequentialJob(settings)
    job.start()
    job.waitForFinished()
    assert [error.message for error in job.errors()] == []
    picture = job.renderedImage()
    PICTURES.mkdir(exist_ok=True)
    assert picture.save(str(PICTURES / f"{site.name}-{title}.png"))
    blank = QImage(picture)
    blank.fill(settings.backgroundColor())
    assert picture != blank


def plain(value):
    """QGIS may take text for a time, and reads WFS's booleans as text."""
    if isinstance(value, str) and re.match(r"\d{4}-\d\d-\d\d", value):
        value = QDateTime.fromString(value, Qt.ISODateWithMs)
    if isinstance(value, QDate):
        value = QDateTime(value)
    if isinstance(value, QDateTime):
        return value.toSecsSinceEpoch()  # It can lose a millisecond of a time in GeoJSON.
    if isinstance(value, bool):
        return json.dumps(value)
    return None if value == NULL else value


def assert_holds(layer, records, request=None):
    """The same values in every field but the geometry. QGIS may add an id of its own."""
    features = list(layer.getFeatures(request or QgsFeatureRequest()))
    assert len(features) == len(records) > 0
    names = {name for record in records for name in record if record[name] is not None}
    for name in names - {"geom"}:
        spelled = name if name in layer.fields().names() else XML_NAMES[name]
        found = Counter(plain(feature[spelled]) for feature in features)
        assert found == Counter(plain(record.get(name)) for record in records), name


@pytest.mark.parametrize("service", FEATURE_SERVICES)
@pytest.mark.parametrize("name", LAYERS)
def test_features(site, name, service):
    layer, records = open_features(site, service, name), site.records(name)
    assert_holds(layer, records)
    assert layer.featureCount() == len(records)
    draw(site, layer, f"{name}-{service}")


@pytest.mark.parametrize("service", FEATURE_SERVICES)
@pytest.mark.parametrize("name", LAYERS)
def test_a_filter(site, name, service):
    layer, condition = open_features(site, service, name), site.conditions[name]
    records = site.records(name, condition)
    assert len(records) < len(site.records(name))
    assert layer.setSubsetString(condition)
    assert_holds(layer, records)


@pytest.mark.parametrize("service", FEATURE_SERVICES)
def test_a_view_asks_for_its_own_box(site, service):
    whole = area_of(site)
    box = QgsRectangle(whole.center(), QgsPointXY(whole.xMaximum(), whole.yMaximum()))
    edges = ",".join(map(str, box.toRectF().getCoords()))
    layer = open_features(site, service, "history")
    source = f"{layer.source()} restrictToRequestBBOX='1'"
    viewed = QgsVectorLayer(source, "history", layer.providerType())
    records = site.records("history", f"BBOX(geom,{edges})")
    assert_holds(viewed, records, QgsFeatureRequest(box))


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:3857"])
@pytest.mark.parametrize("name", [*LAYERS, "density"])
def test_a_map(site, name, crs):
    draw(site, open_map(site, name, crs), f"{name}-wms{crs[-4:]}")


@pytest.mark.parametrize("name", [*LAYERS, "density"])
def test_tiles(site, name):
    url = f"{site.server.url}tiles/{name}/{{z}}/{{x}}/{{y}}.png"
    draw(site, open_raster(site, "wms", type="xyz", url=url), f"{name}-xyz")


def test_identify(site):
    record = site.records("targets")[0]
    place = QgsPointXY(record["lon"], record["lat"])
    view = QgsRectangle.fromCenterAndSize(place, 0.01, 0.01)
    layer = open_map(site, "targets")
    result = layer.dataProvider().identify(place, QgsRaster.IdentifyFormatFeature, view, 200, 200)
    assert result.isValid(), result.error().summary()
    found = [each for stores in result.results().values() for store in stores
             for each in store.features()]
    assert record["id"] in [feature["id"] for feature in found]


def test_cell_values(site):
    columns, rows = 44, 22
    layer = open_raster(site, "wcs", url=site.server.url + "ows", identifier="density",
                        crs="EPSG:4326", format="GeoTIFF")
    block = layer.dataProvider().block(1, area_of(site), columns, rows)
    cells = {(column, rows - 1 - row): block.value(row, column)
             for row in range(rows) for column in range(columns)}
    expected = run_density(site.data, "--area", site.area, "--size", f"{columns}x{rows}",
                           "--measure", site.measure)
    assert {cell: weight for cell, weight in cells.items() if weight > 0} == expected
    layer.setExtent(area_of(site))
    draw(site, layer, "density-wcs")
