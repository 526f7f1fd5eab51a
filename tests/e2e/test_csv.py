"""One table, as Windows, spreadsheets and other locales save it."""

import csv
import io

import pytest

from harness import parse_account, run_query
from model import START_MS
from spelling import clock, iso

NAMES = ["vehicle_id", "timestamp", "longitude", "latitude", "speed", "note"]
# 14 November, and then 2 December, which alone could be read in either order.
TIMES = [START_MS - 20_000, START_MS + 1_505_200_000]
RECORDS = [
    {"id": "007", "t": iso(TIMES[0]), "lon": -8.5, "lat": 47.25, "speed": 1.5, "note": 'a;"b", c'},
    {"id": "12", "t": iso(TIMES[1]), "lon": 9, "lat": -0.125, "speed": None, "note": "Zürich"},
]


def table(names=NAMES, time=iso, point=".", order=range(6), above=(), **dialect):
    def cell(value):
        return str(value).replace(".", point) if isinstance(value, float) else value

    rows = [[cell(each) for each in {**record, "t": time(when)}.values()]
            for record, when in zip(RECORDS, TIMES)]
    text = io.StringIO()
    rows = [[row[n] for n in order] for row in [names, *rows]]
    csv.writer(text, **dialect).writerows([*above, *rows])
    return text.getvalue()


def written(pattern):
    return lambda when: clock(when).strftime(pattern)


TABLES = {
    "plain": table(),
    "German": "\ufeff" + table(time=written("%d.%m.%Y %H:%M"), point=",", delimiter=";"),
    "American": table(time=written("%m/%d/%Y %I:%M:%S %p")),
    "British": table(time=written("%d/%m/%Y %H:%M")),
    "decimal commas between commas": table(point=","),
    "decimal commas between tabs": table(point=",", delimiter="\t"),
    "semicolons and decimal points": table(delimiter=";"),
    "bars": table(delimiter="|"),
    "Excel's hint": "sep=;\r\n" + table(delimiter=";"),
    "a padded title": table(above=[["Fleet; positions", *[""] * 5], [""] * 6]),
    "a title with another separator": "Fleet, north, 2023\r\n" + table(delimiter=";"),
    "capitals and spaces": table(["Vehicle ID", " TIME STAMP", "LONGITUDE ", "Lat", *NAMES[4:]]),
    "a header that looks like a comment": table(
        ["MMSI", "# Timestamp", *NAMES[2:]], order=[1, 0, 3, 2, 4, 5]),
    "backwards": table(order=range(5, -1, -1)),
    "epoch milliseconds": table(time=str),
    "epoch seconds with a decimal comma": table(time=lambda when: when / 1000, point=",",
                                                delimiter=";"),
    "an offset": table(time=lambda when: iso(when + 7_200_000).replace("Z", "+02:00")),
}


@pytest.mark.parametrize("text", TABLES.values(), ids=TABLES)
def test_every_way_of_saving_gives_the_same_records(text):
    result = run_query("-", stdin=text, env={"TZ": "Asia/Tokyo", "LC_ALL": "de_DE.UTF-8"})
    assert result.records == RECORDS
    assert parse_account(result.err) == (2, {})


@pytest.mark.parametrize("order, day", [("dmy", "2021-09-07"), ("mdy", "2021-07-09")])
def test_the_order_of_dates_may_be_named(order, day):
    result = run_query("-", "--date-order", order, stdin="t,lon,lat\n07/09/2021,1,2\n")
    assert result.records[0]["t"] == f"{day}T00:00:00Z"


def test_hemispheres_may_have_columns_of_their_own():
    result = run_query("-", stdin="LATITUDE,N/S,LONGITUDE,E/W\n33.5,S,70.5,E\n33.5,N,70.5,W\n")
    assert [(each["lon"], each["lat"]) for each in result.records] == [(70.5, -33.5), (-70.5, 33.5)]


def test_an_epoch_that_a_spreadsheet_rounded_is_not_guessed_at():
    assert "spreadsheet" in run_query("-", stdin="t,lon,lat\n1.70000E+12,1,2\n", status=1).err


def test_a_column_that_turns_to_text_late_in_a_file_loses_nothing(tmp_path):
    routes = [*range(30_000), "007", "7A", 1.5]
    path = tmp_path / "routes.csv"
    path.write_text("lon,lat,route\n" + "".join(f"1,2,{route}\n" for route in routes))
    assert [each["route"] for each in run_query(path).records] == routes
