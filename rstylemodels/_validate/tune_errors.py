"""The errors by which `tune` compares fits, as R's e1071 measures them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from rstylemodels._base.errors import NewLevelError
from rstylemodels._formula.values import Factor, Logical, Matrix, to_factor, to_pandas
from rstylemodels._validate.samples import Sample, where_possible


def truth_and_guess(
    model: Any, sample: Sample, predict: Callable[[Any, Any], Any] | None
) -> tuple[pd.Series, pd.Series]:
    """The sample's response and the model's prediction of it, where both are known.

    A row with a level that the model never saw has no prediction, and is left out.
    """
    frame = model.model_frame

    def predicting(part: Sample) -> Any:
        if predict is not None:
            return predict(model, part.inputs)
        ready = part.ready(model) if frame.blueprint.has_vector_offset else model
        return ready.best_guess(part.inputs)

    try:
        _, sample, predicted = where_possible(sample, predicting)
    except NewLevelError:  # in every row
        return pd.Series(dtype=float), pd.Series(dtype=float)
    rows, guess = sample.table, pd.Series(predicted)
    value = frame.blueprint.response(rows)
    if isinstance(value, Matrix) and len(value.names) > 1:
        raise ValueError(f"can't score {frame.response_node.text}, a response of several columns.")
    is_class = not pd.api.types.is_numeric_dtype(guess)
    if isinstance(value, Factor | Logical) and not is_class:
        value = (
            to_factor(value).recoded(to_factor(frame.response).levels).by_level([0.0, 1.0], np.nan)
        )
    truth = pd.Series(to_pandas(to_factor(value) if is_class else value), rows.index)
    known = truth.notna().to_numpy() & guess.notna().to_numpy()
    return truth[known], guess.set_axis(rows.index)[known]


def usual_error(truth: pd.Series, guess: pd.Series) -> float:
    """The misclassification rate, or the mean squared error."""
    if isinstance(truth.dtype, pd.CategoricalDtype):
        return float(np.mean(truth.to_numpy(dtype=object) != guess.to_numpy(dtype=object)))
    return float(np.mean((truth.to_numpy() - guess.to_numpy()) ** 2))
