"""What a search has found, in the terms that a specification needs."""

from dataclasses import replace

import numpy as np

from steadfit.curve import Curve
from steadfit.linalg.backend import Floats
from steadfit.linalg.quantiles import quantile
from steadfit.spec import Weighting
from steadfit.tuning.evidence import Evidence
from steadfit.tuning.matching import Residuals, least_noise
from steadfit.tuning.search import Search


class Findings:
    """The noise is read off the densest blocks, which are most like the whole table."""

    def __init__(self, search: Search) -> None:
        self.search, self.rows, self.values = search, search.rows, search.here.values
        dense = np.concatenate(search.large[1:] or search.large)
        self.unit = self.rows.straight.unit
        self.target = self.rows.target(self.values["bend"])
        self.kernel = search.here.member.kernel
        self.residuals = Residuals(self.rows.residual[dense], self.rows.weight[dense])
        self.noise = float(np.median(self.rows.variance(self.values)))
        self.doubt = float(np.median(self.rows.doubt[dense]))
        self.pilot_error = float(np.median(self.rows.doubt[search.large[0]])) ** 0.5

    @property
    def inflation(self) -> float:
        """By what factor held-out residuals overstate the variance of the noise."""
        return 1 + self.doubt / self.noise

    @property
    def optimism(self) -> float:
        """By what factor new squared errors exceed held-out ones, which the tuning has seen."""
        return 1 + 2 * self.search.ascent.freedom / len(self.rows.y)

    def errors(self) -> Floats:
        """Return the errors to expect on rows like the search's, in units of the target."""
        y = self.rows.y
        held_out = self.rows.bent(self.values["bend"])[0] - self.rows.residual
        return (y - self.target.inverse(held_out)).clip(-1e100, 1e100) * self.optimism**0.5

    @property
    def prior_variance(self) -> float:
        """The mean of k(x, x)."""
        basis = self.search.here.member.features.basis(self.search.expanded)
        return self.kernel.amplitude + float(np.vdot(basis, basis)) / len(basis)

    def weighting(self, count: float) -> Weighting:
        rows, profile = self.rows, self.rows.profile(self.values)
        least = least_noise(self.prior_variance, count)
        profile = replace(profile, floor=max(profile.floor, least))
        tied_variance = float(rows.tied_variance)
        return Weighting(profile, rows.law, self.noise, self.doubt, rows.ties, tied_variance)

    def quantile_shift(self, level: float) -> Floats:
        """Return how far a quantile lies from the curve at each row, in the user's units."""
        deviation = np.sqrt(self.rows.variance(self.values))
        standard = quantile(self.rows.residual / deviation, level, self.rows.valid + 1e-9)
        return self.unit * deviation * standard

    def bandwidth(self) -> Floats:
        """Return each column's bandwidth in its own units; infinite for one that never varies."""
        family = self.search.family
        spread, inverse = family.layout.spread, np.zeros(len(family.layout.spread))
        logarithms = family.by_bandwidth @ self.values["bandwidth"]
        inverse[family.layout.coordinate_column] = np.exp(logarithms)
        return np.divide(spread, inverse, out=np.full(len(inverse), np.inf), where=inverse > 0)

    def pilot(self) -> Curve:
        """Return the fit to the first block of rows."""
        member, rows = self.search.here.member, self.search.large[0]
        block, (y, noise) = self.search.covariance(member, rows), self.rows.seen(self.values)
        dual, intercept = Evidence(block, noise[rows], y[rows]).coefficients()
        coef = dual @ block.basis
        return Curve(member.features, self.kernel, block.coordinates, dual, coef, intercept)
