"""From a model function's arguments to the task of estimation, and from the estimate to a model."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from rstylemodels._base.arrays import FloatArray
from rstylemodels._base.errors import flag, number
from rstylemodels._core.response import Response, fitting_rows
from rstylemodels._families.extended import ThetaFamily
from rstylemodels._families.families import Family, FamilyLike, as_family
from rstylemodels._formula.blueprint import Rows
from rstylemodels._formula.contrasts import Contrast
from rstylemodels._formula.design import plan_columns, require_room
from rstylemodels._formula.frame import ModelFrame, build_frame, new_evaluator
from rstylemodels._formula.terms import read_terms
from rstylemodels._formula.values import Factor
from rstylemodels._models.additive.nesting import identifiable
from rstylemodels._models.additive.posterior import posterior
from rstylemodels._models.additive.smoothing_parameters import model_penalties
from rstylemodels._models.regression.training import RegressionTraining
from rstylemodels._smooths.basis import Recipe, SmoothSpec
from rstylemodels._smooths.construct import learn_smooths, read_knots
from rstylemodels._smooths.layout import Layout
from rstylemodels._smooths.spec import SmoothCall, read_specs
from rstylemodels._solvers.penalised.control import Control
from rstylemodels._solvers.penalised.estimate import Estimate, Task


@dataclass(frozen=True, eq=False)
class Inputs:
    frame: ModelFrame
    specs: list[SmoothSpec]
    family: Family
    response: Response
    rows: Rows  # those that have weight
    observed: Response  # their responses

    @classmethod
    def read(
        cls,
        formula: str,
        family: FamilyLike,
        data: pd.DataFrame,
        env: Mapping[str, Any] | None,
        **selection: Any,
    ) -> Inputs:
        family = as_family(family, extended=True)
        terms = read_terms(formula, data.columns, [SmoothCall])
        specs = read_specs(terms, new_evaluator(data, env))
        frame = build_frame(terms, data, env=env, **selection)
        response = family.read_response(frame)
        frame = _without_idle_levels(frame, response.weights)
        return cls(frame, specs, family, response, *fitting_rows(frame, response))

    @classmethod
    def of(cls, frame: ModelFrame, specs: list[SmoothSpec], family: Family) -> Inputs:
        response = family.read_response(frame)
        return cls(frame, specs, family, response, *fitting_rows(frame, response))

    def recipe(self, knots: Any, select: bool, control: Control) -> Recipe:
        given, selects = read_knots(knots, self.specs), flag("select", select)
        return Recipe(given, selects, control.scales_penalties, control.links_bases)

    def layout(self, source: Rows, recipe: Recipe) -> Layout:
        plan = plan_columns(self.frame.blueprint)
        layout = identifiable(plan, learn_smooths(self.specs, source, recipe), source)
        if not layout.width:
            raise ValueError("the model has no term to estimate.")
        penalty_count = sum(len(smooth.penalties) for smooth in layout.smooths)
        require_room(plan, 6 * (penalty_count + 3) * layout.width**2)
        return layout

    def task(
        self, layout: Layout, method: str, sp: Any, scale: float, gamma: float, control: Control
    ) -> Task[Family]:
        family, is_extended = self.family, self.family.is_extended
        method = "REML" if is_extended and method == "GCV.Cp" else method
        known = _known_scale(family, number("scale", scale), method)
        if np.ptp(self.observed.y) == 0 and (known is None or is_extended):
            raise ValueError("the response is constant, so there is no smoothness to estimate.")
        if isinstance(family, ThetaFamily):
            family = family.with_starting_theta(self.observed)
        penalties, gamma = model_penalties(layout, sp), number("gamma", gamma, 0, strict=True)
        return Task(
            layout, self.rows, family, self.observed, penalties, method, known, gamma, control
        )

    def fields(self, task: Task[Family], fit: Estimate[Family]) -> dict[str, Any]:
        """Those of a `GAM`."""
        layout, eta, frame = task.layout.for_new_rows(), fit.eta, self.frame
        if self.rows is not frame:
            eta = layout.predictor(frame, fit.coefficients) + frame.shift
        return {
            "blueprint": frame.blueprint, "training": RegressionTraining(frame, fit.family, self.response, eta), "plan": layout.plan, "family": fit.family,
            "estimates": fit.coefficients, "layout": layout,
            "posterior": posterior(task, fit), "converged": fit.search.converged,
        }  # fmt: skip


def _without_idle_levels(frame: ModelFrame, weights: FloatArray) -> ModelFrame:
    """A level whose rows all have zero weight would still move the penalties and the score."""
    if weights.all():
        return frame
    values, variables = dict(frame.variables), dict(frame.blueprint.variables)
    for text, value in frame.variables.items():
        empty = variables[text].empty
        if not (isinstance(value, Factor) and isinstance(empty, Factor)):
            continue
        used = value[weights > 0].used_levels()
        if len(used) > 1 and _suits_any_levels(empty.contrast):
            values[text] = value.recoded(used)
            variables[text] = replace(variables[text], empty=empty.recoded(used), seen=used)
    blueprint = replace(frame.blueprint, variables=variables)
    return replace(frame, variables=values, blueprint=blueprint)


def _suits_any_levels(contrast: Contrast | None) -> bool:
    if contrast is None:
        return True
    return isinstance(contrast.scheme, str) and (contrast.base, contrast.width) == (1, None)


def _known_scale(family: Family, scale: float, method: str) -> float | None:
    """mgcv's rule: a positive `scale` is known, a negative one unknown, and 0 asks the family."""
    if family.has_fixed_scale and method != "GCV.Cp" and scale not in (0, 1):
        raise ValueError(
            f"under {method}, the {family.family} family has a scale of 1. For overdispersed "
            "counts or proportions, use quasipoisson, nb or quasibinomial."
        )
    return scale if scale > 0 else 1.0 if family.has_fixed_scale and not scale else None
