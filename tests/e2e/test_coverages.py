"""GeoTIFF and WCS, read by GDAL and OWSLib, against what `density` prints."""

import io
import json

import pytest
from owslib.wcs import WebCoverageService
from PIL import Image

from harness import Server, run_density, run_updraft
from services import AREA, REPORTS, instant, scene  # noqa: F401

WCS = {"service": "WCS", "request": "GetCoverage"}
NEW = {**WCS, "version": "2.0.1", "coverageId": "density"}
OLD = {**WCS, "version": "1.0.0", "coverage": "density", "crs": "EPSG:4326", "format": "GeoTIFF"}
SMALL = {**OLD, "bbox": AREA, "width": 20, "height": 10}
PIXEL_SCALE, TIE_POINT, NO_DATA = 33550, 33922, 42113
SMALL_OPTIONS = ["--area", AREA, "--size", "20x10"]


def read_tiff(content):
    """The cells as `density` numbers them, and the options that give the same grid."""
    image = Image.open(io.BytesIO(content))
    columns, rows = image.size
    (width, height, _), (west, north) = image.tag_v2[PIXEL_SCALE], image.tag_v2[TIE_POINT][3:5]
    edges = (west, north - rows * height, west + columns * width, north)
    cells = {(at % columns, rows - 1 - at // columns): value
             for at, value in enumerate(image.getdata()) if value}
    return cells, ["--area", ",".join(f"{edge:.7f}" for edge in edges), "--size",
                   f"{columns}x{rows}"]


def fetch(scene, **parameters):  # noqa: F811
    return read_tiff(scene.get("/ows", **parameters))


def write_lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def test_a_geotiff_covers_the_data_north_up(scene, tmp_path):  # noqa: F811
    options = ["--size", "30x20", "--filter", "alt < 3000"]
    run_updraft("density", write_lines(tmp_path / "in.jsonl", REPORTS), *options,
                "--out", tmp_path / "out.tif")
    assert read_tiff((tmp_path / "out.tif").read_bytes()) == (
        scene.density(*options),
        ["--area", "9.7400000,50.0000000,10.4900000,50.2900000", "--size", "30x20"])


def test_gdal_reads_seconds_to_the_millisecond_across_180(scene, tmp_path):  # noqa: F811
    reports = [{"id": "a", "t": time, "lon": lon, "lat": 0.5}
               for time, lon in [(1, 179.5), (86401.001, -179.5), (86401.003, 0)]]
    run_updraft("density", write_lines(tmp_path / "in.jsonl", reports), "--area", "179,0,-179,1",
                "--size", "2x1", "--measure", "seconds", "--out", tmp_path / "out.tif")
    facts = json.loads(scene.gdal("gdalinfo", "-json", "-mm", tmp_path / "out.tif").stdout)
    assert facts["geoTransform"] == [179, 1, 0, 1, 0, -1] and facts["stac"]["proj:epsg"] == 4326
    [band] = facts["bands"]
    assert (band["type"], band["computedMin"], band["computedMax"]) == ("Float64", 0.002, 86400.001)


@pytest.mark.parametrize("version", ["2.0.1", "1.0.0"])
def test_gdal_reads_the_native_grid_in_blocks(scene, version):  # noqa: F811
    source = f"WCS:{scene.ows}?version={version}&coverage=density&cell=0.01"
    out = scene.folder / f"{version}.tif"
    scene.gdal("gdal_translate", "-q", "--config", "GDAL_FORCE_CACHING", "YES",
               "-oo", "BlockXSize=32", "-oo", "BlockYSize=32",
               "-oo", "GetCoverageExtra=measure=reports", source, out)
    cells, options = read_tiff(out.read_bytes())
    assert options == ["--area", "9.3499999,49.9399999,10.6299999,50.5799999", "--size", "128x64"]
    assert cells == scene.density(*options)


def test_owslib_2_0(scene):  # noqa: F811
    service = WebCoverageService(scene.ows + "?measure=targets", version="2.0.1")
    assert service.contents["density"].grid.highlimits == ["511", "255"]
    answer = service.getCoverage(
        ["density"], format="image/tiff", scalesize="Long(20),Lat(10)",
        subsets=[("Long", 9, 11), ("Lat", 49, 51), ("time", instant(2), instant(5))])
    assert read_tiff(answer.read())[0] == scene.density(
        *SMALL_OPTIONS, "--measure", "targets", "--from", instant(2), "--until", instant(5.5))


def test_owslib_1_0(scene):  # noqa: F811
    service = WebCoverageService(scene.ows, version="1.0.0")
    assert service["density"].supportedFormats == ["GeoTIFF"]
    answer = service.getCoverage("density", bbox=(9, 49, 11, 51), crs="EPSG:4326", resx=0.1,
                                 resy=0.2, format="GeoTIFF", measure="reports", filter="alt > 2003")
    content = answer.read()
    assert read_tiff(content)[0] == scene.density(*SMALL_OPTIONS, "--filter", "alt > 2003")
    assert Image.open(io.BytesIO(content)).tag_v2[NO_DATA] == "0"


@pytest.mark.parametrize("parameters, options", [
    ({}, ["--measure", "occupancy"]),
    ({"cql_filter": "alt >= 2007"}, ["--filter", "alt >= 2007 AND speed = 17.5"]),
    ({"time": instant(3.5)}, ["--measure", "occupancy", "--until", instant(3.5)]),
    # The filter judges the snapshot, and brings back no report that a newer one has replaced.
    ({"time": instant(3), "filter": "alt IN (1, 1003)"}, ["--filter", "alt = 1003"]),
    ({"time": f"{instant(6)}/.."}, ["--from", instant(6)]),
])
def test_time_and_filter_choose_what_is_counted(scene, parameters, options):  # noqa: F811
    assert fetch(scene, **SMALL, **parameters)[0] == scene.density(*SMALL_OPTIONS, *options) != {}


@pytest.mark.parametrize("scaling, size", [
    ({}, "20x10"), ({"scaleFactor": 0.5}, "10x5"), ({"scaleAxes": "Lat(2)"}, "20x20"),
    ({"scaleExtent": "i(0:6),j(1:3)"}, "7x3"),
])
def test_subsets_and_scaling(scene, scaling, size):  # noqa: F811
    subsets = ["Long(9.9999999,10.1999999)", "Lat(49.9999999,50.0999999)"]
    cells, options = fetch(scene, **NEW, measure="reports", cell=0.01, subset=subsets, **scaling)
    assert options == ["--area", "9.9999999,49.9999999,10.1999999,50.0999999", "--size", size]
    assert cells == scene.density(*options) != {}


def test_an_area_keeps_its_own_east_and_north_edges(scene):  # noqa: F811
    assert fetch(scene, **OLD, bbox="9,49,10,50", width=2, height=2, measure="reports")[0] == {
        (1, 1): 1}


@pytest.mark.parametrize("parameters, code", [
    ({**NEW, "coverageId": "other"}, "NoSuchCoverage"),
    ({**NEW, "subset": "height(1,2)"}, "InvalidAxisLabel"),
    ({**NEW, "subset": "Lat(10,20)"}, "InvalidSubsetting"),
    ({**NEW, "subset": "Lat(50.1)"}, "InvalidSubsetting"),
    ({**NEW, "scaleSize": "Long(0)"}, "InvalidScaleFactor"),
    ({**NEW, "scaleSize": "Long(100000),Lat(100000)"}, "at most"),
    ({**NEW, "scaleSize": "Long(2)", "scaleFactor": 2}, "OptionNotSupported"),
    ({**NEW, "outputCrs": "EPSG:3857"}, "must be EPSG:4326"),
    ({**NEW, "filter": "altitude > 1"}, "altitude"),
    ({**SMALL, "format": "PNG"}, "InvalidFormat"),
    ({**SMALL, "measure": "weight"}, "must be one of"),
    ({**SMALL, "bbox": "9,49,11,91"}, "outside the world"),
])
def test_what_cannot_be_done_is_reported(scene, parameters, code):  # noqa: F811
    status, _, body = scene.request("/ows", **parameters)
    assert status in (400, 404) and b"ExceptionReport" in body and code.encode() in body


def test_served_files_are_exact_and_blocks_share_no_report(tmp_path):
    path = write_lines(tmp_path / "in.jsonl", [
        {"id": "a", "t": time, "lon": lon, "lat": 50, "alt": time}
        for time, lon in enumerate([10, 10.0099999, 10.0100001, 10.02, 10.03], 1)])
    server = Server("serve", path, "--speed", "max", "--filter", "alt < 5")

    def cells(west, east, columns):
        return read_tiff(server.request(
            "/ows?service=WCS&version=1.0.0&request=GetCoverage&coverage=density"
            f"&bbox={west},49,{east},51&width={columns}&height=1")[2])[0]

    try:
        server.wait_for(finished=True)
        assert cells(10, 10.04, 4) == run_density(
            path, "--area", "10,49,10.04,51", "--size", "4x1", "--filter", "alt < 5")
        assert cells(9.9999999, 10.0099999, 1) == {(0, 0): 1}
        assert cells(10.0099999, 10.0199999, 1) == {(0, 0): 2}
    finally:
        server.close()


def test_a_live_feed_with_no_history_gives_what_its_grid_keeps():
    server = Server("serve", "--window", "10m", "--expire", "never")
    address = ("/ows?service=WCS&request=GetCoverage&coverageId=density&subset=Long(179,181)"
               "&subset=Lat(0,1)&scaleSize=Long(2),Lat(1)")
    reports = [{"id": "a", "lon": lon, "lat": 0.5} for lon in (179.5, 179.6, -179.5)]
    try:
        server.request("/api/reports", "\n".join(map(json.dumps, reports)).encode())
        server.wait_for(received=3)
        assert read_tiff(server.request(address)[2])[0] == {(0, 0): 2, (1, 0): 1}
        assert read_tiff(server.request(address + "&measure=occupancy")[2])[0] == {(1, 0): 1}
        assert b"needs history" in server.request(address + "&time=2024-05-01")[2]
    finally:
        server.close()
