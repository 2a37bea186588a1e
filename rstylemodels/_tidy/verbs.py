"""broom's three verbs. Each finds its method by the name of the result's class, or of a base."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

from rstylemodels._base.errors import flag
from rstylemodels._core.model import Model
from rstylemodels._render.exporting import ResultTable
from rstylemodels._tidy import assessments, learners, regressions, rows

_Methods = Mapping[str, Callable[..., Any]]

_TIDY: _Methods = {
    "LinearModel": regressions.tidy_linear,
    "GAM": regressions.tidy_gam,
    "Glmnet": regressions.tidy_path,
    "CVGlmnet": regressions.tidy_errors,
    "LMSummary": regressions.tidy_summary,
    "GLMSummary": regressions.tidy_summary,
    "Rpart": learners.tidy_tree,
    "Bagging": learners.tidy_bagging,
    "RandomForest": learners.tidy_forest,
    "GBM": learners.tidy_gbm,
    "XGBoost": learners.tidy_xgboost,
    "SVM": learners.tidy_svm,
    "TreatmentPlan": learners.tidy_plan,
    "Tuning": learners.tidy_tuning,
    "TitledFrame": assessments.tidy_anova,
    "TermTests": assessments.tidy_terms,
    "ROC": assessments.tidy_roc,
    "ConfusionMatrix": assessments.tidy_confusion,
}
_GLANCE: _Methods = {
    "LM": regressions.glance_lm,
    "LMSummary": regressions.glance_summary,
    "GLM": regressions.glance_glm,
    "GAM": regressions.glance_gam,
    "Glmnet": regressions.glance_path,
    "CVGlmnet": regressions.glance_errors,
    "Rpart": learners.glance_tree,
    "Bagging": learners.glance_bagging,
    "RandomForest": learners.glance_forest,
    "GBM": learners.glance_gbm,
    "XGBoost": learners.glance_xgboost,
    "SVM": learners.glance_svm,
    "TreatmentPlan": learners.glance_plan,
    "Tuning": learners.glance_tuning,
    "AnovaTable": assessments.glance_anova,
}
_AUGMENT: _Methods = {
    "LM": rows.augment_lm,
    "GLM": rows.augment_glm,
    "GAM": rows.augment_gam,
    "Glmnet": rows.augment_glmnet,
    "Model": rows.augment_learner,
}


def method_for(verb: str, methods: _Methods, x: Any) -> Callable[..., Any]:
    own = getattr(type(x), {"glance": "fit_statistics", "report": "figures"}.get(verb, verb), None)
    if own is not None and not own.__module__.startswith("rstylemodels._core"):
        return own
    for kind in type(x).__mro__:
        if kind.__name__ in methods and kind.__module__.startswith("rstylemodels."):
            return methods[kind.__name__]
    raise TypeError(f"{verb}() does not apply to a {type(x).__name__}.")


def _is_stored(x: Any, verb: str) -> bool:
    """A model that was saved without its rows carries the tables that need them."""
    return isinstance(x, Model) and verb in vars(x)


def tidy(x: Any, *args: Any, **kwargs: Any) -> pd.DataFrame:
    """A row for each term of a model or line of a test table, as R's ``broom::tidy`` gives.

    A regression takes `conf_int`, `conf_level` and `exponentiate`, and `gam` also `parametric`.
    Models made of trees give each predictor's importance.

    >>> tidy(lm("mpg ~ wt", data("mtcars")), conf_int=True).round(2)
              term  estimate  std_error  statistic  p_value  conf_low  conf_high
    0  (Intercept)     37.29       1.88      19.86      0.0     33.45      41.12
    1           wt     -5.34       0.56      -9.56      0.0     -6.49      -4.20
    """
    method = method_for("tidy", _TIDY, x)
    if "conf_int" in kwargs and not flag("conf_int", kwargs["conf_int"]):
        del kwargs["conf_int"]  # every model can do without intervals
    if _is_stored(x, "tidy") and not (args or kwargs):
        return ResultTable(x.tidy(), copy=True)
    return ResultTable(method(x, *args, **kwargs).reset_index(drop=True))


def glance(x: Any) -> pd.DataFrame:
    """One row of figures for the whole model, as R's ``broom::glance`` gives.

    >>> glance(lm("mpg ~ wt", data("mtcars")))[["r_squared", "AIC", "nobs"]].round(3)
       r_squared      AIC  nobs
    0      0.753  166.029    32
    """
    if _is_stored(x, "glance"):
        return ResultTable(x.glance(), copy=True)
    return ResultTable([method_for("glance", _GLANCE, x)(x)])


def augment(x: Any, *args: Any, **kwargs: Any) -> pd.DataFrame:
    """The rows with ``.fitted`` and ``.resid`` beside them, as R's ``broom::augment`` gives.

    They are those of the fit, or of `data` or `newdata`. A regression's own rows also get their
    influence, and a classifier's get a probability for each class.

    >>> cars = data("mtcars")[["mpg", "wt"]]
    >>> augment(lm("mpg ~ wt", cars), newdata=cars[:2]).round(2)
                    mpg    wt  .fitted  .resid
    Mazda RX4      21.0  2.62    23.28   -2.28
    Mazda RX4 Wag  21.0  2.88    21.92   -0.92
    """
    return ResultTable(method_for("augment", _AUGMENT, x)(x, *args, **kwargs))
