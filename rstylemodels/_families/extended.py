"""Families with parameters of their own, which `gam` can estimate beside the smoothness."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import special

from rstylemodels._base.arrays import EPSILON, FloatArray
from rstylemodels._base.errors import counted, flag, number, warn
from rstylemodels._base.schema import saved_by_name
from rstylemodels._core.response import Response, read_numbers, refuse
from rstylemodels._families.families import Family, GammaFamily, Poisson
from rstylemodels._families.links import Link, as_link
from rstylemodels._families.special import polygammas, stirling_error, tweedie_peaks
from rstylemodels._families.variances import VARIANCES, NegativeBinomialVariance, PowerVariance
from rstylemodels._formula.frame import ModelFrame
from rstylemodels._r.arguments import r_function
from rstylemodels._r.numbers import format_number
from rstylemodels._runtime.threads import row_blocks


@dataclass(frozen=True, repr=False)
class Parametric(Family):
    """A family with parameters `theta`. The optimiser sees them as an unbounded `position`."""

    theta: tuple[float, ...]  # empty until there is a value or a starting value
    estimates_theta: bool = False
    is_extended: bool = False

    @property
    def position(self) -> FloatArray:
        return np.log(self.theta)

    def at(self, position: FloatArray) -> Self:
        return self.given(*np.exp(position).tolist())

    def given(self, *theta: float) -> Self:
        """The family with these parameters, named after them as R names it."""
        raise NotImplementedError

    def started(self, response: Response) -> Self:
        return self.given(*(self.theta or self._first_theta(response)))

    def _first_theta(self, response: Response) -> tuple[float, ...]:
        return (1.0,)

    def getTheta(self, trans: bool = False) -> Any:
        """The parameters: with `trans` on their own scale, and else on the optimiser's."""
        if not self.theta:
            raise ValueError("theta is not estimated yet. Ask the family of a fitted model.")
        own_scale = flag("trans", trans) or not self.is_extended
        values = np.array(self.theta) if own_scale else self.position
        return values if len(values) > 1 else float(values[0])

    def log_likelihood(self, response: Response, mu: FloatArray, scale: float) -> float:
        scale = 1.0 if self.has_fixed_scale else scale
        return self.saturated(response, scale)[0] - self.misfit(response, mu) / (2 * scale)

    def starting_mean(self, response: Response) -> FloatArray:
        return response.y + 0.1 * (response.y == 0)


def _shown(*theta: float) -> str:
    return ",".join(format_number(round(value, 3)) for value in theta)


class NegativeBinomial(Parametric):
    has_fixed_scale = True

    def given(self, *theta: float) -> Self:
        variance = NegativeBinomialVariance("mu+mu^2/theta", "", *theta)
        name = f"Negative Binomial({_shown(*theta)})"
        return replace(self, family=name, variance_function=variance, theta=theta)

    def starting_mean(self, response: Response) -> FloatArray:
        return response.y + (response.y == 0) / 6

    def saturated(self, response: Response, scale: float) -> tuple[float, float, float]:
        """Poisson's, and the difference in a form that keeps its digits as theta grows."""
        y, group = np.unique(response.y, return_inverse=True)
        counts, [theta] = Response(y, np.bincount(group, response.weights)), self.theta
        excess = stirling_error(y + theta) - stirling_error(np.array(theta))
        excess -= np.log1p(y / theta) / 2
        return Poisson.perfect_fit(counts) + counts.weights @ excess, 0.0, 0.0


@dataclass(frozen=True, repr=False)
class TweedieFamily(Parametric):
    limits: tuple[float, float] = (1.0, 2.0)

    @property
    def position(self) -> FloatArray:
        low, high = self.limits
        return np.asarray(special.logit((np.array(self.theta) - low) / (high - low)))

    def at(self, position: FloatArray) -> Self:
        low, high = self.limits
        return self.given(low + (high - low) * float(special.expit(position[0])))

    def given(self, *theta: float) -> Self:
        shown = f"p={_shown(*theta)}" if self.is_extended else format_number(theta[0], 15)
        variance = PowerVariance("mu^p", "", *theta)
        return replace(self, family=f"Tweedie({shown})", variance_function=variance, theta=theta)

    def _first_theta(self, response: Response) -> tuple[float, ...]:
        return (sum(self.limits) / 2,)

    def saturated(self, response: Response, scale: float) -> tuple[float, float, float]:
        positive, total = response[response.y > 0], np.zeros(3)
        for rows in row_blocks(len(positive), 256):
            total += tweedie_peaks(positive.y[rows], self.theta[0], scale) @ positive.weights[rows]
        return total[0], total[1], total[2]


class Direct(Parametric):
    """A likelihood that is no exponential family, given by its derivatives in the mean."""

    has_fixed_scale = True

    def loss_derivatives(self, y: FloatArray, mu: FloatArray, count: int) -> list[FloatArray]:
        """The first `count` derivatives by the mean, up to four, of minus the log density."""
        raise NotImplementedError

    def starting_mean(self, response: Response) -> FloatArray:
        return response.y


@dataclass(frozen=True, repr=False)
class Beta(Direct):
    margin: float = 100 * EPSILON

    def given(self, *theta: float) -> Self:
        return replace(self, family=f"Beta regression({_shown(*theta)})", theta=theta)

    def _first_theta(self, response: Response) -> tuple[float, ...]:
        mean = response.y.mean()
        return (max(mean * (1 - mean) / response.y.var() - 1, 1.0),)

    def read_response(self, frame: ModelFrame) -> Response:
        response = read_numbers(frame)
        refuse(frame, (response.y < 0) | (response.y > 1), "a value outside 0 to 1")
        inside = np.clip(response.y, self.margin, 1 - self.margin)
        if count := np.count_nonzero(inside != response.y):
            warn(
                f"{frame.response_node.text} is 0 or 1 in {counted(count, 'row')}, which a beta "
                f"distribution can't give. They were moved in by eps={self.margin:.3g}, and the "
                "fit depends on that number."
            )
        return replace(response, y=inside)

    def starting_mean(self, response: Response) -> FloatArray:
        return (response.y * self.theta[0] + 0.5) / (self.theta[0] + 1)

    def variance_of(self, mu: FloatArray) -> FloatArray:
        return mu * (1 - mu) / (1 + self.theta[0])

    def _losses(self, y: FloatArray, mu: FloatArray) -> FloatArray:
        a, b = mu * self.theta[0], (1 - mu) * self.theta[0]
        constant = special.gammaln(a) + special.gammaln(b) - math.lgamma(self.theta[0])
        return constant - (a - 1) * np.log(y) - (b - 1) * np.log1p(-y)

    def loss_derivatives(self, y: FloatArray, mu: FloatArray, count: int) -> list[FloatArray]:
        [phi] = self.theta
        pairs = zip(polygammas(mu * phi, count), polygammas((1 - mu) * phi, count), strict=True)
        derivatives = [phi**k * (a + (-1) ** k * b) for k, (a, b) in enumerate(pairs, 1)]
        derivatives[0] -= phi * special.logit(y)
        return derivatives

    def scoring(self, y: FloatArray, mu: FloatArray) -> tuple[FloatArray, FloatArray]:
        slope, information = self.loss_derivatives(y, mu, 2)
        return -slope / information, 1 / information

    def misfit(self, response: Response, mu: FloatArray) -> float:
        """Measured from zero, since a perfect fit has no closed form."""
        return 2 * float(response.weights @ self._losses(response.y, mu))

    def saturated(self, response: Response, scale: float) -> tuple[float, float, float]:
        return 0.0, 0.0, 0.0

    def deviances(self, response: Response, mu: FloatArray) -> FloatArray:
        best = self.starting_mean(response)
        for _ in range(100):
            step = self.scoring(response.y, best)[0] / (best * (1 - best))
            best = special.expit(special.logit(best) + np.clip(step, -1, 1))
            if np.max(np.abs(step)) < 1e-6:
                break
        excess = self._losses(response.y, mu) - self._losses(response.y, best)
        return 2 * response.weights * excess


@dataclass(frozen=True, repr=False)
class ScaledT(Direct):
    """`theta` is the degrees of freedom and the scale."""

    least_df: float = 3.0
    fits_the_mean = False

    @property
    def position(self) -> FloatArray:
        return np.log(np.subtract(self.theta, [self.least_df, 0]))

    def at(self, position: FloatArray) -> Self:
        return self.given(self.least_df + math.exp(position[0]), math.exp(position[1]))

    def given(self, *theta: float) -> Self:
        return replace(self, family=f"Scaled t({_shown(*theta)})", theta=theta)

    def _first_theta(self, response: Response) -> tuple[float, ...]:
        return self.least_df + 4, 0.8 * float(np.mean(np.abs(response.y - np.median(response.y))))

    def variance_of(self, mu: FloatArray) -> FloatArray:
        df, spread = self.theta
        return np.full_like(mu, spread**2 * df / (df - 2))

    def loss_derivatives(self, y: FloatArray, mu: FloatArray, count: int) -> list[FloatArray]:
        df, spread = self.theta
        # The loss is the real part of (df + 1) log(mu - y + i spread sqrt(df)), plus a constant.
        inverse = 1 / (mu - y + 1j * spread * math.sqrt(df))
        derivatives, term = [], (df + 1) * inverse
        for k in range(1, count + 1):
            derivatives.append(term.real)
            term = -k * term * inverse if k < count else term
        return derivatives

    def scoring(self, y: FloatArray, mu: FloatArray) -> tuple[FloatArray, FloatArray]:
        df, spread = self.theta
        variance = np.full_like(mu, spread**2 * (df + 3) / (df + 1))
        return -self.loss_derivatives(y, mu, 1)[0] * variance, variance

    def deviances(self, response: Response, mu: FloatArray) -> FloatArray:
        df, spread = self.theta
        return (df + 1) * response.weights * np.log1p(((response.y - mu) / spread) ** 2 / df)

    def saturated(self, response: Response, scale: float) -> tuple[float, float, float]:
        df, spread = self.theta
        peak = special.poch(df / 2, 0.5) / (spread * math.sqrt(math.pi * df))
        return response.weights.sum() * math.log(peak), 0.0, 0.0


def _theta(given: Any, limits: Sequence[tuple[float, float]]) -> tuple[tuple[float, ...], bool]:
    """The values, and whether to estimate them. As in mgcv, a negative one is a starting value."""
    values = [] if given is None else [number("theta", v) for v in np.ravel(given).tolist()]
    if not any(values):
        return (), True
    if len(values) != len(limits):
        raise ValueError(f"theta must be {counted(len(limits), 'number')}, not {given!r}.")
    pairs = zip(values, limits, strict=True)
    return tuple(number("theta", abs(v), *ends, strict=True) for v, ends in pairs), min(values) < 0


@r_function
def negbin(theta: float, link: str | Link = "log") -> Family:
    """Counts with the variance ``mu + mu^2 / theta``, for a known `theta`.

    >>> gam("Ozone ~ s(Temp)", negbin(3), data("airquality")).family.family
    'Negative Binomial(3)'
    """
    family = NegativeBinomial("", as_link(link), VARIANCES["mu"], ())
    return family.given(number("theta", theta, 0, strict=True))


@saved_by_name
@r_function
def nb(theta: float | None = None, link: str | Link = "log") -> Family:
    """`negbin` with `theta` estimated by `gam` or `bam`, unless it is given.

    >>> model = gam("Ozone ~ s(Temp)", nb, data("airquality"))
    >>> round(model.family.getTheta(True), 1)
    4.3
    """
    start, estimates = _theta(theta, [(0, math.inf)])
    return NegativeBinomial(
        "negative binomial", as_link(link), VARIANCES["mu"], start, estimates, True
    )


@r_function
def Tweedie(p: float, link: str | Link = "log") -> Family:
    """Positive amounts and exact zeros, with the variance ``mu^p`` for a known `p` up to 2.

    >>> gam("Ozone ~ s(Temp)", Tweedie(1.5, link="log"), data("airquality")).family.family
    'Tweedie(1.5)'
    """
    if number("p", p, 1, 2) == 2:
        return GammaFamily("Tweedie(2)", as_link(link), VARIANCES["mu^2"])
    if p == 1:
        raise ValueError("p must be above 1. For p=1, use poisson or quasipoisson.")
    return TweedieFamily("", as_link(link), VARIANCES["mu"], ()).given(float(p))


@saved_by_name
@r_function
def tw(
    theta: float | None = None, link: str | Link = "log", a: float = 1.01, b: float = 1.99
) -> Family:
    """`Tweedie` with the power estimated between `a` and `b`, unless `theta` gives it.

    >>> model = gam("Ozone ~ s(Temp)", tw, data("airquality"))
    >>> round(model.family.getTheta(True), 1)
    1.7
    """
    limits = number("a", a, 1, 2, strict=True), number("b", b, a, 2, strict=True)
    start, estimates = _theta(theta, [limits])
    return TweedieFamily("Tweedie", as_link(link), VARIANCES["mu"], start, estimates, True, limits)


@saved_by_name
@r_function
def betar(
    theta: float | None = None, link: str | Link = "logit", eps: float = 100 * EPSILON
) -> Family:
    """Proportions that are no counts, with the variance ``mu (1 - mu) / (1 + theta)``.

    >>> model = gam("I(Ozone / 200) ~ s(Temp)", betar, data("airquality"))
    >>> round(model.family.getTheta(True))
    14
    """
    start, estimates = _theta(theta, [(0, math.inf)])
    variance = replace(VARIANCES["mu(1-mu)"], name="beta", canonical_link="")
    margin = number("eps", eps, EPSILON, 0.5)
    return Beta("Beta regression", as_link(link), variance, start, estimates, True, margin)


@saved_by_name
@r_function
def scat(
    theta: Sequence[float] | None = None, link: str | Link = "identity", min_df: float = 3
) -> Family:
    """Heavy-tailed errors: a t distribution, whose degrees of freedom and scale are `theta`.

    >>> model = gam("Ozone ~ s(Temp)", scat, data("airquality"))
    >>> model.family.getTheta(True).round()
    array([ 3., 12.])
    """
    least = number("min_df", min_df, 2, strict=True)
    start, estimates = _theta(theta, [(2, math.inf), (0, math.inf)])
    if start and start[0] <= least:
        if estimates:
            raise ValueError(f"the starting degrees of freedom must be above min_df={least:g}.")
        least = 2.0
    variance = replace(VARIANCES["constant"], canonical_link="")
    return ScaledT("scaled t", as_link(link), variance, start, estimates, True, least)
