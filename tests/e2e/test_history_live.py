"""History while it is written: by a server, by imports, and by both at once."""

import random
import resource
import time
from collections import Counter

from harness import (PATIENCE_S, node, parse_account, run_density, run_query, run_updraft,
                     write_topology)
from history_model import (HOUR_MS, WEEK_MS, Row, as_rows, count, explain, fleet, history_bytes,
                           history_files, import_rows, parse_rows, stored, world)
from model import START_MS, WORLD, jsonl, report
from recovery import NEVER_AGAIN, OFTEN, REPORTS, add, in_parallel, wait_for_length

pytest_plugins = ["recovery_fixtures"]


def post(server, rows):
    status, _, body = server.request("/api/reports", jsonl(rows).encode())
    assert status == 200, body


def wait_for_rows(server, data, expected):
    server.wait_until(lambda _: count(data) >= expected.total(), "the history")
    assert stored(data) == expected


def finish(process):
    """The account of a command in the background."""
    _, log = process.communicate(timeout=PATIENCE_S)
    assert process.returncode == 0, log
    return parse_account(log.decode())


def test_a_late_report_is_kept_and_a_repeat_is_not(serve, data):
    server = serve("serve", "--data", data, "--expire", "never", *OFTEN)
    reports = [report("a", 10, 1, 1), report("a", 30, 50, 1), report("a", 20, 1, 1)]
    for kept, each in enumerate(reports, 1):
        post(server, [each, reports[0]])
        wait_for_rows(server, data, as_rows(reports[:kept]))
    post(server, reports)
    server.wait_for(received=9)
    assert server.density() == {WORLD.cell(reports[1].lon, reports[1].lat): 1}
    assert server.stop() == 0
    assert stored(data) == as_rows(reports)


def test_an_untimed_live_report_is_kept_with_its_arrival_time(serve, data):
    server = serve("serve", "--data", data, *OFTEN)
    post(server, [report("a", None, 1, 1)])
    server.wait_until(lambda _: count(data) == 1)
    assert run_query(data).records[0]["t"]


def test_a_server_keeps_rows_of_every_sort(serve, data):
    rows = [row for row in world(3, 2000) if row.t is not None]
    server = serve("serve", "--data", data, "--parallelism", 3, *OFTEN)
    for first in range(0, len(rows), 400):
        post(server, rows[first : first + 500])
    wait_for_rows(server, data, Counter(rows))


def test_no_history_keeps_only_checkpoints(serve_queue, redis_server, data):
    add(redis_server, 0, 100)
    server = serve_queue("--data", data, "--no-history", *OFTEN)
    wait_for_length(redis_server, 0)
    assert server.stop() == 0
    assert (data / "checkpoints").is_dir() and not history_files(data)


def test_what_is_released_survives_a_kill(serve, serve_queue, redis_server, data):
    add(redis_server, 0, 1000)
    server = serve_queue("--data", data, *OFTEN)
    wait_for_length(redis_server, 0)
    server.kill()
    assert stored(data) == as_rows(REPORTS[:1000])

    add(redis_server, 1000, 2000)
    server = serve_queue("--data", data, *NEVER_AGAIN)
    server.wait_for(accepted=2000)
    server.kill()
    server = serve_queue("--data", data, *in_parallel(3), *OFTEN)
    wait_for_length(redis_server, 0)
    assert server.stop() == 0
    assert stored(data) == as_rows(REPORTS[:2000])
    replay = serve("serve", data, "--speed", "max")
    replay.wait_for(accepted=as_rows(REPORTS[:2000]).total())


def test_a_served_file_is_kept_once(serve, data, tmp_path):
    (tmp_path / "day.jsonl").write_text(jsonl(REPORTS))
    for _ in range(2):
        server = serve("serve", tmp_path / "day.jsonl", "--speed", "max", "--data", data)
        wait_for_rows(server, data, as_rows(REPORTS))
        assert server.stop() == 0
    assert stored(data) == as_rows(REPORTS)


def test_a_replay_is_not_resumed_from_another_selection(serve, data, tmp_path):
    rows = fleet(4, 20)
    import_rows(tmp_path / "past", rows)
    for speeds in 2, 4:
        server = serve("serve", tmp_path / "past", "--filter", f"speed < {speeds}",
                       "--speed", "max", "--data", data)
        wait_for_rows(server, data, Counter(row for row in rows if row.speed < speeds))
        server.wait_for(targets=speeds)
        assert server.stop() == 0


def test_a_topology_writes_history(updraft, data, tmp_path):
    (tmp_path / "day.jsonl").write_text(jsonl(REPORTS))
    spout = node("in", "file", 2, "process", path=tmp_path / "day.jsonl")
    bolt = node("keep", "archive", 3, "process")
    updraft("run", write_topology(tmp_path, [spout], [bolt]), "--data", data)
    assert stored(data) == as_rows(REPORTS)


def test_imports_at_once_store_each_row_once(updraft, background, data):
    rows = fleet(40, 200)
    parts = [rows, rows[::-1], rows[::2], rows[3000:]]
    imports = [background("import", "-", "--data", data) for _ in parts]
    for process, part in zip(imports, parts):
        process.stdin.write(jsonl(part).encode())
    for process in imports:
        process.stdin.close()
        process.stdin = None
    assert sum(finish(process)[0] for process in imports) == len(rows)
    assert stored(data) == Counter(rows)
    updraft("verify", data)


def test_imports_queries_and_backups_run_beside_a_server(updraft, serve, data, tmp_path):
    rows, seen = fleet(20, 60), Counter()
    server = serve("serve", "--data", data, *OFTEN)
    for first in range(0, len(rows), 400):
        post(server, rows[first : first + 300])
        import_rows(data, rows[first + 100 : first + 400])
        updraft("backup", data, "--to", tmp_path / f"copy{first}")
        updraft("verify", tmp_path / f"copy{first}")
        copy, earlier, seen = stored(tmp_path / f"copy{first}"), seen, stored(data)
        assert earlier + Counter(rows[first + 300 : first + 400]) <= copy <= seen <= Counter(rows)
        updraft("compact" if first % 800 else "verify", data)
    wait_for_rows(server, data, Counter(rows))
    assert server.stop() == 0
    assert stored(data) == Counter(rows)
    assert not (tmp_path / "copy0" / "checkpoints").exists()


def test_a_reader_keeps_its_snapshot(updraft, background, data):
    rows = fleet(50, 500)
    for part in rows[:20_000], rows[20_000:24_000], rows[24_000:]:
        import_rows(data, part)
    reader = background("query", data, "--format", "jsonl", "--parallelism", 2)
    first = reader.stdout.read(1)
    import_rows(data, fleet(5, 5, name="newcomer"))
    updraft("compact", data)
    updraft("compact", data, "--keep-for", "1s")
    assert count(data) == 0
    rest, log = reader.communicate(timeout=PATIENCE_S)
    assert reader.returncode == 0, log
    assert Counter(parse_rows(first + rest)) == Counter(rows)


def test_live_rows_are_compacted_to_the_size_of_an_import(updraft, serve, data, tmp_path):
    rows = fleet(200, 30)
    import_rows(tmp_path / "bulk", rows)
    server = serve("serve", "--data", data, "--checkpoint-interval", 0.005)
    for first in range(0, len(rows), 200):
        post(server, rows[first : first + 200])
        server.wait_until(lambda _: count(data) == first + 200)
    server.wait_until(lambda _: explain("query", data, "--count").segments < 15, "compaction")
    assert server.stop() == 0
    updraft("compact", data)
    assert stored(data) == Counter(rows)
    assert history_bytes(data) < 1.2 * history_bytes(tmp_path / "bulk")


def test_an_import_that_is_killed_is_finished_by_repeating_it(updraft, background, data, tmp_path):
    path, flags = tmp_path / "flights.packed", [*WORLD.flags, "--measure", "seconds"]
    updraft("sim", "--targets", 500, "--steps", 400, "--to", path)
    started = time.monotonic()
    updraft("import", path, "--data", tmp_path / "whole")
    lifetime_s, rng = time.monotonic() - started, random.Random(1)
    earlier = Row("earlier", 0, 0, 0)
    for folder in data, tmp_path / "whole":
        import_rows(folder, [earlier])

    for _ in range(4):
        process = background("import", path, "--data", data)
        time.sleep(rng.uniform(0.2, 1) * lifetime_s)
        process.kill()
        process.wait()
        updraft("verify", data)
        assert stored(data, "--filter", "id = 'earlier'") == {earlier: 1}

    updraft("import", path, "--data", data)
    assert count(data) == 200_001
    assert run_density(data, *flags) == run_density(path, *flags)
    updraft("compact", data)
    assert history_bytes(data) < 1.2 * history_bytes(tmp_path / "whole")


def test_a_compaction_that_is_killed_loses_and_doubles_nothing(updraft, background, data):
    """Each week has two segments to merge, and each kill comes as soon as one more is written."""
    def segments():
        return set((data / "history").glob("*.segment"))

    weeks = 20
    rows = [Row("a", week * WEEK_MS + step, step, 0) for step in range(8) for week in range(weeks)]
    import_rows(data, rows[::3])
    arguments = ["import", data.parent / "rows.jsonl", "--data", data]
    arguments[1].write_text(jsonl(rows))
    for new_files in weeks + 1, 1, 1, 1, 1:
        known, seen, process = segments(), set(), background(*arguments)
        while len(seen) < new_files and process.poll() is None:
            seen |= segments() - known
        process.kill()
        process.wait()
        assert stored(data) == Counter(rows)
        updraft("verify", data)
        arguments = ["compact", data]
    updraft("compact", data)
    assert stored(data) == Counter(rows)
    assert len(segments()) == weeks


def test_a_stalled_reader_or_import_holds_up_nobody(serve, background, data):
    rows = fleet(50, 200)
    import_rows(data, rows[:9000])
    reader = background("query", data, "--format", "jsonl")
    reader.stdout.read(1)
    writer = background("import", "-", "--data", data)
    writer.stdin.write(jsonl(rows[:9000]).encode())
    server = serve("serve", "--data", data, *OFTEN)
    post(server, rows[9000:])
    wait_for_rows(server, data, Counter(rows))


def test_a_server_deletes_what_is_too_old(serve, data):
    now_ms = int(time.time() * 1000)
    old, recent = fleet(5, 20, now_ms - 100 * HOUR_MS), fleet(5, 20, now_ms - HOUR_MS)
    import_rows(data, old[:50] + recent[:50])
    server = serve("serve", "--data", data, "--keep-for", "2d", *OFTEN)
    post(server, old[50:] + recent[50:])
    server.wait_until(lambda _: stored(data) == Counter(recent), "retention")


def test_a_server_that_meets_damage_waits_until_it_is_mended(serve_queue, redis_server, data):
    rows = fleet(2, 50)
    import_rows(data, rows)
    [path] = (data / "history").glob("*.segment")
    path.write_bytes(b"damaged!" + path.read_bytes()[8:])
    redis_server.add(jsonl(rows))
    server = serve_queue("--data", data, *OFTEN)
    server.wait_for_log(path.name)
    assert redis_server.client.xlen("reports") == 1
    run_updraft("verify", data, "--discard-damaged")
    wait_for_length(redis_server, 0)
    assert stored(data) == Counter(rows)


def test_history_that_cannot_be_written_releases_nothing(serve_queue, redis_server, data):
    def limit_files(size):
        for process in server.workers():
            process.rlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    rows = [Row("a", START_MS + step, step * 7919**3 % 10**9, 0) for step in range(20_000)]
    server = serve_queue("--data", data, "--parallelism", 1, *OFTEN)
    redis_server.add(jsonl(rows[:10]))
    wait_for_length(redis_server, 0)
    limit_files(4096)
    redis_server.add(jsonl(rows[10:]))
    server.wait_until(lambda status: "intake has stopped" in str(status["problems"]))
    assert (redis_server.client.xlen("reports"), count(data)) == (1, 10)
    limit_files(resource.RLIM_INFINITY)
    wait_for_length(redis_server, 0)
    assert stored(data) == Counter(rows)
