"""Record the calls of ``xgboost`` and ``xgb_train``, whose data has many forms and spellings."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from dataclasses import replace
from typing import Any, ParamSpec, TypeVar, cast

from rstylemodels._base.errors import recording_warnings
from rstylemodels._base.tables import is_dask, is_sparse
from rstylemodels._core.call import MODEL_FUNCTIONS, Call
from rstylemodels._core.components import copied

P = ParamSpec("P")
R = TypeVar("R")
_MATRICES = {"x", "y", "data", "label", "weights", "evals", "watchlist"}


def recorded(function: Callable[P, R]) -> Callable[P, R]:
    name, parameters = function.__name__, list(inspect.signature(function).parameters)

    @functools.wraps(function)
    def fit(*args: Any, **kwargs: Any) -> R:
        with recording_warnings() as warned:
            model: Any = function(*args, **kwargs)
        given = dict(zip(parameters, args, strict=False)) | kwargs
        lazy = next(filter(is_dask, given.values()), None)
        if model.training is not None:  # the snapshot stands for the data
            formula = given.get("formula") or given["x"]
            given = {n: v for n, v in given.items() if n not in ("x", "y", "data")}
            given["formula"] = formula
        arguments = {
            n: v.copy() if is_sparse(v) else copied(v) for n, v in _respelt(name, given).items()
        }
        call = Call(name, arguments, model.call.data, tuple(dict.fromkeys(warned)))
        model = replace(model, call=call)
        if lazy is not None:  # for update; it is no field, so it is neither pickled nor saved
            vars(model)["dask_frame"] = lazy
        return cast(R, model)

    def run(call: Call) -> Any:
        given = _respelt(name, dict(call.arguments))
        if "formula" in given and call.data is not None and "x" not in given:
            given["x"] = call.data
        if not given.keys() & {"x", "data"}:
            raise ValueError("this model was saved without its data, so give it again.")
        return cast(Callable[..., Any], fit)(**given)

    MODEL_FUNCTIONS[name] = run
    return fit


def _respelt(function: str, given: dict[str, Any]) -> dict[str, Any]:
    """One name for each thing, so that a later argument overrides an earlier one."""
    usual = {"data": "x", "weight": "weights"} if function == "xgboost" else {"watchlist": "evals"}
    return {usual.get(name, name): value for name, value in given.items() if value is not None}


def without_matrices(call: Call) -> Call:
    """A model without a formula is saved without its training data."""
    return call.changed(dict.fromkeys(_MATRICES))
