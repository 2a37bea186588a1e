"""Score models on rows that they haven't seen."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import pandas as pd

from rstylemodels._base.call import r_function
from rstylemodels._base.errors import listing
from rstylemodels._base.model import plotting
from rstylemodels._base.tables import Data
from rstylemodels._report.blocks import Block
from rstylemodels._report.printable import Printable, summary_digits
from rstylemodels._report.tables import frame_table
from rstylemodels._validate.judging import judge, on_common_rows, with_positive_of
from rstylemodels._validate.measures import Outcomes
from rstylemodels._validate.samples import Sample, read_sample, require_model


class Scores(Printable, pd.DataFrame):
    """Prints every column, where pandas would hide some. Whatever is derived from it is a plain frame."""

    def blocks(self) -> list[Block]:
        return [frame_table(self.fillna({"positive": "NA"}), summary_digits(2))]


class Comparison(Scores):
    """A row of scores for each model."""

    def plot(self, *args: Any, **kwargs: Any) -> Any:
        """Draw a panel for each score."""
        return plotting("validation").plot_comparison(self, *args, **kwargs)


@r_function
def model_performance(
    model: Any, newdata: Data, truth: Any = None, positive: Any = None, *, offset: Any = None
) -> pd.DataFrame:
    """One row of scores for the model's predictions of `newdata`.

    The truth is the formula's left side, unless `truth` gives a vector or names a column. `n` counts
    the rows scored, and `unscored` those with a missing value or a new level.
    """
    sample = read_sample(newdata, truth, offset)
    outcomes = judged(require_model(model, "model_performance"), sample, positive)
    return Scores([_row(outcomes, sample)])


@r_function
def compare_models(
    models: Mapping[Any, Any],
    newdata: Data,
    truth: Any = None,
    positive: Any = None,
    *,
    offset: Any = None,
) -> Comparison:
    """`model_performance` for each of a dict of models, on the rows that all of them can score."""
    sample = read_sample(newdata, truth, offset)
    outcomes = judge_alike(models, sample, positive, "compare_models")
    table = Comparison(
        [_row(o, sample) for o in outcomes.values()],
        pd.Index(list(outcomes), name="model", tupleize_cols=False),
    )
    for name in ("positive", "n", "unscored"):  # after the scores that only some models have
        if name in table:
            table[name] = table.pop(name)
    return table


def judged(model: Any, sample: Sample, positive: Any) -> Outcomes:
    outcomes = judge(model, sample, positive)
    if not len(outcomes):
        raise ValueError(f"none of the {len(sample)} rows has both a true value and a prediction.")
    return outcomes


def judge_alike(models: Any, sample: Sample, positive: Any, function: str) -> dict[Any, Outcomes]:
    if not isinstance(models, Mapping) or not models:
        raise TypeError(f"{function}() needs a dict of models, such as {{'tree': a, 'forest': b}}.")
    outcomes = on_common_rows(
        {
            name: judged(require_model(model, function), sample, positive)
            for name, model in models.items()
        }
    )
    if not len(first := next(iter(outcomes.values()))):
        raise ValueError(f"no row can be scored by all of {listing(models)}.")
    return {name: with_positive_of(first, found) for name, found in outcomes.items()}


def _row(outcomes: Outcomes, sample: Sample) -> dict[str, Any]:
    row: dict[str, Any] = dict(outcomes.scores())
    if outcomes.positive is not None:
        row["positive"] = outcomes.levels[outcomes.positive]
    return row | {"n": len(outcomes), "unscored": len(sample) - len(outcomes)}
