"""The kernels that follow a path, screening columns by the strong rule (Tibshirani and others 2012)."""

from __future__ import annotations

import math

from rstylemodels._base.arrays import FloatArray
from rstylemodels._models.glmnet.descent import add_multiple, descend, dot, sparse_dot
from rstylemodels._models.glmnet.newton import (
    linearise,
    newton_step,
    predict,
    recentre,
    update_means,
)
from rstylemodels._models.glmnet.records import (
    ACTIVE,
    DENSE,
    FINISHED,
    GAUSSIAN,
    GRAM,
    MULTINOMIAL,
    PASSES,
    POISSON,
    RUNNING,
    SPARSE,
    STALLED,
    STEP,
    STRONG,
    Columns,
    Outcomes,
    Penalty,
    Quadratic,
    Schedule,
    Solutions,
    State,
)
from rstylemodels._runtime.jit import kernel, signed, subroutine

NO_ENTRY = 1e35  # a lambda at which every penalised coefficient is zero


@subroutine
def _admit(penalty: Penalty, state: State, level: float) -> bool:
    """Make strong the columns whose derivatives pass `level`. Says whether there were any."""
    count = 0
    for j in range(len(state.gradient)):
        if state.is_strong[j] or (
            penalty.lasso[j] >= 0 and state.gradient[j] > level * penalty.lasso[j]
        ):
            state.is_strong[j], state.strong[count] = True, j
            count += 1
    grew, state.counts[STRONG] = count > state.counts[STRONG], count
    return bool(grew)


@subroutine
def _drift(residuals: FloatArray, reference: FloatArray) -> tuple[float, float]:
    """Write the residuals as a multiple of the last ones plus a remainder; give that and its length."""
    multiple, squares = dot(residuals, reference) / (dot(reference, reference) + 1e-300), 0.0
    for i in range(len(residuals)):
        squares += (residuals[i] - multiple * reference[i]) ** 2
        reference[i] = residuals[i]
    return abs(multiple), math.sqrt(squares)


@subroutine
def _update_gradient(
    x: Columns, model: Quadratic, penalty: Penalty, state: State, k: int, level: float
) -> None:
    """Update the derivatives of the columns that aren't strong. A dense column goes unread while the
    Cauchy-Schwarz bound on its derivative stays under `level`."""
    r, is_bounded = model.residuals, x.kind == DENSE and len(state.beta) == 1
    multiple, remainder = _drift(r, model.reference) if is_bounded else (0.0, 0.0)
    if x.kind == SPARSE:
        add_multiple(r, model.totals[2], model.weights)
        model.totals[2] = 0.0
    for j in range(len(state.gradient)):
        if state.is_strong[j] and state.counts[STEP]:
            continue
        if x.kind == GRAM:
            derivative = r[j]
        elif x.kind == SPARSE:
            derivative = sparse_dot(x, j, r) - x.centres[j] * model.totals[1]
        else:
            derivative = multiple * state.gradient[j] + remainder * x.lengths[j]
            if not is_bounded or derivative >= level * penalty.lasso[j]:
                derivative = dot(x.matrix[j], r)
        state.gradient[j] = max(abs(derivative), state.gradient[j] if k else 0.0)


@subroutine
def _squared_loss(x: Columns, data: Outcomes, model: Quadratic, state: State) -> float:
    """With cross-products, `data.y` holds those with the response, whose own is 1."""
    if x.kind == GRAM:
        return (1 - dot(state.beta[0], data.y[0]) - dot(state.beta[0], model.residuals)) / 2
    total = 0.0
    for i in range(len(model.weights)):
        total += model.residuals[i] ** 2 / model.weights[i]
    return total / 2


@subroutine
def _record(
    family: int, penalty: Penalty, state: State, plan: Schedule, solutions: Solutions, loss: float
) -> int:
    """Keep the solution at this lambda, and say whether the path goes on."""
    step, nonzero = state.counts[STEP], 0
    if state.counts[PASSES] > plan.most_passes or not math.isfinite(loss):
        return STALLED
    for at in range(state.counts[ACTIVE]):
        used = False
        for k in range(len(state.beta)):
            solutions.beta[step, k, at] = state.beta[k, state.active[at]]
            used = used or solutions.beta[step, k, at] != 0
        nonzero += used
    for k in range(len(state.beta)):
        solutions.intercepts[step, k] = state.intercepts[k]
    solutions.explained[step] = share = (plan.null_loss - loss) / (plan.null_loss - plan.best_loss)
    state.counts[STEP] += 1
    if plan.automatic and step == 0:
        entry = 0.0
        for j in range(len(state.gradient)):
            if penalty.lasso[j] > 0 or (penalty.lasso[j] == 0 and penalty.ridge[j] > 0):
                entry = max(entry, state.gradient[j] / (penalty.lasso[j] + penalty.ridge[j]))
        for at in range(len(plan.lambdas)):
            plan.lambdas[at] *= entry * plan.entry_scale
    if step + 1 == len(plan.lambdas):
        return FINISHED
    if not plan.automatic or step < 4:
        return RUNNING
    gain = share - solutions.explained[step - (4 if family == POISSON else 1)]
    scale = share if family == GAUSSIAN else 10 * share if family == POISSON else 1.0
    ends = gain < plan.least_gain * scale or share > plan.most_explained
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
    solutions: Solutions,
    fit: FloatArray,
    before: FloatArray,
    step_count: int,
) -> int:
    """Solve at up to `step_count` more lambdas. `fit` is room for linear predictors and means."""
    classes, gaussian, loss, status = len(state.beta), data.family == GAUSSIAN, 0.0, RUNNING
    if not gaussian:
        for k in range(classes):
            predict(x, data, state, k, fit[0, k])
        loss = update_means(data.family, fit[0], data.y, data.weights, fit[1])
    for _ in range(step_count):
        step, lam = state.counts[STEP], next_lambda(state, plan)
        _admit(penalty, state, 2 * lam - plan.lambdas[step - 1] if step else lam)
        level = 2 * plan.lambdas[min(step + 1, len(plan.lambdas) - 1)] - lam if step else 0.0
        warm = state.counts[ACTIVE] > 0
        while state.counts[PASSES] <= plan.most_passes:
            size = 0.0
            if gaussian:
                descend(x, model, penalty, state, signed(0), lam, plan, size > 0, not warm)
                warm = False
            for k in range(0 if gaussian else classes):
                loss, step_size = newton_step(
                    x, data, model, penalty, state, k, lam, plan, fit, before, loss
                )
                size = max(size, step_size)
            if classes > 1:
                recentre(penalty, state.beta, state.active[: state.counts[ACTIVE]])
                for k in range(classes):
                    predict(x, data, state, k, fit[0, k])
            if size >= plan.tolerance:
                continue
            for k in range(classes):
                if not gaussian:
                    linearise(data, fit[1], k, model, state)
                _update_gradient(x, model, penalty, state, k, level)
            if not _admit(penalty, state, lam):
                break
        if gaussian:
            loss = _squared_loss(x, data, model, state)
        status = _record(data.family, penalty, state, plan, solutions, loss)
        if status != RUNNING:
            break
    return status


@kernel
def minimise(
    x: Columns, model: Quadratic, penalty: Penalty, state: State, lam: float, plan: Schedule
) -> None:
    """Solve one penalised quadratic that is given by its cross-products."""
    descend(x, model, penalty, state, signed(0), lam, plan, x.kind != GRAM, x.kind == GRAM)


@kernel
def record(
    family: int, penalty: Penalty, state: State, plan: Schedule, solutions: Solutions, loss: float
) -> int:
    """For a solution that was found elsewhere."""
    if family == MULTINOMIAL:
        recentre(penalty, state.beta, state.active)
    return _record(family, penalty, state, plan, solutions, loss)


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
    gradient: FloatArray,
) -> None:
    """Each tile's means, loss and gradient, reading it from memory once."""
    for t in range(len(tiles)):
        for k in range(len(beta)):
            for i in range(eta.shape[1]):
                eta[k, i] = offset[t, k, i]
            for j in range(beta.shape[1]):
                if beta[k, j] != 0:
                    add_multiple(eta[k], beta[k, j], tiles[t, j])
        losses[t] = update_means(family, eta, y[t], weights[t], mu[t])
        for k in range(len(beta)):
            for i in range(eta.shape[1]):
                eta[k, i] = weights[t, i] * (y[t, k, i] - mu[t, k, i])
            for j in range(beta.shape[1]):
                gradient[t, k, j] = dot(tiles[t, j], eta[k])
