"""The entry point for additive models of many rows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from rstylemodels._base.arrays import IntArray
from rstylemodels._base.errors import choose, number, whole_number
from rstylemodels._base.tables import Data
from rstylemodels._core.components import copied_field
from rstylemodels._core.recorder import model_function
from rstylemodels._core.response import positive_weight_rows
from rstylemodels._families.families import FamilyLike
from rstylemodels._formula.blueprint import numeric_argument
from rstylemodels._formula.frame import new_evaluator
from rstylemodels._formula.parser import parse_expression
from rstylemodels._formula.values import Factor, to_numbers
from rstylemodels._models.additive.control import Control, read_control
from rstylemodels._models.additive.model import GAM
from rstylemodels._models.additive.setup import Inputs
from rstylemodels._models.regression.influence import Influence
from rstylemodels._models.regression.settings import validate_storage
from rstylemodels._r.arguments import r_function
from rstylemodels._r.stream import Stream
from rstylemodels._render.results import LogLikelihood
from rstylemodels._runtime.threads import at_most, serial_blas
from rstylemodels._solvers.penalised.criteria import Reml
from rstylemodels._solvers.penalised.performance_iteration import RowsInMemory, estimate_in_passes
from rstylemodels._solvers.penalised.reduction import Autocorrelation

_CHUNK_SIZE = 10_000


@dataclass(frozen=True, eq=False, repr=False)
class BAM(GAM):
    AR1_rho: float
    AR_start: IntArray = copied_field()  # among the rows that have weight, where each run starts

    @property
    def std_rsd(self) -> pd.Series:
        """The residuals with the autocorrelation taken out."""
        values = self.residual_values("deviance")
        own, rho = values[self.positive_weight].copy(), self.AR1_rho
        whitened = (own - rho * np.roll(own, 1)) / np.sqrt(1 - rho**2)
        whitened[self.AR_start] = own[self.AR_start]
        values[self.positive_weight] = whitened
        return self.model_frame.unpadded(values)

    @cached_property
    def influence(self) -> Influence:
        if self.AR1_rho:
            raise ValueError(
                "leverage and Cook's distance need independent rows, but rho is not 0."
            )
        return super().influence

    @r_function
    def predict(
        self,
        newdata: Data = None,
        type: str = "link",
        se_fit: bool = False,
        terms: str | Sequence[str] | None = None,
        exclude: str | Sequence[str] | None = None,
        *,
        block_size: int | None = None,
        newdata_guaranteed: bool = False,
        cluster: Any = None,
        discrete: bool = True,
        n_threads: int = 1,
        gc_level: int = 0,
        unconditional: bool = False,
        offset: Any = None,
    ) -> Any:
        """As for `gam`. The further arguments only tune R's speed, and new rows are never rounded."""
        validate_storage(discrete=discrete)
        whole_number("n_threads", n_threads, 1)
        whole_number("gc_level", gc_level, 0, 2)
        return GAM.predict(
            self, newdata, type, se_fit, terms, exclude, block_size=block_size,
            newdata_guaranteed=newdata_guaranteed, unconditional=unconditional, offset=offset,
        )  # fmt: skip

    def logLik(self) -> LogLikelihood:
        """It allows for the autocorrelation; as in mgcv, in full only for normal errors."""
        independent, count = GAM.logLik(self), self.nobs()
        value = float(independent)
        if self.AR1_rho and self.family.has_normal_errors:
            squares = float(np.sum(self.std_rsd.to_numpy()[self.positive_weight] ** 2))
            scale = self.fitted_scale or squares / count
            value = self.family.saturated(self.response[self.positive_weight], scale)[0]
            value -= squares / (2 * scale)
        value -= (count - len(self.AR_start)) * np.log1p(-(self.AR1_rho**2)) / 2
        return LogLikelihood(value, independent.df, count)


@model_function
def bam(
    formula: str,
    family: FamilyLike = "gaussian",
    data: Data = None,
    weights: Any = None,
    subset: Any = None,
    na_action: Any = "na.omit",
    offset: Any = None,
    method: str = "fREML",
    control: Mapping[str, Any] | None = None,
    select: bool = False,
    scale: float = 0,
    gamma: float = 1,
    knots: Mapping[str, Sequence[float]] | None = None,
    sp: float | Sequence[float] | Mapping[str, float] | None = None,
    *,
    chunk_size: int = _CHUNK_SIZE,
    rho: float = 0,
    AR_start: Any = None,
    discrete: bool | int = False,
    cluster: Any = None,
    nthreads: int | None = None,
    gc_level: int = 0,
    use_chol: bool = False,
    samfrac: float = 1,
    model: bool = True,
    env: Mapping[str, Any] | None = None,
) -> BAM:
    """Fit an additive model to many rows, as R's ``mgcv::bam`` does. It holds no model matrix.

    The bases are learned from `chunk_size` rows. In its place, `discrete` rounds each smooth's
    variables to a grid of 1,000 values, or of that many, which is quicker still. `rho` is the
    correlation of neighbouring rows' errors, and `AR_start` marks the first row of each
    independent run. The rest is as in `gam`.

    >>> model = bam("Ozone ~ s(Temp) + s(Wind)", data("airquality"), rho=0.1)
    >>> model.method
    'fREML'
    """
    validate_storage(use_chol=use_chol, model=model)
    whole_number("gc_level", gc_level, 0, 2)
    number("samfrac", samfrac, 0, 1)
    method, settings, size = read_options(method, control, nthreads, chunk_size)
    inputs = Inputs.read(
        formula, family, data, env, subset=subset, weights=weights, offset=offset,
        na_action=na_action,
    )  # fmt: skip
    recipe = inputs.recipe(knots, select, settings)
    errors = _errors(inputs, data, env, number("rho", rho, -1, 1, strict=True), AR_start)
    bins = whole_number("discrete", discrete)
    with serial_blas(), at_most(settings.threads), np.errstate(all="ignore"):
        if bins:
            recipe = replace(recipe, discrete=True, bins=bins if bins > 1 else None)
            layout = inputs.layout(inputs.rows, recipe)
        elif len(inputs.rows) <= size:
            layout = inputs.layout(inputs.rows, replace(recipe, sweeps=True))
        else:
            chunk = inputs.rows.take(np.append(*chunk_rows(inputs, len(inputs.rows), size)))
            layout = inputs.layout(chunk, replace(recipe, sweeps=True)).for_new_rows()
        task = inputs.task(layout, method, sp, scale, gamma, settings)
        fit = estimate_in_passes(task, RowsInMemory(task, errors))
        if bins and isinstance(point := fit.search.trial, Reml):  # mgcv leaves this term out here
            fit = replace(fit, score=fit.score + point.flat_term / 2)
        starts = np.zeros(1, dtype=int) if errors is None else np.flatnonzero(errors.starts)
        return BAM(**inputs.fields(task, fit), AR1_rho=float(rho), AR_start=starts)


def read_options(
    method: str, control: Mapping[str, Any] | None, nthreads: int | None, chunk_size: int
) -> tuple[str, Control, int]:
    threads = {} if nthreads is None else {"nthreads": nthreads}
    settings = read_control({**(control or {}), **threads})
    if settings.scale_estimate == "deviance":
        raise ValueError("bam() does not support scale_est='deviance'. Its scale is Pearson's.")
    return (
        choose("method", method, ("fREML", "GCV.Cp", "REML", "ML")),
        settings,
        whole_number("chunk_size", chunk_size, 100),
    )


def chunk_rows(inputs: Inputs, count: int, size: int) -> tuple[IntArray, IntArray]:
    """mgcv's sample: the rows with each variable's extremes or levels, and draws from `count`."""
    special: list[Any] = []
    response = inputs.frame.response[positive_weight_rows(inputs.response.weights)]
    for value in (response, *inputs.rows.variables.values()):
        if isinstance(value, Factor):
            firsts = np.full(len(value.levels), -1)
            firsts[value.codes[::-1]] = np.arange(len(value))[::-1]
            special += firsts[firsts >= 0].tolist()
        else:
            numbers = to_numbers(value).reshape(len(value), -1)
            special += [*numbers.argmin(axis=0), *numbers.argmax(axis=0)]
    return np.array(special), Stream(66).distinct_integers(count, size)[len(special) :]


def _errors(
    inputs: Inputs, data: pd.DataFrame, env: Mapping[str, Any] | None, rho: float, given: Any
) -> Autocorrelation | None:
    starts = np.zeros(len(inputs.rows), dtype=bool)
    if given is not None:
        source = parse_expression(given) if isinstance(given, str) else given
        marks = numeric_argument(new_evaluator(data, env), source, "AR_start")
        if not np.isin(marks, (0, 1)).all():
            raise ValueError("AR_start must be True or False in every row.")
        # A run starts anew even if its first row was dropped.
        runs = inputs.frame.select(np.cumsum(marks))[positive_weight_rows(inputs.response.weights)]
        starts[1:] = np.diff(runs) != 0
    starts[0] = True
    return Autocorrelation(rho, starts) if rho else None
