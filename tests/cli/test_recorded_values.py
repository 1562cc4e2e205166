"""Detection limits, placeholders and repeated rows."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

from steadfit._data.training import Limits
from steadfit.cli.errors import InputError
from steadfit.cli.tables import ReadOptions, read_table, source
from tests.cli.test_report import suspects


def below(limit):
    return np.nextafter(limit, -np.inf)


def above(limit):
    return np.nextafter(limit, np.inf)


@pytest.fixture
def read(tmp_path):
    def read(cells, role="targets", **options):
        text = "x;y\n" + "".join(f"{row};{cell}\n" for row, cell in enumerate(cells))
        (tmp_path / "t.csv").write_text(text, encoding="utf-8")
        return read_table(tmp_path / "t.csv", ReadOptions(**options), **{role: ["y"]})

    return read


@pytest.fixture
def levels(tmp_path, monkeypatch, rng):
    """y = x ± 0.2, read from 3 to 9. Row 0 is wrongly below the limit."""
    monkeypatch.chdir(tmp_path)
    x = np.r_[7, rng.uniform(1, 10, 299)].round(2)
    cells = ["< 3" if y < 3 else "≥9" if y > 9 else f"{y:.2f}" for y in rng.normal(x, 0.2)]
    table = pl.DataFrame({"x": x, "y": ["< 3", *cells[1:]]})
    table.write_csv("levels.csv")
    return table


@pytest.mark.parametrize(
    ("cells", "options", "values"),
    [
        (["<0.5", "< 0.5", "≤0.5", "<=0.5", "0.5"], {}, [*[below(0.5)] * 4, 0.5]),
        ([">100", "≥ 100", ">=100", "7"], {}, [*[above(100)] * 3, 7]),
        (["<0,5", "1.234", "2"], {}, [below(0.5), 1234, 2]),
        (["> $1,000.00", "<-5", "<5%", "3"], {}, [above(1000), below(-5), below(0.05), 3]),
        ([">1,000", "2", "3"], {"decimal": "."}, [above(1000), 2, 3]),
        (["<1", "<LOD", "<NA>", "", "2"], {}, [below(1), None, None, None, 2]),
        (["<1", "<2", "2", "3"], {"missing": ["<1", "2"]}, [None, below(2), None, 3]),
    ],
)
def test_limits_are_read_as_the_file_writes_numbers(read, cells, options, values):
    assert read(cells, **options).frame["y"].to_list() == values


def test_the_limits_are_collected(read):
    table = read(["<2", "<1", "<2", "2", ">9", "<LOD"])
    assert table.limits == (Limits((below(1), below(2)), (above(9),)),)
    assert table.columns[1].unreadable == 1


def test_a_limit_with_two_readings_is_refused(read):
    with pytest.raises(InputError, match=r"two ways.*'>1,000' on line 2"):
        read([">1,000", "2", "3"])


def test_in_a_feature_a_limit_is_text(read):
    assert read(["<1", *"2345"], "features").frame["y"].to_list() == [None, 2, 3, 4, 5]
    assert read(["<18", "18-65", ">65"] * 2, "features").columns[1].kind == "category"


def test_censored_rows_are_values(facts, levels):
    outputs = "--rows", "rows.csv", "--report", "r.html"
    (target,) = facts("fit", "levels.csv", "-t", "y", *outputs)["targets"]
    counts = (levels["y"] == "< 3").sum(), (levels["y"] == "≥9").sum()
    assert (target["rows_below_limit"], target["rows_above_limit"]) == counts
    assert target["rows_fitted"] == 300
    assert target["held_out"]["median_error"] == pytest.approx(0.6745 * 0.2, rel=0.25)
    measured = 1 - sum(counts) / 300
    assert target["held_out"]["unflagged_rmse"] == pytest.approx(0.2 * measured**0.5, rel=0.2)
    rows = pl.read_csv("rows.csv", schema_overrides={"y": pl.String})
    assert rows["x", "y"].equals(levels)
    near = rows.filter(pl.col("x").is_between(2.4, 9.6))
    np.testing.assert_allclose(near["y_fitted"], near["x"], atol=0.2)
    assert rows["outlier"][0] == 1
    page = Path("r.html").read_text(encoding="utf-8")
    assert [suspects(page)[0][at] for at in (0, 1, 4)] == ["2", "< 3", "should be above this limit"]
    assert f"Censored: {counts[0]} values below a limit; {counts[1]} values above a limit." in page


def test_parquet_in_batches_has_the_same_limits(facts, levels, monkeypatch):
    levels.sort("x").write_parquet("levels.parquet")
    monkeypatch.setattr(source, "BATCH_ROWS", 50)
    text, parquet = (facts("fit", f"levels.{end}", "-t", "y") for end in ("csv", "parquet"))
    for key in ("rows_below_limit", "rows_above_limit", "held_out"):
        assert parquet["targets"][0][key] == pytest.approx(text["targets"][0][key])


def test_the_low_end_of_a_decay(run, shared_data, tmp_path):
    path = shared_data.with_name("files") / "limits.csv"
    run("fit", path, "-t", "nitrate", "--rows", tmp_path / "rows.csv")
    low = pl.read_csv(tmp_path / "rows.csv").filter(pl.col("distance") > 8)
    np.testing.assert_allclose(
        low["nitrate_fitted"], 12 * np.exp(-0.38 * low["distance"]), rtol=0.2
    )


def test_placeholders_are_named_and_do_not_crowd_out_other_suspects(run, facts, line):
    table = pl.read_csv(line)
    table[[*range(20, 32)], "y"], table[[40, 41, 42, 43], "x"] = -9999, -200
    table.write_csv(line)
    assert facts("fit", line, "-t", "y")["targets"][0]["placeholders"] == [
        {"column": "y", "value": -9999, "rows": 12},
        {"column": "x", "value": -200, "rows": 4},
    ]
    text = run("fit", line, "-t", "y", "--report", "r.html").stdout
    page = Path("r.html").read_text(encoding="utf-8")
    for each in (text, page):
        assert "Placeholders, taken as missing: -9999 in y (12 rows); -200 in x (4 rows)." in each
    assert [float(row[1]) for row in suspects(page)][:6] == [*[-9999] * 5, 500]
    assert "trusts every row but the placeholders" in page


def test_the_errors_describe_the_rows_of_the_table(facts, line):
    table = pl.read_csv(line)
    table = pl.concat([table, *[table.sort("x").head(10)] * 9])
    table.write_csv(line)
    errors, y = facts("fit", line, "-t", "y")["targets"][0]["held_out"], table["y"]
    assert errors["rows"] == 150
    assert errors["baseline_median_error"] == pytest.approx((y - y.median()).abs().median())
