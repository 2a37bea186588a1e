"""ROC curves, as R's pROC gives them. Which way the scores point is never read from the data."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from rstylemodels._base.arrays import FloatArray
from rstylemodels._base.errors import choose, flag, listing, number, whole_number
from rstylemodels._base.tables import Data, as_frame, as_series, dimensions
from rstylemodels._core.components import copied_field
from rstylemodels._core.model import Model
from rstylemodels._formula.frame import new_evaluator
from rstylemodels._formula.terms import read_terms
from rstylemodels._formula.values import Factor, Matrix, label_of, to_pandas, to_vector
from rstylemodels._r.arguments import r_function
from rstylemodels._r.numbers import format_number, signif
from rstylemodels._render.blocks import BLANK, Block, Heading, Lines
from rstylemodels._render.console import printable
from rstylemodels._render.exporting import ResultTable
from rstylemodels._render.printable import Printable, summary_digits
from rstylemodels._validate.measures import Outcomes
from rstylemodels._validate.performance import outcomes_on
from rstylemodels._validate.ranking import tallies
from rstylemodels._validate.samples import read_sample
from rstylemodels._validate.scores import class_outcomes
from rstylemodels._validate.vectors import as_classes, complete_pairs, positive_class


def _shown(value: float) -> str:
    return format_number(signif(value, summary_digits()), 15)


class Area(float):
    """A float that prints as pROC's area does."""

    def __repr__(self) -> str:
        return f"Area under the curve: {_shown(float(self))}"


class Interval(tuple[float, float, float]):
    """The lower bound, the area and the upper bound."""

    conf_level: float

    def __repr__(self) -> str:
        return f"{format_number(100 * self.conf_level)}% CI: {_shown(self[0])}-{_shown(self[2])} (DeLong)"


@dataclass(frozen=True, eq=False, repr=False)
class ROC(Printable):
    levels: tuple[str, str]  # of the controls, and of the cases
    direction: str
    titles: tuple[str, str]  # of the response, and of the predictor
    scores: FloatArray = copied_field()  # the distinct ones, rising, after any change of sign
    case_counts: FloatArray = copied_field()  # at each score
    control_counts: FloatArray = copied_field()

    @property
    def sign(self) -> int:
        return 1 if self.direction == "<" else -1

    @property
    def thresholds(self) -> FloatArray:
        scores = self.scores
        middles = scores[:-1] / 2 + scores[1:] / 2
        middles = np.where(middles > scores[:-1], middles, scores[1:])  # adjacent doubles
        return self.sign * np.concatenate([[-np.inf], middles, [np.inf]])

    @property
    def sensitivities(self) -> FloatArray:
        above = np.append(np.cumsum(self.case_counts[::-1])[::-1], 0)
        return above / above[0]

    @property
    def specificities(self) -> FloatArray:
        below = np.append(0, np.cumsum(self.control_counts))
        return below / below[-1]

    @property
    def auc(self) -> Area:
        return Area(np.trapezoid(self.sensitivities, self.specificities))

    def blocks(self) -> list[Block]:
        (response, predictor), (control, case) = self.titles, self.levels
        call = (
            f'roc(response = {response}, predictor = {predictor}, direction = "{self.direction}")'
        )
        data = (
            f"Data: {predictor} in {self.control_counts.sum():.0f} controls ({response} {control}) "
            f"{self.direction} {self.case_counts.sum():.0f} cases ({response} {case})."
        )
        return [BLANK, Heading("Call:"), Lines(call), BLANK, Lines(f"{data}\n{self.auc!r}")]

    @r_function
    def tidy(self) -> pd.DataFrame:
        rates = {"sensitivity": self.sensitivities, "specificity": self.specificities}
        return ResultTable({"threshold": self.thresholds} | rates)

    def plot(self, *args: Any, **kwargs: Any) -> Any:
        from rstylemodels._validate.plots.validation import plot_roc

        return plot_roc(self, *args, **kwargs)


@r_function
def roc(
    response: Any,
    predictor: Any = None,
    *,
    data: Data = None,
    levels: Any = None,
    direction: str = "<",
    positive: Any = None,
    quiet: bool = True,
    algorithm: int = 6,
) -> ROC:
    """The ROC curve of true classes and scores, of ``"y ~ x"`` and data, or of a model and new data.

    `levels` names the controls and then the cases; or `positive` names the cases, against the rest.
    Cases are expected to score higher, unless `direction` is ">". `algorithm` only tunes pROC's speed.

    >>> curve = roc([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
    >>> curve.sensitivities.tolist()
    [1.0, 1.0, 0.5, 0.5, 0.0]
    """
    if direction not in ("<", ">"):
        raise ValueError(
            f"direction must be '<' (cases score higher) or '>', not {direction!r}. Choosing it from "
            "the data would flatter a useless predictor."
        )
    if levels is not None and positive is not None:
        raise TypeError("give only one of levels and positive.")
    whole_number("algorithm", algorithm, 0, 6)
    levels = None if levels is None else as_series(levels, "levels").tolist()
    given = predictor if data is None else data
    if isinstance(response, str):
        response, predictor = _from_formula(response, given)
    elif isinstance(response, Model):
        case = positive if levels is None else levels[-1]
        response, predictor = _from_model(response, given, case)
    elif data is not None or predictor is None:
        raise TypeError(
            "roc() needs a response and a predictor, or a formula or a model with data."
        )
    titles = _title(response, "response"), _title(predictor, "predictor")
    classes, scores = complete_pairs(response=response, predictor=predictor)
    names, cases, controls = _sides(as_classes(classes, "response"), levels, positive)
    used = cases | controls
    values = _scores(scores, names[1]) * (1 if direction == "<" else -1)
    if not flag("quiet", quiet):
        print(printable(f"Setting levels: control = {names[0]}, case = {names[1]}"))
    return ROC(names, direction, titles, *tallies(values[used], cases[used], controls[used]))


def _title(vector: Any, default: str) -> str:
    return name if isinstance(name := getattr(vector, "name", None), str) and name else default


def _from_formula(formula: str, data: Data) -> tuple[pd.Series, pd.Series]:
    frame = as_frame(data)
    terms = read_terms(formula, frame.columns)
    evaluator = new_evaluator(frame, None)
    if terms.formula.response is None or len(terms.predictors) != 1:
        raise ValueError("roc() needs a formula of one response and one predictor, as in 'y ~ x'.")
    nodes = terms.formula.response, *terms.predictors.values()
    response, predictor = (pd.Series(to_pandas(evaluator.per_row(n)), name=n.label) for n in nodes)
    return response, predictor


def _from_model(model: Model, newdata: Data, positive: Any) -> tuple[pd.Series, pd.Series]:
    outcomes = outcomes_on(model, read_sample(newdata), positive)
    truth = pd.Categorical.from_codes(outcomes.truth, outcomes.levels)
    node = model.blueprint.terms.formula.response
    response = pd.Series(truth, name=None if node is None else node.label)
    return response, pd.Series(positive_ranks(outcomes), name="prediction")


def positive_ranks(outcomes: Outcomes) -> FloatArray:
    if outcomes.ranks is None:
        raise ValueError("this needs a classifier that gives probabilities or scores.")
    if outcomes.positive is None:
        raise ValueError(f"say which of {listing(outcomes.levels)} is positive=.")
    return outcomes.ranks[:, outcomes.positive]


def _sides(classes: Factor, levels: Any, positive: Any) -> tuple[tuple[str, str], Any, Any]:
    """The names of the controls and the cases, and the masks of the cases and the controls."""
    present = classes.used_levels()
    if positive is not None:
        case = classes.levels[positive_class(positive, classes.levels) or 0]
        others = [level for level in present if level != case]
    else:
        named = present if levels is None else [label_of(level) for level in levels]
        if len(present) > 1 and len(set(named)) != 2:
            raise ValueError(
                f"a ROC curve needs two classes, not {listing(named)}. Name two in levels=, or one "
                "against the rest in positive=."
            )
        *others, case = named
    if not others or not {case, *others} <= set(present):
        raise ValueError(
            f"a ROC curve needs rows of both classes, but the response has {listing(present)}."
        )
    masks = (classes.by_level(np.isin(classes.levels, side), False) for side in ([case], others))
    return (others[0] if len(others) == 1 else f"not {case}", case), next(masks), next(masks)


def _scores(value: Any, case: str) -> FloatArray:
    if isinstance(value, Matrix):
        if case not in value.names:
            raise ValueError(f"predictor has several columns, and none is named {case!r}.")
        return value.values[:, value.names.index(case)]
    if isinstance(value, Factor) and not value.ordered:
        raise ValueError(
            "predictor must hold numbers, not classes. Predict with type='prob' or 'response'."
        )
    values = value.codes + 1.0 if isinstance(value, Factor) else to_vector(value)
    if np.isinf(values).any():
        raise ValueError("predictor has infinite values.")
    return values


def _as_curve(first: Any, second: Any, options: dict[str, Any]) -> ROC:
    if not isinstance(first, ROC):
        return roc(first, second, **options)
    if second is not None or options:
        raise TypeError(
            f"a curve is already made, so it takes no {next(iter(options), 'predictor')}."
        )
    return first


def auc(response: Any = None, predictor: Any = None, **options: Any) -> Area:
    """The area under a `roc` curve, or under that of the same arguments.

    With a column of probabilities for each of many classes, it is the mean of each against the rest.

    >>> auc([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
    Area under the curve: 0.75
    """
    response, predictor = options.pop("truth", response), options.pop("predicted", predictor)
    if dimensions(response) == 1 and dimensions(predictor) == 2 and not options:
        outcomes = class_outcomes(response, predictor, None, "ranks")
        if np.ptp(outcomes.truth):
            return Area(outcomes.auc)
    return _as_curve(response, predictor, options).auc


def ci_auc(
    response: Any,
    predictor: Any = None,
    *,
    conf_level: float = 0.95,
    method: str = "delong",
    **options: Any,
) -> Interval:
    """An interval for the area under a `roc` curve, by the method of DeLong and others (1988).

    >>> ci_auc(roc("am ~ mpg", data("mtcars")))
    95% CI: 0.6783-0.9816 (DeLong)
    """
    choose("method", method, ("delong",))
    level = number("conf_level", conf_level, 0, 1, strict=True)
    curve = _as_curve(response, predictor, options)
    area, variance = float(curve.auc), 0.0
    for counts, others in (
        (curve.case_counts, curve.specificities),
        (curve.control_counts, curve.sensitivities),
    ):
        if (size := counts.sum()) < 2:
            raise ValueError("an interval needs at least two cases and two controls.")
        placements = (others[:-1] + others[1:]) / 2
        variance += counts @ (placements - area) ** 2 / (size * (size - 1))
    margin = float(special.ndtri((1 + level) / 2) * np.sqrt(variance))
    interval = Interval((max(area - margin, 0.0), area, min(area + margin, 1.0)))
    interval.conf_level = level
    return interval
