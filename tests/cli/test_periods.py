import pytest

from steadfit.cli.errors import InputError
from steadfit.cli.parameters import by_feature, periods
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
