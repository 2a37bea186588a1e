"""Read format 1's records as plain dicts."""

from __future__ import annotations

from typing import Any

from rstylemodels._base.schema import Omitted
from rstylemodels._store.decode import Decoder


class Record(dict[str, Any]):
    """The fields of a record. `recalled` holds what a lean model had computed from its rows."""

    type: str
    recalled: dict[str, Any]


class RecordDecoder(Decoder):
    def model(self, entries: list[dict[str, Any]]) -> Record:
        """Each record comes after those that it refers to, so the model is the last."""
        self.records: list[Any] = []
        for entry in entries:
            self.records.append(self._record(entry))
        return self.records[-1]

    def _record(self, entry: dict[str, Any]) -> Any:
        record = Record(self.read_map(entry["fields"]))
        record.type = entry["type"]
        record.recalled = self.read_map(entry.get("recalled", {}))
        if record.type == "LeftOut":
            return Omitted(record["reason"])
        return record["value"] if record.type == "Answer" else record

    def read_record(self, place: int) -> Any:
        return self.records[place]

    def read_booster(self, name: str) -> Any:
        """xgboost's own UBJSON, as an array of bytes."""
        return self.read_array(name)
