"""Draw the README's picture: `python docs/images/draw_headline.py`."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from steadfit import RobustKernelRegressor, plots

rng = np.random.default_rng(1)
X = np.linspace(0, 10, 400)[:, None]
truth = np.sin(X[:, 0]) + 1.5 * np.exp(-(((X[:, 0] - 7) / 0.2) ** 2))
y = truth + 0.08 * rng.standard_normal(400)
y[rng.choice(400, 60, replace=False)] += rng.uniform(1, 6, 60)
y[150:160] = 2.5

figure, ax = plt.subplots(figsize=(8, 3.2), layout="constrained")
plots.fit(RobustKernelRegressor().fit(X, y), X, y, ax=ax)
squares = RobustKernelRegressor("squared").fit(X, y).predict(X)
ax.plot(X, squares, "--", color="black", linewidth=1.2)
ax.annotate("least squares", (X[325, 0], squares[325]), (0, 6), textcoords="offset points")
ax.set(xlabel="", ylabel="")
figure.savefig(Path(__file__).with_name("headline.png"), dpi=100)
