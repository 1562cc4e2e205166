from datetime import UTC, datetime

import pytest

from steadfit.cli.errors import InputError
from steadfit.cli.tables import ReadOptions, read_table


def test_spellings_of_numbers(read_cells):
    expected = {
        " 12 ": 12,
        "1.5e-3": 0.0015,
        "1,234.5": 1234.5,
        "1.234,5": 1234.5,
        "1\u00a0234,5": 1234.5,
        "1'234.5": 1234.5,
        "12,34,567": 1234567,
        "$1,234": 1234,
        "-$5": -5,
        "$-5.5": -5.5,
        "12 €": 12,
        "EUR 3": 3,
        "(4.5)": -4.5,
        "4.5-": -4.5,
        "−7": -7,
        "１２": 12,
        "50%": 0.5,
    }
    assert read_cells(expected) == (list(expected.values()), "numbers")


def test_missing_and_unreadable_cells_are_counted_apart(read_cells):
    values, description = read_cells(
        [*range(10), "", "NA", "NaN", "#DIV/0!", "none", "?", "oops", "inf"]
    )
    assert values == [*range(10), *[None] * 8]
    assert description == "numbers; 6 missing; 2 unreadable, such as 'oops' on line 18"


@pytest.mark.parametrize("cells", [[1, 2, "oops"], [*range(20), *["not measured"] * 30]])
def test_stray_words_leave_numbers_numbers(read_cells, cells):
    assert read_cells(cells)[0] == [cell if isinstance(cell, int) else None for cell in cells]


def test_a_few_numbers_leave_categories_categories(read_cells):
    cells = ["1", "2", "3+", "studio"] * 5
    assert read_cells(cells) == (cells, "4 categories")


def test_extra_missing_spellings(read_cells):
    cells = ["1,5", "-200", "-200,0", "Broken", "2"]
    assert read_cells(cells, missing=["-200", "broken"]) == (
        [1.5, None, None, None, 2],
        "numbers with a decimal comma; 3 missing",
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("v,k\n1.234,1\n", 1.234),
        ("v\tk\n1.234\t1\n", 1.234),
        ("v;k\n1.234;1,5\n", 1234),
        ("v;k\n1,234;1,5\n", 1.234),
        ('v,k\n"1,234",1.5\n', 1234),
        ("v;k\n1,234;1\n1,234,567;1\n", 1234),
        ("v;k\n" + "1,234;1\n" * 20_000 + "0,123;1\n", 1.234),
    ],
    ids=range(7),
)
def test_the_file_settles_the_decimal_mark(file, text, expected):
    assert read_table(file(text)).frame["v"][0] == expected


@pytest.mark.parametrize(
    ("cell", "option", "readings"),
    [
        ("1,234", "decimal", {".": 1234, ",": 1.234}),
        ("1.234", "decimal", {".": 1.234, ",": 1234}),
        ("01/02/2024", "date_order", {"dmy": datetime(2024, 2, 1), "mdy": datetime(2024, 1, 2)}),
    ],
)
def test_ambiguity_is_refused_until_settled_or_dropped(file, cell, option, readings):
    path = file(f"v;k\n;1\n{cell};2\n")
    flag = option.replace("_", "-")
    with pytest.raises(InputError, match=f"column 'v'.*'{cell}' on line 3.*--{flag}"):
        read_table(path)
    for choice, value in readings.items():
        assert read_table(path, ReadOptions(**{option: choice})).frame["v"][1] == value
    assert read_table(path, drop=["v"]).features == ["k"]


def test_other_columns_do_not_overrule_one_that_looks_grouped(file):
    path = file("v;k\n137,300;1,5\n950;2,5\n")
    with pytest.raises(InputError, match=r"column 'v'.*--decimal"):
        read_table(path)
    assert read_table(path, ReadOptions(decimal=".")).frame.rows() == [(137300, 1.5), (950, 2.5)]
    for cells, value in [("137,301;1,5\n950;2,5", 137.301), ("137,300;1,5\n950,000;2,5", 137.3)]:
        assert read_table(file("v;k\n" + cells)).frame["v"][0] == value


def test_spellings_of_dates(read_cells):
    day, moment = datetime(2024, 1, 31), datetime(2024, 1, 31, 18, 30)
    expected = {
        **dict.fromkeys(["2024-01-31", "2024/1/31", "31/01/2024", "1/31/24", "31.01.2024"], day),
        **dict.fromkeys(["31 Jan 2024", "31-JAN-24", "Wednesday, January 31st, 2024"], day),
        **dict.fromkeys(
            ["2024-01-31T18:30:00", "1/31/2024 6:30 PM", "31/01/2024 18.30.00"], moment
        ),
        **dict.fromkeys(["2024-01-31T19:30:00+01:00", "2024-01-31 18:30:00.000Z"], moment),
        **dict.fromkeys(["2024-03", "March 2024", "03/2024"], datetime(2024, 3, 1)),
    }
    assert read_cells(expected)[0] == [each.replace(tzinfo=UTC) for each in expected.values()]


def test_one_date_settles_the_order(read_cells):
    values, description = read_cells(["1/2/24", "1/13/24"])
    assert values == [datetime(2024, 1, 2), datetime(2024, 1, 13)]
    assert description == "dates, month first"


def test_times_of_day_are_hours(read_cells):
    cells = ["18.00.00", "10.12.00", "06:30", "12:15 am", "1:00:00 PM"]
    assert read_cells(cells) == ([18, 10.2, 6.5, 0.25, 13], "times of day")


def test_categories_take_their_commonest_spelling(read_cells):
    cells = ["Nîmes", "nîmes ", "Nîmes", "Ni\u0302mes", "Le  Mans", "None", "n/a"]
    expected = [*["Nîmes"] * 4, "Le Mans", "None", None]
    assert read_cells(cells) == (expected, "3 categories; 1 missing")


def test_yes_and_no(read_cells):
    assert read_cells(["Yes", "no", "", "TRUE"])[0] == [True, False, None, True]
    assert read_cells(["yes", "no", "maybe"])[0] == ["yes", "no", "maybe"]
