"""New figures, which spend as little as they can on ticks and on layout."""

from __future__ import annotations

import math
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.gridspec import SubplotParams
from matplotlib.layout_engine import ConstrainedLayoutEngine, LayoutEngine
from matplotlib.ticker import MaxNLocator

from rstylemodels._base.arrays import FloatArray

_NO_LAYOUT: Any = {"figure.autolayout": False, "figure.constrained_layout.use": False}
_MARGIN, _GUTTER = 0.06, 0.14  # inches, around the page and between panels


def new_page(
    size: tuple[float, float], rows: int, columns: int, count: int, projection: str | None = None
) -> list[Axes]:
    """The first `count` panels of a grid, on a figure of `size` inches."""
    margins = _first_guess(size, rows, columns)
    figure = plt.figure(figsize=size, subplotpars=margins, FigureClass=Page)
    grid = figure.add_gridspec(rows, columns)
    axes = [figure.add_subplot(grid[k], projection=projection) for k in range(count)]
    figure.set_layout_engine(_GridLayout(axes, rows, columns))
    for panel in axes:
        for spine in panel.spines.values():
            spine.set_in_layout(False)  # the labels reach further, and are measured anyway
        for axis in (panel.xaxis, panel.yaxis):
            axis.set_major_locator(_RoundTicks())
            axis.isDefault_majloc = True  # so that dates still bring their own
    return axes


def _first_guess(size: tuple[float, float], rows: int, columns: int) -> SubplotParams:
    """Margins a little wider than most labels need, so that one measurement settles the layout."""
    (width, height), across, up = size, 0.9, 1.1  # inches that labels take from each panel
    sides = {"left": 0.75 / width, "right": 1 - 0.15 / width}
    ends = {"bottom": 0.55 / height, "top": 1 - 0.55 / height}
    gaps = {"wspace": across / (width / columns - across), "hspace": up / (height / rows - up)}
    return SubplotParams(**sides, **ends, **gaps)


class Page(Figure):
    """To save a figure that has a layout, matplotlib draws it twice. This one is drawn once."""

    _layout_due: LayoutEngine | None = None

    def savefig(self, *args: Any, **kwargs: Any) -> None:
        engine = self._layout_due = self.get_layout_engine()
        with plt.rc_context(_NO_LAYOUT):
            self.set_layout_engine(None)
            try:
                super().savefig(*args, **kwargs)
            finally:
                self._layout_due = None
                self.set_layout_engine(engine)

    def draw(self, renderer: Any) -> None:
        engine, self._layout_due = self._layout_due, None
        if engine is not None and self.axes:
            engine.execute(self)
        super().draw(renderer)


class _GridLayout(ConstrainedLayoutEngine):
    """Constrained layout measures every label twice. For a plain grid of panels, once will do."""

    def __init__(self, panels: list[Axes], rows: int, columns: int) -> None:
        super().__init__()
        self._panels, self._shape = panels, (rows, columns)
        self._settings = self.get()

    def execute(self, fig: Figure) -> Any:
        # A second try is for long labels, which shrink the panels.
        if not (self._is_plain(fig) and (self._settles(fig) or self._settles(fig))):
            super().execute(fig)

    def _is_plain(self, figure: Figure) -> bool:
        """The panels are flat, and since they were made only a title was put outside them."""
        return (
            self.get() == self._settings
            and figure.axes == self._panels
            and not figure.legends
            and [text.get_text() for text in figure.texts] in ([], [figure.get_suptitle()])
            and all(panel.get_in_layout() and panel.name != "3d" for panel in self._panels)
        )

    def _settles(self, figure: Figure) -> bool:
        """Measure and place. The labels still fit unless the panels shrank or the ticks changed."""
        reach, ticks = np.zeros((*self._shape, 4)), self._ticks()
        for cell, panel in zip(np.ndindex(self._shape), self._panels, strict=False):
            outer = panel.get_tightbbox(for_layout_only=True) or panel.bbox
            reach[cell] = np.abs(np.subtract(outer.extents, panel.bbox.extents)) / figure.dpi
        least = self._sizes() - _MARGIN / figure.get_size_inches()
        return (
            self._place(figure, reach)
            and bool(np.all(self._sizes() > least))
            and self._ticks() == ticks
        )

    def _sizes(self) -> FloatArray:
        return np.array([panel.get_position().size for panel in self._panels])

    def _ticks(self) -> list[list[float]]:
        return [[*panel.get_xticks(), *panel.get_yticks()] for panel in self._panels]

    def _place(self, figure: Figure, reach: FloatArray) -> bool:
        """Give the panels the room that their labels leave, if there is any."""
        left, below, right, above = np.moveaxis(reach, 2, 0)
        page = figure.get_size_inches()
        top = min([page[1], *(text.get_window_extent().y0 / figure.dpi for text in figure.texts)])
        xs, width = _share(page[0], left.max(axis=0), right.max(axis=0))
        ys, height = _share(top, below.max(axis=1)[::-1], above.max(axis=1)[::-1])
        if min(width, height) <= 0:
            return False
        for (row, column), panel in zip(np.ndindex(self._shape), self._panels, strict=False):
            box = np.array([[xs[column], ys[-1 - row]], [width, height]]) / page
            panel.set_position(tuple(box.ravel()))
            panel.set_in_layout(True)  # which set_position turns off
        return True


def _share(length: float, before: FloatArray, after: FloatArray) -> tuple[FloatArray, float]:
    """Where panels of one size start, given how far labels reach on either side, and that size."""
    labels = before + after
    size = (length - 2 * _MARGIN + _GUTTER - labels.sum()) / len(labels) - _GUTTER
    ends = _MARGIN + np.cumsum(labels + size + _GUTTER) - _GUTTER
    return ends - after - size, size


class _RoundTicks(MaxNLocator):
    """R's few ticks, at steps of 1, 2 or 5. Each costs five artists, even if it is out of view."""

    def __init__(self) -> None:
        super().__init__(7, steps=[1, 2, 5, 10])

    def __call__(self) -> Any:
        axis: Any = self.axis
        low, high = sorted(axis.get_view_interval())
        ticks, slack = np.asarray(self.tick_values(low, high)), 1e-10 * (high - low)
        ticks = ticks[(low - slack <= ticks) & (ticks <= high + slack)]
        if len(ticks) < 3:
            return ticks
        # The axis counts its room in labels of 3 ems across, or 2 ems up. Long numbers need more.
        ems = 0.64 * max(len(f"{tick:g}") for tick in ticks) + 0.6
        room = (axis.get_tick_space() + 0.5) / (ems / 3 if axis.axis_name == "x" else 0.75)
        return ticks[:: math.ceil((high - low) / (ticks[1] - ticks[0]) / room)]
