"""The values of an R vector, in the pandas type that stands for its class."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from rstylemodels._rdata import times
from rstylemodels._rdata.objects import ATOMIC_TYPES, NA_INTEGER, NULL, RObject
from rstylemodels._rdata.times import Note

# These say nothing of what the numbers mean, and may come beside a class that does.
_NEUTRAL_CLASSES = frozenset(
    "AsIs array matrix numeric integer double logical complex noquote labelled avector".split()
)
# The stored numbers of these are the ones that R computes with.
_PLAIN_CLASSES = frozenset(
    """table ftable ts zoo yearmon yearqtr haven_labelled labelled_spss impute roman octmode
    hexmode Surv poly basis nmatrix logLik proc_time omit exclude votes loadings object_size
    srcref""".split()
)


def is_vector(item: RObject) -> bool:
    """Some vectors, such as a POSIXlt, are stored as a list or in slots."""
    return item.type in ATOMIC_TYPES or not {"POSIXlt", "timeDate"}.isdisjoint(item.classes)


def vector_values(item: RObject, note: Note) -> Any:
    """A NumPy or pandas array of one dimension."""
    classes = [] if item.type == "character" else item.classes
    for name in classes:
        if name in _BY_CLASS:
            return _BY_CLASS[name](item, note)
    others = [name for name in classes if name not in _NEUTRAL_CLASSES]
    if others and _PLAIN_CLASSES.isdisjoint(others):
        note(
            f"the class {others[0]!r} is unknown here, so these are the bare numbers that R "
            "stores, which may not be what R shows."
        )
    return _without_user_missing(item, _stored_values(item))


def value_labels(item: RObject) -> dict[Any, str]:
    """The labels of a survey's codes by code, as haven and foreign store them."""
    labels = item.attributes.get("labels", item.attribute("value.labels"))
    if labels.type not in ("integer", "double", "character") or not labels.names():
        return {}
    codes = labels.texts() if labels.type == "character" else labels.numbers().tolist()
    pairs = zip(codes, labels.names(), strict=False)
    return {code: label for code, label in pairs if not pd.isna(code)}


def _stored_values(item: RObject) -> Any:
    if item.type == "character":
        return item.strings().column()
    if item.type == "double":
        return item.numbers()
    values = item.array()
    if item.type == "complex":
        return np.where(np.isnan(values), np.nan, values)
    if item.type == "raw":
        return values
    missing = values == NA_INTEGER
    if item.type == "logical":
        return pd.arrays.BooleanArray(values != 0, missing) if missing.any() else values != 0
    return _integers(values.astype(np.int64), missing)


def _integers(values: Any, missing: Any) -> Any:
    return pd.arrays.IntegerArray(values, missing) if missing.any() else values


def _without_user_missing(item: RObject, values: Any) -> Any:
    """SPSS declares some codes, such as 99 for a refusal, to be missing. So does R's is.na."""
    codes, limits = item.attribute("na_values"), item.attribute("na_range")
    if codes is NULL and limits is NULL:
        return values
    read = RObject.texts if item.type == "character" else RObject.numbers
    stored = pd.Series(read(item))
    missing = stored.isin(read(codes))
    if limits is not NULL:
        low, high = read(limits)
        missing |= stored.between(low, high)
    if item.type == "integer":
        return _integers(
            item.array().astype(np.int64), (missing | stored.isna()).to_numpy(copy=True)
        )
    values = values.copy()
    values[missing.to_numpy()] = None
    return values


def _factor(item: RObject, note: Note) -> pd.Categorical:
    levels = item.attribute("levels")
    given = levels.texts() if levels.type in ("character", "NULL") else levels.array().tolist()
    labels = pd.Index(["<NA>" if level is None else level for level in given])
    places, distinct = pd.factorize(labels)  # old versions of R let levels repeat
    stored = item.array() if item.type == "integer" else np.nan_to_num(item.numbers())
    codes = np.where(stored == NA_INTEGER, 0, stored)
    if len(codes) and not 0 <= codes.min() <= codes.max() <= len(labels):
        raise ValueError("it is a factor with a code that has no level.")
    codes = np.append(-1, places)[codes.astype(int)]
    return pd.Categorical.from_codes(codes, distinct, "ordered" in item.classes)


def _integer64(item: RObject, note: Note) -> Any:
    """bit64 keeps each integer in the bits of a double."""
    if item.type != "double":
        return _stored_values(item)
    values = item.array().view(np.int64)
    return _integers(values, values == np.iinfo(np.int64).min)


def _packed(item: RObject, note: Note) -> Any:
    raise ValueError(
        f"its class, {item.classes[0]!r}, packs its values in a way that only its R package "
        "can read. In R, convert it to a plain vector."
    )


_BY_CLASS: dict[str, Callable[[RObject, Note], Any]] = {
    "factor": _factor,
    "integer64": _integer64,
    "Date": times.date,
    "POSIXct": times.posixct,
    "POSIXlt": times.posixlt,
    "difftime": times.difftime,
    "ITime": times.seconds,
    "Duration": times.seconds,
    "Interval": times.interval,
    "Period": times.period,
    "dates": times.chron_dates,
    "times": times.chron_times,
    "timeDate": times.time_date,
    "nanotime": times.nanotime,
    "nanoduration": times.nanoduration,
    **dict.fromkeys(("bit", "bitwhich", "bigz", "bigq", "nanoperiod", "nanoival"), _packed),
}
