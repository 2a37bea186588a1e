"""What `lm`, `glm` and `gam` results have in common."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from rstylemodels._base.arrays import FloatArray, IntArray, qr_triangle
from rstylemodels._base.errors import choose, whole_number
from rstylemodels._base.tables import Data
from rstylemodels._core.capabilities import Likelihood, Parametric
from rstylemodels._core.coefficients import Parameters, interval_table, t_quantile
from rstylemodels._core.response import Response, fitting_rows, positive_weight_rows, two_classes
from rstylemodels._families.draws import draw_responses, gamma_dispersion, like_response
from rstylemodels._families.families import Family, GammaFamily
from rstylemodels._formula.blueprint import Rows
from rstylemodels._formula.design import ColumnPlan, Design
from rstylemodels._formula.frame import as_pandas
from rstylemodels._formula.prediction import Prediction
from rstylemodels._formula.values import Factor, Logical, to_factor
from rstylemodels._models.regression.aliasing import Aliasing
from rstylemodels._models.regression.nesting import paired_triangle
from rstylemodels._r.arguments import r_function
from rstylemodels._r.random import as_seed
from rstylemodels._r.stream import Stream, current_stream, drawing_from
from rstylemodels._render.exporting import ResultVector
from rstylemodels._runtime.memory import require_memory
from rstylemodels._solvers.blocks import RowSource, map_blocks, per_row, times, transposed
from rstylemodels._solvers.irls import null_deviance, working_values

RESIDUAL_TYPES = ("deviance", "pearson", "working", "response", "partial")


@dataclass(frozen=True, eq=False, repr=False)
class Regression(Parametric, Likelihood):
    plan: ColumnPlan
    family: Family
    response: Response
    estimates: FloatArray  # zero where aliased
    eta: FloatArray

    def design(self, rows: Rows) -> RowSource:
        return Design(self.plan, rows)

    @property
    def coefficient_names(self) -> list[str]:
        return self.plan.names

    @property
    def term_spans(self) -> Mapping[str, slice]:
        return self.plan.spans

    @property
    def coefficients(self) -> pd.Series:
        return ResultVector(self.estimates, self.coefficient_names, copy=True)

    @cached_property
    def mu(self) -> FloatArray:
        with np.errstate(all="ignore"):  # a row of zero weight may lie outside the link's range
            return self.family.link_function.inverse(self.eta)

    @cached_property
    def positive_weight(self) -> Any:
        return positive_weight_rows(self.response.weights)

    @property
    def used_index(self) -> pd.Index:
        index, rows = self.model_frame.index, self.positive_weight
        return index.view() if isinstance(rows, slice) else index[rows]

    @property
    def holds_rows(self) -> bool:
        """False if it was saved without its data, or fitted on Dask."""
        return isinstance(self.response.y, np.ndarray)

    def response_sums(self) -> FloatArray | None:
        """Of the weights, and of the response and its square under them, if they are known."""
        if not self.holds_rows:
            return None
        y, weights = (
            self.response.y[self.positive_weight],
            self.response.weights[self.positive_weight],
        )
        return np.array([weights.sum(), weights @ y, weights @ y**2])

    def triangle_beside(self, other: Regression) -> FloatArray | None:
        """The `triangle_of_both` with another fit to these rows, if the rows can be reached."""
        return paired_triangle(self, other) if self.holds_rows and other.holds_rows else None

    @property
    def aliasing(self) -> Aliasing | None:
        raise NotImplementedError

    def inestimable(self, rows: Rows, rankdeficient: str = "warnif") -> FloatArray | float:
        """What to add to predictions: NaN in the rows that a singular fit can't give, if asked."""
        policy = choose("rankdeficient", rankdeficient, ("warnif", "NA", "NAwarn"))
        if rows is self.model_frame or (aliasing := self.aliasing) is None:
            return 0.0
        broken = aliasing.broken(self.design(rows))
        if policy != "NA":
            aliasing.warn_of(broken, self.coefficient_names)
        return 0.0 if policy == "warnif" else np.where(broken, np.nan, 0.0)

    @cached_property
    def deviance(self) -> float:
        rows = self.positive_weight
        return float(self.family.deviances(self.response[rows], self.mu[rows]).sum())

    @cached_property
    def null_deviance(self) -> float:
        rows, response = fitting_rows(self.model_frame, self.response)
        return null_deviance(self.family, response, rows.offset, Design(self.plan.leading(0), rows))

    @property
    def df_null(self) -> int:
        return self.nobs() - self.plan.intercept

    @property
    def df_residual(self) -> float:
        raise NotImplementedError

    @property
    def fitted_values(self) -> pd.Series:
        return self.model_frame.unpadded(self.mu.copy())

    @property
    def linear_predictors(self) -> pd.Series:
        return self.model_frame.unpadded(self.eta.copy())

    @property
    def residuals(self) -> pd.Series:
        """As R's component, the working residuals. ``residuals(model)`` has R's default type."""
        return self.model_frame.unpadded(self.residual_values("working"))

    @property
    def y(self) -> pd.Series:
        return self.model_frame.unpadded(self.response.y.copy())

    @property
    def prior_weights(self) -> pd.Series:
        return self.model_frame.unpadded(self.response.weights.copy())

    @property
    def model(self) -> pd.DataFrame:
        """R's component: the model frame."""
        return as_pandas(self.model_frame).copy()

    @property
    def xlevels(self) -> dict[str, list[str]]:
        """The levels of each predictor that is a factor or text."""
        return self.blueprint.levels()

    @property
    def assign(self) -> IntArray:
        """For each parametric coefficient, the number of its term; the intercept's is 0."""
        widths = [span.stop - span.start for span in self.plan.spans.values()]
        return np.repeat(np.arange(len(widths) + 1), [self.plan.intercept, *widths])

    def coef(self) -> pd.Series:
        return self.coefficients

    def fitted(self) -> pd.Series:
        return self.model_frame.labelled(self.mu.copy())  # type: ignore[no-any-return]

    @property
    def dispersion(self) -> float:
        raise NotImplementedError

    def nobs(self) -> int:
        return int(np.count_nonzero(self.response.weights))

    def sigma(self) -> float:
        return math.sqrt(self.dispersion)

    @property
    def fitted_scale(self) -> float | None:
        """The scale at which to report the likelihood, unless that follows from the deviance."""
        return None

    def log_likelihood(self) -> float:
        response = self.response[self.positive_weight]
        scale = self.fitted_scale or self.family.likelihood_scale(response, self.deviance)
        with np.errstate(all="ignore"):
            return self.family.log_likelihood(response, self.mu[self.positive_weight], scale)

    def parameters(self) -> Parameters:
        estimates = self.coefficients.to_numpy()
        return Parameters(
            self.coefficient_names, estimates, self.standard_errors(), self.plan.spans
        )

    def standard_errors(self) -> FloatArray:
        return np.sqrt(np.diag(self.vcov()))

    def wald_intervals(self, parm: Any, level: float, df: float) -> pd.DataFrame:
        errors = self.standard_errors()

        def limits(columns: IntArray, tails: FloatArray) -> FloatArray:
            quantiles = t_quantile(df, tails)
            return self.estimates[columns, None] + np.outer(errors[columns], quantiles)

        return interval_table(self.coefficient_names, parm, level, limits)

    @r_function
    def simulate(self, nsim: int = 1, seed: int | None = None) -> pd.DataFrame:
        """A column of new responses for each of `nsim` draws. `seed` leaves the stream untouched."""
        count, weights = whole_number("nsim", nsim, 1), self.response.weights
        require_memory(4 * count * len(weights), f"nsim={count}")
        with drawing_from(current_stream() if seed is None else Stream(as_seed(seed))):
            draws = draw_responses(
                self.family, np.tile(self.mu, count), np.tile(weights, count), self.drawing_scale()
            )
        return like_response(self.model_frame, draws.reshape(count, -1).T, weights)

    def drawing_scale(self) -> float:
        """The dispersion that `simulate` draws with."""
        if isinstance(self.family, GammaFamily) and self.df_residual > 0:
            return gamma_dispersion(self.deviance, self.response.weights[self.positive_weight])
        return self.dispersion

    @r_function
    def resid(self, type: str = "deviance") -> Any:
        """Residuals of type "deviance", "pearson", "working", "response" or "partial"."""
        kind = choose("type", type, RESIDUAL_TYPES)
        if kind != "partial":
            return self.model_frame.labelled(self.residual_values(kind))
        terms = self.term_predictions(self.model_frame, list(self.term_spans), None).fit
        return (
            terms + self.model_frame.labelled(self.residual_values("working")).to_numpy()[:, None]
        )

    def residual_values(self, kind: str) -> FloatArray:
        raw = self.response.y - self.mu
        with np.errstate(all="ignore"):
            if kind == "working":
                return working_values(self.family, self.response, self.eta, self.mu)[0]
            if kind == "pearson":
                return raw * np.sqrt(self.response.weights / self.family.variance_of(self.mu))
            if kind == "deviance":
                squares = self.family.deviances(self.response, self.mu)
                return np.copysign(np.sqrt(np.maximum(squares, 0)), raw)
        return raw

    def model_matrix(self, data: Data = None) -> pd.DataFrame:
        rows = self.rows(data)
        return pd.DataFrame(transposed(self.design(rows)).T, rows.index, self.coefficient_names)

    def _means(self, rows: Rows) -> FloatArray:
        self.inestimable(rows)
        return self.on_scale("response", *self.link_predictions(rows, None))[0]

    def predict_response(self, newdata: Data) -> Any:
        rows, response = self.rows(newdata), self.blueprint.response_outline
        mu = self._means(rows)
        if not (self.family.is_binomial and isinstance(response, Factor | Logical)):
            return rows.labelled(mu)
        codes = np.where(np.isnan(mu), -1, mu > 0.5)
        return rows.classes(codes, to_factor(response).levels, self.blueprint)

    def class_probabilities(self, newdata: Data) -> Any:
        if not (
            self.family.is_binomial and (levels := two_classes(self.blueprint.response_outline))
        ):
            return None
        mu = self._means(rows := self.rows(newdata))
        return rows.labelled(np.column_stack([1 - mu, mu]), list(levels))

    @property
    def predicts_counts(self) -> bool:
        return "poisson" in self.family.family or self.family.family.startswith("Negative Binomial")

    def link_predictions(
        self, rows: Rows, root: FloatArray | None, estimates: FloatArray | None = None
    ) -> tuple[FloatArray, FloatArray | None]:
        """The linear predictor, with standard errors if given a root of the covariance."""
        if rows is self.model_frame and root is None and estimates is None:
            return self.eta.copy(), None
        beta = self.estimates if estimates is None else estimates
        if root is None:
            eta, errors = times(self.design(rows), beta), None
        else:
            eta, errors = per_row(
                self.design(rows), lambda b: np.array([beta @ b, _lengths(root.T @ b)])
            )
        return eta + rows.shift, errors

    def on_scale(
        self, scale: str, eta: FloatArray, errors: FloatArray | None
    ) -> tuple[FloatArray, FloatArray | None]:
        """Move link predictions to the response's scale if asked, by the delta method."""
        if scale == "link":
            return eta, errors
        link = self.family.link_function
        with np.errstate(all="ignore"):
            mu = link.inverse(eta)
            return mu, None if errors is None else errors * np.abs(link.slope(eta, mu))

    @cached_property
    def column_means(self) -> FloatArray:
        rows = fitting_rows(self.model_frame, self.response)[0]
        sums = map_blocks(self.design(rows), lambda _, block: block.sum(axis=1))
        return np.asarray(sum(sums)) / len(rows)

    @property
    def term_centres(self) -> FloatArray:
        """What each column is measured from in ``predict(type="terms")``."""
        return self.column_means if self.plan.intercept else np.zeros(len(self.estimates))

    def term_predictions(
        self, rows: Rows, labels: list[str], root: FloatArray | None
    ) -> Prediction:
        centres, spans = self.term_centres, [self.term_spans[label] for label in labels]

        def visit(block: FloatArray) -> FloatArray:
            block -= centres[:, None]
            out = np.empty((1 + (root is not None), len(spans), block.shape[1]))
            for j, span in enumerate(spans):
                out[0, j] = self.estimates[span] @ block[span]
                if root is not None:
                    out[1, j] = _lengths(qr_triangle(root[span].T) @ block[span])
            return out

        fit, *errors = (rows.labelled(part.T, labels) for part in per_row(self.design(rows), visit))
        fit.attrs["constant"] = float(centres @ self.estimates)
        return Prediction(fit, errors[0] if errors else None)


def _lengths(columns: FloatArray) -> FloatArray:
    return np.sqrt(np.einsum("ij,ij->j", columns, columns))
