import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl

import steadfit

MODELS = Path(__file__).parents[1] / "models"


def test_columns_are_matched_by_name_in_another_dialect(run, demo, tmp_path):
    rows = pl.read_csv(demo[0] / "rows.csv").head(20)
    new = rows.select(
        KM="km",
        age="age",
        extra=pl.lit("kept"),
        Body=pl.col("body").str.to_lowercase(),
        sold=pl.col("sold").str.to_date().dt.strftime("%d.%m.%Y"),
    )
    text = new.write_csv(separator=";", decimal_comma=True)
    (tmp_path / "new.csv").write_text(text, encoding="cp1252")
    output = tmp_path / "out.csv"
    run("predict", demo[0] / "cars.steadfit", tmp_path / "new.csv", "--output", output)
    found = pl.read_csv(output, separator=";", decimal_comma=True)
    assert found.columns == [*new.columns, "price_predicted", "price_lower", "price_upper"]
    np.testing.assert_allclose(found[:, -3:], rows[:, -5:-2], rtol=1e-5)


def test_a_model_saved_from_python(run, tmp_path, rng):
    X = pl.DataFrame(
        {
            "answer": rng.choice(["yes", "no"], 80),
            "code": rng.choice(["01", "a", "A", "NA"], 80),
            "new": rng.random(80) < 0.5,
            "day": np.datetime64("2024-01-01") + rng.integers(0, 99, 80).astype("m8[D]"),
        }
    )
    y = (X["answer"] == "yes") * 3.0 + X["code"].rank("dense") + X["new"] * 2.0
    model = steadfit.RobustKernelRegressor().fit(X, (y + rng.normal(0, 0.1, 80)).alias("cost"))
    steadfit.save(model, tmp_path / "m")
    result = run("predict", tmp_path / "m", "-", "--coverage", 0.5, input=X[:, ::-1].write_csv())
    found = pl.read_csv(io.StringIO(result.stdout))
    np.testing.assert_allclose(found["cost_predicted"], model.predict(X))
    np.testing.assert_allclose(found["cost_lower", "cost_upper"], model.predict_interval(X, 0.5))


def test_a_refit_on_other_columns_does_not_use_the_old_schema(run, line):
    run("fit", line, "-t", "y", "--model", "m")
    table = pl.read_csv(line).rename({"x": "z"})
    model = steadfit.load("m").fit(table.select("z"), table["y"])
    steadfit.save(model, "m")
    found = pl.read_csv(io.StringIO(run("predict", "m", "-", input=table.write_csv()).stdout))
    np.testing.assert_allclose(found["y_predicted"], model.predict(table.select("z")))


def predict_in_a_new_process(model, table):
    """Return the last three columns of the output; importing a slow library fails the test."""
    code = (
        "import sys; from steadfit.cli.main import app; app(standalone_mode=False);"
        "slow = {'joblib', 'matplotlib', 'pandas', 'rich.console', 'scipy.stats', 'sklearn'};"
        "sys.exit(sorted(slow & set(sys.modules)) or 0)"
    )
    command = [sys.executable, "-c", code, "predict", model, "-"]
    result = subprocess.run(command, input=table.write_csv().encode(), capture_output=True)
    assert result.returncode == 0, result.stderr
    return pl.read_csv(result.stdout)[:, -3:]


def test_predicting_imports_no_slow_library(demo):
    cars, rows = (pl.read_csv(demo[0] / name).head(20) for name in ("cars.csv", "rows.csv"))
    found = predict_in_a_new_process(demo[0] / "cars.steadfit", cars)
    np.testing.assert_allclose(found, rows["price_fitted", "price_lower", "price_upper"], rtol=1e-5)


def test_a_file_of_version_1_needs_no_slow_library_either():
    rows = pl.read_csv(MODELS / "version1.csv")
    found = predict_in_a_new_process(MODELS / "version1.steadfit", rows["size", "town", "day"])
    np.testing.assert_allclose(found, rows["prediction", "lower", "upper"], rtol=1e-5)


def test_a_model_without_names_is_refused(run, line, rng):
    steadfit.save(steadfit.RobustKernelRegressor().fit(rng.random((9, 1)), rng.random(9)), "m")
    assert "without column names" in run("predict", "m", line, code=1).stderr
