"""One set of coefficients from all the strata of a balanced design, for its marginal means."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from rstylemodels._base.arrays import FloatArray
from rstylemodels._base.tables import Data
from rstylemodels._core.capabilities import LinearPredictors
from rstylemodels._core.coefficients import Parameters
from rstylemodels._core.model import Model
from rstylemodels._core.response import as_numbers
from rstylemodels._families.gaussian import gaussian
from rstylemodels._families.links import Link
from rstylemodels._formula.blueprint import Rows
from rstylemodels._formula.design import INTERCEPT, ColumnPlan, Design
from rstylemodels._formula.frame import ModelFrame
from rstylemodels._formula.terms import Terms
from rstylemodels._formula.values import to_factor
from rstylemodels._models.linear.aov.strata import ErrorTerm, components
from rstylemodels._models.linear.aov.tables import Decomposition
from rstylemodels._solvers.blocks import times, transposed
from rstylemodels._solvers.least_squares import reduce_rows, solve

_WAY_ROUND = "To compare whole units, fit lm() to their means, and give that to emmeans()."


@dataclass(frozen=True, eq=False, repr=False)
class CombinedStrata(LinearPredictors):
    plan: ColumnPlan
    estimates: FloatArray
    covariances: FloatArray  # each stratum's part of the covariance
    dfs: FloatArray  # of the mean square in each part

    def nobs(self) -> int:
        return len(self.model_frame)

    def predict(self, newdata: Data = None) -> pd.Series:
        rows = self.rows(newdata)
        return pd.Series(times(Design(self.plan, rows), self.estimates) + rows.shift, rows.index)

    def parameters(self) -> Parameters:
        return Parameters(list(self.plan.names), self.estimates, np.sqrt(np.diag(self.vcov())))

    def vcov(self) -> pd.DataFrame:
        return pd.DataFrame(self.covariances.sum(axis=0), self.plan.names, self.plan.names)

    def designs(self, rows: Rows) -> Mapping[str, Design]:
        return {"mean": Design(self.plan, rows)}

    def mean_from(self, predictors: FloatArray) -> FloatArray:
        return predictors[:, 0]

    def mean_link(self) -> tuple[Link, str]:
        family = gaussian()
        return family.link_function, family.mean_name

    def random_effects(self) -> tuple[list[slice], set[str]]:
        terms = self.blueprint.terms
        nodes = [terms.variables[text] for term in terms.terms for text in term]
        fixed = {name for node in [*nodes, *self.blueprint.offsets] for name in node.names()}
        return [], set(self.blueprint.inputs) - fixed

    def functions_df(self, functions: FloatArray) -> FloatArray:
        """Satterthwaite's (1946), for a sum of the strata's mean squares."""
        variances = ((functions @ self.covariances) * functions).sum(axis=2).T
        with np.errstate(invalid="ignore"):
            shares = variances / variances.sum(axis=1, keepdims=True)
        return np.round(1 / (shares**2 / self.dfs).sum(axis=1), 10)


def combine(model: Model, plan: ColumnPlan, strata: Mapping[str, Decomposition]) -> CombinedStrata:
    """If each contrast lies in one stratum, least squares is efficient (Nelder 1965)."""
    frame = model.model_frame
    error = model.blueprint.terms.claimed(ErrorTerm)[0].terms
    _require_equal_units(error, frame)
    design = Design(plan, frame)
    solution = solve(reduce_rows(design, as_numbers(frame.response) - frame.shift, None), 1e-7)
    if not solution.rank == plan.width == sum(fit.solution.rank for fit in strata.values()):
        raise ValueError(
            "the means of a model with Error() need a balanced design, but a term is aliased or "
            f"varies in several strata, as a covariate or a missing row makes it. {_WAY_ROUND}"
        )
    root = solution.covariance_root
    row_weights = transposed(design).T @ root @ root.T  # of each response in each estimate
    outermost = next(name for name in strata if name != INTERCEPT)
    parts: dict[str, FloatArray] = {}
    for name, part, df in components(error, frame, row_weights, plan.intercept):
        if df and strata[name].solution.rank:
            source = outermost if name == INTERCEPT else name  # the grand mean has no error term
            parts[source] = parts.get(source, 0) + part.T @ part
    for name in parts:
        if not strata[name].df_residual:
            raise ValueError(f"the stratum {name} has no residuals to give the means an error.")
        parts[name] *= strata[name].residual_sum / strata[name].df_residual
    covariances = np.array(list(parts.values()))
    dfs = np.array([strata[name].df_residual for name in parts], dtype=float)
    return CombinedStrata(
        model.blueprint,
        model.training,
        plan,
        solution.coefficients,
        covariances,
        dfs,
        call=model.call,
    )


def _require_equal_units(error: Terms, frame: ModelFrame) -> None:
    """Otherwise a stratum has no one variance, or the grand mean's is not the first stratum's."""
    for term, label in zip(error.terms, error.labels, strict=True):
        if not set(error.terms[0]) <= set(term):
            raise ValueError(
                "the means of a model with Error() need all its strata within the first, as in "
                f"Error(block / plot), but {label} is not. {_WAY_ROUND}"
            )
        units = pd.DataFrame({text: to_factor(frame.variables[text]).codes for text in term})
        if units.value_counts().nunique() > 1:
            raise ValueError(
                "the means of a model with Error() need a balanced design, but the units of "
                f"{label} differ in their numbers of rows. {_WAY_ROUND}"
            )
