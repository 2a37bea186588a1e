"""Boost one model or several folds in step, with a log and early stopping."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rstylemodels._base.arrays import FloatArray
from rstylemodels._base.errors import counted, flag, listing, whole_number
from rstylemodels._base.progress import advance, progress
from rstylemodels._formula.values import Factor, to_factor, to_vector
from rstylemodels._xgboost.library import library
from rstylemodels._xgboost.matrix import DMatrix

_HIGHER_IS_BETTER = ("auc", "map", "ndcg", "pre")


@dataclass(frozen=True)
class Schedule:
    nrounds: int
    verbose: Any
    print_every_n: int
    early_stopping_rounds: int | None
    maximize: bool | None


def settled(params: Mapping[str, Any], data: DMatrix) -> tuple[dict[str, Any], tuple[str, ...]]:
    """The parameters with an objective that suits the label, and the label's classes if it has any."""
    objective = params.get("objective", "")
    if data.label is None or not (
        isinstance(data.label, Factor) or (data.has_classes and objective[:4] != "reg:")
    ):
        if data.label is not None and objective.startswith("binary:"):
            _require_proportions(to_vector(data.label))
        return {"objective": "reg:squarederror", **params}, ()
    levels = to_factor(data.label).used_levels()
    objective = objective or ("binary:logistic" if len(levels) == 2 else "multi:softprob")
    if len(levels) < 2:
        raise ValueError("the label has only one class.")
    if objective.startswith("multi:"):
        return {**params, "objective": objective, "num_class": len(levels)}, levels
    if len(levels) > 2 or not objective.startswith("binary:"):
        raise ValueError(
            f"objective {objective!r} doesn't suit a label with the classes {listing(levels)}."
        )
    return {**params, "objective": objective}, levels


def _require_proportions(label: FloatArray) -> None:
    if count := np.count_nonzero((label < 0) | (label > 1)):
        raise ValueError(
            f"a binary label is 0 or 1, but {counted(count, 'row')} lie outside that. "
            "For other codes, write factor(y) or make it a Categorical."
        )


def run(
    params: Mapping[str, Any], folds: Sequence[tuple[Any, Mapping[str, Any]]], schedule: Schedule
) -> tuple[list[Any], pd.DataFrame | None, int | None]:
    """Train on each fold's matrix and score its named ones. Gives the boosters, log and best round."""
    rounds, every = (
        whole_number("nrounds", schedule.nrounds, 1),
        whole_number("print_every_n", schedule.print_every_n, 1),
    )
    patience, best = schedule.early_stopping_rounds, None
    if patience is not None and not (
        whole_number("early_stopping_rounds", patience, 1) and folds[0][1]
    ):
        raise ValueError("early_stopping_rounds needs rows to validate on: evals= or eval_set=.")
    history: list[Any] = []
    with library() as xgb, progress("xgboost", rounds, "rounds"):
        boosters = [xgb.Booster(dict(params), [train, *evals.values()]) for train, evals in folds]
        for done in range(1, rounds + 1):
            for booster, (train, _) in zip(boosters, folds, strict=True):
                booster.update(train, done - 1)
            advance("rounds")
            if not folds[0][1]:
                continue
            scores = [
                _scores(booster, evals) for booster, (_, evals) in zip(boosters, folds, strict=True)
            ]
            names = list(scores[0])
            history.append(np.array([list(fold.values()) for fold in scores]))
            if patience is not None:
                sign = -1 if _maximised(names[-1][1], schedule.maximize) else 1
                best = (
                    done
                    if best is None or sign * (history[-1] - history[best - 1])[:, -1].mean() < 0
                    else best
                )
            stops = done == rounds or (best is not None and done - best == patience)
            if whole_number("verbose", schedule.verbose) and (stops or (done - 1) % every == 0):
                print(_line(done, names, history[-1]))
            if stops:
                break
        for booster in boosters:
            booster.reset()  # lets go of the data
    return boosters, _log(names, np.array(history)) if history else None, best


def _scores(booster: Any, evals: Mapping[str, Any]) -> dict[tuple[str, str], float]:
    text, titles = (
        booster.eval_set([(m, str(k)) for k, m in enumerate(evals.values())]),
        list(evals),
    )
    return {
        (titles[int(k)], metric): float(v)
        for k, metric, v in re.findall(r"\t(\d+)-([^:]+):(\S+)", text)
    }


def _maximised(metric: str, given: bool | None) -> bool:
    return (
        metric.startswith(_HIGHER_IS_BETTER) and metric != "mape"
        if given is None
        else flag("maximize", given)
    )


def _line(done: int, names: list[tuple[str, str]], scores: Any) -> str:
    cells = (f"{c.mean():.6f}" + f"±{c.std():.6f}" * (len(c) > 1) for c in scores.T)
    return (
        f"[{done}]"
        + "".join(
            f"\t{title}-{metric}:{cell}" for (title, metric), cell in zip(names, cells, strict=True)
        )
        + " "
    )


def _log(names: list[tuple[str, str]], history: Any) -> pd.DataFrame:
    columns = {"iter": np.arange(1, len(history) + 1)}
    for name, scores in zip(map("_".join, names), np.moveaxis(history, 2, 0), strict=True):
        spread = {f"{name}_mean": scores.mean(axis=1), f"{name}_std": scores.std(axis=1)}
        columns |= spread if history.shape[1] > 1 else {name: scores[:, 0]}
    return pd.DataFrame(columns, columns["iter"])
