import numpy as np
import polars as pl


def test_wrong_empty_and_placeholder_values_give_way_to_the_fit(run, line):
    table = pl.read_csv(line).with_columns(
        z=pl.col("y").cast(pl.String), w=1, y_cleaned=pl.lit("a")
    )
    table[7, "z"], table[1, "z"], table[2, "z"] = str(2 * table[7, "x"] + 1), None, "broken"
    table[[3, 4, 5, 6], "y"] = -9999
    table[[6, 7, 8], "w"] = 0
    table.write_csv(line)
    run("fit", line, "-t", "y", "-t", "z", "--weights", "w", "--rows", "rows.csv")
    rows = pl.read_csv("rows.csv")
    assert rows.columns[-3:] == ["outlier", "y_cleaned", "z_cleaned"]
    assert rows["y_cleaned_input"].to_list() == ["a"] * 60
    for target, replaced in (("y", [3, 4, 5, 6, 7]), ("z", [1, 2])):
        expected = table[target].cast(pl.Float64, strict=False).to_numpy(writable=True)
        expected[replaced] = rows[f"{target}_fitted"][replaced]
        np.testing.assert_array_equal(rows[f"{target}_cleaned"], expected)


def test_a_censored_value_is_the_fit_held_to_its_limit(run, tmp_path, rng):
    x = np.linspace(0, 10, 200)
    y = x + rng.normal(0, 0.5, 200)
    cells = ["<2" if each < 2 else ">8" if each > 8 else f"{each:.3f}" for each in y]
    cells[140] = "<2"
    pl.DataFrame({"x": x, "y": cells}).write_csv(tmp_path / "a.csv")
    run("fit", tmp_path / "a.csv", "-t", "y", "--rows", tmp_path / "rows.csv")
    rows = pl.read_csv(tmp_path / "rows.csv", schema_overrides={"y": pl.String})
    assert (rows[140, "outlier"], rows[140, "y_cleaned"]) == (1, rows[140, "y_fitted"])
    for cell, bounds in (("<2", (None, 2)), (">8", (8, None))):
        valid = rows.filter(y=cell, outlier=0)
        assert valid["y_cleaned"].to_list() == valid["y_fitted"].clip(*bounds).to_list()
        assert (valid["y_cleaned"] != valid["y_fitted"]).any()
