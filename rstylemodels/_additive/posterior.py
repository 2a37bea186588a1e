"""The covariance and the degrees of freedom of a fitted additive model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from rstylemodels._additive.criteria import Point, Reml
from rstylemodels._additive.estimate import Estimate
from rstylemodels._additive.penalties import Penalty
from rstylemodels._base.arrays import FloatArray
from rstylemodels._fit.least_squares import triangular_inverse


@dataclass(frozen=True, eq=False)
class Posterior:
    """In mgcv's coefficients."""

    scale: float
    rank: int
    information: FloatArray  # X'WX
    covariance: FloatArray  # Bayesian, for the smoothing parameters as estimated
    corrected: FloatArray | None  # allowing for their uncertainty; REML only

    @cached_property
    def influence(self) -> FloatArray:
        """Maps unpenalised estimates to penalised ones. Its diagonal is the edf."""
        return self.covariance @ self.information / self.scale

    @property
    def edf(self) -> FloatArray:
        return np.diag(self.influence)

    @cached_property
    def test_edf(self) -> FloatArray:
        """mgcv's edf1: a larger count that allows for smoothing bias."""
        return 2 * self.edf - np.einsum("ij,ji->i", self.influence, self.influence)

    @property
    def corrected_edf(self) -> FloatArray:
        """mgcv's edf2, which AIC charges: it allows for the choice of smoothness."""
        if self.corrected is None:
            return self.edf
        edf = np.einsum("ij,ji->i", self.corrected, self.information) / self.scale
        return min(edf, self.test_edf, key=np.sum)


def posterior(estimate: Estimate, penalties: Sequence[Penalty]) -> Posterior:
    point = estimate.point
    coordinates = point.problem.coordinates
    to_model, scale = coordinates.to_model, point.problem.scale or _estimated_scale(estimate)
    covariance = to_model @ point.expected_inverse @ to_model.T * scale
    information = estimate.information
    corrected = None
    if isinstance(point, Reml) and len(point.problem.free):
        corrected = covariance + _smoothing_uncertainty(point, penalties, information, scale)
    return Posterior(scale, coordinates.width, information, covariance, corrected)


def _estimated_scale(estimate: Estimate) -> float:
    """Pearson's estimate, with the correction of Fletcher (2012, Biometrika 99, 230-237)."""
    family, response = estimate.point.problem.family, estimate.point.problem.response
    mu = family.link_function.inverse(estimate.eta)
    residuals, variance = response.y - mu, family.variance_function
    pearson = response.weights @ (residuals**2 / variance.of(mu))
    skew = max(-0.9, float(np.mean(variance.derivatives(mu)[0] * residuals)))
    return float(pearson / (len(response) - estimate.point.edf) / (1 + skew))


def _smoothing_uncertainty(
    point: Point, penalties: Sequence[Penalty], information: FloatArray, scale: float
) -> FloatArray:
    """The two corrections of Wood, Pya and Säfken (2016, JASA 111, 1548-1563), equation 7."""
    count = len(point.problem.free)
    values, vectors = np.linalg.eigh(point.derivatives[1])
    vectors, values = vectors[:count], np.maximum(values, 0)
    moves = point.problem.coordinates.to_model @ point.moves.T @ vectors
    through_mean = (
        moves * np.divide(1, values, out=np.zeros(len(values)), where=values > 0) @ moves.T
    )

    scaled = np.zeros((len(penalties), *information.shape))
    for stack, penalty, parameter in zip(scaled, penalties, point.parameters, strict=True):
        stack[penalty.span, penalty.span] = parameter * penalty.matrix
    factor, failed = lapack.dpotrf(information + scaled.sum(axis=0))
    if failed:
        return through_mean
    root = triangular_inverse(factor)
    # A weak prior on the log parameters keeps this finite where the criterion is flat.
    directions = np.einsum(
        "kj,kab->jab", vectors / np.sqrt(values + 0.1), scaled[point.problem.free]
    )
    whitened = np.triu(root.T @ directions @ root)
    whitened[:, *np.diag_indices(len(root))] /= 2
    root_slopes = root @ whitened
    return through_mean + scale * np.sum(root_slopes @ root_slopes.transpose(0, 2, 1), axis=0)
