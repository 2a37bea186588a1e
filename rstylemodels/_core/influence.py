"""How much each row matters to a fit (Cook and Weisberg 1982; for glm, Williams 1987)."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from rstylemodels._base.arrays import BoolArray, FloatArray
from rstylemodels._formula.frame import ModelFrame

FULL_LEVERAGE = 1 - 1e-10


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


def by_row(
    frame: ModelFrame, used: slice | BoolArray, values: FloatArray, excluded: float = np.nan
) -> pd.Series:
    """As in R, rows of zero weight are left out, and na.exclude keeps a place for its rows."""
    if not (frame.pads and frame.complete is not None):
        return pd.Series(values, frame.index[used], copy=True)
    padded = np.full(len(frame.chosen), excluded)
    shown = ~frame.complete
    places = np.flatnonzero(frame.complete)[used]
    padded[places] = values
    shown[places] = True
    return pd.Series(padded[shown], frame.chosen[shown])
