"""Read the predictors as a matrix. A table of plain numbers skips the work done for each term."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from rstylemodels._base.arrays import FloatArray
from rstylemodels._base.errors import counted
from rstylemodels._base.tables import Data, is_sparse
from rstylemodels._core.call import Call
from rstylemodels._core.training import required
from rstylemodels._formula.blueprint import Blueprint, Rows, require_finite
from rstylemodels._formula.design import ColumnPlan, Design, plan_columns
from rstylemodels._formula.frame import ModelFrame, build_frame
from rstylemodels._formula.frame_contrasts import contrast_for
from rstylemodels._formula.parser import parse_formula
from rstylemodels._formula.sparse_input import sparse_rows, sparse_training_rows
from rstylemodels._formula.syntax import Name
from rstylemodels._formula.terms import Terms, read_terms, sum_of
from rstylemodels._formula.values import Factor, to_vector
from rstylemodels._solvers.blocks import transposed


@dataclass(frozen=True, eq=False)
class Inputs:
    names: list[str]
    plan: ColumnPlan | None = None  # None if the columns are used as they are
    sparse: bool = False

    def read(self, blueprint: Blueprint, newdata: Data, offset: Any) -> tuple[Rows, Any]:
        """New rows, with their offset, and their matrix."""
        if self.plan is not None:
            rows = blueprint.rows(newdata, offset)
            return rows, _filled(self.plan, rows)
        if self.sparse or is_sparse(newdata):
            rows, x = sparse_rows(newdata, len(self.names))
            return blueprint.rows(pd.DataFrame(index=rows.index), offset), x
        columns = blueprint.evaluator(newdata).columns
        block = None if columns.repeated else _numbers(columns.data, columns.keys, blueprint.inputs)
        if block is None:
            block = np.array([to_vector(columns[name]) for name in blueprint.inputs]).T
            for name, column in zip(blueprint.inputs, block.T, strict=True):
                require_finite(column, name)
        return blueprint.rows(
            columns.data if blueprint.offsets else columns.data.iloc[:, :0], offset
        ), block

    def training_matrix(self, frame: ModelFrame, call: Call) -> Any:
        if self.plan is not None:
            return _filled(self.plan, frame)
        if self.sparse:
            return sparse_training_rows(call.arguments["x"], frame)
        data = required(call.data)
        return frame.select(_numbers(data, _keys(data), frame.blueprint.inputs))


def _filled(plan: ColumnPlan, rows: Rows) -> FloatArray:
    return transposed(Design(plan, rows))[plan.intercept :].T


def _keys(data: pd.DataFrame) -> dict[str, Any]:
    return {str(key): key for key in data.columns.tolist()}


def _numbers(data: pd.DataFrame, keys: dict[str, Any], names: tuple[str, ...]) -> FloatArray | None:
    """The named columns, if they are all there and hold only finite numbers."""
    if tuple(keys)[: len(names)] == names:
        wanted = np.arange(len(names))
    else:
        wanted = pd.Index(list(keys), dtype=object).get_indexer(names)
    if not len(wanted) or wanted.min() < 0:
        return None
    in_a_row = np.all(np.diff(wanted) == 1)
    table = data.iloc[:, wanted[0] : wanted[-1] + 1] if in_a_row else data.iloc[:, wanted]
    if any(not isinstance(t, np.dtype) or t.kind not in "fiu" for t in set(table.dtypes.tolist())):
        return None
    block = table.to_numpy(dtype=float)
    with np.errstate(over="ignore", invalid="ignore"):
        return block if np.isfinite(block.sum()) else None


def learn_inputs(
    formula: str, data: pd.DataFrame, x: Any, **options: Any
) -> tuple[ModelFrame, Inputs, Any]:
    """The frame, how to read new rows, and the matrix. `options` are `build_frame`'s."""
    if is_sparse(x):
        frame = build_frame(read_terms(formula, data.columns), data, **options)
        matrix = sparse_training_rows(x, frame)
        if count := np.count_nonzero(np.isnan(matrix.data)):
            raise ValueError(f"x has {counted(count, 'missing value')}.")
        return frame, Inputs([f"V{j + 1}" for j in range(x.shape[1])], sparse=True), matrix
    if (plain := _plain(formula, data, options)) is not None:
        return plain
    frame = _without_idle_levels(
        build_frame(read_terms(formula, data.columns), data, **options), data
    )
    plan = plan_columns(frame.blueprint)
    if plan.width == plan.intercept:
        raise ValueError("the formula needs a predictor.")
    labels = {text: variable.node.label for text, variable in frame.blueprint.variables.items()}
    names = _titles([labels.get(name, name) for name in plan.names[plan.intercept :]])
    return frame, Inputs(names, plan), _filled(plan, frame)


def _without_idle_levels(frame: ModelFrame, data: pd.DataFrame) -> ModelFrame:
    """Drop the levels whose rows all have zero weight: a penalty depends on which is the baseline."""
    variables, values = dict(frame.blueprint.variables), dict(frame.variables)
    for text, variable in frame.blueprint.variables.items():
        factor = frame.values[text]
        if isinstance(factor, Factor) and 2 <= len(variable.seen) < len(factor.levels):
            values[text] = factor = factor.recoded(variable.seen)
            contrast = contrast_for(variable.node, factor, data, lost_levels=True)
            variables[text] = replace(variable, empty=replace(factor[:0], contrast=contrast))
    return replace(frame, variables=values, blueprint=replace(frame.blueprint, variables=variables))


def _plain(
    formula: str, data: pd.DataFrame, options: dict[str, Any]
) -> tuple[ModelFrame, Inputs, FloatArray] | None:
    parsed = parse_formula(formula)
    if parsed.response is None or not (
        isinstance(parsed.predictors, Name) and parsed.predictors.name == "."
    ):
        return None
    keys, taken = _keys(data), set(parsed.response.names())
    names = tuple(name for name in keys if name not in taken)
    if len(keys) < data.shape[1] or (block := _numbers(data, keys, names)) is None:
        return None
    written = replace(parsed, predictors=sum_of(list(map(Name, names))))
    frame = build_frame(Terms(written, {}, (), True, ()), data, **options)
    if not set(frame.blueprint.inputs) <= set(names):  # the offset reads the response's column
        return None
    schema = dict.fromkeys(names, np.empty(0)) | dict(frame.blueprint.schema)
    frame = replace(frame, blueprint=replace(frame.blueprint, schema=schema, inputs=names))
    return frame, Inputs(_titles(list(names))), frame.select(block)


def _titles(names: list[str]) -> list[str]:
    """An array's columns are V1, V2, ..., as in R."""
    is_array = names[0] == "1" and names == list(map(str, range(1, len(names) + 1)))
    return ["V" + name for name in names] if is_array else names
