"""Which plots a report shows."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rstylemodels._models.rpart.plots import plotcp
from rstylemodels._render.plots import canvas, scatter
from rstylemodels._tidy.verbs import augment, method_for, tidy
from rstylemodels._validate import held_out_plots as held_out
from rstylemodels._validate.confusion import confusionMatrix
from rstylemodels._validate.measures import Outcomes
from rstylemodels._validate.roc import positive_ranks, roc

_MOST_BARS, _MOST_LEAVES, _MOST_EFFECTS = 20, 40, 4


class Figure(NamedTuple):
    caption: str
    draw: Callable[[], Any]


def model_figures(model: Any) -> Iterator[Figure]:
    return method_for("report", _FIGURES, model)(model)


def _linear(model: Any) -> Iterator[Figure]:
    if model.df_residual > 1:
        yield Figure("Residual diagnostics", model.plot)


def _additive(model: Any) -> Iterator[Figure]:
    if len(model.summary().s_table):
        yield Figure("The smooth terms", partial(model.plot, pages=1, shade=True))
    yield Figure("Residuals against fitted values", partial(_residuals, model))


def _residuals(model: Any) -> None:
    residuals = model.residual_values("deviance")
    scatter.plot_residuals(model.mu, residuals, "Deviance residuals")


def _path(model: Any) -> Iterator[Figure]:
    if len(model.lambda_) == 1:
        table = tidy(model).query("term != '(Intercept)'").sort_values("estimate", key=np.abs)[::-1]
        names = table["class"] + ": " + table["term"] if "class" in table else table["term"]
        values = table["estimate"].set_axis(names).iloc[:_MOST_BARS]
        draw = partial(canvas.bars, values, "Coefficient", None)
        yield from [Figure("The largest coefficients", draw)] * bool(len(values))
        return
    if hasattr(model, "glmnet_fit"):
        yield Figure("Cross-validated error by penalty", model.plot)
        model = model.glmnet_fit
    yield Figure("Coefficients by penalty", model.plot)


def _importance(model: Any, measure: str) -> Iterator[Figure]:
    table = tidy(model)
    if "importance" in table and table["importance"].any():
        values = table.set_index("term")["importance"].iloc[:_MOST_BARS]
        yield Figure("Importance", partial(canvas.bars, values, measure, None))


def _tree(model: Any) -> Iterator[Figure]:
    splits = model.cptable["nsplit"].iloc[-1]
    if splits < _MOST_LEAVES:
        yield Figure("The tree", model.plot)
    if splits and "xerror" in model.cptable:
        yield Figure("Cross-validated error by size", partial(plotcp, model))
    yield from _importance(model, "Importance")


def _ensemble(model: Any) -> Iterator[Figure]:
    yield Figure("Out-of-bag error by number of trees", model.plot)
    yield from _importance(model, "Fall in impurity")


def _gbm(model: Any) -> Iterator[Figure]:
    yield from _importance(model, "Relative influence")
    terms = tidy(model)["term"].iloc[:_MOST_EFFECTS]

    def effects() -> None:
        for term, panel in zip(terms, canvas.panels(len(terms)), strict=True):
            model.plot(term, ax=panel)

    yield Figure("Partial dependence on the most influential predictors", effects)


def _xgboost(model: Any) -> Iterator[Figure]:
    if model.evaluation_log is not None:
        yield Figure("Error by round", model.plot)
    yield from _importance(model, "Share of the gain")


def _svm(model: Any) -> Iterator[Figure]:
    blueprint = model.blueprint
    is_plane = len(blueprint.inputs) == 2 and all(
        isinstance(blueprint.schema[name], np.ndarray) for name in blueprint.inputs
    )
    if is_plane and not model.is_regression and model.call.data is not None:
        yield Figure("The decision regions", model.plot)
    if model.is_regression or model.levels:
        yield Figure("The fit to the training rows", partial(_training_fit, model))


def _training_fit(model: Any) -> None:
    rows = augment(model)
    truth, fitted, title = rows.iloc[:, 0], rows[".fitted"], "Training rows"
    if model.levels:
        actual = pd.Categorical.from_codes(
            model.outcome.codes[model.outcome.y.astype(int)], model.levels
        )
        confusionMatrix(fitted.array, actual).plot(main=title)
    else:
        held_out.plot_predictions(truth, fitted, main=title)


_FIGURES: dict[str, Callable[..., Iterator[Figure]]] = {
    "LinearModel": _linear,
    "GAM": _additive,
    "Glmnet": _path,
    "Rpart": _tree,
    "Bagging": _ensemble,
    "RandomForest": _ensemble,
    "GBM": _gbm,
    "XGBoost": _xgboost,
    "SVM": _svm,
}


def held_out_figures(outcomes: Outcomes) -> Iterator[Figure]:
    plots = held_out
    if not outcomes.levels:
        draw = partial(plots.plot_predictions, outcomes.truth, outcomes.predicted)
        yield Figure("Actual against predicted values", draw)
        return
    truth, predicted = (
        pd.Categorical.from_codes(c, outcomes.levels) for c in (outcomes.truth, outcomes.predicted)
    )
    yield Figure("The confusion matrix", confusionMatrix(predicted, truth).plot)
    if outcomes.positive is None or outcomes.ranks is None:
        return
    is_case, positive = outcomes.truth == outcomes.positive, outcomes.levels[outcomes.positive]
    if is_case.any() and not is_case.all():
        yield Figure("The ROC curve", roc(truth, positive_ranks(outcomes), positive=positive).plot)
        if outcomes.probabilities is not None:
            sides = pd.Categorical.from_codes(is_case.astype(int), [f"not {positive}", positive])
            yield Figure(
                "Calibration", partial(plots.plot_calibration, sides, positive_ranks(outcomes))
            )
