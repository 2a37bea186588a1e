"""From a classifier's scores to its classes, and to a probability for each."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from rstylemodels._base.arrays import FloatArray, IntArray
from rstylemodels._render.exporting import ResultTable


def best_codes(scores: FloatArray, axis: int) -> IntArray:
    """The class that scores most along `axis`, or -1 where the scores are missing.

    A lone score is the log odds of the second of two classes.
    """
    first = np.moveaxis(scores, axis, 0)[0]
    codes = scores.argmax(axis=axis) if scores.shape[axis] > 1 else first > 0
    return np.where(np.isnan(first), -1, codes)


def both_classes(probabilities: pd.Series, levels: Sequence[str]) -> pd.DataFrame:
    """From the probabilities of the second of two classes."""
    return pd.concat([1 - probabilities, probabilities], axis=1, keys=levels)


def tidy_columns(estimates: pd.DataFrame) -> pd.DataFrame:
    """From a column for each class, or pair of classes, to a row for each coefficient."""
    count, width = estimates.shape
    columns = {
        "class": estimates.columns.repeat(count),
        "term": list(map(str, estimates.index)) * width,
        "estimate": estimates.to_numpy().ravel("F"),
    }
    return ResultTable(columns, columns=list(columns) if width > 1 else ["term", "estimate"])
