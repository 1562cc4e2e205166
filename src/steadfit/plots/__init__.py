"""Matplotlib pictures of a fit. Each function draws on `ax`, or a new figure, and returns it."""

from steadfit.plots._effects import effect, effects
from steadfit.plots._fit import fit
from steadfit.plots._losses import losses
from steadfit.plots._residuals import residuals

__all__ = ["effect", "effects", "fit", "losses", "residuals"]
