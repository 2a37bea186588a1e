"""Minimise a smoothness criterion by Newton's method.

The criteria are flat towards infinite smoothing and can have several minima, so the answer depends
on the path. The step limits and tolerances are those that ?magic and ?gam.control document.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from rstylemodels._base.arrays import EPSILON, FloatArray
from rstylemodels._solvers.penalised.trial import Trial

_MOST_STEPS = 200


class Search(NamedTuple):
    point: Trial
    steps: int
    converged: bool


def _moved(point: Trial, step: FloatArray) -> Trial | None:
    """The point after `step`, if it is better."""
    try:
        trial = type(point)(point.problem, point.position + step, point)
        return trial if trial.gain_over(point) > 0 else None
    except (np.linalg.LinAlgError, OverflowError, ZeroDivisionError):
        return None


def _capped(step: FloatArray, length: float) -> FloatArray:
    return step * min(1.0, length / np.abs(step).max())


def _halvings(step: FloatArray, count: int) -> Iterator[FloatArray]:
    return (step / 2**k for k in range(count))


def minimise_least_squares(point: Trial) -> Search:
    """For GCV or UBRE with fixed weights (Wood 2004, JASA 99, 673-686)."""
    control = point.problem.control
    for steps in range(1, _MOST_STEPS):
        gradient, hessian = point.derivatives
        if not gradient.any():
            return Search(point, steps, True)
        trials = _trial_steps(gradient, hessian, control.gcv_halvings)
        better = next(filter(None, (_moved(point, step) for step in trials)), None)
        if better is None:
            return Search(_towards_the_limits(point, gradient), steps, True)
        # mgcv's yardstick is 1 + score, which would stop at once for a response in small units.
        is_small = 1 + abs(better.score) > 500 * better.magnitude
        yardstick = better.magnitude / 2 if is_small else 1 + abs(better.score)
        gain, point = point.score - better.score, better
        if steps >= 3 and gain <= control.gcv_tolerance * yardstick:
            return Search(_towards_the_limits(point, gradient), steps, True)
    return Search(point, _MOST_STEPS, False)


def _trial_steps(gradient: FloatArray, hessian: FloatArray, count: int) -> Iterator[FloatArray]:
    """Newton's step if the Hessian is positive definite, and then steepest descent, each halved."""
    _, newton, failed = lapack.dposv(hessian, -gradient)
    if not failed:
        yield from _halvings(_capped(newton, 5.0), 3)
    yield from _halvings(-gradient / np.abs(gradient).max(), count if failed else count - 3)


def _towards_the_limits(point: Trial, gradient: FloatArray) -> Trial:
    """Newton's method only creeps towards a parameter of zero or infinity, so try long strides."""
    for stride in np.diag(np.where(gradient < 0, 2.0, -2.0)):
        for _ in range(5):
            if (better := _moved(point, stride)) is None:
                break
            point = better
    return point


def minimise(point: Trial) -> Search:
    """For any criterion (Wood 2011, section 3). Parameters that have settled are left alone."""
    relative = point.problem.control.tolerance
    tolerance = relative * point.magnitude
    active = np.abs(point.derivatives[0]) > tolerance
    for steps in range(_MOST_STEPS):
        active = active if active.any() else ~active
        step, definite = _newton_step(point, active)
        better = _search(point, step, definite)
        if better is None:
            level = bool(np.all(np.abs(point.derivatives[0]) <= 100 * tolerance))
            return Search(point, steps, level)
        gain, point = better.gain_over(point), better
        tolerance, (gradient, hessian) = relative * point.magnitude, point.derivatives
        level = bool(np.all(np.abs(gradient) <= 5 * tolerance))
        if definite and level and gain <= tolerance:
            return Search(point, steps + 1, True)
        active = np.maximum(np.abs(gradient), np.abs(np.diag(hessian))) > 0.1 * tolerance
        if level and gain > tolerance:
            active[:] = True
    return Search(point, _MOST_STEPS, False)


def _newton_step(point: Trial, active: FloatArray) -> tuple[FloatArray, bool]:
    """The step with the Hessian made positive definite, and whether it already was."""
    gradient, hessian = point.derivatives
    chosen = np.flatnonzero(active)
    values, vectors = np.linalg.eigh(hessian[np.ix_(chosen, chosen)])
    definite = values[0] >= -np.sqrt(EPSILON) * abs(values[-1])
    curvatures = np.maximum(np.abs(values), np.max(np.abs(values)) * EPSILON**0.7)
    step = np.zeros(len(gradient))
    step[chosen] = -vectors @ (gradient[chosen] @ vectors / curvatures)
    return _capped(step, point.problem.control.longest_step), bool(definite)


def _search(point: Trial, step: FloatArray, definite: bool) -> Trial | None:
    """Halve the step until it gains about what it promises. Try steepest descent if it is suspect."""
    (gradient, hessian), control = point.derivatives, point.problem.control
    if not (np.isfinite(step).all() and step.any()):
        return None

    def trusted(trial_step: FloatArray, strict: bool = True) -> Trial | None:
        trial = _moved(point, trial_step)
        if trial is None or not strict:
            return trial
        promised = float(trial_step @ (gradient + hessian @ trial_step / 2))
        actual = -trial.gain_over(point)
        allowed = 0.8 * (max(abs(promised), abs(actual)) + control.tolerance * point.magnitude)
        return trial if abs(promised - actual) < allowed else None

    descent = -gradient / np.max(np.abs(gradient))
    found = next(filter(None, map(trusted, _halvings(step, 4))), None)
    if found is None:
        length = min(np.linalg.norm(step) / 8, control.longest_descent) / np.linalg.norm(descent)
        trials = (
            trusted(s, k < 2) for k, s in enumerate(_halvings(descent * length, control.halvings))
        )
        return next(filter(None, trials), None)
    if definite:
        return found
    best = None
    for descent_step in _halvings(descent * control.longest_descent / 2, control.halvings):
        trial = trusted(descent_step)
        if best is not None and (trial is None or trial.gain_over(best) < 0):
            break
        best = trial or best
    return best if best is not None and best.gain_over(found) > 0 else found
