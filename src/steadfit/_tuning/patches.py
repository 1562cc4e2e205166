"""A search on given blocks of near rows, whose likelihoods multiply to a composite likelihood."""

from steadfit._linalg.backend import Floats
from steadfit._tuning.marginal_likelihood import MarginalLikelihood
from steadfit._tuning.search import Search

_SLIGHT_GAIN = 2.0


class PatchSearch(Search):
    """Its blocks stay as they are. They may overlap, as each has its own copy of a row."""

    most_rounds = 20

    def schedule(self) -> list[tuple[int, int]]:
        return [(len(self.X), self.most_rounds)]

    def slight_gain(self) -> float:
        return _SLIGHT_GAIN if len(self.large) > 1 else super().slight_gain()

    def derivatives(
        self, blocks: list[MarginalLikelihood], fit_variance: Floats
    ) -> tuple[Floats, Floats, Floats]:
        # A rough term and noise trade off so freely that last round's score would oscillate.
        if len(self.rows.score):
            self.rows.rescore(self.noise_offsets, *self.latest)
        return super().derivatives(blocks, fit_variance)

    def divide(self, size: int) -> None:
        if not self.blocks:
            self.blocks = self.large
            self.covariances = self.covariances_of(self.kernel)
