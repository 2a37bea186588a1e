"""Choose a model by AIC, one term at a time."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from rstylemodels._base.errors import flag
from rstylemodels._core.model import expect
from rstylemodels._models.linear.base import LinearModel
from rstylemodels._models.linear.single_terms import Criterion
from rstylemodels._models.linear.walk import Walk
from rstylemodels._r.arguments import r_function


@r_function
def step(
    object: LinearModel,
    scope: Any = None,
    scale: float = 0,
    direction: str | None = None,
    trace: int = 1,
    keep: Callable[[LinearModel, float], Any] | None = None,
    steps: int = 1000,
    k: float = 2,
    *,
    test: str = "none",
) -> LinearModel:
    """Drop and add terms of an `lm` or `glm` while the AIC falls, as R's ``stats::step`` does.

    `scope` is the largest model, or ``{"lower": ..., "upper": ...}``. `direction` is "both",
    "backward" or "forward"; without a scope it is "backward". ``k=log(n)`` gives BIC. The result's
    `anova` is the path, and its `keep` lists what ``keep(model, aic)`` gave at each step.
    Cross-validating the result repeats the search in each fold.

    >>> print(formula(step(lm("mpg ~ .", data("mtcars")), trace=0)))
    mpg ~ wt + qsec + am
    """
    criterion = Criterion.of(expect(object, LinearModel, "step", "lm() or glm"), scale, k)
    return Walk(criterion, scope, direction, trace=trace, keep=keep, test=test, as_mass=False).run(
        steps
    )


@r_function
def stepAIC(
    object: LinearModel,
    scope: Any = None,
    scale: float = 0,
    direction: str | None = None,
    trace: int = 1,
    keep: Callable[[LinearModel, float], Any] | None = None,
    steps: int = 1000,
    use_start: bool = False,
    k: float = 2,
    *,
    test: str = "none",
) -> LinearModel:
    """`step` as in R's ``MASS::stepAIC``, which estimates theta anew for each `glm_nb` tried.

    >>> model = glm_nb("breaks ~ 1", data("warpbreaks"))
    >>> print(formula(stepAIC(model, "~ wool + tension", trace=0)))
    breaks ~ tension + wool
    """
    flag("use_start", use_start)  # it only tunes R's speed
    criterion = Criterion.of(expect(object, LinearModel, "stepAIC", "lm() or glm"), scale, k)
    return Walk(criterion, scope, direction, trace=trace, keep=keep, test=test, as_mass=True).run(
        steps
    )
