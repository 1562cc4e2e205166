import io
import re

import numpy as np
import polars as pl
import pytest

import steadfit
from steadfit.cli import report
from steadfit.cli.tables import Schema, Weighting, read_table, source, write
from tests.cli.test_predict import predict_in_a_new_process
from tests.cli.test_report import figure, suspects


@pytest.fixture
def bars(tmp_path, monkeypatch, rng):
    """bars.csv in the working folder. Rows 0 and 1 are both 0.8 too high, and 1 may well be."""
    monkeypatch.chdir(tmp_path)
    x, error = rng.uniform(0, 10, 900), rng.choice([0.05, 0.2, 1.0], 900)
    y = rng.normal(np.sin(x), error)
    y[:2], error[:2] = np.sin(x[:2]) + 0.8, [0.05, 1.0]
    table = pl.DataFrame({"x": x, "y": y, "Err": error})
    table.write_csv("bars.csv")
    return table


def half_width(rows):
    return ((rows["y_upper"] - rows["y_lower"]) / 2).to_numpy()


def test_errors_set_the_bounds_and_flags(facts, bars):
    outputs = "--rows", "rows.csv", "--report", "r.html"
    found = facts("fit", "bars.csv", "-t", "y", "--errors", "err", *outputs)
    assert [column["role"] for column in found["columns"]] == ["feature", "target", "error"]
    rows = pl.read_csv("rows.csv")
    assert np.median(half_width(rows) / bars["Err"]) == pytest.approx(1.645, rel=0.15)
    np.testing.assert_allclose(half_width(rows), 1.645 * bars["Err"], rtol=0.5)
    assert rows["outlier"][:2].to_list() == [1, 0]
    with open("r.html", encoding="utf-8") as file:
        line, _, _, usual, _, error, _ = suspects(file.read())[0]
    assert (line, error) == ("2", "0.05")
    bounds = rows["y_lower", "y_upper"].row(0)
    assert [*map(figure, usual.split(" to "))] == pytest.approx(bounds, rel=0.01)


def test_weights_in_parquet_batches_give_what_errors_do(run, bars, monkeypatch):
    run("fit", "bars.csv", "-t", "y", "--errors", "Err", "--rows", "errors.csv")
    bars.with_columns(Err=bars["Err"].to_numpy() ** -2.0).write_parquet("bars.parquet")
    for module in (source, write):
        monkeypatch.setattr(module, "BATCH_ROWS", 70)
    run("fit", "bars.parquet", "-t", "y", "--weights", "Err", "--rows", "weights.csv")
    np.testing.assert_allclose(*(pl.read_csv(f)[:, 3:] for f in ("errors.csv", "weights.csv")))


def test_predict_uses_the_column_if_it_is_there(run, bars):
    run("fit", "bars.csv", "-t", "y", "--errors", "Err", "--model", "m")
    model, new = steadfit.load("m"), pl.DataFrame({"x": [2.0] * 3, "ERR": [0.1, 2, None]})
    typical = model.predict_interval(new[["x"]])
    own = model.predict_interval(new[["x"]][:2], sample_weight=[100, 0.25])
    np.testing.assert_allclose(predict_in_a_new_process("m", new)[:, 1:], [*own, typical[2]])
    assert (
        "each row's error in column 'ERR'" in run("predict", "m", "-", input=new.write_csv()).stderr
    )
    result = run("predict", "m", "-", input=new[["x"]].write_csv())
    assert "no column 'Err', so the bounds are for a row of typical error" in result.stderr
    np.testing.assert_allclose(pl.read_csv(io.StringIO(result.stdout))[:, -2:], typical)
    assert "see 0 on line 2" in run("predict", "m", "-", input="x,err\n1,0\n", code=1).stderr


def test_a_schema_from_before_weights_opens():
    saved = Schema(weighting=Weighting("e", "error")).to_dict()
    assert Schema.from_dict(saved).weighting == Weighting("e", "error")
    del saved["weighting"]
    assert Schema.from_dict(saved) == Schema()


def test_an_empty_cell_gets_the_median(tmp_path):
    (tmp_path / "t.csv").write_text("x;y;e\n1;1;0,5\n2;2;\n3;3;2\n4;4;0,25\n5;;0\n6;;9\n7;;9\n")
    table = read_table(tmp_path / "t.csv", targets=["y"], weighting=Weighting("e", "error"))
    assert table.weights[:4].tolist() == [4, 4, 0.25, 16]
    assert table.columns[2].description.endswith("1 missing, given the median error")


def test_rows_of_weight_zero_are_left_out(run, line):
    table = pl.read_csv(line).with_columns(w=(pl.row_index() >= 20).cast(int))
    table[25, "y"] = None
    table.with_columns(y=pl.col("y") + 9 * (1 - pl.col("w"))).write_csv(line)
    text = run("fit", line, "-t", "y", "--weights", "w", "--rows", "rows.csv").stdout
    assert "fitted 39 rows, left out 1 without a value, left out 20 of weight 0" in text
    np.testing.assert_allclose(pl.read_csv("rows.csv")["y_fitted"], 2 * table["x"] + 1, atol=0.1)


@pytest.mark.parametrize(
    ("cell", "flags", "message"),
    [
        ("0", "--errors e", "errors in column 'e' must be numbers above 0: see 0 on line 3"),
        ("-2", "--errors e", "must be numbers above 0: see -2 on line 3"),
        ("1e-200", "--errors e", "see 1e-200 on line 3"),
        ("big", "--errors e", "must be numbers above 0: see 'big' on line 3"),
        ("-2", "--weights e", "weights in column 'e' must be numbers from 0 up: see -2 on line 3"),
        ("0", "--weights e", "column 'e' gives no row any weight"),
        ("", "--errors e", "column 'e' gives no row any weight"),
        ("1", "--errors e --weights e", "not both"),
        ("1", "--errors y", "'y' is a target, so it cannot give the errors"),
        ("1", "--weights e --feature e", "'e' is a feature, so it cannot give the weights"),
        ("1", "--errors ee", "no column 'ee'. Did you mean 'e'?"),
    ],
)
def test_refusals(run, cell, flags, message):
    text = f"x,y,e\n1,2,\n2,3,{cell}\n3,5,\n"
    assert message in run("fit", "-", "-t", "y", *flags.split(), input=text, code=1).stderr


def test_least_squares_gets_the_weights_and_its_own_penalty(run, bars, monkeypatch):
    fits, fit_table = [], report.fit_table
    monkeypatch.setattr(
        report, "fit_table", lambda *given: fits.append(fit_table(*given)) or fits[0]
    )
    flags = "--errors Err --loss absolute --regularization 5 --report r.html"
    run("fit", "bars.csv", "-t", "y", *flags.split())
    plain = steadfit.RobustKernelRegressor("squared", kernel="gaussian")
    plain.fit(bars[["x"]], bars["y"], bars["Err"].to_numpy() ** -2.0)
    np.testing.assert_allclose(fits[0].model.predict(bars[["x"]]), plain.predict(bars[["x"]]))
    ((y, prediction, _),) = plain.held_out()
    with open("r.html", encoding="utf-8") as file:
        stated = re.search(r"<b>±([\d.]+)</b>, against", file.read())[1]
    assert float(stated) == pytest.approx(np.median(abs(y - prediction)), rel=0.01)
