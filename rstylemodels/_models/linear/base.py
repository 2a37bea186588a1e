"""What `lm` and `glm` share: aliased columns, and the covariance of least squares."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from rstylemodels._base.arrays import FloatArray
from rstylemodels._base.errors import flag, listing
from rstylemodels._base.tables import Data
from rstylemodels._core.coefficients import wald_table
from rstylemodels._core.components import copied
from rstylemodels._formula.design import ColumnPlan, plan_columns, require_room
from rstylemodels._formula.frame import ModelFrame
from rstylemodels._models.linear.single_terms import Criterion, additions, deletions
from rstylemodels._models.linear.step_path import Search
from rstylemodels._models.linear.walk import selected_again
from rstylemodels._models.regression.aliasing import Aliasing
from rstylemodels._models.regression.influence import Influence, measure_influence, on_used_rows
from rstylemodels._models.regression.model import Regression
from rstylemodels._r.arguments import r_function
from rstylemodels._render.blocks import Block, Heading, Lines
from rstylemodels._render.exporting import ResultTable, ResultVector
from rstylemodels._render.printable import summary_digits
from rstylemodels._render.results import AnovaTable
from rstylemodels._render.tables import named_values
from rstylemodels._solvers.irls import Control
from rstylemodels._solvers.least_squares import Solution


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
        return None if self.search is None else copied(self.search.kept)

    @property
    def x(self) -> pd.DataFrame:
        """The model matrix, which R keeps under ``x=TRUE``."""
        return self.model_matrix()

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
        return ResultVector(values, self.coefficient_names)

    @r_function
    def vcov(self, complete: bool = True) -> pd.DataFrame:
        """The covariance of the coefficients; with `complete`, aliased ones have missing rows."""
        covariance = self.unscaled_covariance() * self.dispersion
        if flag("complete", complete) and len(self.solution.aliased):
            values = np.full((self.plan.width,) * 2, np.nan)
            values[np.ix_(self.solution.kept, self.solution.kept)] = covariance
            return ResultTable(values, self.coefficient_names, self.coefficient_names)
        return covariance

    def covariance_root(self) -> FloatArray:
        return self.solution.covariance_root

    def unscaled_covariance(self) -> pd.DataFrame:
        root, names = (
            self.solution.covariance_root[self.solution.kept],
            pd.Index(self._kept_names, dtype=object),
        )
        return ResultTable(root @ root.T, names, names.view(), copy=False)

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
        root = self.solution.covariance_root
        return measure_influence(self, root, self.fit_weights, self.rank)

    @r_function
    def hatvalues(self) -> pd.Series:
        return on_used_rows(self, self.influence.hat, excluded=0.0)

    @r_function
    def rstudent(self) -> pd.Series:
        has_known_scale = self.family.family in ("binomial", "poisson")
        return on_used_rows(self, self.influence.studentised(has_known_scale))

    @r_function
    def cooks_distance(self) -> pd.Series:
        return on_used_rows(self, self.influence.cooks)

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

    @cached_property
    def total_weight(self) -> float:
        return float(self.response.weights.sum())

    @property
    def aliasing(self) -> Aliasing | None:
        solution, width = self.solution, self.plan.width
        if not len(solution.aliased):
            return None
        relations, sizes = np.zeros((len(solution.aliased), width)), np.zeros(width)
        relations[:, solution.kept] = -solution.aliases.T
        relations[np.arange(len(relations)), solution.aliased] = 1
        sizes[solution.kept] = np.hypot.reduce(solution.triangle, axis=0)
        return Aliasing(solution.aliased, relations, sizes / np.sqrt(self.total_weight))

    def refit_on(self, data: Data, positions: Any) -> Any:
        """For a model that `step` chose, the choice is made again on those rows."""
        if not self.repeats_selection:
            return super().refit_on(data, positions)
        assert self.search is not None
        return selected_again(self, self.search.selections, data, positions)

    @property
    def repeats_selection(self) -> bool:
        """Not if the call was given another formula, nor for a search that 0.2.0 saved."""
        search, formula = self.search, self.call.arguments.get("formula")
        return search is not None and bool(search.selections) and search.formula == formula

    def used_columns(self) -> list[str]:
        """To repeat a selection takes the columns of its candidates too."""
        selections = () if self.search is None else self.search.selections
        return [*self.blueprint.schema, *(name for each in selections for name in each.columns)]
