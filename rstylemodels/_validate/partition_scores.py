"""Score models on a Dask frame: each partition gives sums, and the sums give the scores."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from rstylemodels._base.errors import NewLevelError
from rstylemodels._core.model import Model
from rstylemodels._distributed.partitions import Partitions
from rstylemodels._validate.evaluation import comparable, evaluate, on_common_rows, validate_scored
from rstylemodels._validate.exclusions import (
    excluded_by_expressions,
    excluded_in_own_data,
    knows_own_rows,
    subset_applies,
)
from rstylemodels._validate.measures import LEAST_PROBABILITY, Measures, Outcomes
from rstylemodels._validate.partition_ranking import Sketch, binned, exact_areas
from rstylemodels._validate.samples import Sample, read_sample, training_sample

_TRUTH, _OFFSET = "(truth)", "(offset)"


@dataclass(frozen=True, eq=False)
class ScoreSums(Measures):
    """The sums of some rows. The model's own classes come first, then any others in the truth."""

    size: int
    levels: tuple[str, ...] = ()
    positive: int | None = None
    counts: bool = False
    mean: float = 0.0
    ends: tuple[float, float] = (0.0, 0.0)  # the least truth and the greatest
    squared_error: float = 0.0
    absolute_error: float = 0.0
    variation: float = 0.0
    deviance: float = 0.0
    null_count_deviance: float = 0.0
    margins: Any = None
    sketches: Mapping[int, Sketch] = field(default_factory=dict)
    areas: Mapping[int, float] = field(default_factory=dict)  # where the sketch is not exact

    def __len__(self) -> int:
        return self.size

    def area(self, code: int) -> float:
        if code in self.sketches:
            return self.areas.get(code, self.sketches[code].area)
        # A model ranks every row alike for a class that it never saw.
        return 0.5 if self.sketches and 0 < self.margins[2, code] < self.size else np.nan


def _totals(rows: Outcomes, ranked: Sequence[int]) -> ScoreSums:
    if rows.levels:
        sketches = {
            code: Sketch.of(rows.ranks[:, code], rows.truth == code, rows.truth != code)
            for code in ranked
            if rows.ranks is not None
        }
        return ScoreSums(
            size=len(rows),
            levels=rows.levels,
            positive=rows.positive,
            deviance=rows.deviance,
            margins=rows.margins,
            sketches=sketches,
        )
    return ScoreSums(
        size=len(rows),
        counts=rows.counts,
        mean=rows.truth.mean(),
        ends=(rows.truth.min(), rows.truth.max()),
        squared_error=rows.squared_error,
        absolute_error=rows.absolute_error,
        variation=rows.variation,
        deviance=rows.deviance if rows.counts else 0.0,
        null_count_deviance=rows.null_count_deviance if rows.counts else 0.0,
    )


def _merged(totals: Sequence[ScoreSums]) -> ScoreSums:
    if not (parts := [part for part in totals if part.size]):
        return ScoreSums(0)
    whole = replace(
        parts[0],
        size=sum(part.size for part in parts),
        squared_error=sum(part.squared_error for part in parts),
        absolute_error=sum(part.absolute_error for part in parts),
        variation=sum(part.variation for part in parts),
        deviance=sum(part.deviance for part in parts),
        null_count_deviance=sum(part.null_count_deviance for part in parts),
    )
    return _with_classes(whole, parts) if whole.levels else _about_common_mean(whole, parts)


def _with_classes(whole: ScoreSums, parts: Sequence[ScoreSums]) -> ScoreSums:
    levels = pd.Index(dict.fromkeys(level for part in parts for level in part.levels))
    margins = np.zeros((3, len(levels)), dtype=int)
    for part in parts:
        margins[:, levels.get_indexer(part.levels)] += part.margins
    sketches = {code: Sketch.merged([p.sketches[code] for p in parts]) for code in whole.sketches}
    return replace(whole, levels=tuple(levels), margins=margins, sketches=sketches)


def _about_common_mean(whole: ScoreSums, parts: Sequence[ScoreSums]) -> ScoreSums:
    """A sum of squares about the common mean is the parts' own, plus that of their means."""
    sizes, means, least, most = np.array([(p.size, p.mean, *p.ends) for p in parts]).T
    mean = sizes @ means / whole.size
    ends = (least.min(), most.max())
    variation = whole.variation + sizes @ (means - mean) ** 2 if ends[0] < ends[1] else 0.0
    between = 2 * sizes @ special.kl_div(means, max(mean, LEAST_PROBABILITY))
    return replace(
        whole,
        mean=mean,
        ends=ends,
        variation=variation,
        null_count_deviance=whole.null_count_deviance + between,
    )


@dataclass(frozen=True, eq=False)
class _Seen:
    """What one model met, before its rows were cut to those that every model can score."""

    scored: int = 0
    true_classes: tuple[str, ...] = ()
    own_classes: tuple[str, ...] = ()
    refusal: str = ""  # why it could predict no row at all
    predicted: bool = False

    @classmethod
    def merged(cls, parts: Sequence[_Seen]) -> _Seen:
        return cls(
            sum(part.scored for part in parts),
            tuple(dict.fromkeys(name for part in parts for name in part.true_classes)),
            max((part.own_classes for part in parts), key=len),
            next(filter(None, (part.refusal for part in parts)), ""),
            any(part.predicted for part in parts),
        )

    def validate(self, offered: int) -> None:
        """The checks of a frame in memory, which no one partition can make."""
        if not self.predicted:
            raise NewLevelError(f"every row has a new level. In one partition, {self.refusal}")
        validate_scored(self.scored, offered, self.true_classes, self.own_classes)


@dataclass(frozen=True, eq=False)
class _Report:
    offered: int
    seen: list[_Seen]  # for each model
    totals: list[ScoreSums]


def _merged_reports(reports: Sequence[_Report]) -> _Report:
    return _Report(
        sum(report.offered for report in reports),
        list(map(_Seen.merged, zip(*(report.seen for report in reports), strict=True))),
        list(map(_merged, zip(*(report.totals for report in reports), strict=True))),
    )


@dataclass(frozen=True, eq=False)
class _Evaluator:
    models: Mapping[Any, Model]
    truth: str | None
    positive: Any
    with_subset: Sequence[bool]  # for each model

    def _one(self, model: Model, part: pd.DataFrame) -> tuple[_Seen, Outcomes | None]:
        sample = read_sample(part, self.truth, part.get(_OFFSET))
        try:
            rows = evaluate(model, sample, self.positive)
        except NewLevelError as error:  # in every row
            sample.response(model.blueprint)  # unless it is the truth that is at fault
            return _Seen(refusal=str(error)), None
        return _Seen(len(rows), rows.true_classes, rows.known, predicted=True), rows

    def report(self, part: pd.DataFrame) -> _Report:
        report, found = self._all(part)
        totals = [_totals(rows, _ranked(rows, found[0])) for rows in found]
        return replace(report, totals=totals) if found else report

    def scores(self, part: pd.DataFrame, curves: Mapping[tuple[int, int], Sketch]) -> pd.DataFrame:
        """`curves` go by a model's place and the code of a class."""
        found: Any = self._all(part)[1] if len(part) else []
        pairs = [(found[m].ranks[:, code], found[m].truth == code) for m, code in curves if found]
        return binned(pairs, list(curves.values()))

    def _all(self, part: pd.DataFrame) -> tuple[_Report, list[Outcomes]]:
        """A report without its totals, and the outcomes on any rows that every model can score."""
        pairs = zip(self.models.values(), self.with_subset, strict=True)
        excluded = np.any([excluded_by_expressions(m, read_sample(part), s) for m, s in pairs], 0)
        part = part[~excluded] if excluded.any() else part
        no_totals = [ScoreSums(0)] * len(self.models)
        if not len(part):
            return _Report(0, [_Seen()] * len(self.models), no_totals), []
        seen, found = zip(*(self._one(model, part) for model in self.models.values()), strict=True)
        common = on_common_rows(dict(zip(self.models, found, strict=True))) if all(found) else {}
        outcomes = list(common.values()) if all(common.values()) else []
        return _Report(len(part), list(seen), no_totals), outcomes


def _ranked(rows: Outcomes, first: Outcomes) -> list[int]:
    """The model's classes whose areas may be asked for: the first model may set the positive one."""
    wanted = (rows.positive_level, first.positive_level)
    return [c for c, name in enumerate(rows.known) if rows.positive is None or name in wanted]


def with_vectors(newdata: Any, truth: Any, offset: Any) -> tuple[Any, str | None]:
    """The frame with `truth` and `offset` among its columns, and the truth's name there."""
    import dask.dataframe as dd

    if not isinstance(newdata, dd.DataFrame):
        raise TypeError(f"newdata must be a Dask DataFrame, not a Dask {type(newdata).__name__}.")
    if offset is not None:
        newdata = _beside(newdata, _OFFSET, offset, "offset must be")
    if truth is None or isinstance(truth, str):
        return newdata, truth
    return _beside(newdata, _TRUTH, truth, "truth must be a column's name or"), _TRUTH


def own_rows(models: Mapping[Any, Model], newdata: Any, truth: str | None) -> Sample | None:
    """The rows in memory, if they are the own data of a model that excludes some of them.

    No more rows are fetched than the model already holds.
    """
    for model in models.values():
        if not knows_own_rows(model.call):
            continue
        labels = training_sample(model.call).table.index
        rows = _narrowed(newdata, models, truth)
        if model.call.learned is not None:  # a saved model has only the rows in its subset
            rows = rows[rows.index.to_series().isin(labels.tolist())]
        if len(rows) == len(labels):
            table = rows.compute()
            sample = read_sample(table, truth, table.get(_OFFSET))
            if excluded_in_own_data(model, sample) is not None:
                return sample
    return None


def evaluate_partitions(
    models: Mapping[Any, Model], newdata: Any, truth: str | None, positive: Any
) -> tuple[dict[Any, ScoreSums], int]:
    """Each model's totals on the rows that all can score, and how many rows there are."""
    newdata = _narrowed(newdata, models, truth)
    with_subset = [subset_applies(model, newdata) for model in models.values()]
    evaluator = _Evaluator(models, truth, positive, with_subset)
    partitions = Partitions(newdata)
    report = partitions.fold(evaluator.report, _merged_reports)
    if report is None:
        raise ValueError("there are no rows to score.")
    if not report.offered:
        raise ValueError("every row has zero weight, so there are no rows to score.")
    for seen in report.seen:
        seen.validate(report.offered)
    totals = comparable(dict(zip(models, report.totals, strict=True)))
    exact = _with_exact_areas(list(totals.values()), evaluator, partitions)
    return dict(zip(models, exact, strict=True)), report.offered


def _beside(newdata: Any, name: str, vector: Any, rule: str) -> Any:
    import dask.dataframe as dd

    if not isinstance(vector, dd.Series) or isinstance(vector, dd.Index):
        raise TypeError(f"with a Dask frame, {rule} a Dask Series from that frame.")
    return newdata.assign(**{name: vector})


def _narrowed(newdata: Any, models: Mapping[Any, Model], truth: str | None) -> Any:
    """Only the columns that are used. If one is absent, the error needs the others for its hint."""
    blueprints = [model.blueprint for model in models.values()]
    if not all(blueprint.schema for blueprint in blueprints):  # fitted to a matrix
        return newdata
    read = {name for blueprint in blueprints for name in blueprint.schema}
    inputs = {name for blueprint in blueprints for name in blueprint.inputs}
    needed = inputs | {truth} if truth else read
    wanted = needed | read | {_OFFSET}
    kept = [name for name in newdata.columns if str(name) in wanted]
    return newdata[kept] if needed <= set(map(str, kept)) else newdata


def _with_exact_areas(
    totals: list[ScoreSums], evaluator: _Evaluator, partitions: Partitions
) -> list[ScoreSums]:
    curves = {
        (place, code): total.sketches[code]
        for place, total in enumerate(totals)
        for code in (total.ranked_classes if total.sketches else ())
        if code in total.sketches and not total.sketches[code].is_exact
    }
    if not curves:
        return totals
    areas = exact_areas(partitions, partial(evaluator.scores, curves=curves))
    return [
        replace(total, areas={code: areas[n] for n, (m, code) in enumerate(curves) if m == place})
        for place, total in enumerate(totals)
    ]
