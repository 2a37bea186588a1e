"""Format 1's records of rpart, bagging, randomForest and gbm."""

from __future__ import annotations

from collections.abc import Callable

from rstylemodels._base.schema import Schema
from rstylemodels._store.format1.records import Record


def features(old: Record) -> Schema:
    kept = {name: old[name] for name in ("variables", "names", "levels")}
    return kept | {"unordered": (old["level_counts"] > 0).tolist()}


MODELS: dict[str, Callable[[Record], Schema]] = {}
