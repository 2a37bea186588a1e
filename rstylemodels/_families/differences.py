"""Numerical derivatives, for those that a family doesn't supply."""

import itertools
from collections.abc import Callable

import numpy as np

from rstylemodels._base.arrays import FloatArray

_STEP = 5e-4


def central_differences(
    function: Callable[[FloatArray], FloatArray], at: FloatArray, value: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """The gradient and Hessian, along the leading axes. `value` is ``function(at)``."""

    def along(step: FloatArray) -> tuple[FloatArray, FloatArray]:
        up, down = function(at + step), function(at - step)
        return (up - down) / (2 * _STEP), (up + down - 2 * value) / _STEP**2

    steps = _STEP * np.eye(len(at))
    gradient = np.empty((len(at), *value.shape))
    hessian = np.empty((len(at), *gradient.shape))
    for j, step in enumerate(steps):
        gradient[j], hessian[j, j] = along(step)
    for j, k in itertools.combinations(range(len(at)), 2):
        both = along(steps[j] + steps[k])[1]
        hessian[j, k] = hessian[k, j] = (both - hessian[j, j] - hessian[k, k]) / 2
    return gradient, hessian
