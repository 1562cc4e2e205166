import numpy as np
import polars as pl
import pytest

from steadfit import RobustKernelRegressor, metrics, plots
from steadfit._data import order

ROWS = 300
LINE = {"loss": "squared", "kernel": "linear", "regularization": 0, "clip": None}
TABLE = (
    pl.DataFrame({"key": np.random.default_rng(0).permutation(ROWS)})
    .with_columns(x=pl.col("key") / ROWS, y=2 * pl.col("key") / ROWS, w=pl.col("key") % 3)
    .lazy()
)
KEYS = pl.LazyFrame({"key": np.arange(ROWS)})
UNSTABLE = {
    "group_by": TABLE.group_by("key").agg(pl.all().mean()),
    "join": TABLE.join(KEYS, on="key"),
    "unique": TABLE.unique(),
    "other rows each time": TABLE.unique().head(200),
    "filtered": TABLE.unique().with_row_index().filter(pl.col("key") > 9),
    "function": TABLE.map_batches(lambda rows: rows.sample(fraction=1, shuffle=True)),
}
STABLE = {
    "filter": TABLE.filter(pl.col("key") > 9),
    "group_by": TABLE.group_by("key", maintain_order=True).agg(pl.all().mean()),
    "join": TABLE.join(KEYS, on="key", maintain_order="left"),
    "sort": TABLE.unique().sort("key"),
}


@pytest.fixture(scope="module")
def line():
    return RobustKernelRegressor(**LINE).fit(TABLE.select("x"), TABLE.collect()["y"])


@pytest.mark.parametrize("name", UNSTABLE)
def test_columns_of_an_unstable_table_stay_in_their_rows(name):
    table = UNSTABLE[name]
    X, y = table.select("x"), table.select("y")
    # Only the weights keep the wrong targets out of the fit.
    spoiled = table.select(pl.col("y") + 50 * (pl.col("w") == 0))
    model = RobustKernelRegressor(**LINE).fit(X, spoiled, table.select("w"))
    assert model.coef_[0] == pytest.approx([2])
    assert model.score(X, y) == pytest.approx(1)
    found = model.diagnose(X, y)
    np.testing.assert_allclose(found["y_residual"], 0, atol=1e-9)
    np.testing.assert_allclose(found["y_prediction"], 2 * found["x"], atol=1e-9)
    with pytest.raises(AttributeError, match="unstable order"):
        _ = model.outliers_


@pytest.mark.parametrize("name", UNSTABLE)
def test_positions_in_an_unstable_table_are_refused(line, name):
    X, y = UNSTABLE[name].select("x"), UNSTABLE[name].select("y")
    for attempt in (
        lambda: line.predict(X),
        lambda: line.predict_interval(X),
        lambda: line.diagnose(X, y.collect()),
        lambda: line.score(X.collect(), y),
        lambda: metrics.cauchy_scorer(line, X, y),
        lambda: RobustKernelRegressor(**LINE).fit(X, y, np.ones(len(y.collect()))),
    ):
        with pytest.raises(ValueError, match=r"unstable order.*maintain_order"):
            attempt()


def test_two_unstable_tables_are_refused():
    X, y = TABLE.select("x").unique(), TABLE.select("y").unique()
    with pytest.raises(ValueError, match="y cannot be paired"):
        RobustKernelRegressor(**LINE).fit(X, y)


@pytest.mark.parametrize("name", STABLE)
def test_a_stable_table_pairs_by_position(name):
    X, y = STABLE[name].select("x"), STABLE[name].collect()["y"]
    model = RobustKernelRegressor(**LINE).fit(X, y)
    np.testing.assert_allclose(model.predict(X), y, atol=1e-9)
    assert model.outliers_.shape == y.shape
    assert model.diagnose(X, y).columns == ["prediction", "residual", "score", "flag"]
    assert metrics.median_scorer(model, X, STABLE[name].select("y")) == pytest.approx(0)


def test_unequal_lengths_are_named():
    with pytest.raises(ValueError, match="X and y must have the same number of rows"):
        RobustKernelRegressor(**LINE).fit(TABLE.select("x"), TABLE.select("y").head(5))


def test_the_plot_of_an_unstable_table_keeps_its_rows(line):
    table = UNSTABLE["unique"]
    ax = plots.fit(line, table.select("x"), table.select("y"))
    (points,) = (each.get_offsets() for each in ax.collections if len(each.get_offsets()) == ROWS)
    np.testing.assert_allclose(points[:, 1], 2 * points[:, 0], atol=1e-9)


def test_rounding_is_no_change_of_order_but_one_swap_is(rng):
    values = np.c_[rng.normal(size=100_000), 1.8e9 + np.arange(100_000)]
    first = order.hashes(values)
    assert order.same_order(first, order.hashes(values * (1 + 1e-15)))
    values[[5, 6]] = values[[6, 5]]
    assert not order.same_order(first, order.hashes(values))
