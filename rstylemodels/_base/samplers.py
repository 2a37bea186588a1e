"""Samplers that reject some of their draws, compiled so as to read the stream one number at a time.

`state` is the twister's 624 words and its position. Short names are those of the papers.
"""

from __future__ import annotations

import math
from typing import Any, cast

import numpy as np
from numba.extending import register_jitable

from rstylemodels._base.arrays import FloatArray, IntArray
from rstylemodels._base.jit import F, kernel, subroutine, unsigned

_LOG_TWO = math.log(2)
_ROOT_TWO_PI = math.sqrt(2 * math.pi)
# By a uniform's first eight bits: a power of two that takes it to 1 or more, and the log of half that.
_DOUBLINGS = np.array([9 - top.bit_length() for top in range(256)])
_LIFTS, _LIFT_LOGS = 2.0**_DOUBLINGS, np.cumsum([0] + [_LOG_TWO] * 8)[_DOUBLINGS - 1]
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
# The tables of Ahrens and Dieter's two papers of 1982.
_GAMMA_Q = (2.424e-4, 2.4511e-4, -7.388e-5, 0.00144121, 0.00801191, 0.02083148, 0.04166669, 0.0)
_GAMMA_A = (0.1233795, -0.1367177, 0.1423657, -0.1662921, 0.2000062, -0.250003, 0.3333333, 0.0)
_POISSON_A = (0.125006, -0.1384794, 0.1421878, -0.1661269, 0.2000118, -0.2500068, 0.3333333, -0.5)
_STIRLING = (0.0, 0.0, 0.0, 140.0, -99.0, 132.0, -462.0, 13860.0)
# fmt: on


def _inlined(function: F) -> F:
    """A subroutine so short that calling it would cost more than its work."""
    return cast(F, register_jitable(_nrt=False, forceinline=True, error_model="numpy")(function))


@_inlined
def _polynomial(c: Any, x: float) -> float:
    """Of eight coefficients, by Horner's rule."""
    head = ((c[0] * x + c[1]) * x + c[2]) * x + c[3]
    return float((((head * x + c[4]) * x + c[5]) * x + c[6]) * x + c[7])


@subroutine
def _twisted(word: int, following: int, distant: int) -> int:
    joined = (word & 0x80000000) | (following & 0x7FFFFFFF)
    return distant ^ (joined >> 1) ^ (-(joined & 1) & 0x9908B0DF)


@subroutine
def _twist(state: IntArray) -> None:
    """The next 624 words (Matsumoto and Nishimura 1998)."""
    for i in range(227):
        state[i] = _twisted(state[i], state[i + 1], state[i + 397])
    for i in range(396):
        state[i + 227] = _twisted(state[i + 227], state[i + 228], state[i])
    state[623] = _twisted(state[623], state[0], state[396])
    state[624] = 0


@_inlined
def _uniform(state: IntArray) -> float:
    if state[624] == 624:
        _twist(state)
    word = state[state[624] & 1023]
    state[624] += 1
    word ^= word >> 11
    word ^= (word << 7) & 0x9D2C5680
    word ^= (word << 15) & 0xEFC60000
    word ^= word >> 18
    return float(max(word * 2.0**-32, 0.5 / (2.0**32 - 1)))


@_inlined
def _normal(state: IntArray) -> float:
    coarse = int(_uniform(state) * 2**27)
    p = (coarse + _uniform(state)) / 2**27
    q = p - 0.5
    if abs(q) <= 0.425:
        r = 0.180625 - q * q
        return q * _polynomial(_CENTRE[0], r) / _polynomial(_CENTRE[1], r)
    r = math.sqrt(-math.log(min(p, 1 - p)))
    ratio, r = (_TAIL, r - 1.6) if r <= 5 else (_FAR_TAIL, r - 5)
    return math.copysign(_polynomial(ratio[0], r) / _polynomial(ratio[1], r), q)


@_inlined
def _exponential(state: IntArray) -> float:
    """Ahrens and Dieter (1972), algorithm SA."""
    u = _uniform(state)
    u, whole = u * _LIFTS[unsigned(u * 256)], _LIFT_LOGS[unsigned(u * 256)]
    while u <= 1:
        u, whole = 2 * u, whole + _LOG_TWO
    u -= 1
    if u <= _LOG_TWO:
        return whole + u
    least = _uniform(state)
    for k in range(1, len(_EXPONENTIAL_SUMS)):
        least = min(least, _uniform(state))
        if u <= _EXPONENTIAL_SUMS[k]:
            break
    return whole + least * _LOG_TWO


@kernel
def exponentials(state: IntArray, out: FloatArray) -> None:
    for i in range(len(out)):
        out[i] = _exponential(state)


@kernel
def gammas(state: IntArray, out: FloatArray, shapes: FloatArray) -> None:
    for i in range(len(out)):
        a = shapes[min(i, len(shapes) - 1)]
        out[i] = _large_gamma(state, a) if a >= 1 else _small_gamma(state, a) if a else 0.0


@_inlined
def _small_gamma(state: IntArray, a: float) -> float:
    """Ahrens and Dieter (1974), algorithm GS."""
    b = 1 + a / math.e
    while True:
        p = b * _uniform(state)
        x = math.exp(math.log(p) / a) if p < 1 else -math.log((b - p) / a)
        if _exponential(state) >= (x if p < 1 else (1 - a) * math.log(x)):
            return x


@_inlined
def _large_gamma(state: IntArray, a: float) -> float:
    """Ahrens and Dieter (1982), algorithm GD: the square of a nearly normal variate."""
    s, t = math.sqrt(a - 0.5), _normal(state)
    x = s + t / 2
    if t >= 0:
        return x * x
    u = _uniform(state)
    if (5.656854 - 12 * s) * u <= t * t * t:
        return x * x
    if x > 0 and math.log(1 - u) <= _gamma_log_quotient(a, s, t):
        return x * x
    if a <= 3.686:
        b, sigma, c = 0.463 + s + 0.178 * (a - 0.5), 1.235, 0.195 / s - 0.079 + 0.16 * s
    elif a <= 13.022:
        b, sigma, c = 1.654 + 0.0076 * (a - 0.5), 1.68 / s + 0.275, 0.062 / s + 0.024
    else:
        b, sigma, c = 1.77, 0.75, 0.1515 / s
    while True:
        e = _exponential(state)
        u = 2 * _uniform(state) - 1
        t = b + math.copysign(sigma * e, u)
        if t >= -0.71874483771719:
            q = _gamma_log_quotient(a, s, t)
            if q > 0 and c * abs(u) <= math.expm1(q) * math.exp(e - t * t / 2):
                return (s + t / 2) ** 2


@subroutine
def _gamma_log_quotient(a: float, s: float, t: float) -> float:
    q0, v = _polynomial(_GAMMA_Q, 1 / a), t / (2 * s)
    if abs(v) <= 0.25:
        return q0 + t * t / 2 * _polynomial(_GAMMA_A, v)
    return q0 - s * t + t * t / 4 + (2 * a - 1) * math.log(1 + v)


@_inlined
def _count_up_to(sums: FloatArray, size: int, u: float) -> int:
    """Unlike a search, a count has no branch to mispredict."""
    count = 0
    for j in range(size):
        count += sums[j] <= u
    return count


@kernel
def poissons(state: IntArray, out: IntArray, means: FloatArray) -> None:
    """Ahrens and Dieter (1982), algorithm PD. Small means search a table that grows as needed."""
    sums, tabled, known, term = np.empty(36), -1.0, 0, 0.0
    for i in range(len(out)):
        mu = means[min(i, len(means) - 1)]
        if mu >= 10 or mu == 0:
            out[i] = _large_poisson(state, mu) if mu else 0
            continue
        if mu != tabled:
            tabled, known, term = mu, 0, math.exp(-mu)
            sums[0] = term
        k = 36
        while k == 36:
            u = _uniform(state)
            k = _count_up_to(sums, known + 1, u)
            if k > known:
                while known < 35 and sums[known] <= u:
                    known += 1
                    term *= mu / known
                    sums[known] = sums[known - 1] + term
                k = known + (sums[known] <= u)
        out[i] = k


@_inlined
def _large_poisson(state: IntArray, mu: float) -> float:
    s = math.sqrt(mu)
    k = np.floor(mu + s * _normal(state))
    if k >= np.floor(mu - 1.1484):
        return float(k)
    if k >= 0:
        u = _uniform(state)
        if 6 * mu * mu * u >= (mu - k) ** 3:
            return float(k)
        px, py, fx, fy = _poisson_densities(mu, k)
        if fy * (1 - u) <= py * math.exp(px - fx):
            return float(k)
    while True:
        e = _exponential(state)
        u = 2 * _uniform(state) - 1
        t = 1.8 + math.copysign(e, u)
        if t > -0.6744:
            k = np.floor(mu + s * t)
            px, py, fx, fy = _poisson_densities(mu, k)
            if 0.1069 / mu * abs(u) <= py * math.exp(px + e) - fy * math.exp(fx + e):
                return float(k)


@subroutine
def _poisson_densities(mu: float, k: float) -> tuple[float, float, float, float]:
    """Procedure F: the chance of k is py exp(px), and the discrete normal's is fy exp(fx)."""
    if k < 10:
        px, py = -mu, mu**k / math.gamma(k + 1)
    else:
        delta, v = 1 / (12 * k), (mu - k) / k
        delta -= 4.8 * delta**3
        near = abs(v) <= 0.25
        px = k * v * v * _polynomial(_POISSON_A, v) if near else k * math.log(1 + v) - (mu - k)
        px, py = px - delta, 1 / (_ROOT_TWO_PI * math.sqrt(k))
    b1 = 1 / (24 * mu)
    b2 = 0.3 * b1 * b1
    c3 = b1 * b2 / 7
    c = (0.0, 0.0, 0.0, 0.0, c3, b2 - 15 * c3, b1 - 6 * b2 + 45 * c3, 1 - b1 + 3 * b2 - 15 * c3)
    square = (k - mu + 0.5) ** 2 / mu
    return px, py, -square / 2, _polynomial(c, square) / (_ROOT_TWO_PI * math.sqrt(mu))


@kernel
def binomials(state: IntArray, out: IntArray, sizes: FloatArray, chances: FloatArray) -> None:
    """Kachitvichyanukul and Schmeiser (1988): BINV for a mean under 30, and BTPE from there."""
    sums, tabled, known, term, hat = np.empty(112), (-1, 0.0), 0, 0.0, _binomial_hat(60, 0.5)
    for i in range(len(out)):
        n, chance = int(sizes[min(i, len(sizes) - 1)]), chances[min(i, len(chances) - 1)]
        p = min(chance, 1 - chance)
        if n * p == 0:
            k = 0
        elif n == 1:
            k = int(_uniform(state) >= 1 - p)
        elif n * p >= 30:
            if (n, p) != tabled:
                tabled, hat = (n, p), _binomial_hat(n, p)
            k = _large_binomial(state, n, p, hat)
        else:
            if (n, p) != tabled:
                tabled, known, term = (n, p), 0, (1 - p) ** n
                sums[0] = term
            k, odds = 112, p / (1 - p)
            while k == 112:
                u = _uniform(state)
                k = _count_up_to(sums, known + 1, u)
                if k > known:
                    while known < 111 and sums[known] <= u:
                        known += 1
                        term *= odds * (n + 1) / known - odds
                        sums[known] = sums[known - 1] + term
                    k = known + (sums[known] <= u)
        out[i] = n - k if chance > 0.5 else k


@subroutine
def _binomial_hat(n: int, p: float) -> tuple[float, ...]:
    """A triangle, two parallelograms and two exponential tails, with their running areas."""
    peak, q = n * p + p, 1 - p
    middle = int(peak) + 0.5
    p1 = int(2.195 * math.sqrt(n * p * q) - 4.6 * q) + 0.5
    left, right, c = middle - p1, middle + p1, 0.134 + 20.5 / (15.3 + int(peak))
    a, b = (peak - left) / (peak - left * p), (right - peak) / (right * q)
    left_rate, right_rate = a * (1 + a / 2), b * (1 + b / 2)
    p2 = p1 * (1 + 2 * c)
    p3 = p2 + c / left_rate
    return middle, c, left_rate, right_rate, p1, p2, p3, p3 + c / right_rate


@_inlined
def _large_binomial(state: IntArray, n: int, p: float, hat: tuple[float, ...]) -> int:
    middle, c, left_rate, right_rate, p1, p2, p3, p4 = hat
    left, right = middle - p1, middle + p1
    while True:
        u = _uniform(state) * p4
        v = _uniform(state)
        if u <= p1:
            return int(middle - p1 * v + u)
        if u <= p2:
            x = left + (u - p1) / c
            k, v = int(x), v * c + 1 - abs(middle - x) / p1
        elif u <= p3:
            k, v = int(left + math.log(v) / left_rate), v * (u - p2) * left_rate
        else:
            k, v = int(right - math.log(v) / right_rate), v * (u - p3) * right_rate
        if 0 < v <= 1 and 0 <= k <= n and _is_under_binomial(n, p, k, v):
            return k


@subroutine
def _is_under_binomial(n: int, p: float, k: int, v: float) -> bool:
    """Whether `v` is at most the chance of `k` over that of the mode."""
    mode, spread, odds = int(n * p + p), n * p * (1 - p), p / (1 - p)
    gap = abs(k - mode)
    if gap <= 20 or gap >= spread / 2 - 1:
        ratio = 1.0
        for j in range(min(k, mode) + 1, max(k, mode) + 1):
            ratio *= odds * (n + 1) / j - odds
        return v <= (ratio if k > mode else 1 / ratio)
    slack = gap / spread * ((gap * (gap / 3 + 0.625) + 1 / 6) / spread + 0.5)
    excess = math.log(v) + gap * gap / (2 * spread)
    if abs(excess) > slack:
        return excess < 0
    x, f, z, w = k + 1.0, mode + 1.0, n + 1.0 - mode, n + 1.0 - k
    bound = (f - 0.5) * math.log(f / x) + (z - 0.5) * math.log(z / w)
    bound += (k - mode) * math.log(w * odds / x)
    for term in (x, f, z, w):
        bound += _polynomial(_STIRLING, 1 / term**2) / term / 166320
    return math.log(v) <= bound
