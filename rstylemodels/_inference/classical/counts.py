"""Read a test's table of counts, or make it from two factors."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from rstylemodels._base.arrays import FloatArray
from rstylemodels._base.errors import counted, listing, warn
from rstylemodels._base.tables import (
    as_frame,
    as_series,
    dimensions,
    has_labels,
    is_table,
    matrix_frame,
)
from rstylemodels._formula.values import label_of
from rstylemodels._inference.classical.samples import (
    aligned,
    factor_of,
    name_of,
    numbers_of,
)
from rstylemodels._render.exporting import ResultTable
from rstylemodels._runtime.memory import require_memory


def is_two_way(x: Any) -> bool:
    if isinstance(x, Mapping):  # a dict of single counts is a labelled vector
        return any(map(dimensions, x.values()))
    return is_table(x) or dimensions(x) == 2


def vector_of(x: Any, argument: str) -> pd.Series:
    """Numbers, from one number, a vector or a dict."""
    if isinstance(x, Mapping) or not dimensions(x):
        x = pd.Series(x if isinstance(x, Mapping) else [x])
    series = as_series(x, argument)
    if series.index.nlevels > 1:
        raise ValueError(
            f"{argument} has {series.index.nlevels} levels of labels. Make a two-way table of it "
            "with .unstack(), or pass its .to_numpy() as one vector."
        )
    return pd.Series(numbers_of(series, argument), series.index, name=series.name)


def matched(other: Any, argument: str, x: Any, counts: pd.Series) -> FloatArray:
    """A number for each of the `counts`, which were read from `x`: by label, if both have labels."""
    values = vector_of(other, argument)
    if len(values) != len(counts):
        raise ValueError(
            f"{argument} needs a value for each of the {counted(len(counts), 'count')}, "
            f"but has {len(values)}."
        )
    are_labelled = all(isinstance(v, Mapping) or has_labels(v) for v in (x, other))
    if not are_labelled or values.index.equals(counts.index):
        return values.to_numpy()
    wanted, given = counts.index.map(label_of), values.index.map(label_of)
    if not given.is_unique or set(wanted) != set(given):
        raise ValueError(
            f"{argument} has the labels {listing(given)}, but x has {listing(wanted)}."
        )
    return values.to_numpy()[given.get_indexer(wanted)]


def require_counts(values: FloatArray, argument: str, whole: bool = False) -> None:
    if np.isnan(values).any():
        raise ValueError(f"{argument} has a missing count.")
    if (values < 0).any():
        raise ValueError(f"{argument} has a negative count, {values.min():g}.")
    if whole and (np.abs(values - np.round(values)) > 1e-7).any():
        raise ValueError(f"the counts in {argument} must be whole numbers.")


def read_table(x: Any, y: Any = None, whole: bool = False) -> pd.DataFrame:
    """The two-way table `x`, or that of the factors `x` and `y` on the rows that have both."""
    if not is_two_way(x):
        if y is None:
            raise ValueError("x must be a two-way table, or a vector with a second one as y.")
        return _crossed(*aligned(x, y, "y"))
    if y is not None:
        raise TypeError("x is already a table, so there is no use for y.")
    frame = as_frame(x, "x") if is_table(x) else matrix_frame(x, "x")
    if frame.empty:
        raise ValueError("the table x has no cells.")
    values = np.column_stack([numbers_of(column, f"column {k!r}") for k, column in frame.items()])
    require_counts(values, "x", whole)
    return ResultTable(np.round(values) if whole else values, frame.index, frame.columns)


def _crossed(x: pd.Series, y: pd.Series) -> pd.DataFrame:
    rows, columns = factor_of(x, "x"), factor_of(y, "y")
    height, width = len(rows.levels) + 1, len(columns.levels) + 1  # missing values come first
    require_memory(4.0 * height * width, f"a table of {height - 1} x {width - 1} levels")
    cells = (rows.codes + 1).astype(np.intp) * width + (columns.codes + 1)
    counts = np.bincount(cells, minlength=height * width).reshape(height, width)[1:, 1:]
    table = ResultTable(
        counts.astype(float),
        pd.Index(rows.levels, dtype=object, name=name_of(x, "x")),
        pd.Index(columns.levels, dtype=object, name=name_of(y, "y")),
    )
    return table.iloc[counts.any(axis=1), counts.any(axis=0)]


def require_two_by_two(table: pd.DataFrame) -> None:
    if min(table.shape) < 2:
        raise ValueError(
            f"each factor needs at least 2 levels, but the table is {len(table)} by {table.shape[1]}."
        )


def table_name(table: pd.DataFrame | pd.Series) -> str:
    names = [axis.name for axis in table.axes]
    return " and ".join(map(str, names)) if all(names) else "x"


def pearson_statistic(observed: FloatArray, expected: FloatArray, correction: float = 0) -> float:
    return float(np.sum((np.abs(observed - expected) - correction) ** 2 / expected))


def warn_if_sparse(expected: FloatArray) -> None:
    if (expected < 5).any():
        warn("the chi-squared approximation may be incorrect, as an expected count is below 5.")
