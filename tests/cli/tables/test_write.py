import csv
import os
import sys
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

from steadfit.cli.errors import InputError
from steadfit.cli.tables import check_outputs, read_table, read_table_like, write, write_table

TEXT = "city;area\nLyon ;1.200,5\n\nlyon;n/a\n"
WRITTEN = "city;area;fitted;outlier\nLyon ;1.200,5;1,5;1\nlyon;n/a;;0\n"


def added(batch, rows):
    return {"fitted": np.array([1.5, np.nan]), "outlier": np.array([True, False])}


@pytest.mark.parametrize(("name", "separator"), [("out.csv", ";"), ("out.TSV", "\t")])
def test_own_cells_and_dialect_are_kept(file, tmp_path, name, separator):
    write_table(read_table(file(TEXT)), tmp_path / name, added)
    assert (tmp_path / name).read_text() == WRITTEN.replace(";", separator)


def test_units_and_totals_keep_their_lines(file, capfd):
    write_table(read_table(file("k,a,b\n,m,kg\nu,1,2\nv,3,4\nTotal,4,6\n")), "-", added)
    expected = "k,a,b,fitted,outlier\n,m,kg,,\nu,1,2,1.5,1\nv,3,4,,0\nTotal,4,6,,\n"
    assert capfd.readouterr().out == expected


def test_standard_output(file, capfd):
    write_table(read_table(file(TEXT)), "-", added)
    assert capfd.readouterr().out == WRITTEN


def test_a_windows_file_comes_back_as_marked_utf8(file, tmp_path):
    write_table(read_table(file("city\nNîmes\nNîmes\n", "cp1252")), tmp_path / "out.csv", added)
    assert (
        (tmp_path / "out.csv").read_bytes().decode().startswith("\ufeffcity,fitted,outlier\nNîmes")
    )


def test_formulas_stay_text_and_still_match_their_categories(file, tmp_path):
    formulas = ["=1+1", "@SUM(A1)", "-2+3", "+A1", " =1", "-E1"]
    harmless = ["-5", "-1.5e-3", "-1,234.5", "-$5", "+3", "-", "a=b"]
    table = read_table(file(pl.DataFrame({"=v": (formulas + harmless) * 2, "k": 1}).write_csv()))
    write_table(table, tmp_path / "out.csv", lambda *_: {"=v_fitted": np.full(26, -1.0)})
    written = pl.read_csv(tmp_path / "out.csv")
    assert written.columns == ["'=v", "k", "'=v_fitted"]
    assert written["'=v"].to_list() == (["'" + each for each in formulas] + harmless) * 2
    assert written["'=v_fitted"][0] == -1
    assert table.own["=v"][0] == "=1+1"
    assert read_table_like(tmp_path / "out.csv", table.schema).frame.equals(table.frame)


def test_an_earlier_column_gives_way_to_a_result(file, tmp_path):
    write_table(read_table(file("x,outlier\n1,7\n2,8\n")), tmp_path / "out.csv", added)
    assert (
        (tmp_path / "out.csv").read_text().startswith("x,outlier_input,fitted,outlier\n1,7,1.5,1")
    )


def test_results_computed_in_batches(tmp_path, monkeypatch):
    monkeypatch.setattr(write, "BATCH_ROWS", 4)
    pl.DataFrame({"x": range(10)}).write_parquet(tmp_path / "in.parquet")
    sizes = []

    def doubled(batch, rows):
        sizes.append(batch.height)
        return {"twice": 2 * batch["x"].to_numpy()}

    write_table(read_table(tmp_path / "in.parquet"), tmp_path / "out.parquet", doubled)
    assert sizes == [4, 4, 2]
    assert pl.read_parquet(tmp_path / "out.parquet").rows() == [(i, 2 * i) for i in range(10)]


def test_a_failure_leaves_the_old_output_and_nothing_else(file, tmp_path):
    source, output = file(TEXT), file("old")
    with pytest.raises(ValueError, match="1 results for 2 rows"):
        write_table(read_table(source), output, lambda batch, rows: {"fitted": [1.0]})
    assert output.read_text() == "old"
    assert set(tmp_path.iterdir()) == {source, output}


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_the_input_is_never_an_output(file, tmp_path, link, monkeypatch):
    source = file(TEXT)
    link(source, tmp_path / "link.csv")
    with pytest.raises(InputError, match="is an input"):
        check_outputs([source], tables=[tmp_path / "link.csv"])
    with source.open() as piped:
        monkeypatch.setattr(sys, "stdin", piped)
        with pytest.raises(InputError, match="is an input"):
            check_outputs(["-"], others=[tmp_path / "link.csv"])


@pytest.mark.parametrize(
    ("outputs", "message"),
    [
        ({"tables": ["a.csv"], "others": ["./a.csv"]}, "two outputs"),
        ({"tables": ["absent/a.csv"]}, "does not exist"),
        ({"others": ["."]}, "is a folder"),
        ({"others": ["-"]}, "standard output"),
        ({"others": ["a" * 300]}, "Cannot write"),
        ({"tables": ["a.xlsx"]}, ".csv, .tsv or .parquet"),
    ],
)
def test_unusable_outputs(tmp_path, monkeypatch, outputs, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=message):
        check_outputs([], **outputs)


def test_checking_leaves_no_trace(tmp_path):
    check_outputs(["-"], tables=["-", tmp_path / "a.csv", None], others=[tmp_path / "a.html"])
    assert not list(tmp_path.iterdir())


def test_a_closed_pipe_is_left_to_the_command(file, monkeypatch):
    table = read_table(file(TEXT))
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb", buffering=0) as pipe:
        monkeypatch.setattr(sys, "stdout", SimpleNamespace(buffer=pipe))
        with pytest.raises(BrokenPipeError):
            write_table(table, "-", added)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("padding", ["", " "])
@pytest.mark.parametrize("cell", ["a\r\nb", "a\rb", "a\r", "a\n\n# b", '5" ,a" \nb', "  a ", '"'])
def test_quoted_cells_come_back_unchanged(file, tmp_path, cell, padding, end):
    quoted = padding + '"' + cell.replace('"', '""') + '"' + padding
    table = read_table(file(end.join(["k,y,last", f"{quoted},1,{quoted}", "b,2,c", ""])))
    write_table(table, tmp_path / "out.csv", added)
    with (tmp_path / "out.csv").open(newline="") as written:
        rows = [row[:3] for row in csv.reader(written)]
    assert rows == [["k", "y", "last"], [cell, "1", cell], ["b", "2", "c"]]


def test_aligned_columns_are_written_with_commas(file, capfd):
    write_table(
        read_table(file("# Hill\na  b  y\n1     3\n4  5  6\nThe end\n"), targets=["y"]), "-", added
    )
    assert capfd.readouterr().out == "a,b,y,fitted,outlier\n1,,3,1.5,1\n4,5,6,,0\n"
