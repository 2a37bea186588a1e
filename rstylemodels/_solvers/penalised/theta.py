"""How a likelihood responds to the family's own parameters.

These derivatives alone come from differences, so a family supplies only those by its mean.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from rstylemodels._base.arrays import FloatArray
from rstylemodels._core.response import Response
from rstylemodels._families.extended import Parametric

_STEP = 5e-4


def differences(
    function: Callable[[Parametric], FloatArray], family: Parametric, here: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """The gradient and Hessian, along the leading axes, of a function whose value is `here`."""
    position = family.position
    steps = _STEP * np.eye(len(position))

    def along(step: FloatArray) -> tuple[FloatArray, FloatArray]:
        up, down = (function(family.at(position + side * step)) for side in (1, -1))
        return (up - down) / (2 * _STEP), (up + down - 2 * here) / _STEP**2

    gradient, hessian = np.empty((len(steps), *here.shape)), np.empty((*steps.shape, *here.shape))
    for j, step in enumerate(steps):
        gradient[j], hessian[j, j] = along(step)
    for j, k in itertools.combinations(range(len(steps)), 2):
        hessian[j, k] = (along(steps[j] + steps[k])[1] - hessian[j, j] - hessian[k, k]) / 2
        hessian[k, j] = hessian[j, k]
    return gradient, hessian


def likelihood_parts(
    family: Parametric, response: Response, mu: FloatArray, scale: float
) -> tuple[float, FloatArray, FloatArray]:
    """Minus the log likelihood, and its gradient and Hessian by theta and then the log scale."""

    def parts(trial: Parametric) -> FloatArray:
        misfit = trial.misfit(response, mu) / (2 * scale)
        value, slope, bend = trial.saturated(response, scale)
        return np.array([misfit - value, -misfit - slope, misfit - bend])

    first, second = differences(parts, family, here := parts(family))
    hessian = np.block([[second[..., 0], first[:, 1:2]], [first[:, 1], here[2]]])
    return here[0], np.append(first[:, 0], here[1]), hessian


def best_theta(
    measure: Callable[[Parametric, float], Sequence[Any]], family: Parametric, scale: float
) -> tuple[Parametric, float]:
    """The parameters, and any scale, of the highest likelihood. `measure` gives its parts."""
    count = len(family.position) + (not family.has_fixed_scale)
    loss, gradient, hessian = measure(family, scale)
    for _ in range(50):
        values, vectors = np.linalg.eigh(hessian[:count, :count])
        step = -vectors @ (gradient[:count] @ vectors / np.maximum(np.abs(values), 1e-8))
        if not -gradient[:count] @ step > 1e-9 * abs(loss):
            break
        step = np.append(step * min(1, 4 / np.max(np.abs(step))), 0)
        origin, old_scale, lowest = family.position, scale, loss
        for fraction in 0.5 ** np.arange(20):
            family = family.at(origin + fraction * step[: len(origin)])
            scale = old_scale * math.exp(fraction * step[len(origin)])
            loss, gradient, hessian = measure(family, scale)
            if loss < lowest:
                break
    return family, scale
