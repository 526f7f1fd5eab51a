"""WPS, through OWSLib and by hand, against what the commands write."""

import base64
import json
import re
import xml.etree.ElementTree as ElementTree

import pytest
from owslib.wps import SYNC, ComplexDataInput, WebProcessingService

from harness import run_updraft
from services import AREA, FILES, IDS, ODD_TEXT, ZONES, instant, scene  # noqa: F401

EXECUTE = {"service": "WPS", "version": "1.0.0", "request": "Execute"}
TRACK = [(10, 50, instant(0)), (10.49, 50.07, instant(7))]


@pytest.fixture(scope="module")
def service(scene):  # noqa: F811
    return WebProcessingService(scene.ows)


def collection(features):
    return json.dumps({"type": "FeatureCollection", "features": features})


def raw(scene, process, inputs, output="result"):  # noqa: F811
    listed = ";".join(f"{name}={value}" for name, value in inputs.items())
    return scene.get("/ows", **EXECUTE, identifier=process, DataInputs=listed, RawDataOutput=output)


def command(process, *operands, **inputs):
    options = [f"--{name.replace('_', '-')}={value}" for name, value in inputs.items()]
    return run_updraft(process, *operands, *options).stdout


def test_inputs_are_the_options_of_the_commands(service):
    names = {process.identifier for process in service.processes}
    assert names >= {"density", "nearest", "tube", "stats", "join"}
    for process in service.describeprocess("all"):
        options = set(re.findall(r"--([a-z-]+)", run_updraft(process.identifier, "--help").out))
        inputs = {each.identifier.replace("_", "-") for each in process.dataInputs}
        assert inputs - options <= {"layer", "features", "right-layer", "right-features"}
    inputs = {each.identifier: each for each in service.describeprocess("nearest").dataInputs}
    assert (inputs["to"].minOccurs, inputs["k"].defaultValue) == (1, 10)
    assert "roads" in inputs["layer"].allowedValues


@pytest.mark.parametrize("process, inputs", [
    ("density", {"area": AREA, "size": "20x10", "measure": "seconds", "from": instant(2)}),
    ("nearest", {"to": "10,50.2", "k": 4, "filter": "note = '%s'" % ODD_TEXT.replace("'", "''")}),
    ("tube", {"track": ";".join(",".join(map(str, point)) for point in TRACK), "distance": 20000}),
    ("tube", {"target": IDS[3], "distance": 20000}),
    ("stats", {"fields": "alt", "until": instant(5)}),
    ("tracks", {}), ("state", {"at": instant(3)}), ("distinct", {"field": "note"}),
    ("histogram", {"step": 120}), ("query", {"filter": "alt = 3003"}),
])
def test_a_raw_result_is_what_the_command_writes(scene, process, inputs):  # noqa: F811
    expected = command(process, scene.data, **inputs).splitlines()
    assert sorted(raw(scene, process, inputs).splitlines()) == sorted(expected)
    assert len(expected) > 1


def test_owslib_waits_and_fetches_by_default(scene, service, tmp_path):  # noqa: F811
    execution = service.execute("nearest", [("to", "10,50.3"), ("layer", "places")],
                                output=[("result", True, "application/geo+json")])
    execution.checkStatus(sleepSecs=0)
    assert execution.isSucceded() and execution.statusLocation
    execution.getOutput(tmp_path / "out")
    assert (tmp_path / "out").read_bytes() == command(
        "nearest", scene.files["places"], to="10,50.3", format="geojson")


def test_a_join_with_inline_features_in_a_document(scene, service):  # noqa: F811
    zones = ComplexDataInput(collection(ZONES), mimeType="application/geo+json")
    execution = service.execute(
        "join", [("right_features", zones), ("sort", "true"), ("field", "a=alt+1"),
                 ("field", "b=alt*2")], output=[("result", False)], mode=SYNC, lineage=True)
    expected = run_updraft("join", scene.data, scene.files["zones"], "--sort", "--field", "a=alt+1",
                           "--field", "b=alt*2").out
    assert execution.processOutputs[0].data == [expected.strip()] and "東京" in expected
    assert len(execution.dataInputs) == 4


@pytest.mark.parametrize("inputs", [{"predicate": "nearest"}, {"on": "rank"}])
def test_a_join_of_layers(scene, inputs):  # noqa: F811
    result = raw(scene, "join", {"layer": "places", "right_layer": "areas", **inputs},
                 "result@mimeType=application/x-ndjson")
    assert result == command("join", scene.files["places"], scene.files["areas"], format="jsonl",
                             **inputs) != b""


@pytest.mark.parametrize("form, media_type", [("csv", "text/csv"), ("geojson", "application/json")])
def test_counts_per_right_feature(scene, form, media_type):  # noqa: F811
    result = raw(scene, "join", {"right_features": collection(ZONES), "per_right": "true"},
                 f"result@mimeType={media_type}")
    assert result == command("join", scene.data, scene.files["zones"], "--per-right", format=form)


def test_inline_records_and_tracks(scene, tmp_path):  # noqa: F811
    track = tmp_path / "track.geojson"
    track.write_text(collection([
        {"type": "Feature", "properties": {"id": "x", "t": time},
         "geometry": {"type": "Point", "coordinates": [lon, lat]}} for lon, lat, time in TRACK]))
    assert raw(scene, "tube", {"track_file": track.read_text(), "count": "true"}) == b"8\n"
    assert raw(scene, "query", {"features": collection(FILES["roads"]), "filter": "rank > 0"}) == (
        command("query", scene.files["roads"], filter="rank > 0"))


def test_an_image_in_a_document_is_base64(scene, tmp_path):  # noqa: F811
    document = scene.xml(**EXECUTE, identifier="density", DataInputs="size=8x8",
                         ResponseDocument="result@mimeType=image/tiff")
    command("density", scene.data, size="8x8", out=tmp_path / "out.tif")
    assert base64.b64decode(document.find(".//{*}ComplexData").text) == (
        tmp_path / "out.tif").read_bytes()


@pytest.mark.parametrize("process, inputs, cause", [
    ("buffer", "", "no process"),
    ("nearest", "k=3", "to is required"),
    ("nearest", ";to=10,50;k=0", "whole number"),
    ("nearest", "to=10,50;within=2@uom=km", "cannot have uom"),
    ("query", "out={file}", "unknown parameter"),
    ("query", "layer={file}", "no layer"),
    ("query", "filter=altitude > 1", "altitude"),
    ("query", 'features={{"type": "Feature", "geometry": 3}}', "features:"),
    ("tube", "track_file={file}", "no file or address"),
    ("join", "right_features=@xlink:href={url}", "no file or address"),
    ("join", "layer=places", "right_layer"),
])
def test_bad_inputs_are_reported(scene, process, inputs, cause):  # noqa: F811
    listed = inputs.format(file=scene.files["places"], url=scene.ogc)
    status, _, body = scene.request("/ows", **EXECUTE, identifier=process, DataInputs=listed)
    report = ElementTree.fromstring(body)
    assert status == 400 and cause in report.find(".//{*}ExceptionText").text
    assert report.get("version") == "1.0.0"


def test_a_posted_reference_is_not_followed(scene):  # noqa: F811
    body = (f'<Execute service="WPS" version="1.0.0"><Identifier>query</Identifier><DataInputs>'
            f'<Input><Identifier>features</Identifier><Reference href="{scene.ogc}"/></Input>'
            '</DataInputs></Execute>')
    status, _, report = scene.request("/ows", body.encode(), {"Content-Type": "text/xml"})
    assert status == 400 and b"no file or address" in report
