"""Refit a saved model, which lacks some of the rows that its transforms learned from."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from rstylemodels._core.call import NEEDS_EXCLUDED_ROWS
from rstylemodels._formula.blueprint import Blueprint
from rstylemodels._formula.frame import learned_state

# These learn only which levels there are, and a fit drops those that its rows lack.
_LEVELS_ONLY = ("factor(", "as.factor(", "ordered(", "interaction(")


def refit_as_learned(fit: Callable[[], Any], learned: Blueprint) -> Any:
    with learned_state(learned):
        model = fit()
    for call in model.model_frame.blueprint.state.keys() - learned.state.keys():
        if not call.startswith(_LEVELS_ONLY):
            raise ValueError(
                f"{call} learns from every row of the data, so it {NEEDS_EXCLUDED_ROWS}"
            )
    return replace(model, call=replace(model.call, learned=learned))
