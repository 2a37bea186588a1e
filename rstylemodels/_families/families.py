"""Families: a link, a variance, and the likelihood if there is one."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, TypeAlias

import numpy as np
import pandas as pd
from scipy import special

from rstylemodels._base.arrays import EPSILON, FloatArray
from rstylemodels._base.errors import choose, counted, warn
from rstylemodels._base.schema import saved_by_name
from rstylemodels._core.response import Response, read_numbers, read_successes, refuse
from rstylemodels._families.links import Link, as_link
from rstylemodels._families.variances import VARIANCES, Variance
from rstylemodels._formula.frame import ModelFrame
from rstylemodels._r.arguments import r_function
from rstylemodels._render.blocks import BLANK, Block, Lines
from rstylemodels._render.printable import Printable

_LOG_TWO_PI = math.log(2 * math.pi)


@dataclass(frozen=True, repr=False)
class Family(Printable):
    """On its own, a quasi family. Subclasses add a likelihood."""

    family: str
    link_function: Link
    variance_function: Variance
    has_fixed_scale: ClassVar[bool] = False
    fits_the_mean: ClassVar[bool] = True  # whether the null model is the mean of the response

    @property
    def link(self) -> str:
        return self.link_function.name

    @property
    def is_canonical(self) -> bool:
        return self.link == self.variance_function.canonical_link

    @property
    def is_least_squares(self) -> bool:
        return self.family == "gaussian" and self.link == "identity"

    @property
    def is_binomial(self) -> bool:
        return self.variance_function.name == "mu(1-mu)"

    def linkfun(self, mu: Any) -> Any:
        return shaped_like(mu, self.link_function.apply)

    def linkinv(self, eta: Any) -> Any:
        return shaped_like(eta, self.link_function.inverse)

    def mu_eta(self, eta: Any) -> Any:
        link = self.link_function
        return shaped_like(eta, lambda values: link.slope(values, link.inverse(values)))

    def variance(self, mu: Any) -> Any:
        return shaped_like(mu, self.variance_of)

    def variance_of(self, mu: FloatArray) -> FloatArray:
        return self.variance_function.of(mu)

    def scoring(self, y: FloatArray, mu: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Each row's Fisher scoring step for its mean, and the variance of that step."""
        return y - mu, self.variance_function.of(mu)

    def blocks(self) -> list[Block]:
        return [BLANK, Lines(f"Family: {self.family} \nLink function: {self.link} "), BLANK]

    def read_response(self, frame: ModelFrame) -> Response:
        if self.is_binomial:
            return read_successes(frame)
        response = read_numbers(frame)
        if self.variance_function.name == "mu^3" or isinstance(self, GammaFamily):
            refuse(frame, response.y <= 0, "a value of zero or less")
        elif self.variance_function.name != "constant":
            refuse(frame, response.y < 0, "a negative value")
        if self.link == "log" and frame.is_whole and 0 < response.y.max() < 1000 * EPSILON:
            raise ValueError(
                f"the response {frame.response_node.text} is at most {response.y.max():.2g}, but the "
                f"log link gives no mean below {EPSILON:.2g}. Put it in a smaller unit."
            )
        return response

    def starting_mean(self, response: Response) -> FloatArray:
        y = response.y
        # Each step lowers a mean only by a factor of e, so from R's 0.1 tiny units are out of reach.
        lift = min(0.1, 1e6 * y.max(initial=0)) or 0.1
        if self.family == "quasi" and self.variance_function.name != "constant":
            return np.clip(y, 0.001, 0.999) if self.is_binomial else y + lift * (y == 0)
        if self.is_binomial:
            size = response.weights if response.trials is None else response.trials
            return (size * y + 0.5) / (size + 1)
        return y + lift if self.variance_function.name == "mu" else y

    def deviances(self, response: Response, mu: FloatArray) -> FloatArray:
        return response.weights * self.variance_function.unit_deviance(response.y, mu)

    def deviance(self, response: Response, eta: FloatArray, mu: FloatArray) -> float:
        """Infinite if the linear predictor or the mean is out of range."""
        if not (self.link_function.allows(eta) and self.variance_function.allows(mu)):
            return math.inf
        return total if math.isfinite(total := self.misfit(response, mu)) else math.inf

    def misfit(self, response: Response, mu: FloatArray) -> float:
        """Twice the log likelihood that the fit loses against `saturated`, at a scale of 1."""
        return float(self.deviances(response, mu).sum())

    @property
    def clips_zeros(self) -> bool:
        """Under the variance mu^2, a zero has no finite deviance, so R makes one up."""
        return self.family == "quasi" and self.variance_function.name == "mu^2"

    def clipping(self, response: Response, eta: FloatArray) -> float:
        """How much of the deviance comes from R's raising a zero's share of it to at least 0.

        The estimates minimise the deviance less this, so only that can judge a step.
        """
        if not self.clips_zeros:
            return 0.0
        zeros = response.y == 0
        shares = 2 * (np.log(self.link_function.inverse(eta[zeros])) - 1)
        return float(response.weights[zeros] @ np.fmax(-shares, 0))

    def log_likelihood(self, response: Response, mu: FloatArray, scale: float) -> float:
        """As R's AIC counts it, for rows of positive weight."""
        return math.nan

    def likelihood_scale(self, response: Response, deviance: float) -> float:
        """The scale at which `glm` reports the likelihood."""
        return deviance / float(response.weights.sum())

    def saturated(self, response: Response, scale: float) -> tuple[float, float, float]:
        """The log likelihood of a perfect fit, and its two derivatives by the log of `scale`.

        Without a likelihood, this is the extended quasi-likelihood.
        """
        count = len(response)
        return (np.log(response.weights).sum() - count * math.log(scale)) / 2, -count / 2, 0.0


class Gaussian(Family):
    def log_likelihood(self, response: Response, mu: FloatArray, scale: float) -> float:
        if not scale:
            return math.inf
        return self.saturated(response, scale)[0] - self.deviances(response, mu).sum() / (2 * scale)

    def likelihood_scale(self, response: Response, deviance: float) -> float:
        return deviance / len(response)

    def saturated(self, response: Response, scale: float) -> tuple[float, float, float]:
        value, slope, bend = super().saturated(response, scale)
        return value - len(response) * _LOG_TWO_PI / 2, slope, bend


class InverseGaussian(Family):
    def log_likelihood(self, response: Response, mu: FloatArray, scale: float) -> float:
        # R takes the scaled deviance at its expected value, which is exact at glm's own scale.
        return float(-response.weights @ (np.log(2 * math.pi * scale * response.y**3) + 1) / 2)

    def saturated(self, response: Response, scale: float) -> tuple[float, float, float]:
        value, slope, bend = super().saturated(response, scale)
        return value - np.log(2 * math.pi * response.y**3).sum() / 2, slope, bend


class GammaFamily(Family):
    def log_likelihood(self, response: Response, mu: FloatArray, scale: float) -> float:
        shape, ratio = 1 / np.float64(scale), response.y / (mu * scale)
        terms = shape * np.log(ratio) - ratio - np.log(response.y) - special.gammaln(shape)
        return float(response.weights @ terms)

    def saturated(self, response: Response, scale: float) -> tuple[float, float, float]:
        weights, counts = np.unique(response.weights, return_counts=True)
        shape = weights / scale
        value = counts @ (shape * np.log(shape) - shape - special.gammaln(shape))
        slopes = shape * (special.digamma(shape) - np.log(shape))
        bend = counts @ (shape - slopes - shape**2 * special.polygamma(1, shape))
        return value - np.log(response.y).sum(), counts @ slopes, bend


class _Counts(Family):
    has_fixed_scale = True

    def saturated(self, response: Response, scale: float) -> tuple[float, float, float]:
        return self.log_likelihood(response, response.y, 1.0), 0.0, 0.0

    def _warn_of_fractions(self, counts: FloatArray, frame: ModelFrame) -> None:
        if rows := np.count_nonzero(np.abs(counts - np.rint(counts)) > 1e-3):
            warn(
                f"{frame.response_node.text} gives a count that is not a whole number in "
                f"{counted(rows, 'row')}. If that is meant, use quasi{self.family}."
            )


class Poisson(_Counts):
    def read_response(self, frame: ModelFrame) -> Response:
        response = super().read_response(frame)
        self._warn_of_fractions(response.y, frame)
        return response

    def log_likelihood(self, response: Response, mu: FloatArray, scale: float) -> float:
        y = response.y
        if np.any(np.abs(y - np.rint(y)) > 1e-7 * np.maximum(y, 1)):
            return -math.inf
        return float(response.weights @ (special.xlogy(y, mu) - mu - special.gammaln(y + 1)))

    def saturated(self, response: Response, scale: float) -> tuple[float, float, float]:
        return self.perfect_fit(response), 0.0, 0.0

    @staticmethod
    def perfect_fit(response: Response) -> float:
        y = response.y  # finite for fractional counts too, so that REML still has a minimum
        return float(response.weights @ (special.xlogy(y, y) - y - special.gammaln(y + 1)))


class Binomial(_Counts):
    def read_response(self, frame: ModelFrame) -> Response:
        response = super().read_response(frame)
        self._warn_of_fractions(response.y * self._trials(response), frame)
        return response

    def log_likelihood(self, response: Response, mu: FloatArray, scale: float) -> float:
        size = self._trials(response)
        successes = np.rint(size * response.y)
        failures = np.rint(size) - successes
        terms = successes * np.log(np.where(successes, mu, 1))
        terms += failures * np.log(np.where(failures, 1 - mu, 1))
        mixed = np.flatnonzero(successes * failures)
        s, f = successes[mixed], failures[mixed]
        terms[mixed] -= np.log1p(s + f) + special.betaln(s + 1, f + 1)
        return float(terms @ (response.weights / size))

    @staticmethod
    def _trials(response: Response) -> FloatArray:
        trials = response.trials
        return trials if trials is not None and trials.max() > 1 else response.weights


def shaped_like(given: Any, function: Callable[[FloatArray], FloatArray]) -> Any:
    """Apply to a number, an array, a Series or a frame, and give the same back."""
    result = function(np.asarray(given, dtype=float))
    if isinstance(given, pd.Series):
        return pd.Series(result, given.index, name=given.name)
    if isinstance(given, pd.DataFrame):
        return pd.DataFrame(result, given.index, given.columns)
    return result if np.ndim(given) else float(result)


@saved_by_name
@r_function
def gaussian(link: str | Link = "identity") -> Family:
    """Normal errors.

    >>> coef(glm("mpg ~ wt", gaussian(link="log"), data("mtcars"))).round(2).to_dict()
    {'(Intercept)': 3.91, 'wt': -0.29}
    """
    return Gaussian("gaussian", as_link(link), VARIANCES["constant"])


@saved_by_name
@r_function
def binomial(link: str | Link = "logit") -> Family:
    """Two classes, proportions with the trials as weights, or ``cbind(successes, failures)``.

    >>> coef(glm("am ~ wt", binomial(link="probit"), data("mtcars"))).round(1).to_dict()
    {'(Intercept)': 6.7, 'wt': -2.3}
    """
    return Binomial("binomial", as_link(link), VARIANCES["mu(1-mu)"])


@saved_by_name
@r_function
def poisson(link: str | Link = "log") -> Family:
    """Counts.

    >>> coef(glm("breaks ~ wool", poisson, data("warpbreaks"))).round(2).to_dict()
    {'(Intercept)': 3.44, 'woolB': -0.21}
    """
    return Poisson("poisson", as_link(link), VARIANCES["mu"])


@saved_by_name
@r_function
def Gamma(link: str | Link = "inverse") -> Family:
    """Positive values whose standard deviation grows with the mean.

    >>> coef(glm("Volume ~ log(Girth)", Gamma(link="log"), data("trees"))).round(2).to_dict()
    {'(Intercept)': -2.34, 'log(Girth)': 2.2}
    """
    return GammaFamily("Gamma", as_link(link), VARIANCES["mu^2"])


@saved_by_name
@r_function
def inverse_gaussian(link: str | Link = "1/mu^2") -> Family:
    """Positive values whose variance grows with the cube of the mean.

    >>> coef(glm("mpg ~ wt", inverse_gaussian(link="log"), data("mtcars"))).round(2).to_dict()
    {'(Intercept)': 3.79, 'wt': -0.26}
    """
    return InverseGaussian("inverse.gaussian", as_link(link), VARIANCES["mu^3"])


@saved_by_name
@r_function
def quasibinomial(link: str | Link = "logit") -> Family:
    """`binomial` with the dispersion estimated.

    >>> print(round(summary(glm("am ~ wt", quasibinomial, data("mtcars"))).dispersion, 2))
    0.84
    """
    return Family("quasibinomial", as_link(link), VARIANCES["mu(1-mu)"])


@saved_by_name
@r_function
def quasipoisson(link: str | Link = "log") -> Family:
    """`poisson` with the dispersion estimated.

    >>> print(round(summary(glm("breaks ~ wool", quasipoisson, data("warpbreaks"))).dispersion, 2))
    5.76
    """
    return Family("quasipoisson", as_link(link), VARIANCES["mu"])


@saved_by_name
@r_function
def quasi(link: str | Link = "identity", variance: str = "constant") -> Family:
    """Any link, with the variance "constant", "mu(1-mu)", "mu", "mu^2" or "mu^3".

    >>> family = quasi(link="log", variance="mu^2")
    >>> coef(glm("mpg ~ wt", family, data("mtcars"))).round(2).to_dict()
    {'(Intercept)': 3.83, 'wt': -0.27}
    """
    return Family("quasi", as_link(link), VARIANCES[choose("variance", variance, list(VARIANCES))])


FamilyLike: TypeAlias = Family | Callable[[], Family] | str
_FAMILIES: dict[str, Callable[[], Family]] = {
    make().family: make
    for make in (
        gaussian,
        binomial,
        poisson,
        Gamma,
        inverse_gaussian,
        quasibinomial,
        quasipoisson,
        quasi,
    )
}


def as_family(family: FamilyLike, extended: bool = False) -> Family:
    """`extended` admits the families that only an additive model can fit."""
    if isinstance(family, str):
        family = _FAMILIES[choose("family", family.replace("_", "."), list(_FAMILIES))]
    result = family() if callable(family) else family
    if not isinstance(result, Family):
        raise TypeError(
            "family must be one such as binomial, binomial(link='probit') or 'binomial', "
            f"not {type(result).__name__}."
        )
    if getattr(result, "is_extended", False) and not extended:
        raise ValueError(
            f"the {result.family} family needs gam() or bam(), which take a formula without "
            "smooths too. For counts there is also glm_nb()."
        )
    return result
