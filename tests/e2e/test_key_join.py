"""Joins by key, cross and cogroup, against SQLite."""

import json
import os
import random
import subprocess
import sys
from datetime import datetime

import pytest

from dataflow import (SHAPES, plain_spout, random_records, read_output, refusal, run_job,
                      run_job_with_a_kill, sql, unordered, write_job)
from harness import BINARY, PATIENCE_S, node, run_updraft, stream, wait_until, write_topology
from model import START_MS
from spelling import json_lines

FIELDS = ["n", "k", "word", "v", "x"]
PAIR = ", ".join([*(f"l.{name}" for name in FIELDS),
                  *(f"r.{name} AS right_{name}" for name in FIELDS)])
LEFT, RIGHT = random_records(1, 400, keys=300), random_records(2, 150, keys=300)
RUNS = list(zip(SHAPES, [run_job, run_job, run_job_with_a_kill]))


def pairs(condition, how="inner", left=LEFT, right=RIGHT):
    return unordered(sql(f"SELECT {PAIR} FROM l {how} JOIN r ON {condition}", l=left, r=right))


def sides(folder, left=LEFT, right=RIGHT, shape=(1, "thread")):
    return [plain_spout(folder, "left", left, *shape), plain_spout(folder, "right", right, *shape)]


def join_files(folder, left, right, *options, status=0):
    """Each side is CSV text."""
    (folder / "left.csv").write_text(left)
    (folder / "right.csv").write_text(right)
    return run_updraft("join", folder / "left.csv", folder / "right.csv", *options, status=status)


@pytest.mark.parametrize("how, on, right_on, shape", [
    ("inner", "k", "k", SHAPES[0]), ("left", "word", "word", SHAPES[1]),
    ("right", "k", "n", SHAPES[0]), ("full", "k,word", "k,word", SHAPES[2]),
])
def test_two_streams(tmp_path, how, on, right_on, shape):
    join = node("join", "join", *shape, on=on, right_on=right_on, how=how)
    equal = " AND ".join(f"l.{a} = r.{b}" for a, b in zip(on.split(","), right_on.split(",")))
    assert unordered(run_job(tmp_path, sides(tmp_path, shape=shape), [join])) == pairs(equal, how)


def test_names_do_not_depend_on_which_task_has_right_records(tmp_path):
    left = [{"k": k, "right_v": "own"} for k in range(20)]
    join = node("join", "join", 4, on="k", how="left")
    joined = run_job(tmp_path, sides(tmp_path, left, [{"k": 0, "v": 1}]), [join])
    assert [pair["source_right_v"] for pair in joined] == ["own"] * 20


def test_a_right_file_with_a_filter(tmp_path):
    left, right = sides(tmp_path)
    join = node("join", "join", 4, on="k", how="full", right=right["options"]["path"],
                right_filter="v > 0")
    kept = [record for record in RIGHT if (record.get("v") or 0) > 0]
    assert unordered(run_job(tmp_path, [left], [join])) == pairs("l.k = r.k", "full", right=kept)


def test_one_spout_feeds_both_sides_and_a_kill_changes_nothing(tmp_path):
    join = node("join", "join", 4, "process", on="k", right_on="n", how="left")
    streams = [stream("left", "join", input=side) for side in ("right", "left")]
    joined = run_job_with_a_kill(tmp_path, sides(tmp_path)[:1], [join], streams)
    assert unordered(joined) == pairs("l.k = r.n", "left", right=LEFT)


def test_a_key_larger_than_the_budget(tmp_path):
    rng = random.Random(3)
    right = [{"k": 7 if n % 2 else rng.randrange(4000), "n": f"{n:0500}"}
             for n in range(6000)]
    left = [{"k": k, "n": n} for n, k in enumerate([7, None, *range(2000, 6000), 7])]
    join = node("join", "join", on="k", how="full", right_fields="n", memory="1M")
    expected = sql("SELECT l.*, r.n AS right_n FROM l LEFT JOIN r USING (k) UNION ALL SELECT NULL, "
                   "NULL, n FROM r WHERE k != 7 AND k < 2000", l=left, r=right)
    assert unordered(run_job(tmp_path, sides(tmp_path, left, right), [join])) == unordered(expected)


def test_ids_and_numbers_meet_in_any_task(tmp_path):
    spellings = ["0", "7", "-3", "10", "99999999", "100000000", "1.5", "0.025", "1" + "0" * 20]
    numbers = ["0e0", "7.00", "-30e-1", "1E1", "99999999", "1e8", "1.50", "25e-3", "1e20"]
    spouts = sides(tmp_path, [{"id": each} for each in [*spellings, "07", "other"]])
    spouts[1]["options"]["path"].write_text("".join(f'{{"k":{each}}}\n' for each in numbers))
    joined = run_job(tmp_path, spouts, [node("join", "join", 8, on="id", right_on="k")])
    assert sorted((pair["id"], pair["right_k"]) for pair in joined) == sorted(
        (each, float(each)) for each in spellings)


def test_the_command_joins_tables_without_coordinates(tmp_path):
    orders = "order,customer,price\n1,ann,2.50\n2,bob,4\n3,,1\n4,ann,9\n"
    customers = "customer,town\nann,Oslo\ncy,Rome\n,Nowhere\n"
    result = join_files(tmp_path, orders, customers, "--on", "customer", "--right-fields", "town",
                        "--left", "--field", "twice=2 * price")
    assert result.out.splitlines() == ["order,customer,price,right_town,twice",
                                       "1,ann,2.50,Oslo,5.00", "2,bob,4,,8", "3,,1,,2",
                                       "4,ann,9,Oslo,18"]
    assert join_files(tmp_path, orders, customers, "--on", "customer", "--count").out == "2\n"
    wrong = join_files(tmp_path, orders, customers, "--on", "customer", "--right-on", "client",
                       "--count", status=2)
    assert 'right side: no record has a field "client"' in wrong.err and "town" in wrong.err


@pytest.mark.parametrize("keys, complaint", [
    (["--on=kk", "--right-on=k"], 'left side: no record has a field "kk"'),
    (["--on=k", "--right-on=kk"], 'right side: no record has a field "kk"'),
])
def test_a_header_shows_a_wrong_key_before_any_output(tmp_path, keys, complaint):
    result = join_files(tmp_path, "k\n1\n", "k\n1\n", *keys, "--how=full", "--format=jsonl",
                        status=2)
    assert complaint in result.err and result.out == ""


def test_a_filter_may_leave_no_record_with_the_key(tmp_path):
    result = join_files(tmp_path, '{"n":1}\n{"n":2,"k":1}\n', "k\n1\n", "--on=k", "--count",
                        "--filter=n=1")
    assert result.out == "0\n" and 'of those selected, no record has a field "k"' in result.err


def test_a_computed_field_may_not_read_an_id_that_no_record_has(tmp_path):
    result = join_files(tmp_path, "k\n1\n", "k\n1\n", "--on=k", "--field", "who=upper(id)",
                        status=2)
    assert '"id"' in result.err and "known" in result.err
    assert join_files(tmp_path, "k,id\n1,a\n", "k\n1\n", "--on=k", "--field",
                      "who=upper(id)").out.splitlines()[1].endswith(",A")


def test_plain_records_have_no_id_unless_a_column_is_called_so(tmp_path):
    result = join_files(tmp_path, "ID\n1\n", "id\n1\n", "--on=id", status=2)
    assert 'left side: no record has a field "id"; the known ones are ID' in result.err


def test_the_command_reads_places_and_times_when_they_are_used(tmp_path):
    vans = "firm,when,x,y\nann,100,0,0\nann,500,0,0\nann,100,50,0\n"
    depots = "firm,since,longitude,latitude\nann,130,0,1\n"
    result = join_files(tmp_path, vans, depots, "--on", "firm", "--within", "1m", "--time", "when",
                        "--right-time", "since", "--filter", "BBOX(geom, -1, -1, 1, 1)",
                        "--right-fields", "lon, lat", "--format", "jsonl",
                        "--field", "metres=distance(geom, right_geom)")
    assert json.loads(result.out) == {
        "id": None, "t": "1970-01-01T00:01:40Z", "lon": 0, "lat": 0, "firm": "ann",
        "right_lon": 0, "right_lat": 1, "metres": pytest.approx(111195, abs=1)}


@pytest.mark.parametrize("is_stream", [False, True])
def test_a_key_with_a_predicate(tmp_path, is_stream):
    (tmp_path / "vans.csv").write_text("id,lon,lat,firm\na,0,0,x\nb,0,0,y\nc,0,0,z\nd,0,0,\n")
    (tmp_path / "depots.csv").write_text("id,lon,lat,firm\nnear,0,0,x\nfar,2,0,y\nmid,1,0,y\n")
    spouts = [node(name, "file", path=tmp_path / f"{name}.csv") for name in ("vans", "depots")]
    right = {} if is_stream else {"right": tmp_path / "depots.csv"}
    join = node("join", "join", 2, on="firm", predicate="nearest", **right)
    joined = run_job(tmp_path, spouts[:1 + is_stream], [join])
    assert sorted(pair["id"] + " " + pair["right_id"] for pair in joined) == ["a near", "b mid"]


# A child's peak starts at its parent's size, so the parent must be smaller than pytest.
PRINT_PEAK = """import os, sys
print(os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)[2].ru_maxrss * 1024)"""


def join_for_peak_bytes(folder, rows, budget):
    """Joins a file to itself, and returns its size too."""
    path = folder / "rows.csv"
    with open(path, "w") as file:
        file.write("k,pad\n")
        file.writelines(map(("%d," + "x" * 1000 + "\n").__mod__, range(rows)))
    spouts = [node(side, "file", path=path, plain=True) for side in ("left", "right")]
    bolts = [node("join", "join", on="k", memory=budget),
             node("sums", "reduce", aggregate=["pads=count(right_pad)", "keys=sum(right_k)"])]
    job = write_job(folder, spouts, bolts)
    command = [sys.executable, "-IS", "-c", PRINT_PEAK, BINARY, "run", job]
    peak = int(subprocess.check_output(command, timeout=PATIENCE_S))
    assert read_output(folder) == [{"pads": rows, "keys": sum(range(rows))}]
    size = path.stat().st_size
    path.unlink()
    return peak, size


@pytest.mark.skipif("TSAN_OPTIONS" in os.environ, reason="sanitizers take memory of their own")
def test_inputs_of_ten_times_the_budget_stay_within_it(tmp_path):
    budget = 20 << 20
    idle, _ = join_for_peak_bytes(tmp_path, 1, budget)
    peak, size = join_for_peak_bytes(tmp_path, 105_000, budget)
    assert 2 * size > 10 * budget
    assert peak - idle < budget


@pytest.mark.parametrize("shape, run", RUNS)
def test_cross(tmp_path, shape, run):
    """The filter makes it hold the padding, so that one task spills."""
    right = [{**record, "pad": "x" * 6000} for record in RIGHT]
    cross = node("cross", "cross", *shape, field="gap=v - right_v", filter="gap > 1700",
                 right_fields="n,v", right_filter="pad IS NOT NULL",
                 memory="1M" if shape[0] == 1 else "64M")
    expected = sql("SELECT l.*, r.n AS right_n, r.v AS right_v, l.v - r.v AS gap FROM l, r "
                   "WHERE gap > 1700", l=LEFT, r=RIGHT)
    assert unordered(run(tmp_path, sides(tmp_path, LEFT, right), [cross])) == unordered(expected)


@pytest.mark.parametrize("shape, run", RUNS)
def test_cogroup(tmp_path, shape, run):
    cogroup = node("cogroup", "cogroup", *shape, on="k", lists="right",
                   left_aggregate=["rows=count()", "total=sum(v)"], right_aggregate="most=max(x)")
    groups = run(tmp_path, sides(tmp_path, shape=shape), [cogroup])
    for group in groups:
        listed = [record["n"] for record in group.pop("right")]
        assert listed == [record["n"] for record in RIGHT if record.get("k") == group["k"]]
    assert unordered(groups) == unordered(sql(
        "SELECT k, sum(side) AS rows, sum(v) AS total, max(x) AS most FROM (SELECT k, 1 AS side, "
        "v, NULL AS x FROM l UNION ALL SELECT k, 0, NULL, x FROM r) GROUP BY k", l=LEFT, r=RIGHT))


def test_cogroup_splits_what_does_not_fit(tmp_path):
    left = [{"k": n % 500, "n": n, "pad": "x" * 12_000} for n in range(1500)]
    cogroup = node("cogroup", "cogroup", on="k", memory="1M")
    groups = run_job(tmp_path, sides(tmp_path, left, [{"k": 500}]), [cogroup])
    assert sorted((group["k"], [record["n"] for record in group["left"]], group["right"])
                  for group in groups) == [*((k, [k, k + 500, k + 1000], []) for k in range(500)),
                                           (500, [], [{"k": 500}])]


def test_cogroup_says_why_it_leaves_out_records_with_no_time(tmp_path):
    job = write_job(tmp_path, sides(tmp_path), [node("groups", "cogroup", on="k", size=10)])
    assert "groups: records with no usable time" in run_updraft("run", job).err


def reports(seed, count):
    """A second apart."""
    return [{**record, "id": f"r{n}", "t": START_MS + 1000 * n, "lon": 1, "lat": 2}
            for n, record in enumerate(random_records(seed, count, keys=40))]


def queue(redis_server, name, **options):
    return node(name, "redis", url=f"{redis_server.url}?stream={name}", **options)


def send(redis_server, name, records):
    redis_server.client.xadd(name, {"data": json_lines(records)})


def numbers(records):
    return sorted((record.get("n", -1), record.get("right_n", -1)) for record in records)


def expected_numbers(condition, how, left, right):
    return numbers(map(json.loads, pairs(condition, how, left, right)))


def start_live(serve, folder, spouts, parallelism, type="join", **options):
    """With the same data directory and output each time."""
    bolts = [node("join", type, parallelism, "process", **options),
             node("out", "records", out=folder / "out.jsonl"),
             node("late", "records", out=folder / "late.jsonl")]
    streams = [stream("left", "join"), stream("right", "join"), stream("join", "out"),
               stream("join", "late", output="late")]
    return serve("run", write_topology(folder, spouts, bolts, streams), "--data", folder / "data",
                 "--checkpoint-interval", 0.02)


def test_an_endless_left_waits_for_the_whole_right(tmp_path, serve, start_redis):
    left, right = reports(4, 200), reports(5, 60)
    left_redis, right_redis = start_redis(), start_redis()
    spouts = [queue(left_redis, "left"), queue(right_redis, "right", drain=True)]
    right_redis.stop()
    send(left_redis, "left", left[:100])
    server = start_live(serve, tmp_path, spouts, 2, on="k", how="left")
    server.wait_for(received=100)
    assert server.stop() == 0
    assert read_output(tmp_path) == [] and "wait for the next run" in server.log()

    right_redis.start()
    send(right_redis, "right", right)
    server = start_live(serve, tmp_path, spouts, 3, on="k", how="left")
    checkpoints = server.wait_for(received=160)["checkpoints"]
    send(left_redis, "left", left[100:150])
    server.wait_until(lambda status: status["checkpoints"] > checkpoints)
    server.crash("join.1")
    send(left_redis, "left", left[150:])
    server.wait_for(received=260)
    assert server.stop() == 0
    assert numbers(read_output(tmp_path)) == expected_numbers("l.k = r.k", "left", left, right)


TIMED = reports(6, 120), reports(7, 120)
NEAR = "abs(l.t - r.t) <= 5000"
BY_WINDOW = {"on": "k", "size": 30, "left_aggregate": "total=sum(v)", "lists": "right"}


def close_pairs(condition, how):
    return expected_numbers(condition, how, *TIMED)


def windowed_groups(groups):
    return unordered({"end": round(1000 * datetime.fromisoformat(group["window_end"]).timestamp()),
                      "k": group["k"], "total": group["total"], "listed": len(group["right"])}
                     for group in groups)


def expected_groups():
    return unordered(sql(
        "SELECT (t / 30000 + 1) * 30000 AS end, k, sum(v) AS total, sum(side) AS listed FROM "
        "(SELECT t, k, v, 0 AS side FROM l UNION ALL SELECT t, k, NULL, 1 FROM r) GROUP BY 1, 2",
        l=TIMED[0], r=TIMED[1]))


@pytest.mark.parametrize("type, options, digest, expect", [
    ("join", {"on": "k", "how": "full", "within": 5}, numbers,
     lambda: close_pairs(f"l.k = r.k AND {NEAR}", "full")),
    ("cross", {"within": 5}, numbers, lambda: close_pairs(NEAR, "inner")),
    ("cogroup", BY_WINDOW, windowed_groups, expected_groups),
])
def test_times_on_files_and_on_two_endless_sides(tmp_path, serve, redis_server, type, options,
                                                 digest, expect):
    left, right = TIMED
    expected = expect()
    bolt = node("join", type, 4, **options)
    assert digest(run_job(tmp_path, sides(tmp_path, left, right[::-1]), [bolt])) == expected
    (tmp_path / "out.jsonl").unlink()

    spouts = [queue(redis_server, "left"), queue(redis_server, "right")]
    for first in range(0, 120, 20):
        if first % 60 == 0:
            server = start_live(serve, tmp_path, spouts, 2 + first // 60, type, lateness=25,
                                **options)
        send(redis_server, "left", left[first:first + 20])
        send(redis_server, "right", right[first:first + 20])
        server.wait_for(received=2 * first + 40)
        if first == 80:
            server.crash("join.0")
        if first == 40:
            assert server.stop() == 0
    for side, seconds in ("left", 185), ("right", 195):
        send(redis_server, side, [{**left[0], "t": START_MS + 1000 * seconds}])
    server.wait_for(received=242)
    wait_until(lambda: len(read_output(tmp_path)) >= len(expected), "the last results")
    send(redis_server, "right", right[:1])
    send(redis_server, "left", left[1:2])
    server.wait_for(received=244, dropped=2)
    assert server.stop() == 0
    late = map(json.loads, (tmp_path / "late.jsonl").read_text().splitlines())
    assert sorted((each["late_side"], each["n"], each["lat"]) for each in late) == [
        ("left", 1, 2), ("right", 0, 2)]
    assert digest(read_output(tmp_path)) == expected


@pytest.mark.parametrize("type, options", [("join", {"within": 1}), ("cogroup", {"size": 1})])
def test_late_records_of_unlike_sides_keep_their_fields(tmp_path, serve, redis_server, type,
                                                        options):
    report = {"t": START_MS, "lon": 1, "lat": 2, "k": 3}
    spouts = [queue(redis_server, "left"), queue(redis_server, "right")]
    bolts = [node("bare", "map", keep=["id", "t", "k"]), node("pairs", type, on="k", **options),
             node("out", "records", out=tmp_path / "out.jsonl")]
    streams = [stream("left", "bare"), stream("bare", "pairs"), stream("right", "pairs"),
               stream("pairs", "out", output="late")]
    server = serve("run", write_topology(tmp_path, spouts, bolts, streams))
    for count, seconds in enumerate([600, 601, 0], 1):
        for side in "left", "right":
            send(redis_server, side, [{**report, "t": START_MS + 1000 * seconds}])
        server.wait_for(received=2 * count)
    server.wait_for(dropped=2)
    assert server.stop() == 0
    assert {each["late_side"]: (each["k"], each.get("lat")) for each in read_output(tmp_path)} == {
        "left": (3, None), "right": (3, 2)}


def test_unmatched_records_come_out_while_the_feeds_are_silent(tmp_path, serve, redis_server):
    send(redis_server, "left", TIMED[0][:1])
    spouts = [queue(redis_server, "left"), queue(redis_server, "right")]
    start_live(serve, tmp_path, spouts, 1, on="k", how="left", within=0, lateness=0.1)
    wait_until(lambda: numbers(read_output(tmp_path)) == [(0, -1)], "the record")


@pytest.mark.parametrize("type, options, endless, complaint", [
    ("join", {"on": "k"}, ["left", "right"], "set within"),
    ("join", {"on": "k", "how": "full"}, ["left"], "use an inner or a left join"),
    ("join", {"on": "k", "right_on": "a,b"}, [], "equally many"),
    ("join", {}, [], "needs records with positions"),
    ("cross", {}, ["right"], "swap the sides"),
    ("cogroup", {"on": "k"}, ["left"], "set size"),
    ("cogroup", {"on": "k", "left_aggregate": "k=count()"}, [], 'called "k"'),
])
def test_refusals(tmp_path, type, options, endless, complaint):
    spouts = [node(side, "redis", url=f"redis://127.0.0.1:1?stream={side}") if side in endless
              else plain_spout(tmp_path, side, []) for side in ("left", "right")]
    assert complaint in refusal(tmp_path, spouts, [node("pairs", type, **options)])
