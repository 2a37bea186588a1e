"""R's uniform, normal and exponential draws, one at a time, for compiled code.

NumPy's Mersenne Twister makes its words in blocks of 624. Each block is turned into draws at once,
which vectorises. `state` is a `BLOCK` record, NumPy's function for the next word, and its argument.
"""

from __future__ import annotations

import math
from typing import Any, TypeAlias

import numpy as np

from rstylemodels._r.urns import LEAST_UNIFORM
from rstylemodels._runtime.jit import apart, inlined, unsigned

State: TypeAlias = Any
BLOCK = np.dtype(
    [
        ("position", np.int64),
        ("uniforms", float, 624),  # one for each word
        ("uniform_count", np.int64),  # 0 until they are worked out
        ("normals", float, 624),  # the draw that would start at each word but the last
        ("normal_count", np.int64),
        ("probabilities", float, 624),  # from here on, room for _fill_normals to work in
        ("in_tails", np.uint64, 624),
        ("tails", float, 624),
    ],
    align=True,
)

_LOG_TWO = math.log(2)
# By a uniform's first eight bits: a power of two that takes it to 1 or more, and the log of half that.
_DOUBLINGS = np.array([9 - top.bit_length() for top in range(256)])
_POWERS_OF_TWO, _LOGS_OF_HALF = 2.0**_DOUBLINGS, np.cumsum([0] + [_LOG_TWO] * 8)[_DOUBLINGS - 1]
_EXPONENTIAL_SUMS = np.cumsum([_LOG_TWO**k / math.factorial(k) for k in range(1, 17)])

# Polynomials, with the highest power first. Wichura (1988), algorithm AS 241: three ratios.
# fmt: off
_CENTRE = (
    (2509.0809287301226727, 33430.575583588128105, 67265.770927008700853, 45921.953931549871457,
     13731.693765509461125, 1971.5909503065514427, 133.14166789178437745, 3.387132872796366608),
    (5226.495278852545925, 28729.085735721942674, 39307.89580009271061, 21213.794301586595867,
     5394.1960214247511077, 687.1870074920579083, 42.313330701600911252, 1.0),
)
_TAIL = (
    (7.7454501427834140764e-4, 0.0227238449892691845833, 0.24178072517745061177,
     1.27045825245236838258, 3.64784832476320460504, 5.7694972214606914055, 4.6303378461565452959,
     1.42343711074968357734),
    (1.05075007164441684324e-9, 5.475938084995344946e-4, 0.0151986665636164571966,
     0.14810397642748007459, 0.68976733498510000455, 1.6763848301838038494, 2.05319162663775882187,
     1.0),
)
_FAR_TAIL = (
    (2.01033439929228813265e-7, 2.71155556874348757815e-5, 0.0012426609473880784386,
     0.026532189526576123093, 0.29656057182850489123, 1.7848265399172913358, 5.4637849111641143699,
     6.6579046435011037772),
    (2.04426310338993978564e-15, 1.4215117583164458887e-7, 1.8463183175100546818e-5,
     7.868691311456132591e-4, 0.0148753612908506148525, 0.13692988092273580531,
     0.59983220655588793769, 1.0),
)
# fmt: on


@inlined
def polynomial(c: Any, x: float) -> float:
    """Of eight coefficients, by Horner's rule."""
    head = ((c[0] * x + c[1]) * x + c[2]) * x + c[3]
    return float((((head * x + c[4]) * x + c[5]) * x + c[6]) * x + c[7])


@apart
def _fill_uniforms(state: State) -> None:
    """From the rest of the generator's present block of words, or from its next."""
    block, next_word, address = state
    block.position %= 624
    for i in range(block.position, 624):
        block.uniforms[i] = max(next_word(address) * 2.0**-32, LEAST_UNIFORM)
    block.uniform_count = 624
    block.normal_count = 0


@inlined
def uniform(state: State) -> float:
    block = state[0]
    if block.position >= block.uniform_count:
        _fill_uniforms(state)
    block.position += 1
    return float(block.uniforms[unsigned(block.position - 1)])


@inlined
def normal(state: State) -> float:
    block = state[0]
    if block.position < block.normal_count:
        block.position += 2
        return float(block.normals[unsigned(block.position - 2)])
    return _first_normal(state)


@apart
def _first_normal(state: State) -> float:
    """The first draw that ends in a block. It may start in the block before."""
    coarse = uniform(state)
    p = _probability(coarse, uniform(state))
    _fill_normals(state[0])
    if _is_central(p):
        return _central_quantile(p)
    return math.copysign(_tail_quantile(_log_tail(p)), p - 0.5)


@apart
def _fill_normals(block: Any) -> None:
    """In short loops, none of which has a branch to mispredict."""
    normals, probabilities, in_tails, tails = (
        block.normals,
        block.probabilities,
        block.in_tails,
        block.tails,
    )
    for i in range(623):
        probabilities[i] = _probability(block.uniforms[i], block.uniforms[i + 1])
        normals[i] = _central_quantile(probabilities[i])
    count = 0
    for i in range(623):
        in_tails[unsigned(count)] = i
        count += not _is_central(probabilities[i])
    for j in range(count):
        tails[j] = _log_tail(probabilities[in_tails[j]])
    for j in range(count):
        tails[j] = _tail_quantile(tails[j])
    for j in range(count):
        normals[in_tails[j]] = math.copysign(tails[j], probabilities[in_tails[j]] - 0.5)
    block.normal_count = 623


@inlined
def _probability(coarse: float, fine: float) -> float:
    return float((np.floor(coarse * 2**27) + fine) / 2**27)


@inlined
def _is_central(p: float) -> bool:
    return abs(p - 0.5) <= 0.425


@inlined
def _central_quantile(p: float) -> float:
    q = p - 0.5
    r = 0.180625 - q * q
    return q * polynomial(_CENTRE[0], r) / polynomial(_CENTRE[1], r)


@inlined
def _log_tail(p: float) -> float:
    return math.log(min(p, 1 - p))


@inlined
def _tail_quantile(log_tail: float) -> float:
    r = math.sqrt(-log_tail)
    ratio, r = (_TAIL, r - 1.6) if r <= 5 else (_FAR_TAIL, r - 5)
    return polynomial(ratio[0], r) / polynomial(ratio[1], r)


@inlined
def exponential(state: State) -> float:
    """Ahrens and Dieter (1972), algorithm SA."""
    u = uniform(state)
    u, whole = u * _POWERS_OF_TWO[unsigned(u * 256)], _LOGS_OF_HALF[unsigned(u * 256)]
    while u <= 1:
        u, whole = 2 * u, whole + _LOG_TWO
    u -= 1
    if u <= _LOG_TWO:
        return whole + u
    least = uniform(state)
    for k in range(1, len(_EXPONENTIAL_SUMS)):
        least = min(least, uniform(state))
        if u <= _EXPONENTIAL_SUMS[k]:
            break
    return whole + least * _LOG_TWO
