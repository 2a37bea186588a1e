"""The estimates of several models, or of one under several covariances, for one table or plot."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias, TypeVar

import numpy as np

from rstylemodels._base.errors import counted, flag
from rstylemodels._base.tables import dimensions
from rstylemodels._core.covariance.reader import Covariance, Vcov, read_vcov
from rstylemodels._core.documents import Estimate
from rstylemodels._core.model import Model
from rstylemodels._inference.covariance import parametric

T = TypeVar("T")
Models: TypeAlias = Model | Sequence[Model] | Mapping[str, Model] | Mapping[Hashable, Model]
Vcovs: TypeAlias = Vcov | Sequence[Vcov] | Mapping[str, Vcov]


@dataclass(frozen=True, eq=False)
class ModelColumn:
    name: str
    model: Model
    covariance: Covariance | None  # None unless vcov= asked for one
    estimates: list[Estimate]


def model_columns(
    function: str,
    models: Models,
    vcov: Vcovs = None,
    conf_level: float | None = None,
    exponentiate: bool | Sequence[bool] = False,
) -> list[ModelColumn]:
    """One for each model; or for each `vcov`, if there is one model. Limits need a `conf_level`."""
    named = _by_name(function, models)
    vcovs = _labelled_vcovs(vcov, list(named))
    if len(named) == 1 < len(vcovs):
        [(name, model)] = named.items()
        prefix = f"{name} " if isinstance(models, Mapping) else ""
        named = {f"{prefix}({k})": model for k in range(1, len(vcovs) + 1)}
    vcovs = one_for_each("vcov", vcovs, len(named))
    ratios = one_for_each("exponentiate", exponentiate, len(named))
    columns = []
    for (name, model), (label, given), is_ratio in zip(named.items(), vcovs, ratios, strict=True):
        covariance = matrix = None
        if given is not None:
            read = read_vcov(parametric(model, f"vcov= in {function}"), given)
            covariance = Covariance(read.matrix, label or read.label, read.is_classical)
            matrix = None if read.is_classical else read.matrix
        estimates = model.table_estimates(conf_level, matrix)
        if flag("exponentiate", is_ratio):
            estimates = list(map(exponentiated, estimates))
        columns.append(ModelColumn(name, model, covariance, estimates))
    return columns


def one_for_each(argument: str, given: T | Sequence[T], count: int) -> list[T]:
    """From one value for all the models, or a list with one for each."""
    values: list[T] = list(given) if isinstance(given, list | tuple) else [given]  # type: ignore[list-item]
    if len(values) not in (1, count):
        raise ValueError(
            f"{argument} has {counted(len(values), 'value')} for {counted(count, 'model')}. "
            "Give one for all, or one for each."
        )
    return values * count if len(values) == 1 else values


def exponentiated(row: Estimate) -> Estimate:
    """Its standard error is by the delta method."""
    if not row.is_coefficient:
        return row
    with np.errstate(over="ignore"):
        ratio, low, high = np.exp([row.estimate, row.conf_low, row.conf_high]).tolist()
    error = row.std_error * ratio
    return row._replace(estimate=ratio, std_error=error, conf_low=low, conf_high=high)


def _by_name(function: str, models: Models) -> dict[str, Model]:
    if isinstance(models, Mapping):
        pairs = [(str(name), model) for name, model in models.items()]
    else:
        listed = (
            models if isinstance(models, Sequence) and not isinstance(models, str) else [models]
        )
        pairs = [(f"({k})", model) for k, model in enumerate(listed, 1)]
    if not pairs:
        raise ValueError(f"{function}() needs at least one model.")
    for name, model in pairs:
        if not isinstance(model, Model):
            raise TypeError(f"{function}() needs models, but {name} is a {type(model).__name__}.")
    if len(dict(pairs)) < len(pairs):
        raise ValueError("two of the models have names that print alike.")
    return dict(pairs)


def _labelled_vcovs(vcov: Vcovs, names: list[str]) -> list[tuple[str, Vcov]]:
    """A dict's keys are the models' names, or else, as in R, labels for the standard errors."""
    if isinstance(vcov, Mapping):
        by_key = {str(key): value for key, value in vcov.items()}
        if by_key and by_key.keys() <= set(names):
            return [("", by_key.get(name)) for name in names]
        return list(by_key.items())
    if isinstance(vcov, list | tuple) and dimensions(vcov) != 2:  # a list of rows is a matrix
        return [("", each) for each in vcov]
    return [("", vcov)]  # type: ignore[list-item]
