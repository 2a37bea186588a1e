"""The plot of Tukey's intervals."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from rstylemodels._render.plots import canvas
from rstylemodels._render.plots.style import Style, r_plot

if TYPE_CHECKING:
    from rstylemodels._models.linear.aov.tukey import TukeyComparisons


@r_plot
def plot(x: TukeyComparisons, *, style: Style) -> Any:
    """Panels side by side, each with its first difference on top."""
    longest = max(len(table) for table in x.values())
    columns = min(len(x), 3)
    rows = -(-len(x) // columns)
    height = float(np.clip(1.4 + 0.21 * longest, 3, 20))
    axes = style.panels(len(x), size=(1.4 + 4 * columns, height * rows), columns=columns)
    for panel, (term, table) in zip(axes, x.items(), strict=True):
        panel.axvline(0, color="0.5", linestyle="--", linewidth=0.8)
        for place, (difference, lower, upper, _) in enumerate(table.to_numpy()):
            look = style.line(place, color="black", linewidth=1.2, marker="|", markersize=7)
            panel.plot([lower, difference, upper], [place] * 3, **look)
        panel.set_yticks(range(len(table)), list(table.index), parse_math=False)
        panel.set_ylim(len(table) - 0.5, -0.5)
        canvas.label(panel, f"Differences in mean levels of {term}", None, x.level_text)
    return canvas.returned(axes)
