"""Give a vector's values their shape and labels: a Series, a DataFrame or an array."""

from __future__ import annotations

import math
import re
from typing import Any

import numpy as np
import pandas as pd

from rstylemodels._rdata.objects import NULL, RObject
from rstylemodels._rdata.times import Note, posixct
from rstylemodels._rdata.vectors import value_labels, vector_values
from rstylemodels._runtime.memory import require_memory

_ROW_NUMBERS = re.compile(r"(?:(?:[1-9][0-9]{0,9}|0)\n)++")


def row_labels(names: RObject, count: int) -> pd.Index:
    """R turns row numbers into text to name a result. As numbers again, they align with a frame."""
    if names is NULL:
        return pd.RangeIndex(1, count + 1)
    if names.type != "character":
        return pd.Index(
            names.array().astype(np.int64) if names.type == "integer" else names.array()
        )
    labels = pd.Index(names.strings().column())
    if len(labels) and str(labels[0]).isdigit() and not labels.hasnans:
        text = "\n".join(labels.tolist()) + "\n"
        if _ROW_NUMBERS.fullmatch(text) and text.count("\n") == len(labels):
            return pd.Index(np.array(text.split(), np.int64))
    return labels


def _text_labels(names: RObject, count: int) -> pd.Index:
    return pd.RangeIndex(1, count + 1) if names is NULL else pd.Index(names.texts())


def shape_of(item: RObject, length: int) -> list[int]:
    shape = item.attribute("dim").integers() or [length]
    if min(shape) < 0 or math.prod(shape) != length:
        raise ValueError(f"its {length} values don't fill its dimensions, {shape}.")
    require_memory(100 * math.prod(shape[1:]), "a table of so many columns")
    return shape


def matrix_columns(item: RObject, values: Any) -> list[tuple[Any, Any]]:
    """The label and the values of each column. Further dimensions count as more columns."""
    height, *others = shape_of(item, len(values))
    margins = item.attribute("dimnames").items()
    names = margins[1] if len(margins) == 2 else NULL
    columns = (values[j * height : (j + 1) * height] for j in range(math.prod(others)))
    return list(zip(_text_labels(names, math.prod(others)), columns, strict=True))


def frame_of(columns: list[tuple[Any, Any]], index: pd.Index) -> pd.DataFrame:
    """Names may repeat."""
    frame = pd.DataFrame(dict(enumerate(values for _, values in columns)), index, copy=False)
    return frame.set_axis([name for name, _ in columns], axis=1)


def shaped(item: RObject, note: Note) -> Any:
    values = vector_values(item, note)
    shape = shape_of(item, len(values))
    margins = item.attribute("dimnames").items()
    is_dated = "zoo" in item.classes
    if isinstance(values, pd.Categorical) and "contrasts" in item.attributes:
        note("only a frame carries contrasts. Once it is in one, use set_contrasts().")
    if len(shape) == 1:
        index = _index(item, margins, len(values), note)
        return _described(pd.Series(values, index, copy=False), item)
    if len(shape) == 2 and (margins or is_dated):
        index = _index(item, margins, shape[0], note)
        if not isinstance(values, np.ndarray):
            return _described(frame_of(matrix_columns(item, values), index), item)
        columns = _text_labels(margins[1] if margins else NULL, shape[1])
        return _described(pd.DataFrame(values.reshape(shape, order="F"), index, columns), item)
    if any(margin is not NULL for margin in margins):
        note(
            "an array of over two dimensions has no labels here. In R, as.data.frame.table() keeps them."
        )
    if "integer64" in item.classes and not isinstance(values, np.ndarray):
        return values.to_numpy(object).reshape(shape, order="F")  # floats would round them
    return pd.Series(values).to_numpy(copy=True).reshape(shape, order="F")


def _index(item: RObject, margins: list[RObject], count: int, note: Note) -> pd.Index:
    classes = item.classes
    if "xts" in classes:  # it keeps seconds, whatever the class of its times
        stored = item.attribute("index")
        index = pd.DatetimeIndex(posixct(stored, note))
        return index.tz_localize(None) if "Date" in stored.attribute("tclass").texts() else index
    if "zoo" in classes:
        return pd.Index(vector_values(item.attribute("index"), note))
    if "POSIXlt" in classes:  # its own names are those of its fields
        return row_labels(item.components()["year"].attribute("names"), count)
    names = margins[0] if margins else item.attribute("names")
    if "table" in classes or _has_equal_margins(item, margins):  # these name no rows of data
        return _text_labels(names, count)
    return row_labels(names, count)


def _has_equal_margins(item: RObject, margins: list[RObject]) -> bool:
    is_square = len(margins) == 2 and len(set(item.attribute("dim").integers())) == 1
    return is_square and margins[0].texts() == margins[1].texts()


def _described(result: Any, item: RObject) -> Any:
    if labels := value_labels(item):
        result.attrs["value_labels"] = labels
    if "tsp" in item.attributes:
        result.attrs["tsp"] = tuple(item.attribute("tsp").numbers().tolist())
    return result
