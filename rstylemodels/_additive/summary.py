"""The summary of an additive model."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from rstylemodels._additive.smooth_tests import wald_test
from rstylemodels._base.numbers import format_general
from rstylemodels._fit.families import Family
from rstylemodels._fit.inference import wald_table
from rstylemodels._report.blocks import BLANK, Block, Heading, Lines
from rstylemodels._report.printable import Printable, summary_digits
from rstylemodels._report.tables import coefficient_table, statistics_table

if TYPE_CHECKING:
    from rstylemodels._additive.model import GAM


@dataclass(frozen=True, eq=False, repr=False)
class GAMSummary(Printable):
    family: Family
    formula: str
    p_table: pd.DataFrame
    s_table: pd.DataFrame
    chi_sq: pd.Series
    r_sq: float
    dev_expl: float
    method: str
    sp_criterion: float
    scale: float
    n: int
    residual_df: float
    rank: int
    np: int

    @property
    def edf(self) -> pd.Series:
        return self.s_table["edf"]

    @property
    def s_pv(self) -> pd.Series:
        return self.s_table["p-value"]

    @property
    def p_coeff(self) -> pd.Series:
        return self.p_table.iloc[:, 0]

    @property
    def p_t(self) -> pd.Series:
        return self.p_table.iloc[:, 2]

    @property
    def p_pv(self) -> pd.Series:
        return self.p_table.iloc[:, 3]

    @property
    def dispersion(self) -> float:
        return self.scale

    def coef(self) -> pd.DataFrame:
        return self.p_table

    def blocks(self) -> list[Block]:
        blocks = [*self.family.blocks(), Heading("Formula:"), Lines(self.formula)]
        if len(self.p_table):
            table = coefficient_table(self.p_table, summary_digits())
            blocks += [BLANK, Heading("Parametric coefficients:"), *table]
        blocks.append(BLANK)
        if len(self.s_table):
            table = statistics_table(self.s_table, summary_digits(), estimates=[0], statistics=[2])
            blocks += [Heading("Approximate significance of smooth terms:"), *table]
        blocks.append(BLANK)
        if self.rank < self.np:
            blocks.append(Lines(f"Rank: {self.rank}/{self.np}"))
        r_sq, explained = format_general(self.r_sq, 3, 5), format_general(100 * self.dev_expl, 3, 4)
        method = "-REML" if self.method == "REML" else self.method
        score, scale = (
            format_general(self.sp_criterion, 5, 6),
            format_general(self.scale, 5).ljust(8),
        )
        return [
            *blocks,
            Lines(f"R-sq.(adj) =  {r_sq}   Deviance explained = {explained}%"),
            Lines(f"{method} = {score}  Scale est. = {scale}  n = {self.n}"),
        ]


def summarise_gam(model: GAM) -> GAMSummary:
    df = math.inf if model.family.has_fixed_scale else model.df_residual
    width, names = model.plan.width, model.coefficient_names
    errors = np.sqrt(np.diag(model.posterior.covariance)[:width])
    s_table, chi_sq = _smooth_table(model, df)
    return GAMSummary(
        family=model.family,
        formula=model.formula_text,
        p_table=wald_table(names[:width], model.estimates[:width], errors, df),
        s_table=s_table,
        chi_sq=chi_sq,
        r_sq=_adjusted_r_squared(model),
        dev_expl=1 - model.deviance / model.null_deviance,
        method=model.method,
        sp_criterion=model.gcv_ubre,
        scale=model.sig2,
        n=model.nobs(),
        residual_df=model.df_residual,
        rank=model.rank,
        np=len(names),
    )


def _smooth_table(model: GAM, residual_df: float) -> tuple[pd.DataFrame, pd.Series]:
    posterior, rows = model.posterior, []
    for span in model.layout.smooth_spans:
        covariance, information = (
            posterior.covariance[span, span],
            posterior.information[span, span],
        )
        df = round(float(posterior.test_edf[span].sum()), 9)
        test = wald_test(model.estimates[span], covariance, information, df, residual_df)
        rows.append([posterior.edf[span].sum(), *test])
    edf, statistics, df_used, p_values = np.reshape(rows, (-1, 4)).T
    labels = pd.Index([smooth.label for smooth in model.layout.smooths], dtype=object)
    name, shown = ("Chi.sq", statistics) if math.isinf(residual_df) else ("F", statistics / df_used)
    values = np.column_stack([edf, df_used, shown, p_values])
    return pd.DataFrame(values, labels, ["edf", "Ref.df", name, "p-value"]), pd.Series(
        statistics, labels
    )


def _adjusted_r_squared(model: GAM) -> float:
    response, mu = model.response[model.counting], model.mu[model.counting]
    left, total = (
        np.var(np.sqrt(response.weights) * (response.y - m)) for m in (mu, response.mean)
    )
    return float(1 - left * (len(response) - 1) / (total * model.df_residual))
