"""Learn how to turn one column into numeric ones with nothing missing."""

from __future__ import annotations

import re
from dataclasses import dataclass
from itertools import compress

import numpy as np

from rstylemodels._base.arrays import FloatArray, IntArray
from rstylemodels._formula.values import Factor, Value, to_vector

CODES = ("clean", "isBAD", "lev", "catP", "catN", "catB", "catD")
IMPACT_CODES = ("catN", "catB", "catD")  # these read the outcome
_LEAST_SMOOTHING = 2e-4  # keeps the log odds of a pure level finite


@dataclass(frozen=True, eq=False)
class Rules:
    kind: str  # "Z", "N" or "C": no outcome, a number, or two classes
    codes: tuple[str, ...]
    min_fraction: float
    smoothing: float
    rare_count: int


@dataclass(frozen=True, eq=False)
class Coding:
    """A column's levels as slots: missing, each common level, and last the rare and the new."""

    levels: tuple[str, ...]

    def slots(self, column: Factor) -> IntArray:
        slot_of = dict(zip(self.levels, range(1, len(self.levels) + 1), strict=True))
        return column.by_level([slot_of.get(v, len(slot_of) + 1) for v in column.levels], 0)


@dataclass(frozen=True, eq=False)
class Treatment:
    source: str
    code: str
    name: str
    table: FloatArray  # a value for each slot, the slot that is indicated, or the mean that fills holes
    coding: Coding | None = None

    @property
    def level(self) -> str:
        """The level that an indicator marks; blank for the missing and the rare."""
        levels = self.coding.levels if self.coding else ()
        slot = int(self.table[0])
        return levels[slot - 1] if 0 < slot <= len(levels) else ""

    def apply(self, values: FloatArray | IntArray) -> FloatArray:
        """From a number's values, or a factor's slots."""
        if self.code == "clean":
            return np.where(np.isfinite(values), values, self.table[0])
        if self.code == "isBAD":
            return 1.0 - np.isfinite(values)
        return (values == self.table[0]).astype(float) if self.code == "lev" else self.table[values]


def learn(
    source: str, column: Value, y: FloatArray, weights: FloatArray, rules: Rules
) -> list[Treatment]:
    """Every treatment of the column that `rules` allow."""
    if isinstance(column, Factor):
        found = _for_levels(source, column, y, weights, rules)
    else:
        values = to_vector(column)
        good = np.isfinite(values)
        mean = np.array([np.average(values[good], weights=weights[good]) if good.any() else 0.0])
        found = [
            Treatment(source, "clean", source, mean),
            Treatment(source, "isBAD", f"{source}_isBAD", mean),
        ]
    return [treatment for treatment in found if treatment.code in rules.codes]


def _for_levels(
    source: str, column: Factor, y: FloatArray, weights: FloatArray, rules: Rules
) -> list[Treatment]:
    coding = Coding(tuple(compress(column.levels, (column.counts() > rules.rare_count).tolist())))
    slots, size = coding.slots(column), len(coding.levels) + 2
    mass = np.bincount(slots, weights, size)
    tables = {"catP": mass / mass.sum()} | _impacts(slots, mass, y, weights, rules)
    # With two levels, these say no more than the indicators do.
    found = [
        Treatment(source, code, f"{source}_{code}", t, coding)
        for code, t in tables.items()
        if np.count_nonzero(mass) > 2 or "lev" not in rules.codes
    ]
    for slot in np.flatnonzero(
        (mass > 0) & (mass >= rules.min_fraction * mass.sum()) & ("lev" in rules.codes)
    ):
        label = (
            "NA"
            if slot == 0
            else "rare"
            if slot == size - 1
            else re.sub(r"[\W_]+", "_", f"x {coding.levels[slot - 1]}")
        )
        found.append(Treatment(source, "lev", f"{source}_lev_{label}", np.array([slot]), coding))
    return found


def _impacts(
    slots: IntArray, mass: FloatArray, y: FloatArray, weights: FloatArray, rules: Rules
) -> dict[str, FloatArray]:
    """Each level's effect on the outcome, shrunk by `smoothing` rows of no effect. A new level has none."""
    if rules.kind == "Z":
        return {}
    mean, size = np.average(y, weights=weights), len(mass)
    if rules.kind == "C":
        extra, hits = max(rules.smoothing, _LEAST_SMOOTHING), np.bincount(slots, weights * y, size)
        odds = (hits + extra * mean + 1e-300) / (
            np.bincount(slots, weights * (1 - y), size) + extra * (1 - mean) + 1e-300
        )
        return {
            "catB": np.log(odds * (1 - mean) / mean) * (mass > 0)
            if 0 < mean < 1
            else np.zeros(size)
        }
    excess = np.bincount(slots, weights * (y - mean), size)
    counts, divisor = np.bincount(slots, minlength=size), np.where(mass > 0, mass, 1)
    squares = np.bincount(slots, weights * (y - mean - (excess / divisor)[slots]) ** 2, size)
    spreads = np.sqrt(squares / divisor * counts / np.maximum(counts - 1, 1))
    return {
        "catN": excess / (divisor + rules.smoothing),
        "catD": np.where(counts > 1, spreads, spreads.max()),
    }
