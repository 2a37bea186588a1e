"""A few rows that stand for all: one for each level of a factor, and the extremes of numbers.

Whatever the in-memory code learns from levels or ranges, it learns from these rows too.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from rstylemodels._base.arrays import IntArray
from rstylemodels._formula.values import Factor, Value, to_numbers

MOST_LEVELS = 50_000


def telling_rows(value: Value, title: str) -> IntArray:
    """The first position of each level; or of each column's least, greatest and missing value."""
    if isinstance(value, Factor):
        firsts = np.flatnonzero(~pd.Index(value.codes).duplicated())
        if len(firsts) > MOST_LEVELS:
            raise ValueError(
                f"{title} has over {MOST_LEVELS:,} distinct values as a factor or text. If it "
                "holds numbers, convert it first; if it only names rows, leave it out."
            )
        return firsts
    if not len(value):
        return np.empty(0, dtype=int)
    numbers = to_numbers(value).reshape(len(value), -1)
    missing = np.isnan(numbers)
    low, high = (np.where(missing, edge, numbers) for edge in (np.inf, -np.inf))
    return np.concatenate([low.argmin(axis=0), high.argmax(axis=0), missing.argmax(axis=0)])


def stacked(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Each row once, in the data's order. Categories are joined as Dask joins them."""
    from dask.dataframe.dispatch import concat  # here, so that a saved model opens without Dask

    whole: pd.DataFrame = concat(list(tables), uniform=True)
    return whole[~whole.index.duplicated()].sort_index()
