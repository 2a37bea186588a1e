"""R's generic functions. Each hands over to the model's method, or reads its component."""

from __future__ import annotations

from typing import Any


def _dispatch(name: str, model: Any, *args: Any, **kwargs: Any) -> Any:
    is_ours = any(kind.__module__.startswith("rstylemodels.") for kind in type(model).__mro__)
    if not (is_ours and hasattr(model, name)):
        raise TypeError(f"{name}() does not apply to a {type(model).__name__}.")
    member = getattr(model, name)
    if callable(member):
        return member(*args, **kwargs)
    if args or kwargs:
        raise TypeError(f"{name}() of this model takes no argument {next(iter(kwargs), 'but it')}.")
    return member


def summary(object: Any, *args: Any, **kwargs: Any) -> Any:
    """The model's summary, which prints as R's does and holds its figures."""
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


def BIC(object: Any) -> Any:
    """Schwarz's Bayesian criterion."""
    return _dispatch("BIC", object)


def nobs(object: Any) -> Any:
    """How many rows counted in the fit."""
    return _dispatch("nobs", object)


def df_residual(object: Any) -> Any:
    """The residual degrees of freedom."""
    return _dispatch("df_residual", object)


def sigma(object: Any) -> Any:
    """The residual standard deviation."""
    return _dispatch("sigma", object)


def relative_influence(object: Any, *args: Any, **kwargs: Any) -> Any:
    """For `gbm`, the squared error that each predictor's splits removed."""
    return _dispatch("relative_influence", object, *args, **kwargs)


def permutation_test_gbm(object: Any, *args: Any, **kwargs: Any) -> Any:
    """For `gbm`, the rise in loss when each predictor is shuffled."""
    return _dispatch("permutation_test_gbm", object, *args, **kwargs)


coefficients = coef
fitted_values = fitted
resid = residuals
