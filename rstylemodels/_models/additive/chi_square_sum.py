"""The distribution of a weighted sum of chi-squared variables.

The characteristic function is inverted numerically, by the method of Davies (1980, Applied
Statistics 29, 323-333). Its accuracy is absolute, 2e-5 as in mgcv, so far tails come out as zero.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

_ACCURACY = 2e-5
_MOST_TERMS = 100_000


def upper_tail(weights: Sequence[float], df: Sequence[float], value: float) -> float:
    """The probability that the sum exceeds `value`."""
    form = _Form(list(zip(weights, df, strict=True)), value)
    if form.is_far_out:
        return 0.0
    return min(max(1 - form.distribution(), 0.0), 1.0)


def _exp(x: float) -> float:
    return 0.0 if x < -50 else math.exp(x)


class _Form:
    def __init__(self, terms: list[tuple[float, float]], value: float) -> None:
        self.terms, self.value = terms, value
        self.normal_variance = 0.0  # of the normal terms added to speed convergence

    @property
    def is_far_out(self) -> bool:
        """Whether Chernoff's bound puts the tail so far below the accuracy that it would be zero."""
        u = 0.4 / max(weight for weight, _ in self.terms)
        return sum(-df * math.log1p(-2 * u * w) for w, df in self.terms) / 2 - u * self.value < -25

    def distribution(self) -> float:
        accuracy = _ACCURACY
        sd = math.sqrt(sum(2 * n * w * w for w, n in self.terms))
        limit = self._truncation(16 / sd, accuracy / 2)
        if self.value and max(abs(w) for w, _ in self.terms) > 0.07 * sd:
            variance = accuracy / 4 / self._smoothing_error(self.value)
            if variance and self._truncation_error(limit, variance) < accuracy / 5:
                self.normal_variance += variance
                limit = self._truncation(limit, accuracy / 4)
        accuracy /= 2
        integral = 0.0
        budget = float(_MOST_TERMS)
        up, down = 4.5 / sd, -4.5 / sd
        while True:
            (top, up), (bottom, down) = self._cutoff(accuracy, up), self._cutoff(accuracy, down)
            if not bottom <= self.value <= top:
                return float(self.value > top)
            interval = 2 * math.pi / max(top - self.value, self.value - bottom)
            count, coarse_count = limit / interval, 3 / math.sqrt(accuracy)
            # Where very many terms are needed, a coarse integration takes over the long tail.
            coarse_interval = limit / round(coarse_count)
            period = 2 * math.pi / coarse_interval
            if count <= 1.5 * coarse_count or period <= abs(self.value) or coarse_count > budget:
                break
            errors = sum(self._smoothing_error(self.value + side * period) for side in (-1, 1))
            if not (variance := 0.33 * accuracy / (1.1 * errors)):
                break
            integral += self._integral(round(coarse_count), coarse_interval, variance)
            budget -= coarse_count
            self.normal_variance += variance
            limit = self._truncation(limit, 0.67 * accuracy / 4)
            accuracy *= 0.67 * 0.75
        return 0.5 - integral - self._integral(round(min(count, 20 * _MOST_TERMS)), interval, None)

    def _integral(self, count: int, interval: float, complement: float | None) -> float:
        u = (np.arange(count + 1) + 0.5) * interval
        phase, log_modulus = -u * self.value, -self.normal_variance * u**2 / 2
        for weight, df in self.terms:
            phase += df * np.arctan(2 * weight * u) / 2
            log_modulus -= df * np.log1p((2 * weight * u) ** 2) / 4
        heights = np.exp(log_modulus) / u
        if complement is not None:
            heights *= -np.expm1(-complement * u**2 / 2)
        return float(np.sin(phase) @ heights) * interval / math.pi

    def _tail_bound(self, u: float) -> tuple[float, float]:
        """Chernoff's bound on a tail, and the point where that tail begins."""
        point = u * self.normal_variance
        exponent = u * point
        for weight, df in self.terms:
            x = 2 * u * weight
            point += df * weight / (1 - x)
            exponent += df * (x / (1 - x) + math.log1p(-x))
        return _exp(-exponent / 2), point

    def _cutoff(self, accuracy: float, u: float) -> tuple[float, float]:
        """A point with less than `accuracy` beyond it, on the side of `u`, and the `u` used."""
        weights = [0.0, *(weight for weight, _ in self.terms)]
        pole = 2 * (max(weights) if u > 0 else min(weights))
        mean = sum(weight * df for weight, df in self.terms)
        inner_u, inner = 0.0, mean
        while (found := self._tail_bound(u / (1 + u * pole)))[0] > accuracy:
            inner_u, inner, u = u, found[1], 2 * u
        outer = found[1]
        while (inner - mean) / (outer - mean) < 0.9:
            middle = (inner_u + u) / 2
            bound, point = self._tail_bound(middle / (1 + middle * pole))
            if bound > accuracy:
                inner_u, inner = middle, point
            else:
                u, outer = middle, point
        return outer, u

    def _truncation_error(self, u: float, more_variance: float) -> float:
        """The least of Davies's three bounds on what stopping the integral at `u` leaves out."""
        normal = (self.normal_variance + more_variance) * u * u
        small, large, large_exact, large_df = 2 * normal, 0.0, 0.0, 0.0
        for weight, df in self.terms:
            x = (2 * u * weight) ** 2
            if x > 1:
                large, large_exact = large + df * math.log(x), large_exact + df * math.log1p(x)
                large_df += df
            else:
                small += df * math.log1p(x)
        modulus = _exp(-(small + large_exact) / 4) / math.pi
        by_power = 2 * _exp(-(small + large) / 4) / math.pi / large_df if large_df else 1.0
        by_modulus = 2.5 * modulus if large_exact + small > 1 else 1.0
        by_normal = modulus / (normal / 2) if normal / 2 > modulus else 1.0
        return min(by_power, by_modulus, by_normal)

    def _truncation(self, u: float, accuracy: float) -> float:
        """About the least point at which the integral may stop."""
        if self._truncation_error(u / 4, 0) > accuracy:
            while self._truncation_error(u, 0) > accuracy:
                u *= 4
        else:
            u /= 4
            while self._truncation_error(u / 4, 0) <= accuracy:
                u /= 4
        for divisor in (2, 1.4, 1.2, 1.1):
            if self._truncation_error(u / divisor, 0) <= accuracy:
                u /= divisor
        return u

    def _smoothing_error(self, x: float) -> float:
        """The error at `x` for each unit of normal variance added; infinite if it has no bound."""
        distance, df_beyond = abs(x), 0.0
        terms = sorted(self.terms, key=lambda term: abs(term[0]))
        for i, (weight, df) in enumerate(terms):
            if (aligned := weight * math.copysign(1, x)) > 0:
                left, floor = distance - aligned * df, aligned * 8 / math.log(2)
                if left <= floor:
                    distance = min(distance, floor)
                    df_beyond = (distance - left) / aligned + sum(n for _, n in terms[i + 1 :])
                    break
                distance = left
        return math.inf if df_beyond > 100 else 2 ** (df_beyond / 4) / (math.pi * distance**2)
