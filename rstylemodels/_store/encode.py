"""Turn a schema into JSON values and arrays. Each form has its reader in decode.py."""

from __future__ import annotations

import datetime
import math
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from rstylemodels._base.schema import Omitted, UserFunction, is_saved_by_name
from rstylemodels._base.tables import as_frame, as_series, is_sparse, is_table
from rstylemodels._render.results import LogLikelihood


class Encoder:
    def __init__(self, store: Callable[[Any], str]) -> None:
        self.store = store  # writes an array, and gives its name

    def value(self, item: Any) -> Any:
        if item is None or isinstance(item, str | int):
            return item
        if isinstance(item, Omitted):
            return {"omitted": item.reason}
        if isinstance(item, UserFunction):
            return {"env": item.name}
        if isinstance(item, LogLikelihood):
            return {"logLik": self._all(float(item), item.df, item.nobs)}
        if isinstance(item, np.generic):
            return {"scalar": self.store(np.asarray(item))}
        if isinstance(item, float):
            return item if math.isfinite(item) else {"float": repr(item)}
        if isinstance(item, np.ndarray):
            return self._array(item)
        if type(item) in (list, tuple):
            return self._all(*item) if isinstance(item, list) else {"tuple": self._all(*item)}
        if isinstance(item, slice | range):
            return {type(item).__name__: self._all(item.start, item.stop, item.step)}
        if isinstance(item, Mapping) and all(isinstance(key, str) for key in item):
            return {"map": {key: self.value(value) for key, value in item.items()}}
        if isinstance(item, Mapping):
            return {"dict": [self._labels(item), self._all(*item.values())]}
        return self._other(item)

    def _all(self, *items: Any) -> list[Any]:
        return list(map(self.value, items))

    def _array(self, array: Any) -> Any:
        if array.dtype.kind == "O":
            return {"objects": [self._labels(array.ravel()), list(array.shape)]}
        return {"aligned" if array.dtype.isalignedstruct else "array": self.store(array)}

    def _other(self, item: Any) -> Any:
        if isinstance(item, pd.DataFrame):
            columns = [self._column(column) for _, column in item.items()]
            contrasts = [self.value(item.attrs["contrasts"])] if "contrasts" in item.attrs else []
            return {"frame": [columns, *self._all(item.index, item.columns), *contrasts]}
        if isinstance(item, pd.Series):
            return {"series": [self._column(item), self.value(item.index), self._label(item.name)]}
        if isinstance(item, pd.Index):
            return self._index(item)
        if isinstance(item, pd.api.extensions.ExtensionArray):
            return self._column(pd.Series(item))
        if is_sparse(item):
            matrix = item.tocsr()
            return {"sparse": self._all(matrix.data, matrix.indices, matrix.indptr, matrix.shape)}
        if hasattr(item, "to_pandas"):  # a lone column has no labels to be aligned by
            return self.value(
                as_frame(item) if is_table(item) else as_series(item, "a column").array
            )
        if is_saved_by_name(item):
            return {"function": item.__name__}
        if callable(item):
            return self.value(Omitted("a function in the call was not saved. Give it again."))
        if isinstance(item, datetime.date | datetime.timedelta | Decimal):
            return self._label(item)
        raise TypeError(f"save_model() can't store the {type(item).__name__} in this model.")

    def _index(self, index: pd.Index) -> Any:
        if isinstance(index, pd.MultiIndex):
            levels = self._all(*map(index.get_level_values, range(index.nlevels)))
            return {"levels": levels}
        if isinstance(index, pd.RangeIndex):
            values = self.value(range(index.start, index.stop, index.step))
        else:
            values = self._column(pd.Series(index, dtype=index.dtype))
        return {"index": [values, self._label(index.name)]}

    def _column(self, column: pd.Series) -> Any:
        """Arrow's types become pandas's own, so that the file opens without pyarrow."""
        if isinstance(column.dtype, pd.ArrowDtype) and column.dtype.kind not in "fiub":
            column = column.array.__arrow_array__().to_pandas()
        dtype, values = column.dtype, column.array
        if isinstance(dtype, np.dtype) and dtype.kind != "O":
            return self._array(column.to_numpy())
        if isinstance(dtype, pd.CategoricalDtype):
            return {"categorical": self._all(values.codes, dtype.categories, bool(dtype.ordered))}
        if hasattr(dtype, "numpy_dtype") and dtype.kind in "fiub":
            filled = values.to_numpy(dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0).item())
            return {"masked": self._all(filled, values.isna())}
        if isinstance(dtype, pd.DatetimeTZDtype):
            return {"zoned": self._all(values.tz_convert(None).to_numpy(), _zone(dtype.tz))}
        if isinstance(dtype, pd.PeriodDtype):
            return {"periods": self._all(values.asi8, values.freqstr)}
        if isinstance(dtype, pd.SparseDtype):
            return self._column(column.sparse.to_dense())
        codes, distinct = values.factorize()
        is_text = isinstance(dtype, pd.StringDtype)
        return {"coded": [self.value(codes.astype(np.int32)), self._labels(distinct), is_text]}

    def _labels(self, items: Any) -> list[Any]:
        return list(map(self._label, items.tolist() if hasattr(items, "tolist") else items))

    def _label(self, item: Any) -> Any:
        """A cell or a label. One of an unknown type becomes the text that a model reads it as."""
        if isinstance(item, str | int | float | np.number | np.bool_ | None):
            return self.value(item.item() if isinstance(item, np.generic) else item)
        if isinstance(item, tuple):
            return {"tuple": self._labels(item)}
        if item is pd.NA or item is pd.NaT:
            return None
        if isinstance(item, datetime.date):
            return {"time" if isinstance(item, datetime.datetime) else "date": item.isoformat()}
        if isinstance(item, datetime.timedelta):
            return {"span": pd.Timedelta(item).isoformat()}
        return self.value(float(item)) if isinstance(item, Decimal) else str(item)


def _zone(zone: Any) -> str | float:
    """Its name, or else its seconds east of Greenwich."""
    name = getattr(zone, "key", None) or getattr(zone, "zone", None)
    if name is None and zone.utcoffset(None) is None:
        raise TypeError(f"save_model() can't store the time zone {zone}. Use tz_convert('a name').")
    return name or zone.utcoffset(None).total_seconds()
