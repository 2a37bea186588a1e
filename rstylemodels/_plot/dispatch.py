"""Find the plot for a result."""

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module
from typing import Any

# Each kind of result, and the module and function here that draw it.
_PLOTS = {
    "GAM": ("additive", "plot"),
    "LM": ("linear", "plot"),
    "GLM": ("linear", "plot"),
    "Bagging": ("bagging", "plot"),
    "SVM": ("machine", "plot"),
    "Tuning": ("tuning", "plot"),
    "GBM": ("boosting", "plot"),
    "XGBoost": ("xgboost", "plot"),
    "XGBoostCV": ("xgboost", "plot"),
    "Rpart": ("single_tree", "rpart_plot"),
    "RandomForest": ("forest", "plot"),
    "Glmnet": ("glmnet", "plot_path"),
    "CVGlmnet": ("glmnet", "plot_errors"),
    "ROC": ("held_out", "plot_roc"),
    "PartialDependence": ("effects", "plot_dependence"),
    "Importance": ("effects", "plot_importance"),
    "Comparison": ("validation", "plot_comparison"),
    "ConfusionMatrix": ("validation", "plot_confusion"),
    "CrossValidation": ("validation", "plot_folds"),
    "Curve": ("validation", "plot_curve"),
}


def plot_model(model: Any, *args: Any, **kwargs: Any) -> Any:
    kind = next((base.__name__ for base in type(model).__mro__ if base.__name__ in _PLOTS), None)
    if kind is None:
        raise TypeError(f"plot() is not supported for a model from {model.call.function}().")
    module, function = _PLOTS[kind]
    draw: Callable[..., Any] = getattr(import_module(f"{__package__}.{module}"), function)
    return draw(model, *args, **kwargs)
