"""Read pandas columns of any dtype as R values, and hold new data to the training kinds."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd

from rstylemodels._base.arrays import FloatArray
from rstylemodels._base.errors import AbsentColumnError, NewLevelError, did_you_mean, listing, warn
from rstylemodels._base.tables import (
    as_frame,
    as_series,
    dimensions,
    is_table,
    items_of,
    matrix_column,
    matrix_variables,
)
from rstylemodels._formula.syntax import Name, Node
from rstylemodels._formula.values import (
    LOGICAL_LEVELS,
    Factor,
    Logical,
    Matrix,
    Value,
    describe_factor,
    is_missing,
    label_of,
    text_of,
    to_factor,
    to_numbers,
)

_NUMBER_KINDS = {"integer", "floating", "decimal", "empty"}
_MARK = r"[-+\u2212\u2013()<>'%$£¥\u20a0-\u20bf\s]"  # signs and currencies, on either side
_TYPED_NUMBER = re.compile(rf"{_MARK}*[.,]?\d(?:[.,'’\s]*\d)*[.,]?(?:[eE][-+]?\d+)?{_MARK}*")
_TYPED_DATE = re.compile(r"\s*\d{1,4}([-/.])\d{1,2}\1\d{1,4}(?:[ T].*)?")
_DECIMAL_COMMA = re.compile(r"\s*[-+]?\d+,\d+\s*")
_NO_VALUE = re.compile(r"\s*(?:[-.?\u2013\u2014]+|n\.?/?a\.?|#\S+[!?])\s*", re.IGNORECASE)
_MANY_LEVELS = 20
_FEW_COLUMNS, _SHORT_COLUMN, _MOST_FETCHED = 8, 8192, 1 << 21


class Columns:
    """The columns of a frame by name, each read once.

    With a `schema` (an empty value for each training column), they are read as in training.
    """

    def __init__(self, data: pd.DataFrame, schema: Mapping[str, Value] | None = None) -> None:
        self.data, self.schema = data, schema
        keys = items_of(data.columns)
        self.keys = {str(key): key for key in keys}
        repeats = len(self.keys) < len(keys)
        self.repeated = (
            {n for n, c in Counter(map(str, keys)).items() if c > 1} if repeats else set()
        )
        self.read: dict[str, Value] = {}
        self.fetched: dict[str, FloatArray] = {}
        self.title = "data" if schema is None else "newdata"

    def __contains__(self, name: str) -> bool:
        if self.schema is not None:
            return name in self.schema or name in self.read
        return name in self.read or name in self.keys or name in self.matrices

    @cached_property
    def matrices(self) -> dict[str, list[str]]:
        """The matrix variables, each with the names of its columns."""
        return matrix_variables(self.keys if self.schema is None else self.schema)

    def parts_of(self, name: str) -> list[str]:
        """The columns that hold a matrix variable; none for any other name."""
        labels = () if name in self.keys else self.matrices.get(name, ())
        return [matrix_column(name, label) for label in labels]

    def __getitem__(self, name: str) -> Value:
        if name not in self.read and (parts := self.parts_of(name)):
            values = np.column_stack([to_numbers(self[part]) for part in parts])
            self.read[name] = Matrix(values, tuple(self.matrices[name]))
        if name not in self.read:
            if name not in self.keys:
                raise self.absent(name)
            if name in self.repeated:
                raise ValueError(f"{self.title} has more than one column named {name!r}.")
            value: Value | None = self.fetched.get(name)
            if value is None:
                value = read_series(self.data[self.keys[name]], name)
            self.read[name] = (
                value if self.schema is None else _like(self.schema[name], value, name)
            )
        return self.read[name]

    def series(self, name: str) -> pd.Series | None:
        """The column as it was given, if the frame has it."""
        return self.data[self.keys[name]] if name in self.keys else None

    def expect(self, nodes: Collection[Node]) -> None:
        """Fetch the numeric columns among `nodes` together, where that is quicker.

        pandas takes as long to hand over one column as to copy many thousands of numbers.
        """
        rows = len(self.data)
        if len(nodes) < _FEW_COLUMNS or rows > _SHORT_COLUMN or self.repeated:
            return
        wanted = {node.name for node in nodes if isinstance(node, Name)}
        places = {
            name: place
            for place, (name, dtype) in enumerate(
                zip(self.keys, self.data.dtypes.tolist(), strict=True)
            )
            if name in wanted and _is_plain_number(dtype)
        }
        if places and rows * len(places) <= _MOST_FETCHED:
            block = self.data.take(list(places.values()), axis=1).to_numpy(dtype=float)
            self.fetched = dict(zip(places, np.ascontiguousarray(block.T), strict=True))

    def absent(self, name: str, also: Iterable[str] = ()) -> ValueError:
        hint = did_you_mean(name, [*self.keys, *also])
        if name in self.data.index.names:
            hint = " It is in the index: use reset_index()."
        hint = hint or f" Its columns are {listing(self.keys) or 'none'}."
        return AbsentColumnError(f"{self.title} has no column {name!r}.{hint}")


def _is_plain_number(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "fiu"


def read_series(series: pd.Series, name: str) -> Value:
    dtype = series.dtype
    if _is_plain_number(dtype):
        return np.asarray(series.to_numpy(), dtype=float)
    if isinstance(dtype, pd.CategoricalDtype):
        levels = [label_of(level) for level in items_of(dtype.categories)]
        codes = np.asarray(series.array.codes, dtype=np.int32)  # type: ignore[attr-defined]
        return Factor(codes, (), bool(dtype.ordered)).relabelled(levels)
    if isinstance(dtype, pd.ArrowDtype) and hasattr(dtype.pyarrow_dtype, "index_type"):
        return read_series(series.array.__arrow_array__().to_pandas(), name)  # type: ignore[attr-defined]
    if dtype.kind in "fiub":
        values = series.to_numpy(dtype=float, na_value=np.nan)
        return Logical(values) if dtype.kind == "b" else values
    if dtype.kind in "mM":
        return _days(series)
    if isinstance(dtype, pd.StringDtype):
        return text_of(*pd.factorize(series))
    return _read_objects(series.astype(object), name)


def _read_objects(series: pd.Series, name: str) -> Value:
    missing = series.isna().to_numpy()
    present = series[~missing] if missing.any() else series
    kind = pd.api.types.infer_dtype(present)
    mixed_numbers = kind.startswith("mixed") and all(isinstance(v, Number) for v in present)
    if kind in _NUMBER_KINDS or kind == "boolean" or mixed_numbers:
        values = np.full(len(series), np.nan)
        values[~missing] = present.to_numpy(dtype=float)
        return Logical(values) if kind == "boolean" else values
    if kind in ("date", "datetime", "datetime64"):
        return _days(series)
    if kind != "string" and (kind == "complex" or not all(map(pd.api.types.is_scalar, present))):
        raise ValueError(
            f"column {name!r} holds {type(present.iloc[0]).__name__} values. A model needs "
            "numbers, text, booleans, dates or a Categorical."
        )
    return text_of(*pd.factorize(series))


def _days(series: pd.Series) -> Value:
    """Days from 1970 by the column's own clock, as in R's Date."""
    if series.dtype.kind == "m":
        spans = pd.TimedeltaIndex(series).to_numpy()
    else:
        spans = pd.DatetimeIndex(series).tz_localize(None).to_numpy() - np.datetime64(0, "s")
    return spans / np.timedelta64(1, "D")


def from_python(item: Any, name: str) -> Value:
    """A number, string, sequence or matrix as an R value."""
    if is_table(item):
        frame = as_frame(item, name)
        return Matrix(frame.to_numpy(float, na_value=np.nan), tuple(map(str, frame.columns)))
    if dimensions(item) == 2:
        values = np.ma.filled(np.ma.asarray(item, dtype=float), np.nan)
        return Matrix(np.asarray(values), tuple(str(j + 1) for j in range(values.shape[1])))
    if isinstance(item, np.ndarray) and not item.ndim:
        item = item[()]
    return read_series(as_series(item if dimensions(item) else [item], name), name)


def _like(trained: Value, value: Value, name: str) -> Value:
    """`value` with the kind and the level codes that its column had in training."""
    if _kind(trained) != _kind(value):
        if not is_missing(value).all():
            found = describe_factor(value) if isinstance(value, Factor) else _kind(value)
            raise ValueError(
                f"column {name!r} was {_kind(trained)} in training, but is "
                f"{'a factor: ' if found.startswith('text') else ''}{found} in newdata."
            )
        value = np.full(len(value), np.nan)  # an empty column has no kind
    if isinstance(trained, Factor):
        return replace(to_factor(value).extending(trained.levels), **_traits(trained))
    if isinstance(trained, Logical) and not isinstance(value, Logical):
        factor = to_factor(value)
        require_levels(factor, LOGICAL_LEVELS, name)
        return Logical(factor.recoded(LOGICAL_LEVELS).by_level([0.0, 1.0], np.nan))
    return value


def _traits(factor: Factor) -> dict[str, Any]:
    return {"ordered": factor.ordered, "is_text": factor.is_text}


def _kind(value: Value) -> str:
    return "a factor" if isinstance(value, Factor | Logical) else "numeric"


def require_levels(factor: Factor, known: Iterable[str], name: str) -> None:
    """Refuse a level that the model has no rows for."""
    known = dict.fromkeys(known)
    if all(level in known for level in factor.levels):
        return
    counts = zip(factor.levels, factor.counts().tolist(), strict=True)
    new = {level: count for level, count in counts if count and level not in known}
    if new:
        error = NewLevelError(
            f"factor {name} has new level{'s' if len(new) > 1 else ''} {listing(new)} in "
            f"{sum(new.values())} of {len(factor)} rows.\n"
            f"The model knows {listing(known)}.{did_you_mean(next(iter(new)), known)}"
        )
        error.rows = factor.by_level([level in new for level in factor.levels], False)
        raise error


def _mostly(pattern: re.Pattern[str], levels: tuple[str, ...]) -> bool:
    count = len(levels)
    return count > _MANY_LEVELS and sum(map(bool, map(pattern.fullmatch, levels))) >= 0.9 * count


def _are_misread_numbers(text: Factor) -> bool:
    """Whether only decimal commas, marks for no value or dropped rows made the column text."""
    values = [level for level in text.used_levels() if not _NO_VALUE.fullmatch(level)]
    return (
        len(values) > 2
        and all(map(_TYPED_NUMBER.fullmatch, values))
        and (
            any(map(_DECIMAL_COMMA.fullmatch, values))
            or not all(map(_TYPED_NUMBER.fullmatch, text.levels))
        )
    )


def vet_numbers_as_text(
    text: Factor, name: str, remedy: str = "If levels are meant, make it a Categorical."
) -> None:
    if _mostly(_TYPED_NUMBER, text.levels) or _mostly(_TYPED_NUMBER, text.used_levels()):
        raise ValueError(
            f"column {name} is mostly numbers, but is stored as {describe_factor(text)}. Convert "
            f"it with pd.to_numeric, or read it with na_values= or decimal=. {remedy}"
        )


def vet_text(text: Factor, name: str) -> None:
    """Stop where text is about to become levels that the user almost surely doesn't mean."""
    remedy = f"If levels are meant, write factor({name}) or make it a Categorical."
    vet_numbers_as_text(text, name, remedy)
    spellings: dict[str, str] = {}
    for level in (used := text.used_levels()):
        twin = spellings.setdefault(unicodedata.normalize("NFC", level.strip()), level)
        if twin.strip() != level.strip():
            raise ValueError(
                f"column {name} has both {twin!a} and {level!a}, which are one word with its "
                f"accents stored in two ways. Clean it with .str.normalize('NFC'). {remedy}"
            )
        if twin != level:
            raise ValueError(
                f"column {name} has both {twin!r} and {level!r}, which differ only in spaces. "
                f"Clean it with .str.strip(). {remedy}"
            )
    if _mostly(_TYPED_DATE, used):
        warn(
            f"column {name} holds dates as text, so each of its {len(used)} dates is a level. "
            f"For a trend, convert it with pd.to_datetime. {remedy}"
        )
    elif _are_misread_numbers(text):
        warn(
            f"column {name} looks like numbers, but is stored as {describe_factor(text)}, so each "
            f"value is a level. For numbers, read it with na_values= or decimal=. {remedy}"
        )
    if "" in spellings:
        warn(f"column {name} has blank text, which counts as a level and not as missing.")
