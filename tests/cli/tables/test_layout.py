import io
import sys

import pytest

from steadfit.cli.errors import InputError
from steadfit.cli.tables import ReadOptions, read_table, read_table_like

CLEAN = "city,area,price\nNîmes,50.5,1200\nBesançon,61,3400\nNîmes,72.25,5600\n"
ROWS = [("Nîmes", 50.5, 1200), ("Besançon", 61, 3400), ("Nîmes", 72.25, 5600)]


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        (CLEAN, [2, 3, 4]),
        (CLEAN.rstrip(), [2, 3, 4]),
        (CLEAN.replace("\n", "\r\n"), [2, 3, 4]),
        (CLEAN.replace("\n", "\r"), [2, 3, 4]),
        (CLEAN.replace(",", "\t"), [2, 3, 4]),
        (CLEAN.replace(",", "|"), [2, 3, 4]),
        (CLEAN.replace(",", ";").replace(".", ","), [2, 3, 4]),
        (CLEAN.replace(",", " , ").replace("1200", '"1,200" '), [2, 3, 4]),
        (CLEAN.replace("\n", ",,\n") + ",,,,\n", [2, 3, 4]),
        (CLEAN.replace(",", ",,"), [2, 3, 4]),
        (CLEAN.replace("1200\n", "1200\n\n  \n"), [2, 5, 6]),
        (CLEAN.replace("Besançon", '"Besançon\n"'), [2, 3, 5]),
        ("Sales, by city\n\n" + CLEAN, [4, 5, 6]),
        ("sep=;\n" + CLEAN.replace(",", ";"), [3, 4, 5]),
        ("Exported,2024-05-01\nBy,Ann\n" + CLEAN, [4, 5, 6]),
        ("home,home,deal\n" + CLEAN, [3, 4, 5]),
        (CLEAN.replace("price\n", "price\n,m²,EUR\n"), [3, 4, 5]),
        (CLEAN + "Total,183.75,10200\n", [2, 3, 4]),
    ],
)
def test_layouts_give_the_clean_table(file, text, lines):
    table = read_table(file(text), targets=["price"])
    assert table.frame.columns == ["city", "area", "price"]
    assert table.frame.rows() == ROWS
    assert table.line_numbers([0, 1, 2]).tolist() == lines


def test_the_wanted_names_tell_the_header_from_a_row_of_groups(file):
    path = file("Details,Values\nx,y\n1,2\n3,4\n")
    table = read_table(path, targets=["Y"])
    assert table.frame.to_dict(as_series=False) == {"x": [1, 3], "y": [2, 4]}
    assert read_table_like(path, table.schema).frame["x"].to_list() == [1, 3]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_encodings(file, encoding):
    assert read_table(file(CLEAN, encoding)).frame.rows() == ROWS


def test_an_accent_far_down_the_file(file):
    table = read_table(file("city,y\n" + "Lyon,1\n" * 40_000 + "Nîmes,2\n"))
    assert table.frame.row(-1) == ("Nîmes", 2)


def test_given_encoding_and_separator(file):
    path = file(CLEAN.replace(",", " "), "mac-roman")
    assert read_table(path, ReadOptions(separator=" ", encoding="mac-roman")).frame.rows() == ROWS


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    assert read_table("-").frame.rows() == ROWS


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x\n1,5\n2\n2,25\n", {"x": [1.5, 2, 2.25]}),
        ("Readings\n\nx\n1\n2\n", {"x": [1, 2]}),
        ("By,Ann\n\nx,y\n1,2\n3,4\n", {"x": [1, 3], "y": [2, 4]}),
        ("Readings\nx,y\n1,2\n3,4\n", {"x": [1, 3], "y": [2, 4]}),
        ("a,b\nup,left\n\nup,right\n", {"a": ["up", "up"], "b": ["left", "right"]}),
        (",y\nAnn,NA\nBo,2\n", {"unnamed_1": ["Ann", "Bo"], "y": [None, 2]}),
        ("400,410,y\n1,2,3\n", {"400": [1], "410": [2], "y": [3]}),
        ("a,a,b\n1,2,3\n4,5\n", {"a": [1, 4], "a_2": [2, 5], "b": [3, None]}),
        ("x^2,y\n1,2\n", {"x^2": [1], "y": [2]}),
        ("*,^a$\n1,u\n2,v\n", {"*": [1, 2], "^a$": ["u", "v"]}),
        ('size,y\n5" pipe,1\n6" pipe,2\n', {"size": ['5" pipe', '6" pipe'], "y": [1, 2]}),
    ],
)
def test_small_and_odd_tables(file, text, expected):
    assert read_table(file(text)).frame.to_dict(as_series=False) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n , \n", "is empty"),
        (" \t \n", "is empty"),
        ("a,b\n", "no rows"),
        ("1.5,2\n3,4\n", "row of column names"),
        (bytes(range(256)) * 4, "binary"),
        (b"PK\x03\x04 broken", "not a readable workbook"),
        (b"PAR1\x15 broken", "damaged"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "line 3 has more cells"),
        ("a,b\n" + "1,2\n" * 200 + "3,4,,5\n", "line 202 has more cells"),
        ('a,b\n1,2\n"3,4\n5,6\n', "line 3 is not closed"),
        (",".join(f"c{i}" for i in range(2001)), "2,001 columns; the limit is 2,000"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_unusable_files_say_why(file, content, message):
    with pytest.raises(InputError, match=message):
        read_table(file(content))


def test_absent_file_and_folder(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="Cannot read"):
        read_table(tmp_path)


@pytest.mark.parametrize(
    "options",
    [{"decimal": "x"}, {"date_order": "x"}, {"separator": "ab"}, {"encoding": "x"}],
    ids=str,
)
def test_bad_options_name_their_flag(file, options):
    with pytest.raises(InputError, match="--" + next(iter(options)).replace("_", "-")):
        read_table(file(CLEAN), ReadOptions(**options))
