"""Models that were fitted to a Dask frame. They hold totals and a small sample, and no other row."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from rstylemodels._base.arrays import FloatArray
from rstylemodels._base.errors import collecting_warnings
from rstylemodels._core.call import Call
from rstylemodels._core.response import Response
from rstylemodels._distributed.lazy import by_partition
from rstylemodels._distributed.survey import Survey
from rstylemodels._formula.frame import ModelFrame
from rstylemodels._formula.values import Value
from rstylemodels._models.additive.bam import BAM
from rstylemodels._models.additive.summary import GAMSummary
from rstylemodels._models.linear.glm import GLM
from rstylemodels._models.linear.lm import LM
from rstylemodels._models.linear.summaries import GLMSummary, LMSummary
from rstylemodels._models.partitioned.passes import spread_triangle_of_both
from rstylemodels._models.partitioned.totals import Totals, with_frame
from rstylemodels._models.regression.model import Regression
from rstylemodels._r.arguments import r_function
from rstylemodels._render.blocks import Block, Heading
from rstylemodels._render.tables import QUARTILES
from rstylemodels._store.lean import frame_without_rows
from rstylemodels._store.stand_ins import LeftOut
from rstylemodels._store.types import state_of

_PER_ROW = ("eta", "working_weights")
_NEEDS_ROWS = (
    "this needs every training row in memory, but the model was fitted to a Dask frame. "
    "Use it on a model fitted to data.sample(frac=...).compute()."
)


@dataclass(frozen=True, eq=False, repr=False)
class Partitioned(Regression):
    """Its own frame, response and fit hold no rows, so nothing can mistake the sample for them all."""

    totals: Totals = field(kw_only=True)
    sample: ModelFrame = field(kw_only=True)
    sample_data: pd.DataFrame = field(kw_only=True)

    @classmethod
    def of(cls, model: Any, data: pd.DataFrame, survey: Survey, totals: Totals, call: Call) -> Any:
        """From a `model` whose rows are some of those of `data`."""
        withheld: Any = LeftOut(_NEEDS_ROWS)
        frame, state = model.model_frame, state_of(model)
        # Only its length matters, which keeps the count of dropped rows.
        all_chosen = pd.RangeIndex(len(frame) + survey.dropped_count)
        sample = replace(ModelFrame(**state_of(frame)), chosen=all_chosen, pads=False)
        state |= dict.fromkeys(state.keys() & _PER_ROW, withheld)
        state |= {
            "model_frame": frame_without_rows(sample, _NEEDS_ROWS),
            "response": Response(withheld, withheld),
            "call": call,
        }
        own = data.loc[frame.index, list(frame.blueprint.inputs)]
        result = cls(**state, totals=totals, sample=sample, sample_data=own)
        vars(result)["survey"] = survey  # no field, so it is neither pickled nor saved
        return result

    def nobs(self) -> int:
        return self.totals.count

    @property
    def deviance(self) -> float:  # type: ignore[override]
        return self.totals.deviance

    @property
    def null_deviance(self) -> float:  # type: ignore[override]
        return self.totals.null_deviance

    @property
    def column_means(self) -> Any:  # type: ignore[override]
        return self.totals.column_means

    @property
    def total_weight(self) -> float:
        return self.totals.weight

    @property
    def holds_rows(self) -> bool:
        return False

    def response_sums(self) -> FloatArray:
        return np.append(self.totals.weight, self.totals.response_moments)

    def triangle_beside(self, other: Regression) -> FloatArray | None:
        if not (isinstance(other, Partitioned) and all("survey" in vars(m) for m in (self, other))):
            return None
        return spread_triangle_of_both(replace(self), self._survey, replace(other), other._survey)

    def log_likelihood(self) -> float:
        return self.totals.log_likelihood

    @property
    def _survey(self) -> Survey:
        if "survey" not in vars(self):
            raise ValueError("a saved model doesn't keep its Dask frame. Give the data again.")
        return vars(self)["survey"]  # type: ignore[no-any-return]

    def _lazily(self, result: Callable[[Any, pd.DataFrame], Any]) -> Any:
        """`result` takes the model on one partition's rows, and that partition."""
        framer, model = self._survey.framer, replace(self)

        def visit(data: pd.DataFrame) -> Any:
            with collecting_warnings():  # the fit has warned of these rows already
                return result(with_frame(model, framer(data)), data)

        return by_partition(self._survey.partitions.data, visit, visit(self._survey.witnesses))

    # In these lambdas, super() binds to the first argument: the model on one partition.
    def fitted(self) -> Any:
        return self._lazily(lambda part, _: super().fitted())

    def resid(self, *args: Any, **kwargs: Any) -> Any:
        return self._lazily(lambda part, _: super().resid(*args, **kwargs))

    def predict(self, newdata: Any = None, *args: Any, **kwargs: Any) -> Any:
        if newdata is not None:
            return super().predict(newdata, *args, **kwargs)

        def on_own_rows(part: Any, data: pd.DataFrame) -> Any:
            return part.predict(
                data.iloc[part.model_frame.select(np.arange(len(data)))], *args, **kwargs
            )

        return self._lazily(on_own_rows)

    def update(self, formula: str | None = None, **changes: Any) -> Any:
        data = changes.pop("data", None)
        return super().update(
            formula, data=self._survey.source if data is None else data, **changes
        )

    def refit_on(self, data: Any, positions: Any) -> Any:
        if data is None:
            raise ValueError(_NEEDS_ROWS)
        return super().refit_on(data, positions)

    def anova(self, *others: Any, **options: Any) -> Any:
        """Only the tests that need no further fit."""
        if isinstance(self, GLM) and (not others or str(options.get("test")).startswith("R")):
            raise ValueError(
                "on a Dask frame, anova() of glm compares several fitted models, and not by Rao."
            )
        first, *rest = (
            _on_no_rows(m) if isinstance(m, Partitioned) else m for m in (self, *others)
        )
        return super(Partitioned, first).anova(*rest, **options)  # type: ignore[misc]

    def _on_sample(self) -> Any:
        """For printing, which takes whatever depends on every row from the totals."""
        with collecting_warnings():
            return with_frame(self, self.sample)

    def blocks(self) -> list[Block]:
        return super(Partitioned, self._on_sample()).blocks()  # type: ignore[no-any-return]


def _on_no_rows(model: Partitioned) -> Any:
    """With empty arrays for the withheld ones, which a comparison slices but doesn't need."""
    changes: dict[str, Any] = {name: np.zeros(0) for name in _PER_ROW if hasattr(model, name)}
    response = Response(np.zeros(0), np.ones(0))
    result = replace(model, model_frame=model.sample, response=response, **changes)
    if "survey" in vars(model):
        vars(result)["survey"] = model._survey
    return result


def _lazy_component(name: str) -> Any:
    return property(
        lambda self: self._lazily(lambda part, _: getattr(super(Partitioned, part), name))
    )


for _name in ("fitted_values", "linear_predictors", "residuals", "y", "prior_weights"):
    setattr(Partitioned, _name, _lazy_component(_name))


@dataclass(frozen=True, eq=False, repr=False)
class ApproximateSummary(LMSummary):
    """`residuals` holds only their five quartiles."""

    def blocks(self) -> list[Block]:
        return [
            Heading(f"{block.text[:-1]} (1Q, Median and 3Q are approximate):")
            if isinstance(block, Heading) and block.text.endswith("Residuals:")
            else block
            for block in super().blocks()
        ]


@dataclass(frozen=True, eq=False, repr=False)
class PartitionedLM(Partitioned, LM):
    @property
    def weights(self) -> Any:
        return None if self.sample.weights is None else self.prior_weights

    @r_function
    def summary(self, correlation: bool = False) -> LMSummary:
        quartiles = pd.Series(self.totals.quartiles, list(QUARTILES))
        figures = vars(LM.summary(self._on_sample(), correlation))
        return ApproximateSummary(**figures | {"residuals": quartiles})


@dataclass(frozen=True, eq=False, repr=False)
class PartitionedGLM(Partitioned, GLM):
    @property
    def dispersion(self) -> float:  # type: ignore[override]
        if self.family.has_fixed_scale:
            return 1.0
        return self.totals.pearson / self.df_residual if self.df_residual > 0 else math.nan

    def summary(self, *args: Any, **kwargs: Any) -> GLMSummary:
        return GLM.summary(self._on_sample(), *args, **kwargs)


@dataclass(frozen=True, eq=False, repr=False)
class PartitionedBAM(Partitioned, BAM):
    def training_variable(self, text: str) -> Value:
        return self.sample.variables[text][self.sample.prior_weights > 0]

    def training_column(self, name: str) -> Value:
        return self.sample.blueprint.columns(self.sample_data)[name][self.sample.prior_weights > 0]

    @r_function
    def summary(self, *, freq: bool = False, re_test: bool = True) -> GAMSummary:
        r_sq = 1 - self.totals.unexplained * (self.nobs() - 1) / self.df_residual
        return replace(BAM.summary(self._on_sample(), freq=freq, re_test=re_test), r_sq=r_sq)
