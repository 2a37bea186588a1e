"""The pieces of a report's HTML. Each escapes the text that it is given."""

from __future__ import annotations

from collections.abc import Iterable
from html import escape
from numbers import Integral, Real

import pandas as pd

from rstylemodels._r.numbers import format_number
from rstylemodels._render.blocks import Note
from rstylemodels._render.document import Grid, single_lines
from rstylemodels._render.html import to_html

# What the columns of `glance` and `model_performance` mean.
_MEANINGS = {
    "accuracy": "share classified correctly",
    "adj_r_squared": "variance explained, adjusted",
    "AIC": "Akaike's criterion",
    "auc": "area under the ROC curve",
    "BIC": "Bayesian criterion",
    "cp": "complexity parameter",
    "dev_norm": "deviance per row",
    "deviance": "lack of fit",
    "df": "model's degrees of freedom",
    "df_null": "null degrees of freedom",
    "df_residual": "residual degrees of freedom",
    "error": "share misclassified",
    "f1": "precision and recall together",
    "lambda_1se": "largest penalty near the best",
    "lambda_min": "penalty of least error",
    "logLik": "log-likelihood",
    "mae": "mean absolute error",
    "mtry": "predictors tried at a split",
    "n": "rows scored",
    "n_leaves": "leaves",
    "n_trees": "trees",
    "niter": "rounds",
    "nobs": "rows",
    "npar": "coefficients",
    "null_deviance": "lack of fit without predictors",
    "oob_error": "share misclassified, out of bag",
    "oob_r_squared": "variance explained, out of bag",
    "oob_rmse": "typical error, out of bag",
    "p_value": "of the overall test",
    "precision": "predicted positives that are right",
    "pseudo_r_squared": "share of deviance explained",
    "r_squared": "share of variance explained",
    "recall": "actual positives that were found",
    "rel_error": "error, relative to no splits",
    "rmse": "root mean squared error",
    "sigma": "residual standard deviation",
    "statistic": "of the overall test",
    "unscored": "rows with missing values",
    "xerror": "cross-validated relative error",
}


def section(heading: str, content: Iterable[str]) -> list[str]:
    """Nothing, if there is no content."""
    elements = list(content)
    return [f"<h2>{escape(heading)}</h2>", *elements] if elements else []


def paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>"


def note(text: str) -> str:
    return f'<p class="note">{escape(text)}</p>'


def table(rows: list[list[str]], caption: str, notes: Iterable[str] = ()) -> str:
    """The headers come first, and the first column holds titles."""
    sides = "l" + "r" * (len(rows[0]) - 1)
    grid = Grid(list(map(single_lines, rows)), labelled=True, sides=sides)
    return to_html([grid, *map(Note, notes)], caption)


def facts(row: pd.DataFrame) -> str:
    """A card for each figure of a frame with one row."""
    items = []
    for name, column in row.items():
        if column.notna().all():
            meaning = f'<dd class="note">{_MEANINGS[name]}</dd>' if name in _MEANINGS else ""
            value = escape(_text(column.iloc[0]))
            items.append(f"<div><dt>{escape(str(name))}</dt><dd>{value}</dd>{meaning}</div>")
    return f"<dl>{''.join(items)}</dl>"


def _text(value: object) -> str:
    is_fraction = isinstance(value, Real) and not isinstance(value, Integral)
    return format_number(float(value), 4) if is_fraction else str(value)  # type: ignore[arg-type]
