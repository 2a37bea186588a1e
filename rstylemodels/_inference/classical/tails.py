"""What the alternative hypothesis makes of two tails: a p-value, and a confidence interval."""

from __future__ import annotations

import math

import pandas as pd
from scipy import special

from rstylemodels._base.errors import choose, number


def read_alternative(alternative: str) -> str:
    return choose("alternative", alternative, ("two.sided", "less", "greater"))


def read_level(conf_level: float) -> float:
    return number("conf_level", conf_level, 0, 1, strict=True)


def p_value_of(lower: float, upper: float, alternative: str) -> float:
    """From the chances of a statistic that is at most, and at least, the observed one."""
    p_value = {"less": lower, "greater": upper, "two.sided": 2 * min(lower, upper)}[alternative]
    return float(min(max(p_value, 0), 1))


def t_p_value(statistic: float, df: float, alternative: str) -> float:
    return p_value_of(special.stdtr(df, statistic), special.stdtr(df, -statistic), alternative)


def normal_p_value(z: float, alternative: str) -> float:
    return p_value_of(special.ndtr(z), special.ndtr(-z), alternative)


def sides(alternative: str) -> int:
    return 2 if alternative == "two.sided" else 1


def tail_share(conf_level: float, alternative: str) -> float:
    """The probability beyond each confidence limit."""
    return (1 - conf_level) / sides(alternative)


def interval(
    low: float, high: float, alternative: str, bounds: tuple[float, float] = (-math.inf, math.inf)
) -> pd.Series:
    """A one-sided interval runs to one of the parameter's `bounds`."""
    low = bounds[0] if alternative == "less" else max(low, bounds[0])
    high = bounds[1] if alternative == "greater" else min(high, bounds[1])
    return pd.Series([low, high], dtype=float)
