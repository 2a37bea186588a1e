"""A fitted additive model with several linear predictors."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from rstylemodels._base.arrays import BoolArray, FloatArray
from rstylemodels._base.errors import choose, collecting_warnings, flag
from rstylemodels._base.schema import Schema, restored, saved
from rstylemodels._base.tables import Data
from rstylemodels._core.response import Response, positive_weight_rows
from rstylemodels._core.training import SavedTraining, Training
from rstylemodels._families.multi_predictor import MultiPredictorFamily
from rstylemodels._formula.blueprint import Blueprint, Rows
from rstylemodels._formula.design import Design
from rstylemodels._formula.prediction import Prediction
from rstylemodels._models.additive.base import AdditiveModel
from rstylemodels._models.additive.posterior import Posterior
from rstylemodels._models.additive.posterior_schema import posterior_schema, read_posterior
from rstylemodels._r.arguments import r_function
from rstylemodels._render.results import LogLikelihood
from rstylemodels._smooths.joint_layout import JointLayout
from rstylemodels._smooths.layout import Layout
from rstylemodels._solvers.blocks import per_row
from rstylemodels._solvers.penalised.multi_predictor import MultiPredictorBlock


def offsets(blueprint: Blueprint, rows: Rows) -> FloatArray:
    """A row for each linear predictor."""
    shifts = [rows.shift, *map(rows.offset_of, blueprint.terms.others)]
    return np.array([np.broadcast_to(shift, len(rows)) for shift in shifts])


@dataclass(frozen=True, eq=False, repr=False)
class MultiPredictorGAM(AdditiveModel, kind="gam with several predictors"):
    layout: JointLayout
    family: MultiPredictorFamily
    estimates: FloatArray
    posterior: Posterior
    converged: bool
    totals: Mapping[str, float]  # count, log_likelihood, deviance and null_deviance

    def nobs(self) -> int:
        return int(self.totals["count"])

    @property
    def deviance(self) -> float:
        return float(self.totals["deviance"])

    @property
    def null_deviance(self) -> float:
        return float(self.totals["null_deviance"])

    def logLik(self) -> LogLikelihood:
        df = float(self.posterior.corrected_edf.sum())
        return LogLikelihood(self.totals["log_likelihood"], df, self.nobs())

    def observed(self) -> Response:
        with collecting_warnings():  # the fit has warned of these rows already
            return self.family.read_response(self.model_frame)

    @property
    def positive_weight(self) -> slice | BoolArray:
        return positive_weight_rows(self.observed().weights)

    @property
    def column_means(self) -> FloatArray:
        raise ValueError(f"seWithMean=True is not supported for the {self.family.family} family.")

    def designs(self, rows: Rows) -> Mapping[str, Design]:
        pairs = zip(self.family.links, self.layout.predictors, strict=True)
        return {name: Design(layout, rows) for name, layout in pairs}

    def mean_from(self, predictors: FloatArray) -> FloatArray:
        return self.family.mean(predictors.T)

    def estimable(self, combinations: FloatArray) -> BoolArray:
        if (aliasing := self.aliasing) is None:
            return super().estimable(combinations)
        return aliasing.estimable(combinations)

    def _eta(self, rows: Rows) -> FloatArray:
        if self.aliasing is not None:
            broken = self.aliasing.broken(Design(self.layout, rows))
            self.aliasing.warn_of(broken, self.coefficient_names)
        return self.layout.predictor(rows, self.estimates) + offsets(self.blueprint, rows)

    def _eta_covariances(self, rows: Rows, covariance: FloatArray) -> FloatArray:
        """Among the linear predictors of each row, with the shape (K, K, n)."""
        columns = [np.r_[span] for span in self.layout.predictor_spans]
        return per_row(
            Design(self.layout, rows),
            lambda x: MultiPredictorBlock(slice(None), x, None, columns).leverages(covariance),
        )

    @r_function
    def predict(
        self,
        newdata: Data = None,
        type: str = "link",
        se_fit: bool = False,
        *,
        unconditional: bool = False,
    ) -> pd.DataFrame | Prediction:
        """A column for each linear predictor, on the scale of the "link" or the "response"."""
        rows = self.rows(newdata)
        covariance = self.covariance(unconditional)
        eta = self._eta(rows)
        if choose("type", type, ("link", "response")) == "response":
            values, jacobian = self.family.fitted_values(eta)
        else:
            values = dict(zip(self.family.links, eta, strict=True))
            jacobian = np.eye(len(eta))[..., None]
        fit = np.column_stack(list(values.values()))
        if not flag("se_fit", se_fit):
            return rows.labelled(fit, list(values))
        among = self._eta_covariances(rows, covariance)
        errors = np.sqrt(np.einsum("man,abn,mbn->nm", jacobian, among, jacobian))
        return Prediction(*(rows.labelled(part, list(values)) for part in (fit, errors + 0 * fit)))

    def predict_response(self, newdata: Data) -> pd.Series:
        rows = self.rows(newdata)
        return rows.labelled(self.family.mean(self._eta(rows)))

    def fitted(self) -> pd.DataFrame:
        return self.predict(type="response")

    @r_function
    def resid(self, type: str = "deviance") -> pd.Series:
        """Residuals of type "deviance", "pearson" or "response"."""
        kind = choose("type", type, ("deviance", "pearson", "response"))
        response = self.observed()
        eta = self._eta(self.model_frame)
        if kind == "response":
            return self.model_frame.labelled(response.y - self.family.mean(eta))
        unweighted = self.family.residuals(response.y, eta, kind)
        return self.model_frame.labelled(unweighted * np.sqrt(response.weights))

    def fit_schema(self) -> Schema:
        return {
            "predictors": [layout.to_schema() for layout in self.layout.predictors],
            "family": saved(self.family),
            "coefficients": self.estimates,
            "posterior": posterior_schema(self.posterior),
            "converged": self.converged,
            "totals": dict(self.totals),
        }

    @classmethod
    def from_fit_schema(
        cls, schema: Schema, blueprint: Blueprint, training: SavedTraining | None
    ) -> Self:
        layout = JointLayout.of([Layout.from_schema(each) for each in schema["predictors"]])
        return cls(
            blueprint=blueprint,
            training=None if training is None else Training(training.frame),
            layout=layout,
            family=restored(schema["family"], MultiPredictorFamily),
            estimates=schema["coefficients"],
            posterior=read_posterior(schema["posterior"], layout),
            converged=schema["converged"],
            totals=schema["totals"],
        )
