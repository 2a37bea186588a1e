"""One page about one model."""

from __future__ import annotations

import os
from base64 import b64encode
from collections.abc import Iterator, Sequence
from functools import partial
from html import escape
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import pandas as pd

from rstylemodels._base.atomic import replacing
from rstylemodels._base.errors import recording_warnings
from rstylemodels._base.tables import Data
from rstylemodels._core.documents import Figure
from rstylemodels._core.model import Model
from rstylemodels._core.training import NoTrainingRowsError
from rstylemodels._documents.page import page
from rstylemodels._documents.plot_predictions import plot_predictions
from rstylemodels._r.arguments import r_function
from rstylemodels._r.numbers import format_number
from rstylemodels._render.plots.capture import captured
from rstylemodels._validate.confusion import confusionMatrix
from rstylemodels._validate.held_out_plots import plot_calibration
from rstylemodels._validate.measures import Outcomes
from rstylemodels._validate.performance import model_performance, outcomes_on
from rstylemodels._validate.roc import positive_ranks, roc
from rstylemodels._validate.samples import read_sample


@r_function
def report(
    model: Model,
    path: str | os.PathLike[str],
    newdata: Data = None,
    *,
    truth: Any = None,
    positive: Any = None,
    offset: Any = None,
    title: str | None = None,
) -> Path:
    """Write one self-contained HTML page: the summary, the plots, and the scores on `newdata`.

    `truth`, `positive` and `offset` are as in `model_performance`. It returns the page's path.

    >>> cars = data("mtcars")
    >>> report(lm("mpg ~ wt", cars[:24]), "cars.html", newdata=cars[24:]).name
    'cars.html'
    """
    if not isinstance(model, Model):
        raise TypeError(f"report() needs a model, not a {type(model).__name__}.")
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise ValueError(
            f"report() writes HTML, so its path must end in .html, unlike {str(path)!r}."
        )
    scoring = {"truth": truth, "positive": positive, "offset": offset}
    if newdata is None and any(value is not None for value in scoring.values()):
        raise TypeError("truth, positive and offset apply to newdata, so give that too.")
    with recording_warnings() as raised:
        held_out = [] if newdata is None else list(_held_out(model, newdata, scoring))
        facts = _facts(model.glance())
        plots = list(_plots(model))
        summary = model.summary_html()
    later = [message for message in dict.fromkeys(raised) if message not in model.call.warnings]
    name = _name(model)
    subtitle = [f'<p class="note">{escape(name)}</p>'] if title else []
    parts = [
        f"<h1>{escape(title or name)}</h1>",
        *subtitle,
        *_warnings("Warnings from the fit", model.call.warnings),
        *_warnings("Warnings from the scores, plots and summary", later),
        facts,
        *held_out,
        *plots,
        "<h2>Summary</h2>",
        summary,
    ]
    with replacing(path) as file:
        file.write(page(title or name, "\n".join(parts)).encode())
    return Path(path)


def _name(model: Model) -> str:
    function = model.call.function.replace("_", ".")
    formula = model.call.arguments.get("formula")
    if formula is None:
        return function
    text = " ".join((formula if isinstance(formula, str) else ", ".join(formula)).split())
    return f"{function}: {text if len(text) <= 120 else text[:119] + '…'}"


def _warnings(heading: str, messages: Sequence[str]) -> Iterator[str]:
    if messages:
        items = "".join(f"<li>{escape(message)}</li>" for message in messages)
        yield f'<section class="warnings"><strong>{heading}</strong><ul>{items}</ul></section>'


def _facts(row: pd.DataFrame) -> str:
    shown = {name: column.iloc[0] for name, column in row.items() if column.notna().all()}
    items = (
        f"<div><dt>{escape(str(name))}</dt><dd>{escape(_text(value))}</dd></div>"
        for name, value in shown.items()
    )
    return f"<dl>{''.join(items)}</dl>"


def _text(value: Any) -> str:
    is_fraction = isinstance(value, Real) and not isinstance(value, Integral)
    return format_number(float(value), 4) if is_fraction else str(value)


def _plots(model: Model) -> Iterator[str]:
    images, lacks_rows = [], False
    for figure in model.figures():
        try:
            images += _images(figure)
        except NoTrainingRowsError:
            lacks_rows = True
    if images or lacks_rows:
        yield "<h2>Plots</h2>"
        yield _gallery(images)
    if lacks_rows:
        yield '<p class="note">Without its rows, the model can\'t draw all its plots.</p>'


def _held_out(model: Model, newdata: Data, scoring: dict[str, Any]) -> Iterator[str]:
    scores = model_performance(model, newdata, **scoring)
    yield "<h2>On new data</h2>"
    yield _facts(scores)
    sample = read_sample(newdata, scoring["truth"], scoring["offset"])
    figures = _held_out_figures(outcomes_on(model, sample, scoring["positive"]))
    yield _gallery([image for figure in figures for image in _images(figure)])


def _held_out_figures(outcomes: Outcomes) -> Iterator[Figure]:
    if not outcomes.levels:
        draw = partial(plot_predictions, outcomes.truth, outcomes.predicted)
        yield Figure("Actual against predicted values", draw)
        return
    truth, predicted = (
        pd.Categorical.from_codes(c, outcomes.levels) for c in (outcomes.truth, outcomes.predicted)
    )
    yield Figure("The confusion matrix", confusionMatrix(predicted, truth).plot)
    if outcomes.positive is None or outcomes.ranks is None:
        return
    is_case = outcomes.truth == outcomes.positive
    positive = outcomes.levels[outcomes.positive]
    if is_case.any() and not is_case.all():
        yield Figure("The ROC curve", roc(truth, positive_ranks(outcomes), positive=positive).plot)
        if outcomes.probabilities is not None:
            sides = pd.Categorical.from_codes(is_case.astype(int), [f"not {positive}", positive])
            yield Figure("Calibration", partial(plot_calibration, sides, positive_ranks(outcomes)))


def _images(figure: Figure) -> list[str]:
    return [
        f'<img alt="{escape(figure.caption)}" width="{width}" '
        f'src="data:image/png;base64,{b64encode(png).decode()}">'
        for png, width in captured(figure.draw)
    ]


def _gallery(images: list[str]) -> str:
    return f'<div class="plots">{"".join(images)}</div>'
