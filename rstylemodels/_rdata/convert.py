"""Turn the R objects that rdata parses into pandas and NumPy ones.

rdata's own conversion loses dates and repeated names, and cuts short a falling sequence.
"""

from __future__ import annotations

import zoneinfo
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rstylemodels._base.memory import require_memory
from rstylemodels._base.numbers import format_number
from rstylemodels._rdata.strings import Strings, encoding_of

_CODE = {"CLO", "ENV", "PROM", "LANG", "SPECIAL", "BUILTIN", "EXPR", "BCODE", "EXTPTR", "SYM"}
_CODE |= {"BASEENV", "EMPTYENV", "GLOBALENV", "NAMESPACE", "MISSINGARG", "DOT", "REF"}
_SECONDS = {"secs": 1, "mins": 60, "hours": 3600, "days": 86400, "weeks": 604800}


def kind_of(item: Any) -> str:
    return str(item.info.type.name)


def is_code(item: Any) -> bool:
    return kind_of(item) in _CODE


@dataclass(frozen=True)
class Converter:
    encoding: str  # of the strings that carry no mark

    def named(self, item: Any, name: str) -> Any:
        try:
            return self.value(item)
        except UnicodeDecodeError as error:
            raise ValueError(
                f"{name} has the text {error.object[:40]!r}, which is not {error.encoding}. Say "
                "what it is, such as encoding='cp1252' for a file from Windows."
            ) from None
        except ValueError as error:
            raise ValueError(f"can't read {name}: {error}") from None

    def pairs(self, item: Any) -> dict[str, Any]:
        """The items of a pairlist by name, not yet converted."""
        found = {}
        while item is not None and kind_of(item) == "LIST":
            if item.tag is not None:
                found[self._text((item.tag.referenced_object or item.tag).value)] = item.value[0]
            item = item.value[1]
        return found

    def value(self, item: Any) -> Any:
        """Vectors are Series, lists are dicts or lists, and code inside a list is None."""
        if is_code(item) or kind_of(item) == "NILVALUE":
            return None
        if kind_of(item) == "LIST":
            return {name: self.value(part) for name, part in self.pairs(item).items()}
        traits = _Traits(self, item)
        if isinstance(item.value, Strings):
            return self._shaped(item.value.column(self.encoding), traits)
        found = self.content(item)
        if kind_of(item) == "S4":
            return self._slots(traits)
        if "data.frame" in traits.classes:
            return self._frame(found, traits)
        if isinstance(found, list):
            items, names = [self.value(part) for part in found], traits.get("names")
            if names is None:
                return items
            is_keyed = len(set(names)) == len(names)
            return (
                dict(zip(names, items, strict=True))
                if is_keyed
                else list(zip(names, items, strict=True))
            )
        return self._shaped(_typed(found, traits), traits)

    def _text(self, string: Any) -> Any:
        if string.value is None:
            return None
        return string.value.decode(encoding_of(string.info.gp, self.encoding))

    def content(self, item: Any) -> Any:
        """An array, masked where integers or logicals are missing, or a list of R objects."""
        if isinstance(item.value, Strings):
            return item.value.objects(self.encoding)
        if kind_of(item) == "STR":
            return np.array([self._text(string) for string in item.value], dtype=object)
        if kind_of(item) != "ALTREP":
            return item.value
        description, state, _ = item.value
        symbol = description.value[0]
        form = self._text((symbol.referenced_object or symbol).value)
        if form.startswith("compact_"):
            count, start, step = state.value
            require_memory(count, "a sequence")
            return (start + step * np.arange(count)).astype(int if "int" in form else float)
        if form.startswith("wrap_"):
            return self.content(state.value[0])
        if form == "deferred_string":
            numbers = np.ma.asarray(self.content(state.value[0])).tolist()
            return np.array([_as_character(number) for number in numbers], dtype=object)
        raise ValueError(f"it is stored in a form, {form!r}, that only an R package can read.")

    def _shaped(self, values: Any, traits: _Traits) -> Any:
        shape, names = traits.get("dim"), traits.get("names")
        if shape is None:
            return pd.Series(values, _labels(names, len(values)), copy=False)
        margins = [
            None if kind_of(part) == "NILVALUE" else self.content(part)
            for part in traits.get("dimnames") or ()
        ]
        if len(shape) == 1:
            return pd.Series(values, _labels(margins[0] if margins else None, len(values)))
        array = pd.Series(values).to_numpy().reshape(shape, order="F")
        if len(shape) == 2 and margins:
            return pd.DataFrame(array, *map(_labels, margins, shape))
        return array

    def _frame(self, items: list[Any], traits: _Traits) -> pd.DataFrame:
        rows = traits.get("row.names", np.empty(0, dtype=int))
        is_automatic = np.ma.is_masked(rows)  # R stores 1, 2, ..., n as NA and -n
        rows = rows.astype(np.int64) if rows.dtype.kind == "i" else rows
        index = _labels(None, abs(rows[1])) if is_automatic else pd.Index(rows)
        named = zip(traits.get("names", range(1, len(items) + 1)), items, strict=True)
        columns = [pair for name, item in named for pair in self._columns(name, item, len(index))]
        frame = pd.DataFrame(
            {j: values for j, (_, values) in enumerate(columns)}, index, copy=False
        )
        return frame.set_axis([name for name, _ in columns], axis=1)

    def _columns(self, name: str, item: Any, count: int) -> list[tuple[str, Any]]:
        """A matrix or a frame inside a frame spreads over columns, named as R prints them."""
        if "POSIXlt" in _Traits(self, item).classes:
            raise ValueError(f"column {name!r} is a POSIXlt. In R, convert it with as.POSIXct().")
        value = self.value(item)
        if isinstance(value, np.ndarray):
            value = pd.DataFrame(value.reshape(count, -1, order="F")).rename(
                columns=lambda j: j + 1
            )
        if isinstance(value, pd.DataFrame):
            is_one = value.shape[1] == 1
            return [(name if is_one else f"{name}.{k}", part.array) for k, part in value.items()]
        if not isinstance(value, pd.Series):
            value = pd.Series(map(self.value, self.content(item)), dtype=object)
        return [(name, value.array)]

    def _slots(self, traits: _Traits) -> Any:
        if "dgCMatrix" not in traits.classes:
            return {name: self.value(item) for name, item in traits.items.items()}
        from scipy import sparse

        matrix = sparse.csc_array(tuple(map(traits.get, "xip")), shape=tuple(traits.get("Dim")))
        matrix.check_format(full_check=True)
        return matrix


class _Traits:
    """An object's attributes. Each is converted only if it is asked for."""

    def __init__(self, converter: Converter, item: Any) -> None:
        attributes = item.value[2] if kind_of(item) == "ALTREP" else item.attributes
        self.converter, self.items = converter, converter.pairs(attributes)
        self.classes = set(self.get("class", ()))

    def get(self, name: str, default: Any = None) -> Any:
        return self.converter.content(self.items[name]) if name in self.items else default


def _labels(names: Any, count: int) -> pd.Index:
    return pd.RangeIndex(1, count + 1) if names is None else pd.Index(names)


def _as_character(number: float | None) -> str | None:
    if number is None or number != number:
        return None
    return str(number) if isinstance(number, int) else format_number(number, 15)


def _typed(values: Any, traits: _Traits) -> Any:
    """The values in the pandas type that stands for their R class."""
    if "factor" in traits.classes:
        return _factor(values, traits.get("levels"), "ordered" in traits.classes)
    if "integer64" in traits.classes:
        values = np.ma.masked_equal(values.view(np.int64), np.iinfo(np.int64).min)
    if values.dtype.kind in "fi" and traits.classes & {"Date", "POSIXct", "difftime"}:
        return _times(np.ma.filled(values.astype(float), np.nan), traits)
    if values.dtype.kind == "O":
        return values
    if values.dtype.kind in "fc":
        values[np.isnan(values)] = np.nan  # R's NA is a NaN that NumPy warns of
        return values
    plain, missing = np.ma.getdata(values), np.ma.getmaskarray(values)
    if plain.dtype.kind == "b":
        return pd.arrays.BooleanArray(plain, missing) if missing.any() else plain
    plain = plain.astype(np.int64)
    return pd.arrays.IntegerArray(plain, missing) if missing.any() else plain


def _factor(codes: Any, levels: Any, ordered: bool) -> pd.Categorical:
    labels = pd.Index(["<NA>" if level is None else level for level in levels])
    places, distinct = pd.factorize(labels)  # old versions of R let levels repeat
    codes = np.append(-1, places)[np.ma.filled(codes, 0).astype(int)]
    return pd.Categorical.from_codes(codes, distinct, ordered)


def _times(numbers: Any, traits: _Traits) -> Any:
    numbers = np.where(np.isfinite(numbers), numbers, np.nan)
    if "Date" in traits.classes:
        return _ticks(np.floor(numbers) * _SECONDS["days"], "datetime64[s]")
    if "difftime" in traits.classes:
        return _ticks(numbers * _SECONDS[traits.get("units")[0]] * 1e6, "timedelta64[us]")
    name = traits.get("tzone", [""])[0] or "UTC"
    try:
        zone = zoneinfo.ZoneInfo(name)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError):  # R too takes an unknown zone for UTC
        zone = zoneinfo.ZoneInfo("UTC")
    return (
        pd.DatetimeIndex(_ticks(numbers * 1e6, "datetime64[us]"), tz="UTC").tz_convert(zone).array
    )


def _ticks(counts: Any, dtype: str) -> Any:
    return np.rint(counts).astype(dtype)
