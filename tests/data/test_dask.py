import numpy as np
import pandas as pd
import pytest

from steadfit import RobustKernelRegressor
from tests.references import noisy_wave, rmse, wave

distributed = pytest.importorskip("distributed")
da, dd = pytest.importorskip("dask.array"), pytest.importorskip("dask.dataframe")

pytestmark = pytest.mark.xdist_group("dask")
FIXED = {"loss_scale": 0.3, "bandwidth": 0.6, "regularization": 1e-5, "n_centers": 30}
UNEVEN = (0, 41_000, 7, 0, 18_993)


@pytest.fixture(scope="module")
def client():
    cluster = distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, distributed.Client(cluster) as client:
        yield client


@pytest.fixture(scope="module")
def data():
    X, y = noisy_wave(np.random.default_rng(3), 60_000)
    local = RobustKernelRegressor(**FIXED).fit(X, y)
    return X, y, da.from_array(X, (UNEVEN, 1)), da.from_array(y, 25_000), local


def test_uneven_and_empty_partitions_match_the_local_fit(client, data):
    X, _, lazy_x, lazy_y, local = data
    model = RobustKernelRegressor(**FIXED).fit(lazy_x, lazy_y)
    lazy = model.predict(lazy_x), model.predict_interval(lazy_x)[41_000:41_007], model.outliers_
    assert all(isinstance(result, da.Array) for result in lazy)
    np.testing.assert_allclose(lazy[0].compute(), local.predict(X), atol=1e-6)
    np.testing.assert_allclose(
        lazy[1].compute(), local.predict_interval(X[41_000:41_007]), atol=1e-4
    )
    assert np.mean(lazy[2].compute() != local.outliers_) < 1e-3


def test_a_parquet_folder_with_categories_by_default(client, rng, tmp_path):
    X, y = noisy_wave(rng, 20_000, 1)
    frame = pd.DataFrame({"x": X[:, 0], "site": np.repeat(["north", "south"], 10_000)})
    shift = (frame["site"] == "south").to_numpy()
    dd.from_pandas(frame.assign(y=y + shift), npartitions=4).to_parquet(tmp_path)
    lazy = dd.read_parquet(tmp_path)
    model = RobustKernelRegressor().fit(lazy[["x", "site"]], lazy["y"])
    assert rmse(model.predict(lazy[["x", "site"]]).compute(), wave(X) + shift) < 0.01
    table = model.diagnose(lazy[["x", "site"]], lazy["y"]).compute()
    assert table.index.equals(frame.index)
    np.testing.assert_allclose(table["residual"], y + shift - model.predict(frame))


def test_a_bad_target_is_located_across_partitions(client, data):
    y = data[1].copy()
    y[50_000] = np.nan
    with pytest.raises(ValueError, match="NaN in row 50000"):
        RobustKernelRegressor(**FIXED).fit(data[2], y)


def test_a_lost_worker_changes_nothing(client, data, monkeypatch):
    from steadfit._data.rows.dask import DaskRows

    X, _, lazy_x, lazy_y, local = data
    passes, total = [], DaskRows.sum

    def sum_after_a_loss(rows, function):
        passes.append(function)
        if len(passes) == 2:
            holdings = client.has_what()
            client.restart_workers([max(holdings, key=lambda worker: len(holdings[worker]))])
        return total(rows, function)

    monkeypatch.setattr(DaskRows, "sum", sum_after_a_loss)
    model = RobustKernelRegressor(**FIXED).fit(lazy_x, lazy_y)
    assert len(passes) > 2
    np.testing.assert_allclose(model.predict(X), local.predict(X), atol=1e-6)


def test_a_merge_keeps_its_pairs_on_every_pass_and_after_a_loss(client, rng, monkeypatch):
    from steadfit._data.rows.dask import DaskRows

    x = rng.uniform(size=20_000)
    frame = pd.DataFrame({"key": rng.permutation(len(x)), "x": x, "y": np.sin(6 * x)})
    table = dd.from_pandas(frame, 3).merge(dd.from_pandas(frame[["key"]], 3), on="key")
    passes, total = [], DaskRows.sum

    def sum_after_a_loss(rows, function):
        passes.append(function)
        if len(passes) == 1:
            client.restart_workers([min(client.has_what())])
        return total(rows, function)

    monkeypatch.setattr(DaskRows, "sum", sum_after_a_loss)
    model = RobustKernelRegressor(**FIXED | {"bandwidth": 0.3}).fit(table[["x"]], table["y"])
    assert passes
    assert model.score(table[["x"]], table["y"]) > 0.9999
    with pytest.raises(ValueError, match="unstable order"):
        model.predict(table[["x"]]).compute()
    held = table.persist()
    np.testing.assert_allclose(model.predict(held[["x"]]), held["y"].compute(), atol=0.02)
