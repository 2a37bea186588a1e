"""The plots of a model's predictions for new data."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import pandas as pd

from rstylemodels._core.documents import Figure
from rstylemodels._validate.confusion import confusionMatrix
from rstylemodels._validate.held_out_plots import plot_calibration, plot_predictions
from rstylemodels._validate.measures import Outcomes
from rstylemodels._validate.roc import positive_ranks, roc


def held_out_figures(outcomes: Outcomes) -> Iterator[Figure]:
    if not outcomes.levels:
        draw = partial(plot_predictions, outcomes.truth, outcomes.predicted)
        yield Figure("Actual against predicted values", draw)
        return
    truth, predicted = (
        pd.Categorical.from_codes(c, outcomes.levels) for c in (outcomes.truth, outcomes.predicted)
    )
    yield Figure("The confusion matrix", confusionMatrix(predicted, truth).plot)
    if outcomes.positive is None or outcomes.ranks is None:
        return
    is_case = outcomes.truth == outcomes.positive
    positive = outcomes.levels[outcomes.positive]
    if is_case.any() and not is_case.all():
        yield Figure("The ROC curve", roc(truth, positive_ranks(outcomes), positive=positive).plot)
        if outcomes.probabilities is not None:
            sides = pd.Categorical.from_codes(is_case.astype(int), [f"not {positive}", positive])
            yield Figure("Calibration", partial(plot_calibration, sides, positive_ranks(outcomes)))
