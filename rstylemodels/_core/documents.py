"""What a model gives to a table of several models, and to a report."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple


class Estimate(NamedTuple):
    """One row of `modelsummary`. A figure that the model lacks is NaN."""

    name: str
    estimate: float
    std_error: float = math.nan
    statistic: float = math.nan
    p_value: float = math.nan
    conf_low: float = math.nan
    conf_high: float = math.nan
    term: str = ""  # of the formula, which tells two coefficients of one name apart
    is_coefficient: bool = True  # if not, as with a smooth's edf, it is never exponentiated


class Check(NamedTuple):
    """One of the checks in a report."""

    subject: str
    finding: str  # whole sentences, with the figure and what it means
    is_concern: bool = False


class Figure(NamedTuple):
    caption: str
    draw: Callable[[], object]
