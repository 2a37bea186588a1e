"""A learned smooth in a saved model."""

from __future__ import annotations

from rstylemodels._base.schema import Schema, registered, restored, saved
from rstylemodels._formula.parser import parse_expression
from rstylemodels._smooths.basis import BASES, MarginSpec, SmoothSpec
from rstylemodels._smooths.margins import Margin
from rstylemodels._smooths.smooth import Smooth


def smooth_schema(smooth: Smooth) -> Schema:
    """Arguments such as k and m have done their work, and only the formula keeps them."""
    spec = smooth.spec
    return {
        "function": spec.function,
        "predictor": spec.predictor,
        "bs": [margin.basis.code for margin in spec.margins],
        "covariates": [[node.source for node in margin.covariates] for margin in spec.margins],
        "by": None if spec.by is None else spec.by.source,
        "by_level": smooth.level,
        "id": spec.link,
        "sp": spec.smoothing_parameters,
        "margins": [saved(margin) for margin in smooth.margins],
        "constraint": smooth.constraint,
        "penalties": smooth.penalties,
        "penalty_scales": smooth.penalty_scales,
        "null_space_dim": smooth.null_dimension,
    }


def read_smooth(schema: Schema) -> Smooth:
    margins = tuple(
        MarginSpec(tuple(map(parse_expression, covariates)), registered(BASES, code))
        for covariates, code in zip(schema["covariates"], schema["bs"], strict=True)
    )
    by = schema.get("by")
    spec = SmoothSpec(
        function=schema["function"],
        margins=margins,
        by=None if by is None else parse_expression(by),
        link=schema.get("id"),
        smoothing_parameters=tuple(schema.get("sp", ())),
        predictor=schema.get("predictor", 0),
    )
    return Smooth(
        spec=spec,
        margins=tuple(restored(margin, Margin) for margin in schema["margins"]),
        penalties=tuple(schema["penalties"]),
        penalty_scales=tuple(schema["penalty_scales"]),
        null_dimension=schema["null_space_dim"],
        constraint=schema.get("constraint"),
        level=schema.get("by_level"),
    )
