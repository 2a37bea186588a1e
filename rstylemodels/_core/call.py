"""Match arguments as R does, and let a model remember how it was made."""

from __future__ import annotations

import functools
import importlib
import inspect
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ParamSpec, TypeVar, cast

import numpy as np
import pandas as pd

from rstylemodels._base.default_contrasts import (
    STANDARD_CONTRASTS,
    default_contrasts,
    using_contrasts,
)
from rstylemodels._base.errors import did_you_mean, listing, recording_warnings
from rstylemodels._base.tables import (
    as_frame,
    is_dask,
    is_sparse,
    is_table,
    snapshot,
    with_response,
)
from rstylemodels._runtime.progress import progress

P = ParamSpec("P")
R = TypeVar("R")
_KEYWORD_ONLY = inspect.Parameter.KEYWORD_ONLY
_DOT = re.compile(r"(?<![\w.])\.(?![\w.])")
NEEDS_EXCLUDED_ROWS = (
    "needs the rows that subset left out, which a saved model doesn't hold. Give data=."
)
_FEW_CELLS = 200_000  # copying them all is quicker than picking columns


def above(module: str) -> Any:
    """The one import that reaches up the layers."""
    return importlib.import_module(f"rstylemodels.{module}")


@dataclass(frozen=True, eq=False)
class Call:
    """A model function's name, the arguments that it was given, and a snapshot of the data."""

    function: str = ""
    arguments: Mapping[str, Any] = field(default_factory=dict)
    data: pd.DataFrame | None = field(default=None, repr=False)
    warnings: tuple[str, ...] = ()  # those that the fit raised
    contrasts: tuple[str, ...] = STANDARD_CONTRASTS  # the defaults when it was fitted
    # If `data` lacks the rows that `subset` left out, the blueprint that was learned from them all.
    learned: Any = None

    @property
    def matrix(self) -> Any:
        """The predictors, if an argument holds them. R's switch ``x=TRUE`` is none."""
        given = self.arguments.get("x", self.arguments.get("data"))
        return given if not isinstance(given, bool | np.bool_) else None

    def changed(self, changes: Mapping[str, Any]) -> Call:
        """With other arguments or data. As R's NULL does, None removes an argument."""
        arguments = {n: v for n, v in self.arguments.items() if n not in changes}
        arguments |= {n: v for n, v in changes.items() if v is not None}
        if self.learned is not None and "subset" in changes and changes.get("data") is None:
            raise ValueError(f"another subset {NEEDS_EXCLUDED_ROWS}")
        return replace(self, arguments=arguments, warnings=())

    def run(self) -> Any:
        """Fit the model. An argument called "data" takes the snapshot's place."""
        if self.function not in MODEL_FUNCTIONS:  # a public name loads its module on first use
            getattr(importlib.import_module("rstylemodels"), self.function, None)
        if self.function not in MODEL_FUNCTIONS:
            raise TypeError("this model doesn't record its call, so it can't be fitted again.")
        fit = functools.partial(MODEL_FUNCTIONS[self.function], self)
        with using_contrasts(self.contrasts):
            if self.learned is None or "data" in self.arguments or self.matrix is not None:
                return fit()
            return above("_formula.relearning").refit_as_learned(fit, self.learned)


# What runs a recorded call, by the name of its function.
MODEL_FUNCTIONS: dict[str, Callable[[Call], Any]] = {}


class _Signature:
    def __init__(self, function: Callable[..., Any]) -> None:
        parameters = inspect.signature(function).parameters
        self.title = f"{function.__name__}()"
        self.names = [n for n, p in parameters.items() if p.kind is not p.VAR_POSITIONAL]
        self.positional = [n for n in self.names if parameters[n].kind is not _KEYWORD_ONLY]
        self.variadic = len(self.names) < len(parameters)

    def vet(self, kwargs: Mapping[str, Any]) -> None:
        for name in kwargs:
            if name not in self.names:
                self._refuse(name)

    def match(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        """Names first; then the unnamed arguments fill what remains, in order."""
        self.vet(kwargs)
        free = [name for name in self.positional if name not in kwargs]
        if len(args) > len(free):
            allowed = listing(name for name in self.positional if name != "self")
            advice = f" Only {allowed} can go without a name." if allowed else ""
            raise TypeError(f"{self.title} got too many unnamed arguments.{advice}")
        matched = dict(zip(free, args, strict=False))
        for name in ("family", "distribution"):  # a table in their place is the data
            if (
                name in matched
                and "data" not in kwargs
                and _is_meant_as_data(given := matched[name])
            ):
                at = free.index(name)
                return self.match(args[:at] + args[at + 1 :], {**kwargs, "data": given})
        return matched | kwargs

    def _refuse(self, name: str) -> None:
        known = [other for other in self.names if other != "self"]
        raise TypeError(
            f"{self.title} does not support the argument {name!r}.{did_you_mean(name, known)} "
            f"It takes {listing(known, most=40) or 'no arguments'}."
        )


def _is_meant_as_data(value: Any) -> bool:
    """Arrays, lists and lazy frames count too, so that it is as data that they are refused."""
    if isinstance(value, Mapping):
        return not isinstance(value.get("name"), str)  # gbm's distribution may be a dict
    return (
        isinstance(value, list | np.ndarray) or hasattr(type(value), "collect") or is_table(value)
    )


def r_function(function: Callable[P, R]) -> Callable[P, R]:
    """Match arguments as R does, and refuse an unknown one with the nearest name."""
    signature = _Signature(function)

    @functools.wraps(function)
    def matched(*args: Any, **kwargs: Any) -> R:
        if signature.variadic:
            signature.vet(kwargs)
            return function(*args, **kwargs)
        return cast(Callable[..., R], function)(**signature.match(args, kwargs))

    return matched


def model_function(function: Callable[P, R]) -> Callable[P, R]:
    """An `r_function` that fits to a snapshot of its arguments and records them in the model."""
    signature = _Signature(function)
    x = inspect.signature(function).parameters.get("x")
    takes_matrix = x is not None and x.default is None  # in lm and rpart, x= is one of R's switches

    def record(given: Mapping[str, Any], is_copy: bool = False) -> Any:
        arguments = {n: owned(given[n]) for n in signature.names if n in given and n != "data"}
        recorded = {name: value for name, value in arguments.items() if name != "executor"}
        data = given.get("data")
        call = Call(function.__name__, recorded, contrasts=default_contrasts())
        with recording_warnings() as warned:
            if is_dask(data):
                model = above("_distributed.fitting").fit(call, function, data)
            else:
                call = replace(call, data=snapshot(data) if is_copy else _owned_data(data, call))
                with progress(function.__name__):
                    model = cast(Callable[..., Any], function)(**arguments, data=call.data)
        vars(model)["call"] = replace(call, warnings=tuple(dict.fromkeys(warned)))
        return model

    @functools.wraps(function)
    def fit(*args: Any, **kwargs: Any) -> R:
        given = signature.match(args, kwargs)
        if not takes_matrix:
            return cast(R, record(given))
        is_array = isinstance(given.get("formula", given.get("x")), np.ndarray)
        return cast(R, record(_as_formula_call(given), is_copy=is_array))

    def run(call: Call) -> Any:
        signature.vet(given := dict(call.arguments))
        has_matrix = "y" in given or not (given.get("x") is None or is_sparse(given["x"]))
        if not (takes_matrix and has_matrix):
            if call.data is None and "data" not in given:
                raise ValueError(
                    "this model was saved without its data, or fitted on Dask, so give data=."
                )
            return record({"data": call.data} | given)
        if not {"x", "y"} <= given.keys():
            raise TypeError("give x= and y= together.")
        return fit(**{name: value for name, value in given.items() if name != "formula"})  # type: ignore[call-arg]

    MODEL_FUNCTIONS[function.__name__] = run
    return fit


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


def _owned_data(data: Any, call: Call) -> pd.DataFrame:
    """The data, with a copy of each column that the call may read.

    pandas copies a column before it writes to it, but the array behind a column can be edited too.
    """
    frame = as_frame(data)
    text = " ".join(value for value in call.arguments.values() if isinstance(value, str))
    if frame.size <= _FEW_CELLS or _DOT.search(text):
        return frame.copy()
    frame = snapshot(frame)
    for position, name in enumerate(frame.columns):
        if str(name).partition("[")[0] in text:  # the column X[, 1] belongs to the matrix X
            frame.isetitem(position, frame.iloc[:, position].copy())
    return frame


def owned(value: Any) -> Any:
    """A value as it is now, which later edits can't reach."""
    if isinstance(value, Mapping):
        return {key: owned(item) for key, item in value.items()}
    if isinstance(value, list):
        return [owned(item) for item in value]
    return value.copy() if isinstance(value, np.ndarray | pd.Series | pd.DataFrame) else value
