"""Format 1's records of families and links."""

from __future__ import annotations

from rstylemodels._base.schema import Schema
from rstylemodels._store.format1.records import Record


def family(record: Record) -> Schema:
    raise NotImplementedError
