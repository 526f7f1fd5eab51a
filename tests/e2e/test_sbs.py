"""BaseStation messages, as port 30003 sends them and as loggers keep them."""

import random

import pytest

from harness import parse_account, run_density, run_query
from messages import sbs_message, sbs_position
from model import START_MS, WORLD, Report, density, units
from reading import column, known, read
from spelling import iso

MINUTE, HOUR = 60_000, 3_600_000
LINE = sbs_position("4B1A2C", 8.5, 47.25, START_MS, altitude=9000)
RECORD = {"id": "4B1A2C", "t": iso(START_MS), "lon": 8.5, "lat": 47.25, "altitude": 9000}


def at(ms, hex="4B1A2C", **fields):
    return sbs_position(hex, 8.5, 47.25, START_MS + ms, **fields)


def named(ms, callsign, hex="4B1A2C"):
    return sbs_message(1, hex, START_MS + ms, callsign=callsign)


def test_a_report_carries_what_earlier_messages_said_of_its_aircraft():
    result = read(
        named(-500, "SWR12   "),
        named(-400, "OTHER", hex="3944E1"),
        sbs_message(4, "4B1A2C", START_MS - 300, ground_speed=355, track=47.5, vertical_rate=-960),
        sbs_message(6, "4B1A2C", START_MS - 200, squawk="0123", alert=True, emergency=False),
        sbs_message(5, "4B1A2C", START_MS - 100, altitude=8975, spi=False, on_ground=False),
        LINE,
        at(0, hex="000123"),
    )
    assert known(result) == [
        {**RECORD, "callsign": "SWR12", "ground_speed": 355, "track": 47.5, "vertical_rate": -960,
         "squawk": "0123", "alert": True, "emergency": False, "spi": False, "on_ground": False},
        {"id": "000123", "t": iso(START_MS), "lon": 8.5, "lat": 47.25},
    ]
    assert result.records[0]["alert"] is True and result.records[0]["spi"] is False
    assert parse_account(result.err) == (2, {"not_a_report": 5})
    assert len(result.err.splitlines()) == 1


def test_codes_that_look_like_numbers_are_text():
    [record] = read(named(0, "1234", hex="3944E1"), at(1, hex="3944E1", squawk="7700")).records
    assert (record["id"], record["callsign"], record["squawk"]) == ("3944E1", "1234", "7700")


def test_the_newest_value_wins_and_an_empty_cell_changes_nothing():
    result = read(at(0, altitude=100), at(1), at(2, altitude=0), at(3), at(4, altitude=-50))
    assert column(result, "altitude") == [100, 100, 0, 0, -50]


def test_a_value_never_reaches_an_older_report():
    result = read(named(100_000, "B"), at(100_000, altitude=2), at(50_000), at(101_000))
    assert column(result, "callsign") == ["B", None, "B"]
    assert column(result, "altitude") == [2, None, 2]


def test_a_late_message_keeps_its_own_values_but_replaces_no_newer_one():
    result = read(at(100_000, altitude=2), at(50_000, altitude=1), at(101_000))
    assert column(result, "altitude") == [2, 1, 2]


@pytest.mark.parametrize("silence, callsign", [(9 * MINUTE, "A"), (11 * MINUTE, None),
                                               (6 * HOUR, None)])
def test_an_aircraft_starts_afresh_after_ten_minutes_of_silence(silence, callsign):
    assert column(read(named(0, "A"), at(1), at(silence)), "callsign") == ["A", callsign]


def test_any_message_breaks_the_silence():
    replies = [sbs_message(8, "4B1A2C", START_MS + n * 9 * MINUTE) for n in (1, 2, 3)]
    assert column(read(named(0, "A"), *replies, at(30 * MINUTE)), "callsign") == ["A"]


# Each is RECORD, with these changes.
SPELLINGS = {
    "line feeds": (LINE.replace("\r", ""), {}),
    "no final line feed": (LINE.strip(), {}),
    "a mark and blank lines": (f"\ufeff\r\n{LINE}\r\n", {}),
    "on the ground": (
        sbs_message(2, "4B1A2C", START_MS, lon=8.5, lat=47.25, altitude=9000, on_ground=True),
        {"on_ground": True}),
    "1 for true": (at(0, altitude=9000, spi=1), {"spi": True}),
    "no session or flight": (LINE.replace(",1,", ",,").replace(",1,", ",,"), {}),
    "multilateration, with its extra cells": (f"MLAT{LINE[3:-2]},4,,120\n", {}),
    "an address that is not ICAO's": (LINE.replace("4B1A2C", "~4B1A2C"), {"id": "~4B1A2C"}),
    "a height from satellites": (LINE.replace(",9000,", ",9000H,"), {}),
    "whole seconds": (LINE.replace(":20.000", ":20"), {}),
    "logged later": (LINE.replace(":20.000,,", ":21.500,,"), {}),
    "only a logged time": (LINE.replace("2023/11/14,22:13:20.000", ",", 1), {}),
    "no times": (sbs_position("4B1A2C", 8.5, 47.25, altitude=9000), {"t": None}),
}


@pytest.mark.parametrize("text, changes", SPELLINGS.values(), ids=SPELLINGS)
def test_spellings_of_one_message(text, changes):
    result = read(text)
    assert known(result) == [{k: v for k, v in {**RECORD, **changes}.items() if v is not None}]
    assert parse_account(result.err) == (1, {})


def test_basestations_other_lines_are_not_reports():
    head = "1,1,4B1A2C,1,2023/11/14,22:13:19.000,2023/11/14,22:13:19.000"
    lines = [f"AIR,,{head}", f"ID,,{head},SWR12", f"SEL,,{head},SWR12", f"STA,,{head},RM",
             "CLK,,1,-1,,-1,2023/11/14,22:13:19.000,2023/11/14,22:13:19.000"]
    result = read(*(line + "\r\n" for line in lines), LINE)
    assert parse_account(result.err) == (1, {"not_a_report": 5})


def test_a_capture_may_start_and_end_in_the_middle_of_a_line():
    result = read(LINE[30:], LINE, LINE[: LINE.index("8.5") + 2])
    assert known(result) == [RECORD]
    assert parse_account(result.err) == (1, {"malformed": 2})


BAD_LINES = [
    ("malformed", "MSG,3,1\r\n"),
    ("malformed", "*8D4840D6202CC371C32CE0576098;\r\n"),
    ("malformed", LINE.replace("47.25000,8.50000", "47,25000,8,50000")),
    ("bad_position", LINE.replace("47.25000", "91.00000")),
    ("bad_position", LINE.replace("8.50000", "east")),
    ("no_position", LINE.replace("8.50000", "")),
    ("no_position", sbs_position("4B1A2C", 0, 0, START_MS)),
    ("bad_time", LINE.replace("11/14", "02/30")),
    ("too_long", "MSG," + "x" * (2 << 20) + "\r\n"),
]


@pytest.mark.parametrize("reason, line", BAD_LINES, ids=range(len(BAD_LINES)))
def test_a_bad_line_costs_only_itself(reason, line):
    result = read(LINE, line, LINE)
    assert known(result) == [RECORD] * 2
    assert parse_account(result.err) == (2, {reason: 1})


def test_a_rejected_line_leaves_nothing_behind():
    result = read(LINE, at(0, altitude=1, squawk="7700").replace("8.50000", "500"), at(0))
    assert known(result) == [RECORD] * 2


def test_untimed_messages_are_merged_in_file_order():
    positions = [sbs_position("4B1A2C", lon, 47) for lon in (3, 1, 2)]
    text = positions[0] + sbs_message(1, "4B1A2C", callsign="A") + "".join(positions[1:])
    result = read(text)
    assert (column(result, "t"), column(result, "callsign")) == ([None] * 3, [None, "A", "A"])
    cells = run_density("-", "--measure", "occupancy", *WORLD.flags, stdin=text)
    assert cells == {WORLD.cell(units(2), units(47)): 1}


@pytest.mark.parametrize("zone, ahead", [("UTC", 0), ("Australia/Adelaide", 630),
                                         ("America/Los_Angeles", -480)])
def test_local_times_are_in_the_zone_that_is_named(zone, ahead):
    assert column(read(at(ahead * MINUTE), flags=["--timezone", zone]), "t") == [iso(START_MS)]


def test_each_input_may_have_its_own_zone(tmp_path):
    (tmp_path / "a.txt").write_text(at(630 * MINUTE))
    (tmp_path / "b.txt").write_text(at(HOUR))
    inputs = ["a.txt#timezone=Australia/Adelaide", "b.txt", "--timezone", "Europe/Zurich"]
    assert column(run_query(*inputs, cwd=tmp_path), "t") == [iso(START_MS)] * 2


@pytest.mark.parametrize("ahead, lag", [(0, 400), (630, 400), (345, 110_000), (-480, -110_000)])
def test_a_loggers_time_gives_the_zone_away(ahead, lag):
    result = read(f"{iso(START_MS + lag)},{at(ahead * MINUTE)}")
    assert column(result, "t") == [iso(START_MS)]


def test_a_loggers_time_that_fits_no_zone_or_a_named_zone_changes_nothing():
    assert column(read(f"{iso(START_MS - 7 * MINUTE)},{LINE}"), "t") == [iso(START_MS)]
    result = read(f"{iso(START_MS - HOUR)},{LINE}", flags=["--timezone", "UTC"])
    assert column(result, "t") == [iso(START_MS)]


@pytest.mark.parametrize("front", [
    "2023-11-14T23:13:20.250000+01:00,", "2023-11-14 22:13:20.250 ", "1700000000.25\t",
    "1700000000250,", "[2023-11-14 22:13:20.250] ",
])
def test_a_message_with_no_time_takes_the_loggers(front):
    assert column(read(front, sbs_position("4B1A2C", 8.5, 47.25)), "t") == [iso(START_MS + 250)]


def test_entries_of_a_queue_build_on_each_other_and_their_times_give_the_zone(redis_server):
    ahead = 630 * MINUTE
    redis_server.add(named(ahead, "SWR12").strip(), id=f"{START_MS + 40}-0")
    redis_server.add(at(ahead + 1000) + at(ahead + 1500), id=f"{START_MS + 1600}-0")
    redis_server.add(sbs_position("3944E1", 1, 2), id=f"{START_MS + 2000}-0")
    result = run_query(redis_server.url, "--drain")
    assert column(result, "t") == [iso(START_MS + ms) for ms in (1000, 1500, 2000)]
    assert column(result, "callsign") == ["SWR12", "SWR12", None]
    assert parse_account(result.err) == (3, {"not_a_report": 1})


def test_a_message_that_comes_twice_is_one_target():
    for measure in ("occupancy", "targets"):
        cells = run_density("-", "--measure", measure, *WORLD.flags, stdin=LINE * 2)
        assert list(cells.values()) == [1]


@pytest.fixture(scope="module")
def long_log(tmp_path_factory):
    """Several blocks, in which names are rare. Returns the file and its records."""
    rng, lines, records, callsigns = random.Random(4), [], [], {}
    for number in range(12_000):
        hex, when = f"{rng.randrange(200):06X}", START_MS + number * 10
        if number < 100 or rng.random() < 0.01:
            callsigns[hex] = f"N{number}"
            lines.append(sbs_message(1, hex, when, callsign=callsigns[hex]))
        else:
            lon, lat = rng.randint(-17999, 17999) / 100, rng.randint(-8999, 8999) / 100
            lines.append(sbs_position(hex, lon, lat, when))
            name = {"callsign": callsigns[hex]} if hex in callsigns else {}
            records.append({"id": hex, "t": iso(when), "lon": lon, "lat": lat, **name})
    path = tmp_path_factory.mktemp("sbs") / "log"
    path.write_bytes("".join(lines).encode())
    return path, records


@pytest.mark.parametrize("parallelism", [1, 4])
def test_what_is_known_of_an_aircraft_lasts_from_block_to_block(long_log, parallelism):
    path, records = long_log
    result = run_query(path, "--parallelism", parallelism)
    assert sorted(known(result), key=lambda each: each["t"].rstrip("Z")) == records

    reports = [Report(each["id"], None, units(each["lon"]), units(each["lat"])) for each in records]
    flags = ["--measure", "occupancy", *WORLD.flags, "--parallelism", parallelism]
    assert run_density(path, *flags) == density(reports, "occupancy", WORLD)


def test_a_message_may_lack_its_empty_cells_but_a_position_may_not_end_the_line():
    named = sbs_message(1, "4B1A2C", START_MS, callsign="SWR12").rstrip(",\r\n") + "\n"
    result = read(named, LINE.rstrip(",\r\n")[:-1] + "\n", LINE)
    assert known(result) == [{**RECORD, "callsign": "SWR12"}]
    assert "line 2: 16 fields" in result.err


@pytest.mark.parametrize("first", ["", "STA,,1,1,4B1A2C,1,,,,,OK"])
def test_messages_that_lost_their_line_breaks_are_rejected_as_such(first):
    result = read(LINE, first + LINE.strip() * 10 + "\n")
    assert known(result) == [RECORD]
    assert "line 2: far more fields than the 22" in result.err
