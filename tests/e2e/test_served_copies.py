"""A copy from `sync` is served, and read, as what it is a copy of."""

import io
import json
import random
import shutil
import subprocess
import urllib.parse

import pytest
from PIL import Image

from consumers import log_topology, records as numbered_lines
from harness import Server, node, run_density, run_query, run_updraft, write_topology
from spelling import json_lines

START_MS = 1_700_000_000_000
HOUR_MS = 3_600_000
CAPABILITIES = "/ows?request=GetCapabilities&service="
LAYERS = ["targets", "history", "tracks", "events", "zones", "shapes"]


def feature(id, kind, coordinates, **properties):
    return {"type": "Feature", "id": id, "properties": properties,
            "geometry": {"type": kind, "coordinates": coordinates}}


def box(west, south, east, north):
    return [[[west, south], [east, south], [east, north], [west, north], [west, south]]]


# Of the features that make one zone, the last gives the margin.
ZONES = [feature("ring é", "Point", [8.5, 47.5], radius=20_000, margin=9000, dwell=600),
         feature("fast", "Polygon", box(8, 47, 8.6, 47.6), filter="speed > 50"),
         feature("wire", "LineString", [[8.2, 47], [8.8, 48]]),
         *(feature("7", "Polygon", box(8 + n / 12, 47.7, 8.05 + n / 12, 47.9), margin=n * 900)
           for n in range(12))]


def make_reports():
    """Each target is heard an hour after the one before."""
    chance = random.Random(9)
    return [{"id": f"bus {n}", "t": START_MS + n * HOUR_MS + step * 400_000,
             "lon": round(chance.uniform(8, 9), 4), "lat": round(chance.uniform(47, 48), 4),
             "speed": chance.randrange(100), **({"tags": {"n": [n]}} if n % 3 else {})}
            for n in range(40) for step in range(8)]


def sync(server, layer, folder, *options):
    result = run_updraft("sync", server.url, "--layer", layer, "--to", folder, *options)
    return result.out + result.err


def items(server, layer, **parameters):
    """By their keys."""
    query = urllib.parse.urlencode({"limit": 9999, **parameters}, quote_via=urllib.parse.quote)
    features = json.loads(server.get(f"/ogc/collections/{layer}/items?{query}"))["features"]
    by_key = {each.pop("id").removeprefix(f"{layer}."): each for each in features}
    assert len(by_key) == len(features)
    return by_key


def root_of(copy):
    """The count and the digest, with which its last message ends."""
    body = (copy / "layer.copy").read_bytes()
    last = body[body.rindex(b"\x28\xb5\x2f\xfd"):]
    return subprocess.run(["zstd", "-d"], input=last, capture_output=True, check=True).stdout[-24:]


def names(server):
    return {each["name"] for each in json.loads(server.get("/api/layers"))["layers"]}


def unordered(records):
    return sorted(json.dumps(record, sort_keys=True) for record in records)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("copies")
    (folder / "reports.jsonl").write_text(json_lines(make_reports()))
    (folder / "zones.geojson").write_text(json_lines(ZONES))
    return folder


@pytest.fixture(scope="module")
def origin(folder):
    zones = folder / "zones.geojson"
    server = Server("serve", folder / "reports.jsonl", "--speed", "max", "--zones", zones,
                    "--data", folder / "data", "--layer", f"shapes={zones}")
    events = run_updraft("fences", folder / "reports.jsonl", "--zones", zones).out.splitlines()
    server.wait_until(lambda _: len(items(server, "history")) == 320
                      and len(items(server, "events")) == len(events))
    for layer in LAYERS:
        sync(server, layer, folder / layer)
    yield server
    server.close()


@pytest.fixture(scope="module")
def relay(origin, folder):
    server = Server("serve", *(f"--layer=my_{name}={folder / name}" for name in LAYERS))
    yield server
    server.close()


@pytest.mark.parametrize("layer", LAYERS)
def test_a_served_copy_answers_as_its_origin(origin, relay, layer):
    everything = items(origin, layer)
    assert everything == items(relay, f"my_{layer}") != {}
    questions = [{"bbox": "8.1,47.1,8.4,47.8"}, {"filter": "NOT BBOX(geom, 8, 47, 8.5, 47.5)"},
                 {"sortby": "-id"}, {"datetime": "2023-11-15T00:59:00Z/2023-11-15T08:05:00Z"}]
    for question in questions[:3 if layer == "tracks" else 4]:
        assert items(origin, layer, **question) == items(relay, f"my_{layer}", **question)
    for key in list(everything)[::50]:
        one = json.loads(relay.get(f"/ogc/collections/my_{layer}/items/my_{layer}.{key}"))
        assert one["properties"] == everything[key]["properties"]


@pytest.mark.parametrize("layer", LAYERS)
def test_a_copy_of_a_copy_has_the_root_of_the_origin(folder, relay, layer, tmp_path):
    assert "inserted 0," not in sync(relay, f"my_{layer}", tmp_path / "second")
    assert root_of(tmp_path / "second") == root_of(folder / layer)


def drawn(server, layer, tile):
    """How opaque each pixel is, since each layer has its own colour."""
    png = server.request(f"/tiles/{layer}/{tile}.png")[2]
    return Image.open(io.BytesIO(png)).convert("RGBA").getchannel("A").tobytes()


@pytest.mark.parametrize("layer", ["targets", "shapes", "zones"])
def test_tiles_are_those_of_the_origin(origin, relay, layer):
    tile = drawn(origin, layer, "7/67/44")
    assert any(tile) and tile == drawn(relay, f"my_{layer}", "7/67/44")


def test_it_follows_its_folder_and_passes_the_changes_on(origin, folder, serve, tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    sync(origin, "history", first, "--filter", "speed < 0")
    server = serve("serve", "--layer", f"live={first}")
    for cql in "speed < 0", "speed < 50", "speed > 30":
        sync(origin, "history", first, "--filter", cql)
        assert items(server, "live") == items(origin, "history", filter=cql)
        sync(server, "live", second)
        assert run_query(second).records == run_query(first).records
    sync(server, "live", second, "--filter", "speed > 90")
    assert run_query(second).records == run_query(first, "--filter", "speed > 90").records
    shutil.copy(folder / "zones" / "layer.copy", first)
    status, _, body = server.request("/api/layers/live")
    assert status == 503 and b"another kind of layer" in body


@pytest.mark.parametrize("is_before_start", [False, True])
@pytest.mark.parametrize("is_cut", [False, True])
def test_damage_is_an_error_until_it_is_mended(origin, serve, tmp_path, is_cut, is_before_start):
    copy = tmp_path / "copy"
    sync(origin, "history", copy)

    def damage():
        with open(copy / "layer.copy", "r+b") as file:
            file.seek(500)
            file.truncate() if is_cut else file.write(b"damage")

    if is_before_start:
        damage()
    server = serve("serve", "--layer", f"mine={copy}")
    if not is_before_start:
        assert len(items(server, "mine")) == 320
        damage()
    for path in "/api/layers/mine", "/ogc/collections/mine/items", "/tiles/mine/0/0/0.png":
        status, _, body = server.request(path)
        assert status == 503 and b"damaged" in body
    for path in "/api/layers", "/ogc/collections", CAPABILITIES + "WFS", CAPABILITIES + "WMS":
        assert "targets" in server.get(path)
    sync(origin, "history", copy)
    assert items(server, "mine") == items(origin, "history")


@pytest.mark.parametrize("other", ["history", "zones"])
def test_a_folder_that_comes_to_hold_another_kind_is_refused(origin, folder, serve, tmp_path,
                                                             other):
    copy = shutil.copytree(folder / "shapes", tmp_path / "copy")
    server = serve("serve", "--layer", f"mine={copy}")
    shutil.copy(folder / other / "layer.copy", tmp_path)
    (tmp_path / "layer.copy").replace(copy / "layer.copy")
    status, _, body = server.request("/ogc/collections/mine/items")
    assert status == 503 and b"another kind" in body


@pytest.mark.parametrize("is_plain", [False, True])
def test_a_gap_and_a_layer_with_no_geometry(serve, tmp_path, data, is_plain):
    path, copy = tmp_path / "records.jsonl", tmp_path / "copy"
    path.write_text(json_lines({"n": n} for n in range(1100)) if is_plain
                    else numbered_lines(1, 1100))
    topology = log_topology(tmp_path, node("in", "file", path=path, plain=is_plain))
    run_updraft("run", topology, "--data", data)
    [segment] = data.glob("events/*.events")
    with open(segment, "r+b") as file:
        file.seek(200)
        file.write(b"damage")
    origin = serve("run", log_topology(tmp_path, node("in", "post", plain=is_plain)),
                   "--data", data)
    sync(origin, "events", copy)
    server = serve("serve", copy)
    assert items(server, "events_copy") == items(origin, "events")
    gaps = [] if is_plain else ["geom IS NULL", "BBOX(geom, 0, 0, 0, 0) OR type = 'gap'"]
    for cql in ["type = 'gap'", *gaps]:
        assert list(items(server, "events_copy", filter=cql)) == ["1024"]
    sync(server, "events_copy", tmp_path / "second")
    plain = run_query(tmp_path / "second", "--plain").records
    assert plain == run_query(copy, "--plain").records
    assert sorted(each["number"] for each in plain) == list(range(1024, 1101))
    assert "has no geometry; see --plain" in run_query(copy, status=int(is_plain)).err


def test_as_an_input_it_is_shown_whole_and_offered(origin, folder, serve):
    server = serve("serve", folder / "targets", folder / "shapes", "--layer",
                   f"targets_copy={folder / 'zones'}", "-", stdin=subprocess.PIPE)
    assert {"shapes", "targets_copy_2"} <= names(server)
    assert "targets is served as the layer targets_copy_2" in server.log()
    assert items(server, "targets_copy_2") == items(origin, "targets")
    wanted = items(origin, "targets").keys()
    server.wait_until(lambda _: wanted <= items(server, "targets").keys())


def test_an_input_that_is_narrowed_is_not_offered_whole(origin, folder, serve):
    assert "targets_copy" not in names(serve("serve", folder / "targets", "--filter", "speed > 50"))


def test_a_restart_takes_up_a_copy_that_has_changed(origin, serve, tmp_path, data):
    for cql in "speed < 50", "speed < 50", "true":
        sync(origin, "targets", tmp_path / "copy", "--filter", cql)
        server = serve("serve", tmp_path / "copy", "--data", data)
        wanted = items(origin, "targets", filter=cql)
        server.wait_until(lambda _: items(server, "targets") == wanted
                          and len(items(server, "history")) == len(wanted))
        assert server.stop() == 0


def test_commands_read_it_as_they_do_the_file(origin, folder, tmp_path, data):
    file, copy, zones = folder / "reports.jsonl", folder / "history", folder / "zones.geojson"
    records = run_query(file).records
    assert run_query(copy).records == records
    assert run_query(copy, "--plain").records == run_query(file, "--plain").records
    assert run_updraft("query", copy, "--count").out == "320\n"
    for format in "csv", "geojson":
        assert (run_updraft("query", copy, "--format", format).out
                == run_updraft("query", file, "--format", format).out)
    packed = run_updraft("query", copy, "--format", "packed").stdout
    assert run_query("-", stdin=packed).records == records
    assert run_density(copy) == run_density(file)
    run_updraft("import", copy, "--data", data)
    assert unordered(run_query(data).records) == unordered(records)
    out = tmp_path / "out.jsonl"
    run_updraft("run", write_topology(tmp_path, [node("in", "file", path=copy)],
                                      [node("out", "records", out=out)]))
    assert unordered(map(json.loads, out.read_text().splitlines())) == unordered(records)
    events = run_updraft("fences", file, "--zones", zones).out
    assert run_updraft("fences", copy, "--zones", folder / "zones").out == events != ""

    def join(left, right):
        lines = run_updraft("join", left, right, "--format", "jsonl").out.splitlines()
        return unordered({name: pair[name] for name in pair if "index" not in name}
                         for pair in map(json.loads, lines))

    assert join(copy, folder / "shapes") == join(file, zones) != []


def test_pushes_pass_through_a_topology_that_serves_the_copy(serve, background, tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    origin = serve("serve")
    sync(origin, "targets", first)
    topology = write_topology(tmp_path, [node("in", "post")], [node("out", "layer", name="out")])
    relay = serve("run", topology, "--layer", f"fleet={first}")
    sync(relay, "fleet", second)
    last = serve("serve", "--layer", f"fleet={second}")
    background("sync", origin.url, "--layer", "targets", "--to", first, "--follow")
    background("sync", relay.url, "--layer", "fleet", "--to", second, "--follow")
    for id, lon, ends, wanted in [("a", 1, False, {"a": 1}), ("b", 2, False, {"a": 1, "b": 2}),
                                  ("a", 3, False, {"a": 3, "b": 2}), ("b", 2, True, {"a": 3})]:
        report = {"id": id, "t": START_MS + lon + ends, "lon": lon, "lat": 0, "end": ends}
        assert origin.request("/api/reports", json.dumps(report).encode())[0] < 300
        last.wait_until(lambda _: wanted == {
            key: each["properties"]["lon"] for key, each in items(last, "fleet").items()})
