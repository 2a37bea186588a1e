"""A model without its training rows, for ``keep_data=False``.

Each field with a value for each row gives way to a `LeftOut`. What printing and prediction compute
from those rows is worked out first, and kept in the instance's dict, where it hides the method or
fills the cached property of that name.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from rstylemodels._base.errors import overhearing
from rstylemodels._core.call import Call
from rstylemodels._formula.frame import ModelFrame
from rstylemodels._formula.values import Factor, Logical, Matrix, Value, to_numbers
from rstylemodels._models.regression.jacobian import log_jacobian
from rstylemodels._render.tables import QUARTILES
from rstylemodels._store.stand_ins import NEEDS_ROWS, Answer, LeftOut
from rstylemodels._store.types import built, name_of, state_of
from rstylemodels._tidy import verbs

# By the name of a class, or of one of its bases.
_PER_ROW = {
    "Blueprint": "subset_state",
    "Rows": "index variables offset",
    "ModelFrame": "weights chosen positions complete",
    "Response": "y weights trials",
    "Regression": "eta",
    "GLM": "working_weights",
    "Partitioned": "sample sample_data",
    "Search": "kept",
    "BAM": "AR_start",
    "SplineMargin": "table index",
    "Target": "y weights",
    "Rates": "times",
    "Bagging": "out_of_bag",
    "Results": "y totals times",
    "Grown": "inbag proximity",
    "GBM": "y training",
    "SVM": "points held_out",
    "Outcome": "y",
    "CVGlmnet": "kept",
}
# These names are part of the format.
_RECALLED = {
    "Model": "nobs glance",
    "Regression": "blocks summary logLik deviance null_deviance log_jacobian",
    "LinearModel": "total_weight",
    "GLM": "aic dispersion",
    "GAM": "aic",
    "Rpart": "blocks summary node_values _probabilities",
    "Bagging": "err tidy",
    "RandomForest": "blocks summary",
    "SVM": "blocks summary",
}
_LONGEST_SETTING = 10  # a longer list is data, and a call doesn't print it


def _listed(table: Mapping[str, str], kind: type) -> list[str]:
    return [name for base in kind.__mro__ for name in table.get(base.__name__, "").split()]


def recallable(kind: type) -> list[str]:
    return _listed(_RECALLED, kind)


def recall(record: Any, answers: Mapping[str, Any]) -> None:
    """``recalled`` names what a pickle must keep beside the fields."""
    vars(record).update(answers, recalled=(*answers, "recalled"))


def recalled(record: Any) -> dict[str, Any]:
    state = getattr(record, "__dict__", {})
    return {name: state[name] for name in state.get("recalled", ())[:-1]}


def without_rows(model: Any) -> Any:
    stripper = _Stripper()
    lean = stripper.strip(model)
    with overhearing():  # a summary's own warnings
        answers = {name: stripper.strip(answer) for name, answer in _answers(model).items()}
    recall(lean, answers)
    return lean


def frame_without_rows(frame: ModelFrame, reason: str) -> ModelFrame:
    return _Stripper(reason).strip(frame)  # type: ignore[no-any-return]


def _answers(model: Any) -> dict[str, Any]:
    if already := recalled(model):
        return already
    answers = {}
    for name in recallable(type(model)):
        if name in ("glance", "tidy"):
            answers[name] = Answer(getattr(verbs, name)(model))
        elif name == "log_jacobian":
            answers[name] = Answer(log_jacobian(model))
        elif name != "_probabilities" or model.method == "class":
            member = getattr(model, name)
            answers[name] = Answer(member()) if callable(member) else member
    return answers


class _Stripper:
    def __init__(self, reason: str = NEEDS_ROWS) -> None:
        self.reason = reason
        self.done: dict[int, tuple[Any, Any]] = {}  # what was one object stays one

    def strip(self, value: Any) -> Any:
        if type(value) in (list, tuple):
            return type(value)(map(self.strip, value))
        if name_of(type(value)) is None:
            return value
        if id(value) not in self.done:
            self.done[id(value)] = value, self._record(value)
        return self.done[id(value)][1]

    def _record(self, record: Any) -> Any:
        if isinstance(record, Call):
            return replace(record, arguments=_settings(record.arguments), data=None, learned=None)
        per_row = _listed(_PER_ROW, type(record))
        state = {
            name: LeftOut(self.reason)
            if name in per_row and value is not None
            else self.strip(value)
            for name, value in state_of(record).items()
        }
        if isinstance(record, ModelFrame):
            state["values"] = dict.fromkeys(record.values, LeftOut(self.reason))
            if response := record.blueprint.terms.formula.response:
                state["values"][response.text] = _outline(record.response)
        elif name_of(type(record)) == "Rpart":  # xval may give each row's fold
            state["control"] = _settings(record.control)
        elif name_of(type(record)) == "LMSummary":
            state["residuals"] = _printed_residuals(record.residuals, record.df[1])
        return built(type(record), state)


def _outline(response: Value) -> Value:
    """What scoring asks of the response: its kind, and which classes occurred."""
    if isinstance(response, Factor):
        return replace(response, codes=np.unique(response.codes))
    values = to_numbers(response)
    is_binary = np.isin(values, (0, 1)).all()
    kept = np.unique(values, axis=0) if is_binary else np.full_like(values[:1], np.nan)
    return replace(response, values=kept) if isinstance(response, Logical | Matrix) else kept


def _printed_residuals(residuals: pd.Series, df: int) -> pd.Series:
    """The five quartiles have the same quartiles. With few degrees of freedom, R prints them all."""
    if df > 5:
        quartiles = np.quantile(residuals.to_numpy(), list(QUARTILES.values()))
        return pd.Series(quartiles, list(QUARTILES))
    return residuals if df else residuals.iloc[:0]


def _settings(value: Any) -> Any:
    """An argument without its vectors and tables."""
    if isinstance(value, Mapping):
        return {key: _settings(item) for key, item in value.items()}
    if isinstance(value, list | tuple) and len(value) <= _LONGEST_SETTING:
        return type(value)(map(_settings, value))
    if isinstance(value, str | LeftOut) or not (
        hasattr(value, "__len__") or hasattr(value, "tocsr")
    ):
        return value
    return LeftOut(
        "a vector in the call was left out by keep_data=False. Give that argument again, or None."
    )
