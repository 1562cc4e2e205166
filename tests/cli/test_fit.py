import io
import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import steadfit
from steadfit.cli.example import cars
from steadfit.cli.tables import source, write


def test_rows_keep_the_table_and_flag_its_wrong_prices(demo):
    table, wrong = cars()
    rows = pl.read_csv(demo[0] / "rows.csv", infer_schema=False)
    results = ["price_fitted", "price_lower", "price_upper", "outlier"]
    assert rows.columns == [*table.columns, *results, "price_cleaned"]
    assert rows[table.columns].equals(pl.read_csv(demo[0] / "cars.csv", infer_schema=False))
    fitted, lower, upper, outlier = rows[results].cast(pl.Float64).to_numpy().T
    assert outlier[wrong].all()
    assert outlier[~wrong].sum() <= 2
    assert ((lower < fitted) & (fitted < upper)).all()
    price = table["price"].str.replace_all("[$,]", "").cast(pl.Float64).to_numpy()
    valid = ~wrong & ~np.isnan(price)
    # Training rows lie closer to the fit than the new ones that the band is for.
    assert 0.88 < ((lower < price) & (price < upper))[valid].mean() < 0.96
    assert not outlier[np.isnan(price)].any()


def test_the_summary_says_what_was_read_and_learned(demo):
    text = " ".join(demo[1].stdout.split())
    for phrase in (
        *("sale identifier", "sold feature dates", "body feature 4 categories", "14 missing"),
        *(
            "fitted 394 rows, left out 6",
            "a row left out of the fit",
            "median baseline",
            "σ = ",
            "λ = ",
            "M = ",
            "Took",
        ),
    ):
        assert phrase in text
    assert demo[1].stderr == ""


def test_held_out_errors_ignore_a_wrong_row(facts, line):
    (target,) = facts("fit", line, "--target", "Y")["targets"]
    y, errors = pl.read_csv(line)["y"].to_numpy(), target["held_out"]
    assert (target["name"], target["outliers"]) == ("y", 1)
    assert (errors["kind"], target["series"], target["forecast"]) == ("leave-one-out", None, None)
    assert errors["median_error"] == pytest.approx(0.6745 * 0.05, rel=0.4)
    assert errors["unflagged_rmse"] == pytest.approx(0.05, rel=0.4)
    assert errors["baseline_median_error"] == pytest.approx(np.median(abs(y - np.median(y))))


def test_flags_reach_the_estimator(facts, line):
    flags = (
        "--loss huber --loss-scale 0.5 --kernel laplace --bandwidth 3 --regularization 1e-3 "
        "--clip -5,30 --no-intercept --solver nystrom --n-centers 20 --seed 4"
    )
    (target,) = facts("fit", line, "-t", "y", "--model", "m", *flags.split())["targets"]
    assert steadfit.load("m").get_params() == {
        **{"loss": "huber", "loss_scale": 0.5, "kernel": "laplace", "bandwidth": 3},
        **{"regularization": 1e-3, "clip": (-5, 30), "fit_intercept": False},
        **{"solver": "nystrom", "n_centers": 20, "periods": "auto", "random_state": 4},
        "warm_start": False,
    }
    assert (target["bandwidth"], target["clip"]) == ({"x": 3}, [-5, 30])


def test_a_quantile_with_no_clip_is_strict_json(run, line):
    flags = "-t y --quantile 0.8 --kernel linear --clip none"
    text = run("fit", line, *flags.split(), "--json").stdout
    (target,) = json.loads(text, parse_constant=pytest.fail)["targets"]
    assert (target["loss"], target["clip"]) == ("quantile 0.8", [None, None])
    assert "quantile 0.8" in run("fit", line, *flags.split()).stdout


def test_several_targets_with_gaps(facts, line):
    table = pl.read_csv(line).with_columns(z=3 - pl.col("x"), note=pl.lit("a"))
    table[3, "z"], table[5, "z"], table[9, "y"], table[9, "z"] = 99, None, None, None
    table.write_csv(line)
    found = facts("fit", line, "-t", "z", "-t", "y", "--drop", "note", "--rows", "rows.csv")
    assert [(t["name"], t["rows_empty"]) for t in found["targets"]] == [("z", 2), ("y", 1)]
    assert list(found["importances"]) == ["x"]
    rows = pl.read_csv("rows.csv")
    assert np.flatnonzero(rows["outlier"]).tolist() == [3, 7]
    np.testing.assert_allclose(rows["z_fitted"], 3 - table["x"], atol=0.01)
    np.testing.assert_allclose(rows["y_fitted"], 2 * table["x"] + 1, atol=0.1)


def test_a_pipe_carries_the_rows_alone(run, line):
    text = line.read_text().replace(",", ";").replace(".", ",")
    result = run("fit", "-", "-t", "y", "--rows", "-", input=text)
    rows = pl.read_csv(io.StringIO(result.stdout), separator=";", decimal_comma=True)
    np.testing.assert_allclose(rows["y_fitted"], 2 * rows["x"] + 1, atol=0.1)
    assert "Read 60 rows of standard input" in result.stderr


def test_parquet_in_batches_gives_what_text_does(run, line, monkeypatch):
    run("fit", line, "-t", "y", "--rows", "text.csv")
    pl.read_csv(line).write_parquet("line.parquet")
    for module in (source, write):
        monkeypatch.setattr(module, "BATCH_ROWS", 5)
    run("fit", "line.parquet", "-t", "y", "--rows", "rows.parquet", "--report", "report.html")
    np.testing.assert_allclose(pl.read_parquet("rows.parquet"), pl.read_csv("text.csv"), rtol=1e-6)


def test_help_imports_nothing_heavy():
    code = (
        "import sys; from steadfit.cli.main import app;"
        "app(['fit', '--help'], standalone_mode=False);"
        "heavy = {'numpy', 'polars', 'pydantic', 'rich', 'sklearn'};"
        "sys.exit(sorted(heavy & set(sys.modules)) or None)"
    )
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    assert "--target" in result.stdout
