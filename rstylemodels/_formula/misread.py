"""Stop or warn where text is about to become levels that the user hardly means."""

from __future__ import annotations

import re
import unicodedata

from rstylemodels._base.errors import warn
from rstylemodels._formula.values import Factor, describe_factor

_MARK = r"[-+\u2212\u2013()<>'%$£¥\u20a0-\u20bf\s]"  # signs and currencies, on either side
_TYPED_NUMBER = re.compile(rf"{_MARK}*[.,]?\d(?:[.,'’\s]*\d)*[.,]?(?:[eE][-+]?\d+)?{_MARK}*")
_TYPED_DATE = re.compile(r"\s*\d{1,4}([-/.])\d{1,2}\1\d{1,4}(?:[ T].*)?")
_DECIMAL_COMMA = re.compile(r"\s*[-+]?\d+,\d+\s*")
_NO_VALUE = re.compile(r"\s*(?:[-.?\u2013\u2014]+|n\.?/?a\.?|#\S+[!?])\s*", re.IGNORECASE)
_MANY_LEVELS = 20


def _mostly(pattern: re.Pattern[str], levels: tuple[str, ...]) -> bool:
    count = len(levels)
    return count > _MANY_LEVELS and sum(map(bool, map(pattern.fullmatch, levels))) >= 0.9 * count


def _are_misread_numbers(text: Factor) -> bool:
    """Whether only decimal commas, marks for no value or dropped rows made the column text."""
    values = [level for level in text.used_levels() if not _NO_VALUE.fullmatch(level)]
    return (
        len(values) > 2
        and all(map(_TYPED_NUMBER.fullmatch, values))
        and (
            any(map(_DECIMAL_COMMA.fullmatch, values))
            or not all(map(_TYPED_NUMBER.fullmatch, text.levels))
        )
    )


def refuse_numbers_as_text(
    text: Factor, name: str, remedy: str = "If levels are meant, make it a Categorical."
) -> None:
    if _mostly(_TYPED_NUMBER, text.levels) or _mostly(_TYPED_NUMBER, text.used_levels()):
        raise ValueError(
            f"column {name} is mostly numbers, but is stored as {describe_factor(text)}. Convert "
            f"it with pd.to_numeric, or read it with na_values= or decimal=. {remedy}"
        )


def validate_text(text: Factor, name: str) -> None:
    remedy = f"If levels are meant, write factor({name}) or make it a Categorical."
    refuse_numbers_as_text(text, name, remedy)
    spellings: dict[str, str] = {}
    for level in (used := text.used_levels()):
        twin = spellings.setdefault(unicodedata.normalize("NFC", level.strip()), level)
        if twin.strip() != level.strip():
            raise ValueError(
                f"column {name} has both {twin!a} and {level!a}, which are one word with its "
                f"accents stored in two ways. Clean it with .str.normalize('NFC'). {remedy}"
            )
        if twin != level:
            raise ValueError(
                f"column {name} has both {twin!r} and {level!r}, which differ only in spaces. "
                f"Clean it with .str.strip(). {remedy}"
            )
    _warn_of_cases(used, name, remedy)
    if _mostly(_TYPED_DATE, used):
        warn(
            f"column {name} holds dates as text, so each of its {len(used)} dates is a level. "
            f"For a trend, convert it with pd.to_datetime. {remedy}"
        )
    elif _are_misread_numbers(text):
        warn(
            f"column {name} looks like numbers, but is stored as {describe_factor(text)}, so each "
            f"value is a level. For numbers, read it with na_values= or decimal=. {remedy}"
        )
    if "" in spellings:
        warn(f"column {name} has blank text, which counts as a level and not as missing.")


def _warn_of_cases(levels: tuple[str, ...], name: str, remedy: str) -> None:
    spellings: dict[str, str] = {}
    for level in levels:
        if (twin := spellings.setdefault(level.casefold(), level)) != level:
            warn(
                f"column {name} has both {twin!r} and {level!r}, which differ only in letter "
                f"case and count as two levels. To merge them, use .str.lower(). {remedy}"
            )
            return
