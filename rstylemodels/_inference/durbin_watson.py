"""The null distribution of Durbin and Watson's statistic, e'Ae / e'e.

Each function takes an orthonormal basis of the model's columns, transposed, and gives the
probabilities below and above the statistic.
"""

from __future__ import annotations

import math

import numpy as np
from scipy import linalg, special

from rstylemodels._base.arrays import FloatArray
from rstylemodels._runtime.memory import require_memory


def normal_tails(statistic: float, basis: FloatArray) -> tuple[float, float]:
    """With the exact mean and variance (Durbin and Watson 1971, section 3)."""
    width, count = basis.shape
    df = count - width
    differences = np.diff(basis)
    projected = differences @ differences.T  # Q'AQ
    applied = np.diff(differences, prepend=0, append=0)  # AQ, but for its sign
    trace = 2 * (count - 1) - np.trace(projected)
    trace_of_square = 2 * (3 * count - 4) - 2 * np.vdot(applied, applied) + np.sum(projected**2)
    mean = trace / df
    variance = 2 * (trace_of_square - trace * mean) / (df * (df + 2))
    z = (statistic - mean) / math.sqrt(variance)
    return float(special.ndtr(z)), float(special.ndtr(-z))


def exact_tails(statistic: float, basis: FloatArray) -> tuple[float, float]:
    require_memory(4 * basis.shape[1] ** 2, f"exact=True on {basis.shape[1]:,} rows")
    differences = np.diff(linalg.qr(basis.T)[0][:, len(basis) :], axis=0)
    weights = np.linalg.eigvalsh(differences.T @ differences) - statistic
    if weights.sum() > 0:  # the smaller tail is the one to compute
        below = _probability_negative(weights)
        return below, 1 - below
    above = _probability_negative(-weights)
    return 1 - above, above


def _probability_negative(weights: FloatArray) -> float:
    """That a weighted sum of squared standard normal variables is below zero.

    The moment generating function is inverted along a line through the saddlepoint (Rice 1980),
    where the integrand has one sign near its peak. So a tiny probability keeps its digits.
    """
    from scipy import integrate, optimize

    if weights.min() >= 0:
        return 0.0
    scaled = weights / -weights.min()  # so that the function exists for s between 0 and 1

    def log_integrand(s: complex) -> complex:
        return complex(-0.5 * np.log(1 + s * scaled).sum() - np.log(s))

    search = optimize.minimize_scalar(lambda s: log_integrand(s).real, bounds=(0, 1))
    saddlepoint = float(search.x)
    peak = log_integrand(saddlepoint).real
    curvature = 0.5 * np.sum((scaled / (1 + saddlepoint * scaled)) ** 2) + saddlepoint**-2
    spread = curvature**-0.5

    def integrand(t: float) -> float:
        return float(np.exp(log_integrand(complex(saddlepoint, spread * t)) - peak).real)

    area = integrate.quad(integrand, 0, math.inf, epsabs=0, epsrel=1e-9, limit=200)[0]
    return float(math.exp(peak) * spread * area / math.pi)
