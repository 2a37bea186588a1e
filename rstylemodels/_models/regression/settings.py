"""Read the settings of a regression that hold several numbers, or that only tune R's storage."""

from __future__ import annotations

from typing import Any

import numpy as np

from rstylemodels._base.arrays import FloatArray
from rstylemodels._base.errors import flag
from rstylemodels._base.tables import as_series, dimensions


def numbers_of(argument: str, value: Any) -> FloatArray:
    """One number, or a vector of them in any container. A missing one is NaN."""
    series = as_series(value if dimensions(value) else [value], argument)
    try:
        return series.to_numpy(dtype=float, na_value=np.nan, copy=True)
    except (TypeError, ValueError):
        raise ValueError(f"{argument} must hold only numbers.") from None


def validate_storage(**flags: bool) -> None:
    """These say what R keeps or how it saves time, so they change no result."""
    for name, value in flags.items():
        flag(name, value)
