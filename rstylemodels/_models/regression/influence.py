"""How much each row matters to a fit (Cook and Weisberg 1982; for glm, Williams 1987)."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from rstylemodels._base.arrays import FloatArray
from rstylemodels._solvers.blocks import per_row

if TYPE_CHECKING:
    from rstylemodels._models.regression.model import Regression

_FULL_LEVERAGE = 1 - 1e-10


@dataclass(frozen=True, eq=False)
class Influence:
    """On the rows of positive weight. A row of leverage one has no standardised residual."""

    hat: FloatArray
    deviance_residuals: FloatArray
    pearson_residuals: FloatArray
    dispersion: float
    rank: float

    @cached_property
    def one_minus_hat(self) -> FloatArray:
        return np.where(self.hat < 1, 1 - self.hat, np.nan)

    def standardised(self, residuals: FloatArray) -> FloatArray:
        with np.errstate(all="ignore"):
            return residuals / np.sqrt(self.dispersion * self.one_minus_hat)

    @property
    def sigmas(self) -> FloatArray:
        """The residual standard deviation with each row left out."""
        squares = self.deviance_residuals**2
        df = len(self.hat) - self.rank - 1
        remaining = np.maximum(squares.sum() - np.nan_to_num(squares / self.one_minus_hat), 0)
        return np.sqrt(remaining / (df if df > 0 else np.nan))

    def studentised(self, has_known_scale: bool) -> FloatArray:
        squares = (
            self.deviance_residuals**2 + self.hat * self.pearson_residuals**2 / self.one_minus_hat
        )
        values = np.copysign(np.sqrt(squares), self.deviance_residuals)
        with np.errstate(all="ignore"):
            return values if has_known_scale else values / self.sigmas

    @property
    def cooks(self) -> FloatArray:
        with np.errstate(all="ignore"):
            return (
                self.standardised(self.pearson_residuals) ** 2
                * self.hat
                / self.one_minus_hat
                / self.rank
            )


def measure_influence(
    model: Regression, root: FloatArray, weights: FloatArray, rank: float
) -> Influence:
    """`root` is that of the unscaled covariance, and `weights` are the working weights."""
    rows = model.positive_weight

    def squared_lengths(block: FloatArray) -> FloatArray:
        whitened = root.T @ block
        return np.asarray(np.einsum("ij,ij->j", whitened, whitened))

    hat = per_row(model.design(model.model_frame), squared_lengths)[rows] * weights[rows]
    hat[hat > _FULL_LEVERAGE] = 1
    pearson = model.residual_values("pearson")[rows]
    deviance = pearson if model.family.is_least_squares else model.residual_values("deviance")[rows]
    return Influence(hat, deviance, pearson, model.dispersion, rank)


def on_used_rows(model: Regression, values: FloatArray, excluded: float = np.nan) -> pd.Series:
    """As in R, rows of zero weight are left out, and na.exclude keeps a place for its rows."""
    frame = model.model_frame
    if not (frame.pads and frame.complete is not None):
        return pd.Series(values, frame.index[model.positive_weight], copy=True)
    padded = np.full(len(frame.chosen), excluded)
    shown = ~frame.complete
    places = np.flatnonzero(frame.complete)[model.positive_weight]
    padded[places] = values
    shown[places] = True
    return pd.Series(padded[shown], frame.chosen[shown])
