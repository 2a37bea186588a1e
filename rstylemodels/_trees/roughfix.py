"""Fill missing values with medians and commonest levels."""

from __future__ import annotations

import numpy as np
import pandas as pd

from rstylemodels._base.arrays import FloatArray
from rstylemodels._base.call import r_function
from rstylemodels._base.tables import Data, as_frame
from rstylemodels._cart.features import Features
from rstylemodels._formula.columns import read_series
from rstylemodels._formula.values import is_missing, to_factor


def _typical(known: FloatArray, is_factor: bool, name: str) -> float:
    if not len(known):
        raise ValueError(f"{name} has no value to fill its missing ones from.")
    return float(np.bincount(known.astype(int)).argmax() if is_factor else np.median(known))


def fill_roughly(x: FloatArray, features: Features) -> None:
    for values, levels, name in zip(x, features.levels, features.names, strict=True):
        if (missing := np.isnan(values)).any():
            values[missing] = _typical(values[~missing], bool(levels), name)


@r_function
def na_roughfix(object: Data) -> pd.DataFrame:
    """A copy with each missing number replaced by its column's median, and level by its commonest.

    As a forest's `na_action`, it fills the predictors of the training rows in that way.

    >>> na_roughfix(pd.DataFrame({"x": [1, None, 3, 10]}))["x"].tolist()
    [1.0, 3.0, 3.0, 10.0]
    """
    frame = as_frame(object).copy()
    for j, (name, column) in enumerate(list(frame.items())):
        value = read_series(column, str(name))
        if not (missing := is_missing(value)).any():
            continue
        if isinstance(value, np.ndarray):
            filled = np.where(missing, _typical(value[~missing], False, str(name)), value)
            frame.isetitem(
                j, column.fillna(column.median()) if column.dtype.kind in "mM" else filled
            )
        else:
            codes = to_factor(value).codes
            example = np.argmax(codes == _typical(codes[~missing], True, str(name)))
            frame.isetitem(j, column.mask(missing, column.iloc[example]))
    return frame
