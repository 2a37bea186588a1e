"""How well scores put the positive rows above the negative ones."""

from __future__ import annotations

import numpy as np

from rstylemodels._base.arrays import FloatArray


def tallies(
    scores: FloatArray, positives: FloatArray, negatives: FloatArray
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """The distinct scores in rising order, and the weight of each kind of row at each."""
    order = np.argsort(scores)
    ranked = scores[order]
    starts = np.flatnonzero(np.append(True, ranked[1:] != ranked[:-1]))
    above, below = (np.add.reduceat(w[order], starts, dtype=float) for w in (positives, negatives))
    return ranked[starts], above, below


def area_under_curve(scores: FloatArray, positives: FloatArray, negatives: FloatArray) -> float:
    """The probability that a positive outscores a negative, a tie counting half. NaN without both."""
    if not (positives.any() and negatives.any()):
        return np.nan
    _, cases, controls = tallies(scores, positives, negatives)
    return float(cases @ (np.cumsum(controls) - controls / 2) / (cases.sum() * controls.sum()))
