"""OpenStreetMap, as XML and as PBF."""

import collections
import gzip
import json
import random
import struct
import urllib.request
import zlib
from xml.sax.saxutils import quoteattr

import pytest

from harness import parse_account, run_density, run_query, run_updraft


def corners(first_id, low, high):
    places = [(low, low), (high, low), (high, high), (low, high)]
    return [(first_id + index, place, {}) for index, place in enumerate(places)]


# Each object is its id, then its place, nodes or ways, then its tags.
CAFE = 2**33
NODES = [*corners(1, 0, 9), *corners(11, 2, 7), *corners(21, 4, 5),
         (CAFE, (-1.5, 2.25), {"name": 'A & "B"', "lat": "x", "time": "noon", "seats": "12"})]
WAYS = [(1, [1, 2, 3], {}), (2, [1, 4, 3], {"highway": "path"}),
        (3, [11, 12, 13, 14, 11], {"highway": "primary"}),
        (4, [21, 22, 23, 24, 21], {"building": "yes"}),
        (5, [21, 22, 23, 21], {"leisure": "track", "area": "no"}),
        (6, [21, 22, 23, 21], {"highway": "pedestrian", "area": "yes"}),
        (7, [1, 99], {"highway": "path"})]
RELATIONS = [(1, [4, 2, 3, 1], {"type": "multipolygon", "name": "park"}),
             (2, [1, 3], {"type": "boundary", "name": "open"}),
             (3, [3, 99], {"type": "multipolygon", "name": "incomplete"}),
             (4, [2], {"type": "route"})]


def as_xml(nodes=NODES, ways=WAYS, relations=RELATIONS):
    """Relations come first, as they may from Overpass."""
    def element(kind, id, tags, attributes="", parts=()):
        pairs = [f"<tag k={quoteattr(key)} v={quoteattr(value)}/>" for key, value in tags.items()]
        return f'<{kind} id="{id}"{attributes}>{"".join([*parts, *pairs])}</{kind}>'

    return "\n".join([
        '<?xml version="1.0"?>', '<osm version="0.6">',
        *(element("relation", id, tags, parts=[f'<member type="way" ref="{way}"/>' for way in refs])
          for id, refs, tags in relations),
        *(element("way", id, tags, parts=[f'<nd ref="{node}"/>' for node in parts])
          for id, parts, tags in reversed(ways)),
        *(element("node", id, tags, f' lon="{lon}" lat="{lat}"')
          for id, (lon, lat), tags in reversed(nodes)),
        "</osm>"]).encode()


def varints(numbers):
    out = bytearray()
    for number in numbers:
        while number > 127:
            out.append(number & 127 | 128)
            number >>= 7
        out.append(number)
    return bytes(out)


def message(*fields):
    return b"".join(varints([key << 3, value]) if isinstance(value, int)
                    else varints([key << 3 | 2, len(value)]) + value for key, value in fields)


def steps(numbers):
    differences = (after - before for before, after in zip([0, *numbers], numbers))
    return varints(step << 1 ^ step >> 63 for step in differences)


def blob(kind, content):
    stored = message((2, len(content)), (3, zlib.compress(content)))
    header = message((1, kind), (3, len(stored)))
    return struct.pack(">I", len(header)) + header + stored


def as_pbf(nodes=NODES, ways=WAYS, relations=RELATIONS, needs=b"DenseNodes"):
    strings = {"": 0}

    def indexes(texts):
        return varints([strings.setdefault(text, len(strings)) for text in texts])

    def tagged(id, tags, *fields):
        return message((1, id), (2, indexes(tags)), (3, indexes(tags.values())), *fields)

    def block(*objects):
        table = message(*((1, text.encode()) for text in strings))
        return blob(b"OSMData", message((1, table), (2, message(*objects))))

    dense = message(
        (1, steps([id for id, _, _ in nodes])),
        *((9 - axis, steps([round(at[axis] * 1e7) for _, at, _ in nodes])) for axis in (0, 1)),
        (10, indexes(text for _, _, tags in nodes for text in [*sum(tags.items(), ()), ""])))
    return b"".join([
        blob(b"OSMHeader", message((4, needs))), block((2, dense)),
        block(*[(3, tagged(id, tags, (8, steps(parts)))) for id, parts, tags in ways]),
        block(*[(4, tagged(id, tags, (9, steps(parts)), (10, b"\1" * len(parts))))
                for id, parts, tags in relations])])


@pytest.mark.parametrize("content", [as_xml(), gzip.compress(as_xml()), as_pbf()],
                         ids=["xml", "gzip", "pbf"])
def test_objects_become_features(content):
    result = run_query("-", stdin=content)
    cafe, *shapes = result.records
    assert cafe == {"id": f"node/{CAFE}", "t": None, "lon": -1.5, "lat": 2.25, "name": 'A & "B"',
                    "source_lat": "x", "time": "noon", "seats": 12}
    assert {shape["id"]: shape["geom"]["type"] for shape in shapes} == {
        "way/2": "LineString", "way/3": "LineString", "way/4": "Polygon", "way/5": "LineString",
        "way/6": "Polygon", "relation/1": "MultiPolygon"}
    assert shapes[0]["geom"]["coordinates"] == [[0, 0], [0, 9], [9, 9]]
    assert parse_account(result.err) == (7, {"no_position": 3, "not_a_report": 14})
    assert "nodes are missing: 1, such as way/7" in result.err
    assert ": 2, such as relation/2" in result.err


def test_a_multipolygon_is_a_zone_with_its_hole_and_island(tmp_path):
    (tmp_path / "zones").write_bytes(as_pbf())
    reports = "id,t,lon,lat\n" + "".join(f"{at},0,{at},{at}\n" for at in (1, 3, 4.5, 10))
    result = run_updraft("fences", "-", "--zones", tmp_path / "zones", "--zone-filter",
                         "name = 'park'", stdin=reports)
    events = [json.loads(line) for line in result.out.splitlines()]
    assert sorted((event["id"], event["zone"]) for event in events) == [
        ("1", "relation/1"), ("4.5", "relation/1")]


def test_holes_that_share_a_side_are_one_hole():
    ways = [(1, [1, 2, 3, 4, 1], {}), (2, [11, 12, 13, 11], {}), (3, [11, 13, 14, 11], {})]
    content = as_xml(NODES[:8], ways, [(1, [1, 2, 3], {"type": "multipolygon", "name": "a"})])
    [area] = run_query("-", stdin=content).records
    assert [sorted({lon for lon, _ in ring}) for ring in area["geom"]["coordinates"]] == [
        [0, 9], [2, 7]]


def test_positions_within_members_and_deleted_objects():
    ring = "".join(f'<nd lon="{x}" lat="{y}"/>' for x, y in [(0, 0), (1, 0), (1, 1), (0, 0)])
    content = f"""<osm><node id="-1" action="delete" lon="1" lat="1"><tag k="a" v="b"/></node>
      <relation id="1"><member type="way" ref="5" role="outer">{ring}</member>
      <tag k="type" v="boundary"/><tag k="name" v="a"/></relation></osm>"""
    [area] = run_query("-", stdin=content).records
    assert (area["id"], area["geom"]["type"]) == ("relation/1", "Polygon")


def test_thousands_of_keys():
    nodes = [(id, (1, 1), {f"key{id}": str(id)}) for id in range(1, 5001)]
    records = run_query("-", stdin=as_pbf(nodes, [], [])).records
    assert records == [{"id": f"node/{id}", "t": None, "lon": 1, "lat": 1, f"key{id}": id}
                       for id in range(1, 5001)]


def test_an_extract_is_counted_and_imported(tmp_path):
    path = tmp_path / "map.osm.pbf"
    path.write_bytes(as_pbf())
    assert run_density(path, "--area", "-2,0,2,4", "--size", "2x2") == {(0, 1): 1}
    run_updraft("import", path, "--data", tmp_path / "data")
    assert run_updraft("query", tmp_path / "data", "--filter", "highway IS NOT NULL",
                       "--count").out == "3\n"


def test_damage_costs_only_its_block():
    whole = as_pbf()
    for content, cause in [(whole[:-9], "ends too soon"), (whole[:-9] + bytes(9), "damaged")]:
        result = run_query("-", stdin=content)
        assert len(result.records) == 6 and cause in result.err


@pytest.mark.parametrize("whole", [as_xml(), as_pbf()], ids=["xml", "pbf"])
def test_ways_come_out_of_a_compressed_file_that_breaks_off(whole):
    result = run_query("-", stdin=gzip.compress(whole)[:-4])
    assert result.records == run_query("-", stdin=whole).records and "damaged" in result.err


def test_ways_find_the_nodes_from_before_a_crash(serve, tmp_path):
    count, rounds = 5000, 100
    filler = as_pbf([(id, (id % 97, 1), {"a": "b"}) for id in range(100, 100 + count)], [], [])
    noise = blob(b"Other", random.Random(1).randbytes(50_000))
    path = tmp_path / "map.pbf"
    path.write_bytes(as_pbf(NODES, [], []) + (filler + noise) * rounds + as_pbf([], WAYS[1:4], []))
    command = ["serve", path, "--data", tmp_path / "data", "--speed", "max", "--parallelism", 2,
               "--checkpoint-interval", 0.001]
    server = serve(*command)
    server.wait_until(lambda status: status["accepted"] > 10 * count)
    server.kill()
    status = serve(*command).wait_for(finished=True)
    assert (status["received"], status["rejected"]) == (len(NODES) + count * rounds + 3, 0)


def test_an_extract_may_be_the_body_of_a_request(serve, reports_file):
    url = serve("serve", reports_file).url.rstrip("/") + "/api/zones/site"
    body = as_pbf(NODES[:-1], WAYS[3:4], [])
    urllib.request.urlopen(urllib.request.Request(url, body, method="PUT")).close()
    with urllib.request.urlopen(url) as answer:
        [zone] = json.load(answer)["features"]
    assert zone["properties"] == {"building": "yes"}


def test_a_history_file_is_refused():
    content = as_pbf(needs=b"HistoricalInformation")
    assert "HistoricalInformation" in run_query("-", stdin=content, status=1).err


def test_no_entity_is_loaded(tmp_path):
    (tmp_path / "other").write_text('<node id="2" lon="2" lat="2"><tag k="a" v="b"/></node>')
    content = f"""<!DOCTYPE osm [<!ENTITY other SYSTEM "file://{tmp_path}/other">]>
      <osm><node id="1" lon="1" lat="1"><tag k="a" v="b"/></node>&other;</osm>"""
    assert [record["id"] for record in run_query("-", stdin=content).records] == ["node/1"]


# The counts are osmium's, which makes an area of every closed way that is valid.
@pytest.mark.parametrize("name, objects, highways, buildings, amenities, rings, areas, lost", [
    ("monaco.osm.pbf", 180118 + 27377 + 212, 2927, 23370, 422, 24127, 27, 103 - 27),
    ("monaco_old.osm", 13739 + 1944 + 77, 866, 962, 147, 1026, 13, 41 - 13),
])
def test_real_extracts(samples, name, objects, highways, buildings, amenities, rings, areas, lost):
    result = run_query(samples / "osm" / name)
    counts = collections.Counter()
    for record in result.records:
        kind = record["id"].partition("/")[0]
        counts.update((kind, key) for key in record)
        if kind == "way" and "geom" in record:
            line = record["geom"]["coordinates"]
            line = line[0] if record["geom"]["type"] == "Polygon" else line
            counts["rings"] += len(line) >= 4 and line[0] == line[-1]
    assert (counts["way", "highway"], counts["way", "building"]) == (highways, buildings)
    assert (counts["node", "amenity"], counts["relation", "geom"]) == (amenities, areas)
    assert rings <= counts["rings"] <= rings * 1.001
    accepted, losses = parse_account(result.err)
    assert (accepted + sum(losses.values()), losses["no_position"]) == (objects, lost)
