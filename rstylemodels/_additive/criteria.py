"""GCV, UBRE and REML, with exact derivatives by the log smoothing parameters.

The derivatives of the coefficients come by implicit differentiation, as in Wood (2008, JRSS B 70,
495-518) and Wood (2011, JRSS B 73, 3-36).
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rstylemodels._additive.inner import Engine, InnerFit
from rstylemodels._additive.matrices import invert, product_traces, traces
from rstylemodels._additive.penalties import Coordinates
from rstylemodels._base.arrays import FloatArray, IntArray
from rstylemodels._fit.families import Family
from rstylemodels._fit.response import Response


@dataclass(frozen=True, eq=False)
class Problem:
    engine: Engine
    coordinates: Coordinates
    family: Family
    response: Response
    parameters: FloatArray  # every smoothing parameter; the free ones hold starting values
    free: IntArray
    scale: float | None  # None if it is to be estimated


class Point:
    """The fit at some log parameters. The free smoothing parameters come first in `position`."""

    name: str

    def __init__(self, problem: Problem, position: FloatArray, near: Point | None = None) -> None:
        self.problem, self.position, self.engine = problem, position, problem.engine
        self.parameters = problem.parameters.copy()
        self.parameters[problem.free] = np.exp(position[: len(problem.free)])
        self.all_scaled = problem.coordinates.scaled(self.parameters)
        self.scaled, self.penalty = self.all_scaled[problem.free], self.all_scaled.sum(axis=0)
        start = None if near is None else near.extrapolated(self.penalty)
        self.fit: InnerFit = self.engine.fit(self.penalty, start)

    def extrapolated(self, penalty: FloatArray) -> FloatArray:
        """One Newton step from here under another penalty, which needs no pass over the rows."""
        change = (penalty - self.penalty) @ self.fit.coefficients
        return self.fit.coefficients - invert(self.fit.information + penalty)[0] @ change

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

    @cached_property
    def pulls(self) -> FloatArray:
        return self.scaled @ self.fit.coefficients

    @cached_property
    def moves(self) -> FloatArray:
        """The derivatives of the coefficients, one row for each free parameter."""
        return -self.pulls @ self.fit.inverse

    @cached_property
    def hessian_slopes(self) -> FloatArray:
        return self.engine.information_slopes(self.fit, self.moves, False) + self.scaled

    @cached_property
    def second_moves(self) -> FloatArray:
        """The second derivatives of the coefficients, indexed by two parameters."""
        forces = self.moves @ self.hessian_slopes + (self.moves @ self.scaled).transpose(1, 0, 2)
        second = -forces @ self.fit.inverse
        second[np.diag_indices(len(self.moves))] += self.moves
        return second

    def trace_bends(self, against: FloatArray, expected: bool) -> FloatArray:
        """trace(`against` H''), for H the penalised information and each pair of parameters."""
        gradient, hessian = self.engine.information_bends(self.fit, self.moves, against, expected)
        own = np.einsum("ij,kij->k", against, self.scaled)
        return hessian + self.second_moves @ gradient + np.diag(own)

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


class PredictionError(Point):
    """GCV if the scale is unknown, and UBRE if it is known."""

    @property
    def name(self) -> str:  # type: ignore[override]
        return "GCV" if self.problem.scale is None else "UBRE"

    @cached_property
    def score(self) -> float:
        count, scale, deviance = len(self.problem.response), self.problem.scale, self.fit.deviance
        if scale is not None:
            return (deviance + 2 * scale * self.edf) / count - scale
        return count * deviance / (count - self.edf) ** 2 if count - self.edf > 1e-8 else math.inf

    @property
    def magnitude(self) -> float:
        count = len(self.problem.response)
        return abs(self.score) + (self.problem.scale or self.fit.deviance / (count - self.edf))

    @cached_property
    def derivatives(self) -> tuple[FloatArray, FloatArray]:
        count, scale, deviance = len(self.problem.response), self.problem.scale, self.fit.deviance
        (d1, d2), (t1, t2) = self._deviance_derivatives(), self._edf_derivatives()
        if scale is not None:
            return (d1 + 2 * scale * t1) / count, (d2 + 2 * scale * t2) / count
        rest, mixed = count - self.edf, np.outer(d1, t1)
        gradient = d1 + 2 * deviance * t1 / rest
        hessian = d2 + 2 * (mixed + mixed.T + deviance * (t2 + 3 * np.outer(t1, t1) / rest)) / rest
        return gradient * count / rest**2, hessian * count / rest**2

    def _deviance_derivatives(self) -> tuple[FloatArray, FloatArray]:
        slope = -2 * self.penalty @ self.fit.coefficients
        bend = 2 * self.moves @ self.fit.information @ self.moves.T
        return self.moves @ slope, bend + self.second_moves @ slope

    def _edf_derivatives(self) -> tuple[FloatArray, FloatArray]:
        """The edf is the number of coefficients less trace(P S), for P the inverse below."""
        inverse, slopes = self.expected_inverse, self.hessian_slopes
        if inverse is not self.fit.inverse:
            slopes = self.engine.information_slopes(self.fit, self.moves, True) + self.scaled
        relative, own, shrinkage = inverse @ slopes, inverse @ self.scaled, inverse @ self.penalty
        shrunk = relative @ shrinkage
        mixed = product_traces(relative, own - shrunk)
        bends = self.trace_bends(shrinkage @ inverse, expected=True)
        return traces(shrunk) - traces(own), mixed + mixed.T + bends - np.diag(traces(own))


class Reml(Point):
    """Minus the Laplace approximate restricted likelihood. An unknown log scale ends `position`."""

    name = "REML"

    @cached_property
    def scale(self) -> float:
        return self.problem.scale or math.exp(self.position[-1])

    @cached_property
    def misfit(self) -> float:
        beta = self.fit.coefficients
        return float(self.fit.deviance + beta @ self.penalty @ beta) / (2 * self.scale)

    @cached_property
    def _saturated(self) -> tuple[float, float, float]:
        return self.problem.family.saturated(self.problem.response, self.scale)

    @cached_property
    def _prior(self) -> tuple[float, FloatArray, FloatArray]:
        return self.problem.coordinates.log_determinant(self.all_scaled)

    @cached_property
    def score(self) -> float:
        coordinates = self.problem.coordinates
        volume = (self.fit.log_determinant - self._prior[0]) / 2 - coordinates.log_jacobian
        flat = coordinates.free_count * math.log(2 * math.pi * self.scale) / 2
        return self.misfit - self._saturated[0] + volume - flat

    @property
    def magnitude(self) -> float:
        return abs(self.score) + abs(math.log(self.scale))

    @cached_property
    def derivatives(self) -> tuple[FloatArray, FloatArray]:
        free, relative = self.problem.free, self.fit.inverse @ self.hessian_slopes
        misfit_slopes = self.pulls @ self.fit.coefficients / (2 * self.scale)
        gradient = misfit_slopes + (traces(relative) - self._prior[1][free]) / 2
        volume = self.trace_bends(self.fit.inverse, False) - product_traces(relative, relative)
        hessian = np.diag(misfit_slopes) + self.moves @ self.pulls.T / self.scale
        hessian += (volume - self._prior[2][np.ix_(free, free)]) / 2
        if self.problem.scale is not None:
            return gradient, hessian
        _, slope, bend = self._saturated
        bordered = np.empty((len(free) + 1,) * 2)
        bordered[:-1, :-1], bordered[-1, -1] = hessian, self.misfit - bend
        bordered[-1, :-1] = bordered[:-1, -1] = -misfit_slopes
        by_scale = -self.misfit - slope - self.problem.coordinates.free_count / 2
        return np.append(gradient, by_scale), bordered
