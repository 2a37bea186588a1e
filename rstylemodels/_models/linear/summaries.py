"""The summaries of `lm` and `glm`."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from rstylemodels._base.arrays import FloatArray
from rstylemodels._base.errors import warn
from rstylemodels._base.settings import settings
from rstylemodels._core.call import Call
from rstylemodels._core.call_text import call_blocks, missingness
from rstylemodels._core.components import copied_field
from rstylemodels._families.families import Family
from rstylemodels._inference.tests import f_tail
from rstylemodels._models.linear.base import LinearModel
from rstylemodels._r.numbers import (
    format_general,
    format_number,
    format_numbers,
    format_p_values,
    signif,
    zap_small,
)
from rstylemodels._render.blocks import BLANK, Block, Heading, Lines, NamedValues
from rstylemodels._render.exporting import ResultTable, ResultVector
from rstylemodels._render.printable import Printable, summary_digits
from rstylemodels._render.tables import (
    QUARTILES,
    coefficient_table,
    correlation_table,
    named_values,
)

if TYPE_CHECKING:
    from rstylemodels._models.linear.glm import GLM
    from rstylemodels._models.linear.lm import LM


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class _Summary(Printable):
    call: Call
    coefficients: pd.DataFrame = copied_field(wrap=ResultTable)
    aliased: pd.Series
    df: tuple[int, int, int]  # the rank, the residual degrees of freedom, and the columns
    cov_unscaled: pd.DataFrame = copied_field(wrap=ResultTable)
    correlation: pd.DataFrame | None
    dropped_count: int

    def coef(self) -> pd.DataFrame:
        return self.coefficients

    def every_row(self) -> FloatArray:
        """The table of coefficients, with an empty row for each aliased one."""
        values = np.full((len(self.aliased), 4), np.nan)
        values[~self.aliased.to_numpy()] = self.coefficients.to_numpy()
        return values

    def _coefficient_blocks(self) -> list[Block]:
        if not len(self.aliased):
            return [Lines("No Coefficients")]
        table, note = self.coefficients, ""
        if lost := int(self.aliased.sum()):
            note = f" ({lost} not defined because of singularities)"
            table = pd.DataFrame(self.every_row(), self.aliased.index, table.columns)
        return [Heading(f"Coefficients:{note}"), *coefficient_table(table, summary_digits())]

    def _correlation_blocks(self) -> list[Block]:
        if self.correlation is None or len(self.correlation) < 2:
            return []
        return [BLANK, Heading("Correlation of Coefficients:"), correlation_table(self.correlation)]


def _correlations(covariance: pd.DataFrame) -> pd.DataFrame:
    spreads = np.sqrt(np.diag(covariance.to_numpy()))
    return covariance / np.outer(spreads, spreads)


def _common(model: LinearModel, dispersion: float, df: float, correlation: bool) -> _Summary:
    aliased = np.ones(model.plan.width, dtype=bool)
    aliased[model.solution.kept] = False
    covariance = model.unscaled_covariance()
    return _Summary(
        call=Call(model.call.function, dict(model.call.arguments)),
        coefficients=model.coefficient_tests(dispersion, df),
        aliased=ResultVector(aliased, pd.Index(model.coefficient_names, dtype=object), copy=False),
        df=(model.rank, model.df_residual, model.plan.width),
        cov_unscaled=covariance,
        correlation=_correlations(covariance) if correlation else None,
        dropped_count=model.model_frame.dropped_count,
    )


@dataclass(frozen=True, eq=False, repr=False)
class LMSummary(_Summary):
    residuals: pd.Series
    weighted: bool
    sigma: float
    r_squared: float
    adj_r_squared: float
    fstatistic: pd.Series | None

    def vcov(self) -> pd.DataFrame:
        return self.cov_unscaled * self.sigma**2

    def blocks(self) -> list[Block]:
        sigma = format_number(signif(self.sigma, summary_digits()), settings.digits, "NaN")
        return [
            *call_blocks(self.call),
            Heading("Weighted Residuals:" if self.weighted else "Residuals:"),
            self._residual_block(),
            BLANK,
            *self._coefficient_blocks(),
            BLANK,
            Lines(f"Residual standard error: {sigma} on {self.df[1]} degrees of freedom"),
            *missingness(self.dropped_count),
            *self._fit_blocks(),
            *self._correlation_blocks(),
            BLANK,
        ]

    def _residual_block(self) -> Block:
        digits = summary_digits()
        if self.df[1] > 5:
            quartiles = np.quantile(self.residuals.to_numpy(), list(QUARTILES.values()))
            cells = format_numbers(zap_small(quartiles, digits + 1), digits)
            return NamedValues(list(QUARTILES), cells)
        if self.df[1] > 0:
            return named_values(self.residuals, digits)
        return Lines(f"ALL {self.df[0]} residuals are 0: no residual degrees of freedom!")

    def _fit_blocks(self) -> list[Block]:
        if self.fstatistic is None:
            return []
        digits, (statistic, df, residual_df) = summary_digits(), self.fstatistic
        r_squared, adjusted, f = (
            format_general(value, digits, digits + 1)
            for value in (self.r_squared, self.adj_r_squared, statistic)
        )
        [p_value] = format_p_values([f_tail(statistic, df, residual_df)], digits)
        return [
            Lines(f"Multiple R-squared:  {r_squared},\tAdjusted R-squared:  {adjusted} "),
            Lines(f"F-statistic: {f} on {df:.0f} and {residual_df:.0f} DF,  p-value: {p_value}"),
        ]


def summarise_lm(model: LM, correlation: bool) -> LMSummary:
    frame, weights, intercept = model.model_frame, model.response.weights, model.plan.intercept
    df, residual_df = model.rank - intercept, model.df_residual
    explained = float(np.sum(model.solution.effects[int(intercept) :] ** 2))
    dispersion = model.dispersion
    if (
        dispersion
        < 1e-30
        * (weights[model.positive_weight] @ model.mu[model.positive_weight] ** 2)
        / model.nobs()
    ):
        warn("the fit is essentially perfect, so the summary may be unreliable.")
    r_squared, adjusted, fstatistic = 0.0, 0.0, None
    if df > 0:
        with np.errstate(all="ignore"):
            r_squared = float(np.divide(explained, explained + model.deviance))
            statistic = np.divide(explained / df, dispersion)
        shrink = (model.nobs() - intercept) / residual_df if residual_df else math.nan
        adjusted = 1 - (1 - r_squared) * shrink
        labels = pd.Index(["value", "numdf", "dendf"], dtype=object)
        fstatistic = ResultVector(np.array([statistic, df, residual_df]), labels, copy=False)
    residuals = model.response.y - model.mu
    if frame.weights is not None:
        residuals *= np.sqrt(weights)
    return LMSummary(
        **vars(_common(model, dispersion, residual_df, correlation)),
        residuals=pd.Series(residuals[model.positive_weight], model.used_index, copy=False),
        weighted=frame.weights is not None and bool(np.ptp(weights)),
        sigma=model.sigma(),
        r_squared=r_squared,
        adj_r_squared=adjusted,
        fstatistic=fstatistic,
    )


@dataclass(frozen=True, eq=False, repr=False)
class GLMSummary(_Summary):
    family: Family
    dispersion: float
    deviance: float
    df_residual: int
    null_deviance: float
    df_null: int
    aic: float
    iter: int

    @property
    def cov_scaled(self) -> pd.DataFrame:
        return self.cov_unscaled * self.dispersion

    def vcov(self) -> pd.DataFrame:
        return self.cov_scaled

    def blocks(self) -> list[Block]:
        digits = max(5, summary_digits() + 1)
        null, residual = format_numbers([self.null_deviance, self.deviance], digits, "NaN")
        width = len(str(self.df_null))
        dispersion = format_number(self.dispersion, settings.digits, "NaN")
        return [
            *call_blocks(self.call),
            *self._coefficient_blocks(),
            BLANK,
            Lines(
                f"(Dispersion parameter for {self.family.family} family taken to be {dispersion})"
            ),
            BLANK,
            Lines(f"    Null deviance: {null}  on {self.df_null}  degrees of freedom"),
            Lines(
                f"Residual deviance: {residual}  on {self.df_residual:>{width}}  degrees of freedom"
            ),
            *missingness(self.dropped_count),
            Lines(f"AIC: {format_number(self.aic, max(4, summary_digits() + 1))}"),
            BLANK,
            Lines(f"Number of Fisher Scoring iterations: {self.iter}"),
            *self._correlation_blocks(),
            BLANK,
        ]


def summarise_glm(model: GLM, dispersion: float, df: float, correlation: bool) -> GLMSummary:
    copied = ("family", "deviance", "df_residual", "null_deviance", "df_null", "aic", "iter")
    return GLMSummary(
        **vars(_common(model, dispersion, df, correlation)),
        **{name: getattr(model, name) for name in copied},
        dispersion=dispersion,
    )
