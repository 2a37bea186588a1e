"""The plot of bagged trees."""

from __future__ import annotations

from typing import Any

from matplotlib.axes import Axes

from rstylemodels._models.bagging.bagging import Bagging
from rstylemodels._models.bagging.measures import error_curve
from rstylemodels._r.arguments import r_function
from rstylemodels._render.plots import canvas


@r_function
def plot(self: Bagging, *, main: str | None = None, ax: Any = None) -> Axes:
    """The out-of-bag error against the number of trees."""
    errors, by_class = error_curve(self), self.target.method == "class"
    measure = "misclassification error" if by_class else "root mean squared error"
    panel = canvas.error_curves(errors.to_frame(), "trees", f"Out-of-bag {measure}", ax)
    canvas.label(panel, None, None, main)
    return panel
