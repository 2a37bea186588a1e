"""A family with several linear predictors, such as one for the mean and one for the scale."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from rstylemodels._base.arrays import FloatArray
from rstylemodels._base.schema import Schema, fields_of
from rstylemodels._core.response import Response, read_numbers
from rstylemodels._families.base import BaseFamily
from rstylemodels._families.differences import central_differences
from rstylemodels._families.links import Link
from rstylemodels._formula.frame import ModelFrame


@dataclass(frozen=True, repr=False)
class MultiPredictorFamily(BaseFamily):
    """A general family in the sense of Wood, Pya and Säfken (2016, section 3.2).

    In every array the data's rows run along the last axis, so `eta` has the shape (K, n) for K
    linear predictors. A prior weight multiplies its row's log likelihood, which the fit sees to.
    The fields of a subclass must be plain data, and are the keys of its schema.
    """

    has_fixed_scale = True
    is_extended = True

    @property
    @abstractmethod
    def links(self) -> Mapping[str, Link]:
        """Each linear predictor's name and link, in the order of the formulas."""

    @abstractmethod
    def derivatives(self, y: FloatArray, eta: FloatArray) -> tuple[FloatArray, ...]:
        """Each row's log likelihood (n), with its score (K, n) and Hessian (K, K, n) by `eta`."""

    @abstractmethod
    def starting_values(self, response: Response) -> FloatArray:
        """One constant for each linear predictor, at which the likelihood is finite."""

    @abstractmethod
    def mean(self, eta: FloatArray) -> FloatArray:
        """The expected response."""

    @abstractmethod
    def residuals(self, y: FloatArray, eta: FloatArray, kind: str) -> FloatArray:
        """Those of the `kind` "deviance" or "pearson", for a weight of 1."""

    @abstractmethod
    def null_deviance(self, response: Response, eta: FloatArray) -> float:
        """What the deviance, the sum of the squared deviance residuals, is measured against."""

    @property
    def link(self) -> str:
        return " ".join(link.name for link in self.links.values())

    def read_response(self, frame: ModelFrame) -> Response:
        return read_numbers(frame)

    def higher_derivatives(
        self, y: FloatArray, eta: FloatArray, units: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """The third (K, K, K, n) and fourth (K, K, K, K, n), by default from differences.

        A change of one of its `units` in a linear predictor is a large one.
        """

        def hessian(step: FloatArray) -> FloatArray:
            return self.derivatives(y, eta + (step * units)[:, None])[2]

        origin = np.zeros(len(eta))
        third, fourth = central_differences(hessian, origin, hessian(origin))
        scales = units[:, None, None, None]
        return third / scales, fourth / scales / scales[..., None]

    def fitted_values(self, eta: FloatArray) -> tuple[dict[str, FloatArray], FloatArray]:
        """The M named columns of ``predict(type="response")``, and their Jacobian (M, K, n)."""
        pairs = dict(zip(self.links, zip(self.links.values(), eta, strict=True), strict=True))
        values = {name: link.linkinv(own) for name, (link, own) in pairs.items()}
        slopes = [link.mu_eta(own, values[name]) for name, (link, own) in pairs.items()]
        return values, np.eye(len(eta))[..., None] * slopes

    def to_schema(self) -> Schema:
        return fields_of(self)

    @classmethod
    def from_schema(cls, schema: Schema) -> Self:
        return cls(**schema)
