"""Coordinate descent on one penalised quadratic (Friedman, Hastie and Tibshirani 2010)."""

from __future__ import annotations

import math
from collections.abc import Callable

from numba.extending import register_jitable

from rstylemodels._base.arrays import FloatArray, IntArray
from rstylemodels._models.glmnet.records import (
    ACTIVE,
    DENSE,
    GRAM,
    PASSES,
    STRONG,
    Columns,
    Penalty,
    Quadratic,
    Schedule,
    State,
)
from rstylemodels._runtime.jit import F, subroutine, unsigned

_summing: Callable[[F], F] = register_jitable(
    _nrt=False, fastmath={"reassoc", "contract"}, error_model="numpy", no_cfunc_wrapper=True
)


@_summing
def dot(a: FloatArray, b: FloatArray) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@_summing
def _weighted_squares(a: FloatArray, weights: FloatArray) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * a[i] * weights[i]
    return total


@_summing
def sum_of(a: FloatArray) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i]
    return total


@subroutine
def add_multiple(out: FloatArray, multiple: float, a: FloatArray) -> None:
    for i in range(len(out)):
        out[i] += multiple * a[i]


@subroutine
def sparse_dot(x: Columns, j: int, by_row: FloatArray) -> float:
    total = 0.0
    for at in range(unsigned(x.starts[j]), unsigned(x.starts[j + 1])):
        total += x.values[at] * by_row[x.rows[at]]
    return total


@subroutine
def _update_curvature(x: Columns, model: Quadratic, j: int) -> None:
    if x.kind == DENSE:
        model.curvatures[j] = _weighted_squares(x.matrix[j], model.weights)
        return
    first = second = 0.0
    for at in range(unsigned(x.starts[j]), unsigned(x.starts[j + 1])):
        weighted = x.values[at] * model.weights[x.rows[at]]
        first, second = first + weighted, second + weighted * x.values[at]
    model.sums[j] = first
    model.curvatures[j] = second + x.centres[j] * (x.centres[j] * model.totals[0] - 2 * first)


@subroutine
def _sweep(
    x: Columns,
    model: Quadratic,
    penalty: Penalty,
    state: State,
    k: int,
    lam: float,
    order: IntArray,
) -> float:
    """Minimise over each column of `order` in turn. Gives the largest change in the loss."""
    beta, r, weights, totals, largest = (
        state.beta[k],
        model.residuals,
        model.weights,
        model.totals,
        0.0,
    )
    for j in order:
        if model.curvatures[j] < 0:
            _update_curvature(x, model, j)
        if x.kind == GRAM:
            derivative = r[j]
        elif x.kind == DENSE:
            derivative = dot(x.matrix[j], r)
        else:
            derivative = sparse_dot(x, j, r) + totals[2] * model.sums[j] - x.centres[j] * totals[1]
        covariance = derivative + model.curvatures[j] * beta[j]
        excess, new = abs(covariance) - lam * penalty.lasso[j], 0.0
        if excess > 0:
            new = math.copysign(excess, covariance) / (model.curvatures[j] + lam * penalty.ridge[j])
            new = min(max(new, penalty.lower[j]), penalty.upper[j])
        change = new - beta[j]
        if change == 0:
            continue
        beta[j], largest = new, max(largest, model.curvatures[j] * change * change)
        if not state.is_active[j]:
            state.is_active[j], state.active[state.counts[ACTIVE]] = True, j
            state.counts[ACTIVE] += 1
        if x.kind == GRAM:
            add_multiple(r, -change, x.matrix[j])
        elif x.kind == DENSE:
            column = x.matrix[j]
            for i in range(len(r)):
                r[i] -= change * column[i] * weights[i]
        else:
            for at in range(unsigned(x.starts[j]), unsigned(x.starts[j + 1])):
                r[x.rows[at]] -= change * x.values[at] * weights[x.rows[at]]
            totals[2] += change * x.centres[j]
            totals[1] -= change * (model.sums[j] - x.centres[j] * totals[0])
    return largest


@subroutine
def _update_intercept(x: Columns, model: Quadratic, state: State, k: int) -> float:
    change = (sum_of(model.residuals) if x.kind == DENSE else model.totals[1]) / model.totals[0]
    state.intercepts[k] += change
    if x.kind == DENSE:
        add_multiple(model.residuals, -change, model.weights)
    else:
        model.totals[1], model.totals[2] = 0.0, model.totals[2] - change
    return model.totals[0] * change * change


@subroutine
def descend(
    x: Columns,
    model: Quadratic,
    penalty: Penalty,
    state: State,
    k: int,
    lam: float,
    plan: Schedule,
    intercept: bool,
    everything: bool,
) -> None:
    """Sweep the active columns until they settle, and the strong ones between those bouts."""
    counts = state.counts
    while counts[PASSES] <= plan.most_passes:
        counts[PASSES] += 1
        order = state.strong[: counts[STRONG]] if everything else state.active[: counts[ACTIVE]]
        largest = _sweep(x, model, penalty, state, k, lam, order)
        if intercept:
            largest = max(largest, _update_intercept(x, model, state, k))
        settled = not largest >= plan.tolerance
        if settled and everything:
            return
        everything = settled
