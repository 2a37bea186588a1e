"""An additive model's predictions over two variables, with the others held still."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from rstylemodels._base.errors import did_you_mean
from rstylemodels._formula.values import Factor, Logical, Value, to_factor, to_pandas, to_vector
from rstylemodels._models.additive.curves import Surface, far_from_data
from rstylemodels._models.additive.model import GAM


def prediction_surface(
    model: GAM,
    view: Sequence[str] | None,
    conditions: Mapping[str, Any],
    count: int,
    too_far: float,
    scale: str,
) -> tuple[Surface, list[tuple[str, ...]]]:
    """The surface, and for each of its two variables the levels, if it has any."""
    frame, blueprint = model.model_frame, model.blueprint
    nodes = [*(variable.node for variable in blueprint.variables.values()), *blueprint.offsets]
    names = [name for node in nodes for name in node.names() if name in blueprint.inputs]
    columns = {name: model.training_column(name) for name in names}
    for name in (*(view or ()), *conditions):
        if name not in columns:
            raise ValueError(f"{name!r} is no variable of the model.{did_you_mean(name, columns)}")
    if view is None:
        view = [n for n, v in columns.items() if n not in conditions and np.ptp(_codes(v)) > 0][:2]
    if len(set(view)) != 2 or len(view) != 2 or set(view) & set(conditions):
        raise ValueError("view needs two variables of the model that cond doesn't hold still.")
    raw = np.array([_codes(columns[name]) for name in view])
    levels = [_levels(columns[name]) for name in view]
    x, y = (
        np.linspace(codes.min() - 0.49 * bool(own), codes.max() + 0.49 * bool(own), count)
        for codes, own in zip(raw, levels, strict=True)
    )
    grid = {name: _at(v, np.full(count**2, _typical(v))) for name, v in columns.items()}
    for name, places in zip(view, np.meshgrid(x, y), strict=True):
        grid[name] = _at(columns[name], places.ravel())
    grid = {name: blueprint.as_column(name, values) for name, values in grid.items()}
    grid |= {name: [value] * count**2 for name, value in conditions.items()}
    offset = np.zeros(count**2) if frame.blueprint.has_vector_offset else None
    result = model.predict(pd.DataFrame(grid), scale, se_fit=True, offset=offset)
    hidden = np.where(far_from_data(x, y, raw, too_far), np.nan, 0.0)
    fit, se = (
        part.to_numpy().reshape(1, count, count) + hidden for part in (result.fit, result.se_fit)
    )
    title = "linear predictor" if scale == "link" else "response"
    return Surface(view[0], view[1], title, x, y, fit, se, [""], raw), levels


def _levels(value: Value) -> tuple[str, ...]:
    return to_factor(value).used_levels() if isinstance(value, Factor | Logical) else ()


def _codes(value: Value) -> Any:
    levels = _levels(value)
    return to_factor(value).recoded(levels).codes if levels else to_vector(value)


def _at(value: Value, places: Any) -> Any:
    """The variable at these places along its axis."""
    if not _levels(value):
        return places
    rows = np.unique(_codes(value), return_index=True)[1]
    return to_pandas(value[rows[np.rint(places).astype(int)]])


def _typical(value: Value) -> Any:
    """The place of the commonest level, or the observed number nearest the median."""
    codes = _codes(value)
    if _levels(value):
        return np.argmax(np.bincount(codes))
    return np.quantile(codes, 0.5, method="lower")
