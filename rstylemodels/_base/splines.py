"""B-splines."""

from __future__ import annotations

import numpy as np

from rstylemodels._base.arrays import FloatArray


def spline_values(
    knots: FloatArray,
    coefficients: FloatArray,
    degree: int,
    x: FloatArray,
    derivative: int = 0,
    linear_tails: bool = False,
) -> FloatArray:
    """One spline for each column of `coefficients`, at `x`.

    Beyond the boundary the end polynomials go on, or with `linear_tails` their tangents do.
    """
    from scipy.interpolate import BSpline  # slow to import, and most models never need it

    # Copies, since SciPy refuses the read-only or unaligned arrays that unpickling can give.
    spline = BSpline.construct_fast(knots.copy(), coefficients.copy(), degree)
    if not linear_tails:
        return spline(x, derivative)
    nearest = np.clip(x, knots[degree], knots[-degree - 1])
    values = spline(nearest)
    beyond = np.flatnonzero(x != nearest)
    values[beyond] += (x - nearest)[beyond, None] * spline(nearest[beyond], 1)
    return values
