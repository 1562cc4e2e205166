import numpy as np
import pytest
from scipy import stats
from sklearn.datasets import make_friedman1

from steadfit.datasets import NOISES, friedman1, holder, make_problem, noise, noise_quantile


def mirrored(one_sided, transform=lambda size: size):
    return lambda t: 0.5 + np.sign(t) * one_sided.cdf(transform(np.abs(t))) / 2


DISTRIBUTIONS = [
    ("gaussian", 1.5, stats.norm.cdf),
    ("laplace", 1.5, stats.laplace.cdf),
    ("cauchy", 1.5, stats.cauchy.cdf),
    *[("student_t", a, stats.t(a).cdf) for a in (0.5, 3)],
    *[("pareto", a, mirrored(stats.lomax(a))) for a in (0.1, 1, 4)],
    *[("log_pareto", a, mirrored(stats.lomax(a), np.log1p)) for a in (1.5, 3)],
]


@pytest.mark.parametrize(("kind", "tail_index", "cdf"), DISTRIBUTIONS)
def test_noise_follows_scipy(kind, tail_index, cdf):
    draws = noise(kind, 20_000, tail_index=tail_index, random_state=0)
    assert stats.kstest(draws, cdf).pvalue > 0.01
    ranks = np.array([1e-4, 0.01, 0.3, 0.5, 0.6, 0.999])
    assert cdf(noise_quantile(kind, ranks, tail_index=tail_index)) == pytest.approx(ranks)


@pytest.mark.parametrize("kind", NOISES)
def test_the_extremes_are_finite(kind):
    assert noise_quantile(kind, [0, 1]).tolist() == [-1e300, 1e300]


def test_scaled_noise_beyond_the_largest_float_stays_finite():
    y = make_problem(noise="pareto", tail_index=0.001, noise_scale=1e20, random_state=0).y
    assert np.abs(y).max() == 1e300


def test_a_seed_fixes_the_draws():
    first, again, other = (noise("cauchy", (3, 2), random_state=seed) for seed in (0, 0, 1))
    assert first.shape == (3, 2)
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("features", [5, 300])
def test_friedman1_matches_scikit_learn(features):
    X, y = make_friedman1(50, features, random_state=0)
    assert friedman1(X) == pytest.approx(y)


def test_friedman1_holds_absent_features_at_one_half():
    X, _, truth = make_problem("friedman1", 50, 1, random_state=0)
    assert truth == pytest.approx(10 * np.sin(np.pi * X[:, 0] / 2) + 7.5)


@pytest.mark.parametrize("direction", [[1], [1, 0], [0, 1], [0.6, 0.8]])
@pytest.mark.parametrize("smoothness", [0.5, 0.75, 1.5])
def test_second_differences_shrink_with_the_holder_exponent(smoothness, direction, rng):
    X = rng.random((1000, len(direction)))
    lengths = np.geomspace(1e-4, 0.05, 8)
    sizes = [
        np.std(holder(X + h, smoothness) - 2 * holder(X, smoothness) + holder(X - h, smoothness))
        for h in np.outer(lengths, direction)
    ]
    assert np.polyfit(np.log(lengths), np.log(sizes), 1)[0] == pytest.approx(smoothness, abs=0.05)


@pytest.mark.parametrize("features", [1, 2])
def test_holder_peaks_at_one(features, rng):
    assert holder(np.full((1, features), 1 / 3)) == pytest.approx(1)
    assert np.abs(holder(rng.random((2000, features)))).max() <= 1


def test_a_problem_is_its_function_plus_scaled_noise():
    settings = {"smoothness": 0.7, "noise": "student_t", "tail_index": 4, "noise_scale": 0.3}
    X, y, truth = make_problem("holder", 10_000, 2, random_state=0, **settings)
    assert np.array_equal(truth, holder(X, 0.7))
    assert stats.kstest(X.ravel(), "uniform").pvalue > 0.01
    assert stats.kstest(y - truth, stats.t(4, scale=0.3).cdf).pvalue > 0.01


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"function": "sine"}, "'friedman1' or 'holder'"),
        ({"noise": "pink"}, "one of gaussian"),
        ({"noise": "pareto", "tail_index": 0}, "above 0"),
        ({"noise": "log_pareto", "tail_index": 1}, "above 1"),
        ({"noise_scale": -1}, "noise_scale"),
        ({"n_samples": 0}, "at least 1"),
        ({"function": "holder", "n_features": 3}, "one or two columns"),
        ({"function": "holder", "smoothness": 0}, "smoothness"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        make_problem(**settings)


def test_a_probability_above_one_is_refused():
    with pytest.raises(ValueError, match="between 0 and 1"):
        noise_quantile("cauchy", 1.5)
