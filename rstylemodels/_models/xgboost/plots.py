"""Plots of an xgboost model."""

from __future__ import annotations

import textwrap
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from rstylemodels._base.errors import choose, whole_number
from rstylemodels._core.model import expect
from rstylemodels._models.xgboost.model import XGBoost, xgb_importance
from rstylemodels._r.arguments import r_function
from rstylemodels._render.plots import canvas
from rstylemodels._render.plots.diagram import Box, draw_tree

_SPLIT, _LEAF = "#deebf7", "#e5f5e0"


@r_function
def plot(self: Any, *, ax: Any = None) -> Axes:
    """The evaluation log against the round, or without a log the importance of the features."""
    if (log := self.evaluation_log) is None:
        return xgb_plot_importance(xgb_importance(self), top_n=20, ax=ax)
    curves = log[[name for name in log.columns[1:] if not name.endswith("_std")]]
    panel = canvas.error_curves(curves, "round", "", ax)
    for line, (name, mean) in zip(panel.lines, curves.items(), strict=True):
        if name.endswith("_mean"):
            spread = log[name.removesuffix("mean") + "std"]
            panel.fill_between(
                log["iter"],
                mean - spread,
                mean + spread,
                color=line.get_color(),
                alpha=0.15,
                linewidth=0,
            )
    if self.best_iteration is not None:
        panel.axvline(self.best_iteration, color=canvas.PALETTE[3], linestyle="--", linewidth=1)
    return panel


@r_function
def xgb_plot_importance(
    importance_matrix: pd.DataFrame,
    top_n: int | None = None,
    measure: str = "Gain",
    *,
    ax: Any = None,
) -> Axes:
    """Bars for a table from `xgb_importance`.

    >>> ax = xgb_plot_importance(xgb_importance(xgboost("mpg ~ .", data("mtcars"), nrounds=10)))
    """
    if not isinstance(importance_matrix, pd.DataFrame) or "Feature" not in importance_matrix:
        raise TypeError("xgb_plot_importance() needs the table that xgb_importance() gives.")
    column = choose("measure", measure, ("Gain", "Cover", "Frequency"))
    values = importance_matrix.set_index("Feature")[column].sort_values(ascending=False)
    return canvas.bars(
        values if top_n is None else values.iloc[: whole_number("top_n", top_n, 1)], column, ax
    )


def _branches(node: dict[str, Any]) -> list[dict[str, Any]]:
    """The child that answers yes, then the other."""
    return sorted(node.get("children", []), key=lambda child: child["nodeid"] != node["yes"])


def _threshold(value: float) -> str:
    """Every digit that its 32 bits hold, as a rounded threshold can lie on the far side of a row."""
    return str(np.float32(value)).removesuffix(".0")


@r_function
def xgb_plot_tree(model: Any, tree_idx: int = 1, *, ax: Any = None) -> Axes:
    """One tree, counted from 1, with each split's gain and each node's cover.

    >>> ax = xgb_plot_tree(xgboost("mpg ~ .", data("mtcars"), nrounds=3, max_depth=2), tree_idx=1)
    """
    trees, encoding = expect(model, XGBoost, "xgb_plot_tree", "xgboost").trees(), model.encoding

    def box(node: dict[str, Any], above: str) -> Box:
        if "leaf" in node:
            return Box(f"Value {node['leaf']:.3g}\nCover {node['cover']:.4g}", _LEAF, above)
        j, test = int(node["split"][1:]), node["split_condition"]
        levels = encoding.features.levels[j] if encoding.features else ()
        if levels:
            members = (
                test if isinstance(test, list) else [k for k in range(len(levels)) if k < test]
            )
            answers = [textwrap.fill(", ".join(levels[k] for k in members), 24), "others"]
        else:
            # A binned predictor's values share their leading digits.
            shown = str(test) if j in model.units.bins else _threshold(test)
            answers = [f"< {shown}", f">= {shown}"]
        pairs = zip(_branches(node), answers, strict=True)
        children = [
            box(child, text + "\nor missing" * (child["nodeid"] == node["missing"]))
            for child, text in pairs
        ]
        return Box(
            f"{encoding.names[j]}\nGain {node['gain']:.4g}\nCover {node['cover']:.4g}",
            _SPLIT,
            above,
            children=children,
        )

    return draw_tree(
        box(trees[whole_number("tree_idx", tree_idx, 1, len(trees)) - 1], ""), False, None, ax
    )


@r_function
def xgb_plot_multi_trees(model: Any, features_keep: int = 5, *, ax: Any = None) -> Axes:
    """All the trees projected onto one: at each position, the features with the most gain there.

    >>> ax = xgb_plot_multi_trees(xgboost("mpg ~ .", data("mtcars"), nrounds=3, max_depth=2))
    """
    trees = expect(model, XGBoost, "xgb_plot_multi_trees", "xgboost").trees()
    names = model.encoding.names
    kept = whole_number("features_keep", features_keep, 1)

    def box(nodes: list[dict[str, Any]]) -> Box:
        splits, gains = [node for node in nodes if "leaf" not in node], Counter[str]()
        if not splits:
            return Box(f"Leaf ({sum(node['leaf'] for node in nodes):.3g})", _LEAF)
        for node in splits:
            gains[names[int(node["split"][1:])]] += node["gain"]
        text = "\n".join(f"{name} ({gain:.4g})" for name, gain in gains.most_common(kept))
        return Box(
            text,
            _SPLIT,
            children=[box(list(side)) for side in zip(*map(_branches, splits), strict=True)],
        )

    return draw_tree(box(trees), False, None, ax)
