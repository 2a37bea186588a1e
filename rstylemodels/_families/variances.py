"""Variance functions, each with the deviance and the range of means that follow from it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from rstylemodels._base.arrays import FloatArray

_TINY = float(np.finfo(float).tiny)


@dataclass(frozen=True)
class Variance(ABC):
    canonical_link: str = ""
    exponent: float | None = None  # if the variance is a power of the mean

    @abstractmethod
    def of(self, mu: FloatArray) -> FloatArray:
        """The variance at a scale of 1."""

    @abstractmethod
    def derivatives(self, mu: FloatArray) -> list[FloatArray]:
        """The first three, each divided by the variance."""

    @abstractmethod
    def unit_deviance(self, y: FloatArray, mu: FloatArray) -> FloatArray:
        """Twice the integral of (y - t) / V(t), from `mu` to `y`."""

    def allows(self, mu: FloatArray) -> bool:
        return self.exponent == 0 or bool(mu.min() > 0)


@dataclass(frozen=True)
class PowerVariance(Variance):
    exponent: float = 0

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
        return 2 * (x_log_ratio(y, mu) + x_log_ratio(failures, 1 - mu))

    def allows(self, mu: FloatArray) -> bool:
        return bool(mu.min() > 0 and mu.max() < 1)


def x_log_ratio(x: FloatArray, mu: FloatArray) -> FloatArray:
    return x * np.log(np.maximum(x / mu, _TINY))


VARIANCES = {
    "constant": PowerVariance("identity", 0),
    "mu": PowerVariance("log", 1),
    "mu^2": PowerVariance("inverse", 2),
    "mu^3": PowerVariance("1/mu^2", 3),
    "mu(1-mu)": BinomialVariance("logit"),
}
