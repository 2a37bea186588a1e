"""The losses by which `cv_glmnet` compares penalties."""

from __future__ import annotations

import numpy as np
from scipy import special

from rstylemodels._base.arrays import FloatArray
from rstylemodels._base.errors import choose
from rstylemodels._models.glmnet.problem import means

_FLOOR = 1e-5  # R keeps probabilities this far from 0 and 1
_TITLES = {
    "mse": "Mean-Squared Error",
    "mae": "Mean Absolute Error",
    "class": "Misclassification Error",
    "auc": "AUC",
}
_MEASURES = {  # the default comes first
    "gaussian": ("mse", "deviance", "mae"),
    "poisson": ("deviance", "mse", "mae"),
    "multinomial": ("deviance", "mse", "mae", "class"),
    "binomial": ("deviance", "mse", "mae", "class", "auc"),
}


def read_measure(given: str, family: str) -> str:
    choices = _MEASURES[family]
    measure = choose(f"type_measure, for the {family} family,", given, ("default", *choices))
    return choices[0] if measure == "default" else measure


def title(measure: str, family: str) -> str:
    if measure == "deviance":
        return "Mean-squared Error" if family == "gaussian" else f"{family.title()} Deviance"
    return _TITLES[measure]


def row_losses(measure: str, family: str, y: FloatArray, scores: FloatArray) -> FloatArray:
    """By lambda and row. As in R, the errors of all the classes are added up, even of two."""
    mu = means(family, scores)
    if family == "binomial":
        y, mu = np.vstack([1 - y, y]), np.hstack([1 - mu, mu])
    if measure == "class":
        return 1 - y[mu.argmax(axis=1), np.arange(y.shape[1])]
    if measure == "mae":
        return np.abs(y - mu).sum(axis=1)
    if measure == "mse" or family == "gaussian":
        return np.square(y - mu).sum(axis=1)
    if family == "poisson":
        return 2 * (special.xlogy(y, y) - y - y * scores + mu).sum(axis=1)
    return 2 * (special.xlogy(y, y) - y * np.log(np.clip(mu, _FLOOR, 1 - _FLOOR))).sum(axis=1)
