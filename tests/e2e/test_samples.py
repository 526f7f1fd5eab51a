"""Real files, against an exact calculation from Python's own reading of them."""

import csv
import functools
import json
from typing import NamedTuple

import pytest

from harness import parse_account, run_density, run_query
from model import MEASURES, WORLD, Grid, Report, density, units
from spelling import epoch_ms


def day_first(text):
    return epoch_ms(f"{text[6:10]}-{text[3:5]}-{text[:2]}{text[10:]}")


class Sample(NamedTuple):
    path: str
    rows: int
    targets: int
    columns: tuple
    read_time: object
    flags: tuple = ()


DANISH = ("MMSI", "# Timestamp", "Longitude", "Latitude")
AUSTIN = ("vehicle_id", "timestamp", "longitude", "latitude")
SAMPLES = [
    Sample("aircraft/switzerland_2018-08-01.csv", 139098, 842,
           ("icao24", "timestamp", "longitude", "latitude"), int),
    Sample("ships/marinecadastre_nyharbor_2020.csv", 8689, 295,
           ("MMSI", "BaseDateTime", "LON", "LAT"), epoch_ms),
    Sample("ships/dma_ferry_2022.csv", 735, 1, DANISH, day_first),
    Sample("ships/dma_mixed.csv", 99, 63, DANISH, day_first, ("--date-order", "dmy")),
    Sample("ships/suez_2021_bom_dayfirst.csv", 22287, 256,
           ("ID", "ais_pos_timestamp", "longitude", "latitude"), day_first),
    Sample("vehicles/austin_bus_2015-03-08.csv", 12354, 140, AUSTIN, epoch_ms),
    Sample("vehicles/austin_bus_2016-02-07.csv", 49081, 163, AUSTIN, epoch_ms),
]
each_sample = pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.path)


@functools.cache
def read_reports(folder, sample):
    id, t, lon, lat = sample.columns
    with open(folder / sample.path, encoding="utf-8-sig", newline="") as file:
        return [
            Report(row[id], sample.read_time(row[t]), units(row[lon]), units(row[lat]))
            for row in csv.DictReader(file)
        ]


@each_sample
@pytest.mark.parametrize("measure", MEASURES)
def test_density_equals_the_model(samples, sample, measure):
    reports = read_reports(samples, sample)
    flags = [] if measure == "reports" else ["--measure", measure]
    cells = run_density(samples / sample.path, *sample.flags, *flags)
    assert cells == density(reports, measure, Grid.around(reports))


@each_sample
def test_query_gives_every_row_in_order(samples, sample):
    result = run_query(samples / sample.path, *sample.flags)
    reports = [
        Report(each["id"], epoch_ms(each["t"]), units(each["lon"]), units(each["lat"]))
        for each in result.records
    ]
    assert reports == read_reports(samples, sample)
    assert len({each.id for each in reports}) == sample.targets
    assert parse_account(result.err) == (sample.rows, {})


@each_sample
def test_count(updraft, samples, sample):
    result = updraft("query", samples / sample.path, "--count", *sample.flags)
    assert result.out == f"{sample.rows}\n"


def test_dates_that_cannot_tell_their_order_ask_for_it(updraft, samples):
    assert "--date-order" in updraft("density", samples / "ships/dma_mixed.csv", status=1).err


def test_a_file_with_only_a_header_is_empty(samples):
    assert run_density(samples / "vehicles/austin_bus_header_only.csv") == {}


class Feed(NamedTuple):
    """What is published about a file. The box is west, south, east, north."""

    path: str
    reports: int
    targets: int
    times: tuple
    box: tuple
    losses: dict
    flags: tuple = ()


ADELAIDE = (138.09069, -35.10621, 138.75155, -34.74001)
ADELAIDE_TIMES = ("2018-02-18T06:00:51.597Z", "2018-02-18T06:01:04.069Z")
FEEDS = [
    Feed("aircraft/dump1090_old_aircraft_barcelona.json", 8, 8,
         ("2025-01-06T21:10:26Z", "2025-01-06T21:11:31.400Z"),
         (2.122671, 41.029094, 2.489152, 41.43924), {"no_position": 13}),
    Feed("aircraft/opensky_states_all_2021.json", 5384, 5384,
         ("2021-10-17T09:01:37Z", "2021-10-17T11:49:50Z"),
         (-154.4995, -43.3057, 172.7933, 68.8962), {"no_position": 101}),
    Feed("aircraft/readsb_aircraft_california.json", 147, 147,
         ("2022-01-28T02:42:33.700Z", "2022-01-28T02:43:26.200Z"),
         (-120.145168, 32.997995, -116.170661, 35.466753), {"no_position": 23}),
    Feed("aircraft/readsb_trace_full_ac671b.json", 2500, 1,
         ("2025-02-04T21:13:42.619Z", "2025-02-05T19:54:38.089Z"),
         (-117.276165, 16.777359, -88.036868, 47.526111), {}),
    Feed("aircraft/sbs_adelaide.txt", 78, 7, ADELAIDE_TIMES, ADELAIDE, {"not_a_report": 286},
         ("--timezone", "Australia/Adelaide")),
    Feed("aircraft/sbs_adelaide_logger_prefix.txt", 78, 7, ADELAIDE_TIMES, ADELAIDE,
         {"not_a_report": 286}),
    Feed("aircraft/sbs_losangeles_no_dates.txt", 74, 5, (),
         (-118.68856, 33.69828, -118.13124, 34.19946), {"not_a_report": 4110}),
    Feed("vehicles/lake_cerknica.gpx", 296, 7, ("2010-08-05T14:23:59Z", "2010-08-05T16:23:49Z"),
         (14.304351, 45.744161, 14.367124, 45.791723), {"not_a_report": 7}),
    Feed("vehicles/mojstrovka_year1901.gpx", 184, 1, ("1901-12-13T20:45:52.207Z",) * 2,
         (13.738842, 46.43035, 13.748333, 46.435641), {}),
]


@pytest.mark.parametrize("feed", FEEDS, ids=lambda feed: feed.path)
def test_counts_ids_times_and_boxes(samples, feed):
    result = run_query(samples / feed.path, *feed.flags)
    ids, times, lons, lats = ([each[name] for each in result.records]
                              for name in ("id", "t", "lon", "lat"))
    times = sorted(filter(None, times), key=epoch_ms)

    assert parse_account(result.err) == (feed.reports, feed.losses)
    assert (len(ids), len(set(ids))) == (feed.reports, feed.targets)
    assert (*times[:1], *times[-1:]) == feed.times
    assert (min(lons), min(lats), max(lons), max(lats)) == pytest.approx(feed.box, abs=1e-6)
    reports = [Report(id, None, units(lon), units(lat)) for id, lon, lat in zip(ids, lons, lats)]
    cells = run_density(samples / feed.path, *feed.flags)
    assert cells == density(reports, "reports", Grid.around(reports))


def test_aircraft_keep_their_fields(samples):
    path = samples / "aircraft/readsb_aircraft_california.json"
    aircraft = [each for each in json.loads(path.read_text())["aircraft"] if "lat" in each]
    for source, record in zip(aircraft, run_query(path).records, strict=True):
        flight = {"flight": source["flight"].strip() or None} if "flight" in source else {}
        assert {"id": source.pop("hex"), "t": record["t"], **source, **flight} == record


SHIP_TYPES = ("1", "2", "3", "9", "18", "19", "27")


def read_positions(path):
    """The valid positions of ships and rescue aircraft in an independent decoder's table."""
    with open(path.with_suffix(".positions.tsv")) as file:
        rows = [row for row in csv.DictReader(file, delimiter="\t") if row["type"] in SHIP_TYPES]
    for row in rows:
        no_speed, no_course = {"27": (63, 511), "9": (1023, 360)}.get(row["type"], (102.3, 360))
        limits = {"sog_kn": no_speed, "cog": no_course, "heading": 360}
        values = [float(row[name]) if row[name] and float(row[name]) < limit else None
                  for name, limit in limits.items()]
        lon, lat = float(row["lon"]), float(row["lat"])
        if abs(lon) <= 180 and abs(lat) <= 90:
            yield row["mmsi"], lon, lat, int(row["type"]), *values


@pytest.mark.parametrize("name, ships, targets, times", [
    ("dma_stream_2010.nmea", 2965, 1390, {"2010-06-11"}),
    ("gpsd_sample.aivdm", 12, 11, None),
    ("libais_tagblock.nmea", 3, 1, {"2014-12-10"}),
    ("libais_typeexamples.nmea", 3, 3, {"2012-01-01"}),
])
def test_ais_positions_equal_an_independent_decoders(samples, name, ships, targets, times):
    path = samples / "ships" / name
    records = run_query(path).records
    names = ("id", "lon", "lat", "message_type", "sog", "cog", "heading")
    expected = list(read_positions(path))
    assert [tuple(map(each.get, names)) for each in records] == expected

    ids = [each["id"] for each in records if each["message_type"] != 9]
    assert (len(ids), len(set(ids))) == (ships, targets)
    assert not times or {str(each["t"])[:10] for each in records} == times
    reports = [Report(id, None, units(lon), units(lat)) for id, lon, lat, *_ in expected]
    assert run_density(path, *WORLD.flags) == density(reports, "reports", WORLD)
