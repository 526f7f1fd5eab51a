"""Plain records, the map and union bolts, and the functions of expressions."""

import json
import random
import re
import unicodedata
from collections import Counter

import pytest

from dataflow import (SHAPES, plain_spout, random_records, read_output, refusal, run_job,
                      run_job_with_a_kill, sql, unordered, write_job)
from harness import ROOT, node, parse_account, run_query, run_updraft, stream, write_topology

RECORDS = random_records(1, 6000)
REPORT = {"id": "a", "t": "2021-09-07T12:00:00Z", "lon": 8.5, "lat": 47, "alt": 9}


def mapped(folder, records, plain=True, **options):
    spout = plain_spout(folder, "in", records)
    spout["options"]["plain"] = plain
    return run_job(folder, [spout], [node("map", "map", **options)])


@pytest.mark.parametrize("given, options, expected", [
    ("mmsi,time,lon\n7,noon,999\n,,\n", [], "mmsi,time,lon\n7,noon,999\n,,\n"),
    ("\na;t;id\n1,5;0;07\n", [], "id,t,a\n07,1970-01-01T00:00:00Z,1.5\n"),
    ("Sales;;\n\nsep=;\na;b;c\n1;2;3\n", [], "a,b,c\n1,2,3\n"),
    ("tags\na;b\nc;d\ne\nf;g;h\n", [], 'tags\n"a;b"\n"c;d"\ne\n"f;g;h"\n'),
    ("spot\n1;2\n3;4\n", [], 'spot\n"1;2"\n"3;4"\n'),
    ("id,when\n1,0\n", ["--time=when"], "id,t\n1,1970-01-01T00:00:00Z\n"),
    ("id,name\n1,x\n", ["--id=name"], "id,source_id\nx,1\n"),
    ('a\n1\n""\n\n', [], 'a\n1\n""\n'),
    ('{"a":1,"b":[{"lon":1}]}\n', [], 'a,b\n1,"[{""lon"":1}]"\n'),
    ('[{"a":1},\n{"hex":"x","now":2}]', [], "a,hex,now\n1,,\n,x,2\n"),
    ("\ufeffa,b\r\n{\n7", ["--input-format=text"], 'line\n"a,b"\n{\n7\n'),
    ("*a; b\n", ["--input-format=text"], 'line\n"*a; b"\n'),
    ("lon,a\n1,x\n9,y\n", ["--filter=lon > 5"], "lon,a\n9,y\n"),
    ("id,t\n1,\n2,0\n", ["--filter=id = 1 AND t IS NULL", "--count"], "1\n"),
])
def test_plain_records_come_back_as_they_went_in(updraft, given, options, expected):
    assert updraft("query", "-", "--plain", *options, stdin=given).out == expected


def test_a_line_that_is_skipped_as_a_title_is_named():
    result = run_query("-", "--plain", stdin="name\nSmith, John\nDoe, Jane\n")
    assert result.err.count('"name" is skipped as a title, and "Smith, John" is taken') == 1


def test_a_line_that_is_not_utf8_is_rejected():
    result = run_query("-", "--input-format=text", stdin=b"a\n\xff\n\n")
    assert result.records == [{"line": "a"}, {"line": ""}] and "line 2" in result.err


def test_long_text_is_checked_at_every_byte():
    good = [b"." * n + "😀".encode() + b"." * 300 for n in range(250, 260)]
    bad = [line.replace(b"\x80", tail) for line in good for tail in (b"", b"\x80\x80")]
    result = run_query("-", "--input-format=text", stdin=b"\n".join(good + bad))
    assert parse_account(result.err) == (len(good), dict(not_utf8=len(bad)))


def test_packed_batches_hold_any_records(updraft):
    reports = updraft("query", "-", "--format=packed", stdin=json.dumps(REPORT)).stdout
    plain = updraft("query", "-", "--plain", "--format=packed", stdin=reports).stdout
    assert run_query("-", "--plain", stdin=plain).records == [REPORT]
    assert "holds no reports" in updraft("query", "-", stdin=plain, status=1).err


FORMULAS = {  # Ours, and SQLite's.
    "a": ("abs(v) + k * 2", "abs(v) + k * 2"),
    "b": ("concat(word, '-', k)", "coalesce(word, '') || '-' || coalesce(k, '')"),
    "c": ("substring(word, 2, 4)", "substr(word, 2, 4)"),
    "d": ("substring(word, -3)", "substr(word, -3)"),
    "e": ("replace(word, 'é-', 'xyz')", "replace(word, 'é-', 'xyz')"),
    "f": ("char_length(word)", "length(word)"),
    "g": ("round(x)", "round(x)"),
    "h": ("floor(x)", "CAST(x AS INT) - (x < CAST(x AS INT))"),
    "i": ("coalesce(nullif(k, 0), v, -1)", "coalesce(nullif(k, 0), v, -1)"),
    "j": ("if(v > 9, 'up', v < -9, 'down')",
          "CASE WHEN v > 9 THEN 'up' WHEN v < -9 THEN 'down' END"),
    "l": ("to_number(to_text(a))", "abs(v) + k * 2"),
}


@pytest.mark.parametrize("run, parallelism, placement",
                         [(run_job, *shape) for shape in SHAPES]
                         + [(run_job_with_a_kill, *SHAPES[-1])])
def test_map_and_union_agree_with_sqlite(tmp_path, run, parallelism, placement):
    others = [{"n": -n, "other": f"record number {n}"} for n in range(500)]
    spouts = [plain_spout(tmp_path, "in", RECORDS, parallelism, placement),
              plain_spout(tmp_path, "others", others)]
    bolts = [node("map", "map", parallelism, placement, rename=["number=n"], drop=["x", "word"],
                  set=[f"{name}={ours}" for name, (ours, _) in FORMULAS.items()]),
             node("union", "union", parallelism, placement)]
    streams = [stream("in", "map"), stream("map", "union"), stream("others", "union")]
    columns = ", ".join(f"{theirs} AS {name}" for name, (_, theirs) in FORMULAS.items())
    expected = sql(f"SELECT n AS number, k, v, {columns} FROM r", r=RECORDS) + others
    assert unordered(run(tmp_path, spouts, bolts, streams)) == unordered(expected)


def test_functions_at_their_edges(tmp_path):
    cases = {
        "lower('ÀB ΣΑΣ @[Z')": "àb σας @[z", "upper('straße `{z')": "STRASSE `{Z",
        "trim('\u00a0 a b\\t')": "a b", "alphanumeric('Añ-1 «б» 😀_')": "Añ1б",
        "substring('añb', 0, 2)": "a", "substring('añb', 9)": "", "replace('aa', '', 'b')": "aa",
        "round(2.345, 2)": 2.35, "round(-2.5)": -3, "round(1250, -2)": 1300, "ceil(-0.5)": 0,
        "round(2 / 3, 3)": 0.667, "floor(-1 / 3)": -1, "round(1e300)": 1e300, "abs('x')": None,
        "to_number('1e3')": 1000, "to_number('1e999')": None, "to_number(t)": 1631016000,
        "date_trunc('week', t)": "2021-09-06T00:00:00Z",
        "date_trunc('month', t)": "2021-09-01T00:00:00Z",
        "date_trunc(600, '1969-12-31T23:59:59Z')": "1969-12-31T23:50:00Z",
        "concat(id, t, lon > 0)": "a2021-09-07T12:00:00Ztrue",
    }
    names = [f"f{i}" for i in range(len(cases))]
    [got] = mapped(tmp_path, [REPORT], set=list(map("=".join, zip(names, cases))), keep=names)
    assert dict(zip(cases, got.values())) == cases


def test_words_are_runs_of_letters_and_digits(tmp_path):
    rng = random.Random(2)
    alphabets = ["aZ9 ,", "abcdefghijklmnopqrstuvwxyZ" * 2 + " ", "aÉ中e\u0301 —\0😀@[`{/:"]
    lines = ["".join(rng.choices(rng.choice(alphabets), k=n % 140)) for n in range(3000)]

    def words(line):
        return "".join(c if unicodedata.category(c)[0] in "LNM" else " " for c in line).split()

    records = [{"n": n, "line": line} for n, line in enumerate(lines)]
    assert mapped(tmp_path, records, words="word=lower(line)", drop=["line"]) == [
        {"n": n, "word": word} for n, line in enumerate(lines) for word in words(line.lower())]


def test_pieces_that_fill_many_batches_keep_their_records(tmp_path):
    lines = [f"{n} " * 40 + "." * 9000 for n in range(12)] + ["a " * 10000]
    bolts = [node("map", "map", words="word=line"),
             node("count", "reduce", by=["word", "line"], aggregate=["count=count()"])]
    spout = plain_spout(tmp_path, "in", [{"line": line} for line in lines])
    log = run_updraft("run", write_job(tmp_path, [spout], bolts)).err
    assert "map: a record's pieces" in log
    assert unordered(read_output(tmp_path)) == unordered(
        [{"word": str(n), "line": line, "count": 40} for n, line in enumerate(lines[:-1])])


@pytest.mark.parametrize("values, options, pieces", [
    (["a, , long piece, ", None, 7], {"split": "v=v", "separator": ", "},
     ["a", "", "long piece", "", "7"]),
    ([[1, "é\n", None, {"a": [2]}], [], "[true]", 3, "[1"], {"spread": "v=v"},
     [1, "é\n", None, {"a": [2]}, True]),
])
def test_one_record_becomes_many(tmp_path, values, options, pieces):
    assert mapped(tmp_path, [{"v": v} for v in values], **options) == [{"v": v} for v in pieces]


def test_nested_values_become_fields(tmp_path):
    items = [{"x": {"k": 0}, "k": "é\n", "list": [1.5, [], {"a": True}]},
             {}, '{ "k" : 2 }', '{"k"', 7]
    formulas = ["k=json_get(item, 'k')", "list=json_get(item, 'list')", "first=json_get(list, 0)",
                "last=json_get(json_get(list, -1), 'a')", "out=coalesce(json_get(list, 3), "
                "json_get(list, -4), json_get(list, 'k'))"]
    got = mapped(tmp_path, [{"items": items}], spread="item=items", set=formulas,
                 keep=["k", "first", "last", "out"])
    assert [list(each.values()) for each in got] == [
        ["é\n", 1.5, True, None], [None] * 4, [2, None, None, None], [None] * 4, [None] * 4]


@pytest.mark.parametrize("options, expected", [
    ({"keep": ["alt"]}, {"alt": 9}),
    ({"keep": ["t", "lon"]}, {"t": REPORT["t"], "lon": 8.5}),
    ({"keep": ["geom"]}, {"id": None, "t": None, "lon": 8.5, "lat": 47}),
    ({"rename": ["lon=lat", "lat=lon"]}, {**REPORT, "lon": 47, "lat": 8.5}),
    ({"rename": ["id=alt", "alt=id"]}, {**REPORT, "id": "9", "alt": "a"}),
    ({"set": ["t=date_trunc('day', t)", "lon=lon+1", "alt=lon"]},
     {**REPORT, "t": "2021-09-07T00:00:00Z", "lon": 9.5, "alt": 9.5}),
])
def test_core_fields_are_mapped_like_others(tmp_path, options, expected):
    assert mapped(tmp_path, [REPORT], plain=False, **options) == [expected]


def test_plain_records_become_reports_or_are_rejected(tmp_path, updraft):
    good = {"name": 7, "east": "1.5", "north": 2, "at": 0}
    bad = [{**good, "east": 181}, {**good, "north": None},
           {**good, "at": "x"}, {**good, "name": []}]
    bolts = [node("map", "map", rename=["id=name", "t=at"], set=["lon=east", "lat=north"]),
             node("grid", "grid", area="0,0,4,4", size="4x4", measures=["targets"])]
    spout = plain_spout(tmp_path, "in", [*bad, good])
    log = updraft("run", write_job(tmp_path, [spout], bolts)).err
    assert parse_account(log) == (1, dict(bad_position=1, no_position=1, bad_time=1, bad_id=1))
    assert list(json.loads((tmp_path / "out.jsonl").read_text()).values()) == [1, 2, 1]


def test_a_union_of_reports_and_results_loses_nothing(tmp_path):
    spouts = [plain_spout(tmp_path, "a", [REPORT]), plain_spout(tmp_path, "b", [{"id": 1, "n": 2}])]
    spouts[0]["options"]["plain"] = False
    bolts = [node("bare", "map", keep=["n"]), node("union", "union"),
             node("filter", "filter",
                  filter="n = 2 OR (id = 'a' AND lon > 8 AND t > '2021-01-01')")]
    streams = [stream("b", "bare"), stream("union", "filter"),
               *(stream(id, "union") for id in ("a", "b", "bare"))]
    assert unordered(run_job(tmp_path, spouts, bolts, streams)) == unordered(
        [REPORT, {"id": "1", "n": 2}, {"n": 2}])
    assert "union" in refusal(tmp_path, spouts, [node("map", "map")]).rpartition(":")[2]


@pytest.mark.parametrize("options, message", [
    ({"words": "a=b", "split": "a=b"}, "words and split do not go together"),
    ({"rename": ["a"]}, 'rename: "a" must be NEW=OLD'),
    ({"set": ["a=date_trunc('days', t)"]}, "expected seconds, or 'second'"),
    ({"set": ["a=area(coalesce(1, 2))"]}, "expected a geometry"),
    ({"set": ["a=lowr(b)"]}, "LOWER, UPPER"),
])
def test_wrong_options_are_refused(tmp_path, options, message):
    spouts = [plain_spout(tmp_path, "in", [])]
    assert message in refusal(tmp_path, spouts, [node("map", "map", **options)])


def test_a_field_that_no_record_has_is_named(tmp_path, updraft):
    job = write_job(tmp_path, [plain_spout(tmp_path, "in", [{"a": 1}])],
                    [node("map", "map", keep=["b"])])
    assert 'keep: no record has a field "b"' in updraft("run", job, status=2).err


@pytest.mark.parametrize("file, text", [("in.csv", "a,b\n1,2\n"), ("in.jsonl", '{"a":1,"b":2}\n')])
@pytest.mark.parametrize("type, options, name", [
    ("map", {"set": ["c=id"]}, "id"),
    ("map", {"words": "c=t"}, "t"),
    ("map", {"rename": ["c=t"]}, "t"),
    ("map", {"keep": ["c"]}, "c"),
    ("filter", {"filter": "t IS NULL"}, "t"),
    ("filter", {"filter": "lon > 1"}, "lon"),
    ("filter", {"filter": "BBOX(geom,0,0,2,2)"}, "geom"),
])
def test_core_fields_that_plain_records_lack_are_unknown(tmp_path, updraft, file, text, type,
                                                         options, name):
    (tmp_path / file).write_text(text)
    spout = node("in", "file", path=tmp_path / file, plain=True)
    job = write_job(tmp_path, [spout], [node("bolt", type, 2, **options)])
    assert f'"{name}"; the known ones are ' in (log := updraft("run", job, status=2).err)
    assert not re.search("known ones are .*(id, t|lon|geom)", log)


def test_one_record_with_an_id_is_enough_for_all_tasks(tmp_path):
    spout = plain_spout(tmp_path, "in", [*RECORDS, {"id": "a"}])
    found = run_job(tmp_path, [spout], [node("filter", "filter", 4, filter="id = 'a'")])
    assert unordered(found) == unordered([{"id": "a"}])


@pytest.mark.parametrize("column", ["outline", "geom"])
def test_text_becomes_a_geometry(tmp_path, updraft, column):
    line = {"type": "LineString", "coordinates": [[0, 0], [1, 0]]}
    texts = ["LINESTRING(0 0, 1 0)", json.dumps(line), "", "nowhere", "POINT(0 99)", 7]
    spout = plain_spout(tmp_path, "in", [{column: text} for text in texts])
    bolts = [node("map", "map", set=[f"geom={column}", "km=round(length(geom) / 1000)"]),
             node("features", "records", format="geojson")]
    streams = [stream("in", "map"), stream("map", "features")]
    result = updraft("run", write_topology(tmp_path, [spout], bolts, streams))
    features = json.loads(result.out)["features"]
    assert [(each["geometry"], each["properties"]["km"]) for each in features] == (
        [(line, 111)] * 2 + [(None, None)] * 4)
    assert result.err.count("no geometry") == 1 and '"nowhere"' in result.err


@pytest.mark.parametrize("options", [[], ["--plain"]])
def test_an_unnamed_last_column_is_none(options):
    result = run_query("-", *options, stdin="lon,lat,\n1,2,\n1,2\n1,2,3\n")
    assert parse_account(result.err) == (2, {"malformed": 1})


def test_word_count_runs_as_its_readme_says(tmp_path, updraft):
    folder = ROOT / "examples" / "word-count"
    [shown] = re.findall(r"```csv\n(.*?)```", (folder / "README.md").read_text(), re.DOTALL)
    assert sorted(updraft("run", "topology.json", cwd=folder).out.split()) == sorted(shown.split())
    text = (ROOT / "README.md").read_text().encode("ascii", "replace").decode() * 100
    (tmp_path / "book").write_text(text)
    rows = updraft("run", folder / "topology.json", env={"INPUT": str(tmp_path / "book")}).out
    counts = Counter(re.findall("[a-z0-9]+", text.lower()))
    assert sorted(rows.split()[1:]) == sorted(f"{word},{n}" for word, n in counts.items())
