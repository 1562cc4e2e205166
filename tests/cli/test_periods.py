import numpy as np
import polars as pl
import pytest

from steadfit._model.calendar import DAY, MONTH, YEAR, duration, parse_duration
from steadfit.cli.errors import InputError
from steadfit.cli.parameters import by_feature, periods
from steadfit.cli.steps import parse_ahead
from steadfit.cli.tables import read_table


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["auto"], "auto"),
        (["None"], None),
        (["t=1d, 7d", "angle=360", "t=1y"], {"t": ["1d", "7d", "1y"], "angle": [360.0]}),
        (["a=b, c=1e2,12h"], {"a=b, c": [100.0, "12h"]}),
    ],
)
def test_periods_are_numbers_or_text(flags, expected):
    assert repr(periods(flags)) == repr(expected)


@pytest.mark.parametrize("flags", [["1d"], ["t="], ["=7"], ["t=1d,,7d"], ["none", "t=1d"]])
def test_malformed_periods_are_refused(flags):
    with pytest.raises(InputError, match="--periods takes COLUMN=P"):
        periods(flags)


def test_periods_go_under_the_names_of_features(tmp_path):
    (tmp_path / "a.csv").write_text("Date,Time,y\n2024-01-31,18:00,1\n")
    table = read_table(tmp_path / "a.csv", targets=["y"])
    assert by_feature({"time": ["1d"], "DATE": ["7d"]}, table) == {"Date": ["1d", "7d"]}
    assert by_feature(None, table) is None
    with pytest.raises(InputError, match="'y', which is not a feature"):
        by_feature({"y": [1.0]}, table)
    with pytest.raises(InputError, match="Did you mean 'Date'"):
        by_feature({"dat": [1.0]}, table)


@pytest.mark.parametrize(
    ("flag", "expected"),
    [
        ("auto", {"time": [86_400]}),
        ("none", {}),
        ("TIME=1 week, 24h", {"time": [86_400, 604_800]}),
    ],
)
def test_periods_reach_the_fit(facts, meter, flag, expected):
    (target,) = facts("fit", meter, "-t", "load", "--periods", flag)["targets"]
    assert target["periods"] == expected


def test_an_angle_has_a_period_without_being_a_series(run, tmp_path, rng):
    angle = rng.uniform(0, 360, 150)
    y = np.cos(np.radians(angle)) + rng.normal(0, 0.05, 150)
    pl.DataFrame({"angle": angle, "y": y}).write_csv(tmp_path / "a.csv")
    text = run("fit", tmp_path / "a.csv", "-t", "y", "--periods", "angle=360").stdout
    assert "Periods of angle: 360." in text
    assert "a row left out of the fit" in text


@pytest.mark.parametrize(
    "flags", ["time=5m", "time=-1", "time=0d", "site=7", "load=7", "time=1d --kernel laplace"]
)
def test_refusals_name_the_flag(run, meter, flags):
    pl.read_csv(meter).with_columns(site=pl.Series(["a", "b"] * 300)).write_csv(meter)
    result = run("fit", meter, "-t", "load", "--periods", *flags.split(), code=1)
    assert result.stderr.startswith("Error: --periods ")


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("1y", YEAR), ("1mo", MONTH), ("2 Quarters", YEAR / 2), ("day", DAY), ("250ms", 0.25)],
)
def test_periods_and_ahead_spell_lengths_alike(text, seconds):
    assert parse_duration(text) == seconds
    assert parse_ahead(text).length == pytest.approx(1e6 * seconds)


def test_lengths_are_printed_in_the_unit_that_reads_best():
    found = [duration(each, 2) for each in (0.9999 * YEAR, 11 * DAY, 100 * DAY, 1.5 * DAY, 0.25)]
    assert found == ["1 year", "11 days", "3.3 months", "36 hours", "250 milliseconds"]
