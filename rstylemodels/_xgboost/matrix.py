"""Frames, arrays and sparse matrices as the library takes them, and new data to match."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from rstylemodels._base.arrays import FloatArray
from rstylemodels._base.call import r_function
from rstylemodels._base.errors import counted
from rstylemodels._base.tables import Data, is_dask, is_sparse, is_table, one_per_row, snapshot
from rstylemodels._base.threads import row_blocks, thread_count
from rstylemodels._cart.features import Features, read_features
from rstylemodels._formula.blueprint import Blueprint, Rows
from rstylemodels._formula.columns import read_series, require_levels
from rstylemodels._formula.frame import ModelFrame, build_frame
from rstylemodels._formula.selection import NA_ACTIONS
from rstylemodels._formula.sparse_input import sparse_rows
from rstylemodels._formula.terms import read_terms
from rstylemodels._formula.values import Factor, Logical, Value, is_missing, to_factor, to_vector
from rstylemodels._xgboost.library import library, threads_for


@dataclass(frozen=True, eq=False)
class Encoding:
    """How a model's predictors were given. With a blueprint, new data goes by name."""

    names: tuple[str, ...]
    sparse: bool
    blueprint: Blueprint | None = None
    features: Features | None = None

    def read(self, newdata: Data) -> tuple[Rows, Any]:
        if self.blueprint and self.features and not is_sparse(newdata):
            rows = self.blueprint.rows(newdata)
            return rows, self.features.matrix(rows).T
        if (
            isinstance(newdata, np.ndarray)
            and newdata.shape[1:] == (len(self.names),)
            and not self.sparse
        ):
            return Rows(pd.RangeIndex(len(newdata)), {}, None), newdata
        return sparse_rows(newdata, len(self.names))

    def pieces(self, x: Any) -> Iterator[Any]:
        """`x` as the library must see it. To the library an absent entry is missing, not zero.

        So for a model trained sparse every zero is made absent, and for another, none is.
        """
        if not is_sparse(x):
            yield x
        elif self.sparse:
            x = x if x.data.all() else x.copy()
            x.eliminate_zeros()
            yield x
        else:
            yield from (x[rows].toarray() for rows in row_blocks(*x.shape))

    @property
    def feature_types(self) -> list[str] | None:
        counts: Any = [] if self.features is None else self.features.level_counts
        return ["c" if count else "q" for count in counts] if np.any(counts) else None

    def for_library(self, x: Any, **columns: Any) -> Any:
        threads = threads_for(x.size, thread_count())
        with library() as xgb:
            return xgb.DMatrix(
                x,
                feature_types=self.feature_types,
                enable_categorical=True,
                nthread=threads,
                **columns,
            )


@dataclass(frozen=True, eq=False, repr=False)
class DMatrix:
    source: Any  # the predictors as given
    encoding: Encoding
    rows: Rows
    x: Any
    label: Value | None
    weight: FloatArray | None

    @property
    def shape(self) -> tuple[int, int]:
        return self.x.shape

    def __repr__(self) -> str:
        return f"xgb.DMatrix  dim: {self.shape[0]} x {self.shape[1]}"

    def like(self, encoding: Encoding) -> DMatrix:
        """The same rows, read as another matrix's were."""
        if encoding is self.encoding:
            return self
        return replace(self, encoding=encoding, x=encoding.read(self.source)[1])

    def take(self, rows: Any) -> DMatrix:
        label = None if self.label is None else self.label[rows]
        weight = None if self.weight is None else self.weight[rows]
        return replace(self, rows=self.rows.take(rows), x=self.x[rows], label=label, weight=weight)

    def columns(self, levels: tuple[str, ...]) -> dict[str, Any]:
        """What the library takes beside the predictors, by its own names."""
        if self.label is None:
            raise ValueError("training needs a label for each row.")
        if count := np.count_nonzero(is_missing(self.label)):
            raise ValueError(f"the label is missing in {counted(count, 'row')}.")
        if levels:
            require_levels(to_factor(self.label), levels, "label")
        label = to_factor(self.label).recoded(levels).codes if levels else to_vector(self.label)
        return {"label": label, "weight": self.weight, "base_margin": self.rows.offset}

    def for_library(self, levels: tuple[str, ...]) -> Any:
        pieces = list(self.encoding.pieces(self.x))
        x = pieces[0] if len(pieces) == 1 else np.vstack(pieces)
        return self.encoding.for_library(x, **self.columns(levels))

    @property
    def has_classes(self) -> bool:
        return isinstance(self.label, Factor | Logical)


def frame_options(given: Mapping[str, Any]) -> dict[str, Any]:
    """Missing predictors are kept, unless the user says otherwise."""
    usual = {"na_action": "na.pass", "na_choices": ("na.pass", *NA_ACTIONS)}
    return usual | {name: value for name, value in given.items() if value is not None}


def from_formula(formula: str, data: Data, **options: Any) -> tuple[DMatrix, ModelFrame]:
    table = snapshot(data)
    frame = build_frame(read_terms(formula, table.columns), table, **frame_options(options))
    return from_frame(frame, table), frame


def from_frame(frame: ModelFrame, table: Any = None) -> DMatrix:
    features = read_features(frame, offset_allowed=True)
    encoding = Encoding(features.names, False, frame.blueprint, features)
    label = frame.response if frame.blueprint.terms.formula.response else None
    return DMatrix(table, encoding, frame, features.matrix(frame).T, label, frame.weights)


@r_function
def xgb_DMatrix(
    data: Any, label: Any = None, weight: Any = None, base_margin: Any = None
) -> DMatrix:
    """Predictors (a frame, an array or a sparse matrix) with their labels, weights and offsets.

    >>> cars = data("mtcars")
    >>> model = xgb_train(data=xgb_DMatrix(cars[["wt", "hp"]], label=cars["mpg"]), nrounds=5)
    """
    if is_dask(data):
        raise TypeError("to train on a Dask frame, use a formula: xgboost('y ~ .', data).")
    if is_table(data):
        matrix = from_formula("~ .", data)[0]
    else:
        data = data if is_sparse(data) else np.asarray(data)
        if data.ndim != 2 or data.dtype.kind not in "fiub" or not data.shape[0]:
            raise ValueError("the data must be a table, or a numeric matrix with at least one row.")
        encoding = Encoding(tuple(str(j + 1) for j in range(data.shape[1])), is_sparse(data))
        rows, x = encoding.read(data)
        if isinstance(label, pd.Series) and len(label) == len(rows):
            rows = replace(rows, index=label.index)  # a matrix has no labels of its own
        matrix = DMatrix(data, encoding, rows, x, None, None)
    index, given = matrix.rows.index, {"label": label, "weight": weight, "base_margin": base_margin}
    values = {
        n: read_series(one_per_row(v, index, n).copy(), n)
        for n, v in given.items()
        if v is not None
    }
    weights, offset = (
        to_vector(values[n]) if n in values else None for n in ("weight", "base_margin")
    )
    return replace(matrix, rows=Rows(index, {}, offset), label=values.get("label"), weight=weights)


def as_matrix(data: Any, label: Any, weights: Any = None) -> DMatrix:
    if not isinstance(data, DMatrix):
        return xgb_DMatrix(data, label, weights)
    if label is not None or weights is not None:
        raise TypeError("an xgb_DMatrix holds its own label and weights.")
    return data
