from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from steadfit.cli import fit
from steadfit.cli.ahead import future_rows
from steadfit.cli.errors import InputError
from steadfit.cli.steps import parse_ahead
from steadfit.cli.tables import read_table


@pytest.fixture
def ahead(tmp_path):
    """The future rows of these lines, to which a target is added, as lines."""

    def continued(header, lines, duration):
        path = tmp_path / "table.csv"
        path.write_text(f"{header};v\n" + "".join(f"{line};1\n" for line in lines))
        cells = future_rows(read_table(path, targets=["v"]), parse_ahead(duration)).cells
        return [";".join(row) for row in cells[header.split(";")].iter_rows()]

    return continued


def series(start, step, count, zone=None):
    first = pl.lit(datetime.fromisoformat(start)).dt.replace_time_zone(zone)
    number, unit = int(step.rstrip("dhmosy")), step.lstrip("0123456789")
    offsets = (pl.int_range(count) * number).cast(pl.String) + unit
    return pl.select(first.dt.offset_by(offsets)).to_series()


@pytest.mark.parametrize(
    ("header", "form", "start", "step", "duration", "added"),
    [
        ("t", "%F", "2024-01-01", "1d", "1w", 7),
        ("t", "%d/%m/%Y %H:%M", "2024-01-30", "90m", "12h", 8),
        ("t", "%-m/%-d/%y %-I:%M %p", "2024-01-01", "13h", "13 days", 24),
        ("t", "%a, %d %b %Y", "2024-01-01", "7d", "1mo", 4),
        ("t", "%Y%m%d:%H%M", "2024-01-30 00:10", "1h", "1.5d", 36),
        ("t", "%FT%T%.3fZ", "2024-01-30", "250ms", "2s", 8),
        ("t", "%Y-%m", "2020-01-01", "1mo", "1y", 12),
        ("t", "%B %Y", "2020-01-01", "3mo", "1y", 4),
        ("t", "%d.%m.%Y", "2020-01-15", "1mo", "6mo", 6),
        ("t", "%F", "2021-03-31", "1mo", "6mo", 6),
        ("t", "%F", "2020-01-31", "1mo", "1y", 12),
        ("t", "%F", "2020-01-01", "28d", "1y", 13),
        ("t", "%F", "2020-01-01", "30d", "1y", 12),
        ("t", "%F", "1980-01-01", "1y", "5y", 5),
        ("Date;Time", "%d/%m/%Y;%H.%M.%S", "2004-03-12 18:00", "1h", "2d", 48),
        ("year;month", "%Y;%b", "2020-01-01", "1mo", "2y", 24),
        ("year;month;day;hour", "%Y;%-m;%-d;%H", "2023-12-28", "6h", "7d", 28),
    ],
)
def test_times_continue_in_their_own_style(ahead, header, form, start, step, duration, added):
    lines = series(start, step, 40 + added).dt.strftime(form).to_list()
    given = [line for at, line in enumerate(lines[:40]) if at not in (5, 6, 20)]
    assert ahead(header, given[::-1], duration) == lines[40:]


@pytest.mark.parametrize(
    ("start", "step", "duration", "added"),
    [("2024-09-01 08:00", "1d", "2mo", 61), ("2024-10-25 00:00", "1h", "1d", 25)],
)
def test_days_are_local_and_hours_are_elapsed(ahead, start, step, duration, added):
    times = series(start, step, 40 + added, "Europe/Paris")
    # A time in winter, without which nothing would show that the offset changes.
    lines = times.dt.strftime("%FT%T%:z").to_list()
    assert ahead("t", ["2024-01-01T08:00:00+01:00", *lines[:40]], duration) == lines[40:]


def test_readings_at_local_hours_keep_them(ahead):
    times = series("2024-03-01", "6h", 1000).dt.replace_time_zone("America/New_York")
    lines = times.dt.strftime("%F %R%z").to_list()
    assert ahead("t", lines[:980], "5d") == lines[980:]


def test_a_style_that_would_lose_the_century_is_dropped(ahead):
    lines = [f"31/12/{year}" for year in range(60, 70)]
    assert ahead("t", lines, "1y") == ["2070-12-31"]


@pytest.mark.parametrize(
    ("lines", "duration", "expected"),
    [
        (range(1990, 2020), "3", ["2020", "2021", "2022"]),
        (
            [f"{1000 + i / 10:.1f}".replace(".", ",") for i in range(30)],
            "0.3",
            ["1003", "1003,1", "1003,2"],
        ),
        (range(1_700_000_000_000, 1_700_000_000_300, 10), "10", ["1700000000300"]),
        (
            [f"{1958 + i / 12:.4f}" for i in range(97)],
            "0.25",
            ["1966.0833", "1966.1667", "1966.25"],
        ),
        ([-9, -7, -5, -3], "5", ["-1", "1"]),
    ],
)
def test_plain_numbers(ahead, lines, duration, expected):
    assert ahead("t", lines, duration) == expected


def test_each_sensor_continues_in_its_own_phase(ahead):
    start, lines = datetime(2024, 1, 1), []
    for name, minute, count in (("north;a", 0, 30), ("north;b", 20, 30), ("south;a", 0, 10)):
        times = (start + timedelta(hours=i, minutes=minute) for i in range(count))
        lines += [f"{name};{time:%F %R}" for time in times]
    assert ahead("site;probe;t", [*lines, ";a;2024-01-01 00:00"], "1h") == [
        *("north;a;2024-01-02 06:00", "south;a;2024-01-02 06:00", "north;b;2024-01-02 06:20")
    ]


@pytest.mark.parametrize(
    ("step", "hours", "weekdays", "duration", "added"),
    [
        ("1d", range(24), range(1, 6), "2w", 10),
        ("1d", range(24), (7, 1, 2, 3, 4), "1w", 5),
        ("1h", range(9, 17), range(1, 6), "1w", 40),
        ("2h", range(24), range(1, 7), "1w", 72),
        ("30m", (*range(6), 22, 23), range(1, 8), "2d", 32),
    ],
)
def test_absent_weekdays_and_hours_stay_absent(ahead, step, hours, weekdays, duration, added):
    times = series("2024-01-01", step, 2000)
    times = times.filter(times.dt.hour().is_in([*hours]) & times.dt.weekday().is_in([*weekdays]))
    lines = times.dt.strftime("%F %R").to_list()
    assert ahead("t", lines[:300], duration) == lines[300 : 300 + added]


def test_a_day_ends_when_the_tables_days_do(ahead):
    times = [f"{hour}:{minute}" for hour in (10, 11) for minute in ("00", "30")][:-1]
    lines = [f"2024-01-0{day} {time}" for day in range(1, 6) for time in times]
    assert ahead("t", lines[:12], "1d") == lines[12:]


def test_one_saturday_opens_no_weekend(ahead):
    days = series("2024-01-01", "1d", 82)
    lines = ["2024-01-06", *days.filter(days.dt.weekday() < 6).dt.strftime("%F")]
    assert ahead("t", lines, "3d") == ["2024-03-25"]
    with pytest.raises(InputError, match="only weekdays or hours that the table has no rows in"):
        ahead("t", lines, "2d")


def test_whole_numbers_label_sensors_and_constants_go_along(ahead):
    lines = [f"2024-01-{day:02};{at};{at}.5" for day in range(1, 11) for at in (7, 12)]
    assert ahead("t;meter;height", lines[:18], "1d") == lines[18:]


@pytest.mark.parametrize("sensors", [1, 3])
def test_counts_are_no_labels(ahead, rng, sensors):
    days = series("2024-01-01", "1d", 60).dt.strftime("%F")
    lines = [f"{day};{at};{rng.integers(12)}" for day in days for at in range(sensors)]
    with pytest.raises(InputError, match=r"future values of 'visits'\. "):
        ahead("t;shop;visits", lines, "1d")


@pytest.mark.parametrize("scattered", [False, True])
def test_the_fit_tells_a_numbered_time_from_numbered_sensors(facts, tmp_path, rng, scattered):
    t = np.sort(rng.uniform(0, 120, (3, 120))).ravel() if scattered else np.tile(np.arange(120), 3)
    meter = np.repeat([5, 6, 7], 120)
    y = np.sin(2 * np.pi * t / 12 + meter) + 3 * (meter == 6) + rng.normal(0, 0.05, 360)
    pl.DataFrame({"meter": meter, "t": t, "y": y}).write_csv(tmp_path / "a.csv")
    facts("fit", tmp_path / "a.csv", "-t", "y", "--ahead", "4", "--rows", tmp_path / "rows.csv")
    future = pl.read_csv(tmp_path / "rows.csv")[360:]
    assert set(future["meter"]) == {5, 6, 7}
    assert t.max() < future["t"].min() < future["t"].max() < t.max() + 4.1


@pytest.mark.parametrize(
    "times",
    [
        series("2024-03-01 09:00", "1d", 33, "Europe/Paris").dt.cast_time_unit("ns"),
        series("2024-01-31", "1mo", 33).dt.date(),
        pl.Series(range(33), dtype=pl.Int16),
        pl.Series([timedelta(seconds=i) for i in range(33)]),
    ],
)
def test_parquet_keeps_its_types(run, tmp_path, rng, times):
    table = pl.DataFrame({"*": times[:30], "v": rng.normal(size=30)})
    table = table.with_columns(site=pl.lit("a", pl.Categorical), note=pl.lit([1]))
    table.write_parquet(tmp_path / "a.parquet")
    duration = {pl.Datetime: "3d", pl.Date: "3mo"}.get(times.dtype.base_type(), "3")
    path = tmp_path / "rows.parquet"
    run("fit", tmp_path / "a.parquet", "-t", "v", "--ahead", duration, "--rows", path)
    rows = pl.read_parquet(path)
    assert rows.to_series(0).equals(times, check_dtypes=True)
    assert rows["site"].to_list() == ["a"] * 33


def test_future_rows_hold_what_predict_gives(run, facts, tmp_path, monkeypatch, rng):
    monkeypatch.chdir(tmp_path)
    days = [date(2024, 1, 1) + timedelta(i // 24) for i in range(96)]
    y = np.arange(96) / 10 + rng.normal(0, 0.1, 96)
    table = pl.DataFrame({"Date": days, "Hour": np.arange(96) % 24, "y": y, "error": 0.1})
    table.write_csv("a.csv")
    flags = "-t y --errors error --ahead 6h --rows rows.csv --model m --report report.html"
    found = facts("fit", "a.csv", *flags.split())
    assert found["ahead"] == {
        **{"rows": 6, "step": "1h", "first": "2024-01-05 00:00:00", "last": "2024-01-05 05:00:00"}
    }
    future = pl.read_csv("rows.csv")[96:]
    assert future["Date", "Hour", "y", "outlier"].rows() == [
        ("2024-01-05", i, None, 0) for i in range(6)
    ]
    np.testing.assert_allclose(future["y_fitted"], np.arange(96, 102) / 10, atol=0.2)
    assert future["y_cleaned"].to_list() == future["y_fitted"].to_list()
    future["Hour", "Date"].write_csv("new.csv")
    assert "into one time" in run("predict", "m", "new.csv", "-o", "out.csv").stdout
    predicted = pl.read_csv("out.csv")["y_predicted", "y_lower", "y_upper"]
    np.testing.assert_allclose(predicted, future["y_fitted", "y_lower", "y_upper"], rtol=1e-5)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--feature t --ahead 7d", "give --rows FILE too"),
        *(
            (f"--ahead={bad}", "takes a length of time")
            for bad in ("", "0d", "-1d", "5m", "1.5mo", "1e999")
        ),
        ("--feature t --ahead 7", "needs a unit, as in 7h, 7d or 7mo"),
        ("--feature n --ahead 7d", "holds plain numbers"),
        ("--feature t --ahead 12h", "shorter than the table's step of 1d"),
        ("--feature n --ahead 1e20", "the limit is 1,000,000"),
        ("--feature t --ahead 3000y", "the limit is 1,000,000"),
        ("--feature years --ahead 8000y", "would pass the year"),
        ("--feature t --feature n --ahead 7d", "future values of 'n'"),
        ("--feature t --feature weather --ahead 7d", "future values of 'weather'"),
        ("--feature t --feature years --ahead 7d", "features include 't', 'years'"),
        ("--feature weather --ahead 7d", "needs a time"),
        ("--feature same --ahead 7", "two different times"),
    ],
)
def test_refusals_come_before_the_fit(run, tmp_path, monkeypatch, rng, flags, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(fit, "fit_table", pytest.fail)
    times = {"t": series("2024-01-01", "1d", 60), "years": series("1950-01-01", "1y", 60)}
    others = {"n": np.arange(60) / 2, "weather": rng.choice(["sun", "rain"], 60), "same": 1, "y": 1}
    pl.DataFrame(times | others).write_csv("a.csv")
    rows = [] if "--rows" in message else ["--rows", "rows.csv"]
    assert message in run("fit", "a.csv", "-t", "y", *flags.split(), *rows, code=1).stderr
