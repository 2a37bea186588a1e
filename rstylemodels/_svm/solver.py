"""Solve the dual problem of any support vector machine, in float64 and without a kernel cache.

Maximise t'b - b'Kb / 2 with each b in its bounds, and the sum of b fixed within each group. A round
takes the worst violators, solves for them alone, and updates everyone's slope. Variables that sit
firmly at a bound are set aside, and caught up afterwards. The stopping rule is libsvm's.
"""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from rstylemodels._base.arrays import BoolArray, FloatArray, IntArray
from rstylemodels._base.progress import advance
from rstylemodels._svm.kernels import Kernel, Points
from rstylemodels._svm.loops import smo

WORKING_SET = 512
MOST_STEPS = 10**7  # or 100 for each variable, as in libsvm
_STEPS_IN_A_ROUND = 200_000


@dataclass(eq=False)
class Dual:
    kernel: Kernel
    points: Points
    rows: IntArray  # each variable's point; in regression a point has two
    bounds: FloatArray  # the lows, then the highs
    edges: IntArray  # of the groups, which are stretches of the variables
    beta: FloatArray
    slopes: FloatArray  # t - Kb
    recent: IntArray = field(default_factory=lambda: np.empty(0, dtype=int))

    def limits(self) -> tuple[FloatArray, FloatArray]:
        """The slopes of the variables that may rise, and of those that may fall."""
        low, high = self.bounds
        return np.where(self.beta < high, self.slopes, -np.inf), np.where(self.beta > low, self.slopes, np.inf)

    def groups(self) -> list[slice]:
        return list(map(slice, self.edges, self.edges[1:]))

    def part(self, chosen: IntArray) -> Dual:
        """The problem in the `chosen` variables, which are in order, with the rest held still."""
        distinct, rows = np.unique(self.rows[chosen], return_inverse=True)
        bounds, edges = np.take(self.bounds, chosen, axis=1), np.searchsorted(chosen, self.edges)
        return Dual(self.kernel, self.points[distinct], rows, bounds, edges, self.beta[chosen], self.slopes[chosen])

    def adopt(self, chosen: IntArray, solved: Dual) -> None:
        """Take the values that were found for a part, and bring the other slopes up to date."""
        changes = np.bincount(solved.rows, solved.beta - self.beta[chosen], len(solved.points))
        moved, others = np.flatnonzero(changes), np.ones(len(self.beta), dtype=bool)
        others[chosen] = False
        if others.any():
            needed = np.zeros(len(self.points), dtype=bool)
            needed[self.rows[others]] = True
            rows = slice(None) if needed.mean() > 0.8 else np.flatnonzero(needed)
            effects = np.zeros(len(needed))
            effects[rows] = self.kernel.expand(solved.points[moved], changes[moved], self.points[rows])
            self.slopes -= effects[self.rows]
        self.beta[chosen], self.slopes[chosen] = solved.beta, solved.slopes

    def intercepts(self) -> list[float]:
        """For each group, the slope that its free variables share, or the middle of its range."""
        (rising, falling), found = self.limits(), []
        for group in self.groups():
            free = np.isfinite(rising[group]) & np.isfinite(falling[group])
            ends = np.array([rising[group].max(), falling[group].min()])
            found.append(float(np.mean(rising[group][free] if free.any() else ends[np.isfinite(ends)])))
        return found


def solve(dual: Dual, tolerance: float) -> bool:
    """Whether it converged within the limit on steps."""
    return _improve(dual, tolerance, max(MOST_STEPS, 100 * len(dual.beta))) > 0


def _improve(dual: Dual, target: float, budget: int) -> int:
    """Bring the largest violation below `target`, and give what is left of the `budget` of steps."""
    gram = None
    while budget > 0:
        rising, falling = dual.limits()
        violation, in_play = _violation(dual, rising, falling)
        if violation < target:
            break
        if len(in_play) <= 1.5 * WORKING_SET:
            gram = _gram(dual) if gram is None else gram
            budget -= _run(dual, gram, target, budget)
        elif in_play.mean() < 0.6:
            part = dual.part(chosen := np.flatnonzero(in_play))
            budget = _improve(part, max(target, violation / 50), budget)
            dual.adopt(chosen, part)
        else:
            part = dual.part(chosen := _worst(dual, rising, falling))
            budget -= _run(part, _gram(part), max(target, violation / 10), budget)
            dual.adopt(chosen, part)
        advance("rounds")
    return budget


def _violation(dual: Dual, rising: FloatArray, falling: FloatArray) -> tuple[float, BoolArray]:
    """The largest violation, and which variables are part of some violating pair."""
    largest, in_play = 0.0, np.zeros(len(rising), dtype=bool)
    for group in dual.groups():
        top, bottom = rising[group].max(initial=-np.inf), falling[group].min(initial=np.inf)
        if np.isnan(top) or np.isnan(bottom) or top == np.inf:
            raise ValueError("the kernel overflowed. Scale the data, or lower gamma or degree.")
        largest, in_play[group] = max(largest, top - bottom), (rising[group] >= bottom) | (falling[group] <= top)
    return largest, in_play


def _worst(dual: Dual, rising: FloatArray, falling: FloatArray) -> IntArray:
    """The worst violators on each side of each group, and the last round's newcomers."""
    share, found = WORKING_SET // ((4 if len(dual.recent) else 2) * len(dual.groups())), []
    for group in dual.groups():
        for keys in (-rising[group], falling[group]):
            best = np.argpartition(keys, share)[:share] if len(keys) > share else np.arange(len(keys))
            found.append(group.start + best[np.isfinite(keys[best])])
    newcomers = np.concatenate(found)
    chosen, dual.recent = np.union1d(newcomers, dual.recent), newcomers
    return chosen


def _gram(dual: Dual) -> FloatArray:
    points = dual.points[dual.rows]
    return dual.kernel.between(points, dual.points[dual.rows])


def _run(dual: Dual, gram: FloatArray, target: float, budget: int) -> int:
    most = min(budget, _STEPS_IN_A_ROUND)
    return max(smo(gram, dual.beta, dual.slopes, dual.bounds, dual.edges, target, most), 1)
