"""Apply the graphical arguments that concern a panel's frame: its titles, limits and axes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib import dates, ticker
from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh
from matplotlib.text import Text

from rstylemodels._render.plots import canvas
from rstylemodels._render.plots.notebook import show_as_figure

if TYPE_CHECKING:
    from rstylemodels._render.plots.style import Style

# The sides that each `bty` draws, which the character resembles.
_BOXES = {
    "o": ("left", "bottom", "right", "top"),
    "l": ("left", "bottom"),
    "7": ("top", "right"),
    "c": ("top", "left", "bottom"),
    "u": ("left", "bottom", "right"),
    "]": ("top", "right", "bottom"),
    "n": (),
}


def finish(style: Style) -> None:
    given = style.given
    for restore in style.restorers:
        restore()
    for k, panel in enumerate(style.axes):
        canvas.label(panel, style.item("xlab", k), style.item("ylab", k), style.item("main", k))
        if subtitle := style.item("sub", k):
            _restyle(_subtitle(panel, subtitle), given, "sub")
        _restyle(panel.title, given, "main")
        if panel.axison or panel.name == "3d":  # a diagram has no axes to act on
            _finish_axes(panel, given)
        show_as_figure(panel)


def _finish_axes(panel: Axes, given: Mapping[str, Any]) -> None:
    for name in "xy":
        if name in given.get("log", "") and panel.name != "3d":
            _make_logarithmic(panel, name)
        if f"{name}lim" in given:
            _set_limits(panel, name, given)
        for each in (panel, *panel.child_axes):
            _restyle_axis(each, name, given)
    if given.get("asp") and panel.name != "3d":
        panel.set_aspect(given["asp"], adjustable="box")
    if box := given.get("bty", None if given.get("axes", True) else "n"):
        for each in (panel, *panel.child_axes):
            for side, spine in each.spines.items():
                spine.set_visible(side in _BOXES[box])


def _subtitle(panel: Axes, text: str) -> Text:
    above: Any = panel.xaxis.label if panel.axison else "axes fraction"
    return panel.annotate(
        text,
        (0.5, 0),
        (0, -5),
        xycoords=above,
        textcoords="offset points",
        ha="center",
        va="top",
        parse_math=False,
    )


def _restyle(text: Text, given: Mapping[str, Any], part: str) -> None:
    if f"cex_{part}" in given:
        text.set_fontsize(text.get_fontproperties().get_size_in_points() * given[f"cex_{part}"])
    if f"col_{part}" in given:
        text.set_color(given[f"col_{part}"])
    if font := given.get(f"font_{part}"):
        text.set_fontweight("bold" if font in (2, 4) else "normal")
        text.set_fontstyle("italic" if font > 2 else "normal")


def _restyle_axis(panel: Any, name: str, given: Mapping[str, Any]) -> None:
    """A tick that is made later copies the look of the first."""
    axis = panel.xaxis if name == "x" else panel.yaxis
    _restyle(axis.label, given, "lab")
    if given.get(f"{name}axt") == "n" or not given.get("axes", True):
        axis.set_ticks([])
        axis.set_ticks([], minor=True)
    if not given.keys() & {"las", "cex_axis", "col_axis", "font_axis"}:
        return
    for text in axis.get_ticklabels():
        _restyle(text, given, "axis")
        if "las" in given:
            is_upright = given["las"] in ((2, 3) if name == "x" else (0, 3))
            text.set_rotation(90 * is_upright)
            text.set(**{"ha": "center"} if name == "x" else {"va": "center"})


def _make_logarithmic(panel: Axes, name: str) -> None:
    """With ticks in plain numbers, as R's are."""
    axis = panel.xaxis if name == "x" else panel.yaxis
    if axis.get_scale() == "log":
        return
    if max(axis.get_data_interval()) <= 0:
        raise ValueError(f"log={name!r} needs positive values, but the {name} axis has none.")
    if min(axis.get_view_interval()) <= 0:
        panel.autoscale(axis=name)  # type: ignore[arg-type]
    locator, formatter = axis.get_major_locator(), axis.get_major_formatter()
    panel.set(**{f"{name}scale": "log"})
    if isinstance(formatter, ticker.ScalarFormatter):
        locator, formatter = _LogTicks(), ticker.StrMethodFormatter("{x:g}")
    axis.set_major_locator(locator)
    axis.set_major_formatter(formatter)
    axis.set_minor_locator(ticker.NullLocator())


class _LogTicks(ticker.LogLocator):
    """Powers of ten; over a few of them also 2 and 5 times each; and within one, even steps."""

    def tick_values(self, vmin: float, vmax: float) -> Any:
        low, high = sorted((vmin, vmax))
        if high < 10 * low:
            return ticker.MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(low, high)
        multiples = (1, 2, 5) if high < 1000 * low else (1,)
        return ticker.LogLocator(subs=multiples, numticks=9).tick_values(low, high)


def _set_limits(panel: Axes, name: str, given: Mapping[str, Any]) -> None:
    """As in R, the range grows by 4% at each end, unless an image fills it."""
    axis = panel.xaxis if name == "x" else panel.yaxis
    argument = f"{name}lim"
    ends = given[argument]
    if not all(isinstance(end, float) for end in ends):
        if not isinstance(axis.get_major_locator(), dates.DateLocator):
            raise TypeError(f"{argument} needs two numbers, not {list(ends)!r}.")
        ends = [dates.date2num(pd.Timestamp(end)) for end in ends]
    if axis.get_scale() == "log" and min(ends) <= 0:
        raise ValueError(f"{argument} must be positive on a logarithmic axis.")
    has_image = panel.images or any(isinstance(c, QuadMesh) for c in panel.collections)
    if given.get(f"{name}axs", "i" if has_image else "r") == "r":
        scale = axis.get_transform()
        start, end = scale.transform(np.array(ends))
        ends = scale.inverted().transform([start, end] + 0.04 * (end - start) * np.array([-1, 1]))
    panel.set(**{argument: tuple(ends)})
