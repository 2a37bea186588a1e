"""The model frame: a formula's variables on the rows that a fit uses."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from rstylemodels._base.arrays import BoolArray, FloatArray, IntArray
from rstylemodels._base.errors import FormulaError, counted
from rstylemodels._base.tables import one_per_row
from rstylemodels._formula.blueprint import (
    Blueprint,
    Rows,
    Variable,
    all_finite,
    numeric_argument,
    require_finite,
    total_offset,
)
from rstylemodels._formula.columns import Columns, vet_text
from rstylemodels._formula.evaluate import Evaluator
from rstylemodels._formula.parser import parse_expression
from rstylemodels._formula.selection import (
    NA_ACTIONS,
    chosen_rows,
    describe_missing,
    na_action_named,
)
from rstylemodels._formula.syntax import Name, Node
from rstylemodels._formula.terms import Terms
from rstylemodels._formula.values import Factor, Logical, Value, is_missing, to_factor

WEIGHTS, OFFSET = "(weights)", "(offset)"
_NO_ROWS = np.empty(0, dtype=int)


@dataclass(frozen=True, eq=False)
class ModelFrame(Rows):
    blueprint: Blueprint
    values: Mapping[str, Value]  # every variable, as evaluated: logicals are still logical
    weights: FloatArray | None
    chosen: pd.Index  # the rows before the incomplete ones were dropped
    positions: IntArray | None  # where those are in the data; None if they are all of it
    complete: BoolArray | None  # which of those were kept; None if all
    pads: bool  # under na.exclude, results have a place for each dropped row

    @property
    def response_node(self) -> Node:
        node = self.blueprint.terms.formula.response
        if node is None:
            raise FormulaError("the formula needs a response to the left of the ~.")
        return node

    @property
    def response(self) -> Value:
        return self.values[self.response_node.text]

    @property
    def dropped_count(self) -> int:
        return len(self.chosen) - len(self.index)

    @property
    def prior_weights(self) -> FloatArray:
        return np.ones(len(self)) if self.weights is None else self.weights

    def per_row(self, vector: Any, index: pd.Index, argument: str) -> Any:
        """For the rows of the fit, from a vector for those or for all the data's `index`."""
        is_for_fit = len(vector) == len(self) != len(index)
        values = one_per_row(vector, self.index if is_for_fit else index, argument).array
        return values if is_for_fit else self.select(values)

    @cached_property
    def _padding(self) -> IntArray:
        assert self.complete is not None
        return np.where(self.complete, np.cumsum(self.complete) - 1, -1)

    def labelled(self, values: Any, columns: Any = None) -> Any:
        result = super().labelled(values, columns)
        if not (self.pads and self.dropped_count):
            return result
        return result.reset_index(drop=True).reindex(self._padding).set_axis(self.chosen)

    def select(self, value: Any) -> Any:
        """From a value for each row of the data, those for the rows of the fit."""
        value = value if self.positions is None else value[self.positions]
        return value if self.complete is None else value[self.complete]

    def unpadded(self, values: Any) -> pd.Series:
        """As R's components are: on the rows of the fit alone, whatever `na_action` was."""
        return pd.Series(values, self.index)


def build_frame(
    terms: Terms,
    data: pd.DataFrame,
    *,
    subset: Any = None,
    weights: Any = None,
    offset: Any = None,
    na_action: Any = "na.omit",
    na_choices: tuple[str, ...] = NA_ACTIONS,
    env: Mapping[str, Any] | None = None,
    extra: Sequence[Node] = (),
    unused_levels: Literal["drop", "keep", "accept"] = "drop",
) -> ModelFrame:
    """Evaluate the variables of `terms`, and the `extra` ones, and learn a blueprint.

    As in R, transforms learn from every row; then `subset` applies, and then `na_action`. Declared
    levels without rows are dropped, or kept, or also accepted in new data.
    """
    action = na_action_named(na_action, na_choices)
    evaluator = new_evaluator(data, env)
    needed = terms.predictors | {node.text: node for node in extra}
    response = {node.text: node for node in [terms.formula.response] if node}
    nodes = response | terms.variables | needed
    values = {text: evaluator.per_row(node) for text, node in (response | needed).items()}
    # A removed variable only costs its incomplete rows their place. It may be private, so it is
    # read apart, and nothing of it is kept.
    aside = new_evaluator(data, env) if len(nodes) > len(values) else evaluator
    removed = {text: aside.per_row(node) for text, node in nodes.items() if text not in values}
    values |= removed

    offsets = terms.offsets
    if isinstance(offset, str):
        offsets, offset = (*offsets, parse_expression(offset)), None
    if (total := total_offset(evaluator, offsets, offset)) is not None:
        values[OFFSET] = total
    if weights is not None:
        given = parse_expression(weights) if isinstance(weights, str) else weights
        values[WEIGHTS] = numeric_argument(evaluator, given, "weights")

    chosen, positions, missing = data.index, None, {}
    if subset is not None:
        positions, missing["subset"] = chosen_rows(subset, evaluator)
        values, chosen = (
            {text: value[positions] for text, value in values.items()},
            chosen[positions],
        )
    flawed = [text for text, value in values.items() if not all_finite(value)]
    missing |= {text: is_missing(values[text]) for text in flawed}
    if action not in NA_ACTIONS:
        missing = _without_predictors(missing, terms, drops_empty_rows=action == "na.rpart")
    complete = _complete_rows(missing, len(chosen), action, na_choices)
    if complete is not None:
        values = {text: value[complete] for text, value in values.items()}
    for text in flawed:
        if not isinstance(values[text], Factor) and text not in removed:
            require_finite(values[text], {WEIGHTS: "weights", OFFSET: "the offset"}.get(text, text))

    values = {text: value for text, value in values.items() if text not in removed}
    prior_weights: Any = values.pop(WEIGHTS, None)
    kept_offset: Any = values.pop(OFFSET, None)
    _vet_weights(prior_weights)
    for text, node in (response | needed).items():
        values[text] = _with_final_levels(values[text], node, unused_levels == "drop")
    predictors = {text: _as_predictor(values[text]) for text in needed}
    variables = {
        t: _variable(node, predictors[t], prior_weights, unused_levels == "accept")
        for t, node in needed.items()
    }
    blueprint = _blueprint(terms, variables, offsets, offset is not None, evaluator)
    index = chosen if complete is None else chosen[complete]
    return ModelFrame(
        index, predictors, kept_offset, blueprint, values, prior_weights, chosen, positions,
        complete, pads=action == "na.exclude",
    )  # fmt: skip


def new_evaluator(data: pd.DataFrame, env: Mapping[str, Any] | None) -> Evaluator:
    if env is not None and not isinstance(env, Mapping):
        raise TypeError(f"env must be a dict of names, not {type(env).__name__}.")
    if not len(data):
        raise ValueError("there are no usable rows: the data has none.")
    return Evaluator(Columns(data), env or {}, {})


def _without_predictors(
    missing: dict[str, BoolArray], terms: Terms, drops_empty_rows: bool
) -> dict[str, BoolArray]:
    """For a model that copes with missing predictors, what still costs a row its place."""
    kept = {text: mask for text, mask in missing.items() if text not in terms.variables}
    if drops_empty_rows and terms.variables and missing.keys() >= terms.variables.keys():
        kept["every predictor"] = np.all([missing[text] for text in terms.variables], axis=0)
    return kept


def _complete_rows(
    missing: dict[str, BoolArray], count: int, action: str, choices: tuple[str, ...]
) -> BoolArray | None:
    if not count:
        raise ValueError("there are no usable rows: subset selects none.")
    incomplete = np.zeros(count, dtype=bool)
    for mask in missing.values():
        incomplete |= mask
    if not incomplete.any():
        return None
    if action == "na.fail":
        raise ValueError(
            f"values are missing in {counted(incomplete.sum(), 'row')}: "
            f"{describe_missing(missing)}. To drop those rows, pass na_action='na.omit'."
            + " To fill them with medians, pass na_action='na.roughfix'."
            * ("na.roughfix" in choices)
        )
    if incomplete.all():
        raise ValueError(
            f"there are no usable rows: all {count} have missing values "
            f"({describe_missing(missing)})."
        )
    return ~incomplete


def _vet_weights(weights: FloatArray | None) -> None:
    if weights is None:
        return
    if negative := np.count_nonzero(weights < 0):
        raise ValueError(f"weights is negative in {counted(negative, 'row')}.")
    if not weights.any():
        raise ValueError("there are no usable rows: every weight is zero.")


def _with_final_levels(value: Value, node: Node, drop_levels: bool) -> Value:
    if not isinstance(value, Factor):
        return value
    if drop_levels or value.is_text:
        value = value.recoded(value.used_levels())
    if value.is_text and isinstance(node, Name):
        vet_text(value, node.text)
    return value


def _as_predictor(value: Value) -> Value:
    return to_factor(value) if isinstance(value, Logical) else value


def _variable(
    node: Node, value: Value, weights: FloatArray | None, accepts_unused: bool
) -> Variable:
    if not isinstance(value, Factor):
        return Variable(node, value[_NO_ROWS])
    counting = value if weights is None else value[weights > 0]
    return Variable(
        node, value[_NO_ROWS], value.levels if accepts_unused else counting.used_levels()
    )


def _blueprint(
    terms: Terms,
    variables: dict[str, Variable],
    offsets: tuple[Node, ...],
    has_vector_offset: bool,
    evaluator: Evaluator,
) -> Blueprint:
    columns = evaluator.columns
    nodes = [*(variable.node for variable in variables.values()), *offsets]
    names = {name for node in nodes for name in node.names()}
    inputs = tuple(
        name for name in columns.keys | columns.read if name in names and name in columns.read
    )
    schema = {name: value[_NO_ROWS] for name, value in columns.read.items()}
    return Blueprint(
        terms, variables, offsets, has_vector_offset, schema, inputs, evaluator.state,
        evaluator.used_env,
    )  # fmt: skip
