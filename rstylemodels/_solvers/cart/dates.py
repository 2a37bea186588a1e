"""Which of a tree model's features are dates or times."""

from __future__ import annotations

from rstylemodels._formula.blueprint import Blueprint
from rstylemodels._formula.clocks import Clock
from rstylemodels._formula.syntax import Name


def date_clocks(blueprint: Blueprint) -> dict[str, Clock]:
    """By feature name, for plain columns. A duration is left out, as it reads well in days."""
    clocks = {n: clock for n, clock in blueprint.clocks.items() if clock.kind != "duration"}
    nodes = (variable.node for variable in blueprint.variables.values())
    return {n.label: clocks[n.name] for n in nodes if isinstance(n, Name) and n.name in clocks}
