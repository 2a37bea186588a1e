"""Choose the penalty by cross-validation."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from rstylemodels._base.arrays import FloatArray, IntArray
from rstylemodels._base.errors import choose, flag, warn, whole_number
from rstylemodels._base.schema import Schema
from rstylemodels._base.tables import Data
from rstylemodels._core.call import Call
from rstylemodels._core.documents import Figure
from rstylemodels._core.recorder import model_function
from rstylemodels._core.training import SavedTraining, Training, required
from rstylemodels._formula.blueprint import Blueprint
from rstylemodels._models.glmnet.arguments import Task, read_task
from rstylemodels._models.glmnet.glmnet import report_faults, report_stall
from rstylemodels._models.glmnet.measures import read_measure, row_losses, title
from rstylemodels._models.glmnet.model import Glmnet, call_line, read_fields
from rstylemodels._models.glmnet.moments import CrossProducts
from rstylemodels._models.glmnet.problem import Path
from rstylemodels._models.glmnet.solve import solve, solve_from_products, suits_cross_products
from rstylemodels._r.arguments import r_function
from rstylemodels._r.folds import given_folds, shuffled_folds
from rstylemodels._r.numbers import format_numbers, zap_small
from rstylemodels._render.blocks import BLANK, Block, Heading, Lines, Table
from rstylemodels._render.exporting import ResultTable, ResultVector
from rstylemodels._render.printable import Report, summary_digits
from rstylemodels._render.tables import number_table
from rstylemodels._runtime.threads import parallel_map, serial_blas
from rstylemodels._validate.ranking import area_under_curve

_OWN_ARGUMENTS = ("type_measure", "nfolds", "foldid", "grouped", "keep", "parallel")


@model_function
def cv_glmnet(
    formula: Any = None,
    data: Data = None,
    weights: Any = None,
    offset: Any = None,
    lambda_: Any = None,
    type_measure: str = "default",
    nfolds: int = 10,
    foldid: Any = None,
    *,
    x: Any = None,
    y: Any = None,
    family: Any = "gaussian",
    grouped: bool = True,
    keep: bool = False,
    parallel: bool = True,
    alpha: float = 1,
    nlambda: int = 100,
    lambda_min_ratio: float | None = None,
    standardize: bool = True,
    intercept: bool = True,
    thresh: float | None = None,
    dfmax: int | None = None,
    exclude: Any = None,
    penalty_factor: Any = None,
    lower_limits: Any = None,
    upper_limits: Any = None,
    maxit: int | None = None,
    type_gaussian: str | None = None,
    type_logistic: str = "Newton",
    trace_it: int = 0,
    control: Mapping[str, Any] | None = None,
    subset: Any = None,
    na_action: Any = "na.fail",
    env: Mapping[str, Any] | None = None,
) -> CVGlmnet:
    """Cross-validate a `glmnet` path on the folds that R's ``cv.glmnet`` draws.

    `type_measure` is "mse", "deviance", "mae", "class" or "auc". `keep` keeps the out-of-fold linear
    predictors. The result predicts at ``s="lambda.1se"`` unless told otherwise.

    >>> set_seed(1)
    >>> model = cv_glmnet("mpg ~ .", data("mtcars"), nfolds=5)
    >>> print(round(model.lambda_min, 2), round(model.lambda_1se, 2))
    0.42 1.16
    """
    task = read_task(locals())
    folds = _folds(task, nfolds, foldid, data.index)
    measure, by_fold = _workable(
        read_measure(type_measure, task.settings.family), flag("grouped", grouped), folds
    )
    with serial_blas(), np.errstate(over="ignore", invalid="ignore"):
        path, scores = _held_out_scores(task, folds, None if flag("parallel", parallel) else 1)
    errors, standard_errors = _curve(task, folds, scores, measure, by_fold)
    return CVGlmnet(
        training=CVTraining(task.frame, (scores, folds) if flag("keep", keep) else None),
        measure=measure,
        errors=errors,
        standard_errors=standard_errors,
        **task.model_fields(path),
    )


def _folds(task: Task, count: int, labels: Any, index: pd.Index) -> IntArray:
    """Each row's fold; -1 for a row of no weight."""
    has_weight = task.problem.weights > 0
    folds = np.full(len(has_weight), -1)
    if labels is None:
        size = int(has_weight.sum())
        folds[has_weight] = shuffled_folds(size, whole_number("nfolds", count, 3))
    else:
        folds[has_weight] = given_folds(
            task.frame.per_row(labels, index, "foldid")[has_weight], "foldid"
        )
    if folds.max() < 2:
        raise ValueError("cross-validation needs at least 3 folds, each with a row.")
    return folds


def _workable(measure: str, grouped: bool, folds: IntArray) -> tuple[str, bool]:
    """As in R, small folds can give neither an AUC nor a standard error of their own."""
    size = np.count_nonzero(folds >= 0) / (folds.max() + 1)
    if measure == "auc" and not grouped:
        raise ValueError("type_measure='auc' needs grouped=True.")
    if measure == "auc" and size < 10:
        warn(
            "a fold needs 10 rows for type_measure='auc', so the deviance is used. Try fewer folds."
        )
        measure = "deviance"
    return measure, bool(grouped and size >= 3)


def _held_out_scores(
    task: Task, folds: IntArray, most_threads: int | None
) -> tuple[Path, FloatArray]:
    """The path on every row, and at its lambdas each row's scores from the path without its fold."""
    problem, settings = task.problem, task.settings
    used = problem.with_positive_weight()
    sums = CrossProducts.of(used) if suits_cross_products(problem, settings) else None

    def fit(fold: int) -> Path:
        if fold < 0:
            return solve_from_products(sums, settings) if sums else solve(used, settings)
        try:
            if sums and (rest := sums.without(problem.take(np.flatnonzero(folds == fold)))):
                return solve_from_products(rest, settings)
            return solve(problem.take(np.flatnonzero((folds != fold) & (folds >= 0))), settings)
        except ValueError as error:
            raise ValueError(f"without fold {fold + 1}, {error}") from None

    whole, *parts = parallel_map(fit, range(-1, folds.max() + 1), "fits", most_threads)
    report_faults(whole, settings)
    report_stall(min(parts, key=lambda part: part.converged), " to a fold")
    scores = np.full((len(whole.lambdas), *problem.y.shape), np.nan)

    def score(fold: int) -> None:
        rows = np.flatnonzero(folds == fold)
        held = problem.take(rows)
        scores[..., rows] = parts[fold].at(whole.lambdas).scores(held.x) + held.offset

    list(parallel_map(score, range(len(parts)), most_threads=most_threads))
    return whole, scores


def _curve(
    task: Task, folds: IntArray, scores: FloatArray, measure: str, by_fold: bool
) -> tuple[FloatArray, FloatArray]:
    """The mean of the measure at each lambda, and its standard error."""
    y, weights = task.problem.y, task.problem.weights

    def measured(fold: int) -> tuple[FloatArray, FloatArray]:
        rows = np.flatnonzero(folds == fold)
        w, held = weights[rows], scores.take(rows, axis=2)
        if measure == "auc":
            areas = [area_under_curve(s, w * y[0, rows], w * (1 - y[0, rows])) for s in held[:, 0]]
            return np.array(areas)[:, None], w.sum(keepdims=True)
        losses = row_losses(measure, task.settings.family, y[:, rows], held)
        return ((losses @ w)[:, None] / w.sum(), w.sum(keepdims=True)) if by_fold else (losses, w)

    values, sizes = map(np.hstack, zip(*map(measured, range(folds.max() + 1)), strict=True))
    known = ~np.isnan(values[0])  # a fold of one class has no AUC
    if known.sum() < 2:
        raise ValueError("type_measure='auc' needs at least two folds that hold both classes.")
    values, sizes = values[:, known], sizes[known]
    mean = np.average(values, axis=1, weights=sizes)
    variance = np.average((values - mean[:, None]) ** 2, axis=1, weights=sizes)
    return mean, np.sqrt(variance / (len(sizes) - 1))


@dataclass(frozen=True, eq=False)
class CVTraining(Training):
    kept: tuple[FloatArray, IntArray] | None  # the out-of-fold linear predictors, and the folds

    def to_schema(self) -> Schema:
        return {"preval": self.kept}


@dataclass(frozen=True, eq=False, repr=False)
class CVGlmnet(Glmnet, kind="cv_glmnet"):
    training: CVTraining | None
    measure: str
    errors: FloatArray
    standard_errors: FloatArray

    cvm = property(lambda self: self.by_lambda(self.errors))
    cvsd = property(lambda self: self.by_lambda(self.standard_errors))
    cvup = property(lambda self: self.cvm + self.cvsd)
    cvlo = property(lambda self: self.cvm - self.cvsd)
    name = property(lambda self: title(self.measure, self.family))
    lambda_min = property(lambda self: float(self.path.lambdas[self._choices[0]]))
    lambda_1se = property(lambda self: float(self.path.lambdas[self._choices[1]]))

    @property
    def nzero(self) -> pd.Series:
        """The nonzero coefficients; of several classes, the median."""
        counts = np.count_nonzero(self.path.beta, axis=2)
        return ResultVector(np.ceil(np.median(counts, axis=1)).astype(int), self._steps)

    @property
    def _choices(self) -> list[int]:
        losses = -self.errors if self.measure == "auc" else self.errors
        best = int(np.argmax(losses <= losses.min() + 1e-14 * abs(losses.min())))
        return [best, int(np.argmax(losses <= losses[best] + self.standard_errors[best]))]

    @property
    def index(self) -> pd.DataFrame:
        return ResultTable({"Lambda": np.add(self._choices, 1)}, ["min", "1se"])

    @property
    def _kept(self) -> tuple[FloatArray, IntArray] | None:
        return required(self.training).kept if self.call.arguments.get("keep") else None

    @property
    def foldid(self) -> pd.Series | None:
        return self._kept and self.model_frame.unpadded(self._kept[1] + 1)

    @property
    def fit_preval(self) -> pd.DataFrame | None:
        return self._kept and self._predictions(
            self.model_frame, self._kept[0].copy(), "link", self._steps
        )

    @property
    def path_call(self) -> Call:
        return replace(self.call.changed(dict.fromkeys(_OWN_ARGUMENTS)), function="glmnet")

    @property
    def glmnet_fit(self) -> Glmnet:
        return Glmnet(
            blueprint=self.blueprint,
            training=self.training and Training(self.training.frame),
            inputs=self.inputs,
            family=self.family,
            levels=self.levels,
            path=self.path,
            row_count=self.row_count,
            call=self.path_call,
        )

    def chosen(self, s: Any) -> tuple[FloatArray, list[str]]:
        if not (s is None or isinstance(s, str)):
            return super().chosen(s)
        names = ("lambda.min", "lambda.1se")
        name = names[1] if s is None else choose("s", s.replace("_", "."), names)
        return self.path.lambdas[[self._choices[names.index(name)]]], [name]

    def blocks(self) -> list[Block]:
        columns = {
            "Lambda": self.path.lambdas,
            "Index": np.arange(len(self.errors)) + 1,
            "Measure": self.errors,
            "SE": self.standard_errors,
            "Nonzero": self.nzero.to_numpy(),
        }
        digits = summary_digits()
        cells = [
            format_numbers(zap_small(v[self._choices], digits), digits) for v in columns.values()
        ]
        table = Table(["min", "1se"], list(columns), cells)
        return [*call_line(self.call), Lines(f"Measure: {self.name} "), BLANK, table]

    @r_function
    def summary(self) -> Report:
        """The two usual choices of lambda, and the coefficients that are not zero at either."""
        path = self.path.at(self.path.lambdas[self._choices])
        blocks, tables = self.blocks(), self._tables(path, ["lambda.min", "lambda.1se"])
        titles = [f" for {level}" for level in self.levels] if len(tables) > 1 else [""]
        for words, table in zip(titles, tables, strict=True):
            shown = number_table(table[table.any(axis=1)], summary_digits())
            blocks += [BLANK, Heading(f"Nonzero coefficients{words}:"), shown]
        return Report(blocks)

    @r_function
    def tidy(self) -> pd.DataFrame:  # type: ignore[override]
        """The measure at each lambda."""
        columns = {
            "lambda_": self.path.lambdas,
            "estimate": self.errors,
            "std_error": self.standard_errors,
            "conf_low": self.errors - self.standard_errors,
            "conf_high": self.errors + self.standard_errors,
            "nzero": self.nzero.to_numpy(),
        }
        return ResultTable(columns, copy=True)

    def description(self) -> str:
        return f"{super().description()}, with its penalty chosen by cross-validation"

    def fit_statistics(self) -> dict[str, Any]:
        return {"lambda_min": self.lambda_min, "lambda_1se": self.lambda_1se, "nobs": self.nobs()}

    def figures(self) -> Iterator[Figure]:
        if len(self.path.lambdas) > 1:
            yield Figure("Cross-validated error by penalty", self.plot)
        yield from self.glmnet_fit.figures()

    def plot(self, *args: Any, **kwargs: Any) -> Any:
        from rstylemodels._models.glmnet.plots import plot_errors

        return plot_errors(self, *args, **kwargs)

    def fit_schema(self) -> Schema:
        curve = {"type_measure": self.measure, "cvm": self.errors, "cvsd": self.standard_errors}
        return super().fit_schema() | curve

    @classmethod
    def from_fit_schema(
        cls, schema: Schema, blueprint: Blueprint, training: SavedTraining | None
    ) -> Self:
        return cls(
            blueprint=blueprint,
            training=training and CVTraining(training.frame, training.schema.get("preval")),
            measure=schema["type_measure"],
            errors=schema["cvm"],
            standard_errors=schema["cvsd"],
            **read_fields(schema),
        )
