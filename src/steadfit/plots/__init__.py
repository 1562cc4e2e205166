"""Matplotlib pictures of a fit. Each function draws on `ax`, or a new figure, and returns it."""

from steadfit.plots._effects import effect, effects
from steadfit.plots._fit import fit
from steadfit.plots._losses import losses
from steadfit.plots._residuals import residuals
from steadfit.plots._series import components, residuals_over_time, series

__all__ = [
    "components",
    "effect",
    "effects",
    "fit",
    "losses",
    "residuals",
    "residuals_over_time",
    "series",
]
