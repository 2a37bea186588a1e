"""A trained support vector machine."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from rstylemodels._base.arrays import FloatArray, IntArray
from rstylemodels._base.errors import choose, flag
from rstylemodels._base.tables import Data
from rstylemodels._core.model import Model
from rstylemodels._formula.blueprint import Rows
from rstylemodels._models.svm.inputs import Inputs
from rstylemodels._models.svm.kernels import Points
from rstylemodels._models.svm.machines import Machine, Settings, voted
from rstylemodels._models.svm.resampling import class_probabilities
from rstylemodels._models.svm.text import model_blocks, summary_blocks
from rstylemodels._r.arguments import r_function
from rstylemodels._render.blocks import Block
from rstylemodels._render.exporting import ResultTable, ResultVector
from rstylemodels._render.printable import Report
from rstylemodels._runtime.progress import progress


@dataclass(frozen=True, eq=False)
class Outcome:
    """The response as the solver sees it: standardised, or as classes numbered by first appearance."""

    y: FloatArray
    levels: tuple[str, ...] = ()
    codes: IntArray = field(default_factory=lambda: np.empty(0, dtype=int))  # each class's level
    centre: float = 0.0
    spread: float = 1.0

    @property
    def names(self) -> list[str]:
        return [self.levels[code] for code in self.codes]


def _setting(path: str) -> Any:
    return property(attrgetter(f"settings.{path}"))


@dataclass(frozen=True, eq=False, repr=False)
class SVM(Model):
    inputs: Inputs
    outcome: Outcome
    settings: Settings
    machine: Machine
    points: Points
    calibration: Any  # Platt's sigmoids, or the scale of a regression's errors
    held_out: tuple[FloatArray, IntArray] | None  # cross-validated predictions, and their folds
    has_fitted: bool

    type, cost, nu, epsilon = map(_setting, ("type", "cost", "nu", "epsilon"))
    kernel, gamma, degree, coef0 = (
        _setting(f"kernel.{n}") for n in ("name", "gamma", "degree", "coef0")
    )

    @property
    def is_regression(self) -> bool:
        return self.settings.type.endswith("regression")

    @property
    def converged(self) -> bool:
        return self.machine.converged

    @property
    def levels(self) -> tuple[str, ...]:
        return self.outcome.levels

    @property
    def index(self) -> pd.Index:
        return self.model_frame.index[self.machine.rows]

    @property
    def SV(self) -> Any:
        """The support vectors, scaled as in training."""
        x = self.machine.vectors.x
        return (
            x.copy()
            if sparse.issparse(x)
            else ResultTable(x + self.inputs.origin, self.index, self.inputs.names)
        )

    @property
    def tot_nSV(self) -> int:
        return len(self.machine.rows)

    @property
    def nSV(self) -> pd.Series:
        """By class, in order of first appearance."""
        if not self.levels:
            return ResultVector([self.tot_nSV])
        names = self.outcome.names
        return ResultVector(
            np.bincount(self.outcome.y[self.machine.rows].astype(int), minlength=len(names)), names
        )

    @property
    def rho(self) -> pd.Series:
        return ResultVector(-self.machine.intercepts, self._function_names)

    @property
    def coefs(self) -> pd.DataFrame:
        """As in libsvm: a vector's weight against each other class in turn."""
        weights, own = self.machine.weights, self.outcome.y[self.machine.rows]
        table = np.zeros((len(weights), len(self.outcome.codes) - 1)) if self.levels else weights
        for k, (first, second) in enumerate(self.settings.pairs):
            table[own == first, second - 1] = weights[own == first, k]
            table[own == second, first] = weights[own == second, k]
        return ResultTable(table, self.index, range(1, table.shape[1] + 1), copy=True)

    def coef(self) -> Any:
        """The hyperplane of a linear kernel in the scaled inputs; a column for each pair of many classes."""
        if self.kernel != "linear":
            raise ValueError("coef() needs kernel='linear'.")
        values = np.vstack(
            [self.machine.intercepts, self.machine.vectors.x.T @ self.machine.weights]
        )
        table = ResultTable(values, ["(Intercept)", *self.inputs.names], self._function_names)
        return table.iloc[:, 0].rename(None) if table.shape[1] == 1 else table

    @property
    def _function_names(self) -> list[str]:
        names = self.outcome.names
        return [f"{names[a]}/{names[b]}" for a, b in self.settings.pairs] or ["/"]

    @cached_property
    def _training_decisions(self) -> FloatArray:
        return self.machine.decide(self.points)

    @property
    def decision_values(self) -> Any:
        return self.predict(type="decision") if self.has_fitted else None

    @property
    def fitted(self) -> Any:
        return self.predict() if self.has_fitted else None

    @property
    def residuals(self) -> Any:
        if not (self.has_fitted and self.is_regression):
            return None
        return self.model_frame.labelled(
            (self.outcome.y - self._training_decisions[:, 0]) * self.outcome.spread
        )

    def resid(self) -> Any:
        if not self.is_regression:
            raise ValueError("residuals apply only to regression.")
        return self.residuals

    @property
    def sigma(self) -> float | None:
        return self.calibration if self.is_regression else None

    @r_function
    def predict(
        self,
        newdata: Data = None,
        decision_values: bool = False,
        probability: bool = False,
        *,
        type: str | None = None,
    ) -> Any:
        """Classes or values ("response" or "class"), Platt probabilities ("prob"), or "decision" values."""
        asked = {"decision"} if flag("decision_values", decision_values) else set()
        asked |= {"prob"} if flag("probability", probability) else set()
        asked |= (
            set()
            if type is None
            else {choose("type", type, ("response", "class", "prob", "decision"))}
        )
        if len(asked) > 1:
            raise ValueError(
                f"ask for one kind of prediction at a time, not {' and '.join(sorted(asked))}."
            )
        rows, decisions = self._decisions(newdata)
        missing = np.isnan(decisions[:, 0])
        if "decision" in asked:
            return rows.labelled(decisions.copy(), self._function_names)
        if "prob" in asked:
            return rows.labelled(self._probabilities(decisions, missing), list(self.levels))
        values = voted(decisions, self.settings)
        if self.levels:
            return rows.classes(
                np.where(missing, -1, self.outcome.codes[values.astype(int)]),
                self.levels,
                self.blueprint,
            )
        if self.is_regression:
            return rows.labelled(values * self.outcome.spread + self.outcome.centre)
        return rows.labelled(
            pd.arrays.BooleanArray(values > 0, missing) if missing.any() else values > 0
        )

    def class_probabilities(self, newdata: Data) -> Any:
        is_calibrated = self.levels and self.calibration is not None
        return self.predict(newdata, type="prob") if is_calibrated else None

    def class_scores(self, newdata: Data) -> Any:
        """Without probabilities, each class's least margin over another class."""
        if not self.levels or self.calibration is not None:
            return self.class_probabilities(newdata)
        rows, decisions = self._decisions(newdata)
        margins = np.full((len(self.outcome.codes), len(rows)), np.inf)
        for (first, second), values in zip(self.settings.pairs, decisions.T, strict=True):
            margins[[first, second]] = np.minimum(margins[[first, second]], [values, -values])
        return rows.labelled(margins.T, self.outcome.names).reindex(
            columns=self.levels, fill_value=-np.inf
        )

    def _decisions(self, newdata: Data) -> tuple[Rows, FloatArray]:
        if newdata is None:
            return self.model_frame, self._training_decisions
        rows, points = self.inputs.read(self.model_frame, newdata)
        complete = ~np.isnan(points.squares)
        decisions = np.full((len(rows), len(self.machine.intercepts)), np.nan)
        with progress("predict"):
            decisions[complete] = self.machine.decide(
                points if complete.all() else points[np.flatnonzero(complete)]
            )
        return rows, decisions

    def _probabilities(self, decisions: FloatArray, missing: Any) -> FloatArray:
        if self.calibration is None or not self.levels:
            raise ValueError("probabilities need a classifier trained with probability=True.")
        chances = np.zeros((len(decisions), len(self.levels)))
        chances[:, self.outcome.codes] = class_probabilities(
            np.nan_to_num(decisions), self.calibration, self.settings
        )
        chances[missing] = np.nan
        return chances

    def _cross_validated(self, regression: bool) -> tuple[Any, Any]:
        """The score in each fold and over all rows: the squared error, or the percentage right."""
        if self.held_out is None or regression != self.is_regression:
            return None, None
        (predicted, folds), y = self.held_out, self.outcome.y
        scores = (
            ((predicted - y) * self.outcome.spread) ** 2 if regression else 100.0 * (predicted == y)
        )
        return ResultVector(scores).groupby(folds + 1).mean(), float(scores.mean())

    accuracies = property(lambda self: self._cross_validated(False)[0])
    tot_accuracy = property(lambda self: self._cross_validated(False)[1])
    MSE = property(lambda self: self._cross_validated(True)[0])
    tot_MSE = property(lambda self: self._cross_validated(True)[1])

    @property
    def scorrcoeff(self) -> float | None:
        if self.held_out is None or not self.is_regression:
            return None
        return float(np.corrcoef(self.held_out[0], self.outcome.y)[0, 1] ** 2)

    def nobs(self) -> int:
        return len(self.model_frame)

    def blocks(self) -> list[Block]:
        return model_blocks(self)

    @r_function
    def summary(self) -> Report:
        return Report(summary_blocks(self))

    def plot(self, *args: Any, **kwargs: Any) -> Any:
        from rstylemodels._models.svm.plots import plot

        return plot(self, *args, **kwargs)
