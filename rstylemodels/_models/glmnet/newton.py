"""Newton steps for the families whose loss is not itself a quadratic."""

from __future__ import annotations

import math
from collections.abc import Callable

from numba import njit

from rstylemodels._base.arrays import FloatArray, IntArray
from rstylemodels._models.glmnet.descent import add_multiple, descend, sum_of
from rstylemodels._models.glmnet.records import (
    ACTIVE,
    BINOMIAL,
    DENSE,
    GRAM,
    POISSON,
    STRONG,
    Columns,
    Outcomes,
    Penalty,
    Quadratic,
    Schedule,
    State,
)
from rstylemodels._runtime.jit import F, subroutine, unsigned

_FLOOR = 1e-9  # of a probability
# numba would otherwise compile twice whatever both this function and its caller call.
_inlined: Callable[[F], F] = njit(inline="always")


@subroutine
def update_means(
    family: int, eta: FloatArray, y: FloatArray, w: FloatArray, mu: FloatArray
) -> float:
    """Fill in the means, and give the negative log likelihood."""
    loss = 0.0
    for i in range(len(w)):
        if family == POISSON:
            mu[0, i] = math.exp(min(eta[0, i], 250.0))
            loss += w[i] * (mu[0, i] - y[0, i] * eta[0, i])
        elif family == BINOMIAL:
            odds = math.exp(-abs(eta[0, i]))
            mu[0, i] = (1.0 if eta[0, i] > 0 else odds) / (1 + odds)
            loss += w[i] * (math.log(1 + odds) + max(eta[0, i], 0.0) - y[0, i] * eta[0, i])
        else:
            top, total = eta[0, i], 0.0
            for k in range(len(eta)):
                top = max(top, eta[k, i])
            for k in range(len(eta)):
                mu[k, i] = math.exp(eta[k, i] - top)
                total += mu[k, i]
                loss -= w[i] * y[k, i] * eta[k, i]
            for k in range(len(eta)):
                mu[k, i] /= total
            loss += w[i] * (top + math.log(total))
    return loss


@subroutine
def predict(x: Columns, data: Outcomes, state: State, k: int, eta: FloatArray) -> None:
    shift = state.intercepts[k]
    for i in range(len(eta)):
        eta[i] = data.offset[k, i]
    for j in state.active[: state.counts[ACTIVE]]:
        if state.beta[k, j] == 0:
            continue
        if x.kind == DENSE:
            add_multiple(eta, state.beta[k, j], x.matrix[j])
            continue
        shift -= state.beta[k, j] * x.centres[j]
        for at in range(unsigned(x.starts[j]), unsigned(x.starts[j + 1])):
            eta[x.rows[at]] += state.beta[k, j] * x.values[at]
    for i in range(len(eta)):
        eta[i] += shift


@subroutine
def linearise(data: Outcomes, mu: FloatArray, k: int, model: Quadratic, state: State) -> None:
    for i in range(len(data.weights)):
        mean = mu[k, i]
        variance = mean if data.family == POISSON else max(mean * (1 - mean), _FLOOR)
        model.weights[i] = data.weights[i] * variance
        model.residuals[i] = data.weights[i] * (data.y[k, i] - mean)
    model.totals[0], model.totals[1] = sum_of(model.weights), sum_of(model.residuals)
    model.totals[2] = 0.0
    for j in state.strong[: state.counts[STRONG]]:
        model.curvatures[j] = -1.0


@subroutine
def _penalty_value(penalty: Penalty, state: State, k: int, lam: float) -> float:
    total = 0.0
    for j in state.active[: state.counts[ACTIVE]]:
        size = abs(state.beta[k, j])
        total += size * (penalty.lasso[j] + penalty.ridge[j] * size / 2)
    return lam * total


@_inlined
def newton_step(
    x: Columns,
    data: Outcomes,
    model: Quadratic,
    penalty: Penalty,
    state: State,
    k: int,
    lam: float,
    plan: Schedule,
    fit: FloatArray,
    before: FloatArray,
    loss: float,
) -> tuple[float, float]:
    """Improve one class's coefficients. Gives the new loss, and the size of the step."""
    beta, intercept = state.beta[k], state.intercepts[k]
    for j in state.strong[: state.counts[STRONG]]:
        before[j] = beta[j]
    objective = loss + _penalty_value(penalty, state, k, lam)
    linearise(data, fit[1], k, model, state)
    descend(x, model, penalty, state, k, lam, plan, plan.intercept, x.kind != GRAM)
    size = model.totals[0] * (state.intercepts[k] - intercept) ** 2
    for j in state.active[: state.counts[ACTIVE]]:
        size = max(size, model.curvatures[j] * (beta[j] - before[j]) ** 2)
    for _ in range(40):  # halve a step that overshoots
        predict(x, data, state, k, fit[0, k])
        loss = update_means(data.family, fit[0], data.y, data.weights, fit[1])
        if size < plan.tolerance or loss + _penalty_value(penalty, state, k, lam) <= objective:
            break
        state.intercepts[k] = (state.intercepts[k] + intercept) / 2
        for j in state.active[: state.counts[ACTIVE]]:
            beta[j] = (beta[j] + before[j]) / 2
    return loss, size


@subroutine
def _least_penalty_shift(values: FloatArray, lasso: float, ridge: float) -> float:
    """What to take from every class's coefficient so as to pay the least penalty."""
    count, mean = len(values), 0.0
    low, high = -math.inf, math.inf
    for value in values:
        mean += value / count
    if lasso == 0 and ridge > 0:
        return mean
    if ridge == 0:
        lasso = 1.0
    # The penalty is convex in the shift: find the two neighbouring values that bracket its minimum.
    under = 0
    for value in values:
        at_most = 0
        for other in values:
            at_most += other <= value
        if lasso * (2 * at_most - count) + ridge * count * (value - mean) > 0:
            high = min(high, value)
        elif value > low:
            low, under = value, at_most
    if ridge > 0:
        return min(max(mean + lasso * (count - 2 * under) / (ridge * count), low), high)
    return (low + high) / 2 if 2 * under == count else high


@subroutine
def recentre(penalty: Penalty, beta: FloatArray, columns: IntArray) -> None:
    """Shifting a column's coefficients in every class changes no probability (section 4.1)."""
    for j in columns:
        shift = _least_penalty_shift(beta[:, j], penalty.lasso[j], penalty.ridge[j])
        for k in range(len(beta)):
            shift = min(max(shift, beta[k, j] - penalty.upper[j]), beta[k, j] - penalty.lower[j])
        for k in range(len(beta)):
            beta[k, j] -= shift
