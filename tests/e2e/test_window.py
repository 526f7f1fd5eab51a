"""The window bolt of docs/windows.md, against SQLite."""

import itertools
import random
import time

import pytest

from dataflow import (SHAPES, plain_spout, random_records, read_output, refusal, run_job,
                      run_job_with_a_kill, sql, unordered, write_job)
from harness import node, parse_account, stream, wait_until, write_topology
from model import START_MS
from recovery import OFTEN
from spelling import iso, json_lines

AGGREGATES = ["rows=count()", "total=sum(v)", "least=min(x)", "words=count_distinct(word)"]
COLUMNS = "count(*) rows, sum(v) total, min(x) least, count(DISTINCT word) words"
KINDS = {"tumbling": {"size": 60}, "sliding": {"size": 100, "slide": 15}, "session": {"gap": 20}}
YEAR_2099_MS = 4070908800000


def timed(records):
    return [{**each, "t": iso(each["t"])} for each in records]


def expected(records, key, size=None, slide=None, gap=None):
    """The records' times are in milliseconds, and the rest in seconds. A record misses the windows
    that end by its `closed_ms`."""
    by = key or "NULL"
    if gap:
        query = f"""
            WITH a AS (SELECT *, t - lag(t) OVER (PARTITION BY {by} ORDER BY t) pause FROM r),
                 b AS (SELECT *, total(pause >= {gap * 1000}) OVER (PARTITION BY {by} ORDER BY t) s
                       FROM a)
            SELECT {by} "{key}", min(t) window_start, max(t) + {gap * 1000} window_end, {COLUMNS}
            FROM b GROUP BY {by}, s"""
        rows = sql(query, r=records)
    else:
        size, slide = size * 1000, (slide or size) * 1000
        members = [{**each, "s": start} for each in records
                   for start in range(each["t"] // slide * slide, each["t"] - size, -slide)
                   if start + size > each.get("closed_ms", start)]
        rows = sql(f'SELECT {by} "{key}", s window_start, s + {size} window_end, {COLUMNS} '
                   f"FROM r GROUP BY {by}, s", r=members)
    return unordered({**row, "t": iso(row["window_end"] - 1), "window_end": iso(row["window_end"]),
                      "window_start": iso(row["window_start"])} for row in rows)


def window(key, parallelism=1, placement="thread", id="window", **options):
    keys = {"by": [key]} if key else {}
    options = {"aggregate": AGGREGATES, **keys, **options}
    return node(id, "window", parallelism, placement, **options)


def shuffled(count):
    """In no order, on both sides of 1970, and often on the edge of a window."""
    rng = random.Random(count)
    return [{**each, "t": rng.randint(-600, 600) * 1000 + rng.choice([0, 0, -1, 437])}
            for each in random_records(count, count, keys=60)]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("key", ["k", None])
def test_a_file_in_any_order_agrees_with_sqlite(tmp_path, kind, key):
    records = shuffled(1500 if key else 150)
    wanted = expected(records, key, **KINDS[kind])
    for shape in SHAPES:
        spout = plain_spout(tmp_path, "in", timed(records), *shape)
        assert unordered(run_job(tmp_path, [spout], [window(key, *shape, **KINDS[kind])])) == wanted


@pytest.mark.parametrize("options", [{"size": 2}, {"size": 4, "slide": 2}, {"gap": 1}], ids=str)
def test_spilling_and_a_kill_change_nothing(tmp_path, options):
    records = shuffled(6000)
    spout = plain_spout(tmp_path, "in", timed(records), 2, "process")
    bolt = window("word", 2, "process", memory="200K", **options)
    assert unordered(run_job_with_a_kill(tmp_path, [spout], [bolt])) == expected(
        records, "word", **options)


def test_results_can_be_windowed_again_and_untimed_records_are_counted(updraft, tmp_path):
    records = [{"id": f"a{n % 3}", "t": iso(n * 7000)} for n in range(100)] + [{"id": "a1"}]
    bolts = [window("id", 2, size="1m", aggregate=["n=count()"]),
             window("id", 2, id="again", size="10m", aggregate=["n=sum(n)"])]
    log = updraft("run", write_job(tmp_path, [plain_spout(tmp_path, "in", records)], bolts)).err
    assert parse_account(log) == (100, {"untracked": 1}) and 'option "time"' in log
    assert sorted((each["window_start"][14:16], each["id"], each["n"])
                  for each in read_output(tmp_path)) == [
        ("00", "a0", 29), ("00", "a1", 29), ("00", "a2", 28),
        ("10", "a0", 5), ("10", "a1", 4), ("10", "a2", 5)]


def test_values_that_a_sum_leaves_out_are_counted(updraft, tmp_path):
    records = [{"t": iso(n), "v": "$12" if n in (3, 19000) else 1} for n in range(20000)]
    bolt = window(None, size="1m", aggregate=["total=sum(v)"])
    log = updraft("run", write_job(tmp_path, [plain_spout(tmp_path, "in", records)], [bolt])).err
    assert [each["total"] for each in read_output(tmp_path)] == [19998]
    assert log.count('"v":"$12"') == 2


# Live times are whole ticks, so that the silences in a test decide nothing.
TICK_S = 300


def straggling(count):
    """Live reports, of which some are behind and one is dated 2099."""
    rng = random.Random(count)
    records = random_records(count, count, keys=40)
    for each in records:
        ticks = each["n"] // 2 - rng.choice([0, 0, 0, rng.randrange(160)])
        each.update(lon=1, lat=2, t=(START_MS // 1000 // TICK_S + ticks) * TICK_S * 1000)
    records[count // 3]["t"] = YEAR_2099_MS
    return records


def split_late(records, lateness, size=None, slide=None, gap=None):
    """Those in time but for the one of 2099, and the late."""
    in_time, late, newest = [], [], 0
    for each in (each for each in records if each["t"] != YEAR_2099_MS):
        t, step = each["t"], (slide or size or 0) * 1000
        newest = max(newest, t)
        closed_ms = newest - lateness * 1000
        if (t + 1 if gap else t - t % step + size * 1000) <= closed_ms:
            late.append(each)
        else:
            in_time.append({**each, "closed_ms": closed_ms})
    return in_time, late


@pytest.mark.parametrize("kind, last_shape", list(zip(KINDS, [(4, "thread"), (1,), (3,)])), ids=str)
def test_live_results_and_late_records_come_once_through_crashes_and_rescaling(
    serve, redis_server, tmp_path, kind, last_shape
):
    records, rng = straggling(2400), random.Random(1)
    spans = {name: ticks * TICK_S for name, ticks in {**KINDS[kind], "lateness": 30}.items()}
    spans["lateness"] += TICK_S // 2
    (tmp_path / "late").mkdir()

    def start(*shape):
        bolts = [node("late", "records", out=tmp_path / "late" / "out.jsonl"),
                 node("out", "records", out=tmp_path / "out.jsonl"),
                 window("k", *shape, **spans)]
        streams = [stream("in", "window"), stream("window", "out"),
                   stream("window", "late", output="late")]
        topology = write_topology(tmp_path, [node("in", "redis", url=redis_server.url)], bolts,
                                  streams)
        return serve("run", topology, "--data", tmp_path / "data", *OFTEN)

    def feed(first, end):
        while first < end:
            cut = min(end, first + rng.randint(1, 200))
            redis_server.add(json_lines(records[first:cut]))
            first = cut
        server.wait_for(received=end)

    server = start(4, "process")
    feed(0, 900)
    server.crash("window.1")
    feed(900, 1700)
    assert server.stop() == 0
    server = start(*last_shape)
    feed(1700, len(records))
    in_time, late = split_late(records, **spans)
    last_ms = max(each["t"] for each in in_time)
    redis_server.add(json_lines([{"lon": 1, "lat": 2, "t": last_ms + 200 * TICK_S * 1000}]))
    server.wait_for(received=len(records) + 1, dropped=len(late))
    assert server.stop() == 0
    del spans["lateness"]
    assert unordered(read_output(tmp_path)) == expected(in_time, "k", **spans)
    assert unordered(read_output(tmp_path / "late")) == unordered(timed(late)) != []
    assert parse_account(server.log())[1] == {"late": len(late)}


@pytest.mark.parametrize("options", [{"size": 0.1}, {"gap": 0.1}], ids=str)
def test_windows_close_in_silence_beside_an_idle_source(serve, redis_server, tmp_path, options):
    spouts = [node(name, "redis", url=f"{redis_server.url}?stream={name}")
              for name in ("reports", "idle")]
    bolts = [window("id", 2, aggregate=["n=count()"], lateness=0, **options),
             window(None, id="again", size=0.2, aggregate=["n=sum(n)"], lateness=0)]
    redis_server.add(json_lines({"id": id, "t": START_MS, "lon": 1, "lat": 2} for id in "abcdea"))
    streams = [stream("reports", "window", grouping="fields", fields=["id"]),
               stream("idle", "window"), stream("window", "again")]
    server = serve("run", write_job(tmp_path, spouts, bolts, streams), *OFTEN)
    assert [each["n"] for each in wait_until(lambda: read_output(tmp_path))] == [6]
    assert server.status()["dropped"] == 0


@pytest.mark.parametrize("bolt", [
    window(None, size=10, aggregate=["n=count()"]),
    node("pairs", "cogroup", on="id", size=10),
    node("pairs", "join", on="id", within=1),
], ids=["window", "cogroup", "join"])
def test_a_feed_that_is_behind_another_is_not_late(serve, redis_server, tmp_path, bolt):
    delays_s = {"behind": 600, "ahead": 0}
    spouts = [node(name, "redis", url=f"{redis_server.url}?stream={name}") for name in delays_s]
    streams = [stream(name, bolt["id"]) for name in delays_s]
    server = serve("run", write_job(tmp_path, spouts, [bolt], streams))
    for count, (seconds, name) in enumerate(itertools.product([0, 1, 100], delays_s), 1):
        time_ms = START_MS + 1000 * (seconds - delays_s[name])
        redis_server.add(json_lines([{"id": "a", "t": time_ms, "lon": 1, "lat": 2}]), name)
        status = server.wait_for(received=count)
    assert status["dropped"] == 0


def test_a_feed_that_is_behind_lets_go_once_it_is_silent(serve, redis_server, tmp_path):
    times_ms = {"behind": START_MS - 10**9, "ahead": START_MS}
    spouts = [node(name, "redis", url=f"{redis_server.url}?stream={name}") for name in times_ms]
    for name, time_ms in times_ms.items():
        redis_server.add(json_lines([{"t": time_ms, "lon": 1, "lat": 2}]), name)
    streams = [stream(name, "window") for name in times_ms]
    serve("run", write_job(tmp_path, spouts, [window(None, size=0.1, lateness=0.1)], streams),
          *OFTEN)
    wait_until(lambda: len(read_output(tmp_path)) == 2, "both windows")


@pytest.mark.parametrize("spout_ms", [START_MS - 10**9, START_MS + 10**9])
def test_stream_time_follows_the_times_that_a_map_sets(serve, redis_server, tmp_path, spout_ms):
    bolts = [node("map", "map", set=["t=seen"]),
             window(None, size=0.2, lateness=0.5, aggregate=["n=count()"])]
    streams = [stream("in", "map"), stream("map", "window")]
    spouts = [node("in", "redis", url=redis_server.url)]
    server = serve("run", write_job(tmp_path, spouts, bolts, streams), *OFTEN)
    for count, seconds in enumerate([0, 100, 200], 1):
        report = {"t": spout_ms + count, "seen": START_MS + 1000 * seconds, "lon": 1, "lat": 2}
        redis_server.add(json_lines([report] * count))
        server.wait_for(received=sum(range(count + 1)))
    wait_until(lambda: len(read_output(tmp_path)) == 3, "the last window to close in silence")
    assert [each["n"] for each in read_output(tmp_path)] == [1, 2, 3]


def test_a_leap_of_the_times_that_a_map_replaces_makes_nothing_late(serve, redis_server, tmp_path):
    bolts = [node("map", "map", set=["t=seen"]),
             window(None, size=60, lateness=600, aggregate=["n=count()"])]
    streams = [stream("in", "map"), stream("map", "window")]
    spouts = [node("in", "redis", url=redis_server.url)]
    server = serve("run", write_job(tmp_path, spouts, bolts, streams), *OFTEN)
    for count, (spout_s, seen_s) in enumerate([(0, 0), (9000, 0), (9001, 1), (9002, 2000)], 1):
        redis_server.add(json_lines([{"t": START_MS + 1000 * spout_s, "lon": 1, "lat": 2,
                                      "seen": START_MS + 1000 * seen_s}]))
        server.wait_for(received=count)
    wait_until(lambda: read_output(tmp_path), "the first window")
    assert [each["n"] for each in read_output(tmp_path)] == [3]


def test_stopping_before_a_backlog_is_read_moves_no_map_on(serve, start_redis, tmp_path, data):
    queue = start_redis("--appendonly", "yes", "--appendfsync", "always")
    bolts = [node("map", "map", set=["t=seen"]),
             window(None, size=1, lateness=0.2, aggregate=["n=count()"])]
    job = write_job(tmp_path, [node("in", "redis", url=queue.url, plain=True)], bolts)
    queue.add(json_lines([{"seen": START_MS}]))
    server = serve("run", job, "--data", data)
    server.wait_for(received=1)
    assert server.stop() == 0
    was_open = not read_output(tmp_path)
    queue.add(json_lines([{"seen": START_MS + 1}, {"seen": START_MS + 9000}]))
    queue.stop()
    time.sleep(1.2)  # Long enough to close the window, if it counted as silence.
    assert serve("run", job, "--data", data).stop() == 0
    queue.start()
    serve("run", job, "--data", data)
    assert wait_until(lambda: read_output(tmp_path))[0]["n"] == 1 + was_open


@pytest.mark.parametrize("source, grouping", [("in", "all"), ("map", "fields: k")])
def test_only_one_reader_sends_every_record_to_every_task(updraft, tmp_path, source, grouping):
    spout = node("in", "redis", url="redis://127.0.0.1:1")
    job = write_job(tmp_path, [spout], [node("map", "map"), window("k", 2, size=1)],
                    [stream("in", "map"), stream(source, "window")])
    assert f"-> window, grouping {grouping}\n" in updraft("check", job).out


def test_a_run_that_saves_nothing_ends_with_its_open_windows(serve, redis_server, tmp_path):
    redis_server.add(json_lines([{"t": START_MS, "lon": 1, "lat": 2}]))
    spout = node("in", "redis", url=redis_server.url)
    server = serve("run", write_job(tmp_path, [spout], [window(None, size="1d")]))
    server.wait_for(received=1)
    assert (read_output(tmp_path), server.stop()) == ([], 0)
    assert [each["rows"] for each in read_output(tmp_path)] == [1]


def test_checkpoints_do_not_cut_the_last_windows_short(serve, redis_server, tmp_path):
    redis_server.add(json_lines([{"t": START_MS, "lon": 1, "lat": 2}]))
    bolts = [window(None, size=500_000, slide=1, aggregate=["n=count()"]),
             node("total", "reduce", aggregate=["n=sum(n)"])]
    job = write_job(tmp_path, [node("in", "redis", url=redis_server.url)], bolts)
    server = serve("run", job, "--checkpoint-interval", 0.001)
    server.wait_for(received=1)
    assert server.stop() == 0
    assert read_output(tmp_path)[-1] == {"n": 500_000}


def test_live_windows_that_outgrow_their_memory_end_the_run(updraft, redis_server, tmp_path):
    redis_server.add(json_lines({"id": n, "t": START_MS, "lon": 1, "lat": 2} for n in range(3000)))
    job = write_job(tmp_path, [node("in", "redis", url=redis_server.url)],
                    [window("id", size="1d", aggregate=[], memory="100K")])
    assert "its open windows" in updraft("run", job, "--port", 0, status=1).err


def test_a_misspelt_field_fails_before_any_result(updraft, tmp_path):
    spout = plain_spout(tmp_path, "in", timed(shuffled(150)))
    result = updraft("run", write_job(tmp_path, [spout], [window("wrod", 4, size=60)]), status=2)
    assert '"wrod"' in result.err and read_output(tmp_path) == []


@pytest.mark.parametrize("options, words", [
    ({}, "size or gap"),
    ({"size": 1, "gap": 1}, "size or gap"),
    ({"gap": 2, "slide": 1}, "slide"),
    ({"size": 1, "slide": 2}, "slide"),
    ({"size": "soon"}, "such as 10m"),
    ({"size": 1, "by": ["t"]}, '"t"'),
    ({"size": 1, "aggregate": ["window_end=count()"]}, '"window_end"'),
])
def test_options_that_do_not_fit_are_refused(tmp_path, options, words):
    assert words in refusal(tmp_path, [node("in", "redis")], [node("w", "window", **options)])
