import numpy as np
import pandas as pd
import pytest

from steadfit import RobustKernelRegressor, metrics

dask, dd = pytest.importorskip("dask"), pytest.importorskip("dask.dataframe")

ROWS = 300
LINE = {"loss": "squared", "kernel": "linear", "regularization": 0, "clip": None}
KEY = np.random.default_rng(0).permutation(ROWS)
FRAME = pd.DataFrame({"key": KEY, "x": KEY / ROWS, "y": 2 * KEY / ROWS, "w": KEY % 3})
TABLE, KEYS = dd.from_pandas(FRAME, 3), dd.from_pandas(FRAME[["key"]][::-1], 3)
UNSTABLE = {
    "merge": lambda: TABLE.merge(KEYS, on="key"),
    "shuffle": lambda: TABLE.shuffle("key"),
    "set_index": lambda: TABLE.assign(tied=TABLE["key"] // 30).set_index("tied"),
    "sort_values": lambda: TABLE.sort_values("w"),
    "groupby": lambda: TABLE.groupby("key").mean(split_out=2, shuffle_method="disk"),
    "other rows each time": lambda: TABLE.shuffle("key").random_split([0.7, 0.3], 0)[0],
    "function": lambda: TABLE.map_partitions(lambda part: part.sample(frac=1)),
}
STABLE = {
    "filter": lambda: TABLE[TABLE["key"] > 9],
    "sort_values": lambda: TABLE.sort_values("key"),
    "task shuffle": lambda: TABLE.shuffle("key", shuffle_method="tasks"),
    "repartition": lambda: TABLE.repartition(npartitions=2),
    "persist": lambda: TABLE.shuffle("key").persist(),
}


@pytest.fixture(scope="module")
def line():
    return RobustKernelRegressor(**LINE).fit(FRAME[["x"]], FRAME["y"])


@pytest.mark.parametrize("name", UNSTABLE)
def test_columns_of_an_unstable_table_stay_in_their_rows(name):
    table = UNSTABLE[name]()
    X, y = table[["x"]], table["y"]
    # Only the weights keep the wrong targets out of the fit.
    model = RobustKernelRegressor(**LINE).fit(X, y + 50 * (table["w"] == 0), table["w"])
    assert model.coef_ == pytest.approx([2])
    assert model.score(X, y) == pytest.approx(1)
    np.testing.assert_allclose(model.diagnose(X, y).compute()["residual"], 0, atol=1e-9)
    with pytest.raises(AttributeError, match="unstable order"):
        _ = model.outliers_


def test_diagnose_names_the_rows_of_a_merge(line):
    table = UNSTABLE["merge"]()
    found = line.diagnose(table[["x"]], table["y"]).compute()
    np.testing.assert_allclose(found["prediction"], 2 * found["x"], atol=1e-9)


@pytest.mark.parametrize("name", ["merge", "sort_values", "function"])
def test_positions_in_an_unstable_table_are_refused(line, name):
    table = UNSTABLE[name]()
    X, y = table[["x"]], table["y"]
    for attempt in (
        lambda: line.predict(X).compute(),
        lambda: line.diagnose(X, y.compute()).compute(),
        lambda: line.score(X.compute(), y),
        lambda: metrics.cauchy_scorer(line, X, y),
        lambda: RobustKernelRegressor(**LINE).fit(X, y.compute()),
    ):
        with pytest.raises(ValueError, match=r"unstable order.*persist"):
            attempt()


def test_arrays_that_are_shuffled_apart_are_refused():
    table = UNSTABLE["shuffle"]()
    X, y = table[["x"]].to_dask_array(lengths=True), table["y"].to_dask_array(lengths=True)
    with pytest.raises(ValueError, match="y cannot be paired"):
        RobustKernelRegressor(**LINE).fit(X, y)


def test_slices_of_one_shuffled_array_stay_in_their_rows(line):
    array = UNSTABLE["shuffle"]()[["x", "y"]].to_dask_array(lengths=True)
    model = RobustKernelRegressor(**LINE).fit(array[:, :1], array[:, 1])
    assert model.coef_ == pytest.approx([2])
    found = model.diagnose(array[:, :1], array[:, 1]).compute()
    np.testing.assert_allclose(found["prediction"], 2 * found["x0"], atol=1e-9)


@pytest.mark.parametrize("name", STABLE)
def test_a_stable_table_pairs_by_position(name):
    table = STABLE[name]()
    X, y = table[["x"]], table["y"].compute()
    model = RobustKernelRegressor(**LINE).fit(X, y)
    np.testing.assert_allclose(model.predict(X).compute(), y, atol=1e-9)
    assert model.outliers_.compute().shape == y.shape
    assert list(model.diagnose(X, table["y"])) == ["prediction", "residual", "score", "flag"]
    assert metrics.trimmed_scorer(model, X, table["y"]) == pytest.approx(0)


@pytest.mark.parametrize(
    "query",
    [
        lambda table: table.groupby("key").mean(),
        lambda table: table.drop_duplicates("key"),
    ],
)
def test_an_order_that_depends_on_the_columns_read_is_unstable(line, tmp_path, query):
    TABLE.assign(a=1, b=2).repartition(npartitions=8).to_parquet(tmp_path, write_index=False)
    table = query(dd.read_parquet(tmp_path))
    X, y = table[["x"]], table["y"]
    np.testing.assert_allclose(line.predict(X).compute(), 2 * X.compute()["x"], atol=1e-9)
    found = line.diagnose(X, y).compute()
    np.testing.assert_allclose(
        found[["prediction", "residual"]], np.outer(found["x"], [2, 0]), atol=1e-9
    )
    with pytest.raises(ValueError, match="unstable order"):
        RobustKernelRegressor(**LINE).fit(X, y.compute())


def test_only_the_used_columns_are_read_and_results_wait(tmp_path, monkeypatch):
    from dask.dataframe.io.parquet.arrow import ArrowDatasetEngine

    TABLE.to_parquet(tmp_path, write_index=False)
    asked, read = set(), ArrowDatasetEngine.read_partition

    def recorded(fs, pieces, columns, *rest, **options):
        asked.update(columns)
        return read(fs, pieces, columns, *rest, **options)

    monkeypatch.setattr(ArrowDatasetEngine, "read_partition", recorded)
    table = dd.read_parquet(tmp_path)
    X, y = table[["x"]], table["y"]
    model = RobustKernelRegressor(**LINE).fit(X, y)
    assert asked == {"x", "y"}
    asked.clear()
    results = model.predict(X), model.diagnose(X, y), model.outliers_
    assert not asked
    prediction, *_ = (result.compute() for result in results)
    assert asked == {"x", "y"}
    np.testing.assert_allclose(prediction, FRAME["y"], atol=1e-9)
