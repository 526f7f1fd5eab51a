"""Real files, against an exact calculation from Python's own reading of them."""

import csv
import functools
from datetime import datetime, timezone
from typing import NamedTuple

import pytest

from harness import parse_account, run_density, run_query
from model import MEASURES, Grid, Report, density, units


def iso(text):
    time = datetime.fromisoformat(text)
    return round(time.replace(tzinfo=time.tzinfo or timezone.utc).timestamp() * 1000)


def day_first(text):
    return iso(f"{text[6:10]}-{text[3:5]}-{text[:2]}{text[10:]}")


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
           ("MMSI", "BaseDateTime", "LON", "LAT"), iso),
    Sample("ships/dma_ferry_2022.csv", 735, 1, DANISH, day_first),
    Sample("ships/dma_mixed.csv", 99, 63, DANISH, day_first, ("--date-order", "dmy")),
    Sample("ships/suez_2021_bom_dayfirst.csv", 22287, 256,
           ("ID", "ais_pos_timestamp", "longitude", "latitude"), day_first),
    Sample("vehicles/austin_bus_2015-03-08.csv", 12354, 140, AUSTIN, iso),
    Sample("vehicles/austin_bus_2016-02-07.csv", 49081, 163, AUSTIN, iso),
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
        Report(each["id"], iso(each["t"]), units(each["lon"]), units(each["lat"]))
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
