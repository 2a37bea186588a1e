"""Assign rows to folds, numbered from 0."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from rstylemodels._base.arrays import IntArray
from rstylemodels._base.stream import current_stream


def shuffled_folds(row_count: int, fold_count: int) -> IntArray:
    """R's ``sample(rep(1:k, length.out = n))``."""
    return current_stream().distinct_integers(row_count, row_count) % min(fold_count, row_count)


def given_folds(labels: Any, argument: str) -> IntArray:
    folds, distinct = pd.factorize(np.asarray(labels), sort=True)
    if len(distinct) < 2 or folds.min() < 0:
        raise ValueError(f"{argument} must put every row in a fold, and name at least two.")
    return folds


def stratified_folds(strata: Any, fold_count: int) -> IntArray:
    """Random folds that share out each stratum evenly."""
    shuffled = current_stream().distinct_integers(len(strata), len(strata))
    folds = np.empty(len(strata), dtype=int)
    folds[shuffled[np.argsort(strata[shuffled], kind="stable")]] = (
        np.arange(len(strata)) % fold_count
    )
    return folds
