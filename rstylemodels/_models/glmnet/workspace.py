"""Allocate what the compiled loops work in."""

from __future__ import annotations

import numpy as np

from rstylemodels._base.arrays import FloatArray
from rstylemodels._models.glmnet import records


def gram_columns(products: FloatArray) -> records.Columns:
    nothing = np.empty(0)
    return records.Columns(
        kind=records.GRAM,
        matrix=products,
        values=nothing,
        rows=np.empty(0, np.uint32),
        starts=np.empty(0, np.int64),
        centres=nothing,
        lengths=nothing,
    )


def new_state(class_count: int, width: int) -> records.State:
    return records.State(
        beta=np.zeros((class_count, width)),
        intercepts=np.zeros(class_count),
        active=np.zeros(width, np.int64),
        is_active=np.zeros(width, bool),
        strong=np.zeros(width, np.int64),
        is_strong=np.zeros(width, bool),
        gradient=np.zeros(width),
        counts=np.zeros(4, np.int64),
    )


def gram_quadratic(products: FloatArray, gradient: FloatArray) -> records.Quadratic:
    nothing = np.empty(0)
    return records.Quadratic(
        gradient.copy(), nothing, nothing, products.diagonal().copy(), nothing, nothing
    )


def new_quadratic(x: records.Columns, data: records.Outcomes) -> records.Quadratic:
    """The problem at zero coefficients, if it is Gaussian. Other families fill in their own."""
    if x.kind == records.GRAM:
        return gram_quadratic(x.matrix, data.y[0])
    width, residuals = max(len(x.matrix), len(x.centres)), data.weights * data.y[0]
    totals = np.array([1.0, residuals.sum(), 0.0])
    return records.Quadratic(
        residuals,
        np.zeros(len(residuals)),
        data.weights.copy(),
        np.full(width, -1.0),
        np.zeros(width),
        totals,
    )
