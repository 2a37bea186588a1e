"""Format 1's records of glmnet, svm, xgboost and treatment plans."""

from __future__ import annotations

from collections.abc import Callable

from rstylemodels._base.schema import Schema
from rstylemodels._store.format1.records import Record

MODELS: dict[str, Callable[[Record], Schema]] = {}
