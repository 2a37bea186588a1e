"""The ways to train: ``xgboost``, ``xgb_train`` and ``xgb_cv``."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from rstylemodels._base.arrays import IntArray
from rstylemodels._base.call import Call, above
from rstylemodels._base.errors import flag, number, whole_number
from rstylemodels._base.folds import given_folds, shuffled_folds, stratified_folds
from rstylemodels._base.model import Plottable
from rstylemodels._base.stream import current_stream
from rstylemodels._base.tables import is_dask, one_per_row
from rstylemodels._formula.frame import ModelFrame
from rstylemodels._formula.selection import positions_of
from rstylemodels._formula.values import to_factor, to_vector
from rstylemodels._report.blocks import Block, Heading
from rstylemodels._report.printable import Printable, Report
from rstylemodels._xgboost.library import parameters
from rstylemodels._xgboost.matrix import DMatrix, from_formula, xgb_DMatrix
from rstylemodels._xgboost.model import XGBoost, log_blocks
from rstylemodels._xgboost.recording import recorded
from rstylemodels._xgboost.training import Schedule, run, settled


@recorded
def xgboost(
    x: Any = None,
    y: Any = None,
    objective: str | None = None,
    nrounds: int = 100,
    *,
    formula: str | None = None,
    data: Any = None,
    label: Any = None,
    params: Mapping[str, Any] | None = None,
    weights: Any = None,
    weight: Any = None,
    eval_set: float | pd.Index | None = None,
    early_stopping_rounds: int | None = None,
    maximize: bool | None = None,
    verbose: bool | int = False,
    monitor_training: bool | None = None,
    print_every_n: int = 1,
    subset: Any = None,
    na_action: Any = None,
    env: Mapping[str, Any] | None = None,
    **options: Any,
) -> XGBoost:
    """Boost trees with the xgboost library, from `x` and `y`, `data` and `label`, or a formula.

    The library's parameters go in `params`, or as arguments. `eval_set` holds out a share of the
    rows, or those with some labels, for the log and for early stopping. With a formula, `data` may be
    a Dask frame.

    >>> model = xgboost("Species ~ .", data("iris"), nrounds=10)
    >>> predict(model, data("iris").head(2)).tolist()
    ['setosa', 'setosa']
    """
    settings = parameters(params, {"objective": objective, **options})
    formula, x = (_either(x=x, formula=formula), None) if isinstance(x, str) else (formula, x)
    weights = _either(weights=weights, weight=weight)
    if eval_set is None and early_stopping_rounds is not None:
        raise ValueError("early_stopping_rounds needs rows to validate on: give eval_set=0.2, say.")
    monitored = (
        bool(verbose) or label is not None
        if monitor_training is None
        else flag("monitor_training", monitor_training)
    )
    schedule = Schedule(nrounds, verbose, print_every_n, early_stopping_rounds, maximize)
    frame: ModelFrame | None = None
    if formula is not None and label is None:
        table = _either(x=x, y=y, data=data)
        selection = {"weights": weights, "subset": subset, "na_action": na_action, "env": env}
        if is_dask(table):
            return above("_distributed.boosting").train(
                formula, table, selection, settings, eval_set, monitored, schedule
            )
        matrix, frame = from_formula(formula, table, **selection)
    elif any(given is not None for given in (formula, subset, na_action, env)):
        raise TypeError("a formula takes no label; and subset, na_action and env need a formula.")
    else:
        matrix = _as_matrix(_either(x=x, data=data), _either(y=y, label=label), weights)
    call = Call("xgboost", data=None if frame is None else matrix.source)
    (settings, levels), evals = settled(settings, matrix), {}
    if eval_set is not None:
        held = np.zeros(len(matrix.rows), dtype=bool)
        held[_held_out(eval_set, matrix.rows.index)] = True
        matrix, evals = matrix.take(~held), {"eval": matrix.take(held)}
    model = _train(
        settings, levels, matrix, ({"train": matrix} if monitored else {}) | evals, schedule
    )
    return replace(model, model_frame=frame, call=call)


def _either(**spellings: Any) -> Any:
    """The one that was given, of several names for one thing."""
    given = {name: value for name, value in spellings.items() if value is not None}
    if len(given) > 1:
        raise TypeError(f"xgboost() got {' and '.join(given)}. Give only one of them.")
    return next(iter(given.values()), None)


def _as_matrix(data: Any, label: Any, weights: Any = None) -> DMatrix:
    if not isinstance(data, DMatrix):
        return xgb_DMatrix(data, label, weights)
    if label is not None or weights is not None:
        raise TypeError("an xgb_DMatrix holds its own label and weights.")
    return data


def _held_out(eval_set: float | pd.Index, index: pd.Index) -> IntArray:
    if isinstance(eval_set, pd.Index):
        return positions_of(eval_set, index, "eval_set")
    share = number("eval_set", eval_set, 0, 1, strict=True)
    return current_stream().distinct_integers(len(index), max(int(share * len(index)), 1))


def _train(
    params: Mapping[str, Any],
    levels: tuple[str, ...],
    data: DMatrix,
    evals: Mapping[str, DMatrix],
    schedule: Schedule,
) -> XGBoost:
    training = data.for_library(levels)
    scored = {
        name: training if m is data else m.like(data.encoding).for_library(levels)
        for name, m in evals.items()
    }
    [booster], log, best = run(params, [(training, scored)], schedule)
    return XGBoost(None, data.encoding, booster, params, levels, len(data.rows), log, best)


@recorded
def xgb_train(
    params: Mapping[str, Any] | None = None,
    data: DMatrix | None = None,
    nrounds: int = 100,
    evals: Mapping[str, DMatrix] | None = None,
    *,
    watchlist: Mapping[str, DMatrix] | None = None,
    verbose: bool | int = 1,
    print_every_n: int = 1,
    early_stopping_rounds: int | None = None,
    maximize: bool | None = None,
    **options: Any,
) -> XGBoost:
    """Train on an `xgb_DMatrix`. `evals`, or `watchlist`, names others to score in each round.

    Early stopping watches the last metric on the last of them.

    >>> cars = data("mtcars")
    >>> rows = xgb_DMatrix(cars[["wt", "hp"]], label=cars["mpg"])
    >>> model = xgb_train({"max_depth": 2}, rows, nrounds=5, evals={"train": rows}, verbose=0)
    >>> model.evaluation_log.columns.tolist()
    ['iter', 'train_rmse']
    """
    named = {**(watchlist or {}), **(evals or {})}
    if not (
        isinstance(data, DMatrix) and all(isinstance(matrix, DMatrix) for matrix in named.values())
    ):
        raise TypeError("xgb_train takes its data and evals from xgb_DMatrix().")
    schedule = Schedule(nrounds, verbose, print_every_n, early_stopping_rounds, maximize)
    return _train(*settled(parameters(params, options), data), data, named, schedule)


@dataclass(frozen=True, eq=False, repr=False)
class XGBoostCV(Plottable, Printable):
    evaluation_log: pd.DataFrame
    best_iteration: int | None
    folds: list[pd.Index]
    pred: Any  # out of fold, if asked for
    params: Mapping[str, Any]

    @property
    def niter(self) -> int:
        return len(self.evaluation_log)

    def blocks(self) -> list[Block]:
        return [
            Heading(f"##### xgb.cv {len(self.folds)}-folds"),
            *log_blocks(self.evaluation_log, self.best_iteration),
        ]

    def summary(self) -> Report:
        return Report(self.blocks())


def xgb_cv(
    *args: Any,
    params: Mapping[str, Any] | None = None,
    data: Any = None,
    nrounds: int | None = None,
    nfold: int | None = None,
    label: Any = None,
    prediction: bool = False,
    stratified: bool | str = "auto",
    folds: Any = None,
    verbose: bool | int = True,
    print_every_n: int = 1,
    early_stopping_rounds: int | None = None,
    maximize: bool | None = None,
    **options: Any,
) -> XGBoostCV:
    """Cross-validate. As in R, unnamed arguments fill what is left of params, data, nrounds, nfold.

    `data` is an `xgb_DMatrix`, or predictors beside `label`. `folds` gives each row's fold, or a
    ``pd.Index`` of held-out rows for each. `metrics` names what to log.

    >>> cars = data("mtcars")
    >>> rows = xgb_DMatrix(cars[["wt", "hp"]], label=cars["mpg"])
    >>> xgb_cv({"max_depth": 2}, rows, nrounds=5, nfold=4, verbose=False).evaluation_log.shape
    (5, 5)
    """
    core: dict[str, Any] = {"params": params, "data": data, "nrounds": nrounds, "nfold": nfold}
    if len(args) > len(free := [name for name, value in core.items() if value is None]):
        raise TypeError("xgb_cv() got too many unnamed arguments.")
    core |= dict(zip(free, args, strict=False))
    matrix = _as_matrix(core["data"], label)
    settings, levels = settled(parameters(core["params"], options), matrix)
    everyone = np.arange(len(matrix.rows))
    held = _folds(matrix, settings["objective"], core["nfold"], stratified, folds)
    pairs = [
        [matrix.take(rows).for_library(levels) for rows in (np.setdiff1d(everyone, h), h)]
        for h in held
    ]
    schedule = Schedule(core["nrounds"], verbose, print_every_n, early_stopping_rounds, maximize)
    boosters, log, best = run(settings, [(a, {"train": a, "test": b}) for a, b in pairs], schedule)
    models = [
        XGBoost(None, matrix.encoding, b, settings, levels, len(everyone), None, best)
        for b in boosters
    ]
    predictions = None
    if flag("prediction", prediction):
        parts = zip(models, map(matrix.take, held), strict=True)
        found = np.concatenate(
            [model.outputs(part.rows, part.x, "response", best or 0) for model, part in parts]
        )
        values = np.full((len(everyone), *found.shape[1:]), np.nan)
        values[np.concatenate(held)] = found
        predictions = models[0].labelled(matrix.rows, values, "response")
    return XGBoostCV(log, best, [matrix.rows.index[rows] for rows in held], predictions, settings)


def _folds(
    matrix: DMatrix, objective: str, count: Any, stratified: Any, given: Any
) -> Sequence[IntArray]:
    index = matrix.rows.index
    if (
        isinstance(given, list | tuple)
        and len(given) > 1
        and all(isinstance(f, pd.Index) for f in given)
    ):
        return [positions_of(fold, index, "folds") for fold in given]
    if isinstance(given, list | tuple) and any(map(np.ndim, given)):
        raise ValueError(
            "folds takes each row's fold, or a pd.Index of labels for each of two or more."
        )
    by_class = objective.startswith(("binary:", "multi:"))
    if given is not None:
        folds = given_folds(one_per_row(given, index, "folds"), "folds")
    elif matrix.label is not None and (
        by_class if stratified == "auto" else flag("stratified", stratified)
    ):
        strata = (
            to_factor(matrix.label).codes
            if by_class
            else np.argsort(np.argsort(to_vector(matrix.label))) * 5 // len(index)
        )
        folds = stratified_folds(strata, whole_number("nfold", count, 2, len(index)))
    else:
        folds = shuffled_folds(len(index), whole_number("nfold", count, 2, len(index)))
    return [np.flatnonzero(folds == k) for k in range(folds.max() + 1)]
