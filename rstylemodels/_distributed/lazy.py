"""Results with a value for each row of a Dask frame, computed partition by partition on demand."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pandas as pd
from narwhals.dependencies import is_dask_dataframe

from rstylemodels._base.tables import Data, dimensions
from rstylemodels._distributed.partitions import Sealed, shared
from rstylemodels._formula.prediction import Prediction
from rstylemodels._runtime.threads import at_most

if TYPE_CHECKING:
    from rstylemodels._core.model import Model


def predictions(
    model: Model, newdata: Data, args: tuple[Any, ...], kwargs: Mapping[str, Any]
) -> Any:
    if not is_dask_dataframe(newdata):
        raise TypeError("newdata must be a Dask DataFrame, with the columns that the model uses.")
    if any(dimensions(kwargs.get(name, 0)) for name in ("offset", "weights")):
        raise TypeError("a vector can't be matched to the rows of a Dask frame. Use an expression.")
    empty = model.predict(_without_rows(newdata), *args, **kwargs)
    return by_partition(newdata, lambda data: model.predict(data, *args, **kwargs), empty)


def by_partition(data: Any, function: Callable[[pd.DataFrame], Any], empty: Any) -> Any:
    """`function` gives a Series, a frame or a `Prediction` of them, like `empty`."""
    if isinstance(empty, Prediction):
        fit = by_partition(data, lambda rows: function(rows).fit, empty.fit)
        errors = by_partition(data, lambda rows: function(rows).se_fit, empty.se_fit)
        return replace(empty, fit=fit, se_fit=errors)
    if not isinstance(empty, pd.Series | pd.DataFrame):
        raise TypeError("this result has no single value or row for each row, so it can't be lazy.")
    meta = empty.iloc[:0].set_axis(_without_rows(data).index)
    return data.map_partitions(_apply, shared((function, meta)), meta=meta, enforce_metadata=False)


def _without_rows(data: Any) -> pd.DataFrame:
    from dask.dataframe.dispatch import make_meta  # here, so that a saved model opens without Dask

    return make_meta(data)


def _apply(data: pd.DataFrame, work: Sealed) -> Any:
    function, empty = work.value
    with at_most(1):
        return function(data) if len(data) else empty
