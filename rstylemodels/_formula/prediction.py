"""Predictions with their standard errors."""

from __future__ import annotations

from dataclasses import dataclass

import pandas as pd


@dataclass(frozen=True, eq=False)
class Prediction:
    """What `predict` gives with ``se_fit=True``."""

    fit: pd.Series | pd.DataFrame
    se_fit: pd.Series | pd.DataFrame | None
    df: float | None = None
    residual_scale: float | None = None
