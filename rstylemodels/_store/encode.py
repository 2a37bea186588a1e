"""Turn a model into JSON values and arrays. Each form has its reader in decode.py."""

from __future__ import annotations

import datetime
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from rstylemodels._base.tables import as_frame, is_sparse, is_table
from rstylemodels._core.call import Call
from rstylemodels._core.model import Model
from rstylemodels._render.results import LogLikelihood
from rstylemodels._store.lean import recalled
from rstylemodels._store.stand_ins import LeftOut
from rstylemodels._store.types import FUNCTIONS, name_of, state_of


class Encoder:
    """Records go in a flat list, children first, so that each is written once and none is cyclic."""

    def __init__(self, store: Callable[[Any], str]) -> None:
        self.store = store  # writes an array, and gives its name
        self.records: list[dict[str, Any]] = []
        self.seen: dict[int, tuple[Any, int]] = {}

    def value(self, item: Any) -> Any:
        if item is None or isinstance(item, str | int):
            return item
        if name_of(type(item)):
            return {"record": self._record(item)}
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
        if isinstance(item, Mapping):
            return {"dict": [self._labels(item), self._all(*item.values())]}
        return self._other(item)

    def _all(self, *items: Any) -> list[Any]:
        return list(map(self.value, items))

    def _record(self, record: Any) -> int:
        if id(record) not in self.seen:
            state = state_of(record)
            if isinstance(record, Model):  # as in a pickle, the unused columns stay behind
                state["call"] = record.__getstate__()["call"]
            elif isinstance(record, Call):
                state = state_of(_with_used_env(record))
            fields = {}
            for name, item in state.items():
                fields[name] = self._env(item) if name == "env" else self.value(item)
            entry = {"type": name_of(type(record)), "fields": fields}
            if answers := recalled(record):
                entry["recalled"] = {name: self.value(item) for name, item in answers.items()}
            self.seen[id(record)] = record, len(self.records)
            self.records.append(entry)
        return self.seen[id(record)][1]

    def _env(self, env: Mapping[str, Any]) -> Any:
        """The user's functions go by name, and are given again on loading."""
        items = [
            {"env": name} if _is_users_function(item) else self.value(item)
            for name, item in env.items()
        ]
        return {"dict": [list(env), items]}

    def _array(self, array: Any) -> Any:
        if array.dtype.kind == "O":
            return {"objects": [self._labels(array.ravel()), list(array.shape)]}
        return {"aligned" if array.dtype.isalignedstruct else "array": self.store(array)}

    def _other(self, item: Any) -> Any:
        if isinstance(item, _Env):
            return self._env(item.names)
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
            return self.value(as_frame(item) if is_table(item) else item.to_pandas().array)
        if hasattr(item, "save_raw"):
            return {"booster": self.store(np.frombuffer(item.save_raw("ubj"), np.uint8))}
        if callable(item) and not _is_users_function(item):
            return {"function": item.__name__}
        if callable(item):
            return self.value(LeftOut("a function in the call was not saved. Give it again."))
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


class _Env:
    def __init__(self, names: Mapping[str, Any]) -> None:
        self.names = names


def _with_used_env(call: Call) -> Call:
    """`env` may be a whole namespace. Only the names that the call's expressions spell are kept."""
    if not (env := call.arguments.get("env")):
        return call
    text = " ".join(value for value in call.arguments.values() if isinstance(value, str))
    used = {
        name: item
        for name, item in env.items()
        if re.search(rf"(?<![\w.]){re.escape(str(name))}(?![\w.])", text)
    }
    return replace(call, arguments={**call.arguments, "env": _Env(used)})


def _is_users_function(item: Any) -> bool:
    if not callable(item) or isinstance(item, LeftOut):
        return False
    is_ours = str(getattr(item, "__module__", "")).startswith("rstylemodels.")
    return not (is_ours and getattr(item, "__name__", None) in FUNCTIONS)


def _zone(zone: Any) -> str | float:
    """Its name, or else its seconds east of Greenwich."""
    name = getattr(zone, "key", None) or getattr(zone, "zone", None)
    if name is None and zone.utcoffset(None) is None:
        raise TypeError(f"save_model() can't store the time zone {zone}. Use tz_convert('a name').")
    return name or zone.utcoffset(None).total_seconds()
