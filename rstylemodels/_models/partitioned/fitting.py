"""`lm`, `glm` and `bam` on a Dask frame: the same solvers, fed by passes over the partitions."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
from dask.dataframe.dispatch import make_meta, meta_nonempty

from rstylemodels._core.call import Call
from rstylemodels._core.training import Training
from rstylemodels._distributed.survey import Survey, on_a_sample, survey
from rstylemodels._distributed.witnesses import joined
from rstylemodels._families.families import as_family
from rstylemodels._families.gaussian import gaussian
from rstylemodels._formula.columns import Columns
from rstylemodels._formula.design import Design
from rstylemodels._formula.evaluate import Evaluator
from rstylemodels._formula.terms import Terms, read_terms
from rstylemodels._models.additive.bam import BAM, chunk_rows, read_options
from rstylemodels._models.additive.setup import Inputs
from rstylemodels._models.linear.base import plan_for, require_full_rank
from rstylemodels._models.linear.glm import fit_glm, glm_settings, starting_values
from rstylemodels._models.linear.lm import LM
from rstylemodels._models.partitioned.models import PartitionedBAM, PartitionedGLM, PartitionedLM
from rstylemodels._models.partitioned.passes import SpreadPasses, SpreadRows, spread_triangle
from rstylemodels._models.partitioned.totals import totals_of
from rstylemodels._runtime.progress import progress
from rstylemodels._runtime.threads import serial_blas
from rstylemodels._smooths.spec import SmoothCall, read_specs
from rstylemodels._solvers.blocks import times
from rstylemodels._solvers.least_squares import solve
from rstylemodels._solvers.penalised.performance_iteration import estimate_in_passes


def fit(call: Call, function: Callable[..., Any], data: Any) -> Any:
    if call.function not in _FITS:
        hint = " Here bam() takes the same formula." * (call.function == "gam")
        raise TypeError(
            f"{call.function}() needs all its rows in memory, but data is a Dask frame.{hint} Pass "
            "data.sample(frac=...).compute(), or use lm, glm, bam or xgboost, which fit to it."
        )
    if not hasattr(data, "columns"):
        raise TypeError("data must be a Dask DataFrame, not a Series or an array.")
    given = inspect.signature(function).bind(**call.arguments, data=data)
    given.apply_defaults()
    with progress(call.function), serial_blas(), np.errstate(all="ignore"):
        return _FITS[call.function](SimpleNamespace(**given.arguments), call)


def _survey(given: Any, terms: Terms, **options: Any) -> Survey:
    selection = {
        name: getattr(given, name) for name in ("subset", "weights", "offset", "na_action", "env")
    }
    return survey(terms, given.data, **selection, **options)


def _lm(given: Any, call: Call) -> Any:
    found, family = _survey(given, read_terms(given.formula, given.data.columns)), gaussian()
    frame = found.frame
    with on_a_sample():
        response, plan = family.read_response(frame), plan_for(frame, given.contrasts)
    solution = solve(spread_triangle(found, family, plan), 1e-7)
    require_full_rank(solution, plan, given.singular_ok)
    fitted = times(Design(plan, frame), solution.coefficients) + frame.shift
    model = LM(
        frame.blueprint,
        Training(frame),
        plan,
        family,
        response,
        solution.coefficients,
        fitted,
        solution,
    )
    return PartitionedLM.of(model, found.witnesses, found, totals_of(model, found), call)


def _glm(given: Any, call: Call) -> Any:
    family = as_family(given.family)
    settings = glm_settings(given.control, given.epsilon, given.maxit)
    found, made = _survey(given, read_terms(given.formula, given.data.columns)), []
    with on_a_sample():
        response, plan = family.read_response(found.frame), plan_for(found.frame, given.contrasts)

    def passes(*arguments: Any) -> SpreadPasses:
        made.append(SpreadPasses(found, *arguments))
        return made[0]

    model = fit_glm(
        found.frame,
        plan,
        family,
        response,
        settings,
        starting_values(given.start, plan.names),
        passes,
    )
    require_full_rank(model.solution, plan, given.singular_ok)
    totals = totals_of(model, found, weighted_at=made[0].accepted[-2:-1])
    return PartitionedGLM.of(model, found.witnesses, found, totals, call)


def _bam(given: Any, call: Call) -> Any:
    for name in ("discrete", "rho", "AR_start", "nthreads"):
        if getattr(given, name) is not None and np.any(getattr(given, name)):
            raise ValueError(f"bam() does not support {name}= on a Dask frame. Leave it out.")
    method, settings, size = read_options(given.method, given.control, None, given.chunk_size)
    family, data = as_family(given.family, extended=True), given.data
    constants = Evaluator(Columns(meta_nonempty(make_meta(data))), given.env or {}, {})
    terms = read_terms(given.formula, data.columns, [SmoothCall])
    specs = read_specs(terms, constants)
    found = _survey(given, terms)
    read = partial(Inputs.of, specs=specs, family=family)
    with on_a_sample():
        witnessed = read(found.frame)
    sample = _chunk(witnessed, found, size)
    with on_a_sample():
        inputs = read(found.framer(sample))
    recipe = replace(inputs.recipe(given.knots, given.select, settings), sweeps=True)
    layout = inputs.layout(inputs.rows, recipe).for_new_rows()
    task = inputs.task(layout, method, given.sp, given.scale, given.gamma, settings)
    estimate = estimate_in_passes(task, SpreadRows(task, found))
    model = BAM(**inputs.fields(task, estimate), AR1_rho=0.0, AR_start=np.zeros(1, dtype=int))
    return PartitionedBAM.of(model, sample, found, totals_of(model, found), call)


def _chunk(witnessed: Inputs, found: Survey, size: int) -> pd.DataFrame:
    """The rows that `bam` would learn its bases from in memory."""
    if (count := int(found.counts.sum())) <= size:
        return found.rows_at(np.arange(count)).reset_index(drop=True)
    special, drawn = chunk_rows(witnessed, count, size)
    tables = [found.witnesses.loc[witnessed.rows.index[special]], found.rows_at(drawn)]
    return joined(tables).reset_index(drop=True)


_FITS = {"lm": _lm, "glm": _glm, "bam": _bam}
