"""Reading and writing files, as people really save them."""

import bz2
import csv
import fcntl
import io
import json
import random
import re
import struct
import termios

import pytest

from harness import PATIENCE_S, parse_account, run_query, wait_until

TIME = "2023-11-14T22:13:20Z"
RECORD = {"id": "a", "t": TIME, "lon": 8.5, "lat": 47.25}
LINE = json.dumps(RECORD)
HEADER, ROW = "id,t,lon,lat", f"a,{TIME},8.5,47.25"
BOM = "\ufeff"


def line_with(members):
    return f"{LINE[:-1]}, {members}}}"


def rejected_lines(log):
    return sorted(map(int, re.findall(r": line (\d+): ", log)))


def csv_text(rows):
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()


def csv_rows(text):
    return list(csv.reader(io.StringIO(text, newline="")))


# Each is RECORD, with any changes that follow the flags.
SPELLINGS = {
    "JSON with no final line feed": (LINE, [], {}),
    "JSON with a mark, CRLF and blank lines": (f"{BOM}\r\n{LINE}\r\n \r\n", [], {}),
    "CSV with no final line feed": (f"{HEADER}\n{ROW}", [], {}),
    "CSV with a mark, CRLF and blank rows": (f"{BOM}{HEADER}\r\n\r\n{ROW}\r\n,,,\r\n", [], {}),
    "CSV with bare returns": (f"{HEADER}\r{ROW}\r", [], {}),
    "every cell quoted": (f'"id","t","lon","lat"\n"a","{TIME}","8.5","47.25"\n', [], {}),
    "tabs": (f"{HEADER}\n{ROW}\n".replace(",", "\t"), [], {}),
    "spaces after commas": (f"{HEADER}\n{ROW}\n".replace(",", ", "), [], {}),
    "semicolons and decimal commas": (
        f"id;t;lon;lat;alt\na;{TIME};8,5;47,25;1,5\n", [], {"alt": 1.5}),
    "a title above the header": (f"Fleet report\n\n{HEADER}\n{ROW}\n", [], {}),
    "usual names": (f"MMSI,BaseDateTime,Longitude (deg),LAT\n{ROW}\n", [], {}),
    "no header": (ROW, ["--columns", HEADER], {}),
    "named columns": (
        f"who,when,e,n\n{ROW}\n", ["--id", "who", "--time", "when", "--lon", "e", "--lat", "n"],
        {}),
    "no id or time": ("lat,lon\n47.25,8.5\n", [], {"id": None, "t": None}),
    "epoch seconds": (f"{HEADER}\na,1700000000,8.5,47.25\n", [], {}),
    "epoch microseconds": (f"{HEADER}\na,1700000000000000,8.5,47.25\n", ["--time-unit", "us"], {}),
    "a local time": (
        f"{HEADER}\na,2023-11-14 23:13:20,8.5,47.25\n", ["--timezone", "Europe/Zurich"], {}),
    "a month-first date": (f"{HEADER}\na,11/14/2023 10:13:20 PM,8.5,47.25\n", [], {}),
    "UTF-16": (f"{HEADER}\n{ROW}\n".encode("utf-16"), ["--encoding", "utf-16"], {}),
    "Windows-1252": (
        f"{HEADER},fare\n{ROW},5 €\n".encode("cp1252"), ["--encoding", "windows-1252"],
        {"fare": "5 €"}),
    "coordinates as JSON text": (json.dumps({**RECORD, "lon": "8.5", "lat": "47.25"}), [], {}),
    "a numeric id as it was spelled": (LINE.replace('"a"', "3944e1"), [], {"id": "3944e1"}),
    "codes that look like numbers": (
        f"{HEADER},squawk,hex_code\n007,{TIME},8.5,47.25,0123,3944e1\n", [],
        {"id": "007", "squawk": "0123", "hex_code": "3944e1"}),
    "a row number displaced by the id": (
        f"id,vehicle_id,time,lon,lat\n17,{ROW}\n", [], {"source_id": 17}),
    "a displaced name that is taken": (
        f"id,source_id,mmsi,time,lon,lat\n17,18,{ROW}\n", [],
        {"source_source_id": 17, "source_id": 18}),
    "a field called geom": (line_with('"geom": "x"'), [], {"source_geom": "x"}),
}


@pytest.mark.parametrize("text, flags, changes", SPELLINGS.values(), ids=SPELLINGS)
@pytest.mark.parametrize("source", ["file", "pipe"])
def test_spellings_of_one_record(tmp_path, source, text, flags, changes):
    data = text.encode() if isinstance(text, str) else text
    (tmp_path / "input").write_bytes(data)
    path = tmp_path / "input" if source == "file" else "-"
    result = run_query(path, *flags, stdin=data, env={"TZ": "Asia/Tokyo"})
    assert result.records == [{**RECORD, **changes}]
    assert parse_account(result.err) == (1, {})


def test_several_files_of_different_formats_are_read_in_order(tmp_path):
    (tmp_path / "1.csv").write_text(f"{HEADER},n\n{ROW},1")
    (tmp_path / "2.jsonl").write_text("")
    (tmp_path / "3.csv").write_text(f"n;lat;lon;t;id\n3;47.25;8.5;{TIME};a\n")
    result = run_query("1.csv", "2.jsonl", "-", "3.csv", stdin=line_with('"n": 2'), cwd=tmp_path)
    assert result.records == [{**RECORD, "n": n} for n in (1, 2, 3)]


def trickle(pipe, data):
    """Writes each piece only once the one before has been read."""
    for first in range(0, len(data), 7):
        pipe.write(data[first : first + 7])
        wait_until(lambda: fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)) == bytes(4), "a read")


@pytest.mark.parametrize("format", ["jsonl", "csv", "packed"])
def test_a_slow_pipe_may_break_anywhere(updraft, background, format):
    record = {**RECORD, "note": 'Zürich,\n"Kloten"'}
    data = updraft("query", "-", "--format", format, stdin=f"{json.dumps(record)}\n" * 3).stdout
    process = background("query", "-", "--format", "jsonl")
    trickle(process.stdin, data)
    out, err = process.communicate(timeout=PATIENCE_S)
    assert [json.loads(line) for line in out.splitlines()] == [record] * 3, err


def test_quoted_line_breaks_survive_the_cuts_between_blocks(updraft, tmp_path):
    rng = random.Random(1)
    pieces = ["\n", "\r\n", '"', ",", "é", "text", f"\n{ROW},decoy\n"]
    notes = ["x" + "".join(rng.choices(pieces, k=rng.randrange(60))) for _ in range(6000)]
    table = csv_text([["lon", "lat", "note"], *([1, 2, note] for note in notes)])
    path = tmp_path / "notes.csv"
    path.write_bytes(table.encode())
    assert [record["note"] for record in run_query(path).records] == notes
    assert parse_account(updraft("density", path, "--parallelism", 4).err) == (len(notes), {})


BAD_JSON = [
    ("malformed", LINE[:-1]),
    ("malformed", LINE + LINE),
    ("malformed", f"[{LINE}]"),
    ("malformed", line_with('"unused": [1, 02]')),
    ("malformed", line_with('"unused": "\\ud800"')),
    ("malformed", "\0"),
    ("not_utf8", line_with('"unused": "\udcff"')),
    ("too_long", line_with(f'"unused": "{"x" * (1 << 20)}"')),
    ("too_long", "x" * (5 << 20)),
    ("too_deep", line_with(f'"unused": {"[" * 64}{"]" * 64}')),
    ("too_deep", line_with(f'"unused": {"[" * 500_000}')),
    ("too_many_fields", line_with(",".join(f'"f{i}": 0' for i in range(1021)))),
    ("ambiguous_field", line_with('"lon": 9')),
    ("no_position", '{"id": "a", "lon": 1}'),
    ("no_position", '{"id": "a", "lon": null, "lat": 1}'),
    ("bad_position", '{"lon": 180.0000001, "lat": 0}'),
    ("bad_position", '{"lon": 0, "lat": -1e999}'),
    ("bad_position", '{"lon": "NaN", "lat": 0}'),
    ("bad_position", '{"lon": true, "lat": [0]}'),
    ("bad_time", LINE.replace(TIME, "2023-02-29T00:00:00Z")),
    ("bad_time", LINE.replace(f'"{TIME}"', "1700000000000000")),
    ("bad_id", LINE.replace('"a"', '["a"]')),
    ("bad_id", LINE.replace('"a"', f'"{"a" * 257}"')),
]
BAD_CSV = [
    ("malformed", f'"{ROW}'),
    ("malformed", f'a,"{TIME}"x,8.5,47.25'),
    ("malformed", f'a,{TIME},8.5,"47.25'),
    ("malformed", f"{ROW},extra"),
    ("malformed", "a,8.5"),
    ("not_utf8", f"\udce9{ROW}"),
    ("too_long", "x" * (3 << 20) + ROW),
    ("no_position", f"a,{TIME},,"),
    ("bad_position", f"a,{TIME},181,91"),
    ("bad_position", HEADER),
    ("bad_time", "a,noon,8.5,47.25"),
]


@pytest.mark.parametrize("parallelism", [1, 4, "pipe"])
@pytest.mark.parametrize(
    "head, good, bad", [([LINE], LINE, BAD_JSON), ([HEADER, ROW], ROW, BAD_CSV)],
    ids=["jsonl", "csv"],
)
def test_bad_lines_deep_in_a_file_are_named_and_cost_nothing_else(
    updraft, tmp_path, head, good, bad, parallelism
):
    rng, lines, numbers, losses = random.Random(2), list(head), [], {}
    for reason, line in bad:
        lines += [good] * rng.randrange(4000, 6000) + [line]
        numbers.append(len(lines))
        losses[reason] = losses.get(reason, 0) + 1
    data = "\n".join([*lines, good]).encode(errors="surrogateescape")
    (tmp_path / "input").write_bytes(data)

    if parallelism == "pipe":
        result = updraft("query", "-", "--count", stdin=data)
    else:
        result = updraft("query", tmp_path / "input", "--count", "--parallelism", parallelism)

    assert rejected_lines(result.err) == numbers
    assert parse_account(result.err) == (lines.count(good) + 1, losses)
    assert int(result.out) == lines.count(good) + 1


def test_records_at_the_limits_are_accepted():
    lines = [
        line_with(f'"deep": {"[" * 63}{"]" * 63}'),
        line_with(",".join(f'"f{i}": 0' for i in range(1020))),
        LINE.replace('"a"', f'"{"a" * 256}"'),
        line_with('"long": ""').replace('""', f'"{"x" * ((1 << 20) - len(LINE) - 12)}"'),
    ]
    assert len(lines[-1]) == 1 << 20
    assert run_query("-", stdin="\n".join(lines)).records == list(map(json.loads, lines))


def test_line_numbers_count_titles_blank_lines_and_quoted_breaks():
    result = run_query("-", stdin='Title\n\nlon,lat,note\n1,2,"a\nb"\n\n1,99,c\n')
    assert rejected_lines(result.err) == [7]


def test_a_flood_of_bad_lines_is_counted_in_full_but_not_shown_in_full():
    result = run_query("-", stdin=f"{LINE}\n" + "{\n" * 20_000)
    assert parse_account(result.err) == (1, {"malformed": 20_000})
    assert len(result.err.splitlines()) < 200


def test_messages_cannot_drive_the_terminal():
    result = run_query("-", stdin=f"{HEADER}\n{ROW}\na,\x1b[2J,1,2\n")
    assert rejected_lines(result.err) == [3] and "\x1b" not in result.err


@pytest.mark.parametrize("text", ["", "\n\n", BOM, HEADER, f"{BOM}{HEADER}\r\n"])
def test_a_file_with_no_records_is_fine(updraft, text):
    assert updraft("query", "-", "--count", stdin=text).out == "0\n"
    assert updraft("density", "-", stdin=text).out == "column,row,weight\n"
    collection = json.loads(updraft("query", "-", "--format", "geojson", stdin=text).out)
    assert collection == {"type": "FeatureCollection", "features": []}


UNREADABLE = {
    "not even a header": (b"", "empty"),
    "no position column": (b"name,price\napple,3\n", "--lon"),
    "no header": (f"{ROW}\n".encode(), "--columns"),
    "every row is bad": (b"lon,lat\n500,1\n600,1\n", "line 2"),
    "every line is bad": (b'{"name": "apple"}\n', "longitude"),
    "dates in either order": (b"t,lon,lat\n07/09/2021,1,2\n", "--date-order"),
    "compressed": (bz2.compress(LINE.encode()), "compressed"),
    "UTF-16": (f"{HEADER}\n{ROW}\n".encode("utf-16"), "--encoding"),
    "noise": (random.Random(3).randbytes(300_000), "line"),
    "one endless line": (b"x" * (3 << 20), "header"),
    "a packed batch cut short": (b"\x89UPK" + struct.pack("<HHI20x", 1, 3, 4096), "cut short"),
}


@pytest.mark.parametrize("data, cause", UNREADABLE.values(), ids=UNREADABLE)
def test_a_file_with_nothing_readable_fails_and_says_why(updraft, tmp_path, data, cause):
    (tmp_path / "good").write_text(LINE)
    (tmp_path / "unreadable").write_bytes(data)
    (tmp_path / "out.csv").write_text("earlier work")
    result = updraft("density", "good", "unreadable", "--out", "out.csv", status=1, cwd=tmp_path)
    assert "unreadable" in result.err.splitlines()[-1] and cause in result.err.splitlines()[-1]
    assert (tmp_path / "out.csv").read_text() == "earlier work"
    assert len(list(tmp_path.iterdir())) == 3


def test_a_date_late_in_a_file_settles_the_order_of_the_early_ones(tmp_path):
    path = tmp_path / "dates.csv"
    path.write_text("t,lon,lat\n" + "07/09/2021,1,2\n" * 40_000 + "07/13/2021,1,2\n")
    times = {record["t"] for record in run_query(path).records}
    assert times == {"2021-07-09T00:00:00Z", "2021-07-13T00:00:00Z"}


VALUES = [
    "0", "-0", "-0.0", "1.50", "-0.001", "1e5", "1.0E-7", "9007199254740993",
    "-9223372036854775808", "123456789012345678901234567890", "0.12345678901234567890123", "1e999",
    "true", "false", "null", '""', '"12"', '"true"', '"12345678"', '"123456789"', '" padded "',
    r'"quote\" slash\\ tab\t nul\u0000 line\n"', r'"\u00e9 \ud83d\ude80 é"',
    "[]", '{"a": [1.10, {"b": null}], "c": "\\n"}',
]


def exact_json(text):
    """Numbers keep their spelling."""

    def spelled(number):
        return ("number", number)

    return json.loads(text, parse_int=spelled, parse_float=spelled)


@pytest.mark.parametrize("format", ["jsonl", "packed", "geojson"])
def test_values_come_back_as_they_went_in(updraft, format):
    # The field changes type at every record, and is missing from the first.
    lines = [LINE, *(line_with(f'"v\\"é": {value}') for value in VALUES)]
    result = updraft("query", "-", "--format", format, stdin="\n".join(lines))
    if format == "geojson":
        features = exact_json(result.out)["features"]
        point = exact_json('{"type": "Point", "coordinates": [8.5, 47.25]}')
        assert all(feature["geometry"] == point for feature in features)
        records = [feature["properties"] for feature in features]
    else:
        records = list(map(exact_json, run_query("-", stdin=result.stdout).stdout.splitlines()))
    assert records == list(map(exact_json, lines))


@pytest.mark.parametrize("through", ["csv", "jsonl", "packed"])
def test_csv_cells_come_back_as_they_went_in(updraft, through):
    cells = ["", "007", "1.50", "-0", "+5", ".5", "5.", "1e5", "1.5E+10", "3944e1", "TRUE", "true",
             "null", "NaN", " padded ", "a,b", "a;b", 'say "hi"', "two\r\nlines", "é", "9" * 30]
    rows = [[*HEADER.split(","), "v"], *([*ROW.split(","), cell] for cell in cells)]
    between = updraft("query", "-", "--format", through, stdin=csv_text(rows)).stdout
    assert csv_rows(updraft("query", "-", stdin=between).out) == rows


@pytest.mark.parametrize("format", ["jsonl", "packed"])
@pytest.mark.parametrize("fields, count", [(1, 5000), (600, 5)], ids=["narrow", "wide"])
def test_records_may_each_have_fields_of_their_own(updraft, format, fields, count):
    records = [{**RECORD, **{f"f{i}_{j}": j for j in range(fields)}} for i in range(count)]
    written = updraft("query", "-", "--format", format, stdin="\n".join(map(json.dumps, records)))
    assert run_query("-", stdin=written.stdout).records == records


def test_csv_has_a_column_for_a_field_that_appears_in_the_last_record(updraft):
    text = f"{LINE}\n" * 10_000 + line_with('"late": 1')
    header, *rows = updraft("query", "-", stdin=text).out.splitlines()
    assert (header, rows) == (f"{HEADER},late", [f"{ROW},"] * 10_000 + [f"{ROW},1"])


def test_csv_cells_are_never_formulas(updraft):
    formulas = ["=1+1", "+A1", "-A1", "@SUM(A1)", "\t=1", "\r=1", "-1+1"]
    records = [{**RECORD, "id": text, "=name": text} for text in formulas]
    text = "\n".join(map(json.dumps, [*records, {**RECORD, "lon": -8.5, "=name": -1}]))
    header, *rows, plain = csv_rows(updraft("query", "-", stdin=text).out)
    assert header[4] == "'=name"
    assert [(row[0], row[4]) for row in rows] == [(f"'{text}",) * 2 for text in formulas]
    assert plain == ["a", TIME, "-8.5", "47.25", "-1"]


def test_a_damaged_packed_batch_costs_only_itself(updraft):
    batch = updraft("query", "-", "--format", "packed", stdin=LINE).stdout
    result = run_query("-", stdin=batch + b"\x89UPK\x07" + batch[5:] + batch + batch[:-8])
    assert result.records == [RECORD] * 2
    assert parse_account(result.err) == (2, {"malformed": 2})
    assert f"byte {len(batch)}:" in result.err
