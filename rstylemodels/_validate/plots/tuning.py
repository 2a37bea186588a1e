"""The error surface of a grid search."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from rstylemodels._render.plots import canvas
from rstylemodels._render.plots.style import Style, r_plot

if TYPE_CHECKING:
    from rstylemodels._validate.tune import Tuning


@r_plot
def plot(self: Tuning, *, style: Style) -> Axes:
    """The error against one parameter, or as a heat map over two. Values are spaced evenly."""
    if self.performances is None:
        raise ValueError("the errors weren't kept. Tune with performances=True.")
    table = self.performances[self.best_parameters.columns].map(
        lambda v: f"{v:.4g}" if isinstance(v, float) else str(v)
    )
    varied = [name for name in table if table[name].nunique() > 1]
    errors = self.performances["error"]
    if len(varied) not in (1, 2):
        raise ValueError(f"plot shows one or two parameters, but {len(varied)} were varied.")
    [panel] = style.panels(1)
    across, across_names = pd.factorize(table[varied[0]])
    best = int(errors.argmin())
    if len(varied) == 1:
        panel.errorbar(
            across,
            errors,
            self.performances["dispersion"].fillna(0),
            **style.line(marker="o", color="black", markerfacecolor="white"),
        )
    else:
        up, up_names = pd.factorize(table[varied[1]])
        surface = np.full((len(up_names), len(across_names)), np.nan)
        surface[up, across] = errors
        image = panel.imshow(surface, origin="lower", aspect="auto", cmap="Blues_r")
        panel.figure.colorbar(image, ax=panel, label="error")
        panel.plot(across[best], up[best], **style.symbol(marker="*", color="white", markersize=14))
        panel.set_yticks(range(len(up_names)), list(up_names), parse_math=False)
    canvas.name_ticks(panel, list(across_names))
    canvas.label(
        panel,
        varied[0],
        [*varied, "error"][1],
        f"Performance of {self.method}",
    )
    return panel
