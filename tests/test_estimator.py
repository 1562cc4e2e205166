import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from steadfit import RobustKernelRegressor, losses, metrics
from tests.references import KERNELS, gram, noisy_wave, rmse, wave


@parametrize_with_checks([RobustKernelRegressor()])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_grid_search_finds_a_robust_threshold(rng):
    model = RobustKernelRegressor("huber", bandwidth=2.0, regularization=1e-4)
    grid = {"robustkernelregressor__loss_scale": [0.2, 1000.0]}
    search = GridSearchCV(
        make_pipeline(StandardScaler(), model), grid, scoring=metrics.cauchy_scorer
    )
    assert search.fit(*noisy_wave(rng, 200)).best_index_ == 0


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("loss", ["cauchy", "huber"])
def test_a_refit_from_the_attributes_is_the_same_fit(rng, kernel, loss):
    X, y = noisy_wave(rng, 120)
    y += 3 * X[:, 0]
    first = RobustKernelRegressor(loss, kernel=kernel).fit(X, y)
    names = ["loss_scale", "regularization", "clip"] + ["bandwidth"] * (kernel != "linear")
    given = {name: getattr(first, f"{name}_") for name in names}
    second = RobustKernelRegressor(loss, kernel=kernel, **given).fit(X, y)
    np.testing.assert_allclose(second.predict(X), first.predict(X), atol=1e-4)


@pytest.mark.parametrize(
    "given",
    [{"loss_scale": 0.3}, {"bandwidth": [0.5, 2.0]}, {"regularization": 1e-4}, {"clip": (-5, 5)}],
)
def test_whatever_is_given_is_used_and_the_rest_is_learned(rng, given):
    X, y = noisy_wave(rng, 250)
    model = RobustKernelRegressor(**given).fit(X, y)
    for name, value in given.items():
        np.testing.assert_array_equal(getattr(model, f"{name}_"), value)
    assert rmse(model.predict(X), wave(X)) < 0.08


def test_dual_coefficients_are_in_row_order(rng):
    X, y = noisy_wave(rng, 60)
    X, y, weight = np.r_[X, X[:5]], np.r_[y, y[:5]], rng.integers(0, 3, 65)
    model = RobustKernelRegressor(kernel="laplace", bandwidth=0.7, clip=None).fit(X, y, weight)
    expected = gram("laplace", X, X, 0.7) @ model.dual_coef_ + model.intercept_
    np.testing.assert_allclose(model.predict(X), expected, atol=1e-6)
    assert not model.dual_coef_[weight == 0].any()


def test_a_percentile_is_of_the_default_fits_residuals(rng):
    X, y = noisy_wave(rng, 150)
    misfit = np.abs(y - RobustKernelRegressor().fit(X, y).predict(X))
    model = RobustKernelRegressor("huber", loss_scale="p87.5").fit(X, y)
    assert model.loss_scale_ == pytest.approx(
        np.percentile(misfit, 87.5, method="inverted_cdf"), rel=1e-4
    )
    assert RobustKernelRegressor("huber", loss_scale="p75").fit(X, np.ones(150)).loss_scale_ > 0


@pytest.mark.parametrize("clip", ["auto", 3.0])
def test_the_theoretical_scale_is_four_m(rng, clip):
    model = RobustKernelRegressor(loss_scale="theory", clip=clip).fit(*noisy_wave(rng, 100))
    assert model.loss_scale_ == pytest.approx(2 * (model.clip_[1] - model.clip_[0]))


def test_automatic_bounds_follow_the_centre_and_grow_slowly(rng):
    model, widths = RobustKernelRegressor(loss_scale=0.2, bandwidth=0.5, regularization=1e-5), []
    for rows in (300, 3000):
        X, y = noisy_wave(rng, rows)
        low, high = model.fit(X, y + 1000).clip_
        assert 990 < low < 999
        assert 1002 < high < 1010
        widths.append(high - low)
    assert 1.1 < widths[1] / widths[0] < 1.6


def test_each_output_is_tuned_alone_and_may_have_gaps(rng):
    X, y = noisy_wave(rng, 150)
    other = np.where(rng.random(150) < 0.2, np.nan, 1e6 * X[:, 0] ** 2)
    both = RobustKernelRegressor().fit(X, np.c_[y, other])
    known = ~np.isnan(other)
    alone = RobustKernelRegressor().fit(X[known], other[known])
    np.testing.assert_allclose(both.predict(X)[:, 1], alone.predict(X))
    assert both.loss_scale_[1] == alone.loss_scale_
    assert both.predict_interval(X).shape == (150, 2, 2)
    assert both.outliers_.shape == (150, 2)
    assert not both.outliers_[~known, 1].any()
    with pytest.raises(ValueError, match="'y1' has no value"):
        both.fit(X, np.c_[y, np.full(150, np.nan)])


@pytest.mark.parametrize(
    "bad",
    [
        {"loss": "l2"},
        {"loss_scale": "p0"},
        {"loss_scale": -1},
        {"loss_scale": 1.0, "loss": losses.Huber(2)},
        {"kernel": "rbf"},
        {"bandwidth": [1, 2, 3]},
        {"regularization": 0},
        {"clip": (2, 1)},
        {"fit_intercept": "yes"},
        {"solver": "cg"},
        {"n_centers": 0.5},
        {"random_state": "a"},
    ],
)
def test_a_bad_option_is_named(rng, bad):
    with pytest.raises(ValueError, match=f"^{next(iter(bad))} must be"):
        RobustKernelRegressor(**bad).fit(*noisy_wave(rng, 10))


@pytest.mark.parametrize(
    ("where", "value", "message"),
    [
        ("y", np.nan, "NaN in row 7"),
        ("y", -np.inf, "infinity in row 7"),
        ("X", np.inf, "column 'x0', row 7"),
        ("sample_weight", -1, "sample_weight is -1.0 in row 7"),
    ],
)
def test_a_bad_value_is_located(rng, where, value, message):
    data = dict(zip("Xy", noisy_wave(rng, 10), strict=True), sample_weight=np.ones(10))
    data[where][7] = value
    with pytest.raises(ValueError, match=message):
        RobustKernelRegressor().fit(**data)


def test_the_summary_lists_each_outputs_terms_and_noise_as_text(rng):
    X, y = noisy_wave(rng, 120)
    frame = pd.DataFrame({"load\x1b[2J": X[:, 0], "rig": np.where(X[:, 1] > 0.5, "a\nb", "c")})
    model = RobustKernelRegressor().fit(frame, pd.DataFrame({"strain": y, "heat": 100 * y}))
    strain, heat = model.summary().split("\n\n")
    assert (strain.split()[0], heat.split()[0]) == ("strain", "heat")
    assert "linear(load\\x1b[2J): slope" in heat
    assert "group(rig): effects a\\nb" in heat
    assert model.noise_[1].scale == pytest.approx(100 * model.noise_[0].scale, rel=1e-3)
    assert [term.kind for term in model.terms_[0]] == [
        "gaussian",
        "matern32",
        "curve",
        "linear",
        "group",
    ]
    assert not hasattr(RobustKernelRegressor(), "terms_")
