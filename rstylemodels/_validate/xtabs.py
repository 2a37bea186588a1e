"""Tables by formula, and their margins."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from rstylemodels._base.arrays import FloatArray
from rstylemodels._base.errors import flag, whole_number
from rstylemodels._base.tables import Data, as_frame, as_series, dimensions
from rstylemodels._formula.frame import new_evaluator
from rstylemodels._formula.request import Request
from rstylemodels._formula.selection import KEEP_ALL, NA_ACTIONS
from rstylemodels._formula.terms import read_terms
from rstylemodels._formula.values import Factor, Matrix, Value, to_factor, to_numbers
from rstylemodels._r.arguments import r_function
from rstylemodels._validate.contingency import (
    Counts,
    CrossTable,
    as_counts,
    labelled_table,
    tabulate,
    with_missing,
)


@r_function
def xtabs(
    formula: str = "~ .",
    data: Data = None,
    subset: Any = None,
    *,
    na_action: Any = KEEP_ALL,
    na_rm: bool = False,
    addNA: bool = False,
    drop_unused_levels: bool = False,
    env: Mapping[str, Any] | None = None,
) -> CrossTable | Counts:
    """Count the rows in each cell of ``"~ a + b"``, or total the left side of ``"n ~ a + b"``.

    A row with a missing level is left out, unless `addNA` is true. A missing value on the left
    makes its cell missing, unless `na_rm` is true.

    >>> xtabs("~ am + cyl", data("mtcars"))
       cyl
    am   4  6  8
      0  3  4 12
      1  8  3  2
    """
    frame = as_frame(data)
    terms = read_terms(formula, frame.columns)
    if not terms.terms or terms.offsets or max(map(len, terms.terms)) > 1:
        raise ValueError("the right side must be variables joined by +, as in '~ a + b'.")
    choices = (*NA_ACTIONS, KEEP_ALL)
    request = Request.of(terms, subset=subset, na_action=na_action, na_choices=choices, groups=True)
    values = request.select(new_evaluator(frame, env)).values
    policy = "ifany" if flag("addNA", addNA) else "no"
    drops = flag("drop_unused_levels", drop_unused_levels)
    factors = [with_missing(_factor(values[text], drops), policy) for text in terms.predictors]
    titles: list[str | None] = [node.label for node in terms.predictors.values()]
    if not terms.responses:
        return tabulate(factors, titles)
    [left] = (values[text] for text in terms.responses)
    amounts = to_numbers(left)
    if isinstance(left, Matrix):  # its columns are the levels of one more factor
        rows, columns = np.indices(amounts.shape).reshape(2, -1)
        factors = [*(factor[rows] for factor in factors), Factor(columns, left.names)]
        titles.append(None)
    amounts = np.nan_to_num(amounts) if flag("na_rm", na_rm) else amounts
    return tabulate(factors, titles, amounts.ravel())


def _factor(value: Value, drops_unused: bool) -> Factor:
    factor = to_factor(value)
    is_declared = isinstance(value, Factor) and not value.is_text
    return factor if is_declared and not drops_unused else factor.recoded(factor.used_levels())


@r_function
def addmargins(
    A: Any, margin: Any = None, FUN: Callable[[FloatArray], float] | None = None
) -> CrossTable | Counts:
    """A table with a level "Sum" added to each dimension, or to those in `margin`.

    So ``margin=1`` adds a row and ``margin=2`` a column. `FUN` replaces the sum, and names the level.

    >>> addmargins(xtabs("~ am + cyl", data("mtcars")))
         cyl
    am     4  6  8 Sum
      0    3  4 12  19
      1    8  3  2  13
      Sum 11  7 14  32
    """
    grid, axes = _grid(as_counts(A, "A") if dimensions(A) == 2 else as_series(A, "A"))
    margins = range(1, grid.ndim + 1) if margin is None else np.ravel(margin)
    label = "Sum" if FUN is None else getattr(FUN, "__name__", "FUN")
    for axis in [whole_number("margin", each, 1, grid.ndim) - 1 for each in margins]:
        added = grid.sum(axis) if FUN is None else np.apply_along_axis(FUN, axis, grid)
        grid = np.concatenate([grid, np.expand_dims(added, axis)], axis)
        axes[axis] = pd.Index([*axes[axis], label], dtype=object, name=axes[axis].name)
    return labelled_table(grid, axes)


def _grid(counts: pd.DataFrame | pd.Series) -> tuple[FloatArray, list[pd.Index]]:
    """The cells as an array, and the labels of each of its dimensions."""
    values = counts.to_numpy()
    if values.dtype.kind not in "fiu":
        raise ValueError("addmargins() needs a table of numbers, as table() and xtabs() give.")
    if counts.ndim == 2 or counts.index.nlevels == 1:
        return values, list(counts.axes)
    axes = [counts.index.unique(k) for k in range(counts.index.nlevels)]
    cells = counts.reindex(pd.MultiIndex.from_product(axes), fill_value=0)
    return cells.to_numpy().reshape(list(map(len, axes))), axes
