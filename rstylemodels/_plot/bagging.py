"""The plot of bagged trees."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from rstylemodels._base.call import r_function
from rstylemodels._cart.routing import end_nodes
from rstylemodels._plot import canvas
from rstylemodels._trees.bagging import Bagging


@r_function
def plot(self: Bagging, *, main: str | None = None, ax: Any = None) -> Axes:
    """The out-of-bag error against the number of trees."""
    x, y, by_class = (
        self.features.matrix(self.model_frame),
        self.target.y,
        self.target.method == "class",
    )
    totals, times = np.zeros((len(y), self.values.shape[1])), np.zeros(len(y))
    errors = pd.Series(np.nan, range(1, len(self.trees.roots) + 1), name="OOB")
    for k, bits in enumerate(self.out_of_bag):
        rows = np.flatnonzero(np.unpackbits(bits, count=len(y))).astype(np.int32)
        tree = self.trees._replace(roots=self.trees.roots[k : k + 1])
        totals[rows] += self.values[end_nodes(tree, x, rows)[0]]
        times[rows] += 1
        if (seen := times > 0).any():
            means = totals[seen] / times[seen, None]
            losses = means.argmax(axis=1) != y[seen] if by_class else (means[:, 0] - y[seen]) ** 2
            errors[k + 1] = losses.mean() if by_class else np.sqrt(losses.mean())
    measure = "misclassification error" if by_class else "root mean squared error"
    panel = canvas.error_curves(errors.to_frame(), "trees", f"Out-of-bag {measure}", ax)
    canvas.label(panel, None, None, main)
    return panel
