"""Numbers as R writes them."""

from __future__ import annotations

import math
import operator
import sys
from collections.abc import Iterable

import numpy as np

from rstylemodels._base.arrays import FloatArray


def format_numbers(
    values: Iterable[float],
    digits: int = 7,
    missing: str = "NA",
    fixed: bool = False,
    least_decimals: int = 0,
) -> list[str]:
    """R's ``format``: one notation and one count of decimals that give each value `digits`."""
    numbers = [float(value) + 0.0 for value in values]  # adding zero turns -0.0 into 0.0
    shapes = [_shape(value, digits) for value in numbers if math.isfinite(value)]
    pattern = _common_pattern(shapes, fixed, least_decimals) if shapes else ""
    cells = [format(v, pattern) if math.isfinite(v) else _special(v, missing) for v in numbers]
    width = max(map(len, cells), default=0)
    return [cell.rjust(width) for cell in cells]


def format_number(value: float, digits: int = 7, missing: str = "NA") -> str:
    return format_numbers([value], digits, missing)[0]


def _shape(value: float, digits: int) -> tuple[bool, int, int]:
    """The sign, the power of ten and the significant digits that `value` needs."""
    mantissa, exponent = f"{abs(value):.{digits - 1}e}".split("e")
    power = int(exponent)
    if digits <= power < 16 and abs(value) < 10**power - 0.5:
        power -= 1  # 99997 rounds up to 1e+05, but in fixed notation it keeps its five digits
    return value < 0, power, max(len(mantissa.replace(".", "").rstrip("0")), 1)


def _common_pattern(shapes: list[tuple[bool, int, int]], fixed: bool, least_decimals: int) -> str:
    """Fixed notation, unless scientific is narrower."""
    signs, powers, needs = zip(*shapes, strict=True)
    decimals = max(max(map(operator.sub, needs, powers)) - 1, 0)
    whole = max(max(map(operator.add, signs, powers)) + 1, any(signs) + 1)
    mantissa_decimals = max(needs) - 1
    exponent_width = 4 + (max(map(abs, powers)) >= 100)
    scientific_width = any(signs) + 1 + _with_point(mantissa_decimals)
    if fixed or whole + _with_point(decimals) <= scientific_width + exponent_width:
        return f".{max(decimals, least_decimals)}f"
    return f".{mantissa_decimals}e"


def _with_point(decimals: int) -> int:
    return decimals + (decimals > 0)


def _special(value: float, missing: str) -> str:
    return missing if math.isnan(value) else "Inf" if value > 0 else "-Inf"


def format_general(value: float, digits: int, width: int = 0) -> str:
    """R's ``formatC``, which is C's ``%g``."""
    text = f"{value + 0.0:.{digits}g}" if math.isfinite(value) else _special(value, "NaN")
    return text.rjust(width)


def signif(value: float, digits: int) -> float:
    if not 1e-280 < abs(value) < math.inf:
        return value
    shift = digits - 1 - math.floor(math.log10(abs(value)))
    power = 10.0 ** abs(shift)
    return round(value * power) / power if shift >= 0 else round(value / power) * power


def rounded(values: FloatArray, decimals: float) -> FloatArray:
    """As ?round describes: the nearer of the two candidates as doubles, and the even on a tie."""
    power = 10.0**decimals
    scaled = values * power
    down, up = np.floor(scaled) / power, np.ceil(scaled) / power
    below, above = values - down, up - values
    goes_down = (below < above) | ((below == above) & (np.floor(scaled) % 2 == 0))
    return np.where(np.abs(scaled) < 2**52, np.where(goes_down, down, up), values)


def zap_small(values: Iterable[float], digits: int) -> list[float]:
    """Round so that what is tiny beside the largest value becomes zero."""
    numbers = [float(value) for value in values]
    largest = max((abs(value) for value in numbers if math.isfinite(value)), default=0.0)
    decimals = max(0, math.floor(digits - math.log10(largest) + 0.5)) if largest else digits
    with np.errstate(all="ignore"):  # a value that can't be scaled is left as it is
        return rounded(np.array(numbers), min(decimals, 308)).tolist()


def format_p_values(values: Iterable[float], digits: int) -> list[str]:
    """R's ``format.pval``: small and tiny values are formatted apart from the rest."""
    numbers = [float(value) for value in values]
    floor = sys.float_info.epsilon
    smallest_fixed = 1e-4 if digits > 1 else 1e-3
    cells: dict[int, str] = {}
    for low, high in ((smallest_fixed, math.inf), (floor, smallest_fixed)):
        group = [i for i, value in enumerate(numbers) if low <= value < high]
        cells.update(zip(group, format_numbers([numbers[i] for i in group], digits), strict=True))
    below_floor = _below(floor, digits, max(map(len, cells.values()), default=0))
    return [cells.get(i, below_floor if p < floor else "NA") for i, p in enumerate(numbers)]


def _below(floor: float, digits: int, column_width: int) -> str:
    """``< 2.2e-16``, shortened to suit the width of the other p-values."""
    digits = max(1, digits - 2)
    if 0 < column_width < digits + 6:
        digits = max(1, column_width - 7)
    space = "" if digits == 1 and column_width <= 6 else " "
    return f"<{space}{format_number(floor, digits)}"
