"""The fit at some parameters, and how it responds to them.

The derivatives of the coefficients come by implicit differentiation, as in Wood (2008, JRSS B 70,
495-518), Wood (2011, JRSS B 73, 3-36) and Wood, Pya and Säfken (2016, JASA 111, 1548-1563).
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rstylemodels._base.arrays import FloatArray, IntArray
from rstylemodels._solvers.penalised.control import Control
from rstylemodels._solvers.penalised.coordinates import Coordinates
from rstylemodels._solvers.penalised.matrices import invert, product_traces
from rstylemodels._solvers.penalised.pirls import InnerFit, LeastSquaresEngine, LikelihoodEngine
from rstylemodels._solvers.penalised.theta import differences


@dataclass(frozen=True, eq=False)
class Problem:
    engine: LeastSquaresEngine | LikelihoodEngine
    coordinates: Coordinates
    parameters: FloatArray  # every smoothing parameter; the free ones hold starting values
    free: IntArray
    scale: float | None  # None if it is to be estimated
    gamma: float
    control: Control
    theta_count: int = 0  # how many of the family's own parameters are estimated


@dataclass(frozen=True, eq=False)
class Slopes:
    """A symmetric matrix for each parameter: a penalty, plus any change in X'WX."""

    coordinates: Coordinates
    weights: FloatArray
    changes: FloatArray | None = None

    @cached_property
    def stack(self) -> FloatArray:
        stack = np.array([self.coordinates.penalty(weights) for weights in self.weights])
        return stack if self.changes is None else stack + self.changes

    def times(self, vectors: FloatArray) -> FloatArray:
        """Indexed by the parameter, and then by the row of `vectors`."""
        products = self.coordinates.penalty_times(self.weights[:, None], vectors)
        return products if self.changes is None else products + vectors @ self.changes

    def traces(self, left: FloatArray) -> FloatArray:
        traces = self.weights @ self.coordinates.lifted(left).diagonal()
        return traces if self.changes is None else traces + np.tensordot(self.changes, left, 2)

    def pair_traces(self, left: FloatArray, right: FloatArray, other: Slopes) -> FloatArray:
        """The trace of ``left @ self[j] @ right @ other[k]``, for every j and k."""
        if self.changes is None and other.changes is None:
            lifted = self.coordinates.lifted
            return self.weights @ (lifted(left) * lifted(right)) @ other.weights.T
        products = left @ self.stack
        is_square = other is self and left is right
        return product_traces(products, products if is_square else right @ other.stack)


class Trial:
    """`position` holds the free log smoothing parameters, then the family's, then any log scale."""

    name: str

    def __init__(self, problem: Problem, position: FloatArray, near: Trial | None = None) -> None:
        self.problem, self.position, self.coordinates = problem, position, problem.coordinates
        engine: Any = problem.engine
        self.own = slice(len(problem.free))
        self.thetas = slice(len(problem.free), len(problem.free) + problem.theta_count)
        if problem.theta_count:
            engine = engine.under(engine.family.at(position[self.thetas]))
        self.engine = engine
        self.parameters = problem.parameters.copy()
        self.parameters[problem.free] = np.exp(position[self.own])
        self.weights = self.parameters[:, None] * self.coordinates.diagonals
        self.penalty = self.coordinates.penalty(self.weights.sum(axis=0))
        self.fit: InnerFit = self.engine.fit(self.penalty, near and (near.fit, near.penalty))

    @property
    def score(self) -> float:
        raise NotImplementedError

    @property
    def derivatives(self) -> tuple[FloatArray, FloatArray]:
        raise NotImplementedError

    @property
    def magnitude(self) -> float:
        """What a change in the score is small or large against."""
        raise NotImplementedError

    @property
    def deviance_slope(self) -> float:
        """What a unit of deviance adds to the score."""
        raise NotImplementedError

    def gain_over(self, other: Trial) -> float:
        """How much lower the score is. Like the derivatives, it holds any clipping constant."""
        change = self.fit.clipping - other.fit.clipping
        return other.score - self.score + (change and change * self.deviance_slope)

    @cached_property
    def penalty_slopes(self) -> Slopes:
        weights = np.zeros((self.thetas.stop, self.weights.shape[1]))
        weights[self.own] = self.weights[self.problem.free]
        return Slopes(self.coordinates, weights)

    @cached_property
    def pulls(self) -> FloatArray:
        """How each parameter by itself moves the gradient of half the penalised deviance."""
        pulls = self.coordinates.penalty_times(self.penalty_slopes.weights, self.fit.coefficients)
        if self.problem.theta_count:
            slopes = self._theta_rows[0][:, 0]
            pulls[self.thetas] = self.engine.matrix.summed(lambda b: (b.sums(slopes[:, b.rows]),))[
                0
            ]
        return pulls

    @cached_property
    def coefficient_derivatives(self) -> FloatArray:
        """The derivatives of the coefficients, one row for each parameter."""
        return -self.pulls @ self.fit.inverse

    @cached_property
    def _shifts(self) -> FloatArray:
        """Those of the linear predictor."""
        moves = self.coefficient_derivatives
        return self.engine.matrix.joined(lambda block: block.times(moves))

    @cached_property
    def _newton_rows(self) -> FloatArray:
        return self.engine.row_derivatives(self.fit, False)

    @cached_property
    def _fisher_rows(self) -> FloatArray:
        is_same = self.engine.family.is_canonical
        return self._newton_rows if is_same else self.engine.row_derivatives(self.fit, True)

    @cached_property
    def _theta_rows(self) -> tuple[FloatArray, FloatArray]:
        return differences(
            lambda family: self.engine.under(family).row_derivatives(self.fit, False)[:3],
            self.engine.family,
            self._newton_rows[:3],
        )

    def information_slopes(self, expected: bool) -> Slopes:
        """Of the penalised information: with Fisher's weights if `expected`, else Newton's."""
        if isinstance(self.engine, LeastSquaresEngine):
            return self.penalty_slopes
        changes = self._shifts * (self._fisher_rows if expected else self._newton_rows)[2]
        if self.problem.theta_count:
            changes[self.thetas] += self._theta_rows[0][:, 1]
        [stack] = self.engine.matrix.summed(
            lambda block: (np.array([block.cross_product(c) for c in changes[:, block.rows]]),)
        )
        return Slopes(self.coordinates, self.penalty_slopes.weights, stack)

    @cached_property
    def hessian_slopes(self) -> Slopes:
        return self.information_slopes(expected=False)

    @cached_property
    def second_moves(self) -> FloatArray:
        """The second derivatives of the coefficients, but for what `_theta_bends` adds."""
        forces = self.hessian_slopes.times(self.coefficient_derivatives)
        forces = forces + self.penalty_slopes.times(self.coefficient_derivatives).transpose(1, 0, 2)
        second = -forces @ self.fit.inverse
        second[np.diag_indices(self.own.stop)] += self.coefficient_derivatives[self.own]
        return second

    def trace_bends(self, against: FloatArray, expected: bool) -> FloatArray:
        """trace(`against` H''), for H the penalised information and each pair of parameters."""
        bends = np.diag(self.penalty_slopes.traces(against))
        if isinstance(self.engine, LeastSquaresEngine):
            return bends
        rows, shifts = self._fisher_rows if expected else self._newton_rows, self._shifts
        leverages = np.empty(shifts.shape[1])

        def visit(block: Any) -> tuple[FloatArray, FloatArray]:
            at = block.rows
            leverages[at] = block.leverages(against)
            curvatures = shifts[:, at] * (leverages[at] * rows[3, at])
            return block.sums(leverages[at] * rows[2, at]), curvatures @ shifts[:, at].T

        gradient, hessian = self.engine.matrix.summed(visit)
        bends += hessian + self.second_moves @ gradient
        return bends + self._theta_bends(leverages, gradient) if self.problem.theta_count else bends

    def _theta_bends(self, leverages: FloatArray, gradient: FloatArray) -> FloatArray:
        """The part of `trace_bends` that comes from the weights' own dependence on theta."""
        (first, second), direction = self._theta_rows, self.fit.inverse @ gradient
        responses = self.engine.matrix.joined(lambda block: block.times(direction))
        bends = np.zeros((self.thetas.stop,) * 2)
        direct = self._shifts @ (leverages * first[:, 2]).T
        bends[:, self.thetas] = direct - self._shifts @ (responses * first[:, 1]).T
        bends[self.thetas] += direct.T
        bends[self.thetas, self.thetas] += second[:, :, 1] @ leverages - second[:, :, 0] @ responses
        return bends

    @cached_property
    def expected_information(self) -> FloatArray:
        return self.engine.expected_information(self.fit)

    @cached_property
    def expected_inverse(self) -> FloatArray:
        if self.expected_information is self.fit.information:
            return self.fit.inverse
        return invert(self.expected_information + self.penalty)[0]

    @cached_property
    def edf(self) -> float:
        return float(np.vdot(self.expected_inverse, self.expected_information))
