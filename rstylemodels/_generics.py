"""R's generic functions. Each hands over to the model's method, or reads its component."""

from __future__ import annotations

from typing import Any

from rstylemodels._formula.parser import parse_formula
from rstylemodels._formula.revision import revised
from rstylemodels._rdata import summaries


def _has(model: Any, name: str) -> bool:
    is_ours = any(kind.__module__.startswith("rstylemodels.") for kind in type(model).__mro__)
    return is_ours and hasattr(model, name)


def _dispatch(name: str, model: Any, *args: Any, **kwargs: Any) -> Any:
    if not _has(model, name):
        raise TypeError(f"{name}() does not apply to a {type(model).__name__}.")
    member = getattr(model, name)
    if callable(member):
        return member(*args, **kwargs)
    if args or kwargs:
        raise TypeError(f"{name}() of this model takes no argument {next(iter(kwargs), 'but it')}.")
    return member


def summary(object: Any, *args: Any, **kwargs: Any) -> Any:
    """The summary of a model, a frame or a column, which prints as R's does and holds its figures.

    For data, `maxsum` limits the levels shown and `digits` the significant digits.

    >>> summary(data("iris")["Sepal.Length"])
       Min. 1st Qu.  Median    Mean 3rd Qu.    Max.
      4.300   5.100   5.800   5.843   6.400   7.900
    >>> round(summary(lm("mpg ~ wt", data("mtcars"))).r_squared, 4)
    0.7528
    """
    if not _has(object, "summary") and summaries.is_data(object):
        return summaries.summary(object, *args, **kwargs)
    return _dispatch("summary", object, *args, **kwargs)


def predict(object: Any, *args: Any, **kwargs: Any) -> Any:
    """One prediction for each row of `newdata`, or of the training data."""
    return _dispatch("predict", object, *args, **kwargs)


def plot(x: Any, *args: Any, **kwargs: Any) -> Any:
    """Draw the model with matplotlib, and return the Axes."""
    return _dispatch("plot", x, *args, **kwargs)


def anova(object: Any, *others: Any, **kwargs: Any) -> Any:
    """Test the terms of one model in turn, or compare several nested models."""
    return _dispatch("anova", object, *others, **kwargs)


def coef(object: Any, *args: Any, **kwargs: Any) -> Any:
    """The coefficients of a model, or the table of them in a summary."""
    return _dispatch("coef", object, *args, **kwargs)


def vcov(object: Any, *args: Any, **kwargs: Any) -> Any:
    """The covariance matrix of the coefficients."""
    return _dispatch("vcov", object, *args, **kwargs)


def confint(object: Any, *args: Any, **kwargs: Any) -> Any:
    """Confidence intervals for the coefficients."""
    return _dispatch("confint", object, *args, **kwargs)


def fitted(object: Any) -> Any:
    """The fitted values, on the response's scale."""
    return _dispatch("fitted", object)


def residuals(object: Any, *args: Any, **kwargs: Any) -> Any:
    """The residuals, of R's default type for the model unless `type` says otherwise."""
    return _dispatch("resid", object, *args, **kwargs)


def deviance(object: Any) -> Any:
    """The residual deviance; for `lm`, the residual sum of squares."""
    return _dispatch("deviance", object)


def logLik(object: Any) -> Any:
    """The log likelihood, as a float with the attributes `df` and `nobs`."""
    return _dispatch("logLik", object)


def AIC(object: Any, *args: Any, **kwargs: Any) -> Any:
    """Akaike's criterion, with the penalty `k` for each parameter."""
    return _dispatch("AIC", object, *args, **kwargs)


def BIC(object: Any, *others: Any) -> Any:
    """Schwarz's Bayesian criterion."""
    return _dispatch("BIC", object, *others)


def nobs(object: Any) -> Any:
    """How many rows counted in the fit."""
    return _dispatch("nobs", object)


def df_residual(object: Any) -> Any:
    """The residual degrees of freedom."""
    return _dispatch("df_residual", object)


def sigma(object: Any) -> Any:
    """The residual standard deviation."""
    return _dispatch("sigma", object)


def update(object: Any, *args: Any, **kwargs: Any) -> Any:
    """Fit the model again with a changed formula, data or arguments; or change a formula.

    >>> update("y ~ a + b", ". ~ . - b + c")
    'y ~ a + c'
    """
    if isinstance(object, str):
        return revised(parse_formula(object), *args, **kwargs).text
    return _dispatch("update", object, *args, **kwargs)


def hatvalues(object: Any, *args: Any, **kwargs: Any) -> Any:
    """The leverage of each row."""
    return _dispatch("hatvalues", object, *args, **kwargs)


def rstandard(object: Any, *args: Any, **kwargs: Any) -> Any:
    """The residuals, each divided by its standard error."""
    return _dispatch("rstandard", object, *args, **kwargs)


def rstudent(object: Any, *args: Any, **kwargs: Any) -> Any:
    """The residuals, each standardised by a fit that leaves its row out."""
    return _dispatch("rstudent", object, *args, **kwargs)


def cooks_distance(object: Any, *args: Any, **kwargs: Any) -> Any:
    """Cook's measure of how far each row moves the fit."""
    return _dispatch("cooks_distance", object, *args, **kwargs)


def drop1(object: Any, *args: Any, **kwargs: Any) -> Any:
    """The effect of dropping each term that can be dropped."""
    return _dispatch("drop1", object, *args, **kwargs)


def add1(object: Any, *args: Any, **kwargs: Any) -> Any:
    """The effect of adding each term of `scope`."""
    return _dispatch("add1", object, *args, **kwargs)


def simulate(object: Any, *args: Any, **kwargs: Any) -> Any:
    """New responses, drawn from the fitted model."""
    return _dispatch("simulate", object, *args, **kwargs)


def confint_default(object: Any, *args: Any, **kwargs: Any) -> Any:
    """Wald intervals for the coefficients, from the normal distribution."""
    return _dispatch("confint_default", object, *args, **kwargs)


def extractAIC(object: Any, *args: Any, **kwargs: Any) -> Any:
    """The degrees of freedom and the criterion that `step` compares."""
    return _dispatch("extractAIC", object, *args, **kwargs)


def relative_influence(object: Any, *args: Any, **kwargs: Any) -> Any:
    """For `gbm`, the squared error that each predictor's splits removed."""
    return _dispatch("relative_influence", object, *args, **kwargs)


def permutation_test_gbm(object: Any, *args: Any, **kwargs: Any) -> Any:
    """For `gbm`, the rise in loss when each predictor is shuffled."""
    return _dispatch("permutation_test_gbm", object, *args, **kwargs)


coefficients = coef
fitted_values = fitted
resid = residuals
