"""R's operators on values, with R's rules for missing values."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from rstylemodels._base.arrays import FloatArray
from rstylemodels._base.errors import did_you_mean
from rstylemodels._base.memory import require_memory
from rstylemodels._formula.values import (
    Factor,
    Logical,
    Matrix,
    Value,
    common_length,
    is_missing,
    logical,
    to_factor,
    to_numbers,
    to_text,
    to_vector,
)

_ARITHMETIC = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": np.power}
_ARITHMETIC |= {"%%": np.mod, "%/%": np.floor_divide}
_COMPARISONS = {"<": np.less, ">": np.greater, "<=": np.less_equal, ">=": np.greater_equal}
_COMPARISONS |= {"==": np.equal, "!=": np.not_equal}


def unary(operator: str, value: Value) -> Value:
    if operator == "!":
        return logical(to_vector(value) == 0, is_missing(value))
    return elementwise(np.negative if operator == "-" else np.positive, value)


def binary(operator: str, left: Value, right: Value) -> Value:
    if operator == "%in%":
        return _membership(left, right)
    common_length([left, right])
    if operator in _ARITHMETIC:
        return elementwise(_ARITHMETIC[operator], left, right)
    if operator in _COMPARISONS:
        first, second = _comparable(operator, left, right)
        return logical(_COMPARISONS[operator](first, second), np.isnan(first) | np.isnan(second))
    if operator == ":":
        return _colon(left, right)
    if operator in ("&&", "||"):
        raise ValueError(f"{operator} takes single values. Use {operator[0]} for columns.")
    first, second = to_vector(left), to_vector(right)
    if operator == "&":
        false = (first == 0) | (second == 0)
        return logical(~false, ~false & (np.isnan(first) | np.isnan(second)))
    true = (np.abs(first) > 0) | (np.abs(second) > 0)
    return logical(true, ~true & (np.isnan(first) | np.isnan(second)))


def elementwise(function: Callable[..., FloatArray], *values: Value) -> Value:
    """Apply to vectors; beside a matrix, a vector runs down each column."""
    common_length(values)
    arrays = [to_numbers(value) for value in values]
    matrices = [value for value in values if isinstance(value, Matrix)]
    if not matrices:
        return function(*arrays)
    widest = max(matrices, key=lambda matrix: len(matrix.names))
    return Matrix(function(*(a if a.ndim > 1 else a[:, None] for a in arrays)), widest.names)


def _comparable(operator: str, left: Value, right: Value) -> tuple[FloatArray, FloatArray]:
    """Both sides as numbers that compare as the sides themselves do."""
    factors = [side for side in (left, right) if isinstance(side, Factor)]
    if not factors:
        return to_vector(left), to_vector(right)
    sides = to_factor(left), to_factor(right)
    levels = tuple(dict.fromkeys(sides[0].levels + sides[1].levels))
    if operator not in ("==", "!="):
        levels = _ranking(operator, factors, levels)
    first, second = (s.recoded(levels).by_level(np.arange(len(levels)), np.nan) for s in sides)
    return first, second


def _ranking(operator: str, factors: list[Factor], labels: tuple[str, ...]) -> tuple[str, ...]:
    if ordered := next((factor for factor in factors if factor.ordered), None):
        if unknown := [label for label in labels if label not in ordered.levels]:
            hint = did_you_mean(unknown[0], ordered.levels)
            raise ValueError(f"{unknown[0]!r} is not a level of the ordered factor.{hint}")
        return ordered.levels
    if len(factors) == 2 and all(factor.is_text for factor in factors):
        return to_text(Factor(np.arange(len(labels)), labels)).levels
    raise ValueError(f"{operator} needs numbers or an ordered factor, not levels without an order.")


def _membership(items: Value, table: Value) -> Logical:
    first, second = _comparable("==", items, table)
    return Logical((np.isin(first, second) | np.isnan(first) & np.isnan(second).any()) * 1.0)


def _colon(left: Value, right: Value) -> Value:
    if isinstance(left, Factor) and isinstance(right, Factor):
        return crossed([left, right], ":", first_fastest=False)
    start, stop = to_vector(left), to_vector(right)
    if len(start) != 1 or len(stop) != 1:
        raise ValueError("inside a function, a:b is a range of numbers. For a product write a * b.")
    return steps(start[0], stop[0], 1.0 if stop[0] >= start[0] else -1.0)


def steps(start: float, stop: float, step: float) -> FloatArray:
    count = (stop - start) / step if stop != start else 0.0
    if not (math.isfinite(count) and count >= 0):
        raise ValueError(f"steps of {step:g} don't lead from {start:g} to {stop:g}.")
    require_memory(count, "the sequence")
    values = start + step * np.arange(math.floor(count + 1e-10) + 1)
    return np.minimum(values, stop) if step > 0 else np.maximum(values, stop)


def crossed(factors: list[Factor], separator: str, first_fastest: bool) -> Factor:
    """A level for every combination of the factors' levels."""
    common_length(factors)
    require_memory(20 * math.prod(len(f.levels) for f in factors), "crossing these factors")
    codes, levels = factors[0].codes.astype(np.int64), factors[0].levels
    for factor in factors[1:]:
        missing = (codes < 0) | (factor.codes < 0)
        if first_fastest:
            codes = codes + len(levels) * factor.codes.astype(np.int64)
            levels = tuple(a + separator + b for b in factor.levels for a in levels)
        else:
            codes = codes * len(factor.levels) + factor.codes
            levels = tuple(a + separator + b for a in levels for b in factor.levels)
        codes[missing] = -1
    return Factor(codes, ()).relabelled(levels)
