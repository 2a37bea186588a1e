"""An analysis of variance with one error term: a linear model that reports sums of squares."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import pandas as pd

from rstylemodels._base.errors import flag
from rstylemodels._base.schema import fields_of
from rstylemodels._core.call_text import call_text
from rstylemodels._core.documents import Estimate
from rstylemodels._formula.design import INTERCEPT
from rstylemodels._models.linear.aov.splits import Split, split_columns
from rstylemodels._models.linear.aov.tables import Decomposition, VarianceTable, deletion_note
from rstylemodels._models.linear.lm import LM
from rstylemodels._models.linear.summaries import LMSummary
from rstylemodels._r.arguments import r_function
from rstylemodels._render.blocks import BLANK, Block, Heading, Lines


@dataclass(frozen=True, eq=False, repr=False)
class AOV(LM, kind="aov"):
    cluster_type = "HC0"  # R keeps HC1 for lm itself

    def as_lm(self) -> LM:
        return LM(**fields_of(self))

    @property
    def decomposition(self) -> Decomposition:
        return Decomposition(
            self.plan, self.solution, self.deviance, self.df_residual, self.plan.width
        )

    def coef(self) -> pd.Series:
        """As in R, without the aliased coefficients."""
        return self.coefficients.dropna()

    def blocks(self) -> list[Block]:
        call: list[Block] = [Heading("Call:"), Lines(f"   {call_text(self.call)}"), BLANK]
        return [*call, *self.decomposition.blocks(), *deletion_note(self.totals.dropped_count)]

    @r_function
    def summary(  # type: ignore[override]
        self, intercept: bool = False, split: Split | None = None, expand_split: bool = True
    ) -> VarianceTable:
        """The test of each term after those before it, as a frame.

        `split` names contrasts of a term to test apart, as in ``{"dose": {"L": 1, "Q": 2}}``.
        """
        parts = split_columns(self.plan, split, expand_split)
        table = self.decomposition.table(flag("intercept", intercept), parts)
        table.dropped_count = self.totals.dropped_count
        table.label_width = len(INTERCEPT) * self.plan.intercept
        return table

    @r_function
    def summary_lm(self, correlation: bool = False) -> LMSummary:
        """R's ``summary.lm``: the tests of the coefficients."""
        return self.as_lm().summary(correlation)

    @r_function
    def tidy(self, intercept: bool = False) -> pd.DataFrame:  # type: ignore[override]
        return self.summary(intercept).tidy()

    def table_estimates(self, *args: Any, **kwargs: Any) -> list[Estimate]:
        return self.as_lm().table_estimates(*args, **kwargs)

    def fit_statistics(self) -> dict[str, Any]:
        statistics = self.as_lm().fit_statistics()
        names = ("logLik", "AIC", "BIC", "deviance", "nobs", "r_squared")
        return {name: statistics[name] for name in names}
