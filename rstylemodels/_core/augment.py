"""`augment`: the rows, with what the model makes of each."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from rstylemodels._base.tables import Data, as_frame, is_records, is_table
from rstylemodels._core.response import as_numbers
from rstylemodels._core.training import Training, required
from rstylemodels._formula.blueprint import Blueprint
from rstylemodels._formula.frame import ModelFrame, as_pandas
from rstylemodels._formula.values import Factor, to_numbers
from rstylemodels._render.exporting import ResultTable


class AugmentedRows:
    """The rows to augment. `new` is what to predict for, and None for the rows of the fit."""

    def __init__(
        self,
        blueprint: Blueprint,
        training: Training | None,
        own_data: pd.DataFrame | None,
        data: Data,
        newdata: Data,
    ) -> None:
        if data is not None and newdata is not None:
            raise TypeError("give data or newdata, but not both.")
        self.blueprint = blueprint
        self.training = training
        self.given = data if newdata is None else newdata
        if is_table(self.given) or is_records(self.given):
            self.given = as_frame(self.given, "newdata")
        elif isinstance(self.given, pd.Series) and blueprint.inputs:
            self.given = blueprint.table(self.given)
        self.new = None if newdata is None and self._is_training(own_data) else self.given

    @property
    def frame(self) -> ModelFrame:
        return required(self.training).frame

    def _is_training(self, own: pd.DataFrame | None) -> bool:
        """R takes `data` on trust, and would set other rows beside the training residuals."""
        if own is None or not is_table(self.given):
            return self.given is None
        names = [name for name in own.columns.astype(str) if name in self.blueprint.schema]
        if len(own) != len(self.given) or not set(names) <= set(self.given.columns.astype(str)):
            return False
        ours, theirs = map(self.blueprint.columns, (own, self.given))
        return all(
            np.array_equal(as_numbers(ours[name]), as_numbers(theirs[name]), equal_nan=True)
            for name in names
        )

    def residuals(self, fitted: Any) -> dict[str, Any]:
        """The response less `fitted`, if the rows have a response that is a number."""
        if (node := self.blueprint.terms.formula.response) is None:
            return {}
        if self.new is None:
            response, fitted = self.frame.response, self.unpadded(fitted)
        else:
            present = set(self.new.columns.astype(str)) if is_table(self.new) else set()
            if not set(node.names()) & self.blueprint.schema.keys() <= present:
                return {}
            response = self.blueprint.response(self.new)
        if isinstance(response, Factor) or to_numbers(response).size != len(response):
            return {}
        return {".resid": to_numbers(response).ravel() - np.asarray(fitted)}

    def unpadded(self, values: Any) -> Any:
        values = _unlabelled(values)
        if len(values) < len(self.frame):  # a forest has nothing for rows of zero weight
            has_weight = self.frame.prior_weights > 0
            places = np.where(has_weight, np.cumsum(has_weight) - 1, -1)
            return pd.api.extensions.take(values, places, allow_fill=True)
        return values if len(values) == len(self.frame) else values[self.frame.complete]

    def beside(self, columns: Mapping[str, Any]) -> pd.DataFrame:
        """Given training data keeps all its rows; those that the fit left out get missing values."""
        if self.new is not None:
            index = columns[".fitted"].index
            added = pd.DataFrame({name: _unlabelled(v) for name, v in columns.items()}, index)
            table = self.new if is_table(self.new) else pd.DataFrame(index=index)
        else:
            added = pd.DataFrame({name: self.unpadded(v) for name, v in columns.items()})
            table = as_pandas(self.frame) if self.given is None else self.given
            if self.given is not None:
                places = np.full(len(table), -1)
                places[self.frame.select(np.arange(len(table)))] = np.arange(len(added))
                added = added.reindex(places)
        kept = table.loc[:, ~table.columns.isin(added.columns)]
        return ResultTable(pd.concat([kept, added.set_axis(table.index)], axis=1))

    def with_predictions(
        self, predicted: pd.Series, probabilities: pd.DataFrame | None
    ) -> pd.DataFrame:
        columns = {".fitted": predicted}
        if pd.api.types.is_float_dtype(predicted):
            columns |= self.residuals(predicted)
        if probabilities is not None:
            columns |= {f".prob_{level}": column for level, column in probabilities.items()}
        return self.beside(columns)


def _unlabelled(values: Any) -> Any:
    return values.array if isinstance(values, pd.Series) else values
