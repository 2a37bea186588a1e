"""Predictions with their standard errors."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, eq=False)
class Prediction:
    """What `predict` gives with ``se_fit=True``."""

    fit: Any
    se_fit: Any
    df: float | None = None
    residual_scale: float | None = None
