"""What a fit learned about its input, which turns new data into what it was trained on."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rstylemodels._base.arrays import BoolArray, FloatArray, IntArray
from rstylemodels._base.errors import counted
from rstylemodels._base.tables import Data, as_frame, is_sparse, one_per_row
from rstylemodels._formula.columns import Columns, read_series, require_levels
from rstylemodels._formula.evaluate import Evaluator, blaming
from rstylemodels._formula.syntax import Name, Node
from rstylemodels._formula.terms import Terms
from rstylemodels._formula.values import (
    LOGICAL_LEVELS,
    Factor,
    Logical,
    Matrix,
    Value,
    to_factor,
    to_numbers,
    to_vector,
)


@dataclass(frozen=True, eq=False)
class Variable:
    """An expression, with the shape that it had in training."""

    node: Node
    empty: Value  # no rows, but the levels or the column names
    seen: tuple[str, ...] = ()  # the levels that new rows may have

    def conform(self, value: Value) -> Value:
        if not isinstance(self.empty, Factor):
            require_finite(value, self.node.text)
            return value
        factor = to_factor(value)
        require_levels(factor, self.seen, self.node.text)
        return self.empty.with_codes(factor.recoded(self.empty.levels).codes)


@dataclass(frozen=True, eq=False)
class Rows:
    """The predictors of some rows, by the text of each variable."""

    index: pd.Index
    variables: Mapping[str, Value]
    offset: FloatArray | None

    def __len__(self) -> int:
        return len(self.index)

    @property
    def shift(self) -> FloatArray | float:
        """The offset, ready to add."""
        return 0.0 if self.offset is None else self.offset

    def take(self, rows: Any) -> Rows:
        variables = {text: value[rows] for text, value in self.variables.items()}
        return Rows(self.index[rows], variables, None if self.offset is None else self.offset[rows])

    def labelled(self, values: Any, columns: Any = None) -> Any:
        """A Series, or with `columns` a frame, on the rows' own labels."""
        if columns is None:
            return pd.Series(values, self.index)
        return pd.DataFrame(values, self.index, columns)

    def classes(self, codes: IntArray, levels: tuple[str, ...]) -> pd.Series:
        """A categorical Series; a code of -1 is missing."""
        return self.labelled(
            pd.Categorical.from_codes(codes, dtype=_category(levels), validate=False)
        )


@dataclass(frozen=True, eq=False)
class Blueprint:
    terms: Terms
    variables: Mapping[str, Variable]  # those that prediction needs
    offsets: tuple[Node, ...]
    has_vector_offset: bool
    schema: Mapping[str, Value]  # each column that the fit read, with no rows
    inputs: tuple[str, ...]  # the columns that prediction needs, in the data's order
    state: Mapping[str, Any]  # what each transform learned
    env: Mapping[str, Any]

    def evaluator(self, newdata: Data) -> Evaluator:
        if isinstance(newdata, np.ndarray | list) or is_sparse(newdata):
            kind = object if isinstance(newdata, list) else None  # numbers beside text stay numbers
            newdata = self._by_position(
                newdata.toarray() if is_sparse(newdata) else np.asarray(newdata, kind)
            )
        columns = Columns(as_frame(newdata, "newdata"), self.schema)
        return Evaluator(columns, self.env, dict(self.state))

    def rows(self, newdata: Data, offset: Any = None) -> Rows:
        """One row for each row of `newdata`, missing values and all."""
        evaluator = self.evaluator(newdata)
        index = evaluator.columns.data.index
        evaluator.columns.expect([variable.node for variable in self.variables.values()])
        values = {text: v.conform(evaluator.per_row(v.node)) for text, v in self.variables.items()}
        if self.has_vector_offset and offset is None:
            raise ValueError("the model was fitted with a vector offset, so give offset= here too.")
        if offset is not None and not self.has_vector_offset:
            raise ValueError("offset= is only for a model that was fitted with a vector offset.")
        total = total_offset(evaluator, self.offsets, offset)
        if total is not None:
            require_finite(total, "the offset")
        return Rows(index, values, total)

    def response(self, newdata: Data) -> Value:
        if self.terms.formula.response is None:
            raise ValueError("the model has no response.")
        return self.evaluator(newdata).per_row(self.terms.formula.response)

    def levels(self) -> dict[str, list[str]]:
        """Of each variable that is a factor or text. A logical one is only coded as a factor."""
        return {
            v.node.label: list(v.empty.levels)
            for v in self.variables.values()
            if isinstance(v.empty, Factor)
            and not (v.empty.levels == LOGICAL_LEVELS and self._is_logical(v.node))
        }

    def _is_logical(self, node: Node) -> bool:
        """Judged on no rows, since a model may have been saved without its own."""
        evaluator = self.evaluator(pd.DataFrame())
        evaluator.columns.read.update(self.schema)
        return isinstance(evaluator.value(node), Logical)

    def _by_position(self, array: Any) -> pd.DataFrame:
        width = len(self.inputs)
        if array.ndim == 1 and width == 1:
            array = array[:, None]
        if array.ndim != 2 or array.shape[1] != width:
            raise ValueError(
                f"newdata is an array of shape {array.shape}, but the model needs "
                f"{counted(width, 'column')}: {', '.join(self.inputs[:10])}."
            )
        return pd.DataFrame(array, columns=list(self.inputs), copy=False)


@functools.lru_cache(maxsize=64)
def _category(levels: tuple[str, ...]) -> pd.CategoricalDtype:
    return pd.CategoricalDtype(list(levels))


def numeric_argument(evaluator: Evaluator, given: Any, argument: str) -> FloatArray:
    """A number for each row, from an expression or a vector."""
    if isinstance(given, Node):
        value = evaluator.per_row(given)
    else:
        series = one_per_row(given, evaluator.columns.data.index, argument)
        value = read_series(series, argument)
    with blaming(given if isinstance(given, Node) else Name(argument)):
        return to_vector(value)


def total_offset(evaluator: Evaluator, nodes: tuple[Node, ...], vector: Any) -> FloatArray | None:
    given = nodes if vector is None else (*nodes, vector)
    parts = [numeric_argument(evaluator, item, "offset") for item in given]
    return np.sum(parts, axis=0) if parts else None


def all_finite(value: Value) -> bool:
    """Whether nothing is missing or infinite, in one quick pass."""
    if isinstance(value, Factor):
        return not len(value) or value.codes.min() >= 0
    finite = np.isfinite(to_numbers(value))
    return np.count_nonzero(finite) == finite.size  # on few rows, far quicker than all()


def require_finite(value: Value, title: str) -> None:
    infinite: BoolArray = np.isinf(to_numbers(value))
    if np.count_nonzero(infinite):
        count = np.count_nonzero(infinite.any(axis=1) if isinstance(value, Matrix) else infinite)
        raise ValueError(
            f"{title} is infinite in {counted(count, 'row')}. Drop those rows, or change the "
            "values or the transform."
        )
