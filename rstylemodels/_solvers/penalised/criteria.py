"""GCV, UBRE, REML and ML, with their gradients and Hessians."""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np

from rstylemodels._base.arrays import FloatArray
from rstylemodels._solvers.penalised.matrices import invert
from rstylemodels._solvers.penalised.theta import differences
from rstylemodels._solvers.penalised.trial import Trial


class PredictionError(Trial):
    """GCV if the scale is unknown, and UBRE if it is known."""

    @property
    def name(self) -> str:  # type: ignore[override]
        return "GCV" if self.problem.scale is None else "UBRE"

    @cached_property
    def score(self) -> float:
        count, scale, deviance = self.engine.count, self.problem.scale, self.fit.deviance
        charge = self.problem.gamma * self.edf
        if scale is not None:
            return float((deviance + 2 * scale * charge) / count - scale)
        return count * deviance / (count - charge) ** 2 if count - charge > 1e-8 else math.inf

    @property
    def deviance_slope(self) -> float:
        return 1 / self.engine.count if self.problem.scale else self.score / self.fit.deviance

    @property
    def magnitude(self) -> float:
        spread = self.problem.scale or self.fit.deviance / (self.engine.count - self.edf)
        return float(abs(self.score) + spread)

    @cached_property
    def derivatives(self) -> tuple[FloatArray, FloatArray]:
        count, scale, deviance = self.engine.count, self.problem.scale, self.fit.deviance
        d1, d2 = self._deviance_derivatives()
        t1, t2 = (self.problem.gamma * part for part in self._edf_derivatives())
        if scale is not None:
            return (d1 + 2 * scale * t1) / count, (d2 + 2 * scale * t2) / count
        rest, mixed = count - self.problem.gamma * self.edf, np.outer(d1, t1)
        gradient = d1 + 2 * deviance * t1 / rest
        hessian = d2 + 2 * (mixed + mixed.T + deviance * (t2 + 3 * np.outer(t1, t1) / rest)) / rest
        return gradient * count / rest**2, hessian * count / rest**2

    def _deviance_derivatives(self) -> tuple[FloatArray, FloatArray]:
        slope = -2 * self.penalty @ self.fit.coefficients
        bend = (
            2 * self.coefficient_derivatives @ self.fit.information @ self.coefficient_derivatives.T
        )
        return self.coefficient_derivatives @ slope, bend + self.second_moves @ slope

    def _edf_derivatives(self) -> tuple[FloatArray, FloatArray]:
        """The edf is the number of coefficients less trace(P S), for P the inverse below."""
        inverse, own = self.expected_inverse, self.penalty_slopes
        is_same = inverse is self.fit.inverse
        slopes = self.hessian_slopes if is_same else self.information_slopes(expected=True)
        shrunk = self.coordinates.penalty_times(self.weights.sum(axis=0), inverse) @ inverse
        mixed = slopes.pair_traces(inverse, inverse, own) - slopes.pair_traces(
            shrunk, inverse, slopes
        )
        bends, traces = self.trace_bends(shrunk, expected=True), own.traces(inverse)
        return slopes.traces(shrunk) - traces, mixed + mixed.T + bends - np.diag(traces)


class Reml(Trial):
    """Minus the Laplace approximate restricted likelihood."""

    name = "REML"

    @cached_property
    def scale(self) -> float:
        return self.problem.scale or math.exp(self.position[-1])

    @property
    def flat_count(self) -> int:
        """How many coefficients are integrated out under a flat prior. mgcv counts aliased ones."""
        return int(min(self.coordinates.null_dimension, self.engine.count - 1))

    @property
    def _curvature(self) -> tuple[FloatArray, float]:
        """The inverse and log determinant of the Hessian, over what is integrated out."""
        return self.fit.inverse, self.fit.log_determinant - 2 * self.coordinates.log_jacobian

    @cached_property
    def _saturated(self) -> tuple[float, float, float]:
        return self.engine.saturated(self.scale)  # type: ignore[no-any-return]

    @cached_property
    def _prior(self) -> tuple[float, FloatArray, FloatArray]:
        return self.coordinates.log_determinant(self.weights)

    @cached_property
    def _roughness(self) -> float:
        return float(self.fit.coefficients @ self.penalty @ self.fit.coefficients)

    @property
    def flat_term(self) -> float:
        return self.flat_count * math.log(2 * math.pi * self.scale / self.problem.gamma)

    def score_with(self, deviance: float, saturated: float) -> float:
        loss = (deviance + self._roughness) / (2 * self.scale) - saturated
        volume = self._curvature[1] - self._prior[0] - self.flat_term
        return float(loss / self.problem.gamma + volume / 2)

    @cached_property
    def score(self) -> float:
        return self.score_with(self.fit.deviance, self._saturated[0])

    @property
    def deviance_slope(self) -> float:
        return 1 / (2 * self.scale * self.problem.gamma)

    @property
    def magnitude(self) -> float:
        return abs(self.score) + abs(math.log(self.scale))

    @cached_property
    def derivatives(self) -> tuple[FloatArray, FloatArray]:
        gradient, hessian = (part / self.problem.gamma for part in self._loss_derivatives())
        gradient[-1] -= self.flat_count / 2
        if count := self.thetas.stop:
            inverse, slopes, free = self._curvature[0], self.hessian_slopes, self.problem.free
            gradient[:count] += slopes.traces(inverse) / 2
            volume = self.trace_bends(inverse, False) - slopes.pair_traces(inverse, inverse, slopes)
            hessian[:count, :count] += volume / 2
            gradient[self.own] -= self._prior[1][free] / 2
            hessian[self.own, self.own] -= self._prior[2][np.ix_(free, free)] / 2
        size = len(self.position)
        return gradient[:size], hessian[:size, :size]

    def _loss_derivatives(self) -> tuple[FloatArray, FloatArray]:
        """Of minus the penalised log likelihood at its optimum. The log scale comes last."""
        own, thetas, scale = self.own, self.thetas, self.scale
        gradient, hessian = np.zeros(thetas.stop + 1), np.zeros((thetas.stop + 1,) * 2)
        gradient[own] = self.pulls[own] @ self.fit.coefficients / (2 * scale)
        hessian[own, own], hessian[own, -1] = np.diag(gradient[own]), -gradient[own]
        if self.problem.theta_count:
            first, second = self._theta_derivatives()
            gradient[thetas] = first[:, 0] / (2 * scale) - first[:, 1]
            hessian[thetas, thetas] = second[..., 0] / (2 * scale) - second[..., 1]
            hessian[thetas, -1] = -first[:, 0] / (2 * scale) - first[:, 2]
        hessian[:-1, :-1] += self.coefficient_derivatives @ self.pulls.T / scale
        misfit = (self.fit.deviance + self._roughness) / (2 * scale)
        _, slope, bend = self._saturated
        gradient[-1], hessian[-1] = -misfit - slope, np.append(hessian[:-1, -1], misfit - bend)
        return gradient, hessian

    def _theta_derivatives(self) -> tuple[FloatArray, FloatArray]:
        """Of the deviance, the saturated likelihood, and its slope in the log scale."""
        family, response = self.engine.family, self.engine.response
        mu = family.link_function.inverse(self.fit.eta)
        return differences(
            lambda f: np.array([f.misfit(response, mu), *f.saturated(response, self.scale)[:2]]),
            family,
            np.array([self.fit.deviance, *self._saturated[:2]]),
        )


class MaximumLikelihood(Reml):
    """Only the penalised coefficients are integrated out."""

    name = "ML"
    flat_count = 0

    @cached_property
    def _curvature(self) -> tuple[FloatArray, float]:
        span = self.coordinates.penalised_span
        inverse, log_determinant = invert(span.T @ (self.fit.information + self.penalty) @ span)
        return span @ inverse @ span.T, log_determinant
