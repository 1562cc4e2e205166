"""What a search has found, in the terms that a specification needs."""

from dataclasses import replace

import numpy as np

from steadfit.curve import Curve
from steadfit.linalg.backend import Floats
from steadfit.linalg.quantiles import quantile
from steadfit.spec import Weighting
from steadfit.tuning.evidence import Evidence
from steadfit.tuning.matching import Residuals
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

    def weighting(self) -> Weighting:
        rows, profile = self.rows, self.rows.profile(self.values)
        # With less noise than this beside the kernel, the solver would be lost in rounding.
        profile = replace(profile, floor=max(profile.floor, 1e-10 * self.kernel.amplitude))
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
        dual = Evidence(block, noise[rows], y[rows]).dual
        features, intercept = member.features, block.constant * float(dual.sum())
        return Curve(features, self.kernel, block.coordinates, dual, dual @ block.basis, intercept)
