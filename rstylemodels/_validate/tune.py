"""Tune any model function by grid search."""

from __future__ import annotations

import itertools
import zlib
from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rstylemodels._base.arrays import IntArray
from rstylemodels._base.errors import counted, warn
from rstylemodels._base.executors import spread
from rstylemodels._base.model import Plottable
from rstylemodels._base.numbers import format_number
from rstylemodels._base.progress import progress
from rstylemodels._base.refitting import ROW_OPTIONS
from rstylemodels._base.settings import settings
from rstylemodels._base.stream import Stream, current_stream, drawing_from
from rstylemodels._base.tables import Data, as_frame, is_sparse, one_per_row, with_response
from rstylemodels._formula.selection import positions_of
from rstylemodels._report.blocks import BLANK, Block, Heading, Lines
from rstylemodels._report.printable import Printable, Report
from rstylemodels._report.tables import frame_table
from rstylemodels._validate.samples import Sample
from rstylemodels._validate.splits import describe_sampling, training_rows, tune_control
from rstylemodels._validate.tune_errors import truth_and_guess, usual_error


@dataclass(frozen=True, eq=False)
class _Task:
    """A formula and a frame, with any sparse predictors and per-row options beside them."""

    formula: str
    frame: pd.DataFrame
    sparse: Any
    vectors: dict[str, pd.Series]

    def take(self, rows: IntArray) -> _Task:
        vectors = {name: vector.iloc[rows] for name, vector in self.vectors.items()}
        return _Task(
            self.formula,
            self.frame.iloc[rows],
            None if self.sparse is None else self.sparse[rows],
            vectors,
        )

    def fit(self, method: Callable[..., Any], options: Mapping[str, Any]) -> Any:
        vectors = {name: vector.to_numpy() for name, vector in self.vectors.items()}
        if self.sparse is None:
            return method(self.formula, data=self.frame, **options, **vectors)
        return method(x=self.sparse, y=self.frame.iloc[:, -1], **options, **vectors)

    @property
    def sample(self) -> Sample:
        inputs = self.frame if self.sparse is None else self.sparse
        offset = self.vectors["offset"].to_numpy(float) if "offset" in self.vectors else None
        return Sample(inputs, self.frame, None, offset)


def _task(x: Any, y: Any, data: Data, vectors: Mapping[str, Any]) -> _Task:
    if isinstance(x, str):
        formula, frame = x, as_frame(y if data is None else data)
    elif y is None:
        raise TypeError("tune needs a formula and data, or train_x and train_y.")
    else:
        formula, frame = with_response(x, y)
    aligned = {name: _by_row(vector, frame.index, name) for name, vector in vectors.items()}
    return _Task(formula, frame, x.tocsr() if is_sparse(x) else None, aligned)


def _by_row(vector: Any, index: pd.Index, name: str) -> pd.Series:
    if name == "subset" and isinstance(vector, pd.Index) and vector.dtype != bool:
        counts = np.bincount(positions_of(vector, index, name), minlength=len(index))
        if counts.max() > 1:
            raise ValueError("subset repeats a row, which would then be scored on its own copy.")
        vector = counts > 0
    return one_per_row(vector, index, name)


def tune(
    METHOD: Callable[..., Any],
    train_x: Any,
    train_y: Any = None,
    data: Data = None,
    validation_x: Any = None,
    validation_y: Any = None,
    ranges: Mapping[str, Any] | None = None,
    predict_func: Callable[[Any, Any], Any] | None = None,
    tunecontrol: Mapping[str, Any] | None = None,
    *,
    executor: Executor | None = None,
    **options: Any,
) -> Tuning:
    """Try every combination of `ranges`, by 10-fold cross-validation on the folds that R draws.

    `train_x` is a formula, or predictors beside `train_y`. `executor` runs the fits elsewhere, with
    the same result. Other arguments go to `METHOD`.

    >>> tuned = tune(rpart, "Species ~ .", data=data("iris"), ranges={"maxdepth": [1, 2]})
    >>> tuned.best_parameters
       maxdepth
    2         2
    """
    control, grid = tune_control(**(tunecontrol or {})), _grid(ranges, options)
    vectors = {n: options.pop(n) for n in ROW_OPTIONS if np.ndim(options.get(n, 0)) == 1}
    task, validation = _task(train_x, train_y, data, vectors), None
    if validation_x is not None:
        by_formula = isinstance(train_x, str)
        validation = _task(
            *((train_x, validation_x) if by_formula else (validation_x, validation_y)), None, {}
        )
    everyone = np.arange(len(task.frame))
    samples = training_rows(len(everyone), control, validation is not None)
    if control["random"]:
        grid = [
            grid[i]
            for i in current_stream().distinct_integers(
                len(grid), min(control["random"], len(grid))
            )
        ]
    seed = zlib.crc32(samples[0].tobytes())
    jobs = list(itertools.product(range(len(grid)), range(len(samples)), range(control["nrepeat"])))

    def score(number: int) -> tuple[float, int]:
        """The error, and how many rows went unscored."""
        job = jobs[number]
        rows = samples[job[1]]
        held = validation or task.take(np.setdiff1d(everyone, rows))
        with drawing_from(Stream(seed + number)):  # so that threads don't share a stream
            model = task.take(rows).fit(METHOD, options | grid[job[0]])
        truth, guess = truth_and_guess(model, held.sample, predict_func)
        error = (control["error_fun"] or usual_error)(truth, guess) if len(truth) else np.nan
        return error, len(held.frame) - len(truth)

    with progress("tune"):
        scores = zip(*spread(score, range(len(jobs)), "fits", executor), strict=True)
    errors, unscored = (np.reshape(part, (len(grid), len(samples), -1)) for part in scores)
    if count := unscored.max(axis=(0, 2)).sum():
        warn(
            f"{counted(count, 'held-out row')} had a missing value or a new level, and went unscored."
        )
    table = _performances(grid, errors, control)
    best = int(table["error"].idxmin())
    return Tuning(
        getattr(METHOD, "__name__", "model"),
        describe_sampling(control, len(everyone)),
        table.loc[[best], list(grid[0])],
        float(table["error"][best]),
        table if control["performances"] else None,
        task.fit(METHOD, options | grid[best - 1]) if control["best_model"] else None,
        [task.frame.index[rows] for rows in samples],
    )


def _grid(ranges: Mapping[str, Any] | None, options: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Every combination, the first range changing fastest."""
    if ranges is not None and not isinstance(ranges, Mapping):
        raise TypeError("ranges must be a dict, such as {'cost': [1, 10]}.")
    axes = {
        name: list(values)
        if pd.api.types.is_list_like(values) and not isinstance(values, Mapping)
        else [values]
        for name, values in (ranges or {}).items()
    }
    for name, values in axes.items():
        if not values or name in options:
            raise ValueError(
                f"{name} needs at least one value in ranges, and no argument of its own."
            )
    return [
        dict(zip(axes, values[::-1], strict=True))
        for values in itertools.product(*list(axes.values())[::-1])
    ]


def _performances(
    grid: list[dict[str, Any]], errors: Any, control: Mapping[str, Any]
) -> pd.DataFrame:
    by_sample = np.apply_along_axis(control["repeat_aggregate"] or np.mean, 2, errors)
    scored = [pd.Series(row).dropna() for row in by_sample]
    if not all(map(len, scored)):
        raise ValueError("no held-out row could be scored.")
    return pd.DataFrame(grid, range(1, len(grid) + 1)).assign(
        error=[(control["sampling_aggregate"] or np.mean)(row) for row in scored],
        dispersion=[(control["sampling_dispersion"] or pd.Series.std)(row) for row in scored],
    )


@dataclass(frozen=True, eq=False, repr=False)
class Tuning(Plottable, Printable):
    method: str
    sampling: str
    best_parameters: pd.DataFrame
    best_performance: float
    performances: pd.DataFrame | None
    best_model: Any
    train_ind: list[pd.Index]

    def blocks(self) -> list[Block]:
        best = format_number(self.best_performance, settings.digits)
        if self.best_parameters.empty:
            return [
                BLANK,
                Lines(f"Error estimation of ‘{self.method}’ using {self.sampling}: {best}"),
                BLANK,
            ]
        return [
            BLANK,
            Heading(f"Parameter tuning of ‘{self.method}’:"),
            Lines(f"\n- sampling method: {self.sampling} \n\n- best parameters:"),
            frame_table(self.best_parameters.set_axis([""]), settings.digits),
            Lines(f"\n- best performance: {best} \n"),
        ]

    def summary(self) -> Report:
        if self.performances is None or len(self.performances) < 2:
            return Report(self.blocks())
        table = frame_table(self.performances, settings.digits)
        return Report([*self.blocks(), Lines("- Detailed performance results:"), table, BLANK])
