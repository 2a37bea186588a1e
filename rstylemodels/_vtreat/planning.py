"""Learn every column's treatments, and score each on rows that it didn't learn from."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from rstylemodels._base.arrays import FloatArray, IntArray
from rstylemodels._base.call import r_function
from rstylemodels._base.errors import counted, flag, listing, number, whole_number
from rstylemodels._base.folds import stratified_folds
from rstylemodels._base.tables import Data, as_frame, one_per_row
from rstylemodels._formula.columns import Columns, vet_numbers_as_text
from rstylemodels._formula.values import Factor, Value, is_missing, label_of, to_factor, to_vector
from rstylemodels._vtreat.plan import (
    TreatmentPlan,
    as_names,
    derived,
    fingerprint,
    read_codes,
)
from rstylemodels._vtreat.scoring import linear_score, logistic_score
from rstylemodels._vtreat.treatments import IMPACT_CODES, Rules, Treatment, learn

LEARNED_BY_LEVEL = ("catP", *IMPACT_CODES)


@r_function
def design_treatments(
    kind: str,
    dframe: Data,
    varlist: Any,
    outcomename: str | None,
    outcometarget: Any,
    *,
    weights: Any = None,
    minFraction: float = 0.02,
    smFactor: float = 0,
    rareCount: int = 0,
    collarProb: float = 0,
    codeRestriction: Any = None,
    ncross: int = 3,
    catScaling: bool = True,
    verbose: bool = False,
) -> tuple[TreatmentPlan, dict[str, FloatArray]]:
    """A plan, and its per-level columns as they come out when each row is held out."""
    frame, collar = as_frame(dframe, "dframe"), number("collarProb", collarProb, 0, 0.5)
    fractions = number("minFraction", minFraction, 0, 1), number("smFactor", smFactor, 0)
    rules = Rules(
        kind, read_codes(codeRestriction), *fractions, whole_number("rareCount", rareCount)
    )
    source, mass = Columns(frame), read_weights(weights, frame)
    rows = np.flatnonzero(mass)
    columns = {name: source[name][rows] for name in as_names(varlist) if name != outcomename}
    y, mass = _outcome(kind, source, outcomename, outcometarget)[rows], mass[rows]
    folds = None if kind == "Z" else stratified_folds(y, whole_number("ncross", ncross, 2, len(y)))
    found = []
    crossed: dict[str, FloatArray] = {}
    for name, column in columns.items():
        if isinstance(column, Factor) and column.is_text:
            vet_numbers_as_text(column, name)
        treatments = learn(name, column, y, mass, rules)
        held_out = _held_out(name, column, y, mass, rules, folds, treatments)
        for treatment, values in zip(treatments, derived(treatments, columns), strict=True):
            if np.ptp(values):
                scored = held_out.get(treatment.code, values)
                logistic = flag("catScaling", catScaling)
                figures = _measures(kind, values, scored, y, mass, collar, logistic)
                found.append((treatment, figures))
        crossed |= {f"{name} {code}": values for code, values in held_out.items()}
        if flag("verbose", verbose):
            print(f"designed treatments for {name}")
    if not found:
        raise ValueError(
            "no usable variable: every column in varlist is constant, or restricted away."
        )
    treatments_found, measures = zip(
        *sorted(found, key=lambda item: item[0].code == "lev"), strict=True
    )
    named, table = _uniquely_named(treatments_found, outcomename), np.array(measures)
    schema = {name: column[rows[:0]] for name, column in columns.items()}
    mark = 0 if kind == "Z" else fingerprint(source, list(columns))
    return TreatmentPlan(
        named, schema, outcomename, _score_frame(named, table), table[:, 2:], len(frame), mark
    ), crossed


def read_weights(given: Any, frame: pd.DataFrame) -> FloatArray:
    weights = (
        np.ones(len(frame))
        if given is None
        else one_per_row(given, frame.index, "weights").to_numpy(float)
    )
    if not (np.all(np.isfinite(weights) & (weights >= 0)) and weights.any()):
        raise ValueError("there are no usable rows, or a weight is missing or negative.")
    return weights


def _outcome(kind: str, source: Columns, name: str | None, target: Any) -> FloatArray:
    if name is None:
        return np.zeros(len(source.data))
    value = source[name]
    if kind == "N" and isinstance(value, Factor):
        raise ValueError(
            f"the outcome {name} is not numeric. For classes, use the functions with C."
        )
    if count := np.count_nonzero(
        is_missing(value) if kind == "C" else ~np.isfinite(to_vector(value))
    ):
        raise ValueError(f"the outcome {name} is missing or infinite in {counted(count, 'row')}.")
    if kind == "N":
        y = to_vector(value)
    elif isinstance(value, Factor):
        y = value.by_level([level == label_of(target) for level in value.levels], False) * 1.0
    else:
        y = (to_vector(value) == target) * 1.0
    if not np.ptp(y):
        cause = (
            "is constant"
            if kind == "N"
            else f"is always or never {target!r}: it has {listing(to_factor(value).levels)}"
        )
        raise ValueError(f"the outcome {name} {cause}.")
    return y


def _held_out(
    name: str,
    column: Value,
    y: FloatArray,
    weights: FloatArray,
    rules: Rules,
    folds: IntArray | None,
    treatments: list[Treatment],
) -> dict[str, FloatArray]:
    found = {
        t.code: np.empty(len(y))
        for t in treatments
        if t.code in LEARNED_BY_LEVEL and folds is not None
    }
    for fold in range(folds.max() + 1 if found and folds is not None else 0):
        held = folds == fold
        learned = learn(
            name, column[~held], y[~held], weights[~held], replace(rules, codes=tuple(found))
        )
        for treatment, values in zip(learned, derived(learned, {name: column[held]}), strict=True):
            found[treatment.code][held] = values
    return found


def _measures(
    kind: str,
    values: FloatArray,
    scored: FloatArray,
    y: FloatArray,
    weights: FloatArray,
    collar: float,
    logistic: bool,
) -> list[float]:
    """R-squared and significance from the held-out values; then the mean, slope and collar."""
    score = logistic_score if kind == "C" else linear_score
    slope, r_squared, significance = (0.0, 0.0, 1.0) if kind == "Z" else score(scored, y, weights)
    if kind == "C" and not logistic:
        slope = linear_score(scored, y, weights)[0]
    ends = (
        np.quantile(values, [collar, 1 - collar])
        if collar and len(np.unique(values)) > 2
        else [values.min(), values.max()]
    )
    return [r_squared, significance, np.average(values, weights=weights), slope, *ends]


def _uniquely_named(
    treatments: tuple[Treatment, ...], outcome: str | None
) -> tuple[Treatment, ...]:
    taken, named = {outcome}, []
    for treatment in treatments:
        name, repeat = treatment.name, 0
        while name in taken:
            name = f"{treatment.name}_{(repeat := repeat + 1)}"
        taken.add(name)
        named.append(replace(treatment, name=name))
    return tuple(named)


def _score_frame(treatments: tuple[Treatment, ...], measures: FloatArray) -> pd.DataFrame:
    degrees = [len(t.coding.levels) - 1 if t.coding and t.code != "lev" else 0 for t in treatments]
    columns = {
        "varName": [t.name for t in treatments],
        "varMoves": True,
        "rsq": measures[:, 0],
        "sig": measures[:, 1],
        "needsSplit": [t.code in LEARNED_BY_LEVEL for t in treatments],
        "extraModelDegrees": degrees,
        "origName": [t.source for t in treatments],
        "code": [t.code for t in treatments],
    }
    return pd.DataFrame(columns, range(1, len(treatments) + 1))
