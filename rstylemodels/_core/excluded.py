"""A fit without the rows that `subset` left out, which no file should hold."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from rstylemodels._base.arrays import BoolArray
from rstylemodels._core.call import Call
from rstylemodels._core.refitting import on_rows
from rstylemodels._core.training import required
from rstylemodels._formula.blueprint import Blueprint
from rstylemodels._formula.frame import ModelFrame, learned_state, new_evaluator
from rstylemodels._formula.selection import chosen_rows
from rstylemodels._formula.values import Factor, label_of


def without_excluded_rows(call: Call, frame: ModelFrame) -> tuple[Call, ModelFrame]:
    if call.data is None or frame.positions is None or call.learned is not None:
        return call, frame
    is_undecided = _undecided(call, call.data, frame)
    kept = np.unique(frame.positions[~is_undecided])
    narrowed = on_rows(call, call.data, kept, frame)
    data = _without_idle_categories(required(narrowed.data), frame.blueprint)
    # A row that `subset` couldn't decide on counts as incomplete, so any row can stand for it.
    positions = np.where(is_undecided, 0, np.searchsorted(kept, frame.positions))
    chosen = frame.chosen if frame.pads else data.index[positions]
    return (
        replace(narrowed, data=data, learned=frame.blueprint),
        replace(frame, positions=positions, chosen=chosen),
    )


def _undecided(call: Call, data: pd.DataFrame, frame: ModelFrame) -> BoolArray:
    """For each chosen row, whether `subset` was missing there."""
    if frame.complete is None:
        return np.zeros(len(frame.chosen), dtype=bool)
    with learned_state(frame.blueprint):
        evaluator = new_evaluator(data, call.arguments.get("env"))
    return chosen_rows(call.arguments["subset"], evaluator)[1]


def _without_idle_categories(data: pd.DataFrame, blueprint: Blueprint) -> pd.DataFrame:
    """A category that no row has, and that prediction doesn't know, may name a row left out."""
    for position, (name, column) in enumerate(data.items()):
        if isinstance(column.dtype, pd.CategoricalDtype):
            outline = blueprint.schema.get(str(name))
            known = set(outline.levels if isinstance(outline, Factor) else ())
            unused = column.cat.categories.difference(column.dropna().unique(), sort=False)
            idle = [category for category in unused if label_of(category) not in known]
            data.isetitem(position, column.cat.remove_categories(idle))
    return data
