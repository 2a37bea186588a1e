"""Mathematics, summaries and sequences."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from rstylemodels._base.arrays import FloatArray
from rstylemodels._base.errors import counted, warn
from rstylemodels._formula.functions.merging import ByMoments, Merge, Refused
from rstylemodels._formula.functions.registry import Site, integer, register, scalar, switch
from rstylemodels._formula.operators import elementwise, picking, steps
from rstylemodels._formula.times import clock_among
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
    text_of,
    to_factor,
    to_numbers,
    to_vector,
)
from rstylemodels._r.numbers import rounded, signif
from rstylemodels._runtime.memory import require_memory

_MATHEMATICS: dict[str, Any] = {
    **{name: getattr(np, name) for name in "log2 log10 log1p exp expm1 sqrt abs sign".split()},
    **{name: getattr(np, name) for name in "sin cos tan sinh cosh tanh floor trunc".split()},
    **{f"a{name}": getattr(np, f"arc{name}") for name in "sin cos tan sinh cosh tanh".split()},
    "ceiling": np.ceil,
    "plogis": special.expit,
    "qlogis": special.logit,
}


def _mathematical(function: Callable[..., FloatArray], x: Value, *, site: Site) -> Value:
    result = elementwise(function, x)
    if lost := np.count_nonzero(is_missing(result) & ~is_missing(x)):
        warn(f"{site.node.text} is undefined (NaN) in {counted(lost, 'row')}.")
    return result


for _name, _function in _MATHEMATICS.items():
    register(_name)(functools.partial(_mathematical, _function))


@register("I", "offset")
def _as_is(x: Operand) -> Operand:
    return x


@register("log")
def _log(x: Value, base: Value | None = None, *, site: Site) -> Value:
    if base is None:
        return _mathematical(np.log, x, site=site)
    radix = scalar(base, "base")
    exact = {2: np.log2, 10: np.log10}.get(radix)  # type: ignore[call-overload]
    return _mathematical(exact or (lambda v: np.log(v) / np.log(radix)), x, site=site)


@register("atan2")
def _atan2(y: Value, x: Value) -> Value:
    return elementwise(np.arctan2, y, x)


@register("round")
def _round(x: Value, digits: Value | int = 0) -> Value:
    decimals = min(max(round(scalar(digits, "digits")), -300), 300)
    return elementwise(lambda values: rounded(values, decimals), x)


@register("signif")
def _signif(x: Value, digits: Value | int = 6) -> Value:
    count = min(integer(digits, "digits", 1), 17)
    return elementwise(np.vectorize(lambda v: signif(v, count), otypes=[float]), x)


def _parallel(
    plain: np.ufunc, skipping: np.ufunc, *values: Operand, na_rm: Value | bool = False
) -> Operand:
    pair = skipping if switch(na_rm, "na.rm") else plain
    common_length(values)
    apply = picking if clock_among(values) else elementwise
    return apply(lambda *arrays: functools.reduce(pair, arrays), *values)


register("pmin")(functools.partial(_parallel, np.minimum, np.fmin))
register("pmax")(functools.partial(_parallel, np.maximum, np.fmax))


@register("is.na")
def _is_na(x: Value) -> Value:
    return Logical(is_missing(x) * 1.0)


@register("xor")
def _xor(x: Value, y: Value) -> Value:
    common_length([x, y])
    return logical((to_vector(x) != 0) != (to_vector(y) != 0), is_missing(x) | is_missing(y))


@register("ifelse")
def _ifelse(test: Value, yes: Operand, no: Operand) -> Operand:
    """A factor gives its labels here, where R gives its codes."""
    common_length([test, yes, no])
    condition, unknown = to_vector(test) != 0, is_missing(test)
    if isinstance(yes, Factor) or isinstance(no, Factor):
        first = to_factor(yes)
        second = to_factor(no).extending(first.levels)
        codes = np.where(unknown, -1, np.where(condition, first.codes, second.codes))
        return text_of(codes, second.levels)
    values = picking(
        lambda first, second: np.where(unknown, np.nan, np.where(condition, first, second)),
        *(to_vector(side) if isinstance(side, Matrix) else side for side in (yes, no)),
    )
    return Logical(to_vector(values)) if _all_logical(yes, no) else values


def _all_logical(*values: Operand) -> bool:
    """A bare NA is logical too."""
    kinds = [isinstance(v, Logical) for v in values if len(v) != 1 or not is_missing(v)[0]]
    return bool(kinds) and all(kinds)


@register("c")
def _combine(*values: Operand) -> Operand:
    if any(isinstance(value, Factor) for value in values) and not clock_among(values):
        levels: tuple[str, ...] = ()
        codes = []
        for value in values:
            factor = to_factor(value).extending(levels)
            levels = factor.levels
            codes.append(factor.codes)
        return text_of(np.concatenate(codes), levels)
    numbers = picking(lambda *arrays: np.concatenate([a.ravel(order="F") for a in arrays]), *values)
    return Logical(to_vector(numbers)) if _all_logical(*values) else numbers


@register("seq")
def _seq(
    from_: Value | None = None,
    to: Value | None = None,
    by: Value | None = None,
    length_out: Value | None = None,
) -> Value:
    if to is None and by is None and length_out is None:
        from_, to = None, from_
    start = 1.0 if from_ is None else scalar(from_, "from")
    step = None if by is None else scalar(by, "by")
    if length_out is None:
        stop = 1.0 if to is None else scalar(to, "to")
        return steps(start, stop, step or (0.0 if step == 0 else 1.0 if stop >= start else -1.0))
    count = integer(length_out, "length.out", 0)
    require_memory(count, "the sequence")
    if to is None or from_ is None:
        offsets = (1.0 if step is None else step) * np.arange(count)
        return start + offsets if to is None else scalar(to, "to") - offsets[::-1]
    if step is not None:
        raise ValueError("give at most three of from, to, by and length.out.")
    return np.linspace(start, scalar(to, "to"), count)


def _summarised(
    function: Callable[..., Any], x: Operand, na_rm: Value | bool = False, *, site: Site
) -> Operand:
    """A summary of the training rows, so that a prediction never depends on its batch."""

    def compute() -> FloatArray | Long:
        values = to_numbers(x).ravel()
        present = values[~np.isnan(values)]
        if len(present) < len(values) and not switch(na_rm, "na.rm"):
            raise ValueError("there are missing values, so the result is NA. Add na.rm = TRUE.")
        if not len(present):
            raise ValueError("there are no values.")
        if isinstance(x, Long) and function in _EXTREMES:
            keys = np.atleast_1d(function(x.keys()[~np.isnan(values)]))
            return Long(keys.real.copy(), keys.imag.copy())
        return np.atleast_1d(np.asarray(function(present), dtype=float))

    summary = site.learn(compute)
    if isinstance(x, Time) and site.node.name not in ("var", "sd"):
        return Time(to_vector(summary), x.clock)
    return summary


def _of_all(function: Any, *values: Value, na_rm: Value | bool = False, site: Site) -> Operand:
    return _summarised(function, _combine(*values), na_rm, site=site)


def _variance(values: FloatArray) -> float:
    return float(np.var(values, ddof=1)) if len(values) > 1 else np.nan


def _range(values: Any) -> Any:
    return np.array([values.min(), values.max()])


_EXTREMES = np.min, np.max, _range
_VARIANCE = ByMoments(lambda m: m.squares / (m.n - 1))
_SD = ByMoments(lambda m: np.sqrt(m.squares / (m.n - 1)))
register("median", merge=Refused())(functools.partial(_summarised, np.median))
register("var", merge=_VARIANCE)(functools.partial(_summarised, _variance))
register("sd", merge=_SD)(functools.partial(_summarised, lambda v: np.sqrt(_variance(v))))
register("min", merge=Merge())(functools.partial(_of_all, np.min))
register("max", merge=Merge())(functools.partial(_of_all, np.max))
register("sum", merge=ByMoments(lambda m: m.n * m.mean))(functools.partial(_of_all, np.sum))
register("range", merge=Merge())(functools.partial(_of_all, _range))


@register("mean", merge=ByMoments(lambda m: m.mean))
def _mean(x: Value, trim: Value | float = 0, na_rm: Value | bool = False, *, site: Site) -> Operand:
    share = min(max(scalar(trim, "trim"), 0.0), 0.5)

    def trimmed(values: FloatArray) -> Any:
        cut = min(int(len(values) * share), (len(values) - 1) // 2)
        return np.mean(np.sort(values)[cut:-cut] if cut else values)

    return _summarised(trimmed, x, na_rm, site=site)


@register("quantile", merge=Refused())
def _quantile(
    x: Value, probs: Value | None = None, na_rm: Value | bool = False, *, site: Site
) -> Operand:
    shares = np.linspace(0, 1, 5) if probs is None else to_vector(probs)
    if not np.all((shares >= 0) & (shares <= 1)):
        raise ValueError("probs must lie from 0 to 1.")
    return _summarised(lambda values: np.quantile(values, shares), x, na_rm, site=site)
