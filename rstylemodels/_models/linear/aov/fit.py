"""The function `aov`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, ParamSpec, TypeVar, cast

from rstylemodels._base.schema import fields_of
from rstylemodels._base.tables import Data
from rstylemodels._core.recorder import dask_model_function
from rstylemodels._formula.terms import read_terms
from rstylemodels._models.linear.aov.single import AOV
from rstylemodels._models.linear.lm import LM, least_squares_fit
from rstylemodels._models.regression.settings import validate_storage

P = ParamSpec("P")
R = TypeVar("R")


def _or_from_lm(fit: Callable[P, R]) -> Callable[P, R]:
    """Let a linear model stand for the formula. Alone, it needs no refit."""

    @functools.wraps(fit)
    def dispatch(*args: Any, **kwargs: Any) -> R:
        model = args[0] if args else kwargs.get("formula")
        if not isinstance(model, LM):
            return fit(*args, **kwargs)
        if len(args) + len(kwargs) > 1:
            raise TypeError("aov() of a model takes no other argument. Use update() on the result.")
        arguments = {name: v for name, v in model.call.arguments.items() if name != "method"}
        call = replace(model.call, function="aov", arguments=arguments)
        return cast(R, AOV(**fields_of(model) | {"call": call}))

    return dispatch


@_or_from_lm
@dask_model_function
def aov(
    formula: str | LM,
    data: Data = None,
    projections: bool = False,
    qr: bool = True,
    contrasts: Mapping[str, Any] | None = None,
    *,
    subset: Any = None,
    weights: Any = None,
    na_action: Any = "na.omit",
    model: bool = True,
    x: bool = False,
    y: bool = False,
    singular_ok: bool = True,
    offset: Any = None,
    env: Mapping[str, Any] | None = None,
) -> AOV:
    """Fit an analysis of variance, as R's ``stats::aov`` does.

    The result is a linear model whose summary tests each term after those before it. `formula`
    may also be a model from `lm`, and the other arguments are those of `lm`.

    >>> summary(aov("breaks ~ wool + tension", data("warpbreaks")))["F value"].round(2).to_dict()
    {'wool': 3.34, 'tension': 7.54, 'Residuals': nan}
    """
    validate_storage(projections=projections, qr=qr, model=model, x=x, y=y)
    terms = read_terms(cast(str, formula), data.columns)
    selection = {"subset": subset, "weights": weights, "offset": offset, "na_action": na_action}
    fit = least_squares_fit(terms, data, contrasts, singular_ok, env=env, **selection)
    return AOV(**fields_of(fit))
