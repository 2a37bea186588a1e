"""The response's own values behind its levels, so that predicted classes compare with it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from rstylemodels._formula.columns import read_operand
from rstylemodels._formula.evaluate import Evaluator
from rstylemodels._formula.functions import FUNCTIONS
from rstylemodels._formula.syntax import Apply, Group, Name, Node
from rstylemodels._formula.values import (
    LOGICAL_LEVELS,
    Factor,
    Logical,
    Long,
    Matrix,
    Operand,
    Time,
    Value,
    to_factor,
    to_numbers,
)

_KEEP_LABELS = ("I", "factor", "as.factor", "ordered", "as.ordered", "relevel", "C")


def label_source(node: Node, env: Any) -> Node | None:
    """The argument whose labels `node` passes on unchanged, if it does so."""
    if isinstance(node, Group):
        return node.inner
    if isinstance(node, Apply) and node.name in _KEEP_LABELS and node.function not in env:
        named = FUNCTIONS[node.name].match(node)[1]
        return None if "labels" in named else named.get("x", named.get("object"))
    return None


def response_values(node: Node, response: Value, evaluator: Evaluator) -> pd.Series | None:
    """The values by the label of their level; None if they are the labels themselves.

    Numbers may be no classes at all, so of them only the dtype is kept.
    """
    if isinstance(response, Matrix):
        return None
    while (inner := label_source(node, evaluator.env)) is not None:
        node = inner
    column = evaluator.columns.series(node.name) if isinstance(node, Name) else None
    if column is None:
        source = response if not isinstance(response, Factor) else evaluator.operand(node)
        if isinstance(source, Factor):
            return None
        column = _as_column(source)
    if isinstance(column.dtype, pd.StringDtype):
        return None
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes = np.arange(len(column.dtype.categories))
        return _by_label(pd.Series(pd.Categorical.from_codes(codes, dtype=column.dtype)))
    if isinstance(response, Logical):
        return pd.Series([False, True], pd.Index(LOGICAL_LEVELS, dtype=object))
    if not isinstance(response, Factor):
        is_plain = isinstance(column.dtype, np.dtype) and column.dtype != object
        return pd.Series(np.empty(0, column.dtype)) if is_plain else _plain(column.dropna()[:1])[:0]
    values = _by_label(column.drop_duplicates().dropna())
    return _plain(values[values.index.isin(response.levels)])


def _as_column(value: Operand) -> pd.Series:
    if isinstance(value, Time):
        return pd.Series(value.clock.times(value.values))
    if isinstance(value, Long):
        return pd.Series(value.integers(), dtype=object)
    return pd.Series([False, True] if isinstance(value, Logical) else to_numbers(value).ravel())


def _by_label(distinct: pd.Series) -> pd.Series:
    labels: Any = to_factor(read_operand(distinct, "the response")).labels()
    values = distinct.set_axis(pd.Index(labels, dtype=object))
    return values[~values.index.duplicated()]


def _plain(values: pd.Series) -> pd.Series:
    """Without nullable, Arrow or needless object dtypes."""
    dtype = getattr(values.dtype, "numpy_dtype", values.dtype)
    return pd.Series(values.tolist(), values.index, dtype if dtype == np.float32 else None)


def class_values(known: pd.Series | None, levels: Sequence[str]) -> pd.Index:
    """The value behind each of the `levels`, or the levels if they aren't the response's."""
    labels = pd.Index(list(levels))
    if known is None:
        return labels
    if len(known):
        places = known.index.get_indexer(labels)
        return labels if (places < 0).any() else pd.Index(known.array.take(places))
    try:
        values = _parsed(levels, known.dtype)
    except (ValueError, OverflowError):  # a model made up its own names for the classes
        return labels
    return values if values.is_unique else labels


def _parsed(levels: Sequence[str], dtype: Any) -> pd.Index:
    if dtype.kind == "M":
        return pd.Index([pd.Timestamp(level, tz=getattr(dtype, "tz", None)) for level in levels])
    numbers = [int(level) if level.lstrip("-").isdigit() else float(level) for level in levels]
    if dtype.kind == "m":
        return pd.to_timedelta(numbers, unit="D")
    return pd.Index(numbers, dtype=dtype if dtype.kind == "f" else None)


def outline_of(response: Value) -> Value:
    """The classes that occurred, or the 0 and 1 of a binary response, or else one missing value."""
    if isinstance(response, Factor):
        return response.with_codes(np.flatnonzero(response.counts()))
    values = to_numbers(response)
    is_binary = all(((part == 0) | (part == 1)).all() for part in (values[:10], values))
    if not is_binary:
        kept = np.full_like(values[:1], np.nan)
    else:
        kept = (
            np.unique(values, axis=0)
            if values.ndim > 1
            else np.unique([values.min(), values.max()])
        )
    return replace(response, values=kept) if isinstance(response, Logical | Matrix) else kept
