"""Draw means or contrasts with their intervals."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from rstylemodels._base.arrays import FloatArray
from rstylemodels._inference.means.linear_functions import LinearFunctions
from rstylemodels._inference.means.summaries import SummaryOptions
from rstylemodels._inference.means.text import label_cells, rows_by
from rstylemodels._render.plots import canvas


def plot_intervals(
    table: pd.DataFrame,
    functions: LinearFunctions,
    options: SummaryOptions,
    *,
    horizontal: bool,
    xlab: str | None,
    ylab: str | None,
    main: str | None,
    ax: Any,
) -> Any:
    count = functions.labels.shape[1]
    varying = [str(name) for name in table.columns[:count] if name not in options.by]
    cells = {name: label_cells(table[name], 4) for name in table.columns[:count]}
    names = [" ".join(cells[name][i].strip() for name in varying) for i in range(len(table))]
    estimates, _, _, lower, upper = table.iloc[:, count:].to_numpy(dtype=float).T
    titles = str(table.columns[count]), ":".join(varying)
    across, up = titles if horizontal else titles[::-1]
    groups = rows_by(table, options.by)
    axes = _panels(len(groups), max(map(len, groups)), horizontal, ax)
    for panel, rows in zip(axes, groups, strict=True):
        limits = lower[rows], upper[rows]
        _draw(panel, [names[i] for i in rows], estimates[rows], limits, horizontal)
        group = ", ".join(f"{name} = {cells[name][rows[0]].strip()}" for name in options.by)
        title = ": ".join(filter(None, [main, group])) or None
        canvas.label(panel, across if xlab is None else xlab, up if ylab is None else ylab, title)
    for panel in axes[1:]:
        if horizontal:
            panel.sharex(axes[0])
        else:
            panel.sharey(axes[0])
    axes[0].autoscale(axis="x" if horizontal else "y")
    return canvas.returned(axes)


def _panels(count: int, rows: int, horizontal: bool, ax: Any) -> list[Axes]:
    if horizontal and count <= 3:
        return canvas.ranked_axes(rows + 2, count, ax)
    return canvas.panels(count, ax)


def _draw(
    panel: Axes,
    names: list[str],
    estimates: FloatArray,
    limits: tuple[FloatArray, FloatArray],
    horizontal: bool,
) -> None:
    places = np.arange(len(names))
    names = [f"{n} (nonEst)" if np.isnan(e) else n for n, e in zip(names, estimates, strict=True)]
    bar: dict[str, Any] = {"color": "#4a90c4", "alpha": 0.5, "linewidth": 6}
    if horizontal:
        panel.hlines(places, *limits, **bar)
        panel.plot(estimates, places, "o", color="black")
        panel.set_yticks(places, names, parse_math=False)
        panel.set_ylim(-0.6, len(names) - 0.4)
    else:
        panel.vlines(places, *limits, **bar)
        panel.plot(places, estimates, "o", color="black")
        canvas.name_ticks(panel, names)
        panel.set_xlim(-0.6, len(names) - 0.4)
