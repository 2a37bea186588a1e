"""What `lm` and `glm` share: aliased columns, and the covariance of least squares."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from rstylemodels._base.arrays import BoolArray, FloatArray
from rstylemodels._base.call import r_function
from rstylemodels._base.errors import choose, counted, flag, listing, warn
from rstylemodels._base.tables import name_index
from rstylemodels._fit.blocks import per_row
from rstylemodels._fit.inference import wald_table
from rstylemodels._fit.irls import Control
from rstylemodels._fit.least_squares import Solution
from rstylemodels._fit.regression import Regression
from rstylemodels._formula.blueprint import Rows
from rstylemodels._formula.design import ColumnPlan, plan_columns, require_room
from rstylemodels._formula.frame import ModelFrame
from rstylemodels._linear.influence import Influence, measure_influence, on_counting_rows
from rstylemodels._linear.single_terms import Criterion, additions, deletions
from rstylemodels._linear.step_path import Search
from rstylemodels._report.blocks import Block, Heading, Lines
from rstylemodels._report.printable import summary_digits
from rstylemodels._report.results import AnovaTable
from rstylemodels._report.tables import named_values


def plan_for(frame: ModelFrame, contrasts: Any) -> ColumnPlan:
    plan = plan_columns(frame.blueprint, contrasts)
    require_room(plan, 8 * plan.width * min(plan.width, len(frame)))
    return plan


def require_full_rank(solution: Solution, plan: ColumnPlan, singular_ok: bool) -> None:
    if not flag("singular_ok", singular_ok) and len(solution.aliased):
        names = listing(plan.names[j] for j in solution.aliased)
        raise ValueError(f"the fit is singular: earlier columns determine {names}.")


@dataclass(frozen=True, eq=False, repr=False)
class LinearModel(Regression):
    solution: Solution
    search: Search | None = field(default=None, kw_only=True)  # if `step` chose the model

    @property
    def keep(self) -> list[Any] | None:
        """What the `keep` function of `step` gave for each model on the path."""
        return None if self.search is None else self.search.kept

    @property
    def irls_control(self) -> Control | None:
        """None for `lm`."""
        return None

    @property
    def is_least_squares(self) -> bool:
        return self.family.is_least_squares

    @property
    def fit_weights(self) -> FloatArray:
        """The weights of the last least-squares problem."""
        return self.response.weights

    @property
    def rank(self) -> int:
        return self.solution.rank

    @property
    def df_residual(self) -> int:
        return self.nobs() - self.rank

    @property
    def coefficients(self) -> pd.Series:
        values = self.estimates.copy()
        values[self.solution.aliased] = np.nan
        return pd.Series(values, self.coefficient_names)

    @r_function
    def vcov(self, complete: bool = True) -> pd.DataFrame:
        """The covariance of the coefficients; with `complete`, aliased ones have missing rows."""
        covariance = self.unscaled_covariance() * self.dispersion
        if flag("complete", complete) and len(self.solution.aliased):
            values = np.full((self.plan.width,) * 2, np.nan)
            values[np.ix_(self.solution.kept, self.solution.kept)] = covariance
            return pd.DataFrame(values, self.coefficient_names, self.coefficient_names)
        return covariance

    def unscaled_covariance(self) -> pd.DataFrame:
        root, names = (
            self.solution.covariance_root[self.solution.kept],
            name_index(self._kept_names),
        )
        return pd.DataFrame(root @ root.T, names, names.view(), copy=False)

    def coefficient_tests(self, dispersion: float, df: float) -> pd.DataFrame:
        kept = self.solution.kept
        errors = self.solution.unscaled_errors[kept] * np.sqrt(dispersion)
        return wald_table(self._kept_names, self.estimates[kept], errors, df)

    @property
    def _kept_names(self) -> list[str]:
        names = self.coefficient_names
        return [names[j] for j in self.solution.kept.tolist()]

    def standard_errors(self) -> FloatArray:
        return self.solution.unscaled_errors * np.sqrt(self.dispersion)

    @cached_property
    def influence(self) -> Influence:
        return measure_influence(self)

    @r_function
    def hatvalues(self) -> pd.Series:
        return on_counting_rows(self, self.influence.hat, excluded=0.0)

    @r_function
    def rstudent(self) -> pd.Series:
        has_known_scale = self.family.family in ("binomial", "poisson")
        return on_counting_rows(self, self.influence.studentised(has_known_scale))

    @r_function
    def cooks_distance(self) -> pd.Series:
        return on_counting_rows(self, self.influence.cooks)

    @r_function
    def extractAIC(self, scale: float = 0, k: float = 2) -> FloatArray:
        """The rank and the criterion. For `lm`, a known variance `scale` makes it Mallows' Cp."""
        criterion = Criterion.of(self, scale, k)
        return np.array([self.rank, criterion.value(self.deviance, self.rank)])

    @r_function
    def drop1(
        self, scope: Any = None, scale: float = 0, *, test: str = "none", k: float = 2
    ) -> AnovaTable:
        """The fit without each term that no product contains, or without each term of `scope`."""
        return deletions(Criterion.of(self, scale, k), scope, test)

    @r_function
    def add1(self, scope: Any, scale: float = 0, test: str = "none", *, k: float = 2) -> AnovaTable:
        """The fit with each term of `scope` whose margins are in, or with each of a list of terms."""
        return additions(Criterion.of(self, scale, k), scope, test)

    def coefficient_blocks(self) -> list[Block]:
        if not self.plan.width:
            return [Lines("No coefficients")]
        return [Heading("Coefficients:"), named_values(self.coefficients, summary_digits(), gap=2)]

    def vetted(self, rows: Rows, rankdeficient: str) -> FloatArray | float:
        """What to add to predictions: NaN in the rows that a singular fit can't give, if asked."""
        policy = choose("rankdeficient", rankdeficient, ("warnif", "NA", "NAwarn"))
        if rows is self.model_frame or not len(self.solution.aliased):
            return 0.0
        doubtful = self._not_estimable(rows)
        if doubtful.any() and policy != "NA":
            names = listing(self.coefficient_names[j] for j in self.solution.aliased)
            warn(
                f"the prediction is arbitrary in {counted(doubtful.sum(), 'row')}: it depends on "
                f"{names}, which the training data could not estimate."
            )
        return 0.0 if policy == "warnif" else np.where(doubtful, np.nan, 0.0)

    @cached_property
    def total_weight(self) -> float:
        return float(self.response.weights.sum())

    def _not_estimable(self, rows: Rows) -> BoolArray:
        """Rows that break a relation among the columns that held throughout training."""
        solution = self.solution
        typical = np.hypot.reduce(solution.triangle, axis=0) / np.sqrt(self.total_weight)

        def excess(block: FloatArray) -> FloatArray:
            kept, aliased = block[solution.kept], block[solution.aliased]
            size = np.abs(solution.aliases.T) @ (np.abs(kept) + typical[:, None])
            return np.max(np.abs(aliased - solution.aliases.T @ kept) - 1e-6 * size, axis=0)

        return per_row(self.design(rows), excess) > 0
