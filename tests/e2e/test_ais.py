"""AIS sentences, as receivers send them and as loggers keep them."""

import random
from decimal import Decimal

import pytest

from harness import parse_account, run_density, run_query
from messages import ais_position, ais_sentences, ais_static, bits, checked, pghp, tag_block
from model import START_MS, WORLD, Report, density, units
from reading import column, known, read
from spelling import iso

SHIP, OTHER = 219000001, 257000002
LINE = ais_position(SHIP, 8.5, 47.25)
BARE = LINE.strip()
RECORD = {"id": str(SHIP), "lon": 8.5, "lat": 47.25, "message_type": 1}
HULL = {"ship_type": 70, "length": 399, "width": 59}
VOYAGE = {"callsign": "OXAB2", "imo": 9811000, "draught": 14.5, "destination": "NL RTM", **HULL}


def at(mmsi=SHIP, when=None, **fields):
    return ais_position(mmsi, 8.5, 47.25, when, **fields)


def test_a_published_sentence():
    """The one that most descriptions of the format work through."""
    assert read("!AIVDM,1,1,,B,177KQJ5000G?tO`K>RA1wUbN0TKH,0*5C").records == [
        {"id": "477553000", "t": None, "lon": -122.3458333, "lat": 47.5828333, "message_type": 1,
         "sog": 0, "cog": 51, "heading": 181, "status": 5}
    ]


def random_message(rng, mmsi):
    """Returns the sentences and their record. Each value is often at an end of its range."""

    def pick(low, high):
        return rng.choice([low, high, *(rng.randint(low, high) for _ in range(4))])

    type = rng.choice([1, 2, 3, 9, 18, 19, 27])
    scale = 600 if type == 27 else 600_000
    lon, lat = (Decimal(pick(-limit * scale, limit * scale)) / scale for limit in (180, 90))
    fields = {"sog": pick(0, 1022) / 10, "cog": pick(0, 3599) / 10, "heading": pick(0, 359)}
    if type <= 3:
        fields["status"] = pick(0, 14)
    elif type == 9:
        fields = {"sog": pick(0, 1022), "cog": fields["cog"], "altitude": pick(0, 4094)}
    elif type == 27:
        fields = {"sog": pick(0, 62), "cog": pick(0, 359), "status": pick(0, 14)}
    fields = {name: value for name, value in fields.items() if rng.random() < 0.8}
    when = START_MS + rng.randrange(10**6) * 1000
    text = ais_position(mmsi, lon, lat, when, type, size=rng.choice([60, 60, 60, 11]), **fields)
    place = {"lon": units(lon) / 1e7, "lat": units(lat) / 1e7}
    return text, {"id": str(mmsi), "t": iso(when), **place, "message_type": type, **fields}


def test_every_type_of_position_comes_back_as_it_was_sent():
    rng = random.Random(5)
    messages = [random_message(rng, mmsi) for mmsi in rng.sample(range(1, 8 * 10**8), 1500)]
    texts, records = zip(*messages)
    assert known(read(*texts)) == list(records)


def test_what_is_not_available_is_null():
    [record] = read(LINE).records
    assert record == {**RECORD, **dict.fromkeys(["t", "sog", "cog", "heading", "status"])}


@pytest.mark.parametrize("type", [1, 9, 18, 19, 27])
def test_a_ship_that_has_no_position_is_counted_but_not_shown(type):
    result = read(LINE, ais_position(OTHER, 181, 91, type=type))
    assert parse_account(result.err) == (1, {"no_position": 1})
    assert len(result.err.splitlines()) == 1


def test_base_stations_and_buoys_are_not_ships():
    safety_text = ais_sentences(bits((6, 14), (2, 0), (30, SHIP), (2, 0), (60, "GALE")))
    result = read(at(2190064, type=4), at(992191001, type=21), safety_text, LINE)
    assert known(result) == [RECORD]
    assert parse_account(result.err) == (1, {"not_a_vessel": 2, "not_a_report": 1})
    assert len(result.err.splitlines()) == 1


@pytest.mark.parametrize("talker", ["AIVDO", "ABVDM", "BSVDM", "BSVDO", "SAVDM", "B1VDM"])
def test_any_talker_will_do(talker):
    assert known(read(at(talker=talker))) == [RECORD]


@pytest.mark.parametrize("statics, fields", [
    (ais_static(SHIP, "EVER GIVEN", **VOYAGE), VOYAGE),
    (ais_static(SHIP, "EVER GIVEN", size=15, **VOYAGE), VOYAGE),
    (ais_static(SHIP, "EVER GIVEN", size=71, **VOYAGE), VOYAGE),
    (ais_static(SHIP, "EVER GIVEN", type=24, **VOYAGE), {"callsign": "OXAB2", **HULL}),
    (ais_static(SHIP, "EVER GIVEN".ljust(20), callsign=" " * 7), {}),
], ids=["type 5", "in five parts", "in one", "type 24", "blank"])
def test_a_report_carries_what_its_ship_said_of_itself(statics, fields):
    result = read(LINE, statics, at(OTHER), LINE)
    assert known(result) == [
        RECORD, {**RECORD, "id": str(OTHER)}, {**RECORD, "name": "EVER GIVEN", **fields}]
    assert parse_account(result.err) == (3, {"not_a_report": statics.count("\n")})


def test_type_19_names_itself_and_later_reports():
    assert known(read(at(type=19, name="TERN", **HULL), at(type=18))) == [
        {**RECORD, "message_type": type, "name": "TERN", **HULL} for type in (19, 18)]


def test_names_may_have_any_character_of_the_alphabet():
    names = ['A"B\\C,D[E]^_ !#$%&\'(', ")*+-./0123456789:;<=", ">?FGHIJKLMNOPQRSTUVW", "007"]
    result = read(*(ais_static(SHIP, name) + LINE for name in names))
    assert column(result, "name") == names


def test_a_name_never_reaches_an_older_report():
    times = [START_MS + seconds * 1000 for seconds in (100, 50, 101)]
    result = read(ais_static(SHIP, "B", times[0]), *(at(when=when) for when in times))
    assert column(result, "name") == ["B", None, "B"]


def test_a_late_name_replaces_no_newer_one():
    names = ais_static(SHIP, "NEW", START_MS), ais_static(SHIP, "OLD", START_MS - 60_000)
    assert column(read(*names, at(when=START_MS + 1000)), "name") == ["NEW"]


@pytest.mark.parametrize("first, second", [
    ({"sequence": 1}, {"sequence": 2}),
    ({"channel": "A"}, {"channel": "B"}),
    ({"s": "north"}, {"s": "south"}),
    ({"talker": "AIVDM"}, {"talker": "BSVDM"}),
], ids=["sequence", "channel", "station", "talker"])
def test_interleaved_fragments_give_two_right_messages(first, second):
    a1, a2 = ais_static(SHIP, "A", destination="X" * 20, **first).splitlines(True)
    b1, b2 = ais_static(OTHER, "B", destination="Y" * 20, **second).splitlines(True)
    result = read(a1, b1, at(7), a2, b2, LINE, at(OTHER))
    assert column(result, "name") == [None, "A", "B"]
    assert column(result, "destination") == [None, "X" * 20, "Y" * 20]


def test_only_the_first_fragment_of_a_group_may_name_its_station_and_time():
    a1, a2 = at(size=14).splitlines(True)
    result = read(tag_block(g="1-2-73", s="north", c=START_MS // 1000), a1,
                  tag_block(g="2-2-73"), a2)
    assert known(result) == [{**RECORD, "t": iso(START_MS)}]


def test_only_the_last_fragment_may_name_its_station():
    result = read(ais_static(SHIP, "TERN").strip(), ",b003660465\n", LINE)
    assert column(result, "name") == ["TERN"]


def test_a_lost_fragment_joins_no_wrong_ones():
    a1, a2, a3 = ais_position(SHIP, 1, 2, size=10).splitlines(True)
    b1, b2, b3 = ais_position(OTHER, 3, 4, size=10).splitlines(True)
    result = read(a2, a3, a1, a3, a1, b1, b2, b3, b3, a1, a2)
    assert [(each["id"], each["lon"], each["lat"]) for each in result.records] == [
        (str(OTHER), 3, 4)]
    assert parse_account(result.err)[0] == 1


@pytest.mark.parametrize("parallelism", [1, 4])
def test_a_log_may_go_on_in_the_next_file(tmp_path, parallelism):
    first, second = ais_static(SHIP, "TERN").splitlines(True)
    (tmp_path / "a").write_text(first)
    (tmp_path / "b").write_text(second + LINE)
    result = run_query("a", "b", "--parallelism", parallelism, cwd=tmp_path)
    assert column(result, "name") == ["TERN"]


def sentence(text):
    return f"!{checked(text)}\r\n"


PAYLOAD = BARE.split(",")[5]
BAD_LINES = {
    "a wrong checksum": ("malformed", LINE.replace(PAYLOAD, PAYLOAD[:-1] + "1")),
    "cut short": ("malformed", BARE[:30] + "\r\n"),
    "too few bits": ("malformed", sentence(f"AIVDM,1,1,,A,{PAYLOAD[:15]},0")),
    "outside the alphabet": ("malformed", sentence(f"AIVDM,1,1,,A,{PAYLOAD[:-3]}~00,0")),
    "fragment 3 of 2": ("malformed", sentence(f"AIVDM,2,3,1,A,{PAYLOAD},0")),
    "no sentence": ("malformed", "receiver restarted\r\n"),
    "beyond the pole": ("bad_position", ais_position(SHIP, 8, -101.5)),
    "beyond the antimeridian": ("bad_position", ais_position(SHIP, 200.2, 47, type=27)),
    "endless": ("too_long", "!AIVDM," + "x" * (2 << 20) + "\r\n"),
}


@pytest.mark.parametrize("reason, line", BAD_LINES.values(), ids=BAD_LINES)
def test_a_bad_line_is_named_and_costs_only_itself(reason, line):
    result = read(LINE, line, LINE)
    assert known(result) == [RECORD] * 2
    assert parse_account(result.err) == (2, {reason: 1})
    assert ": line 2: " in result.err


def test_sentences_may_share_a_line_or_have_other_text_after_them():
    result = read(BARE, LINE, BARE, "\\x0d\\x0a\n")
    assert parse_account(result.err) == (3, {})


def test_a_ships_other_sentences_and_comments_are_no_errors():
    depth = f"${checked('SDDPT,4.1,')}\r\n"
    result = read("\ufeff# A day out\r\n", depth, "\r\n", f"# {LINE}", LINE, depth)
    assert known(result) == [RECORD]
    assert "rejected 0" in result.err and len(result.err.splitlines()) == 1


SECOND = START_MS // 1000
TIMES = {
    "none": (LINE, None),
    "a tag block": (tag_block(s="north", c=SECOND, T="2001-01-01 00.00.00") + LINE, 0),
    "a tag block in milliseconds": (tag_block(c=START_MS + 250) + LINE, 250),
    "a tag block without one": (tag_block(s="abc:1600000000") + LINE, None),
    "a tag block on a line of its own": (f"{tag_block(c=SECOND)}\r\n{LINE}", 0),
    "after the checksum": (f"{BARE},{SECOND}", 0),
    "the first of several": (f"{BARE},d-080,S2118,t050056.00,r003669946,{SECOND},{SECOND - 9}", 0),
    "a station's number is none": (f"{BARE},d-080,r003669946", None),
    "Gatehouse": (pghp(START_MS + 250) + LINE, 250),
    "Gatehouse before fragments": (pghp(START_MS) + at(size=14), 0),
    "Gatehouse before signal data": (f"{pghp(START_MS)}${checked('BSVSI,x,1')}\r\n{LINE}", 0),
    "a logger's ISO time": (f"2023-11-14T23:13:20.250+01:00 {LINE}", 250),
    "a logger's plain time": (f"2023-11-14 22:13:20,{LINE}", 0),
    "a logger's time in brackets": (f"[2023-11-14 22:13:20] {LINE}", 0),
    "a logger's epoch": (f"{SECOND}.25\t{LINE}", 250),
    "Signal K's log": (f"{START_MS + 250};N;{LINE}", 250),
    "a tag block first of all": (f"{pghp(0)}{tag_block(c=SECOND)}{BARE},{SECOND + 1}", 0),
    "then the end of the line": (f"{pghp(START_MS + 9)}{SECOND + 1} {BARE},{SECOND}", 0),
    "then Gatehouse": (f"{pghp(START_MS)}{SECOND + 1} {LINE}", 0),
}


@pytest.mark.parametrize("text, ms", TIMES.values(), ids=TIMES)
def test_where_the_time_comes_from(text, ms):
    assert known(read(text)) == [RECORD if ms is None else {**RECORD, "t": iso(START_MS + ms)}]


def test_a_gatehouse_line_dates_only_one_message():
    assert column(read(pghp(START_MS), LINE, LINE), "t") == [iso(START_MS), None]


def test_a_zone_applies_to_a_loggers_time_alone():
    result = read(f"2023-11-14 23:13:20 {LINE}", pghp(START_MS), LINE, at(when=START_MS),
                  flags=["--timezone", "Europe/Zurich"])
    assert column(result, "t") == [iso(START_MS)] * 3


def test_a_message_heard_by_two_stations_is_one_target():
    text = at(when=START_MS, s="north") + at(when=START_MS, s="south")
    for measure in ("occupancy", "targets"):
        cells = run_density("-", "--measure", measure, *WORLD.flags, stdin=text)
        assert list(cells.values()) == [1]


def test_each_entry_of_a_queue_may_hold_one_fragment(redis_server):
    lines = (ais_static(SHIP, "TERN") + LINE + at(when=START_MS - 1000, mmsi=OTHER)).split()
    for number, line in enumerate(lines):
        redis_server.add(line, id=f"{START_MS + number}-0")
    result = run_query(redis_server.url, "--drain")
    assert column(result, "name") == ["TERN", None]
    assert column(result, "t") == [iso(START_MS + 2), iso(START_MS - 1000)]
    assert parse_account(result.err) == (2, {"not_a_report": 2})


@pytest.fixture(scope="module")
def long_log(tmp_path_factory):
    """Several blocks, in which every message takes several lines. Returns it and its records."""
    rng, texts, records, names = random.Random(6), [], [], {}
    for number in range(6000):
        mmsi, when = SHIP + rng.randrange(200), START_MS + number * 1000
        if number < 100 or rng.random() < 0.01:
            names[mmsi] = f"SHIP {number}"
            texts.append(pghp(when) + ais_static(mmsi, names[mmsi]))
        else:
            lon, lat = rng.randint(-17999, 17999) / 100, rng.randint(-8999, 8999) / 100
            texts.append(pghp(when) + ais_position(mmsi, lon, lat, size=10))
            name = {"name": names[mmsi]} if mmsi in names else {}
            place = {"lon": lon, "lat": lat}
            records.append({**RECORD, "id": str(mmsi), "t": iso(when), **place, **name})
    path = tmp_path_factory.mktemp("ais") / "log"
    path.write_bytes("".join(texts).encode())
    return path, records


@pytest.mark.parametrize("parallelism", [1, 4])
def test_names_times_and_fragments_last_from_block_to_block(long_log, parallelism):
    path, records = long_log
    result = run_query(path, "--parallelism", parallelism)
    assert sorted(known(result), key=lambda each: each["t"]) == records

    reports = [Report(each["id"], None, units(each["lon"]), units(each["lat"])) for each in records]
    for measure in ("occupancy", "reports"):
        flags = ["--measure", measure, *WORLD.flags, "--parallelism", parallelism]
        assert run_density(path, *flags) == density(reports, measure, WORLD)


@pytest.mark.parametrize("header, row, other", [
    ("timestamp,type,id,message", f'{iso(START_MS)},AIS,,"{BARE}"',
     f"{iso(START_MS)},NMEA2000,129026,93130202F801"),
    ("# timestamp_format: EPOCH_MILLIS\nreceived_at,protocol,msg_type,source,raw_data",
     f'{START_MS},NMEA0183,AIVDM,"UDP 0.0.0.0:10110","{BARE}<0D><0A>"',
     f'{START_MS},NMEA2000,129026,"can0",93 13 02'),
])
def test_the_csv_logs_of_opencpn(header, row, other):
    result = read(f"{header}\n{other}\n{row}\n")
    assert [(each["id"], each["t"]) for each in result.records] == [(str(SHIP), iso(START_MS))]
    assert "rejected 0" in result.err


def test_a_boats_log_is_dated_by_its_own_gps_and_no_other_file_is(tmp_path):
    def fix(clock, status="A"):
        return "$" + checked(f"GPRMC,{clock},{status},4715.0,N,00830.0,E,5,90,010324,,") + "\r\n"

    log, other = tmp_path / "vdr.txt", tmp_path / "other.txt"
    log.write_text(LINE + fix("091502.50") + LINE + fix("000000", "V") + LINE + fix(101500) + LINE)
    other.write_text(ais_position(OTHER, 8.5, 47.25))
    first, second = "2024-03-01T09:15:02.500Z", "2024-03-01T10:15:00Z"
    assert column(run_query(log, other), "t") == [None, first, first, second, None]
