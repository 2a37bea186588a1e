"""Fit the coefficients for a given penalty."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from rstylemodels._base.arrays import FloatArray
from rstylemodels._core.response import Response
from rstylemodels._families.families import Family
from rstylemodels._solvers.irls import starting_predictor, working_values
from rstylemodels._solvers.penalised.control import Control
from rstylemodels._solvers.penalised.deviance_derivatives import loss_derivatives
from rstylemodels._solvers.penalised.matrices import invert
from rstylemodels._solvers.penalised.model_matrix import ModelMatrix, RowBlock
from rstylemodels._solvers.penalised.reduction import Reduced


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
    clipping: float = 0.0  # the part of the deviance that the coefficients don't minimise


class LeastSquaresEngine:
    """With fixed weights, a few small matrices stand for all the rows."""

    def __init__(self, reduced: Reduced, to_model: FloatArray) -> None:
        self.reduced, self.count = reduced, reduced.count
        self.matrix, self.mixed = (
            reduced.triangle[:, :-1] @ to_model,
            reduced.mixed[:, :-1] @ to_model,
        )
        self.information = np.block(
            [[self.matrix.T @ self.matrix, self.mixed.T], [self.mixed, reduced.sparse]]
        )
        self.moments = np.append(reduced.triangle[:, -1] @ self.matrix, reduced.mixed[:, -1])

    def fit(self, penalty: FloatArray, near: Any) -> InnerFit:
        inverse, log_determinant = invert(self.information + penalty)
        coefficients, reduced = inverse @ self.moments, self.reduced
        dense, sparse = coefficients[: self.matrix.shape[1]], coefficients[self.matrix.shape[1] :]
        residuals = reduced.triangle[:, -1] - self.matrix @ dense
        deviance = residuals @ residuals
        if len(sparse):
            deviance += sparse @ (
                reduced.sparse @ sparse - 2 * (reduced.mixed[:, -1] - self.mixed @ dense)
            )
        return InnerFit(coefficients, float(deviance), self.information, inverse, log_determinant)

    def expected_information(self, fit: InnerFit) -> FloatArray:
        return self.information

    def saturated(self, scale: float) -> tuple[float, float, float]:
        value = self.reduced.log_precision - self.count * math.log(2 * math.pi * scale)
        return value / 2, -self.count / 2, 0.0


@dataclass(frozen=True, eq=False)
class LikelihoodEngine:
    """Penalised IRLS by Newton's method."""

    matrix: ModelMatrix
    family: Family
    response: Response
    offset: FloatArray
    control: Control

    @property
    def count(self) -> int:
        return len(self.response)

    def under(self, family: Family) -> LikelihoodEngine:
        return replace(self, family=family)

    def saturated(self, scale: float) -> tuple[float, float, float]:
        if self.family.has_fixed_scale:
            return self._saturated_once
        return self.family.saturated(self.response, scale)

    @cached_property
    def _saturated_once(self) -> tuple[float, float, float]:
        return self.family.saturated(self.response, 1.0)

    def _expand(
        self, beta: FloatArray, expected: bool
    ) -> tuple[FloatArray, float, FloatArray, FloatArray]:
        """The linear predictor, the deviance, the score, and the information."""
        family, eta = self.family, np.empty(self.count)

        def visit(block: RowBlock) -> tuple[Any, ...]:
            own = eta[block.rows] = block.times(beta) + self.offset[block.rows]
            response, mu = self.response[block.rows], family.link_function.inverse(own)
            if math.isinf(deviance := family.deviance(response, own, mu)):
                return deviance, 0.0, 0.0
            slopes, weights = loss_derivatives(family, response, own, mu, 2, expected)
            return deviance, -block.sums(slopes), block.cross_product(weights)

        deviance, score, information = self.matrix.summed(visit)
        return eta, deviance, score, information

    def _first_coefficients(self, penalty: FloatArray) -> tuple[FloatArray, FloatArray]:
        """One least-squares step from R's starting means, and a constant to fall back on."""
        link, eta = self.family.link_function, starting_predictor(self.family, self.response)
        residuals, weights = working_values(self.family, self.response, eta, link.inverse(eta))
        constant = np.broadcast_to(link.apply(np.array([self.response.mean])), len(eta))
        targets = weights * (np.array([eta + residuals, constant]) - self.offset)
        information, sums = self.matrix.summed(
            lambda block: (
                block.cross_product(weights[block.rows]),
                block.sums(targets[:, block.rows]),
            )
        )
        first, fallback = sums @ invert(information + penalty)[0]
        return first, fallback

    def fit(self, penalty: FloatArray, near: tuple[InnerFit, FloatArray] | None) -> InnerFit:
        """`near` is a fit and its penalty. Raises `LinAlgError` if there is no fit."""
        trial, accepted = (
            self._first_coefficients(penalty) if near is None else _moved(*near, penalty)
        )
        best, fit = math.inf, None
        for attempt in range(self.control.most_iterations):
            eta, deviance, score, information = self._expand(trial, expected=False)
            clipping = self.family.clipping(self.response, eta)
            tolerance = self._tolerance(total := deviance + float(trial @ penalty @ trial))
            if not (objective := total - clipping) < best + 100 * tolerance:
                if fit is None and near is not None and attempt > 3:
                    return self.fit(penalty, None)
                trial = (trial + accepted) / 2
                continue
            accepted, best = trial, objective
            try:
                inverse, log_determinant = invert(information + penalty)
            except np.linalg.LinAlgError:  # far from the optimum, Newton's weights can be negative
                information = self._expand(trial, expected=True)[3]
                inverse, log_determinant = invert(information + penalty)
            gradient = score - penalty @ accepted
            step = inverse @ gradient
            done, trial = bool(gradient @ step <= tolerance), accepted + step
            fit = InnerFit(
                accepted, deviance, information, inverse, log_determinant, eta, done, step, clipping
            )
            if done:
                break
        if fit is None:
            raise np.linalg.LinAlgError("no valid coefficients")
        return fit

    def _tolerance(self, objective: float) -> float:
        """How little a further step may promise. Only a fixed scale gives an absolute floor."""
        return 1e-6 * self.control.epsilon * (abs(objective) + 100 * self.family.has_fixed_scale)

    def expected_information(self, fit: InnerFit) -> FloatArray:
        return (
            fit.information if self.family.is_canonical else self._expand(fit.coefficients, True)[3]
        )

    def row_derivatives(self, fit: InnerFit, expected: bool) -> FloatArray:
        """The first four of each row's half deviance."""
        eta, family = fit.eta, self.family
        assert eta is not None

        def visit(block: RowBlock) -> FloatArray:
            own, response = eta[block.rows], self.response[block.rows]
            mu = family.link_function.inverse(own)
            return np.array(loss_derivatives(family, response, own, mu, 4, expected))

        return self.matrix.joined(visit)


def _moved(fit: InnerFit, old: FloatArray, penalty: FloatArray) -> tuple[FloatArray, FloatArray]:
    """One Newton step under another penalty, which needs no pass over the rows; and its origin."""
    try:
        step = invert(fit.information + penalty)[0] @ (old - penalty) @ fit.coefficients
    except np.linalg.LinAlgError:
        step = 0.0
    return fit.coefficients + step, fit.coefficients
