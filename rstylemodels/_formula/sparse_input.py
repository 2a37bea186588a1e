"""Sparse matrices as predictors. They have no names, so their columns go by position."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from rstylemodels._base.errors import counted
from rstylemodels._base.tables import (
    Data,
    as_frame,
    is_records,
    is_sparse,
    is_table,
    matrix_frame,
    shape_of,
)
from rstylemodels._formula.blueprint import Rows
from rstylemodels._formula.frame import ModelFrame


def _finite_matrix(x: Any, argument: str) -> Any:
    matrix = sparse.csr_array(x, dtype=float)
    if count := np.count_nonzero(np.isinf(matrix.data)):
        raise ValueError(f"{argument} has {counted(count, 'infinite value')}.")
    return matrix


def sparse_training_rows(x: Any, frame: ModelFrame) -> Any:
    return _finite_matrix(x, "x")[frame.select(np.arange(x.shape[0]))]


def sparse_rows(newdata: Data, width: int) -> tuple[Rows, Any]:
    """New rows, sparse or not, for a model that was trained on a sparse matrix."""
    is_labelled = is_table(newdata) or is_records(newdata)
    x = as_frame(newdata, "newdata") if is_labelled else newdata
    if (shape := shape_of(x) or ())[1:] != (width,):
        raise ValueError(
            f"newdata has shape {shape}, but the model needs {counted(width, 'column')}."
        )
    index = x.index if is_labelled else pd.RangeIndex(shape[0])
    if not is_sparse(x):
        x = (x if is_labelled else matrix_frame(x, "newdata")).to_numpy(float, na_value=np.nan)
    return Rows(index, {}, None), _finite_matrix(x, "newdata")
