"""The table of optimal prunings, and its cross-validation."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from rstylemodels._base.arrays import FloatArray, IntArray
from rstylemodels._base.threads import parallel_map
from rstylemodels._cart.routing import end_nodes
from rstylemodels._cart.tree import Tree
from rstylemodels._trees.grower import Grower


def grow_and_validate(
    grower: Grower, cp: float, folds: IntArray | None
) -> tuple[Tree, pd.DataFrame]:
    """The tree on every row, and R's cptable. `folds` counts from 0."""
    weights, alpha = grower.target.weights, cp * grower.target.root_risk()
    # A held-out row can lack a value, or have a level that its node never saw.
    needs_surrogates = bool(grower.sample.level_counts.any() or np.isnan(grower.x).any())

    def grow(fold: int) -> tuple[Tree, float, Any]:
        if folds is None or fold < 0:
            return grower.grow(np.ones(len(weights), np.int32), alpha, True, True), 1.0, None
        share = float(weights[folds != fold].sum() / weights.sum())
        tree = grower.grow(folds != fold, alpha * share, False, needs_surrogates)
        held = np.flatnonzero(folds == fold).astype(np.int32)
        by_weight = grower.limits.maxsurrogate > 0  # else growth records no majority
        routing = tree.routing(grower.limits.usesurrogate, by_weight, breaks_ties=True)
        return tree, share, (held, end_nodes(routing, grower.x, held)[0])

    trees = parallel_map(grow, range(-1, 0 if folds is None else folds.max() + 1), "trees")
    tree = next(trees)[0]
    alphas, table = _prunings(tree, alpha, cp)
    if folds is not None:
        # Each pruning is judged in the middle of the range of complexities that give it.
        # The first range has no upper end, and R takes ten times its lower one.
        typical = np.append(10 * alphas[0], np.sqrt(np.maximum(alphas[:-1] * alphas[1:], 0)))
        errors = [_held_out_errors(grower, t, typical * share, *ends) for t, share, ends in trees]
        total, squares = np.sum(errors, axis=0)
        scale = tree.nodes["risk"][0] or np.nan
        table["xerror"] = total / scale
        table["xstd"] = np.sqrt(np.maximum(squares - total**2 / weights.sum(), 0)) / scale
    return tree, pd.DataFrame(table, range(1, len(alphas) + 1))


def _prunings(tree: Tree, alpha: float, cp: float) -> tuple[FloatArray, dict[str, Any]]:
    risk, inner = tree.nodes["risk"], tree.nodes[tree.is_split]
    inner = inner[np.argsort(-inner["complexity"], kind="stable")]
    complexities = np.append(
        inner["complexity"], alpha if len(inner) else tree.nodes["complexity"][0]
    )
    is_new = np.append(True, complexities[1:] < complexities[:-1] - 1e-13 * risk[0])
    savings = inner["risk"] - risk[inner["child"]] - risk[inner["child"] + 1]
    # Summed up from the leaves, so that a tree of pure leaves has an error of exactly zero.
    errors = np.cumsum(np.append(savings, risk[~tree.is_split].sum())[::-1])[::-1]
    errors[0], scale = risk[0], risk[0] or np.nan
    return complexities[is_new], {
        "CP": np.where(complexities == alpha, cp, complexities / scale)[is_new],
        "nsplit": np.flatnonzero(is_new),
        "rel error": errors[is_new] / scale,
    }


def _held_out_errors(
    grower: Grower, tree: Tree, alphas: FloatArray, rows: IntArray, nodes: IntArray
) -> FloatArray:
    """The weighted sums of the errors and of their squares, under each of the falling `alphas`.

    A node predicts from the pruning that keeps its parent's split until the one that keeps its own.
    """
    target, count, parents = grower.target, len(alphas), tree.nodes["parent"]
    split_from = np.searchsorted(-alphas, -tree.nodes["complexity"], side="right")
    values = target.values(tree)
    changes = np.zeros((2, count + 1))
    until = np.full(len(rows), count)
    while len(rows):
        errors, above = target.errors(rows, values[nodes]), parents[nodes]
        since = np.where(above < 0, 0, split_from[above])
        for change, amounts in zip(
            changes, target.weights[rows] * [errors, errors**2], strict=True
        ):
            change += np.bincount(since, amounts, count + 1) - np.bincount(
                until, amounts, count + 1
            )
        rows, nodes, until = rows[above >= 0], above[above >= 0], since[above >= 0]
    return np.cumsum(changes, axis=1)[:, :count]
