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
    """One prediction for each row of `newdata`, or of the training data.

    >>> model = lm("mpg ~ wt", data("mtcars"))
    >>> predict(model, {"wt": [2, 3]}, interval="confidence").round(2)
         fit    lwr    upr
    0  26.60  24.82  28.37
    1  21.25  20.12  22.38
    """
    return _dispatch("predict", object, *args, **kwargs)


def plot(x: Any, *args: Any, **kwargs: Any) -> Any:
    """Draw the model with matplotlib, and return the Axes.

    >>> ax = plot(gam("Ozone ~ s(Temp)", data("airquality")), shade=True)
    >>> ax.figure.savefig("ozone.png")
    """
    return _dispatch("plot", x, *args, **kwargs)


def anova(object: Any, *others: Any, **kwargs: Any) -> Any:
    """Test the terms of one model in turn, or compare several nested models.

    >>> cars = data("mtcars")
    >>> anova(lm("mpg ~ wt", cars), lm("mpg ~ wt + hp", cars))
    Analysis of Variance Table
    <BLANKLINE>
    Model 1: mpg ~ wt
    Model 2: mpg ~ wt + hp
      Res.Df    RSS Df Sum of Sq      F   Pr(>F)
    1     30 278.32
    2     29 195.05  1    83.274 12.381 0.001451 **
    ---
    Signif. codes:  0 ‘***’ 0.001 ‘**’ 0.01 ‘*’ 0.05 ‘.’ 0.1 ‘ ’ 1
    """
    return _dispatch("anova", object, *others, **kwargs)


def coef(object: Any, *args: Any, **kwargs: Any) -> Any:
    """The coefficients of a model, or the table of them in a summary.

    >>> coef(lm("mpg ~ wt", data("mtcars"))).round(2).to_dict()
    {'(Intercept)': 37.29, 'wt': -5.34}
    """
    return _dispatch("coef", object, *args, **kwargs)


def vcov(object: Any, *args: Any, **kwargs: Any) -> Any:
    """The covariance matrix of the coefficients.

    >>> vcov(lm("mpg ~ wt", data("mtcars"))).round(2)
                 (Intercept)    wt
    (Intercept)         3.53 -1.01
    wt                 -1.01  0.31
    """
    return _dispatch("vcov", object, *args, **kwargs)


def confint(object: Any, *args: Any, **kwargs: Any) -> Any:
    """Confidence intervals for the coefficients.

    >>> confint(lm("mpg ~ wt", data("mtcars")), level=0.9).round(2)
                   5 %   95 %
    (Intercept)  34.10  40.47
    wt           -6.29  -4.40
    """
    return _dispatch("confint", object, *args, **kwargs)


def fitted(object: Any) -> Any:
    """The fitted values, on the response's scale.

    >>> fitted(lm("mpg ~ wt", data("mtcars"))).head(2).round(2).to_dict()
    {'Mazda RX4': 23.28, 'Mazda RX4 Wag': 21.92}
    """
    return _dispatch("fitted", object)


def residuals(object: Any, *args: Any, **kwargs: Any) -> Any:
    """The residuals, of R's default type for the model unless `type` says otherwise.

    >>> model = glm("breaks ~ tension", poisson, data("warpbreaks"))
    >>> residuals(model, type="pearson").head(3).round(2).tolist()
    [-1.72, -1.06, 2.92]
    """
    return _dispatch("resid", object, *args, **kwargs)


def deviance(object: Any) -> Any:
    """The residual deviance; for `lm`, the residual sum of squares.

    >>> print(round(deviance(lm("mpg ~ wt", data("mtcars"))), 1))
    278.3
    """
    return _dispatch("deviance", object)


def logLik(object: Any) -> Any:
    """The log likelihood, as a float with the attributes `df` and `nobs`.

    >>> logLik(lm("mpg ~ wt", data("mtcars")))
    'log Lik.' -80.01471 (df=3)
    """
    return _dispatch("logLik", object)


def AIC(object: Any, *args: Any, **kwargs: Any) -> Any:
    """Akaike's criterion, with the penalty `k` for each parameter.

    >>> cars = data("mtcars")
    >>> AIC(lm("mpg ~ wt", cars), lm("mpg ~ wt + hp", cars)).round(1)
       df    AIC
    1   3  166.0
    2   4  156.7
    """
    return _dispatch("AIC", object, *args, **kwargs)


def BIC(object: Any, *others: Any) -> Any:
    """Schwarz's Bayesian criterion.

    >>> print(round(BIC(lm("mpg ~ wt", data("mtcars"))), 1))
    170.4
    """
    return _dispatch("BIC", object, *others)


def nobs(object: Any) -> Any:
    """How many rows counted in the fit.

    >>> nobs(lm("Ozone ~ Temp", data("airquality")))  # 37 of the 153 rows have no Ozone
    116
    """
    return _dispatch("nobs", object)


def df_residual(object: Any) -> Any:
    """The residual degrees of freedom.

    >>> df_residual(lm("mpg ~ wt", data("mtcars")))
    30
    """
    return _dispatch("df_residual", object)


def sigma(object: Any) -> Any:
    """The residual standard deviation.

    >>> print(round(sigma(lm("mpg ~ wt", data("mtcars"))), 2))
    3.05
    """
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
    """The leverage of each row.

    >>> hatvalues(lm("mpg ~ wt", data("mtcars"))).idxmax()
    'Lincoln Continental'
    """
    return _dispatch("hatvalues", object, *args, **kwargs)


def rstandard(object: Any, *args: Any, **kwargs: Any) -> Any:
    """The residuals, each divided by its standard error.

    >>> rstandard(lm("mpg ~ wt", data("mtcars"))).nlargest(2).round(2).to_dict()
    {'Fiat 128': 2.33, 'Toyota Corolla': 2.22}
    """
    return _dispatch("rstandard", object, *args, **kwargs)


def rstudent(object: Any, *args: Any, **kwargs: Any) -> Any:
    """The residuals, each standardised by a fit that leaves its row out.

    >>> rstudent(lm("mpg ~ wt", data("mtcars"))).nlargest(2).round(2).to_dict()
    {'Fiat 128': 2.54, 'Toyota Corolla': 2.38}
    """
    return _dispatch("rstudent", object, *args, **kwargs)


def cooks_distance(object: Any, *args: Any, **kwargs: Any) -> Any:
    """Cook's measure of how far each row moves the fit.

    >>> cooks_distance(lm("mpg ~ wt", data("mtcars"))).idxmax()
    'Chrysler Imperial'
    """
    return _dispatch("cooks_distance", object, *args, **kwargs)


def drop1(object: Any, *args: Any, **kwargs: Any) -> Any:
    """The effect of dropping each term that can be dropped.

    >>> drop1(lm("mpg ~ wt + hp", data("mtcars")), test="F")["F value"].dropna().round(1).to_dict()
    {'wt': 37.6, 'hp': 12.4}
    """
    return _dispatch("drop1", object, *args, **kwargs)


def add1(object: Any, *args: Any, **kwargs: Any) -> Any:
    """The effect of adding each term of `scope`.

    >>> add1(lm("mpg ~ wt", data("mtcars")), "~ . + hp + am")["AIC"].round(1).to_dict()
    {'<none>': 73.2, 'hp': 63.8, 'am': 75.2}
    """
    return _dispatch("add1", object, *args, **kwargs)


def simulate(object: Any, *args: Any, **kwargs: Any) -> Any:
    """New responses, drawn from the fitted model.

    >>> simulate(lm("mpg ~ wt", data("mtcars")), nsim=2, seed=1).head(2).round(1)
                   sim_1  sim_2
    Mazda RX4       21.4   24.5
    Mazda RX4 Wag   22.5   21.8
    """
    return _dispatch("simulate", object, *args, **kwargs)


def confint_default(object: Any, *args: Any, **kwargs: Any) -> Any:
    """Wald intervals for the coefficients, from the normal distribution.

    >>> confint_default(glm("am ~ wt", binomial, data("mtcars"))).round(1)
                 2.5 %  97.5 %
    (Intercept)    3.2    20.9
    wt            -6.8    -1.2
    """
    return _dispatch("confint_default", object, *args, **kwargs)


def extractAIC(object: Any, *args: Any, **kwargs: Any) -> Any:
    """The degrees of freedom and the criterion that `step` compares.

    >>> np.round(extractAIC(lm("mpg ~ wt", data("mtcars"))), 1).tolist()
    [2.0, 73.2]
    """
    return _dispatch("extractAIC", object, *args, **kwargs)


def relative_influence(object: Any, *args: Any, **kwargs: Any) -> Any:
    """For `gbm`, the squared error that each predictor's splits removed.

    >>> model = gbm("Volume ~ .", "gaussian", data("trees"), bag_fraction=1, n_minobsinnode=3)
    >>> relative_influence(model, n_trees=100).idxmax()
    'Girth'
    """
    return _dispatch("relative_influence", object, *args, **kwargs)


def permutation_test_gbm(object: Any, *args: Any, **kwargs: Any) -> Any:
    """For `gbm`, the rise in loss when each predictor is shuffled.

    >>> model = gbm("Volume ~ .", "gaussian", data("trees"), bag_fraction=1, n_minobsinnode=3)
    >>> permutation_test_gbm(model, n_trees=100).idxmax()
    'Girth'
    """
    return _dispatch("permutation_test_gbm", object, *args, **kwargs)


coefficients = coef
fitted_values = fitted
resid = residuals
