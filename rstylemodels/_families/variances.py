"""Variance functions, each with the deviance and the range of means that follow from it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from rstylemodels._base.arrays import FloatArray

_TINY = float(np.finfo(float).tiny)


@dataclass(frozen=True)
class Variance:
    name: str
    canonical_link: str

    def of(self, mu: FloatArray) -> FloatArray:
        raise NotImplementedError

    def derivatives(self, mu: FloatArray) -> list[FloatArray]:
        """The first three, each divided by the variance."""
        raise NotImplementedError

    def unit_deviance(self, y: FloatArray, mu: FloatArray) -> FloatArray:
        raise NotImplementedError

    def allows(self, mu: FloatArray) -> bool:
        raise NotImplementedError


@dataclass(frozen=True)
class PowerVariance(Variance):
    exponent: float

    def of(self, mu: FloatArray) -> FloatArray:
        return mu**self.exponent

    def derivatives(self, mu: FloatArray) -> list[FloatArray]:
        factors = np.cumprod(self.exponent - np.arange(3))
        return [f / mu**k if f else np.zeros_like(mu) for k, f in enumerate(factors, 1)]

    def unit_deviance(self, y: FloatArray, mu: FloatArray) -> FloatArray:
        if self.exponent == 0:
            return (y - mu) ** 2
        if self.exponent == 1:
            return 2 * (y * np.log(np.fmax(y / mu, _TINY)) - (y - mu))  # fmax passes over 0/0
        if self.exponent == 2:
            return np.maximum(2 * ((y - mu) / mu - np.log(np.where(y == 0, 1, y) / mu)), 0)
        if self.exponent == 3:
            return (y - mu) ** 2 / (y * mu**2)
        rest = 2 - self.exponent
        cross = mu**rest * (1 / rest - y / (mu * (rest - 1)))
        return np.maximum(2 * (y**rest / (rest * (rest - 1)) + cross), 0)

    def allows(self, mu: FloatArray) -> bool:
        return self.exponent == 0 or bool(mu.min() > 0)


class BinomialVariance(Variance):
    def of(self, mu: FloatArray) -> FloatArray:
        return mu * (1 - mu)

    def derivatives(self, mu: FloatArray) -> list[FloatArray]:
        variance = self.of(mu)
        return [(1 - 2 * mu) / variance, -2 / variance, np.zeros_like(mu)]

    def unit_deviance(self, y: FloatArray, mu: FloatArray) -> FloatArray:
        failures = 1 - y
        if not np.any(y * failures):  # plain zeros and ones need one logarithm, not two
            return -2 * np.log(np.abs(failures - mu))
        return 2 * (_x_log_ratio(y, mu) + _x_log_ratio(failures, 1 - mu))

    def allows(self, mu: FloatArray) -> bool:
        return bool(mu.min() > 0 and mu.max() < 1)


@dataclass(frozen=True)
class NegativeBinomialVariance(Variance):
    theta: float

    def of(self, mu: FloatArray) -> FloatArray:
        return mu * (1 + mu / self.theta)

    def derivatives(self, mu: FloatArray) -> list[FloatArray]:
        half_bend = 1 / (mu * (self.theta + mu))
        return [(self.theta + 2 * mu) * half_bend, 2 * half_bend, np.zeros_like(mu)]

    def unit_deviance(self, y: FloatArray, mu: FloatArray) -> FloatArray:
        return 2 * (_x_log_ratio(y, mu) - (y + self.theta) * np.log1p((y - mu) / (mu + self.theta)))

    def allows(self, mu: FloatArray) -> bool:
        return bool(mu.min() > 0)


def _x_log_ratio(x: FloatArray, mu: FloatArray) -> FloatArray:
    return x * np.log(np.maximum(x / mu, _TINY))


VARIANCES = {
    variance.name: variance
    for variance in (
        PowerVariance("constant", "identity", 0),
        PowerVariance("mu", "log", 1),
        PowerVariance("mu^2", "inverse", 2),
        PowerVariance("mu^3", "1/mu^2", 3),
        BinomialVariance("mu(1-mu)", "logit"),
    )
}
