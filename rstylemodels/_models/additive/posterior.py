"""The covariance and the degrees of freedom of a fitted additive model."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from rstylemodels._base.arrays import FloatArray
from rstylemodels._families.base import BaseFamily
from rstylemodels._formula.design import Design
from rstylemodels._models.regression.aliasing import Aliasing
from rstylemodels._solvers.blocks import map_blocks
from rstylemodels._solvers.least_squares import triangular_inverse
from rstylemodels._solvers.penalised.coordinates import Coordinates
from rstylemodels._solvers.penalised.criteria import Reml
from rstylemodels._solvers.penalised.estimate import Estimate, Task
from rstylemodels._solvers.penalised.penalties import Penalties


@dataclass(frozen=True, eq=False)
class Smoothness:
    """What the search found. Derivatives are by the log smoothing parameters, theta and log scale."""

    penalties: Penalties
    parameters: FloatArray
    method: str  # "GCV", "UBRE", "REML", "ML" or "fREML"
    score: float
    gradient: FloatArray
    hessian: FloatArray
    steps: int
    likelihood_scale: float | None  # None unless the method is a likelihood
    is_nested: bool  # whether the criterion was the model's own, and not a working model's
    coefficient_derivatives: FloatArray  # a column for each parameter but the scale
    prior_precision: float = 0.1  # of the log smoothing parameters, in `Posterior.corrected`


@dataclass(frozen=True, eq=False)
class Posterior:
    """In mgcv's coefficients."""

    smoothness: Smoothness
    scale: float
    scale_is_known: bool
    rank: int
    information: FloatArray  # X'WX
    covariance: FloatArray  # Bayesian, for the smoothing parameters as estimated
    aliasing: Aliasing | None = None

    @cached_property
    def influence(self) -> FloatArray:
        """Maps unpenalised estimates to penalised ones. Its diagonal is the edf."""
        return self.covariance @ self.information / self.scale

    @cached_property
    def edf(self) -> FloatArray:
        return np.einsum("ij,ij->i", self.covariance, self.information) / self.scale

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

    @cached_property
    def corrected(self) -> FloatArray | None:
        """With the corrections of Wood, Pya and Säfken (2016), equation 7. bam has only the first."""
        found = self.smoothness
        if found.likelihood_scale is None or not len(found.penalties.free):
            return None
        values, vectors = np.linalg.eigh(found.hessian)
        values = np.maximum(values, 0)
        jacobian = found.coefficient_derivatives @ vectors[: found.coefficient_derivatives.shape[1]]
        variances = np.divide(1, values, out=np.zeros(len(values)), where=values > 0)
        corrected = self.covariance + jacobian * variances @ jacobian.T
        if not found.is_nested:
            return corrected
        # A weak prior on the log parameters keeps the second finite where the criterion is flat.
        sp_root = vectors[: len(found.penalties.free)] / np.sqrt(values + found.prior_precision)
        return corrected + self._second_correction(sp_root)

    def _second_correction(self, sp_root: FloatArray) -> FloatArray | float:
        """`sp_root` is a square root of the covariance of the log smoothing parameters."""
        found = self.smoothness
        scaled = found.penalties.stack(found.parameters, len(self.information))
        factor, failed = lapack.dpotrf(self.information + scaled.sum(axis=0))
        if failed:
            return 0.0
        root = triangular_inverse(factor)
        whitened = np.triu(root.T @ np.tensordot(sp_root.T, scaled[found.penalties.free], 1) @ root)
        whitened[:, *np.diag_indices(len(root))] /= 2
        return self.scale * sum(derivative @ derivative.T for derivative in root @ whitened)


def posterior(
    task: Task[BaseFamily], estimate: Estimate[BaseFamily], prior_precision: float = 0.1
) -> Posterior:
    trial = estimate.search.trial
    coordinates = trial.coordinates
    gradient, hessian = (
        trial.derivatives if len(trial.position) else (np.empty(0), np.empty((0, 0)))
    )
    smoothness = Smoothness(
        penalties=task.penalties,
        parameters=trial.parameters,
        method=task.method if isinstance(trial, Reml) else trial.name,
        score=float(estimate.score),
        gradient=gradient,
        hessian=hessian,
        steps=estimate.search.steps,
        likelihood_scale=trial.scale if isinstance(trial, Reml) else None,
        is_nested=estimate.is_nested,
        coefficient_derivatives=coordinates.coefficients(trial.coefficient_derivatives.T),
        prior_precision=prior_precision,
    )
    return Posterior(
        smoothness=smoothness,
        scale=estimate.scale,
        scale_is_known=task.scale is not None,
        rank=coordinates.width,
        information=coordinates.information(trial.expected_information),
        covariance=coordinates.covariance(trial.expected_inverse) * estimate.scale,
        aliasing=_aliasing(task, coordinates),
    )


def _aliasing(task: Task[BaseFamily], coordinates: Coordinates) -> Aliasing | None:
    if coordinates.free_count == coordinates.null_dimension:
        return None
    squares = map_blocks(Design(task.layout, task.rows), lambda _, block: np.sum(block**2, axis=1))
    return Aliasing(*coordinates.undetermined(), np.sqrt(sum(squares) / len(task.rows)))
