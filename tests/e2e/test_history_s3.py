"""Sealed weeks in a bucket answer as they did on the disk, whatever the store does."""

import itertools
import json
import os
import pathlib
import random
import re
import shutil
import subprocess
import time
import urllib.parse
from collections import Counter

import pytest

from harness import BINARY, PATIENCE_S, run_updraft, wait_until
from history_model import (HOUR_MS, WEEK_MS, Row, count, fleet, history_files, import_rows,
                           parse_rows, some_condition, stored, world)
from model import DEGREE, jsonl
from object_store import BUCKET, CREDENTIALS, NO_WEED, WEED, Proxy, SeaweedFS
from spelling import iso
from web_client import make_certificate

pytestmark = pytest.mark.skipif(not WEED, reason=NO_WEED)

OLD_MS = 2810 * WEEK_MS + HOUR_MS
NOW_MS = int(time.time() * 1000)
FIRST, SECOND = fleet(3, 60), fleet(3, 60, OLD_MS + WEEK_MS)
OLD = FIRST + SECOND
FRESH = [*fleet(2, 5, NOW_MS), Row("buoy", None, 1, 1)]
LARGE = fleet(300, 100)
STORED = pathlib.Path(__file__).parent / "stored" / "sealed-2"
KEPT = [Row("buoy", None, 1, 1),
        *[Row(f"kept{n % 2}", OLD_MS + n // 100 * WEEK_MS + n, n, -n, speed=n, kind="ferry")
          for n in range(110)]]
prefixes = (f"fleet/{number}" for number in itertools.count())


@pytest.fixture(scope="module")
def weed(tmp_path_factory):
    server = SeaweedFS(tmp_path_factory.mktemp("weed"))
    yield server
    server.stop()


@pytest.fixture(autouse=True)
def proxy(weed, monkeypatch):
    with Proxy(weed.port) as server:
        for name in list(os.environ):
            if name.startswith("AWS_") or name.lower().endswith("_proxy"):
                monkeypatch.delenv(name)
        for name, value in {**CREDENTIALS, "AWS_ENDPOINT_URL": server.url}.items():
            monkeypatch.setenv(name, value)
        yield server


class Place:
    """A prefix of the bucket that no other test uses."""

    def __init__(self, weed):
        self.weed, self.prefix = weed, next(prefixes)
        self.url = f"s3://{BUCKET}/{self.prefix}"

    def objects(self):
        return {f"{self.prefix}/{writer}/{name}" for writer in self.weed.names(self.prefix)
                for name in self.weed.names(f"{self.prefix}/{writer}")}

    def segments(self):
        return sorted(name for name in self.objects() if name.endswith(".segment"))


@pytest.fixture
def place(weed):
    return Place(weed)


@pytest.fixture
def sealed(data, place, proxy):
    import_rows(data, OLD, "--bucket", place.url, "--parallelism", 1)
    proxy.requests.clear()
    return data


def files(data, suffix):
    return sorted((data / "history").glob(f"*.{suffix}"))


def forget(data):
    (data / "history" / "cache").unlink(missing_ok=True)


def restored(place, folder, *flags):
    run_updraft("restore", place.url, "--to", folder, *flags)
    return stored(folder)


def explained(*arguments):
    """The requests and their bytes."""
    log = run_updraft(*arguments, "--explain").err
    return tuple(map(int, re.search(r"^bucket: (\d+) requests, (\d+) bytes", log, re.M).groups()))


def test_only_weeks_that_are_over_move(updraft, data, place):
    import_rows(data, OLD + FRESH)
    updraft("compact", data, "--bucket", place.url, "--seal-after", "5000w")
    assert not place.objects() and (data / "history" / "format").read_text() == "1\n"
    local = {path.name: path.read_bytes() for path in files(data, "segment")}
    updraft("compact", data, "--seal-after", "1d")
    assert len(place.segments()) == len(files(data, "keys")) == 2
    for name in place.segments():
        assert place.weed.read(name) == local.pop(name.rpartition("/")[2])
    assert {path.name for path in files(data, "segment")} == set(local)
    assert (data / "history" / "format").read_text() == "2\n"
    assert stored(data) == Counter(OLD + FRESH)
    for path in history_files(data):
        assert not any(secret.encode() in path.read_bytes() for secret in CREDENTIALS.values())


def test_answers_equal_those_from_the_disk(updraft, data, place, tmp_path, serve):
    rows, rng, local = list(world(1, 1200)), random.Random(1), tmp_path / "local"
    import_rows(local, rows + FRESH)
    shutil.copytree(local, data)
    updraft("compact", data, "--bucket", place.url)
    assert files(data, "keys")
    for turn in range(8):
        condition = some_condition(rng, rows)
        forget(data)
        assert stored(data, "--filter", condition.cql, "--parallelism", 1 + turn % 3) == stored(
            local, "--filter", condition.cql)
    servers = [serve("serve", "--data", folder) for folder in (local, data)]
    for path in ["/api/history/density?measure=targets", "/api/history/tracks",
                 "/ogc/collections/history/queryables", "/ogc/collections/tracks/items?limit=50",
                 "/ogc/collections/history/items?limit=50&offset=700&bbox=-170,-80,170,80",
                 "/ows?service=WMS&version=1.1.1&request=GetMap&layers=density&styles=reports"
                 "&time=2020-01-01T00:00:00Z/2025-01-01T00:00:00Z"
                 "&srs=EPSG:4326&bbox=-180,-90,180,90&width=64&height=32&format=image/png"]:
        forget(data)
        answers = [server.request(path) for server in servers]
        assert [status for status, _, _ in answers] == [200, 200], answers
        ours, theirs = (re.sub(rb'127.0.0.1:\d+|"timeStamp":"[^"]*"|"href":"[^"]*"', b"", body)
                        for _, _, body in answers)
        assert ours == theirs, path


def test_keys_alone_make_no_request(updraft, sealed, proxy, serve, monkeypatch):
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    assert count(sealed) == len(OLD)
    assert explained("stats", sealed) == explained("histogram", sealed, "--step", 86400) == (0, 0)
    fields = json.loads(serve("serve", "--data", sealed).get("/ogc/collections/history/queryables"))
    assert fields["properties"]["speed"]["type"] == "integer"
    assert "AWS_SECRET_ACCESS_KEY" in updraft("query", sealed, status=2).err
    assert not proxy.requests


def test_ranges_are_few_and_the_cache_is_bounded(updraft, data, place, proxy):
    import_rows(data, LARGE, "--bucket", place.url, "--parallelism", 1)
    whole_bytes = sum(len(place.weed.read(name)) for name in place.segments())
    west, south = LARGE[0].lon / DEGREE - 0.05, LARGE[0].lat / DEGREE - 0.05
    box = ["query", data, "--filter", f"BBOX(geom, {west}, {south}, {west + 0.1}, {south + 0.1})"]
    proxy.requests.clear()
    requests, received_bytes = explained(*box)
    assert 1 <= requests == len(proxy.requests) <= 10 and received_bytes < whole_bytes
    assert explained(*box) == (0, 0)
    updraft("compact", data, "--bucket-cache", "70K")
    proxy.requests.clear()
    assert stored(data, "--parallelism", 3) == Counter(LARGE) and len(proxy.requests) == 1
    cache = data / "history" / "cache"
    assert 0 < cache.stat().st_size <= 70_000 < whole_bytes
    cache.write_bytes(bytes(byte ^ (at % 999 == 500) for at, byte in enumerate(cache.read_bytes())))
    assert stored(data) == Counter(LARGE)


def test_late_reports_join_their_week_and_duplicates_do_not(sealed, place, tmp_path):
    late, before = fleet(2, 30, name="late"), place.segments()
    assert import_rows(sealed, OLD) == 0 and place.segments() == before
    assert import_rows(sealed, late + FIRST[:50], "--parallelism", 1) == len(late)
    assert len(place.segments()) == 2 and not files(sealed, "segment")
    assert stored(sealed) == restored(place, tmp_path / "new") == Counter(OLD + late)


def test_a_server_seals_once_a_week_is_quiet(data, place, serve):
    server = serve("serve", "--data", data, "--bucket", place.url, "--seal-after", "0.1s")
    assert server.request("/api/reports", jsonl(FIRST).encode(),
                          {"Content-Type": "application/x-ndjson"})[0] < 300
    wait_until(lambda: files(data, "keys") and not files(data, "segment"), "the week to be sealed")
    assert Counter(parse_rows(server.get("/api/history/query?format=jsonl").encode())) == Counter(
        FIRST)


def test_passing_faults_lose_nothing(updraft, data, place, proxy, tmp_path):
    faults = itertools.cycle(["busy", None, None, "cut", None, None, "dropped", None, None])
    silences = {"PUT", "GET"}

    def fault(request):
        if request.method in silences:
            silences.remove(request.method)
            return "silent"
        return next(faults)

    proxy.fault = fault
    import_rows(data, OLD, "--bucket", place.url, "--bucket-timeout", 0.3, "--parallelism", 1)
    assert not files(data, "segment") and not silences
    assert stored(data) == restored(place, tmp_path / "new") == Counter(OLD)
    assert any("continuation-token" in request.path for request in proxy.requests)


@pytest.mark.parametrize("method, fault", [("PUT", "busy"), ("PUT", "forgotten"),
                                           ("GET", "garbled")])
def test_an_upload_that_is_not_verified_deletes_nothing(updraft, data, place, proxy, method, fault):
    import_rows(data, OLD)
    before = files(data, "segment")
    proxy.fault = lambda request: request.method == method and ".segment" in request.path and fault
    result = updraft("compact", data, "--bucket", place.url, status=1,
                     env={"AWS_MAX_ATTEMPTS": "2"})
    assert place.url in result.err and files(data, "segment") == before
    assert stored(data) == Counter(OLD)


@pytest.mark.parametrize("fault", ["busy", "cut", "garbled"])
def test_a_query_fails_rather_than_answer_in_part(updraft, sealed, place, proxy, fault):
    name = place.segments()[1]
    proxy.fault = lambda request: name in request.path and fault
    result = updraft("density", sealed, "--measure", "targets", status=1,
                     env={"AWS_MAX_ATTEMPTS": "2"})
    assert not result.out and name[-24:-8] in result.err
    proxy.mend()
    assert stored(sealed) == Counter(OLD)


def test_segments_are_asked_for_side_by_side(updraft, sealed, proxy):
    proxy.fault = lambda request: "busy"
    updraft("query", sealed, status=1, env={"AWS_MAX_ATTEMPTS": "2"})
    assert len(set(proxy.requests)) == 2


def test_wrong_credentials_are_not_repeated_or_taken_for_damage(updraft, sealed, proxy):
    wrong = {"AWS_SECRET_ACCESS_KEY": "not-the-secret"}
    log = updraft("verify", sealed, "--discard-damaged", status=1, env=wrong).err
    assert "SignatureDoesNotMatch" in log and len(proxy.requests) == 1
    assert "not-the-secret" not in log and CREDENTIALS["AWS_ACCESS_KEY_ID"] not in log
    assert stored(sealed) == Counter(OLD)


def test_a_kill_at_any_request_loses_nothing(updraft, data, weed, proxy, tmp_path):
    """It replaces a sealed segment, so every kind of step is there."""
    place, rows = Place(weed), list(FIRST)
    import_rows(data, rows, "--bucket", place.url)
    for fatal in itertools.count():
        late = [Row("late", OLD_MS + fatal, 1, 1)]
        rows += late
        numbers = itertools.count()
        with subprocess.Popen([BINARY, "import", "-", "--data", data, "--parallelism", "1"],
                              stdin=subprocess.PIPE, stderr=subprocess.DEVNULL,
                              start_new_session=True) as run:
            proxy.fault = lambda _: next(numbers) == fatal and os.killpg(run.pid, 9)
            run.communicate(jsonl(late).encode(), PATIENCE_S)
        proxy.mend()
        if run.returncode == 0:
            break
        assert Counter(FIRST) <= restored(place, tmp_path / str(fatal)) <= Counter(rows)
        updraft("compact", data)
    assert fatal >= 10 and len(place.objects()) == 3 and not files(data, "segment")
    assert stored(data) == restored(place, tmp_path / "last") == Counter(rows)


def test_retention_and_strays(updraft, sealed, place, weed, tmp_path):
    folder = place.segments()[0].rpartition("/")[0]
    others = {f"{folder}/notes.txt", f"{place.prefix}/{'e' * 16}/{'f' * 16}.segment"}
    for name in [*others, f"{folder}/{'f' * 16}.segment"]:
        weed.write(name, b"text")
    cut_ms = OLD_MS + WEEK_MS + 295_000
    updraft("compact", sealed, "--keep-for", f"{time.time() - cut_ms / 1000}s")
    kept = Counter(row for row in SECOND if row.t >= cut_ms)
    assert stored(sealed) == restored(place, tmp_path / "new") == kept
    assert others < place.objects() and len(place.objects() - others) == 3


def test_objects_outlast_their_readers(updraft, sealed, place, serve):
    replay = serve("serve", sealed, "--until", iso(OLD_MS + HOUR_MS))
    updraft("compact", sealed, "--keep-for", "1d")
    assert count(sealed) == 0 and place.segments()
    replay.stop()
    updraft("compact", sealed)
    assert not place.segments() and not files(sealed, "keys")


def test_verify_and_backup(updraft, sealed, place, weed, proxy, tmp_path):
    files(sealed, "keys")[0].write_bytes(b"damaged")
    assert files(sealed, "keys")[0].name in updraft("query", sealed, status=1).err
    assert updraft("verify", sealed).out.startswith(f"{len(OLD)} reports")
    updraft("backup", sealed, "--to", tmp_path / "copy")
    assert stored(sealed) == Counter(OLD)
    first, second = place.segments()
    weed.write(first, b"damaged!" + weed.read(first)[8:])
    weed.delete(second)
    assert "2 segments" in updraft("verify", sealed, status=1).err
    weed.delete(f"{first.rpartition('/')[0]}/manifest")
    assert "wrong store" in updraft("verify", sealed, "--discard-damaged", status=1).err
    assert count(sealed) == len(OLD)
    proxy.requests.clear()
    assert stored(tmp_path / "copy") == Counter(OLD) and not proxy.requests


def test_an_old_or_lost_manifest_deletes_no_object(updraft, sealed, place, tmp_path):
    updraft("backup", sealed, "--to", tmp_path / "old")
    more = fleet(2, 5, OLD_MS + 2 * WEEK_MS)
    import_rows(sealed, more)
    for name in "manifest", "format":
        (sealed / "history" / name).unlink()
    assert "format" in updraft("import", "-", "--data", sealed, stdin=jsonl(more), status=1).err
    shutil.copytree(tmp_path / "old", sealed, dirs_exist_ok=True)
    for command in ["compact", sealed], ["import", "-", "--data", sealed]:
        assert "older than its bucket" in updraft(*command, stdin=jsonl(FRESH), status=1).err
    assert restored(place, tmp_path / "new") == Counter(OLD + more)


def test_a_restore_does_without_the_buckets_keys(sealed, place, weed, tmp_path):
    lost, damaged = (name for name in place.objects() if name.endswith(".keys"))
    weed.delete(lost)
    weed.write(damaged, b"damaged")
    assert restored(place, tmp_path / "new") == Counter(OLD)


def test_a_prefix_is_any_text(updraft, data, place, weed, tmp_path):
    name = "env=a+b &c%41#東京 "
    place.url += f"/{name}"
    import_rows(data, OLD, "--bucket", place.url)
    updraft("compact", data)
    assert weed.names(urllib.parse.quote(f"{place.prefix}/{name}"))
    assert stored(data) == restored(place, tmp_path / "new") == Counter(OLD)


def test_writers_share_a_prefix(updraft, sealed, place, tmp_path):
    [writer] = place.weed.names(place.prefix)
    import_rows(tmp_path / "other", fleet(2, 5, name="boat"), "--bucket", place.url)
    assert writer in updraft("restore", place.url, "--to", tmp_path / "new", status=2).err
    assert restored(place, tmp_path / "new", "--writer", writer) == Counter(OLD)


def test_a_copy_changes_the_bucket_only_once_it_takes_over(updraft, sealed, place, tmp_path):
    copy, before = shutil.copytree(sealed, tmp_path / "copy"), place.objects()
    assert "is a copy" in updraft("compact", copy, "--keep-for", "1d", status=2).err
    assert place.objects() == before
    heir, more = tmp_path / "heir", fleet(2, 5, OLD_MS + 2 * WEEK_MS)
    updraft("restore", place.url, "--to", heir)
    import_rows(heir, more, "--bucket", place.url)
    assert "taken over" in updraft("compact", sealed, "--keep-for", "1d", status=1).err
    assert stored(heir) == Counter(OLD + more)


@pytest.mark.parametrize("moment", ["PUT .*/manifest", "GET .*list-type"])
def test_a_takeover_in_the_midst_of_a_round_costs_neither_side(updraft, sealed, place, weed, proxy,
                                                               tmp_path, moment):
    heir, ours, theirs = tmp_path / "heir", [], fleet(2, 5, OLD_MS + 2 * WEEK_MS)
    if "PUT" in moment:
        ours = fleet(2, 5, OLD_MS + 3 * WEEK_MS)
        import_rows(sealed, ours, "--seal-after", "5000w")

    def take_over(request):
        if re.match(moment, " ".join(request)) and not heir.exists():
            with Proxy(weed.port) as other:
                direct = {"AWS_ENDPOINT_URL": other.url}
                updraft("restore", place.url, "--to", heir, env=direct)
                updraft("import", "-", "--data", heir, "--bucket", place.url, stdin=jsonl(theirs),
                        env=direct)

    proxy.fault = take_over
    assert "taken over" in updraft("compact", sealed, "--seal-after", "1d", status=1).err
    updraft("compact", heir)
    assert stored(sealed) == Counter(OLD + ours)
    assert stored(heir) == restored(place, tmp_path / "new") == Counter(OLD + theirs)


def test_an_heir_shuts_the_original_out_before_it_uploads(updraft, sealed, place, proxy, tmp_path):
    heir, more = tmp_path / "heir", fleet(2, 5, OLD_MS + 2 * WEEK_MS)
    updraft("restore", place.url, "--to", heir)
    updraft("compact", heir)
    proxy.fault = lambda request: request.method == "PUT" and ".keys" in request.path and "busy"
    updraft("import", "-", "--data", heir, "--bucket", place.url, stdin=jsonl(more), status=1,
            env={"AWS_MAX_ATTEMPTS": "1"})
    uploaded = place.objects()
    assert "taken over" in updraft("compact", sealed, status=1).err
    assert place.objects() == uploaded


def test_a_manifest_whose_answer_is_lost_is_no_takeover(data, place, proxy):
    faults = itertools.cycle(["dropped", None])
    proxy.fault = lambda request: re.match("PUT .*/manifest", " ".join(request)) and next(faults)
    import_rows(data, OLD, "--bucket", place.url)
    assert not files(data, "segment") and stored(data) == Counter(OLD)


def test_an_import_stores_all_while_the_bucket_is_down(updraft, data, place, proxy):
    proxy.fault = lambda request: "busy"
    log = updraft("import", "-", "--data", data, "--bucket", place.url, "--parallelism", 3,
                  stdin=jsonl(OLD), status=1, env={"AWS_MAX_ATTEMPTS": "1"}).err
    assert "nothing is lost" in log and "SlowDown" in log
    assert stored(data) == Counter(OLD)
    proxy.mend()
    updraft("compact", data)
    assert not files(data, "segment") and stored(data) == Counter(OLD)


def test_an_import_that_cannot_look_for_duplicates_can_be_repeated(updraft, sealed, proxy):
    rows = FIRST + fleet(2, 5, name="late")
    proxy.fault = lambda request: "busy"
    assert "can be repeated" in updraft("import", "-", "--data", sealed, stdin=jsonl(rows),
                                        status=1, env={"AWS_MAX_ATTEMPTS": "1"}).err
    proxy.mend()
    import_rows(sealed, rows)
    assert stored(sealed) == Counter(rows + SECOND)


def test_https_needs_a_trusted_certificate(updraft, data, place, weed, tmp_path, monkeypatch):
    pem = make_certificate(tmp_path / "pem")
    import_rows(data, OLD)
    with Proxy(weed.port, pem) as secure:
        monkeypatch.setenv("AWS_ENDPOINT_URL", secure.url)
        assert "certificate" in updraft("compact", data, "--bucket", place.url, status=1).err
        assert not secure.requests
        monkeypatch.setenv("AWS_CA_BUNDLE", str(pem))
        updraft("compact", data)
        assert not files(data, "segment") and stored(data) == Counter(OLD)


def test_format_2_keeps_opening(updraft, data, weed, proxy, tmp_path):
    """stored/sealed-2 holds KEPT, which must never change, with its untimed row not sealed."""
    shutil.copytree(STORED / "data", data)
    assert count(data) == len(KEPT) and not proxy.requests
    for path in STORED.glob("bucket/*/*"):
        weed.write(f"format-2/{path.parent.name}/{path.name}", path.read_bytes())
    updraft("verify", data)
    assert stored(data) == Counter(KEPT)
    updraft("restore", f"s3://{BUCKET}/format-2", "--to", tmp_path / "new")
    assert stored(tmp_path / "new") == Counter(KEPT[1:])
    assert import_rows(data, KEPT + SECOND, "--bucket", f"s3://{BUCKET}/format-2") == len(SECOND)
    assert stored(data) == Counter(KEPT + SECOND)


def test_wrong_usage(updraft, sealed, tmp_path):
    for cause, *arguments in [
        ("s3://BUCKET", "compact", sealed, "--bucket", "s3://history/a/../b"),
        ("already uses", "compact", sealed, "--bucket", "s3://history/elsewhere"),
        ("no bucket yet", "import", "-", "--data", tmp_path / "new", "--seal-after", "1d"),
        ("--data", "serve", "--bucket", "s3://history"),
    ]:
        assert cause in updraft(*arguments, status=2).err


def test_a_lost_record_of_what_was_published_is_named(updraft, data, place, tmp_path):
    import_rows(data, FIRST)
    updraft("compact", data, "--bucket", place.url)
    (data / "history" / "published").unlink()
    assert "history/published is missing" in updraft("compact", data, status=1).err
    updraft("backup", data, "--to", tmp_path / "copy")
    updraft("compact", tmp_path / "copy", "--bucket", place.url)
    assert stored(tmp_path / "copy") == Counter(FIRST)
