"""Fit the coefficients for a given penalty, and say how the fit's weights respond to them."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from rstylemodels._additive.matrices import invert, weighted_cross_product
from rstylemodels._additive.weights import newton_weights, weight_derivatives
from rstylemodels._base.arrays import FloatArray
from rstylemodels._base.threads import parallel_map, row_blocks
from rstylemodels._fit.families import Family
from rstylemodels._fit.irls import starting_predictor, working_values
from rstylemodels._fit.response import Response

_MOST_ITERATIONS = 100


@dataclass(frozen=True, eq=False)
class InnerFit:
    coefficients: FloatArray
    deviance: float
    information: FloatArray  # half the deviance's Hessian
    inverse: FloatArray  # of the information plus the penalty
    log_determinant: float  # of that sum
    eta: FloatArray | None = None
    converged: bool = True
    next_step: FloatArray | None = None


class Engine(Protocol):
    """The data's side of the problem. W stands for Fisher's weights if `expected`, else Newton's."""

    def fit(self, penalty: FloatArray, start: FloatArray | None) -> InnerFit:
        """Raises `LinAlgError` if there is no fit at this penalty."""

    def expected_information(self, fit: InnerFit) -> FloatArray: ...

    def information_slopes(self, fit: InnerFit, moves: FloatArray, expected: bool) -> FloatArray:
        """The derivative of X'WX along each row of `moves`."""

    def information_bends(
        self, fit: InnerFit, moves: FloatArray, against: FloatArray, expected: bool
    ) -> tuple[FloatArray, FloatArray]:
        """The gradient of trace(`against` X'WX) by the coefficients, and its Hessian in `moves`."""


class LeastSquaresEngine:
    """With normal errors and the identity link, one triangle stands for all the rows."""

    def __init__(self, matrix: FloatArray, target: FloatArray) -> None:
        self.matrix, self.target = matrix, target
        self.information, self.moments = matrix.T @ matrix, matrix.T @ target

    def fit(self, penalty: FloatArray, start: FloatArray | None) -> InnerFit:
        inverse, log_determinant = invert(self.information + penalty)
        coefficients = inverse @ self.moments
        residuals = self.target - self.matrix @ coefficients
        return InnerFit(
            coefficients, float(residuals @ residuals), self.information, inverse, log_determinant
        )

    def expected_information(self, fit: InnerFit) -> FloatArray:
        return self.information

    def information_slopes(self, fit: InnerFit, moves: FloatArray, expected: bool) -> FloatArray:
        return np.zeros((len(moves), *self.information.shape))

    def information_bends(
        self, fit: InnerFit, moves: FloatArray, against: FloatArray, expected: bool
    ) -> tuple[FloatArray, FloatArray]:
        return np.zeros(len(against)), np.zeros((len(moves),) * 2)


class LikelihoodEngine:
    """Penalised IRLS by Newton's method, on the transposed model matrix."""

    def __init__(
        self, matrix: FloatArray, family: Family, response: Response, offset: FloatArray | None
    ) -> None:
        self.matrix, self.family, self.response = matrix, family, response
        self.offset = np.zeros(len(response)) if offset is None else offset
        self.blocks = row_blocks(len(response), 2 * len(matrix))

    def _summed(self, function: Callable[[slice, FloatArray], tuple[Any, ...]]) -> list[Any]:
        parts = parallel_map(lambda rows: function(rows, self.matrix[:, rows]), self.blocks)
        totals = list(next(parts))
        for part in parts:
            totals = [total + item for total, item in zip(totals, part, strict=True)]
        return totals

    def _expand(self, eta: FloatArray, expected: bool) -> tuple[float, FloatArray, FloatArray]:
        """The deviance at `eta`, the score, and the information."""
        family = self.family

        def visit(rows: slice, block: FloatArray) -> tuple[Any, ...]:
            response, mu = self.response[rows], family.link_function.inverse(eta[rows])
            if math.isinf(deviance := family.deviance(response, eta[rows], mu)):
                return deviance, 0.0, 0.0
            residuals, weights = working_values(family, response, eta[rows], mu)
            score = block @ (weights * residuals)
            if not (expected or family.is_canonical):
                weights = weights * newton_weights(family, eta[rows], mu, residuals)
            return deviance, score, weighted_cross_product(block, weights)

        deviance, score, information = self._summed(visit)
        return deviance, score, information

    def predictor(self, coefficients: FloatArray) -> FloatArray:
        return coefficients @ self.matrix + self.offset

    def _first_coefficients(self, penalty: FloatArray) -> tuple[FloatArray, FloatArray]:
        """One least-squares step from R's starting means, and a constant to fall back on."""
        link, eta = self.family.link_function, starting_predictor(self.family, self.response)
        residuals, weights = working_values(self.family, self.response, eta, link.inverse(eta))
        [information] = self._summed(lambda rows, x: (weighted_cross_product(x, weights[rows]),))
        targets = [eta + residuals, link.apply(np.array([self.response.mean]))]
        inverse = invert(information + penalty)[0]
        first, constant = (inverse @ (self.matrix @ (weights * (t - self.offset))) for t in targets)
        return first, constant

    def fit(self, penalty: FloatArray, start: FloatArray | None) -> InnerFit:
        trial, accepted = self._first_coefficients(penalty) if start is None else (start, start)
        best, fit = math.inf, None
        for _ in range(_MOST_ITERATIONS):
            eta = self.predictor(trial)
            deviance, score, information = self._expand(eta, expected=False)
            objective = deviance + float(trial @ penalty @ trial)
            if not objective < best * (1 + 1e-13):
                if fit is None and start is not None:
                    return self.fit(penalty, None)
                trial = (trial + accepted) / 2
                continue
            accepted, best = trial, objective
            try:
                inverse, log_determinant = invert(information + penalty)
            except np.linalg.LinAlgError:  # far from the optimum, Newton's weights can be negative
                information = self._expand(eta, expected=True)[2]
                inverse, log_determinant = invert(information + penalty)
            gradient = score - penalty @ accepted
            trial = accepted + inverse @ gradient
            done = gradient @ (trial - accepted) <= self.tolerance(objective)
            fit = InnerFit(
                accepted,
                deviance,
                information,
                inverse,
                log_determinant,
                eta,
                done,
                trial - accepted,
            )
            if done:
                break
        if fit is None:
            raise np.linalg.LinAlgError("no valid coefficients")
        return fit

    def tolerance(self, objective: float) -> float:
        """How little a further step may promise. Only a fixed scale gives an absolute floor."""
        return 1e-13 * objective + 1e-11 * self.family.has_fixed_scale

    def expected_information(self, fit: InnerFit) -> FloatArray:
        assert fit.eta is not None
        return fit.information if self.family.is_canonical else self._expand(fit.eta, True)[2]

    def _derivatives(
        self, fit: InnerFit, rows: slice, expected: bool
    ) -> tuple[FloatArray, FloatArray]:
        assert fit.eta is not None
        return weight_derivatives(self.family, self.response[rows], fit.eta[rows], expected)

    def information_slopes(self, fit: InnerFit, moves: FloatArray, expected: bool) -> FloatArray:
        def visit(rows: slice, block: FloatArray) -> tuple[FloatArray]:
            changes = moves @ block * self._derivatives(fit, rows, expected)[0]
            return (np.array([weighted_cross_product(block, change) for change in changes]),)

        return self._summed(visit)[0]

    def information_bends(
        self, fit: InnerFit, moves: FloatArray, against: FloatArray, expected: bool
    ) -> tuple[FloatArray, FloatArray]:
        def visit(rows: slice, block: FloatArray) -> tuple[FloatArray, FloatArray]:
            leverages = np.einsum("ij,ij->j", against @ block, block)
            first, second = self._derivatives(fit, rows, expected)
            shifts = moves @ block
            return block @ (leverages * first), (shifts * (leverages * second)) @ shifts.T

        gradient, hessian = self._summed(visit)
        return gradient, hessian
