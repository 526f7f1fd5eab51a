"""Awkward inputs that must cost no more than their own bad records."""

import datetime
import json
import subprocess
import time
import zoneinfo

import pytest

from harness import node, wait_until, write_topology
from model import START_MS, jsonl, report
from spelling import parse_lines

HOUR_S = 3600
FLEET = [report(f"ship{i}", 0, i, 0) for i in range(50)]


def records(result):
    return parse_lines(result.out)


@pytest.fixture
def serve_pipe(serve):
    def start(*arguments):
        server = serve("serve", "-", *arguments, stdin=subprocess.PIPE)

        def send(text):
            server.process.stdin.write(text.encode())
            server.process.stdin.flush()

        return server, send

    return start


@pytest.mark.parametrize(
    "stray",
    [report("stray", 365 * 24 * HOUR_S, 0, 50), report("stray", None, 0, 50)],
    ids=["a year ahead", "untimed"],
)
def test_one_stray_report_in_an_old_feed_expires_nobody(serve_pipe, stray):
    server, send = serve_pipe()
    for received, reports in [(50, FLEET), (51, [stray]), (52, [report("ship0", 1, 0, 0)])]:
        send(jsonl(reports))
        server.wait_for(received=received)
    assert sum(server.density().values()) == 51


def test_two_reports_in_a_row_confirm_a_leap(serve_pipe):
    server, send = serve_pipe()
    send(jsonl(FLEET + [report(name, 48 * HOUR_S, 0, 50) for name in "ab"]))
    server.wait_for(received=52)
    assert sum(server.density().values()) == 2


def test_a_report_from_the_wrong_zone_does_not_freeze_its_target(serve_pipe):
    server, send = serve_pipe()
    now_s = time.time() - START_MS / 1000
    send(jsonl([report("a", now_s + HOUR_S, 1, 1), report("a", now_s, 1, 1, end=True)]))
    assert server.wait_for(received=2)["targets"] == 0


def test_a_feed_of_only_misdated_reports_still_expires(serve_pipe):
    server, send = serve_pipe("--expire", 0.5)
    send('{"id":"a","t":"2099-01-01","lon":1,"lat":2}\n')
    server.wait_for(received=1, targets=0)


def test_a_stray_quote_does_not_stall_a_live_pipe(serve_pipe):
    server, send = serve_pipe()
    send('id,lon,lat,note\na,1,2,x\nb,1,2,"oops\n' + "".join(f"c{i},1,2,x\n" for i in range(20)))
    server.wait_for(accepted=21, rejected=1)


def test_a_title_may_come_long_before_its_header(serve_pipe):
    server, send = serve_pipe()
    send("Positions of the fleet\n")
    wait_until(lambda: server.status()["healthy"])
    time.sleep(0.3)  # Past the reader's patience with a first line.
    send("id,lon,lat\na,1,2\n")
    server.wait_for(received=1, targets=1)


def dated(*times):
    return "".join(f"at {each},{each},1,2\n" for each in times)


@pytest.mark.parametrize("first", ["01/01/2021 10:00", ""])
def test_a_slow_pipe_waits_only_from_its_first_ambiguous_date(serve_pipe, first):
    server, send = serve_pipe()
    send("id,t,lon,lat\n" + dated(first))
    server.wait_for(accepted=1)
    send(dated("01/02/2021 10:00"))
    server.wait_for_log("nothing can be read so far: line 3")
    send(dated("02/25/2021 10:00"))
    server.wait_for(accepted=3, rejected=0)


def test_a_stray_ambiguous_date_does_not_stall_a_live_pipe(serve_pipe):
    server, send = serve_pipe()
    send("id,t,lon,lat\n" + dated("2021-01-01T10:00:00Z"))
    server.wait_for(accepted=1)
    send(dated("01/02/2021 10:00", "2021-01-01T10:00:01Z"))
    server.wait_for(accepted=2, rejected=1)


def test_a_pipe_keeps_its_header_and_its_order_of_dates_through_crashes(serve_pipe):
    server, send = serve_pipe()
    send("id,t,lon,lat\n" + dated("01/02/2021 10:00"))
    server.wait_for_log("--date-order")
    for times in [["02/02/2021 10:00", "03/02/2021 10:00", "25/02/2021 10:00"],
                  ["04/03/2021 10:00"]]:
        server.crash("grid.0")
        send("the rest of a line\n" + dated(*times))
        wait_until(lambda: times[-1] in server.get("/api/targets"), "the last report")
        assert server.status()["rejected"] == 0


def test_a_document_may_pause_after_its_first_line(serve_pipe):
    server, send = serve_pipe()
    send("{\n")
    wait_until(lambda: server.status()["healthy"])
    time.sleep(0.3)  # Past the reader's patience with a first line.
    send('"ships": [\n{"id": "a", "lon": 1, "lat": 2}\n]}\n')
    server.wait_for(accepted=1, rejected=0)


def test_json_lines_are_recognised_after_a_fragment(updraft):
    result = updraft("query", "-", "--count", stdin='lat":2}\n' + jsonl(FLEET))
    assert (result.out, "line 1:" in result.err) == ("50\n", True)


@pytest.mark.parametrize(
    "header, cells",
    [
        ("timestamp,T", "2021-09-07T12:00:00Z,21.5"),
        ("timestamp", "20210907120000"),
        ("date,time", "2021-09-07,12:00:00"),
        ("Date,Time", "20210907,120000"),
        ("Date,Time", "20210907,120000.00"),
        ("date,time", "2021-09-07,1631016000"),
        ("date,time", "2020-01-01,2021-09-07 12:00"),
        ("date", "2021-09-07 12:00"),
        ('"speed\n(kn)",t', "3,1631016000"),
    ],
)
def test_time_columns_are_understood(updraft, header, cells):
    result = updraft("query", "-", "--format", "jsonl", stdin=f"lon,lat,{header}\n1,2,{cells}\n")
    assert [record["t"] for record in records(result)] == ["2021-09-07T12:00:00Z"]


@pytest.mark.parametrize("clock", ["930", "0930", "93000", "9.30"])
def test_an_unclear_time_of_day_is_not_taken_for_1970(updraft, clock):
    table = f"lon,lat,date,time\n1,2,2021-09-07,120000\n1,2,2021-09-07,{clock}\n"
    result = updraft("query", "-", "--format=jsonl", stdin=table)
    assert [record["t"] for record in records(result)] == ["2021-09-07T12:00:00Z"]
    assert f'line 3: time "{clock}" is beside a date' in result.err
    assert updraft("query", "-", "--count", "--time-unit=s", stdin=table).out == "2\n"


def test_spreadsheet_days_are_asked_about(updraft):
    table = "lon,lat,timestamp\n1,2,44446.5\n"
    assert "--time-unit days" in updraft("query", "-", stdin=table, status=1).err
    assert "T12:00" in updraft("query", "-", stdin="lon,lat,time\n1,2,1970-01-01 12:00\n").out
    result = updraft("query", "-", "--time-unit", "days", "--format", "jsonl", stdin=table)
    assert records(result)[0]["t"] == "2021-09-07T12:00:00Z"


@pytest.mark.parametrize("cell, hour", [("20210907", 0), ("2021090712", 12), ("202109071200", 12)])
def test_dates_of_digits_alone_are_asked_about(updraft, cell, hour):
    table = f"lon,lat,timestamp\n1,2,{cell}\n"
    assert "--time-unit date" in updraft("query", "-", stdin=table, status=1).err
    result = updraft("query", "-", "--time-unit", "date", "--format", "jsonl", stdin=table)
    assert records(result)[0]["t"] == f"2021-09-07T{hour:02}:00:00Z"


@pytest.mark.parametrize("text", [
    '{"lon":1,"lat":2,"date":"20210907"}\n',
    '[{"lon":1,"lat":2,"timestamp":202109070000}]',
    "lon,lat,date\n1,2,20210907\n",
    "lon,lat,timestamp\n" + "1,2,20210907\n" * 3 + "1,2,0\n",
])
def test_such_dates_are_asked_about_wherever_they_come(updraft, text):
    assert "--time-unit date" in updraft("query", "-", stdin=text, status=1).err
    result = updraft("query", "-", "--time-unit", "date", "--format", "jsonl", stdin=text)
    assert records(result)[0]["t"] == "2021-09-07T00:00:00Z"


def test_seconds_of_the_2030s_in_json_are_not_asked_about(updraft):
    result = updraft("query", "-", stdin='{"lon":1,"lat":2,"timestamp":2021090712}\n')
    assert "2034-01-17T" in result.out


def test_a_file_runs_on_through_the_hour_that_clocks_show_twice(updraft, tmp_path):
    rows = (f"{second},2021-10-31 02:{second // 60 % 60:02}:{second % 60:02},1,2,{'x' * 150}\n"
            for second in range(2 * HOUR_S))
    (tmp_path / "in.csv").write_text("id,time,lon,lat,note\n" + "".join(rows))
    result = updraft("histogram", tmp_path / "in.csv", "--timezone=Europe/Zurich",
                     "--parallelism=3")
    assert result.out.split()[1:] == [f"2021-10-31T0{hour}:00:00Z,3600" for hour in (0, 1)]


@pytest.mark.parametrize("step_minutes", [1, 30, 40, 45, 60])
@pytest.mark.parametrize("order", ["by time", "newest first", "by id"])
def test_a_sparse_log_runs_on_through_that_hour(updraft, step_minutes, order):
    change_s, zone = 1635642000, zoneinfo.ZoneInfo("Europe/Zurich")
    times = range(change_s - 6 * HOUR_S, change_s + 4 * HOUR_S, 60 * step_minutes)
    rows = [(time_s, target) for time_s in times for target in "abc"]
    if order == "by id":
        rows.sort(key=lambda row: row[1])
        rows += [(time_s, "starts within it") for time_s in range(change_s - 600, times[-1], 60)]
    rows = rows[::-1] if order == "newest first" else rows
    table = "".join(f"{target},{datetime.datetime.fromtimestamp(time_s, zone):%F %T},1,2\n"
                    for time_s, target in rows)
    result = updraft("query", "-", f"--timezone={zone}", "--format=jsonl",
                     stdin="id,time,lon,lat\n" + table)
    assert [(datetime.datetime.fromisoformat(each["t"]).timestamp(), each["id"])
            for each in records(result)] == rows


def test_an_unrecognised_id_or_time_is_pointed_out(updraft):
    table = "name,when,lon,lat\na,0,1,2\na,10,1,2\n"
    hints = updraft("density", "-", "--measure", "seconds", stdin=table).err
    assert "--id" in hints and "--time" in hints
    named = ["--id", "name", "--time", "when"]
    assert "--" not in updraft("density", "-", "--measure", "seconds", *named, stdin=table).err


@pytest.mark.parametrize("cut", [40, 1000, 1001])
def test_a_batch_that_was_cut_short_costs_no_other(updraft, cut):
    packed = updraft("query", "-", "--format", "packed", stdin=jsonl(FLEET)).stdout
    result = updraft("query", "-", "--count", stdin=packed[:cut] + packed + packed)
    assert (result.out, "rejected 1," in result.err) == ("100\n", True)


def test_a_byte_outside_the_encoding_costs_only_its_row(updraft):
    table = b"lon,lat,name\n1,2,Bj\xf6rn\n1,2,\x81\n1,2,\xc5sa\n"
    result = updraft("query", "-", "--encoding", "windows-1252", "--format", "jsonl", stdin=table)
    assert [record["name"] for record in records(result)] == ["Björn", "Åsa"]
    assert "line 3:" in result.err


def test_a_grid_emits_each_cell_once(updraft, tmp_path):
    spout = node("file", "file", 1, "thread", path="-")
    grid = node("grid", "grid", 1, "thread", size="2x2")
    streams = [{"from": "file", "to": "grid"}, {"from": "grid", "to": "out"}]
    path = write_topology(tmp_path, [spout], [grid, node("out", "records", 1, "thread")], streams)
    assert updraft("run", path, stdin=jsonl(FLEET)).out == "column,row,weight\n1,1,50\n"


def test_two_sinks_cannot_share_a_file(updraft, tmp_path):
    sinks = [node(name, "records", 1, "thread", out="same.csv") for name in "ab"]
    streams = [{"from": "file", "to": name} for name in "ab"]
    path = write_topology(tmp_path, [node("file", "file", 1, "thread", path="-")], sinks, streams)
    assert "same.csv" in updraft("check", path, status=2).err


def test_output_named_ndjson_is_json_lines(updraft, tmp_path):
    updraft("query", "-", "--out", tmp_path / "fleet.ndjson", stdin=jsonl(FLEET[:1]))
    assert json.loads((tmp_path / "fleet.ndjson").read_text())["id"] == "ship0"


def test_a_batch_past_the_limit_is_one_rejected_record(updraft, tmp_path):
    packed = updraft("query", "-", "--format", "packed", stdin=jsonl(FLEET)).stdout
    for size in (65 << 20, 140 << 20):
        huge = packed[:8] + size.to_bytes(4, "little") + bytes(size - 12)
        (tmp_path / "huge.packed").write_bytes(packed + huge + packed)
        result = updraft("query", tmp_path / "huge.packed", "--count")
        assert (result.out, "(too_long 1)" in result.err) == ("100\n", True)
