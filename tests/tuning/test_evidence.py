import numpy as np
import pytest
from scipy.stats import multivariate_normal

from steadfit._data.columns import Column
from steadfit._model.layout import lay_out
from steadfit._tuning.evidence import Covariance, Evidence
from steadfit._tuning.families import Family, Mechanisms


def test_every_derivative_matches_differences_of_the_dense_evidence(rng):
    codes = np.column_stack([rng.lognormal(size=(60, 3)), rng.integers(3, size=60)])
    columns = (Column("a"), Column("b"), Column("c"), Column("d", "category", ("x", "y", "z")))
    layout = lay_out(codes, columns, 4)
    family = Family(layout, np.zeros(len(layout.role)), Mechanisms())
    groups = family.groups(1.0).items()
    values = {name: group.start + 0.2 * rng.normal(size=len(group.start)) for name, group in groups}
    y, noise = rng.normal(size=60), rng.uniform(0.1, 0.3, 60)

    def dense(values):
        features, kernel = family.member(values)[:2]
        z, basis = features(codes)
        return kernel(z, z) + basis @ basis.T + np.diag(noise)

    member = family.member(values)
    evidence = Evidence(Covariance(member.kernel, *member.features(codes), False), noise, y)
    evidence.invert()
    slopes, effects = family.differentiate(member, member.features.expand(codes), evidence)
    for name, value in values.items():
        for index, step in enumerate(1e-4 * np.eye(len(value))):
            up, down = dense(values | {name: value + step}), dense(values | {name: value - step})
            rise = multivariate_normal(cov=up).logpdf(y) - multivariate_normal(cov=down).logpdf(y)
            assert slopes[name][index] == pytest.approx(rise / 2e-4, abs=2e-3), name
            expected = (up - down) / 2e-4 @ evidence.dual
            np.testing.assert_allclose(effects[name][:, index], expected, atol=2e-3)
