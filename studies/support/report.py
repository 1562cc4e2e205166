"""What a study hands back: Markdown tables and one picture."""

from collections.abc import Iterable, Sequence
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from PIL import Image


class Report(NamedTuple):
    tables: list[str]
    figure: Figure

    def save(self, path: Path) -> None:
        full_colour = BytesIO()
        self.figure.savefig(full_colour, format="png", dpi=100)
        path.parent.mkdir(parents=True, exist_ok=True)
        # A palette makes the file a third of the size.
        image = Image.open(full_colour).convert("RGB")
        image.quantize(256, Image.Quantize.FASTOCTREE).save(path, optimize=True)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Return a Markdown table, with floats to three significant digits."""
    cells = [[f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in r] for r in rows]
    return "\n".join(f"| {' | '.join(r)} |" for r in [header, ["---"] * len(header), *cells])


def panels(rows: int, columns: int, **sharing: object) -> tuple[Figure, np.ndarray]:
    """Return a figure and its axes, row by row."""
    figure = Figure(figsize=(10, 0.6 + 3 * rows), layout="constrained")
    axes = figure.subplots(rows, columns, squeeze=False, **sharing).ravel()
    for axis in axes:
        axis.spines[["top", "right"]].set_visible(False)
    return figure, axes


def legend_below(figure: Figure) -> None:
    """Name the first panel's lines under the whole figure."""
    lines, names = figure.axes[0].get_legend_handles_labels()
    figure.legend(lines, names, loc="outside lower center", ncols=len(names), frameon=False)
