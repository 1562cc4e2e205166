from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import openpyxl
import pandas as pd
import polars as pl
import pytest

from steadfit.cli.errors import InputError
from steadfit.cli.tables import ReadOptions, read_table, read_table_like, source, write_table


@pytest.fixture
def workbook(tmp_path):
    book = openpyxl.Workbook()
    sheet = book.create_sheet("Sales")
    for row in [
        ["Sales in spring"],
        [],
        [None, "sold", "at", "paid", "area", "price"],
        [None, date(2024, 2, 1), time(6, 30), True, 1.234, 100],
        [],
        [None, datetime(2024, 2, 3, 12), time(18), False, "2,5", "#DIV/0!"],
    ]:
        sheet.append(row)
    other = book.create_sheet("Other")
    other.append(["x", "y"])
    other.append([1, 2])
    book.save(tmp_path / "book.xlsx")
    return tmp_path / "book.xlsx"


@pytest.mark.parametrize("decimal", [None, ","])
def test_workbook(workbook, decimal):
    table = read_table(workbook, ReadOptions(decimal=decimal), targets=["price"])
    assert table.frame.rows() == [
        (datetime(2024, 2, 1), 6.5, True, 1.234, 100),
        (datetime(2024, 2, 3, 12), 18, False, 2.5, None),
    ]
    assert table.line_numbers([0, 1]).tolist() == [4, 6]
    assert "'Sales'" in table.notes[0]


def test_choosing_a_sheet(workbook):
    for sheet in ("other", "3"):
        assert read_table(workbook, ReadOptions(sheet=sheet)).frame.rows() == [(1, 2)]
    with pytest.raises(InputError, match="Its sheets are 'Sheet', 'Sales', 'Other'"):
        read_table(workbook, ReadOptions(sheet="absent"))


@pytest.fixture
def parquet(tmp_path):
    pl.DataFrame(
        {
            "city": pl.Series(["Lyon", "lyon ", "Lyon"], dtype=pl.Categorical),
            "text": ["1,5", "oops", "2"],
            "day": [date(2024, 2, 1), None, None],
            "zoned": pl.Series([datetime(2024, 2, 1, 1)] * 3).dt.replace_time_zone("Europe/Paris"),
            "at": [time(6, 30)] * 3,
            "took": [timedelta(minutes=1)] * 3,
            "cost": [Decimal("1.234")] * 3,
            "*": [True, False, None],
            "tags": [[1], [], None],
            "y": [1.0, float("nan"), float("inf")],
        }
    ).write_parquet(tmp_path / "a [1].parquet")
    return tmp_path / "a [1].parquet"


def test_parquet_stays_lazy_and_is_read_in_batches(parquet, monkeypatch):
    monkeypatch.setattr(source, "BATCH_ROWS", 1)
    table = read_table(parquet, targets=["y"])
    assert isinstance(table.frame, pl.LazyFrame)
    day, zoned = datetime(2024, 2, 1), datetime(2024, 2, 1, tzinfo=UTC)
    assert table.frame.collect().rows() == [
        ("Lyon", 1.5, day, zoned, 6.5, 60, 1.234, True, 1),
        ("Lyon", None, None, zoned, 6.5, 60, 1.234, False, None),
        ("Lyon", 2, None, zoned, 6.5, 60, 1.234, None, None),
    ]
    assert table.columns[1].description.endswith("'oops' on row 2")
    assert (table.columns[-1].missing, table.columns[-1].unreadable) == (1, 1)


def test_parquet_is_written_back_with_its_own_types(parquet, tmp_path):
    table = read_table(parquet, targets=["y"])
    write_table(table, tmp_path / "out.parquet", lambda *_: {"fitted": [1.0, 2.0, 3.0]})
    written = pl.read_parquet(tmp_path / "out.parquet")
    assert written[:, :-1].equals(pl.read_parquet(parquet, glob=False))
    write_table(table, tmp_path / "out.csv", lambda *_: {"fitted": [1.0, 2.0, 3.0]})
    assert pl.read_csv(tmp_path / "out.csv")["tags"].to_list() == ["[1]", "[]", None]


def test_a_fit_to_text_predicts_from_parquet(file, tmp_path):
    schema = read_table(file("grade,ok,x\n1,yes,1\nb,no,2\nc,no,3\n")).schema
    pl.DataFrame({"X": [5], "ok": [1], "grade": [1]}).write_parquet(tmp_path / "new.parquet")
    assert read_table_like(tmp_path / "new.parquet", schema).frame.collect().rows() == [
        ("1", True, 5)
    ]


def test_parquet_damaged_in_the_middle(tmp_path):
    path = tmp_path / "a.parquet"
    pl.DataFrame({"x": [i / 7 for i in range(1000)]}).write_parquet(path)
    content = path.read_bytes()
    path.write_bytes(content[:8] + bytes(500) + content[508:])
    with pytest.raises(InputError, match="damaged"):
        read_table(path)


def test_a_merged_cell_belongs_to_each_of_its_rows(tmp_path):
    book = openpyxl.Workbook()
    for row in [[], [None, "site", "y"], [None, "up", 1], [None, None, 2], [None, None, 3]]:
        book.active.append(row)
    for cells in ("B3:B4", "C2:D2", "C3:D3", "H1:H9"):
        book.active.merge_cells(cells)
    book.save(tmp_path / "book.xlsx")
    frame = read_table(tmp_path / "book.xlsx", targets=["y"]).frame
    assert frame.to_dict(as_series=False) == {"site": ["up", "up", None], "y": [1, 2, 3]}


@pytest.mark.parametrize("offset", ["+05:30", "-03:30", "+02:00"])
def test_parquet_times_with_an_offset(tmp_path, offset):
    pytest.importorskip("pyarrow")
    moments = pd.to_datetime([f"2031-03-01 12:00{offset}"])
    pd.DataFrame({"t": moments}).to_parquet(tmp_path / "a.parquet")
    table = read_table(tmp_path / "a.parquet")
    assert table.frame.collect().item() == moments[0]
    write_table(table, tmp_path / "out.csv", lambda *_: {"fitted": [1.0]})
    assert pd.to_datetime(pd.read_csv(tmp_path / "out.csv")["t"])[0] == moments[0]


@pytest.mark.parametrize(
    "frequency", ["Y", "Y-JUN", "Q", "Q-JAN", "M", "W", "W-THU", "D", "2h", "min", "s", "ms", "ns"]
)
def test_parquet_periods_are_their_first_moments(tmp_path, frequency):
    pytest.importorskip("pyarrow")
    periods = pd.PeriodIndex(["1965-05-17 09:30", "2031-03-01", None], freq=frequency)
    pd.DataFrame({"t": periods, "y": 1}).to_parquet(tmp_path / "a.parquet")
    read = read_table(tmp_path / "a.parquet").frame.collect()["t"].to_list()
    assert read == [*periods[:2].start_time, None]


def test_other_extension_types_are_read_as_stored(tmp_path):
    pytest.importorskip("pyarrow")
    pd.DataFrame({"bin": pd.interval_range(0, 2), "x": [1, 2]}).to_parquet(tmp_path / "a.parquet")
    table = read_table(tmp_path / "a.parquet")
    assert (table.features, table.columns[0].role) == (["x"], "unused")
