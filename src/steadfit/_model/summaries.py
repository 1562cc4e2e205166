"""What a fit has learned, in the user's units."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from steadfit._text import number

_LISTED = 6  # entries of a dict on one line of text


@dataclass(frozen=True)
class TermSummary:
    """One term of a fitted curve. Under a target transform, its sizes hold at the median target.

    Attributes
    ----------
    kind : str
        "linear", "logarithmic", "curve", "group", "step", "peak", or the name of a stationary
        kernel such as "gaussian".
    columns : tuple of str
        The columns that it depends on.
    parameters : dict
        What was learned, in the units of those columns and of the target.
    """

    kind: str
    columns: tuple[str, ...]
    parameters: dict[str, Any]

    def __str__(self) -> str:
        return f"{self.kind}({_text(self.columns)}): {_text(self.parameters, '; ')}"


@dataclass(frozen=True)
class NoiseSummary:
    """The noise around a fitted curve. Under a target transform, sizes hold at the median target.

    Attributes
    ----------
    df : float
        The degrees of freedom of the valid rows' Student-t: 1 is Cauchy, 100 all but Gaussian.
    scale : float
        Its scale at a typical row, in the target's units.
    varies_with : dict
        For a column, or the "fitted value", the largest scale along it over the smallest.
    wrong_below, wrong_above : float
        The estimated shares of wrong values on each side of the curve.
    log_shift : float or None
        The model is of log|y − log_shift| within the range of the data, or of y itself if None.
    placeholders : dict
        For a feature, the values such as −9999 that are taken for a missing cell.
    target_placeholders : tuple of float
        Those of the target. Their rows are left out of the fit, and flagged.
    """

    df: float
    scale: float
    varies_with: dict[str, float]
    wrong_below: float
    wrong_above: float
    log_shift: float | None
    placeholders: dict[str, tuple[float, ...]] = field(default_factory=dict)
    target_placeholders: tuple[float, ...] = ()

    def __str__(self) -> str:
        lines = [
            f"Student-t with {self.df:g} degrees of freedom and scale {number(self.scale)}",
            f"wrong values: {self.wrong_below:.1%} below the curve, {self.wrong_above:.1%} above",
        ]
        if self.varies_with:
            lines.append(f"the scale varies by a factor: {_text(self.varies_with)}")
        if self.log_shift is not None:
            sign = "−" if self.log_shift > 0 else "+"
            lines.append(f"modelled on log|y {sign} {number(abs(self.log_shift))}|")
        for name, values in [("the target", self.target_placeholders), *self.placeholders.items()]:
            if values:
                lines.append(f"placeholders in {name}: {_text(tuple(f'{v:.10g}' for v in values))}")
        return "\n".join(lines)


def _text(value: Any, separator: str = ", ") -> str:
    if isinstance(value, dict):
        pairs = (("missing" if k is None else k, v) for k, v in value.items() if v is not None)
        value = tuple(f"{key} {_text(item)}" for key, item in pairs)
    if isinstance(value, tuple):
        more = [f"and {len(value) - _LISTED:,} more"] * (len(value) > _LISTED)
        return separator.join([*value[:_LISTED], *more])
    if isinstance(value, np.ndarray):
        return f"from {number(value.min())} to {number(value.max())}"
    return value if isinstance(value, str) else number(value)
