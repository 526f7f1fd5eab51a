"""GPX, as watches, phones and converters write it."""

import pytest

from harness import parse_account, run_density, run_query
from model import START_MS, WORLD, units
from reading import column
from spelling import iso

DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>\n'
RECORD = {"id": "Walk", "t": iso(START_MS), "lon": 8.5, "lat": 47.25, "segment": 1}


def point(seconds=0, lon=8.5, lat=47.25, inside="", tag="trkpt"):
    time = "" if seconds is None else f"<time>{iso(START_MS + seconds * 1000)}</time>"
    return f'<{tag} lat="{lat}" lon="{lon}">{time}{inside}</{tag}>\n'


def track(*segments, name="Walk"):
    title = "" if name is None else f"<name>{name}</name>"
    return f"<trk>{title}" + "".join(f"<trkseg>\n{each}</trkseg>" for each in segments) + "</trk>\n"


def gpx(*parts):
    root = '<gpx version="1.1" creator="tests" xmlns="http://www.topografix.com/GPX/1/1">\n'
    return f"{DECLARATION}{root}{''.join(parts)}</gpx>\n"


def read(text, *flags, **options):
    return run_query("-", *flags, stdin=text, env={"TZ": "Asia/Tokyo"}, **options)


WALK = gpx(track(point()))
# Each is RECORD, with these changes.
SPELLINGS = {
    "plain": (WALK, {}),
    "no declaration": (WALK.removeprefix(DECLARATION), {}),
    "one line": (WALK.replace("\n", ""), {}),
    "a mark and CRLF": ("\ufeff" + WALK.replace("\n", "\r\n"), {}),
    "version 1.0": (WALK.replace("1.1", "1.0").replace("1/1", "1/0"), {}),
    "single quotes": (WALK.replace('"', "'"), {}),
    "a prefix": (
        DECLARATION + WALK.removeprefix(DECLARATION).replace("<", "<g:").replace("<g:/", "</g:")
        .replace("xmlns", "xmlns:g"), {}),
    "comments": (
        WALK.replace("<gpx", f"<!-- {'x' * 3000} -->\n<gpx").replace(
            "<trkseg>", f"<trkseg><!-- {point(1)} -->"), {}),
    "spaces round values": (
        WALK.replace("<time>", "<time>\n  ").replace("</time>", "\n</time>").replace(
            '"8.5"', '" 8.5 "'), {}),
    "an offset": (WALK.replace("22:13:20Z", "23:13:20+01:00"), {}),
    "seven decimals of a second": (WALK.replace("20Z", "20.2073437Z"), {"t": iso(START_MS + 207)}),
    "before 1970": (WALK.replace("2023", "1901"), {"t": "1901-11-14T22:13:20Z"}),
    "no time": (gpx(track('<trkpt lon="8.5" lat="47.25"/>')), {"t": None}),
    "entities": (WALK.replace("Walk", "Z&#252;ri &amp; back"), {"id": "Züri & back"}),
    "CDATA": (WALK.replace("Walk", "<![CDATA[<b> & c]]>"), {"id": "<b> & c"}),
    "a declared encoding": (
        WALK.replace("UTF-8", "ISO-8859-1").replace("Walk", "Züri").encode("latin-1"),
        {"id": "Züri"}),
    "names and times of other things": (
        gpx("<metadata><name>File</name><time>2001-01-01T00:00:00Z</time></metadata>",
            track(point()).replace("</name>", "</name><link href='x'><text>y</text></link>"
                                   "<extensions><name>Style</name></extensions>")), {}),
}


@pytest.mark.parametrize("text, changes", SPELLINGS.values(), ids=SPELLINGS)
def test_spellings_of_one_point(text, changes):
    result = read(text)
    assert result.records == [{**RECORD, **changes}]
    assert parse_account(result.err) == (1, {})


def test_elements_and_extensions_are_the_fields_of_their_own_point():
    inside = """<ele>410.50</ele><name>Bench</name><sat>7</sat><fix>3d</fix>
        <extensions><power>210</power><x:TrackPointExtension xmlns:x="urn:x">
          <x:hr>141</x:hr><x:atemp>-2.5</x:atemp>
        </x:TrackPointExtension></extensions>"""
    result = read(gpx(track(point(inside=inside) + point())))
    fields = {"ele": 410.5, "name": "Bench", "sat": 7, "fix": "3d", "power": 210, "hr": 141,
              "atemp": -2.5}
    assert result.records == [{**RECORD, **fields}, RECORD]
    assert b"410.50" in result.stdout


def test_each_track_is_a_target_with_segments_of_its_own():
    result = read(gpx(
        track(point(0) + point(1), point(2)),
        track(point(3) + point(4), point(5), name=None),
        track("", name="Empty"),
        track(point(6), name=None),
    ))
    first, second = (f"track {iso(START_MS + ms)}" for ms in (3000, 6000))
    assert column(result, "id") == ["Walk"] * 3 + [first] * 3 + [second]
    assert column(result, "segment") == [1, 1, 2, 1, 1, 2, 1]


def test_tracks_with_no_name_and_no_time_are_still_apart():
    result = read(gpx(*[track(point(None) * 2, name=None)] * 2))
    a, b, c, d = column(result, "id")
    assert a == b != c == d


PLACES = gpx(
    point(None, 1, 2, "<name>Hut</name>", "wpt"),
    f"<rte><name>Plan</name>{point(None, 3, 4, tag='rtept')}</rte>",
    track(point()),
)


def test_waypoints_and_routes_are_dropped_unless_asked_for():
    result = read(PLACES)
    assert result.records == [RECORD]
    assert parse_account(result.err) == (1, {"not_a_report": 2})

    result = read(PLACES, "--input-format", "gpx-points")
    assert (column(result, "lon"), column(result, "lat")) == ([1, 3], [2, 4])
    assert "Hut" in result.records[0].values()


def test_a_file_of_waypoints_alone_names_the_way_to_read_them():
    assert "gpx-points" in read(gpx(point(tag="wpt")), status=1).err


def test_a_file_with_no_points_is_empty():
    assert parse_account(read(gpx(track(""))).err) == (0, {})


@pytest.mark.parametrize("reason, bad", [
    ("bad_position", point(lat=91)),
    ("bad_position", point(lon="east")),
    ("no_position", '<trkpt lat="1"/>\n'),
    ("bad_time", point(None, inside="<time>noon</time>")),
    ("too_long", point(inside=f"<desc>{'x' * (2 << 20)}</desc>")),
], ids=range(5))
def test_a_bad_point_is_named_and_costs_only_itself(reason, bad):
    result = read(gpx(track(point() + bad + point())))
    assert result.records == [RECORD] * 2
    assert parse_account(result.err) == (2, {reason: 1})
    assert ": line 5: " in result.err


@pytest.mark.parametrize("cut", ["</trkseg>", "20Z</time>"])
def test_a_recording_that_broke_off_keeps_its_whole_points(cut):
    text = gpx(track(point() * 3)).rpartition(cut)[0]
    assert parse_account(read(text).err) == (text.count("</trkpt>"), {"malformed": 1})


def test_other_xml_fails_and_says_why():
    assert "GPX" in read(f"{DECLARATION}<kml><Placemark/></kml>", status=1).err


def test_external_entities_are_never_loaded(tmp_path):
    (tmp_path / "private").write_text("private words")
    doctype = f'<!DOCTYPE gpx [<!ENTITY e SYSTEM "{(tmp_path / "private").as_uri()}">]>\n<gpx'
    (tmp_path / "a.gpx").write_text(
        gpx(track(point() + point(inside="<desc>&e;</desc>"))).replace("<gpx", doctype))
    result = run_query(tmp_path / "a.gpx")
    assert result.records[0] == RECORD and "words" not in result.out + result.err


def test_an_indented_line_that_ends_the_parser_is_named(redis_server):
    text = "\n   <gpx? \0</gpx>\n" + WALK
    redis_server.add(text)
    for source in ["-"], [redis_server.url, "--drain"]:
        result = run_query(*source, "--input-format", "gpx", stdin=text)
        assert result.records == [RECORD] and "line 2: invalid XML" in result.err


def test_several_files_and_entries_of_a_queue_are_documents_of_their_own(redis_server, tmp_path):
    documents = [WALK, gpx(track(point(1), name="Ride"))]
    for number, text in enumerate(documents):
        redis_server.add(text)
        (tmp_path / f"{number}.gpx").write_text(text)
    records = [RECORD, {**RECORD, "id": "Ride", "t": iso(START_MS + 1000)}]
    assert run_query(redis_server.url, "--drain").records == records
    assert run_query("0.gpx", "1.gpx", cwd=tmp_path).records == records


@pytest.mark.parametrize("parallelism", [1, 4])
def test_a_track_of_many_blocks(tmp_path, parallelism):
    places = [(n, n % 300 - 150, n // 300) for n in range(9000)]
    path = tmp_path / "long.gpx"
    path.write_text(gpx(track("".join(point(*each) for each in places))).replace("\n", ""))

    result = run_query(path, "--parallelism", parallelism)

    assert sorted(result.records, key=lambda each: each["t"]) == [
        {**RECORD, "t": iso(START_MS + n * 1000), "lon": lon, "lat": lat} for n, lon, lat in places]
    cells = run_density(path, *WORLD.flags, "--parallelism", parallelism)
    assert cells == {WORLD.cell(units(lon), units(lat)): 1 for _, lon, lat in places}
