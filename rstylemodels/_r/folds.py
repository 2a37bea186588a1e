"""Shuffle rows and assign them to folds, numbered from 0."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import pandas as pd

from rstylemodels._base.arrays import IntArray
from rstylemodels._base.errors import whole_number
from rstylemodels._base.tables import as_series
from rstylemodels._r.stream import current_stream


def permutation(count: int) -> IntArray:
    """R's ``sample(n)``, counted from 0."""
    return current_stream().distinct_integers(count, count)


def optional_fold_count(argument: str, value: Any, most: float = math.inf) -> int:
    if (count := whole_number(argument, value, 0, most)) == 1:
        raise ValueError(f"{argument} must be 0, for no cross-validation, or at least 2.")
    return count


def shuffled_folds(row_count: int, fold_count: int) -> IntArray:
    """R's ``sample(rep(1:k, length.out = n))``."""
    return permutation(row_count) % min(fold_count, row_count)


def given_folds(labels: Any, argument: str) -> IntArray:
    folds, distinct = pd.factorize(as_series(labels, argument), sort=True)
    if len(distinct) < 2 or folds.min() < 0:
        raise ValueError(f"{argument} must put every row in a fold, and name at least two.")
    return folds


def stratified_folds(strata: Any, fold_count: int) -> IntArray:
    """Random folds that share out each stratum evenly."""
    shuffled = permutation(len(strata))
    folds = np.empty(len(strata), dtype=int)
    folds[shuffled[np.argsort(strata[shuffled], kind="stable")]] = (
        np.arange(len(strata)) % fold_count
    )
    return folds
