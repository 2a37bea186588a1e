"""R's operators on values, with R's rules for missing values."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from rstylemodels._base.arrays import FloatArray
from rstylemodels._base.errors import did_you_mean
from rstylemodels._formula.precision import WHOLE_ARITHMETIC, remainders_of, whole_arithmetic
from rstylemodels._formula.times import clock_among, on_clock, time_sum
from rstylemodels._formula.values import (
    Factor,
    Logical,
    Long,
    Matrix,
    Operand,
    Time,
    Value,
    common_length,
    is_missing,
    logical,
    to_factor,
    to_numbers,
    to_text,
    to_vector,
)
from rstylemodels._runtime.memory import require_memory

_ARITHMETIC = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": np.power}
_ARITHMETIC |= {"%%": np.mod, "%/%": np.floor_divide}
_COMPARISONS = {"<": np.less, ">": np.greater, "<=": np.less_equal, ">=": np.greater_equal}
_COMPARISONS |= {"==": np.equal, "!=": np.not_equal}


def unary(operator: str, value: Operand) -> Operand:
    if operator == "!":
        return logical(to_vector(value) == 0, is_missing(value))
    if isinstance(value, Long):
        return binary(operator, np.zeros(1), value)
    return elementwise(np.negative if operator == "-" else np.positive, value)


def binary(operator: str, left: Operand, right: Operand) -> Operand:
    if operator == "%in%":
        return _membership(left, right)
    common_length([left, right])
    if operator in _ARITHMETIC:
        return _arithmetic(operator, left, right)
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


def _arithmetic(operator: str, left: Operand, right: Operand) -> Operand:
    sides = left, right
    if any(isinstance(side, Matrix) for side in sides):
        return elementwise(_ARITHMETIC[operator], *sides)
    if operator in ("+", "-") and (clock := clock_among(sides)):
        return time_sum(operator, left, right, clock)
    result = elementwise(_ARITHMETIC[operator], *sides)
    if operator in WHOLE_ARITHMETIC and any(isinstance(side, Long) for side in sides):
        return whole_arithmetic(operator, left, right, result)
    return result


def picking(function: Callable[..., FloatArray], *values: Operand) -> Operand:
    """Apply a function that only picks among its arguments, so that times and digits survive."""
    if clock := clock_among(values):
        return Time(function(*(on_clock(value, clock).values for value in values)), clock)
    result = function(*map(to_numbers, values))
    if not any(isinstance(value, Long) for value in values):
        return result
    return Long(result, np.nan_to_num(function(*map(remainders_of, values))))


def distinct(value: Operand) -> Operand:
    """A set, which needs neither the order of its rows nor their repeats."""
    if isinstance(value, Matrix):
        return value
    if isinstance(value, Factor):
        return value.with_codes(np.unique(value.codes))
    keys = value.keys() if isinstance(value, Long) else to_vector(value)
    return value[np.unique(keys, return_index=True)[1]]


def elementwise(function: Callable[..., FloatArray], *values: Operand) -> Value:
    """Apply to vectors; beside a matrix, a vector runs down each column."""
    common_length(values)
    arrays = [to_numbers(value) for value in values]
    matrices = [value for value in values if isinstance(value, Matrix)]
    if not matrices:
        return function(*arrays)
    widest = max(matrices, key=lambda matrix: len(matrix.names))
    return Matrix(function(*(a if a.ndim > 1 else a[:, None] for a in arrays)), widest.names)


def _comparable(operator: str, left: Operand, right: Operand) -> tuple[FloatArray, FloatArray]:
    """Both sides as numbers that compare as the sides themselves do."""
    if clock := clock_among([left, right]):
        return on_clock(left, clock).values, on_clock(right, clock).values
    if isinstance(left, Long) and isinstance(right, Long):
        return left.keys(), right.keys()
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


def _membership(items: Operand, table: Operand) -> Logical:
    first, second = _comparable("==", items, table)
    return Logical((np.isin(first, second) | np.isnan(first) & np.isnan(second).any()) * 1.0)


def _colon(left: Operand, right: Operand) -> Operand:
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
