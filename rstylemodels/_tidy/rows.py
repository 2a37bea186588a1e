"""`augment`: the rows, with what the model makes of each."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from rstylemodels._base.errors import choose, flag
from rstylemodels._base.tables import Data, as_frame, is_records, is_table
from rstylemodels._core.classes import both_classes
from rstylemodels._core.formula_functions import model_frame
from rstylemodels._formula.values import Factor, to_numbers
from rstylemodels._tidy.naming import verb


class _Rows:
    """The rows to augment. `new` is what to predict for, and None for the rows of the fit."""

    def __init__(self, model: Any, data: Data, newdata: Data) -> None:
        self.model, self.frame = model, model.model_frame
        if data is not None and newdata is not None:
            raise TypeError("give data or newdata, but not both.")
        self.given = data if newdata is None else newdata
        if is_table(self.given) or is_records(self.given):
            self.given = as_frame(self.given, "newdata")
        elif isinstance(self.given, pd.Series) and self.frame is not None:
            self.given = self.frame.blueprint.table(self.given)
        self.new = None if newdata is None and self._is_training(self.given) else self.given

    def _is_training(self, data: Data) -> bool:
        """R takes `data` on trust, and would set other rows beside the training residuals."""
        if data is None or not is_table(data) or self.frame is None:
            return data is None
        own, schema = self.model.call.data, self.frame.blueprint.schema
        names = [] if own is None else [name for name in own.columns.astype(str) if name in schema]
        if own is None or len(own) != len(data) or not set(names) <= set(data.columns.astype(str)):
            return False
        ours, theirs = self.frame.blueprint.columns(own), self.frame.blueprint.columns(data)
        return all(
            np.array_equal(_numbers(ours[name]), _numbers(theirs[name]), equal_nan=True)
            for name in names
        )

    def residuals(self, fitted: Any) -> dict[str, Any]:
        """The response less `fitted`, if the rows have a response that is a number."""
        if self.frame is None or (node := self.frame.blueprint.terms.formula.response) is None:
            return {}
        if self.new is None:
            response, fitted = self.frame.response, self.unpadded(fitted)
        else:
            present = set(self.new.columns.astype(str)) if is_table(self.new) else set()
            if not set(node.names()) & self.frame.blueprint.schema.keys() <= present:
                return {}
            response = self.frame.blueprint.response(self.new)
        if isinstance(response, Factor) or to_numbers(response).size != len(response):
            return {}
        return {".resid": to_numbers(response).ravel() - np.asarray(fitted)}

    def unpadded(self, values: Any) -> Any:
        values = values.array if isinstance(values, pd.Series) else values
        if len(values) < len(self.frame):  # a forest has nothing for rows of zero weight
            has_weight = self.frame.prior_weights > 0
            places = np.where(has_weight, np.cumsum(has_weight) - 1, -1)
            return pd.api.extensions.take(values, places, allow_fill=True)
        return values if len(values) == len(self.frame) else values[self.frame.complete]

    def beside(self, columns: Mapping[str, Any]) -> pd.DataFrame:
        """Given training data keeps all its rows; those that the fit left out get missing values."""
        if self.new is not None:
            index = columns[".fitted"].index
            added = pd.DataFrame({k: getattr(v, "array", v) for k, v in columns.items()}, index)
            table = self.new if is_table(self.new) else pd.DataFrame(index=index)
        else:
            added = pd.DataFrame({name: self.unpadded(v) for name, v in columns.items()})
            table = model_frame(self.model) if self.given is None else self.given
            if self.given is not None:
                places = np.full(len(table), -1)
                places[self.frame.select(np.arange(len(table)))] = np.arange(len(added))
                added = added.reindex(places)
        kept = table.loc[:, ~table.columns.isin(added.columns)]
        return pd.concat([kept, added.set_axis(table.index)], axis=1)


def _numbers(value: Any) -> Any:
    return value.codes if isinstance(value, Factor) else to_numbers(value)


def _influence(model: Any, residual_type: str) -> dict[str, Any]:
    """Rows of zero weight have none."""
    found = model.influence
    residuals = getattr(found, f"{residual_type}_residuals")
    values = np.full((4, len(model.model_frame)), np.nan)
    values[:, model.positive_weight] = (
        found.hat,
        found.sigmas,
        found.cooks,
        found.standardised(residuals),
    )
    return dict(zip((".hat", ".sigma", ".cooksd", ".std_resid"), values, strict=True))


@verb
def augment_lm(
    x: Any,
    data: Data = None,
    newdata: Data = None,
    se_fit: bool = False,
    interval: str = "none",
    conf_level: float = 0.95,
    *,
    offset: Any = None,
) -> pd.DataFrame:
    rows, wants_errors = _Rows(x, data, newdata), flag("se_fit", se_fit)
    result = x.predict(rows.new, wants_errors, interval=interval, level=conf_level, offset=offset)
    fit = result.fit if wants_errors else result
    columns = {".fitted": fit}
    if isinstance(fit, pd.DataFrame):
        columns = {".fitted": fit["fit"], ".lower": fit["lwr"], ".upper": fit["upr"]}
    columns |= {".se_fit": result.se_fit} if wants_errors else {}
    columns |= rows.residuals(columns[".fitted"])
    return rows.beside(columns | (_influence(x, "pearson") if rows.new is None else {}))


def _fitted(model: Any, rows: _Rows, types: tuple[str, str], se_fit: bool, offset: Any) -> Any:
    scale = choose("type_predict", types[0], ("link", "response"))
    result = model.predict(rows.new, type=scale, se_fit=flag("se_fit", se_fit), offset=offset)
    columns = {".fitted": result.fit, ".se_fit": result.se_fit} if se_fit else {".fitted": result}
    if rows.new is None:
        return columns | {".resid": model.resid(types[1])}
    # Other residuals need each new row's weight.
    is_plain = model.family.family == "gaussian" and (
        scale == "response" or model.family.link == "identity"
    )
    return columns | (rows.residuals(columns[".fitted"]) if is_plain else {})


@verb
def augment_glm(
    x: Any,
    data: Data = None,
    newdata: Data = None,
    type_predict: str = "link",
    type_residuals: str = "deviance",
    se_fit: bool = False,
    *,
    offset: Any = None,
) -> pd.DataFrame:
    rows = _Rows(x, data, newdata)
    kind = choose("type_residuals", type_residuals, ("deviance", "pearson"))
    columns = _fitted(x, rows, (type_predict, kind), se_fit, offset)
    return rows.beside(columns | (_influence(x, kind) if rows.new is None else {}))


@verb
def augment_gam(
    x: Any,
    data: Data = None,
    newdata: Data = None,
    type_predict: str = "link",
    type_residuals: str = "deviance",
    se_fit: bool = True,
    *,
    offset: Any = None,
) -> pd.DataFrame:
    rows = _Rows(x, data, newdata)
    columns = _fitted(x, rows, (type_predict, type_residuals), se_fit, offset)
    if rows.new is None:
        on_link = se_fit and "link".startswith(type_predict)
        errors = columns[".se_fit"] if on_link else x.predict(se_fit=True).se_fit
        errors, pearson = (np.asarray(rows.unpadded(v)) for v in (errors, x.resid("pearson")))
        with np.errstate(all="ignore"):
            hat = x.weights.to_numpy() * errors**2 / x.sig2
            cook = (pearson / (1 - hat)) ** 2 * hat / (x.sig2 * x.edf.sum())
        columns |= {
            ".hat": hat,
            ".sigma": np.full(len(hat), np.nan),
            ".cooksd": cook,
        }  # as in broom
    return rows.beside(columns)


@verb
def augment_glmnet(
    x: Any, data: Data = None, newdata: Data = None, *, s: Any = None, offset: Any = None
) -> pd.DataFrame:
    if len(x.chosen(s)[0]) > 1 or np.ndim(s):
        raise ValueError("augment() needs one penalty: give s=, or let cv_glmnet() choose it.")
    rows = _Rows(x, data, newdata)
    means = x.predict(rows.new, s=s, type="response", offset=offset)
    if not x.levels:
        return _with_guess(rows, means, None)
    if means.ndim == 1:
        means = both_classes(means, x.levels)
    return _with_guess(rows, x.predict(rows.new, s=s, type="class", offset=offset), means)


@verb
def augment_learner(x: Any, data: Data = None, newdata: Data = None) -> pd.DataFrame:
    """As in their `predict`, a forest's and bagging's own rows are out of bag."""
    rows = _Rows(x, data, newdata)
    return _with_guess(rows, x.predict_response(rows.new), x.class_probabilities(rows.new))


def _with_guess(rows: _Rows, guess: pd.Series, chances: pd.DataFrame | None) -> pd.DataFrame:
    columns = {".fitted": guess}
    if pd.api.types.is_float_dtype(guess):
        columns |= rows.residuals(guess)
    if chances is not None:
        columns |= {f".prob_{level}": column for level, column in chances.items()}
    return rows.beside(columns)
