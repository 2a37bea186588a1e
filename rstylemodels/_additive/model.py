"""A fitted additive model."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from rstylemodels._additive.curves import Curve, term_curves
from rstylemodels._additive.layout import Layout
from rstylemodels._additive.matrices import square_root
from rstylemodels._additive.penalties import Penalty
from rstylemodels._additive.posterior import Posterior
from rstylemodels._additive.summary import GAMSummary, summarise_gam
from rstylemodels._base.arrays import FloatArray
from rstylemodels._base.call import r_function
from rstylemodels._base.errors import choose, flag
from rstylemodels._base.numbers import format_number, format_numbers
from rstylemodels._base.settings import settings
from rstylemodels._base.tables import Data
from rstylemodels._fit.blocks import RowSource, transposed
from rstylemodels._fit.irls import working_values
from rstylemodels._fit.regression import RESIDUAL_TYPES, Prediction, Regression, chosen_terms
from rstylemodels._formula.blueprint import Rows
from rstylemodels._formula.design import INTERCEPT, Design
from rstylemodels._formula.syntax import wrapped
from rstylemodels._report.blocks import BLANK, Block, Heading, Lines
from rstylemodels._report.results import LogLikelihood


@dataclass(frozen=True, eq=False, repr=False)
class GAM(Regression):
    layout: Layout
    penalties: tuple[Penalty, ...]
    smoothing_parameters: FloatArray
    posterior: Posterior
    method: str  # "GCV", "UBRE" or "REML"
    gcv_ubre: float
    likelihood_scale: float | None  # REML's own estimate of the scale
    converged: bool

    def design(self, rows: Rows) -> RowSource:
        return Design(self.layout, rows)

    @property
    def coefficient_names(self) -> list[str]:
        return self.layout.names

    @property
    def term_spans(self) -> Mapping[str, slice]:
        return self.layout.spans

    @property
    def term_centres(self) -> FloatArray:
        return np.zeros(self.layout.width)

    @property
    def formula_text(self) -> str:
        return wrapped(self.model_frame.blueprint.terms.formula)

    @property
    def sig2(self) -> float:
        return self.posterior.scale

    scale = sig2

    @property
    def rank(self) -> int:
        return self.posterior.rank

    @property
    def df_residual(self) -> float:
        return self.nobs() - float(self.posterior.edf.sum())

    @property
    def edf(self) -> pd.Series:
        return pd.Series(self.posterior.edf, self.coefficient_names)

    @property
    def edf1(self) -> pd.Series:
        return pd.Series(self.posterior.test_edf, self.coefficient_names)

    @property
    def edf2(self) -> pd.Series:
        return pd.Series(self.posterior.corrected_edf, self.coefficient_names)

    @property
    def full_sp(self) -> pd.Series:
        return pd.Series(self.smoothing_parameters, [penalty.label for penalty in self.penalties])

    @property
    def sp(self) -> pd.Series:
        """The smoothing parameters that were estimated."""
        return self.full_sp[[penalty.fixed is None for penalty in self.penalties]]

    @property
    def weights(self) -> pd.Series:
        return self.model_frame.unpadded(
            working_values(self.family, self.response, self.eta, self.mu)[1]
        )

    @property
    def Vp(self) -> pd.DataFrame:
        return self.vcov()

    @cached_property
    def aic(self) -> float:
        likelihood = self.logLik()
        return -2 * likelihood + 2 * (likelihood.df - self.edf2.sum() + self.edf.sum())

    def logLik(self) -> LogLikelihood:
        family, response = self.family, self.response[self.counting]
        scale = family.likelihood_scale(response, self.deviance)
        if family.family != "gaussian":
            scale = self.likelihood_scale or self.sig2
        value = family.log_likelihood(response, self.mu[self.counting], scale)
        df = float(self.posterior.corrected_edf.sum()) + (not family.has_fixed_scale)
        return LogLikelihood(value, df, self.nobs())

    def sigma(self) -> float:
        return math.sqrt(self.sig2)

    def covariance(self, unconditional: bool) -> FloatArray:
        if not flag("unconditional", unconditional):
            return self.posterior.covariance
        if self.posterior.corrected is None:
            raise ValueError("unconditional=True needs smoothness estimated by method='REML'.")
        return self.posterior.corrected

    @r_function
    def vcov(self, *, freq: bool = False, unconditional: bool = False) -> pd.DataFrame:
        """The Bayesian covariance of the coefficients, or with `freq` the frequentist one."""
        values = self.covariance(unconditional)
        if flag("freq", freq):
            if unconditional:
                raise ValueError("freq=True and unconditional=True exclude each other.")
            values = self.posterior.influence @ values
        return pd.DataFrame(values, self.coefficient_names, self.coefficient_names, copy=True)

    @r_function
    def resid(self, type: str = "deviance") -> Any:
        """Residuals of type "deviance", "pearson", "scaled.pearson", "working" or "response"."""
        kind = choose("type", type, (*RESIDUAL_TYPES[:-1], "scaled.pearson"))
        if kind == "scaled.pearson":
            return Regression.resid(self, "pearson") / self.sigma()
        return Regression.resid(self, kind)

    @r_function
    def summary(self) -> GAMSummary:
        return summarise_gam(self)

    def blocks(self) -> list[Block]:
        edf, total = self.posterior.edf, float(self.posterior.edf.sum())
        blocks = [*self.family.blocks(), Heading("Formula:"), Lines(self.formula_text)]
        if spans := self.layout.smooth_spans:
            cells = format_numbers([round(float(edf[span].sum()), 4) for span in spans], 3)
            lines = "\n".join(" ".join(cells[i : i + 7]) for i in range(0, len(cells), 7))
            end = "\n" if len(cells) % 7 == 0 else " "
            blocks += [BLANK, Heading("Estimated degrees of freedom:")]
            blocks += [Lines(f"{lines}{end} total = {format_number(round(total, 2))} ")]
        else:
            blocks += [Lines(f"Total model degrees of freedom {format_number(total)} ")]
        rank = f"rank: {self.rank}/{len(edf)}" if self.rank < len(edf) else ""
        score = format_number(self.gcv_ubre, settings.digits)
        return [*blocks, BLANK, Lines(f"{self.method} score: {score}     {rank}")]

    @r_function
    def predict(
        self,
        newdata: Data = None,
        type: str = "link",
        se_fit: bool = False,
        terms: str | Sequence[str] | None = None,
        exclude: str | Sequence[str] | None = None,
        *,
        unconditional: bool = False,
        offset: Any = None,
    ) -> Any:
        """Predictions of type "link", "response" or "terms", or the model matrix ("lpmatrix").

        `terms` keeps only some terms, and `exclude` leaves some out. `unconditional` widens the
        standard errors for the uncertainty of the smoothing parameters.
        """
        kind = choose("type", type, ("link", "response", "terms", "lpmatrix"))
        rows, covariance = self.rows(newdata, offset), self.covariance(unconditional)
        labels, kept = self._kept_terms(terms, exclude)
        root = kept[:, None] * square_root(covariance) if flag("se_fit", se_fit) else None
        if kind == "lpmatrix":
            if se_fit:
                raise ValueError("type='lpmatrix' has no standard errors.")
            return rows.labelled(transposed(self.design(rows)).T * kept, self.coefficient_names)
        if kind == "terms":
            result = self.term_predictions(rows, labels, root)
            result.fit.attrs["constant"] = float(self.estimates[0]) if self.plan.intercept else 0.0
        else:
            estimates = None if kept.all() else self.estimates * kept
            fit, errors = self.on_scale(kind, *self.link_predictions(rows, root, estimates))
            result = Prediction(
                rows.labelled(fit), None if errors is None else rows.labelled(errors)
            )
        return result if se_fit else result.fit

    def _kept_terms(self, terms: Any, exclude: Any) -> tuple[list[str], FloatArray]:
        """The labels that remain, and 1 or 0 for each coefficient."""
        spans = {INTERCEPT: slice(0, int(self.plan.intercept)), **self.term_spans}
        excluded = chosen_terms(list(spans), exclude or [], "exclude")
        labels = [t for t in chosen_terms(list(spans), terms, "terms") if t not in excluded]
        kept = np.zeros(self.layout.width)
        for label in labels:
            kept[spans[label]] = 1
        return [label for label in labels if label != INTERCEPT], kept

    def partial_residuals(self, terms: list[str]) -> dict[str, FloatArray]:
        """Each term's fit plus the working residuals, weighted to have one variance."""
        weights = self.weights.to_numpy()[self.counting]
        noise = self.residual_values("working")[self.counting] * np.sqrt(weights)
        fits = self.term_predictions(self.model_frame.take(self.counting), terms, None).fit
        return {term: fits[term].to_numpy() + noise for term in terms}

    @r_function
    def curves(
        self,
        n: int = 100,
        *,
        xlim: Sequence[float] | None = None,
        all_terms: bool = False,
        seWithMean: bool = False,
        unconditional: bool = False,
    ) -> dict[str, Curve]:
        """What `plot` draws, as data: each term's effect and standard error over its range."""
        covariance = self.covariance(unconditional)
        with_mean = flag("seWithMean", seWithMean)
        return term_curves(self, n, xlim, flag("all_terms", all_terms), with_mean, covariance)
