"""Colours and symbols that are given row by row."""

from __future__ import annotations

import numpy as np

from rstylemodels._core.model import Model
from rstylemodels._render.plots.style import Style


def for_fitted_rows(style: Style, model: Model) -> Style:
    """From values for the rows of the data or of the fit, those for the rows of positive weight."""
    if not style.varied:
        return style
    frame, data = model.model_frame, model.call.data
    if data is None or all(len(style.given[name]) != len(data) for name in style.varied):
        style = style.aligned(frame.index)
    else:
        style = style.aligned(data.index).take(frame.select(np.arange(len(data))), len(data))
    return style.take(frame.prior_weights > 0, len(frame))
