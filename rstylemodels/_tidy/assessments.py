"""`tidy` and `glance` for tables of tests and of scores."""

from __future__ import annotations

import re
from typing import Any

import pandas as pd

from rstylemodels._base.errors import flag
from rstylemodels._tidy.naming import by_term, verb

_NAMES = {
    "df": "Df",
    "sumsq": "Sum Sq,Sum of Sq",
    "meansq": "Mean Sq",
    "rss": "RSS",
    "deviance": "Deviance",
    "df_residual": "Res.Df,Resid. Df,Resid. df",
    "residual_deviance": "Resid. Dev",
    "statistic": "F,F value,Chisq,Chi.sq",
    "p_value": "Pr(>F),Pr(F),Pr(>Chi),Pr(Chi),p-value",
}
_SPELT = {header: name for name, headers in _NAMES.items() for header in headers.split(",")}


@verb
def tidy_anova(x: Any) -> pd.DataFrame:
    """Where models are compared, a term is a model's formula."""
    table = by_term(x.rename(columns=lambda h: _SPELT.get(h, re.sub(r"\W+", "_", h).strip("_"))))
    formulas = re.split(r"(?m)^Model +\d+: ", x.heading)[1:]
    if len(formulas) == len(table):
        table["term"] = [re.sub(r"\s*\n\s*", " ", formula.strip()) for formula in formulas]
    return table


def glance_anova(x: Any) -> dict[str, Any]:
    """The residual line, or the largest model's."""
    table = tidy_anova(x)
    if "df_residual" in table:
        line = table.loc[table["df_residual"].idxmin()]
        return {
            "deviance": line.get("rss", line.get("residual_deviance")),
            "df_residual": line["df_residual"],
        }
    if table["term"].iloc[-1] != "Residuals":
        raise TypeError("glance() needs a table with residual degrees of freedom. Use tidy().")
    return {"deviance": table["sumsq"].iloc[-1], "df_residual": table["df"].iloc[-1]}


@verb
def tidy_terms(x: Any) -> pd.DataFrame:
    """An additive model's parametric terms, and then its smooths."""
    parts = x.pTerms_table.set_axis(["df", "statistic", "p_value"], axis=1)
    smooths = x.s_table.set_axis(["edf", "ref_df", "statistic", "p_value"], axis=1)
    return by_term(pd.concat([parts, smooths])[["df", *smooths]])


@verb
def tidy_roc(x: Any) -> pd.DataFrame:
    columns = {"threshold": x.thresholds, "sensitivity": x.sensitivities}
    return pd.DataFrame(columns | {"specificity": x.specificities})


@verb
def tidy_confusion(x: Any, by_class: bool = True) -> pd.DataFrame:
    overall = x.overall
    limits = {"conf_low": overall["AccuracyLower"], "conf_high": overall["AccuracyUpper"]}
    rows = [
        {
            "term": "accuracy",
            "estimate": overall["Accuracy"],
            **limits,
            "p_value": overall["AccuracyPValue"],
        },
        {"term": "kappa", "estimate": overall["Kappa"]},
        {"term": "mcnemar", "p_value": overall["McnemarPValue"]},
    ]
    columns = ["term", "class", "estimate", "conf_low", "conf_high", "p_value"]
    if not flag("by_class", by_class):
        return pd.DataFrame(rows, columns=[name for name in columns if name != "class"])
    rates = x.byClass if x.positive is None else x.byClass.to_frame(x.positive).T
    rows += [
        {
            "term": name.lower().replace(" ", "_"),
            "class": level.removeprefix("Class: "),
            "estimate": value,
        }
        for level, line in rates.iterrows()
        for name, value in line.items()
    ]
    return pd.DataFrame(rows, columns=columns)
