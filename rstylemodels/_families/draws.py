"""Simulated responses, put in the form of the observed one."""

from __future__ import annotations

import numpy as np
import pandas as pd

from rstylemodels._base.arrays import FloatArray
from rstylemodels._formula.frame import ModelFrame
from rstylemodels._formula.values import Factor, Matrix


def like_response(frame: ModelFrame, draws: FloatArray, weights: FloatArray) -> pd.DataFrame:
    """Simulated responses in the form of the observed one: numbers, classes or pairs of counts."""
    value = frame.response
    names = [f"sim_{j + 1}" for j in range(draws.shape[1])]
    if isinstance(value, Matrix) and len(value.names) == 2:
        successes = np.rint(np.nan_to_num(draws) * weights[:, None])
        draws = np.stack([successes, weights[:, None] - successes], axis=2).reshape(len(draws), -1)
        names = [f"{sim}.{name or j}" for sim in names for j, name in enumerate(value.names, 1)]
    elif isinstance(value, Factor) and np.isin(weights, (0, 1)).all():
        codes = np.nan_to_num(draws.T, nan=-1).astype(int)
        classes = (frame.classes(column, value.levels, frame.blueprint) for column in codes)
        return pd.DataFrame(dict(zip(names, classes, strict=True)))
    return frame.labelled(draws, pd.Index(names, dtype=object))  # type: ignore[no-any-return]
