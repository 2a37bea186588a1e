"""Polars and Arrow columns as pandas arrays with the same meaning.

A column has declared levels only if its container says so: a Polars Enum, an ordered dictionary,
or what was a pandas Categorical. Any other dictionary is just a way to store text.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd


def from_polars(column: Any) -> Any:
    """Through NumPy, since Polars' own conversion needs pyarrow."""
    import polars as pl

    dtype = column.dtype
    if dtype == pl.Enum:
        return pd.Categorical.from_codes(_codes(column), dtype.categories.to_list())
    if dtype in (pl.String, pl.Categorical):
        text = column.cast(pl.String)
        distinct = text.drop_nulls().unique()
        codes = _codes(text.cast(pl.Enum(distinct)))
        return pd.Index(distinct.to_list() or [""]).array.take(codes, allow_fill=True)
    if dtype == pl.Datetime and dtype.time_zone:
        return pd.DatetimeIndex(column.to_numpy(), tz="UTC").tz_convert(dtype.time_zone).array
    if dtype.is_float() or dtype in (pl.Datetime, pl.Date, pl.Duration):
        return column.to_numpy()
    if dtype == pl.Boolean or (dtype.is_integer() and not str(dtype).endswith("128")):
        if not column.null_count():
            return column.to_numpy()
        return nullable(column.fill_null(strategy="zero").to_numpy(), column.is_null().to_numpy())
    return pd.Series(column.to_list(), dtype=object).to_numpy()


def _codes(column: Any) -> Any:
    return column.to_physical().cast(int).fill_null(-1).to_numpy()


def nullable(values: Any, missing: Any) -> Any:
    """Booleans or integers with gaps. As floats, long integers would merge."""
    kind = pd.arrays.BooleanArray if values.dtype.kind == "b" else pd.arrays.IntegerArray
    return kind(values, missing, copy=True)


def from_arrow(column: Any) -> Any:
    """An array or a chunked array."""
    import pyarrow as pa

    if pa.types.is_dictionary(column.type) and not column.type.ordered:
        return _without_dictionary_order(column.to_pandas()).array
    if column.null_count and pa.types.is_integer(column.type):
        return nullable(np.asarray(column.fill_null(0)), np.asarray(column.is_null()))
    return column.to_pandas().array


def is_arrow_dictionary(dtype: Any) -> bool:
    if not isinstance(dtype, pd.ArrowDtype):
        return False
    import pyarrow as pa

    return bool(pa.types.is_dictionary(dtype.pyarrow_dtype))


def from_arrow_dtype(series: pd.Series) -> Any:
    import pyarrow as pa

    return from_arrow(pa.array(series))


def _without_dictionary_order(column: pd.Series) -> pd.Series:
    categories = column.cat.categories
    if categories.inferred_type == "string":
        return column.astype(categories.dtype)
    return column.cat.reorder_categories(categories.sort_values())


def from_arrow_table(table: Any) -> pd.DataFrame:
    """A table or a record batch. One that came from pandas gets its index and dtypes back."""
    import pyarrow as pa

    frame: pd.DataFrame = table.to_pandas()
    described = (table.schema.pandas_metadata or {}).get("columns", ())
    declared = {item["field_name"] for item in described if item["pandas_type"] == "categorical"}
    for field, column in zip(table.schema, table.columns, strict=True):
        if field.name in declared or field.name not in frame.columns:
            continue
        if any(key.startswith(b"_PL_ENUM") for key in field.metadata or ()):
            frame[field.name] = column.to_pandas().array.as_unordered()
        elif pa.types.is_dictionary(field.type) or (
            column.null_count and pa.types.is_integer(field.type)
        ):
            frame[field.name] = from_arrow(column)
    return frame
