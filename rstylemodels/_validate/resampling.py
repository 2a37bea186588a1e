"""Folds of a model's own data, and fits that never see the rows that judge them."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from rstylemodels._base.arrays import IntArray
from rstylemodels._base.call import Call
from rstylemodels._base.errors import NewLevelError, counted, whole_number
from rstylemodels._base.executors import spread
from rstylemodels._base.folds import given_folds, permutation, shuffled_folds, stratified_folds
from rstylemodels._base.model import Model
from rstylemodels._base.progress import progress
from rstylemodels._base.refitting import on_rows
from rstylemodels._base.stream import Stream, current_stream, drawing_from
from rstylemodels._base.tables import Data, as_frame, is_dask
from rstylemodels._formula.values import Factor, Value, is_missing, to_factor
from rstylemodels._validate.judging import judge
from rstylemodels._validate.measures import Outcomes
from rstylemodels._validate.partitions import quantile_bins
from rstylemodels._validate.samples import Sample, column, fitted_rows, training_sample

T = TypeVar("T")
R = TypeVar("R")


@dataclass(frozen=True, eq=False)
class Fold:
    repeat: int
    name: Any
    training: IntArray
    held_out: IntArray


@dataclass(frozen=True, eq=False)
class Resampler:
    call: Call  # apart from the model, which drops unused columns on its way to a worker
    model: Model  # the frame of the fit to all the data, and no more
    sample: Sample
    rows: IntArray  # those that counted in that fit
    blank: Outcomes  # no rows, but the classes and the kind of scores

    @classmethod
    def of(cls, model: Model, data: Data, positive: Any) -> Resampler:
        own, data = model.call.data, as_frame(data) if is_dask(data) else data  # that refuses it
        if data is not None and not (own is not None and own.equals(table := as_frame(data))):
            with drawing_from(Stream(0)):  # so that one seed gives every model the same folds
                model = model.update(data=data if own is None else table)
        sample = training_sample(model)
        rows = fitted_rows(model, len(sample))
        blank = judge(model, sample.take(rows[:1]), positive).take(slice(0))
        return cls(model.call, Model(model.model_frame), sample, rows, blank)

    def classes(self) -> IntArray:
        """Of the rows in use. Numbers are all of one class."""
        if not self.blank.levels:
            return np.zeros(len(self.rows), dtype=int)
        return to_factor(self.sample.take(self.rows).response(self.model)).codes

    def folds(self, k: int | None, strata: Any, group: Any, repeats: int, given: Any) -> list[Fold]:
        count = whole_number("repeats", repeats, 1)
        if given is not None:
            if k is not None or strata is not None or group is not None or count > 1:
                raise TypeError("folds= says it all, so leave out k, strata, group and repeats.")
            factor = to_factor(value := self._per_row(given, "folds"))
            names = (
                np.unique(value).tolist() if isinstance(value, np.ndarray) else factor.used_levels()
            )
            names = [int(n) if isinstance(n, float) and n.is_integer() else n for n in names]
            return self._split(given_folds(factor.codes, "folds"), names, 1)
        draw = self._drawing(k, strata, group)
        return [
            f
            for i in range(1, count + 1)
            for f in self._split(draw(), range(1, len(self.rows) + 1), i)
        ]

    def _drawing(self, k: int | None, strata: Any, group: Any) -> Callable[[], IntArray]:
        if group is not None:
            if strata is not None and strata is not False:
                raise TypeError("give only one of strata and group.")
            groups = pd.factorize(to_factor(self._per_row(group, "group")).codes)[0]
            size = _fold_count(k, int(groups.max()) + 1, "groups")
            return lambda: _grouped_folds(groups, size)
        size = _fold_count(k, len(self.rows), "usable rows")
        if strata is False or (strata is None and not self.blank.levels):
            return lambda: shuffled_folds(len(self.rows), size)
        if strata is None or strata is True:
            value = self.sample.take(self.rows).response(self.model)
        else:
            value = self._per_row(strata, "strata")
        factor = to_factor(value)
        is_spread = isinstance(value, np.ndarray) and len(factor.levels) > max(
            10, len(self.blank.levels)
        )
        codes = quantile_bins(np.asarray(value), 4) if is_spread else factor.codes
        return lambda: stratified_folds(codes, size)

    def _per_row(self, given: Any, argument: str) -> Value:
        value = column(self.sample.table, given, argument)[self.rows]
        if missing := np.count_nonzero(is_missing(value)):
            raise ValueError(f"{argument} is missing in {counted(missing, 'row')}.")
        return value

    def _split(self, folds: IntArray, names: Sequence[Any], repeat: int) -> list[Fold]:
        return [
            Fold(repeat, names[i], self.rows[folds != i], self.rows[folds == i])
            for i in range(folds.max() + 1)
        ]

    def trial(self, training: IntArray, changes: Mapping[str, Any]) -> Trial:
        """Fit to the `training` rows alone."""
        model = self.model
        call = on_rows(self.call.changed(changes), self.call.data, training, model.model_frame)
        try:
            return Trial(self, call.run(), None)
        except ValueError:
            constant, unlike = self._constant_factors(training)
            if not constant or "formula" in changes:
                raise
        return Trial(
            self, _without(call, model.model_frame.blueprint.terms, constant).run(), unlike
        )

    def _constant_factors(self, training: IntArray) -> tuple[set[str], IntArray]:
        """The factors with one level in `training`, and the rows where they have another."""
        frame, constant = self.model.model_frame, set()
        if frame is None:
            return set(), self.rows[:0]
        positions = frame.select(np.arange(len(self.sample)))
        trained, unlike = np.isin(positions, training), np.zeros(len(positions), dtype=bool)
        for text, value in frame.variables.items():
            if isinstance(value, Factor) and len(value[trained].used_levels()) == 1:
                constant.add(text)
                unlike |= value.codes != value.codes[trained].max()
        return constant, positions[unlike]


@dataclass(frozen=True, eq=False)
class Trial:
    resampler: Resampler
    model: Model
    beyond: IntArray | None  # rows with a level that the model doesn't know it lacks

    def judge(self, rows: IntArray, metric: str | None = None) -> Outcomes:
        blank = self.resampler.blank
        rows = rows if self.beyond is None else np.setdiff1d(rows, self.beyond)
        positive = None if blank.positive is None else blank.levels[blank.positive]
        if not len(rows):
            return blank
        try:
            found = judge(
                self.model, self.resampler.sample.take(rows), positive, blank.levels, metric
            )
        except NewLevelError:  # in every row
            return blank
        return replace(found, rows=rows[found.rows])


def _without(call: Call, terms: Any, constant: set[str]) -> Call:
    """A factor of one level multiplies its terms by 1."""
    formula = call.arguments["formula"]
    for term in terms.terms:
        if constant.intersection(term):
            rest = ":".join(text for text in term if text not in constant)
            formula += f" - {':'.join(term)}" + f" + {rest}" * bool(rest)
    contrasts = {
        n: c for n, c in (call.arguments.get("contrasts") or {}).items() if n not in constant
    }
    return call.changed(
        {"formula": formula + " + 1" * (not terms.intercept), "contrasts": contrasts or None}
    )


def _fold_count(k: int | None, most: int, units: str) -> int:
    count = min(10, most) if k is None else whole_number("k", k, 2)
    if not 2 <= count <= most:
        raise ValueError(f"k must be from 2 to the number of {units}, which is {most}.")
    return count


def _grouped_folds(groups: IntArray, fold_count: int) -> IntArray:
    """Each group in turn, in random order, joins the fold that has the fewest rows."""
    sizes = np.bincount(groups)
    loads, homes = [(0, fold) for fold in range(fold_count)], np.empty(len(sizes), dtype=int)
    for group in permutation(len(sizes)).tolist():
        load, homes[group] = loads[0]
        heapq.heapreplace(loads, (load + int(sizes[group]), int(homes[group])))
    return homes[groups]


def run_fits(
    title: str, fit: Callable[[T], R], jobs: Sequence[T], period: int, executor: Executor | None
) -> list[R]:
    """In parallel, each on a stream of its own. Jobs `period` apart, on one fold, share a seed."""
    seeds = current_stream().integers(2**31 - 1, period).tolist()

    def seeded(number: int) -> R:
        with drawing_from(Stream(seeds[number % period])):
            return fit(jobs[number])

    with progress(title):
        return list(spread(seeded, range(len(jobs)), "fits", executor))


def standard_errors(by_fold: Any, repeats: int) -> Any:
    """Repeats reuse the same rows, so they don't shrink it."""
    return by_fold.std() / np.sqrt(by_fold.count() / repeats)
