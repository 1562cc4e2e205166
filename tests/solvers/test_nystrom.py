import tracemalloc

import numpy as np
import pytest
from sklearn import clone

from steadfit import RobustKernelRegressor, losses
from steadfit._data.rows.arrays import ArrayRows
from steadfit._solvers import streaming
from tests.references import KERNELS, VALUES, gram, noisy_wave, rmse, wave

FIXED = {"loss_scale": 0.3, "bandwidth": 0.6, "regularization": 1e-5}


@pytest.mark.parametrize("clip", [None, 1.0])
@pytest.mark.parametrize("loss", VALUES)
def test_with_every_row_a_centre_it_is_the_exact_fit(rng, loss, clip):
    X, y = noisy_wave(rng, 60)
    weight, options = rng.integers(0, 3, 60), FIXED | {"regularization": 1e-2, "clip": clip}
    exact, centred = (
        RobustKernelRegressor(loss, kernel="matern32", **options, **how).fit(X, y, weight)
        for how in ({"solver": "exact"}, {"n_centers": 60})
    )
    assert centred.objective_ == pytest.approx(exact.objective_, rel=1e-4)


def test_streaming_reaches_the_optimum_over_all_rows(rng):
    X = rng.uniform(size=(70_000, 2))
    y, weight = wave(X) + rng.standard_normal(70_000), rng.integers(0, 4, 70_000)
    model = RobustKernelRegressor("squared", **FIXED, n_centers=20).fit(X, y, weight)
    function = model._predictor.models[0].solution.function
    centres = function.centres * 0.6 + function.kernel.expansion.knot
    design = np.c_[gram("gaussian", X, centres, 0.6), np.ones(len(X))]
    penalty = np.pad(gram("gaussian", centres, centres, 0.6), (0, 1)) * 1e-5 * weight.sum()
    coef = np.linalg.solve(design.T * weight @ design + penalty, design.T * weight @ y)
    np.testing.assert_allclose(model.predict(X[:500]), design[:500] @ coef, atol=1e-5)


@pytest.mark.parametrize("kernel", KERNELS[:4])
@pytest.mark.parametrize(("loss", "clip"), [("cauchy", 1.2), ("absolute", None), ("tukey", None)])
def test_streamed_losses_kernels_and_clips(rng, kernel, loss, clip):
    X = rng.uniform(size=(12_000, 1))
    truth = wave(X) if clip is None else np.clip(wave(X), -clip, clip)
    model = RobustKernelRegressor(loss, kernel=kernel, **FIXED, n_centers=40, clip=clip)
    assert rmse(model.fit(X, truth + 0.1 * rng.standard_cauchy(12_000)).predict(X), truth) < 0.025


def test_streamed_quantile(rng):
    X, y = noisy_wave(rng, 60_000)
    model = RobustKernelRegressor(losses.Quantile(0.8), bandwidth=0.6, regularization=1e-7)
    assert np.mean(y < model.fit(X, y).predict(X)) == pytest.approx(0.8, abs=0.005)


def test_a_memory_map_sorted_by_its_target_fits_by_default(rng, tmp_path):
    X, y = noisy_wave(rng, 100_000)
    y[:10_000] += 30
    order = np.argsort(y)
    np.save(tmp_path / "x.npy", X[order].astype(np.float32))
    model = RobustKernelRegressor().fit(np.load(tmp_path / "x.npy", mmap_mode="r"), y[order])
    assert model.solver_ == "nystrom"
    assert rmse(model.predict(X[:2000]), wave(X[:2000])) < 0.005
    assert model.outliers_[order < 10_000].mean() > 0.99


def test_the_kernel_block_is_never_stored(rng):
    X, y = noisy_wave(rng, 200_000, 6)
    tracemalloc.start()
    RobustKernelRegressor(**FIXED, n_centers=400).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200_000 * 400 * 4 / 2


def test_detail_too_fine_for_a_random_sample_is_found(rng):
    t = np.linspace(0, 1, 15_000)
    truth = np.sin(2 * np.pi * 300 * t) + 3 * t
    model = RobustKernelRegressor().fit(t[:, None], truth + 0.1 * rng.standard_cauchy(len(t)))
    assert rmse(model.predict(t[:, None]), truth) < 0.06


@pytest.fixture
def passes(monkeypatch):
    made, total = [], ArrayRows.sum
    monkeypatch.setattr(ArrayRows, "sum", lambda *given: made.append(given[1]) or total(*given))
    return made


def test_rows_far_out_cost_few_passes_and_no_accuracy(rng, passes, monkeypatch):
    X, new = rng.standard_t(4, (2, 100_000, 2))
    y = np.sin(X).sum(axis=1) + 0.1 * rng.standard_normal(len(X))
    model = RobustKernelRegressor("squared", bandwidth=2, regularization=1e-8, n_centers=150)
    converged = clone(model).fit(X, y).predict(new)
    assert len(passes) < 40
    passes.clear()
    monkeypatch.setattr(streaming, "CHEAP_PASS", 0)
    early = model.fit(X, y).predict(new)
    assert sum(each.stride == 1 for each in passes) <= 4
    truth = np.sin(new).sum(axis=1)
    assert rmse(early, truth) < 1.02 * rmse(converged, truth)


@pytest.mark.parametrize(("width", "precision"), [(0.3, "float32"), (1, "float64")])
def test_single_precision_is_used_where_it_is_enough(rng, passes, monkeypatch, width, precision):
    X = rng.uniform(size=(20_000, 2))
    y = wave(X) + 0.1 * rng.standard_normal(len(X))
    model = RobustKernelRegressor("squared", bandwidth=width, regularization=1e-5, n_centers=60)
    converged = clone(model).fit(X, y).predict(X)
    monkeypatch.setattr(streaming, "CHEAP_PASS", 0)
    assert rmse(model.fit(X, y).predict(X), wave(X)) < 1.05 * rmse(converged, wave(X))
    assert passes[-1].precision == precision
