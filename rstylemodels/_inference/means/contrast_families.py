"""The standard sets of contrasts among some levels."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple, TypeAlias

import numpy as np

from rstylemodels._base.arrays import FloatArray

_DEGREES = ("linear", "quadratic", "cubic", "quartic")

Contrasts: TypeAlias = Iterator[tuple[str, FloatArray]]  # a name and a coefficient for each level


@dataclass(frozen=True)
class Levels:
    names: Sequence[str]
    reverse: bool = False
    ref: Sequence[int] | None = None  # counted from 0
    max_degree: int = 6

    def __len__(self) -> int:
        return len(self.names)

    def mean_of(self, places: Sequence[int]) -> FloatArray:
        return np.bincount(places, minlength=len(self)) / len(places)

    def name_of(self, places: Sequence[int]) -> str:
        names = [self.names[i] for i in places]
        return names[0] if len(names) == 1 else f"avg({','.join(names)})"

    def difference(self, first: Sequence[int], second: Sequence[int]) -> tuple[str, FloatArray]:
        if self.reverse:
            first, second = second, first
        name = f"{self.name_of(first)} - {self.name_of(second)}"
        return name, self.mean_of(first) - self.mean_of(second)


def _pairwise(levels: Levels) -> Contrasts:
    for i, j in itertools.combinations(range(len(levels)), 2):
        yield levels.difference([i], [j])


def _reverse_pairwise(levels: Levels) -> Contrasts:
    for i in range(len(levels)):
        for j in range(i):
            yield levels.difference([i], [j])


def _versus_control(levels: Levels, default: int = 0) -> Contrasts:
    control = levels.ref or [default]
    for i in range(len(levels)):
        if i not in control:
            yield levels.difference([i], control)


def _versus_last(levels: Levels) -> Contrasts:
    return _versus_control(levels, len(levels) - 1)


def _consecutive(levels: Levels) -> Contrasts:
    for i in range(1, len(levels)):
        yield levels.difference([i], [i - 1])


def _mean_changes(levels: Levels) -> Contrasts:
    for i in range(1, len(levels)):
        _, coefficients = levels.difference(range(i, len(levels)), range(i))
        yield f"{levels.names[i - 1]}|{levels.names[i]}", coefficients


def _effects(levels: Levels) -> Contrasts:
    for i, name in enumerate(levels.names):
        yield f"{name} effect", levels.mean_of([i]) - 1 / len(levels)


def _deleted_effects(levels: Levels) -> Contrasts:
    for name, coefficients in _effects(levels):
        yield name, coefficients * len(levels) / (len(levels) - 1)


def _helmert(levels: Levels) -> Contrasts:
    for i in range(1, len(levels)):
        yield f"{levels.names[i]} vs earlier", i * levels.difference([i], range(i))[1]


def _identity(levels: Levels) -> Contrasts:
    yield from zip(levels.names, np.eye(len(levels)), strict=True)


def _polynomials(levels: Levels) -> Contrasts:
    """The smallest whole numbers, as Fisher and Yates tabulate them, from the exact recurrence."""
    count = len(levels)
    centred = np.array([Fraction(2 * i - count + 1, 2) for i in range(count)])
    previous, current = centred**0, centred
    for degree in range(1, min(levels.max_degree, count - 1) + 1):
        multiple = math.lcm(*(value.denominator for value in current))
        whole = [int(value * multiple) for value in current]
        name = _DEGREES[degree - 1] if degree <= len(_DEGREES) else f"degree {degree}"
        yield name, np.array(whole, dtype=float) / math.gcd(*whole)
        weight = Fraction(degree**2 * (count**2 - degree**2), 4 * (4 * degree**2 - 1))
        previous, current = current, centred * current - weight * previous


class ContrastFamily(NamedTuple):
    contrasts: Callable[[Levels], Contrasts]
    adjust: str
    description: str
    options: tuple[str, ...] = ()
    is_pairwise: bool = False


_PAIRWISE = ContrastFamily(_pairwise, "tukey", "pairwise differences", is_pairwise=True)
_CONTROL = ContrastFamily(
    _versus_control, "dunnettx", "differences from control", ("ref", "reverse")
)
FAMILIES = {
    "pairwise": _PAIRWISE,
    "tukey": _PAIRWISE,
    "revpairwise": _PAIRWISE._replace(contrasts=_reverse_pairwise),
    "trt.vs.ctrl": _CONTROL,
    "trt.vs.ctrl1": _CONTROL,
    "trt.vs.ctrlk": _CONTROL._replace(contrasts=_versus_last),
    "dunnett": _CONTROL,
    "consec": ContrastFamily(
        _consecutive, "mvt", "changes between consecutive levels", ("reverse",)
    ),
    "mean_chg": ContrastFamily(_mean_changes, "mvt", "mean after minus mean before", ("reverse",)),
    "poly": ContrastFamily(_polynomials, "none", "polynomial contrasts", ("max_degree",)),
    "eff": ContrastFamily(_effects, "fdr", "differences from grand mean"),
    "del.eff": ContrastFamily(_deleted_effects, "fdr", "differences from mean of others"),
    "helmert": ContrastFamily(_helmert, "none", "Helmert contrasts"),
    "identity": ContrastFamily(_identity, "none", "Identity"),
}
