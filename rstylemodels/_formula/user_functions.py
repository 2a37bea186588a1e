"""Call a function from `env`, and find out whether its value for a row depends on the others."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rstylemodels._base.arrays import IntArray
from rstylemodels._base.errors import collecting_warnings
from rstylemodels._formula.columns import from_python
from rstylemodels._formula.syntax import Apply
from rstylemodels._formula.values import (
    Factor,
    Long,
    Matrix,
    Operand,
    Time,
    is_missing,
    to_numbers,
    to_pandas,
)

_SAMPLE_SIZE = 64
ANY_BATCH = "any"  # in place of a fingerprint: the function is applied to whatever rows come


def batch_key(node: Apply) -> str:
    """Where a blueprint's state notes that this call can't be repeated on other rows."""
    return f"{node.text} depends on the batch"


@dataclass(frozen=True, eq=False)
class UserCall:
    function: Callable[..., Any]
    node: Apply
    arguments: Sequence[Operand | None]
    are_columns: Sequence[bool]
    index: pd.Index

    @property
    def columns(self) -> list[Operand]:
        pairs = zip(self.arguments, self.are_columns, strict=True)
        return [value for value, is_column in pairs if is_column and value is not None]

    def result(self, rows: IntArray | slice = slice(None)) -> Any:
        values = [
            _to_python(value[rows], self.index[rows])
            if is_column and value is not None
            else _to_python(value, None)
            for value, is_column in zip(self.arguments, self.are_columns, strict=True)
        ]
        given = list(zip(self.node.keywords, values, strict=True))
        return self.function(*(v for k, v in given if not k), **{k: v for k, v in given if k})

    def depends_on_batch(self, whole: Operand) -> bool:
        """Whether a few rows by themselves get other values than they have in the `whole` result."""
        if not self.columns or len(self.index) < 2:
            return False
        if len(whole) != len(self.index):
            return True
        return any(self._differs(rows, whole) for rows in self._samples())

    def _samples(self) -> Iterator[IntArray]:
        count = len(self.index)
        spaced = np.arange(count)[:: -max(count // _SAMPLE_SIZE, 1)]
        yield spaced[: len(spaced) // 2 + 1]
        # Clipping shows only at the extremes, and imputing only at a gap.
        alone = {0, count - 1}
        for column in self.columns:
            numbers = column.codes if isinstance(column, Factor) else to_numbers(column)
            numbers = np.nan_to_num(numbers.reshape(count, -1)[:, 0])
            alone.update(
                map(int, (numbers.argmin(), numbers.argmax(), is_missing(column).argmax()))
            )
        yield from (np.array([row]) for row in sorted(alone))

    def _differs(self, rows: IntArray, whole: Operand) -> bool:
        try:
            with collecting_warnings():
                part = from_python(self.result(rows), self.node.text)
        except Exception:  # it may need more rows than these, which gives no wrong answer
            return False
        expected = whole[rows]
        if is_missing(part).all() and is_missing(expected).all():
            return False
        if isinstance(part, Factor) and isinstance(expected, Factor):
            return part.labels() != expected.labels()
        if isinstance(part, Factor) or isinstance(expected, Factor):
            return True
        got, numbers = to_numbers(part).ravel(), to_numbers(expected).ravel()
        if got.shape != numbers.shape:
            return True
        noise = 1e-9 * np.abs(numbers[np.isfinite(numbers)]).max(initial=0)
        return not np.allclose(got, numbers, rtol=1e-6, atol=noise, equal_nan=True)

    def fingerprint(self) -> str:
        """The same for the same rows in the same order, whose values are then those of the fit."""
        digest = hashlib.sha256()
        for column in self.columns:
            digest.update(_bytes(column))
        return digest.hexdigest()


def _bytes(column: Operand) -> bytes:
    if isinstance(column, Factor):
        return repr(column.labels()).encode()
    return np.nan_to_num(to_numbers(column), nan=np.inf).tobytes()


def _to_python(value: Operand | None, index: pd.Index | None) -> Any:
    """Columns go to a user's function as Series, and constants as plain Python values."""
    if value is None or isinstance(value, Matrix):
        return None if value is None else value.values.copy()
    if isinstance(value, Long):
        vector = pd.array(value.integers()) if np.isnan(value.values).any() else value.integers()
    else:
        vector = value.values if isinstance(value, Time) else to_pandas(value)
    if index is not None:
        return pd.Series(vector, index, copy=True)
    items = value.labels() if isinstance(value, Factor) else list(np.asarray(vector, dtype=object))
    items = [int(i) if isinstance(i, float) and i.is_integer() else i for i in items]
    return items[0] if len(items) == 1 else np.array(items)
