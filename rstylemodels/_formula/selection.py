"""Which rows a fit uses: `subset` and `na_action`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from rstylemodels._base.arrays import BoolArray, IntArray
from rstylemodels._base.errors import choose, counted, listing
from rstylemodels._base.tables import as_series, dimensions, one_per_row
from rstylemodels._formula.columns import read_series
from rstylemodels._formula.evaluate import Evaluator
from rstylemodels._formula.parser import parse_expression
from rstylemodels._formula.values import Logical

NA_ACTIONS = ("na.omit", "na.exclude", "na.fail")
KEEP_ALL = "na.pass, and the response too"  # a model that passes predictors still needs a response
_RECIPE = (
    "subset takes a mask, an expression such as 'cyl > 4', or a pd.Index of row labels. Bare "
    "integers could count from 0 or from 1: for positions from 0, pass df.index[positions]."
)


def na_action_named(action: Any, choices: tuple[str, ...] = NA_ACTIONS) -> str:
    """From R's string, or from our function of that name."""
    name = getattr(action, "__name__", action)
    return choose("na_action", name.replace("_", ".") if isinstance(name, str) else name, choices)


def chosen_rows(subset: Any, evaluator: Evaluator) -> tuple[IntArray, BoolArray]:
    """The positions that `subset` picks, and which of them it couldn't decide on."""
    index = evaluator.columns.data.index
    if isinstance(subset, pd.Index) and subset.dtype != bool:
        positions = positions_of(subset, index, "subset")
        return positions, np.zeros(len(positions), dtype=bool)
    if isinstance(subset, str):
        mask = evaluator.value(parse_expression(subset))
    elif dimensions(subset) == 1 and _is_mask(subset):
        mask = read_series(one_per_row(subset, index, "subset"), "subset")
    else:
        raise ValueError(_RECIPE)
    if not isinstance(mask, Logical) or len(mask) != len(index):
        raise ValueError(_RECIPE)
    positions = np.flatnonzero(mask.values != 0)
    return positions, np.isnan(mask.values[positions])


def _is_mask(subset: Any) -> bool:
    return isinstance(read_series(as_series(subset, "subset"), "subset"), Logical)


def positions_of(labels: pd.Index, index: pd.Index, argument: str) -> IntArray:
    if not index.is_unique:
        raise ValueError(f"{argument} gives row labels, but the data's labels repeat.")
    positions = index.get_indexer(labels)
    if (positions < 0).any():
        raise ValueError(
            f"{argument} has labels that the data lacks: {listing(labels[positions < 0])}."
        )
    return positions


def describe_missing(missing: Mapping[str, BoolArray]) -> str:
    counts = sorted(((int(mask.sum()), title) for title, mask in missing.items()), reverse=True)
    parts = [f"{title} in {counted(count, 'row')}" for count, title in counts if count]
    return ", ".join(parts[:10]) + (f", and {len(parts) - 10} more" if len(parts) > 10 else "")
