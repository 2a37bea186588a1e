"""Plots of an xgboost model's log, and of its importances."""

from __future__ import annotations

from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from rstylemodels._base.errors import choose, whole_number
from rstylemodels._r.arguments import r_function
from rstylemodels._render.plots import canvas


def plot_log(log: pd.DataFrame, best: int | None, ax: Any) -> Axes:
    curves = log[[name for name in log.columns[1:] if not name.endswith("_std")]]
    panel = canvas.error_curves(curves, "round", "", ax)
    for line, (name, mean) in zip(panel.lines, curves.items(), strict=True):
        if name.endswith("_mean"):
            sd = log[name.removesuffix("mean") + "std"]
            panel.fill_between(
                log["iter"],
                mean - sd,
                mean + sd,
                color=line.get_color(),
                alpha=0.15,
                linewidth=0,
            )
    if best is not None:
        panel.axvline(best, color=canvas.PALETTE[3], linestyle="--", linewidth=1)
    return panel


@r_function
def xgb_plot_importance(
    importance_matrix: pd.DataFrame,
    top_n: int | None = None,
    measure: str = "Gain",
    *,
    ax: Any = None,
) -> Axes:
    """Bars for a table from `xgb_importance`.

    >>> ax = xgb_plot_importance(xgb_importance(xgboost("mpg ~ .", data("mtcars"), nrounds=10)))
    """
    if not isinstance(importance_matrix, pd.DataFrame) or "Feature" not in importance_matrix:
        raise TypeError("xgb_plot_importance() needs the table that xgb_importance() gives.")
    column = choose("measure", measure, ("Gain", "Cover", "Frequency"))
    values = importance_matrix.set_index("Feature")[column].sort_values(ascending=False)
    return canvas.bars(
        values if top_n is None else values.iloc[: whole_number("top_n", top_n, 1)], column, ax
    )
