"""Rows that a model's `subset` or `weights` exclude, which no score counts."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from rstylemodels._base.arrays import BoolArray, IntArray
from rstylemodels._base.tables import dimensions, is_sparse
from rstylemodels._core.call import Call
from rstylemodels._core.model import Model
from rstylemodels._formula.blueprint import numeric_argument
from rstylemodels._formula.frame import new_evaluator
from rstylemodels._formula.parser import parse_expression
from rstylemodels._formula.selection import chosen_rows
from rstylemodels._validate.samples import Sample, training_sample


def excluded_rows(arguments: Mapping[str, Any], sample: Sample) -> BoolArray:
    """The rows of a call's own data that are outside its `subset` or have zero weight."""
    excluded = np.zeros(len(sample), dtype=bool) if sample.weights is None else sample.weights == 0
    evaluator = new_evaluator(sample.table, arguments.get("env"))
    if (weights := arguments.get("weights")) is not None:
        weights = parse_expression(weights) if isinstance(weights, str) else weights
        excluded |= numeric_argument(evaluator, weights, "weights") == 0
    if (subset := arguments.get("subset")) is not None:
        positions, undecided = chosen_rows(subset, evaluator)
        excluded |= np.bincount(positions[~undecided], minlength=len(sample)) == 0
    return excluded


def fitted_rows(model: Model, sample: Sample) -> IntArray:
    """Where the rows that counted in the fit are in `sample`, which is the model's own data."""
    if model.training is None:
        return np.flatnonzero(~excluded_rows(model.call.arguments, sample))
    frame = model.model_frame
    return np.unique(frame.select(np.arange(len(sample)))[frame.prior_weights > 0])


def fitted_sample(model: Model) -> Sample:
    sample = training_sample(model.call)
    return sample.take(fitted_rows(model, sample))


def included_rows(models: Iterable[Model], sample: Sample) -> IntArray:
    """Where the rows are that none of the models excludes."""
    return np.flatnonzero(~np.any([_excluded(model, sample) for model in models], axis=0))


def without_excluded(models: Iterable[Model], sample: Sample) -> Sample:
    rows = included_rows(models, sample)
    if not len(rows):
        raise ValueError(
            "every row has zero weight, or is outside the subset. To score rows that the weights "
            "held out, leave the column of weights out of the new data."
        )
    return sample if len(rows) == len(sample) else sample.take(rows)


def _excluded(model: Model, sample: Sample) -> BoolArray:
    """A subset, or a vector of weights, speaks only of the model's own data.

    Other rows outside the subset are the usual test set, so they count.
    """
    call = model.call
    if _may_be_own_data(call, sample):
        own = training_sample(call)
        excluded = excluded_rows(call.arguments, own)
        if excluded.any() and (places := _places_in(own, sample, model)) is not None:
            return excluded[places]
    return _of_zero_weight(call.arguments, sample)


def _may_be_own_data(call: Call, sample: Sample) -> bool:
    if all(call.arguments.get(name) is None for name in ("subset", "weights")):
        return False
    own = call.matrix if call.data is None else call.data
    is_plain = isinstance(sample.inputs, pd.DataFrame | np.ndarray) or is_sparse(sample.inputs)
    return is_plain and own is not None and np.shape(own)[0] == len(sample)


def _places_in(own: Sample, sample: Sample, model: Model) -> IntArray | None:
    """Where each row of `sample` is in `own`; None unless they are the same rows."""
    labels = own.table.index
    places = labels.get_indexer(sample.table.index) if labels.is_unique else None
    if places is None or places.min() < 0:
        places = np.arange(len(own))
    own = own.take(places)
    if is_sparse(own.inputs) and is_sparse(sample.inputs):
        is_same = own.inputs.shape == sample.inputs.shape and not (own.inputs != sample.inputs).nnz
        return places if is_same else None
    first, second = (rows.as_columns(model)[0].inputs for rows in (own, sample))
    names = first.columns.intersection(second.columns)
    if model.training is not None:
        names = names[names.astype(str).isin(list(model.blueprint.schema))]
    first, second = (frame[names].reset_index(drop=True) for frame in (first, second))
    return places if len(names) and first.equals(second) else None


def _of_zero_weight(arguments: Mapping[str, Any], sample: Sample) -> BoolArray:
    """New rows have weights if the call's expression for them can be worked out there."""
    if isinstance(weights := arguments.get("weights"), str):
        env = {n: v for n, v in (arguments.get("env") or {}).items() if not dimensions(v)}
        try:
            return excluded_rows({"weights": weights, "env": env}, sample)
        except ValueError:  # new data needn't have the columns, or usable values in them
            pass
    return excluded_rows({}, sample)
