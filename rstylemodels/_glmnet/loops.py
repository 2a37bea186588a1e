"""Coordinate descent for the elastic net (Friedman, Hastie and Tibshirani 2010).

Columns are screened by the strong rule (Tibshirani and others 2012). Row weights sum to one, and a
loss is half a deviance.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

from numba import njit
from numba.extending import register_jitable

from rstylemodels._base.arrays import BoolArray, FloatArray, IntArray
from rstylemodels._base.jit import F, kernel, signed, subroutine, unsigned

GAUSSIAN, BINOMIAL, POISSON, MULTINOMIAL = range(4)
GRAM, DENSE, SPARSE = range(3)
ACTIVE, STRONG, PASSES, STEP = range(4)  # the places in State.counts
RUNNING, FINISHED, STALLED = range(3)
NO_ENTRY = 1e35  # a lambda at which every penalised coefficient is zero
_FLOOR = 1e-9  # of a probability
_summing: Callable[[F], F] = register_jitable(
    _nrt=False, fastmath={"reassoc", "contract"}, error_model="numpy", no_cfunc_wrapper=True
)
# numba would otherwise compile twice whatever both this function and its caller call.
_inlined: Callable[[F], F] = njit(inline="always")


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

    residuals: FloatArray  # weighted; for cross-products, the slopes themselves
    reference: FloatArray  # the residuals when the slopes were last noted
    weights: FloatArray
    curvatures: FloatArray  # by column; negative until needed
    sums: FloatArray  # each sparse column's weighted sum
    totals: (
        FloatArray  # the weights' sum, the residuals' sum, and the multiple of weights they lack
    )


class State(NamedTuple):
    beta: FloatArray  # a row for each class
    intercepts: FloatArray
    active: IntArray  # the columns that have ever moved, in order of entry
    is_active: BoolArray
    strong: IntArray
    is_strong: BoolArray
    slopes: FloatArray  # the size of each column's slope, or a bound on it
    counts: IntArray


class Outcomes(NamedTuple):
    family: int
    y: FloatArray  # a row for each class
    weights: FloatArray
    offset: FloatArray


class Schedule(NamedTuple):
    lambdas: FloatArray  # if automatic, shares of the largest until the first step has found it
    automatic: bool
    entry_scale: float  # from the largest slope over `lasso` to the largest lambda
    intercept: bool
    tolerance: float
    most_passes: int
    most_columns: int
    least_gain: float
    most_explained: float
    null_loss: float
    best_loss: float  # of the saturated model


class Trail(NamedTuple):
    """The solutions so far. Coefficients are in the order of `State.active`."""

    beta: FloatArray
    intercepts: FloatArray
    explained: FloatArray


@_summing
def _dot(a: FloatArray, b: FloatArray) -> float:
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
def _total(a: FloatArray) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i]
    return total


@subroutine
def _add(out: FloatArray, multiple: float, a: FloatArray) -> None:
    for i in range(len(out)):
        out[i] += multiple * a[i]


@subroutine
def _sparse_dot(x: Columns, j: int, by_row: FloatArray) -> float:
    total = 0.0
    for at in range(unsigned(x.starts[j]), unsigned(x.starts[j + 1])):
        total += x.values[at] * by_row[x.rows[at]]
    return total


@subroutine
def _measure(x: Columns, model: Quadratic, j: int) -> None:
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
            _measure(x, model, j)
        if x.kind == GRAM:
            slope = r[j]
        elif x.kind == DENSE:
            slope = _dot(x.matrix[j], r)
        else:
            slope = _sparse_dot(x, j, r) + totals[2] * model.sums[j] - x.centres[j] * totals[1]
        pull = slope + model.curvatures[j] * beta[j]
        excess, new = abs(pull) - lam * penalty.lasso[j], 0.0
        if excess > 0:
            new = math.copysign(excess, pull) / (model.curvatures[j] + lam * penalty.ridge[j])
            new = min(max(new, penalty.lower[j]), penalty.upper[j])
        change = new - beta[j]
        if change == 0:
            continue
        beta[j], largest = new, max(largest, model.curvatures[j] * change * change)
        if not state.is_active[j]:
            state.is_active[j], state.active[state.counts[ACTIVE]] = True, j
            state.counts[ACTIVE] += 1
        if x.kind == GRAM:
            _add(r, -change, x.matrix[j])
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
def _move_intercept(x: Columns, model: Quadratic, state: State, k: int) -> float:
    change = (_total(model.residuals) if x.kind == DENSE else model.totals[1]) / model.totals[0]
    state.intercepts[k] += change
    if x.kind == DENSE:
        _add(model.residuals, -change, model.weights)
    else:
        model.totals[1], model.totals[2] = 0.0, model.totals[2] - change
    return model.totals[0] * change * change


@subroutine
def _descend(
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
            largest = max(largest, _move_intercept(x, model, state, k))
        settled = not largest >= plan.tolerance
        if settled and everything:
            return
        everything = settled


@subroutine
def _respond(family: int, eta: FloatArray, y: FloatArray, w: FloatArray, mu: FloatArray) -> float:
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
def _predict(x: Columns, data: Outcomes, state: State, k: int, eta: FloatArray) -> None:
    shift = state.intercepts[k]
    for i in range(len(eta)):
        eta[i] = data.offset[k, i]
    for j in state.active[: state.counts[ACTIVE]]:
        if state.beta[k, j] == 0:
            continue
        if x.kind == DENSE:
            _add(eta, state.beta[k, j], x.matrix[j])
            continue
        shift -= state.beta[k, j] * x.centres[j]
        for at in range(unsigned(x.starts[j]), unsigned(x.starts[j + 1])):
            eta[x.rows[at]] += state.beta[k, j] * x.values[at]
    for i in range(len(eta)):
        eta[i] += shift


@subroutine
def _linearise(data: Outcomes, mu: FloatArray, k: int, model: Quadratic, state: State) -> None:
    for i in range(len(data.weights)):
        mean = mu[k, i]
        spread = mean if data.family == POISSON else max(mean * (1 - mean), _FLOOR)
        model.weights[i] = data.weights[i] * spread
        model.residuals[i] = data.weights[i] * (data.y[k, i] - mean)
    model.totals[0], model.totals[1] = _total(model.weights), _total(model.residuals)
    model.totals[2] = 0.0
    for j in state.strong[: state.counts[STRONG]]:
        model.curvatures[j] = -1.0


@subroutine
def _cost(penalty: Penalty, state: State, k: int, lam: float) -> float:
    total = 0.0
    for j in state.active[: state.counts[ACTIVE]]:
        size = abs(state.beta[k, j])
        total += size * (penalty.lasso[j] + penalty.ridge[j] * size / 2)
    return lam * total


@_inlined
def _newton_step(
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
    objective = loss + _cost(penalty, state, k, lam)
    _linearise(data, fit[1], k, model, state)
    _descend(x, model, penalty, state, k, lam, plan, plan.intercept, x.kind != GRAM)
    size = model.totals[0] * (state.intercepts[k] - intercept) ** 2
    for j in state.active[: state.counts[ACTIVE]]:
        size = max(size, model.curvatures[j] * (beta[j] - before[j]) ** 2)
    for _ in range(40):  # halve a step that overshoots
        _predict(x, data, state, k, fit[0, k])
        loss = _respond(data.family, fit[0], data.y, data.weights, fit[1])
        if size < plan.tolerance or loss + _cost(penalty, state, k, lam) <= objective:
            break
        state.intercepts[k] = (state.intercepts[k] + intercept) / 2
        for j in state.active[: state.counts[ACTIVE]]:
            beta[j] = (beta[j] + before[j]) / 2
    return loss, size


@subroutine
def _cheapest_shift(values: FloatArray, lasso: float, ridge: float) -> float:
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
def _recentre(penalty: Penalty, beta: FloatArray, columns: IntArray) -> None:
    """Shifting a column's coefficients in every class changes no probability (section 4.1)."""
    for j in columns:
        shift = _cheapest_shift(beta[:, j], penalty.lasso[j], penalty.ridge[j])
        for k in range(len(beta)):
            shift = min(max(shift, beta[k, j] - penalty.upper[j]), beta[k, j] - penalty.lower[j])
        for k in range(len(beta)):
            beta[k, j] -= shift


@subroutine
def _admit(penalty: Penalty, state: State, level: float) -> bool:
    """Make strong the columns whose slopes pass `level`. Says whether there were any."""
    count = 0
    for j in range(len(state.slopes)):
        if state.is_strong[j] or (
            penalty.lasso[j] >= 0 and state.slopes[j] > level * penalty.lasso[j]
        ):
            state.is_strong[j], state.strong[count] = True, j
            count += 1
    grew, state.counts[STRONG] = count > state.counts[STRONG], count
    return bool(grew)


@subroutine
def _drift(residuals: FloatArray, reference: FloatArray) -> tuple[float, float]:
    """Write the residuals as a multiple of the last ones plus a remainder; give that and its length."""
    multiple, squares = _dot(residuals, reference) / (_dot(reference, reference) + 1e-300), 0.0
    for i in range(len(residuals)):
        squares += (residuals[i] - multiple * reference[i]) ** 2
        reference[i] = residuals[i]
    return abs(multiple), math.sqrt(squares)


@subroutine
def _note_slopes(
    x: Columns, model: Quadratic, penalty: Penalty, state: State, k: int, level: float
) -> None:
    """Update the slopes of the columns that aren't strong. A dense column goes unread while the
    Cauchy-Schwarz bound on its slope stays under `level`."""
    r, is_bounded = model.residuals, x.kind == DENSE and len(state.beta) == 1
    multiple, remainder = _drift(r, model.reference) if is_bounded else (0.0, 0.0)
    if x.kind == SPARSE:
        _add(r, model.totals[2], model.weights)
        model.totals[2] = 0.0
    for j in range(len(state.slopes)):
        if state.is_strong[j] and state.counts[STEP]:
            continue
        if x.kind == GRAM:
            slope = r[j]
        elif x.kind == SPARSE:
            slope = _sparse_dot(x, j, r) - x.centres[j] * model.totals[1]
        else:
            slope = multiple * state.slopes[j] + remainder * x.lengths[j]
            if not is_bounded or slope >= level * penalty.lasso[j]:
                slope = _dot(x.matrix[j], r)
        state.slopes[j] = max(abs(slope), state.slopes[j] if k else 0.0)


@subroutine
def _squared_loss(x: Columns, data: Outcomes, model: Quadratic, state: State) -> float:
    """With cross-products, `data.y` holds those with the response, whose own is 1."""
    if x.kind == GRAM:
        return (1 - _dot(state.beta[0], data.y[0]) - _dot(state.beta[0], model.residuals)) / 2
    total = 0.0
    for i in range(len(model.weights)):
        total += model.residuals[i] ** 2 / model.weights[i]
    return total / 2


@subroutine
def _record(
    family: int, penalty: Penalty, state: State, plan: Schedule, trail: Trail, loss: float
) -> int:
    """Keep the solution at this lambda, and say whether the path goes on."""
    step, nonzero = state.counts[STEP], 0
    if state.counts[PASSES] > plan.most_passes or not math.isfinite(loss):
        return STALLED
    for at in range(state.counts[ACTIVE]):
        used = False
        for k in range(len(state.beta)):
            trail.beta[step, k, at] = state.beta[k, state.active[at]]
            used = used or trail.beta[step, k, at] != 0
        nonzero += used
    for k in range(len(state.beta)):
        trail.intercepts[step, k] = state.intercepts[k]
    trail.explained[step] = share = (plan.null_loss - loss) / (plan.null_loss - plan.best_loss)
    state.counts[STEP] += 1
    if plan.automatic and step == 0:
        entry = 0.0
        for j in range(len(state.slopes)):
            if penalty.lasso[j] > 0 or (penalty.lasso[j] == 0 and penalty.ridge[j] > 0):
                entry = max(entry, state.slopes[j] / (penalty.lasso[j] + penalty.ridge[j]))
        for at in range(len(plan.lambdas)):
            plan.lambdas[at] *= entry * plan.entry_scale
    if step + 1 == len(plan.lambdas):
        return FINISHED
    if not plan.automatic or step < 4:
        return RUNNING
    gain = share - trail.explained[step - (4 if family == POISSON else 1)]
    yardstick = share if family == GAUSSIAN else 10 * share if family == POISSON else 1.0
    ends = gain < plan.least_gain * yardstick or share > plan.most_explained
    return FINISHED if ends or nonzero > plan.most_columns else RUNNING


@subroutine
def next_lambda(state: State, plan: Schedule) -> float:
    return (
        NO_ENTRY if plan.automatic and state.counts[STEP] == 0 else plan.lambdas[state.counts[STEP]]
    )


@kernel
def follow(
    x: Columns,
    data: Outcomes,
    model: Quadratic,
    penalty: Penalty,
    state: State,
    plan: Schedule,
    trail: Trail,
    fit: FloatArray,
    before: FloatArray,
    step_count: int,
) -> int:
    """Solve at up to `step_count` more lambdas. `fit` is room for linear predictors and means."""
    classes, gaussian, loss, status = len(state.beta), data.family == GAUSSIAN, 0.0, RUNNING
    if not gaussian:
        for k in range(classes):
            _predict(x, data, state, k, fit[0, k])
        loss = _respond(data.family, fit[0], data.y, data.weights, fit[1])
    for _ in range(step_count):
        step, lam = state.counts[STEP], next_lambda(state, plan)
        _admit(penalty, state, 2 * lam - plan.lambdas[step - 1] if step else lam)
        level = 2 * plan.lambdas[min(step + 1, len(plan.lambdas) - 1)] - lam if step else 0.0
        warm = state.counts[ACTIVE] > 0
        while state.counts[PASSES] <= plan.most_passes:
            size = 0.0
            if gaussian:
                _descend(x, model, penalty, state, signed(0), lam, plan, size > 0, not warm)
                warm = False
            for k in range(0 if gaussian else classes):
                loss, moved = _newton_step(
                    x, data, model, penalty, state, k, lam, plan, fit, before, loss
                )
                size = max(size, moved)
            if classes > 1:
                _recentre(penalty, state.beta, state.active[: state.counts[ACTIVE]])
                for k in range(classes):
                    _predict(x, data, state, k, fit[0, k])
            if size >= plan.tolerance:
                continue
            for k in range(classes):
                if not gaussian:
                    _linearise(data, fit[1], k, model, state)
                _note_slopes(x, model, penalty, state, k, level)
            if not _admit(penalty, state, lam):
                break
        if gaussian:
            loss = _squared_loss(x, data, model, state)
        status = _record(data.family, penalty, state, plan, trail, loss)
        if status != RUNNING:
            break
    return status


@kernel
def minimise(
    x: Columns, model: Quadratic, penalty: Penalty, state: State, lam: float, plan: Schedule
) -> None:
    """Solve one penalised quadratic that is given by its cross-products."""
    _descend(x, model, penalty, state, signed(0), lam, plan, x.kind != GRAM, x.kind == GRAM)


@kernel
def record(
    family: int, penalty: Penalty, state: State, plan: Schedule, trail: Trail, loss: float
) -> int:
    """For a solution that was found elsewhere."""
    if family == MULTINOMIAL:
        _recentre(penalty, state.beta, state.active)
    return _record(family, penalty, state, plan, trail, loss)


@kernel
def evaluate(
    family: int,
    tiles: FloatArray,
    y: FloatArray,
    weights: FloatArray,
    offset: FloatArray,
    beta: FloatArray,
    mu: FloatArray,
    eta: FloatArray,
    losses: FloatArray,
    slopes: FloatArray,
) -> None:
    """Each tile's means, loss and slopes, reading it from memory once."""
    for t in range(len(tiles)):
        for k in range(len(beta)):
            for i in range(eta.shape[1]):
                eta[k, i] = offset[t, k, i]
            for j in range(beta.shape[1]):
                if beta[k, j] != 0:
                    _add(eta[k], beta[k, j], tiles[t, j])
        losses[t] = _respond(family, eta, y[t], weights[t], mu[t])
        for k in range(len(beta)):
            for i in range(eta.shape[1]):
                eta[k, i] = weights[t, i] * (y[t, k, i] - mu[t, k, i])
            for j in range(beta.shape[1]):
                slopes[t, k, j] = _dot(tiles[t, j], eta[k])
