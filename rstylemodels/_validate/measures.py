"""The arithmetic of every score, on plain arrays."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from rstylemodels._base.arrays import FloatArray, IntArray
from rstylemodels._base.errors import choose
from rstylemodels._fit.ranking import area_under_curve

LEAST_CHANCE = 1e-12  # so that a confident mistake costs much, but not everything
NUMBER_SCORES = ("rmse", "mae", "r_squared")
COUNT_SCORES = (*NUMBER_SCORES, "deviance", "dev_norm", "pseudo_r_squared")
CLASS_SCORES = ("accuracy", "precision", "recall", "f1", "auc", "dev_norm", "pseudo_r_squared")
FROM_CLASSES = ("error", *CLASS_SCORES[:4])  # these need no probabilities
LOSSES = ("rmse", "mae", "deviance", "dev_norm", "error")  # for the others, more is better


@dataclass(frozen=True, eq=False)
class Outcomes:
    """True and predicted numbers, or the codes of classes. Each score is a property."""

    truth: Any
    guess: Any
    levels: tuple[str, ...] = ()
    positive: int | None = None
    probabilities: FloatArray | None = None  # a column for each level
    ranks: FloatArray | None = None  # the same, but only their order down the rows counts
    counts: bool = False
    rows: Any = None  # where these are among the rows that were offered

    def __len__(self) -> int:
        return len(self.truth)

    def _by_row(self, change: Callable[[str], Any]) -> Outcomes:
        names = ("truth", "guess", "probabilities", "ranks", "rows")
        return replace(self, **{n: change(n) for n in names if getattr(self, n) is not None})

    def take(self, rows: Any) -> Outcomes:
        return self._by_row(lambda name: getattr(self, name)[rows])

    def joined(self, others: Sequence[Outcomes]) -> Outcomes:
        return self._by_row(
            lambda name: np.concatenate([getattr(o, name) for o in (self, *others)])
        )

    @property
    def names(self) -> tuple[str, ...]:
        return CLASS_SCORES if self.levels else COUNT_SCORES if self.counts else NUMBER_SCORES

    def metric(self, given: str | None) -> str:
        """One score's name; by default the misclassification rate, or the root mean squared error."""
        if given is None:
            return "error" if self.levels else "rmse"
        name = choose("metric", given, (*self.names, *["error"] * bool(self.levels)))
        if self.levels and self.probabilities is None and name in ("dev_norm", "pseudo_r_squared"):
            raise ValueError(f"metric={name!r} needs probabilities, which this model doesn't give.")
        return name

    def score(self, name: str) -> float:
        return float(getattr(self, name)) if len(self) else np.nan

    def scores(self) -> dict[str, float]:
        return {name: self.score(name) for name in self.names}

    @property
    def rmse(self) -> float:
        return np.sqrt(np.mean(np.square(self.truth - self.guess)))

    @property
    def mae(self) -> float:
        return np.mean(np.abs(self.truth - self.guess))

    @property
    def r_squared(self) -> float:
        return 1 - self.rmse**2 / np.var(self.truth) if np.ptp(self.truth) else np.nan

    @property
    def accuracy(self) -> float:
        return float(np.mean(self.truth == self.guess))

    @property
    def error(self) -> float:
        return 1 - self.accuracy

    def _tally(self, codes: IntArray) -> IntArray:
        return np.bincount(codes, minlength=len(self.levels))

    @cached_property
    def _margins(self) -> tuple[IntArray, IntArray, IntArray]:
        """By class, the rows that are right, that are predicted to be it, and that are it."""
        hits = self.truth[self.truth == self.guess]
        return self._tally(hits), self._tally(self.guess), self._tally(self.truth)

    def _share_of(self, totals: FloatArray) -> float:
        """As in scikit-learn, 0/0 is 0, and an average is over the classes that appear."""
        hits, predicted, actual = self._margins
        shares = hits / np.where(totals > 0, totals, 1)
        classes = predicted + actual > 0 if self.positive is None else self.positive
        return float(np.mean(shares[classes]))

    @property
    def precision(self) -> float:
        return self._share_of(self._margins[1])

    @property
    def recall(self) -> float:
        return self._share_of(self._margins[2])

    @property
    def f1(self) -> float:
        return self._share_of((self._margins[1] + self._margins[2]) / 2)

    @property
    def auc(self) -> float:
        if self.ranks is None:
            return np.nan
        classes = np.unique(self.truth) if self.positive is None else [self.positive]
        ranks, truth = self.ranks, self.truth
        return float(
            np.mean([area_under_curve(ranks[:, k], truth == k, truth != k) for k in classes])
        )

    @cached_property
    def deviance(self) -> float:
        if not self.levels:
            return _poisson_deviance(self.truth, self.guess)
        if self.probabilities is None:
            return np.nan
        chances = self.probabilities[np.arange(len(self)), self.truth]
        return -2 * np.log(np.clip(chances, LEAST_CHANCE, 1 - LEAST_CHANCE)).sum()

    @property
    def dev_norm(self) -> float:
        return self.deviance / len(self)

    @property
    def pseudo_r_squared(self) -> float:
        if not np.ptp(self.truth):
            return np.nan
        if not self.levels:
            return 1 - self.deviance / _poisson_deviance(self.truth, np.mean(self.truth))
        sizes = self._tally(self.truth)
        return 1 + self.deviance / (2 * special.xlogy(sizes, sizes / len(self)).sum())


def _poisson_deviance(counts: FloatArray, means: Any) -> float:
    if np.min(counts) < 0 or np.min(means) < 0:
        return np.nan
    return 2 * special.kl_div(counts, np.maximum(means, LEAST_CHANCE)).sum()
