"""The report's pictures, as SVG in data addresses."""

import base64
import io
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self

import matplotlib
import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from steadfit import RobustKernelRegressor, plots
from steadfit._data.training import Targets
from steadfit.cli.fitting import FitResult
from steadfit.cli.report.suspects import only_rows

_MOST_POINTS = 5000
_MOST_EFFECTS = 12
_WIDE, _NARROW, _HEIGHT, _PANEL = 9.0, 4.2, 4.0, (3.9, 2.9)  # inches
# The browser draws the text, so that any script shows; the salt makes reports repeatable.
_STYLE: Any = {"svg.fonttype": "none", "svg.hashsalt": "steadfit", "text.usetex": False}


class Picture(NamedTuple):
    """For wide screens and for narrow ones, on which the wide one's text would be too small."""

    wide: str
    narrow: str


@dataclass(frozen=True)
class Pictures:
    """`X`, `y` and `weights` are a sample of the unflagged rows, and the worst of the flagged."""

    model: RobustKernelRegressor
    output: int
    coverage: float
    X: pl.DataFrame
    y: Targets
    weights: NDArray[np.float64] | None
    thinned: bool

    @classmethod
    def of(
        cls, result: FitResult, output: int, worst_first: NDArray[np.int64], coverage: float
    ) -> Self:
        table, filled = result.table, ~np.isnan(result.y[:, output])
        valid = np.flatnonzero(filled & ~result.flagged[:, output])
        some = np.random.default_rng(0).choice(valid, min(len(valid), _MOST_POINTS), replace=False)
        rows = np.union1d(some, worst_first[:_MOST_POINTS])
        X = only_rows(table.select(table.features), rows).collect(engine="streaming")
        y, weights = result.targets_at(rows), table.weights_at(rows)
        return cls(result.model, output, coverage, X, y, weights, len(rows) < filled.sum())

    def fit(self) -> Picture:
        draw = partial(plots.fit, self.model, self.X, self.y, sample_weight=self.weights)
        return at_both_widths(lambda ax: draw(output=self.output, coverage=self.coverage, ax=ax[0]))

    def effects(self, skip: Sequence[str] = ()) -> list[tuple[str, str]]:
        """The most important features but those to `skip`, each with its picture."""
        names = [name for name in self._ranked() if name not in skip][:_MOST_EFFECTS]
        panels = [_axes(_PANEL)[0] for _ in names]
        plots.effects(
            self.model, self.X, names, output=self.output, coverage=self.coverage, ax=panels
        )
        return [(name, _address(panel)) for name, panel in zip(names, panels, strict=True)]

    def comparison(self, least_squares: RobustKernelRegressor) -> Picture:
        curve = partial(
            plots.effect, X=self.X, feature=self._ranked()[0], output=self.output, coverage=None
        )

        def draw(panels: Sequence[Axes]) -> None:
            (ax,) = panels
            curve(self.model, ax=ax, label="this fit")
            curve(least_squares, ax=ax, label="least squares", color="#a86f00", linestyle="--")

        return at_both_widths(draw)

    def _ranked(self) -> list[str]:
        return [self.X.columns[at] for at in np.argsort(-self.model.feature_importances_)]


def _axes(size: tuple[float, float], count: int = 1) -> list[Axes]:
    figure = Figure(size, layout="constrained")
    return [*figure.subplots(count, squeeze=False).ravel()]


def at_both_widths(
    draw: Callable[[Sequence[Axes]], object], height: float = _HEIGHT, count: int = 1
) -> Picture:
    """`draw` is given so many panels, one above the other."""
    wide, narrow = (_axes((width, height), count) for width in (_WIDE, _NARROW))
    draw(wide)
    draw(narrow)
    return Picture(_address(wide[0]), _address(narrow[0]))


def _address(ax: Axes) -> str:
    drawing = io.BytesIO()
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = ax.get_figure(root=True)
        assert figure is not None
        figure.savefig(drawing, format="svg", dpi=160, metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(drawing.getvalue()).decode()
