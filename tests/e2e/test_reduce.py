"""The reduce, top and sort bolts, against SQLite."""

import json
import random
import re
from decimal import Decimal

import pytest

from dataflow import (SHAPES, comparable, plain_spout, random_records, read_output, refusal,
                      run_job, run_job_with_a_kill, sql, unordered, write_job)
from harness import ROOT, node, parse_account, run_updraft, stream, wait_until
from spelling import json_lines

RECORDS = random_records(1, 20_000, keys=3000)
AGGREGATES = {
    "records=count()": "count(*)",
    "values=count(v)": "count(v)",
    "words=count_distinct(word)": "count(DISTINCT word)",
    "places=count_distinct(x)": "count(DISTINCT x)",
    "total=sum(x)": "sum(round(100 * x)) / 100",
    "average=mean(v)": "avg(v)",
    "least=min(x)": "min(x)",
    "greatest=max(word)": "max(word)",
    "earliest=first(word)": "substr(min(printf('%06d', n) || word), 7)",
    "latest=last(v)": "CAST(substr(max(printf('%06d', n) || v), 7) AS INT)",
}
SPILLING = {"memory": "100K"}
ENDLESS = node("in", "redis")


def reduced(keys, records=RECORDS):
    columns = [f'{query} AS "{text.split("=")[0]}"' for text, query in AGGREGATES.items()]
    grouping = f"GROUP BY {', '.join(keys)}" if keys else ""
    return sql(f"SELECT {', '.join([*keys, *columns])} FROM r {grouping}", r=records)


@pytest.fixture(scope="module")
def spout(tmp_path_factory):
    path = plain_spout(tmp_path_factory.mktemp("input"), "in", RECORDS)["options"]["path"]
    return lambda *shape: node("in", "file", *shape, path=path, plain=True)


def run_lines(folder, lines, *bolts, **read):
    """Returns records whose numbers are as they were written."""
    (folder / "in.jsonl").write_text("".join(line + "\n" for line in lines))
    run_job(folder, [node("in", "file", path=folder / "in.jsonl", **read)], bolts)
    return [json.loads(line, parse_float=Decimal) for line in open(folder / "out.jsonl")]


@pytest.mark.parametrize("keys, shape, options", [
    *((["k"], shape, {}) for shape in SHAPES),
    ([], SHAPES[1], {}),
    (["k"], SHAPES[1], SPILLING),
    (["word", "k"], SHAPES[0], SPILLING),
])
def test_reduce_agrees_with_sqlite(tmp_path, spout, keys, shape, options):
    bolt = node("reduce", "reduce", *shape, by=keys, aggregate=list(AGGREGATES), **options)
    assert unordered(run_job(tmp_path, [spout(*shape)], [bolt])) == unordered(reduced(keys))


@pytest.mark.parametrize("shape, options", [(SHAPES[0], {}), (SHAPES[2], SPILLING)])
def test_sort_is_stable_and_puts_nulls_last(tmp_path, spout, shape, options):
    bolt = node("sort", "sort", *shape, by=["word desc", "k"], **options)
    expected = sql("SELECT n FROM r ORDER BY word DESC NULLS LAST, k NULLS LAST, n", r=RECORDS)
    assert [{"n": each["n"]} for each in run_job(tmp_path, [spout(*shape)], [bolt])] == expected


def test_sort_orders_every_type_and_text_that_starts_alike(tmp_path):
    texts = [start * length + end for start in ("a", "é", "\0") for length in (0, 7, 8, 30, 1100)
             for end in ("", "\0", "b", "c", "cc", "d")]
    early, late = sorted(t for t in texts if t < "0"), sorted(t for t in texts if t >= "0")
    values = [False, True, *early, -1e30, -1, 0.5, 2**60, 2**60 + 1, 1e30, *late, [1], None]
    shuffled = random.Random(3).sample(values * 5, 5 * len(values))
    spouts = [plain_spout(tmp_path, "in", [{"v": value} for value in shuffled])]
    found = run_job(tmp_path, spouts, [node("sort", "sort", by="v")])
    assert [each["v"] for each in found] == [value for value in values for _ in range(5)]


@pytest.mark.parametrize("cells", [
    ["-3", "-.5", "0", ".25", "0.3", "+2", "10", "+11"],
    [f"{month:02}" for month in range(1, 13)],
    [f"{degrees:03}" for degrees in range(-15, 120, 5)],
    ["-122.3", "-073.5", "-005.0", "0", "002.3", "090.0", "151.2"],
    [f"{number:4}" for number in (-120, -12, -3, 0, 5, 40, 300)],
    ["-20", "-3.", "+5.0e-01", "2.", "9.5", "+1.0e+01", "+100000000000000000000"],
    [f"long-name{end}" for end in ("", "+1", "-", ".5", "0", "05", "1", "a")],
    ["!", "(b)", "/", "007", "0a", "1a", "b"],
])
def test_numbers_are_ranked_however_csv_spells_them(tmp_path, cells):
    rows = random.Random(1).sample(list(enumerate(cells)) * 5, 5 * len(cells))
    (tmp_path / "in.csv").write_text("n,v\n" + "".join(f"{n},{v}\n" for n, v in rows))
    spouts = [node("in", "file", path=tmp_path / "in.csv", plain=True)]
    found = run_job(tmp_path, spouts, [node("sort", "sort", by="v")])
    assert [each["n"] for each in found] == sorted(n for n, _ in rows)
    found = run_job(tmp_path, spouts, [node("top", "top", by="v", count=1)])
    assert [each["n"] for each in found] == [len(cells) - 1]
    found = run_job(tmp_path, spouts, [node("ends", "reduce", aggregate=["a=min(v)", "b=max(v)"])])
    assert [str(found[0][name]) for name in "ab"] == [cells[0], cells[-1]]


def test_equal_numbers_tie_however_they_are_spelled(tmp_path):
    lines = [f'{{"n":{n},"v":{v}}}' for n, v in enumerate(["1e0", "1", "10e-1", "1.0"] * 3)]
    found = run_lines(tmp_path, lines, node("sort", "sort", by="v"), plain=True)
    assert [each["n"] for each in found] == list(range(12))


@pytest.mark.parametrize("per, shape, options", [
    ([], SHAPES[1], {}), (["k"], SHAPES[2], {}), (["word"], SHAPES[0], SPILLING)])
def test_top_agrees_with_sqlite(tmp_path, spout, per, shape, options):
    bolt = node("top", "top", *shape, by=["v", "x asc"], per=per, count=3, **options)
    partition = f"PARTITION BY {per[0]}" if per else ""
    expected = sql(f"""SELECT n FROM (SELECT n, row_number() OVER ({partition} ORDER BY
        v DESC NULLS LAST, x NULLS LAST, n) AS place FROM r) WHERE place <= 3 ORDER BY n""",
                   r=RECORDS)
    found = run_job(tmp_path, [spout(*shape)], [bolt])
    assert sorted(each["n"] for each in found) == [each["n"] for each in expected]


def test_the_three_end_the_same_after_a_kill(tmp_path, spout):
    shape = 2, "process"
    bolts = [node("reduce", "reduce", *shape, by="k", aggregate="records=count()"),
             node("top", "top", *shape, by="records", count=500),
             node("sort", "sort", *shape, by="records")]
    assert comparable(run_job_with_a_kill(tmp_path, [spout(*shape)], bolts)) == comparable(sql(
        """SELECT * FROM (SELECT k, count(*) AS records FROM r GROUP BY k
           ORDER BY records DESC, k NULLS LAST LIMIT 500) ORDER BY records, k NULLS LAST""",
        r=RECORDS))


@pytest.mark.parametrize("type", ["reduce", "top", "sort"])
def test_beyond_the_budget_it_spills_to_tmpdir(tmp_path, type):
    (tmp_path / "in.csv").write_text("k\n" + "".join(f"{n:0200}x\n" for n in range(5000)))
    bolt = node("bolt", type, by="k", **SPILLING, **({"per": "k"} if type == "top" else {}))
    spouts = [node("in", "file", path=tmp_path / "in.csv", plain=True)]
    result = run_updraft("run", write_job(tmp_path, spouts, [bolt]), status=1,
                         env={"TMPDIR": str(tmp_path / "missing")})
    assert "cannot write a temporary file" in result.err


@pytest.mark.parametrize("type, options", [("sort", {}), ("top", {"count": 9999})])
def test_very_many_runs_are_merged_in_passes(tmp_path, type, options):
    records = [{"n": n, "k": n * 7919 % 101, "padding": "x" * 5000} for n in range(1000)]
    bolt = node("bolt", type, by="k asc", **SPILLING, **options)
    found = run_job(tmp_path, [plain_spout(tmp_path, "in", records)], [bolt])
    assert comparable(found) == sorted(records, key=lambda each: each["k"])


def test_sums_are_exact_and_keys_are_equal_by_value(tmp_path):
    lines = ['{"k":1.50,"v":0.1}', '{"k":1.5,"v":"0.20"}', '{"k":15e-1,"v":"none"}',
             *['{"k":"1.5","v":999999999999999999}'] * 11, '{"k":"1.5","v":1e-3}',
             '{"k":null,"v":null}', '{"v":true}']
    bolts = [node("reduce", "reduce", by="k", aggregate=["n=count()", "total=sum(v)"]),
             node("sort", "sort", by="k")]
    assert run_lines(tmp_path, lines, *bolts, plain=True) == [
        {"k": Decimal("1.5"), "n": 3, "total": Decimal("0.30")},
        {"k": "1.5", "n": 12, "total": Decimal("10999999999999999989.001")},
        {"k": None, "n": 2, "total": None}]


@pytest.mark.parametrize("function, good, bad", [
    ("sum", [1, " ", "2"], ["$12", True]),
    ("union", [{"type": "Point", "coordinates": [1, 2]}], ["here", 1, {"type": "Pint"}])])
def test_values_that_are_left_out_are_counted_and_shown(tmp_path, function, good, bad):
    values = [None] * 20_000 + good + bad + [None] * 20_000 + bad
    spouts = [plain_spout(tmp_path, "in", [{"row": i, "v": v} for i, v in enumerate(values)])]
    bolt = node("reduce", "reduce", aggregate=[f"one={function}(v)", f"two={function}(v)"])
    log = run_updraft("run", write_job(tmp_path, spouts, [bolt])).err
    assert parse_account(log)[1] == {"unusable_value": 2 * len(bad)}
    shown = re.findall(rf"reduce: {function}\(v\) leaves out .*?, in (.*)", log)
    assert [json.loads(record)["v"] for record in shown] == 2 * bad


def test_names_may_be_quoted(tmp_path):
    bolts = [node("reduce", "reduce", 2, by='"a b"', aggregate='"c d"=sum("e f")'),
             node("sort", "sort", by='"c d" desc')]
    lines = ['{"a b":1,"e f":2}', '{"a b":3,"e f":4}']
    assert run_lines(tmp_path, lines, *bolts, plain=True) == [
        {"a b": 3, "c d": 4}, {"a b": 1, "c d": 2}]


def test_with_no_key_even_no_records_have_a_result(tmp_path):
    bolts = [node("none", "filter", filter="v > 1"),
             node("reduce", "reduce", 2, aggregate=["n=count(*)", "most=max(v)"])]
    assert run_lines(tmp_path, ['{"v":1}'], *bolts, plain=True) == [{"n": 0, "most": None}]


def test_core_fields_and_first_and_last_by_time(tmp_path):
    times = [5] * 9000 + [9, 9, 1.5, 1.5]
    lines = [f'{{"id":"007","t":{t},"lon":1.5,"lat":2,"n":{n}}}' for n, t in enumerate(times)]
    bolt = node("reduce", "reduce", 3, by=["id", "lon"],
                aggregate=["a=first(n)", "z=last(n)", "t=min(t)", "geom=union(geom)",
                           "places=count_distinct(geom)"])
    assert run_lines(tmp_path, lines, bolt) == [
        {"id": "007", "lon": 1.5, "a": 9002, "z": 9001, "t": "1970-01-01T00:00:01.500Z",
         "geom": {"type": "Point", "coordinates": [1.5, 2]}, "places": 1}]


def test_union_merges_polygons(tmp_path):
    rings = [[[x, 0], [x + 2, 0], [x + 2, 1], [x, 1], [x, 0]] for x in (0, 1, 2)]
    lines = [json.dumps({"type": "Feature", "properties": {},
                         "geometry": {"type": "Polygon", "coordinates": [ring]}}) for ring in rings]
    [found] = run_lines(tmp_path, lines, node("reduce", "reduce", aggregate="all=union(geom)"))
    [ring] = found["all"]["coordinates"]
    assert abs(sum(a[0] * b[1] - a[1] * b[0] for a, b in zip(ring, ring[1:]))) == 2 * 4


def as_reports(records):
    return json_lines({"id": f"t{each['n'] % 7}", "t": 1, "lon": 0, "lat": 0, **each}
                      for each in records)


def test_running_totals_survive_a_kill_and_another_parallelism(tmp_path, serve, redis_server):
    records = [{"id": f"t{each['n'] % 7}", **each} for each in random_records(2, 900, keys=20)]

    def start(tasks):
        bolt = node("reduce", "reduce", tasks, "process", by=["id", "k"], every=0.01,
                    aggregate=list(AGGREGATES))
        path = write_job(tmp_path, [node("in", "redis", url=redis_server.url)], [bolt])
        return serve("run", path, "--data", tmp_path / "data", "--checkpoint-interval", 0.01)

    def send(first, end):
        redis_server.add(as_reports(records[first:end]))
        expected = unordered(reduced(["id", "k"], records[:end]))
        wait_until(lambda: expected == unordered(latest().values()), "the totals")

    def latest():
        return earlier | {(each["id"], each["k"]): each for each in read_output(tmp_path)}

    earlier, server = {}, start(2)
    send(0, 300)
    server.crash("reduce.1")
    send(300, 600)
    assert server.stop() == 0
    earlier = latest()
    start(3)
    send(600, 900)


def test_records_are_combined_before_they_are_sent(tmp_path, serve, redis_server):
    bolt = node("totals", "reduce", by="id", aggregate="n=count()", every=0.01)
    server = serve("run", write_job(tmp_path, [node("in", "redis", url=redis_server.url)], [bolt]))
    for total, count in (1, 1), (1001, 1000):  # A task's first batch goes as it is.
        redis_server.add(as_reports(RECORDS[:count]))
        status = server.wait_for(received=total)
    [task] = [task for task in status["tasks"] if task["name"] == "totals.0"]
    assert task["consumed"] == 1 + 7


def test_endless_input_fails_beyond_the_budget(tmp_path, redis_server):
    redis_server.add(as_reports(RECORDS[:5000]))
    spouts = [node("in", "redis", url=redis_server.url)]
    path = write_job(tmp_path, spouts, [node("totals", "reduce", by="n", **SPILLING)])
    log = run_updraft("run", path, "--port", 0, status=1).err
    assert 'bolt "totals": its groups have outgrown its memory of 100' in log


@pytest.mark.parametrize("type, options, words", [
    ("reduce", {}, '"by", "aggregate" or both'),
    ("reduce", {"aggregate": "sum(v)"}, "must be like total=sum(field)"),
    ("reduce", {"aggregate": "a=median(v)"}, "count_distinct"),
    ("reduce", {"aggregate": "a=sum()"}, "sum needs a field"),
    ("reduce", {"aggregate": ["a=sum(v)", "a=max(v)"]}, "used twice"),
    ("reduce", {"by": "a", "aggregate": "a=sum(v)"}, "both a key and an aggregate"),
    ("reduce", {"by": ["a", "a"]}, "listed twice"),
    ("reduce", {"by": "geom"}, "a geometry cannot be a key"),
    ("reduce", {"by": "a", "memory": "lots"}, "K, M, G"),
    ("sort", {"by": "a"}, "its input must end"),
    ("top", {"by": "a"}, "window_end"),
])
def test_check_refuses(tmp_path, type, options, words):
    assert words in refusal(tmp_path, [ENDLESS], [node("bolt", type, **options)])


def test_check_knows_the_fields_of_results(tmp_path, spout):
    totals = node("totals", "reduce", by="k", aggregate="n=count()")
    for bolt, words in [(node("next", "sort", by="m"), "the known ones are k, n"),
                        (node("next", "reduce", aggregate="a=first(n)"), "order of a source")]:
        assert words in refusal(tmp_path, [spout()], [totals, bolt])


@pytest.mark.parametrize("name", ["wrod", "id", "t"])
@pytest.mark.parametrize("type", ["reduce", "top", "sort"])
def test_a_field_that_no_record_has_is_an_error(tmp_path, spout, type, name):
    path = write_job(tmp_path, [spout(2)], [node("bolt", type, 4, by=name)])
    log = run_updraft("run", path, status=2).err
    assert f'no record has a field "{name}"' in log
    assert "; the known ones are n, " in log or (type == "reduce" and name != "wrod")
    assert read_output(tmp_path) == []


def test_a_core_field_may_first_appear_in_the_last_record(tmp_path):
    records = [{"n": n} for n in range(50_000)] + [{"id": "last"}]
    counts = run_job(tmp_path, [plain_spout(tmp_path, "in", records)],
                     [node("bolt", "reduce", 2, by="id", aggregate="count=count()")])
    assert unordered(counts) == unordered([{"count": 50_000}, {"id": "last", "count": 1}])


@pytest.mark.parametrize("link, words", [
    ({"grouping": "shuffle"}, "needs its own grouping"),
    ({"fields": ["v"]}, "needs its own grouping"),
    ({"input": "left"}, "input: there is only one"),
    ({"output": "late"}, "output: there is only one"),
])
def test_check_refuses_a_stream(tmp_path, link, words):
    bolts = [node("bolt", "reduce", 2, by="k")]
    assert words in refusal(tmp_path, [ENDLESS], bolts, [stream("in", "bolt", **link)])


def test_check_refuses_streams_that_would_lose_their_positions(tmp_path, spout):
    spouts = [spout(), node("reports", "file", path="-")]
    assert "union bolt" in refusal(tmp_path, spouts, [node("bolt", "sort", by="k")])


def test_the_road_length_example_prints_what_the_manual_shows():
    manual = (ROOT / "docs" / "reduce.md").read_text()
    folder, shown = re.search(r"\$ cd (.*)\n\$ updraft run topology.json\n([^`]*)", manual).groups()
    run_updraft("check", ROOT / folder / "topology.json")
    result = run_updraft("run", "topology.json", cwd=ROOT / folder)
    assert result.out == shown and "no time found" not in result.err
