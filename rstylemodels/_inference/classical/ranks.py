"""Ranks, and the exact distributions of rank statistics where there are no ties."""

from __future__ import annotations

import itertools
import math
from typing import NamedTuple

import numpy as np

from rstylemodels._base.arrays import FloatArray
from rstylemodels._base.errors import flag, warn
from rstylemodels._inference.classical.tails import (
    p_value_of,
)


class Ranks(NamedTuple):
    values: FloatArray  # tied values share the mean of their ranks
    ties: FloatArray  # how often each distinct value occurs

    @property
    def has_ties(self) -> bool:
        return len(self.ties) < len(self.values)


def ranks_of(values: FloatArray) -> Ranks:
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    return Ranks((np.cumsum(counts) - (counts - 1) / 2)[codes], counts.astype(float))


def tie_sum(ties: FloatArray) -> float:
    """Twelve times what ties take from the ranks' sum of squares."""
    return float(ties @ (ties**2 - 1))


def uses_exact(exact: bool | None, by_default: bool, has_ties: bool, ties: str = "ties") -> bool:
    is_wanted = by_default if exact is None else flag("exact", exact)
    if is_wanted and has_ties:
        warn(f"cannot compute an exact p-value with {ties}, so it is approximate.")
    return is_wanted and not has_ties


def exact_p_value(probabilities: FloatArray, statistic: float, alternative: str) -> float:
    """`probabilities` are those of 0, 1, 2 and so on."""
    at = round(statistic)
    return p_value_of(probabilities[: at + 1].sum(), probabilities[at:].sum(), alternative)


def require_feasible(steps: float) -> None:
    if steps > 1e10:
        raise ValueError("the samples are too large for an exact p-value. Pass exact=False.")


def signed_rank_distribution(n: int) -> FloatArray:
    """Each rank is in the sum with probability 1/2 (Wilcoxon 1945)."""
    require_feasible(n**3)
    probabilities = np.ones(1)
    for rank in range(1, n + 1):
        probabilities = _mixture(probabilities, probabilities, rank, 0.5)
    return probabilities


def rank_sum_distribution(m: int, n: int) -> FloatArray:
    """Mann and Whitney (1947), equation 1: the largest value is from one sample or the other."""
    require_feasible((m * n) ** 2)
    by_size = [np.ones(1)] * (min(m, n) + 1)
    for i in range(1, max(m, n) + 1):
        for j in range(1, len(by_size)):
            by_size[j] = _mixture(by_size[j - 1], by_size[j], j, i / (i + j))
    return by_size[-1]


def _mixture(first: FloatArray, second: FloatArray, shift: int, share: float) -> FloatArray:
    """With probability `share`, `second` plus `shift`; and otherwise `first`."""
    probabilities = np.zeros(len(second) + shift)
    probabilities[: len(first)] = (1 - share) * first
    probabilities[shift:] += share * second
    return probabilities


def concordance_distribution(n: int) -> FloatArray:
    """Kendall (1938): the k-th value is above 0 to k - 1 earlier ones, each as likely."""
    require_feasible(n**4 / 8)
    probabilities = np.ones(1)
    for k in range(2, n + 1):
        probabilities = np.convolve(probabilities, np.full(k, 1 / k))
    return probabilities


def squared_difference_distribution(n: int) -> FloatArray:
    """Of Spearman's S, built up over the sets of ranks that the first rows can take."""
    size = (n**3 - n) // 3 + 1
    counts = np.zeros((2**n, size))
    counts[0, 0] = 1
    for taken, rank in itertools.product(range(2**n), range(n)):
        if not taken >> rank & 1:
            square = (rank - taken.bit_count()) ** 2
            counts[taken | 1 << rank, square:] += counts[taken, : size - square]
    return counts[-1] / math.factorial(n)
