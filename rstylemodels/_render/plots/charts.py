"""Whole charts that several models share."""

from __future__ import annotations

import pandas as pd
from matplotlib.axes import Axes

from rstylemodels._render.plots import canvas
from rstylemodels._render.plots.style import Style


def ranked_axes(count: int, panel_count: int, style: Style, width: float = 4) -> list[Axes]:
    """Panels side by side, each `width` inches, and tall enough for a list of `count` names."""
    size = (2 + width * panel_count, max(1.4 + 0.21 * count, 2.5))
    return style.panels(panel_count, size=size, columns=panel_count)


def bars(values: pd.Series, xlab: str, style: Style | None = None) -> Axes:
    """Horizontal bars, the first item on top."""
    style = style or Style()
    [panel] = ranked_axes(len(values), 1, style)
    places = range(len(values))
    panel.barh(places, values, color=[style.colour(k, "#4a90c4") for k in places])
    panel.set_yticks(places, list(values.index), parse_math=False)
    panel.set_ylim(len(values) - 0.4, -0.6)
    canvas.label(panel, xlab, None)
    return panel


def error_curves(
    curves: pd.DataFrame,
    xlab: str,
    ylab: str,
    style: Style,
    best: int | None = None,
    errors: pd.DataFrame | None = None,
) -> Axes:
    """A line for each column, in a band if `errors` has that column too, and a mark at `best`."""
    [panel] = style.panels(1)
    lines = []
    for k, (name, curve) in enumerate(curves.items()):
        dashes = "-" if k == 0 else ("--", ":", "-.")[(k - 1) % 3]
        look = style.line(k, color=canvas.colour("col", k + 1), linestyle=dashes, linewidth=1.2)
        lines += panel.plot(curve, **look)
        if errors is not None and name in errors:
            band = curve - errors[name], curve + errors[name]
            panel.fill_between(curves.index, *band, color=look["color"], alpha=0.15, linewidth=0)
    if len(lines) > 1 or not ylab:
        canvas.legend(panel, lines, list(curves), ncols=-(-len(lines) // 10))
    if best is not None:
        panel.axvline(best, color=canvas.PALETTE[3], linestyle="--", linewidth=1)
    canvas.label(panel, xlab, ylab)
    return panel
