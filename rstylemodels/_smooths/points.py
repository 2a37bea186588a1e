"""The distinct values of a basis's variables, so that it is evaluated once for each."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from rstylemodels._base.arrays import FloatArray, IntArray


@dataclass(frozen=True, eq=False)
class Points:
    columns: FloatArray  # a row for each variable; the points are in dictionary order
    index: IntArray  # the point of each training row

    def __len__(self) -> int:
        return self.columns.shape[1]

    @cached_property
    def shares(self) -> FloatArray:
        """The fraction of the rows at each point."""
        return np.bincount(self.index, minlength=len(self)) / len(self.index)


def distinct_points(variables: Sequence[FloatArray], bins: int | None = None) -> Points:
    """With `bins`, variables that have too many values are first rounded to even grids."""
    if bins is None:
        return _crossed([np.unique(x, return_inverse=True) for x in variables])
    most = bins ** len(variables)
    # The first rows usually settle it, and spare a pass over all the rest.
    if len(distinct_points([x[: 4 * most] for x in variables])) <= most:
        exact = _crossed([pd.factorize(x, sort=True)[::-1] for x in variables])
        if len(exact) <= most:
            return exact
    return _crossed([_rounded(x, bins) for x in variables])


def _rounded(x: FloatArray, bins: int) -> tuple[FloatArray, IntArray]:
    grid, step = np.linspace(x.min(), x.max(), bins, retstep=True)
    places = ((x - (grid[0] - step / 2)) / (step or 1)).astype(np.intp)
    used = np.bincount(places, minlength=bins) > 0
    return grid[used], places if used.all() else (np.cumsum(used) - 1)[places]


def _crossed(variables: Sequence[tuple[FloatArray, IntArray]]) -> Points:
    first, index = variables[0]
    columns = first[None]
    for values, codes in variables[1:]:
        index, pairs = pd.factorize(index * len(values) + codes, sort=True)
        columns = np.vstack([columns[:, pairs // len(values)], values[pairs % len(values)]])
    return Points(columns, index)
