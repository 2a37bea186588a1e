"""The summaries of `lm` and `glm`."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from rstylemodels._base.arrays import FloatArray
from rstylemodels._base.errors import flag, number, warn
from rstylemodels._base.schema import Saveable, Schema, fields_of, restored, saved
from rstylemodels._base.settings import settings
from rstylemodels._core.call import Call
from rstylemodels._core.call_schema import call_schema, read_call
from rstylemodels._core.call_text import call_blocks, missingness
from rstylemodels._core.coefficients import Parameters, tidy_estimates, wald_table
from rstylemodels._core.components import copied_field
from rstylemodels._families.families import Family
from rstylemodels._inference.tests import f_tail
from rstylemodels._models.linear.base import LinearModel
from rstylemodels._r.arguments import r_function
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
class _Summary(Printable, Saveable):
    call: Call
    coefficients: pd.DataFrame = copied_field(wrap=ResultTable)
    aliased: pd.Series
    df: tuple[int, int, int]  # the rank, the residual degrees of freedom, and the columns
    cov_unscaled: pd.DataFrame = copied_field(wrap=ResultTable)
    correlation: pd.DataFrame | None
    dropped_count: int

    def to_schema(self) -> Schema:
        """The `keep` function of `step` may give summaries, which are saved with its model."""
        schema: Schema = fields_of(self) | {"call": call_schema(self.call)}
        return schema | {"family": saved(schema["family"])} if "family" in schema else schema

    @classmethod
    def from_schema(cls, schema: Schema) -> Self:
        fields: Schema = schema | {"call": read_call(schema["call"], {}, None)}
        if "family" in schema:
            fields["family"] = restored(schema["family"], Saveable)
        return cls(**fields)

    def coef(self) -> pd.DataFrame:
        return self.coefficients

    def every_row(self) -> FloatArray:
        """The table of coefficients, with an empty row for each aliased one."""
        values = np.full((len(self.aliased), 4), np.nan)
        values[~self.aliased.to_numpy()] = self.coefficients.to_numpy()
        return values

    @r_function
    def tidy(
        self, conf_int: bool = False, conf_level: float = 0.95, exponentiate: bool = False
    ) -> pd.DataFrame:
        """A summary can't profile the likelihood, so its intervals are Wald's."""
        estimates, errors = self.every_row().T[:2]
        df = self.df[1] if "t value" in self.coefficients else math.inf
        parameters = Parameters(self.aliased.index.tolist(), estimates, errors, df=df)
        level = number("conf_level", conf_level, 0, 1, strict=True)
        limits = parameters.wald_intervals(None, level) if flag("conf_int", conf_int) else None
        return tidy_estimates(parameters.wald_tests(), limits, exponentiate)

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
    errors = np.sqrt(np.diag(covariance.to_numpy()))
    return covariance / np.outer(errors, errors)


def _common(model: LinearModel, dispersion: float, df: float, correlation: bool) -> _Summary:
    aliased = np.ones(model.plan.width, dtype=bool)
    aliased[model.solution.kept] = False
    covariance = model.unscaled_covariance()
    errors = model.solution.unscaled_errors[~aliased] * np.sqrt(dispersion)
    return _Summary(
        call=Call(model.call.function, dict(model.call.arguments)),
        coefficients=wald_table(covariance.index, model.estimates[~aliased], errors, df),
        aliased=ResultVector(aliased, pd.Index(model.coefficient_names, dtype=object), copy=False),
        df=(model.rank, model.df_residual, model.plan.width),
        cov_unscaled=covariance,
        correlation=_correlations(covariance) if correlation else None,
        dropped_count=model.totals.dropped_count,
    )


@dataclass(frozen=True, eq=False, repr=False)
class LMSummary(_Summary, kind="lm summary"):
    residuals: pd.Series  # without the training rows, only their quartiles
    weighted: bool
    has_approximate_quartiles: bool
    sigma: float
    r_squared: float
    adj_r_squared: float
    fstatistic: pd.Series | None

    def vcov(self) -> pd.DataFrame:
        return self.cov_unscaled * self.sigma**2

    def explained(self) -> dict[str, Any]:
        """The columns of `glance` that a model shares with its summary."""
        statistic, df, residual_df = [math.nan] * 3 if self.fstatistic is None else self.fstatistic
        return {
            "r_squared": self.r_squared,
            "adj_r_squared": self.adj_r_squared,
            "sigma": self.sigma,
            "statistic": statistic,
            "p_value": f_tail(statistic, df, residual_df),
            "df": df,
        }

    def fit_statistics(self) -> dict[str, Any]:
        return self.explained() | {"df_residual": self.df[1], "nobs": self.df[0] + self.df[1]}

    def glance(self) -> pd.DataFrame:
        return ResultTable([self.fit_statistics()])

    def blocks(self) -> list[Block]:
        title = "Weighted Residuals" if self.weighted else "Residuals"
        note = " (1Q, Median and 3Q are approximate)" if self.has_approximate_quartiles else ""
        sigma = format_number(signif(self.sigma, summary_digits()), settings.digits, "NaN")
        return [
            *call_blocks(self.call),
            Heading(f"{title}{note}:"),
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
        digits = summary_digits()
        statistic, df, residual_df = self.fstatistic
        r_squared, adjusted, f = (
            format_general(value, digits, digits + 1)
            for value in (self.r_squared, self.adj_r_squared, statistic)
        )
        [p_value] = format_p_values([f_tail(statistic, df, residual_df)], digits)
        return [
            Lines(f"Multiple R-squared:  {r_squared},\tAdjusted R-squared:  {adjusted} "),
            Lines(f"F-statistic: {f} on {df:.0f} and {residual_df:.0f} DF,  p-value: {p_value}"),
        ]


def _residuals(model: LM) -> pd.Series:
    """Without the rows, what a summary prints of them. The five quartiles have the same quartiles."""
    totals = model.totals
    if model.training is None and (model.df_residual > 5 or totals.is_from_dask):
        return pd.Series(totals.residual_quartiles, list(QUARTILES), copy=True)
    if model.training is None and not model.df_residual:
        return pd.Series([], dtype=float)
    return totals.weighted_residuals.copy()


def summarise_lm(model: LM, correlation: bool) -> LMSummary:
    intercept = model.plan.intercept
    df = model.rank - intercept
    residual_df = model.df_residual
    explained = float(np.sum(model.solution.effects[int(intercept) :] ** 2))
    dispersion = model.dispersion
    sums = model.response_sums()
    if sums is not None and dispersion < 1e-30 * sums[2] / model.nobs():
        warn("the fit is essentially perfect, so the summary may be unreliable.")
    r_squared = adjusted = 0.0
    fstatistic = None
    if df > 0:
        with np.errstate(all="ignore"):
            r_squared = float(np.divide(explained, explained + model.deviance))
            statistic = np.divide(explained / df, dispersion)
        shrink = (model.nobs() - intercept) / residual_df if residual_df else math.nan
        adjusted = 1 - (1 - r_squared) * shrink
        labels = pd.Index(["value", "numdf", "dendf"], dtype=object)
        fstatistic = ResultVector(np.array([statistic, df, residual_df]), labels, copy=False)
    return LMSummary(
        **vars(_common(model, dispersion, residual_df, correlation)),
        residuals=_residuals(model),
        weighted=model.totals.has_unequal_weights,
        has_approximate_quartiles=model.totals.is_from_dask,
        sigma=model.sigma(),
        r_squared=r_squared,
        adj_r_squared=adjusted,
        fstatistic=fstatistic,
    )


@dataclass(frozen=True, eq=False, repr=False)
class GLMSummary(_Summary, kind="glm summary"):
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
