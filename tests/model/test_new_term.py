"""A kind of term that the package lacks, defined here and nowhere else, is picked up everywhere."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pytest

import steadfit
from steadfit import RobustKernelRegressor
from steadfit._model import priors
from steadfit._model.summaries import TermSummary
from steadfit._model.terms.base import KINDS, KernelTerm
from tests.references import rmse


def covariance(size, points, rows, stop, out):
    return size * np.exp(rows @ points[:stop].T - 1)


@dataclass(frozen=True)
class Ripple(KernelTerm):
    """size · exp(cos 2π(x − x′) − 1), along the first column."""

    kind = "ripple"
    width = 2
    size: float = 0.5

    @classmethod
    def propose(cls, layout, rows, radius):
        return [cls(np.array([0]))]

    @property
    def variance(self):
        return self.size

    def features(self, X, expanded):
        angle = 2 * np.pi * np.nan_to_num(X[:, 0])
        return np.column_stack([np.cos(angle), np.sin(angle)])

    def against(self, points):
        return partial(covariance, self.size, points)

    def priors(self):
        return {"size": priors.independent(1, 3.0)}

    def moved(self, offsets):
        return replace(self, size=self.size * np.exp(offsets["size"].item()))

    def derivatives(self, X, expanded, dual, inverse):
        points = self.features(X, expanded)
        K = covariance(self.size, points, points, None, None)
        return np.array([(dual @ K @ dual - np.vdot(inverse, K)) / 2]), (K @ dual)[:, None]

    def describe(self, columns, expansion, unit, coef):
        return [TermSummary("ripple", (columns[0].name,), {"std": unit * self.size**0.5})]

    def to_record(self):
        return {"columns": self.columns, "size": self.size}

    @classmethod
    def from_record(cls, record):
        return cls(record["columns"], record["size"])


del KINDS["ripple"]  # defining it has registered it, and other tests must not see it


def truth(X):
    return 3 * np.sin(2 * np.pi * X[:, 0]) + X[:, 1]


@pytest.mark.parametrize(("rows", "options"), [(300, {}), (9000, {"n_centers": 60})])
def test_the_tuner_solvers_bands_summary_and_file_use_it(rng, rows, options, monkeypatch, tmp_path):
    monkeypatch.setitem(KINDS, "ripple", Ripple)
    options = options | {"periods": None}  # or a season of the package's own would do the work
    X, ahead = rng.uniform(0, [10, 1], (rows, 2)), rng.uniform([10, 0], [12, 1], (300, 2))
    y = truth(X) + 0.1 * rng.standard_normal(rows)
    y[:10] += 20
    model = RobustKernelRegressor(**options).fit(X, y)
    assert rmse(model.predict(ahead), truth(ahead)) < 0.1  # no other term repeats a cycle
    band, new = model.predict_interval(ahead), truth(ahead) + 0.1 * rng.standard_normal(300)
    assert 0.8 < np.mean((band[:, 0] < new) & (new < band[:, 1])) < 0.97
    assert model.outliers_[:10].all()
    assert model.feature_importances_[0] > 0.9
    (ripple,) = (term for term in model.terms_ if term.kind == "ripple")
    assert str(ripple) in model.summary()

    steadfit.save(model, tmp_path / "m")
    loaded = steadfit.load(tmp_path / "m")
    np.testing.assert_array_equal(loaded.predict_interval(ahead), band)
    assert loaded.summary() == model.summary()

    idle = RobustKernelRegressor(**options).fit(X, X[:, 1] + 0.1 * rng.standard_normal(rows))
    assert next(t for t in idle.terms_ if t.kind == "ripple").parameters["std"] < 0.05
    assert ripple.parameters["std"] > 1
