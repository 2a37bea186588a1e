"""Turn a file of format 1 into the schema of format 2, before any object of the package exists.

Format 1 was a list of records, one for each private class of its time. The names of types and
fields here are those in such files, so they never change.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from rstylemodels._base.schema import Schema, UnknownNameError
from rstylemodels._store.format1 import additive, learners, linear, trees
from rstylemodels._store.format1.records import Record, RecordDecoder

_MODELS: dict[str, Callable[[Record], Schema]] = {
    **linear.MODELS,
    **additive.MODELS,
    **trees.MODELS,
    **learners.MODELS,
}


class Format1Decoder(RecordDecoder):
    def schema(self, content: Any) -> Schema:
        model = self.model(content)
        if model.type not in _MODELS:
            raise UnknownNameError(model.type)
        return _MODELS[model.type](model)
