"""A tree's numeric cuts as text that parts each node's rows as the cut itself does."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from rstylemodels._base.arrays import FloatArray
from rstylemodels._formula.clocks import Clock
from rstylemodels._models.rpart.splits import Split
from rstylemodels._r.numbers import format_numbers
from rstylemodels._solvers.cart.dates import date_clocks

if TYPE_CHECKING:
    from rstylemodels._models.rpart.model import Rpart

_EXACT = 17  # digits that give back any double

Formatter = Callable[[Sequence[float], int], list[str]]


class Cuts:
    """The rows that grew a tree, sorted so that those of each node are one stretch."""

    def __init__(self, model: Rpart) -> None:
        frame = model.model_frame
        rows = np.flatnonzero(frame.prior_weights)
        places = model.where.to_numpy()[rows] - 1  # depth first, so a branch's places are adjacent
        order = np.argsort(places.astype(np.min_scalar_type(places.max())), kind="stable")
        self.x = model.features.matrix(frame).take(rows[order], axis=1)
        nodes = list(model.numbers)
        starts = dict(zip(nodes, np.searchsorted(places[order], range(len(nodes))), strict=True))
        sizes = model.tree.sizes
        self.stretches = {
            split: slice(starts[at], starts[at] + sizes[at])
            for at, splits in model.node_splits.items()
            for split in splits
        }

    def values(self, split: Split) -> FloatArray:
        return self.x[split.feature, self.stretches[split]]

    def is_faithful(self, split: Split, shown: float) -> bool:
        values = self.values(split)
        with np.errstate(over="ignore"):
            single = float(np.float32(shown))
        if single < min(shown, split.cut) and single in values:
            return False  # a float32 that prints as `shown` would not read as below it
        return np.count_nonzero(values < shown) == np.count_nonzero(values < split.cut)

    def texts(self, splits: Sequence[Split], digits: int, formatter: Formatter) -> list[str]:
        """With `digits`, or as many more as keep every row on its own side."""
        cuts = [split.cut for split in splits]
        for tried in range(digits, _EXACT):
            texts = formatter(cuts, tried)
            if all(map(self.is_faithful, splits, map(float, texts))):
                return texts
        return format_numbers(cuts, _EXACT)

    def date(self, split: Split, clock: Clock) -> str:
        """The cut to the day, the minute or the second: the roundest that moves no row."""
        time = clock.times([split.cut])[0].tz_localize(None)
        for unit in ("D", "min", "s"):
            for rounded in (time.ceil(unit), time.floor(unit)):
                if self.is_faithful(split, shown := clock.parse(str(rounded))):
                    return clock.labels(np.array([shown]))[0]
        return clock.labels(np.array([split.cut]))[0]


def shown_cuts(model: Rpart, digits: int, roundint: bool, together: bool) -> dict[Split, str]:
    """Each numeric cut as text. With `roundint`, that of a variable of whole numbers is one too."""
    cuts, clocks = Cuts(model), date_clocks(model.blueprint)
    by_feature: dict[int, list[Split]] = {}
    for split, *_ in model.node_splits.values():
        if not split.levels:
            by_feature.setdefault(split.feature, []).append(split)
    shown: dict[Split, str] = {}
    for feature, splits in by_feature.items():
        if clock := clocks.get(model.features.names[feature]):
            texts = [cuts.date(split, clock) for split in splits]
        elif roundint and not np.any(cuts.x[feature] % 1 > 0):
            texts = [str(math.ceil(split.cut)) for split in splits]
        elif together:
            texts = cuts.texts(splits, digits, format_numbers)
        else:
            texts = [cuts.texts([split], digits, format_numbers)[0] for split in splits]
        shown.update(zip(splits, map(str.strip, texts), strict=True))
    return shown
