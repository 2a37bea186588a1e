"""The leading eigenvectors of a symmetric matrix that is known only by its products."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack

from rstylemodels._base.arrays import FloatArray


def leading_eigenpairs(
    multiply: Callable[[FloatArray], FloatArray], size: int, count: int
) -> tuple[FloatArray, FloatArray]:
    """The `count` eigenvalues of largest magnitude in descending order, and vectors as columns.

    Lanczos iteration with full reorthogonalisation, from a fixed start. The first entry of each
    vector is negative.
    """
    vectors = np.empty((min(size, 4 * count + 60), size))
    diagonal, subdiagonal = np.empty((2, len(vectors)))
    direction = np.cos(np.arange(size) ** 2.0)
    length = np.sqrt(direction @ direction)
    for j in range(len(vectors)):
        known = vectors[: j + 1]
        direction = multiply(np.divide(direction, length, out=vectors[j]))
        overlap = known @ direction
        direction -= overlap @ known
        direction -= (known @ direction) @ known
        diagonal[j] = overlap[j]
        subdiagonal[j] = length = np.sqrt(direction @ direction)
        if j + 1 == len(vectors) or (j >= 1.5 * count + 4 and j % 3 == 0):
            values, rotation, _ = lapack.dstev(diagonal[: j + 1], subdiagonal[:j])
            chosen = np.sort(np.argsort(-np.abs(values))[:count])[::-1]
            if np.max(np.abs(rotation[-1, chosen])) * length <= 1e-14 * np.max(np.abs(values)):
                break
    signs = -np.copysign(1, known[:, 0] @ rotation[:, chosen])  # LAPACK's own can turn on rounding
    return values[chosen], known.T @ (rotation[:, chosen] * signs)
