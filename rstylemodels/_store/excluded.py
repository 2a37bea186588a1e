"""A model without the rows that `subset` left out, which no file should hold."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from rstylemodels._base.arrays import BoolArray
from rstylemodels._core.call import Call
from rstylemodels._core.refitting import on_rows
from rstylemodels._formula.blueprint import Blueprint
from rstylemodels._formula.frame import ModelFrame, learned_state, new_evaluator
from rstylemodels._formula.selection import chosen_rows
from rstylemodels._formula.values import label_of
from rstylemodels._store.types import built, name_of, state_of


def without_excluded_rows(model: Any) -> Any:
    frame = getattr(model, "model_frame", None)
    if frame is None or model.call.data is None or frame.positions is None:
        return model
    if model.call.learned is not None:  # they are gone already
        return model
    return _Narrower(frame, model.call).narrow(model)


class _Narrower:
    def __init__(self, frame: ModelFrame, call: Call) -> None:
        assert frame.positions is not None
        self.frame = frame
        self.data = call.data
        self.is_undecided = _undecided(frame, call)
        self.kept = np.unique(frame.positions[~self.is_undecided])
        self.done: dict[int, tuple[Any, Any]] = {}  # what was one object stays one

    def narrow(self, value: Any) -> Any:
        if type(value) in (list, tuple):
            return type(value)(map(self.narrow, value))
        if name_of(type(value)) is None:
            return value
        if id(value) not in self.done:
            self.done[id(value)] = value, self._record(value)
        return self.done[id(value)][1]

    def _record(self, record: Any) -> Any:
        if isinstance(record, Call):
            narrowed = on_rows(record, self.data, self.kept, self.frame)
            blueprint = self.frame.blueprint
            data = _without_idle_categories(narrowed.data, blueprint)
            return replace(narrowed, data=data, learned=self.narrow(blueprint))
        state = {name: self.narrow(value) for name, value in state_of(record).items()}
        if record is self.frame:
            state |= self._places()
        return built(type(record), state)

    def _places(self) -> dict[str, Any]:
        """A row that `subset` couldn't decide on counts as incomplete, so any row can stand for it."""
        frame = self.frame
        assert frame.positions is not None and self.data is not None
        positions = np.where(self.is_undecided, 0, np.searchsorted(self.kept, frame.positions))
        chosen = frame.chosen if frame.pads else self.data.index[self.kept[positions]]
        return {"positions": positions, "chosen": chosen}


def _undecided(frame: ModelFrame, call: Call) -> BoolArray:
    """For each chosen row, whether `subset` was missing there."""
    if frame.complete is None or call.data is None:
        return np.zeros(len(frame.chosen), dtype=bool)
    with learned_state(frame.blueprint):
        evaluator = new_evaluator(call.data, call.arguments.get("env"))
    return chosen_rows(call.arguments["subset"], evaluator)[1]


def _without_idle_categories(data: Any, blueprint: Blueprint) -> Any:
    """A category that no row has, and that prediction doesn't know, may name a row left out."""
    for position, (name, column) in enumerate(data.items()):
        if isinstance(column.dtype, pd.CategoricalDtype):
            known = set(getattr(blueprint.schema.get(str(name)), "levels", ()))
            unused = column.cat.categories.difference(column.dropna().unique(), sort=False)
            idle = [category for category in unused if label_of(category) not in known]
            data.isetitem(position, column.cat.remove_categories(idle))
    return data
