"""Put a setting that carries labels in the order of the things that it is for."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from rstylemodels._base.errors import did_you_mean, listing
from rstylemodels._formula.values import label_of


def by_label(
    argument: str, value: Any, labels: Sequence[str], noun: str, default: Any = None
) -> Any:
    """A dict's or a Series' values as a list in the order of `labels`. Other values pass through.

    A label that the setting leaves out takes `default`, and is an error if there is none.
    """
    if not isinstance(value, Mapping | pd.Series):
        return value
    keys, values = list(value.keys()), [item for _, item in value.items()]
    if isinstance(value, pd.Series) and _is_unlabelled(value.index, labels):
        return values
    found = dict(zip(_matched(argument, keys, labels, noun), values, strict=True))
    if default is None and (absent := [label for label in labels if label not in found]):
        raise ValueError(f"{argument} has no value for the {noun} {listing(absent)}.")
    return [found.get(label, default) for label in labels]


def matrix_by_label(argument: str, value: Any, labels: Sequence[str], noun: str) -> Any:
    """A frame as an array with its rows and columns in the order of `labels`."""
    if not isinstance(value, pd.DataFrame):
        return value
    rows = by_label(argument, pd.Series(range(len(value)), value.index), labels, noun)
    columns = by_label(argument, pd.Series(range(value.shape[1]), value.columns), labels, noun)
    return value.to_numpy()[np.ix_(rows, columns)]


def _is_unlabelled(index: pd.Index, labels: Sequence[str]) -> bool:
    """pandas' default 0, 1, 2, ... are positions, unless they are the very labels that are wanted."""
    is_default = isinstance(index, pd.RangeIndex) and index.equals(pd.RangeIndex(len(index)))
    return is_default and not set(map(str, index)) <= set(labels)


def _matched(argument: str, keys: list[Any], labels: Sequence[str], noun: str) -> list[str]:
    known = set(labels)
    names = [str(key) if str(key) in known else label_of(key) for key in keys]  # True is "TRUE"
    for name, count in Counter(names).items():
        if name not in known:
            hint = did_you_mean(name, labels) or f" They are {listing(labels)}."
            raise ValueError(f"{argument} names {name!r}, which is no {noun}.{hint}")
        if count > 1:
            raise ValueError(f"{argument} names {name!r} more than once.")
    return names
