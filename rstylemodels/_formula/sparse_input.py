"""Sparse matrices as predictors. They have no names, so their columns go by position."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from rstylemodels._base.errors import counted
from rstylemodels._base.tables import Data, as_frame, is_table
from rstylemodels._formula.blueprint import Rows
from rstylemodels._formula.frame import ModelFrame


def _vetted(x: Any, argument: str) -> Any:
    matrix = sparse.csr_array(x, dtype=float)
    if count := np.count_nonzero(np.isinf(matrix.data)):
        raise ValueError(f"{argument} has {counted(count, 'infinite value')}.")
    return matrix


def sparse_training_rows(x: Any, frame: ModelFrame) -> Any:
    return _vetted(x, "x")[frame.select(np.arange(x.shape[0]))]


def sparse_rows(newdata: Data, width: int) -> tuple[Rows, Any]:
    """New rows, sparse or not, for a model that was trained on a sparse matrix."""
    frame = as_frame(newdata, "newdata") if is_table(newdata) else None
    x = newdata if frame is None else frame.to_numpy(dtype=float, na_value=np.nan)
    if len(np.shape(x)) != 2 or np.shape(x)[1] != width:
        raise ValueError(
            f"newdata has shape {np.shape(x)}, but the model needs {counted(width, 'column')}."
        )
    return Rows(pd.RangeIndex(np.shape(x)[0]) if frame is None else frame.index, {}, None), _vetted(
        x, "newdata"
    )
