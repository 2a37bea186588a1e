"""Random responses from a family, in the order in which R's ``simulate`` draws them."""

from __future__ import annotations

import numpy as np
import pandas as pd
from scipy import special

from rstylemodels._base.arrays import FloatArray
from rstylemodels._base.errors import warn
from rstylemodels._families.extended import Beta, NegativeBinomial, ScaledT, TweedieFamily
from rstylemodels._families.families import (
    Binomial,
    Family,
    GammaFamily,
    Gaussian,
    InverseGaussian,
    Poisson,
)
from rstylemodels._formula.frame import ModelFrame
from rstylemodels._formula.values import Factor, Matrix
from rstylemodels._r.stream import current_stream
from rstylemodels._r.variates import rbinom, rgamma, rpois


def draw_responses(family: Family, mu: FloatArray, weights: FloatArray, scale: float) -> FloatArray:
    """One response for each mean. Where the weights set the spread, a weight of zero gives NaN."""
    if weights_count_rows(family):
        if np.any(weights != 1):
            warn("the responses are simulated without regard to the weights.")
        return _unweighted_draws(family, mu, scale)
    if weights.all():
        return _weighted_draws(family, mu, weights, scale)
    draws, rows = np.full(len(mu), np.nan), weights > 0
    draws[rows] = _weighted_draws(family, mu[rows], weights[rows], scale)
    return draws


def weights_count_rows(family: Family) -> bool:
    """Whether a weight stands for repeats of its row, and so leaves the row's spread alone."""
    return isinstance(family, Poisson | NegativeBinomial | TweedieFamily | Beta | ScaledT)


def _unweighted_draws(family: Family, mu: FloatArray, scale: float) -> FloatArray:
    count = len(mu)
    if isinstance(family, TweedieFamily):  # a Poisson number of gamma amounts
        [p] = family.theta
        events = rpois(count, mu ** (2 - p) / (scale * (2 - p)))
        return rgamma(count, events * (2 - p) / (p - 1), scale=scale * (p - 1) * mu ** (p - 1))
    if isinstance(family, Beta):
        a, b = (rgamma(count, share * family.theta[0]) for share in (mu, 1 - mu))
        return np.clip(a / (a + b), family.margin, 1 - family.margin)
    if isinstance(family, ScaledT):
        df, spread = family.theta
        return mu + spread * current_stream().normal(count) / np.sqrt(rgamma(count, df / 2, df / 2))
    if isinstance(family, NegativeBinomial):
        mu = mu * rgamma(count, family.theta[0]) / family.theta[0]
    return rpois(count, mu)


def _weighted_draws(
    family: Family, mu: FloatArray, weights: FloatArray, scale: float
) -> FloatArray:
    count = len(mu)
    if isinstance(family, Binomial):
        if np.any(weights != np.floor(weights)):
            raise ValueError("a binomial response can't be simulated with fractional weights.")
        return rbinom(count, weights, mu) / weights
    if not np.isfinite(scale):
        raise ValueError("the model has no residual degrees of freedom, so no spread to draw with.")
    if isinstance(family, Gaussian):
        draws = current_stream().normal(count)
        draws *= np.sqrt(scale if np.all(weights == 1) else scale / weights)
        draws += mu
        return draws
    if isinstance(family, GammaFamily):
        return rgamma(count, weights / scale, scale=mu * scale / weights)
    if isinstance(family, InverseGaussian):
        return _inverse_gaussian(mu, scale / weights)
    raise ValueError(f"the {family.family} family has no distribution to simulate from.")


def _inverse_gaussian(mu: FloatArray, dispersion: FloatArray) -> FloatArray:
    """Michael, Schucany and Haas (1976): choose between the two roots for a chi-square draw."""
    half = mu * dispersion * current_stream().normal(len(mu)) ** 2 / 2
    ratio = 1 + half + np.sqrt(half * (half + 2))
    return np.where(
        current_stream().uniform(len(mu)) * (1 + ratio) <= ratio, mu / ratio, mu * ratio
    )


def gamma_dispersion(deviance: float, weights: FloatArray) -> float:
    """The maximum likelihood estimate, by Newton's method on the shape from below."""
    distinct, counts = np.unique(weights, return_counts=True)
    dispersion = deviance / len(weights)
    for _ in range(50 if dispersion > 1e-8 else 0):
        shapes = distinct / dispersion
        score = counts @ (distinct * (np.log(shapes) - special.digamma(shapes))) - deviance / 2
        slope = counts @ (distinct * (shapes * special.polygamma(1, shapes) - 1))
        dispersion /= 1 + score / slope
        if abs(score) < 1e-7 * slope:
            break
    return dispersion


def like_response(frame: ModelFrame, draws: FloatArray, weights: FloatArray) -> pd.DataFrame:
    """Simulated responses in the form of the observed one: numbers, classes or pairs of counts."""
    value, names = frame.response, [f"sim_{j + 1}" for j in range(draws.shape[1])]
    if isinstance(value, Matrix) and len(value.names) == 2:
        successes = np.rint(np.nan_to_num(draws) * weights[:, None])
        draws = np.stack([successes, weights[:, None] - successes], axis=2).reshape(len(draws), -1)
        names = [f"{sim}.{name or j}" for sim in names for j, name in enumerate(value.names, 1)]
    elif isinstance(value, Factor) and np.isin(weights, (0, 1)).all():
        codes = np.nan_to_num(draws.T, nan=-1).astype(int)
        classes = (frame.classes(column, value.levels, frame.blueprint) for column in codes)
        return pd.DataFrame(dict(zip(names, classes, strict=True)))
    return frame.labelled(draws, pd.Index(names, dtype=object))  # type: ignore[no-any-return]
