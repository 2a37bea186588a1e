"""What a model predicts, averaged over a sample, and its slope in a predictor."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
import pandas as pd

from rstylemodels._base.arrays import FloatArray
from rstylemodels._base.errors import choose, warn
from rstylemodels._core.capabilities import LinearPredictors
from rstylemodels._formula.blueprint import Rows
from rstylemodels._inference.marginal.estimates import Estimates
from rstylemodels._inference.marginal.sample import Sample
from rstylemodels._inference.marginal.steps import Difference, Step
from rstylemodels._solvers.blocks import RowSource, held_if_small, times


class Outcome(Protocol):
    """One number that a model predicts for each row of a sample."""

    def averages(self, changes: Mapping[str, pd.Series]) -> Estimates:
        """In each group, once some columns are given other values."""

    def slopes(self, step: Step, kind: str) -> Estimates:
        """The mean in each group. In `kind`, an "e" in place of a "d" differentiates the log."""


def read_outcomes(sample: Sample, type: str | None) -> dict[str, Outcome]:
    """By the name of a class or a linear predictor. A model's only outcome has no name."""
    model = sample.model
    if isinstance(model, LinearPredictors):
        if type is None or choose("type", type, ("response", "link")) == "response":
            return {"": LinearOutcome(model, sample, None)}
        names = list(model.designs(sample.rows({})))
        return {
            name if len(names) > 1 else "": LinearOutcome(model, sample, k)
            for k, name in enumerate(names)
        }
    first = sample.inputs.head(1)
    if (probabilities := model.class_probabilities(first)) is not None:
        choose("type", type or "prob", ("prob", "response"))
        return {str(level): PredictedOutcome(sample, k) for k, level in enumerate(probabilities)}
    if isinstance(model.predict_response(first).dtype, pd.CategoricalDtype):
        raise TypeError("this model predicts classes without probabilities, so it has no mean.")
    choose("type", type or "response", ("response",))
    return {"": PredictedOutcome(sample, None)}


def _elasticity_factors(kind: str, x: FloatArray, y: FloatArray) -> FloatArray:
    numerators = x if kind.endswith("ex") else np.ones(len(x))
    return numerators / y if kind.startswith("ey") else numerators


@dataclass(frozen=True, eq=False)
class LinearOutcome:
    """The mean, or one linear predictor. The chain rule gives its Jacobian from the designs."""

    model: LinearPredictors
    sample: Sample
    link: int | None  # which linear predictor it is; None for the mean

    @cached_property
    def _coefficients(self) -> FloatArray:
        """Any solution will do for what is estimable, so an aliased coefficient is zero."""
        return np.nan_to_num(self.model.parameters().estimates)

    def _products(self, designs: Sequence[RowSource]) -> FloatArray:
        ends = np.cumsum([design.shape[1] for design in designs])
        parts = np.split(self._coefficients, ends[:-1])
        return np.column_stack(list(map(times, designs, parts)))

    def _predictors(self, rows: Rows) -> tuple[list[RowSource], FloatArray]:
        designs = [held_if_small(design) for design in self.model.designs(rows).values()]
        return designs, self._products(designs) + self.model.predictor_offsets(rows)

    def _values(self, eta: FloatArray) -> FloatArray:
        return self.model.mean_from(eta) if self.link is None else eta[:, self.link]

    def _gradient(self, eta: FloatArray) -> FloatArray:
        if self.link is None:
            return self.model.mean_gradient(eta)
        return np.broadcast_to(np.eye(eta.shape[1])[self.link], eta.shape)

    def _jacobian(self, designs: Sequence[RowSource], multipliers: FloatArray) -> FloatArray:
        return np.hstack(list(map(self.sample.groups.column_means, designs, multipliers.T)))

    def averages(self, changes: Mapping[str, pd.Series]) -> Estimates:
        groups = self.sample.groups
        designs, eta = self._predictors(self.sample.rows(changes))
        jacobian = self._jacobian(designs, self._gradient(eta))
        return Estimates(groups.keys, groups.means(self._values(eta)), jacobian)

    @cached_property
    def _observed(self) -> tuple[Rows, list[RowSource], FloatArray]:
        rows = self.sample.rows({})
        return rows, *self._predictors(rows)

    def slopes(self, step: Step, kind: str) -> Estimates:
        """A row's slope is g'd, for the gradient g by the linear predictors and their slopes d.

        Its derivative by the coefficients of predictor k is g[k] dX[k]/dx + (Hd)[k] X[k], where
        H is the Hessian by the linear predictors.
        """
        model, groups = self.model, self.sample.groups
        rows, designs, eta = self._observed
        low, high = step.rows(self.sample, rows)
        pairs = zip(model.designs(high).values(), model.designs(low).values(), strict=True)
        rises = [held_if_small(Difference(*pair)) for pair in pairs]
        widths = step.widths[:, None]
        offset_rises = model.predictor_offsets(high) - model.predictor_offsets(low)
        eta_slopes = (self._products(rises) + offset_rises) / widths
        gradient = self._gradient(eta)
        slopes = np.sum(gradient * eta_slopes, axis=1)
        curvature = self._hessian_times(eta, eta_slopes)
        y = self._values(eta)
        if kind.startswith("ey"):
            curvature -= gradient * (slopes / y)[:, None]
        factors = _elasticity_factors(kind, step.x, y)[:, None]
        jacobian = self._jacobian(rises, factors * gradient / widths)
        jacobian += self._jacobian(designs, factors * curvature)
        return Estimates(groups.keys, groups.means(factors[:, 0] * slopes), jacobian)

    def _hessian_times(self, eta: FloatArray, directions: FloatArray) -> FloatArray:
        """By a central difference of the gradient, with a step that suits the size of `eta`."""
        sizes = np.abs(eta).max(axis=1, keepdims=True)
        distances = 1e-5 * (sizes + (0.01 * sizes.mean() or 1))
        lengths = np.abs(directions).max(axis=1, keepdims=True)
        shift = distances * directions / np.where(lengths > 0, lengths, 1)
        rise = self._gradient(eta + shift) - self._gradient(eta - shift)
        return np.asarray(rise * (lengths / (2 * distances)))


@dataclass(frozen=True, eq=False)
class PredictedOutcome:
    """Of a model with no linear predictor, such as a forest. It has no standard errors."""

    sample: Sample
    level: int | None  # which class's probability it is; None for a number

    def _values(self, changes: Mapping[str, pd.Series]) -> FloatArray:
        model = self.sample.model
        scenario = self.sample.scenario(changes)
        if self.level is None:
            return model.predict_response(scenario).to_numpy(dtype=float)
        return np.asarray(model.class_probabilities(scenario), dtype=float)[:, self.level]

    def _means(self, values: FloatArray) -> Estimates:
        groups = self.sample.groups
        return Estimates(groups.keys, groups.means(values), np.empty((len(groups), 0)))

    def averages(self, changes: Mapping[str, pd.Series]) -> Estimates:
        return self._means(self._values(changes))

    def slopes(self, step: Step, kind: str) -> Estimates:
        name = step.predictor.name
        slopes = (self._values({name: step.high}) - self._values({name: step.low})) / step.widths
        if np.mean(slopes == 0) > 0.5:
            warn(
                f"the predictions are flat in {name} at most rows, as a tree's are, so its slope "
                "says little. Use avg_comparisons()."
            )
        return self._means(slopes * _elasticity_factors(kind, step.x, self._values({})))
