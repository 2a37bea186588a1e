"""A report's figure of how the predictions move with the main predictors."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np

from rstylemodels._core.documents import Figure
from rstylemodels._core.model import Model
from rstylemodels._validate.effects import partial_dependence

_MOST_PANELS, _MOST_ROWS, _GRID = 4, 300, 20


def dependence_figures(model: Model, ranked_terms: Iterable[str]) -> Iterator[Figure]:
    """For the first terms that are columns of the data, over rows taken evenly from the fit's."""
    from rstylemodels._render.plots import canvas

    names = [term for term in ranked_terms if term in model.blueprint.inputs][:_MOST_PANELS]
    if not names or (data := model.call.data) is None:
        return

    def draw() -> None:
        used = model.model_frame.select(np.arange(len(data)))
        rows = data.iloc[used[:: -(-len(used) // _MOST_ROWS)]]
        panels = canvas.panels(len(names))
        for panel in panels[1:]:
            panel.sharey(panels[0])  # so that a small effect looks small
        for name, panel in zip(names, panels, strict=True):
            partial_dependence(model, rows, name, _GRID).plot(ax=panel)

    yield Figure("Partial dependence: the mean prediction as one predictor changes", draw)
