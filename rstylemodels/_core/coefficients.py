"""R's tables of information criteria and of confidence intervals."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from rstylemodels._base.arrays import FloatArray, IntArray
from rstylemodels._base.errors import did_you_mean, number
from rstylemodels._base.tables import as_series, dimensions, name_index
from rstylemodels._core.comparing import warn_unless_comparable
from rstylemodels._r.numbers import format_numbers
from rstylemodels._render.exporting import ResultTable


def information_criteria(title: str, models: Sequence[Any], penalty: Callable[[int], float]) -> Any:
    for i, model in enumerate(models, 1):
        if not hasattr(model, "logLik"):
            raise TypeError(f"{title}() takes models with a likelihood, and argument {i} is none.")
    likelihoods = [model.logLik() for model in models]
    values = [-2 * value + penalty(value.nobs) * value.df for value in likelihoods]
    if len(models) == 1:
        return values[0]
    warn_unless_comparable(title, models)
    table = {"df": [value.df for value in likelihoods], title: values}
    return ResultTable(table, range(1, len(models) + 1))


def interval_table(
    names: list[str], parm: Any, level: float, limits: Callable[[IntArray, FloatArray], FloatArray]
) -> pd.DataFrame:
    """R's table of intervals. `limits` takes the chosen columns and the two tail probabilities."""
    tail = (1 - number("level", level, 0, 1, strict=True)) / 2
    places = {name: j for j, name in enumerate(names)}
    chosen = (
        names
        if parm is None
        else [parm]
        if dimensions(parm) == 0
        else list(as_series(parm, "parm"))
    )
    for name in chosen:
        if name not in places:
            hint = did_you_mean(str(name), names)
            raise ValueError(f"parm takes names of coefficients, and {name!r} is none.{hint}")
    columns = np.array(range(len(names)) if parm is None else [places[n] for n in chosen], int)
    tails = np.array([tail, 1 - tail])
    headers = [f"{cell.strip()} %" for cell in format_numbers(100 * tails, 3, fixed=True)]
    return ResultTable(limits(columns, tails), name_index(chosen), name_index(headers), copy=False)
