import json
from datetime import datetime
from pathlib import Path

import polars as pl
import pytest

from steadfit.cli.errors import InputError
from steadfit.cli.tables import ReadOptions, Schema, categories, read_table, read_table_like

RAW = Path(__file__).parents[4] / "shared/data/raw"


def roles(file, columns, **choices):
    text = pl.DataFrame(columns | {"y": [3, 1, 4, 1, 5, 9] * 2}).write_csv()
    table = read_table(file(text), targets=["y"], **choices)
    return {column.name: column.role for column in table.columns[:-1]}


def test_identifiers_are_set_aside_and_regular_features_kept(file):
    count = list(range(1, 13))
    identifiers = {
        "ref": [f"S-{i:03}" for i in count],
        "Row": count,
        "customerId": [i * i + 1000 for i in count],
    }
    features = {
        "x": count,
        "day number": count,
        "year": [2000 + i for i in count],
        "stamp": [datetime(2024, 1, i) for i in count],
        "store_id": [i % 3 for i in count],
        "number of visits": [i * i for i in count],
    }
    assert roles(file, identifiers | features | {"blank": [None] * 12}) == {
        **dict.fromkeys(identifiers, "identifier"),
        **dict.fromkeys(features, "feature"),
        "blank": "unused",
    }


def test_a_counter_stays_if_alone_or_asked_for(file):
    counter = {"index": list(range(12))}
    assert roles(file, counter) == {"index": "feature"}
    chosen = roles(file, counter | {"a": [1, 2] * 6, "b": [1, 2] * 6}, features=["INDEX", "a"])
    assert chosen == {"index": "feature", "a": "feature", "b": "unused"}


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"targets": ["prise"]}, "no column 'prise'. Did you mean 'Price'"),
        ({"drop": ["cty"]}, "Did you mean 'city'"),
        ({"targets": ["city"]}, "should hold numbers.*'Lyon' on line 2"),
        ({"targets": ["blank"]}, "has no values"),
        ({"targets": ["price"], "drop": ["price"]}, "cannot be dropped"),
        ({"targets": ["price"], "drop": ["city"]}, "no column left"),
    ],
)
def test_impossible_choices_say_why(file, choices, message):
    with pytest.raises(InputError, match=message):
        read_table(file("city,Price,blank\nLyon,1,\nBrest,2,\n"), **choices)


def test_names_that_differ_only_in_case(file):
    assert read_table(file("t,T\n1,2\n"), targets=["T"]).features == ["t"]


def test_too_many_categories(file, monkeypatch):
    monkeypatch.setattr(categories, "MAX_CATEGORIES", 3)
    with pytest.raises(InputError, match="'v' has more than 3 categories"):
        read_table(file("v,y\n" + "a,1\nb,1\nc,1\nd,1\n" * 2))


@pytest.fixture
def schema(file):
    text = "City;Area;Sold;y\nLyon;1,5;31/01/2024;1\nLyon;2;;2\n7;3;;3\nBrest;-1;;4\n"
    fitted = read_table(file(text), ReadOptions(missing=["-1"]), targets=["y"]).schema
    restored = Schema.from_dict(json.loads(json.dumps(fitted.to_dict())))
    assert restored == fitted
    return restored


def test_the_fit_gives_names_types_and_spellings_and_settles_ties(file, schema):
    text = " sold ;extra;AREA;city\n01/02/2024;x;1,234;LYON \n;x;-1;Paris\n"
    table = read_table_like(file(text), schema)
    assert table.frame.columns == ["City", "Area", "Sold"]
    assert table.frame.rows() == [("Lyon", 1.234, datetime(2024, 2, 1)), ("Paris", None, None)]
    assert "1 not seen in the fit, such as 'Paris'" in table.columns[-1].description


def test_a_new_file_keeps_its_own_conventions(file, schema):
    table = read_table_like(file("city,area,sold\n7,1.234,01/02/2024\n7,2,01/13/2024\n"), schema)
    assert table.frame.row(0) == ("7", 1.234, datetime(2024, 1, 2))
    assert table.decimal == "."


def test_empty_columns_keep_their_types(file, schema):
    frame = read_table_like(file("city,area,sold,k\n,,,1\n"), schema).frame
    assert frame.dtypes == [pl.String, pl.Float64, pl.Datetime("us")]
    assert frame.rows() == [(None, None, None)]


def test_a_new_file_must_have_the_fitted_columns(file, schema):
    with pytest.raises(InputError, match=r"no column 'Area'\. Did you mean 'areas'"):
        read_table_like(file("city,areas,sold\nLyon,1,\n"), schema)
    with pytest.raises(InputError, match="'sold' should hold dates"):
        read_table_like(file("city,area,sold\nLyon,1,soon\n"), schema)


@pytest.mark.skipif(not RAW.exists(), reason="needs the published data sets")
def test_published_files():
    air = read_table(RAW / "AirQualityUCI.csv", targets=["CO(GT)"])
    assert air.frame.shape == (9357, 14)
    assert air.frame.row(0)[:3] == (datetime(2004, 3, 10, 18), 2.6, 1360)
    wine = read_table(RAW / "winequality-red.csv", targets=["quality"])
    assert wine.frame.shape == (1599, 12)
    assert wine.frame.row(0)[:5] == (7.4, 0.7, 0, 1.9, 0.076)
