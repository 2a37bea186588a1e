"""A sample of rows that holds every level of a factor, and the extremes of numbers.

Whatever the in-memory code learns from levels or ranges, it learns from these rows too.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from rstylemodels._base.arrays import IntArray
from rstylemodels._formula.columns import kind_of, read_operand
from rstylemodels._formula.values import Factor, Logical, Operand, to_numbers

MOST_LEVELS = 50_000


def representative_rows(value: Operand, title: str) -> IntArray:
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
    """Each row once, in the data's order."""
    whole = joined(tables)
    return whole[~whole.index.duplicated()].sort_index()


def joined(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Rows from several partitions, whose dtypes and categories may differ."""
    whole = pd.concat(tables)
    for place, name in enumerate(whole.columns):
        parts = [table.iloc[:, place] for table in tables]
        if any(part.dtype != parts[0].dtype for part in parts):
            whole.isetitem(place, _joined_column(parts, str(name)).array)
    return whole


def _joined_column(parts: list[pd.Series], name: str) -> pd.Series:
    filled = [part for part in parts if part.notna().any()] or parts[:1]
    values = [read_operand(part, name) for part in filled]
    kinds = {"boolean" if isinstance(value, Logical) else kind_of(value) for value in values}
    if len(kinds) > 1:
        first, second, *_ = sorted(kinds)
        raise ValueError(
            f"column {name!r} is {first} in some partitions and {second} in others. Give it one "
            "dtype with astype()."
        )
    if all(isinstance(part.dtype, pd.CategoricalDtype) for part in filled):
        dtype = _joint_categories([part.dtype for part in filled], name)
        return pd.concat([part.astype(object) for part in parts]).astype(dtype)
    return pd.concat([pd.Series(list(part.array), dtype=object) for part in parts])


def _joint_categories(dtypes: list[pd.CategoricalDtype], name: str) -> pd.CategoricalDtype:
    """Those of a partition that has them all. Else they are sorted, as one frame's would be."""
    widest = max(dtypes, key=lambda dtype: len(dtype.categories))
    places = [widest.categories.get_indexer(dtype.categories) for dtype in dtypes]
    if all((np.diff(own, prepend=-1) > 0).all() for own in places):
        return widest
    if widest.ordered:
        raise ValueError(
            f"column {name!r} has other ordered categories in some partitions than in others. "
            "Give it one dtype with astype(pd.CategoricalDtype([...], ordered=True))."
        )
    every = widest.categories.append([dtype.categories for dtype in dtypes])
    return pd.CategoricalDtype(every.unique().sort_values())
