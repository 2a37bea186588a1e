"""How a forest does on rows that its trees didn't see, as each tree is added."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rstylemodels._base.arrays import FloatArray, IntArray
from rstylemodels._formula.blueprint import Blueprint, Rows
from rstylemodels._render.exporting import ResultTable, ResultVector
from rstylemodels._solvers.cart.voting import add_and_score


def winners(votes: FloatArray, cutoff: FloatArray) -> IntArray:
    """The class with most votes for its cutoff, the first on a tie, or -1 with no votes."""
    return np.where(votes.any(axis=1), np.argmax(votes / cutoff, axis=1), -1)


def running_errors(changes: FloatArray) -> FloatArray:
    """For each number of trees, the mean loss over all rows and then within each class."""
    losses, counts = np.moveaxis(np.cumsum(changes, axis=0), 2, 0)
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.column_stack([losses.sum(axis=1) / counts.sum(axis=1), losses / counts])


class Scorer:
    def __init__(
        self, y: FloatArray | None, count: int, cutoff: FloatArray, tree_count: int
    ) -> None:
        self.y, self.cutoff, self.done = y, cutoff, 0
        self.state = np.zeros((count, len(cutoff))), np.zeros(count, np.int64), np.zeros(count)
        self.changes = np.zeros((tree_count, len(cutoff), 2))

    def add(self, ends: IntArray, values: FloatArray) -> None:
        y = np.zeros(ends.shape[1]) if self.y is None else self.y
        add_and_score(ends, values, y, self.cutoff, self.state, self.changes[self.done :])
        self.done += len(ends)

    def results(
        self, rows: Rows, classes: tuple[str, ...], title: str, blueprint: Blueprint
    ) -> Results:
        errors = None if self.y is None else running_errors(self.changes)
        return Results(
            rows, classes, title, self.cutoff, self.y, *self.state[:2], errors, blueprint
        )


@dataclass(frozen=True, eq=False)
class Results:
    """Out-of-bag or test results. What doesn't apply to the kind of forest is None."""

    rows: Rows
    classes: tuple[str, ...]
    title: str
    cutoff: FloatArray
    y: FloatArray | None
    totals: FloatArray
    times: IntArray
    errors: FloatArray | None
    blueprint: Blueprint | None = None  # it knows the values behind the classes

    @property
    def means(self) -> FloatArray:
        with np.errstate(invalid="ignore"):
            return self.totals / self.times[:, None]

    @property
    def predicted(self) -> pd.Series:
        if self.classes:
            return self.rows.classes(
                winners(self.totals, self.cutoff), self.classes, self.blueprint
            )
        return self.rows.labelled(self.means[:, 0])

    @property
    def votes(self) -> Any:
        return self.rows.labelled(self.means, list(self.classes)) if self.classes else None

    @property
    def err_rate(self) -> Any:
        if not self.classes or self.errors is None:
            return None
        return ResultTable(
            self.errors, range(1, len(self.errors) + 1), [self.title, *self.classes], copy=True
        )

    @property
    def confusion(self) -> Any:
        if not self.classes or self.y is None:
            return None
        predicted, size = winners(self.totals, self.cutoff), len(self.classes)
        cells = (self.y.astype(int) * size + predicted)[predicted >= 0]
        counts = np.bincount(cells, minlength=size**2).reshape(size, size)
        table = ResultTable(counts, list(self.classes), list(self.classes))
        return table.assign(**{"class.error": 1 - np.diag(counts) / table.sum(axis=1)})

    @property
    def mse(self) -> Any:
        if self.classes or self.errors is None:
            return None
        return ResultVector(self.errors[:, 0], range(1, len(self.errors) + 1), copy=True)

    @property
    def rsq(self) -> Any:
        return None if self.y is None or self.mse is None else 1 - self.mse / np.var(self.y)


def print_trace(scorers: list[Scorer], every: int, since: int) -> None:
    """R's running table, for the trees added after the first `since`."""
    scored = [(s, s.y, running_errors(s.changes[: s.done])) for s in scorers if s.y is not None]
    titles, width = ["OOB", "Test"][: len(scored)], len(scorers[0].cutoff)
    if since == 0 and width == 1:
        print("     |      Out-of-bag   |" + "       Test set    |" * (len(scored) - 1))
        print("Tree |" + "      MSE  %Var(y) |" * len(scored))
    elif since == 0:
        numbers = "".join(f"{k + 1:7d}" for k in range(width))
        print("ntree " + "|".join(f"{title:>8}{numbers}" for title in titles))
    for count in range(since + every - since % every, scorers[0].done + 1, every):
        rows = [(errors[count - 1], np.var(y)) for _, y, errors in scored]
        if width == 1:
            print(
                f"{count:4d} |" + "".join(f" {e[0]:8.4g} {100 * e[0] / v:8.2f} |" for e, v in rows)
            )
        else:
            print(
                f"{count:5d}:"
                + "|".join(" " + "".join(f"{100 * r:6.2f}%" for r in e) for e, _ in rows)
            )
