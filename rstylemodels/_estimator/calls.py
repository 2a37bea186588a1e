"""Turn scikit-learn's X, y and sample_weight into the call of a model function."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from rstylemodels._base.arrays import FloatArray
from rstylemodels._base.tables import is_sparse, one_per_row
from rstylemodels._estimator.modes import is_factor_call
from rstylemodels._formula.parser import parse_formula
from rstylemodels._formula.syntax import Formula, Name, quoted
from rstylemodels._runtime.memory import require_memory

_SAMPLE_WEIGHT = ".sample_weight"


def takes_sparse(function: Callable[..., Any], formula: str) -> bool:
    """A sparse matrix has no names, so only a function of matrices takes it, and takes all of it."""
    x = inspect.signature(function).parameters.get("x")
    return x is not None and x.default is None and parse_formula(formula).predictors.text == "."


def named(matrix: Any, names: Any = None) -> pd.DataFrame:
    """A matrix as a frame, whose columns are x0, x1 and so on unless they have `names`."""
    if is_sparse(matrix):
        require_memory(matrix.shape[0] * matrix.shape[1], "a dense copy of X")
        matrix = matrix.toarray()
    names = [f"x{j}" for j in range(matrix.shape[1])] if names is None else names
    return pd.DataFrame(matrix, columns=pd.Index(names, dtype=object), copy=False)


def with_weights(options: Mapping[str, Any], weights: FloatArray, table: Any) -> dict[str, Any]:
    """Weights among the options multiply the sample's."""
    if (own := options.get("weights")) is None:
        return {**options, "weights": weights}
    if isinstance(own, str):
        env = {**(options.get("env") or {}), _SAMPLE_WEIGHT: weights}
        return {**options, "weights": f"({own}) * {_SAMPLE_WEIGHT}", "env": env}
    index = pd.RangeIndex(len(weights)) if is_sparse(table) else table.index
    return {**options, "weights": one_per_row(own, index, "weights").to_numpy(float) * weights}


def with_response(formula: str, table: pd.DataFrame, y: Any) -> tuple[str, pd.DataFrame]:
    parsed = parse_formula(formula)
    name = _response_name(parsed)
    if name in table and not _is_replaced(name, parsed, table, y):
        while name in table:
            name = f".{name}"
    table = table.copy(deep=False)
    table[name] = y
    return f"{quoted(name)} ~ {parsed.predictors.text}", table


def _response_name(formula: Formula) -> str:
    if (node := formula.response) is None:
        return "y"
    inner = node.children[0] if is_factor_call(node) else node
    if not isinstance(inner, Name):
        raise ValueError(
            f"predictions of {node.text} would be scored against y itself. Name a plain response, "
            "and transform y first or use scikit-learn's TransformedTargetRegressor."
        )
    return inner.name


def _is_replaced(name: str, formula: Formula, table: pd.DataFrame, y: Any) -> bool:
    """Whether y takes the place of X's column of that name, which is otherwise a predictor."""
    if formula.response is None or name in formula.predictors.names():
        return False
    given = pd.Series(y, table.index).astype(object)
    own = table[name].astype(object)
    is_same = np.all((given.isna() & own.isna()) | (given.fillna(0) == own.fillna(0)))
    if not is_same and any(node.text == "." for node in formula.predictors.walk()):
        raise ValueError(
            f"X has a column {name!r}, which is the response's name but holds other values. To "
            f"keep it as a predictor, write the formula as '~ {formula.predictors.text}'. "
            "Otherwise drop it from X."
        )
    return True
