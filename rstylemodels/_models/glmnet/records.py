"""What the compiled loops work on. Row weights sum to one, and a loss is half a deviance.

A gradient is that of the log-likelihood.
"""

from __future__ import annotations

from typing import NamedTuple

from rstylemodels._base.arrays import BoolArray, FloatArray, IntArray

GAUSSIAN, BINOMIAL, POISSON, MULTINOMIAL = range(4)
GRAM, DENSE, SPARSE = range(3)
ACTIVE, STRONG, PASSES, STEP = range(4)  # the places in State.counts
RUNNING, FINISHED, STALLED = range(3)


class Columns(NamedTuple):
    """Standardised predictors: their cross-products, their transpose, or sparse and uncentred."""

    kind: int
    matrix: FloatArray
    values: FloatArray
    rows: IntArray
    starts: IntArray
    centres: FloatArray
    lengths: FloatArray  # of the dense columns


class Penalty(NamedTuple):
    lasso: FloatArray  # negative for a column that is left out
    ridge: FloatArray
    lower: FloatArray
    upper: FloatArray


class Quadratic(NamedTuple):
    """The weighted least squares problem that stands in for the loss."""

    residuals: FloatArray  # weighted; for cross-products, the gradient itself
    reference: FloatArray  # the residuals when the gradient was last updated
    weights: FloatArray
    curvatures: FloatArray  # by column; negative until needed
    sums: FloatArray  # each sparse column's weighted sum
    totals: (
        FloatArray  # the weights' sum, the residuals' sum, and the multiple of weights they lack
    )


class State(NamedTuple):
    beta: FloatArray  # a row for each class
    intercepts: FloatArray
    active: IntArray  # the columns that have ever been nonzero, in order of entry
    is_active: BoolArray
    strong: IntArray
    is_strong: BoolArray
    gradient: FloatArray  # the size of each column's element, or a bound on it
    counts: IntArray


class Outcomes(NamedTuple):
    family: int
    y: FloatArray  # a row for each class
    weights: FloatArray
    offset: FloatArray


class Schedule(NamedTuple):
    lambdas: FloatArray  # if automatic, shares of the largest until the first step has found it
    automatic: bool
    entry_scale: float  # from the largest derivative over `lasso` to the largest lambda
    intercept: bool
    tolerance: float
    most_passes: int
    most_columns: int
    least_gain: float
    most_explained: float
    null_loss: float
    best_loss: float  # of the saturated model


class Solutions(NamedTuple):
    """The solutions so far. Coefficients are in the order of `State.active`."""

    beta: FloatArray
    intercepts: FloatArray
    explained: FloatArray
