"""The decorators that make a function a model function, whose model remembers its call."""

from __future__ import annotations

import functools
import inspect
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, ParamSpec, TypeVar

import numpy as np
import pandas as pd

from rstylemodels._base.default_contrasts import default_contrasts
from rstylemodels._base.errors import recording_warnings
from rstylemodels._base.tables import Data, as_frame, is_dask, is_sparse, snapshot, with_response
from rstylemodels._core.call import MODEL_FUNCTIONS, Call
from rstylemodels._core.components import copied
from rstylemodels._core.model import Model
from rstylemodels._r.arguments import Signature
from rstylemodels._runtime.progress import progress

P = ParamSpec("P")
M = TypeVar("M", bound=Model)
_DOT = re.compile(r"(?<![\w.])\.(?![\w.])")
_FEW_CELLS = 200_000  # copying them all is quicker than picking columns


def model_function(function: Callable[P, M]) -> Callable[P, M]:
    """Match the arguments as R does, fit to a snapshot of them, and record them in the model.

    Whatever held the user's table, the function gets a pandas frame as `data`.
    """
    return _recorded(function, takes_dask=False)


def dask_model_function(function: Callable[P, M]) -> Callable[P, M]:
    """A `model_function` that may also get a Dask frame as `data`."""
    return _recorded(function, takes_dask=True)


def _recorded(function: Callable[P, M], takes_dask: bool) -> Callable[P, M]:
    recorder = _Recorder(function, takes_dask)
    MODEL_FUNCTIONS[function.__name__] = recorder.run

    @functools.wraps(function)
    def fit(*args: P.args, **kwargs: P.kwargs) -> M:
        return recorder.fit(recorder.signature.match(args, kwargs))

    return fit


class _Recorder:
    def __init__(self, function: Callable[..., Model], takes_dask: bool) -> None:
        self.function = function
        self.takes_dask = takes_dask
        self.signature = Signature(function)
        x = inspect.signature(function).parameters.get("x")
        self.takes_matrix = x is not None and x.default is None  # in lm, x= is one of R's switches

    def fit(self, given: dict[str, Any]) -> Any:
        if not self.takes_matrix:
            return self._record(given)
        is_array = isinstance(given.get("formula", given.get("x")), np.ndarray)
        return self._record(_as_formula_call(given), is_copy=is_array)

    def run(self, call: Call) -> Model:
        self.signature.validate(given := dict(call.arguments))
        has_matrix = "y" in given or not (given.get("x") is None or is_sparse(given["x"]))
        if self.takes_matrix and has_matrix:
            if not {"x", "y"} <= given.keys():
                raise TypeError("give x= and y= together.")
            return self.fit({name: value for name, value in given.items() if name != "formula"})
        given.setdefault("data", call.source if call.data is None else call.data)
        if given["data"] is None:
            raise ValueError(
                "this model was saved without its data, or fitted on Dask, so give data=."
            )
        return self._record(given)

    def _record(self, given: Mapping[str, Any], is_copy: bool = False) -> Model:
        names = [name for name in self.signature.names if name in given and name != "data"]
        arguments = {name: copied(given[name]) for name in names}
        recorded = {name: value for name, value in arguments.items() if name != "executor"}
        call = Call(self.function.__name__, recorded, contrasts=default_contrasts())
        if is_dask(data := given.get("data")):
            call = replace(call, source=self._dask_frame(data))
        else:
            data = snapshot(data) if is_copy else _copied_data(data, call)
            call = replace(call, data=data)
        with recording_warnings() as warned, progress(call.function):
            model = self.function(**arguments, data=data)
        return replace(model, call=replace(call, warnings=tuple(dict.fromkeys(warned))))

    def _dask_frame(self, data: Data) -> Data:
        if not self.takes_dask:
            raise TypeError(
                f"{self.signature.title} needs all its rows in memory, but data is a Dask frame. "
                "Pass data.sample(frac=...).compute(), or use lm, glm, bam or xgboost, which fit "
                "to it. bam() takes the same formulas as gam()."
            )
        if not hasattr(data, "columns"):
            raise TypeError("data must be a Dask DataFrame, not a Series or an array.")
        return data


def _as_formula_call(given: dict[str, Any]) -> dict[str, Any]:
    """Turn a call with `x` and `y`, by name or in the first two places, into one with a formula."""
    rest = {
        name: value for name, value in given.items() if name not in ("formula", "data", "x", "y")
    }
    first: Any = given.get("formula", given.get("x"))
    if "formula" in given and "x" in given:
        raise TypeError("give a formula and data, or x and y, but not both.")
    if isinstance(first, str):
        if given.get("y") is not None:
            raise TypeError("y= goes with x=. With a formula, its left side is the response.")
        return {"formula": first, "data": given.get("data"), **rest}
    formula, data = with_response(first, given.get("y", given.get("data")))
    return {"formula": formula, "data": data, **rest} | (
        {"x": first.copy()} if is_sparse(first) else {}
    )


def _copied_data(data: Any, call: Call) -> pd.DataFrame:
    """The data, with a copy of each column that the call may read.

    pandas copies a column before it writes to it, but the array behind a column can be edited too.
    """
    frame = as_frame(data)
    text = call.expressions
    if frame.size <= _FEW_CELLS or _DOT.search(text):
        return frame.copy()
    frame = snapshot(frame)
    for position, name in enumerate(frame.columns):
        if str(name).partition("[")[0] in text:  # the column X[, 1] belongs to the matrix X
            frame.isetitem(position, frame.iloc[:, position].copy())
    return frame
