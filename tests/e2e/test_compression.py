"""gzip and zstd, round any format and from any place."""

import gzip
import json
import random
import struct
import subprocess

import pytest

from harness import parse_account, run_density, run_query
from messages import ais_position, sbs_position
from model import START_MS, WORLD, density, jsonl, report
from spelling import iso


def zstd(data):
    return subprocess.run(["zstd", "-c"], input=data, capture_output=True, check=True).stdout


PACKERS = {"gz": lambda data: gzip.compress(data, 1, mtime=0), "zst": zstd}
each_packer = pytest.mark.parametrize("pack", PACKERS.values(), ids=PACKERS)

ID, TIME = "219001", iso(START_MS)
RECORD = {"id": ID, "t": TIME, "lon": 8.5, "lat": 47.25}
TEXTS = {
    "csv": f"\ufeffid;t;lon;lat\r\n{ID};{TIME};8,5;47,25\r\n",
    "jsonl": json.dumps(RECORD),
    "json": json.dumps([RECORD], indent=2),
    "sbs": sbs_position(ID, 8.5, 47.25, START_MS),
    "nmea": ais_position(ID, 8.5, 47.25, START_MS),
    "gpx": f'<gpx><trk><name>{ID}</name><trkseg><trkpt lon="8.5" lat="47.25">'
           f"<time>{TIME}</time></trkpt></trkseg></trk></gpx>",
}


def cores(result):
    return [{name: each[name] for name in RECORD} for each in result.records]


@each_packer
def test_any_format_from_a_file_a_pipe_or_a_queue(updraft, redis_server, tmp_path, pack):
    batch = updraft("query", "-", "--format", "packed", stdin=TEXTS["jsonl"]).stdout
    payloads = {"packed": pack(batch), **{k: pack(v.encode()) for k, v in TEXTS.items()}}
    for number, (format, data) in enumerate(payloads.items()):
        (tmp_path / str(number)).write_bytes(data)
        assert cores(run_query("-", stdin=data)) == [RECORD], format
        assert cores(run_query("-", "--input-format", format, stdin=data)) == [RECORD], format
        redis_server.add(data, id=f"{START_MS}-{number}")
    assert cores(run_query(*range(len(payloads)), cwd=tmp_path)) == [RECORD] * len(payloads)
    assert cores(run_query(redis_server.url, "--drain")) == [RECORD] * len(payloads)


def test_the_bytes_say_whether_a_file_is_compressed_and_not_its_name(tmp_path):
    text = TEXTS["jsonl"].encode()
    files = {"plain.jsonl.gz": text, "trace.json": gzip.compress(text), "other.gz": zstd(text)}
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    assert run_query(*files, cwd=tmp_path).records == [RECORD] * 3


@pytest.mark.parametrize("ending", PACKERS)
def test_a_compressed_file_with_no_records_is_empty(tmp_path, ending):
    (tmp_path / f"a.jsonl.{ending}").write_bytes(PACKERS[ending](b""))
    (tmp_path / f"b.csv.{ending}").write_bytes(PACKERS[ending](b"id,t,lon,lat\n"))
    assert parse_account(run_query(*tmp_path.iterdir()).err) == (0, {})


@each_packer
def test_an_encoding_applies_to_what_was_compressed(pack):
    data = pack(TEXTS["csv"][1:].encode("utf-16"))
    assert run_query("-", "--encoding", "utf-16", stdin=data).records == [RECORD]


@each_packer
def test_a_date_late_in_a_compressed_file_settles_the_order(tmp_path, pack):
    text = "t,lon,lat\n" + "07/09/2021,1,2\n" * 20_000 + "07/13/2021,1,2\n"
    (tmp_path / "dates").write_bytes(pack(text.encode()))
    assert run_query(tmp_path / "dates").records[0]["t"] == "2021-07-09T00:00:00Z"


@pytest.fixture(scope="module")
def many():
    """Reports of several blocks, and their text."""
    rng = random.Random(7)
    reports = [report(f"n{n}", n, rng.uniform(-180, 180), rng.uniform(-90, 90))
               for n in range(12_000)]
    return reports, jsonl(reports).encode()


@each_packer
@pytest.mark.parametrize("source", [1, 4, "pipe"])
def test_members_may_end_anywhere(tmp_path, many, pack, source):
    reports, text = many
    data = b"".join(map(pack, [text[:1], b"", text[1:300_001], text[300_001:]]))
    (tmp_path / "input").write_bytes(data)
    arguments = ["-"] if source == "pipe" else [tmp_path / "input", "--parallelism", source]
    assert run_density(*arguments, *WORLD.flags, stdin=data) == density(reports, "reports", WORLD)


def test_zstd_may_start_with_a_frame_to_skip():
    """As pzstd writes it."""
    frame = zstd(TEXTS["jsonl"].encode())
    data = struct.pack("<III", 0x184D2A50, 4, len(frame)) + frame
    assert run_query("-", stdin=data).records == [RECORD]


@each_packer
def test_bad_lines_are_numbered_as_in_the_text(updraft, many, pack):
    reports, text = many
    result = updraft("query", "-", "--count", stdin=pack(text + b"{\n"))
    assert f": line {len(reports) + 1}: " in result.err


@each_packer
def test_a_file_that_breaks_off_keeps_its_whole_records_and_says_so(tmp_path, pack):
    """Its last row would still be valid if it were read in part."""
    rng = random.Random(8)
    lats = [rng.randrange(10**7, 9 * 10**8) / 1e7 for _ in range(30_000)]
    data = pack("".join(["lon,lat\n", *(f"1,{lat}\n" for lat in lats)]).encode())
    (tmp_path / "input").write_bytes(data[: len(data) * 2 // 3])

    result = run_query(tmp_path / "input")

    found = [each["lat"] for each in result.records]
    assert found and found == lats[: len(found)]
    assert parse_account(result.err) == (len(found), {"malformed": 1})


@each_packer
def test_a_wrong_checksum_is_not_passed_over(updraft, many, pack):
    data = pack(many[1])
    result = updraft("query", "-", "--count", stdin=data[:-1] + bytes([data[-1] ^ 1]))
    assert parse_account(result.err)[1] == {"malformed": 1}


@each_packer
def test_a_file_that_breaks_off_at_once_fails(tmp_path, pack):
    (tmp_path / "stump").write_bytes(pack(TEXTS["csv"].encode())[:12])
    assert "stump" in run_query(tmp_path / "stump", status=1).err


@each_packer
def test_a_broken_entry_of_a_queue_costs_only_itself(redis_server, pack):
    data = pack(TEXTS["jsonl"].encode())
    for payload in (data, data[:20], data):
        redis_server.add(payload)
    result = run_query(redis_server.url, "--drain")
    assert result.records == [RECORD] * 2
    assert parse_account(result.err) == (2, {"malformed": 1})
