"""From a list of formulas to an additive model with several linear predictors."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, cast

import numpy as np
import pandas as pd

from rstylemodels._base.errors import FormulaError, counted, flag, number
from rstylemodels._core.response import fitting_rows
from rstylemodels._core.training import Training
from rstylemodels._families.base import BaseFamily
from rstylemodels._families.families import Family
from rstylemodels._families.multi_predictor import MultiPredictorFamily
from rstylemodels._formula.blueprint import Blueprint, Rows
from rstylemodels._formula.design import plan_columns, require_room
from rstylemodels._formula.frame import new_evaluator
from rstylemodels._formula.terms import read_formulas
from rstylemodels._models.additive.multi_predictor import MultiPredictorGAM, offsets
from rstylemodels._models.additive.nesting import identifiable
from rstylemodels._models.additive.posterior import posterior
from rstylemodels._models.additive.smoothing_parameters import model_penalties
from rstylemodels._models.regression.source import read_source
from rstylemodels._runtime.threads import at_most, serial_blas
from rstylemodels._smooths.basis import Recipe
from rstylemodels._smooths.construct import learn_smooths, read_knots
from rstylemodels._smooths.joint_layout import JointLayout
from rstylemodels._smooths.smooth import Smooth
from rstylemodels._smooths.spec import SmoothCall, read_specs
from rstylemodels._solvers.penalised.control import Control
from rstylemodels._solvers.penalised.estimate import Task
from rstylemodels._solvers.penalised.multi_predictor import estimate_jointly


def formula_list(formula: str | Sequence[str], family: BaseFamily) -> list[str]:
    """One for each of the family's linear predictors."""
    formulas = list(formula) if isinstance(formula, list | tuple) else [cast(str, formula)]
    count = len(family.links) if isinstance(family, MultiPredictorFamily) else 1
    if len(formulas) != count:
        raise FormulaError(
            f"the {family.family} family needs {counted(count, 'formula')}, one for each linear "
            f"predictor, but there {'is' if len(formulas) == 1 else 'are'} {len(formulas)}."
        )
    return formulas


def fit_multi_predictor(
    formulas: list[str],
    family: MultiPredictorFamily,
    data: pd.DataFrame,
    *,
    env: Mapping[str, Any] | None,
    selection: Mapping[str, Any],
    method: str,
    control: Control,
    scale: float,
    select: bool,
    knots: Mapping[str, Sequence[float]] | None,
    sp: Any,
    gamma: float,
) -> MultiPredictorGAM:
    """The arguments are those of `gam`. As for other extended families, its default means REML."""
    if method == "ML":
        raise ValueError(
            f"method='ML' is not supported for the {family.family} family. Use 'REML'."
        )
    if number("scale", scale) not in (0, 1):
        raise ValueError(f"scale= does not apply to the {family.family} family.")
    if selection["offset"] is not None:
        raise ValueError(
            "offset= doesn't say which predictor it is for. Put offset() in a formula."
        )
    terms = read_formulas(formulas, data.columns, [SmoothCall])
    if any(other.formula.response for other in terms.others):
        raise FormulaError("only the first formula has a left side. Write the others as '~ s(z)'.")
    specs = read_specs(terms, new_evaluator(data, env))
    # Reading the rows asks the family only for its response.
    source = read_source(
        terms, data, cast(Family, family), env=env, drops_weightless_levels=True, **selection
    )
    rows, response = fitting_rows(source.frame, source.response)
    if np.ptp(response.y) == 0:
        raise ValueError("the response is constant, so there is no smoothness to estimate.")
    recipe = Recipe(
        read_knots(knots, specs),
        flag("select", select),
        control.scales_penalties,
        control.links_bases,
    )
    blueprint = source.frame.blueprint
    with serial_blas(), at_most(control.threads), np.errstate(all="ignore"):
        layout = _layout(blueprint, learn_smooths(specs, rows, recipe), rows)
        task = Task(
            layout=layout,
            rows=rows,
            family=family,
            response=response,
            penalties=model_penalties(layout, sp),
            method="REML",
            scale=1.0,
            gamma=number("gamma", gamma, 0, strict=True),
            control=control,
        )
        fit = estimate_jointly(task, layout, offsets(blueprint, rows))
        return MultiPredictorGAM(
            blueprint=blueprint,
            training=Training(source.frame),
            layout=layout.for_new_rows(),
            family=family,
            estimates=fit.coefficients,
            posterior=posterior(task, fit, prior_precision=0.02),  # this gives mgcv's AIC
            converged=fit.search.converged,
            totals={
                "count": len(response),
                "log_likelihood": -fit.search.trial.fit.deviance / 2,
                "deviance": response.weights
                @ family.residuals(response.y, fit.eta, "deviance") ** 2,
                "null_deviance": family.null_deviance(response, fit.eta),
            },
        )


def _layout(blueprint: Blueprint, smooths: list[Smooth], rows: Rows) -> JointLayout:
    predictors = []
    for k, terms in enumerate(blueprint.terms.each):
        own = [smooth for smooth in smooths if smooth.spec.predictor == k]
        predictors.append(identifiable(plan_columns(blueprint, terms=terms), own, rows))
        if not predictors[k].width:
            raise ValueError(f"the formula {terms.formula.text} has no term to estimate.")
    layout = JointLayout.of(predictors)
    require_room(layout.plan, 6 * (sum(len(s.penalties) for s in smooths) + 3) * layout.width**2)
    return layout
