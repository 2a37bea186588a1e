"""Turn whatever holds the user's data into a pandas frame that later edits can't reach."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

Data: TypeAlias = Any  # a pandas, Polars or PyArrow table, or a dict of columns
_OBJECT = np.dtype(object)
_COPY_ON_WRITE = int(pd.__version__.partition(".")[0]) >= 3


def is_table(value: Any) -> bool:
    if isinstance(value, pd.DataFrame | Mapping) or is_dask(value):
        return True
    return hasattr(value, "to_pandas") and hasattr(value, "columns")


def is_dask(value: Any) -> bool:
    return hasattr(type(value), "__dask_graph__")


def _refuse_dask(value: Any, argument: str) -> None:
    if is_dask(value):
        raise TypeError(
            f"{argument} is a Dask collection, but this needs all its rows in memory. Pass "
            ".compute() of it, or of a .sample(frac=). lm, glm, bam and xgboost fit to a Dask frame."
        )


def is_sparse(value: Any) -> bool:
    return hasattr(type(value), "tocsr")  # a frame would look among its columns


def as_frame(data: Data, argument: str = "data") -> pd.DataFrame:
    """`data` as a pandas frame, which may share its memory."""
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, Mapping):
        return _from_columns(data, argument)
    _refuse_dask(data, argument)
    if is_table(data):
        return _from_arrow_table(data)
    raise TypeError(
        f"{argument} must be a pandas, Polars or PyArrow table or a dict of columns, "
        f"not {'None' if data is None else type(data).__name__}."
    )


def items_of(index: pd.Index) -> list[Any]:
    """As its `tolist`, which is slow for the text that pandas keeps in Arrow."""
    return (index.to_numpy() if index.dtype.kind == "O" else index).tolist()  # type: ignore[no-any-return]


def name_index(names: Sequence[str], title: Any = None) -> pd.Index:
    """The labels of a result. Left to infer their type, pandas takes five times as long."""
    return pd.Index(np.array(names, _OBJECT), _OBJECT, copy=False, name=title)


def snapshot(data: Data) -> pd.DataFrame:
    return as_frame(data).copy(deep=not _COPY_ON_WRITE)


def _from_columns(columns: Mapping[Any, Any], argument: str) -> pd.DataFrame:
    for name, column in columns.items():
        _refuse_dask(column, f"{argument}[{name!r}]")
        if getattr(column, "ndim", 1) > 1:
            raise ValueError(
                f"{argument}[{name!r}] has shape {column.shape}, but a column is one vector. Give "
                "each of its columns a name."
            )
    lengths = {name: len(v) for name, v in columns.items() if pd.api.types.is_list_like(v)}
    if len(set(lengths.values())) > 1:
        raise ValueError(f"the columns of {argument} differ in length: {lengths}.")
    labelled = {name: v for name, v in columns.items() if isinstance(v, pd.Series)}
    if not labelled:
        return pd.DataFrame(dict(columns), index=None if lengths else [0])
    index = next(iter(labelled.values())).index  # pandas would join the labels, and pad with NaN
    aligned = {name: one_per_row(v, index, f"{argument}[{name!r}]") for name, v in labelled.items()}
    return pd.DataFrame({**columns, **aligned})


def _from_arrow_table(table: Any) -> pd.DataFrame:
    import narwhals

    wrapped = narwhals.from_native(table, eager_only=True)
    frame = wrapped.to_pandas()
    if wrapped.implementation.is_polars():
        # A Polars Enum declares its levels without ranking them; a Categorical declares none.
        for name, dtype in wrapped.schema.items():
            if dtype == narwhals.Enum:
                frame[name] = frame[name].cat.as_unordered()
            elif dtype == narwhals.Categorical:
                frame[name] = frame[name].astype(object)
    return frame


def one_per_row(vector: Any, index: pd.Index, argument: str) -> pd.Series:
    """`vector` in the order of the rows that `index` labels."""
    _refuse_dask(vector, argument)
    if isinstance(vector, pd.Series):
        if vector.index.equals(index):
            return vector
        comparable = vector.index.is_unique and index.is_unique and len(vector) == len(index)
        if comparable and index.isin(vector.index).all():
            return vector.reindex(index)
        raise ValueError(
            f"{argument} is a Series whose index differs from the data's. Select the same rows "
            "of both, or pass its .to_numpy() if it is already in the data's order."
        )
    if np.ndim(vector) != 1 or len(vector) != len(index):
        raise ValueError(
            f"{argument} needs one value for each of the {len(index)} rows of the data, "
            f"but has shape {np.shape(vector)}."
        )
    return pd.Series(vector.to_pandas().array if hasattr(vector, "to_pandas") else vector)


def with_response(x: Any, y: Any) -> tuple[str, pd.DataFrame]:
    """Predictors and a response (or None) as a formula and one frame. An array's columns are 1, 2, ..."""
    right = "1" if is_sparse(x) else "."  # a sparse matrix stays apart from the frame
    if is_sparse(x):
        frame = pd.DataFrame(index=range(x.shape[0]))
    elif is_table(x) or x is None:
        frame = as_frame(x, "x")
    elif np.ndim(x) in (1, 2):
        frame = pd.DataFrame(x, copy=True)
        frame.columns = name_index([str(j + 1) for j in range(frame.shape[1])])
    else:
        raise TypeError(f"x must be a table or a matrix, not {type(x).__name__}.")
    if y is None:
        return f"~ {right}", frame
    if np.ndim(y) == 2 and np.shape(y)[1] == 1:
        y = pd.DataFrame(y).iloc[:, 0] if isinstance(y, pd.DataFrame) else np.ravel(y)
    if (
        isinstance(y, pd.Series)
        and not isinstance(x, pd.DataFrame | pd.Series)
        and len(y) == len(frame)
    ):
        frame = frame.set_axis(y.index)  # x has no labels of its own
    name = "y"
    while name in frame.columns:
        name = f".{name}"
    response = one_per_row(y, frame.index, "y").array
    if is_table(x):  # not ours to change
        frame = pd.concat([frame, pd.DataFrame({name: response}, frame.index)], axis=1)
    else:
        frame.insert(frame.shape[1], name, response)
    return f"{name} ~ {right}", frame
