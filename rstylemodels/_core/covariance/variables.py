"""Variables that a fit didn't use, such as clusters and times, on the rows that counted in it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from rstylemodels._base.arrays import IntArray
from rstylemodels._base.errors import AbsentColumnError, counted
from rstylemodels._base.tables import (
    Data,
    as_frame,
    as_series,
    dimensions,
    has_labels,
    is_table,
    matrix_frame,
    one_per_row,
)
from rstylemodels._core.covariance.equations import Equations
from rstylemodels._formula.columns import read_operand
from rstylemodels._formula.frame import new_evaluator
from rstylemodels._formula.terms import Terms, read_terms
from rstylemodels._formula.values import Factor, Long, Matrix, Operand, is_missing, to_vector

Variables: TypeAlias = str | ArrayLike | pd.DataFrame | Mapping[str, ArrayLike]
Keys: TypeAlias = NDArray[Any]  # they are equal, and they sort, as the variable's values do


def read_variables(
    equations: Equations, given: Variables, argument: str, data: Data = None
) -> dict[str, Keys]:
    """From a formula in `data` or the model's own, a vector, or a table or list of vectors."""
    if isinstance(given, str):
        return _from_formula(equations, given, argument, data)
    vectors: Mapping[Any, Any]
    if isinstance(given, Mapping):
        vectors = given
    elif is_table(given):
        frame = as_frame(given, argument)
        vectors = {name: c if has_labels(given) else c.array for name, c in frame.items()}
    elif dimensions(given) < 2:
        vectors = {argument: given}
    elif isinstance(given, list | tuple):
        vectors = {f"{argument}[{j}]": vector for j, vector in enumerate(given)}
    else:
        columns = matrix_frame(given, argument).items()
        vectors = {f"{argument}[:, {j}]": column.array for j, column in columns}
    found = {}
    for name, vector in vectors.items():
        value = read_operand(on_used_rows(equations, vector, argument), str(name))
        found[str(name)] = _keys(value, str(name))
    return found


def time_order(equations: Equations, order_by: Variables | None, data: Data) -> IntArray | None:
    """The positions of the rows by increasing `order_by`."""
    if order_by is None:
        return None
    variables = list(read_variables(equations, order_by, "order_by", data).values())
    if len(variables) != 1:
        raise ValueError(f"order_by must be one variable, but is {len(variables)}.")
    return np.argsort(variables[0], kind="stable")


def on_used_rows(equations: Equations, vector: Any, argument: str) -> pd.Series:
    """From a vector for the rows of the data, for those that `subset` chose, or for the fit's."""
    frame, data = equations.frame, equations.call.data
    series = as_series(vector, argument)
    index = frame.chosen if data is None else data.index
    if has_labels(vector) and index.is_unique and series.index.is_unique:
        if series.index.equals(equations.index):
            return series
        if equations.index.isin(series.index).all():
            return series.reindex(equations.index)
    if len(series) == equations.count != len(index):
        return one_per_row(vector, equations.index, argument)
    if len(series) == len(frame.chosen) != len(index):
        chosen = one_per_row(vector, frame.chosen, argument)
        return (chosen if frame.complete is None else chosen[frame.complete]).iloc[equations.used]
    return pd.Series(frame.per_row(vector, index, argument)[equations.used])


def table_and_rows(equations: Equations, data: Data) -> tuple[pd.DataFrame, IntArray]:
    """`data`, or else the model's own, and the positions in it of the rows that counted."""
    if data is not None:
        table = as_frame(data)
        positions = pd.Series(np.arange(len(table)), table.index)
        given = positions if has_labels(data) else positions.to_numpy()
        return table, on_used_rows(equations, given, "data").to_numpy()
    if (own := equations.call.data) is None:
        raise ValueError("this model doesn't hold its data, so a formula can't name its columns.")
    return own, equations.frame.select(np.arange(len(own)))[equations.used]


def one_sided_terms(formula: str, columns: pd.Index, argument: str) -> Terms:
    if not (isinstance(formula, str) and formula.lstrip().startswith("~")):
        raise ValueError(f"{argument} needs a one-sided formula such as '~ x', not {formula!r}.")
    return read_terms(formula, columns)


@contextmanager
def advising_on_saved_models(advice: str) -> Iterator[None]:
    try:
        yield
    except AbsentColumnError as error:
        raise AbsentColumnError(
            f"{error} If the model was saved, it kept only the columns that it used: {advice}."
        ) from None


def _from_formula(equations: Equations, formula: str, argument: str, data: Data) -> dict[str, Keys]:
    table, rows = table_and_rows(equations, data)
    evaluator = new_evaluator(table, equations.call.arguments.get("env"))
    found = {}
    for text, node in one_sided_terms(formula, table.columns, argument).needed.items():
        with advising_on_saved_models(f"give {argument} as a vector"):
            value = evaluator.operand(node)
        if len(value) != len(table):
            raise ValueError(f"{text} in {argument} needs one value for each row of the data.")
        found[text] = _keys(value[rows], text)
    return found


def _keys(value: Operand, name: str) -> Keys:
    if isinstance(value, Matrix) and len(value.names) > 1:
        raise ValueError(f"{name} must be one column, but is a matrix.")
    if missing := np.count_nonzero(is_missing(value)):
        raise ValueError(
            f"{name} is missing in {counted(missing, 'row')} that the model was fitted to. "
            "Fit it again without those rows."
        )
    if isinstance(value, Factor):
        return value.codes
    return np.asarray(value.keys()) if isinstance(value, Long) else to_vector(value)
