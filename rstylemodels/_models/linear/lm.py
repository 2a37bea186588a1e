"""Linear models."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from rstylemodels._base.arrays import FloatArray
from rstylemodels._base.errors import choose, flag, number, warn
from rstylemodels._base.tables import Data, dimensions
from rstylemodels._core.call_text import call_blocks
from rstylemodels._core.recorder import model_function
from rstylemodels._core.response import read_numbers
from rstylemodels._families.gaussian import gaussian
from rstylemodels._formula.blueprint import numeric_argument
from rstylemodels._formula.design import Design
from rstylemodels._formula.frame import build_frame, new_evaluator
from rstylemodels._formula.parser import parse_expression
from rstylemodels._formula.prediction import Prediction
from rstylemodels._formula.terms import chosen_terms, read_terms
from rstylemodels._models.linear.anova import anova_lm
from rstylemodels._models.linear.base import LinearModel, plan_for, require_full_rank
from rstylemodels._models.linear.step_path import or_step_path
from rstylemodels._models.linear.summaries import LMSummary, summarise_lm
from rstylemodels._models.regression.influence import on_used_rows
from rstylemodels._models.regression.model import RESIDUAL_TYPES, Regression
from rstylemodels._models.regression.settings import validate_storage
from rstylemodels._models.regression.training import RegressionTraining
from rstylemodels._r.arguments import r_function
from rstylemodels._render.blocks import BLANK, Block
from rstylemodels._render.results import AnovaTable, LogLikelihood
from rstylemodels._solvers.blocks import times
from rstylemodels._solvers.least_squares import least_squares


@model_function
def lm(
    formula: str,
    data: Data = None,
    subset: Any = None,
    weights: Any = None,
    na_action: Any = "na.omit",
    method: str = "qr",
    model: bool = True,
    x: bool = False,
    y: bool = False,
    qr: bool = True,
    *,
    singular_ok: bool = True,
    contrasts: Mapping[str, Any] | None = None,
    offset: Any = None,
    env: Mapping[str, Any] | None = None,
) -> LM:
    """Fit a linear model by least squares, as R's ``stats::lm`` does.

    `subset`, `weights` and `offset` are vectors, or R expressions over the columns as strings.
    `contrasts` maps a factor to a name such as ``"contr.sum"``, or to a matrix. `env` gives the
    formula further names. `model`, `x`, `y` and `qr` only tune R's storage, so they change nothing.

    >>> model = lm("mpg ~ wt + factor(cyl)", data("mtcars"))
    >>> coef(model).round(1).to_dict()
    {'(Intercept)': 34.0, 'wt': -3.2, 'factor(cyl)6': -4.3, 'factor(cyl)8': -6.1}
    """
    choose("method", method, ("qr",))
    validate_storage(model=model, x=x, y=y, qr=qr)
    terms = read_terms(formula, data.columns)
    frame = build_frame(
        terms, data, subset=subset, weights=weights, offset=offset, na_action=na_action, env=env
    )
    response = read_numbers(frame)
    plan = plan_for(frame, contrasts)
    design = Design(plan, frame)
    solution = least_squares(design, response.y - frame.shift, frame.weights)
    require_full_rank(solution, plan, singular_ok)
    fitted = times(design, solution.coefficients) + frame.shift
    if solution.rank == np.count_nonzero(response.weights):  # the residuals are exactly zero
        fitted = np.where(response.weights > 0, response.y, fitted)
    training = RegressionTraining(frame, gaussian(), response, fitted)
    return LM(frame.blueprint, training, plan, training.family, solution.coefficients, solution)


@dataclass(frozen=True, eq=False, repr=False)
class LM(LinearModel):
    @property
    def dispersion(self) -> float:
        return self.deviance / self.df_residual if self.df_residual > 0 else math.nan

    @property
    def weights(self) -> pd.Series | None:
        return None if self.model_frame.weights is None else self.prior_weights

    def blocks(self) -> list[Block]:
        return [*call_blocks(self.call), *self.coefficient_blocks(), BLANK]

    @r_function
    def summary(self, correlation: bool = False) -> LMSummary:
        return summarise_lm(self, flag("correlation", correlation))

    @or_step_path
    @r_function
    def anova(self, *others: LM, test: str | None = "F") -> AnovaTable:
        return anova_lm([self, *others], test)

    @r_function
    def resid(self, type: str = "working") -> Any:
        return Regression.resid(self, choose("type", type, RESIDUAL_TYPES))

    @r_function
    def rstandard(self, *, type: str = "sd.1") -> pd.Series:
        """Residuals of unit variance; or with "predictive", those of leaving each row out."""
        influence, residuals = self.influence, self.influence.pearson_residuals
        if choose("type", type, ("sd.1", "predictive")) == "predictive":
            return on_used_rows(self, residuals / influence.one_minus_hat)
        return on_used_rows(self, influence.standardised(residuals))

    def logLik(self) -> LogLikelihood:
        return LogLikelihood(self.log_likelihood(), self.rank + 1, self.nobs())

    @r_function
    def confint(self, parm: str | Sequence[str] | None = None, level: float = 0.95) -> pd.DataFrame:
        """Confidence intervals for all the coefficients, or for those that `parm` names."""
        return self.wald_intervals(parm, level, self.df_residual)

    @r_function
    def predict(
        self,
        newdata: Data = None,
        se_fit: bool = False,
        *,
        interval: str = "none",
        level: float = 0.95,
        type: str = "response",
        terms: str | Sequence[str] | None = None,
        weights: Any = None,
        rankdeficient: str = "warnif",
        offset: Any = None,
    ) -> Any:
        """Predictions, as a Series; with `interval`, a frame of ``fit``, ``lwr`` and ``upr``.

        ``type="terms"`` gives each term's centred contribution. `weights` are those of the new
        rows, for a prediction interval.
        """
        rows, wants_errors = self.rows(newdata, offset), flag("se_fit", se_fit)
        band = choose("interval", interval, ("none", "confidence", "prediction"))
        tail = (1 + number("level", level, 0, 1, strict=True)) / 2
        needs_root = wants_errors or band != "none"
        root = self.solution.covariance_root * self.sigma() if needs_root else None
        holes = self.inestimable(rows, rankdeficient)
        if weights is not None and band != "prediction":
            raise ValueError("weights= applies only to interval='prediction'.")
        if choose("type", type, ("response", "terms")) == "terms":
            if band != "none":
                raise ValueError("interval= is not supported with type='terms'. Use se_fit=True.")
            result = self.term_predictions(rows, chosen_terms(list(self.term_spans), terms), root)
        else:
            if terms is not None:
                raise ValueError("terms= applies only to type='terms'.")
            fit, spread = self.link_predictions(rows, root)
            fit, errors = fit + holes, (0.0 if spread is None else spread) + holes
            result = Prediction(rows.labelled(fit), rows.labelled(errors) if wants_errors else None)
            if band != "none":
                noise = self._new_variance(newdata, weights) if band == "prediction" else 0.0
                reach = special.stdtrit(self.df_residual, tail) * np.sqrt(errors**2 + noise)
                limits = np.column_stack([fit, fit - reach, fit + reach])
                result = replace(result, fit=rows.labelled(limits, ["fit", "lwr", "upr"]))
        if not wants_errors:
            return result.fit
        return replace(result, df=self.df_residual, residual_scale=self.sigma())

    def _new_variance(self, newdata: Data, weights: Any) -> FloatArray | float:
        if weights is None and newdata is not None and self.model_frame.weights is not None:
            warn("the fit is weighted, but the new rows are taken to have weight 1. Give weights=.")
        if weights is None:
            given: Any = self.response.weights if newdata is None else 1.0
        elif dimensions(weights) == 0 and not isinstance(weights, str):
            given = number("weights", weights, 0, math.inf, strict=True)
        elif newdata is None:
            raise ValueError("a weight for each row needs newdata.")
        else:
            blueprint = self.blueprint
            evaluator = new_evaluator(blueprint.evaluator(newdata).columns.data, blueprint.env)
            source = parse_expression(weights) if isinstance(weights, str) else weights
            given = numeric_argument(evaluator, source, "weights")
        if np.any(given < 0):
            raise ValueError("weights must not be negative.")
        with np.errstate(divide="ignore"):
            return self.dispersion / np.asarray(given)
