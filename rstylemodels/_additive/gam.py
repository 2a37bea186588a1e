"""The entry point for additive models."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rstylemodels._additive.criteria import Reml
from rstylemodels._additive.estimate import estimate
from rstylemodels._additive.layout import Layout, split_terms
from rstylemodels._additive.model import GAM
from rstylemodels._additive.penalties import model_penalties
from rstylemodels._additive.posterior import posterior
from rstylemodels._base.call import model_function
from rstylemodels._base.errors import choose
from rstylemodels._base.tables import Data
from rstylemodels._base.threads import serial_blas
from rstylemodels._fit.blocks import times
from rstylemodels._fit.families import FamilyLike, as_family
from rstylemodels._fit.regression import fitting_rows
from rstylemodels._formula.design import Design, plan_columns, require_room
from rstylemodels._formula.frame import build_frame, new_evaluator
from rstylemodels._formula.terms import read_terms
from rstylemodels._smooths.smooth import learn_smooth


@model_function
def gam(
    formula: str,
    family: FamilyLike = "gaussian",
    data: Data = None,
    weights: Any = None,
    subset: Any = None,
    na_action: Any = "na.omit",
    offset: Any = None,
    method: str = "GCV.Cp",
    *,
    sp: float | Sequence[float] | None = None,
    env: Mapping[str, Any] | None = None,
) -> GAM:
    """Fit a generalized additive model, as R's ``mgcv::gam`` does.

    A smooth is ``s(x, k=, fx=, sp=)``, a thin plate regression spline. `method` chooses the
    smoothness: "GCV.Cp" is GCV, or UBRE for binomial and Poisson data, and the other is "REML".
    `sp` fixes smoothing parameters; a negative entry is estimated. The rest is as in `glm`.
    """
    family, method = as_family(family), choose("method", method, ("GCV.Cp", "REML"))
    terms, specs = split_terms(read_terms(formula, data.columns), new_evaluator(data, env))
    frame = build_frame(
        terms, data, subset=subset, weights=weights, offset=offset, na_action=na_action, env=env,
        extra=[node for spec in specs for node in spec.covariates],
    )  # fmt: skip
    response, plan = family.read_response(frame), plan_columns(frame.blueprint)
    rows, observed = fitting_rows(frame, response)
    with serial_blas(), np.errstate(all="ignore"):
        layout = Layout(plan, tuple(learn_smooth(spec, rows) for spec in specs))
        if not layout.width:
            raise ValueError("the model has no term to estimate.")
        require_room(plan, 12 * (len(specs) + 2) * layout.width**2)
        penalties = model_penalties(layout, sp)
        fit = estimate(layout, rows, family, observed, penalties, method)
        spread = posterior(fit, penalties)
    point, eta = fit.point, fit.eta
    if rows is not frame:
        eta = times(Design(layout, frame), fit.coefficients) + frame.shift
    return GAM(
        frame, plan, family, response, fit.coefficients, eta, layout, tuple(penalties),
        point.parameters, spread, point.name, float(point.score),
        point.scale if isinstance(point, Reml) else None, bool(fit.converged),
    )  # fmt: skip
