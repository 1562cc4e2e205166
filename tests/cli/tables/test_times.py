from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import polars as pl
import pytest

from steadfit.cli.errors import InputError
from steadfit.cli.tables import ReadOptions, Schema, read_table, read_table_like

MOMENTS = [datetime(2023, 12, 20, 5, 7, 9) + timedelta(days=6, seconds=7261) * i for i in range(12)]


def text(header, form, moments=MOMENTS):
    return f"{header},v\n" + "".join(f"{each.strftime(form)},1\n" for each in moments)


@pytest.mark.parametrize(
    ("header", "form", "finest"),
    [
        ("Date,Time", "%d/%m/%Y,%H.%M.%S", "1s"),
        ("Datum,Uhrzeit", "%d.%m.%Y,%H:%M", "1m"),
        ("Date (mm/dd/yyyy),Time of day", "%m/%d/%Y,%I:%M %p", "1m"),
        ("startTime,startDate", "%H:%M,%Y%m%d", "1m"),
        ("day,hour", "%F,%H:00", "1h"),
        ("date,Hour Ending", "%F,%H", "1h"),
        ("date,hour,minute", "%F,%H,%M", "1m"),
        ("YEAR,MO,DY,HR", "%Y,%m,%d,%H", "1h"),
        ("#YY,MM,DD,hh,mm,ss", "%Y,%m,%d,%H,%M,%S", "1s"),
        ("day,month,year,time", "%d,%B,%Y,%H:%M", "1m"),
        ("Year,Month,Date", "%Y.0,%b,%d", "1d"),
        ("arrival_year,arrival_month,arrival_day_of_month", "%Y,%m,%d", "1d"),
        ("YrSold,MoSold", "%Y,%m", "1mo"),
    ],
)
def test_parts_make_one_time_in_the_fit_and_later(file, header, form, finest):
    path, expected = file(text(header, form)), pl.Series(MOMENTS).dt.truncate(finest).to_list()
    table = read_table(path, targets=["v"])
    (name,) = table.features
    assert table.frame[name].to_list() == expected
    assert table.own.columns == [*header.split(","), "v"]
    later = file(text(header.replace("Time", "TIME"), form, MOMENTS[:1]))
    schema = Schema.from_dict(table.schema.to_dict())
    assert read_table_like(later, schema).frame[name].to_list() == expected[:1]


@pytest.mark.parametrize(
    ("header", "form"),
    [
        ("month,hour", "%m,%H"),
        ("year built,month", "%Y,%m"),
        ("year,hour", "%Y,%H"),
        ("year,month", "%d,%m"),
        ("year,month", "%Y,%j"),
        ("date,hours", "%F,%H"),
        ("date,hour", "%F,%H.5"),
        ("date,sunrise", "%F,%H:%M"),
        ("birth date,time", "%F,%M:%S"),
        ("start_date,end_time", "%F,%H:%M"),
        ("date,hour", "%F %T,%H"),
        ("date,year,month", "%F,%Y,%m"),
    ],
)
def test_other_columns_stay_apart(file, header, form):
    assert read_table(file(text(header, form)), targets=["v"]).features == header.split(",")


@pytest.mark.parametrize(
    ("header", "form", "features"),
    [
        ("year,month,day", "%Y,%m,%u", ["year", "day"]),
        ("year,month,day", "%Y,%m,%a", ["year", "day"]),
        ("date,hour,min,max", "%F,%H,%M,%S", ["date", "min", "max"]),
        ("date,hour,wind,mm", "%F,%H,%S,%M", ["date", "wind", "mm"]),
        ("in_date,in_time,out_date,out_time", "%F,%R,%F,%R", ["in_date", "out_date"]),
        ("dteday,yr,mnth,hr", "2024-01-01,0,%m,%H", ["dteday", "yr", "mnth"]),
    ],
)
def test_only_the_parts_are_taken(file, header, form, features):
    assert read_table(file(text(header, form)), targets=["v"]).features == features


def test_impossible_parts_give_no_time_and_hour_24_is_midnight(file):
    odd = (
        "2023,2,30,1,1\n2023,13,1,1,1\n2023,1,,1,1\n2023,1,1,25,1\n2023,12,31,24,1\n2023,1,1,0,1\n"
    )
    path = file(text("year,month,day,hour", "%Y,%m,%d,%H") + odd)
    table = read_table(path, ReadOptions(missing=["0"]), targets=["v"])
    expected = [None] * 4 + [datetime(2024, 1, 1), datetime(2023, 1, 1)]
    assert table.frame["year"][12:].to_list() == expected
    assert table.columns[0].description.endswith(
        "combined with 'month', 'day', 'hour' into one time; no time in 4 rows, such as line 14"
    )
    assert "part of 'year'; 1 unreadable, such as '13' on line 15" in table.columns[1].description
    clock = read_table(file("date,time,v\n2024-02-29,24:00,1\n2024-03-01,,1\n"), targets=["v"])
    assert clock.frame["date"].to_list() == [datetime(2024, 3, 1), None]


def test_only_features_are_combined(file):
    path = file(text("Date,Time", "%F,%T"))
    assert read_table(path, targets=["v"], drop=["time"]).frame["Date"][0].hour == 0
    assert read_table(path, targets=["v"], features=["time"]).features == ["Time"]
    both = read_table(path, targets=["v"], features=["time", "date"])
    assert both.frame["Date"].to_list() == MOMENTS
    with pytest.raises(InputError, match="has no column 'Time'"):
        read_table_like(file(text("Date", "%F")), both.schema)


def test_an_earlier_schema_keeps_its_columns_apart(file):
    kinds = {"Date": "date", "Time": "time"}
    features = [{"name": name, "kind": kind, "categories": []} for name, kind in kinds.items()]
    schema = Schema.from_dict({"features": features, "missing": []})
    table = read_table_like(file("Date,Time\n2024-01-31,18:30\n"), schema)
    assert table.frame.rows() == [(datetime(2024, 1, 31), 18.5)]


def test_stored_parts(tmp_path):
    path, days = tmp_path / "a.parquet", [date(2024, 3, 31), None]
    pl.DataFrame({"date": days, "time": time(6, 30), "v": 1}).write_parquet(path)
    found = read_table(path, targets=["v"]).select(["date"]).collect()
    assert found["date"].to_list() == [datetime(2024, 3, 31, 6, 30), None]
    local = pl.Series(days).cast(pl.Datetime).dt.replace_time_zone("Europe/Paris")
    pl.DataFrame({"date": local, "hour": 6, "v": 1}).write_parquet(path)
    found = read_table(path, targets=["v"]).select(["date"]).collect()
    assert found["date"][0].isoformat() == "2024-03-31T06:00:00+02:00"


def in_zone(zone, year=2024):
    start = datetime(year, 1, 1, tzinfo=UTC)
    return [(start + timedelta(hours=7 * i)).astimezone(ZoneInfo(zone)) for i in range(1200)]


@pytest.mark.parametrize("form", ["%FT%T%z", "%F,%R%z"])
@pytest.mark.parametrize(
    "zone", ["Europe/Berlin", "America/Santiago", "Australia/Lord_Howe", "Asia/Kathmandu", "UTC"]
)
def test_offsets_give_a_zone_that_has_them(file, zone, form):
    moments = in_zone(zone)
    path = file(text("date,time" if "," in form else "date", form, moments))
    found = read_table(path, targets=["v"]).frame["date"]
    assert [each.isoformat() for each in found] == [each.isoformat() for each in moments]


def test_offsets_of_no_zone_give_utc(file):
    moments = in_zone("Europe/Paris")
    moments[700] = moments[700].astimezone(ZoneInfo("Asia/Tokyo"))
    found = read_table(file(text("t", "%FT%T%z", moments)), targets=["v"]).frame["t"]
    assert found.dtype.time_zone == "UTC"
    assert found.to_list() == [each.astimezone(UTC) for each in moments]


def test_a_stored_zone_stays_and_later_times_are_read_in_it(file, tmp_path):
    pl.DataFrame({"t": in_zone("Europe/Rome"), "v": 1}).write_parquet(tmp_path / "a.parquet")
    table = read_table(tmp_path / "a.parquet", ReadOptions(missing=["-9"]), targets=["v"])
    assert table.frame.collect_schema()["t"] == pl.Datetime("us", "Europe/Rome")
    for cell, expected in {
        "2025-07-01 12:00": "2025-07-01T12:00:00+02:00",
        "2025-07-01T12:00Z": "2025-07-01T14:00:00+02:00",
        "2025-03-30 02:30": "2025-03-30T03:30:00+02:00",
        "2025-10-26 02:30": "2025-10-26T02:30:00+02:00",
    }.items():
        assert (
            read_table_like(file(f"t\n{cell}\n"), table.schema).frame.item().isoformat() == expected
        )
