"""The decision regions of a support vector machine."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from rstylemodels._base.call import r_function
from rstylemodels._base.errors import flag
from rstylemodels._base.tables import Data, as_frame
from rstylemodels._formula.columns import Columns
from rstylemodels._formula.values import Factor, Logical, to_factor
from rstylemodels._plot import canvas
from rstylemodels._plot.boundary import (
    class_colours,
    class_legend,
    held_still,
    plane_axes,
    shade_regions,
    span,
)
from rstylemodels._svm.model import SVM


@r_function
def plot(
    self: SVM,
    data: Data = None,
    formula: str | None = None,
    fill: bool = True,
    grid: int = 200,
    slice: Mapping[str, Any] | None = None,
    *,
    xlim: Sequence[float] | None = None,
    ylim: Sequence[float] | None = None,
    main: str = "SVM classification plot",
    ax: Any = None,
) -> Axes:
    """Colour the plane by predicted class, with support vectors as crosses.

    With more than two inputs, `formula` is ``vertical ~ horizontal`` and `slice` holds the others
    still; as in R, a number not in it is held at 0, and a factor at its first level.
    """
    if self.is_regression:
        raise ValueError("plot() draws classifiers. For a regression, plot predict() yourself.")
    blueprint = self.model_frame.blueprint
    frame = as_frame(self.call.data if data is None else data)
    vertical, horizontal = _axes(self, formula)
    columns = Columns(frame, blueprint.schema)
    x, y = np.asarray(columns[horizontal]), np.asarray(columns[vertical])
    names = self.levels or ("outlier", "inlier")
    [panel], colours = canvas.panels(1, ax), class_colours(len(names))
    xs, ys = span(x, xlim, grid), span(y, ylim, grid)
    held = _held(self, (vertical, horizontal), slice)

    def classify(across: Any, up: Any) -> Any:
        return _codes(self.predict(pd.DataFrame({horizontal: across, vertical: up} | held)))

    if flag("fill", fill):
        shade_regions(panel, classify, xs, ys, colours)
    classes = (
        to_factor(blueprint.response(frame)).recoded(names).codes
        if self.levels
        else _codes(self.predict(frame))
    )
    is_vector = frame.index.isin(self.index)
    if data is None:  # by position, in case the labels repeat
        is_vector = np.isin(
            np.arange(len(frame)), self.model_frame.select(np.arange(len(frame)))[self.machine.rows]
        )
    for k, colour in enumerate(colours):
        for chosen, marker in ((is_vector, "x"), (~is_vector, "o")):
            rows = chosen & (classes == k)
            panel.plot(x[rows], y[rows], marker, color=colour, markerfacecolor="none", markersize=5)
    panel.set(xlim=xs[[0, -1]], ylim=ys[[0, -1]])
    cross = Line2D([], [], marker="x", color="black", linestyle="")
    class_legend(panel, colours, [*names, "support vector"], cross)
    canvas.label(panel, horizontal, vertical, main)
    return panel


def _codes(predicted: pd.Series) -> Any:
    is_class = isinstance(predicted.dtype, pd.CategoricalDtype)
    return (
        predicted.cat.codes.to_numpy() if is_class else predicted.to_numpy(dtype=int, na_value=-1)
    )


def _axes(model: SVM, formula: str | None) -> list[str]:
    blueprint = model.model_frame.blueprint
    written = sorted(blueprint.inputs, key=blueprint.terms.formula.predictors.names().index)
    return plane_axes({name: blueprint.schema[name] for name in blueprint.inputs}, written, formula)


def _held(model: SVM, drawn: Sequence[str], given: Mapping[str, Any] | None) -> dict[str, Any]:
    blueprint = model.model_frame.blueprint
    others = {name: blueprint.schema[name] for name in blueprint.inputs if name not in drawn}
    defaults = {
        n: to_factor(v).levels[0] if isinstance(v, Factor | Logical) else 0.0
        for n, v in others.items()
    }
    return held_still(defaults, given)
